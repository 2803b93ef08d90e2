"""What the estimators do alike with whatever the caller passes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import narwhals as nw
import numpy as np
from scipy.sparse import issparse
from sklearn.exceptions import NotFittedError

from amiss.errors import AmissError
from amiss.tally import Ints


@contextmanager
def own_errors() -> Iterator[None]:
    """Raise scikit-learn's complaints about input as AmissError, in the same words."""
    try:
        yield
    except (AmissError, NotFittedError):
        raise
    except np.exceptions.DTypePromotionError as error:
        raise AmissError("X mixes dates with numbers; convert them, or use amiss.OutlierDetector") from error
    except ValueError as error:
        raise AmissError(str(error)) from error


def is_estimator(model: object) -> bool:
    """Whether this is a scikit-learn estimator, and not the class of one."""
    return hasattr(model, "__sklearn_tags__") and not isinstance(model, type)


def take_rows(data: Any, rows: Ints) -> Any:
    """Select rows by position from a frame, series, sparse matrix, array or list, keeping its kind."""
    table = nw.from_native(data, eager_only=True, allow_series=True, pass_through=True)
    if table is not data:
        return table[rows].to_native()
    if isinstance(data, list | tuple):
        return [data[row] for row in rows]
    return (data.tocsr() if issparse(data) else np.asarray(data))[rows]


def row_count(value: Any) -> int:
    """The rows of a list, tuple, array, series or frame, and 0 for anything else."""
    return len(value) if isinstance(value, list | tuple) else next(iter(getattr(value, "shape", ())), 0)


def gist(problem: object) -> str:
    """The first line of an error or warning."""
    return str(problem).strip().partition("\n")[0][:200].rstrip(" .:")

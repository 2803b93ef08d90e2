"""What the estimators do alike with whatever the caller passes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl
from scipy.sparse import issparse
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from amiss.engines import to_polars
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


def checked_frame(estimator: Any, X: Any, *, reset: bool) -> pl.DataFrame:
    """X as a Polars frame, whose columns are recorded on the estimator if `reset`, and checked otherwise."""
    if issparse(X):
        raise AmissError("sparse input is not supported; pass X.toarray()")
    if isinstance(X, str | PathLike):
        raise AmissError("X must be a table in memory; read the file with amiss.read")
    if isinstance(X, pl.LazyFrame):
        X = X.collect()
    with own_errors():
        if isinstance(X, list | tuple) and not (X and isinstance(X[0], dict)):
            X = np.array(X, dtype=object)
        if hasattr(X, "__array__") and not hasattr(X, "columns"):
            check_array(np.asarray(X), dtype=None, ensure_all_finite=False, estimator=estimator)
        frame = to_polars(X)
        named = X if hasattr(X, "shape") else np.asarray(X) if hasattr(X, "__array__") else frame
        validate_data(estimator, named, reset=reset, skip_check_array=True)
    if frame.is_empty():
        raise AmissError(f"X has {frame.height} rows and {frame.width} columns; at least one of each is needed")
    return frame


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

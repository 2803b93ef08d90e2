"""Give a `Cleaner`'s result in the kind of table that is wanted."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from amiss.engines import like, to_polars
from amiss.engines.frames import is_from
from amiss.engines.write_back import Replaced, written_back


def assemble(
    X: Any, frame: pl.DataFrame, replaced: Replaced, marks: Sequence[NDArray[np.int8]], names: list[str], container: str
) -> Any:
    """Build the output for X, of which `frame` is the Polars form. `container` is as for `set_output`."""
    added = dict(zip(names[frame.width :], marks, strict=True))
    if is_from(X, "pandas", "DataFrame"):
        built = written_back(X, frame, replaced, added)
        if (added or isinstance(X.columns[0], str)) and built.columns.tolist() != names:  # numbered columns
            built.columns = names
        return to_polars(built) if container == "polars" else built
    numeric = isinstance(X, np.ndarray) and X.dtype.kind in "biuf"
    if numeric or (container == "default" and is_from(X, "pyarrow", "Table", "RecordBatch")):
        return written_back(X, frame, replaced, added)
    built = written_back(frame, frame, replaced, added)
    built.columns = names
    if container == "pandas":
        import pandas

        return like(built, pandas.DataFrame())
    if container == "polars" or hasattr(X, "columns"):
        return built
    if all(dtype.is_numeric() for dtype in built.dtypes):
        return built.to_numpy(writable=True)
    return np.array([column.to_list() for column in built], dtype=object).T

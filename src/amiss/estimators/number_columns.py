"""Read and replace the columns of numbers in whatever the caller passes, leaving all else as it is."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl
from scipy.sparse import issparse

from amiss.tally import Floats


def number_columns(X: Any, places: Iterable[int] | None = None) -> dict[int, Floats]:
    """By position, the columns that hold numbers, or those of them at these `places`. Blanks are NaN."""
    if isinstance(X, pl.DataFrame):  # by position, since Polars reads some names as patterns
        series = {place: X.to_series(place).alias("") for place in (range(X.width) if places is None else places)}
        return {place: one.cast(pl.Float64).to_numpy() for place, one in series.items() if one.dtype.is_numeric()}
    table = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(table, nw.DataFrame):
        columns = {place: table[:, place] for place in (range(table.shape[1]) if places is None else map(int, places))}
        return {
            place: np.asarray(column.cast(nw.Float64).to_numpy(), dtype=np.float64)
            for place, column in columns.items()
            if column.dtype.is_numeric()
        }
    if issparse(X) or (array := as_array(X)).ndim != 2 or array.dtype.kind not in "iufO":
        return {}
    return {
        place: array[:, place].astype(np.float64, copy=False)
        for place in (range(array.shape[1]) if places is None else places)
        if array.dtype.kind != "O" or all(cell is None or isinstance(cell, Real) for cell in array[:, place])
    }


def with_numbers(X: Any, columns: Mapping[int, Floats]) -> Any:
    """X with these columns replaced, in the same kind of table. X itself is not altered."""
    if not columns:
        return X
    if isinstance(X, pl.DataFrame):
        X = X.clone()
        for place, values in columns.items():
            dtype = pl.Float32 if X.dtypes[place] == pl.Float32 else pl.Float64
            X.replace_column(place, pl.Series(values, nan_to_null=True).cast(dtype).alias(X.columns[place]))
        return X
    table = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(table, nw.DataFrame):
        names, dtypes = table.columns, table.schema.dtypes()
        new = (
            nw.new_series(names[place], values, backend=table.implementation)
            .fill_nan(None)
            .cast(nw.Float32 if dtypes[place] == nw.Float32 else nw.Float64)
            for place, values in columns.items()
        )
        return table.with_columns(new).to_native()
    array = as_array(X)
    array = array.astype(array.dtype if array.dtype.kind in "fO" else np.float64)
    for place, values in columns.items():
        array[:, place] = values
    return array


def as_array(X: Any) -> Any:
    """Rows as an array, without turning numbers into text where some cells are words."""
    array = np.asarray(X)
    return np.array(X, dtype=object) if isinstance(X, list | tuple) and array.dtype.kind == "U" else array

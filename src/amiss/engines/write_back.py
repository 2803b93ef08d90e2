"""Put new cells into a copy of a table in memory. All other cells keep their own type and value."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from amiss.engines.frames import is_from, to_pandas
from amiss.files import nameless
from amiss.files.types.losses import EXACT_IN_FLOAT
from amiss.tally import Mask
from amiss.threads import each


class Patch(NamedTuple):
    """New values for some rows of a column, in the type that it is to have."""

    rows: Mask
    values: pl.Series


# By position: a patch, or a whole new column, in which an array's NaN is a blank.
Replaced: TypeAlias = Mapping[int, Patch | pl.Series | NDArray[Any]]
Added: TypeAlias = Mapping[str, NDArray[Any]]


def written_back(data: Any, frame: pl.DataFrame, replaced: Replaced, added: Added, kept: Mask | None = None) -> Any:
    """`data`, of which `frame` is the Polars form, with these changes and only the `kept` rows.

    What is not pandas, Arrow or NumPy comes back as Polars.
    """
    if is_from(data, "pandas", "DataFrame", "Series"):
        built = _pandas(data if data.ndim == 2 else data.to_frame(data.name or "x0"), frame, replaced, added)
        built = built if kept is None else built.loc[kept]
        return built if data.ndim == 2 or added else built.iloc[:, 0].rename(data.name)
    if is_from(data, "pyarrow", "Table", "RecordBatch"):
        built = _arrow(data, frame, replaced, added)
        return built if kept is None else built.filter(kept)
    if isinstance(data, np.ndarray) and not data.dtype.names:
        built = _array(data, frame, replaced, added)[slice(None) if kept is None else kept]
        return built[:, 0] if data.ndim == 1 and not added else built
    columns = {old.name: _whole(old, replaced.get(position)) for position, old in enumerate(frame)}
    built = pl.DataFrame({**columns, **added})
    built = built if kept is None else built.filter(kept)
    if isinstance(data, pl.Series) and not added:
        return built.to_series().alias(data.name)
    return built.to_numpy(structured=True) if isinstance(data, np.ndarray) else built


def _whole(old: pl.Series, new: Patch | pl.Series | NDArray[Any] | None) -> pl.Series:
    if not isinstance(new, Patch):
        return old if new is None else pl.Series(new, nan_to_null=True)
    old = nameless(old).cast(new.values.dtype)
    if not len(new.values):
        return old
    return nameless(new.values).gather(np.maximum(np.cumsum(new.rows) - 1, 0)).zip_with(pl.Series(new.rows), old)


def _arrow(data: Any, frame: pl.DataFrame, replaced: Replaced, added: Added) -> Any:
    for position, new in replaced.items():
        was, old = data.field(position), frame.to_series(position)
        column = _whole(old, new)
        array = column.to_arrow(compat_level=pl.CompatLevel.oldest())
        array = array.cast(was.type) if column.dtype == old.dtype else array
        data = data.set_column(position, was.with_type(array.type).with_nullable(True), array)
    for name, values in added.items():
        data = data.append_column(name, sys.modules["pyarrow"].array(values))
    return data


def _array(data: NDArray[Any], frame: pl.DataFrame, replaced: Replaced, added: Added) -> NDArray[Any]:
    numeric, masked = data.dtype.kind in "biuf", np.ma.isMaskedArray(data)
    if not (replaced or added or masked):
        return data.reshape(frame.shape).copy()
    columns = [*data.reshape(frame.shape).T, *added.values()]
    for position in range(frame.width) if masked else replaced:
        new = replaced.get(position)
        if isinstance(new, np.ndarray):
            columns[position] = new
        elif isinstance(new, Patch) and data.dtype == object:
            columns[position] = columns[position].copy()
            columns[position][new.rows] = new.values.to_list()
        else:
            column = _whole(frame.to_series(position), new)
            plain = numeric and (not column.has_nulls() or _fits_floats(column))
            columns[position] = column.to_numpy() if plain else np.array(column.to_list(), dtype=object)
    dtype = np.result_type(*{column.dtype for column in columns}) if numeric else np.dtype(object)
    long = (pl.Series(column) for column in columns if column.dtype in (np.int64, np.uint64))
    if dtype.kind == "f" and not all(map(_fits_floats, long)):
        dtype = np.dtype(object)
    built = np.empty((len(columns), len(data)), dtype=dtype)
    each(lambda position: np.copyto(built[position], columns[position]), range(len(columns)), rows=len(data))
    return built.T


def _fits_floats(column: pl.Series) -> bool:
    return not column.dtype.is_integer() or column.cast(pl.Float64).abs().lt(EXACT_IN_FLOAT).all()


def _pandas(data: Any, frame: pl.DataFrame, replaced: Replaced, added: Added) -> Any:
    pandas, labels = sys.modules["pandas"], data.columns
    columns: list[Any] = []
    for position in range(data.shape[1]):
        if isinstance(new := replaced.get(position), np.ndarray):
            columns.append(new)
            continue
        old = data.iloc[:, position]
        if new is None:
            columns.append(old.copy(deep=pandas.__version__ < "3"))  # only from 3 on does an edit copy first
        else:
            columns.append(_pandas_column(old, frame.to_series(position), new).set_axis(data.index))
    if added:
        padding = ("",) * (labels.nlevels - 1)
        labels = labels.append(pandas.Index([(name, *padding) if padding else name for name in added])).set_names(
            labels.names
        )
    built = pandas.DataFrame(dict(enumerate([*columns, *added.values()])), data.index, copy=False)
    built.columns, built.attrs = labels, data.attrs
    return built


def _pandas_column(old: Any, was: pl.Series, new: Patch | pl.Series) -> Any:
    """A column in its old type, as far as the new values fit it."""
    pandas, dtype = sys.modules["pandas"], old.dtype
    if isinstance(dtype, pandas.SparseDtype):
        dense = _pandas_column(old.sparse.to_dense(), was, new)
        sparse = isinstance(dense.dtype, np.dtype) and isinstance(new, Patch)
        return dense.astype(pandas.SparseDtype(dense.dtype, dtype.fill_value)) if sparse else dense
    holds_any = dtype == np.dtype(object) or isinstance(dtype, pandas.CategoricalDtype)
    plain = isinstance(dtype, np.dtype) and dtype.kind in "biuf"
    if isinstance(new, pl.Series) or plain or not (holds_any or new.values.dtype == was.dtype):
        column = _whole(was, new)
        # pandas holds a gap among plain integers as NaN among floats. Only those too large for that become nullable.
        if column.dtype.is_integer() and column.has_nulls() and isinstance(dtype, np.dtype) and _fits_floats(column):
            column = column.cast(pl.Float64)
        return to_pandas(column)
    values = pandas.Series(new.values.to_list(), dtype=object) if holds_any else to_pandas(new.values)
    if isinstance(dtype, pandas.CategoricalDtype):
        old = old.cat.add_categories([level for level in values.dropna().unique() if level not in dtype.categories])
    elif isinstance(dtype, pandas.DatetimeTZDtype) and values.dt.tz is None:
        values = values.dt.tz_localize(dtype.tz, ambiguous=True, nonexistent="shift_forward")
    elif isinstance(dtype, pandas.PeriodDtype):
        values = values.dt.to_period(dtype.freq)
    cells = old.array.copy()
    cells[new.rows] = values.astype(old.dtype).array
    return pandas.Series(cells, dtype=old.dtype)

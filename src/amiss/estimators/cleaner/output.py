"""Put a `Cleaner`'s treated columns back among the untouched ones, in the kind of table that is wanted."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from amiss.engines import like, to_polars
from amiss.engines.frames import is_from
from amiss.estimators.cleaner.steps import Patch
from amiss.threads import each

Replaced: TypeAlias = Mapping[int, NDArray[Any] | Patch]
Added: TypeAlias = Sequence[NDArray[np.int8]]


def assemble(X: Any, frame: pl.DataFrame, replaced: Replaced, added: Added, names: list[str], container: str) -> Any:
    """Build the output for X, of which `frame` is the Polars form. `container` is as for `set_output`."""
    if is_from(X, "pandas", "DataFrame"):
        built = _pandas(X, replaced, added, names)
        return to_polars(built) if container == "polars" else built
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        return _array(X, replaced, added)
    built = _polars(frame, replaced, added, names)
    if container == "pandas":
        return like(built, import_module("pandas").DataFrame())
    if container == "polars" or hasattr(X, "columns"):
        return built if container == "polars" else like(built, X)
    if all(dtype.is_numeric() for dtype in built.dtypes):
        return built.to_numpy(writable=True)
    return np.array([column.to_list() for column in built], dtype=object).T


def _array(X: NDArray[Any], replaced: Replaced, added: Added) -> NDArray[Any]:
    if not replaced:
        return X.copy()
    columns = [*X.T, *added]
    for position, new in replaced.items():
        if isinstance(new, Patch):
            columns[position] = columns[position].copy()
            columns[position][new.rows] = new.values.to_numpy()
        else:
            columns[position] = new
    built = np.empty((len(columns), len(X)), dtype=np.result_type(*{column.dtype for column in columns}))
    each(lambda position: np.copyto(built[position], columns[position]), range(len(columns)), rows=len(X))
    return built.T


def _polars(frame: pl.DataFrame, replaced: Replaced, added: Added, names: list[str]) -> pl.DataFrame:
    columns = frame.get_columns()
    for position, new in replaced.items():
        old = columns[position]
        if not isinstance(new, Patch):
            columns[position] = pl.Series(new, nan_to_null=True)
        elif new.rows.any():
            fits = new.values.cast(old.dtype, strict=False).count() == new.values.count()
            dtype = old.dtype if fits else new.values.dtype
            spread = pl.Series(np.maximum(np.cumsum(new.rows) - 1, 0))
            columns[position] = new.values.cast(dtype).gather(spread).zip_with(pl.Series(new.rows), old.cast(dtype))
    return pl.DataFrame(dict(zip(names, [*columns, *added], strict=True)))


def _pandas(X: Any, replaced: Replaced, added: Added, names: list[str]) -> Any:
    columns = []
    for position in range(X.shape[1]):
        new = replaced.get(position)
        if isinstance(new, np.ndarray):
            columns.append(new)
        else:
            columns.append(X.iloc[:, position] if new is None else _patched(X.iloc[:, position], new))
    built = sys.modules["pandas"].DataFrame(dict(zip(names, [*columns, *added], strict=True)), X.index, copy=False)
    if not added and not isinstance(X.columns[0], str):  # beside indicators, numbered columns need names
        built.columns = X.columns
    return built


def _patched(old: Any, patch: Patch) -> Any:
    if not patch.rows.any():
        return old
    pandas, values = sys.modules["pandas"], patch.values.to_list()
    if isinstance(old.dtype, pandas.CategoricalDtype):
        old = old.cat.add_categories(sorted(set(values) - {None, *old.cat.categories}))
    elif isinstance(old.dtype, pandas.DatetimeTZDtype):
        values = pandas.DatetimeIndex(values).tz_localize(old.dt.tz, ambiguous=False, nonexistent="shift_forward")
    elif isinstance(old.dtype, pandas.PeriodDtype):
        values = pandas.DatetimeIndex(values).to_period(old.array.freq)
    elif old.dtype.kind in "biuf" and patch.values.dtype == pl.String:
        old = old.astype(object)
    elif old.dtype.kind in "biu" and patch.values.has_nulls():
        old = old.convert_dtypes()
    new = old.copy()
    new.iloc[np.flatnonzero(patch.rows)] = pandas.array(values, dtype=new.dtype)
    return new

"""Arrays and other libraries' frames to Polars and back. Neither pandas nor pyarrow is needed or imported for it."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from amiss.errors import AmissError
from amiss.files import unique_names
from amiss.files.types.mixed import column_of
from amiss.table import PolarsFrame

_ACCEPTED = "a path, an array, a pandas, Polars or Arrow table, a DuckDB relation, an Ibis table or a Spark DataFrame"
_RAGGED = "the rows differ in length"
_UNAUDITED = "is not audited; make it a column with reset_index()"
_BLOCK = 32_768
_ROW = (list, tuple, np.ndarray)
_OPAQUE = (bytes, bytearray, complex, dict, list, set, tuple, np.ndarray)


def is_from(data: object, module: str, *classes: str) -> bool:
    """Whether `data` is of one of a module's classes. If the module was never imported, it cannot be."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(data, tuple(getattr(loaded, name) for name in classes))


def index_notes(data: Any) -> tuple[str, ...]:
    """Say that a pandas index is left out, if its name or its dates suggest that it holds data."""
    if not is_from(data, "pandas", "DataFrame", "Series"):
        return ()
    return (f"the index {_UNAUDITED}",) if any(data.index.names) or data.index.dtype.kind == "M" else ()


def check_not_index(data: Any, *names: object) -> None:
    """Refuse a name that a pandas frame has only in its index."""
    if is_from(data, "pandas", "DataFrame"):
        for name in names:
            if isinstance(name, str) and name in data.index.names and name not in data.columns:
                raise AmissError(f"{name!r} is in the index, which {_UNAUDITED}")


def to_polars(data: Any) -> pl.DataFrame:
    """Convert data in memory, leaving text as text. The columns of an array are named x0, x1 and so on.

    >>> to_polars([[1, 2.5], [3, 4.5]]).columns
    ['x0', 'x1']
    """
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return all_named(data.collect() if isinstance(data, pl.LazyFrame) else data)
    if is_from(data, "pandas", "MultiIndex"):
        return to_polars(data.to_frame(index=False, allow_duplicates=True))
    if isinstance(data, pl.Series) or is_from(data, "pandas", "Series", "Index"):
        return _named([("x0" if data.name in (None, "") else data.name, _series(data))])
    if is_from(data, "pandas", "DataFrame"):
        return _named((name, _from_pandas(column)) for name, column in data.items())
    if is_from(data, "pyarrow", "Table", "RecordBatch"):
        return _named(zip(data.column_names, map(_series, data.columns), strict=True))
    if is_from(data, "pyarrow", "Array", "ChunkedArray"):
        return _named([("x0", _series(data))])
    if isinstance(data, Mapping):
        return _from_mapping(data)
    if hasattr(data, "__arrow_c_stream__"):
        return all_named(pl.DataFrame(data))
    if isinstance(data, list | tuple | range):
        return _from_rows(data)
    if hasattr(data, "__array__") and not isinstance(data, np.generic):
        return _from_array(data if np.ma.isMaskedArray(data) else np.asarray(data))
    raise AmissError(f"cannot read a table from {type(data).__name__!r}; pass {_ACCEPTED}")


def all_named(frame: PolarsFrame) -> PolarsFrame:
    """Name a column that has no name, as a file's would be. Polars itself renames it at every turn."""
    names = frame.collect_schema().names() if isinstance(frame, pl.LazyFrame) else frame.columns
    return cast("PolarsFrame", frame.rename({"": unique_names(names)[names.index("")]})) if "" in names else frame


def like(frame: pl.DataFrame, data: object) -> Any:
    """Convert a frame to pandas or Arrow if `data` is of that kind; for any other it stays as it is."""
    if is_from(data, "pandas", "DataFrame", "Series"):
        pandas = sys.modules["pandas"]
        return pandas.DataFrame({column.name: to_pandas(column) for column in frame.get_columns()})
    if is_from(data, "pyarrow", "Table", "RecordBatch"):
        return frame.to_arrow()
    return frame


def _named(columns: Iterable[tuple[object, pl.Series]]) -> pl.DataFrame:
    pairs = list(columns)
    if len(lengths := {len(column) for _, column in pairs}) > 1:
        raise AmissError(f"the columns differ in length, from {min(lengths):,} to {max(lengths):,} values")
    labels = (" ".join(filter(None, map(str, label))) if isinstance(label, tuple) else label for label, _ in pairs)
    return pl.DataFrame([column.alias(name) for name, (_, column) in zip(unique_names(labels), pairs, strict=True)])


def _from_mapping(columns: Mapping[Any, Any]) -> pl.DataFrame:
    if all(isinstance(column, Mapping) for column in columns.values()):  # cells by row label, as in pandas' `to_dict`
        labels = dict.fromkeys(label for column in columns.values() for label in column)
        columns = {name: list(map(column.get, labels)) for name, column in columns.items()}
    return _named((name, _series(values)) for name, values in columns.items())


def _from_rows(rows: Sequence[Any]) -> pl.DataFrame:
    if rows and all(hasattr(row, "_asdict") for row in rows):
        rows = [row._asdict() for row in rows]
    if rows and all(isinstance(row, Mapping) for row in rows):
        names = dict.fromkeys(name for row in rows for name in row)
        return _named((name, _from_objects([row.get(name) for row in rows])) for name in names)
    try:
        array = np.array(rows, dtype=object)
    except ValueError:
        raise AmissError(_RAGGED) from None
    return _from_array(array)


def _series(values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values
    if is_from(values, "pyarrow", "Array", "ChunkedArray"):
        return _from_arrow(values)
    if is_from(values, "pandas", "Series", "Index"):
        return _from_pandas(sys.modules["pandas"].Series(values))
    if isinstance(values, np.ndarray) and values.ndim == 1:
        return _from_numpy(values)
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise AmissError(f"a column must be a sequence of values, not {type(values).__name__!r}")
    return _from_objects(list(values))


def _from_array(array: NDArray[Any]) -> pl.DataFrame:
    if array.dtype.names:
        if array.ndim != 1:
            raise AmissError(f"a structured array must have one dimension, not {array.ndim}")
        return _named((name, _series(array[name])) for name in array.dtype.names)
    if array.ndim not in (1, 2):
        raise AmissError(f"an array must have one or two dimensions, not {array.ndim}")
    if array.ndim == 1 and array.dtype == object and len(array) and all(isinstance(row, _ROW) for row in array):
        raise AmissError(_RAGGED)
    columns = [array] if array.ndim == 1 else _by_column(array)
    return _named((f"x{number}", _from_numpy(column)) for number, column in enumerate(columns))


def _by_column(array: NDArray[Any]) -> NDArray[Any]:
    """Transpose in blocks that fit the cache. Copying each column in turn would read the whole array each time."""
    if not array.flags.c_contiguous or array.size <= _BLOCK or np.ma.isMaskedArray(array):
        return array.T
    columns, rows = np.empty(array.shape[::-1], dtype=array.dtype), max(_BLOCK // array.shape[1], 16)
    for start in range(0, len(array), rows):
        columns[:, start : start + rows] = array[start : start + rows].T
    return columns


def _from_numpy(array: NDArray[Any]) -> pl.Series:
    if np.ma.isMaskedArray(array):
        return _blanked(_from_numpy(np.ma.getdata(array)), np.ma.getmaskarray(array))
    kind = array.dtype.kind
    if kind not in "biufmM":
        return _from_objects((np.char.decode(array, errors="replace") if kind == "S" else array).tolist())
    dtype = array.dtype.newbyteorder("=")
    if kind in "mM" and np.datetime_data(dtype)[0] not in ("ms", "us", "ns"):
        dtype = np.dtype("M8[D]" if kind == "M" and np.datetime_data(dtype)[0] in "YMWD" else f"{kind}8[us]")
    elif kind == "f" and dtype.itemsize > 8:
        dtype = np.dtype(np.float64)
    return pl.Series(np.ascontiguousarray(array, dtype=dtype))


def _from_arrow(values: Any) -> pl.Series:
    from amiss.files.arrow_types import to_series

    return to_series(values)


def _from_pandas(column: Any) -> pl.Series:
    pandas, dtype = sys.modules["pandas"], column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return _from_numpy(column.to_numpy())
    if isinstance(dtype, pandas.CategoricalDtype):
        codes = column.cat.codes.to_numpy()
        levels = _series(dtype.categories)
        levels = levels.cast(pl.Categorical) if levels.dtype == pl.String else levels
        return levels.gather(_blanked(pl.Series(codes), codes < 0))
    if isinstance(dtype, pandas.DatetimeTZDtype):
        if not (zone := zone_name(dtype.tz)):
            return _from_pandas(column.dt.tz_localize(None))
        return _from_pandas(column.dt.tz_convert(None)).dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    if isinstance(dtype, pandas.SparseDtype):
        return _from_pandas(column.sparse.to_dense())
    if isinstance(dtype, pandas.PeriodDtype):
        return _from_pandas(column.dt.to_timestamp())
    if isinstance(column.array, pandas.arrays.ArrowExtensionArray):
        return _from_arrow(column.array.__arrow_array__())
    if hasattr(dtype, "numpy_dtype") and dtype.kind in "biuf":
        return _blanked(pl.Series(column.to_numpy(dtype.numpy_dtype, na_value=0)), column.isna().to_numpy())
    return _from_objects(column.astype(object).where(column.notna(), None).tolist())


def zone_name(zone: Any) -> str | None:
    """The name of a time zone in the usual database, if it has one."""
    return "UTC" if str(zone) == "UTC" else getattr(zone, "key", None) or getattr(zone, "zone", None)


def _blanked(column: pl.Series, blank: NDArray[np.bool_]) -> pl.Series:
    return column.set(pl.Series(blank), None) if blank.any() else column


def _from_objects(values: Sequence[Any]) -> pl.Series:
    """Give Python objects the one type that holds them all. A mixture becomes text, to be typed as a file's is."""
    types = set(map(type, values)) - {type(None)}
    if types == {str}:
        return pl.Series(values, dtype=pl.String)
    if any(issubclass(each, _OPAQUE) for each in types):
        return pl.Series(values, dtype=pl.Object)
    zones = {zone_name(value.tzinfo) for value in values if isinstance(value, datetime) and value == value}
    if len(zones) == 1 and (zone := zones.pop()):
        in_utc = [
            value.astimezone(UTC) if isinstance(value, datetime) and value == value else value for value in values
        ]
        if (column := column_of(list(map(_python, in_utc)))).dtype == pl.Datetime:
            return column.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    return column_of(list(map(_python, values)))


def _python(value: Any) -> Any:
    """One object as a built-in type, without a zone, and None for every spelling of missing."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]")
    if isinstance(value, np.generic):
        value = float(str(value)) if isinstance(value, np.floating) else value.item()
    if type(value).__name__ in ("NAType", "NaTType") or (isinstance(value, float | Decimal) and value != value):
        return None
    if isinstance(value, datetime):
        return datetime.combine(value.date(), value.time())
    return timedelta(seconds=value.total_seconds()) if isinstance(value, timedelta) else value


def to_pandas(column: pl.Series) -> Any:
    """A column as a pandas Series."""
    pandas, dtype = sys.modules["pandas"], column.dtype
    if isinstance(dtype, pl.Categorical | pl.Enum):
        return pandas.Series(pandas.Categorical(column.to_list()))
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        return pandas.Series(column.to_numpy()).dt.tz_localize("UTC").dt.tz_convert(dtype.time_zone)
    if dtype.is_nested() or dtype in (pl.Date, pl.Int128, pl.UInt128):
        return pandas.Series(column.to_list(), dtype=object)
    if column.has_nulls() and (dtype.is_integer() or dtype == pl.Boolean):
        holder = pandas.arrays.BooleanArray if dtype == pl.Boolean else pandas.arrays.IntegerArray
        return pandas.Series(
            holder(column.fill_null(strategy="zero").to_numpy(writable=True), column.is_null().to_numpy())
        )
    return pandas.Series(
        column.to_numpy(writable=True), dtype="str" if dtype == pl.String and pandas.__version__ >= "3" else None
    )

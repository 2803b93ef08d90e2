"""Any type of cell as text from which it can be had again."""

from __future__ import annotations

import polars as pl

TICKS_A_MILLISECOND = {"ms": 1, "us": 1000, "ns": 1_000_000}
_FARTHEST = 8 * 10**15  # milliseconds from 1970; Polars cannot spell a year much further


def as_text(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """A column as text: durations in ISO 8601, bytes in hexadecimal, and lists and records in JSON.

    >>> pl.select(as_text(pl.lit([1, 2]), pl.List(pl.Int64))).item()
    '[1,2]'
    """
    if isinstance(dtype, pl.BaseExtension):
        return as_text(column.ext.storage(), dtype.ext_storage())  # type: ignore[arg-type]
    if isinstance(dtype, pl.Datetime):
        ticks, far = column.to_physical(), min(_FARTHEST * TICKS_A_MILLISECOND[dtype.time_unit], 2**63 - 1)
        near = pl.when(ticks.is_between(-far, far)).then(column)
        text = near.dt.to_string("%Y-%m-%d %H:%M:%S%.f" + "%:z" * bool(dtype.time_zone))
        return text.fill_null(ticks.cast(pl.String) + f" {dtype.time_unit} from 1970")
    if isinstance(dtype, pl.Time | pl.Duration):
        return column.dt.to_string("%H:%M:%S%.f" if dtype == pl.Time else "iso")
    if dtype == pl.Binary:
        return column.bin.encode("hex")
    if dtype == pl.Object:
        return column.map_elements(str, pl.String)
    if dtype.is_nested():
        record = pl.struct(_for_json(column, dtype).alias("")).struct.json_encode()
        return pl.when(column.is_not_null()).then(record.str.slice(len('{"":')).str.head(-1))
    return column.cast(pl.String)


def _for_json(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """JSON has no bytes, and Polars writes neither them nor its maps."""
    if isinstance(dtype, pl.Map):
        return _for_json(column.cast(entries := pl.List(pl.Struct({"key": dtype.key, "value": dtype.value}))), entries)
    if isinstance(dtype, pl.List | pl.Array):
        return column.cast(pl.List(dtype.inner)).list.eval(_for_json(pl.element(), dtype.inner))  # type: ignore[arg-type]
    if isinstance(dtype, pl.Struct):
        fields = (_for_json(pl.field(name), kind).alias(name) for name, kind in dtype)  # type: ignore[arg-type]
        return column.struct.with_fields(fields)
    return as_text(column, dtype) if dtype == pl.Binary or dtype.is_temporal() else column

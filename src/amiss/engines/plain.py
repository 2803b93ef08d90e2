"""The few plain types that tallies, samples and comparisons use, and how every other type becomes one."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Literal, TypeAlias, TypeVar, cast

import polars as pl

from amiss.engines.narrow_floats import widened
from amiss.errors import AmissError, check_columns
from amiss.files import nameless
from amiss.table import PolarsFrame, utc_column
from amiss.tally import Floats, Type
from amiss.threads import each
from amiss.wording import quoted

Plain: TypeAlias = Literal["integer", "float", "date", "datetime", "time", "text", "boolean"]

_Fetched = TypeVar("_Fetched", pl.Series, pl.Expr)

DTYPES: Mapping[Plain, pl.DataType] = {
    "integer": pl.Int64(),
    "float": pl.Float64(),
    "date": pl.Date(),
    "datetime": pl.Datetime("us"),
    "time": pl.Time(),
    "text": pl.String(),
    "boolean": pl.Boolean(),
}
LARGEST_INTEGER = 2**63 - 1


def plain_of(dtype: pl.DataType) -> Plain | None:
    """The plain type of a column, or None if it cannot be audited.

    >>> plain_of(pl.Decimal(9, 2)), plain_of(pl.UInt8()), plain_of(pl.List(pl.Int8))
    ('float', 'integer', None)
    """
    if dtype.is_integer() or (isinstance(dtype, pl.Decimal) and dtype.scale == 0):
        return "integer"
    if dtype.is_numeric() or isinstance(dtype, pl.Duration | pl.Null):
        return "float"
    if isinstance(dtype, pl.Categorical | pl.Enum):
        return "text"
    return next((plain for plain, known in DTYPES.items() if isinstance(dtype, type(known))), None)


def check_key(key: str, columns: Sequence[str], dtypes: Mapping[str, pl.DataType]) -> None:
    """Refuse a key that is not a column, or whose values cannot be listed."""
    check_columns([key], columns)
    if plain_of(dtypes[key]) is None:
        raise AmissError(f"column {key!r} cannot be the key: it holds lists, records or bytes")


def tally_type(plain: Plain) -> Type:
    return "number" if plain == "integer" or plain == "float" else plain


def may_overflow(dtype: pl.DataType) -> bool:
    """Whether a column of integers can hold some that Int64 cannot."""
    if isinstance(dtype, pl.Decimal):
        return dtype.scale == 0 and dtype.precision > 18
    return isinstance(dtype, pl.UInt64 | pl.Int128 | pl.UInt128)


def plain_types(frame: pl.DataFrame | pl.LazyFrame, names: Collection[str] | None = None) -> dict[str, Plain]:
    """The plain type of each column that has one. Integers too large for 64 bits count as floats."""
    plains: dict[str, Plain] = {}
    wide = {}
    for position, (name, dtype) in enumerate(frame.collect_schema().items()):
        if (names is None or name in names) and (plain := plain_of(dtype)):
            plains[name] = plain
            if may_overflow(dtype):
                column = pl.nth(position)
                wide[name] = (column.cast(pl.Int64, strict=False).count() < column.count()).alias(str(position))
    if wide:
        overflows = frame.lazy().select(wide.values()).collect().row(0)
        plains |= {name: "float" for name, overflow in zip(wide, overflows, strict=True) if overflow}
    return plains


def as_plain(column: pl.Expr, dtype: pl.DataType, plain: Plain) -> pl.Expr:
    """Convert a column to its plain type, with null for NaN."""
    if isinstance(dtype, pl.Duration):
        return column.dt.total_seconds(fractional=True)
    if isinstance(dtype, pl.Datetime):
        if dtype.time_unit == "ms":  # the largest count, which stands for "never", is past what microseconds reach
            column = column.to_physical().clip(-8 * 10**15, 8 * 10**15).cast(dtype)
        column = column.dt.replace_time_zone(None).dt.cast_time_unit("us")
        # A zone can carry the calendar's last moment past its end, where no plan could name it.
        return column.clip(datetime.min, datetime.max) if dtype.time_zone else column
    if isinstance(dtype, pl.Time):
        return (column.to_physical() // 1000 * 1000).cast(pl.Time)
    if dtype.is_float():
        return (
            column.fill_nan(None)
            if dtype == pl.Float64
            else column.map_batches(lambda part: _plain_floats(nameless(part)), pl.Float64, is_elementwise=True)
        )
    return column.cast(DTYPES[plain])


def plain_columns(schema: Mapping[str, pl.DataType], plains: Mapping[str, Plain]) -> dict[str, pl.Expr]:
    """Each column as a plain expression. They go by position, as Polars reads some names as patterns."""
    return {
        name: as_plain(pl.nth(position), dtype, plains[name])
        for position, (name, dtype) in enumerate(schema.items())
        if name in plains
    }


def plain_frame(frame: pl.DataFrame, plains: Mapping[str, Plain]) -> pl.DataFrame:
    """The columns of `plains`, converted. Those that are plain already are not copied."""
    columns = [column for column in frame.get_columns() if column.name in plains]
    return pl.DataFrame(
        each(lambda column: plain_series(column, plains[column.name]).alias(column.name), columns, rows=frame.height)
    )


def plain_series(column: pl.Series, plain: Plain) -> pl.Series:
    """As `as_plain`, but without the fixed cost of a query where none is needed. The result has no name."""
    column, dtype = nameless(column), column.dtype
    if dtype.is_float():
        return _plain_floats(column)
    if dtype == DTYPES[plain] and plain != "time":
        return column
    if dtype.is_temporal():
        return column.to_frame().select(as_plain(pl.first(), dtype, plain)).to_series()
    return column.cast(DTYPES[plain])


def _plain_floats(column: pl.Series) -> pl.Series:
    column = column if column.dtype == pl.Float64 else widened(column)
    total = column.sum()  # the quickest way to rule out NaN
    return column if total == total else column.fill_nan(None)


def as_numbers(column: pl.Series) -> Floats:
    """A typed column on its tally's scale."""
    dtype = column.dtype
    if isinstance(dtype, pl.Datetime) and dtype != pl.Datetime("us", None):
        column = column.dt.replace_time_zone(None).dt.cast_time_unit("us")
    numbers = (column if dtype.is_numeric() else column.to_physical()).cast(pl.Float64, strict=False).to_numpy()
    return numbers / 1000 if dtype == pl.Time else numbers


def conversion_notes(dtypes: Mapping[str, pl.DataType], plains: Mapping[str, Plain]) -> list[str]:
    """Say which of these columns were skipped, and which were converted in a way that shows."""
    named: dict[str, list[str]] = {}
    for name, dtype in dtypes.items():
        if name not in plains:
            note = "skipped {}: lists, records, bytes and other objects are not audited"
        elif isinstance(dtype, pl.Duration):
            note = "durations in {} were audited as seconds"
        elif plains[name] == "float" and may_overflow(dtype):
            note = "integers in {} exceed 64 bits, and were audited to about 16 digits"
        else:
            continue
        named.setdefault(note, []).append(name)
    return [note.format(quoted(names)) for note, names in named.items()]


def from_engine(column: _Fetched, plain: Plain) -> _Fetched:
    """A column in its plain type, from an engine that holds dates and times as integers."""
    if plain in ("date", "datetime", "time"):
        column = column.cast(pl.Int64) * (1000 if plain == "time" else 1)
    return column.cast(DTYPES[plain])


def with_utc(frame: PolarsFrame) -> PolarsFrame:
    """A typed frame with that companion for each of its columns that has a time zone."""
    schema = frame.collect_schema()
    companions = {
        utc_column(name): pl.nth(position).dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        for position, (name, dtype) in enumerate(schema.items())
        if isinstance(dtype, pl.Datetime) and dtype.time_zone and utc_column(name) not in schema
    }
    return cast("PolarsFrame", frame.with_columns(**companions)) if companions else frame

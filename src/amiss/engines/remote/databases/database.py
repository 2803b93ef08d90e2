"""A database of which nothing is known but what Ibis says. Those that are tested refine it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date
from typing import Any, ClassVar, TypeAlias

import ibis
import ibis.expr.datatypes as dt
import ibis.expr.operations as ops
import polars as pl

from amiss.engines.remote.databases.fragment import fragment
from amiss.engines.remote.engine import FIRST_DAY, LAST_DAY, MICROSECONDS, WIDEST_DECIMAL, Carrier, Conversion

# Given pairs of a column and a whole number made from it in SQL, finds the greatest of each number, in one scan.
Greatest: TypeAlias = Callable[[Sequence[tuple[str, str]]], list[int]]
FetchedRows: TypeAlias = Sequence[Sequence[Any]]

NO_LIMIT = 2**62
_RESULTS = {"text": dt.string, "trimmed": dt.string, "seconds": dt.float64, "float": dt.float64, "narrow": dt.float64}


class Database:
    """The ways of one Ibis backend. Frames are Ibis tables whose columns have safe names."""

    has_nan = True
    first_group = r"\1"
    conversions: ClassVar[Mapping[Conversion, str]] = {}

    def __init__(self, backend: Any) -> None:
        self.backend = backend
        # For each column that `retyped` had to change in more than name, what became of it.
        self.notes: dict[str, str] = {}

    def retyped(self, frame: Any, greatest: Greatest) -> dict[str, Any]:
        """The columns that are not of the type that Ibis takes them for, mended."""
        return {}

    def converted(self, column: Any, how: Conversion) -> Any:
        how = "datetime" if how == "utc" else how  # Ibis keeps its sessions in UTC
        if how in self.conversions:
            return fragment(self.conversions[how], _RESULTS.get(how, dt.int64), column)
        if how == "trimmed":
            return self.converted(column, "text").strip()
        if how == "seconds":
            return fragment("date_part('epoch', {0})", dt.float64, column)
        if how == "time":
            return _clock(column)
        if how in ("date", "datetime"):
            day = column if how == "date" else column.date()
            between = day.delta(ibis.date("1970-01-01"), unit="day")
            days = ibis.cases((day > date.max, LAST_DAY), (day < date.min, FIRST_DAY), else_=between)
            return days if how == "date" else _cast(days, dt.int64) * MICROSECONDS["day"] + _clock(column).fill_null(0)
        return _cast(_cast(column, dt.string) if how == "narrow" else column, _RESULTS.get(how, dt.int64))

    def carriers(self, dtypes: Mapping[str, Any], greatest: Greatest) -> dict[str, Carrier | None]:
        """See `DatabaseEngine.carriers`."""
        return {name: self.carrier(dtype) for name, dtype in dtypes.items()}

    def carrier(self, dtype: Any) -> Carrier | None:
        if dtype.is_decimal():
            if dtype.scale is None or dtype.scale > WIDEST_DECIMAL:
                return None
            precision = min(dtype.precision, WIDEST_DECIMAL)
            too_long = f"abs({{0}}) >= 1{'0' * (precision - dtype.scale)}" if precision == WIDEST_DECIMAL else None
            return Carrier(pl.Decimal(precision, dtype.scale), misfit=too_long)
        if dtype.is_timestamp():
            return Carrier(pl.Datetime("ns" if (dtype.scale or 0) > 6 else "us", dtype.timezone))
        if dtype.is_interval():
            return Carrier(pl.Duration("us"))
        if dtype.is_array():
            inner = self.carrier(dtype.value_type)
            return Carrier(pl.List(inner.dtype)) if inner and inner == Carrier(inner.dtype) else None
        plain = dtype.is_numeric() or dtype.is_temporal() or dtype.is_boolean() or dtype.is_binary()
        return Carrier(dtype.to_polars()) if plain or dtype.is_string() else None

    def named(self, table: Any) -> Any:
        """The same table, in a form in which queries can be piled on it."""
        return table

    def step(self, table: Any) -> Any:
        """See `Engine.staged`."""
        return self.named(table)

    def settled(self, table: Any) -> Any:
        """A table whose cells are worked out once, however often they are used."""
        return table

    def rewritten(self, node: Any) -> Any:
        """An operation, or another in its place if Ibis cannot write it for this database."""
        return node

    def read_moments(self, text: Any, pattern: str) -> tuple[Any, Any, Any] | None:
        """The parts of a `Regular`, if the database has a quicker way than regular expressions."""
        return None

    def rows(self, table: Any, size: int) -> Iterator[FetchedRows] | None:
        """A query's rows from the driver itself, in batches, or None to leave the fetching to Ibis.

        Ibis would pass them through pandas, where a null turns large integers into floats, and it refuses the decimals
        that sums of integers are.
        """
        return None


def batches(cursor: Any, query: str, size: int) -> Iterator[FetchedRows]:
    try:
        cursor.execute(query)
        while rows := cursor.fetchmany(min(size, 2**31 - 1)):
            yield rows
    finally:
        cursor.close()


def table_of(backend: Any, schema: str | None, name: str, columns: Mapping[str, Any]) -> Any:
    """A table with types of our own reading, since Ibis stops at the first that it cannot parse."""
    return ops.DatabaseTable(name, ibis.schema(columns), backend, ops.Namespace(database=schema)).to_expr()


def _cast(column: Any, dtype: Any) -> Any:
    """Cast even where Ibis sees no need, as for the enums that it takes for text."""
    return ops.Cast(column, to=dtype).to_expr()


def _clock(column: Any) -> Any:
    parts = [_cast(getattr(column, part)(), dt.int64) * size for part, size in MICROSECONDS.items() if part != "day"]
    return sum(parts[1:], parts[0])

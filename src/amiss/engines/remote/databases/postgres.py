"""PostgreSQL."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count
from typing import Any, ClassVar

import ibis.backends.postgres
import ibis.expr.datatypes as dt
import polars as pl
import psycopg

from amiss.engines.remote.databases.database import NO_LIMIT, Database, FetchedRows, Greatest, batches, table_of
from amiss.engines.remote.databases.fragment import fragment
from amiss.engines.remote.engine import (
    FAR_DATE,
    LAST_MICROSECOND,
    MICROSECONDS,
    SPACES,
    WIDEST_DECIMAL,
    Carrier,
    Conversion,
    within_calendar,
)

# Seconds to wait for a server, and to notice that a quiet one is gone.
_TIMEOUTS: dict[str, Any] = {
    "connect_timeout": 15,
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
}
# A server may be set to spell values otherwise, or to round floats.
_SETTINGS = "SET client_encoding = UTF8; SET DateStyle = ISO; SET IntervalStyle = postgres; SET extra_float_digits = 3"
_TABLES = """
    SELECT nspname, relname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relkind IN ('r', 'v', 'm', 'p', 'f') AND nspname NOT IN ('pg_catalog', 'information_schema') ORDER BY 1, 2
"""
_COLUMNS = """
    SELECT attname, CASE typtype WHEN 'e' THEN 'text' WHEN 'd' THEN format_type(typbasetype, typtypmod)
        ELSE format_type(atttypid, atttypmod) END
    FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
    WHERE attrelid = format('%%I.%%I', %s::text, %s::text)::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
# Ibis's name for `money`, which takes part in no arithmetic until it is cast.
_MONEY = dt.Decimal(19, 4)
_TYPES = {
    "smallint": dt.int16,
    "integer": dt.int32,
    "bigint|oid": dt.int64,
    "real": dt.float32,
    "double precision": dt.float64,
    "numeric.*": dt.Decimal(),
    "money": _MONEY,
    "boolean": dt.boolean,
    "text|name|citext|bpchar|character.*": dt.string,
    "bytea": dt.binary,
    "date": dt.date,
    "timestamp.* with time zone": dt.Timestamp("UTC"),
    "timestamp.* without time zone": dt.timestamp,
    "time.* time zone": dt.time,
    "interval.*": dt.Interval("s"),
}
_DAYS = "(CAST({0} AS date) - DATE '1970-01-01')"
_CLOCK = "CAST(date_part('epoch', CAST({0} AS time)) * 1e6 AS bigint)"
_cursors = count()


class Postgres(Database):
    conversions: ClassVar[Mapping[Conversion, str]] = {
        "text": 'CAST({0} AS text) COLLATE "C"',
        "integer": "CAST(NULLIF({0}, 'NaN') AS bigint)",
        # The cast refuses what a float cannot hold. NaN is above all numbers.
        "float": """CASE WHEN {0} = 'NaN' THEN NULL WHEN abs({0}) < 1e-307 THEN 0
            WHEN abs({0}) > 1.797e308 THEN sign({0}) * float8 'Infinity' ELSE CAST({0} AS float8) END""",
        "date": within_calendar(_DAYS, 1),
        "datetime": within_calendar(f"CAST({_DAYS} AS bigint) * {MICROSECONDS['day']} + {_CLOCK}", MICROSECONDS["day"]),
        "time": f"CASE WHEN {_CLOCK} > {LAST_MICROSECOND} THEN {LAST_MICROSECOND} ELSE {_CLOCK} END",
    }

    def converted(self, column: Any, how: Conversion) -> Any:
        if how == "trimmed" and self.backend.con.info.parameter_status("server_encoding") == "UTF8":
            return fragment(f"btrim({{0}}, '{SPACES}')", dt.string, self.converted(column, "text"))
        return super().converted(column, how)

    def retyped(self, frame: Any, greatest: Greatest) -> dict[str, Any]:
        money = [name for name, dtype in frame.schema().items() if dtype.copy(nullable=True) == _MONEY]
        return {name: fragment("CAST({0} AS numeric)", _MONEY, frame[name]) for name in money}

    def carriers(self, dtypes: Mapping[str, Any], greatest: Greatest) -> dict[str, Carrier | None]:
        """A column of numbers that may declare no scale takes the largest that it uses."""
        free = [
            name for name, dtype in dtypes.items() if dtype.is_decimal() and (dtype.scale is None or dtype == _MONEY)
        ]
        scales = zip(free, greatest([(name, "scale({0})") for name in free]), strict=True)
        used = {name: self.carrier(dt.Decimal(max(scale, WIDEST_DECIMAL), scale)) for name, scale in scales}
        return super().carriers(dtypes, greatest) | used

    def carrier(self, dtype: Any) -> Carrier | None:
        carrier = super().carrier(dtype)
        if carrier is None:
            return None
        if isinstance(carrier.dtype, pl.Decimal):
            return replace(carrier, misfit=carrier.misfit or "{0} = 'NaN'")
        if dtype.is_date() or dtype.is_timestamp():
            return replace(carrier, misfit=FAR_DATE)
        if dtype.is_time():  # the end of the day, or a time with a zone
            return replace(carrier, misfit="CAST({0} AS text) ~ '^24|[-+]'")
        if dtype.is_interval():  # a month has no length
            months = "date_part('year', {0}) <> 0 OR date_part('month', {0}) <> 0"
            return replace(carrier, misfit=f"{months} OR abs(date_part('epoch', {{0}})) > 9e12")
        if dtype.is_array():
            return replace(carrier, misfit="array_ndims({0}) > 1 OR array_lower({0}, 1) <> 1")
        return carrier

    def step(self, table: Any) -> Any:
        """The planner leaves a subquery with a limit alone."""
        return table.limit(NO_LIMIT)

    def rows(self, table: Any, size: int) -> Iterator[FetchedRows]:
        # A named cursor keeps the rows on the server, but its query never runs in parallel.
        name = f"amiss_{next(_cursors)}" if size < NO_LIMIT else ""
        return batches(self.backend.con.cursor(name), self.backend.compile(table), size)


def connect(url: str) -> Any:
    connection = psycopg.connect(url, **{name: value for name, value in _TIMEOUTS.items() if f"{name}=" not in url})
    # One read-only transaction: every query sees the same rows, whoever writes meanwhile.
    connection.read_only, connection.isolation_level = True, psycopg.IsolationLevel.REPEATABLE_READ
    return connection


def backend_on(connection: Any) -> Any:
    connection.execute(_SETTINGS)
    return ibis.backends.postgres.Backend.from_connection(connection)


def tables(backend: Any) -> tuple[str | None, list[tuple[Any, str]]]:
    return backend.con.execute("SELECT current_schema()").fetchone()[0], backend.con.execute(_TABLES).fetchall()


def table(backend: Any, schema: str | None, name: str) -> Any:
    columns = backend.con.execute(_COLUMNS, [schema, name])
    return table_of(backend, schema, name, {column: _declared(written) for column, written in columns})


def _declared(written: str) -> Any:
    if written.endswith("[]"):
        return dt.Array(_declared(written.removesuffix("[]")))
    if (size := re.fullmatch(r"numeric\((\d+),(\d+)\)", written)) and int(size[1]) >= int(size[2]):
        return dt.Decimal(*map(int, size.groups()))
    return next((dtype for pattern, dtype in _TYPES.items() if re.fullmatch(pattern, written)), dt.unknown)

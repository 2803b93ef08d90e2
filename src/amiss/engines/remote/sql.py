"""SQL databases, through Ibis. Nothing is created in the database, not even a temporary table."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from datetime import date
from itertools import count
from pathlib import Path
from typing import Any

import ibis
import ibis.expr.datatypes as dt
import ibis.expr.operations as ops
import narwhals as nw
import polars as pl
import pyarrow.parquet

from amiss.engines.any_frame import Frame
from amiss.engines.remote.engine import (
    FIRST_DAY,
    GOLDEN,
    LAST_DAY,
    MICROSECONDS,
    TURN,
    Conversion,
    Engine,
    Regular,
    from_rows,
)

# SQLite takes 500 terms in a union, so longer runs of numbers are made of two shorter ones.
_TERMS = 100
# What SQLite finds in a column, from the narrowest to the widest.
_STORED = ("null", "integer", "real", "text", "blob")
_BATCH_CELLS = 1_000_000
_NO_LIMIT = 2**62
_steps = count()
# The spellings that SQLite's own functions read: a day, a clock and a fraction of a second.
_ISO = re.compile(r"%Y-%m-%d(?:([ T]%H:%M:%S)(%\.f)?)?")


def _call(function: str, returns: Any, *arguments: Any) -> Any:
    """Call one of the database's own functions."""

    def two(first: Any, second: Any) -> Any: ...

    def one(first: Any) -> Any: ...

    signature = (tuple(argument.type() for argument in arguments), returns)
    return ibis.udf.scalar.builtin(one if len(arguments) == 1 else two, name=function, signature=signature)(*arguments)


def _cast(column: Any, dtype: Any) -> Any:
    """Cast even where Ibis sees no need, as for the enums that it takes for text."""
    return ops.Cast(column, to=dtype).to_expr()


def _converted(column: Any, how: Conversion) -> Any:
    if how == "text":
        return _cast(column, dt.string)
    if how == "seconds":
        return _call("date_part", dt.float64, ibis.literal("epoch"), column)
    if how == "time":
        return _clock(column)
    day = column if how == "date" else column.date()
    between = day.delta(ibis.date("1970-01-01"), unit="day")
    days = ibis.cases((day > date.max, LAST_DAY), (day < date.min, FIRST_DAY), else_=between)
    return days if how == "date" else _cast(days, dt.int64) * MICROSECONDS["day"] + _clock(column).fill_null(0)


def _clock(column: Any) -> Any:
    parts = [_cast(getattr(column, part)(), dt.int64) * size for part, size in MICROSECONDS.items() if part != "day"]
    return sum(parts[1:], parts[0])


def _read_iso(text: Any, clock: str | None, fraction: str | None) -> tuple[Any, Any, Any]:
    """The parts of a `Regular` in SQLite, where a regular expression would call Python for every cell."""
    head, tail = (text.substr(0, 19), text.substr(19)) if fraction else (text, None)
    # Only a real moment, spelled to the letter, is the same when written back.
    written = _call(
        "strftime", dt.string, ibis.literal("%Y-%m-%d" + (clock or "")), _call("julianday", dt.float64, head)
    )
    test = (head == written) & (text >= "1")
    seconds = _cast(_call("strftime", dt.string, ibis.literal("%s"), head), dt.int64)
    value = seconds * MICROSECONDS["second"] if clock else _cast(seconds / 86_400, dt.int64)
    if tail is not None:
        digits = (_call("rtrim", dt.string, tail, ibis.literal("0123456789")) == ".") & tail.length().between(2, 10)
        test &= (tail == "") | digits
        value += _cast((text + "000000").substr(20, 6), dt.int64)
    return test.fill_null(False), value, _cast(text.substr(5, 2), dt.int64) * 100 + _cast(text.substr(8, 2), dt.int64)


def _is_foreign(dtype: Any) -> bool:
    unbounded = dtype.is_decimal() and not 0 < (dtype.precision or 0) <= 38
    plain = dtype.is_numeric() or dtype.is_temporal() or dtype.is_boolean() or dtype.is_binary()
    return bool(unbounded or not (plain or (dtype.is_array() and not _is_foreign(dtype.value_type))))


class SqlEngine(Engine):
    """An Ibis table."""

    widest = 1_600  # PostgreSQL takes 1,664, and SQLite 2,000

    def __init__(self, table: Any, name: str | None = None, secrets: Sequence[str] = ()) -> None:
        self._table, self.columns, self.secrets = table, table.columns, secrets
        self.name = name or (table.op().name if isinstance(table.op(), ops.DatabaseTable) else "table")
        self._backend = self.guarded(lambda: ibis.get_backend(table))
        self.has_nan = self._backend.name != "sqlite"

    def renamed(self, aliases: Sequence[str]) -> Any:
        frame = self._table.select(
            {alias: self._table[name] for alias, name in zip(aliases, self.columns, strict=True)}
        )
        return self._named(self._as_stored(self._named(frame))) if self._backend.name == "sqlite" else frame

    def _as_stored(self, frame: Any) -> Any:
        """Type SQLite's columns by what they hold, since one declared as INTEGER can hold 2.5 and "?"."""
        ranks = {name: frame[name].typeof().cases(*zip(_STORED, range(5), strict=True)).max() for name in frame.columns}
        widest = self.guarded(lambda: self._collect(frame.aggregate(**ranks))).row(0)
        columns = {}
        for name, rank in zip(frame.columns, widest, strict=True):
            column, stored = frame[name], _STORED[rank or 0]
            declared = column.type()
            if stored == "blob":
                columns[name] = _cast(column, dt.binary)
            elif stored == "text":  # a cast would round floats to 15 digits
                columns[name] = (column.typeof() == "real").ifelse(
                    _call("quote", dt.string, column), _cast(column, dt.string)
                )
            elif stored == "real" or declared.is_floating() or declared.is_decimal():
                columns[name] = _cast(column, dt.float64)
            elif declared.is_boolean() or (declared.is_string() and stored == "null"):
                columns[name] = column
            else:
                columns[name] = _cast(column, dt.int64)
        return frame.select(columns)

    def restored(self, frame: Any, names: Sequence[str]) -> Any:
        return frame.select({name: frame[alias] for alias, name in zip(frame.columns, names, strict=True)})

    def converted(self, frame: Any, columns: Mapping[str, tuple[str, Conversion]]) -> Any:
        added = {new: _converted(frame[old], how) for new, (old, how) in columns.items()}
        return frame.mutate(added) if added else frame

    def unpivot(self, frame: Any, keep: Sequence[str], fields: Mapping[str, Sequence[str]]) -> Any:
        numbers = self._numbers(len(next(iter(fields.values()))))
        chosen = {field: _pick(numbers["nth"], [frame[name] for name in names]) for field, names in fields.items()}
        long = frame.cross_join(numbers).select(*keep, **chosen)
        # Without the limit, SQLite works each cell out again to filter it, to group it and to select it.
        return self._named(long.limit(_NO_LIMIT)) if self._backend.name == "sqlite" else long

    def _numbers(self, size: int) -> Any:
        """A table of the numbers below `size`."""

        def run(length: int) -> str:
            return " UNION ALL ".join(f"SELECT {number} AS nth" for number in range(length))

        query = run(size)
        if size > _TERMS:
            both = f"({run(-(-size // _TERMS))}) a CROSS JOIN ({run(_TERMS)}) b"
            query = f"SELECT a.nth * {_TERMS} + b.nth AS nth FROM {both} WHERE a.nth * {_TERMS} + b.nth < {size}"
        return self._backend.sql(query, schema={"nth": dt.int64})

    def sampled(self, frame: Any, share: float) -> Any:
        drawn = frame.mutate(draw=ibis.row_number() % TURN * GOLDEN % TURN)
        return drawn.filter(drawn["draw"] < round(share * TURN)).drop("draw")

    def read_moments(self, frame: Frame, patterns: Mapping[str, str]) -> tuple[Frame, dict[str, Regular]]:
        table, added, regulars = frame.to_native(), dict[str, Any](), {}
        for name, pattern in patterns.items():
            if self._backend.name == "sqlite" and (iso := _ISO.fullmatch(pattern)):
                parts = {f"{name}_{at}": part for at, part in enumerate(_read_iso(table[name], *iso.groups()))}
                added |= parts
                regulars[name] = Regular(*map(nw.col, parts))
        return (nw.from_native(self._named(table.mutate(added))) if added else frame), regulars

    def staged(self, frame: Frame) -> Frame:
        table = frame.to_native()
        if len(table.columns) > self.widest:
            return frame
        # PostgreSQL's planner leaves a subquery with a limit alone.
        staged: Frame = nw.from_native(
            table.limit(_NO_LIMIT) if self._backend.name == "postgres" else self._named(table)
        )
        return staged

    def _named(self, table: Any) -> Any:
        """SQLite's parser takes few nested queries, but any number of named ones."""
        return table.alias(f"amiss_step_{next(_steps)}") if self._backend.name == "sqlite" else table

    def write_parquet(self, path: Path) -> None:
        """Copy the table in batches. What Parquet has no type for is written as text."""
        frame = self.renamed([f"c{number}" for number in range(len(self.columns))])
        frame = frame.mutate(
            {name: _cast(frame[name], dt.string) for name in frame.columns if _is_foreign(frame[name].type())}
        )
        schema = frame.schema().to_pyarrow()
        with pyarrow.parquet.ParquetWriter(path, schema.empty_table().rename_columns(self.columns).schema) as writer:
            for batch in self._batches(frame):
                writer.write_table(batch.to_arrow().cast(schema).rename_columns(self.columns))

    def _collect(self, frame: Any) -> pl.DataFrame:
        if self._backend.name not in ("postgres", "sqlite") or frame.op().find(ops.InMemoryTable):
            return pl.DataFrame(self._backend.to_pyarrow(frame))
        # Ibis would pass SQLite's rows through pandas, where a null turns large integers into floats, and would
        # refuse PostgreSQL's sums, which are decimals.
        with closing(self._backend.con.cursor()) as cursor:
            return from_rows(cursor.execute(self._backend.compile(frame)).fetchall(), frame.schema().to_polars())

    def _batches(self, frame: Any) -> Iterator[pl.DataFrame]:
        size = _BATCH_CELLS // len(frame.columns)
        if self._backend.name != "sqlite":
            yield from map(pl.DataFrame, self._backend.to_pyarrow_batches(frame, chunk_size=size))
            return
        with closing(self._backend.con.execute(self._backend.compile(frame))) as cursor:
            while rows := cursor.fetchmany(size):
                yield from_rows(rows, frame.schema().to_polars())


def _pick(number: Any, columns: Sequence[Any], first: int = 0) -> Any:
    """The column with this number, found by halving."""
    if len(columns) <= 8:
        return number.cases(*enumerate(columns, first))
    half = len(columns) // 2
    return (number < first + half).ifelse(
        _pick(number, columns[:half], first), _pick(number, columns[half:], first + half)
    )

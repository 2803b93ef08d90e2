"""SQL databases, through Ibis. Nothing is created in the database, not even a temporary table."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any

import ibis
import ibis.expr.datatypes as dt
import ibis.expr.operations as ops
import narwhals as nw
import polars as pl
import pyarrow.parquet

from amiss.engines.any_frame import Frame
from amiss.engines.remote.databases.database import NO_LIMIT, Database
from amiss.engines.remote.databases.fragment import fragment
from amiss.engines.remote.engine import (
    GOLDEN,
    TURN,
    WIDEST_DECIMAL,
    Carrier,
    Conversion,
    DatabaseEngine,
    Regular,
    SqlColumn,
    from_rows,
)

# SQLite takes 500 terms in a union, so longer runs of numbers are made of two shorter ones.
_TERMS = 100
_BATCH_CELLS = 1_000_000
# By Ibis's name for each, which is also its module's. They load on demand, as each needs its own driver.
_DATABASES = {"duckdb": "DuckDb", "mysql": "MySql", "postgres": "Postgres", "sqlite": "Sqlite"}


class SqlEngine(DatabaseEngine):
    """An Ibis table."""

    widest = 1_600  # PostgreSQL takes 1,664, and SQLite 2,000

    def __init__(self, table: Any, name: str | None = None, secrets: Sequence[str] = ()) -> None:
        self._table, self.columns, self.secrets = table, table.columns, secrets
        self.name = name or (table.op().name if isinstance(table.op(), ops.DatabaseTable) else "table")
        self._backend = self.guarded(lambda: ibis.get_backend(table))
        self._database = _database_of(self._backend)
        self.has_nan, self.first_group = self._database.has_nan, self._database.first_group
        self.notes, self.cancel = self._database.notes, getattr(self._backend, "interrupt", None)
        self._declared: dict[str, Any] = {}

    def renamed(self, aliases: Sequence[str]) -> Any:
        frame = self._table.select(
            {alias: self._table[name] for alias, name in zip(aliases, self.columns, strict=True)}
        )
        columns = {alias: frame[alias] for alias in aliases} | self._database.retyped(
            frame, partial(self.greatest, frame)
        )
        for alias, column in columns.items():
            if (stand_in := _stand_in(column.type())) != column.type():
                self._declared[alias], columns[alias] = column.type(), fragment("{0}", stand_in, column)
        return self._database.named(frame.select(columns))

    def restored(self, frame: Any, names: Sequence[str]) -> Any:
        def column(alias: str) -> Any:
            declared = self._declared.get(alias)
            is_same = declared is not None and frame[alias].type() == _stand_in(declared)
            return fragment("{0}", declared, frame[alias]) if is_same else frame[alias]

        pairs = zip(frame.columns, names, strict=True)
        return self._portable(frame.select({name: column(alias) for alias, name in pairs}))

    def converted(self, frame: Any, columns: Mapping[str, tuple[str, Conversion]]) -> Any:
        added = {new: self._database.converted(frame[old], how) for new, (old, how) in columns.items()}
        return frame.mutate(added) if added else frame

    def computed(self, frame: Any, columns: Mapping[str, SqlColumn], keep: Sequence[str] = ()) -> Any:
        def column(wanted: SqlColumn) -> Any:
            if wanted.sql is None:
                return self._database.converted(frame[wanted.column], "text")
            return fragment(wanted.sql, dt.DataType.from_polars(wanted.dtype), frame[wanted.column])

        return frame.select(*keep, **{new: column(each) for new, each in columns.items()})

    def carriers(self, frame: Any) -> dict[str, Carrier | None]:
        return self._database.carriers(dict(frame.schema()) | self._declared, partial(self.greatest, frame))

    def unpivot(self, frame: Any, keep: Sequence[str], fields: Mapping[str, Sequence[str]]) -> Any:
        numbers = self._numbers(len(next(iter(fields.values()))))
        chosen = {field: _pick(numbers["nth"], [frame[name] for name in names]) for field, names in fields.items()}
        return self._database.settled(frame.cross_join(numbers).select(*keep, **chosen))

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
            if read := self._database.read_moments(table[name], pattern):
                parts = {f"{name}_{at}": part for at, part in enumerate(read)}
                added |= parts
                regulars[name] = Regular(*map(nw.col, parts))
        return (nw.from_native(self._database.named(table.mutate(added))) if added else frame), regulars

    def staged(self, frame: Frame) -> Frame:
        table = frame.to_native()
        return frame if len(table.columns) > self.widest else nw.from_native(self._database.step(table))

    def write_parquet(self, frame: Any, path: Path) -> None:
        schema, size = frame.schema().to_pyarrow(), _BATCH_CELLS // len(frame.columns)
        frame = self._portable(frame)
        with pyarrow.parquet.ParquetWriter(path, schema) as writer:
            if (batches := self._database.rows(frame, size)) is None:
                for batch in self._backend.to_pyarrow_batches(frame, chunk_size=size):
                    writer.write(batch.cast(schema))
                return
            for rows in batches:
                writer.write(pyarrow.record_batch(list(zip(*rows, strict=True)), schema=schema))

    def _portable(self, table: Any) -> Any:
        """Rewrite our own operations for the database, and none of the caller's."""
        if type(self._database).rewritten is Database.rewritten:
            return table
        given = set(self._table.op().find(ops.Node))

        def rewritten(node: Any, changed: Mapping[str, Any] | None) -> Any:
            return node if node in given else self._database.rewritten(node.copy(**changed) if changed else node)

        return table.op().replace(rewritten).to_expr()

    def _collect(self, frame: Any) -> pl.DataFrame:
        frame = self._portable(frame)
        batches = None if frame.op().find(ops.InMemoryTable) else self._database.rows(frame, NO_LIMIT)
        if batches is None:
            return pl.DataFrame(self._backend.to_pyarrow(frame))
        return from_rows(list(chain.from_iterable(batches)), frame.schema().to_polars())


def _database_of(backend: Any) -> Database:
    if backend.name not in _DATABASES:
        return Database(backend)
    module = import_module(f"amiss.engines.remote.databases.{backend.name}")
    database: Database = getattr(module, _DATABASES[backend.name])(backend)
    return database


def _stand_in(dtype: Any) -> Any:
    """A type that Narwhals knows and that behaves as this one does. Only the label changes: nothing is cast."""
    if dtype.is_decimal() and (dtype.precision or 0) > WIDEST_DECIMAL:
        return dt.Decimal(WIDEST_DECIMAL, min(dtype.scale, WIDEST_DECIMAL // 2))
    if dtype.is_interval() and dtype.unit.short not in ("s", "ms", "us", "ns"):
        return dt.Interval("s")
    if dtype.is_nested() or dtype.is_geospatial():
        return dt.binary if dtype.is_nested() else dt.unknown
    return dtype


def _pick(number: Any, columns: Sequence[Any], first: int = 0) -> Any:
    """The column with this number, found by halving."""
    if len(columns) <= 8:
        return number.cases(*enumerate(columns, first))
    half = len(columns) // 2
    return (number < first + half).ifelse(
        _pick(number, columns[:half], first), _pick(number, columns[half:], first + half)
    )

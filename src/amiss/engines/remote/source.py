"""Count, sample and look rows up in an engine, with a number of scans that does not depend on the columns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import narwhals as nw
import polars as pl

from amiss.cells import Cells
from amiss.engines import column_counts
from amiss.engines.any_frame import lengthened
from amiss.engines.examples import EXAMPLES, python_values
from amiss.engines.expressions import any_of, selection
from amiss.engines.lookup import columns_of
from amiss.engines.memory import MemorySource
from amiss.engines.plain import conversion_notes, from_engine, plain_of
from amiss.engines.remote.table import RemoteTable
from amiss.engines.remote.tallies import tally_columns
from amiss.engines.repeated_keys import marked_in_engine
from amiss.engines.source import Located, Summary
from amiss.errors import check_columns
from amiss.findings import LISTED
from amiss.table import Reading, Table, with_companions

_NO_KEY = "the table has no row order, so no rows are listed; pass --key with the column that identifies them"
# Findings sought in one query, which every engine can still plan.
_AT_ONCE = 500
# A key ought to be unique, but need not be.
_MOST_EXAMPLES = 20_000


class RemoteSource:
    """A table in DuckDB, a database or Spark. One that is no larger than a sample is fetched and audited here."""

    def __init__(self, table: RemoteTable) -> None:
        self._table = table
        self.name, self.columns, self.unit = table.engine.name, table.columns, table.key or "row"

    @property
    def _sample(self) -> Table:
        return self._table.sample if self._table.small else self._table.typing.sample

    @property
    def reading(self) -> Reading:
        return self._sample.reading

    @cached_property
    def _local(self) -> MemorySource:
        return MemorySource(self._sample, self._table.key)

    def summarise(self, columns: Sequence[str]) -> Summary:
        table, asked = self._table, set(columns)
        check_columns(columns, table.dtypes, self.columns)
        dtypes = {name: dtype for name, dtype in table.dtypes.items() if name in asked}
        names = [name for name, dtype in dtypes.items() if plain_of(dtype)]
        summary = self._local.summarise(names)
        plains = {name: plain_of(dtype) or "text" for name, dtype in summary.sample.schema.items()}
        notes = [*summary.notes, *conversion_notes(dtypes, plains), *([_NO_KEY] if table.key is None else [])]
        if table.small:
            return replace(summary, rows=table.rows, notes=tuple(notes))
        typing = table.typing
        counted = tally_columns(
            table.engine, typing.frame, list(map(table.plain, names)), [summary.sample[name] for name in names]
        )
        tallies = {
            name: column_counts.completed(tally, table.rows, typing.words.get(name))
            for name, tally in zip(names, counted, strict=True)
        }
        notes.append(column_counts.sample_note(summary.sample.height, table.rows))
        return replace(summary, rows=table.rows, tallies=tallies, notes=tuple(notes))

    def query(self, names: Sequence[str], work: Callable[[Any], Any]) -> list[pl.DataFrame]:
        """See `stretches.Queried`."""
        table = self._table
        frame = table.typing.frame.select(table.plain(name).alias(f"c{number}") for number, name in enumerate(names))
        return [table.engine.fetch(work(table.engine.staged(frame)), "reading in order")]

    def locate(self, wanted: Sequence[tuple[Sequence[Cells], Sequence[str]]]) -> list[Located]:
        auditable = set(self._sample.columns)
        wanted = [(cells, [name for name in names if name in auditable]) for cells, names in wanted]
        if self._table.small:
            found = self._local.locate(wanted)
            return (
                found
                if self._table.key is not None
                else [replace(each, rows=(), places=(), examples=()) for each in found]
            )
        results = [Located(0, (), (), ())] * len(wanted)
        sought = [number for number, (cells, _) in enumerate(wanted) if cells]
        for start in range(0, len(sought), _AT_ONCE):
            numbers = sought[start : start + _AT_ONCE]
            for number, located in zip(numbers, self._seek([wanted[number] for number in numbers]), strict=True):
                results[number] = located
        return results

    def _seek(self, wanted: Sequence[tuple[Sequence[Cells], Sequence[str]]]) -> list[Located]:
        table, typing = self._table, self._table.typing
        sought = [one for cells, _ in wanted for one in cells]
        frame, operands = marked_in_engine(typing.frame, table.operands(typing.plains), sought, table.key)
        tests = {f"hit_{number}": selection(cells, operands) for number, (cells, _) in enumerate(wanted)}
        names = [name for cells, shown in wanted for name in (*columns_of(cells), *shown)]
        names += [] if table.key is None else [table.key]
        plains = {name: typing.plains[name] for name in with_companions(names, typing.plains)}
        hits = frame.select(*map(table.plain, plains), **tests).filter(any_of(list(map(nw.col, tests)), operands))
        sums = hits.select(nw.col(test).cast(nw.Int32).sum() for test in tests)
        counts = [int(count or 0) for count in table.engine.fetch(sums, "finding rows").row(0)]
        if table.key is None:
            return [Located(count, (), (), ()) for count in counts]

        key = table.plain(table.key)
        rows = [{"value": nw.when(nw.col(test)).then(key), "nth": nw.lit(number)} for number, test in enumerate(tests)]
        keys = lengthened(hits, rows, table.engine.unpivot)
        keys = keys.with_columns(rank=nw.col("nth").cum_count().over("nth", order_by="value"))
        first = table.engine.fetch(keys.filter(nw.col("rank") <= LISTED), "finding rows").sort("value")
        listed: list[list[Any]] = [[] for _ in wanted]
        exemplary = set()
        for number, stored, value in zip(
            first["nth"],
            first["value"],
            python_values(from_engine(first["value"], typing.plains[table.key])),
            strict=True,
        ):
            listed[number].append(value)
            if len(listed[number]) <= EXAMPLES:
                exemplary.add(stored)
        if not exemplary:
            return [Located(count, (), (), ()) for count in counts]

        fetched = table.fetch_plain(
            hits.filter(key.is_in(sorted(exemplary))).head(_MOST_EXAMPLES), plains, "finding rows"
        )
        examples = MemorySource(replace(self._sample, frame=fetched), table.key).locate(wanted)
        return [
            Located(count, tuple(keys), tuple(keys), found.examples)
            for count, keys, found in zip(counts, listed, examples, strict=True)
        ]

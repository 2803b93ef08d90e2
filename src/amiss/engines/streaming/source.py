"""The engine for a Polars LazyFrame: files too large to hold, globs and folders. It reads at most three times."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from amiss import progress
from amiss.cells import Cells
from amiss.engines import column_counts
from amiss.engines.examples import Finds
from amiss.engines.lookup import CellLookup, columns_of
from amiss.engines.memory import MemorySource
from amiss.engines.plain import Plain, conversion_notes, plain_frame, plain_series, plain_types, tally_type
from amiss.engines.repeated_keys import keys_in, marked
from amiss.engines.source import Located, Summary
from amiss.engines.streaming.batch_tallies import Allowance, NumberCounter, TextCounter
from amiss.errors import AmissError, check_columns
from amiss.table import Table, with_companions, word_column
from amiss.threads import each
from amiss.wording import quoted

BATCH_CELLS = 4_000_000
# A lazy table that turns out to be smaller than this is audited in memory, row by row.
HELD_BYTES = 200_000_000


class StreamingSource:
    """A typed LazyFrame, read in batches."""

    def __init__(self, table: Table, key: str | None = None) -> None:
        self.name, self.columns, self.reading = table.name, table.columns, table.reading
        self.unit: str = table.unit if key is None else key
        self._table, self._key = table, key
        self._schema = table.frame.collect_schema()
        self._rows: int | None = None

    def summarise(self, columns: Sequence[str]) -> Summary:
        plains = self._plains(columns)
        asked = set(columns)
        notes = conversion_notes({name: self._schema[name] for name in self.columns if name in asked}, plains)
        names = tuple(name for name in self.columns if name in plains)
        batches, first, size = self._batches(plains, "counting"), [], 0.0
        for batch in batches:
            first.append(batch)
            if (size := size + batch.estimated_size()) > HELD_BYTES and names:
                return self._count(chain(_drained(first), batches), plains, names, notes)
        held = replace(self._table, frame=pl.concat(first), columns=names)
        summary = MemorySource(held).summarise(names)
        return replace(summary, rows=self._rows or 0, notes=(*self._table.notes, *notes))

    def _count(
        self, batches: Iterator[pl.DataFrame], plains: Mapping[str, Plain], names: Sequence[str], notes: list[str]
    ) -> Summary:
        room = Allowance.among(len(names))
        counters = {
            name: TextCounter(room) if plain == "text" else NumberCounter(tally_type(plain), room)
            for name, plain in plains.items()
        }

        def plain(column: pl.Series) -> pl.Series:
            return plain_series(column, plains[column.name])

        sampler = _Sampler(column_counts.sample_rows(len(names)))
        for batch in batches:
            sampler.add(batch)
            each(lambda column: counters[column.name].add(plain(column)), batch.get_columns(), rows=batch.height)

        sample = plain_frame(sampler.sample(), plains)
        again = [column.name for column in sample.get_columns() if counters[column.name].needs_more(column)]
        for batch in self._batches(again, "counting repeated values") if again else ():
            each(lambda column: counters[column.name].add_again(plain(column)), batch.get_columns(), rows=batch.height)

        rows, counted = self._rows or 0, {name: counter.tally() for name, counter in counters.items()}
        tallies = {name: column_counts.completed(counted[name], rows, counted.get(word_column(name))) for name in names}
        if sample.height < rows:
            notes.append(column_counts.sample_note(sample.height, rows))
        if estimated := [name for name in again if name in tallies]:
            ceiling = max(tallies[name].ceiling for name in estimated)
            notes.append(
                f"too many distinct values to count in {quoted(estimated)}: their number is estimated, "
                f"and a value in {ceiling:,} rows or fewer may go unseen"
            )
        return Summary(rows, tallies, sample, sample, (*self._table.notes, *notes))

    def locate(self, wanted: Sequence[tuple[Sequence[Cells], Sequence[str]]]) -> list[Located]:
        finds = Finds([names for _, names in wanted], self._key)
        if sought := [one for cells, _ in wanted for one in cells]:
            with reading_errors(self.name):
                frame = marked(self._table.frame, sought)
            if frame is not self._table.frame:
                return StreamingSource(replace(self._table, frame=frame), self._key).locate(wanted)
            plains = self._plains([*columns_of(sought), *keys_in(sought), *finds.columns])
            lookup = CellLookup([cells for cells, _ in wanted], plains)
            read = {name: plains[name] for name in lookup.columns}
            for batch in self._batches(plains, "finding rows"):
                finds.add(batch, plains, lookup.rows(plain_frame(batch, read)))
        return finds.located(self._table.places)

    def query(self, names: Sequence[str], work: Callable[[Any], Any]) -> Iterator[pl.DataFrame]:
        """See `stretches.Queried`."""
        from amiss.engines.stretches import on_batch

        plains = self._plains(names)
        return (on_batch(plain_frame(batch, plains), names, work) for batch in self._batches(names, "reading in order"))

    def _plains(self, names: Sequence[str]) -> dict[str, Plain]:
        check_columns(names, self._schema, self.columns)
        return plain_types(self._table.frame, set(with_companions(names)))

    def _batches(self, names: Collection[str], label: str) -> Iterator[pl.DataFrame]:
        """These columns, in order, in at least one batch."""
        chosen = [pl.nth(position) for position, name in enumerate(self._schema) if name in names]
        frame = self._table.frame.lazy().select(chosen or pl.first())
        with progress.working(label, self._rows) as work, reading_errors(self.name):
            for batch in frame.collect_batches(chunk_size=max(BATCH_CELLS // max(len(chosen), 4), 1)):
                yield batch
                work.rows += batch.height
        if not work.rows:
            yield pl.DataFrame(schema=frame.collect_schema())
        if self._rows not in (None, work.rows):
            raise AmissError(f"{self.name} changed while it was read: {self._rows:,} rows, then {work.rows:,}")
        self._rows = work.rows


@contextmanager
def reading_errors(name: str) -> Iterator[None]:
    """A lazy frame fails only when it is read: a file is gone or damaged, or one of its own steps is wrong."""
    try:
        yield
    except (pl.exceptions.PolarsError, OSError) as error:
        first_line = str(error).partition("\n")[0]
        raise AmissError(f"cannot read {name}: {first_line}") from error


class _Sampler:
    """Keeps the rows that draw the lowest random numbers, however the rows are cut into batches."""

    def __init__(self, size: int) -> None:
        self._size, self._limit = size, 1.0
        self._random = np.random.default_rng(0)
        self._draws: list[Any] = []
        self._kept: list[pl.DataFrame] = []

    def add(self, batch: pl.DataFrame) -> None:
        draws = self._random.random(batch.height)
        low = draws < self._limit
        self._draws.append(draws[low])
        self._kept.append(batch.filter(low))
        if sum(map(len, self._draws)) > 2 * self._size:
            self.sample()

    def sample(self) -> pl.DataFrame:
        draws, kept = np.concatenate(self._draws), pl.concat(self._kept)
        if len(draws) > self._size:
            self._limit = float(np.partition(draws, self._size)[self._size])
        low = draws < self._limit
        self._draws, self._kept = [draws[low]], [kept.filter(low).rechunk()]
        return self._kept[0]


def _drained(batches: list[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    while batches:
        yield batches.pop(0)

"""The engine for a table that is in memory."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import islice
from typing import cast

import numpy as np
import polars as pl

from amiss.engines import counting
from amiss.engines.examples import cells_at, examples_at
from amiss.engines.lookup import Lookup, columns_of, with_words
from amiss.engines.plain import Plain, conversion_notes, plain_frame, plain_types
from amiss.engines.source import Located, Summary
from amiss.errors import unknown
from amiss.findings import LISTED, Cells
from amiss.table import Table
from amiss.tally import Ints, Value


class MemorySource:
    """A typed Polars DataFrame. Columns are made plain when first needed, and kept."""

    def __init__(self, table: Table, key: str | None = None) -> None:
        self.name, self.columns, self.reading = table.name, table.columns, table.reading
        self.unit: str = table.unit if key is None else key
        self._table, self._key = table, key
        self._own = {column.name: column for column in table.frame.lazy().collect().get_columns()}
        self._plain: dict[str, pl.Series] = {}
        self.plains: dict[str, Plain] = {}

    def plain(self, names: Collection[str]) -> pl.DataFrame:
        """Those of these columns that can be audited, and their words, in the table's order."""
        for name in names:
            if name not in self._own:
                raise unknown("column", name, self.columns)
        asked = set(with_words(list(names)))
        new = pl.DataFrame([column for name, column in self._own.items() if name in asked and name not in self._plain])
        plains = plain_types(new)
        self.plains |= plains
        self._plain |= {column.name: column for column in plain_frame(new, plains).get_columns()}
        return pl.DataFrame([self._plain[name] for name in self._own if name in asked and name in self._plain])

    def summarise(self, columns: Sequence[str]) -> Summary:
        held = self.plain(columns)
        asked = set(columns)
        dtypes = {name: self._own[name].dtype for name in self.columns if name in asked}
        tallies = counting.tally_frame(held, self.plains, [name for name in dtypes if name in self.plains])
        size = counting.sample_rows(len(tallies))
        sample = held
        if held.height > size:
            sample = held[np.sort(np.random.default_rng(0).choice(held.height, size, replace=False, shuffle=False))]
        rows = len(next(iter(self._own.values()), ()))
        return Summary(rows, tallies, sample, held, (*self._table.notes, *conversion_notes(dtypes, self.plains)))

    def rows(self, wanted: Sequence[Sequence[Cells]]) -> list[Ints]:
        """For each list of cells, the positions of all the rows that hold one."""
        frame = self.plain(columns_of([one for cells in wanted for one in cells]))
        return Lookup(wanted, self.plains).rows(frame)

    def locate(self, wanted: Sequence[tuple[Sequence[Cells], Sequence[str]]]) -> list[Located]:
        found = self.rows([cells for cells, _ in wanted])
        frame = self.plain({name for _, names in wanted for name in names} | ({self._key} - {None}))  # type: ignore[operator]
        first = [first_rows(frame, rows, self._key) for rows in found]
        flat = [row for rows in first for row in rows]
        if self._key is None:
            labels = iter(self._table.places(flat) if flat else [])
        else:
            labels = iter(cast("list[int]", cells_at(frame, self._key, flat)))
        places: list[tuple[Value, ...]] = [tuple(islice(labels, len(rows))) for rows in first]
        examples = examples_at(frame, list(zip(first, places, (names for _, names in wanted), strict=True)))
        return [
            Located(len(every), tuple(rows) if self._key is None else labelled, labelled, shown)
            for every, rows, labelled, shown in zip(found, first, places, examples, strict=True)
        ]


def first_rows(frame: pl.DataFrame, rows: Ints, key: str | None) -> list[int]:
    """The rows to list: the first, or those with the smallest keys, as an engine without row order must choose."""
    if key is not None and len(rows):
        keyed = pl.DataFrame({"key": frame.get_column(key).gather(rows), "row": rows}).drop_nulls()
        rows = keyed.bottom_k(LISTED, by=["key", "row"]).sort("key", "row")["row"].to_numpy()
    return cast("list[int]", rows[:LISTED].tolist())

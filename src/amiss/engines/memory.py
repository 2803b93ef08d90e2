"""The engine for a table that is in memory."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from amiss.cells import Cells
from amiss.engines import column_counts
from amiss.engines.examples import Finds
from amiss.engines.lookup import CellLookup, columns_of
from amiss.engines.plain import Plain, conversion_notes, plain_frame, plain_types
from amiss.engines.source import Located, Summary
from amiss.errors import check_columns
from amiss.table import Table, with_companions


class MemorySource:
    """A typed Polars DataFrame. Columns are made plain when first needed, and kept."""

    def __init__(self, table: Table, key: str | None = None) -> None:
        self.name, self.columns, self.reading = table.name, table.columns, table.reading
        self.unit: str = table.unit if key is None else key
        self._table, self._key = table, key
        frame = table.frame if isinstance(table.frame, pl.DataFrame) else table.frame.collect()
        self._own = {column.name: column for column in frame.get_columns()}
        self._plain: dict[str, pl.Series] = {}
        self._plains: dict[str, Plain] = {}

    def _plain_frame(self, names: Collection[str]) -> pl.DataFrame:
        """Those of these columns that can be audited, and their words, in the table's order."""
        check_columns(names, self._own, self.columns)
        asked = set(with_companions(names))
        new = pl.DataFrame([column for name, column in self._own.items() if name in asked and name not in self._plain])
        plains = plain_types(new)
        self._plains |= plains
        self._plain |= {column.name: column for column in plain_frame(new, plains).get_columns()}
        return pl.DataFrame([self._plain[name] for name in self._own if name in asked and name in self._plain])

    def summarise(self, columns: Sequence[str]) -> Summary:
        held = self._plain_frame(columns)
        asked = set(columns)
        dtypes = {name: self._own[name].dtype for name in self.columns if name in asked}
        tallies = column_counts.tally_frame(held, self._plains, [name for name in dtypes if name in self._plains])
        size = column_counts.sample_rows(len(tallies))
        sample = held
        if held.height > size:
            chosen = np.zeros(held.height, dtype=bool)  # a mask is twice as quick as positions on a file's many chunks
            chosen[column_counts.random_rows(held.height, size)] = True
            sample = held.filter(pl.Series(chosen)).rechunk()
        rows = len(next(iter(self._own.values()), ()))
        notes = (*self._table.notes, *conversion_notes(dtypes, self._plains))
        return Summary(rows, tallies, sample, held, notes, self._table.codebooks)

    def locate(self, wanted: Sequence[tuple[Sequence[Cells], Sequence[str]]]) -> list[Located]:
        finds = Finds([names for _, names in wanted], self._key)
        frame = self._plain_frame([*columns_of([one for cells, _ in wanted for one in cells]), *finds.columns])
        found = CellLookup([cells for cells, _ in wanted], self._plains).rows(frame)
        finds.add(frame, self._plains, found)
        return [replace(one, held=rows) for one, rows in zip(finds.located(self._table.places), found, strict=True)]

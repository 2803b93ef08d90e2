"""What the audit asks of an engine: count, sample, and look rows up."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Protocol

import polars as pl

from amiss.cells import Cells
from amiss.codebook import Codebook
from amiss.findings import Example
from amiss.immutable import immutable
from amiss.table import Reading
from amiss.tally import Ints, Tally, Value


@immutable(eq=False)
class Summary:
    """All that the checks see of a table.

    Attributes
    ----------
    tallies
        One for each column that can be audited, in the table's order.
    sample
        Every row of a table of up to 100,000 rows (fewer when it is very wide), and otherwise a
        repeatable random sample. It has the tallies' types, null for NaN, and the word columns.
    held
        The rows that can be judged one by one: the whole table if it is in memory, else `sample`.
    notes
        What was guessed, sampled or skipped in reading and counting.
    codebooks
        The labels and missing codes that the file declares, for the columns that have any.
    """

    rows: int
    tallies: Mapping[str, Tally]
    sample: pl.DataFrame
    held: pl.DataFrame
    notes: tuple[str, ...] = ()
    codebooks: Mapping[str, Codebook] = field(default_factory=dict)


@immutable
class Located:
    """Where a finding's cells are: how many in all, the first 20 rows and places, and up to 3 examples.

    `cohorts` is as for a `Finding`. `held` is the positions of all the rows, if the table is held whole.
    """

    count: int
    rows: tuple[Value, ...]
    places: tuple[Value, ...]
    examples: tuple[Example, ...]
    cohorts: Mapping[int, int] = field(default_factory=dict, compare=False)
    held: Ints | None = field(default=None, compare=False, repr=False)


class Source(Protocol):
    """A table, wherever it lives."""

    @property
    def name(self) -> str: ...

    @property
    def columns(self) -> tuple[str, ...]: ...

    @property
    def unit(self) -> str: ...

    @property
    def reading(self) -> Reading: ...

    def summarise(self, columns: Sequence[str]) -> Summary:
        """Tally and sample these columns."""
        ...

    def locate(self, wanted: Sequence[tuple[Sequence[Cells], Sequence[str]]]) -> list[Located]:
        """For each pair of cells and columns to show, find the rows. One pass serves them all."""
        ...

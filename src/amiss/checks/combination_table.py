"""What the parts of the combination check share: the table as arrays, and the record of one suspect cell."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from amiss.findings import Level, Role
from amiss.rows.categories import MISSING
from amiss.rows.relations import Relation, find_relations
from amiss.tally import Floats, Ints, Value

Pattern: TypeAlias = Literal["swap", "slip", "relation", "group", "mapping", "mismatch", "order"]

# Relations are sought in this many rows, or a third as many in a wide table.
STUDY_ROWS = 1500
# The chance that a clean table has any cell past the reach of one kind of test.
FALSE_ALARMS = 0.01


def is_rare(exceptions: int, rows: int, share: float = 0.012) -> bool:
    """Whether a rule with this many exceptions is still a rule."""
    return exceptions <= max(share * rows, 2)


@dataclass(frozen=True)
class Suspect:
    """One cell of `held` that the `related` cells of its row contradict.

    Attributes
    ----------
    expected
        The value that the cell should hold. A "mismatch" blames the cell that a mapping starts from,
        and this is what the related cell would hold; for an "order" it is the earliest date possible.
    strength
        Orders the suspects of one pattern, the most suspect being the greatest.
    power
        For a slip, the value is about 10 to this power times the value expected.
    settled
        This cell is to blame, rather than one of the related ones.
    support
        How many rows keep to the rule that this one breaks.
    """

    row: int
    column: str
    related: tuple[str, ...]
    pattern: Pattern
    level: Level
    expected: Value
    strength: float
    power: int = 0
    settled: bool = True
    support: int = 0
    relation: Relation | None = field(default=None, repr=False)


def codes_of(column: pl.Series) -> Ints:
    """A code for each value that is the same in every frame, and `MISSING` for a blank."""
    codes = (column.hash().to_numpy() >> 1).view(np.int64)
    return np.where(column.is_null().to_numpy(), MISSING, codes) if column.has_nulls() else codes


class Columns:
    """A frame's columns as arrays, each converted at most once."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self.series = {column.name: column for column in frame.get_columns()}
        self.height = frame.height
        self._numbers: dict[str, Floats] = {}
        self._codes: dict[str, Ints] = {}

    def numbers(self, name: str) -> Floats:
        """With NaN for a blank."""
        if name not in self._numbers:
            self._numbers[name] = self.series[name].to_physical().cast(pl.Float64).to_numpy()
        return self._numbers[name]

    def codes(self, name: str) -> Ints:
        if name not in self._codes:
            self._codes[name] = codes_of(self.series[name])
        return self._codes[name]

    def stack(self, names: Sequence[str], rows: Ints | slice = slice(None)) -> Floats:
        """These numeric columns as one array, in which an infinity counts as a blank."""
        numbers = np.array([self.numbers(name)[rows] for name in names], ndmin=2)
        numbers[np.isinf(numbers)] = np.nan
        return numbers

    def value(self, name: str, row: int) -> Value:
        value: Value = self.series[name][int(row)]
        return value


class Tables:
    """The rows to judge (`held`), to learn from (`sample`) and to search for patterns in (`study`)."""

    def __init__(self, held: pl.DataFrame, sample: pl.DataFrame, roles: Mapping[str, Role]) -> None:
        types = sample.schema
        self.measures = [
            name for name, role in roles.items() if role in ("measure", "count") and types[name].is_numeric()
        ]
        self.dates = [name for name, role in roles.items() if role == "date" and types[name] in (pl.Date, pl.Datetime)]
        self.labels = [
            name
            for name, role in roles.items()
            if role in ("category", "flag") or (role in ("identifier", "text") and types[name] == pl.String)
        ]
        self.counts = [name for name in self.measures if roles[name] == "count"]
        self.held = Columns(held)
        self.sample = self.held if sample is held else Columns(sample)

        # Ordering rows by a hash of their contents shuffles them the same way however they arrived.
        used = pl.DataFrame([self.sample.series[name] for name in self.measures + self.dates + self.labels])
        order = np.argsort(used.hash_rows().to_numpy()) if used.width else np.empty(0, dtype=np.int64)
        size = min(len(order), STUDY_ROWS if used.width <= 50 else STUDY_ROWS // 3)
        chosen = order[np.arange(size) * len(order) // max(size, 1)]
        # Equal rows are neighbours in that order, so it is shuffled once more.
        self.study = Columns(used[np.random.default_rng(0).permutation(chosen)])
        self.relations = find_relations(self.study.stack(self.measures)) if self.measures else []

"""What the parts of the combination check share: the table as arrays, and the record of one suspect cell."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from amiss.findings import Level, Role
from amiss.stats.categories import MISSING
from amiss.stats.relations import EXACT, Relation, find_relations
from amiss.stats.scales import BLOCK
from amiss.tally import Floats, Ints, Value

Pattern: TypeAlias = Literal["swap", "slip", "relation", "group", "mapping", "mismatch", "order"]

# Relations are sought in this many rows, or a third as many in a wide table.
STUDY_ROWS = 1500
# The chance that a clean table has any cell past the reach of one kind of test.
FALSE_ALARMS = 0.01
# Real tables mix populations, so the audit follows a tail further than the detector does before doubting it.
PATIENCE = 4.5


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

    def __init__(self, series: Mapping[str, pl.Series], height: int) -> None:
        self.series, self.height = series, height
        self._numbers: dict[str, Floats] = {}
        self._codes: dict[str, Ints] = {}

    @classmethod
    def of(cls, frame: pl.DataFrame) -> Columns:
        # The series lose their names, some of which Polars would read as patterns.
        return cls({name: column.alias("") for name, column in zip(frame.columns, frame, strict=True)}, frame.height)

    def numbers(self, name: str) -> Floats:
        """With NaN for a blank."""
        if name not in self._numbers:
            column = self.series[name]
            column = column if column.dtype.is_numeric() else column.to_physical()
            self._numbers[name] = column.cast(pl.Float64).to_numpy()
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
        self.held = Columns.of(held)
        self.sample = self.held if sample is held else Columns.of(sample)

        serials = [name for name, role in roles.items() if role == "identifier" and types[name].is_numeric()]
        self.study = _study_rows(self.sample, self.measures + self.dates + self.labels + serials)
        grades = [name for name in self.labels if roles[name] == "category" and types[name].is_numeric()]
        tied = _exactly_tied(self.study, grades + serials, self.measures)
        joining = {*self.measures, *tied}
        self.measures = [name for name in roles if name in joining]
        self.relations = find_relations(self.study.stack(self.measures)) if self.measures else []


def _study_rows(sample: Columns, names: list[str]) -> Columns:
    """A random few of the rows, in a random order, which are the same however the rows arrived."""
    used = pl.DataFrame({str(place): sample.series[name] for place, name in enumerate(names)})
    order = np.argsort(used.hash_rows().to_numpy()) if names else np.arange(sample.height)
    size = min(sample.height, STUDY_ROWS if len(names) <= 50 else STUDY_ROWS // 3)
    # Equal rows are neighbours in the order of their hashes, so the chosen ones are shuffled once more.
    chosen = order[pl.int_range(size, eager=True).shuffle(seed=0).to_numpy() * sample.height // size]
    return Columns(dict(zip(names, used[chosen] if names else [], strict=True)), size)


def _exactly_tied(study: Columns, doubtful: list[str], measures: list[str]) -> set[str]:
    """The columns that only look like codes or identifiers, such as a quantity: they enter an exact sum or product."""
    names = (doubtful[: BLOCK // 2] + measures)[:BLOCK]
    relations = find_relations(study.stack(names)) if doubtful else []
    exact = (relation for relation in relations if relation.looseness < EXACT and relation.scales.distinct[0] >= 20)
    return {names[member] for relation in exact for member in relation.members}.intersection(doubtful)

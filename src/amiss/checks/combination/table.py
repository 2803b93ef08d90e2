"""What the parts of the combination check share: the table as arrays, and the record of one suspect cell."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import field
from functools import cached_property
from string import digits
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from amiss.checks.evidence.rows import as_numbers
from amiss.findings import Role
from amiss.immutable import immutable
from amiss.row_rules import Rule
from amiss.stats.categories import MISSING
from amiss.stats.relations import EXACT, Relation, find_relations
from amiss.stats.scales import BLOCK, in_name_order
from amiss.tally import Floats, Ints, Value

# Where several fit one cell, the first is the best account of it.
Pattern: TypeAlias = Literal["swap", "sum", "order", "slip", "relation", "group", "presence", "mapping", "mismatch"]

# Relations are sought in this many rows, or a third as many in a wide table.
STUDY_ROWS = 1500
# The chance that a clean table has any cell past the reach of one kind of test.
FALSE_ALARMS = 0.01
# Real tables mix populations, so the audit follows a tail further than the detector does before doubting it.
PATIENCE = 4.5
# Of the rows that break one rule, this many are looked at one by one.
MOST_SUSPECTS = 1000


@immutable
class Suspect:
    """One cell of `held` that the `related` cells of its row contradict.

    Attributes
    ----------
    expected
        The value that the cell should hold. A "mismatch" blames the cell that a mapping starts from,
        and this is what the related cell would hold; for an "order" it is the nearest value possible.
    strength
        Orders the suspects of one pattern, the most suspect being the greatest.
    clues
        Its own evidence. A finding's is the median of that of its cells.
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
    expected: Value | None
    strength: float
    clues: Mapping[str, float] = field(default_factory=dict, hash=False)
    power: int = 0
    settled: bool = True
    support: int = 0
    relation: Relation | None = field(default=None, repr=False)
    rule: Rule | None = field(default=None, repr=False, hash=False)


@immutable
class Learned:
    """A rule, and its exceptions if it has any. If it is `exact`, no row can be far off and yet within its margin."""

    rule: Rule
    suspects: Sequence[Suspect] = ()
    exact: bool = True


def codes_of(column: pl.Series) -> Ints:
    """A code for each value that is the same in every frame and type, and `MISSING` for a blank."""
    codes = (_comparable(column).hash().to_numpy() >> 1).view(np.int64)
    if column.dtype == pl.Int64:  # the digits that a float loses
        codes = (
            codes
            ^ (column.fill_null(0) - column.cast(pl.Float64).cast(pl.Int64, strict=False).fill_null(0)).to_numpy()
            % 4096
        )
    return np.where(column.is_null().to_numpy(), MISSING, codes) if column.has_nulls() else codes


def _comparable(column: pl.Series) -> pl.Series:
    """pandas holds whole numbers with gaps as floats, and dates as moments."""
    if column.dtype == pl.Date:
        return column.cast(pl.Datetime("us"))
    return column.cast(pl.Float64) if column.dtype.is_integer() else column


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
            self._numbers[name] = as_numbers(self.series[name])
        return self._numbers[name]

    def least(self, name: str) -> float:
        """Of a numeric column, without converting it. NaN if it is blank."""
        return float(np.float64(self.series[name].min()))  # type: ignore[arg-type]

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
    """The rows to judge (`held`), to learn from (`sample`) and to search for patterns in (`study`).

    Columns are taken in the order of their names, so that their order in the table changes nothing.
    """

    def __init__(self, held: pl.DataFrame, sample: pl.DataFrame, roles: Mapping[str, Role]) -> None:
        types = sample.schema
        self.roles = roles = {name: roles[name] for name in in_name_order(roles)}
        self.numeric = [name for name, role in roles.items() if types[name].is_numeric() and role != "empty"]
        self.measures = [name for name in self.numeric if roles[name] in ("measure", "count")]
        self.dates = [name for name, role in roles.items() if role == "date" and types[name] in (pl.Date, pl.Datetime)]
        self.labels = [
            name
            for name, role in roles.items()
            if role in ("category", "flag") or (role in ("identifier", "text") and types[name] == pl.String)
        ]
        self.counts = [name for name in self.measures if roles[name] == "count"]
        self.held = Columns.of(held)
        self.sample = self.held if sample is held else Columns.of(sample)

        self.study = _study_rows(self.sample, list(dict.fromkeys(self.numeric + self.dates + self.labels)))
        doubtful = [name for name in self.numeric if roles[name] in ("category", "identifier")]
        joining = {*self.measures, *_exactly_tied(self.study, doubtful, self.measures)}
        self.measures = [name for name in roles if name in joining]
        self.relations = find_relations(self.studied) if self.measures else []

    @cached_property
    def numbered(self) -> set[str]:
        """The columns in long runs such as V1 to V60, among which some pair follows any weak rule by chance."""
        stems = Counter(name.rstrip(digits) for name in self.roles)
        return {name for name in self.roles if stems[name.rstrip(digits)] > 10}

    @cached_property
    def studied(self) -> Floats:
        """The measures in the study's rows."""
        return self.study.stack(self.measures)


def _study_rows(sample: Columns, names: list[str]) -> Columns:
    """A random few of the rows, in a random order, which are the same however the rows arrived."""
    used = pl.DataFrame({str(place): sample.series[name] for place, name in enumerate(names)})
    alike = pl.DataFrame([_comparable(column) for column in used])
    order = np.argsort(alike.hash_rows().to_numpy()) if names else np.arange(sample.height)
    size = min(sample.height, STUDY_ROWS if len(names) <= 50 else STUDY_ROWS // 3)
    # Equal rows are neighbours in the order of their hashes, so the chosen ones are shuffled once more.
    chosen = order[pl.int_range(size, eager=True).shuffle(seed=0).to_numpy() * sample.height // size]
    return Columns(dict(zip(names, used[chosen] if names else [], strict=True)), size)


def _exactly_tied(study: Columns, doubtful: list[str], measures: list[str]) -> set[str]:
    """The columns that only look like codes or identifiers, such as a quantity: they enter an exact sum or product."""
    names = (doubtful[: BLOCK // 2] + measures)[:BLOCK]
    relations = find_relations(study.stack(names, slice(STUDY_ROWS // 5))) if doubtful else []
    exact = (relation for relation in relations if relation.looseness < EXACT and relation.scales.distinct[0] >= 20)
    return {names[member] for relation in exact for member in relation.members}.intersection(doubtful)


def oddness(seen: Floats, values: Floats) -> Floats:
    """How far each value lies outside the middle 98% of those `seen`, in widths of that."""
    low, high = np.nanquantile(seen, [0.01, 0.99], method="nearest")
    return np.asarray(np.nan_to_num(np.maximum(np.maximum(low - values, values - high), 0) / ((high - low) or 1)))

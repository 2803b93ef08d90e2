"""The plain records that an audit produces. Text, JSON, HTML and plans are all views of them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from amiss.cells import Cells
from amiss.immutable import immutable
from amiss.row_rules import Rule
from amiss.table import Reading
from amiss.tally import Floats, Mask, Tally, Type, Value

if TYPE_CHECKING:
    import polars as pl

Level: TypeAlias = Literal["warning", "note"]
Cause: TypeAlias = Literal["error", "genuine", "signal", "unclear"]
Role: TypeAlias = Literal["measure", "count", "category", "flag", "identifier", "date", "text", "constant", "empty"]

# How many values and rows a finding lists; `Finding.cells` describes them all.
LISTED = 20
FEWEST_VALUES = 5


@immutable
class Repair:
    """A change of unit: the true value is probably `value * factor + offset`."""

    name: str
    factor: float
    offset: float = 0.0


@immutable(eq=False)
class Scatter:
    """A few hundred ordinary rows and the suspect ones, with the blamed column on the y axis."""

    x_name: str
    x: Floats
    y: Floats
    suspect_x: Floats
    suspect_y: Floats
    expected_y: Floats


@immutable(eq=False)
class Line:
    """A few hundred points of one series, in order, around its suspect stretch. `x` is on the scale of a tally.

    `rows` is how many rows the suspect points stand for, if they were thinned. `original` marks what they copy.
    """

    x_name: str
    x_type: Type
    x: Floats
    y: Floats
    suspect: Mask
    rows: int | None = None
    original: Mask | None = None


@immutable
class Example:
    """One flagged row: where people find it, and its cells in the blamed, related and a few more columns."""

    place: Value
    cells: Mapping[str, Value | None]


@immutable(kw_only=True)
class Finding:
    """One cause of suspect values in one column.

    Attributes
    ----------
    kind, level, cause
        What was found, whether it deserves someone's time, and its likeliest explanation.
    confidence
        From 0 to 1: the share of such findings that prove right on tables left out of the fit. It is None
        for what is declared or only described.
    question
        On a note that only the table's owner can settle, what to ask. Yes means that the values are real.
    values, rows
        Up to 20 distinct values, most suspect first, and up to 20 0-based positions (or keys).
    count
        How many cells are concerned.
    related, group
        The other columns that gave evidence, and the group of `by` in which it was found.
    evidence
        The figures behind the message, as JSON values.
    impact
        `total`, `mean`, `std` and `median` of the column, each also `_without` these cells.
    cells
        All the cells concerned. It is empty for a finding about the column as a whole.
    blankable
        No honest row is among `cells`, so a plan may blank them.
    rule
        The rule that the cells break, which a plan writes down in place of their values.
    repair
        The conversion that would bring the values into the body, if there is one.
    places
        `rows` as people see them: lines of the file, rows of the sheet, or keys.
    headline
        A few words for the top of its card, where those of its kind would not do.
    expected
        For each of `cells`, the value that its row or its neighbours lead one to expect, if that is known.
    decided
        The action by which the audit's plan has settled it, if it has.
    blanks, days, grid
        For its picture: whether it counts blank cells, the column's rows on each day of the month, and the
        step to which values were rounded.
    cohorts
        Its rows, counted by which other findings point at them too. Two findings share the rows of a cohort
        that both have. It is empty where that is not known.
    """

    kind: str
    level: Level
    cause: Cause
    column: str
    values: tuple[Value, ...] = ()
    count: int
    rows: tuple[Value, ...] = ()
    related: tuple[str, ...] = ()
    group: Value | None = None
    message: str
    advice: str
    confidence: float | None = None
    question: str | None = None
    evidence: Mapping[str, Any] = field(default_factory=dict, repr=False, hash=False)
    impact: Mapping[str, float] = field(default_factory=dict, repr=False, hash=False)
    cells: tuple[Cells, ...] = field(default=(), repr=False)
    blankable: bool = field(default=False, repr=False)
    rule: Rule | None = field(default=None, repr=False)
    repair: Repair | None = field(default=None, repr=False)
    places: tuple[Value, ...] = field(default=(), repr=False)
    headline: str | None = field(default=None, repr=False)
    expected: tuple[Value, ...] = field(default=(), repr=False, compare=False)
    decided: str | None = field(default=None, repr=False)
    blanks: bool = field(default=False, repr=False)
    days: tuple[int, ...] = field(default=(), repr=False)
    grid: float | None = field(default=None, repr=False)
    cohorts: Mapping[int, int] = field(default_factory=dict, repr=False, compare=False)
    examples: tuple[Example, ...] = field(default=(), repr=False, compare=False)
    scatter: Scatter | None = field(default=None, repr=False, compare=False)
    line: Line | None = field(default=None, repr=False, compare=False)


@immutable(eq=False)
class Column:
    """One audited column: everything in it (`tally`), and what is left without its placeholders (`body`).

    `read_as` is what it was taken to measure, such as "adult height in cm".
    """

    name: str
    role: Role
    tally: Tally = field(repr=False)
    body: Tally = field(repr=False)
    read_as: str | None = None

    @property
    def judged(self) -> bool:
        """Whether there were enough values for silence to mean anything."""
        return self.tally.n >= FEWEST_VALUES

    @property
    def missing(self) -> int:
        return self.tally.missing

    @property
    def distinct(self) -> int:
        return self.tally.distinct + len(self.tally.words)


@immutable(kw_only=True, eq=False)
class Outcome:
    """All that one audit found. `unit` names what `Finding.places` count: "line", "sheet row", "row" or a key.

    `checked` gives, for each kind that ran, the columns that it looked at. `unasked` are the table's other columns,
    which the audit was told to leave out. `rules` were learned from it, and no row breaks them.
    `sample` holds the rows from which a plan learns its groups and seasons.
    """

    name: str
    rows: int
    columns: tuple[Column, ...]
    findings: tuple[Finding, ...]
    notes: tuple[str, ...] = ()
    unit: str = "row"
    reading: Reading = field(default_factory=Reading)
    checked: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    rules: tuple[Rule, ...] = ()
    unasked: tuple[str, ...] = ()
    by: tuple[str, ...] = ()
    target: str | None = None
    time: str | Literal[False] | None = None
    sample: pl.DataFrame | None = field(default=None, repr=False)
    key: str | None = None

    @property
    def warnings(self) -> tuple[Finding, ...]:
        """The findings that deserve someone's time."""
        return tuple(finding for finding in self.findings if finding.level == "warning")

    @property
    def questions(self) -> tuple[Finding, ...]:
        """The notes that only the table's owner can settle."""
        return tuple(finding for finding in self.findings if finding.question)

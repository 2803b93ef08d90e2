"""Learn a `Cleaning` from training rows."""

from __future__ import annotations

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from amiss.auditing import audit_source
from amiss.engines import open_source
from amiss.engines.counting import each
from amiss.engines.plain import plain_types, quoted, tally_type
from amiss.errors import AmissError, AmissWarning
from amiss.estimators.cleaner_fences import (
    CLUSTER_KINDS,
    EXTREME_KINDS,
    FENCED_ROLES,
    Fences,
    Rule,
    audit_fences,
    textbook_fences,
)
from amiss.estimators.cleaner_steps import (
    Cleaning,
    Followed,
    Indicator,
    blanks_listed_values,
    columns_of,
    floats,
    lists_values,
)
from amiss.files import type_frame
from amiss.files.formats import named
from amiss.findings import Cells, Column, Finding, Kind, Outcome
from amiss.rules.sample import Sample
from amiss.table import Reading, Table, word_column
from amiss.tally import Floats, Tally, Value
from amiss.treatment import Entry, Plan, propose_entries
from amiss.treatment.binding import bind
from amiss.wording import spell

# Up to this many values of one entry, such as the codes 97, 98 and 99, get an indicator each. More share one.
MOST_INDICATORS = 8
# A reading past a limit, such as "<0.01" or "90+". A column has few limits, and each costs a test.
_CENSORED, MOST_LIMITS = r"^(?:[<>≤≥]=?\s*(.+)|(.+?)\s*\+)$", 100
# Integers past this would lose digits as floats.
EXACT_IN_FLOAT = 2**53


class _Measured(NamedTuple):
    """A column of numbers: its fill, its fences, and whether they blank any training row."""

    name: str
    fill: float | None
    fences: Fences
    blanked: bool


def learn(
    frame: pl.DataFrame, plan: Plan | None, *, fill: Any, extremes: str, rule: Rule, categorical: set[str]
) -> Cleaning:
    """Settle the entries, then measure medians and fences on what they leave. `categorical` columns keep their type."""
    reading = Reading() if plan is None else plan.reading
    formats = {name: form for name, form in reading.formats.items() if frame.schema.get(name) == pl.String}
    table = type_frame(frame, replace(reading, formats=formats))
    typed = columns_of(table)
    numbers = frozenset(name for name in table.columns if name not in categorical and _fits_floats(typed[name]))
    kinds = EXTREME_KINDS | CLUSTER_KINDS if extremes != "keep" and rule is None else frozenset()

    if plan is None:
        outcome = _audit(table, {"placeholder", *kinds})
        decided = [entry for entry in propose_entries(outcome.findings) if entry.action == "blank"]
    else:
        decided = _decisions(plan, table)
    words = _word_entries(typed, numbers, decided, table.reading)
    entries = tuple(part for entry in [*decided, *words] for part in _split(entry))
    cleaning = Cleaning(
        dtypes={name: typed[name].dtype for name in table.columns},
        numbers=numbers,
        reading=table.reading,
        entries=entries,
        indicators=tuple(_indicators(entries, table.columns)),
        blank_extremes=extremes == "blank",
    )
    followed = cleaning.follow(frame)

    def left(name: str) -> Floats:
        return floats(typed[name]) if name not in followed else followed[name].without_blanked()

    if plan is not None:
        outcome = _audit(pl.DataFrame({name: left(name) for name in table.columns if name in numbers}), set(kinds))
    findings: dict[str, list[Finding]] = defaultdict(list)
    for finding in outcome.findings:
        findings[finding.column].append(finding)

    def measure(column: Column) -> _Measured:
        # The tally is quicker to question, but that of a near-unique column only approximates its quantiles.
        whole = column.tally.folded is None and column.name not in followed and not callable(rule)
        values = column.tally if whole else left(column.name)
        fences = None
        if extremes != "keep" and column.role in FENCED_ROLES:
            fences = audit_fences(column, findings[column.name]) if rule is None else textbook_fences(values, rule)
        blanks = fences is not None and extremes == "blank"
        middle = _median(column, values, exact=blanks or column.name in followed) if fill == "median" else fill
        return _Measured(column.name, middle, fences, blanks and _passes(left(column.name), fences))

    measured = each(measure, [column for column in outcome.columns if column.name in numbers], rows=len(frame))
    fills = {one.name: float(one.fill) for one in measured if one.fill is not None}
    others = {name: _typical(column) for name, column in followed.items() if name not in numbers and fill is not None}
    return replace(
        cleaning,
        fills={name: value for name, value in (fills | others).items() if value is not None},
        fences={one.name: one.fences for one in measured if one.fences},
        indicators=(*cleaning.indicators, *(Indicator(one.name, "was_extreme") for one in measured if one.blanked)),
    )


def _audit(table: Table | pl.DataFrame, kinds: set[Kind]) -> Outcome:
    if not table.columns:
        return Outcome(name="table", rows=0, columns=(), findings=())
    return audit_source(open_source(table), kinds=kinds, locate=False)


def _fits_floats(column: pl.Series) -> bool:
    if column.dtype.is_integer() and column.count():
        extent: list[Any] = [column.min(), column.max()]
        return bool(max(map(abs, extent)) <= EXACT_IN_FLOAT)
    return column.dtype.is_numeric()


def _decisions(plan: Plan, table: Table) -> list[Entry]:
    """The plan's entries that bear on these columns. It may also cover others, such as the target."""
    present = set(table.columns)
    named = {entry.column for entry in plan.decisions} | set(plan.baseline)
    if named and not named & present:
        raise AmissError(f"the plan is about {quoted(sorted(named))}, but X has {quoted(table.columns)}")
    entries = [entry for entry in plan.decisions if entry.action != "keep" or entry.protects]
    if unknown := sorted({entry.column for entry in entries} - present - set(plan.baseline)):
        warnings.warn(f"X has no {quoted(unknown)}, so the plan's entries for that are skipped", AmissWarning, 5)
    entries = [entry for entry in entries if entry.column in present]
    if dropping := sorted({entry.column for entry in entries if entry.action == "drop"}):
        message = f"a transformer cannot drop rows, so the plan's cells in {quoted(dropping)} are blanked instead"
        warnings.warn(message, AmissWarning, 5)
    types = {name: tally_type(plain) for name, plain in plain_types(table.frame).items()}
    return [replace(entry, action="blank") if entry.action == "drop" else entry for entry in bind(entries, types)]


def _word_entries(
    typed: Mapping[str, pl.Series], numbers: frozenset[str], decided: Sequence[Entry], reading: Reading
) -> Iterator[Entry]:
    """A column of numbers cannot keep a word. One such as "<0.01" becomes its limit, and any other is blanked."""
    removed = {
        (entry.column, value)
        for entry in decided
        if entry.action in ("blank", "replace") and lists_values(entry)
        for cells in entry.cells
        for value in cells.values
    }
    for name in [name for name in typed if name in numbers and word_column(name) in typed]:
        words = typed[word_column(name)].alias("word").drop_nulls().unique().sort()
        inner = words.str.replace(_CENSORED, "${1}${2}").set(~words.str.contains(_CENSORED), None)
        limits = dict(zip(words, named(reading.formats[name]).read(inner), strict=True))
        rest = [word for word in words if (name, word) not in removed]
        censored = tuple(word for word in rest if limits[word] is not None)[:MOST_LIMITS]
        if censored:
            yield Entry(column=name, cells=(Cells(name, censored),), action="flag", reason="past a limit")
        for word in censored:
            cells = (Cells(name, (word,)),)
            yield Entry(column=name, cells=cells, action="replace", to=limits[word], reason="past a limit")
        if unreadable := tuple(word for word in rest if word not in censored):
            yield Entry(column=name, cells=(Cells(name, unreadable),), action="blank", reason="not a number")


def _split(entry: Entry) -> list[Entry]:
    """One entry for each value that is blanked, so that the indicators tell them apart."""
    values = list(dict.fromkeys(value for cells in entry.cells for value in cells.values))
    if not blanks_listed_values(entry) or len(values) > MOST_INDICATORS:
        return [entry]
    return [replace(entry, cells=(Cells(entry.column, (value,)),)) for value in sorted(values, key=_value_order)]


def _value_order(value: Value) -> tuple[str, Value]:
    return ("number" if isinstance(value, int | float) else type(value).__name__), value


def _indicators(entries: Sequence[Entry], names: Sequence[str]) -> list[Indicator]:
    """An indicator for each entry that blanks or flags, in the order of the columns."""
    found = []
    for position, entry in enumerate(entries):
        values = {value for cells in entry.cells for value in cells.values}
        if entry.action == "flag":
            found.append(Indicator(entry.column, "flag", position))
        elif entry.action == "blank":
            # Some models refuse names that hold brackets, commas or quotes.
            what = re.sub(r"[^\w.?/-]+", "_", spell(*values)).strip("_") if len(values) == 1 else ""
            found.append(Indicator(entry.column, f"was_{what or 'blanked'}", position))
    order = {name: position for position, name in enumerate(names)}
    return sorted(found, key=lambda indicator: order[indicator.column])


def _passes(numbers: Floats, fences: Fences) -> bool:
    return fences is not None and bool(((numbers < fences[0]) | (numbers > fences[1])).any())


def _median(column: Column, numbers: Floats | Tally, *, exact: bool) -> float:
    """The median of the finite numbers, or 0 if there are none."""
    if not exact:  # it is needed only if a word turns up later, so the tally's is near enough
        return column.body.median if column.body.n else 0.0
    sample = Sample.of(numbers)
    middle = (sample.n - 1) / 2 if column.role in FENCED_ROLES else (sample.n - 1) // 2  # between two codes is no code
    return sample.restore(sample.at(middle)[0]) if sample.n else 0.0


def _typical(followed: Followed) -> Any:
    """The middle date or code, or the commonest text, among the cells that were not blanked."""
    present = followed.values.drop_nulls()
    if present.is_empty():
        return None
    if present.dtype.is_numeric() or present.dtype.is_temporal():
        return present.sort()[(len(present) - 1) // 2]
    return present.mode().cast(pl.Boolean if present.dtype == pl.Boolean else pl.String).min()

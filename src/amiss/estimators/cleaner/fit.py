"""Learn a `Cleaning` from training rows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from amiss.auditing import audit_source
from amiss.engines import open_source
from amiss.estimators.cleaner.entries import by_value, decisions_of, indicators_of, word_entries
from amiss.estimators.cleaner.fences import (
    CLUSTER_KINDS,
    EXTREME_KINDS,
    FENCED_ROLES,
    FenceRule,
    Fences,
    audit_fences,
    textbook_fences,
)
from amiss.estimators.cleaner.following import columns_of, floats
from amiss.estimators.cleaner.new_placeholders import NewCodes, NewWords
from amiss.estimators.cleaner.steps import Cleaning, Indicator
from amiss.estimators.cleaner.tightening import tightened
from amiss.files import type_frame
from amiss.files.types.formats import named
from amiss.files.types.losses import EXACT_IN_FLOAT, TOO_LONG, TypingTrial
from amiss.findings import Column, Finding, Outcome
from amiss.plans import Entry, Plan, propose_entries
from amiss.rules.sample import Sample
from amiss.table import Reading, Table, word_column
from amiss.tally import Floats, Tally
from amiss.threads import each


class _Measured(NamedTuple):
    """A column of numbers: its fill, its fences, and whether they blank any training row."""

    name: str
    fill: float | None
    fences: Fences
    blanked: bool


def learn(
    frame: pl.DataFrame, y: Any, plan: Plan | None, *, fill: Any, extremes: str, rule: FenceRule, categorical: set[str]
) -> Cleaning:
    """Settle the entries, then measure medians and fences on what they leave. `categorical` columns keep their type."""
    kinds = EXTREME_KINDS | CLUSTER_KINDS if extremes != "keep" and rule is None else frozenset()

    table = _typed(frame, Reading() if plan is None else plan.reading)
    if plan is None:
        outcome = _audit(table, {"placeholder", *kinds})
        decided = [entry for entry in propose_entries(outcome.findings) if entry.action == "blank"]
    else:
        decided = decisions_of(plan, table)
    typed = columns_of(table)
    floatable = (name for name in table.columns if name not in categorical)
    numbers = frozenset(name for name in floatable if _fits_floats(frame[name], typed[name], table.reading))
    cleaning = _with_entries(table, typed, numbers, decided, outcome.findings if plan is None else ())
    numbers, cleaning = cleaning.numbers, replace(cleaning, blank_extremes=extremes == "blank")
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
    fences = outer = {one.name: one.fences for one in measured if one.fences}
    if y is not None and extremes == "cap" and rule is None:
        marks = [mark for column in followed.values() for mark in column.marked.values()]
        fences = tightened(fences, {one.name: left(one.name) for one in measured}, marks, y)
    texts = {name for name, dtype in frame.schema.items() if dtype == pl.String and typed[name].dtype.is_numeric()}
    others = {name: _middle(followed[name].values) for name in followed.keys() - numbers - texts if fill is not None}

    def codes(column: Column) -> NewCodes | None:
        return NewCodes.of(column, left(column.name) if column.name in followed else column.tally.x)

    # A plan is followed in place of any search.
    searched = outcome.columns if plan is None else ()
    return replace(
        cleaning,
        fills={name: value for name, value in (fills | others).items() if value is not None},
        fences=fences,
        outer_fences=outer,
        new_codes={one.name: new for one in searched if one.name in numbers and (new := codes(one))},
        new_words={one.name: watch for one in searched if (watch := NewWords.of(one))},
        indicators=(*cleaning.indicators, *(Indicator(one.name, "was_extreme") for one in measured if one.blanked)),
    )


def _typed(frame: pl.DataFrame, reading: Reading) -> Table:
    formats = {name: form for name, form in reading.formats.items() if frame.schema.get(name) == pl.String}
    return type_frame(frame, replace(reading, formats=formats))


def _with_entries(
    table: Table,
    typed: Mapping[str, pl.Series],
    numbers: frozenset[str],
    decided: Sequence[Entry],
    known: Sequence[Finding],
) -> Cleaning:
    """The entries that were `decided`, and those for words among `numbers`. A column with honest words stays text."""
    worded = [name for name in table.columns if name in numbers and word_column(name) in typed]
    words = {name: word_entries(name, typed[word_column(name)], table.reading, decided, known) for name in worded}
    numbers -= {name for name, found in words.items() if found is None}
    decided = [*decided, *(entry for found in words.values() for entry in found or ())]
    entries = tuple(part for entry in decided for part in by_value(entry))
    return Cleaning(
        dtypes={name: typed[name].dtype for name in table.columns},
        numbers=numbers,
        reading=table.reading,
        entries=entries,
        indicators=tuple(indicators_of(entries, table.columns)),
    )


def _audit(table: Table | pl.DataFrame, kinds: set[str]) -> Outcome:
    if not table.columns:
        return Outcome(name="table", rows=0, columns=(), findings=())
    return audit_source(open_source(table), kinds=kinds, locate=False)


def _fits_floats(given: pl.Series, typed: pl.Series, reading: Reading) -> bool:
    """Whether a column holds numbers that floats can stand for: not codes such as "038.9", nor long identifiers."""
    numbers = typed.alias("")
    if not numbers.dtype.is_numeric() or (
        given.dtype == pl.String and TypingTrial(named(reading.formats[given.name])).see(given, numbers).loss
    ):
        return False
    if numbers.dtype.is_decimal():
        return not numbers.cast(pl.String).str.replace(".", "", literal=True).str.contains(TOO_LONG).any()
    extent: list[Any] = [0] if numbers.dtype.is_float() else [numbers.min() or 0, numbers.max() or 0]
    return bool(max(map(abs, extent)) <= EXACT_IN_FLOAT)


def _passes(numbers: Floats, fences: Fences) -> bool:
    return fences is not None and bool(((numbers < fences[0]) | (numbers > fences[1])).any())


def _median(column: Column, numbers: Floats | Tally, *, exact: bool) -> float:
    """The median of the finite numbers, or 0 if there are none."""
    if not exact:  # it is needed only if a word turns up later, so the tally's is near enough
        return column.body.median if column.body.n else 0.0
    sample = Sample.of(numbers)
    middle = (sample.n - 1) / 2 if column.role in FENCED_ROLES else (sample.n - 1) // 2  # between two codes is no code
    return sample.restore(sample.at(middle)[0]) if sample.n else 0.0


def _middle(values: pl.Series) -> Any:
    """The middle date or code among the cells that were not blanked. No category may stand in for another."""
    present = values.drop_nulls()
    ordered = present.dtype.is_numeric() or present.dtype.is_temporal()
    return present.sort()[(len(present) - 1) // 2] if ordered and len(present) else None

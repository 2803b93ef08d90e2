"""Learn a `Cleaning` from training rows."""

from __future__ import annotations

from collections import defaultdict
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
    Fences,
    Rule,
    audit_fences,
    textbook_fences,
)
from amiss.estimators.cleaner.steps import (
    Cleaning,
    Followed,
    Indicator,
    columns_of,
    fits_floats,
    floats,
)
from amiss.estimators.cleaner.tightening import tightened
from amiss.files import type_frame
from amiss.findings import Column, Finding, Outcome
from amiss.plans import Plan, propose_entries
from amiss.rules.sample import Sample
from amiss.table import Reading, Table
from amiss.tally import Floats, Tally
from amiss.threads import each


class _Measured(NamedTuple):
    """A column of numbers: its fill, its fences, and whether they blank any training row."""

    name: str
    fill: float | None
    fences: Fences
    blanked: bool


def learn(
    frame: pl.DataFrame, y: Any, plan: Plan | None, *, fill: Any, extremes: str, rule: Rule, categorical: set[str]
) -> Cleaning:
    """Settle the entries, then measure medians and fences on what they leave. `categorical` columns keep their type."""
    reading = Reading() if plan is None else plan.reading
    formats = {name: form for name, form in reading.formats.items() if frame.schema.get(name) == pl.String}
    table = type_frame(frame, replace(reading, formats=formats))
    typed = columns_of(table)
    numbers = frozenset(
        name
        for name in table.columns
        if name not in categorical and fits_floats(frame[name], typed[name], table.reading)
    )
    kinds = EXTREME_KINDS | CLUSTER_KINDS if extremes != "keep" and rule is None else frozenset()

    if plan is None:
        outcome = _audit(table, {"placeholder", *kinds})
        decided = [entry for entry in propose_entries(outcome.findings) if entry.action == "blank"]
    else:
        decided = decisions_of(plan, table)
    words = word_entries(typed, numbers, decided, table.reading)
    entries = tuple(part for entry in [*decided, *words] for part in by_value(entry))
    cleaning = Cleaning(
        dtypes={name: typed[name].dtype for name in table.columns},
        numbers=numbers,
        reading=table.reading,
        entries=entries,
        indicators=tuple(indicators_of(entries, table.columns)),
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
    fences = {one.name: one.fences for one in measured if one.fences}
    if y is not None and extremes == "cap" and rule is None:
        marks = [mark for column in followed.values() for mark in column.marked.values()]
        fences = tightened(fences, {one.name: left(one.name) for one in measured}, marks, y)
    others = {name: _typical(column) for name, column in followed.items() if name not in numbers and fill is not None}
    return replace(
        cleaning,
        fills={name: value for name, value in (fills | others).items() if value is not None},
        fences=fences,
        indicators=(*cleaning.indicators, *(Indicator(one.name, "was_extreme") for one in measured if one.blanked)),
    )


def _audit(table: Table | pl.DataFrame, kinds: set[str]) -> Outcome:
    if not table.columns:
        return Outcome(name="table", rows=0, columns=(), findings=())
    return audit_source(open_source(table), kinds=kinds, locate=False)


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

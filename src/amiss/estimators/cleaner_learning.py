"""Learn a `Cleaning` from training rows."""

from __future__ import annotations

import math
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from amiss.auditing import audit_source
from amiss.engines import open_source
from amiss.engines.counting import each
from amiss.engines.plain import plain_types, quoted, tally_type
from amiss.errors import AmissError, AmissWarning
from amiss.estimators.cleaner_fences import EXTREME_KINDS, FENCED_ROLES, Rule, audit_fences, textbook_fences
from amiss.estimators.cleaner_steps import Cleaning, Indicator, Patch, floats, lists_values
from amiss.files import type_frame
from amiss.findings import Cells, Column, Kind, Outcome
from amiss.table import Reading, Table, word_column
from amiss.tally import Value
from amiss.treatment import Entry, Plan, propose_entries
from amiss.treatment.binding import bind
from amiss.wording import spell

# Up to this many values of one entry, such as the codes 97, 98 and 99, get an indicator each. More share one.
MOST_INDICATORS = 8
# Integers past this would lose digits as floats.
EXACT_IN_FLOAT = 2**53


def learn(
    frame: pl.DataFrame, plan: Plan | None, *, fill: Any, extremes: str, rule: Rule, categorical: set[str]
) -> Cleaning:
    """Settle the entries, then measure medians and fences on what they leave. `categorical` columns keep their type."""
    reading = Reading() if plan is None else plan.reading
    formats = {name: form for name, form in reading.formats.items() if frame.schema.get(name) == pl.String}
    table = type_frame(frame, replace(reading, formats=formats))
    typed = {column.name: column for column in table.frame.lazy().collect()}
    numbers = frozenset(name for name in table.columns if name not in categorical and _fits_floats(typed[name]))
    kinds = EXTREME_KINDS if extremes != "keep" and rule is None else frozenset()

    outcome = _audit(table, {"placeholder", *kinds}) if plan is None else None
    if plan is not None:
        decided = _decisions(plan, table)
    elif outcome is not None:
        decided = [entry for entry in propose_entries(outcome.findings) if entry.action == "blank"]
    entries = tuple(part for entry in [*decided, *_word_entries(typed, numbers, decided)] for part in _split(entry))
    cleaning = Cleaning(
        dtypes={name: typed[name].dtype for name in table.columns},
        numbers=numbers,
        reading=table.reading,
        entries=entries,
        indicators=tuple(_indicators(entries, table.columns)),
    )

    left = {name: typed[name] for name in table.columns}
    for position, new in cleaning.apply(frame)[0].items():
        name = table.columns[position]
        left[name] = typed[name].filter(~new.rows) if isinstance(new, Patch) else pl.Series(name, new, nan_to_null=True)
    if outcome is None:
        outcome = _audit(pl.DataFrame([left[name] for name in table.columns if name in numbers]), set(kinds))
    audited = {column.name: column for column in outcome.columns}

    fences = (
        {} if extremes == "keep" else _fences(left, [audited[name] for name in left if name in numbers], outcome, rule)
    )
    treated = {entry.column for entry in entries} | (set(fences) if extremes == "blank" else set())
    fills = {
        name: value
        for name, column in left.items()
        if fill is not None and (name in numbers or name in treated)
        if (value := _fill(column, audited[name] if name in numbers else None, fill, exact=name in treated)) is not None
    }
    indicators = cleaning.indicators
    if extremes == "blank":
        outside = [name for name, fence in fences.items() if _passes(floats(left[name]), *fence)]
        indicators += tuple(Indicator(name, "was_extreme") for name in outside)
    return replace(cleaning, fills=fills, fences=fences, blank_extremes=extremes == "blank", indicators=indicators)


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


def _word_entries(typed: Mapping[str, pl.Series], numbers: frozenset[str], decided: Sequence[Entry]) -> Iterator[Entry]:
    """A column of numbers cannot keep a word, so those that no entry removes are blanked too."""
    removed = {
        (entry.column, value)
        for entry in decided
        if entry.action in ("blank", "replace") and lists_values(entry)
        for cells in entry.cells
        for value in cells.values
    }
    for name in typed:
        words = typed[word_column(name)].drop_nulls().unique() if name in numbers and word_column(name) in typed else []
        if rest := tuple(sorted(word for word in words if (name, word) not in removed)):
            yield Entry(column=name, cells=(Cells(name, rest),), action="blank", reason="not a number")


def _split(entry: Entry) -> list[Entry]:
    """One entry for each value that is blanked, so that the indicators tell them apart."""
    values = list(dict.fromkeys(value for cells in entry.cells for value in cells.values))
    if entry.action != "blank" or not lists_values(entry) or len(values) > MOST_INDICATORS:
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


def _fences(
    left: Mapping[str, pl.Series], columns: Sequence[Column], outcome: Outcome, rule: Rule
) -> dict[str, tuple[float, float]]:
    fenced = [column for column in columns if column.role in FENCED_ROLES]
    if rule is None:
        findings = {column.name: [] for column in outcome.columns}  # type: ignore[var-annotated]
        for finding in outcome.findings:
            findings[finding.column].append(finding)
        found = [audit_fences(column, findings[column.name]) for column in fenced]
    else:
        found = each(lambda column: textbook_fences(floats(left[column.name]), rule), fenced, rows=outcome.rows)
    return {column.name: fence for column, fence in zip(fenced, found, strict=True) if fence != (-math.inf, math.inf)}


def _passes(numbers: Any, low: float, high: float) -> bool:
    return bool(((numbers < low) | (numbers > high)).any())


def _fill(column: pl.Series, audited: Column | None, fill: Any, *, exact: bool) -> Any:
    """What stands in for a blanked cell. Only a column of floats is `audited`."""
    if audited is not None:
        if fill != "median":
            return float(fill)
        if not exact:  # it is only needed if a word turns up later, so the tally's median is close enough
            return audited.body.median if audited.body.n else 0.0
        column = column.filter(column.is_finite())
        if audited.role in FENCED_ROLES or column.is_empty():
            return float(np.median(column.to_numpy())) if len(column) else 0.0
    present = column.drop_nulls()
    if present.is_empty():
        return None
    if present.dtype.is_numeric() or present.dtype.is_temporal():
        return present.sort()[(len(present) - 1) // 2]  # halfway between two codes or dates may be neither
    return present.mode().cast(pl.Boolean if present.dtype == pl.Boolean else pl.String).min()

"""The plan entries that a `Cleaner` carries out, and the indicators that they add."""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from amiss.cells import Cells
from amiss.engines.plain import plain_types, tally_type
from amiss.errors import AmissError, AmissWarning
from amiss.estimators.cleaner.following import blanks_listed_values, lists_values
from amiss.estimators.cleaner.new_placeholders import means_no_number
from amiss.estimators.cleaner.steps import Indicator
from amiss.files.types.formats import named
from amiss.findings import Finding
from amiss.plans import Entry, Plan
from amiss.plans.entries import Action
from amiss.plans.typed_values import bind
from amiss.table import Reading, Table
from amiss.tally import Value
from amiss.wording import quoted, spell

# Up to this many values of one entry, such as the codes 97, 98 and 99, get an indicator each. More share one.
MOST_INDICATORS = 8
# A reading past a limit, such as "<0.01" or "90+". A column has few limits, and each costs a test.
_CENSORED, MOST_LIMITS = r"^(?:[<>≤≥]=?\s*(.+)|(.+?)\s*\+)$", 100


def decisions_of(plan: Plan, table: Table) -> list[Entry]:
    """The plan's entries that bear on these columns. It may also cover others, such as the target."""
    present = set(table.columns)
    covered = {entry.column for entry in plan.decisions} | set(plan.baseline)
    if covered and not covered & present:
        raise AmissError(f"the plan is about {quoted(sorted(covered))}, but X has {quoted(table.columns)}")
    entries = [entry for entry in plan.decisions if entry.action != "keep" or entry.protects]
    if unknown := sorted({entry.column for entry in entries} - present - set(plan.baseline)):
        warnings.warn(f"X has no {quoted(unknown)}, so the plan's entries for that are skipped", AmissWarning, 5)
    entries = [entry for entry in entries if entry.column in present]
    if dropping := sorted({entry.column for entry in entries if entry.action == "drop"}):
        message = f"a transformer cannot drop rows, so the plan's cells in {quoted(dropping)} are blanked instead"
        warnings.warn(message, AmissWarning, 5)
    types = {name: tally_type(plain) for name, plain in plain_types(table.frame).items()}
    return [replace(entry, action="blank") if entry.action == "drop" else entry for entry in bind(entries, types)]


def word_entries(
    name: str, words: pl.Series, reading: Reading, decided: Sequence[Entry], findings: Sequence[Finding]
) -> list[Entry] | None:
    """The entries that rid a column of numbers of its last words, or None if one may be honest.

    A word such as "<0.01" becomes its limit, and one such as "?" is blanked. No number can stand for "X" among
    chromosomes or "Free" among prices, so such a column stays text.
    """
    removed = {
        value
        for entry in decided
        if entry.column == name and entry.action in ("blank", "replace") and lists_values(entry)
        for cells in entry.cells
        for value in cells.values
    }
    words = words.alias("word").drop_nulls().unique().sort()
    inner = words.str.replace(_CENSORED, "${1}${2}").set(~words.str.contains(_CENSORED), None)
    limits = {
        word: limit
        for word, limit in zip(words, named(reading.formats[name]).read(inner), strict=True)
        if word not in removed
    }
    censored = tuple(word for word, limit in limits.items() if limit is not None)
    missing = tuple(word for word, limit in limits.items() if limit is None)
    # An accountant's dash, say, is a 0.
    genuine = [one for one in findings if one.column == name and one.cause == "genuine" and not one.blankable]
    honest = {value for one in genuine for value in one.values}
    if len(censored) > MOST_LIMITS or any(word in honest or not means_no_number(word) for word in missing):
        return None

    def entry(action: Action, values: tuple[str, ...], reason: str, to: Value | None = None) -> list[Entry]:
        return [Entry(column=name, cells=(Cells(name, values),), action=action, to=to, reason=reason)] if values else []

    replaced = [one for word in censored for one in entry("replace", (word,), "past a limit", limits[word])]
    return [*entry("flag", censored, "past a limit"), *replaced, *entry("blank", missing, "not a number")]


def by_value(entry: Entry) -> list[Entry]:
    """One entry for each value that is blanked, so that the indicators tell them apart."""
    values = list(dict.fromkeys(value for cells in entry.cells for value in cells.values))
    if not blanks_listed_values(entry) or len(values) > MOST_INDICATORS:
        return [entry]
    return [replace(entry, cells=(Cells(entry.column, (value,)),)) for value in sorted(values, key=_value_order)]


def _value_order(value: Value) -> tuple[str, Value]:
    return ("number" if isinstance(value, int | float) else type(value).__name__), value


def indicators_of(entries: Sequence[Entry], names: Sequence[str]) -> list[Indicator]:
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

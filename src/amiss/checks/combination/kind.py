"""Cells that are ordinary in their own column, and contradicted by the rest of their row."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import get_args

import polars as pl

from amiss.checks.combination.categories import broken_mappings, stray_members
from amiss.checks.combination.dates import NEAR, reversed_dates
from amiss.checks.combination.messages import describe
from amiss.checks.combination.numbers import broken_curves, broken_relations
from amiss.checks.combination.swaps import crossed_ranges
from amiss.checks.combination.table import Pattern, Suspect, Tables
from amiss.findings import Finding, Role
from amiss.stats.relations import FEWEST_ROWS
from amiss.stats.scales import BLOCK

PATTERNS = get_args(Pattern)


def find(held: pl.DataFrame, sample: pl.DataFrame, roles: Mapping[str, Role]) -> tuple[list[Finding], list[str]]:
    """Learn from `sample` how the columns go together, and judge every row of `held`.

    Returns the findings, and notes on what was left out. Placeholders must be null in both frames.
    """
    if sum(role not in ("constant", "empty") for role in roles.values()) < 2:
        return [], []
    if sample.height < FEWEST_ROWS:
        return [], [f"combinations of columns were not checked: that takes at least {FEWEST_ROWS} rows"]
    tables = Tables(held, sample, roles)
    notes = []
    if max(len(tables.measures), len(tables.labels) + len(tables.counts)) > BLOCK:
        notes.append(f"in so wide a table, combinations were sought only among runs of about {BLOCK} adjacent columns")
    if len(tables.dates) > NEAR + 1:
        notes.append(f"the order of dates was checked only against the {NEAR} date columns on either side")

    tests = (crossed_ranges, broken_relations, broken_curves, broken_mappings, stray_members, reversed_dates)
    causes: dict[object, list[Suspect]] = defaultdict(list)
    for suspect in _once_each(suspect for test in tests for suspect in test(tables)):
        partner = suspect.related if suspect.pattern in ("swap", "order") else None
        causes[suspect.column, suspect.pattern, suspect.level, suspect.power, partner].append(suspect)
    findings = [describe(tables, suspects) for suspects in causes.values()]
    return sorted(findings, key=lambda finding: (finding.level != "warning", finding.column, finding.message)), notes


def _once_each(suspects: Iterable[Suspect]) -> list[Suspect]:
    """One wrong cell breaks every relation that it is in: keep the best account of it."""
    blamed: dict[int, dict[str, Suspect]] = defaultdict(dict)
    for suspect in sorted(suspects, key=_precedence):
        earlier = blamed[suspect.row]
        clashes = [earlier[name] for name in (suspect.column, *suspect.related) if name in earlier]
        if all(suspect.pattern == "swap" and other.related == (suspect.column,) for other in clashes):
            earlier[suspect.column] = suspect
        elif (same := earlier.get(suspect.column)) and _restates(suspect, same):
            earlier[suspect.column] = replace(suspect, settled=same.settled)
    return [suspect for row in blamed.values() for suspect in row.values()]


def _restates(new: Suspect, old: Suspect) -> bool:
    """Whether the same verdict comes with closer witnesses."""
    alike = (new.pattern, new.level) == (old.pattern, old.level)
    return bool(alike and new.relation and old.relation and new.relation.looseness < old.relation.looseness)


def _precedence(suspect: Suspect) -> tuple[bool, int, bool, float, float]:
    looseness = suspect.relation.looseness if suspect.relation else 1
    return (
        suspect.level != "warning",
        PATTERNS.index(suspect.pattern),
        not suspect.settled,
        looseness,
        -suspect.strength,
    )

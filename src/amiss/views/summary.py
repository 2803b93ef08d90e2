"""What the terminal and the page both say: the verdict, where a finding is, what it changes, and its look-alikes."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from amiss.findings import Finding, Outcome
from amiss.wording import counted, figure, listed, spell

STATISTICS = {"mean": "mean", "median": "median", "std": "standard deviation", "total": "total"}

# A statistic that moves by less than this share would not change what anyone concludes.
MATTERS = 0.01
# Up to this many findings with the same values, or of the same kind, are each shown in full.
SAME_VALUES, SAME_KIND = 5, 8


def unjudged(outcome: Outcome) -> bool:
    """Whether silence only means that there was too little to go on."""
    return not any(column.judged for column in outcome.columns)


def verdict(outcome: Outcome) -> str:
    """Sum up an audit in a few words."""
    warnings = len(outcome.warnings)
    notes = len(outcome.findings) - warnings
    if not outcome.findings and not outcome.columns:
        return "no column could be audited"
    if not outcome.findings:
        return "too few rows to judge" if unjudged(outcome) else "nothing amiss"
    said = counted(warnings, "warning") if warnings else "no warnings"
    return f"{said}, {counted(notes, 'note')}" if notes else said


def extent(outcome: Outcome) -> str:
    return f"{counted(outcome.rows, 'row')}, {counted(len(outcome.columns), 'column')}"


def whereabouts(finding: Finding, unit: str, most: int = 5) -> str:
    """Say where the first few cells are, such as "lines 4, 17 and 372 more"."""
    places = [spell(place) for place in (finding.places or finding.rows)[:most]]
    if not places:
        return ""
    if finding.count > len(places):
        places.append(f"{finding.count - len(places):,} more")
    plural = "s" if len(places) > 1 and unit in ("line", "sheet row", "row") else ""
    return f"{unit}{plural} {listed(places, most + 1)}"


@dataclass(frozen=True)
class Shift:
    """A statistic of the column, with and without a finding's cells."""

    name: str
    before: str
    after: str
    matters: bool


def shifts(finding: Finding) -> list[Shift]:
    found = []
    for key, name in STATISTICS.items():
        before, after = finding.impact.get(key, math.nan), finding.impact.get(f"{key}_without", math.nan)
        if not (math.isnan(before) or math.isnan(after)):
            matters = not math.isclose(before, after, rel_tol=MATTERS)
            found.append(Shift(name, figure(before), figure(after), matters))
    return found


@dataclass(frozen=True)
class Family:
    """Findings that are shown in full, and their look-alikes, which are folded under them."""

    shown: Sequence[Finding]
    folded: Sequence[Finding]


def families(findings: Sequence[Finding]) -> list[Family]:
    """Gather look-alikes where the first of them stands, so that they do not drown the rest."""
    alike = Counter((finding.kind, finding.values) for finding in findings)
    kinds = Counter(finding.kind for finding in findings if alike[finding.kind, finding.values] <= SAME_VALUES)
    gathered: dict[tuple[int, Hashable], list[Finding]] = {}  # by how many to show, and what they share
    for position, finding in enumerate(findings):
        key: tuple[int, Hashable] = (1, position)
        if alike[finding.kind, finding.values] > SAME_VALUES:
            key = (1, (finding.kind, finding.values))
        elif kinds[finding.kind] > SAME_KIND:
            key = (SAME_VALUES, finding.kind)
        gathered.setdefault(key, []).append(finding)
    return [Family(members[:shown], members[shown:]) for (shown, _), members in gathered.items()]

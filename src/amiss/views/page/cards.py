"""What the page shows of one finding."""

from __future__ import annotations

import calendar
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from amiss.findings import Column, Finding, Outcome
from amiss.tally import Value
from amiss.views import summary
from amiss.views.charts.marks import about_blanks
from amiss.views.charts.pictures import Picture, picture
from amiss.views.charts.scatter import Plot
from amiss.views.escaping import clip, span
from amiss.wording import counted, figure, listed, share, spell

# In characters: about how wide the example rows may be, the widest cell, and the space between cells.
EXAMPLE_WIDTH, CELL_WIDTH, PADDING = 72, 26, 3


@dataclass(frozen=True)
class Card:
    """A finding, spelled out. In each row of `examples` the place comes first, and the blamed cell next."""

    number: int
    finding: Finding
    headline: str
    size: str
    picture: Picture | None
    evidence: Sequence[tuple[str, str]]
    shifts: Sequence[summary.Shift]
    headings: Sequence[str]
    examples: Sequence[Sequence[str]]


def card(number: int, outcome: Outcome, columns: Mapping[str, Column]) -> Card:
    finding = outcome.findings[number]
    drawn = None
    if plot := Plot.of(finding, columns):
        drawn = plot.picture(f"{finding.column}: {finding.message}")
    elif finding.column in columns:
        drawn = picture(finding, columns[finding.column])
    headings, *examples = _examples(finding, outcome.unit)
    size = counted(finding.count, "row") if finding.count else ""
    sizeable = finding.count > 1 and outcome.rows / 100 <= finding.count <= outcome.rows
    shifts = summary.shifts(finding)
    matters = any(shift.matters for shift in shifts)
    slight = {"impact": "under 1% on mean, median, spread and total"} if shifts and not matters else {}
    context = {
        "extent": f"{size}, {share(finding.count / outcome.rows)} of the table" if sizeable else size,
        "where": summary.whereabouts(finding, outcome.unit, 3),
        "group": finding.group,
        "likely_cause": finding.cause,
        "related_columns": finding.related,
    }
    return Card(
        number=number,
        finding=finding,
        headline=headline(finding),
        size=size,
        picture=drawn,
        evidence=_evidence({**context, **finding.evidence, **slight}),
        shifts=shifts if matters else (),
        headings=headings,
        examples=examples,
    )


def _examples(finding: Finding, unit: str) -> list[tuple[str, ...]]:
    """The headings and the example rows: the place, the blamed column, and as many others as fit."""
    rows = finding.examples
    names = dict.fromkeys([finding.column, *(name for row in rows for name in row.cells)])
    columns = [[unit, *(_cell(row.place) for row in rows)]]
    columns += [[name, *(_cell(row.cells.get(name)) for row in rows)] for name in names]
    widths = accumulate(min(max(map(span, column)), CELL_WIDTH) + PADDING for column in columns)
    return list(zip(*columns[: max(sum(width <= EXAMPLE_WIDTH for width in widths), 2)], strict=True))


def headline(finding: Finding) -> str:
    """Say in a few words what a warning is about. A note may be harmless, so only its own message speaks for it."""
    if finding.level == "note":
        return finding.message
    values = [clip(spell(value), 24) for value in finding.values]
    few = len(values) in (1, 2, 3) and (finding.count == len(values) or finding.kind in ("placeholder", "cap", "spike"))
    subject = listed(values) if few else counted(finding.count, "value")
    one = (len(values) if few else finding.count) == 1
    s, does = ("s", "does") if one else ("", "do")
    match finding.kind:
        case "placeholder" if about_blanks(finding):
            return f"{counted(finding.count, 'cell is', 'cells are')} blank"
        case "placeholder" if finding.cause != "error":
            return f"{subject} may be a stand-in for missing"
        case "placeholder":
            return f"{subject} look{s} like a stand-in for missing"
        case "cap" if few:
            return f"Values pile up at {'a limit' if one else 'limits'} of {subject}"
        case "spike":
            return f"{subject} repeat{s} far too often"
        case "heaping":
            return "Many values are rounded"
        case "coarse-date":
            days = [
                f"{c.day} {calendar.month_name[c.month]}" if c.month else f"day {c.day} of the month"
                for c in finding.cells
                if c.day
            ]
            return f"Too many dates fall on {listed(days) or 'the same day of the month'}"
        case "extreme" if finding.values and set(finding.values) <= {math.inf, -math.inf}:
            return f"{counted(finding.count, 'value is', 'values are')} infinite"
        case "extreme" if finding.group is not None:
            return f"{subject} lie{s} far from the rest of the group {clip(spell(finding.group), 24)}"
        case "extreme" if any(cells.where for cells in finding.cells):
            return f"{subject} lie{s} far from the rest of {'its group' if one else 'their groups'}"
        case "extreme":
            return f"{subject} lie{s} far from the rest"
        case "unit-slip":
            return f"{subject} look{s} like a slip of unit or scale"
        case "mixture":
            return "Two populations share this column"
        case "combination":
            others = listed([clip(name, 24) for name in finding.related], 3)
            return f"{subject} {does} not fit with {others or 'the other columns'}"
    return finding.message


def _evidence(evidence: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Spell the figures behind a message, but not the long series that are drawn instead."""
    return [
        (name.replace("_", " "), share(value) if name.endswith("share") and isinstance(value, float) else _any(value))
        for name, value in evidence.items()
        if name != "by_day" and value is not None and not (isinstance(value, list | tuple | str) and not value)
    ]


def _any(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return spell(value) if len(spell(value)) < 7 else figure(value)
    if isinstance(value, int) and abs(value) >= 10_000:  # smaller ones may be years
        return f"{value:,}"
    if isinstance(value, Mapping):
        return listed([f"{name}: {_any(item)}" for name, item in value.items()], 5)
    if isinstance(value, list | tuple):
        return listed([_any(item) for item in value], 5)
    return _cell(value)


def _cell(value: Value | None) -> str:
    return "" if value is None else clip(value, 60) if isinstance(value, str) else spell(value)

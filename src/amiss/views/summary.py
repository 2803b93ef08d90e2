"""What the terminal and the page both say: the verdict, what was checked, where a finding is and what it changes."""

from __future__ import annotations

import math
import re
from itertools import accumulate
from typing import Literal, TypeAlias, get_args

from rich.cells import cell_len

from amiss.cells import Key
from amiss.checks.registry import KINDS
from amiss.findings import Column, Finding, Outcome
from amiss.immutable import immutable
from amiss.tally import Value
from amiss.views.charts.marks import is_pile
from amiss.views.escaping import clip
from amiss.wording import counted, figure, listed, share, spell

Standing: TypeAlias = Literal["warning", "question", "decided", "note"]
STANDINGS: tuple[Standing, ...] = get_args(Standing)
NO_COLUMN = "did not apply"
STATISTICS = {"mean": "mean", "median": "median", "std": "standard deviation", "total": "total"}

# A statistic that moves by less than this share would not change what anyone concludes.
MATTERS = 0.01
# In characters, the widest cell of an example row.
CELL_WIDTH = 26


def standing(finding: Finding) -> Standing:
    """Under which heading a finding belongs."""
    if finding.level == "warning":
        return "warning"
    return "decided" if finding.decided else "question" if finding.question else "note"


def having(outcome: Outcome, wanted: Standing) -> list[Finding]:
    return [finding for finding in outcome.findings if standing(finding) == wanted]


def unjudged(outcome: Outcome) -> bool:
    """Whether silence only means that there was too little to go on."""
    return not any(column.judged for column in outcome.columns)


def verdict(outcome: Outcome) -> str:
    """Sum up an audit in a few words."""
    if not outcome.findings and not outcome.columns:
        return "no column could be audited"
    if not outcome.findings and unjudged(outcome):
        return "too few rows to judge"
    names = [clip(column.name, 20) for column in outcome.columns]
    within = f" in {names[0] if len(names) == 1 else counted(len(names), 'column')}" if outcome.unasked else ""
    if not outcome.findings:
        return f"nothing amiss{within}"
    warnings, questions, decided, notes = (len(having(outcome, each)) for each in STANDINGS)
    said = [counted(warnings, "warning") if warnings else "no warnings"]
    said += [counted(questions, "question")] * bool(questions) + [f"{decided:,} decided"] * bool(decided)
    return ", ".join(said + [counted(notes, "note")] * bool(notes and len(said) == 1 and not warnings)) + within


def extent(outcome: Outcome) -> str:
    audited, unasked = len(outcome.columns), len(outcome.unasked)
    return f"{counted(outcome.rows, 'row')}, {f'{audited:,} of ' * bool(unasked)}{counted(audited + unasked, 'column')}"


def caveats(outcome: Outcome) -> list[str]:
    """What was guessed, sampled or skipped."""
    unasked = f"not audited, as only other columns were asked for: {listed(outcome.unasked, 8)}"
    return [unasked] * bool(outcome.unasked) + list(outcome.notes)


def coverage(outcome: Outcome, most: int) -> list[tuple[list[str], str]]:
    """The kinds that looked at the same columns, and those columns in brief, naming at most `most`."""
    names = [column.name for column in outcome.columns]
    kinds: dict[frozenset[str], list[str]] = {}
    for kind, looked in outcome.checked.items():
        kinds.setdefault(frozenset(looked).intersection(names), []).append(kind)

    def said(looked: frozenset[str]) -> str:
        inside, outside = ([clip(name, 40) for name in names if (name in looked) == side] for side in (True, False))
        if len(inside) > 2 and len(outside) < len(inside) - 1:
            return f"all but {listed(outside, most)}" if outside else f"all {len(inside):,} columns"
        return listed(inside, most) or NO_COLUMN

    return [(kinds[looked], said(looked)) for looked in sorted(kinds, key=len, reverse=True)]


def gist(message: str) -> str:
    """A message's first clause.

    >>> gist('"a; b" fills 3 rows; all else is ordinary')
    '"a; b" fills 3 rows'
    """
    clause = re.match(r'(?:"[^"]*"|(?!; ).)+', message, re.DOTALL)
    return clause[0] if clause else message


def whole_rows(finding: Finding) -> str:
    """Name the columns of a repeated key, if there are several. The finding's own is then only a label."""
    key = finding.rule.claim if finding.rule else None
    if not isinstance(key, Key) or len(key.columns) == 1:
        return ""
    return listed(key.columns) if len(key.columns) == 2 else counted(len(key.columns), "column")


def headline(finding: Finding) -> str:
    """Say in a few words what a finding is about. A note may be harmless, so only its own message speaks for it."""
    template = KINDS[finding.kind].headline
    if finding.question or finding.level == "note" or not (finding.headline or template):
        return finding.question or gist(finding.message)
    values = [clip(spell(value), 24) for value in finding.values]
    few = len(values) in (1, 2, 3) and (finding.count == len(values) or is_pile(finding))
    one = (len(values) if few else finding.count) == 1
    return finding.headline or template.format(
        what=listed(values) if few else counted(finding.count, "value"),
        s="s" * one,
        does="does" if one else "do",
        rows=counted(finding.count, "row"),
        related=listed([clip(name, 24) for name in finding.related], 3) or "the other columns",
    )


def sureness(finding: Finding) -> str:
    """The confidence in words. No judge is ever certain."""
    return "" if finding.confidence is None else f"{share(min(finding.confidence, 0.999))} likely"


def whereabouts(finding: Finding, unit: str, most: int = 5) -> str:
    """Say where the first few cells are, such as "lines 4, 17 and 372 more"."""
    places = [spell(place) for place in (finding.places or finding.rows)[:most]]
    if not places:
        return ""
    if finding.count > len(places):
        places.append(f"{finding.count - len(places):,} more")
    return f"{units(unit, len(places))} {listed(places, most + 1)}"


def units(unit: str, count: int) -> str:
    """What to call so many places. The name of a key has no plural."""
    return unit + "s" * (count > 1 and unit in ("line", "sheet row", "row"))


def cell(value: Value | None) -> str:
    return "" if value is None else clip(value, 80) if isinstance(value, str) else spell(value)


def example_rows(finding: Finding, unit: str, width: int) -> list[tuple[str, ...]]:
    """The headings and the example rows: the place, the blamed column, its witnesses, and as many others as fit."""
    rows = finding.examples
    names = dict.fromkeys([finding.column, *(name for row in rows for name in row.cells)])
    columns = [[unit, *(cell(row.place) for row in rows)]]
    columns += [[name, *(cell(row.cells.get(name)) for row in rows)] for name in names]
    widths = accumulate(min(max(map(cell_len, column)), CELL_WIDTH) + 3 for column in columns)
    needed = 2 + sum(name in finding.related for name in list(names)[1:])
    return list(zip(*columns[: max(sum(each <= width for each in widths), needed)], strict=True))


def reading(column: Column | None) -> str:
    """What a column was taken to measure, unless that only repeats its name."""
    said = (column and column.read_as) or ""
    return "" if column and re.sub("^an? ", "", said).lower() == column.name.lower() else said


@immutable
class Movement:
    """A statistic of the column, with and without a finding's cells."""

    name: str
    before: str
    after: str
    matters: bool


def movements(finding: Finding) -> list[Movement]:
    found = []
    for key, name in () if whole_rows(finding) else STATISTICS.items():
        before, after = finding.impact.get(key, math.nan), finding.impact.get(f"{key}_without", math.nan)
        summed_readings = key == "total" and finding.line is not None  # as of temperatures, which means nothing
        if not (math.isnan(before) or math.isnan(after) or summed_readings):
            matters = not math.isclose(before, after, rel_tol=MATTERS)
            found.append(Movement(name, figure(before), figure(after), matters))
    return found

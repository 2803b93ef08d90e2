"""Notes that stand in for the warnings which order explains: a series that rests, switches off or peaks on schedule."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from amiss.checks.candidate import Candidate
from amiss.checks.evidence.shapes import is_round
from amiss.checks.order.search import Sighting
from amiss.checks.order.series import Ordered
from amiss.checks.resolve import WARN
from amiss.engines import matches
from amiss.findings import Finding
from amiss.stats.order.traces import Stretches, Traces, runs, spanned
from amiss.wording import spell

# Spells that make a habit.
_HABIT = 5


def rests(table: Ordered, stuck: Sighting | None, earlier: Sequence[Finding]) -> Iterator[Candidate]:
    """For piles of one value. A run that is `stuck` excuses nothing."""
    for pile in earlier:
        if pile.kind in ("spike", "cap", "placeholder") and not pile.blankable and (spells := _spells(table, pile)):
            doubt = (stuck.confidence * np.isin(stuck.found.first, spells.first)).max() if stuck else 0
            if doubt < WARN and (why := _why(table.traces, spells, pile)):
                message = f"{spell(pile.values[0])} is common only because the series {why}"
                yield _note(pile, "stuck", message, "The series rests at one value")


def _why(traces: Traces, spells: Stretches, pile: Finding) -> str | None:
    at, own = spanned(spells.first, spells.last), np.unique(traces.trace(spells.first))
    value, sampled = traces.y[at[0]], traces.y[traces.sampled[own]]
    sides = traces.beside(traces.y, spells.first, spells.last, 1) - value
    sides, others = sides[np.abs(sides) > 0], sampled[sampled != value]
    if (traces.y[at] != value).any() or not (len(sides) and len(others)):
        return None
    arrival, is_long = np.median(np.abs(sides)), len(at) >= 4 * len(spells)
    is_near = arrival < 0.6 * np.median(np.abs(others - value))
    if len(spells) < _HABIT:
        return "holds it for a while" if is_long and (value or is_near) else None
    if is_long and not value and 5 * len(at) > traces.sizes[own].sum():
        return "is often off"
    if pile.kind == "cap" and sides.mean() < 0 and is_round(value) and value % 5 == 0:
        return None  # a ceiling that someone chose hides larger values
    # To land on one value again and again, a series must be stopped there, or move by the least steps it can.
    if is_near and abs(np.sign(sides).mean()) > 0.9 and (pile.kind != "placeholder" or is_long):
        return "runs up against it and rests there"
    is_coarse = arrival < 1.5 * np.median(traces.least_step[own]) and arrival < 3 * traces.grid[own].max()
    return "comes to it by small steps and rests there" if is_coarse and len(at) > 1.3 * len(spells) else None


def peaks(table: Ordered, extremes: Sequence[Finding]) -> Iterator[Candidate]:
    traces = table.traces
    for extreme in extremes:
        if not (spells := _spells(table, extreme)) or len(spells) < _HABIT:
            continue
        at = spanned(spells.first, spells.last)
        echoes = traces.echoes(spells.first[:500])
        recurs = np.isin(echoes, at) & ~np.isin(echoes - 1, at)
        if (recurs.sum(axis=(0, 2)) > 0.6 * (echoes >= 0).sum(axis=(0, 2))).any():
            why = "come at the same point of each cycle"
        elif len(at) >= 4 * len(spells) and 10 * len(at) > traces.sizes[np.unique(traces.trace(at))].sum():
            why = "are a second state, to which the series often switches"
        else:
            continue
        yield _note(extreme, "blip", f"{extreme.count:,} values lie far from the rest, but {why}", "The peaks recur")


def _spells(table: Ordered, finding: Finding) -> Stretches | None:
    """The runs of the cells of a warning or a question, if these traces hold most of them."""
    if finding.confidence is None or finding.column not in table.layout.columns or not finding.cells:
        return None
    traces = table.traces
    low = table.layout.columns.index(finding.column) * len(table.rows)
    start, end = np.searchsorted(traces.cell, [low, low + len(table.rows)])
    held = matches(table.frame, finding.cells)[table.rows[traces.cell[start:end] - low]]
    first, last = runs(held, 1)
    return Stretches(start + first, start + last) if held.sum() >= 0.8 * finding.count > 0 else None


def _note(excused: Finding, kind: str, message: str, headline: str) -> Candidate:
    note = Finding(
        kind=kind, level="note", cause="genuine", column=excused.column, count=excused.count, cells=excused.cells,
        message=message, advice="keep these rows", headline=headline,
    )  # fmt: skip
    return Candidate(finding=note)

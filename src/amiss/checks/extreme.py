"""Values further out than the column's own tail predicts, or than its quantity allows, alone or as a cluster."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from amiss.cells import Cells
from amiss.checks import groups, phrases
from amiss.checks.candidate import Candidate, Topic
from amiss.checks.context import Context
from amiss.checks.evidence import distance, meaning
from amiss.checks.evidence.shapes import is_years
from amiss.checks.impact import entries_of
from amiss.checks.kind import Kind, over_amounts_and_dates
from amiss.checks.roles import is_coordinate
from amiss.checks.subject import Subject
from amiss.findings import FEWEST_VALUES, LISTED
from amiss.stats.tails import SIDES, Gap, Side, gaps, measure_gap, without_pile
from amiss.tally import DAY, Tally
from amiss.wording import spell

TOPIC = Topic.of(
    "extreme",
    gap=distance.GAP,
    shape="+typed_at_random +years +repeated -position -recent",
    siblings="-far_elsewhere",
    rows=distance.SUPPORT,
    names=meaning.CLUES,
)
_CHANCE = 0.1  # a gap likelier than this is not worth weighing
_JUNK = re.compile(r"(\d)\1{4,}\d?|123456?7?8?9?")


def _propose(context: Context) -> Iterator[Candidate]:
    judged = [
        one
        for one in context.subjects.values()
        if one.is_quantity or (one.role == "date" and one.tally.type in ("date", "datetime"))
    ]
    found = [(one, *far) for one in judged if one.rest.n >= FEWEST_VALUES for far in _far_values(one)]
    with_gaps = len({subject for subject, _, _ in found})
    for subject in context.subjects.values():
        yield from _infinities(subject)
    for subject, tally, gap in found:
        candidate = _candidate(context, subject, tally, gap, (with_gaps - 1) / (len(judged) + 1))
        yield groups.unless_ordinary(context, candidate)
    yield from groups.far_within(context, TOPIC)


def _far_values(subject: Subject) -> Iterator[tuple[Tally, Gap]]:
    rest = subject.rest
    core = without_pile(rest)
    for side in SIDES:
        found = {gap.size: (core, gap) for gap in reversed(gaps(core, side, _CHANCE))}
        end = rest.x[-1 if side > 0 else 0]
        if len(rest) > 1 and (len(core) < 4 or end not in core.x[[0, -1]]):  # the pile may itself be the far value
            gap = measure_gap(rest, side, 1)
            if gap.leap > 2 and (len(core) >= 4 or rest.take(gap.outside).n < rest.n / 3):
                found[1] = rest, gap
        if size := _impossible(subject, core, side):
            found.setdefault(size, (core, measure_gap(core, side, size)))
        # Zeros have had their hearing, and values near 0 are no surprise where 0 itself is real.
        for tally, gap in found.values():
            far = tally.take(gap.outside)
            near_zero = side < 0 and tally.type == "number" and subject.body.x[0] <= 0 <= far.x[0]
            if not (far.x == 0).all() and not (near_zero and gap.size != size):
                yield tally, gap


def _impossible(subject: Subject, tally: Tally, side: Side) -> int:
    """How many entries at one end are past what the column's quantity can be."""
    if (measure := subject.measure) is None:
        return 0
    low = max(measure.low, 0) if measure.negative == "never" else measure.low
    size = int((tally.x > measure.high).sum() if side > 0 else (tally.x < low).sum())
    return size if size < len(tally) - 1 else 0


def _candidate(context: Context, subject: Subject, tally: Tally, gap: Gap, far_elsewhere: float) -> Candidate:
    far, side = tally.take(gap.outside), gap.side
    inner = far.values[0 if side > 0 else -1]
    ordinary = subject.body.take(subject.body.values < inner if side > 0 else subject.body.values > inner)
    bound, is_number = ordinary.ends[side > 0], tally.type == "number"
    values = [far.decode(value) for value in far.values[far.exact][::-side][:LISTED]]
    clues, reasons, related = distance.support(context, subject, far, side)
    known, said = meaning.meaning(subject, float(inner))
    width = abs(float(inner) - float(ordinary.x[-1 if side > 0 else 0]))
    clues |= distance.gap_clues(tally, gap) | known | {
        "typed_at_random": is_number and any(_JUNK.fullmatch(spell(value)) for value in values),
        "years": not is_number or is_years(ordinary),
        "repeated": len(far) == 1 and max(math.log(far.n / np.median(ordinary.counts[::-side][:5])), 0),
        # Late entries and distant places come in clumps that no tail predicts.
        "recent": not is_number and max(math.log(5 * 365 * (1 if tally.type == "date" else DAY) / width), 0),
        "position": is_number and is_coordinate(subject.name, subject.rest),
        "far_elsewhere": max(far_elsewhere - 0.3, 0),
    }  # fmt: skip

    cells = Cells(subject.name, above=bound) if side > 0 else Cells(subject.name, below=bound)
    if entries_of(subject.tally, [cells]).sum() > len(far):  # an open range would take in what is explained elsewhere
        cells = Cells(subject.name, between=far.ends)
    where = ("above" if side > 0 else "below") if is_number else "after" if side > 0 else "before"
    where = f"far {where}" if gap.leap >= 0.5 else where
    median = float(f"{ordinary.median:.6g}") if is_number else ordinary.decode(ordinary.median)
    repair = (
        subject.measure.slip(float(inner), (ordinary.x[0], ordinary.x[-1]))
        if subject.measure and known["impossible"] and len(far) == 1
        else None
    )
    finding = subject.finding(
        "extreme", "error" if known.get("impossible") else "unclear", values, count=far.n, cells=(cells,),
        related=related, repair=repair, evidence={"nearest_other_value": bound},
        message=f"{phrases.spanning(far, values)} {'lies' if len(far) == 1 else 'lie'} {where} the rest; "
        f"the next value is {spell(bound)} and the median {spell(median)}",
        advice=f"check the source; the likely repair is {repair.name}" if repair else phrases.TOLERATE,
    )  # fmt: skip
    why = reasons["vouched" if clues["vouched"] else "explained"] if related else "a long tail could reach that far"
    real = replace(
        finding, cause="genuine", repair=None, message=f"{finding.message}; {why}",
        advice="keep; real extremes are part of the distribution",
    )  # fmt: skip
    return Candidate(
        finding=finding, topic=TOPIC, evidence=clues, reasons=reasons | said,
        question=phrases.is_it_real(values, subject.name), otherwise=real if gap.alarming else None,
        declared=subject.settled and bool(known.get("impossible")),
    )  # fmt: skip


def _infinities(subject: Subject) -> Iterator[Candidate]:
    tally = subject.tally
    if tally.type == "number" and len(tally) and not np.isfinite(tally.x[[0, -1]]).all():
        infinite = tally.take(np.isinf(tally.x))
        values = infinite.x.tolist()
        yield Candidate(
            finding=subject.finding(
                "extreme", "error", values, level="warning", count=infinite.n,
                headline=f"{infinite.n:,} {'value is' if infinite.n == 1 else 'values are'} infinite",
                message=f"{phrases.filling(values, infinite.n, tally.rows)}; no measurement is infinite",
                advice=f"look for a division by zero or an overflow, treat these as missing, {phrases.FIX_THE_SOURCE}",
            )
        )  # fmt: skip


KIND = Kind(
    name="extreme",
    finds="values far from the rest",
    propose={"shape": _propose},
    scope=over_amounts_and_dates,
    headline="{what} lie{s} far from the rest",
    urgency=1,
)

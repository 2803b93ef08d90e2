"""Values further out than the column's own tail predicts, or than its quantity allows, alone or as a cluster."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from amiss.cells import Cells
from amiss.checks import groups, phrases
from amiss.checks.candidate import Candidate, Topic
from amiss.checks.context import Context
from amiss.checks.evidence import distance, meaning
from amiss.checks.evidence.shapes import is_clock, is_years
from amiss.checks.evidence.witnesses import faults_elsewhere
from amiss.checks.kind import Kind, over_amounts_and_dates
from amiss.checks.roles import is_coordinate
from amiss.checks.subject import Subject
from amiss.findings import FEWEST_VALUES, LISTED
from amiss.parts import entries_of
from amiss.stats.tails import SIDES, Gap, Side, gaps, measure_gap, without_pile
from amiss.tally import DAY, Tally, Value
from amiss.wording import spell, to_digits

_CLUES = {
    "gap": distance.GAP,
    "shape": "+typed_at_random +trifle +tenfold +years +repeated -position -recent",
    "siblings": "+faulty_table -far_elsewhere -wide_table",
    "rows": distance.SUPPORT,
    "names": f"+understood +bounded {meaning.CLUES}",
}
# A few strays and a whole cluster are told from honest values by different signs, so each has its own weights.
STRAYS, CLUSTER = Topic.of("strays", **_CLUES), Topic.of("cluster", **_CLUES)
_CHANCE, _LEAP = 0.1, 1.5  # a gap that is both likelier and narrower than these is not worth weighing
_JUNK = re.compile(r"(\d)\1{4,}\d?|123456?7?8?9?")


def _propose(context: Context) -> Iterator[Candidate]:
    judged = [
        one
        for one in context.subjects.values()
        if one.is_quantity or (one.role == "date" and one.tally.type in ("date", "datetime"))
    ]
    found = [
        (one, *far)
        for one in judged
        if one.rest.n >= FEWEST_VALUES and not is_clock(one.rest)
        for far in _far_values(one)
    ]
    with_gaps = len({subject for subject, _, _ in found})
    for subject in context.subjects.values():
        yield from _infinities(subject)
    for subject, tally, gap in found:
        candidate = _candidate(context, subject, tally, gap, (with_gaps - 1) / (len(judged) + 1))
        yield from groups.unless_ordinary(context, candidate)
    yield from groups.far_within(context, STRAYS)


def _far_values(subject: Subject) -> Iterator[tuple[Tally, Gap]]:
    rest = subject.rest
    core = without_pile(rest)
    for side in SIDES:
        found = {
            gap.size: (core, gap) for gap in reversed(gaps(core, side, 1)) if gap.chance < _CHANCE or gap.leap > _LEAP
        }
        end = rest.x[-1 if side > 0 else 0]
        if len(rest) > 1 and (len(core) < 4 or end not in core.x[[0, -1]]):  # the pile may itself be the far value
            gap = measure_gap(rest, side, 1)
            far, sizes = rest.take(gap.outside), np.abs(rest.take(gap.inside).x)
            # With no spread to measure against, only a sheer difference in size stands out.
            sheer = far.n < rest.n / 3 and sizes.any() and not 0.02 < abs(far.x[0]) / sizes.max() < 50
            if gap.leap > 2 and (len(core) >= 4 or sheer):
                found[1] = rest, gap
        if size := _impossible(subject, core, side) or _tokens(subject, core, side):
            found.setdefault(size, (core, measure_gap(core, side, size)))
        # A pile of zeros has had its hearing, and values near 0 are no surprise where 0 itself is real.
        for tally, gap in found.values():
            far = tally.take(gap.outside)
            near_zero = side < 0 and tally.type == "number" and subject.body.x[0] <= 0 <= far.x[0]
            if far.n <= 2 if (far.x == 0).all() else not near_zero or gap.size == size:
                yield tally, gap


def _impossible(subject: Subject, tally: Tally, side: Side) -> int:
    """How many entries at one end are past what the column's quantity can be."""
    if (measure := subject.measure) is None:
        return 0
    size = int((tally.x > measure.high).sum() if side > 0 else (tally.x < measure.low).sum())
    return size if size < len(tally) - 1 else 0


def _tenfold(far: Tally, ordinary: Tally) -> float:
    """How telling it is that a power of ten would bring the values to the middle of a tight body."""
    low, high = np.abs(ordinary.quantile([0.1, 0.9]))
    if not (0 < low < high < 3 * low and ordinary.median) or not 0 < far.median / ordinary.median < math.inf:
        return 0
    power = round(math.log10(abs(far.median / ordinary.median)))
    return -math.log(math.log10(high / low) + 0.02) if power and low <= abs(far.median) / 10.0**power <= high else 0


def _tokens(subject: Subject, tally: Tally, side: Side) -> int:
    """How many entries are a mere trifle, in a column of amounts that are seldom as little as nothing."""
    if side > 0 or not subject.measure or subject.measure.zero == "ordinary" or tally.x[0] <= 0:
        return 0
    size = int(np.searchsorted(tally.x, tally.median / 500))
    return size if size and tally.cumulative[size - 1] < 0.03 * tally.n and tally.exact[:size].all() else 0


def _shape(subject: Subject, tally: Tally, gap: Gap, ordinary: Tally, values: Sequence[Value]) -> dict[str, float]:
    """What the far `values` themselves, and the sort of column, say of a gap."""
    far, side, is_number = tally.take(gap.outside), gap.side, tally.type == "number"
    width = abs(float(far.values[0 if side > 0 else -1]) - float(ordinary.x[-1 if side > 0 else 0]))
    return {
        "typed_at_random": is_number and any(_JUNK.fullmatch(spell(value)) for value in values),
        "years": not is_number or is_years(ordinary),
        "repeated": len(far) == 1 and max(math.log(far.n / np.median(ordinary.counts[::-side][:5])), 0),
        # Late entries and distant places come in clumps that no tail predicts.
        "recent": not is_number and max(math.log(5 * 365 * (1 if tally.type == "date" else DAY) / max(width, 1)), 0),
        "position": is_number and is_coordinate(subject.name, subject.rest) and gap.leap < 8,
        "tenfold": is_number and _tenfold(far, ordinary),
        "understood": subject.measure is not None,
        "bounded": bool(subject.measure and not subject.measure.heavy_tailed),
        "trifle": bool(_tokens(subject, tally, side) >= gap.size) and math.log10(tally.median / far.median),
    }


def _candidate(context: Context, subject: Subject, tally: Tally, gap: Gap, far_elsewhere: float) -> Candidate:
    far, side = tally.take(gap.outside), gap.side
    inner = far.values[0 if side > 0 else -1]
    ordinary = subject.body.take(subject.body.values < inner if side > 0 else subject.body.values > inner)
    bound, is_number = ordinary.ends[side > 0], tally.type == "number"
    values = [far.decode(value) for value in far.values[far.exact][::-side][:LISTED]]
    clues, reasons, related = distance.support(context, subject, far, side)
    known, said = meaning.meaning(subject, float(inner))
    siblings = {
        "faulty_table": faults_elsewhere(context, subject),
        "wide_table": max(math.log(len(context.subjects) / 25), 0),
        "far_elsewhere": max(far_elsewhere - 0.3, 0),
    }
    clues |= distance.gap_clues(tally, gap) | known | _shape(subject, tally, gap, ordinary, values) | siblings

    cells = Cells(subject.name, above=bound) if side > 0 else Cells(subject.name, below=bound)
    if entries_of(subject.tally, [cells]).sum() > len(far):  # an open range would take in what is explained elsewhere
        cells = Cells(subject.name, between=far.ends)
    where = ("above" if side > 0 else "below") if is_number else "after" if side > 0 else "before"
    where = f"far {where}" if gap.leap >= 0.5 else where
    median = to_digits(ordinary.median, 6) if is_number else ordinary.decode(ordinary.median)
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
    few = far.n <= max(0.02 * tally.n, 3)
    why = reasons["vouched" if clues["vouched"] else "explained"] if related else "a long tail could reach that far"
    real = replace(
        finding, cause="genuine", repair=None, message=f"{finding.message}; {why}",
        advice="keep; real extremes are part of the distribution",
    )  # fmt: skip
    return Candidate(
        finding=finding, topic=STRAYS if few else CLUSTER, evidence=clues, reasons=reasons | said,
        question=phrases.is_it_real(values, subject.name),
        otherwise=real if (gap.alarming or gap.leap > 10) and few else None,
        declared=subject.settled and bool(known.get("impossible")),
    )  # fmt: skip


def _infinities(subject: Subject) -> Iterator[Candidate]:
    tally = subject.tally
    if tally.has_infinities:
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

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
from amiss.checks.evidence import distance, plausibility
from amiss.checks.evidence.shapes import is_clock, is_round, is_years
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
    "shape": "+typed_at_random +trifle +tenfold +round +years +repeated -position -recent",
    "siblings": plausibility.TABLE,
    "rows": distance.SUPPORT,
    "names": plausibility.NAMES,
}
# A few strays and a whole cluster are told from honest values by different signs, so each has its own weights.
STRAYS, CLUSTER = Topic.of("strays", **_CLUES), Topic.of("cluster", **_CLUES)
_CHANCE, _LEAP = 0.1, 1.5  # a gap that is both likelier and narrower than these is not worth weighing
_TRIFLING = 2e-3, 1e-5  # of the median: a token price, and an amount given in millions
_JUNK = re.compile(r"(\d)\1{4,}\d?|123456?7?8?9?")


def _propose(context: Context) -> Iterator[Candidate]:
    judged = [
        one
        for one in context.subjects.values()
        if one.is_quantity or (one.role == "date" and one.tally.type in ("date", "datetime"))
    ]
    for subject in context.subjects.values():
        yield from _infinities(subject)
    for subject in judged:
        if subject.rest.n >= FEWEST_VALUES and not (is_clock(subject.rest) or subject.passes_north):
            for tally, gap in _far_values(subject):
                yield from groups.unless_ordinary(context, _candidate(context, subject, tally, gap))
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
            far, inside = rest.take(gap.outside), np.abs(rest.take(gap.inside).x)
            # With no spread to measure against, only a sheer difference in size stands out.
            sheer = far.n < rest.n / 3 and inside.any() and not 0.02 < abs(far.x[0]) / inside.max() < 50
            if gap.leap > 2 and (len(core) >= 4 or sheer):
                found[1] = rest, gap
        sizes = {_impossible(subject, core, side), *(_trifles(subject, core, side, part) for part in _TRIFLING)} - {0}
        for size in sorted(sizes):
            found.setdefault(size, (core, measure_gap(core, side, size)))
        # A pile of zeros has had its hearing, and values near 0 are no surprise where 0 itself is real.
        for tally, gap in found.values():
            far = tally.take(gap.outside)
            near_zero = side < 0 and tally.type == "number" and subject.body.x[0] <= 0 <= far.x[0]
            if far.n <= 2 if (far.x == 0).all() else not near_zero or gap.size in sizes:
                yield tally, gap


def _impossible(subject: Subject, tally: Tally, side: Side) -> int:
    """How many entries at one end are past what the column's quantity can be."""
    if (measure := subject.measure) is None:
        return 0
    size = int((tally.x > measure.high).sum() if side > 0 else (tally.x < measure.low).sum())
    return size if size < len(tally) - 1 else 0


def _tenfold(far: Tally, ordinary: Tally) -> float:
    """How telling it is that a power of ten would bring the values into a narrow body."""
    low, high = np.sort(np.abs(ordinary.quantile([0.03, 0.97])))
    ratios = far.x / (ordinary.median or math.inf)
    if not (0 < low < high < 6 * low and ((ratios > 0) & (ratios < math.inf)).all()):
        return 0
    powers = np.log10(ratios).round()
    landed = np.abs(far.x) / 10**powers
    home = (powers != 0) & (landed >= low) & (landed <= high)
    return float(-math.log(math.log10(high / low) + 0.02) * far.counts[home].sum() / far.n)


def _trifles(subject: Subject, tally: Tally, side: Side, part: float = _TRIFLING[0]) -> int:
    """How many entries are next to nothing, as a token typed for want of the real amount is."""
    if side > 0 or tally.type != "number" or tally.x[0] <= 0:
        return 0
    size = int(np.searchsorted(tally.x, tally.median * part))
    if not size or (rows := tally.cumulative[size - 1]) >= 0.03 * tally.n or not tally.exact[:size].all():
        return 0
    if subject.measure:
        return size * (subject.measure.zero != "ordinary")
    # Without a name's word, they must be whole and far more than an even spread of values would leave there.
    return size * bool(rows > 30 * tally.n * tally.x[size - 1] / tally.median and not (tally.x[:size] % 1).any())


def _shape(subject: Subject, tally: Tally, gap: Gap, ordinary: Tally, values: Sequence[Value]) -> dict[str, float]:
    """What the far `values` themselves, and the sort of column, say of a gap."""
    far, side, is_number = tally.take(gap.outside), gap.side, tally.type == "number"
    width = abs(float(far.values[0 if side > 0 else -1]) - float(ordinary.x[-1 if side > 0 else 0]))
    trifle = _trifles(subject, tally, side) >= gap.size
    # Trifles shade into the rest, so their number depends on the cut and says nothing for them.
    return ({"cluster": 0, "share": 0} if trifle else {}) | {
        "typed_at_random": is_number and any(_JUNK.fullmatch(spell(value)) for value in values),
        "years": not is_number or is_years(ordinary),
        "repeated": len(far) == 1 and max(math.log(far.n / np.median(ordinary.counts[::-side][:5])), 0),
        # Late entries and distant places come in clumps that no tail predicts.
        "recent": not is_number and max(math.log(5 * 365 * (1 if tally.type == "date" else DAY) / max(width, 1)), 0),
        "position": is_number and is_coordinate(subject.name, subject.rest) and gap.leap < 8,
        "tenfold": is_number and _tenfold(far, ordinary),
        "trifle": trifle and math.log10(tally.median / far.median),
        "round": is_number and far.x[-1] >= 1000 and is_round(far.x[-1]),
    }


def _candidate(context: Context, subject: Subject, tally: Tally, gap: Gap) -> Candidate:
    far, side = tally.take(gap.outside), gap.side
    inner = far.values[0 if side > 0 else -1]
    slips = (found for found in context.findings if found.kind == "unit-slip" and found.level == "warning")
    others = subject.rest if any(found.column == subject.name for found in slips) else subject.body
    ordinary = others.take(others.values < inner if side > 0 else others.values > inner)
    bound, is_number = ordinary.ends[side > 0], tally.type == "number"
    values = [far.decode(value) for value in far.values[far.exact][::-side][:LISTED]]
    clues, reasons, related = distance.support(context, subject, far, side)
    known, said = plausibility.plausibility(context, subject, float(inner))
    clues |= distance.gap_clues(tally, gap) | known | _shape(subject, tally, gap, ordinary, values)

    cells = Cells(subject.name, above=bound) if side > 0 else Cells(subject.name, below=bound)
    if entries_of(subject.tally, [cells]).sum() > len(far):  # an open range would take in what is explained elsewhere
        cells = Cells(subject.name, between=far.ends)
    where = ("above" if side > 0 else "below") if is_number else "after" if side > 0 else "before"
    where = f"{'far' if is_number else 'long'} {where}" if gap.leap >= 0.5 else where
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

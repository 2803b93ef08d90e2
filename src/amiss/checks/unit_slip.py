"""Values that fall into the body after a power of ten, a change of sign or a known conversion."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from amiss.cells import Cells
from amiss.checks import groups, phrases
from amiss.checks.candidate import Candidate, Topic
from amiss.checks.context import Context
from amiss.checks.evidence import distance, plausibility
from amiss.checks.evidence.shapes import is_clock, is_years
from amiss.checks.kind import Kind, over_amounts
from amiss.checks.roles import is_coordinate
from amiss.checks.subject import Subject
from amiss.findings import LISTED, Repair
from amiss.immutable import immutable
from amiss.knowledge.quantities import FLIP, POWERS, Unit, conversions
from amiss.tally import Floats, Ints, Mask, Tally
from amiss.wording import figure

TOPIC = Topic.of(
    "slip",
    gap="+far +clearance -on_the_way -strays -wide -few_rows",
    pile="+rows -share",
    shape="+matching -off_centre -hunch -position",
    rows=distance.SUPPORT,
    siblings=plausibility.TABLE,
    names=f"+named +usual_pair {plausibility.NAMES}",
)
# In spreads of the body: a repaired value must land within the first, having started beyond the second.
_HOME, _AWAY = 3.2, 5
_MARKS = [0.05, 0.25, 0.5, 0.75, 0.95]
_USUAL_PAIRS = [
    {"centimetres", "inches"}, {"feet", "inches"}, {"feet", "metres"}, {"kilometres", "miles"}, {"kilograms", "pounds"},
    {"Celsius", "Fahrenheit"}, {"Celsius", "kelvin"}, {"square metres", "square feet"}, {"seconds", "minutes"},
    {"minutes", "hours"}, {"months", "years"}, {"kilometres an hour", "miles an hour"},
]  # fmt: skip


@immutable
class _Body:
    """Where most values lie, on the plain scale or, for factors, the log scale."""

    middle: float
    spread: float
    logged: bool
    sign: float

    @classmethod
    def of(cls, marks: Floats, *, logged: bool) -> _Body:
        """The `marks` are the quantiles at `_MARKS`."""
        unit = cls(0, 1, logged, math.copysign(1, marks[2]))
        first, low, middle, high, last = unit.scores(marks)[:: int(unit.sign) if logged else 1]
        # Lean on the nearer quartile, since slipped values may have moved the other.
        spread = min(1.5 * (middle - low), 1.5 * (high - middle), (high - low) / 2) / 0.675
        if spread == 0:  # readings heaped on a round number
            spread = min(middle - first, last - middle) / 1.645
        return cls(float(middle), float(spread), logged, unit.sign)

    def scores(self, values: Floats) -> Floats:
        return ((np.log(self.sign * values) if self.logged else values) - self.middle) / self.spread

    @cached_property
    def home(self) -> Floats:
        ends = self.middle + np.array([-_HOME, _HOME]) * self.spread
        return np.asarray(self.sign * np.exp(ends) if self.logged else ends)


@immutable(eq=False)
class _Slip:
    """The entries that a repair brings home."""

    repair: Repair
    entries: Mask
    clues: dict[str, float]

    @property
    def rank(self) -> float:
        """Lower for the likelier of two repairs of the same values."""
        clues = self.clues
        suggested = (clues["named"] or clues["usual_pair"]) and clues["rows"] > 1.5
        return clues["off_centre"] + 2 * clues["hunch"] - suggested - clues["rows"]


def _propose(context: Context) -> Iterator[Candidate]:
    for subject in context.quantities:
        tally = subject.rest
        if tally.n < 8 or len(tally) < 6 or tally.counts.max() > 0.6 * tally.n:
            continue
        if is_clock(tally) or subject.passes_north:
            continue
        taken, chosen = np.zeros(len(tally), dtype=bool), []
        for fit in sorted(_fits(subject), key=lambda fit: fit.rank):
            if not (fit.entries & taken).any():
                taken |= fit.entries
                chosen.append(fit)
        for fit in chosen:
            yield from groups.unless_ordinary(context, _candidate(context, subject, fit, tally.take(~taken)))


def _fits(subject: Subject) -> Iterator[_Slip]:
    tally = subject.rest
    # A unit that the values chose may be wrong, so every pair is tried.
    marks, unitless = tally.quantile(_MARKS), subject.measure and replace(subject.measure, unit=Unit(""))
    for logged in (True, False):  # factors are judged on the log scale, and the rest on the plain one
        body = _Body.of(marks, logged=logged)
        if not 0 < body.spread < math.inf or (np.abs(body.scores(tally.x[[0, -1]])) < _AWAY).all() or is_years(tally):
            continue
        scores, own = np.nan_to_num(body.scores(tally.x), nan=-np.inf), conversions(unitless)
        away = np.flatnonzero((np.abs(scores) > 4) & (tally.x != 0))
        for repair in (*POWERS, FLIP, *own):
            if logged != (repair.factor > 0 and not repair.offset):
                continue
            start, stop = sorted(tally.x[away].searchsorted((body.home - repair.offset) / repair.factor).tolist())
            if start < stop and (fit := _fit(tally, away[start:stop], repair, body, scores)):
                fit.clues[_standing(subject, repair)] = repair in own
                # Any two groups are in some ratio, so a conversion that nothing suggests takes several values.
                apart = fit.entries.sum() >= 8 and fit.clues["clearance"] > 0.4
                if not fit.clues["hunch"] or apart or fit.clues["far"] > math.log(40 / _AWAY):
                    yield fit


def _standing(subject: Subject, conversion: Repair) -> str:
    """The clue for a conversion: into the column's known unit, between two that are often mixed up, or a mere hunch."""
    if (measure := subject.measure) is None:
        return "hunch"
    if measure.unit.name and not measure.heavy_tailed and conversion in conversions(measure):
        return "named"
    return "usual_pair" if set(conversion.name.split(" to ")) in _USUAL_PAIRS else "hunch"


def _fit(tally: Tally, homing: Ints, repair: Repair, body: _Body, scores: Floats) -> _Slip | None:
    """Weigh the far entries that a repair would bring home."""
    if (slipped := tally.take(homing)).n > 0.35 * tally.n:
        return None
    if body.logged and body.spread > 0.5 and slipped.n < 5:
        return None  # so wide a column has room for any one value, by some factor
    marks = slipped.quantile([0.1, 0.25, 0.5, 0.75, 0.9])
    low, landed, high = body.scores(marks[1:4] * repair.factor + repair.offset)
    quantiles = body.scores(marks[::2])
    side, (near, middle, _) = np.sign(quantiles[1]), np.sort(np.abs(quantiles))
    if middle < _AWAY or abs(landed) > 0.7 + min(2.5 / math.sqrt(slipped.n), 1.6):
        return None
    if body.logged and side < 0 and tally.quantile([0.05])[0] == 0:
        return None  # where 0 is common, small values are no surprise
    entries = np.zeros(len(tally), dtype=bool)
    entries[homing] = True
    outwards, counts = side * scores[~entries], tally.counts[~entries]
    clearance = np.abs(scores[entries]).min() - outwards[outwards < near].max(initial=0)
    if clearance < 0.5 and slipped.n < 10:
        return None
    width = abs(high - low) / 1.35
    return _Slip(repair, entries, {
        "far": math.log(min(middle, 1e3) / _AWAY),
        "clearance": math.log1p(min(max(clearance, 0), 1e3)),
        "on_the_way": math.log1p(4 * counts[(outwards > 4) & (outwards < near)].sum() / slipped.n),
        "strays": math.log1p(counts[np.abs(outwards) > 4].sum() / slipped.n),
        # On a log scale, any body that reaches down towards zero has a long low tail.
        "wide": body.logged * body.spread,
        "few_rows": max(math.log(100 / tally.n), 0),
        "rows": math.log(len(slipped)),
        "share": slipped.n / tally.n,
        "matching": len(slipped) >= 5 and 0.4 < width < 2,
        "off_centre": abs(landed) * min(math.sqrt(slipped.n), 3),
        "hunch": 0,
        "named": 0,
        "usual_pair": 0,
    })  # fmt: skip


def _candidate(context: Context, subject: Subject, fit: _Slip, rest: Tally) -> Candidate:
    slipped, repair = subject.rest.take(fit.entries), fit.repair
    clues, reasons, related = distance.support(context, subject, slipped, 1 if slipped.median > rest.median else -1)
    known, said = plausibility.plausibility(context, subject, slipped.median)
    clues |= fit.clues | known | {"position": is_coordinate(subject.name, rest) and rest.std > 2}
    values, how = slipped.commonest(LISTED), repair.name if repair in (*POWERS, FLIP) else f"converting {repair.name}"
    low, high = (figure(value) for value in rest.quantile([0.05, 0.95]))
    finding = subject.finding(
        "unit-slip", "error" if slipped.n >= 3 or known.get("impossible") else "unclear", values,
        count=slipped.n, repair=repair, related=related,
        cells=(Cells(subject.name, between=slipped.ends),),
        evidence={"repair": repair.name, "factor": repair.factor, "offset": repair.offset},
        message=f"{phrases.spanning(slipped, values)} would be ordinary after {how}; "
        f"most values lie between {low} and {high}",
        advice=f"confirm the unit at the source, repair by {how}, {phrases.FIX_THE_SOURCE}",
    )  # fmt: skip
    question = phrases.is_it_real(values, subject.name)
    return Candidate(finding=finding, topic=TOPIC, evidence=clues, reasons=reasons | said, question=question)


KIND = Kind(
    name="unit-slip",
    finds="values in another unit",
    propose={"units": _propose},
    scope=over_amounts,
    headline="{what} look{s} like a slip of unit or scale",
    hides=True,
    urgency=2,
)

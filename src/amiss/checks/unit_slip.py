"""Values that fall into the body after a power of ten, a change of sign or a known conversion."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from amiss.cells import Cells
from amiss.checks.advice import FIX_THE_SOURCE
from amiss.checks.others import Others
from amiss.checks.roles import COORDINATE_WORDS, name_words
from amiss.checks.shapes import is_years
from amiss.checks.subject import Subject, name_values
from amiss.findings import LISTED, Repair
from amiss.tally import Floats, Mask, Tally
from amiss.wording import figure

_LENGTH = frozenset("height ht length len width depth stature waist cm in inch inches ft feet m elevation".split())
_MASS = frozenset("weight wt wgt mass kg lb lbs pounds".split())
_HEAT = frozenset("temp temperature celsius fahrenheit degrees deg tmax tmin".split())


def _both_ways(small: str, large: str, factor: float, offset: float = 0) -> list[Repair]:
    return [Repair(f"{large} to {small}", factor, offset), Repair(f"{small} to {large}", 1 / factor, -offset / factor)]


_INCHES, _POUNDS = _both_ways("centimetres", "inches", 2.54), _both_ways("pounds", "kilograms", 1 / 0.45359237)
_FAHRENHEIT = _both_ways("Fahrenheit", "Celsius", 1.8, 32)
# Each conversion with the words that make it plausible. Only the commonest are tried without such a word.
CONVERSIONS: dict[Repair, frozenset[str]] = {
    **dict.fromkeys(_INCHES + _both_ways("inches", "feet", 12), _LENGTH),
    **dict.fromkeys(_both_ways("centimetres", "feet", 30.48) + _both_ways("feet", "metres", 1 / 0.3048), _LENGTH),
    **dict.fromkeys(_POUNDS, _MASS),
    **dict.fromkeys(_FAHRENHEIT + _both_ways("kelvin", "Celsius", 1, 273.15), _HEAT),
}
_COMMONEST = frozenset(_INCHES + _POUNDS + _FAHRENHEIT)
POWERS = [
    Repair(f"{verb} by {10**power:,}", 10.0 ** (sign * power))
    for power in (1, 2, 3, 6)
    for verb, sign in (("dividing", -1), ("multiplying", 1))
]
_FLIP = Repair("flipping the sign", -1)
# In spreads of the body: a repaired value must land within the first, having started beyond the second.
_HOME, _CLEAR = 3.2, 5.5
_FEW, _REMOTE = 5, 40
_CLEARANCE = 1.5  # the empty stretch, in spreads, that slipped values must leave unless the name suggests the unit
# Factors are judged on the log scale, and the rest on the plain one.
_BY_SCALE = {
    True: [*POWERS, *(repair for repair in CONVERSIONS if not repair.offset)],
    False: [_FLIP, *(repair for repair in CONVERSIONS if repair.offset)],
}


@dataclass(frozen=True)
class _Body:
    """Where most values lie, on the plain scale or, for factors, the log scale."""

    middle: float
    spread: float
    logged: bool
    sign: float

    @classmethod
    def of(cls, tally: Tally, *, logged: bool) -> _Body:
        unit = cls(0, 1, logged, math.copysign(1, tally.median))
        low, middle, high = np.sort(unit.scores(tally.quantile([0.25, 0.5, 0.75])))
        # Lean on the nearer quartile, since slipped values may have moved the other.
        spread = min(1.5 * (middle - low), 1.5 * (high - middle), (high - low) / 2) / 0.675
        return cls(float(middle), float(spread), logged, unit.sign)

    def scores(self, values: Floats) -> Floats:
        return ((np.log(self.sign * values) if self.logged else values) - self.middle) / self.spread

    def home(self) -> Floats:
        ends = self.middle + np.array([-_HOME, _HOME]) * self.spread
        return np.asarray(self.sign * np.exp(ends) if self.logged else ends)


def find(subject: Subject, others: Others) -> None:
    tally = subject.rest
    if not subject.is_quantity or tally.n < 8 or len(tally) < 6 or tally.counts.max() > 0.3 * tally.n:
        return
    words = name_words(subject.name)
    fits: list[tuple[float, int, Repair, Mask]] = []
    for logged, repairs in _BY_SCALE.items():
        body = _Body.of(tally, logged=logged)
        ends = body.scores(tally.x[[0, -1]])
        if not 0 < body.spread < math.inf or (np.abs(ends) < _CLEAR).all() or is_years(tally):
            continue
        scores = np.nan_to_num(body.scores(tally.x), nan=-np.inf)
        broken = bool((np.abs(np.diff(scores)) >= _CLEARANCE).any())
        for repair in repairs:
            named = bool(words & CONVERSIONS.get(repair, frozenset()))
            if repair is _FLIP and words & COORDINATE_WORDS and body.spread > 2:
                continue  # places so far apart may well lie in both hemispheres
            if (named or broken) and (fit := _fit(tally, repair, body, scores, named=named)):
                fits.append((fit[0], len(fits), repair, fit[1]))
    taken = np.zeros(len(tally), dtype=bool)
    chosen = []
    for _, _, repair, entries in sorted(fits):
        if not (entries & taken).any() and not _is_real(subject, repair, entries, others):
            taken |= entries
            chosen.append((repair, entries))
    for repair, entries in chosen:
        _report(subject, repair, tally.take(entries), tally.take(~taken), others)


def _fit(tally: Tally, repair: Repair, body: _Body, scores: Floats, *, named: bool) -> tuple[float, Mask] | None:
    """The entries that a repair brings home, and a penalty for how poorly; None unless the fit is telling."""
    hunch = repair in CONVERSIONS and not named  # any two groups are in some ratio, so such a match has to be close
    start, stop = np.searchsorted(tally.x, np.sort((body.home() - repair.offset) / repair.factor))
    if start == stop or (hunch and repair not in _COMMONEST):
        return None
    if hunch and abs(scores[start]) > _REMOTE:  # unless the body is so tight that luck would hardly hit it
        hunch = False
    elif hunch and stop - start < 8:
        return None
    entries = np.abs(scores) > 4
    entries[:start] = entries[stop:] = False
    if not entries.any() or not _stand_apart(tally, entries, repair, body, scores, named=named):
        return None
    slipped = tally.take(entries)
    low, middle, high = body.scores(slipped.quantile([0.25, 0.5, 0.75]) * repair.factor + repair.offset)
    off_centre, width, error = abs(middle), abs(high - low) / 1.35, 2.5 / math.sqrt(slipped.n)
    close = len(slipped) >= 8 and 0.4 < width < 2 and off_centre < 0.1 + error
    if not (close if hunch else off_centre < 0.7 + min(error, 1.6)):
        return None
    return off_centre * min(math.sqrt(slipped.n), 3) + 2 * hunch - (named and slipped.n >= _FEW), entries


def _stand_apart(tally: Tally, entries: Mask, repair: Repair, body: _Body, scores: Floats, *, named: bool) -> bool:
    """Whether some entries are a place of their own, rather than a stretch of the column's tail."""
    slipped = tally.take(entries)
    few = slipped.n < _FEW
    quantiles = body.scores(slipped.quantile([0.1, 0.5, 0.9]))
    side, (near, middle, _) = np.sign(quantiles[1]), np.sort(np.abs(quantiles))
    least = (_CLEAR + 60 / tally.n) * (1.4 if few else 1) * (1.4 if repair is _FLIP else 1)
    # On a log scale, any body that reaches down towards zero has a long low tail.
    low_tail = body.logged and side < 0
    if middle < least or (low_tail and body.spread > (0.3 if repair.factor < 100 or few else 0.7)):
        return False
    after = tally.x[tally.x > slipped.x[-1]][:9]
    if low_tail and body.sign > 0 and not named and after[0] - slipped.x[-1] < 3 * np.median(np.diff(after)):
        return False  # just the first steps of a coarse grid
    if body.logged and few and body.spread > 0.5:  # so wide a column has room for any value, by some factor
        return False
    outwards, counts = side * scores[~entries], tally.counts[~entries]
    on_the_way, strays = counts[(outwards > 4) & (outwards < near)].sum(), counts[np.abs(outwards) > 4].sum()
    if slipped.n > 0.35 * tally.n or on_the_way > slipped.n / 4 + 0.003 * tally.n:
        return False
    if named:
        return bool(not few or strays <= 2 + 0.005 * tally.n)
    clearance = np.abs(scores[entries]).min() - outwards[outwards < near].max(initial=0)
    return bool(clearance >= _CLEARANCE + low_tail and strays <= 3 * slipped.n + 5)


def _is_real(subject: Subject, repair: Repair, entries: Mask, others: Others) -> bool:
    """Whether other columns show these rows to be really that large, or a kind of their own."""
    rows = subject.rest.take(entries).spans(others.numbers(subject))
    unnamed = repair in CONVERSIONS and not name_words(subject.name) & CONVERSIONS[repair]
    return bool(others.goes_along(subject, rows) or (unnamed and others.explanation(subject, rows)))


def _report(subject: Subject, repair: Repair, slipped: Tally, rest: Tally, others: Others) -> None:
    values = slipped.commonest(LISTED)
    marker = others.explanation(subject, slipped.spans(others.numbers(subject))) if slipped.n >= 5 else None
    how = f"converting {repair.name}" if repair in CONVERSIONS else repair.name
    low, high = (figure(value) for value in rest.quantile([0.05, 0.95]))
    subject.report(
        "unit-slip", "warning", "error" if slipped.n >= 3 else "unclear", values, count=slipped.n, repair=repair,
        cells=(Cells(subject.name, between=slipped.ends),), related=(marker.condition.column,) if marker else (),
        evidence={"repair": repair.name, "factor": repair.factor, "offset": repair.offset},
        message=f"{name_values(slipped, values)} would be ordinary after {how}; "
        f"most values lie between {low} and {high}"
        + (f"; these are the rows where {marker}" if marker else ""),
        advice=f"confirm the unit at the source, repair by {how}, {FIX_THE_SOURCE}",
    )  # fmt: skip

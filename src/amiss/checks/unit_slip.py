"""Values that fall into the body after a power of ten, a change of sign or a known conversion."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from amiss.checks.advice import FIX_THE_SOURCE
from amiss.checks.others import Others
from amiss.checks.roles import name_words
from amiss.checks.shapes import is_years
from amiss.checks.subject import Subject, name_values
from amiss.findings import LISTED, Cells, Repair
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
    plain, logged = (_Body.of(tally, logged=logged) for logged in (False, True))
    ends = tally.x[[0, -1]]
    if not (np.abs([*plain.scores(ends), *logged.scores(ends)]) > _CLEAR).any() or is_years(tally):
        return
    words = name_words(subject.name)
    fits: list[tuple[float, int, Repair, Mask]] = []
    for repair in (*POWERS, _FLIP, *CONVERSIONS):
        named = bool(words & CONVERSIONS.get(repair, frozenset()))
        body = plain if repair.offset or repair is _FLIP else logged
        if 0 < body.spread < math.inf and (fit := _fit(tally, repair, body, named=named)):
            fits.append((fit[0], len(fits), repair, fit[1]))
    taken = np.zeros(len(tally), dtype=bool)
    chosen = []
    for _, _, repair, entries in sorted(fits):
        if not (entries & taken).any() and not _is_real(subject, repair, entries, others):
            taken |= entries
            chosen.append((repair, entries))
    for repair, entries in chosen:
        _report(subject, repair, tally.take(entries), tally.take(~taken), others)


def _fit(tally: Tally, repair: Repair, body: _Body, *, named: bool) -> tuple[float, Mask] | None:
    """The entries that a repair brings home, and how far off centre they land; None unless that is telling."""
    start, stop = np.searchsorted(tally.x, np.sort((body.home() - repair.offset) / repair.factor))
    if start == stop:
        return None
    scores = np.nan_to_num(body.scores(tally.x), nan=-np.inf)
    entries = np.abs(scores) > 4
    entries[:start] = entries[stop:] = False
    if not entries.any():
        return None
    slipped = tally.take(entries)
    near, middle = np.sort(np.abs(body.scores(slipped.quantile([0.1, 0.5, 0.9]))))[:2]
    side = np.sign(body.scores(np.array(slipped.median)))
    # A tail would fill the way there more thickly than the place itself.
    on_the_way = int(tally.counts[(side * scores > 3) & (side * scores < near) & ~entries].sum())
    strays = int(tally.counts[(np.abs(scores) > 4) & ~entries].sum())
    few = slipped.n < 5
    if (
        slipped.n > 0.35 * tally.n
        or on_the_way > slipped.n / 4 + 0.003 * tally.n
        or (few and strays > 5 + 0.02 * tally.n)
    ):
        return None
    inner = side * scores[~entries]
    clearance = np.abs(scores[entries]).min() - inner[inner < near].max(initial=0)
    if not named and (clearance < (2.5 if body.logged and side < 0 else 1.5) or strays > 3 * slipped.n + 5):
        return None
    # On a log scale, any body that reaches down towards zero has a long low tail.
    if body.logged and side < 0 and body.spread > (0.3 if repair.factor < 100 or few else 0.7):
        return None
    if middle < (_CLEAR + 60 / tally.n) * (1.4 if few else 1) * (2 if repair is _FLIP else 1):
        return None
    landed = body.scores(slipped.quantile([0.25, 0.5, 0.75]) * repair.factor + repair.offset)
    off_centre, width = abs(float(landed[1])), abs(float(landed[2] - landed[0])) / 1.35
    if repair in CONVERSIONS and not named:  # any two groups are in some ratio, so the match has to be close
        if (
            len(slipped) < 8
            or repair not in _COMMONEST
            or not 0.4 < width < 2
            or off_centre > 0.1 + 2.5 / math.sqrt(slipped.n)
        ):
            return None
    elif off_centre > 0.7 + min(2.5 / math.sqrt(slipped.n), 1.6) or (
        few and repair in CONVERSIONS and strays > 2 + 0.005 * tally.n
    ):
        return None
    likely = named or repair not in CONVERSIONS
    return off_centre * min(math.sqrt(slipped.n), 3) - 2 * likely - (named and not few), entries


def _rows(subject: Subject, slipped: Tally, others: Others) -> Mask:
    numbers = others.numbers(subject)
    return np.asarray((numbers >= slipped.x[0]) & (numbers <= slipped.x[-1]))


def _is_real(subject: Subject, repair: Repair, entries: Mask, others: Others) -> bool:
    """Whether other columns show these rows to be really that large, or a kind of their own."""
    rows = _rows(subject, subject.rest.take(entries), others)
    unnamed = repair in CONVERSIONS and not name_words(subject.name) & CONVERSIONS[repair]
    return bool(others.goes_along(subject, rows) or (unnamed and others.explanation(subject, rows)))


def _report(subject: Subject, repair: Repair, slipped: Tally, rest: Tally, others: Others) -> None:
    ends = slipped.decode(slipped.values[0]), slipped.decode(slipped.values[-1])
    values = slipped.commonest(LISTED)
    marker = others.explanation(subject, _rows(subject, slipped, others)) if slipped.n >= 5 else None
    how = f"converting {repair.name}" if repair in CONVERSIONS else repair.name
    low, high = (figure(value) for value in rest.quantile([0.05, 0.95]))
    subject.report(
        "unit-slip", "warning", "error" if slipped.n >= 3 else "unclear", values, count=slipped.n, repair=repair,
        cells=(Cells(subject.name, between=ends),), related=(marker.condition.column,) if marker else (),
        evidence={"repair": repair.name, "factor": repair.factor, "offset": repair.offset},
        message=f"{name_values(slipped, values)} would be ordinary after {how}; "
        f"most values lie between {low} and {high}"
        + (f"; these are the rows where {marker}" if marker else ""),
        advice=f"confirm the unit at the source, repair by {how}, {FIX_THE_SOURCE}",
    )  # fmt: skip

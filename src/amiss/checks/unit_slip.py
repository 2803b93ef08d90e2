"""Values that fall into the body after a power of ten, a change of sign or a known conversion."""

from __future__ import annotations

import math

import numpy as np

from amiss.checks.advice import FIX_THE_SOURCE
from amiss.checks.others import Others
from amiss.checks.roles import name_words
from amiss.checks.shapes import is_years
from amiss.checks.subject import Subject
from amiss.findings import LISTED, Cells, Repair
from amiss.tally import Mask, Tally
from amiss.wording import counted, listed, spell

_LENGTH = frozenset("height ht length len width depth stature waist cm in inch inches ft feet m elevation".split())
_MASS = frozenset("weight wt wgt mass kg lb lbs pounds".split())
_HEAT = frozenset("temp temperature celsius fahrenheit degrees deg tmax tmin".split())


def _both_ways(small: str, large: str, factor: float, offset: float = 0) -> list[Repair]:
    return [Repair(f"{large} to {small}", factor, offset), Repair(f"{small} to {large}", 1 / factor, -offset / factor)]


CONVERSIONS: dict[Repair, frozenset[str]] = {
    **dict.fromkeys(_both_ways("centimetres", "inches", 2.54) + _both_ways("inches", "feet", 12), _LENGTH),
    **dict.fromkeys(_both_ways("centimetres", "feet", 30.48) + _both_ways("feet", "metres", 1 / 0.3048), _LENGTH),
    **dict.fromkeys(_both_ways("pounds", "kilograms", 1 / 0.45359237), _MASS),
    **dict.fromkeys(_both_ways("Fahrenheit", "Celsius", 1.8, 32) + _both_ways("kelvin", "Celsius", 1, 273.15), _HEAT),
}
POWERS = [
    Repair(f"{verb} by {10**power:,}", 10.0 ** (sign * power))
    for power in (1, 2, 3, 6)
    for verb, sign in (("dividing", -1), ("multiplying", 1))
]
_FLIP = Repair("flipping the sign", -1)


def find(subject: Subject, others: Others) -> None:
    tally = subject.rest
    if not subject.is_quantity or tally.n < 15 or len(tally) < 8:
        return
    low, middle, high = tally.quantile([0.25, 0.5, 0.75])
    # The nearer quartile gives the spread, since the slipped values may have moved the other.
    spread = max(min(middle - low, high - middle) * 1.25, float(np.median(np.diff(tally.x)))) / 0.675
    if not spread < math.inf or (middle - 4 * spread <= tally.x[0] and tally.x[-1] <= middle + 4 * spread) or is_years(tally):
        return
    words = name_words(subject.name)
    taken = np.zeros(len(tally), dtype=bool)
    fits = []
    for repair in (*POWERS, _FLIP, *CONVERSIONS):
        fit = _fit(tally, repair, float(middle), spread, named=bool(words & CONVERSIONS.get(repair, frozenset())))
        if fit:
            fits.append((fit[0], len(fits), repair, fit[1]))
    for _, _, repair, entries in sorted(fits):
        if not (entries & taken).any() and _report(subject, repair, entries, others):
            taken |= entries
    if taken.any():
        subject.set_aside(np.flatnonzero(taken))


def _fit(tally: Tally, repair: Repair, middle: float, spread: float, *, named: bool) -> tuple[float, Mask] | None:
    """The entries that a repair brings home, and how far off centre they land; None unless that is telling."""
    home = middle + np.array([-3.2, 3.2]) * spread
    away = np.sort((home - repair.offset) / repair.factor)
    if away[1] >= home[0] and away[0] <= home[1]:
        # The two ranges touch, so only what lies past the emptiest stretch between them can be told apart.
        if repair not in CONVERSIONS or abs(away.mean() - middle) < 7 * spread:
            return None
        away = np.array([home[1], away[1]] if away.mean() > middle else [away[0], home[0]])
    start, stop = np.searchsorted(tally.x, away[0]), np.searchsorted(tally.x, away[1], side="right")
    if start == stop:
        return None
    slipped = tally.take(slice(start, stop))
    above = slipped.median > middle
    if slipped.n > 0.35 * tally.n or 0 in slipped.x or (home[0] * home[1] <= 0 and not repair.offset and repair.factor < 0):
        return None
    # A tail would fill the way there more thickly than the place itself.
    edge = middle + (4 if above else -4) * spread
    near = slipped.quantile(0.1 if above else 0.9)
    on_the_way = int(tally.counts[(tally.x > min(edge, near)) & (tally.x < max(edge, near))].sum())
    on_the_way -= int(slipped.counts[slipped.x < near if above else slipped.x > near].sum())
    if abs(near - middle) < 6 * spread or on_the_way > slipped.n / 3 + 0.002 * tally.n * (slipped.n >= 5):
        return None
    landed = abs(slipped.median * repair.factor + repair.offset - middle) / spread
    relative = spread / abs(middle) if middle else math.inf
    if repair in CONVERSIONS:
        wide = slipped.n >= 5 and not 0.4 < slipped.std * repair.factor / spread < 2
        if slipped.n < (1 if named else 5) or landed > 0.15 + 3 / math.sqrt(slipped.n) + 0.5 * named or (wide and not named):
            return None
        if not named and not repair.offset and relative > 0.25:
            return None
    elif relative > (0.3 if slipped.n < 5 else 0.45) or landed > 0.5 + 2.5 / math.sqrt(slipped.n):
        return None
    entries = np.zeros(len(tally), dtype=bool)
    entries[start:stop] = True
    simple = named or (repair not in CONVERSIONS)
    return landed * min(math.sqrt(slipped.n), 3) - 2 * simple - (named and slipped.n >= 5), entries


def _report(subject: Subject, repair: Repair, entries: Mask, others: Others) -> bool:
    slipped = subject.rest.take(entries)
    ends = slipped.decode(slipped.values[0]), slipped.decode(slipped.values[-1])
    numbers = others.numbers(subject)
    rows = (numbers >= slipped.x[0]) & (numbers <= slipped.x[-1])
    if others.goes_along(subject, rows):
        return False
    values = [slipped.decode(value) for value in slipped.values[np.argsort(-slipped.counts, kind="stable")[:LISTED]]]
    marker = others.explanation(subject, rows) if slipped.n >= 5 else None
    if marker and repair in CONVERSIONS and not name_words(subject.name) & CONVERSIONS[repair]:
        return False  # two groups whose sizes merely happen to be in this ratio
    what = listed([spell(value) for value in values]) if len(slipped) <= 3 else (
        f"{counted(slipped.n, 'value')} from {spell(ends[0])} to {spell(ends[1])}"
    )
    how = f"converting {repair.name}" if repair in CONVERSIONS else repair.name
    low, high = (spell(slipped.decode(value)) for value in subject.rest.take(~entries).ranked(
        np.array([0.1, 0.9]) * (subject.rest.n - slipped.n - 1) // 1))
    subject.report(
        "unit-slip", "warning", "error", values, count=slipped.n, repair=repair,
        cells=(Cells(subject.name, between=ends),), related=(marker.condition.column,) if marker else (),
        evidence={"repair": repair.name, "factor": repair.factor, "offset": repair.offset},
        message=f"{what} would be ordinary after {how}; most values lie between {low} and {high}"
        + (f"; these are the rows where {marker}" if marker else ""),
        advice=f"confirm the unit at the source, repair by {how}, {FIX_THE_SOURCE}",
    )  # fmt: skip
    return True

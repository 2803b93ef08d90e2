"""What a column measures, judged by its name and checked against its values."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import permutations

import numpy as np

from amiss.errors import unknown
from amiss.findings import Repair
from amiss.immutable import immutable
from amiss.knowledge import catalogue
from amiss.knowledge.catalogue import OPEN, Frequency, Quantity, Range, Unit
from amiss.knowledge.matching import SHARES, Match, matches_of
from amiss.tally import Tally
from amiss.wording import to_digits

__all__ = ["FLIP", "POWERS", "Measure", "Quantity", "Unit", "conversions", "measure_named", "measure_of"]

POWERS = [
    Repair(f"{verb} by {10**power:,}", 10.0 ** (sign * power))
    for power in (1, 2, 3, 6)
    for verb, sign in (("dividing", -1), ("multiplying", 1))
]
FLIP = Repair("flipping the sign", -1)
_NINES = [10**digits - less for digits in range(2, 10) for less in (1, 2, 3)] + [99.9, 99.99, 999.9, 9999.9]
_LONG_CODES = [*_NINES, 777, 888, 7777, 8888]
# Values that say nothing about a column's unit, since they may stand in for a blank.
_CODES = np.array([-math.inf, math.inf, *range(-9, 1), -77, -88, *_LONG_CODES, *(-code for code in _LONG_CODES)])
_STRAYS = 0.03  # the share of rows, or of distinct values, that may break a reading


@immutable
class Measure:
    """What one column was taken to be, once the qualifiers in its name are allowed for."""

    quantity: Quantity
    unit: Unit  # nameless when neither the column's name nor its values tell
    description: str  # "adult height in cm"
    noun: str  # "an adult's height"
    zero: Frequency
    negative: Frequency
    low: float
    high: float
    natural_bounds: frozenset[float]  # ends at which honest values pile up
    customary: frozenset[float]  # honest popular values
    top_codes: frozenset[float]  # where such values are often censored, high or low
    heavy_tailed: bool

    def slip(self, value: float, ordinary: Range) -> Repair | None:
        """The likely slip that brings a value into the column's ordinary range: a unit, a power of ten or a sign."""
        low, high = ordinary
        if value == 0 or low <= value <= high:
            return None
        own = [_conversion(other, self.unit) for other in self.quantity.units if self.unit.name not in ("", other.name)]
        for repairs in ([FLIP], own, POWERS):
            landings = {repair: value * repair.factor + repair.offset for repair in repairs}
            if inside := [repair for repair, landing in landings.items() if low <= landing <= high]:
                return min(inside, key=lambda repair: abs(landings[repair] - (low + high) / 2))
        return None


def conversions(measure: Measure | None) -> Sequence[Repair]:
    """The changes of unit that a column may need: into its own unit or, if that is unknown, between any of its units.

    For a column that is not understood, only the commonest are given.

    >>> [repair.name for repair in conversions(None)][:2]
    ['centimetres to inches', 'inches to centimetres']
    """
    if measure is None:
        pairs = ("cm", "in"), ("kg", "lb"), ("°C", "°F")
        return [_conversion(*units) for pair in pairs for units in permutations(map(_standard, pair))]
    pairs_of_units = permutations(measure.quantity.units, 2)
    return [_conversion(start, end) for start, end in pairs_of_units if measure.unit.name in ("", end.name)]


def _standard(symbol: str) -> Unit:
    unit = catalogue.standards()[symbol]
    return Unit(symbol, factor=unit.size, offset=unit.offset)


def _conversion(start: Unit, end: Unit) -> Repair:
    known = catalogue.standards()
    name = " to ".join(known[unit.name].plural if unit.name in known else unit.name for unit in (start, end))
    factor, offset = start.factor / end.factor, (start.offset - end.offset) / end.factor
    return Repair(name, to_digits(factor, 12), to_digits(offset, 12))


class _OrdinaryValues:
    """A column's values without zeros and usual codes, either of which may be false and many."""

    def __init__(self, tally: Tally) -> None:
        at = np.minimum(tally.x.searchsorted(_CODES), len(tally) - 1)
        keep = np.ones(len(tally), dtype=bool)
        keep[at[tally.x[at] == _CODES]] = False
        self.x, self.counts = tally.x[keep], tally.counts[keep]
        self.quartiles: list[float] = []
        if len(self.x) > 1:
            rows = self.counts.cumsum()
            self.quartiles = self.x[rows.searchsorted(rows[-1] * np.array([0.25, 0.5, 0.75]))].tolist()
            # Ages or incomes that run 1, 2, 3 are numbered bands.
            self.short_scale = self.x[0] == 1 and len(self.x) <= 9 and self.x[-1] <= 10 and not (self.x % 1).any()

    def fit(self, match: Match, unit: Unit) -> bool:
        quantity, (lower, median, upper) = match.quantity, self.quartiles
        if "tight" not in quantity.traits and not match.guessed:
            lower = upper = median
        if not unit.typical[0] <= lower <= upper <= unit.typical[1] or (median < 0 and quantity.negative != "ordinary"):
            return False
        if self.short_scale and unit.possible[1] > 10 and not quantity.traits & {"count", "scale", "overrules"}:
            return False
        if "count" in quantity.traits and "generic" in quantity.traits and any(q % 1 for q in self.quartiles):
            return False
        size = len(self.x)
        low, high = unit.possible if unit.bulk == OPEN else unit.bulk
        start, stop = int(self.x.searchsorted(low)), int(self.x.searchsorted(high, "right"))
        few_values = size - (stop - start) <= max(1 + (size > 10), _STRAYS * size)
        few_rows = self.counts[start:stop].sum() > (1 - _STRAYS) * self.counts.sum()
        if stop - start < 2 or not (few_values or (few_rows and "generic" not in quantity.traits)):
            return False
        # A tail that runs on past a bound without a break shows that the bound is not this column's.
        inner = min(stop - start - 1, 3)
        above = stop < size and self.x[stop] - self.x[stop - 1] <= self.x[stop - 1] - self.x[stop - 1 - inner]
        below = start > 0 and self.x[start] - self.x[start - 1] <= self.x[start + inner] - self.x[start]
        return not ((above and self.counts[stop:].sum() > 1) or (below and self.counts[:start].sum() > 1))


def measure_of(name: str, tally: Tally, *, label: str | None = None) -> Measure | None:
    """What a column of numbers measures, if its name or label says so and its values agree.

    >>> measure_of("Height", Tally.of([0, 158, 164, 171, 177, 183])).description
    'adult height in cm'
    >>> measure_of("garage_area", Tally.of([0, 240, 400, 480, 576])).zero
    'ordinary'
    """
    if tally.type != "number" or len(tally) < 2:
        return None
    matches = [match for text in (label, name) if text for match in matches_of(text)]
    if not matches or not (values := _OrdinaryValues(tally)).quartiles:
        return None
    fitting = ((match, unit) for match in matches for unit in match.units if values.fit(match, unit))
    return next((_measure(match, unit) for match, unit in fitting), None)


def measure_named(description: str, tally: Tally, *, own: Sequence[Quantity] = ()) -> Measure:
    """The measure that a description names, whether or not the values agree. They choose a unit that is not stated.

    >>> measure_named("adult height", Tally.of([61, 66, 70])).description
    'adult height in inches'
    """
    known = {**_descriptions(), **{text: match for mine in own for text, match in _described(mine)}}
    match = next((known[text] for text in known if text.casefold() == " ".join(description.casefold().split())), None)
    if match is None:
        raise unknown("quantity", description, known)
    quartiles = _OrdinaryValues(tally).quartiles if tally.type == "number" and len(tally) else []
    fitting = (unit for unit in match.units if quartiles and unit.typical[0] <= quartiles[1] <= unit.typical[1])
    return _measure(match, next(fitting, match.units[0]))


@cache
def _descriptions() -> dict[str, Match]:
    return dict(pair for number in range(len(catalogue.entries())) for pair in _described(catalogue.quantity(number)))


def _described(quantity: Quantity) -> Iterator[tuple[str, Match]]:
    for text in (quantity.name, quantity.noun or quantity.name):
        yield text, Match(quantity, quantity.units)
    for unit in quantity.units:
        for text in (unit.name, _unit_name(unit)) if unit.name else ():
            yield f"{quantity.name} in {text}", Match(quantity, (unit,), pinned=True)


def _unit_name(unit: Unit) -> str:
    return catalogue.standards()[unit.name].plural if unit.name in ("in", "fraction") else unit.name


def _measure(match: Match, unit: Unit) -> Measure:
    quantity = match.quantity
    if not match.pinned and unit.typical == OPEN and len(quantity.units) > 1:
        unit = replace(unit, name="")
    noun, first = quantity.noun or quantity.name, unit.factor == 1 and not unit.offset
    low, high = unit.possible
    if quantity.negative == "never":
        low = 0 if match.optional else max(low, 0)
    in_unit = unit.name and not (unit.name in SHARES and "generic" in quantity.traits)
    return Measure(
        quantity, unit, f"{quantity.name} in {_unit_name(unit)}" if in_unit else noun, noun,
        "ordinary" if match.optional else quantity.zero, quantity.negative, low, high,
        frozenset(round((end - unit.offset) / unit.factor, 9) for end in quantity.natural_bounds),
        quantity.customary if first else frozenset(), quantity.top_codes if first else frozenset(),
        "heavy" in quantity.traits,
    )  # fmt: skip

"""Whether a whole column has changed its unit since the plan was made."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from amiss.findings import Repair
from amiss.knowledge.quantities import FLIP, POWERS, conversions, measure_of
from amiss.plans.baseline import spread_of
from amiss.tally import Floats, Tally
from amiss.wording import figure

# Fewer values have no quartiles to compare; the limits judge those one by one.
_FEWEST = 5
# No season or trend moves a column this many times over and keeps its shape.
_LARGE_FACTOR = 5

# Whatever a column is called, a season seldom moves all three quartiles of this many rows by just the factor of a
# unit. In public tables, nearly all honest batches that had doubled or halved missed by more than this.
_MANY, _CLOSE = 100, 0.06
_TELLING = [repair for repair in conversions(None) if not repair.offset and not 0.5 < repair.factor < 2]


@dataclass(frozen=True)
class Shift:
    """A conversion that would restore a column. Unless it is `certain`, a season or a trend may be the cause."""

    repair: Repair
    was: float
    now: float
    certain: bool


def unit_change(name: str, batch: Tally, spread: Floats) -> Shift | None:
    """Find the conversion that takes a batch's quartiles to those of the baseline's `spread`, if they have moved."""
    moved = batch.take((batch.x != 0) & np.isfinite(batch.x))
    least, first, middle, third, most = spread.tolist()
    if moved.n < _FEWEST:
        return None
    quartiles = spread_of(moved)[1:4].astype(np.float64).tolist()
    strays = int(moved.counts[(moved.x < least) | (moved.x > most)].sum())
    ratio = middle / quartiles[1]
    large = not 1 / _LARGE_FACTOR < abs(ratio) < _LARGE_FACTOR
    apart = strays >= max(3, 0.1 * moved.n)
    if first <= quartiles[1] <= third:
        return None

    # A ratio needs rows behind it, and more of them where a season can carry the column across zero.
    steady = moved.n >= (20 if least >= 0 and moved.x[0] > 0 else 100)
    noise = 1 / math.sqrt(moved.n)
    width = max(third - first, abs(middle) / 20, math.ulp(0))  # the tiniest numbers divide to nothing

    def misfit(repair: Repair) -> float:
        low, centre, high = sorted(value * repair.factor + repair.offset for value in quartiles)
        # An honest batch from one week or one place is narrower than the whole, wherever it lies.
        narrowed = third > first and not 0.6 - noise < (high - low) / (third - first) < 1.6 + 4 * noise
        return math.inf if narrowed else (abs(low - first) + abs(centre - middle) + abs(high - third)) / (3 * width)

    exact = moved.n >= _MANY and any(misfit(each) < _CLOSE for each in _TELLING)
    if not (exact or apart or large or quartiles[2] < first or quartiles[0] > third):
        return None

    # With a dozen conversions on offer one will often fit, so only the column's name may put a unit forward.
    measure = measure_of(name, Tally.of(spread))
    named = conversions(replace(measure, unit=replace(measure.unit, name=""))) if measure else ()
    offered = [*POWERS, FLIP, *(replace(r, name=f"converting {r.name}") for r in named)]
    repair, tolerance = min(offered, key=misfit), 0.15 + 1.5 * noise
    if misfit(repair) < tolerance:
        return Shift(repair, middle, quartiles[1], certain=apart or (steady and not 0.5 < abs(ratio) < 2))
    repair = Repair(f"multiplying by about {figure(ratio)}", ratio)
    if not 0 < ratio < math.inf or 0.5 < ratio < 2 or not misfit(repair) < tolerance:
        return None
    return Shift(repair, middle, quartiles[1], certain=exact or (apart and 2 * strays >= moved.n) or (steady and large))

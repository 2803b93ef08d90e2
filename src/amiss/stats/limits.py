"""How far a column's later values may go, by the tail model that the audit warns with."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from amiss.immutable import immutable
from amiss.stats.tails import (
    ALARMING_CHANCE,
    ALARMING_LEAP,
    NOTABLE_CHANCE,
    NOTABLE_LEAP,
    SIDES,
    Side,
    Tail,
    without_pile,
)
from amiss.tally import Floats, Ints, Tally

# A few values that lie this many times further out than the one before them say nothing of the tail.
LONE_LEAP, LONE_SHARE, MOST_LONE = 2.0, 0.01, 20
_RUNGS = np.linspace(0, 1, 32)  # the limits that are tried, from the least leeway to the most


@immutable
class Leeway:
    """How much room to leave past the last value: until the tail's `chance` is this small.

    Whatever the tail, it is from `least` to `most` times that value's distance from the median.
    """

    chance: float
    least: float
    most: float


# Past the first a value earns a warning. The second is for those who have asked to have extremes treated.
WARNING_LEEWAY, FENCE_LEEWAY = Leeway(ALARMING_CHANCE, ALARMING_LEAP, 20), Leeway(NOTABLE_CHANCE, NOTABLE_LEAP, 3)


@np.errstate(all="ignore")  # near 1e308 a limit is simply infinite
def limits(body: Tally, rows: int = 1, leeway: Leeway = WARNING_LEEWAY) -> tuple[float, float]:
    """The values that none of `rows` new rows should pass, on the scale of `body.values`.

    A lone far value does not stretch them, and so may lie outside.

    >>> orders = np.random.default_rng(0).poisson(10, 500)
    >>> limits(Tally.of(orders))[1] < 100, limits(Tally.of([*orders, 74_000]))[1] < 100
    (True, True)
    """
    body = body.take(np.isfinite(body.x))
    if len(body) < 2:
        return (float(body.x[0]), float(body.x[0])) if len(body) else (-math.inf, math.inf)
    if body.x[-1] <= 0:  # debits mirror amounts
        low, high = limits(Tally(-body.x[::-1], body.counts[::-1]), rows, leeway)
        return -high, 0.0 - low
    body = _attached(body)
    low, high = _tail_ends(body, rows, leeway)
    least, most, middle = float(body.x[0]), float(body.x[-1]), body.median
    if least < 0:
        return low, high
    # A column that crowds against zero has a floor there, which a tail fitted on a straight scale cannot see.
    if most - middle > 2 * (middle - least) or (least == 0 and body.counts[0] >= 3):
        if low <= 0 and least > 5 * np.diff(body.x[:20]).min():
            logged = _tail_ends(replace(body, values=np.log(body.x)), rows, leeway)[0]
            return min(max(math.exp(logged), least / 1000), least), high
        return max(low, 0.0), high
    # Elsewhere the first negative is news once it is also well past the least.
    return max(low, min(0.0, least - (middle - least) / 2)), high


def _outward(tally: Tally, side: Side) -> tuple[Floats, Ints]:
    return (tally.x, tally.counts) if side > 0 else (-tally.x[::-1], tally.counts[::-1])


def _tail_ends(body: Tally, rows: int, leeway: Leeway) -> tuple[float, float]:
    core, ends = without_pile(body), []
    for side in SIDES:
        x, counts = _outward(core, side)
        reach = max(x[-1] - side * core.median, (x[-1] - x[0]) / 4)
        candidates = x[-1] + reach * leeway.least * (leeway.most / leeway.least) ** _RUNGS
        chances = Tail.fit(x, counts).chance(candidates[:-1]) * max(1, rows / body.n)
        ends.append(side * float(candidates[np.count_nonzero(chances >= leeway.chance)]))
    return min(ends[1], float(body.x[0])), max(ends[0], float(body.x[-1]))


def _attached(body: Tally) -> Tally:
    """Leave out the few values at either end that a wide gap parts from the rest."""
    core, ends = without_pile(body), [-math.inf, math.inf]
    lone = max(1, min(LONE_SHARE * body.n, core.n / 10, MOST_LONE))
    for side in SIDES:
        x, counts = _outward(core, side)
        few = int(np.searchsorted(np.cumsum(counts[::-1]), lone, side="right"))
        edges = np.arange(max(len(x) - 1 - few, 2), len(x) - 1)
        reach = np.maximum(x[edges] - side * core.median, (x[edges] - x[0]) / 4)
        if len(wide := edges[x[edges + 1] - x[edges] > LONE_LEAP * reach]):
            ends[side > 0] = side * x[wide[0]]
    if ends == [-math.inf, math.inf]:
        return body
    attached = ((body.x >= ends[0]) & (body.x <= ends[1])) | (body.counts > lone)
    return body.take(attached) if attached.sum() > 2 else body

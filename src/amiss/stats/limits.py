"""How far a column's later values may go, by the tail model that the audit warns with."""

from __future__ import annotations

import math

import numpy as np

from amiss.stats.tails import SIDES, WARNING_CHANCE, WARNING_LEAP, Tail, without_pile
from amiss.tally import Tally


@np.errstate(all="ignore")  # near 1e308 a limit is simply infinite
def limits(body: Tally, rows: int = 1) -> tuple[float, float]:
    """The values past which one of `rows` new rows would earn a warning, on the scale of `body.values`."""
    body = body.take(np.isfinite(body.x))
    if len(body) < 2:
        return (float(body.x[0]), float(body.x[0])) if len(body) else (-math.inf, math.inf)
    core = without_pile(body)
    reaches = []
    for side in SIDES:
        x, counts = (core.x, core.counts) if side > 0 else (-core.x[::-1], core.counts[::-1])
        reach = max(x[-1] - side * core.median, (x[-1] - x[0]) / 4)
        candidates = x[-1] + reach * np.geomspace(WARNING_LEAP, 1e4, 96)
        chances = Tail.fit(x, counts).chance(candidates) * max(1, rows / body.n)
        reaches.append(side * float(candidates[min(int((chances >= WARNING_CHANCE).sum()), 95)]))
    return min(reaches[1], float(body.x[0])), max(reaches[0], float(body.x[-1]))

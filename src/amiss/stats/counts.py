"""How surprising a count is."""

from __future__ import annotations

import math


def surprise(hits: float, tries: float, rate: float) -> float:
    """Standard errors by which `hits` exceed a binomial's expectation; negative when they fall short.

    >>> round(surprise(60, 100, 0.5), 1)
    2.0
    """
    rate = min(max(rate, 1e-12), 1 - 1e-12)
    parts = [(hits, tries * rate), (tries - hits, tries * (1 - rate))]
    deviance = 2 * sum(seen * math.log(seen / expected) for seen, expected in parts if seen > 0)
    return math.copysign(math.sqrt(max(deviance, 0)), hits - tries * rate)

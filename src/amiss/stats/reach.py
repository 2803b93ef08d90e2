"""How far a set of magnitudes, such as residuals or distances, can honestly reach."""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np

from amiss.tally import Floats

# Fewer magnitudes than this say nothing about a tail, which is then given this many times their median.
FEWEST = 12
BLIND_REACH = 12.0
# A rung of the ladder needs this many magnitudes beyond it, or its height is mostly noise.
RUNG = 6
# A group is detached only if it lies this many times as far out as the next magnitude.
GAP = 1.4
# Multiples of this fill the unit interval evenly.
GOLDEN = 0.6180339887


@lru_cache(maxsize=4096)  # the columns of a table ask for the same few
def _score(chance: float) -> float:
    from statistics import NormalDist  # a millisecond to import, and many tables have no relation to measure

    return NormalDist().inv_cdf(chance)


def reach(
    magnitudes: Floats, chance: float, *, step: float = 0, blind: float = math.inf, patience: float = 2.2
) -> float:
    """The magnitude that an honest row exceeds with about this chance, however the largest tenth are spoilt.

    A detached group at the top is set aside. Then a lognormal tail is drawn through two quantiles, and
    redrawn through rarer ones for as long as they keep to its forecast. NaNs and zeros are
    ignored, and `blind` is the answer if nothing else is left. Values recorded to a `step` are spread
    over it, which makes a count's tail as smooth as a measure's. A rung may climb `patience` times as much
    as forecast; a Cauchy tail, the heaviest that passes for clean, climbs about 1.7 times.

    >>> draws = np.abs(np.random.default_rng(0).normal(size=1000))
    >>> round(reach(draws, 1e-4)), round(reach(np.append(draws, [50.0] * 30), 1e-4))
    (6, 6)
    """
    ordered = np.sort(magnitudes)
    ordered = ordered[ordered.searchsorted(0, side="right") : ordered.searchsorted(math.inf)]
    return sorted_reach(ordered, chance, step, blind, patience)


def patient_reach(misses: Floats, chance: float, step: float = 0) -> float:
    """The `reach` of the misses of a relation. Real tables mix populations, so it follows a tail much further."""
    return reach(misses, chance, step=step, blind=0, patience=4.5)


def sorted_reach(ordered: Floats, chance: float, step: float, blind: float = math.inf, patience: float = 2.2) -> float:
    """The `reach` of magnitudes that are finite, above 0 and ascending."""
    if len(ordered) < FEWEST:
        return BLIND_REACH * float(ordered[(len(ordered) - 1) // 2]) if len(ordered) else blind
    if step:
        turns = np.arange(len(ordered)) * GOLDEN
        ordered = np.sort(ordered + step * (turns - np.floor(turns)))  # `% 1` takes ten times as long
    top = ordered[::-1][: len(ordered) // 2 + 1]
    top, count = top[(detached := _detached(top, len(ordered))) :], len(ordered) - detached
    # Shifting before the logarithm bends the forecast down for a light tail, and hardly touches a heavy one.
    shift = top.item(-1) * 1.5

    def rung(beyond: int) -> tuple[float, float]:
        return -_score((beyond + 0.7) / (count + 0.4)), math.log(top.item(beyond) + shift)

    beyond = max(count // 10, 2)
    (inner_score, inner), (score, height) = rung(min(3 * beyond, len(top) - 1)), rung(beyond)
    slope = (height - inner) / (score - inner_score)
    while beyond // 4 >= RUNG:
        next_score, next_height = rung(beyond // 4)
        forecast = slope * (next_score - score)
        if next_height - height > patience * forecast + 0.5 / math.sqrt(beyond):
            break
        # Half of the old slope is kept, since each rung rests on a quarter as many rows.
        slope = (slope + (next_height - height) / (next_score - score)) / 2
        beyond, score, height = beyond // 4, next_score, next_height
    # The last term allows for the slope's own error, and keeps a flat top from leaving no room at all.
    height += slope * max(-_score(chance) - score, 0) + 0.02 + 0.15 / math.sqrt(beyond)
    return math.exp(min(height, 700)) - shift


def _detached(top: Floats, count: int) -> int:
    """How many of the largest magnitudes, which come first, a wide gap parts from the rest."""
    most = max(count // 10, 2)
    if not len(wide := (top[:most] / GAP > top[1 : most + 1]).nonzero()[0]):
        return 0
    logs = np.log(top)
    # In a power-law tail, the k-th gap times k is exponential, with the mean excess (Hill's estimate) as its mean.
    wide = wide[(logs[wide] - logs[wide + 1]) * (wide + 1) > 6 * np.mean(logs[most:-1] - logs[-1])]
    return int(wide[-1]) + 1 if len(wide) else 0

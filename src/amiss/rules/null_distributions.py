"""How the statistics of the outlier tests fall on clean normal samples.

SciPy is imported where it is used, since the fences must load without it.
"""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from amiss.tally import Floats

# Tietjen-Moore samples longer than this are simulated by their extremes, and not value by value.
_WHOLE = 400
_LEAST_DRAWS, _MOST_DRAWS, _BUDGET = 10_000, 100_000, 2_000_000


def grubbs_critical(n: ArrayLike, tail: float) -> Floats:
    """The deviate that one given end of a sample of size `n` exceeds with a chance of at most `tail`."""
    from scipy.special import stdtrit

    size = np.asarray(n, dtype=np.float64)
    t = stdtrit(size - 2, tail / size)
    return np.asarray((size - 1) / np.sqrt(size * (1 + (size - 2) / t / t)))


def grubbs_tail(n: int, deviate: float) -> float:
    """The inverse of `grubbs_critical`. As a Bonferroni bound, it can exceed 1."""
    from scipy.special import stdtr

    room = (n - 1) ** 2 - n * deviate**2
    return n * float(stdtr(n - 2, -deviate * math.sqrt(n * (n - 2) / room))) if room > 0 else 0.0


def dixon_tail(n: int, gap: int, trim: int, ratio: float) -> float:
    """The chance that Dixon's ratio at one given end exceeds `ratio`.

    Given the two ends of the range, the values between them are independent, and the ratio is exceeded
    when fewer than `gap` of them lie in the top `ratio` of the range. This integrates over both ends.
    """
    from scipy.special import ndtr

    low, width, weights = _grid()
    between = n - trim - 2
    cut = ndtr(low + (1 - ratio) * width)
    under, over = cut - ndtr(low), ndtr(low + width) - cut
    chance = sum(math.comb(between, i) * over**i * under ** (between - i) for i in range(gap))
    orders = math.perm(n, 2) * math.comb(n - 2, trim)
    return min(orders * float((weights * ndtr(low) ** trim * chance).sum()), 1.0)


@lru_cache(maxsize=1)
def _grid() -> tuple[Floats, Floats, Floats]:
    nodes, weights = np.polynomial.legendre.leggauss(80)
    low, width = (nodes * 6.5 - 1.5)[:, None], (nodes + 1) * 7  # outside -8 to 5 and 0 to 14 lies less than 1e-14
    density = np.exp(-(low**2 + (low + width) ** 2) / 2) / (2 * math.pi)
    return low, width, np.outer(weights * 6.5, weights * 7) * density


@lru_cache(maxsize=256)
def dixon_critical(n: int, gap: int, trim: int, tail: float) -> float:
    """The inverse of `dixon_tail`."""
    low, high = 0.0, 1.0
    for _ in range(36):
        middle = (low + high) / 2
        low, high = (middle, high) if dixon_tail(n, gap, trim, middle) > tail else (low, middle)
    return high


@lru_cache(maxsize=32)
def tietjen_moore_draws(n: int, k: int) -> Floats:
    """Sorted values of the statistic on simulated samples. They are the same in every run."""
    rng = np.random.default_rng(0)
    simulate, cost = (_whole_samples, n) if n <= _WHOLE else (_extremes_only, k)
    batches = min(max(_BUDGET // cost, _LEAST_DRAWS), _MOST_DRAWS) // 1000
    return np.sort(np.concatenate([simulate(rng, 1000, n, k) for _ in range(batches)]))


def _whole_samples(rng: np.random.Generator, draws: int, n: int, k: int) -> Floats:
    samples = rng.standard_normal((draws, n))
    samples -= samples.mean(axis=1, keepdims=True)
    kept = np.take_along_axis(samples, np.abs(samples).argpartition(n - k - 1)[:, : n - k], axis=1)
    return np.asarray(kept.var(axis=1) * (n - k) / (samples.var(axis=1) * n))


def _extremes_only(rng: np.random.Generator, draws: int, n: int, k: int) -> Floats:
    """Draw the k largest sizes exactly, and the others' sum of squares from a gamma of the same two moments."""
    from scipy.special import ndtri

    arrivals = rng.standard_exponential((draws, k)).cumsum(axis=1)
    tails = arrivals / (arrivals[:, -1:] + rng.standard_gamma(n + 1 - k, (draws, 1)))
    extremes = ndtri(tails / 2) * rng.choice([-1, 1], (draws, k))
    cut = np.abs(extremes[:, -1])
    edge = 2 * cut * np.exp(-(cut**2) / 2) / math.sqrt(2 * math.pi) / (1 - tails[:, -1])
    second, fourth = 1 - edge, 3 - (3 + cut**2) * edge  # the moments of a normal cut off at both ends
    scale = (fourth - second**2) / second
    kept = rng.gamma((n - k - 1) * second / scale, scale)
    return np.asarray(kept / (kept + (extremes**2).sum(axis=1) - extremes.sum(axis=1) ** 2 / n))

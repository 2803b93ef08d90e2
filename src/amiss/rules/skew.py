"""The medcouple, a measure of skew that a quarter of wild values cannot break."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from amiss.rules.pairs import ranked_differences
from amiss.rules.sample import ArraySample, Sample
from amiss.tally import Tally

# A tally with more entries than this on one side of its median is read there at this many quantiles.
QUANTILES = 96


def medcouple_of(sample: Sample) -> tuple[float, bool]:
    """The medcouple, and whether it is exact.

    A value `a` above the median and one `b` below it score (a - b) / (a + b), which is
    tanh((log a - log b) / 2). So the median score is a rank among differences of logarithms.
    """
    select: Callable[[Sequence[int]], list[float]]
    if isinstance(sample, ArraySample):
        away = sample.ordered - sample.ordered[(sample.n - 1) // 2]
        away -= away[sample.n // 2] / 2  # in two steps, as the median itself may fall between two floats
        above, below = away[away.searchsorted(0, "right") :], -away[: away.searchsorted(0)][::-1]
        select = partial(ranked_differences, np.log(above), np.log(below))
        return _median_score(select, len(above), len(below), sample.n), True
    away, counts = sample.tally.x - sample.median, sample.tally.counts
    start, stop = away.searchsorted(0), away.searchsorted(0, "right")
    upper, lower = Tally(away[stop:], counts[stop:]), Tally(-away[:start][::-1], counts[:start][::-1])
    exact = max(len(upper), len(lower)) <= QUANTILES
    return _median_score(partial(_ranked_in_tallies, upper, lower), upper.n, lower.n, sample.n), exact


def _median_score(select: Callable[[Sequence[int]], list[float]], above: int, below: int, n: int) -> float:
    # A value tied at the median scores -1 with each value below, +1 with each above, and 0 with itself;
    # its pairs with the other ties are split evenly between -1 and +1.
    tied = n - above - below
    total, lowest = (above + tied) * (below + tied), tied * below + tied * (tied - 1) // 2
    middles = [(total - 1) // 2 - lowest, total // 2 - lowest]
    ranks = [rank for middle in middles for rank in (middle - tied, middle) if 0 <= rank < above * below]
    found = dict(zip(ranks, select(ranks), strict=True)) if ranks else {}

    def score(rank: int) -> float:
        return math.tanh(found[rank] / 2) if rank in found else -1.0 if rank < 0 else 1.0

    # The zeros stand somewhere among the other scores, and push those above them up by `tied` ranks.
    return sum(min(max(score(middle - tied), 0.0), score(middle)) for middle in middles) / 2


def _ranked_in_tallies(upper: Tally, lower: Tally, ranks: Sequence[int]) -> list[float]:
    shares = [(rank + 0.5) / (upper.n * lower.n) for rank in ranks]
    if min(len(upper), len(lower)) > QUANTILES:  # equal weights need no sort
        a, b = np.log(_thinned(upper).x), np.log(_thinned(lower).x)
        return ranked_differences(a, b, [min(int(share * QUANTILES**2), QUANTILES**2 - 1) for share in shares])
    upper, lower = _thinned(upper), _thinned(lower)
    differences = (np.log(upper.x)[:, None] - np.log(lower.x)).ravel()
    order = differences.argsort()
    weights = (upper.counts[:, None] * lower.counts.astype(np.float64)).ravel()[order].cumsum()
    return list(differences[order[weights.searchsorted(np.multiply(shares, weights[-1]))]].tolist())


def _thinned(side: Tally) -> Tally:
    if len(side) <= QUANTILES:
        return side
    ranks = ((np.arange(QUANTILES) + 0.5) * (side.n / QUANTILES)).astype(np.int64)
    return Tally(side.ranked(ranks), np.ones(QUANTILES, dtype=np.int64))

"""Ranks among all the differences between two sorted arrays, found without listing them."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from amiss.rules.passes import neighbours
from amiss.tally import Floats, Ints

# Listing this many differences costs no more than one round of narrowing.
_LISTED = 2**15
_GOLDEN = (math.sqrt(5) - 1) / 2
# The bracket's half width, in roots of the sample's size. It was the quickest on normal, skewed and rounded data.
_MARGIN = 0.25


def ranked_differences(a: Floats, b: Floats, ranks: Sequence[int]) -> list[float]:
    """The values at these 0-based ranks among all `a[i] - b[j]`, for ascending `a` and `b`.

    Each row of the table of differences is sorted, so the candidates in it are a range of columns. A
    sample of the candidates brackets the ranks, and counting narrows every range, until few are left. The
    sample decides only how soon that is. See Johnson and Mizoguchi (1978), SIAM J. Computing 7, 147-153.

    >>> ranked_differences(np.array([5.0, 9.0]), np.array([1.0, 2.0]), [0, 3])
    [3.0, 8.0]
    """
    wanted = sorted(set(ranks))
    if len(a) * len(b) <= _LISTED:
        found = _pick((a[:, None] - b).ravel(), wanted)
    else:
        found = _narrow(a, -b[::-1], np.zeros(len(a), dtype=np.int64), np.full(len(a), len(b)), wanted)
    return [found[wanted.index(rank)] for rank in ranks]


def _pick(values: Floats, ranks: list[int]) -> list[float]:
    if ranks[-1] - ranks[0] > 1:
        return list(np.partition(values, ranks)[ranks].tolist())
    return neighbours(values, [(ranks[0], ranks[-1])])[: len(ranks)]


def _narrow(a: Floats, b: Floats, starts: Ints, stops: Ints, ranks: list[int]) -> list[float]:
    """Find ascending ranks among all `a[i] + b[j]`, known to lie in the columns from `starts` to `stops`."""
    if not ranks:
        return []
    widths, passed = stops - starts, int(starts.sum())
    ends = np.cumsum(widths)
    left = int(ends[-1])
    if left <= max(_LISTED, 6 * len(a)):
        columns = np.arange(left) + np.repeat(stops - ends, widths)
        return _pick(np.repeat(a, widths) + b[columns], [rank - passed for rank in ranks])

    guide = _guide(a, b, starts, widths, ends)
    aim = ranks[-1] if ranks[-1] - ranks[0] < left // 100 else ranks[0]  # ranks far apart are found one by one
    margin = _MARGIN * math.sqrt(len(guide))
    low = guide.item(max(math.floor((ranks[0] - passed) / left * len(guide) - margin), 0))
    high = guide.item(min(math.ceil((aim - passed) / left * len(guide) + margin), len(guide) - 1))
    under, through = _count_below(a, b, low), _count_below(a, b, np.nextafter(high, np.inf))
    first, last = int(under.sum()), int(through.sum())
    if low < high and last - first > left // 2:  # ties fill the bracket: cut at its lower end, which removes them
        high, through = low, _count_below(a, b, np.nextafter(low, np.inf))
        last = int(through.sum())
    inside = [rank for rank in ranks if first <= rank < last]
    return [
        *_narrow(a, b, starts, under, [rank for rank in ranks if rank < first]),
        *([low] * len(inside) if low == high else _narrow(a, b, under, through, inside)),
        *_narrow(a, b, through, stops, [rank for rank in ranks if rank >= last]),
    ]


def _guide(a: Floats, b: Floats, starts: Ints, widths: Ints, ends: Ints) -> Floats:
    """A sorted sample of the candidates. It lies on a lattice, which is far more even than chance."""
    size = min(max(len(a) // 4, 2**11), 2**16)
    steps = np.arange(size) + 0.5
    rows = ends.searchsorted((steps * (ends[-1] / size)).astype(np.int64), "right")
    turns = steps * _GOLDEN
    columns = starts[rows] + ((turns - np.floor(turns)) * widths[rows]).astype(np.int64)
    return np.asarray(np.sort(a[rows] + b[columns]))


def _count_below(a: Floats, b: Floats, limit: float) -> Ints:
    """For each row, how many of `a[i] + b` are below `limit`."""
    counts = b.searchsorted((limit - a)[::-1])[::-1]  # NumPy searches ascending keys faster
    # `limit - a` was rounded, so check each count against the sums themselves, and bisect the few that fail.
    padded = np.concatenate([[-np.inf], b, [np.inf]])
    wrong = np.flatnonzero((a + padded[counts] >= limit) | (a + padded[1:][counts] < limit))
    if len(wrong):
        rows, found = a[wrong], np.zeros(len(wrong), dtype=np.int64)
        for bit in reversed(range(len(b).bit_length())):
            found += (rows + padded.take(found + (1 << bit), mode="clip") < limit) << bit
        counts[wrong] = found
    return counts

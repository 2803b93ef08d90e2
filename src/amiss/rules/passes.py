"""Passes over a long array: in blocks that stay in the cache, on a few threads, and without sorting."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from amiss.tally import Floats, Mask

T = TypeVar("T")

# Long enough to hide the cost of a NumPy call, and at 2 MB short enough to be read again from the cache.
BLOCK = 2**18
# BLAS starts its own threads on a longer product than this, and they would compete with ours.
_ROW = 2**13
_ONES = np.ones(_ROW)
# A pass waits on memory, which more threads than this do not speed up.
_MOST_THREADS = 4


def threads() -> int:
    """How many threads a pass may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MOST_THREADS)


def side_by_side(work: Callable[[int], T], tasks: range) -> list[T]:
    """Run each task on a thread of its own. NumPy lets go of the interpreter while it works."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(len(tasks)) as pool:
        others = [pool.submit(work, task) for task in tasks[1:]]
        return [work(tasks[0]), *(other.result() for other in others)]


def in_blocks(work: Callable[[slice], T], length: int, size: int = BLOCK) -> list[T]:
    """Call `work` on each block of an array of this length, and return the answers in order."""
    blocks = [slice(start, start + size) for start in range(0, length, size)]
    if len(blocks) < 4:
        return [work(block) for block in blocks]
    share = -(-len(blocks) // threads())
    shares = side_by_side(lambda start: list(map(work, blocks[start : start + share])), range(0, len(blocks), share))
    return [answer for answers in shares for answer in answers]


def sums(x: Floats, origin: float = 0.0) -> tuple[float, float]:
    """The sum of `x - origin` and of its squares. An overflow gives infinity."""
    if len(x) <= _ROW:
        x = x - origin if origin else x
        return float(np.vdot(x, _ONES[: len(x)])), float(np.vdot(x, x))

    def add(block: slice) -> tuple[float, float]:
        part = x[block] - origin if origin else x[block]
        rows = part[: len(part) // _ROW * _ROW].reshape(-1, _ROW)
        total, squares = sums(part[rows.size :])
        with np.errstate(all="ignore"):
            return total + sum(np.vecdot(rows, _ONES).tolist()), squares + sum(np.vecdot(rows, rows).tolist())

    totals, squares = zip(*in_blocks(add, len(x)), strict=True)
    return sum(totals), sum(squares)


def outside(x: Floats, lower: float, upper: float) -> Mask:
    """Mark the values below `lower` or above `upper`."""
    if len(x) <= BLOCK:
        return (x < lower) | (x > upper)
    mask = np.empty(len(x), dtype=bool)
    in_blocks(lambda block: np.logical_or(x[block] < lower, x[block] > upper, out=mask[block]), len(x))
    return mask


def _bracket(guide: Floats, first: float, last: float) -> tuple[float, float]:
    """From a sorted random sample, two values that very likely enclose the quantiles `first` to `last`."""
    size = len(guide)
    margin = 3.5 * math.sqrt(size * max(first * (1 - first), last * (1 - last))) + 2  # standard errors of a rank
    low, high = math.floor(first * size - margin), math.ceil(last * size + margin)
    return float(guide[low]) if low >= 0 else -math.inf, float(guide[high]) if high < size else math.inf


def select(x: Floats, pairs: Sequence[tuple[int, int]], guide: Floats, centre: float | None = None) -> list[float]:
    """The values at these pairs of neighbouring ranks, of `x` or of its distances from `centre`.

    `guide`, a sorted random sample of those, brackets each pair. One pass counts what lies below each
    bracket and keeps what lies inside, so that only about one value in a hundred has to be partitioned.
    """
    brackets = [_bracket(guide, first / len(x), last / len(x)) for first, last in pairs]

    def measured(part: Floats) -> Floats:
        if centre is None:
            return part
        distances = part - centre
        return np.abs(distances, out=distances)

    def sift(block: slice) -> list[tuple[int, int, Floats]]:
        part, found = measured(x[block]), []
        for low, high in brackets:
            under, within = part < low, part <= high
            kept = part[:0] if low == high else part.compress(under ^ within)  # a pile of ties needs only counting
            below = int(np.count_nonzero(under))
            found.append((below, int(np.count_nonzero(within)) - below if low == high else len(kept), kept))
        return found

    values: list[float] = []
    for (first, last), (low, high), *found in zip(pairs, brackets, *in_blocks(sift, len(x)), strict=True):
        below, inside, kept = zip(*found, strict=True)
        if not sum(below) <= first <= last < sum(below) + sum(inside):  # the guide misled
            values += neighbours(measured(x).copy(), [(first, last)])
        elif low == high:
            values += [low, low]
        else:
            values += neighbours(np.concatenate(kept), [(first - sum(below), last - sum(below))])
    return values


def neighbours(x: Floats, pairs: Sequence[tuple[int, int]]) -> list[float]:
    """The values at ascending pairs of equal or adjacent ranks. This reorders `x`.

    NumPy partitions far quicker at one rank at a time than at several.
    """
    values, done = [], 0
    for first, last in pairs:
        x[done:].partition(first - done)
        values += [x.item(first), x.item(first if last == first else last + x[last:].argmin())]
        done = first
    return values

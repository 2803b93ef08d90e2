"""Count the repeats in an array, and find given values in it, quickly even when it is long."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from amiss.rules.passes import BLOCK, in_blocks, side_by_side, threads
from amiss.tally import Ints, Mask

# Up to this many comparisons of a block are quicker than looking each value up in a table.
_COMPARED = 12
# Knuth's multiplier: 2**64 over the golden ratio.
_SCATTER = np.uint64(0x9E3779B97F4A7C15)


class Repeats(NamedTuple):
    """The finite values that occur more than once, ascending, with their counts; and how many others there are.

    `ordered` holds every value in order, if counting happened to leave such an array.
    """

    values: NDArray[Any]
    counts: Ints
    singles: int
    infinite: int
    ordered: NDArray[Any] | None = None


def repeats(x: NDArray[Any]) -> Repeats:
    """Count an array, in which NaN is missing.

    >>> repeats(np.array([5, 3, 5, 4]))[:3]
    (array([5]), array([2]), 2)
    """
    if len(x) < 4 * BLOCK:
        return _of_sorted(np.sort(x))
    probe = x[:: len(x) // 2**14]
    if len(np.unique(probe)) < len(probe) // 4:
        return _block_by_block(x, narrow=_narrowed(probe) is not None)
    # Cut the values into ranges, so that each thread sorts one. No value may lie in two of them.
    cuts = np.unique(np.sort(probe)[len(probe) * np.arange(1, threads()) // threads()])
    edges = [None, *cuts[cuts == cuts], None]
    parts = side_by_side(lambda i: _of_sorted(_sorted_range(x, edges[i], edges[i + 1])), range(len(edges) - 1))
    values, counts, singles, infinite, _ = zip(*parts, strict=True)
    return Repeats(np.concatenate(values), np.concatenate(counts), sum(singles), sum(infinite))


def _sorted_range(x: NDArray[Any], low: Any, high: Any) -> NDArray[Any]:
    """The values from `low` up to but not including `high`, sorted. None is no limit."""
    found, size = np.empty_like(x), 0  # the pages that stay unused cost nothing
    for start in range(0, len(x), BLOCK):
        part = x[start : start + BLOCK]
        keep = part == part if low is None else part >= low
        places = np.flatnonzero(keep if high is None else keep & (part < high))
        part.take(places, out=found[size : size + len(places)], mode="clip")
        size += len(places)
    found[:size].sort()
    return found[:size]


def _finite_part(ordered: NDArray[Any]) -> tuple[slice, list[slice]]:
    """Where a sorted array holds finite values, and where infinite ones."""
    if ordered.dtype.kind != "f" or not len(ordered) or -np.inf < ordered[0] <= ordered[-1] < np.inf:
        return slice(None), []
    start, end = ordered.searchsorted([-np.inf, np.inf], "right")
    stop = ordered.searchsorted(np.inf)
    return slice(start, stop), [slice(start), slice(stop, end)]


def _of_sorted(ordered: NDArray[Any]) -> Repeats:
    finite, infinite = _finite_part(ordered)
    values = ordered[finite]
    same = np.zeros(len(values) + 1, dtype=bool)
    np.equal(values[1:], values[:-1], out=same[1:-1])
    edges = (same[1:] != same[:-1]).nonzero()[0]  # the first and the last place of each run
    counts = edges[1::2] - edges[::2] + 1
    singles = len(values) - int(counts.sum())
    return Repeats(values[edges[::2]], counts, singles, sum(len(ordered[ends]) for ends in infinite), values)


def _block_by_block(x: NDArray[Any], *, narrow: bool) -> Repeats:
    """With few distinct values, each block shrinks to a short list while it is in the cache."""

    def count(block: slice) -> tuple[NDArray[Any], Ints]:
        part = _narrowed(x[block]) if narrow else None
        part = x[block].copy() if part is None else part
        part.sort()
        if part[-1] != part[-1]:
            part = part[: part.searchsorted(np.nan)]
        lasts = np.append((part[1:] != part[:-1]).nonzero()[0], len(part) - 1)[: len(part)]
        return part[lasts].astype(x.dtype), np.diff(lasts, prepend=-1)

    blocks = in_blocks(count, len(x))
    values, places = np.unique(np.concatenate([values for values, _ in blocks]), return_inverse=True)
    counts = np.bincount(places, np.concatenate([counts for _, counts in blocks])).astype(np.int64)
    finite, infinite = _finite_part(values)
    repeated = counts[finite] > 1
    ends = sum(int(counts[ends].sum()) for ends in infinite)
    return Repeats(values[finite][repeated], counts[finite][repeated], int((~repeated).sum()), ends, values)


def _narrowed(x: NDArray[Any]) -> NDArray[Any] | None:
    """A copy in 32 bits, if they hold every value exactly. It sorts faster; 16 bits would too, but on few CPUs."""
    if x.dtype.kind == "O":
        return None
    with np.errstate(invalid="ignore"):
        narrow: NDArray[Any] = x.astype(np.int32)
    return narrow if (narrow == x).all() else None


def among(x: NDArray[Any], values: NDArray[Any], ordered: NDArray[Any] | None = None) -> Mask:
    """Mark the places of `x` that hold one of these ascending values. `ordered` is as in `Repeats`."""
    firsts = lasts = values
    if ordered is not None and len(values) > 2:  # common values are often neighbours, which one range covers
        apart = ordered.searchsorted(values[:-1], "right") < ordered.searchsorted(values[1:])
        firsts, lasts = values[np.concatenate([[True], apart])], values[np.concatenate([apart, [True]])]
    if len(firsts) > _COMPARED and x.dtype.kind == "O":
        return np.isin(x, values)
    mask = np.zeros(len(x), dtype=bool)
    while len(firsts) > _COMPARED:
        firsts = lasts = values = _look_up(x, values, mask)

    def compare(block: slice) -> None:
        part, found = x[block], mask[block]
        for first, last in zip(firsts.tolist(), lasts.tolist(), strict=True):
            found |= part == first if first == last else (part >= first) & (part <= last)

    if len(firsts):
        in_blocks(compare, len(x))
    return mask


def _look_up(x: NDArray[Any], values: NDArray[Any], mask: Mask) -> NDArray[Any]:
    """Mark the values that win a slot in a hash table, and return those that lost theirs."""
    bits = max(len(values).bit_length() + 4, 12)

    def slots(part: NDArray[Any]) -> Ints:
        keys = (part + 0.0).view(np.uint64) if part.dtype.kind == "f" else part.astype(np.uint64)  # -0.0 becomes 0.0
        keys *= _SCATTER
        keys >>= np.uint64(64 - bits)
        return keys.view(np.int64)

    def mark(block: slice) -> None:
        mask[block] |= table.take(slots(x[block]), mode="wrap") == x[block]

    table = np.full(2**bits, values[0], dtype=x.dtype)
    table[slots(values)] = values
    in_blocks(mark, len(x), BLOCK // 4)
    return np.asarray(values[table[slots(values)] != values])

"""What a near-unique column's tally keeps. Every engine follows this definition.

A column of up to `EXACT` distinct values is not condensed. Beyond that:

- the `TAIL` lowest and highest distinct values stay exact;
- so do the values that occur more often than the ceiling, which is the least count that leaves at most `REPEATED`;
- the rest share a bin when they lie in the same of `SLICES` equal parts of the rows, and have the same sign and
  magnitude. Slices serve quantiles; magnitudes keep long tails in detail and keep a bin from bridging a wide gap.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amiss.immutable import immutable
from amiss.tally import Floats, Ints, Mask, Tally, Type

EXACT = 20_000
TAIL = 2_000
REPEATED = 3_000
SLICES = 2_048
# Magnitudes to each factor of e: values in one bin differ by at most 6%.
MAGNITUDES = 16
# Numbers below about 1e-20 in size have one magnitude, that of zero.
LEAST_MAGNITUDE = -46 * MAGNITUDES
# A bin's mean is rounded to this many steps of its width, so that an engine's order of summing cannot show.
_STEPS = 4_096


@immutable(eq=False)
class Bins:
    """Folded values: each bin's least and greatest, their mean, its rows and its distinct values."""

    low: NDArray[Any]
    high: NDArray[Any]
    mean: Floats
    rows: Ints
    distinct: Ints


@immutable(eq=False)
class Counted:
    """Ascending distinct values. Few of a near-unique column's repeat, so only those have a count.

    `at` are the positions of the values that repeat, and `extra` is their rows beyond the first.
    """

    values: NDArray[Any]
    at: Ints
    extra: Ints

    @classmethod
    def of_sorted(cls, ascending: NDArray[Any]) -> Counted:
        """Count a sorted array, which may be overwritten.

        >>> counted = Counted.of_sorted(np.array([-0.0, 0.0, 2.5]))
        >>> counted.values, counted.counts
        (array([0. , 2.5]), array([2, 1]))
        """
        new = np.ones(len(ascending) + 1, dtype=bool)
        np.not_equal(ascending[1:], ascending[:-1], out=new[1:-1])
        turns = np.flatnonzero(new[1:] != new[:-1])  # the first and last position of each run of equal values
        extra = turns[1::2] - turns[::2]
        values = ascending[new[:-1]] if len(extra) else ascending
        if (zero := int(np.searchsorted(values, 0))) < len(values):
            values[zero] += 0  # turns -0.0 into 0.0
        return cls(values, turns[::2] - (np.cumsum(extra) - extra), extra)

    @classmethod
    def of(cls, values: NDArray[Any], counts: Ints) -> Counted:
        at = np.flatnonzero(counts > 1)
        return cls(values, at, counts[at] - 1)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def counts(self) -> Ints:
        counts = np.ones(len(self), dtype=np.int64)
        counts[self.at] += self.extra
        return counts

    def between(self, start: int, stop: int) -> Counted:
        first, last = np.searchsorted(self.at, [start, stop])
        return Counted(self.values[start:stop], self.at[first:last] - start, self.extra[first:last])

    def only(self, positions: Ints) -> Counted:
        """The values at these ascending positions."""
        repeats = self._among(positions)
        return Counted(self.values[positions], np.searchsorted(positions, self.at[repeats]), self.extra[repeats])

    def without(self, positions: Ints) -> Counted:
        """All but the values at these ascending positions."""
        if not len(positions):
            return self
        kept = ~self._among(positions)
        at = self.at[kept]
        return Counted(np.delete(self.values, positions), at - np.searchsorted(positions, at), self.extra[kept])

    def _among(self, positions: Ints) -> Mask:
        chosen = np.zeros(len(self), dtype=bool)
        chosen[positions] = True
        return chosen[self.at]

    def reaching(self, rows: Ints) -> Ints:
        """The positions of the values with which the running total first reaches these numbers of rows."""
        running = np.append(0, np.cumsum(self.extra))
        after = np.searchsorted(self.at + 1 + running[1:], rows)
        return np.asarray(np.clip(rows - 1 - running[after], 0, np.append(self.at, len(self))[after]))


def ceiling_of(counts: Ints, values: Ints | None = None) -> int:
    """The least count that at most `REPEATED` values exceed. `values` says how many values have each count.

    >>> ceiling_of(np.array([1, 2, 9]), np.array([50_000, 4_000, 10]))
    2
    """
    if values is None:
        repeats = counts[counts > 1]
        return int(np.sort(repeats)[-REPEATED - 1]) if len(repeats) > REPEATED else 1
    order = np.argsort(-counts)
    beyond = counts[order][np.cumsum(values[order]) > REPEATED]
    return int(beyond[0]) if len(beyond) else 1


def condense(counted: Counted, type: Type) -> Tally:
    """Tally counted numbers, condensed if there are too many.

    >>> tally = condense(Counted.of_sorted(np.arange(50_000.0)), "number")
    >>> len(tally) < 7_000, tally.distinct, round(tally.mean, 2)
    (True, 50000, 24999.5)
    """
    size = len(counted)
    if size <= EXACT:
        return Tally(counted.values, counted.counts, type)
    ceiling = ceiling_of(counted.extra + 1)
    lowest, inner, highest = (counted.between(*ends) for ends in [(0, TAIL), (TAIL, size - TAIL), (size - TAIL, size)])
    heavy = inner.at[inner.extra >= ceiling]
    body = inner.without(heavy)
    before, after = (int(tail.counts.sum(where=tail.counts <= ceiling)) for tail in (lowest, highest))
    total = before + len(body) + int(body.extra.sum()) + after
    # Slice s starts at the value with which the running rows, times SLICES, reach s * total.
    slices = body.reaching(-(-np.arange(SLICES + 1) * total // SLICES) - before)
    magnitudes = np.searchsorted(body.values, magnitude_edges(body.values[0], body.values[-1]))
    return assemble([lowest, inner.only(heavy), highest], fold(body, np.append(slices, magnitudes)), ceiling, type)


def magnitude_edges(low: Any, high: Any) -> NDArray[Any]:
    """The ascending numbers at which a new sign or magnitude begins, between two values and in their type."""
    largest = min(max(abs(float(low)), abs(float(high)), 1.0), np.finfo(np.float64).max)
    steps = np.exp(np.arange(LEAST_MAGNITUDE, np.floor(np.log(largest) * MAGNITUDES) + 1) / MAGNITUDES)
    edges = np.concatenate([np.nextafter(-steps[::-1], 0), steps])
    edges = edges[(edges > low) & (edges <= high)]
    return np.asarray(np.ceil(edges).astype(np.int64) if isinstance(low, np.integer) else edges)


def fold(counted: Counted, starts: Ints) -> Bins:
    """Fold values into bins that begin at these positions."""
    values, starts = counted.values, np.unique(np.append(starts, 0))
    starts = starts[starts < len(values)]
    distinct = np.diff(starts, append=len(values))
    home = np.repeat(np.arange(len(starts)), np.diff(np.searchsorted(counted.at, starts), append=len(counted.at)))
    rows = distinct + np.bincount(home, counted.extra, len(starts)).astype(np.int64)
    with np.errstate(over="ignore"):  # a sum that overflows puts the mean at the bin's end
        sums = np.add.reduceat(values, starts, dtype=np.float64)
        sums += np.bincount(home, values[counted.at] * counted.extra.astype(np.float64), len(starts))
    low, high = values[starts], values[starts + distinct - 1]
    return Bins(low, high, np.clip(sums / rows, low, high), rows, distinct)


def assemble(exact: Sequence[Counted], bins: Bins, ceiling: int, type: Type) -> Tally:
    """Merge exact values and bins, each ascending, into one tally."""
    values = np.concatenate([part.values for part in exact])
    entries = _entries(bins)
    taken = values[np.searchsorted(values, entries).clip(max=len(values) - 1)] == entries
    entries[taken] = bins.low[taken]  # a folded value, so no exact entry has it
    merged = np.concatenate([values, entries])
    order = np.argsort(merged, kind="stable")
    counts = np.concatenate([*(part.counts for part in exact), bins.rows])
    folded = np.concatenate([np.zeros(len(values), dtype=np.int64), bins.distinct])
    return Tally(merged[order], counts[order], type, folded=folded[order], ceiling=ceiling)


def _entries(bins: Bins) -> NDArray[Any]:
    width = bins.high - bins.low
    share = np.divide(bins.mean - bins.low, width, out=np.zeros(len(width)), where=width > 0)
    offset = np.round(np.clip(share, 0, 1) * _STEPS) / _STEPS * width
    if bins.low.dtype.kind == "i":
        offset = np.round(offset).astype(np.int64)
    return np.asarray(np.minimum(bins.low + offset, bins.high))

"""What a near-unique column's tally keeps. Every engine follows this definition.

A column of up to `EXACT` distinct values is not condensed. Beyond that:

- the `TAIL` lowest and highest distinct values stay exact;
- so do the values that occur more often than the ceiling, which is the least count that leaves at most `REPEATED`;
- the rest share a bin when they lie in the same of `SLICES` equal parts of the rows, and have the same sign and
  magnitude. Slices serve quantiles; magnitudes keep long tails in detail and keep a bin from bridging a wide gap.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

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


@dataclass(frozen=True, eq=False)
class Bins:
    """Folded values: each bin's least and greatest, their mean, its rows and its distinct values."""

    low: NDArray[Any]
    high: NDArray[Any]
    mean: Floats
    rows: Ints
    distinct: Ints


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


def condense(values: NDArray[Any], counts: Ints, type: Type) -> Tally:
    """Tally ascending distinct numbers, condensed if there are too many.

    >>> tally = condense(np.arange(50_000.0), np.ones(50_000, dtype=np.int64), "number")
    >>> len(tally) < 7_000, tally.distinct, round(tally.mean, 2)
    (True, 50000, 24999.5)
    """
    if len(values) <= EXACT:
        return Tally(values, counts, type)
    ceiling = ceiling_of(counts)
    rare = counts <= ceiling
    total = int(counts.sum(where=rare))
    before = int(counts[:TAIL].sum(where=rare[:TAIL]))
    rare[:TAIL] = rare[-TAIL:] = False
    body, weights = values[rare], counts[rare]
    # Slice s starts at the first value at which the running rows, times SLICES, reach s * total.
    slices = np.searchsorted(np.cumsum(weights), -(-np.arange(SLICES + 1) * total // SLICES) - before)
    starts = np.concatenate([slices, np.searchsorted(body, magnitude_edges(body[0], body[-1]))])
    exact = np.flatnonzero(~rare)
    return assemble(values[exact], counts[exact], fold(body, weights, starts), ceiling, type)


def magnitude_edges(low: float, high: float) -> Floats:
    """The ascending numbers at which a new sign or magnitude begins, for values from `low` to `high`."""
    largest = min(max(abs(float(low)), abs(float(high)), 1.0), np.finfo(np.float64).max)
    steps = np.exp(np.arange(LEAST_MAGNITUDE, np.floor(np.log(largest) * MAGNITUDES) + 1) / MAGNITUDES)
    return np.concatenate([np.nextafter(-steps[::-1], 0), steps])


def fold(values: NDArray[Any], counts: Ints, starts: Ints) -> Bins:
    """Fold ascending values into bins that begin at these positions."""
    starts = np.unique(np.append(starts, 0))
    starts = starts[starts < len(values)]
    distinct = np.diff(starts, append=len(values))
    rows = np.add.reduceat(counts, starts)
    mean = np.add.reduceat(values * (counts / np.repeat(rows, distinct)), starts)
    return Bins(values[starts], values[starts + distinct - 1], mean, rows, distinct)


def assemble(values: NDArray[Any], counts: Ints, bins: Bins, ceiling: int, type: Type) -> Tally:
    """Merge exact values and bins, in any order, into one ascending tally."""
    entries = _entries(bins)
    taken: Mask = np.isin(entries, values)
    entries[taken] = bins.low[taken]  # a folded value, so no exact entry has it
    merged = np.concatenate([values, entries])
    order = np.argsort(merged)
    folded = np.concatenate([np.zeros(len(values), dtype=np.int64), bins.distinct])
    return Tally(merged[order], np.concatenate([counts, bins.rows])[order], type, folded=folded[order], ceiling=ceiling)


def _entries(bins: Bins) -> NDArray[Any]:
    width = bins.high - bins.low
    share = np.divide(bins.mean - bins.low, width, out=np.zeros(len(width)), where=width > 0)
    offset = np.round(np.clip(share, 0, 1) * _STEPS) / _STEPS * width
    if bins.low.dtype.kind == "i":
        offset = np.round(offset).astype(np.int64)
    return np.asarray(np.minimum(bins.low + offset, bins.high))

"""Put columns on one footing. Here a table is an array of shape (columns, rows), with NaN missing."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from amiss.immutable import immutable
from amiss.tally import Floats, Ints, Mask

# Standard scores stop here, so that their squares and products stay finite in float32.
FURTHEST = 1e15
# Columns are compared only within a block of neighbours, which keeps the work linear in their number.
BLOCK = 100


def blocks(columns: int) -> list[Ints]:
    """Split column positions into equal runs of at most `BLOCK`."""
    return np.array_split(np.arange(columns), -(-columns // BLOCK)) if columns else []


def in_name_order(names: Iterable[str]) -> list[str]:
    """Related columns tend to be named alike, so this puts them in one block, whatever their order in the table."""
    return sorted(names, key=lambda name: (name.casefold(), name))


def leading(marked: Mask) -> Ints:
    """How many cells of each row come before the first that is marked. It is far quicker than a count."""
    first = marked.argmax(axis=1)
    return np.asarray(np.where(marked[np.arange(len(marked)), first], first, marked.shape[1]))


def ranked(ordered: Floats, share: float, skipped: Ints | int = 0) -> Floats:
    """A quantile of each row of a sorted array whose NaNs come last, less the first few, without interpolation."""
    rest = leading(np.isnan(ordered)) - skipped
    places = np.minimum(skipped + np.rint(share * np.maximum(rest - 1, 0)).astype(np.int64), ordered.shape[1] - 1)
    return np.where(rest > 0, ordered[np.arange(len(ordered)), places], np.nan)


class Parallel:
    """A record of arrays that have one entry for each of the same things."""

    def take(self, places: Ints | Mask | slice) -> Self:
        """Keep only these entries."""
        return type(self)(*(part[places] for part in vars(self).values()))

    @classmethod
    def joined(cls, records: Iterable[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(record).values() for record in records), strict=True)))


@immutable(eq=False)
class Scales(Parallel):
    """Each column's median, spread and usual step between neighbouring values, after any logarithm.

    The spread is the mean distance from the median, with far values drawn in. Unlike the MAD it
    survives ties, and for normal data it equals the standard deviation.

    >>> scales = Scales.of(np.array([[10.0, 20.0, 30.0, 40.0, 50.0]]))
    >>> scales.standard(np.array([[30.0, 60.0]])).tolist()
    [[0.0, 2.0]]
    """

    logged: Mask
    centre: Floats
    spread: Floats
    step: Floats
    distinct: Ints

    @classmethod
    def of(cls, numbers: Floats, logged: Mask | None = None) -> Scales:
        logged = np.zeros(len(numbers), dtype=bool) if logged is None else logged
        with np.errstate(all="ignore"):
            ordered = np.sort(_logarithms(numbers, logged), axis=1)
            if (infinite := np.isinf(ordered)).any():
                ordered = np.sort(np.where(infinite, np.nan, ordered), axis=1)
            centre, present = np.nan_to_num(ranked(ordered, 0.5)), leading(np.isnan(ordered))
            steps = np.full_like(ordered, np.nan)
            np.subtract(ordered[:, 1:], ordered[:, :-1], out=steps[:, :-1])
            steps.sort(axis=1)
            step = np.nan_to_num(ranked(steps, 0.3, ties := leading(steps != 0)))
            distances = np.abs(np.subtract(ordered, centre[:, None], out=ordered), out=ordered)
            distances.sort(axis=1)
            usual = ranked(distances, 0.8, leading(distances != 0))
            distances /= usual[:, None]
            total = np.fmax(np.minimum(distances, 10, out=distances), 0, out=distances).sum(axis=1)
            spread = 1.25 * usual * (total / present)
        # Without the floor, a rare flag would outweigh every other column.
        spread = np.fmax(np.minimum(spread, np.finfo(float).max), 0.35 * step)
        spread = np.where(spread > 0, spread, np.maximum(np.abs(centre), 1))
        return cls(logged, centre, spread, step, present - ties)

    def standard(self, numbers: Floats, dtype: DTypeLike = np.float64) -> Floats:
        """Standard scores. A value with no logarithm counts as missing."""
        with np.errstate(all="ignore"):
            scores = _logarithms(numbers, self.logged) - self.centre[:, None]
            scores /= self.spread[:, None]
        return np.clip(scores, -FURTHEST, FURTHEST, out=scores).astype(dtype, copy=False)

    def original(self, scores: Floats) -> Floats:
        """The inverse of `standard`."""
        with np.errstate(over="ignore"):
            values = scores * self.spread[:, None] + self.centre[:, None]
            values[self.logged] = np.exp(values[self.logged])
        return values


def _logarithms(numbers: Floats, logged: Mask) -> Floats:
    if not logged.any():
        return numbers
    values = np.log(numbers) if logged.all() else np.log(numbers, out=numbers.copy(), where=logged[:, None])
    values[values == -np.inf] = np.nan
    return values


def loggable(numbers: Floats) -> Mask:
    """Which columns are positive, but for a stray cell or two in a hundred."""
    return np.asarray(np.count_nonzero(numbers <= 0, axis=1) < 0.02 * np.count_nonzero(numbers > 0, axis=1))

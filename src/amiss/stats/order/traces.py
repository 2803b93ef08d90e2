"""Every series of a table laid end to end, and the ways to look around a place in one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from amiss.immutable import immutable
from amiss.tally import Floats, Ints, Mask

# Stretches measured in full, of each kind. The cost of a table is then linear however rough it is.
MOST = 3_000
# Shares of a length that cover it evenly and are in step with no cycle.
SPREAD = np.arange(256) * 0.6180339887 % 1
# When things recur: in days, or in steps where the time is only a counter.
_CYCLES = {True: (1, 7, 30.44, 365.25), False: (7, 12, 24, 48)}


@immutable(eq=False)
class Stretches:
    """Places in `Traces`, ends included, with the `evidence` for the judge and the `facts` for a message."""

    first: Ints
    last: Ints
    evidence: Mapping[str, Floats] = field(default_factory=dict)
    facts: Mapping[str, NDArray[Any]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.first)

    def take(self, chosen: Mask | Ints) -> Stretches:
        evidence, facts = ({name: each[chosen] for name, each in part.items()} for part in (self.evidence, self.facts))
        return Stretches(self.first[chosen], self.last[chosen], evidence, facts)


NONE = Stretches(np.empty(0, dtype=np.int64), np.empty(0, dtype=np.int64))


@immutable(eq=False)
class Traces:
    """A trace is one column's values in one series, in order, with its blanks left out.

    Attributes
    ----------
    y, cell
        Each value, and its column's number times the number of rows, plus its row.
    clock, heads
        Each row's time, in days if `dated`, and the first row of each series.
    bearings
        The numbers of the columns that go round a circle of 360.
    """

    y: Floats
    cell: Ints
    clock: Floats
    heads: Ints
    dated: bool
    bearings: tuple[int, ...] = ()

    @classmethod
    def of(cls, columns: Floats, clock: Floats, heads: Ints, *, dated: bool) -> Traces:
        """`columns` has one line for each column, in which NaN is a blank."""
        y = columns.ravel()
        whole = cls(y, np.arange(len(y)), clock, heads, dated)
        return whole if (known := np.abs(y) < 1e150).all() else whole.take(known)  # beyond it, squares overflow

    def take(self, kept: Mask) -> Traces:
        return replace(self, y=self.y[kept], cell=self.cell[kept])

    def without(self, found: Stretches) -> Traces:
        if not len(found):
            return self
        kept = np.ones(len(self.y), dtype=bool)
        kept[spanned(found.first, found.last)] = False
        return self.take(kept)

    @cached_property
    def edges(self) -> Ints:
        """Where each trace starts, and where the last ends."""
        rows = len(self.clock)
        columns = np.arange(self.cell[-1] // rows + 1)[:, None]
        return np.unique(np.append(np.searchsorted(self.cell, (columns * rows + self.heads).ravel()), len(self.y)))

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.edges)

    def trace(self, at: Ints) -> Ints:
        return np.searchsorted(self.edges, at, side="right") - 1

    def row(self, at: Ints) -> Ints:
        return self.cell[at] % len(self.clock)

    def column(self, at: Ints) -> Ints:
        return self.cell[at] // len(self.clock)

    @cached_property
    def steps(self) -> Floats:
        """Each value less the one before it: 0 at the start of a trace."""
        steps = self._differences(self.y, 1)
        for column in self.bearings:
            own = slice(*np.searchsorted(self.cell, np.array([column, column + 1]) * len(self.clock)))
            steps[own] -= 360 * np.rint(steps[own] / 360) * (np.abs(steps[own]) < 360)
        return steps

    @cached_property
    def bends(self) -> Floats:
        """The size of each step less the one before it."""
        bends = self._differences(self.steps, 2)
        return np.abs(bends, out=bends)

    def _differences(self, values: Floats, undefined: int) -> Floats:
        result = np.empty_like(values)
        np.subtract(values[1:], values[:-1], out=result[1:])
        result[np.minimum(self.edges[:-1, None] + np.arange(undefined), len(values) - 1)] = 0
        return result

    def around(self, values: Floats, at: Ints, offsets: ArrayLike) -> Floats:
        """One line for each place, with the values at these offsets, and NaN outside the trace."""
        return windows(values, self.edges, self.trace(at), at[:, None] + np.asarray(offsets))

    def beside(self, values: Floats, first: Ints, last: Ints, reach: int) -> Floats:
        """The values just before and just after each stretch."""
        near = np.arange(1, reach + 1)
        places = np.hstack([first[:, None] - near, last[:, None] + near])
        return windows(values, self.edges, self.trace(first), places)

    def usual(self, values: Floats, first: Ints, last: Ints, reach: int, *shares: float) -> Floats:
        """Quantiles of the sizes of steps or bends beside each stretch, and never less than a small step."""
        sizes = quantiles(np.abs(self.beside(values, first, last, reach)), *shares)
        return np.fmax(sizes, self.least_step[self.trace(first)])

    @cached_property
    def sampled(self) -> Ints:
        """For each trace, places spread over it."""
        shares = SPREAD[: 2 * len(self.y) // len(self.sizes)]
        return np.asarray(self.edges[1:, None] - 1 - (shares * (self.sizes[:, None] - 1)).astype(np.int64))

    @cached_property
    def levels(self) -> Floats:
        """The values that 2%, 10%, 90% and 98% of each trace lie under."""
        return quantiles(self.y[self.sampled], 0.02, 0.1, 0.9, 0.98)

    @cached_property
    def grid(self) -> Floats:
        """The decimal step to which most of each trace is rounded, or else the precision of a 32-bit float."""
        y = np.abs(self.y[self.sampled[:, :64]])
        y[(self.steps[self.sampled[:, :64]] == 0) | (y == 0)] = np.nan  # a long rest would outvote the readings
        largest = np.nan_to_num(np.fmax.reduce(y, axis=1))
        grid = largest * 2e-7 + 1e-300
        for step in 10.0 ** np.arange(-6, 4):
            fits = 4 * off_grid(y, step).sum(axis=1) < np.isfinite(y).sum(axis=1)
            grid = np.where(fits & (step <= largest) & (step > 1e-13 * largest), step, grid)
        return np.asarray(grid)

    @cached_property
    def least_step(self) -> Floats:
        """A small step for each trace, which stands in for its noise where it rests."""
        steps = np.abs(self.steps[self.sampled])
        small = quantiles(np.where(steps > 0, steps, np.nan), 0.25)[0]
        return np.where(np.isnan(small), np.inf, np.maximum(small, self.grid))

    @cached_property
    def large_bend(self) -> Floats:
        return np.asarray(np.maximum(quantiles(self.bends[self.sampled], 0.85)[0], self.least_step))

    @cached_property
    def tick(self) -> Floats:
        """The usual time between readings."""
        at = self.sampled[:, :15]
        return np.asarray(np.abs(np.median(self.clock[self.row(at)] - self.clock[self.row(at - 1)], axis=1)) + 1e-12)

    def gap(self, at: Ints) -> Floats:
        """The time since the reading before, in ticks and at least 1."""
        return np.maximum((self.clock[self.row(at)] - self.clock[self.row(at - 1)]) / self.tick[self.trace(at)], 1)

    def slowness(self, at: Ints) -> Floats:
        """0 for readings an hour apart or less, 3 for days (and counters), 7 for months and 9 for years."""
        return log_over(self.tick[self.trace(at)] if self.dated else np.ones(len(at)), 1 / 24).round(1)

    @cached_property
    def rises(self) -> Ints:
        return np.add.reduceat(self.steps > 0, self.edges[:-1], dtype=np.int64)

    @cached_property
    def falls(self) -> Ints:
        return np.add.reduceat(self.steps < 0, self.edges[:-1], dtype=np.int64)

    @cached_property
    def is_total(self) -> Mask:
        """Which traces hardly ever fall, as a running total."""
        if ((self.steps[self.sampled[:, :64]] < 0).mean(axis=1) > 0.2).all():  # spares two passes over every cell
            return np.zeros(len(self.sizes), dtype=bool)
        return np.asarray(self.rises >= 20 * np.maximum(self.falls, 1))

    def restarts(self, at: Ints) -> Mask:
        """Where a running total starts again from near 0 with a new day, or as it has done at other times."""
        if not self.is_total.any():
            return np.zeros(len(at), dtype=bool)
        trace, days = self.trace(at), (np.floor(self.clock[self.row(at - back)] + 1e-6) for back in (0, 2))
        is_due = (np.not_equal(*days) & (self.slowness(at) < 2)) | (self.falls[trace] > 2)
        return np.asarray(self.is_total[trace] & is_due & (self.y[at] < 0.3 * self.y[at - 1]))

    def echoes(self, at: Ints) -> Ints:
        """For each place and cycle, the places one and two cycles earlier and later, or -1."""
        trace, row = self.trace(at), self.row(at)
        tick, cycles = self.tick[trace, None, None], np.array(_CYCLES[self.dated])[:, None]
        lags = cycles * (1 if self.dated else tick) * np.array([-2, -1, 1, 2])
        wanted = self.clock[row, None, None] + lags
        low, high = (
            np.broadcast_to(end[:, None, None], wanted.shape) for end in (self.edges[trace], self.edges[trace + 1] - 1)
        )
        for _ in range(int(self.sizes[trace].max(initial=1)).bit_length()):
            middle = (low + high) // 2
            early = self.clock[self.row(middle)] < wanted - tick / 2
            low, high = np.where(early, np.minimum(middle + 1, high), low), np.where(early, high, middle)
        return np.where((np.abs(self.clock[self.row(low)] - wanted) <= tick) & (np.abs(lags) > 2.5 * tick), low, -1)

    def fellows(self, at: Ints, among: Ints) -> tuple[Floats, Floats]:
        """The shares of the other series, and of the other columns, that have one of `among` at the same time."""
        both = np.concatenate([at, among])
        rows, columns = self.row(both), self.column(both)
        moments = np.unique(self.clock[rows], return_inverse=True)[1] + columns * len(both)
        shares = []
        for keys, others in (moments, len(self.heads) - 1), (rows, int(self.cell[-1]) // len(self.clock)):
            known = np.sort(keys[len(at) :])
            same = np.searchsorted(known, keys[: len(at)], side="right") - np.searchsorted(known, keys[: len(at)])
            shares.append((same - np.isin(at, among)) / max(others, 1))
        return shares[0], shares[1]

    def company(self, at: Ints, sizes: Floats, least: Floats, among: Ints | None = None) -> Ints:
        """How many of `among` in each place's own trace have a size of at least `least`."""
        ranks = np.sort(sizes)
        keys = np.sort(self.trace(at if among is None else among) * (len(ranks) + 1) + np.searchsorted(ranks, sizes))
        base = self.trace(at) * (len(ranks) + 1)
        return np.searchsorted(keys, base + len(ranks) + 1) - np.searchsorted(
            keys, base + np.searchsorted(ranks, least)
        )

    def blocks(self, size: int) -> Ints:
        """The starts of blocks of about this size, none of which crosses from one trace to the next."""
        counts = np.maximum(self.sizes // size, 1)
        return np.repeat(self.edges[:-1], counts) + size * spanned(np.zeros_like(counts), counts - 1)


def windows(values: NDArray[Any], edges: Ints, trace: Ints, places: Ints) -> Floats:
    inside = (places >= edges[trace, None]) & (places < edges[trace + 1, None])
    return np.where(inside, values.take(places, mode="clip"), np.nan)


def quantiles(lines: Floats, *shares: float) -> Floats:
    """For each share, the value of that rank in each line, NaN left out.

    >>> quantiles(np.array([[3, np.nan, 1, 2]]), 0, 0.5, 1).ravel().tolist()
    [1.0, 2.0, 3.0]
    """
    ranks = np.multiply.outer(shares, np.maximum((lines == lines).sum(axis=1) - 1, 0)).astype(np.int64)
    return np.asarray(np.sort(lines, axis=1)[np.arange(len(lines)), ranks])


def means(lines: NDArray[Any]) -> Floats:
    """The mean along the last axis, NaN left out, and 0 where there is nothing else."""
    return np.asarray(np.nansum(lines, axis=-1) / np.maximum((lines == lines).sum(axis=-1), 1))


def log_over(size: ArrayLike, usual: ArrayLike) -> Floats:
    """The logarithm of a ratio, held between 0 and 12. It is 0 where either side is unknown."""
    return np.asarray(np.clip(np.nan_to_num(np.log(np.divide(size, usual))), 0, 12))


def off_grid(y: Floats, step: float | Floats) -> Mask:
    steps = np.abs(y / step)
    return np.asarray(np.abs(steps - np.rint(steps)) > np.minimum(0.02, 2e-7 * steps))


def runs(mask: Mask, least: int) -> tuple[Ints, Ints]:
    """The first and last places of each run of at least this many.

    >>> [part.tolist() for part in runs(np.array([True, True, False, True]), 2)]
    [[0], [1]]
    """
    long = mask[least - 1 :].copy()
    for shift in range(least - 1):
        long &= mask[shift : shift + len(long)]
    turns = np.flatnonzero(np.diff(long, prepend=False, append=False))
    return turns[::2], turns[1::2] + least - 2


def spanned(first: Ints, last: Ints) -> Ints:
    """Every place in these stretches."""
    lengths = last - first + 1
    return np.asarray(np.arange(lengths.sum()) + np.repeat(first - np.cumsum(lengths) + lengths, lengths))


def best(scores: Floats, least: float, most: int = MOST) -> Ints:
    """Where the highest scores above `least` are, ascending."""
    at = np.flatnonzero(scores > least)
    return at if len(at) <= most else np.sort(at[np.argpartition(scores[at], -most)[-most:]])


def apart(first: Ints, last: Ints, scores: Floats) -> Ints:
    """The best-scoring of each cluster of overlapping stretches, in order."""
    order = np.argsort(first, kind="stable")
    cluster = np.cumsum(first[order] > np.append(-1, np.maximum.accumulate(last[order])[:-1])[: len(order)])
    ranked = np.lexsort((-scores[order], cluster))
    return order[ranked[np.diff(cluster[ranked], prepend=-1) > 0]]

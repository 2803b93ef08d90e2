"""Tally a column batch by batch, in bounded memory.

A counter counts exactly until it runs out of room. It then turns to a `CountSketch`, and needs a second pass.
"""

from __future__ import annotations

from collections.abc import Callable, Sized
from typing import Any, Generic, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from amiss.engines import column_counts, condensed
from amiss.engines.condensed import Bins, Counted
from amiss.engines.streaming.count_sketch import CountSketch, Shortlist
from amiss.immutable import immutable
from amiss.tally import Ints, Tally, Type

_Counted = TypeVar("_Counted", bound=Sized)

# What all columns may hold between them: about 100 MB of exact counts, and 400 MB of hashed counters.
ENTRIES = 6_000_000
COUNTERS = 100_000_000
_MOST_COUNTERS = 2**23
_NEIGHBOURS = 20


@immutable
class Allowance:
    """One column's share of memory: distinct values to count exactly, and hashed counters."""

    entries: int
    counters: int

    @classmethod
    def among(cls, columns: int) -> Allowance:
        counters = 2 ** (max(COUNTERS // columns, 2**12).bit_length() - 1)
        return cls(max(ENTRIES // columns, condensed.EXACT), min(counters, _MOST_COUNTERS))


class _Heap(Generic[_Counted]):
    """Counts from many batches, merged only when they have doubled, so that merging costs linear time."""

    def __init__(self, merge: Callable[[list[_Counted]], _Counted]) -> None:
        self._merge = merge
        self._parts: list[_Counted] = []
        self._waiting = self.merged_size = 0

    def add(self, part: _Counted) -> None:
        self._parts.append(part)
        self._waiting += len(part)
        if self._waiting > max(self.merged_size, condensed.EXACT):
            self.merged()

    def merged(self) -> _Counted:
        if len(self._parts) > 1:
            self._parts = [self._merge(self._parts)]
        self._waiting, self.merged_size = 0, len(self._parts[0])
        return self._parts[0]


def _merge_numbers(parts: list[Counted]) -> Counted:
    values = np.concatenate([part.values for part in parts])
    order = np.argsort(values)
    counts = np.concatenate([part.counts for part in parts])[order]
    distinct = Counted.of_sorted(values[order])
    lengths = distinct.counts
    return Counted.of(distinct.values, np.add.reduceat(counts, np.cumsum(lengths) - lengths))


def _merge_text(parts: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(parts).group_by("value").agg(pl.col("rows").sum())


class NumberCounter:
    """Counts numbers, dates and the like."""

    def __init__(self, type: Type, room: Allowance) -> None:
        self._type, self._room = type, room
        self._exact, self._sampled = _Heap(_merge_numbers), _Heap(_merge_numbers)
        self._sketch: CountSketch | None = None
        self._shortlist: Shortlist | None = None

    def add(self, column: pl.Series) -> None:
        values = column_counts.numbers(column)
        if self._sketch is not None:
            self._sketch.add(values + 0)  # -0.0 must hash as 0.0
            if len(outer := values[(values <= self._low) | (values >= self._high)]):
                self._keep_tails(_merge_numbers([*self._tails, Counted.of_sorted(np.sort(outer))]))
            return
        self._exact.add(Counted.of_sorted(np.sort(values)))
        if self._exact.merged_size > self._room.entries:
            counted, self._exact = self._exact.merged(), _Heap(_merge_numbers)
            self._sketch = CountSketch(self._room.counters)
            self._sketch.add(counted.values, counted.counts)
            self._keep_tails(counted)

    def _keep_tails(self, counted: Counted) -> None:
        """A value that ends up in a tail was there from its first row on, so its count is exact."""
        lowest = np.arange(condensed.TAIL)
        self._tails = counted.only(lowest), counted.only(lowest + len(counted) - len(lowest))
        self._low, self._high = self._tails[0].values[-1], self._tails[1].values[0]

    def needs_more(self, sample: pl.Series) -> bool:
        """End the first pass, and say whether a second is needed. The sample places the bins."""
        if self._sketch is None:
            return False
        self._shortlist, self._sketch = self._sketch.shortlist(self._room.entries // 2), None
        seen = np.sort(column_counts.numbers(sample)) + 0
        seen = seen[(seen > self._low) & (seen < self._high) & ~self._shortlist.pick(seen)[0]]
        slices = seen[:: max(len(seen) // condensed.SLICES, 1)]
        edges = np.union1d(slices, condensed.magnitude_edges(self._low, self._high))
        self._bins = _OpenBins(edges, self._low, self._high)
        return True

    def add_again(self, column: pl.Series) -> None:
        assert self._shortlist is not None
        values = np.sort(column_counts.numbers(column))
        counted = Counted.of_sorted(
            values[np.searchsorted(values, self._low, "right") : np.searchsorted(values, self._high)]
        )
        heavy, sampled = map(np.flatnonzero, self._shortlist.pick(counted.values))
        self._exact.add(counted.only(heavy))
        self._sampled.add(counted.only(sampled))
        self._bins.add(counted.without(heavy))

    def tally(self) -> Tally:
        counted = self._exact.merged()
        if self._shortlist is None:
            return condensed.condense(counted, self._type)
        self._bins.estimate_distinct(self._sampled.merged())
        ceiling = condensed.ceiling_of(counted.extra + 1)
        heavy = counted.at[counted.extra >= ceiling]
        self._bins.add(counted.without(heavy))
        exact = [self._tails[0], counted.only(heavy), self._tails[1]]
        return condensed.assemble(exact, self._bins.closed(), max(ceiling, self._shortlist.ceiling), self._type)


class _OpenBins:
    """Bins with fixed edges that are still being filled, with values between `low` and `high`."""

    def __init__(self, edges: NDArray[Any], low: Any, high: Any) -> None:
        self._edges = edges
        size = len(edges) + 1
        self._low, self._high = np.full(size, high), np.full(size, low)
        self._mean = np.zeros(size)
        self._rows, self._distinct = np.zeros(size, dtype=np.int64), np.zeros(size, dtype=np.int64)

    def _fold(self, counted: Counted) -> tuple[Ints, Bins]:
        bins = condensed.fold(counted, np.searchsorted(counted.values, self._edges))
        return np.searchsorted(self._edges, bins.low, "right"), bins

    def add(self, counted: Counted) -> None:
        at, bins = self._fold(counted)
        self._low[at], self._high[at] = np.minimum(self._low[at], bins.low), np.maximum(self._high[at], bins.high)
        self._rows[at] += bins.rows
        self._mean[at] += (bins.mean - self._mean[at]) * (bins.rows / self._rows[at])
        self._distinct[at] += bins.distinct

    def estimate_distinct(self, sampled: Counted) -> None:
        """Batches share values, so their distinct counts do not add up. A sample of the values says by how much."""
        at, bins = self._fold(sampled)
        # A bin holds too few of the sample to go by, so it borrows from its neighbours.
        distinct, rows = (
            np.convolve(np.bincount(at, each, len(self._rows)), np.ones(2 * _NEIGHBOURS + 1))[_NEIGHBOURS:-_NEIGHBOURS]
            for each in (bins.distinct, bins.rows)
        )
        share = np.divide(distinct, rows, out=np.ones(len(rows)), where=rows > 0)
        self._distinct = np.clip(np.round(self._rows * share).astype(np.int64), self._rows > 0, self._distinct)

    def closed(self) -> Bins:
        used = self._rows > 0
        return Bins(self._low[used], self._high[used], self._mean[used], self._rows[used], self._distinct[used])


class TextCounter:
    """Counts text."""

    def __init__(self, room: Allowance) -> None:
        self._room, self._rows = room, 0
        self._exact, self._sampled = _Heap(_merge_text), _Heap(_merge_text)
        self._sketch: CountSketch | None = None
        self._shortlist: Shortlist | None = None

    def add(self, column: pl.Series) -> None:
        self._rows += column.count()
        if self._sketch is not None:
            self._sketch.add(column.drop_nulls().hash().to_numpy())
            return
        self._exact.add(_count(column))
        if self._exact.merged_size > max(self._room.entries // 4, condensed.EXACT):  # text takes more room
            counted, self._exact = self._exact.merged(), _Heap(_merge_text)
            self._sketch = CountSketch(self._room.counters)
            self._sketch.add(counted["value"].hash().to_numpy(), counted["rows"].to_numpy())

    def needs_more(self, sample: pl.Series) -> bool:
        """End the first pass, and say whether a second is needed."""
        if self._sketch is not None:
            self._shortlist, self._sketch = self._sketch.shortlist(self._room.entries // 4), None
        return self._shortlist is not None

    def add_again(self, column: pl.Series) -> None:
        assert self._shortlist is not None
        column = column.drop_nulls()
        heavy, sampled = self._shortlist.pick(column.hash().to_numpy())
        self._exact.add(_count(column.filter(heavy)))
        self._sampled.add(_count(column.filter(sampled)))

    def tally(self) -> Tally:
        counted = self._exact.merged()
        if self._shortlist is None:
            return column_counts.text_tally(counted)
        counts, sampled = counted["rows"].to_numpy(), self._sampled.merged()
        others = (self._rows - int(counts.sum())) * sampled.height / max(int(sampled["rows"].sum()), 1)
        ceiling = condensed.ceiling_of(counts)
        kept, distinct = counted.filter(counts > ceiling), counted.height + round(others)
        return column_counts.condensed_text(kept, self._rows, distinct, max(ceiling, self._shortlist.ceiling))


def _count(column: pl.Series) -> pl.DataFrame:
    return column_counts.count_text(column).cast({"rows": pl.Int64})

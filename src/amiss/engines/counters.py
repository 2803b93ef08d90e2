"""Tally a column batch by batch, in bounded memory.

A counter counts exactly until it runs out of room. It then turns to a `Sketch`, and needs a second pass.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from amiss.engines import condensing, counting
from amiss.engines.condensing import Bins
from amiss.engines.plain import widened
from amiss.engines.sketch import Shortlist, Sketch
from amiss.tally import Floats, Ints, Tally, Type

Runs: TypeAlias = tuple[NDArray[Any], Ints]
_Counted = TypeVar("_Counted")

# What all columns may hold between them: about 100 MB of exact counts, and 400 MB of hashed counters.
ENTRIES = 6_000_000
COUNTERS = 100_000_000
_MOST_COUNTERS = 2**23


@dataclass(frozen=True)
class Room:
    """One column's share of memory: distinct values to count exactly, and hashed counters."""

    entries: int
    counters: int

    @classmethod
    def among(cls, columns: int) -> Room:
        counters = 2 ** (max(COUNTERS // columns, 2**12).bit_length() - 1)
        return cls(max(ENTRIES // columns, condensing.EXACT), min(counters, _MOST_COUNTERS))


class _Heap(Generic[_Counted]):
    """Counts from many batches, merged only when they have doubled, so that merging costs linear time."""

    def __init__(self, merge: Callable[[list[_Counted]], _Counted], size: Callable[[_Counted], int]) -> None:
        self._merge, self._size = merge, size
        self._parts: list[_Counted] = []
        self._waiting = self.merged_size = 0

    def add(self, part: _Counted) -> None:
        self._parts.append(part)
        self._waiting += self._size(part)
        if self._waiting > max(self.merged_size, condensing.EXACT):
            self.merged()

    def merged(self) -> _Counted:
        if len(self._parts) > 1:
            self._parts = [self._merge(self._parts)]
        self._waiting, self.merged_size = 0, self._size(self._parts[0])
        return self._parts[0]


def _merge_runs(parts: list[Runs]) -> Runs:
    values, counts = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    order = np.argsort(values)
    distinct, lengths = counting.runs(values[order])
    return distinct, np.add.reduceat(counts[order], np.cumsum(lengths) - lengths)


def _runs_heap() -> _Heap[Runs]:
    return _Heap(_merge_runs, lambda runs: len(runs[0]))


def _text_heap() -> _Heap[pl.DataFrame]:
    def merge(parts: list[pl.DataFrame]) -> pl.DataFrame:
        return pl.concat(parts).group_by("value").agg(pl.col("rows").sum())

    return _Heap(merge, len)


class NumberCounter:
    """Counts numbers, dates and the like. `narrow` says that they are Float32, widened bit for bit."""

    def __init__(self, type: Type, room: Room, *, narrow: bool = False) -> None:
        self._type, self._room, self._narrow = type, room, narrow
        self._exact = _runs_heap()
        self._sketch: Sketch | None = None

    def add(self, column: pl.Series) -> None:
        values = counting.numbers(column)
        if self._sketch is not None:
            self._sketch.add(values + 0)  # -0.0 must hash as 0.0
            outer = values[(values <= self._lowest[0][-1]) | (values >= self._highest[0][0])]
            low, counts = counting.runs(np.sort(outer))
            self._keep_tails(_merge_runs([self._lowest, self._highest, (low, counts)]))
            return
        self._exact.add(counting.runs(np.sort(values)))
        if self._exact.merged_size > self._room.entries:
            counted, self._exact = self._exact.merged(), _runs_heap()
            self._sketch = Sketch(self._room.counters)
            self._sketch.add(*counted)
            self._keep_tails(counted)

    def _keep_tails(self, counted: Runs) -> None:
        (values, counts), tail = counted, condensing.TAIL
        self._lowest: Runs = (values[:tail].copy(), counts[:tail].copy())
        self._highest: Runs = (values[-tail:].copy(), counts[-tail:].copy())

    def needs_more(self, sample: pl.Series) -> bool:
        """End the first pass, and say whether a second is needed. The sample places the bins."""
        if self._sketch is None:
            return False
        self._shortlist: Shortlist = self._sketch.shortlist(self._room.entries // 2)
        self._sketch, self._sampled = None, _runs_heap()
        low, high = self._lowest[0][-1], self._highest[0][0]
        seen = np.sort(counting.numbers(sample)) + 0
        seen = seen[(seen > low) & (seen < high) & ~self._shortlist.pick(seen)[0]]
        slices = seen[:: max(len(seen) // condensing.SLICES, 1)]
        self._bins: _OpenBins | None = _OpenBins(np.union1d(slices, condensing.magnitude_edges(low, high)), low, high)
        return True

    def add_again(self, column: pl.Series) -> None:
        assert self._bins is not None
        values = np.sort(counting.numbers(column))
        start, stop = (
            np.searchsorted(values, self._lowest[0][-1], "right"),
            np.searchsorted(values, self._highest[0][0]),
        )
        values, counts = counting.runs(values[start:stop])
        heavy, sampled = self._shortlist.pick(values)
        self._exact.add((values[heavy], counts[heavy]))
        self._sampled.add((values[sampled], counts[sampled]))
        self._bins.add(values[~heavy], counts[~heavy])

    _bins = None

    def tally(self) -> Tally:
        values, counts = self._exact.merged()
        if self._bins is None:
            return condensing.condense(self._spelled(values), counts, self._type)
        self._bins.estimate_distinct(*self._sampled.merged())
        ceiling = condensing.ceiling_of(counts)
        rare = counts <= ceiling
        self._bins.add(values[rare], counts[rare])
        values, counts = _merge_runs([self._lowest, (values[~rare], counts[~rare]), self._highest])
        bins = self._bins.closed(self._spelled)
        return condensing.assemble(
            self._spelled(values), counts, bins, max(ceiling, self._shortlist.ceiling), self._type
        )

    def _spelled(self, values: NDArray[Any]) -> NDArray[Any]:
        if not self._narrow:
            return values
        return pl.select(widened(pl.lit(pl.Series(values, dtype=pl.Float32)))).to_series().to_numpy()


class _OpenBins:
    """Bins with fixed edges that are still being filled, with values between `low` and `high`."""

    def __init__(self, edges: Floats, low: Any, high: Any) -> None:
        self._edges = edges
        size = len(edges) + 1
        self._low, self._high = np.full(size, high), np.full(size, low)
        self._mean = np.zeros(size)
        self._rows, self._distinct = np.zeros(size, dtype=np.int64), np.zeros(size, dtype=np.int64)

    def _fold(self, values: NDArray[Any], counts: Ints) -> tuple[Ints, Bins]:
        bins = condensing.fold(values, counts, np.searchsorted(values, self._edges))
        return np.searchsorted(self._edges, bins.low, "right"), bins

    def add(self, values: NDArray[Any], counts: Ints) -> None:
        at, bins = self._fold(values, counts)
        self._low[at], self._high[at] = np.minimum(self._low[at], bins.low), np.maximum(self._high[at], bins.high)
        self._rows[at] += bins.rows
        self._mean[at] += (bins.mean - self._mean[at]) * (bins.rows / self._rows[at])
        self._distinct[at] += bins.distinct

    def estimate_distinct(self, values: NDArray[Any], counts: Ints) -> None:
        """Batches share values, so their distinct counts do not add up. A sample of the values says by how much."""
        at, bins = self._fold(values, counts)
        share = np.full(len(self._rows), len(values) / max(int(counts.sum()), 1))
        share[at] = bins.distinct / bins.rows
        self._distinct = np.clip(np.round(self._rows * share).astype(np.int64), self._rows > 0, self._distinct)

    def closed(self, spelled: Callable[[NDArray[Any]], NDArray[Any]]) -> Bins:
        used = self._rows > 0
        low, high = spelled(self._low[used]), spelled(self._high[used])
        return Bins(low, high, self._mean[used], self._rows[used], self._distinct[used])


class TextCounter:
    """Counts text."""

    def __init__(self, room: Room) -> None:
        self._room, self._rows = room, 0
        self._exact, self._sampled = _text_heap(), _text_heap()
        self._sketch: Sketch | None = None
        self._shortlist: Shortlist | None = None

    def add(self, column: pl.Series) -> None:
        self._rows += column.count()
        if self._sketch is not None:
            self._sketch.add(column.drop_nulls().hash().to_numpy())
            return
        self._exact.add(_count(column))
        if self._exact.merged_size > max(self._room.entries // 4, condensing.EXACT):  # text takes more room
            counted, self._exact = self._exact.merged(), _text_heap()
            self._sketch = Sketch(self._room.counters)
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
            return counting.text_tally(counted)
        counts, sampled = counted["rows"].to_numpy(), self._sampled.merged()
        others = (self._rows - int(counts.sum())) * sampled.height / max(int(sampled["rows"].sum()), 1)
        ceiling = condensing.ceiling_of(counts)
        kept, distinct = counted.filter(counts > ceiling), counted.height + round(others)
        return counting.condensed_text(kept, self._rows, distinct, max(ceiling, self._shortlist.ceiling))


def _count(column: pl.Series) -> pl.DataFrame:
    return counting.count_text(column).cast({"rows": pl.Int64})

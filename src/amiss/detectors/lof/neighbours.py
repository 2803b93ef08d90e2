"""Exact Euclidean nearest neighbours, with equal rows collapsed into one point."""

from __future__ import annotations

from functools import cached_property
from threading import Lock
from typing import NamedTuple

import numpy as np

from amiss.detectors.kernels import all_pairs, duplicates, outlier_factor
from amiss.detectors.kernels.kd_block import ROUNDING
from amiss.detectors.kernels.runtime import Array, aligned, as_doubles, in_parallel
from amiss.detectors.kernels.tiles import TILE
from amiss.detectors.lof.tree import KdTree

FARTHEST = 1e150  # Larger values count as this, so that squared distances stay finite.
# Measuring all pairs was found to beat the tree with more columns than this and about as few points,
WIDE = 400
# and when the number of neighbours, squared, exceeds this many times the points.
LONG_LISTS = 50
SHORT_LISTS = 32  # Up to this many neighbours are quicker to keep in order than to partition.
THREADED_SCAN = 2**23  # Pairs times columns: enough to repay starting a thread.
FEWEST_BLURRED = 24  # Columns. With fewer, the tree's boxes rule out most points even where float32 cannot.
PROBED_ROWS = 512  # At a time.


class Ranked(NamedTuple):
    """Lists of the nearest points, nearest first, and which list belongs to each row that asked."""

    distances: Array
    points: Array
    lists: Array


def _bounded(X: Array) -> Array:
    X = as_doubles(X)
    return X if X.min() >= -FARTHEST and X.max() <= FARTHEST else as_doubles(X.clip(-FARTHEST, FARTHEST))


def _squares(queries: Array, points: Array) -> Array:
    """The squared distance from each point to each of these few queries, which are padded to a tile."""
    tile = aligned((min(queries.shape[1], points.shape[1]), TILE), np.float64)  # Either may have the tree's padding.
    tile[:, : len(queries)] = queries.T[: len(tile)]
    all_pairs.measure(tile, as_doubles(points), squares := np.empty((len(points), TILE)))
    return squares


def _scan(X: Array, points: Array, count: int, threads: int) -> tuple[Array, Array]:
    """The nearest points to each row of X, by measuring them all. If X is the points, each pair is measured once."""
    shape, own, entering = (len(X), count), X is points, Lock()
    lists = all_pairs.Lists(np.full(shape, np.inf), np.zeros(shape, np.int32), np.full(len(X) + TILE, np.inf))

    def keep_in_order(start: int, stop: int) -> None:
        squares = _squares(X[start:stop], points[:stop] if own else points)
        with entering:
            all_pairs.enter(squares, start, stop, start if own else 0, lists)

    def partition(start: int, stop: int) -> None:
        rows = np.arange(stop - start)[:, None]
        squares = np.ascontiguousarray(_squares(X[start:stop], points).T[: len(rows)])
        nearest = squares.argpartition(count - 1)[:, :count]
        nearest = lists.points[start:stop] = nearest[rows, squares[rows, nearest].argsort()]
        lists.squares[start:stop] = squares[rows, nearest]

    threads = threads if len(X) * points.size > THREADED_SCAN else 1
    in_parallel(keep_in_order if count <= SHORT_LISTS else partition, len(X), step=TILE, threads=threads)
    return np.sqrt(lists.squares), lists.points


def _blurred(X: Array, points: Array) -> Array:
    """Which rows are so equally far from many of their nearest points that float32 cannot pick among them.

    The tree would then measure those twice. Each row is judged alone, so its answer is the same in any batch.
    """
    probes, blurred = points[:: -(-len(points) // TILE)], np.zeros(len(X), dtype=bool)
    margin = 1 + 2 * (0.6 * X.shape[1] + 8) * ROUNDING
    for start in range(0, len(X) if X.shape[1] >= FEWEST_BLURRED and len(probes) > 4 else 0, PROBED_ROWS):
        # The nearest probe may be the row itself.
        squares = np.sort(_squares(probes, X[start : start + PROBED_ROWS])[:, : len(probes)])
        blurred[start : start + PROBED_ROWS] = squares[:, len(probes) // 4 + 1] <= margin**2 * squares[:, 1]
    return np.flatnonzero(blurred)


class NeighbourIndex:
    """The distinct rows of X, called points, ready to be searched."""

    def __init__(self, X: Array, *, threads: int) -> None:
        X = _bounded(X)
        originals = np.empty(len(X), np.intp)
        duplicates.find_originals(X, np.full(2 << len(X).bit_length(), -1, np.int32), originals)
        copies = np.bincount(originals)
        order = np.flatnonzero(copies)
        short_and_wide = X.shape[1] > WIDE and len(order) <= WIDE + X.shape[1] // 20
        self.tree = None if short_and_wide else KdTree(X, order, threads=threads)
        self.points = self.tree.arrays.points if self.tree else X[order]
        self.copies = copies[order]  # Of each point.
        numbers = np.empty(len(X), np.intp)
        numbers[order] = np.arange(len(order))
        self.point_of_row = numbers[originals]

    def rank(self, X: Array | None, count: int, *, threads: int) -> Ranked:
        """The `count` nearest points, or all there are, to each row of X or else to each of the index's own rows."""
        count = min(count, len(self.points))
        X = None if X is None else _bounded(X)
        lists = self.point_of_row if X is None else np.arange(len(X))
        if self.tree is None or count**2 > LONG_LISTS * len(self.points):
            return Ranked(*_scan(self.points if X is None else X, self.points, count, threads), lists)
        if X is None:
            sample = self.points[:: -(-len(self.points) // TILE)]
            if 2 * len(_blurred(sample, self.points)) > len(sample):
                return Ranked(*_scan(self.points, self.points, count, threads), lists)
            return Ranked(*self.tree.search_own(count, threads=threads), lists)
        if not len(blurred := _blurred(X, self.points)):
            return Ranked(*self.tree.search(X, count, threads=threads))
        sharp = np.delete(np.arange(len(X)), blurred)
        distances, points = _scan(X[blurred], self.points, count, threads)
        lists[blurred] = np.arange(len(blurred))
        if len(sharp):
            searched = Ranked(*self.tree.search(as_doubles(X[sharp]), count, threads=threads))
            distances, points = np.vstack([distances, searched.distances]), np.vstack([points, searched.points])
            lists[sharp] = len(blurred) + searched.lists
        return Ranked(distances, points, lists)

    @cached_property
    def _members(self) -> tuple[Array, Array]:
        """The rows in the order of their points, and where each point's rows start."""
        return self.point_of_row.argsort(kind="stable"), np.append(0, self.copies.cumsum())

    def nearest_rows(self, X: Array | None, count: int, *, threads: int) -> tuple[Array, Array]:
        """Distances to, and positions of, the `count` nearest rows. Without X, each own row's nearest other rows."""
        own = int(X is None)
        ranked = self.rank(X, count + own, threads=threads)
        shape = len(ranked.lists), count
        distances, rows = np.empty(shape), np.empty(shape, np.intp)
        outlier_factor.list_rows(*ranked, *self._members, own, distances, rows)
        return distances, rows

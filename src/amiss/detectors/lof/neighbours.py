"""Exact Euclidean nearest neighbours, with equal rows collapsed into one point."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from amiss.detectors.kernels import all_pairs, duplicates, outlier_factor
from amiss.detectors.kernels.kd_block import ROUNDING
from amiss.detectors.kernels.runtime import Array, as_doubles, in_parallel
from amiss.detectors.lof.tree import KdTree, padded_rows

FARTHEST = 1e150  # Larger values count as this, so that squared distances stay finite.
# Measuring all pairs was found to beat the tree with more columns than this and about as few points,
WIDE = 400
# and when the number of neighbours, squared, exceeds this many times the points.
LONG_LISTS = 50
SHORT_LISTS = 32  # Up to this many neighbours are quicker to keep in order than to partition.
THREADED_SCAN = 2**23  # Pairs times columns: enough to repay starting a thread.
SCANNED_QUERIES = 32  # At a time: few enough to stay in the cache.
FEWEST_BLURRED = 24  # Columns. With fewer, the tree's boxes rule out most points even where float32 cannot.
FIRST_PROBES = 4  # Points that are enough to show that an ordinary row's distances differ.


class Ranked(NamedTuple):
    """Lists of the nearest points, nearest first, and which list belongs to each row that asked."""

    distances: Array
    points: Array
    lists: Array


def _bounded(X: Array) -> Array:
    X = as_doubles(X)
    return X if X.min() >= -FARTHEST and X.max() <= FARTHEST else as_doubles(X.clip(-FARTHEST, FARTHEST))


def _padded(X: Array) -> Array:
    rows = padded_rows(*X.shape)
    rows[:, : X.shape[1]] = X
    return rows


def _squares_among(points: Array, threads: int) -> Array:
    """The squared distance between every two points, measuring each pair once."""
    squares = np.zeros((len(points), len(points)))

    def measure_some(start: int, stop: int) -> None:
        all_pairs.add_squared_distances(points[start:stop], points, start, squares[start:stop])

    in_parallel(measure_some, len(points), step=SCANNED_QUERIES, threads=threads)
    return np.maximum(squares, squares.T)


def _scan(X: Array | None, points: Array, count: int, threads: int) -> tuple[Array, Array]:
    """The nearest points to each row of X, or else to each point, by measuring them all."""
    shape = len(points if X is None else X), count
    distances, neighbours = np.empty(shape), np.empty(shape, np.int32)
    threads = threads if len(distances) * points.size > THREADED_SCAN else 1
    # The whole matrix is kept only if it is no larger than the data, so that memory stays linear.
    known = _squares_among(points, threads) if X is None and len(points) <= points.shape[1] else None

    def scan_some(start: int, stop: int) -> None:
        if known is None:
            squares = np.zeros((stop - start, len(points)))
            queries = points[start:stop] if X is None else _padded(X[start:stop])
            all_pairs.add_squared_distances(queries, points, 0, squares)
        else:
            squares = known[start:stop]
        if count <= SHORT_LISTS:
            least = np.full((stop - start, count), np.inf)
            all_pairs.list_nearest(squares, least, neighbours[start:stop])
            distances[start:stop] = np.sqrt(least)
            return
        rows = np.arange(stop - start)[:, None]
        nearest = squares.argpartition(count - 1)[:, :count]
        nearest = neighbours[start:stop] = nearest[rows, squares[rows, nearest].argsort()]
        distances[start:stop] = np.sqrt(squares[rows, nearest])

    in_parallel(scan_some, len(distances), step=SCANNED_QUERIES, threads=threads)
    return distances, neighbours


def _blurred(X: Array, points: Array, count: int) -> Array:
    """Which rows are so equally far from all points that float32 cannot pick out the nearest.

    The tree would then measure every point twice. Each row is judged alone, so its answer is the same in any batch.
    """
    rows = np.arange(len(X) if X.shape[1] >= FEWEST_BLURRED else 0)
    margin = 1 + 2 * (0.6 * X.shape[1] + 8) * ROUNDING
    # The second sample is likely to hold a few of a row's nearest.
    for step in (-(-len(points) // FIRST_PROBES), max(count // 2, 1)):
        if not len(rows):
            break
        probes, squares = _padded(points[::step]), np.zeros((len(rows), len(points[::step])))
        for start in range(0, len(rows), SCANNED_QUERIES):
            some = slice(start, start + SCANNED_QUERIES)
            all_pairs.add_squared_distances(_padded(X[rows[some]]), probes, 0, squares[some])
        nearest = squares.min(axis=1, where=squares > 0, initial=np.inf)
        rows = rows[np.median(squares, axis=1) <= margin**2 * nearest]
    return rows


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
        self.points = self.tree.arrays.points if self.tree else _padded(X if len(order) == len(X) else X[order])
        self.copies = copies[order]  # Of each point.
        numbers = np.empty(len(X), np.intp)
        numbers[order] = np.arange(len(order))
        self.point_of_row = numbers[originals]

    def rank(self, X: Array | None, count: int, *, threads: int) -> Ranked:
        """The `count` nearest points, or all there are, to each row of X or else to each of the index's own rows."""
        count = min(count, len(self.points))
        X = None if X is None else _bounded(X)
        if self.tree is None or count**2 > LONG_LISTS * len(self.points):
            return Ranked(*_scan(X, self.points, count, threads), self.point_of_row if X is None else np.arange(len(X)))
        if X is None:
            sample = self.points[:: -(-len(self.points) // SCANNED_QUERIES)]
            if 2 * len(_blurred(sample, self.points, count)) > len(sample):
                return Ranked(*_scan(None, self.points, count, threads), self.point_of_row)
            return Ranked(*self.tree.search_own(count, threads=threads), self.point_of_row)
        if not len(blurred := _blurred(X, self.points, count)):
            return Ranked(*self.tree.search(X, count, threads=threads))
        sharp, lists = np.delete(np.arange(len(X)), blurred), np.empty(len(X), np.intp)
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

"""Exact Euclidean nearest neighbours, with equal rows collapsed into one point."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from amiss.rows.kernels import duplicates, kd_building, kd_search, outlier_factor
from amiss.rows.kernels.kd_building import Tree
from amiss.rows.kernels.kd_search import LANES
from amiss.rows.kernels.runtime import Array, aligned, as_doubles, in_parallel
from amiss.rows.kernels.tiles import TILE

FARTHEST = 1e150  # Larger values count as this, so that squared distances stay finite.
CENTRE_SAMPLE = 64  # Rows whose median is the origin in float32. It affects speed only.
THREADED_BUILD = 50_000  # Points from which a level of the tree takes longer than starting a thread.
THREADED_SEARCH = 2**18  # Likewise, for queries times points times (columns + 8), over 8.


class Ranked(NamedTuple):
    """Lists of the nearest points, nearest first, and which list belongs to each row that asked."""

    distances: Array
    points: Array
    lists: Array


def _padded(count: int) -> int:
    return -(-count // LANES) * LANES


def _bounded(X: Array) -> Array:
    X = as_doubles(X)
    return X if X.min() >= -FARTHEST and X.max() <= FARTHEST else as_doubles(X.clip(-FARTHEST, FARTHEST))


def _split_levels(X: Array, order: Array, threads: int) -> list[Array]:
    """Split the rows in `order`, which is rearranged, until each leaf fits a tile. Return the nodes level by level."""
    keys = np.empty(len(order))
    level = np.zeros(1, kd_building.NODE)
    level["stop"] = len(order)
    levels, count = [level], 1

    def split_some(start: int, stop: int) -> None:
        kd_building.split_nodes(X, order, levels[-1][start:stop], keys, np.empty(X.shape[1]), np.empty(X.shape[1]))

    while len(parents := np.flatnonzero(level["stop"] - level["start"] > TILE)):
        in_parallel(split_some, len(level), step=-(-len(level) // (4 * threads - 3)), threads=threads)
        level["left"][parents] = np.arange(count, count + 2 * len(parents), 2)
        start, middle, stop = (level[field][parents] for field in ("start", "middle", "stop"))
        level = np.zeros(2 * len(parents), kd_building.NODE)
        level["start"][::2], level["stop"][::2], level["start"][1::2], level["stop"][1::2] = start, middle, middle, stop
        levels.append(level)
        count += len(level)
    return levels


class NeighbourIndex:
    """The distinct rows of X, called points, in a kd-tree."""

    def __init__(self, X: Array, *, threads: int) -> None:
        X = _bounded(X)
        originals = np.empty(len(X), np.intp)
        duplicates.find_originals(X, np.full(2 << len(X).bit_length(), -1, np.int32), originals)
        copies = np.bincount(originals)
        order = np.flatnonzero(copies)
        self._build(X, order, threads if len(order) >= THREADED_BUILD else 1)
        self.copies = copies[order]  # Of each point.
        numbers = np.empty(len(X), np.intp)
        numbers[order] = np.arange(len(order))
        self.point_of_row = numbers[originals]

    def _build(self, X: Array, order: Array, threads: int) -> None:
        sample = np.sort(X[order[:: -(-len(order) // CENTRE_SAMPLE)]], axis=0)
        levels = _split_levels(X, order, threads)
        nodes = np.frombuffer(bytearray().join(level.data for level in levels), kd_building.NODE)
        leaves = np.flatnonzero(nodes["left"] == 0)
        self.leaves = leaves = leaves[nodes["start"][leaves].argsort()]
        nodes["tile"][leaves] = np.arange(len(leaves))
        self.depth = len(levels)
        width = X.shape[1]
        self.tree = Tree(
            nodes=nodes,
            boxes=np.empty((len(nodes), width, 2)),
            points=aligned((len(order), _padded(width)), np.float64),
            tiles=aligned((len(leaves), width, TILE), np.float32),
            centre=sample[len(sample) // 2].copy(),
        )
        in_parallel(
            lambda start, stop: kd_building.fill_leaves(X, order, leaves[start:stop], self.tree),
            len(leaves),
            step=512,
            threads=threads,
        )
        kd_building.join_boxes(nodes, self.tree.boxes)

    def rank(self, X: Array | None, count: int, *, threads: int) -> Ranked:
        """The `count` nearest points, or all there are, to each row of X or else to each of the index's own rows."""
        if X is None:
            edges = np.append(self.tree.nodes["start"][self.leaves], len(self.copies)).astype(np.intp)
            homes = np.repeat(self.leaves, edges[1:] - edges[:-1])
            return Ranked(*self._search(self.tree.points, homes, edges, count, threads), self.point_of_row)

        X = _bounded(X)
        homes = np.empty(len(X), np.intp)
        kd_building.find_homes(self.tree.nodes, X, homes)
        order = self.tree.nodes["start"][homes].argsort()  # Rows in one block should be near each other.
        lists = np.empty_like(order)
        lists[order] = np.arange(len(X))
        queries = aligned((len(X), self.tree.points.shape[1]), np.float64)
        queries[lists, : X.shape[1]] = X
        edges = np.minimum(np.arange(0, len(X) + TILE, TILE), len(X))
        return Ranked(*self._search(queries, homes[order], edges, count, threads), lists)

    def _search(self, queries: Array, homes: Array, edges: Array, count: int, threads: int) -> tuple[Array, Array]:
        points, width = len(self.copies), len(self.tree.centre)
        count = min(count, points)
        distances, neighbours = np.empty((len(queries), count)), np.empty((len(queries), count), np.int32)
        padded_homes = np.zeros(len(homes) + TILE, np.int32)
        padded_homes[: len(homes)] = homes

        def search_some(start: int, stop: int) -> None:
            block = _make_block(width, count, self.depth)
            kd_search.search(self.tree, queries, padded_homes, edges[start : stop + 1], block, distances, neighbours)

        blocks = len(edges) - 1
        if len(queries) * points * (width + 8) // 8 < THREADED_SEARCH:
            threads = 1
        # Several runs a thread even out their uneven cost.
        in_parallel(search_some, blocks, step=min(-(-blocks // (8 * threads - 7)), 128), threads=threads)
        return distances, neighbours

    def nearest_rows(self, X: Array | None, count: int, *, threads: int) -> tuple[Array, Array]:
        """Distances to, and positions of, the `count` nearest rows. Without X, each own row's nearest other rows."""
        own = int(X is None)
        ranked = self.rank(X, count + own, threads=threads)
        members, starts = self.point_of_row.argsort(kind="stable"), np.append(0, self.copies.cumsum())
        shape = len(ranked.lists), count
        distances, rows = np.empty(shape), np.empty(shape, np.intp)
        outlier_factor.list_rows(*ranked, members, starts, own, distances, rows)
        return distances, rows


def _make_block(width: int, count: int, depth: int) -> kd_search.Block:
    columns = aligned((width + 4, TILE), np.float64)
    radii = columns[width : width + 2].ravel()
    radii[TILE] = -np.inf  # The spare query reaches nothing.
    return kd_search.Block(
        columns=columns[:width],
        rounded=np.zeros((TILE + 1, width), np.float32),
        slack=columns[width + 2 :].ravel(),
        radii=radii,
        distances=aligned((TILE, _padded(count)), np.float64),
        neighbours=aligned((TILE, _padded(count)), np.int32),
        hits=np.empty(TILE + 1, np.int64),
        queue=np.empty(TILE * TILE + 1, np.uint8),
        stack=np.empty((TILE + depth + 2, 2), np.int64),
    )

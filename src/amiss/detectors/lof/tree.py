"""The memory and threads behind the kd-tree kernels."""

from __future__ import annotations

import numpy as np

from amiss.detectors.kernels import kd_building, kd_search
from amiss.detectors.kernels.kd_block import LANES, SPARE, Block
from amiss.detectors.kernels.runtime import Array, aligned, in_parallel, round_up, share_out
from amiss.detectors.kernels.tiles import TILE

CENTRE_SAMPLE = 15  # Rows whose median is the origin in float32. It affects speed only.
THREADED_SPLIT = 50_000  # Points from which a level of the tree takes longer than starting a thread.
THREADED_FILL = 250_000  # Likewise, cells to copy into the leaves,
THREADED_SEARCH = 1_000  # and queries, if they have few columns.


def _padded_rows(rows: int, width: int) -> Array:
    return aligned((rows, round_up(width, LANES)), np.float64)


def _split_levels(X: Array, order: Array, threads: int) -> list[Array]:
    """Split the rows in `order`, which is rearranged, until each leaf fits a tile. Return the nodes level by level."""
    keys = np.empty(len(order))
    level = np.zeros(1, kd_building.NODE)
    level["stop"] = len(order)
    levels, count = [level], 1

    def split_some(start: int, stop: int) -> None:
        kd_building.split_nodes(X, order, levels[-1][start:stop], keys, np.empty(X.shape[1]), np.empty(X.shape[1]))

    while len(parents := np.flatnonzero(level["stop"] - level["start"] > TILE)):
        in_parallel(split_some, len(level), step=share_out(len(level), threads), threads=threads)
        level["left"][parents] = np.arange(count, count + 2 * len(parents), 2)
        start, middle, stop = (level[field][parents] for field in ("start", "middle", "stop"))
        level = np.zeros(2 * len(parents), kd_building.NODE)
        level["start"][::2], level["stop"][::2], level["start"][1::2], level["stop"][1::2] = start, middle, middle, stop
        levels.append(level)
        count += len(level)
    return levels


def _make_block(width: int, count: int, tiles: int, depth: int) -> Block:
    queries = SPARE + 1
    entries = min(2 * count + TILE, tiles + 1)  # At most `count` tiles hold neighbours, so thinning a log frees half.
    candidates = round_up(count, TILE) + 3 * TILE  # Two tiles of newcomers, and one of padding.
    slack, reach, limits = aligned((3, 2 * TILE), np.float64)
    logged, measured = aligned((2, 2 * TILE), np.int64)
    fresh = aligned((4, 3 * TILE), np.float32)
    fresh.fill(np.inf)
    return Block(
        columns=aligned((width, TILE), np.float64),
        rounded=np.zeros((queries, width), np.float32),
        slack=slack,
        reach=reach,
        limits=limits,
        smallest=aligned((queries, round_up(count, TILE)), np.float32),
        first=np.zeros(queries, np.float32),
        kth=np.zeros(queries, np.float32),
        logged=logged,
        log_squares=aligned((entries, queries, TILE), np.float32),
        log_starts=np.empty((entries, queries), np.int32),
        log_hits=np.empty((entries, queries), np.int64),
        measured=measured,
        squares=aligned((queries, candidates), np.float64),
        points=aligned((queries, candidates), np.int32),
        ranks=np.empty(candidates, np.uintp),
        fresh=fresh,
        stack=np.empty((TILE + depth + 2, 2), np.int64),
    )


class KdTree:
    """The rows of X that `order` lists. It is rearranged to say which row each of the tree's points is."""

    def __init__(self, X: Array, order: Array, *, threads: int) -> None:
        width = X.shape[1]
        levels = _split_levels(X, order, threads if len(order) >= THREADED_SPLIT else 1)
        nodes = np.concatenate([level.view(np.uint8) for level in levels]).view(kd_building.NODE)
        leaves = np.flatnonzero(nodes["left"] == 0)
        self.leaves = leaves[nodes["start"][leaves].argsort()]
        nodes["tile"][self.leaves] = np.arange(len(leaves))
        self.depth = len(levels)
        centre = _padded_rows(1, width)[0]
        sample = np.sort(X[order[:: -(-len(order) // CENTRE_SAMPLE)]], axis=0)
        centre[:width] = sample[len(sample) // 2]
        self.arrays = kd_building.Tree(
            nodes=nodes,
            boxes=np.empty((len(nodes), 2, width)),
            points=_padded_rows(len(order), width),
            tiles=aligned((len(leaves), width, TILE), np.float32),
            centre=centre,
        )

        def fill_some(start: int, stop: int) -> None:
            kd_building.fill_leaves(X, order, self.leaves[start:stop], self.arrays)

        threads = threads if len(order) * width >= THREADED_FILL else 1
        in_parallel(fill_some, len(leaves), step=share_out(len(leaves), threads), threads=threads)
        kd_building.join_boxes(nodes, self.arrays.boxes)

    def search_own(self, count: int, *, threads: int) -> tuple[Array, Array]:
        """The distances to each point's `count` nearest, itself included, and their numbers."""
        points = self.arrays.points
        edges = np.append(self.arrays.nodes["start"][self.leaves], len(points)).astype(np.intp)
        return self._search(points, np.repeat(self.leaves, edges[1:] - edges[:-1]), edges, count, threads)

    def search(self, X: Array, count: int, *, threads: int) -> tuple[Array, Array, Array]:
        """The same for the rows of X, in an order of our choosing, and each row's place in that order."""
        homes = np.empty(len(X), np.intp)
        kd_building.find_homes(self.arrays.nodes, X, homes)
        order = self.arrays.nodes["start"][homes].argsort()  # Rows in one block should be near each other.
        places = np.empty_like(order)
        places[order] = np.arange(len(X))
        queries = _padded_rows(*X.shape)
        queries[places, : X.shape[1]] = X
        edges = np.minimum(np.arange(0, len(X) + TILE, TILE), len(X))
        return *self._search(queries, homes[order], edges, count, threads), places

    def _search(self, queries: Array, homes: Array, edges: Array, count: int, threads: int) -> tuple[Array, Array]:
        tiles, width, _ = self.arrays.tiles.shape
        distances, neighbours = np.empty((len(queries), count)), np.empty((len(queries), count), np.int32)
        padded_homes = np.zeros(len(homes) + TILE, np.int32)
        padded_homes[: len(homes)] = homes

        def search_some(start: int, stop: int) -> None:
            block = _make_block(width, count, tiles, self.depth)
            kd_search.search(self.arrays, queries, padded_homes, edges[start : stop + 1], block, distances, neighbours)

        blocks = len(edges) - 1
        threads = threads if len(queries) * (1 + width / 16) >= THREADED_SEARCH else 1
        in_parallel(search_some, blocks, step=min(max(share_out(blocks, threads), 2), 128), threads=threads)
        return distances, neighbours

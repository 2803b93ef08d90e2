"""Build a kd-tree whose leaves are tiles."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from amiss.detectors.kernels.runtime import Array, inline, kernel
from amiss.detectors.kernels.tiles import TILE

NODE = np.dtype(
    [
        ("cut", np.float64),  # Points on the left are at most this in `column`, and those on the right at least.
        ("column", np.int32),
        ("start", np.int32),  # The node holds points[start:stop], and its left child points[start:middle].
        ("middle", np.int32),
        ("stop", np.int32),
        ("left", np.int32),  # The right child comes next. 0 for a leaf.
        ("tile", np.int32),  # Of a leaf.
    ]
)
SAMPLE = 32  # Rows that choose a node's column.
SMALL_NODE = 16 * TILE  # Up to this size, filling the tiles matters more than where the cut falls.
LEAST_SHARE = 1 / 16  # Of a node's rows on either side of a cut, which keeps the depth logarithmic.


class Tree(NamedTuple):
    nodes: Array
    boxes: Array  # Each node's least values, then its greatest.
    points: Array  # Exact, leaf after leaf, and padded with columns of zeros to whole vectors.
    tiles: Array  # The same points less `centre`, in float32.
    centre: Array  # Padded like the points.


@inline
def _widest_column(X: Array, rows: Array, sums: Array, squares: Array) -> tuple[int, float]:
    """The column that varies most in a sample of the rows, and its mean there."""
    origin = X[rows[0]]
    for column in range(len(origin)):
        sums[column] = squares[column] = 0.0
    for pick in range(SAMPLE):
        row = X[rows[pick * len(rows) // SAMPLE]]
        for column in range(len(origin)):
            gap = row[column] - origin[column]
            sums[column] += gap
            squares[column] += gap * gap
    widest, most = 0, -1.0
    for column in range(len(origin)):
        spread = squares[column] - sums[column] * (sums[column] / SAMPLE)
        if spread > most:
            widest, most = column, spread
    return widest, origin[widest] + sums[widest] / SAMPLE


@inline
def _partition(keys: Array, rows: Array, limit: float) -> int:
    """Move the keys below the limit to the front, with their rows, and count them. It does not branch."""
    below = np.uintp(0)
    for position in range(len(keys)):
        key, row = keys[position], rows[position]
        keys[position], rows[position] = keys[below], rows[below]
        keys[below], rows[below] = key, row
        below += np.uintp(key < limit)
    return int(np.intp(below))


@inline
def _select(keys: Array, rows: Array, rank: int) -> float:
    """Move the `rank` smallest keys to the front, with their rows, and return the next one (quickselect)."""
    start, stop = 0, len(keys)
    while True:
        a, b, c = keys[start], keys[(start + stop) // 2], keys[stop - 1]
        pivot: float = max(min(a, b), min(max(a, b), c))
        below = start + _partition(keys[start:stop], rows[start:stop], pivot)
        if below == start:  # The pivot is the least, so set aside all that equal it.
            below += _partition(keys[start:stop], rows[start:stop], np.nextafter(pivot, math.inf))
            if rank < below:
                return pivot
        if rank == below:
            return pivot
        start, stop = (start, below) if rank < below else (below, stop)


@kernel
def split_nodes(X: Array, order: Array, nodes: Array, all_keys: Array, sums: Array, squares: Array) -> None:
    """Cut each node that is too big for a tile, and rearrange its part of `order`. The last three are scratch."""
    for node in nodes:
        rows, keys = order[node.start : node.stop], all_keys[node.start : node.stop]
        if len(rows) <= TILE:
            continue
        node.column, node.cut = _widest_column(X, rows, sums, squares)
        for position in range(len(rows)):
            keys[position] = X[np.uintp(rows[position]), np.uintp(node.column)]
        # Unlike the median, the mean tends to fall between clusters, and never among equal values.
        left = _partition(keys, rows, node.cut) if len(rows) > SMALL_NODE else 0
        if min(left, len(rows) - left) < LEAST_SHARE * len(rows):
            left = (len(rows) + TILE - 1) // (2 * TILE) * TILE
            node.cut = _select(keys, rows, left)
        node.middle = node.start + left


@inline
def _enclose(box: Array, low: Array, high: Array, first: bool) -> None:
    """Widen a box to hold another, or if that is the first, start from it."""
    lows, highs = box[0], box[1]
    for column in range(len(lows)):
        lows[column] = low[column] if first else min(lows[column], low[column])
        highs[column] = high[column] if first else max(highs[column], high[column])


@kernel
def fill_leaves(X: Array, order: Array, leaves: Array, tree: Tree) -> None:
    """Copy the rows of these leaves into the tree's points and tiles, and measure their boxes."""
    for leaf in leaves:
        node = tree.nodes[leaf]
        points, tile = tree.points[node.start : node.stop], tree.tiles[node.tile]
        for lane in range(len(points)):
            row, point = X[order[node.start + lane]], points[lane]
            for column in range(len(row)):
                point[column] = row[column]
            _enclose(tree.boxes[leaf], point, point, lane == 0)
        for column in range(len(tile)):
            for lane in range(len(points)):
                tile[column, lane] = points[lane, column] - tree.centre[column]


@kernel
def join_boxes(nodes: Array, boxes: Array) -> None:
    """Give each parent the box around its children's, which come after it."""
    for parent in range(len(nodes) - 1, -1, -1):
        left = nodes[parent].left
        if left:
            for child in range(left, left + 2):
                _enclose(boxes[parent], boxes[child, 0], boxes[child, 1], child == left)


@kernel
def find_homes(nodes: Array, X: Array, homes: Array) -> None:
    """The leaf that each row falls in."""
    for row in range(len(X)):
        home = 0
        while nodes[home].left:
            home = nodes[home].left + (X[row, nodes[home].column] >= nodes[home].cut)
        homes[row] = home

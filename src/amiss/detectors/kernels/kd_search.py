"""Find exact nearest neighbours by taking a block of nearby queries down the kd-tree together."""

from __future__ import annotations

import math

from amiss.detectors.kernels.kd_block import Block, measure_log, reaching, scan_tile, start_block, thin_log, tighten
from amiss.detectors.kernels.kd_building import Tree
from amiss.detectors.kernels.runtime import Array, inline, kernel
from amiss.detectors.kernels.tiles import TILE
from amiss.detectors.kernels.vectors import bits, count_bits, load, lowest_bit

# With many unrelated columns every box is within reach. After this many in a row, small ones are no longer measured.
PATIENCE = 24
SMALL_BOX = 8 * TILE


@inline
def _push(stack: Array, height: int, node: int, active: int) -> int:
    stack[height, 0], stack[height, 1] = node, active
    return height + 1


@inline
def _settle(tree: Tree, queries: Array, block: Block, crowded: int, due: int, count: int) -> None:
    """Make room in the logs of the crowded queries, and measure the logs that are due or stay full of ties."""
    waiting = crowded | due
    while waiting:
        query, waiting = lowest_bit(waiting), waiting & (waiting - 1)
        thin_log(block, query)
        if due >> query & 1 or 4 * block.logged[query] > 3 * len(block.log_starts):
            measure_log(block, query, queries[query], tree.points, count)


@inline
def _search_block(tree: Tree, queries: Array, homes: Array, block: Block, count: int) -> None:
    """Visit every leaf within some query's reach: first each query's home, then from the root, nearer child first."""
    everyone = (1 << len(queries)) - 1
    height = _push(block.stack, 0, 0, everyone)
    for query in range(len(queries)):
        if query == 0 or homes[query] != homes[query - 1]:
            height = _push(block.stack, height, homes[query], 0)
        block.stack[height - 1, 1] |= 1 << query
    fruitless, at_home = 0, True
    while height:
        height -= 1
        index, active = block.stack[height, 0], block.stack[height, 1]
        node = tree.nodes[index]
        at_home &= height > 0  # Until the root, which lies under the homes, comes up.
        if not at_home:
            if fruitless < PATIENCE or node.stop - node.start > SMALL_BOX:
                fewer = active & reaching(block, tree.boxes[index])
                active, fruitless = fewer, fruitless + 1 if fewer == active else 0
            active &= ~bits(load(homes, 0, TILE) == index)
        if active and node.left:
            on_right = active & bits(load(block.columns, (node.column, 0), TILE) > node.cut)
            near = int(2 * count_bits(on_right) > count_bits(active))
            height = _push(block.stack, height, node.left + 1 - near, active)
            height = _push(block.stack, height, node.left + near, active)
        elif active and scan_tile(block, tree.tiles[node.tile], node.start, node.stop, active, count):
            coarse = active & tighten(block)
            crowded = active & bits(load(block.logged, 0, TILE) == len(block.log_starts))
            _settle(tree, queries, block, crowded, coarse, count)
    _settle(tree, queries, block, 0, everyone, count)


@kernel
def search(
    tree: Tree, queries: Array, homes: Array, edges: Array, block: Block, distances: Array, neighbours: Array
) -> None:
    """Fill in the nearest points of the queries in each block `edges[i]:edges[i + 1]`, and the distances to them.

    Queries are padded like the tree's points and sorted by their home leaves; `homes` runs on for a tile past the end.
    """
    count = distances.shape[1]
    for index in range(len(edges) - 1):
        start, stop = edges[index], edges[index + 1]
        start_block(block, queries[start:stop], tree.centre)
        _search_block(tree, queries[start:stop], homes[start:], block, count)
        for query in range(stop - start):
            row_distances, row_neighbours = distances[start + query], neighbours[start + query]
            for rank in range(count):
                row_distances[rank] = math.sqrt(block.squares[query, rank])
                row_neighbours[rank] = block.points[query, rank]

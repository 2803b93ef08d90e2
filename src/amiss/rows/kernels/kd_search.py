"""Find exact nearest neighbours, for a block of up to 32 nearby queries at a time.

The block goes down the tree together, and a set of its queries is an integer with a bit for each. At a leaf, float32
distances only rule points out, with a margin for their rounding; what is left is measured and ranked in float64.
Equal distances rank by the point's number, so a query's answer does not depend on the others in its block.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from amiss.rows.kernels.kd_building import Tree
from amiss.rows.kernels.runtime import Array, inline, kernel
from amiss.rows.kernels.tiles import TILE, distances_from_four
from amiss.rows.kernels.vectors import (
    Vector,
    bits,
    count_bits,
    load,
    lowest_bit,
    maximum,
    minimum,
    multiply_add,
    shift_in,
    splat,
    store,
    total,
    where,
)

LANES = 8  # Points and ranked lists are padded to a multiple of this many float64 values.
NOBODY = 2**31 - 1
FLOAT32_STEP = 2.0**-23
BOX_MARGIN = 1 + 1e-9  # Distances to a box and to a point add their terms in different orders.
PATIENCE = 24  # After this many boxes in a row rule nobody out, small ones are not worth measuring.
SMALL_BOX = 8 * TILE


class Block(NamedTuple):
    """One thread's scratch. All distances in it are squared."""

    columns: Array  # The queries, column by column.
    rounded: Array  # The queries less the tree's centre, in float32.
    slack: Array  # What rounding its coordinates can add to a query's distances.
    radii: Array  # Each query's distance to the last neighbour found so far.
    distances: Array  # Each query's ranked list: the distances,
    neighbours: Array  # and the points at those distances.
    hits: Array  # For each query, the set of the leaf's points still to measure.
    queue: Array
    stack: Array


@inline
def _start_block(tree: Tree, queries: Array, block: Block) -> None:
    for query in range(len(queries)):
        norm = 0.0
        for column in range(len(tree.centre)):
            block.columns[column, query] = queries[query, column]
            centred = queries[query, column] - tree.centre[column]
            block.rounded[query, column] = centred
            norm += centred * centred
        # Rounding moves a distance r by at most s = step * (|query| + r), and (r + s)² <= r² * (1 + 1/256) + s² * 257.
        # The last term covers squares too small for float32.
        block.slack[query] = 257 * FLOAT32_STEP**2 * norm + 1e-36
        block.radii[query] = math.inf
        for start in range(0, block.distances.shape[1], LANES):
            store(block.distances, (query, start), splat(math.inf, LANES))
            store(block.neighbours, (query, start), splat(np.int32(NOBODY), LANES))


@inline
def _reaching(box: Array, block: Block) -> int:
    """The set of queries whose radius reaches the box."""
    squares = splat(0.0, TILE)
    for column in range(len(box)):
        values = load(block.columns, (column, 0), TILE)
        gap = values - minimum(maximum(values, box[column, 0]), box[column, 1])
        squares = multiply_add(gap, gap, squares)
    reaching: int = bits(squares <= load(block.radii, 0, TILE) * BOX_MARGIN)
    return reaching


@inline
def _exact_distance(query: Array, point: Array) -> float:
    gap = load(query, 0, LANES) - load(point, 0, LANES)
    squares = gap * gap
    for start in range(LANES, len(query), LANES):
        gap = load(query, start, LANES) - load(point, start, LANES)
        squares = multiply_add(gap, gap, squares)
    distance: float = total(squares)
    return distance


@inline
def _insert(distances: Array, neighbours: Array, distance: float, point: int) -> None:
    """Put a point into a ranked list without branching: every entry that ranks later moves up a lane."""
    new_distance, new_point = splat(distance, LANES), splat(np.int32(point), LANES)
    carried_distances, carried_points = new_distance, new_point
    for start in range(0, len(distances), LANES):
        old_distances, old_points = load(distances, start, LANES), load(neighbours, start, LANES)
        later = (old_distances > new_distance) | ((old_distances == new_distance) & (old_points > new_point))
        # With the new entry in the lanes that stay, the first lane that moves is filled from the one below it too.
        moving_distances, moving_points = maximum(old_distances, new_distance), where(later, old_points, new_point)
        store(distances, start, minimum(shift_in(carried_distances, moving_distances), old_distances))
        store(neighbours, start, where(later, shift_in(carried_points, moving_points), old_points))
        carried_distances, carried_points = moving_distances, moving_points


@inline
def _note_hits(block: Block, query: int, rough: Vector, filled: int, waiting: int) -> int:
    """Queue a query if any point of the tile may lie within its radius, and return the queue's new length."""
    allowance = 1 + 1 / 128 + 2 * FLOAT32_STEP * len(block.columns)  # Each column's addition rounds as well.
    # Asking which are too far keeps NaN, from coordinates beyond float32, among the hits.
    block.hits[query] = hits = filled & ~bits(rough > block.radii[query] * allowance + block.slack[query])
    block.queue[waiting] = query
    return waiting + int(hits != 0)


@inline
def _filter_tile(tile: Array, filled: int, active: int, block: Block) -> int:
    """Find each active query's hits, four queries at a time, and return how many queries have any."""
    waiting, rows = 0, block.rounded
    while active:
        a, active = lowest_bit(active), active & (active - 1)
        b, active = lowest_bit(active | 1 << TILE), active & (active - 1)  # Row TILE is a spare, for when we run out.
        c, active = lowest_bit(active | 1 << TILE), active & (active - 1)
        d, active = lowest_bit(active | 1 << TILE), active & (active - 1)
        from_a, from_b, from_c, from_d = distances_from_four(tile, rows[a], rows[b], rows[c], rows[d])
        waiting = _note_hits(block, a, from_a, filled, waiting)
        waiting = _note_hits(block, b, from_b, filled, waiting)
        waiting = _note_hits(block, c, from_c, filled, waiting)
        waiting = _note_hits(block, d, from_d, filled, waiting)
    return waiting


@inline
def _scan_leaf(tree: Tree, leaf: int, queries: Array, active: int, count: int, block: Block) -> None:
    """Offer a leaf's points to the active queries.

    Queries take turns, one hit each, because an insertion must wait for the one before it in the same list.
    """
    node = tree.nodes[leaf]
    waiting = _filter_tile(tree.tiles[node.tile], (1 << (node.stop - node.start)) - 1, active, block)
    turn = 0
    while turn < waiting:
        query = block.queue[turn]
        hits = block.hits[query]
        point = np.uintp(node.start + lowest_bit(hits))
        distance = _exact_distance(queries[query], tree.points[point])
        _insert(block.distances[query], block.neighbours[query], distance, point)
        block.radii[query] = block.distances[query, np.uintp(count - 1)]
        block.hits[query] = hits = hits & (hits - 1)
        block.queue[waiting] = query
        waiting += hits != 0
        turn += 1


@inline
def _push(stack: Array, height: int, node: int, active: int) -> int:
    stack[height, 0], stack[height, 1] = node, active
    return height + 1


@inline
def _search_block(tree: Tree, queries: Array, homes: Array, count: int, block: Block) -> None:
    """Visit every leaf that some query's radius reaches, nearest first, starting with each query's home."""
    height = _push(block.stack, 0, 0, (1 << len(queries)) - 1)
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
                reaching = active & _reaching(tree.boxes[index], block)
                fruitless = fruitless + 1 if reaching == active else 0
                active = reaching
            if not node.left:
                active &= ~bits(load(homes, 0, TILE) == index)
        if not active:
            continue
        if node.left:
            on_right = active & bits(load(block.columns, (node.column, 0), TILE) > node.cut)
            near = int(2 * count_bits(on_right) > count_bits(active))
            height = _push(block.stack, height, node.left + 1 - near, active)
            height = _push(block.stack, height, node.left + near, active)
        else:
            _scan_leaf(tree, index, queries, active, count, block)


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
        _start_block(tree, queries[start:stop], block)
        _search_block(tree, queries[start:stop], homes[start:], count, block)
        for query in range(stop - start):
            row_distances, row_neighbours = distances[start + query], neighbours[start + query]
            for rank in range(count):
                row_distances[rank] = math.sqrt(block.distances[query, rank])
                row_neighbours[rank] = block.neighbours[query, rank]

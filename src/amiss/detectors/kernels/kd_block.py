"""What a block of up to 32 queries knows during a search. A set of queries, or of a tile's points, is a bit mask.

Distances are first taken *roughly*, in float32. With a margin for rounding, the k-th smallest rough distance bounds
the *reach* within which a query's neighbours must lie. Only the points still within reach at the end are measured in
float64 and ranked. Equal distances rank by the point's number, so no answer depends on the rest of the block.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from amiss.detectors.kernels.runtime import Array, inline
from amiss.detectors.kernels.tiles import TILE, distances_from_four
from amiss.detectors.kernels.vectors import (
    Vector,
    bits,
    count_bits,
    last,
    load,
    lowest_bit,
    maximum,
    minimum,
    multiply_add,
    shift_up,
    splat,
    square_root,
    store,
    total,
    widen,
)

LANES = 8  # Points and queries are padded with zeros to a multiple of this many columns.
SPARE = TILE  # A query that stands in when fewer than four are left. Nothing is within its reach.
ROUNDING = 2.0**-24  # Of float32, relative to the value.
UNDERFLOW = 1e-16  # Distances below this may vanish when squared in float32,
OVERFLOW = 1e18  # and those above this become infinite.
EXACT_MARGIN = 1 + 1e-9  # Distances to a box and to a point add their terms in different orders.

Four = tuple[int, int, int, int]


class Block(NamedTuple):
    """One thread's scratch. Arrays have an entry for each query unless they say otherwise."""

    columns: Array  # The queries, column by column.
    rounded: Array  # The queries less the tree's centre, in float32.
    slack: Array  # How far rounding the coordinates can move a distance.
    reach: Array
    limits: Array  # The largest rough squared distance of a point within reach.
    smallest: Array  # The smallest rough squared distances so far, in order,
    first: Array  # the first of them,
    kth: Array  # and the k-th.
    logged: Array  # How many tiles are in the query's log, which is indexed by entry and then by query:
    log_squares: Array  # the rough squared distances to the tile,
    log_starts: Array  # the number of its first point,
    log_hits: Array  # and the set of its points that were within reach.
    measured: Array  # How many candidates have been measured exactly:
    squares: Array  # their squared distances,
    points: Array  # and their numbers. The spare query's row of each is scratch.
    ranks: Array  # Of one query's candidates.
    fresh: Array  # Four queries' rough squares in the current tile, then infinities for when they run out of hits.
    stack: Array  # Of nodes to visit, each with its set of queries.


@inline
def start_block(block: Block, queries: Array, centre: Array) -> None:
    for column in range(len(block.columns)):
        for query in range(len(queries)):
            block.columns[column, query] = queries[query, column]
    for query in range(len(queries)):
        row, rounded = queries[query], block.rounded[query]
        for column in range(len(rounded)):
            rounded[column] = row[column] - centre[column]
        # Both the query and the point are rounded, and a near point is about as large as the query.
        block.slack[query] = 3 * ROUNDING * math.sqrt(_exact_square(row, centre)) + UNDERFLOW
        block.reach[query] = block.limits[query] = block.kth[query] = math.inf
        block.logged[query] = block.measured[query] = 0
        for start in range(0, block.smallest.shape[1], TILE):
            store(block.smallest, (query, start), splat(np.float32(math.inf), TILE))


@inline
def reaching(block: Block, box: Array) -> int:
    """The set of queries whose reach touches the box."""
    squares = splat(0.0, TILE)
    for column in range(len(block.columns)):
        values = load(block.columns, (column, 0), TILE)
        gap = values - minimum(maximum(values, box[0, column]), box[1, column])
        squares = multiply_add(gap, gap, squares)
    reach = load(block.reach, 0, TILE)
    return int(bits(squares <= reach * reach))


@inline
def _within_limit(block: Block, query: int, squares: Vector) -> int:
    """Asking which are too far keeps NaN, from coordinates beyond float32, among the hits."""
    return int(~bits(squares > block.limits[query]))


@inline
def _log_tile(block: Block, query: int, squares: Vector, start: int, hits: int) -> None:
    entry = np.uintp(block.logged[query])
    store(block.log_squares, (entry, query, 0), squares)
    block.log_starts[entry, query], block.log_hits[entry, query] = start, hits
    block.logged[query] += hits != 0  # Writing regardless and counting afterwards spares a branch.


@inline
def _insert_hit(ordered: Vector, values: Array, hits: int, pass_on: bool) -> tuple[Vector, int]:
    """Put the first hit's value into a sorted vector, and return that and the other hits. With none, do nothing.

    Each lane becomes the median of itself, the lane before it and the value. With `pass_on`, whichever falls off the
    end takes the hit's place, for the next vector of a longer list.
    """
    lane = np.uintp(lowest_bit(hits))
    value = values[lane]
    if pass_on:
        values[lane] = max(last(ordered), value)
    return minimum(maximum(shift_up(ordered), value), ordered), hits & (hits - 1)


@inline
def _insert_hits(block: Block, queries: Four, hits: Four, start: int) -> None:
    """Update one vector of four queries' lists together, because each insertion has to wait for the one before."""
    lists, fresh, pass_on = block.smallest, block.fresh, start + TILE < block.smallest.shape[1]
    a, b, c, d = queries
    hits_a, hits_b, hits_c, hits_d = hits
    list_a, list_b = load(lists, (a, start), TILE), load(lists, (b, start), TILE)
    list_c, list_d = load(lists, (c, start), TILE), load(lists, (d, start), TILE)
    while hits_a | hits_b | hits_c | hits_d:
        list_a, hits_a = _insert_hit(list_a, fresh[0], hits_a, pass_on)
        list_b, hits_b = _insert_hit(list_b, fresh[1], hits_b, pass_on)
        list_c, hits_c = _insert_hit(list_c, fresh[2], hits_c, pass_on)
        list_d, hits_d = _insert_hit(list_d, fresh[3], hits_d, pass_on)
    for query, ordered in (a, list_a), (b, list_b), (c, list_c), (d, list_d):
        store(lists, (query, start), ordered)


@inline
def _take_query(active: int) -> tuple[Any, int]:
    """The first query of a set, or the spare one, and the rest. Unsigned indices spare Numba a test of the sign."""
    return np.uintp(lowest_bit(active | 1 << SPARE)), active & (active - 1)


@inline
def scan_tile(block: Block, tile: Array, start: int, stop: int, active: int, count: int) -> bool:
    """Take rough distances from the active queries to points `start:stop`, and say whether any was a hit."""
    rows, filled, changed = block.rounded, (1 << (stop - start)) - 1, 0
    while active:
        a, active = _take_query(active)
        b, active = _take_query(active)
        c, active = _take_query(active)
        d, active = _take_query(active)
        squares = distances_from_four(tile, rows[a], rows[b], rows[c], rows[d])
        hits = (
            filled & _within_limit(block, a, squares[0]),
            filled & _within_limit(block, b, squares[1]) * (b != SPARE),
            filled & _within_limit(block, c, squares[2]) * (c != SPARE),
            filled & _within_limit(block, d, squares[3]) * (d != SPARE),
        )
        if not hits[0] | hits[1] | hits[2] | hits[3]:
            continue
        for slot, query in enumerate((a, b, c, d)):
            _log_tile(block, query, squares[slot], start, hits[slot])
            store(block.fresh, (slot, 0), minimum(squares[slot], math.inf))  # NaN becomes infinity.
            changed |= 1 << int(np.int64(query))
        for part in range(0, count, TILE):
            _insert_hits(block, (a, b, c, d), hits, part)
    if not changed:
        return False
    while changed:
        query, changed = _take_query(changed)
        block.first[query], block.kth[query] = block.smallest[query, 0], block.smallest[query, np.uintp(count - 1)]
    return True


@inline
def tighten(block: Block) -> int:
    """Bring each reach up to date. Return the set of queries whose neighbours float32 cannot tell apart."""
    rough, slack = widen(square_root(load(block.kth, 0, TILE))), load(block.slack, 0, TILE)
    stretch = 1 + (0.6 * len(block.columns) + 8) * ROUNDING  # Each column's addition rounds; the root halves that.
    reach = minimum(load(block.reach, 0, TILE), multiply_add(rough, stretch, slack))
    limit = multiply_add(reach, stretch, slack)
    store(block.reach, 0, reach)
    store(block.limits, 0, limit * limit)
    rough = minimum(rough, OVERFLOW)
    spread = rough - widen(square_root(load(block.first, 0, TILE)))
    return int(bits(spread < 2 * multiply_add(rough, stretch - 1, slack)))


@inline
def thin_log(block: Block, query: int) -> None:
    """Drop the logged hits that have since fallen out of reach, and the entries left with none."""
    kept = 0
    for entry in range(block.logged[query]):
        squares = load(block.log_squares, (entry, query, 0), TILE)
        hits = block.log_hits[entry, query] & _within_limit(block, query, squares)
        store(block.log_squares, (kept, query, 0), squares)
        block.log_starts[kept, query], block.log_hits[kept, query] = block.log_starts[entry, query], hits
        kept += hits != 0
    block.logged[query] = kept


@inline
def _exact_square(query: Array, point: Array) -> float:
    summed, whole = 0.0, len(query) // TILE * TILE
    if whole:  # Long rows get several independent sums.
        wide = splat(0.0, TILE)
        for start in range(0, whole, TILE):
            gaps = load(query, start, TILE) - load(point, start, TILE)
            wide = multiply_add(gaps, gaps, wide)
        summed = total(wide)
    narrow = splat(0.0, LANES)
    for start in range(whole, len(query), LANES):
        gap = load(query, start, LANES) - load(point, start, LANES)
        narrow = multiply_add(gap, gap, narrow)
    return float(summed + total(narrow))


@inline
def _keep_nearest(block: Block, query: int, count: int) -> None:
    """Sort the measured candidates, by counting those that come before each, and keep the first `count`."""
    squares, points, size = block.squares[query], block.points[query], block.measured[query]
    store(squares, size, splat(math.inf, TILE))
    for candidate in range(size):
        square, point, rank = squares[candidate], points[candidate], np.uintp(0)
        for start in range(0, size, TILE):
            others = load(squares, start, TILE)
            earlier = bits(others < square) | (bits(others == square) & bits(load(points, start, TILE) < point))
            rank += np.uintp(count_bits(earlier))
        block.ranks[candidate] = rank
    for candidate in range(size):  # A loop of its own, since a write to an unknown place holds up later reads.
        rank = block.ranks[candidate]
        block.squares[SPARE, rank], block.points[SPARE, rank] = squares[candidate], points[candidate]
    for start in range(0, count, TILE):
        store(squares, start, load(block.squares, (SPARE, start), TILE))
        store(points, start, load(block.points, (SPARE, start), TILE))
    if size >= count:
        block.measured[query] = count
        block.reach[query] = min(block.reach[query], math.sqrt(squares[count - 1]) * EXACT_MARGIN)


@inline
def measure_log(block: Block, query: int, row: Array, points: Array, count: int) -> None:
    """Empty the query's log into its exact candidates, which end up in order."""
    entry, entries = 0, block.logged[query]
    while entry < entries:
        size, worst, worst_point = block.measured[query], math.inf, 0
        if size == count:
            worst, worst_point = block.squares[query, size - 1], block.points[query, size - 1]
        while entry < entries and size <= count + TILE:
            hits = block.log_hits[entry, query]
            while hits:
                point, hits = block.log_starts[entry, query] + lowest_bit(hits), hits & (hits - 1)
                square = _exact_square(row, points[np.uintp(point)])
                if square < worst or (square == worst and point < worst_point):
                    block.squares[query, np.uintp(size)], block.points[query, np.uintp(size)] = square, point
                    size += 1
            entry += 1
        if size > block.measured[query]:
            block.measured[query] = size
            _keep_nearest(block, query, count)
    block.logged[query] = 0

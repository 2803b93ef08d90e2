"""Exact squared distances from a tile of queries to every point, for the shapes where a tree cannot help."""

from __future__ import annotations

from typing import NamedTuple

from amiss.detectors.kernels.runtime import Array, inline, kernel
from amiss.detectors.kernels.tiles import STRIP, TILE, strip_from_four
from amiss.detectors.kernels.vectors import bits, lanes_within, load, lowest_bit, store


class Lists(NamedTuple):
    """Each query's nearest points so far. Ties go to the lower number, so the order of entry does not matter."""

    squares: Array
    points: Array
    bounds: Array  # The last square of each list, and a tile of padding.


@kernel
def measure(tile: Array, points: Array, squares: Array) -> None:
    """Put in `squares[point, query]` the squared distance between the two."""
    for first in range(0, len(points), 4):
        four, last = points[first:], len(points) - first - 1
        a, b, c, d = four[0], four[min(1, last)], four[min(2, last)], four[min(3, last)]
        for start in range(0, TILE, lanes_within(tile, STRIP, TILE)):
            for point, vector in enumerate(strip_from_four(tile, start, a, b, c, d)):
                store(squares, (first + min(point, last), start), vector)


@inline
def _insert(lists: Lists, query: int, square: float, point: int) -> None:
    squares, points = lists.squares[query], lists.points[query]
    place = len(squares)
    while place and (square < squares[place - 1] or (square == squares[place - 1] and point < points[place - 1])):
        place -= 1
        if place + 1 < len(squares):
            squares[place + 1], points[place + 1] = squares[place], points[place]
    if place < len(squares):
        squares[place], points[place] = square, point
        lists.bounds[query] = squares[-1]


@kernel
def enter(squares: Array, start: int, stop: int, mutual: int, lists: Lists) -> None:
    """Enter what was measured for queries `start:stop` in their lists, and in those of the first `mutual` points."""
    filled = (1 << (stop - start)) - 1
    for point in range(len(squares)):
        to_queries = load(squares, (point, 0), TILE)
        hits = filled & bits(to_queries <= load(lists.bounds, start, TILE))
        while hits:
            lane, hits = lowest_bit(hits), hits & (hits - 1)
            _insert(lists, start + lane, squares[point, lane], point)
        hits = filled & bits(to_queries <= lists.bounds[point]) if point < mutual else 0
        while hits:
            lane, hits = lowest_bit(hits), hits & (hits - 1)
            _insert(lists, point, squares[point, lane], start + lane)

"""Exact squared distances from a tile of queries to every point, for the shapes where a tree cannot help."""

from __future__ import annotations

from amiss.detectors.kernels.runtime import Array, inline, kernel
from amiss.detectors.kernels.tiles import TILE, distances_from_four
from amiss.detectors.kernels.vectors import bits, load, lowest_bit, store


@inline
def _measure_four(tile: Array, points: Array, squares: Array) -> None:
    """Fill the first rows of `squares` from the first four points, or from as many as there are."""
    last = len(points) - 1
    found = distances_from_four(tile, points[0], points[min(1, last)], points[min(2, last)], points[min(3, last)])
    for point, vector in enumerate(found):
        store(squares, (min(point, last), 0), vector)


@kernel
def measure(tile: Array, points: Array, squares: Array) -> None:
    """Put in `squares[point, query]` the squared distance between the two."""
    for first in range(0, len(points), 4):
        _measure_four(tile, points[first:], squares[first:])


@inline
def _insert(least: Array, nearest: Array, square: float, point: int) -> None:
    place = len(least) - 1
    while place and least[place - 1] > square:
        least[place], nearest[place] = least[place - 1], nearest[place - 1]
        place -= 1
    least[place], nearest[place] = square, point


@kernel
def list_nearest(tile: Array, points: Array, scratch: Array, least: Array, nearest: Array) -> None:
    """Fill each query's row of `least` with its smallest squares in order, and say whose they are.

    `least` starts infinite, as do the five rows of `scratch`: four points' squares, and the bound for each query.
    """
    for first in range(0, len(points), 4):
        _measure_four(tile, points[first:], scratch)
        for point in range(min(4, len(points) - first)):
            hits = bits(load(scratch, (point, 0), TILE) < load(scratch, (4, 0), TILE)) & ((1 << len(least)) - 1)
            while hits:
                query, hits = lowest_bit(hits), hits & (hits - 1)
                _insert(least[query], nearest[query], scratch[point, query], first + point)
                scratch[4, query] = least[query, -1]

"""Squared distances to a *tile*: 32 points stored column by column, so that each column is one vector.

Differences are squared directly. Expanding into dot products would save an instruction and cancel away the digits
that tell near points apart.
"""

from __future__ import annotations

from amiss.detectors.kernels.runtime import Array, inline
from amiss.detectors.kernels.vectors import Vector, load, multiply_add, splat

TILE = 32


@inline
def _add_square(gap: Vector, squares: Vector) -> Vector:
    return multiply_add(gap, gap, squares)


@inline
def distances_from_one(tile: Array, row: Array) -> Vector:
    squares = splat(tile.dtype.type(0), TILE)
    for column in range(len(tile)):
        squares = _add_square(load(tile, (column, 0), TILE) - row[column], squares)
    return squares


@inline
def distances_from_four(tile: Array, a: Array, b: Array, c: Array, d: Array) -> tuple[Vector, Vector, Vector, Vector]:
    """Four rows share each load of the tile, and give the CPU enough independent sums to stay busy."""
    from_a = from_b = from_c = from_d = splat(tile.dtype.type(0), TILE)
    for column in range(len(tile)):
        points = load(tile, (column, 0), TILE)
        from_a = _add_square(points - a[column], from_a)
        from_b = _add_square(points - b[column], from_b)
        from_c = _add_square(points - c[column], from_c)
        from_d = _add_square(points - d[column], from_d)
    return from_a, from_b, from_c, from_d

"""Squared distances to a *tile*: 32 points stored column by column, so that each column is one vector.

Differences are squared directly. Expanding into dot products would save an instruction and cancel away the digits
that tell near points apart.
"""

from __future__ import annotations

from amiss.detectors.kernels.runtime import REGISTER_ROOM, Array, inline
from amiss.detectors.kernels.vectors import Vector, append, lanes_within, load, multiply_add, splat

FourVectors = tuple[Vector, Vector, Vector, Vector]

TILE = 32
STRIP = REGISTER_ROOM // 8  # Bytes of a column taken at once. Four sums of more would spill from the registers.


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
def strip_from_four(tile: Array, start: int, a: Array, b: Array, c: Array, d: Array) -> FourVectors:
    """Four rows share each load of the tile, and give the CPU enough independent sums to stay busy."""
    lanes = lanes_within(tile, STRIP, TILE)
    from_a = from_b = from_c = from_d = splat(tile.dtype.type(0), lanes)
    for column in range(len(tile)):
        points = load(tile, (column, start), lanes)
        from_a = _add_square(points - a[column], from_a)
        from_b = _add_square(points - b[column], from_b)
        from_c = _add_square(points - c[column], from_c)
        from_d = _add_square(points - d[column], from_d)
    return from_a, from_b, from_c, from_d


@inline
def distances_from_four(tile: Array, a: Array, b: Array, c: Array, d: Array) -> FourVectors:
    from_a = from_b = from_c = from_d = splat(tile.dtype.type(0), TILE)
    for start in range(0, TILE, lanes_within(tile, STRIP, TILE)):
        more = strip_from_four(tile, start, a, b, c, d)
        from_a, from_b = append(from_a, more[0]), append(from_b, more[1])
        from_c, from_d = append(from_c, more[2]), append(from_d, more[3])
    return from_a, from_b, from_c, from_d

"""Exact squared distances between all pairs of rows, for the shapes where a tree cannot help."""

from __future__ import annotations

from amiss.detectors.kernels.runtime import Array, inline, kernel
from amiss.detectors.kernels.vectors import Vector, bits, load, multiply_add, splat, total

LANES = 8  # Rows are padded with zeros to a multiple of this many columns.
PANEL = 512  # Columns taken at a time, so that eight rows fit in the fastest cache.

Four = tuple[Vector, Vector, Vector, Vector]


@inline
def _load_four(rows: Array, column: int) -> Four:
    """Part of each of the first four rows. With fewer, the last is repeated."""
    last = len(rows) - 1
    return (
        load(rows, (0, column), LANES),
        load(rows, (min(1, last), column), LANES),
        load(rows, (min(2, last), column), LANES),
        load(rows, (min(3, last), column), LANES),
    )


@inline
def _add_squares(query: Vector, points: Four, sums: Four) -> Four:
    a, b, c, d = query - points[0], query - points[1], query - points[2], query - points[3]
    return (
        multiply_add(a, a, sums[0]),
        multiply_add(b, b, sums[1]),
        multiply_add(c, c, sums[2]),
        multiply_add(d, d, sums[3]),
    )


@inline
def _add_four_by_four(queries: Array, points: Array, start: int, stop: int, squares: Array) -> None:
    """Sixteen sums in registers, over columns `start:stop`: eight loads feed them all."""
    zero = splat(0.0, LANES)
    a = b = c = d = (zero, zero, zero, zero)
    for column in range(start, stop, LANES):
        asking, near = _load_four(queries, column), _load_four(points, column)
        a, b = _add_squares(asking[0], near, a), _add_squares(asking[1], near, b)
        c, d = _add_squares(asking[2], near, c), _add_squares(asking[3], near, d)
    for query, sums in enumerate((a, b, c, d)):
        totals = total(sums[0]), total(sums[1]), total(sums[2]), total(sums[3])
        for point in range(min(4, len(points)) if query < len(queries) else 0):
            squares[query, point] += totals[point]


@kernel
def add_squared_distances(queries: Array, points: Array, first: int, squares: Array) -> None:
    """Add to `squares[query, point]` the squared distance between the two, for the points from `first` on."""
    width = points.shape[1]
    for start in range(0, width, PANEL):
        for point in range(first, len(points), 4):
            for query in range(0, len(queries), 4):
                corner = squares[query:, point:]
                _add_four_by_four(queries[query:], points[point:], start, min(start + PANEL, width), corner)


@kernel
def list_nearest(squares: Array, least: Array, nearest: Array) -> None:
    """Fill each row of `least`, which starts infinite, with that row's smallest squares in order, and say whose."""
    last = least.shape[1] - 1
    for query in range(len(squares)):
        row, kept, whose = squares[query], least[query], nearest[query]
        for start in range(0, len(row), LANES):
            if start + LANES <= len(row) and not bits(load(row, start, LANES) < kept[last]):
                continue
            for point in range(start, min(start + LANES, len(row))):
                if row[point] < kept[last]:
                    place = last
                    while place and kept[place - 1] > row[point]:
                        kept[place], whose[place] = kept[place - 1], whose[place - 1]
                        place -= 1
                    kept[place], whose[place] = row[point], point

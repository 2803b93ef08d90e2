"""The Gaussian kernel between rows and tiles of points. It compiles for float32 or float64."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from amiss.detectors.kernels.runtime import Array, inline, kernel
from amiss.detectors.kernels.tiles import TILE, distances_from_four, distances_from_one
from amiss.detectors.kernels.vectors import (
    Vector,
    load,
    maximum,
    multiply_add,
    splat,
    split_exponent,
    store,
    total,
    widen,
)

LEAST_EXPONENT = -80.0  # 2 ** -80 is as good as 0, and keeps clear of the subnormal numbers that slow a CPU down.
PANEL = 2**15  # Values of the centres that are used for all rows before the next ones, to stay in the cache.


def _fit_series(degree: int) -> tuple[float, ...]:
    """A polynomial for (2 ** x - 1) / x between -1/2 and 1/2, highest power first."""
    fitted = Chebyshev.interpolate(lambda x: np.expm1(x * math.log(2)) / x, degree, domain=[-0.5, 0.5])
    return tuple(fitted.convert(kind=Polynomial).coef[::-1].tolist())


# The degrees at which the error falls below the rounding of each type.
FLOAT32_SERIES, FLOAT64_SERIES = _fit_series(5), _fit_series(11)


class Bell(NamedTuple):
    """The kernel 2 ** -(rate * squared distance)."""

    rate: float
    series: tuple[float, ...]


@inline
def _similarity(squares: Vector, bell: Bell) -> Vector:
    power, rest = split_exponent(maximum(squares * -bell.rate, LEAST_EXPONENT))
    result = multiply_add(rest, bell.series[0], bell.series[1])
    for coefficient in bell.series[2:]:
        result = multiply_add(result, rest, coefficient)
    return multiply_add(result, rest, 1.0) * power


@inline
def fill_similarities(tiles: Array, row: Array, bell: Bell, similarities: Array) -> None:
    """The kernel between one row and every point of the tiles."""
    for index in range(len(tiles)):
        store(similarities, index * TILE, _similarity(distances_from_one(tiles[index], row), bell))


@inline
def _add_four(tiles: Array, weights: Array, rows: Array, bell: Bell, sums: Array) -> None:
    """Add up to four rows' sums. With fewer, the last is repeated, so a row's rounding never depends on its batch."""
    last = len(rows) - 1
    a, b, c, d = rows[0], rows[min(1, last)], rows[min(2, last)], rows[last]
    sum_a = sum_b = sum_c = sum_d = splat(0.0, TILE)
    for index in range(len(tiles)):
        from_a, from_b, from_c, from_d = distances_from_four(tiles[index], a, b, c, d)
        weight = load(weights, (index, 0), TILE)
        sum_a = multiply_add(widen(_similarity(from_a, bell)), weight, sum_a)
        sum_b = multiply_add(widen(_similarity(from_b, bell)), weight, sum_b)
        sum_c = multiply_add(widen(_similarity(from_c, bell)), weight, sum_c)
        sum_d = multiply_add(widen(_similarity(from_d, bell)), weight, sum_d)
    totals = total(sum_a), total(sum_b), total(sum_c), total(sum_d)
    for row in range(len(rows)):
        sums[row] += totals[row]


@kernel
def add_similarities(tiles: Array, weights: Array, rows: Array, bell: Bell, sums: Array) -> None:
    """Add to `sums` each row's kernel with every point of the tiles, times that point's weight, in float64."""
    step = max(1, PANEL // (TILE * rows.shape[1]))
    for first in range(0, len(tiles), step):
        for start in range(0, len(rows), 4):
            _add_four(tiles[first : first + step], weights[first:], rows[start : start + 4], bell, sums[start:])

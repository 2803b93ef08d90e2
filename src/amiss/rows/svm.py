"""The one-class SVM of Schölkopf and others (2001) with the Gaussian kernel, solved to libsvm's stopping rule.

A row's score is its kernel with every training row, weighted by that row's alpha. At the solution the lowest-scoring
rows hold all the alpha that they may, the highest hold none, and those in between share one score, the offset.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from amiss.rows.kernels import rbf, smo
from amiss.rows.kernels.runtime import Array, aligned, in_parallel
from amiss.rows.kernels.tiles import TILE

WORKING_SET = 512  # Rows taken from each bound in a round, beside up to twice as many from between the bounds.
THINNING = 8  # A big problem starts from the solution on one row in this many.
STEPS_A_ROW = 20  # Ends a round, so that Ctrl-C is heard and rows outside the working set get their turn.
WORK_A_TASK = 2**24  # Pairs times (columns + 16): under a millisecond.


def _tiled(points: Array) -> Array:
    whole, rest = divmod(len(points), TILE)
    tiles = aligned((whole + bool(rest), points.shape[1], TILE), points.dtype)
    tiles[:whole] = points[: whole * TILE].reshape(whole, TILE, points.shape[1]).transpose(0, 2, 1)
    tiles[whole:, :, :rest] = points[whole * TILE :].T
    return tiles


class Mixture:
    """A weighted sum of kernels around some points."""

    def __init__(self, points: Array, weights: Array) -> None:
        self.tiles = _tiled(points)
        self.weights = aligned((len(self.tiles), TILE), np.float64)
        self.weights.ravel()[: len(weights)] = weights

    def at(self, points: Array, *, threads: int) -> Array:
        sums = np.zeros(len(points))
        series = rbf.SERIES[points.dtype]

        def add_some(start: int, stop: int) -> None:
            rbf.add_similarities(self.tiles, self.weights, points[start:stop], series, sums[start:stop])

        work = max(self.weights.size, TILE) * (points.shape[1] + 16)
        in_parallel(add_some, len(points), step=4 * max(16, WORK_A_TASK // work // 4), threads=threads)
        return sums


@dataclass(frozen=True)
class Scaling:
    """Turns rows into points whose kernel is 2 ** -(squared distance), in float32 if that is precise enough."""

    centre: Array
    factor: float
    dtype: type

    def points(self, X: Array) -> Array:
        points = np.empty(X.shape, self.dtype)
        with np.errstate(over="ignore"):  # A point at infinity is rightly unlike any other.
            return np.multiply(X - self.centre, self.factor, out=points, casting="same_kind")


def choose_scaling(X: Array, gamma: float, total_alpha: float, tolerance: float) -> Scaling:
    centre = X.mean(axis=0)
    offsets = X - centre
    factor = math.sqrt(gamma / math.log(2))
    norms = np.einsum("ij,ij->i", offsets, offsets) * factor**2
    typical = math.sqrt(norms.mean())
    # Rounding a point moves its score by up to this share of its norm, times the alpha around it.
    error = 2.0**-25 * max(max(typical, 1) * total_alpha, math.sqrt(norms.max()))
    # Points that are all close have kernels of nearly 1, whose differences float32 would lose.
    return Scaling(centre, factor, np.float32 if error < tolerance and typical > 0.03 else np.float64)


@dataclass(frozen=True)
class Solution:
    alphas: Array
    offset: float
    steps: int
    converged: bool


def _fill_lowest(scores: Array, limits: Array, nu: float) -> Array:
    """Share out all the alpha, filling the rows of lowest score first."""
    order = scores.argsort()
    ordered = limits[order]
    alphas = np.empty(len(limits))
    filled = ordered.cumsum()
    alphas[order] = np.where(filled <= nu * filled[-1], ordered, np.maximum(nu * filled[-1] - (filled - ordered), 0))
    return np.minimum(alphas, limits)


def _first_guess(points: Array, limits: Array, nu: float, threads: int) -> Array:
    """Alphas close to the solution, which saves most of the steps, each of which would cost a pass over all rows."""
    if len(points) <= 4 * WORKING_SET:
        return _fill_lowest(-np.einsum("ij,ij->i", points, points), limits, nu)
    few, few_limits = points[::THINNING].copy(), limits[::THINNING] / limits[::THINNING].mean()
    alphas = solve(few, few_limits, nu, tolerance=1e-2, most_steps=10 * len(few), threads=threads).alphas
    return _fill_lowest(Mixture(few[alphas > 0], alphas[alphas > 0]).at(points, threads=threads), limits, nu)


def _lowest(candidates: Array, values: Array, count: int) -> Array:
    rows = np.flatnonzero(candidates)
    return rows if len(rows) <= count else rows[values[rows].argpartition(count)[:count]]


def _choose_working_set(scores: Array, can_rise: Array, can_fall: Array, middle: float) -> Array:
    """The rows at each bound that most want to leave it, and the rows between the bounds that are furthest off."""
    if len(scores) <= 4 * WORKING_SET:
        return np.arange(len(scores))
    free = can_rise & can_fall
    free_low = _lowest(free, scores, WORKING_SET)
    free[free_low] = False
    parts = _lowest(~can_fall, scores, WORKING_SET), _lowest(~can_rise, -scores, WORKING_SET)
    return np.concatenate([*parts, free_low, _lowest(free, -scores, WORKING_SET)])


def _improve(
    points: Array, limits: Array, alphas: Array, scores: Array, tolerance: float, most_steps: int
) -> tuple[Array, Array, int]:
    """Optimise these rows with all others held still. Return their alphas and scores, and the steps taken."""
    tiles = _tiled(points)
    size = len(tiles) * TILE
    state = aligned((3, size), np.float64)
    state[:, : len(points)] = limits, alphas, scores
    slots = np.full(size + 1, -1)
    slots[-1] = 0
    problem = smo.Problem(points, tiles, *state, np.empty((len(points), size), points.dtype), slots)
    steps = smo.improve(problem, rbf.SERIES[points.dtype], tolerance, min(most_steps, STEPS_A_ROW * size))
    return problem.alphas[: len(points)], problem.scores[: len(points)], steps


def solve(points: Array, limits: Array, nu: float, *, tolerance: float, most_steps: int, threads: int) -> Solution:
    """Find the alphas, between 0 and their positive `limits` and summing to the share `nu` of them."""
    alphas = _first_guess(points, limits, nu, threads)
    scores = Mixture(points[alphas > 0], alphas[alphas > 0]).at(points, threads=threads)
    tolerance = max(tolerance, 1e-13 * scores.max())  # Any finer is lost in the rounding of the scores.
    steps = 0
    while True:
        can_rise, can_fall = alphas < limits, alphas > 0
        high = np.where(can_fall, scores, 0).max()
        low = np.where(can_rise, scores, np.inf).min()
        if high - low < tolerance or steps >= most_steps:
            break
        rows = _choose_working_set(scores, can_rise, can_fall, 0)
        whole = len(rows) == len(points)
        # While rows outside the working set may be far off, there is no point in polishing those inside it.
        aim = tolerance / 2 if whole else max(tolerance / 2, (high - low) / 1000)
        better, own_scores, taken = _improve(
            points[rows], limits[rows], alphas[rows], scores[rows], aim, most_steps - steps
        )
        if not whole:
            changes = better - alphas[rows]
            scores += Mixture(points[rows[changes != 0]], changes[changes != 0]).at(points, threads=threads)
        alphas[rows], scores[rows] = better, own_scores
        steps += taken
    free = can_rise & can_fall
    offset = scores[free].mean() if free.any() else (high + low) / 2 if can_rise.any() else high
    return Solution(alphas, float(offset), steps, converged=bool(high - low < tolerance))

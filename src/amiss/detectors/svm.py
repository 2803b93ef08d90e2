"""The one-class SVM of Schölkopf and others (2001) with the Gaussian kernel, solved to libsvm's stopping rule.

A row's score is its kernel with every training row, weighted by that row's alpha. At the solution the lowest-scoring
rows hold all the alpha that they may, the highest hold none, and those in between share one score, the offset.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from amiss.detectors.kernels import rbf, smo
from amiss.detectors.kernels.runtime import Array, aligned, in_parallel
from amiss.detectors.kernels.tiles import TILE

WORKING_SET = 512  # Rows taken from each bound in a round, beside up to twice as many from between the bounds.
CACHED_ROWS = 7000  # When many lie between the bounds, up to this many are solved at once: a 200 MB float32 kernel.
THINNING = 8  # A big problem starts from the solution on one row in this many.
GUESS_COLUMNS = 256  # A small one starts from the rows farthest from the mean, in this many columns at most.
STEPS_A_ROW = 20  # Ends a round, so that Ctrl-C is heard and rows outside the working set get their turn.
POLISH = 0.1  # The last steps are cheap, so a round aims at this share of the tolerance.
FINEST = 1e-13  # A gap below this share of the scores is lost in their rounding.
HUDDLED = 0.03  # Points nearer the centre than this have kernels of nearly 1, whose differences float32 would lose.
CACHED_CELLS = 2**15
WORK_A_TASK = 2**24  # Pairs times (columns + 16): under a millisecond.


def _tiled(points: Array) -> Array:
    whole, rest = divmod(len(points), TILE)
    tiles = aligned((whole + bool(rest), points.shape[1], TILE), points.dtype)
    tiles[:whole] = points[: whole * TILE].reshape(whole, TILE, points.shape[1]).transpose(0, 2, 1)
    tiles[whole:, :, :rest] = points[whole * TILE :].T
    return tiles


class Mixture:
    """A weighted sum of kernels around some points."""

    def __init__(self, bell: rbf.Bell, points: Array, weights: Array) -> None:
        self.bell = bell
        support = np.flatnonzero(weights)
        self.tiles = _tiled(points[support])
        self.weights = aligned((len(self.tiles), TILE), np.float64)
        self.weights.ravel()[: len(support)] = weights[support]

    def at(self, points: Array, *, threads: int) -> Array:
        sums = np.zeros(len(points))

        def add_some(start: int, stop: int) -> None:
            rbf.add_similarities(self.tiles, self.weights, points[start:stop], self.bell, sums[start:stop])

        work = max(self.weights.size, TILE) * (points.shape[1] + 16)
        in_parallel(add_some, len(points), step=4 * max(16, WORK_A_TASK // work // 4), threads=threads)
        return sums


@dataclass(frozen=True)
class Space:
    """How rows become points, and the kernel between those.

    With a centre, rows are moved there, scaled and rounded to float32. Without, they stay exactly as they are.
    """

    bell: rbf.Bell
    centre: Array | None = None
    factor: float = 1.0

    def points(self, X: Array) -> Array:
        if self.centre is None:
            return np.array(X, np.float64, order="C")
        points = np.empty(X.shape, np.float32)
        with np.errstate(over="ignore"):  # A point at infinity is rightly unlike any other.
            for rows, offsets in _offsets(X, self.centre):
                np.multiply(offsets, self.factor, out=points[rows], casting="same_kind")
        return points


def _offsets(X: Array, centre: Array) -> Iterator[tuple[slice, Array]]:
    """X less the centre, in runs of rows that stay in the cache."""
    step = max(1, CACHED_CELLS // X.shape[1])
    for start in range(0, len(X), step):
        yield slice(start, start + step), X[start : start + step] - centre


class Dispersion:
    """How the rows of X lie around their mean."""

    def __init__(self, X: Array) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            self.centre = X.mean(axis=0, dtype=np.float64)
            self.squares = np.concatenate([np.einsum("ij,ij->i", run, run) for _, run in _offsets(X, self.centre)])
            self.variance = float(self.squares.mean() / X.shape[1] + self.centre.var())  # Of all cells together.

    def space(self, gamma: float, total_alpha: float, tolerance: float) -> Space:
        """The space for the kernel exp(-gamma * squared distance), in float32 if that will do."""
        rate = gamma / math.log(2)
        factor = math.sqrt(rate)
        typical, farthest = factor * math.sqrt(self.squares.mean()), factor * math.sqrt(self.squares.max())
        # Rounding a point moves its score by about this share of its norm, times the alpha around it.
        error = 2.0**-25 * max(max(typical, 1) * total_alpha, farthest)
        if error < tolerance and typical > HUDDLED:
            return Space(rbf.Bell(1.0, rbf.FLOAT32_SERIES), self.centre, factor)
        return Space(rbf.Bell(rate, rbf.FLOAT64_SERIES))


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


def _first_guess(bell: rbf.Bell, points: Array, limits: Array, nu: float, threads: int) -> Array:
    """Alphas close to the solution, which saves most of the rounds, each of which costs a pass over all rows."""
    if len(points) <= 4 * WORKING_SET:
        offsets = points[:, :GUESS_COLUMNS] - points[:, :GUESS_COLUMNS].mean(axis=0)
        return _fill_lowest(-np.einsum("ij,ij->i", offsets, offsets), limits, nu)
    few, few_limits = points[::THINNING].copy(), limits[::THINNING] / limits[::THINNING].mean()
    alphas = solve(bell, few, few_limits, nu, tolerance=1e-2, most_steps=10 * len(few), threads=threads).alphas
    return _fill_lowest(Mixture(bell, few, alphas).at(points, threads=threads), limits, nu)


def _lowest(candidates: Array, values: Array) -> Array:
    rows = np.flatnonzero(candidates)
    return rows if len(rows) <= WORKING_SET else rows[values[rows].argpartition(WORKING_SET)[:WORKING_SET]]


def _choose_working_set(scores: Array, can_rise: Array, can_fall: Array) -> Array:
    """The rows at each bound that most want to leave it, and the lowest and highest of those between the bounds."""
    free = can_rise & can_fall
    free_low = _lowest(free, scores)
    free[free_low] = False
    return np.concatenate([_lowest(~can_fall, scores), _lowest(~can_rise, -scores), free_low, _lowest(free, -scores)])


def _improve(
    bell: rbf.Bell, points: Array, limits: Array, alphas: Array, scores: Array, tolerance: float, most_steps: int
) -> tuple[Array, Array, int]:
    """Optimise these rows with all others held still. Return their alphas and scores, and the steps taken."""
    tiles = _tiled(points)
    size = len(tiles) * TILE
    state = aligned((3, size), np.float64)
    state[:, : len(points)] = limits, alphas, scores
    slots = np.full(size + 1, -1)
    slots[-1] = 0
    problem = smo.Problem(
        bell, points, tiles, state[0], state[1], state[2], np.empty((len(points), size), points.dtype), slots
    )
    steps = smo.improve(problem, tolerance, min(most_steps, STEPS_A_ROW * size))
    return problem.alphas[: len(points)], problem.scores[: len(points)], steps


def _offset(scores: Array, can_rise: Array, can_fall: Array) -> float:
    """The score shared by the rows between the bounds or, with none, the middle of the gap, as in libsvm."""
    if (free := can_rise & can_fall).any():
        return float(scores[free].mean())
    edge = scores[can_fall].max(initial=0)
    return float((edge + scores[can_rise].min()) / 2 if can_rise.any() else edge)


def solve(
    bell: rbf.Bell, points: Array, limits: Array, nu: float, *, tolerance: float, most_steps: int, threads: int
) -> Solution:
    """Find the alphas, between 0 and their positive `limits` and summing to the share `nu` of them.

    Each round optimises a working set of rows, then updates every score from the alphas that changed.
    """
    alphas = _first_guess(bell, points, limits, nu, threads)
    scores = Mixture(bell, points, alphas).at(points, threads=threads)
    tolerance = max(tolerance, FINEST * scores.max())
    steps = 0
    while True:
        can_rise, can_fall = alphas < limits, alphas > 0
        gap = np.where(can_fall, scores, 0).max() - np.where(can_rise, scores, np.inf).min()
        if gap < tolerance or steps >= most_steps:
            return Solution(alphas, _offset(scores, can_rise, can_fall), steps, converged=bool(gap < tolerance))
        free = int(np.count_nonzero(can_rise & can_fall))
        aim = POLISH * tolerance
        if len(points) <= (CACHED_ROWS if free > WORKING_SET else 4 * WORKING_SET):
            alphas, scores, taken = _improve(bell, points, limits, alphas, scores, aim, most_steps - steps)
        else:
            rows = _choose_working_set(scores, can_rise, can_fall)
            # Polishing is wasted while rows outside the working set are far off, above all if they are free to move.
            aim = max(aim, gap / (4 if free > 2 * WORKING_SET else 1000))
            own = points[rows]
            better, own_scores, taken = _improve(
                bell, own, limits[rows], alphas[rows], scores[rows], aim, most_steps - steps
            )
            scores += Mixture(bell, own, better - alphas[rows]).at(points, threads=threads)
            alphas[rows], scores[rows] = better, own_scores
        steps += taken

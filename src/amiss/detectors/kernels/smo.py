"""Sequential minimal optimisation for the one-class SVM, with the pair rule of Fan, Chen and Lin (2005).

It minimises alpha' K alpha / 2, keeping each alpha between 0 and its limit and their sum fixed. The gradient, K alpha,
is each point's score. Arrays are padded to whole tiles with points whose limit is 0, which are never chosen.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from amiss.detectors.kernels.rbf import Bell, fill_similarities
from amiss.detectors.kernels.runtime import Array, inline, kernel
from amiss.detectors.kernels.vectors import (
    Vector,
    bits,
    largest,
    load,
    lowest_bit,
    maximum,
    multiply_add,
    splat,
    store,
    where,
    widen,
)

LANES = 32
LEAST_CURVATURE = 1e-12  # Stands in for 0 between equal points.


class Problem(NamedTuple):
    bell: Bell
    points: Array
    tiles: Array  # The same points.
    limits: Array
    alphas: Array
    scores: Array
    cache: Array  # Rows of K, in the order that they were first needed, so that only the memory in use is touched.
    slots: Array  # Each point's row of the cache, or -1. The last entry counts the rows in use.


@inline
def _cached_row(problem: Problem, point: int) -> int:
    slots = problem.slots
    if slots[point] < 0:
        slots[point] = slots[-1]
        slots[-1] += 1
        fill_similarities(problem.tiles, problem.points[point], problem.bell, problem.cache[slots[point]])
    return int(slots[point])


@inline
def _best_position(best: Vector, starts: Vector) -> int:
    """Where the largest value lay, given each lane's largest and the start of the vector that it was found in."""
    on_top = best == largest(best)
    start = largest(where(on_top, starts, -1))
    return int(start + lowest_bit(bits(on_top & (starts == start))))


@inline
def _lowest_that_can_rise(problem: Problem) -> int:
    """The point of lowest score among those below their limit, or -1."""
    best, starts = splat(-math.inf, LANES), splat(0, LANES)
    for start in range(0, len(problem.scores), LANES):
        need = 0.0 - load(problem.scores, start, LANES)
        better = (load(problem.alphas, start, LANES) < load(problem.limits, start, LANES)) & (need > best)
        best, starts = where(better, need, best), where(better, start, starts)
    return _best_position(best, starts) if largest(best) > -math.inf else -1


@inline
def _best_to_fall(problem: Problem, score: float, similarities: Array) -> tuple[int, float]:
    """The partner that gains most by giving alpha to a point with this score, and the widest gap to any partner."""
    best, widest, starts = splat(0.0, LANES), splat(0.0, LANES), splat(0, LANES)
    for start in range(0, len(problem.scores), LANES):
        gap = load(problem.scores, start, LANES) - score
        gap = where(load(problem.alphas, start, LANES) > 0.0, maximum(gap, 0.0), 0.0)
        gain = gap * gap / maximum(1.0 - widen(load(similarities, start, LANES)), LEAST_CURVATURE)
        best, widest, starts = maximum(gain, best), maximum(gap, widest), where(gain > best, start, starts)
    return _best_position(best, starts), largest(widest)


@inline
def _move_alpha(problem: Problem, rising: int, falling: int, similarity: float) -> float:
    """Move as much alpha between two points as helps and their bounds allow, and return how much."""
    alphas, limit = problem.alphas, problem.limits[rising]
    ideal = (problem.scores[falling] - problem.scores[rising]) / (2 * max(1.0 - similarity, LEAST_CURVATURE))
    room = limit - alphas[rising]
    amount: float = min(ideal, room, alphas[falling])
    alphas[rising] = limit if amount == room else min(alphas[rising] + amount, limit)
    alphas[falling] -= amount
    return amount


@kernel
def improve(problem: Problem, tolerance: float, most_steps: int) -> int:
    """Move alpha between pairs until no two scores are out of order by the tolerance. Return the steps taken."""
    for step in range(most_steps):
        rising = _lowest_that_can_rise(problem)
        if rising < 0:
            return step
        gained = problem.cache[_cached_row(problem, rising)]
        falling, gap = _best_to_fall(problem, problem.scores[rising], gained)
        if gap < tolerance:
            return step
        lost = problem.cache[_cached_row(problem, falling)]
        amount = _move_alpha(problem, rising, falling, gained[falling])
        for start in range(0, len(problem.scores), LANES):
            change = widen(load(gained, start, LANES)) - widen(load(lost, start, LANES))
            store(problem.scores, start, multiply_add(change, amount, load(problem.scores, start, LANES)))
    return most_steps

"""Stretches that lie on a straight line, to within rounding."""

from __future__ import annotations

import numpy as np

from amiss.stats.order.traces import NONE, Stretches, Traces, apart, best, log_over, means, off_grid, quantiles, runs
from amiss.tally import Floats, Ints

# Values drawn between two readings.
SHORTEST = 3


def _straight(traces: Traces) -> tuple[Ints, Ints, Floats, Floats]:
    """The ends of each sloping run that hardly bends, the bend allowed, and how surprising so long a run is."""
    found = []
    # A line written with more decimals than the readings is far straighter than one rounded as they are.
    for slack in 0.11, 1.01:
        tolerance = slack * traces.grid
        straight = traces.bends <= np.repeat(tolerance, traces.sizes)
        straight[np.minimum(traces.edges[:-1, None] + [0, 1], len(straight) - 1)] = False
        start, end = runs(straight, SHORTEST)
        start, trace = start - 2, traces.trace(end)
        chance = np.add.reduceat(straight, traces.edges[:-1], dtype=np.int64)[trace] - (end - start - 2)
        surprise = (end - start - 1) * -np.log(chance / (traces.sizes[trace] - (end - start - 2)))
        sloped = np.abs(traces.y[end] - traces.y[start]) > 3 * tolerance[trace]
        chosen = best(surprise * sloped, 6)
        found.append((start[chosen], end[chosen], tolerance[trace[chosen]], surprise[chosen]))
    start, end, tolerance, surprise = map(np.concatenate, zip(*found, strict=True))
    return start, end, tolerance, surprise


def lines(traces: Traces) -> Stretches:
    start, end, tolerance, surprise = _straight(traces)

    # A gentle curve bends too little to see at any one step, but leaves its chord.
    span = (end - start)[:, None]
    offsets = (span * np.linspace(0, 1, 18)[1:-1]).astype(np.int64).clip(1)
    inside, ends = traces.y[start[:, None] + offsets], traces.y[start, None]
    sag = np.abs(inside - ends - (traces.y[end, None] - ends) * offsets / span).max(axis=1) / tolerance
    kept = np.flatnonzero(sag <= 2)
    kept = kept[apart(start[kept] + 1, end[kept] - 1, surprise[kept])]
    if not len(kept):
        return NONE
    start, end, tolerance, inside, sag = start[kept], end[kept], tolerance[kept], inside[kept], sag[kept]
    trace, length = traces.trace(start), end - start - 1
    size, grid = traces.sizes[trace], traces.grid[trace]
    bends = traces.beside(traces.bends, start + 1, end + 1, 60)
    close = bends[:, np.r_[:6, 60:66]]
    chance = means(np.where(np.isnan(bends), np.nan, bends <= tolerance[:, None])) + 0.01
    corners = traces.beside(traces.bends, start + 2, end, 1)
    outside = traces.beside(traces.y, start, end, 20)
    slope = (traces.y[end] - traces.y[start]) / (length + 1)
    steps = traces.steps[traces.sampled[trace]]
    same_slope = means(np.abs(steps - slope[:, None]) < grid[:, None] / 50)
    evidence = {
        "length": log_over(length, SHORTEST - 1),
        "surprise": log_over(length * -np.log(chance), np.log(size) / 2),
        "overall": log_over(surprise[kept], np.log(size) / 2),
        "rough": log_over(quantiles(close, 0.4)[0], tolerance).clip(max=5),
        "corners": log_over(quantiles(corners, 0)[0], tolerance).clip(max=5),
        "finer": (means(off_grid(inside, grid[:, None])) - means(off_grid(outside, grid[:, None]))).clip(0),
        "together": traces.fellows(end, end)[1],
        "sag": (sag - 0.5).clip(0),
        "common": log_over(1 + 100 * same_slope * (length < size / 10), 1),
        "even": (np.abs(slope / grid - np.rint(slope / grid)) < 0.02) * 1.0,
        "flat": log_over(traces.least_step[trace], 3 * np.abs(slope)).clip(max=2) * (tolerance > grid),
        "company": np.log(traces.company(start, length * 1.0, length / 3)),
        "total": traces.is_total[trace] * 1.0,
    }
    usual_bend = quantiles(np.where(bends > tolerance[:, None], bends, np.nan), 0.5)[0]
    # Where a series moves by a few fixed steps, some readings in a large table take the same one several times.
    room = np.where(np.abs(slope) > 30 * grid, 1.5 * grid, grid / 50)[:, None]
    elsewhere = (means(np.abs(steps - slope[:, None]) < room) - (length + 1) / size).clip(0) / means(steps != 0)
    is_chance = (length < size / 10) & (elsewhere ** (length + 1) * len(traces.y) > 0.1)
    return Stretches(start + 1, end - 1, evidence, {"bend": usual_bend}).take(~is_chance)

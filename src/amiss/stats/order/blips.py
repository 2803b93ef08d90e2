"""Jumps that come back within a few readings."""

from __future__ import annotations

import numpy as np

from amiss.stats.order.jumps import WIDEST, kinks, same_in_cycle
from amiss.stats.order.traces import NONE, Stretches, Traces, best, log_over, means, quantiles
from amiss.tally import Floats, Ints


def _excursions(traces: Traces, bent: Ints) -> tuple[Ints, Ints, Floats, Floats]:
    """The ends of each excursion, its signed size, and how far from where it left the trace comes back."""
    first = np.union1d(bent - 1, bent)
    first = first[first > traces.edges[traces.trace(first)]]
    trace, lines = traces.trace(first), np.arange(len(first))
    steps = traces.around(traces.steps, first, np.arange(-3, WIDEST + 1))
    trend = quantiles(steps[:, :7], 0.5)[0]
    # Only a steady trend is taken out: in noise, the median step is noise too.
    trend *= (steps[:, [1, 2, 5, 6]] * trend[:, None] < 0).sum(axis=1) <= 1
    sign = np.sign(steps[:, 3] - trend)
    steps = (steps[:, 3:] - trend[:, None]) * sign[:, None]
    height = np.cumsum(steps, axis=1)
    lowest = np.minimum.accumulate(height, axis=1)[:, :-1]
    sizes = np.minimum(np.minimum(steps[:, :1], -steps[:, 1:]), 1.5 * (lowest - np.maximum(height[:, 1:], 0)))
    sizes = np.nan_to_num(np.minimum(sizes, 1.5 * lowest) * (np.abs(height[:, 1:]) < 1.5 * lowest))
    width = np.argmax(sizes / np.arange(1, WIDEST + 1) ** 0.3, axis=1)
    size, missed = sizes[lines, width], np.abs(height[lines, width + 1])
    is_open = first == traces.edges[trace + 1] - 1  # the last reading has no chance to come back
    gap = traces.gap(first)
    size = np.where(is_open, np.abs(traces.steps[first] / gap - trend), size / gap**0.25)
    last, missed = first + width * ~is_open, np.where(is_open, np.nan, missed)
    kept = np.flatnonzero(size > 2 * traces.least_step[trace])
    order = kept[np.argsort(-(size / np.where(is_open, 3, (1 + width) ** 0.3))[kept], kind="stable")]
    kept = _unshared(order, first, last + ~is_open)
    return first[kept], last[kept], (sign * size)[kept], missed[kept]


def _unshared(order: Ints, out: Ints, back: Ints) -> Ints:
    """The way `back` from one excursion is not the way `out` to another: the earlier in `order` keeps the step."""
    for _ in range(2):
        places, ranks = np.unique(np.column_stack([out[order], back[order]]), return_index=True)
        owners = ranks[np.searchsorted(places, [out[order], back[order]])] // 2
        wins = (owners == np.arange(len(order))).all(axis=0)
        order = order[wins | ~wins[owners].any(axis=0)]
    return np.sort(order)


def blips(traces: Traces) -> Stretches:
    """The tallest excursions, each measured against its surroundings and against `every` other."""
    bent = kinks(traces)
    every, ends, jumps, missed = _excursions(traces, bent)
    sizes = np.abs(jumps)
    overall = traces.large_bend[traces.trace(every)]
    heights = sizes / np.minimum(traces.usual(traces.bends, every, ends + 2, 16, 0.6)[0], 2 * overall)
    chosen = best(heights, 2)
    if not len(chosen):
        return NONE
    first, last, jump, missed, size = every[chosen], ends[chosen], jumps[chosen], missed[chosen], sizes[chosen]
    trace, value, (before, after) = traces.trace(first), traces.y[first], traces.beside(traces.y, first, last, 1).T

    usual, rough, roughest = traces.usual(traces.steps, first, last + 1, 200, 0.5, 0.9, 0.98)
    bend, kinked = traces.usual(traces.bends, first, last + 2, 100, 0.7, 0.9)
    low, lower, higher, high = traces.levels[:, trace]
    near = traces.beside(traces.y, first, last, 100)
    near_low, middle, near_high = quantiles(near, 0.05, 0.5, 0.9)
    resting = means(np.where(np.isnan(near), np.nan, near == near_low[:, None]))
    # An amount that swings by a large share of itself, or that is mostly nothing, may honestly surge.
    shares = np.abs(traces.beside(traces.steps, first, last + 1, 60)) / traces.beside(traces.y, first, last + 1, 60)
    swing = np.fmin(quantiles(shares, 0.9)[0], 1.5 * overall[chosen] / np.sqrt(lower * higher))
    wildness = np.where(near_low > 0, swing, (near_low == 0) * (0.3 + 2 * resting)) * (low >= 0)
    cycle, seasonal = same_in_cycle(traces, first, jump)
    tallness = log_over(size, rough)

    def per_mille(counts: Ints) -> Floats:
        return log_over(1 + 1000 * counts / (traces.sizes[trace] + 500), 1)

    def alike(own: Floats, least: Floats) -> Ints:
        """How many others, which go the same way, are this large."""
        up, down = (traces.company(first, own * (way * jumps > 0), least, every) for way in (1, -1))
        return np.where(jump > 0, up, down) - 1

    # A series with one blatant glitch is likelier to have small ones too.
    is_far = np.fmax(lower - value, value - higher) > 1.5 * (higher - lower)
    is_blatant = size > np.where(is_far, 7, 12) * np.fmin(np.fmax(bend, usual), 2 * overall[chosen])
    is_blatant &= (cycle < 0.4) & (last - first < 3) & (np.abs(missed) < size / 5)
    is_blatant &= (jump < 0) | (wildness < 0.15)
    blatant = traces.company(first, is_blatant * 1.0, np.ones(len(first))) - is_blatant
    peers, smaller = alike(sizes, size / 2), alike(sizes, size / 4)
    far_larger = alike(sizes, 2.5 * size) + 1
    steep = np.union1d(bent, bent - 1)
    cliffs = traces.company(first, np.abs(traces.steps[steep]), size / 2, steep)
    cliffs = (cliffs - 2 * traces.company(first, sizes, size / 2.5, every)).clip(0)
    sites = traces.fellows(first, every)[0]
    beyond = np.fmax(low - value, value - high)
    as_tall, column = len(first) - np.searchsorted(np.sort(heights[chosen]), heights[chosen] / 3), traces.column(first)
    evidence = {
        "bend": log_over(size, bend),
        "seasonal": log_over(size, np.where(np.isnan(seasonal), kinked, np.maximum(seasonal, bend / 2))),
        "glitchy": np.log1p(blatant) * np.minimum(2 * size / np.minimum(near_high - near_low, higher - lower), 1),
        "overall": log_over(size, overall[chosen]),
        "sloped": 1 - (np.fmin(*(np.sign(jump) * (value - side) for side in (before, after))) / size).clip(0, 1),
        "excess": np.log1p(log_over(size, roughest) / (log_over(roughest, rough) + 0.15)),
        "smooth": log_over(near_high - near_low, kinked).clip(max=3),
        "towering": (alike(sizes, size / 8) <= 1 + traces.sizes[trace] / 500) * tallness,
        "wild": log_over(wildness, 0.04) * (jump > 0),
        "rests": (resting - 0.1).clip(0) * (jump > 0),
        "visited": means(np.abs(traces.y[traces.sampled[trace]] - value[:, None]) < size[:, None] / 20),
        "unbound": log_over(beyond, 2 * np.where(value < low, lower - low, high - higher) + (high - low) / 50).clip(
            max=4
        )
        * (lower < higher),
        "unvisited": log_over(np.fmax(near_low - value, value - near_high), (near_high - near_low) / 8).clip(max=5),
        "returns": log_over(size, missed + usual).clip(max=4),
        "zero": (value == 0) * log_over(near_low, rough / 2).clip(max=3),
        "negative": (value < 0)
        * (low >= 0)
        * (near_low >= 0)
        * log_over(-value, size / 30).clip(max=2)
        * (high > 4 * low),
        "width": np.log(last - first + 1),
        "open": np.isnan(missed) * 1.0,
        "coarse": log_over(12 * traces.grid[trace], size),
        "bursts": (jump > 0) * log_over(near_high - middle, middle - near_low + usual),
        "company": per_mille(peers - far_larger),
        "crowd": per_mille(np.minimum(peers, smaller - peers)),
        "tail": per_mille(smaller - peers),
        "jagged": per_mille(alike(heights, heights[chosen] / 3) - alike(heights, heights[chosen] / 1.5)),
        "restless": per_mille(
            traces.company(first, heights, np.full(len(first), 2.2), every)
            - traces.company(first, heights, np.full(len(first), 6), every)
        ),
        "cliffs": per_mille(cliffs),
        "cycle": cycle,
        "scheduled": (cycle > 0.7) * tallness,
        "shared": sites,
        "rivals": log_over(np.minimum(as_tall, np.bincount(column)[column]), 100),
        "short": log_over(500, traces.sizes[trace]),
        "slow": traces.slowness(first),
    }
    # What is mostly nothing, as rain is, has no course to leave. Its largest values are for `extreme` to judge.
    is_shower = (jump > 0) & (near_low == 0) & (resting > 0.7) & (low == 0)
    return Stretches(first, last, evidence, {"usual": rough, "open": np.isnan(missed)}).take(~is_shower)

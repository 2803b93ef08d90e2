"""Jumps that come back within a few readings."""

from __future__ import annotations

import numpy as np

from amiss.stats.order.jumps import WIDEST, kinks, relative_size, same_in_cycle
from amiss.stats.order.traces import MOST, NONE, Stretches, Traces, best, log_over, means, quantiles
from amiss.tally import Floats, Ints, Mask


def _excursions(traces: Traces) -> tuple[Ints, Ints, Floats, Floats]:
    """The ends of each excursion, its signed size, and how far from where it left the trace comes back."""
    bent = kinks(traces)
    falls = (
        np.flatnonzero((traces.steps < 0) & np.repeat(traces.is_total, traces.sizes))[:MOST]
        if traces.is_total.any()
        else bent
    )
    first = np.unique(np.concatenate([bent - 1, bent, falls]))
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
    # The last reading has no chance to come back, and a running total need not.
    is_open = (first == traces.edges[trace + 1] - 1) | (traces.is_total[trace] & (2 * size < steps[:, 0]))
    gap = traces.gap(first)
    size = np.where(is_open, np.abs(traces.steps[first] / gap - trend), size / gap**0.25)
    last, missed = first + width * ~is_open, np.where(is_open, np.nan, missed)
    kept = np.flatnonzero((size > 2 * traces.least_step[trace]) | (is_open & (traces.steps[first] < 0) & (size > 0)))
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


def _falls(traces: Traces, first: Ints, last: Ints, missed: Floats) -> tuple[Mask, Mask]:
    """The excursions in which a running total falls, and those in which it only starts again from near zero."""
    trace = traces.trace(first)
    fell = traces.is_total[trace] & (np.fmin(traces.steps[first], traces.around(traces.steps, last, [1])[:, 0]) < 0)
    restarts = fell & (traces.y[last + np.isfinite(missed)] < 0.3 * traces.y[first - 1]) & (traces.falls[trace] > 1)
    return fell & ~restarts, restarts


def blips(traces: Traces) -> Stretches:
    """The tallest excursions, each measured against its surroundings and against `every` other."""
    every, last, jump, missed = _excursions(traces)
    sizes = np.abs(jump)
    height = sizes / traces.usual(traces.bends, every, last + 2, 16, 0.6)[0]
    fell, restarts = _falls(traces, every, last, missed)
    chosen = best(height + 10 * fell, 2.5)
    if not len(chosen):
        return NONE
    first, last, fell = every[chosen], last[chosen], fell[chosen]
    jump, missed, size = jump[chosen], missed[chosen], sizes[chosen]
    trace, value, before = traces.trace(first), traces.y[first], traces.y[first - 1]

    usual, rough, roughest = traces.usual(traces.steps, first, last + 1, 200, 0.5, 0.9, 0.98)
    low, lower, higher, high = quantiles(traces.y[traces.sampled[trace]], 0.02, 0.1, 0.9, 0.98)
    near = traces.beside(traces.y, first, last, 100)
    near_low, middle, near_high = quantiles(near, 0.05, 0.5, 0.9)
    relative, wildness = relative_size(traces, first, last + 1, jump, before, rough)
    cycle, seasonal = same_in_cycle(traces, first, jump)
    kinked = traces.usual(traces.bends, first, last + 2, 100, 0.9)[0]
    tallness = log_over(size, rough)
    # A series with one blatant glitch is likelier to have small ones too.
    is_blatant = (tallness >= 2.5) & (cycle < 0.3) & (last - first < 3) & (np.abs(missed) < size / 4)
    blatant = traces.company(first, is_blatant.astype(np.float64), np.ones(len(first))) - is_blatant
    peers = traces.company(first, sizes, size / 2, every) - 1
    smaller = traces.company(first, sizes, size / 4, every) - 1 - peers
    sites, columns = traces.fellows(first, every)
    is_lone = (peers + smaller / 3 <= 1 + traces.sizes[trace] / 1000) & (last - first < 3)
    per_mille = 1000 / (traces.sizes[trace] + 500) * ~fell  # other leaps are no excuse for a fall
    is_zero = (value == 0) & (before != 0)
    evidence = {
        "height": tallness,
        "kink": log_over(size, kinked),
        "seasonal": log_over(size, np.where(np.isnan(seasonal), kinked, np.maximum(seasonal, kinked / 4))),
        "calm": log_over(size, np.maximum(traces.usual(traces.bends, first, last + 2, 5, 0.7)[0], kinked / 6)),
        "glitchy": np.log1p(blatant) * (wildness < 0.5),
        "excess": np.log1p(log_over(size, roughest) / (log_over(roughest, rough) + 0.15)),
        "lone": log_over(size, kinked) * is_lone * (roughest < 8 * usual) * (cycle < 0.4) * (sites < 0.3),
        "island": log_over(1 + peers, 1 + smaller),
        "rare": log_over(size, roughest),
        "relative": relative,
        "wild": (wildness - 0.2).clip(0) * (jump > 0),
        "volatile": (wildness - 0.2).clip(0) * (jump < 0),
        "rests": (means(np.where(np.isnan(near), np.nan, near == near_low[:, None])) - 0.1).clip(0),
        "outside": log_over(np.fmax(low - value, value - high), (high - low) / 8).clip(max=5),
        "unbound": log_over(
            np.fmax(low - value, value - high),
            2 * np.where(value < low, lower - low, high - higher) + (high - low) / 50,
        ).clip(max=4)
        * (lower < higher),
        "unvisited": log_over(np.fmax(near_low - value, value - near_high), (near_high - near_low) / 8).clip(max=5),
        "returns": log_over(size, missed + usual).clip(max=4),
        "zero": is_zero * log_over(near_low, rough / 2).clip(max=3),
        "falls": fell * log_over(traces.rises[trace], 10 * traces.falls[trace]),
        "plunge": fell * np.log1p(size / usual).clip(max=4),
        "steady": fell
        * (size < 4 * usual)
        * np.where(traces.grid[trace] == 1, 0.3, 1)
        * log_over(2 * usual, rough - usual).clip(max=2),
        "width": np.log(last - first + 1),
        "open": np.isnan(missed) * ~fell * 1.0,
        "restart": restarts[chosen] * np.log(traces.falls[trace].clip(1, 5)),
        "spiky": log_over(roughest, 3 * usual),
        "bursts": (jump > 0) * log_over(near_high - middle, middle - near_low + usual),
        "company": log_over(1 + peers * per_mille, 1),
        "crowd": log_over(1 + np.minimum(peers, smaller) * per_mille, 1),
        "tail": log_over(1 + smaller * per_mille, 1),
        "cycle": cycle * ~fell,
        "shared": sites,
        "echoed": columns * np.clip(3 - tallness, 0.2, 1),
        "short": log_over(500, traces.sizes[trace]),
        "slow": traces.slowness(first),
    }
    return Stretches(first, last, evidence, {"usual": rough, "fell": fell, "open": np.isnan(missed)})

"""Jumps that come back within a few readings, and jumps that last."""

from __future__ import annotations

import numpy as np

from amiss.stats.order.traces import (
    MOST,
    NONE,
    Stretches,
    Traces,
    apart,
    best,
    log_over,
    means,
    quantiles,
    windows,
)
from amiss.tally import Floats, Ints

# A longer excursion is a pair of shifts.
WIDEST = 16
FACTORS = np.array([1.609344, 2.20462, 2.54, 3.28084, 3.6, 10, 60, 100, 1e3, 1e4, 1e6])


def _kinks(traces: Traces) -> Ints:
    """Where a trace bends far more than it does nearby."""
    starts = traces.blocks(32)
    counts, trace = np.diff(starts, append=len(traces.y)), traces.trace(starts)
    own = np.add.reduceat(traces.bends, starts) / counts
    near = windows(own, np.searchsorted(starts, traces.edges), trace, np.arange(len(own))[:, None] + np.arange(-1, 2))
    usual = np.fmin.reduce(near, axis=1) + own / 10 + np.minimum(traces.least_step[trace], own) / 4
    at = np.flatnonzero(traces.bends > np.repeat(4 * usual, counts))
    return at[best(traces.bends[at] / usual[np.searchsorted(starts, at, side="right") - 1], 0, 4 * MOST)]


def _relative(
    traces: Traces, first: Ints, last: Ints, size: Floats, level: Floats, rough: Floats
) -> tuple[Floats, Floats]:
    """A jump against the steps around it, and those steps, as shares of their level: noise often grows with it."""
    y, steps = (traces.beside(values, first, last, 60) for values in (traces.y, traces.steps))
    usual = quantiles(2 * np.abs(steps) / (2 * y - steps), 0.9)[0]
    change = np.abs(np.log1p(np.maximum(size / level, -0.999)))
    is_positive = ~(y < 0).any(axis=1) & (usual > 0)
    return np.where(is_positive & (level > 0), log_over(change, usual), log_over(np.abs(size), rough)), np.where(
        is_positive, usual, 0
    )


def _cycle(traces: Traces, at: Ints, jump: Floats) -> tuple[Floats, Floats]:
    """How much of a jump the trace makes at the same point of other cycles, and how it bends there."""
    echoes = traces.echoes(at)
    places = echoes[..., None] + np.arange(-1, 2)
    steps = traces.steps.take(places, mode="clip") / jump[:, None, None, None]
    bends = np.where(echoes[..., None] < 0, np.nan, traces.bends.take(places + 1, mode="clip"))[:, :2].reshape(
        len(at), -1
    )
    return means(np.where(echoes < 0, np.nan, steps.max(axis=3).clip(0, 1))).max(axis=1), quantiles(bends, 0.8)[0]


def _excursions(traces: Traces) -> tuple[Ints, Ints, Floats, Floats]:
    """The ends of each excursion, its signed size, and how far from where it left the trace comes back."""
    kinks = _kinks(traces)
    falls = (
        np.flatnonzero((traces.steps < 0) & np.repeat(traces.is_total, traces.sizes))[:MOST]
        if traces.is_total.any()
        else kinks
    )
    first = np.unique(np.concatenate([kinks - 1, kinks, falls]))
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
    # The way back from one excursion is not the way into another.
    order = kept[np.argsort(-(size / np.where(is_open, 3, (1 + width) ** 0.3))[kept], kind="stable")]
    for _ in range(2):
        places, ranks = np.unique(np.column_stack([first[order], last[order] + ~is_open[order]]), return_index=True)
        owners = ranks[np.searchsorted(places, [first[order], last[order] + ~is_open[order]])] // 2
        wins = (owners == np.arange(len(order))).all(axis=0)
        order = order[wins | ~wins[owners].any(axis=0)]
    kept = np.sort(order)
    return first[kept], last[kept], (sign * size)[kept], missed[kept]


def blips(traces: Traces) -> Stretches:
    every, last, jump, missed = _excursions(traces)
    sizes = np.abs(jump)
    height = sizes / traces.usual(traces.bends, every, last + 2, 16, 0.6)[0]
    fell = traces.is_total[traces.trace(every)] & (
        np.fmin(traces.steps[every], traces.around(traces.steps, last, [1])[:, 0]) < 0
    )
    restarts = (
        fell
        & (traces.y[last + np.isfinite(missed)] < 0.3 * traces.y[every - 1])
        & (traces.falls[traces.trace(every)] > 1)
    )
    fell &= ~restarts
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
    relative, wildness = _relative(traces, first, last + 1, jump, before, rough)
    cycle, seasonal = _cycle(traces, first, jump)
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


def _breaks(traces: Traces) -> Ints:
    """The first places after changes of level."""
    starts = traces.blocks(8)
    level = np.add.reduceat(traces.y, starts) / np.diff(starts, append=len(traces.y))
    trace = traces.trace(starts)
    change = np.zeros(len(level))
    change[1:-1] = np.abs(level[2:] - level[:-2]) * (trace[2:] == trace[:-2])
    usual = quantiles(change[np.searchsorted(starts, traces.sampled[:, :64], side="right") - 1], 0.5)[0]
    peak = (change >= np.roll(change, 1)) & (change > np.roll(change, -1))
    at = starts[best(peak * change / (usual + traces.least_step / 4)[trace], 3.5)] + 4
    # Within reach of each, take the place where both the next reading and the next few differ most from the last.
    y = traces.around(traces.y, at, np.arange(-16, 16))
    sums = np.nancumsum(np.pad(y - traces.y[at, None], ((0, 0), (1, 0))), axis=1)
    score = sum((sums[:, 6 + k : 27 + k] - 2 * sums[:, 6:27] + sums[:, 6 - k : 27 - k]) / k for k in (1, 3, 6))
    return np.union1d(
        at - 10 + np.argmax(np.abs(score) * np.isfinite(y[:, 5:26] + y[:, 6:27]), axis=1), _kinks(traces)
    ).clip(0, len(traces.y) - 1)


def shifts(traces: Traces) -> Stretches:
    every = _breaks(traces)
    trace = traces.trace(every)
    every = every[(every - traces.edges[trace] >= 6) & (traces.edges[trace + 1] - every >= 3)]

    def sides(at: Ints, reach: int, *shares: float) -> tuple[Floats, Floats]:
        y = traces.beside(traces.y, at, at - 1, reach)
        return quantiles(y[:, :reach], *shares), quantiles(y[:, reach:], *shares)

    (before,), (after,) = sides(every, 3, 0.5)
    old, new = sides(every, WIDEST, 0.2, 0.5, 0.8)
    jump, lasting = after - before, new[1] - old[1]
    is_vast = np.isfinite(leap := np.abs(np.log(after / before))) & (leap > 4)  # soaring prices have no level to leave
    sizes = np.where(is_vast, np.abs(jump), np.minimum(np.abs(jump), np.abs(lasting)) * (jump * lasting > 0))
    sizes *= 2 * traces.steps[every] / jump > 0.5
    least = traces.least_step[traces.trace(every)] / 2
    narrow, broad = np.sort([old[2] - old[0] + least, new[2] - new[0] + least], axis=0)
    spread = np.maximum(np.sqrt(narrow * broad), broad / 4 * ~is_vast)
    kept = np.flatnonzero(sizes > spread)
    kept = kept[apart(every[kept] - 2, every[kept] + 2, np.abs(traces.steps[every[kept]]))]
    chosen = kept[best(sizes[kept] / spread[kept], 1.5)]
    if not len(chosen):
        return NONE
    at, size, before, after, jump = every[chosen], sizes[chosen], before[chosen], after[chosen], jump[chosen]
    trace, sign = traces.trace(at), np.sign(jump)
    step = np.abs(traces.steps[at]) / np.sqrt(traces.gap(at))
    rough, roughest = traces.usual(traces.steps, at, at, 200, 0.9, 0.99)
    old, new = sides(at, 150, 0.1, 0.5, 0.9)
    clearance = np.where(sign > 0, new[0] - old[2], old[0] - new[2])
    near = traces.beside(traces.steps, at, at, 30)
    noise = np.stack([quantiles(np.abs(part), 0.6)[0] for part in (near[:, :30], near[:, 30:])])
    ratio = np.abs(np.log(after / before))
    ratios = ratio, np.abs(np.log(traces.y[at] / traces.y[at - 1]))  # the nearest readings do better on a slope
    misses = np.fmin(*(np.abs(each[:, None] - np.log(FACTORS)) for each in ratios))
    blur = np.fmax(noise[0] / np.abs(before), noise[1] / np.abs(after)) + 0.003
    # In a new unit the steps are as large as before, for their level. Those of a machine that has stopped are not.
    shares = [
        means(np.abs(traces.around(traces.steps, at, reach) / traces.around(traces.y, at, reach))) + 0.002
        for reach in (np.arange(-5, 0), np.arange(1, 6))
    ]
    is_familiar = np.abs(after - after.clip(old[0], old[2])) < size / 4
    is_familiar &= (np.abs(before - before.clip(new[0], new[2])) < size / 4) | (traces.edges[trace + 1] - at < 100)
    is_familiar &= traces.slowness(at) < 3  # both levels are seen on both sides, within days
    is_scaled = (np.abs(np.log(shares[0] / shares[1])) < 2) & (np.fmax(*shares) < 0.6) & ~is_familiar
    factor = log_over(np.minimum(ratio, 3) / 8, misses.min(axis=1) + blur) * is_scaled
    peers = traces.company(at, sizes[kept], size / 2, every[kept]) - 1
    still = means(np.where(np.isnan(near), np.nan, near == 0))
    sites, columns = traces.fellows(at, every[kept])
    evidence = {
        "clear": log_over(size, spread[chosen]),
        "height": log_over(step, rough),
        "rare": log_over(step, roughest),
        "sudden": log_over(step, traces.usual(traces.steps, at, at, 4, 0.9)[0]),
        "relative": _relative(traces, at, at, jump, before, rough)[0],
        "lasting": log_over(size + 2 * clearance, size / 2).clip(max=2),
        "distinct": log_over(2 * size, np.fmax(old[2] - old[0], new[2] - new[0]) + traces.least_step[trace]),
        "ratio": np.nan_to_num(ratio, posinf=0).clip(max=7) * is_scaled,
        "vast": np.nan_to_num(ratio - 4, posinf=0).clip(0, 6) * is_scaled,
        "factor": factor,
        "lone": log_over(size + 2 * clearance, np.fmax(rough, size / 20)) * (peers <= 1) * (still < 0.5),
        "still": still,
        "idle": (np.minimum(np.abs(before), np.abs(after)) < 0.2 * size) * ~is_scaled * 1.0,
        "familiar": is_familiar * 1.0,
        "gap": np.log(traces.gap(at)),
        "company": np.log1p(peers),
        "often": log_over(1 + 1000 * peers / (traces.sizes[trace] + 500), 1),
        "cycle": _cycle(traces, at, jump)[0],
        "total": traces.is_total[trace] * 1.0,
        "shared": sites,
        "echoed": columns * np.clip(4 - log_over(step, rough), 0.2, 1),
        "slow": traces.slowness(at) * ~(is_scaled & (ratio > 4)),
    }
    known = np.where(factor > 0.5, FACTORS[np.nan_to_num(misses).argmin(axis=1)], np.nan)
    return Stretches(
        at,
        at,
        evidence,
        {
            "before": before,
            "after": after,
            "usual": traces.usual(traces.steps, at, at - 1 + len(traces.y), 200, 0.9)[0],
            "factor": known,
        },
    )

"""Jumps that last."""

from __future__ import annotations

import numpy as np

from amiss.stats.order.jumps import WIDEST, kinks, same_in_cycle
from amiss.stats.order.traces import NONE, Stretches, Traces, apart, best, log_over, means, quantiles
from amiss.tally import Floats, Ints, Mask

# Between common units: miles, pounds, inches, feet, km/h, minutes, and powers of ten.
FACTORS = np.array([1.609344, 2.20462, 2.54, 3.28084, 3.6, 10, 60, 100, 1e3, 1e4, 1e6])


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
        at - 10 + np.argmax(np.abs(score) * np.isfinite(y[:, 5:26] + y[:, 6:27]), axis=1), kinks(traces)
    ).clip(0, len(traces.y) - 1)


def _sides(traces: Traces, at: Ints, reach: int, *shares: float) -> tuple[Floats, Floats]:
    """Quantiles of the values before each place, and of those from it on."""
    y = traces.beside(traces.y, at, at - 1, reach)
    return quantiles(y[:, :reach], *shares), quantiles(y[:, reach:], *shares)


def _lasting(traces: Traces) -> tuple[Ints, Floats, Floats, Floats, Floats]:
    """The breaks larger than the spread beside them: their places, sizes and spreads, and the levels on each side."""
    every = _breaks(traces)
    trace = traces.trace(every)
    every = every[(every - traces.edges[trace] >= 6) & (traces.edges[trace + 1] - every >= 3)]
    (before,), (after,) = _sides(traces, every, 3, 0.5)
    old, new = _sides(traces, every, WIDEST, 0.2, 0.5, 0.8)
    jump, lasting = after - before, new[1] - old[1]
    is_vast = np.isfinite(leap := np.abs(np.log(after / before))) & (leap > 4)  # soaring prices have no level to leave
    sizes = np.where(is_vast, np.abs(jump), np.minimum(np.abs(jump), np.abs(lasting)) * (jump * lasting > 0))
    sizes *= 2 * traces.steps[every] / jump > 0.5
    least = traces.least_step[traces.trace(every)] / 2
    narrow, broad = np.sort([old[2] - old[0] + least, new[2] - new[0] + least], axis=0)
    spread = np.maximum(np.sqrt(narrow * broad), broad / 4 * ~is_vast)
    kept = np.flatnonzero(sizes > spread)
    kept = kept[apart(every[kept] - 2, every[kept] + 2, np.abs(traces.steps[every[kept]]))]
    return every[kept], sizes[kept], spread[kept], before[kept], after[kept]


def _keeps_its_steps(traces: Traces, at: Ints) -> Mask:
    """In a new unit the steps are as large as before, for their level. Those of a machine that has stopped are not."""
    old, new = (
        means(np.abs(traces.around(traces.steps, at, reach) / traces.around(traces.y, at, reach))) + 0.002
        for reach in (np.arange(-5, 0), np.arange(1, 6))
    )
    return np.asarray((np.abs(np.log(old / new)) < 2) & (np.fmax(old, new) < 0.6))


def _nearest_factor(traces: Traces, at: Ints, before: Floats, after: Floats, near: Floats) -> tuple[Floats, Floats]:
    """The one of `FACTORS` that best explains each break, and its miss, widened by the noise of the `near` steps."""
    ratios = after / before, traces.y[at] / traces.y[at - 1]  # the nearest readings do better on a slope
    misses = np.fmin(*(np.abs(np.abs(np.log(each))[:, None] - np.log(FACTORS)) for each in ratios))
    old, new = (quantiles(np.abs(part), 0.6)[0] for part in np.hsplit(near, 2))
    blur = np.fmax(old / np.abs(before), new / np.abs(after)) + 0.003
    return FACTORS[np.nan_to_num(misses).argmin(axis=1)], misses.min(axis=1) + blur


def shifts(traces: Traces) -> Stretches:
    """The clearest breaks, each measured against its surroundings and against `every` other."""
    every, sizes, spread, before, after = _lasting(traces)
    shares, clearness = sizes / np.fmax(np.abs(before), np.abs(after)), sizes / spread
    chosen = best(sizes / spread, 1.5)
    if not len(chosen):
        return NONE
    at, size, before, after = every[chosen], sizes[chosen], before[chosen], after[chosen]
    jump = after - before
    trace, sign = traces.trace(at), np.sign(jump)
    step = np.abs(traces.steps[at]) / np.sqrt(traces.gap(at))
    old, new = _sides(traces, at, 150, 0.1, 0.5, 0.9)
    clearance = np.where(sign > 0, new[0] - old[2], old[0] - new[2])
    near = traces.beside(traces.steps, at, at, 30)
    ratio = np.abs(np.log(after / before))
    is_familiar = np.abs(after - after.clip(old[0], old[2])) < size / 4
    is_familiar &= (np.abs(before - before.clip(new[0], new[2])) < size / 4) | (traces.edges[trace + 1] - at < 100)
    is_familiar &= traces.slowness(at) < 3  # both levels are seen on both sides, within days
    is_scaled = _keeps_its_steps(traces, at) & ~is_familiar
    nearest, miss = _nearest_factor(traces, at, before, after, near)
    factor = log_over(np.minimum(ratio, 3) / 8, miss) * is_scaled
    # In a new unit the other breaks are larger too, but not for their level.
    peers = np.minimum(*(traces.company(at, each, each[chosen] / 2, every) for each in (sizes, shares))) - 1
    low, _, _, high = traces.levels[:, trace]
    # A flood or a surge ebbs away. A fault stays, or ends as suddenly as it began.
    later = (traces.around(traces.y, at, np.arange(3, 63)) - before[:, None]) / jump[:, None]
    ebb = np.diff(later, axis=1)
    fades = -np.nansum(ebb * (np.abs(ebb) < 0.4), axis=1)
    still = means(np.where(np.isnan(near), np.nan, near == 0))
    sites = traces.fellows(at, every)[0]
    evidence = {
        "clear": log_over(size, spread[chosen]),
        "sudden": log_over(step, traces.usual(traces.steps, at, at, 4, 0.9)[0]),
        "lasting": log_over(size + 2 * clearance, size / 2).clip(max=2),
        "ratio": np.nan_to_num(ratio, posinf=0).clip(max=7) * is_scaled,
        "vast": np.nan_to_num(ratio - 4, posinf=0).clip(0, 6) * is_scaled,
        "factor": factor,
        "still": still,
        "fades": fades.clip(0, 1) * (np.nanmin(np.nan_to_num(later, nan=1), axis=1) > -0.3),
        "brief": log_over(40, np.minimum(traces.edges[trace + 1] - at, at - traces.edges[trace])),
        "slight": log_over(high - low, 1.5 * size).clip(max=3),
        "clearer": np.log(traces.company(at, clearness, clearness[chosen] / 3, every).clip(2) / 2),
        "gradual": 1 - (traces.steps[at] / jump).clip(0, 1),
        "familiar": is_familiar * 1.0,
        "restart": traces.restarts(at) * 1.0,
        "gap": np.log(traces.gap(at)),
        "company": np.log(peers.clip(1)),
        "often": log_over(1 + 1000 * peers / (traces.sizes[trace] + 500), 1),
        "cycle": same_in_cycle(traces, at, jump)[0],
        "shared": sites,
        "slow": traces.slowness(at) * ~(is_scaled & (ratio > 4)),
    }
    usual = traces.usual(traces.steps, at, at - 1 + len(traces.y), 200, 0.9)[0]
    facts = {"before": before, "after": after, "usual": usual, "factor": np.where(factor > 0.5, nearest, np.nan)}
    return Stretches(at, at, evidence, facts)

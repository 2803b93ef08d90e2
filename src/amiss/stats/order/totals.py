"""Running totals that fall or leap, and stay there."""

from __future__ import annotations

import numpy as np

from amiss.stats.order.jumps import kinks, same_in_cycle
from amiss.stats.order.traces import MOST, NONE, Stretches, Traces, best, log_over, means, quantiles


def revisions(traces: Traces) -> Stretches:
    if not traces.is_total.any():
        return NONE
    falls = np.flatnonzero((traces.steps < 0) & np.repeat(traces.is_total, traces.sizes))[:MOST]
    bent = kinks(traces)
    every = np.union1d(falls, bent[traces.is_total[traces.trace(bent)]])
    steps = traces.steps[every] / traces.gap(every)
    heights = steps / traces.usual(traces.steps, every, every, 14, 0.9)[0]
    chosen = best(np.where(steps < 0, 100, heights), 2.5)
    if not len(chosen):
        return NONE
    at, step = every[chosen], steps[chosen]
    trace, fell, size = traces.trace(at), step < 0, np.abs(step)
    near = traces.beside(traces.steps, at, at, 30)
    usual, large = np.fmax(quantiles(near, 0.5, 0.9), traces.grid[trace])
    slack, brisk = np.fmax(quantiles(traces.steps[traces.sampled[trace]], 0.4, 0.9), traces.grid[trace])
    falls_seen, earlier = traces.falls[trace], traces.around(traces.steps, at, np.arange(-14, 0))
    # A total that waits, as over a weekend, then makes up for it.
    waited = (earlier[:, ::-1] == 0).cumprod(axis=1).sum(axis=1)
    evidence = {
        "falls": fell * log_over(traces.rises[trace], 10 * falls_seen),
        "plunge": fell * np.log1p(size / usual).clip(max=5),
        "counted": fell * (traces.grid[trace] >= 1) * 1.0,
        "fitful": fell * log_over(brisk, 1.5 * slack).clip(max=2),
        "leap": ~fell * log_over(heights[chosen], 2),
        "rare": ~fell * log_over(size, traces.usual(traces.steps, at, at, 200, 0.98)[0]),
        "restart": traces.restarts(at) * 1.0,
        "drifting": fell * (size < 4 * usual) * means(near < 0),
        "waited": ~fell * np.log1p(waited),
        "company": ~fell * np.log(traces.company(at, heights, heights[chosen] / 2, every).clip(1)),
        "cycle": same_in_cycle(traces, at, step)[0],
        "shared": traces.fellows(at, at)[0],
        "slow": traces.slowness(at),
    }
    # Where only the reading before a fall is out of line, it is the one to blame.
    before, _, after = traces.around(traces.y, at, [-2, 0, 1]).T
    first = at - (fell & (before <= traces.y[at]) & (after < traces.y[at - 1]) & (at - 1 > traces.edges[trace]))
    return Stretches(first, first, evidence, {"usual": large, "open": first == at})

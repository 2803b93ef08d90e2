"""What blips and shifts share: where a trace jumps, and how unusual the jump is there."""

from __future__ import annotations

import numpy as np

from amiss.stats.order.traces import MOST, Traces, best, means, quantiles, windows
from amiss.tally import Floats, Ints

# A longer excursion is a pair of shifts.
WIDEST = 16


def kinks(traces: Traces) -> Ints:
    """Where a trace bends far more than it does nearby."""
    starts = traces.blocks(32)
    counts, trace = np.diff(starts, append=len(traces.y)), traces.trace(starts)
    own = np.add.reduceat(traces.bends, starts) / counts
    near = windows(own, np.searchsorted(starts, traces.edges), trace, np.arange(len(own))[:, None] + np.arange(-1, 2))
    # Faults that come thick and fast must not pass for the way things are.
    usual = np.fmin(np.fmin.reduce(near, axis=1) + own / 10, 2 * traces.large_bend[trace])
    usual += np.minimum(traces.least_step[trace], own) / 4
    at = np.flatnonzero(traces.bends > np.repeat(3.6 * usual, counts))
    return at[best(traces.bends[at] / usual[np.searchsorted(starts, at, side="right") - 1], 0, 4 * MOST)]


def same_in_cycle(traces: Traces, at: Ints, jump: Floats) -> tuple[Floats, Floats]:
    """How much of a jump the trace makes at the same point of other cycles, and how it bends there."""
    echoes = traces.echoes(at)
    places = echoes[..., None] + np.arange(-1, 2)
    steps = traces.steps.take(places, mode="clip") / jump[:, None, None, None]
    bends = np.where(echoes[..., None] < 0, np.nan, traces.bends.take(places + 1, mode="clip"))[:, :2].reshape(
        len(at), -1
    )
    return means(np.where(echoes < 0, np.nan, steps.max(axis=3).clip(0, 1))).max(axis=1), quantiles(bends, 0.8)[0]

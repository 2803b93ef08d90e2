"""Runs of one value, measured against the runs that the same series makes elsewhere."""

from __future__ import annotations

import numpy as np

from amiss.stats.order.traces import NONE, Stretches, Traces, best, log_over, means, off_grid, quantiles, windows
from amiss.tally import Floats, Ints

SHORTEST = 4


def repeats(traces: Traces) -> Stretches:
    moved = traces.steps != 0
    moved[traces.edges[:-1]] = True
    if moved.all():
        return NONE
    starts = np.flatnonzero(moved)
    lengths, edges = np.diff(starts, append=len(moved)), np.searchsorted(starts, traces.edges)
    long = np.flatnonzero(lengths >= SHORTEST - 1)
    owner = traces.trace(starts[long])
    others = np.diff(edges)[owner] - 1
    usual = (traces.sizes[owner] - lengths[long]) / np.maximum(others, 1)
    chosen = best(_surprise(lengths[long], usual) * (lengths[long] >= SHORTEST) * (others >= 10), 5)
    if not len(chosen):
        return NONE
    run, trace, usual = long[chosen], owner[chosen], usual[chosen]
    first, length = starts[run], lengths[run]
    last, value = first + length - 1, traces.y[first]

    def neighbours(reach: int) -> Floats:
        return windows(lengths, edges, trace, run[:, None] + np.r_[-reach:0, 1 : reach + 1])

    wide = neighbours(40)
    # Other faults may lie near, so no run counts for much more than most do.
    wide = np.minimum(wide, 3 * quantiles(wide, 0.9)[0][:, None])
    stride = np.fmax(
        quantiles(np.abs(traces.beside(traces.steps, first, last + 1, 12)), 0.75)[0], traces.least_step[trace]
    )
    entry, leaving = np.abs(traces.beside(traces.steps, first + 1, last, 1)).T
    low, high = quantiles(traces.y[traces.sampled[trace]], 0.01, 0.99)
    sides = traces.beside(traces.y, first, last, 20)
    is_limit = ((value <= low) & ~(sides < value[:, None]).any(axis=1)) | (
        (value >= high) & ~(sides > value[:, None]).any(axis=1)
    )
    is_limit = (is_limit & ~traces.is_total[trace]) | (value == 0)
    leap = log_over(np.fmin(np.where(entry == 0, np.nan, entry), leaving), stride)
    # A series that runs down to a value and rests there has a reason to; one that drops to it does not.
    settled = np.clip(1.5 - leap, 0, 1)
    again, excess = _same_value(traces.y[starts[long]], owner, lengths[long], chosen)
    peers = traces.company(first, lengths[long] * 1.0, length / 3, starts[long]) - 1
    echoes = traces.echoes((first + last) // 2)
    echoed = 3 * lengths[np.searchsorted(starts, echoes, side="right") - 1] >= np.maximum(length, 7)[:, None, None]
    sites, columns = traces.fellows(last, starts[long] + lengths[long] - 1)
    digits = sum(~off_grid(value, traces.grid[trace] * 10**power) for power in (1, 2, 3))
    evidence = {
        "length": log_over(length, SHORTEST - 1),
        "surprise": log_over(_surprise(length, means(wide)), np.log(traces.sizes[trace]) / 2),
        "near": log_over(_surprise(length, means(neighbours(3))), 2),
        "beyond": log_over(length, quantiles(wide, 0.95)[0]),
        "lively": log_over(stride, traces.grid[trace]).clip(max=5),
        "leap": leap,
        "catch_up": log_over(leaving, np.fmax(entry, stride)),
        "excess": excess,
        "together": columns * (value != 0),
        "restful": np.log(usual),
        "company": log_over(1 + 300 * peers / others[chosen], 1),
        "recurs": np.log1p(again) * settled,
        "limit": is_limit * settled,
        "cycle": means(np.where(echoes < 0, np.nan, echoed)).max(axis=1),
        "round": digits * (value != 0) * settled,
        "opening": (first == traces.edges[trace]) * 1.0,
        "shared": sites,
        "slow": traces.slowness(first),
    }
    return Stretches(first, last, evidence, {"usual": quantiles(wide, 0.95)[0], "stride": stride})


def _surprise(length: Ints, usual: Floats) -> Floats:
    """Minus the logarithm of the chance of so long a run, where runs end at random and have this mean length."""
    return np.asarray((length - 1) * -np.log(1 - 1 / (usual + 0.01)))


def _same_value(values: Floats, owner: Ints, lengths: Ints, chosen: Ints) -> tuple[Floats, Floats]:
    """How many other runs of a trace hold the chosen one's value, and how far it outlasts them, in their spread."""
    keys = values + 1j * owner if owner[0] != owner[-1] else values
    known, own = np.unique(keys[chosen], return_inverse=True)
    place = np.searchsorted(known, keys).clip(max=len(known) - 1)
    same, logs = known[place] == keys, np.log(lengths)
    count, total, squares = (
        np.bincount(place[same], logs[same] ** power)[own] - logs[chosen] ** power for power in range(3)
    )
    mean = total / np.maximum(count, 1)
    spread = np.sqrt(np.maximum(squares - count * mean**2 + 0.5, 0) / np.maximum(count, 1))
    return count, np.where(count >= 3, (logs[chosen] - mean) / spread - 2, 0).clip(0, 8)

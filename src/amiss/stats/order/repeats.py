"""Runs of one value, measured against the runs that the same series makes elsewhere."""

from __future__ import annotations

import numpy as np

from amiss.stats.order.traces import NONE, Stretches, Traces, best, log_over, means, off_grid, quantiles, windows
from amiss.tally import Floats, Ints, Mask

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
    # That a series rests at 0 or at its floor, as by night, is no excuse for a rest at any other value.
    lowest = np.minimum.reduceat(traces.y, traces.edges[:-1])
    is_floor = (traces.y[starts[long]] == lowest[owner]) | (traces.y[starts[long]] == 0)
    resting = np.bincount(owner, (lengths[long] - 1) * is_floor)[owner] * ~is_floor
    usual = (traces.sizes[owner] - lengths[long] - resting) / np.maximum(others, 1)
    active = lengths.copy()
    active[long[is_floor]] = 1
    chosen = best(_surprise(lengths[long], usual) * (lengths[long] >= SHORTEST) * (others >= 10), 5)
    if not len(chosen):
        return NONE
    run, trace, usual = long[chosen], owner[chosen], usual[chosen]
    first, length = starts[run], lengths[run]
    last, value = first + length - 1, traces.y[first]

    def neighbours(reach: int) -> Floats:
        places = run[:, None] + np.r_[-reach:0, 1 : reach + 1]
        return np.where(is_floor[chosen, None], *(windows(each, edges, trace, places) for each in (lengths, active)))

    def as_long(least: Floats) -> Ints:
        counts = (traces.company(first, each[long] * 1.0, least, starts[long]) - 1 for each in (lengths, active))
        return np.where(is_floor[chosen], *counts)

    wide = neighbours(40)
    # Other faults may lie near, so no run counts for much more than most do.
    wide = np.minimum(wide, 3 * quantiles(wide, 0.9)[0][:, None])
    stride = traces.usual(traces.steps, first, last + 1, 12, 0.75)[0]
    longest_stride = traces.usual(traces.steps, first, last + 1, 150, 0.98)[0]
    entry, leaving = np.abs(traces.beside(traces.steps, first + 1, last, 1)).T
    entry, leaving = entry / traces.gap(first), leaving / traces.gap(np.minimum(last + 1, len(moved) - 1))
    leap = log_over(np.fmin(np.where(entry == 0, np.nan, entry), leaving), stride)
    settled, is_limit, crossed = _position(traces, first, last, leap)
    again, held, excess = _same_value(traces.y[starts[long]], owner, lengths[long], chosen)
    peers = as_long(length / 3)
    sites, columns = traces.fellows(last, starts[long] + lengths[long] - 1)
    # Honest runs have a longer tail than chance would give them, so the longer ones are measured by each other.
    over = np.minimum(active[long], 30) - 2.0
    count, total = (np.bincount(owner, each * (active[long] > 1))[trace] for each in (over**0, over))
    is_active = ~is_floor[chosen]
    outlasts = (length - 3) / ((total - over[chosen] * is_active + 2) / (count - is_active + 2)) - np.log(count + 1)
    digits = sum(~off_grid(value, traces.grid[trace] * 10**power) for power in (1, 2, 3))
    surprise = log_over(_surprise(length, means(wide)), np.log(traces.sizes[trace]) / 2)
    evidence = {
        "length": log_over(length, SHORTEST - 1),
        "unexcused": surprise
        * (is_limit * settled < 0.5)
        * (held < length)
        * (digits < 2)
        * (peers < 2 + others[chosen] / 150),
        "outlasts": np.log1p(outlasts.clip(0)).clip(max=5) * is_active,
        "ties": means(np.where(wide == wide, wide > 1, np.nan)),
        "strange": log_over(quantiles(np.abs(traces.y[traces.sampled[trace]] - value[:, None]), 0.5)[0], 4 * stride)
        * (leap > 1)
        * (again == 0),
        "near": log_over(_surprise(length, means(neighbours(3))), 2),
        "leap": leap,
        "catch_up": log_over(leaving, np.fmax(entry, longest_stride)),
        "crossed": crossed * 1.0,
        "excess": excess,
        "together": columns * (value != 0),
        "restful": np.log(usual),
        "company": log_over(1 + 300 * peers / (others[chosen] + 200), 1),
        "recurs": np.log1p(again),
        "held": np.log1p(3 * held / length),
        "slowing": log_over(quantiles(np.abs(traces.steps[traces.sampled[trace]]), 0.75)[0], stride),
        "floor": is_limit * settled * (again > 0) * (excess == 0),
        "cycle": _in_other_cycles(traces, first, last, starts, lengths),
        "round": digits * (value != 0) * (leap < 2),
        "opening": (first == traces.edges[trace]) * 1.0,
        "shared": sites,
        "slow": traces.slowness(first),
    }
    return Stretches(first, last, evidence, {"usual": quantiles(wide, 0.95)[0]})


def _position(traces: Traces, first: Ints, last: Ints, leap: Floats) -> tuple[Floats, Mask, Mask]:
    """How gently the series came to each run's value, whether that is its limit, and whether it passes it both ways."""
    trace, value = traces.trace(first), traces.y[first]
    # A series that runs down to a value and rests there has a reason to; one that drops to it does not.
    sides = traces.beside(traces.y, first, last, 60) - value[:, None]
    nearest, typical = quantiles(np.where(sides == 0, np.nan, np.abs(sides)), 0.03, 0.8)
    settled = np.clip(2 - 4 * nearest / typical, 0, 1) * np.clip(3 - leap, 0, 1)
    low, high = quantiles(traces.y[traces.sampled[trace]], 0.01, 0.99)
    slack = np.minimum(2.5 * traces.grid[trace], (high - low) / 10)
    under, over = quantiles(sides, 0.02, 0.98)
    is_limit = ((value <= low + slack) & (under >= -slack)) | ((value >= high - slack) & (over <= slack))
    return settled, is_limit & ~traces.is_total[trace], (under < -slack) & (over > slack)


def _in_other_cycles(traces: Traces, first: Ints, last: Ints, starts: Ints, lengths: Ints) -> Floats:
    """How often the same point of other cycles lies in a long run too. `starts` and `lengths` are of all the runs."""
    length = last - first + 1
    echoes = traces.echoes((first + last) // 2)
    echoes[(echoes >= first[:, None, None]) & (echoes <= last[:, None, None])] = -1
    echoed = 1.6 * lengths[np.searchsorted(starts, echoes, side="right") - 1] >= np.maximum(length, 4)[:, None, None]
    return np.asarray(means(np.where(echoes < 0, np.nan, echoed)).max(axis=1))


def _surprise(length: Ints, usual: Floats) -> Floats:
    """Minus the logarithm of the chance of so long a run, where runs end at random and have this mean length."""
    return np.asarray((length - 1) * -np.log(1 - 1 / (usual + 0.01)))


def _same_value(values: Floats, owner: Ints, lengths: Ints, chosen: Ints) -> tuple[Floats, Floats, Floats]:
    """The other runs of each chosen value: their number, their rows, and how far it outlasts them if they are alike."""
    keys = (values + 0.0).view(np.int64) + owner * 0x9E3779B97F
    known, own = np.unique(keys[chosen], return_inverse=True)
    place = np.searchsorted(known, keys).clip(max=len(known) - 1)
    same, logs = known[place] == keys, np.log(lengths)
    count, rows, total, squares = (
        np.bincount(place[same], each[same])[own] - each[chosen] for each in (logs**0, lengths * 1.0, logs, logs**2)
    )
    mean = total / np.maximum(count, 1)
    spread = np.sqrt(np.maximum(squares / np.maximum(count, 1) - mean**2, 0))
    return (
        count,
        rows,
        np.where((count >= 5) & (mean > 1.9) & (spread < 0.5), logs[chosen] - mean - 3 * spread - 0.3, 0).clip(0, 2),
    )

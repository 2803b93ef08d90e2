"""Changes of level that no single step shows, because the readings are noisy or the change takes a few."""

from __future__ import annotations

import numpy as np

from amiss.stats.order.traces import NONE, SPREAD, Stretches, Traces, best, log_over, means, quantiles
from amiss.tally import Floats, Ints

_BLOCK, _SIDE, _MOST = 8, 40, 300


def _breaks(traces: Traces) -> Ints:
    """In each trace, about where the readings so far are most unlike the rest."""
    starts = traces.blocks(_BLOCK)
    level = np.add.reduceat(traces.y, starts) / np.diff(starts, append=len(traces.y))
    edges, trace = np.searchsorted(starts, traces.edges), traces.trace(starts)
    low, _, _, high = traces.levels[:, trace]
    level = np.nan_to_num(np.sqrt((level.clip(low, high) - low) / (high - low)))
    counts, earlier = np.diff(edges), np.arange(len(level)) - edges[trace]
    level -= (np.add.reduceat(level, edges[:-1]) / counts)[trace]
    later = counts[trace] - earlier
    score = (level.cumsum() - level) ** 2 / (earlier * later + 1) * (_BLOCK * np.minimum(earlier, later) >= 1.5 * _SIDE)
    peaks = np.flatnonzero((score == np.maximum.reduceat(score, edges[:-1])[trace]) & (score > 0))
    return starts[peaks[best(score[peaks], 0.002, _MOST)]]


def _sharpened(traces: Traces, at: Ints, reach: int) -> Ints:
    """The place near each that best parts the high readings from the low."""
    y = traces.around(traces.y, at, np.arange(-reach, reach))
    low, high = quantiles(y, 0.25, 0.75)[..., None]
    y = y.clip(low, high)
    lead = np.abs(np.nancumsum(y - means(y)[:, None], axis=1))[:, :-1]
    return np.asarray(at - reach + 1 + np.nan_to_num(lead + 0 * np.diff(y), nan=-1).argmax(axis=1))


def _parts(traces: Traces, at: Ints, reach: float, *shares: float) -> Floats:
    """Quantiles of three parts on each side of each place, in order of time: [share, place, part]."""
    start, end = traces.edges[traces.trace(at) + np.arange(2)[:, None]]
    before, after = np.minimum(at - start, reach)[:, None, None], np.minimum(end - at, reach)[:, None, None]
    thirds = (np.arange(3)[:, None] + SPREAD[:128]) / 3
    places = at[:, None, None] + np.floor(np.hstack([before * (thirds - 1), after * thirds])).astype(np.int64)
    return quantiles(traces.y[places].reshape(6 * len(at), -1), *shares).reshape(len(shares), len(at), 6)


def _apart(parts: Floats, sign: Floats, least: Floats) -> Floats:
    """The room between the two sides' parts, over how much the parts of one side differ."""
    is_amount = parts.min(axis=-1, keepdims=True) > 0  # which changes by a factor, and so do its swings
    least = np.where(is_amount[..., 0], 0.01 + least / parts.max(axis=-1), least)
    old, new = np.split(np.where(is_amount, np.log(parts), parts) * sign[:, None], 2, axis=-1)
    within = np.ptp(old, axis=-1) + np.ptp(new, axis=-1) + least
    return log_over(4 * (new.min(axis=-1) - old.max(axis=-1)), within).clip(max=4)


def level_changes(traces: Traces) -> Stretches:
    if not len(at := _breaks(traces)):
        return NONE
    at = _sharpened(traces, _sharpened(traces, at, 2 * _SIDE), _SIDE)
    trace = traces.trace(at)
    at = at[np.minimum(at - traces.edges[trace], traces.edges[trace + 1] - at) >= _SIDE]
    if not len(at):
        return NONE
    trace, y = traces.trace(at), np.hsplit(traces.beside(traces.y, at, at - 1, _SIDE), 2)
    before, after = (quantiles(side, 0.5)[0] for side in y)
    jump, least = after - before, traces.least_step[trace] / 2
    size, sign = np.abs(jump), np.sign(jump)
    near, whole = (_parts(traces, at, reach, 0.1, 0.5, 0.9) for reach in (3 * _SIDE, np.inf))
    old, new = (np.median(side, axis=-1) for side in np.split(whole, 2, axis=-1))
    lower, upper = np.where(sign > 0, old, new), np.where(sign > 0, new, old)
    steps = np.abs(traces.beside(traces.steps, at, at, 60))
    evidence = {
        "near": _apart(near, sign, least)[1:].mean(axis=0),
        "far": _apart(whole, sign, least).mean(axis=0),
        "peaks": _apart(whole, sign, least)[2],
        "novel": log_over(3 * (upper[1] - lower[1]), lower[2] - lower[1] + least).clip(max=3),
        "abrupt": np.nan_to_num(np.fmax(*((means(y[1][:, :k]) - means(y[0][:, :k])) / jump for k in (6, 12)))).clip(
            0, 1
        ),
        "at_once": np.nan_to_num(jump / (new[1] - old[1])).clip(0, 1),
        "smooth": log_over(np.fmin(old[2] - old[0], new[2] - new[0]), 2 * means(steps)).clip(max=2),
        "gap": np.log(np.max([traces.gap(at + shift) for shift in range(-6, 7)], axis=0)),
        "shared": traces.fellows(at, np.unique(at[:, None] + np.arange(-6, 7)))[0],
        "slow": traces.slowness(at),
    }
    facts = {"before": before, "after": after, "usual": means(steps[:, :60]), "factor": np.full(len(at), np.nan)}
    is_noisy = np.fmax(*map(means, np.hsplit(steps == 0, 2))) < 0.6  # unlike one that starts or stops
    return Stretches(at, at, evidence, facts).take(is_noisy & (size > 0))

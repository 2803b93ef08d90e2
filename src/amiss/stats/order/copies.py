"""Blocks of values that occur twice: in one series, in two series, or in two columns."""

from __future__ import annotations

import numpy as np

from amiss.stats.order.traces import NONE, SPREAD, Stretches, Traces, apart, best, log_over, means, quantiles
from amiss.tally import Floats, Ints

SHORTEST = 6
_MIX = np.uint64(0x9E3779B97F4A7C15)
# In a table of more cells than this, one block in four is looked up, chosen by its values so that its copy is too.
_EVERY_BLOCK = 200_000
_REACH = 32
_OUTWARD = np.arange(1, _REACH + 1)


def copies(traces: Traces) -> Stretches:
    later, earlier, width = _twins(traces)
    if not len(later):
        return NONE
    first, last, lag = _joined(traces, later, earlier, width)
    outside = np.hstack([_difference(traces, first, lag, -_OUTWARD), _difference(traces, last, lag, _OUTWARD)])
    above = traces.beside(traces.y, first, last, _REACH) - traces.beside(traces.y, first - lag, last - lag, _REACH)

    # The copy is the later of the two or, at one time, the one that breaks with its neighbours.
    seams = [np.nansum(np.abs(traces.beside(traces.steps, first + 1 - by, last - by, 1)), axis=1) for by in (0, lag)]
    delay = traces.clock[traces.row(first)] - traces.clock[traces.row(first - lag)]
    swap = np.where(delay == 0, seams[1] > seams[0], delay < 0)
    first, last, source = first - lag * swap, last - lag * swap, first - lag * ~swap
    trace, length = traces.trace(first), last - first + 1
    kin = traces.trace(source)

    unit = np.maximum(traces.grid[trace], traces.least_step[trace] / 30)[:, None]
    # Neighbouring sites that are always close agree by chance far more easily.
    distance = np.where(delay == 0, np.log1p(quantiles(outside, 0.5)[0] / unit[:, 0]), np.nan)
    information = (length - 2) * np.fmin(_detail(traces, first, length, unit), distance)
    spans = length * (information > 4)
    twice = np.bincount(np.append(trace, kin), np.tile(spans, 2), len(traces.sizes))
    stride = np.fmax(
        quantiles(np.abs(traces.beside(traces.steps, first, last + 1, 24)), 0.75)[0], traces.least_step[trace]
    )
    others = np.maximum(*((twice[each] - spans * (1 + (trace == kin))) / traces.sizes[each] for each in (trace, kin)))
    # Readings converted from another unit are coarser than their decimals say, but they tie as often.
    gaps = np.diff(np.sort(traces.beside(traces.y, first, last, 20), axis=1), axis=1)
    inside = np.sort(traces.y[first[:, None] + (SPREAD[:64] * length[:, None]).astype(np.int64)], axis=1)
    evidence = {
        "varied": log_over((np.diff(inside, axis=1) > 0).sum(axis=1), 3),
        "ties": means(np.where(np.isnan(gaps), np.nan, gaps == 0)) * 12 / np.maximum(length, 12),
        "chance": np.log(traces.company(first, -1.0 * length, np.full(len(first), -12.0)) + (length > 12)),
        "information": log_over(information, np.log(len(traces.y)) / 2),
        "seam": log_over(np.where(swap, seams[1], seams[0]), stride),
        "apart": log_over(4 * quantiles(outside, 0.25)[0], stride).clip(max=3),
        "company": log_over(1 + 100 * others, 1),
        "periodic": log_over(length, 2 * np.abs(first - source)),
        "whole": length / np.minimum(traces.sizes[trace], traces.sizes[kin]),
        "bound": (delay == 0)
        * ~((above > 0).any(axis=1) & (above < 0).any(axis=1))
        * (np.maximum(*seams) < 6 * stride)
        * 1.0,
        "touching": means(np.where(np.isnan(outside), np.nan, outside == 0)),
        "elsewhere": ((trace != kin) & (delay != 0)) * 1.0,
    }
    kept = np.flatnonzero(information > 8)
    return Stretches(first, last, evidence, {"source": source}).take(
        kept[apart(first[kept], last[kept], information[kept])]
    )


def _joined(traces: Traces, later: Ints, earlier: Ints, width: int) -> tuple[Ints, Ints, Ints]:
    """The ends and lag of each copy. Blocks that follow each other at one lag are one, as far as the values agree."""
    order = np.lexsort((later, later - earlier))
    at, lag = later[order], (later - earlier)[order]
    opens = (np.diff(lag, prepend=0) != 0) | (np.diff(at, prepend=0) > _REACH)
    opens |= (np.diff(traces.trace(at), prepend=0) != 0) | (np.diff(traces.trace(at - lag), prepend=0) != 0)
    heads = np.flatnonzero(opens)
    first, last, lag = at[heads], at[np.append(heads[1:], len(at)) - 1] + width - 1, lag[heads]
    chosen = best(last - first + 0.0, 0)
    first, last, lag = first[chosen], last[chosen], lag[chosen]
    first = first - (_difference(traces, first, lag, -_OUTWARD) == 0).cumprod(axis=1).sum(axis=1)
    last = last + (_difference(traces, last, lag, _OUTWARD) == 0).cumprod(axis=1).sum(axis=1)
    return first, last, lag


def _difference(traces: Traces, at: Ints, lag: Ints, offsets: Ints) -> Floats:
    return np.abs(traces.around(traces.y, at, offsets) - traces.around(traces.y, at - lag, offsets))


def _detail(traces: Traces, first: Ints, length: Ints, unit: Floats) -> Floats:
    """How hard each value of a block would be to guess from the two before it, as a logarithm."""
    inner = length[:, None] - 2
    offsets = 2 + (np.minimum(inner, 64) * np.arange(64) // 64) * np.maximum(inner // 64, 1)
    steps, bends = np.abs(traces.steps[first[:, None] + offsets]), traces.bends[first[:, None] + offsets]
    moves = np.sort(np.abs(traces.steps[traces.sampled[traces.trace(first)]]), axis=1)
    variety = 1 + (np.diff(moves, axis=1) > unit / 2).sum(axis=1, keepdims=True)  # a price may move by few amounts
    return np.asarray(np.log1p(np.minimum(np.minimum(steps, bends) / unit, variety**2 / 50)).mean(axis=1))


def _twins(traces: Traces) -> tuple[Ints, Ints, int]:
    """Where blocks start that have occurred before, where they last did, and their width."""
    bits = (traces.y + 0.0).view(np.uint64)
    bits ^= bits >> np.uint64(32)
    hashes, width = (bits[:-2] * _MIX + bits[1:-1]) * _MIX + bits[2:], 3
    curved = (traces.bends[2:] > 0) & (traces.steps[2:] != 0)
    while True:
        hashes = (hashes[:-width] ^ (hashes[:-width] >> np.uint64(29))) * _MIX + hashes[width:]
        curved, width = curved[:-width] | curved[width:], 2 * width
        at = np.flatnonzero(curved & (hashes < 2**62) if len(bits) > _EVERY_BLOCK else curved)
        ranked = np.sort(keys := hashes[at])
        repeated = ranked[1:][ranked[1:] == ranked[:-1]]
        # Coarse readings repeat short blocks by chance, so those need longer ones.
        if len(repeated) <= 200 + len(at) // 50 or width >= 4 * SHORTEST:
            break
    if not len(repeated) or 2 * len(repeated) > len(at) > _EVERY_BLOCK // 4:
        return NONE.first, NONE.first, width
    sieve = np.zeros(2**22, dtype=bool)
    sieve[repeated >> np.uint64(40) & np.uint64(2**22 - 1)] = True
    at = at[sieve[keys >> np.uint64(40) & np.uint64(2**22 - 1)]]
    at = at[traces.trace(at) == traces.trace(at + width - 1)]
    at = at[np.argsort(hashes[at], kind="stable")]
    twin = (hashes[at[1:]] == hashes[at[:-1]]) & (traces.y[at[1:]] == traces.y[at[:-1]]) & (np.diff(at) >= SHORTEST)
    return at[1:][twin], at[:-1][twin], width

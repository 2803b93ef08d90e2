"""Rounding to fives, tens or halves by some of those who gave the values."""

from __future__ import annotations

import math

import numpy as np

from amiss.checks.candidate import Candidate
from amiss.checks.kind import Kind, over_amounts
from amiss.checks.subject import Subject
from amiss.findings import Finding
from amiss.stats.counts import surprise
from amiss.wording import figure, share

# Rounding to less than this share of a column's spread changes nothing that anyone would conclude.
_FINEST = 0.01


def _heaping(subject: Subject) -> Finding | None:
    tally = subject.rest
    if len(tally) < 15 or tally.n < 50 or tally.counts.max() < 4:
        return None
    counts = np.minimum(tally.counts, np.partition(tally.counts, -2)[-2])  # one pile is not a habit
    counts = np.where(tally.exact & (tally.x != 0), counts, 0)
    low, high = tally.quantile([0.1, 0.9])
    if not 1e-15 < high - low < 1e15:
        return None
    total = max(int(counts.sum()), 1) + int(tally.counts[~tally.exact].sum())
    power = 10.0 ** math.floor(math.log10((high - low) / 2))
    best = (0.0, 0.0, 0, 0.0)
    for unit in power / 10.0 ** np.arange(1, 3):
        steps = tally.x / unit
        on_grid = np.abs(steps - np.round(steps)) < 1e-6
        by_digit = np.bincount((np.round(steps[on_grid]) % 10).astype(int), counts[on_grid], 10)
        if (by_digit > 0).sum() < 7:  # recorded wholly on a coarser grid
            continue
        for every in (5, 10):
            seen, expected = int(by_digit[::every].sum()), by_digit.sum() / every
            if max(1.6 * expected, 0.1 * total) < seen < 0.97 * total and unit * every >= _FINEST * (high - low):
                best = max(best, (surprise(seen, by_digit.sum(), 1 / every), float(unit * every), seen, expected))
    z, grid, seen, expected = best
    if z <= 5:
        return None
    return subject.finding(
        "heaping", "genuine", [], count=seen, grid=grid,
        evidence={"grid": grid, "share": round(seen / total, 3), "expected_share": round(expected / total, 3)},
        message=f"{share(seen / total)} of values are multiples of {figure(grid)}; chance would give "
        f"{share(expected / total)}, so many were rounded",
        advice=f"keep them, but do not trust differences under {figure(grid)} or cut bins at its multiples",
    )  # fmt: skip


KIND = Kind(
    name="heaping",
    finds="rounding by some of those who gave the values",
    propose={"shape": lambda context: (Candidate(finding=one) for one in map(_heaping, context.quantities) if one)},
    scope=over_amounts,
    picture="stems",
)

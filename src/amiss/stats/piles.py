"""How often a value should occur, judging by its neighbours and by values that end the same way."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from amiss.immutable import immutable
from amiss.tally import Floats, Ints, Tally

FEWEST_NEIGHBOURS = 15  # fewer distinct values are a scale or a set of codes, on which some are just popular
_NEAR = np.array([-3, -2, -1, 1, 2, 3])
_WIDE = 20
_MOST_CANDIDATES = 60
_CLOCK = np.array([1, 10, 60, 300, 900, 1800, 3600, 86_400, 604_800]) * 1e6


@immutable
class Pile:
    """One entry's count against the count expected of it.

    `z` is the excess in standard errors, widened where the column's counts are lumpier than chance.
    `favour` is how much more often than their neighbours the values that end the same way occur.
    """

    index: int
    count: int
    expected: float
    z: float
    favour: float

    @property
    def ratio(self) -> float:
        return self.count / self.expected

    @property
    def usual(self) -> str:
        """The expected count, as a clause."""
        times = round(self.expected)
        return f"nearby values occur about {'once' if times == 1 else 'twice' if times == 2 else f'{times:,} times'}"

    def evidence(self) -> dict[str, float]:
        return {"expected_count": round(self.expected, 1), "standard_errors_above_that": round(self.z, 1)}


def measure_piles(tally: Tally, indices: Ints) -> list[Pile]:
    """Measure these entries of a tally with at least four."""
    counts = tally.counts_per_value.astype(np.float64)
    level = _level(counts, indices)
    width = min(2 * _WIDE + 1, len(counts))
    around = np.clip(indices - _WIDE, 0, len(counts) - width)[:, None] + np.arange(width)
    nearby = np.where(around == indices[:, None], level[:, None], counts[around])
    # Every listed value occurs once by construction, so only the further occurrences are evidence.
    repeats = ((np.minimum(nearby, 4) - 1).sum(axis=1) + 1) / width
    favour = _favour(tally, counts, indices)
    expected = np.where(level > 2, level, 1 + np.maximum(repeats, level - 1)) * favour

    seen, mean = np.maximum(counts[indices] - 1, 1e-9), expected - 1
    deviance = np.sqrt(np.maximum(2 * (seen * np.log(seen / mean) - seen + mean), 0)) * np.sign(seen - mean)
    bumps = np.sort(np.abs(np.diff(np.sqrt(nearby), 2, axis=1)), axis=1) * (2 / math.sqrt(6))
    lumpiness = np.maximum(bumps[:, (bumps.shape[1] - 1) * 3 // 5] / 0.84, 1)  # 0.84: a normal's 60% point
    return [
        Pile(int(index), int(tally.counts[index]), float(usual), float(z), float(liked))
        for index, usual, z, liked in zip(indices, expected, deviance / lumpiness, favour, strict=True)
    ]


def find_piles(tally: Tally) -> list[Pile]:
    """The entries that repeat too often for chance, allowing for how many were tried; the starkest first."""
    counts = tally.counts
    if len(tally) < 8 or counts.max() < 5:
        return []
    padded = np.concatenate([counts[2:0:-1], counts, counts[-2:-4:-1]])
    if tally.folded is not None:
        padded[2:-2] = counts // np.maximum(tally.folded, 1)
    beside = np.minimum(padded[1:-3] + padded[3:-1], padded[:-4] + padded[4:]) / 2
    excess = (counts - beside) / np.sqrt(beside)
    eligible = (excess > 3) & (counts >= np.maximum(1.5 * beside, max(5, 1.5 * tally.ceiling))) & tally.exact
    candidates = np.flatnonzero(eligible)
    if not len(candidates):
        return []
    candidates = candidates[np.argsort(-excess[candidates], kind="stable")[:_MOST_CANDIDATES]]
    needed = math.sqrt(2 * math.log(tally.distinct / 0.002))
    piles = [pile for pile in measure_piles(tally, candidates) if pile.z >= needed and pile.ratio >= 1.7]
    return sorted(piles, key=lambda pile: -pile.z)


def _level(counts: Floats, indices: Ints) -> Floats:
    """The second highest of the six nearest counts: generous to a peak, yet blind to one more pile."""
    width = min(7, len(counts))
    starts = np.minimum(np.maximum(indices - 3, 0), len(counts) - width)
    nearest = counts[starts[:, None] + np.arange(width)]
    nearest[np.arange(len(indices)), indices - starts] = 0
    nearest.sort()
    return nearest[:, -2]


def _favour(tally: Tally, counts: Floats, indices: Ints) -> Floats:
    """People favour endings (00, 5, 99, whole hours), so see how the values a round distance away fare."""
    x = tally.x
    periods = _periods(tally, x[indices])
    wanted = x[indices, None, None] + periods[..., None] * _NEAR
    tolerance = np.abs(wanted) * (1e-7 if tally.values.dtype.kind == "f" else 0) + 1e-12
    tolerance = np.minimum(tolerance, periods[..., None] * 1e-3)
    found = np.minimum(np.searchsorted(x, wanted - tolerance), len(x) - 1)
    present = (np.abs(x[found] - wanted) <= tolerance) & (x[found] != 0) & (found != indices[:, None, None])
    ratios = np.zeros(found.shape)
    seen, level = counts[(peers := found[present])], _level(counts, peers)
    ratios[present] = np.where(seen >= level + 1.5 * np.sqrt(level), seen / level, 1)
    ratios.sort(axis=-1)
    favour = np.sqrt(ratios[..., -1] * ratios[..., -2]).max(axis=1)
    return np.where(favour > 1.4, favour, 1)  # less than that is noise


def _periods(tally: Tally, values: Floats) -> Floats:
    if tally.type != "number":
        return np.tile(np.array([7.0]) if tally.type == "date" else _CLOCK, (len(values), 1))
    low, high = tally.quantile([0.02, 0.98])
    span = np.maximum(np.maximum(high - low, np.abs(values - tally.median)), 1e-300)
    decimal = 10.0 ** np.floor(np.log10(span))[:, None] * [1, 0.5, 0.25, 0.1, 0.05, 0.01, 0.005, 0.001]
    return np.hstack([decimal, np.tile([6.0, 7.0, 12.0, 15.0, 30.0, 60.0], (len(values), 1))])


def count_lumps(tally: Tally, piles: Sequence[Pile]) -> int:
    """How many other values are well above their neighbours. Where many are, repeats are the column's nature."""
    counts = tally.counts_per_value.astype(np.float64)
    suspects = np.setdiff1d(np.flatnonzero(counts >= max(4, 2 * tally.ceiling)), [pile.index for pile in piles])
    level = _level(counts, suspects)
    return int((counts[suspects] >= level + 3 * np.sqrt(level)).sum())

"""How far each column may go on its own, below and above its median."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from amiss.detectors.outlier.isolation import MOST_ALONE
from amiss.immutable import immutable
from amiss.stats.categories import MISSING
from amiss.stats.reach import reach, sorted_reach
from amiss.stats.scales import Parallel, Scales, leading, ranked
from amiss.tally import Floats, Ints, Mask

# No cell within this many spreads of the median is extreme, however short a small sample's tail happens to be.
LEAST_EXTREME = 5.0
# The ratio of one side to the other that a small symmetric sample often shows, and the most skew counted beyond it.
CHANCE_SKEW, MOST_SKEW = 1.4, 3.0
# A step between values of less than this share of a spread does not coarsen a tail.
FINE = 0.01
# Time moves on, so a date is late only this many spreads (about ten spans) past the middle of training.
LATEST = 30.0
# A column that never varied in this many rows is expected not to, beyond the rounding of float32.
STEADY_ROWS, ROUNDING = 30, 1e-7
# Unless this share of rows were each alone in varying some column: first exceptions are then usual (Good 1953).
LONE_SHARE = 0.01


@immutable(eq=False)
class Ranges(Parallel):
    """For each column the limits, in spreads, and how many training cells lay `at` the median and `off` it.

    A `smooth` column has no flags or piles, which part rows into islands.
    """

    low: Floats
    high: Floats
    at: Ints
    off: Ints
    smooth: Mask

    @classmethod
    def of(cls, scores: Floats, scales: Scales, dates: Mask, chance: float) -> Ranges:
        """Limits that an honest cell passes with this chance."""
        ordered, steps = np.sort(scores, axis=1), scales.step / scales.spread
        seen, skews = leading(np.isnan(ordered)), _skews(ordered)
        below, above = leading(~(ordered < 0)), leading(~(ordered <= 0))
        sides = np.empty((len(scores), 2))
        ends = zip(*(part.tolist() for part in (below, above, seen, np.where(steps > FINE, steps, 0))), strict=True)
        for column, (row, mirror, (under, over, size, step)) in enumerate(zip(ordered, -ordered, ends, strict=True)):
            # In a small sample, two sides that look alike are better judged together, unless one holds a far cluster.
            if size < 200 and skews[column].max() < 1.2 and np.mean(np.abs(row) > 4) < MOST_ALONE:
                sides[column] = reach(np.abs(row), chance, step=step)
            else:
                sides[column] = [sorted_reach(part, chance, step) for part in (mirror[:under][::-1], row[over:size])]
        # A side on which nothing was seen is given twice the room of the other.
        sides = np.where(np.isinf(sides), 2 * np.nan_to_num(sides[:, ::-1], posinf=LEAST_EXTREME), sides)
        # A small sample shows that a column is skewed long before it shows how far the long side goes.
        few = 1 / np.maximum(seen, 1)[:, None]
        low, high = (np.maximum(sides, LEAST_EXTREME * (1 + 6 * few)) * skews ** np.minimum((150 * few) ** 0.5, 1.8)).T
        smooth = (scales.distinct >= 10) & ((at := above - below) < 0.3 * scores.shape[1]) & ~dates
        return cls(low, np.maximum(high, LATEST * dates), at, seen - at, smooth)

    @property
    def heavy(self) -> Mask:
        """The columns with a long tail."""
        return np.asarray(np.maximum(self.low, self.high) > 2 * LEAST_EXTREME)

    def evidence(self, scores: Floats) -> Floats:
        """Above 1 for a cell that is past a limit."""
        with np.errstate(over="ignore"):
            above, below = (scores * (1 / side[:, None]).astype(scores.dtype) for side in (self.high, -self.low))
        return np.maximum(above, below, out=above)


def with_fixed(ranges: Ranges, scales: Scales, codes: Ints, dates: Mask) -> tuple[Ranges, Mask]:
    """Close the ranges in which any other value than the one seen is an outlier, and mark such categories."""
    usual = np.concatenate([ranges.at, (codes == 0).sum(axis=1)])
    others = np.concatenate([ranges.off, ((codes != 0) & (codes != MISSING)).sum(axis=1)])
    steady = usual >= STEADY_ROWS
    fixed = steady & (others == 0) & (np.count_nonzero(steady & (others == 1)) <= LONE_SHARE * codes.shape[1])
    # Among rows that differ, one date is the day of the extract, and tomorrow's has another.
    closed, room = fixed[: len(dates)] & ~(dates & others.any()), ROUNDING * np.abs(scales.centre / scales.spread)
    low, high = np.where(closed, room + 1e-30, [ranges.low, ranges.high])
    return replace(ranges, low=low, high=high), fixed[len(dates) :]


def _skews(ordered: Floats) -> Floats:
    """How much longer than chance allows each side of each sorted column is than the other side: 1 or more."""
    deciles, quartiles = (
        np.nan_to_num(np.column_stack([-ranked(ordered, share), ranked(ordered, 1 - share)])) + 1e-9
        for share in (0.1, 0.25)
    )
    # A side that stops soon after its quartile is a second cluster, not a tail.
    return np.where(deciles > 1.3 * quartiles, np.clip(deciles / deciles[:, ::-1] / CHANCE_SKEW, 1, MOST_SKEW), 1)

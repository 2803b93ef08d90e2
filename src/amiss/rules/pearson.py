"""Pearson's inliers: the values that repeat far more often than the others."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from amiss.immutable import immutable
from amiss.rules.counting import among, repeats
from amiss.rules.inputs import numbers, positive, spread, whole
from amiss.rules.results import described, infinities
from amiss.tally import Mask
from amiss.wording import counted, listed, share, spell

_MOST_PASSES = 1000


@immutable
class Pass:
    """One look at the counts of the distinct values: their `mean` and `std`, and the `values` above `threshold`.

    `values` come commonest first, and `counts` says how often each occurs.
    """

    mean: float
    std: float
    threshold: float
    values: tuple[float, ...]
    counts: tuple[int, ...]

    def __repr__(self) -> str:
        shown = [f"{spell(value)} ({count:,})" for value, count in zip(self.values[:5], self.counts, strict=False)]
        found = listed([*shown, f"{len(self.values) - 5:,} more"] if len(self.values) > 5 else shown, most=6)
        return f"mean {self.mean:.2f}, std {self.std:.2f}, threshold {self.threshold:.2f}: {found or 'nothing'}"


@immutable(eq=False)
class Inliers:
    """The verdict of `inliers`: the `values` of all the `passes`, commonest first, and a `mask` of where they are."""

    mask: Mask
    values: tuple[float, ...]
    passes: tuple[Pass, ...]
    notes: tuple[str, ...]

    @property
    def count(self) -> int:
        """How many rows hold one of the values."""
        return sum(sum(each.counts) for each in self.passes)

    def __repr__(self) -> str:
        lines = [f"Pearson's inliers: {counted(len(self.values), 'value')} flagged, in {counted(self.count, 'row')}"]
        lines += [f"  pass {number}: {each!r}" for number, each in enumerate(self.passes, 1)]
        return described("\n".join(lines), self.notes)


def inliers(x: Any, passes: int = 2, *, threshold: float = 3.0) -> Inliers:
    """Flag values whose count is over `threshold` standard deviations above the mean count of the distinct values.

    Here an inlier is a value that looks ordinary and stands for something else, such as a default. Each
    further pass leaves out what was found and looks again, since one huge count hides the others. The standard
    deviation divides by n - 1. See Pearson (2020), Mining Imperfect Data, 2nd edition, section 6.1.2.

    >>> inliers([0] * 500 + [200] * 12 + list(range(201, 300)))
    Pearson's inliers: 2 values flagged, in 512 rows
      pass 1: mean 6.05, std 49.65, threshold 155.01: 0 (500)
      pass 2: mean 1.11, std 1.10, threshold 4.41: 200 (12)
    """
    passes, threshold = whole("passes", passes, 1, _MOST_PASSES), positive("threshold", threshold)
    array, present = numbers(x)
    values, counts, singles, infinite, ordered = repeats(array)
    order = (-counts).argsort(kind="stable")
    values, counts = values[order], counts[order]
    done, found = [], 0
    for _ in range(passes):
        left = counts[found:]
        distinct = singles + len(left)
        mean = (singles + int(left.sum())) / distinct if distinct else math.nan
        away = left - mean
        std = math.sqrt((singles * (1 - mean) ** 2 + float(away.dot(away))) / (distinct - 1)) if distinct > 1 else 0.0
        limit = mean + threshold * std
        new = slice(found, found + int(np.count_nonzero(left > limit)))
        done.append(Pass(mean, std, limit, tuple(values[new].tolist()), tuple(counts[new].tolist())))
        found = new.stop
    notes = infinities(infinite, "left out, and not flagged")
    notes += _blind_spots(singles, singles + len(counts), counts[:found].tolist(), threshold)
    mask = spread(among(array, np.sort(values[:found]), ordered), present, False)
    return Inliers(mask, tuple(value for each in done for value in each.values), tuple(done), tuple(notes))


def _blind_spots(singles: int, distinct: int, flagged: list[int], threshold: float) -> list[str]:
    if distinct < 2 or (distinct - 1) / math.sqrt(distinct) <= threshold:
        return [f"too few to judge: with {counted(distinct, 'distinct value')}, no count can reach the threshold"]
    if singles < distinct / 2:
        repeated = share(1 - singles / distinct)
        return [f"the rule assumes that ties are rare, but {repeated} of the distinct values repeat"]
    if flagged and flagged[-1] <= 3:
        return [f"repeats are so rare that {flagged[-1]} equal values are flagged, which rounding alone can produce"]
    return []

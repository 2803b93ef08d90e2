"""The tests that ask whether a normal sample could have held its most extreme values."""

from __future__ import annotations

import math
from typing import Any, Generic, Literal, TypeVar

import numpy as np

from amiss.errors import AmissError, unknown
from amiss.immutable import immutable
from amiss.rules import blind_spots
from amiss.rules import null_distributions as null
from amiss.rules.counting import among
from amiss.rules.inputs import positive, whole
from amiss.rules.results import all_equal, described, infinities
from amiss.rules.sample import ArraySample
from amiss.tally import Floats, Mask
from amiss.wording import counted, figure

Side = Literal["both", "low", "high"]
Figure = TypeVar("Figure", float, Floats)

DIXON_MOST = 30
_MOST_SUSPECTS = 1000
# Two ends this close to equally far are a tie, which the high end wins however the mean was rounded.
_TIE = 1 - 1e-12


@immutable(eq=False)
class Verdict(Generic[Figure]):
    """The outcome of a significance test.

    Attributes
    ----------
    mask
        True for each rejected value, any value equal to one, and each infinite value.
    statistic, critical
        The test's statistic, and the value past which it rejects at the level `alpha`. `gesd` has one of each a step.
    pvalue
        None for `gesd`, which defines none.
    notes
        The test's blind spots in this sample.
    """

    rule: str
    mask: Mask
    statistic: Figure
    critical: Figure
    pvalue: float | None
    alpha: float
    notes: tuple[str, ...]

    @property
    def count(self) -> int:
        """How many values are flagged."""
        return int(np.count_nonzero(self.mask))

    @property
    def evidence(self) -> str:
        """The figures that decided the test, in words."""
        statistics, criticals = np.atleast_1d(self.statistic), np.atleast_1d(self.critical)
        step = int(max(np.flatnonzero(statistics > criticals), default=0))
        figures = f"{figure(statistics[step])} against {figure(criticals[step])}"
        if self.pvalue is None:
            return f"{figures} at step {step + 1:,} of {len(statistics):,}"
        return f"{figures}, p {f'= {self.pvalue:.2g}' if self.pvalue >= 1e-9 else '< 1e-09'}"

    def __repr__(self) -> str:
        flagged = f"{counted(self.count, 'value')} flagged at alpha = {self.alpha:g}"
        return described(f"{self.rule}: {flagged}; the statistic is {self.evidence}", self.notes)


def grubbs(x: Any, *, alpha: float = 0.05, side: Side = "both") -> Verdict[float]:
    """Test the one value furthest from the mean, or the one at the "low" or "high" end (Grubbs, 1950).

    The statistic is its distance in standard deviations, dividing by n - 1. The p-value is a Bonferroni bound.

    >>> grubbs([70, 75, 80, 85, 90, 92, 95, 100, 12])
    Grubbs: 1 value flagged at alpha = 0.05; the statistic is 2.483 against 2.215, p = 0.0024
    """
    sample, alpha, ends = _testable(x, "Grubbs"), positive("alpha", alpha, below=1), _ends(side)
    n, (mean, std) = sample.n, sample.moments()
    low, high = float(sample.finite.min()), float(sample.finite.max())
    upward = _upward(side, mean - low, high - mean)
    statistic = (high - mean if upward else mean - low) / std * math.sqrt((n - 1) / n) if std else 0.0
    critical = float(null.grubbs_critical(n, alpha / ends))
    mask, notes = _reject(sample, [high if upward else low] * (statistic > critical), "the test judges one value")
    pvalue = min(ends * null.grubbs_tail(n, statistic), 1.0)
    return Verdict("Grubbs", mask, statistic, critical, pvalue, alpha, notes)


def dixon(x: Any, *, alpha: float = 0.05, side: Side = "both") -> Verdict[float]:
    """Test one end of 3 to 30 values by its gap to its neighbours, as a share of the range (Dixon, 1951).

    The ratio is r10 up to 7 values, r11 to 10, r21 to 13 and then r22. With `side="both"` the end further
    from the mean is tested. The critical value and the p-value are integrated, not read from a table.

    >>> dixon([3, 1, 50, 4, 7])
    Dixon: 1 value flagged at alpha = 0.05; the statistic is 0.8776 against 0.7102, p = 0.0031
    """
    sample, alpha, ends = _testable(x, "Dixon"), positive("alpha", alpha, below=1), _ends(side)
    n = sample.n
    if n > DIXON_MOST:
        raise AmissError(f"the Dixon test takes up to {DIXON_MOST} values, and x holds {n:,}; use grubbs or gesd")
    gap, trim = (1, 0) if n <= 7 else (1, 1) if n <= 10 else (2, 1) if n <= 13 else (2, 2)
    mean, ordered = sample.moments()[0], sample.ordered.tolist()
    if not _upward(side, mean - ordered[0], ordered[-1] - mean):
        ordered.reverse()
    span = ordered[-1] - ordered[trim]
    statistic = abs((ordered[-1] - ordered[-1 - gap]) / span) if span else 0.0
    critical = null.dixon_critical(n, gap, trim, alpha / ends)
    mask, notes = _reject(sample, ordered[-1:] * (statistic > critical), "the test judges one value")
    pvalue = min(ends * null.dixon_tail(n, gap, trim, statistic), 1.0) if statistic else 1.0
    return Verdict("Dixon", mask, statistic, critical, pvalue, alpha, notes)


def tietjen_moore(x: Any, *, k: int | None = None, alpha: float = 0.05) -> Verdict[float]:
    """Test whether exactly the `k` values furthest from the mean are outliers (Tietjen and Moore, 1972).

    `k` is 2 unless given, or 1 for three values. The statistic is the share of the sum of squares that remains
    without them, so a small one rejects. Its critical value and p-value come from a seeded simulation.

    >>> tietjen_moore([-9, 4, 5, 5, 6, 6, 7, 8, 21], k=2).mask.nonzero()[0].tolist()
    [0, 8]
    """
    sample, alpha = _testable(x, "Tietjen-Moore"), positive("alpha", alpha, below=1)
    n, (mean, std) = sample.n, sample.moments()
    k = min(2, n - 2) if k is None else whole("k", k, 1, min(n - 2, _MOST_SUSPECTS))
    ordered = _with_sorted_ends(sample, k)
    start, stop, suspects = 0, n, []
    for _ in range(k):
        upward = _upward("both", mean - ordered[start], ordered[stop - 1] - mean)
        suspects.append(float(ordered[stop - 1 if upward else start]))
        start, stop = start + (not upward), stop - upward
    rest_mean, rest_std = ArraySample(ordered[start:stop]).moments()
    statistic = (rest_std / std) ** 2 * (n - k) / n if std else 1.0
    draws = null.tietjen_moore_draws(n, k)
    critical = float(draws[int(alpha * len(draws))])
    pvalue = (int(draws.searchsorted(statistic, "right")) + 1) / (len(draws) + 1)
    mask, notes = _reject(sample, suspects * (statistic < critical), f"the test judges exactly {counted(k, 'value')}")
    if statistic < critical and min(abs(value - rest_mean) for value in suspects) < 3 * rest_std:
        notes += (f"swamping: the {k} are rejected together, though not all of them lie far from the rest; try gesd",)
    return Verdict("Tietjen-Moore", mask, statistic, critical, pvalue, alpha, notes)


def gesd(x: Any, *, max_outliers: int | None = None, alpha: float = 0.05) -> Verdict[Floats]:
    """The generalized extreme Studentized deviate test, for up to `max_outliers` outliers (Rosner, 1983).

    Each step removes the value furthest from the mean of those left. All that were removed up to the
    last significant step are flagged, so outliers cannot mask each other. By default the steps are a third
    of the values up to 10, or 5% of them up to 1,000, whichever is more.

    >>> gesd([4, 5, 5, 6, 6, 7, 8, 20, 21]).mask.nonzero()[0].tolist()
    [7, 8]
    """
    sample, alpha = _testable(x, "generalized ESD"), positive("alpha", alpha, below=1)
    n = sample.n
    steps = max(min(n // 3, 10), min(n // 20, _MOST_SUSPECTS))
    steps = steps if max_outliers is None else whole("max_outliers", max_outliers, 1, n - 2)
    removed, statistic = _peel(_with_sorted_ends(sample, steps), steps)
    critical = null.grubbs_critical(n - np.arange(steps), alpha / 2)
    found = int(np.flatnonzero(statistic > critical).max(initial=-1)) + 1
    mask, notes = _reject(sample, removed[:found], f"the test looks for at most {counted(steps, 'outlier')}")
    if found == steps > 1:
        notes += (f"the last of the {steps:,} steps (max_outliers) was significant, so there may be more",)
    if n < 15:  # Rosner found his critical values fair from 15 values, and accurate from 25
        notes += (f"with {n} values the test rejects more often than alpha says",)
    return Verdict("generalized ESD", mask, statistic, critical, None, alpha, notes)


def _peel(ordered: Floats, steps: int) -> tuple[list[float], Floats]:
    """Remove the furthest value again and again. Return each, and its deviate, which is NaN once the rest are equal."""
    start, stop, removed, deviates = 0, len(ordered), [], np.full(steps, np.nan)
    deviates[0] = 0  # if all are equal from the start, as for the other tests
    origin = unit = mean = squares = trusted = 0.0
    for step in range(steps):
        left, low, high = stop - start, ordered.item(start), ordered.item(stop - 1)
        if low == high:
            break
        if squares <= trusted:  # subtracting a far value's square takes the digits of the rest with it
            origin, unit = ArraySample(ordered[start:stop]).moments()
            unit = unit or high - low
            mean, squares, trusted = 0.0, float(left), left / 1000
        down, up = mean - (low - origin) / unit, (high - origin) / unit - mean
        upward = _upward("both", down, up)
        away = up if upward else -down
        removed.append(high if upward else low)
        deviates[step] = abs(away) / math.sqrt(squares / (left - 1))
        start, stop = start + (not upward), stop - upward
        mean, squares = mean - away / (left - 1), squares - away * away * left / (left - 1)
    return removed, deviates


def _with_sorted_ends(sample: ArraySample, depth: int) -> Floats:
    """The values, with at least the lowest and the highest `depth` in their sorted places."""
    if sample.n < 100 * depth:
        return sample.ordered
    values = np.partition(sample.finite, depth)
    values[depth:].partition(sample.n - 2 * depth)
    values[:depth].sort()
    values[-depth:].sort()
    return values


def _testable(x: Any, test: str) -> ArraySample:
    sample = ArraySample(x)
    if sample.n < 3:
        raise AmissError(f"the {test} test needs at least 3 finite values, and x holds {sample.n}")
    return sample


def _ends(side: Side) -> int:
    if side not in ("both", "low", "high"):
        raise unknown("side", side, ("both", "low", "high"))
    return 2 if side == "both" else 1


def _upward(side: Side, down: float, up: float) -> bool:
    return side == "high" or (side == "both" and bool(up >= down * _TIE))


def _reject(sample: ArraySample, values: list[float], reach: str) -> tuple[Mask, tuple[str, ...]]:
    """Flag these values and their equals, and say what the test has left. `reach` tells how far it looks."""
    mask = np.isinf(sample.x)
    if values:
        mask |= among(sample.x, np.unique(values))
    passed = sample.x[~mask] if values or sample.n < len(mask) else sample.x
    lower, upper = float(np.fmin.reduce(passed, initial=np.inf)), float(np.fmax.reduce(passed, initial=-np.inf))
    notes = infinities(sample.infinite)
    if lower == upper and not values:
        return mask, (*notes, all_equal(sample.n))
    return mask, (*notes, *blind_spots.of_test(sample, lower, upper, reach))

"""The five rules that flag whatever lies outside two limits."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from amiss.errors import unknown
from amiss.immutable import immutable
from amiss.rules import blind_spots
from amiss.rules.inputs import positive, whole
from amiss.rules.results import all_equal, described, infinities, spell_limits
from amiss.rules.sample import Sample
from amiss.rules.scales import MAD_FACTOR, fallback
from amiss.rules.skew import medcouple_of
from amiss.tally import Floats, Mask
from amiss.wording import counted

# A value on a fence is not flagged. This much slack keeps rounding from pushing it over.
ON_THE_FENCE = 1 + 1e-10

# The 0-based position of the lower quartile among n sorted values; the upper one mirrors it.
_QUARTILES: dict[str, Callable[[int], float]] = {
    "linear": lambda n: (n - 1) / 4,
    "weibull": lambda n: max((n - 3) / 4, 0),
    "median_unbiased": lambda n: max((3 * n - 7) / 12, 0),
    "hinges": lambda n: ((n + 1) // 2 - 1) / 2,
}


class _Ruler(NamedTuple):
    """A score counts steps of `down` below `low`, or steps of `up` above `high`."""

    low: float
    high: float
    down: float
    up: float
    scale: str
    explain: Callable[[Sample, float, float], list[str]] | None = None
    remark: str | None = None

    def limits(self, steps: float) -> tuple[float, float]:
        return self.low - steps * self.down, self.high + steps * self.up


@immutable(eq=False)
class Fence:
    """The verdict of a rule that flags the values outside two limits.

    Attributes
    ----------
    rule
        The rule's name, for people.
    mask
        True for each flagged value, or entry of a tally. Infinite values are flagged, missing ones are not.
    lower, upper
        The limits, which are NaN if there is no finite value. A value on a limit is not flagged.
    threshold, scale
        The size of score that the limits stand at, and the name of the spread in which it is counted.
    """

    rule: str
    mask: Mask
    lower: float
    upper: float
    threshold: float
    scale: str
    _sample: Sample
    _ruler: _Ruler

    @cached_property
    def scores(self) -> Floats:
        """Each value's signed distance on the scale of `threshold`, and NaN where it is missing."""
        x, ruler = self._sample.entries(), self._ruler
        if not self._sample.n:
            return x.copy()
        away = x - np.clip(x, ruler.low, ruler.high)
        with np.errstate(over="ignore", divide="ignore"):
            return np.divide(away, np.where(away < 0, ruler.down, ruler.up), out=away, where=away != 0)

    @property
    def remark(self) -> str | None:
        """Why the rule could not be used as it is defined, if it could not."""
        if self._sample.n < 3:
            return f"too few values to judge: {self._sample.n}"
        return self._ruler.remark if self._ruler.up else all_equal(self._sample.n)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """The rule's blind spots in this sample, and any fallback that it used."""
        sample, ruler = self._sample, self._ruler
        notes = infinities(sample.infinite)
        if self.remark:
            notes.append(self.remark)
        elif ruler.explain:
            notes += ruler.explain(sample, *ruler.limits(self.threshold * ON_THE_FENCE))
        return tuple(notes)

    @cached_property
    def count(self) -> int:
        """How many values are flagged. For a tally, that is its rows and not its entries."""
        return self._sample.rows(self.mask)

    def __repr__(self) -> str:
        headline = f"{self.rule}: {self.count:,} of {counted(self._sample.n + self._sample.infinite, 'value')} flagged"
        limits = "; the limits are {} and {}".format(*spell_limits(self.lower, self.upper)) if self._sample.n else ""
        return described(headline + limits, self.notes)


def zscore(x: Any, *, threshold: float = 3.0, ddof: int = 0) -> Fence:
    """Flag values over `threshold` standard deviations from the mean.

    The variance divides by `n - ddof`: by n as NumPy does, or with `ddof=1` as R does.

    >>> zscore([70, 75, 80, 85, 90, 92, 95, 100, 12]).scores.min().round(4)
    np.float64(-2.6339)
    """
    threshold, ddof = positive("threshold", threshold), whole("ddof", ddof, 0, 1)

    def measure(sample: Sample) -> _Ruler:
        mean, std = sample.moments()
        std *= math.sqrt(sample.n / max(sample.n - ddof, 1))
        explain = partial(blind_spots.of_zscore, threshold=threshold, ddof=ddof)
        return _Ruler(mean, mean, std, std, "standard deviation", explain)

    return _judge("z-score", x, threshold, measure)


def iqr(x: Any, *, k: float = 1.5, quartiles: str = "linear") -> Fence:
    """Flag values over `k` interquartile ranges outside the quartiles (Tukey, 1977).

    `quartiles` is "linear", "weibull" or "median_unbiased" as in NumPy, or "hinges" as in R's boxplots.
    A score is the number of IQRs outside the box, and 0 inside it.

    >>> result = iqr([70, 75, 80, 85, 90, 92, 95, 100, 12])
    >>> result.lower, result.upper, result.count
    (49.5, 117.5, 1)
    """
    k = positive("k", k)
    if not isinstance(quartiles, str) or quartiles not in _QUARTILES:
        raise unknown("kind of quartiles", quartiles, _QUARTILES)
    return _judge("IQR fence", x, k, lambda sample: _box(sample, quartiles, k))


def hampel(x: Any, *, threshold: float = 3.0) -> Fence:
    """Flag values over `threshold` times 1.4826 MADs from the median (Davies and Gather, 1993).

    >>> hampel([10, 10, 10, 10, 10, 100_000]).mask.tolist()
    [False, False, False, False, False, True]
    """
    threshold = positive("threshold", threshold)
    return _judge("Hampel", x, threshold, lambda sample: _around_median(sample, MAD_FACTOR, threshold))


def modified_zscore(x: Any, *, threshold: float = 3.5) -> Fence:
    """Flag values whose 0.6745 (x - median) / MAD is over `threshold` in size (Iglewicz and Hoaglin, 1993).

    >>> modified_zscore([1, 2, 3, 4, 13]).scores.round(3).tolist()
    [-1.349, -0.674, 0.0, 0.674, 6.745]
    """
    threshold = positive("threshold", threshold)
    return _judge("modified z-score", x, threshold, lambda sample: _around_median(sample, 1 / 0.6745, threshold))


def adjusted_boxplot(x: Any, *, k: float = 1.5) -> Fence:
    """The IQR fence, stretched along the longer tail by the medcouple (Hubert and Vandervieren, 2008).

    It stands on Tukey's hinges, as R's `adjbox` does.

    >>> waits = [1, 2, 2, 3, 4, 6, 9, 14, 22, 45]
    >>> iqr(waits).count, adjusted_boxplot(waits).count
    (1, 0)
    """
    k = positive("k", k)

    def measure(sample: Sample) -> _Ruler:
        box = _box(sample, "hinges", k)
        if box.remark:  # the medcouple of a pile counts only on which side the rest lie
            return box._replace(remark=f"{box.remark}; no allowance is made for skew")
        skew, exact = medcouple_of(sample)
        down, up = (-4, 3) if skew >= 0 else (-3, 4)
        explain = partial(blind_spots.of_adjusted_boxplot, skew=skew, exact=exact)
        return box._replace(down=box.down * math.exp(down * skew), up=box.up * math.exp(up * skew), explain=explain)

    return _judge("adjusted boxplot", x, k, measure)


def fences(x: Any) -> dict[str, Fence]:
    """Run the five fence rules with their defaults, and key the results by the names of their functions.

    >>> {name: fence.count for name, fence in fences([70, 75, 80, 85, 90, 92, 95, 100, 12]).items()}
    {'zscore': 0, 'iqr': 1, 'hampel': 1, 'modified_zscore': 1, 'adjusted_boxplot': 1}
    """
    sample = Sample.of(x)
    return {rule.__name__: rule(sample) for rule in (zscore, iqr, hampel, modified_zscore, adjusted_boxplot)}


def _judge(rule: str, x: Any, threshold: float, measure: Callable[[Sample], _Ruler]) -> Fence:
    sample = Sample.of(x)
    if not sample.n:
        nothing = _Ruler(math.nan, math.nan, math.nan, math.nan, "none")
        return Fence(rule, np.isinf(sample.x), math.nan, math.nan, threshold, nothing.scale, sample, nothing)
    ruler = measure(sample)
    lower, upper = ruler.limits(threshold)
    lower, upper = sample.restore(lower, math.ceil), sample.restore(upper, math.floor)
    mask = sample.outside(*ruler.limits(threshold * ON_THE_FENCE))
    return Fence(rule, mask, lower, upper, threshold, ruler.scale, sample, ruler)


def _around_median(sample: Sample, factor: float, threshold: float) -> _Ruler:
    median, step = sample.median, factor * sample.mad
    if not step and (stand_in := fallback(sample, "MAD")):
        step = factor * stand_in.mad
        return _Ruler(median, median, step, step, stand_in.name, remark=stand_in.note)
    return _Ruler(median, median, step, step, "MAD", partial(blind_spots.of_mad, threshold=threshold))


def _box(sample: Sample, quartiles: str, k: float) -> _Ruler:
    position = _QUARTILES[quartiles](sample.n)
    low, high = sample.at(position, sample.n - 1 - position)
    if low == high and (stand_in := fallback(sample, "IQR")):
        half = stand_in.mad  # the quartiles of symmetric data lie one MAD from the median
        return _Ruler(low - half, high + half, 2 * half, 2 * half, stand_in.name, remark=stand_in.note)
    return _Ruler(low, high, high - low, high - low, "IQR", partial(blind_spots.of_iqr, k=k))

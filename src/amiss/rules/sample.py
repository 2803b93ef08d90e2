"""What a rule may ask of its input, whether that is an array or a tally."""

from __future__ import annotations

import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amiss.errors import AmissError
from amiss.rules import inputs, passes
from amiss.tally import Floats, Mask, Tally

# Values past _HUGE are divided by a power of two, which is exact, so that their differences stay finite.
_SHRINK = 2.0**20
_HUGE = sys.float_info.max / _SHRINK
# Integers past this would leave a float too few digits for their mean.
_LONG = 2**32
# Sorting is the quickest way to several ranks only for an array as short as this.
_SORTED = 1000
# A long array is sketched by a random sample of one value in this many, within these bounds.
_THINNING, _LEAST_SKETCH, _MOST_SKETCH = 128, 2**13, 2**17


class Sample(ABC):
    """One column on a working scale, on which neither 1e308 nor an integer past 2**53 loses anything.

    Attributes
    ----------
    x
        Every entry as `(value - origin) / unit`, and NaN where it is missing.
    n, infinite
        How many values are finite, and how many are not. Only the finite ones shape a statistic.
    """

    x: Floats
    n: int
    infinite = 0
    origin = 0
    unit = 1.0

    @staticmethod
    def of(x: Any) -> Sample:
        if type(x) is np.ndarray or not isinstance(x, Sample | Tally):
            return ArraySample(x)
        return TallySample(x) if isinstance(x, Tally) else x

    @property
    @abstractmethod
    def tally(self) -> Tally:
        """The finite values."""

    @property
    def sketch(self) -> Sample:
        """A sample of the same shape that is cheap to question and safe to keep."""
        return self

    @abstractmethod
    def ranked(self, pairs: Sequence[tuple[int, int]], centre: float | None = None) -> list[float]:
        """The values, or their distances from `centre`, at ascending pairs of equal or adjacent 0-based ranks."""

    def moments(self) -> tuple[float, float]:
        """The mean, and the standard deviation that divides by n."""
        return self.tally.mean, self.tally.std

    def entries(self) -> Floats:
        """`x`, for use after the rule has returned."""
        return self.x

    def rows(self, mask: Mask) -> int:
        """How many values these entries stand for."""
        return int(np.count_nonzero(mask))

    def at(self, *positions: float, centre: float | None = None) -> list[float]:
        """Interpolate between the sorted values at these ascending 0-based positions."""
        ends = self.ranked([(math.floor(position), math.ceil(position)) for position in positions], centre)
        return [ends[2 * i] + (ends[2 * i + 1] - ends[2 * i]) * (position % 1) for i, position in enumerate(positions)]

    @cached_property
    def median(self) -> float:
        return self.at((self.n - 1) / 2)[0]

    @cached_property
    def mad(self) -> float:
        """The median distance from the median."""
        return self.at((self.n - 1) / 2, centre=self.median)[0]

    def outside(self, lower: float, upper: float) -> Mask:
        """Mark the entries past these limits, and the infinite ones."""
        return passes.outside(self.x, max(lower, -sys.float_info.max), min(upper, sys.float_info.max))

    def restore(self, number: float, rounding: Callable[[float], int] = round) -> float:
        """Leave the working scale. Where floats are too coarse for the values, the answer is an integer."""
        if abs(self.origin) > inputs.ROOMY and math.isfinite(number):
            return self.origin + rounding(number) * int(self.unit)
        return self.origin + number * self.unit

    def _floats(self, values: NDArray[Any]) -> Floats:
        """Turn integers into floats, counting from their median if they are long."""
        if not len(values) or max(-int(values.min()), int(values.max())) <= _LONG:
            return values.astype(np.float64)
        middle = self._middle(values)
        if not _LONG < abs(middle) < _HUGE / 2**53:  # from further out, a difference could overflow
            return values.astype(np.float64)
        self.origin = middle
        if values.dtype.kind == "O":
            return np.asarray(values - middle, dtype=np.float64)
        # Each difference fits 64 bits once its sign is set aside.
        wrapped = values.astype(np.uint64) - np.uint64(middle % 2**64)
        return np.where(values >= middle, wrapped.astype(np.float64), -(-wrapped).astype(np.float64))

    def _middle(self, values: NDArray[Any]) -> int:
        return int(np.partition(values, len(values) // 2)[len(values) // 2])

    def _shrink(self, finite: Floats) -> Floats:
        if len(finite) and max(-finite.min(), finite.max()) > _HUGE:
            self.unit, self.x = _SHRINK, self.x / _SHRINK
            return finite / _SHRINK
        return finite


class TallySample(Sample):
    """A tally, whose entries each stand for many rows."""

    def __init__(self, tally: Tally) -> None:
        if tally.type == "text":
            raise AmissError("x must hold numbers, but it is a tally of text")
        self._given = tally
        self.x = tally.x if tally.values.dtype.kind == "f" else self._floats(tally.values)
        body = slice(int(self.x.searchsorted(-np.inf, "right")), int(self.x.searchsorted(np.inf)))
        self._tally = Tally(self._shrink(self.x[body]), tally.counts[body])
        self.n = self._tally.n
        self.infinite = tally.n - self.n

    @property
    def tally(self) -> Tally:
        return self._tally

    def ranked(self, pairs: Sequence[tuple[int, int]], centre: float | None = None) -> list[float]:
        tally = self._tally if centre is None else distances(self._tally, centre)
        return list(tally.ranked(pairs).ravel().tolist())

    def rows(self, mask: Mask) -> int:
        return int(self._given.counts[mask].sum())

    def _middle(self, values: NDArray[Any]) -> int:
        return int(values[self._given.cumulative.searchsorted(self._given.n // 2, "right")])


class ArraySample(Sample):
    """Any one-dimensional array-like. `finite` holds its finite values, in their order."""

    _sketch: ArraySample | None = None

    def __init__(self, x: Any) -> None:
        values, present = inputs.numbers(x)
        if values.dtype.kind != "f":
            values = self._floats(values)
        elif len(values) <= passes.BLOCK:
            values = values.copy()  # a longer array is borrowed: a copy would cost more than the rule
        self.x, self.finite = inputs.spread(values, present, np.nan), values
        self._sums = passes.sums(values)
        if not math.isfinite(self._sums[1]):
            self.infinite = int(np.count_nonzero(np.isinf(values)))
            self.finite = self._shrink(values[np.isfinite(values)])
            self.x = self.x.copy() if self.x is values else self.x
            self._sums = passes.sums(self.finite)
        self.n = len(self.finite)
        if self.n > passes.BLOCK:
            self._trace = self.finite[:: self.n // _LEAST_SKETCH].copy()  # a new order can leave the sums alone
            size = min(max(self.n // _THINNING, _LEAST_SKETCH), _MOST_SKETCH)
            self._sketch = ArraySample(self.finite[np.random.default_rng(0).integers(self.n, size=size)])

    @cached_property
    def ordered(self) -> Floats:
        return np.sort(self.finite)

    @cached_property
    def tally(self) -> Tally:
        return Tally.of(self.finite)

    @property
    def sketch(self) -> Sample:
        return self._sketch or self

    def ranked(self, pairs: Sequence[tuple[int, int]], centre: float | None = None) -> list[float]:
        if self._sketch:
            return passes.select(self.finite, pairs, self._sketch._in_order(centre), centre)
        if self.n <= _SORTED:
            ordered = self._in_order(centre)
            return [ordered.item(rank) for pair in pairs for rank in pair]
        return passes.neighbours(self.finite.copy() if centre is None else np.abs(self.finite - centre), pairs)

    def _in_order(self, centre: float | None) -> Floats:
        return self.ordered if centre is None else np.sort(np.abs(self.finite - centre))

    def moments(self) -> tuple[float, float]:
        mean, sums = 0.0, self._sums
        for _ in range(2):
            shift, square = sums[0] / self.n, sums[1] / self.n
            mean, variance = mean + shift, square - shift * shift
            if not 1e-280 < square < math.inf:  # the squares left the range of floats
                break
            if variance > square / 200:  # else the subtraction lost digits: measure again from the mean
                return mean, math.sqrt(variance)
            sums = passes.sums(self.finite, mean)
        return super().moments()

    def entries(self) -> Floats:
        if self._sketch and self.x is self.finite and not self._unchanged():
            raise AmissError("x has changed since the rule ran; read .scores before changing it, or pass a copy")
        return self.x

    def _unchanged(self) -> bool:
        return passes.sums(self.x) == self._sums and np.array_equal(self.x[:: self.n // _LEAST_SKETCH], self._trace)

    def scatter(self, values: NDArray[Any], blank: Any) -> NDArray[Any]:
        """Put one answer for each finite value back in its place."""
        return inputs.spread(values, None if self.n == len(self.x) else np.isfinite(self.x), blank)


def distances(tally: Tally, centre: float) -> Tally:
    """How far the entries lie from `centre`, nearest first. A distance can occur twice."""
    away = np.abs(tally.x - centre)
    order = away.argsort(kind="stable")  # which merges the two sorted halves in linear time
    return Tally(away[order], tally.counts[order])

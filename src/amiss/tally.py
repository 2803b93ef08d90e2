"""A column's sorted distinct values with their counts: all that the per-column checks read."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import field, replace
from datetime import date, datetime, time, timedelta
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from amiss.immutable import immutable

Value: TypeAlias = bool | int | float | str | date | datetime | time
Type: TypeAlias = Literal["number", "date", "datetime", "time", "text", "boolean"]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]

EPOCH = datetime(1970, 1, 1)
MICROSECOND = timedelta(microseconds=1)
DAY = timedelta(days=1) // MICROSECOND


@immutable(eq=False)
class Tally:
    """Sorted distinct values and how often each occurs.

    A near-unique column is *condensed*: both tails and the repeated values stay exact, and the rest
    are folded into fine bins, each of which is one entry that stands at the middle of its values.

    Attributes
    ----------
    values
        Ascending. Numbers are int64 where the column holds integers and float64 otherwise, and may be
        infinite. Dates are days since 1970, date-times are wall-clock microseconds since 1970, times
        are microseconds since midnight, booleans are 0 and 1, and text is an object array.
    counts
        Rows for each entry.
    missing
        Blank cells and NaNs.
    words
        Text found among numbers or dates ("?", "<0.01"), as typed, with its counts.
    folded
        For a condensed tally, how many distinct values each bin stands for, and 0 for an exact entry.
        Condensed text keeps only its commonest values, and `unlisted` counts the other rows, which
        hold `unlisted_distinct` values.
    ceiling
        No value that was folded or unlisted occurs more often than this.

    Examples
    --------
    >>> tally = Tally.of([3, 1, 3, 7])
    >>> tally.values.tolist(), tally.counts.tolist(), float(tally.quantile(0.5))
    ([1, 3, 7], [1, 2, 1], 3.0)
    """

    values: NDArray[Any]
    counts: Ints
    type: Type = "number"
    missing: int = 0
    words: Mapping[str, int] = field(default_factory=dict)
    folded: Ints | None = None
    ceiling: int = 0
    unlisted: int = 0
    unlisted_distinct: int = 0

    @classmethod
    def of(cls, numbers: ArrayLike) -> Tally:
        """Count an array of numbers, in which NaN is missing."""
        array = np.asarray(numbers)
        array = array.astype(np.int64 if array.dtype.kind in "ib" else np.float64, copy=False)
        present = array[~np.isnan(array)]
        values, counts = np.unique(present, return_counts=True)
        return cls(values, counts.astype(np.int64), missing=array.size - present.size)

    @classmethod
    def empty(cls, type: Type) -> Tally:
        """A tally of no values, which can still encode and decode those of its type."""
        return cls(np.empty(0, object if type == "text" else np.float64), np.empty(0, np.int64), type)

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def n(self) -> int:
        """Rows that hold a value: neither missing nor a word."""
        return int(self.counts.sum()) + self.unlisted

    @property
    def rows(self) -> int:
        """All rows of the column."""
        return self.n + self.missing + sum(self.words.values())

    @property
    def distinct(self) -> int:
        """Distinct values, words left out."""
        if self.folded is not None:
            return int(np.maximum(self.folded, 1).sum())
        return len(self) + self.unlisted_distinct

    @cached_property
    def x(self) -> Floats:
        """The values as floats, for arithmetic."""
        return self.values.astype(np.float64, copy=False)

    @cached_property
    def exact(self) -> Mask:
        """Which entries are single values rather than bins."""
        return np.ones(len(self), dtype=bool) if self.folded is None else self.folded == 0

    @property
    def counts_per_value(self) -> NDArray[Any]:
        """The counts, with that of a bin shared among the values that it stands for."""
        return self.counts if self.folded is None else self.counts / np.maximum(self.folded, 1)

    @property
    def has_infinities(self) -> bool:
        return self.type == "number" and len(self) > 0 and not np.isfinite(self.x[[0, -1]]).all()

    @cached_property
    def cumulative(self) -> Ints:
        """Rows at or below each entry."""
        return self.counts.cumsum()

    def ranked(self, ranks: ArrayLike) -> Floats:
        """The values at these 0-based positions of the sorted column."""
        return np.asarray(self.x[self.cumulative.searchsorted(np.asarray(ranks), "right")])

    def quantile(self, shares: ArrayLike) -> Floats:
        """Quantiles, interpolated as NumPy and R do by default."""
        # There are only ever a few, on which plain arithmetic is four times as quick as NumPy's.
        positions = [share * (self.n - 1) for share in np.ravel(shares).tolist()]
        ends = self.ranked([whole(position) for position in positions for whole in (math.floor, math.ceil)]).tolist()
        found = [
            low if low == high else low * (1 - position % 1) + high * (position % 1)  # high - low may overflow
            for position, low, high in zip(positions, ends[::2], ends[1::2], strict=True)
        ]
        return np.array(found if isinstance(shares, Iterable) else found[0])

    @cached_property
    def median(self) -> float:
        low, high = self.ranked([(self.n - 1) // 2, self.n // 2]).tolist()
        return float(low if low == high else low / 2 + high / 2)

    @cached_property
    def mean(self) -> float:
        return float(min(max((self.x * (self.counts / self.n)).sum(), self.x[0]), self.x[-1]))

    @cached_property
    def std(self) -> float:
        """The standard deviation, dividing by n."""
        deviations = self.x / 2 - self.mean / 2
        largest = float(np.abs(deviations).max()) or 1.0  # squares of 1e308 would overflow
        return float(np.sqrt(np.sum((deviations / largest) ** 2 * (self.counts / self.n)))) * 2 * largest

    def take(self, entries: Mask | Ints | slice) -> Tally:
        """Keep only these entries."""
        if isinstance(entries, np.ndarray) and entries.dtype == bool and entries.all():
            return self  # with all that has been worked out
        folded = None if self.folded is None else self.folded[entries]
        return replace(self, values=self.values[entries], counts=self.counts[entries], folded=folded)

    @property
    def ends(self) -> tuple[Value, Value]:
        """The least and the greatest value."""
        return self.decode(self.values[0]), self.decode(self.values[-1])

    def spans(self, numbers: Floats) -> Mask:
        """Which of these numbers lie between the ends, inclusive."""
        return np.asarray((numbers >= self.x[0]) & (numbers <= self.x[-1]))

    def commonest(self, most: int | None = None) -> list[Value]:
        """The exact values, most frequent first."""
        order = np.argsort(-self.counts[self.exact], kind="stable")[:most]
        return [self.decode(value) for value in self.values[self.exact][order]]

    def decode(self, number: Any) -> Value:
        """Turn an entry of `values`, or a number on the same scale, into the column's own type."""
        match self.type:
            case "text":
                return str(number)
            case "boolean":
                return bool(number)
            case "number":
                plain: Value = number.item() if isinstance(number, np.generic) else number
                return plain
            case "date":
                return date.fromordinal(min(max(EPOCH.toordinal() + int(number), 1), date.max.toordinal()))
        lowest, highest = (datetime.min - EPOCH) // MICROSECOND, (datetime.max - EPOCH) // MICROSECOND
        moment = EPOCH + min(max(int(number), lowest), highest) * MICROSECOND
        return moment if self.type == "datetime" else moment.time()

    def encode(self, value: Value) -> Any:
        """The inverse of `decode`."""
        if isinstance(value, time):
            value = datetime.combine(EPOCH, value)
        if not isinstance(value, date):
            return value
        moment = value.replace(tzinfo=None) if isinstance(value, datetime) else datetime.combine(value, time())
        return (moment - EPOCH).days if self.type == "date" else (moment - EPOCH) // MICROSECOND

"""The part of a tally that some cells name."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amiss.cells import Cells
from amiss.immutable import immutable
from amiss.tally import DAY, Ints, Mask, Tally


def days_and_months(days: NDArray[Any]) -> tuple[Ints, Ints]:
    """The day of the month, and the months since 1970. The calendar is slow, so it is asked once for each day."""
    starts = np.flatnonzero(np.diff(days, prepend=np.nan))
    dates, lengths = days[starts].astype("datetime64[D]"), np.diff(starts, append=len(days))
    months = dates.astype("datetime64[M]")
    return ((dates - months).astype(np.int64) + 1).repeat(lengths), months.astype(np.int64).repeat(lengths)


def entries_of(tally: Tally, cells: Sequence[Cells]) -> Mask:
    """The entries of a tally that meet the tests of `cells`; row conditions are ignored."""
    chosen = np.zeros(len(tally), dtype=bool)
    for case in cells:
        values = [tally.encode(value) for value in case.values if isinstance(value, str) == (tally.type == "text")]
        if values:
            chosen |= np.isin(tally.values, values, kind="sort") if values[1:] else tally.values == np.array(values)
        if case.below is not None:
            chosen |= tally.values < tally.encode(case.below)
        if case.above is not None:
            chosen |= tally.values > tally.encode(case.above)
        if case.between is not None:
            chosen |= (tally.values >= tally.encode(case.between[0])) & (tally.values <= tally.encode(case.between[1]))
        if case.day and tally.type in ("date", "datetime"):
            day, month = days_and_months(tally.values // (1 if tally.type == "date" else DAY))
            chosen |= (day == case.day) & (month % 12 + 1 == case.month if case.month else True)
    return chosen


@immutable
class Part:
    """Some entries of a tally, and some of its words."""

    entries: Mask
    words: frozenset[str]

    @classmethod
    def of(cls, tally: Tally, cases: Iterable[Cells]) -> Part:
        """The part that these cases name. Conditions on other columns are taken as met."""
        entries, words = np.zeros(len(tally), dtype=bool), set[str]()
        for case in cases:
            part = cls(np.ones(len(tally), bool), frozenset(tally.words)) if case.is_open else _named(tally, case)
            for condition in case.where:
                if condition.column == case.column:
                    values = tuple(value for value in condition.values if value is not None)
                    named = _named(tally, Cells(case.column, values))
                    if condition.ranged:
                        outside = entries_of(tally, [Cells(case.column, below=condition.min, above=condition.max)])
                        named = replace(named, entries=named.entries | ~outside)
                    part = part - named if condition.negate else part - (part - named)
            entries |= part.entries
            words |= part.words
        return cls(entries, frozenset(words))

    def count(self, tally: Tally) -> int:
        """How many cells it is."""
        return int(tally.counts[self.entries].sum()) + sum(tally.words[word] for word in self.words)

    def removed_from(self, tally: Tally) -> Tally:
        """What is left of the tally without it."""
        words = {word: count for word, count in tally.words.items() if word not in self.words}
        return replace(tally.take(~self.entries), words=words)

    def __sub__(self, other: Part) -> Part:
        return Part(self.entries & ~other.entries, self.words - other.words)

    def __bool__(self) -> bool:
        return bool(self.words) or bool(self.entries.any())


def _named(tally: Tally, case: Cells) -> Part:
    return Part(entries_of(tally, [case]), frozenset(tally.words.keys() & set(case.values)))

"""The part of a tally that some cells name."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from amiss.cells import Cells
from amiss.immutable import immutable
from amiss.tally import Mask, Tally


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
            days = tally.values.astype(f"datetime64[{'D' if tally.type == 'date' else 'us'}]").astype("datetime64[D]")
            months = days.astype("datetime64[M]")
            in_month = months.astype(np.int64) % 12 + 1 == case.month if case.month else True
            chosen |= ((days - months).astype(np.int64) + 1 == case.day) & in_month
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

"""The part of a tally that some cells name."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from amiss.findings import Cells
from amiss.tally import Mask, Tally, Value


@dataclass(frozen=True)
class Part:
    """Some entries of a tally, and some of its words."""

    entries: Mask
    words: frozenset[str]

    @classmethod
    def of(cls, tally: Tally, cases: Iterable[Cells]) -> Part:
        """The part that these cases name. Conditions on other columns are taken as met."""
        entries, words = np.zeros(len(tally), dtype=bool), set[str]()
        for case in cases:
            part = _tested(tally, case)
            for condition in case.where:
                if condition.column == case.column:
                    named = _named(tally, [value for value in condition.values if value is not None])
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


def _named(tally: Tally, values: Sequence[Value]) -> Part:
    words = frozenset(value for value in values if isinstance(value, str))
    if tally.type == "text":
        return Part(np.fromiter((value in words for value in tally.values), bool, len(tally)), frozenset())
    numbers = [tally.encode(value) for value in values if not isinstance(value, str)]
    return Part(np.isin(tally.values, numbers) & tally.exact, words.intersection(tally.words))


def _tested(tally: Tally, case: Cells) -> Part:
    if replace(case, where=()) == Cells(case.column):
        return Part(np.ones(len(tally), dtype=bool), frozenset(tally.words))
    named = _named(tally, case.values)
    entries = named.entries
    if case.below is not None:
        entries |= tally.values < tally.encode(case.below)
    if case.above is not None:
        entries |= tally.values > tally.encode(case.above)
    if case.between:
        entries |= (tally.values >= tally.encode(case.between[0])) & (tally.values <= tally.encode(case.between[1]))
    if case.day:
        days = tally.values.astype("datetime64[D]" if tally.type == "date" else "datetime64[us]").astype(
            "datetime64[D]"
        )
        months = days.astype("datetime64[M]")
        in_month = months.astype(np.int64) % 12 + 1 == case.month if case.month else True
        entries |= ((days - months).astype(np.int64) + 1 == case.day) & in_month
    return named

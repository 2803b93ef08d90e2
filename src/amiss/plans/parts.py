"""The part of a tally that some cells name."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from amiss.cells import Cells
from amiss.checks.impact import entries_of
from amiss.immutable import immutable
from amiss.tally import Mask, Tally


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
            part = _tested(tally, case)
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


def _tested(tally: Tally, case: Cells) -> Part:
    if replace(case, where=()) == Cells(case.column):
        return Part(np.ones(len(tally), dtype=bool), frozenset(tally.words))
    return _named(tally, case)

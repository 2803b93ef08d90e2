"""What each part of the combination check hands back: suspect cells, and the rules that they break."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Literal, TypeAlias

import numpy as np

from amiss.immutable import immutable
from amiss.row_rules import Rule
from amiss.stats.relations import Relation
from amiss.tally import Floats, Ints, Value

# Where several fit one cell, the first is the best account of it.
Pattern: TypeAlias = Literal["swap", "sum", "order", "slip", "relation", "group", "presence", "mapping", "mismatch"]

# Of the rows that break one rule, this many are looked at one by one.
MOST_SUSPECTS = 1000


@immutable
class Suspect:
    """One cell of `held` that the `related` cells of its row contradict.

    Attributes
    ----------
    expected
        The value that the cell should hold. A "mismatch" blames the cell that a mapping starts from,
        and this is what the related cell would hold; for an "order" it is the nearest value possible.
    strength
        Orders the suspects of one pattern, the most suspect being the greatest.
    clues
        Its own evidence. A finding's is the median of that of its cells.
    power
        For a slip, the value is about 10 to this power times the value expected.
    settled
        This cell is to blame, rather than one of the related ones.
    support
        How many rows keep to the rule that this one breaks.
    """

    row: int
    column: str
    related: tuple[str, ...]
    pattern: Pattern
    expected: Value | None
    strength: float
    clues: Mapping[str, float] = field(default_factory=dict, hash=False)
    power: int = 0
    settled: bool = True
    support: int = 0
    relation: Relation | None = field(default=None, repr=False)
    rule: Rule | None = field(default=None, repr=False, hash=False)


@immutable
class Learned:
    """A rule, and its exceptions if it has any. If it is `exact`, no row can be far off and yet within its margin."""

    rule: Rule
    suspects: Sequence[Suspect] = ()
    exact: bool = True


def worst(rows: Ints, misses: Floats) -> Ints:
    """Of these rows, those to look at one by one, the worst first. `misses` covers every row."""
    return rows[np.argsort(-np.abs(misses[rows]), kind="stable")[:MOST_SUSPECTS]]

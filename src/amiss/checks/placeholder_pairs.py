"""Default positions: many rows on one point of the map."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from amiss.cells import Condition
from amiss.checks.advice import treat_as_missing
from amiss.checks.others import Others
from amiss.checks.roles import COORDINATE_WORDS, is_whole, name_words
from amiss.checks.subject import Subject
from amiss.stats.piles import Pile
from amiss.wording import spell

_AXIS_WORDS = COORDINATE_WORDS | {"x", "y"}


def find(piles: Mapping[str, Sequence[Pile]], others: Others) -> dict[str, int]:
    """Report coordinate pairs that pile up on one point, and return the entry taken from each column."""
    taken: dict[str, int] = {}
    tops = {s.name: max(piles[s.name], key=_excess) for s in others.subjects if piles.get(s.name) and _is_axis(s)}
    for first in others.subjects:
        for second in others.near(first)[:6] if first.name in tops else ():
            free = second.name in tops and not {first.name, second.name} & taken.keys()
            if free and _pair(first, tops[first.name], second, tops[second.name], others):
                taken |= {first.name: tops[first.name].index, second.name: tops[second.name].index}
    return taken


def _excess(pile: Pile) -> float:
    return pile.count - pile.expected


def _is_axis(subject: Subject) -> bool:
    return subject.role == "measure" and subject.rest.distinct >= 50 and not is_whole(subject.rest)


def _pair(first: Subject, first_pile: Pile, second: Subject, second_pile: Pile, others: Others) -> bool:
    a, b = first.value(first_pile.index), second.value(second_pile.index)
    named = all(name_words(s.name) & _AXIS_WORDS for s in (first, second))
    narrow, wide = sorted(float(np.abs(s.rest.x).max()) for s in (first, second))
    if not named and (narrow > 90 or wide > 180 or 0 in (a, b)):
        return False
    both = others.holding(first, [a]) & others.holding(second, [b])
    count = round(both.sum() * first.tally.rows / len(both))
    if count < max(10, 0.75 * max(_excess(first_pile), _excess(second_pile))):
        return False
    points = (others.honest_numbers(first) + 1j * others.honest_numbers(second))[~both]
    repeats = np.unique(points[~np.isnan(points)], return_counts=True)[1]
    if repeats.max(initial=0) * 2 > both.sum():
        return False  # stations or shops, one of which is the busiest
    if not named and (len(repeats) < 0.6 * repeats.sum() or any(others.relatives(first, ~both, least=0.97))):
        return False  # figures repeated for each member of a group, or an amount and a fixed share of it
    for subject, value, pile, partner, theirs in (
        (first, a, first_pile, second, b),
        (second, b, second_pile, first, a),
    ):
        subject.report(
            "placeholder", "warning", "error", [value], count=count, blankable=True, related=(partner.name,),
            where=(Condition(partner.name, (theirs,)),), evidence=pile.evidence(),
            message=f"{spell(value)} {subject.fills(count)} together with {partner.name} = {spell(theirs)}; "
            "one point used this often looks like a default position",
            advice=treat_as_missing("the pair"),
        )  # fmt: skip
    return True

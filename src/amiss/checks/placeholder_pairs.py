"""Default positions: many rows on one point of the map."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from amiss.checks.advice import treat_as_missing
from amiss.checks.others import Others
from amiss.checks.piles import Pile
from amiss.checks.roles import COORDINATE_WORDS, is_whole, name_words
from amiss.checks.subject import Subject
from amiss.findings import Condition
from amiss.wording import spell

_AXIS_WORDS = COORDINATE_WORDS | {"x", "y"}


def find(piles: Mapping[str, Sequence[Pile]], others: Others) -> dict[str, int]:
    """Report coordinate pairs that pile up on one point, and return the entry taken from each column."""
    taken: dict[str, int] = {}
    tops = {s.name: max(piles[s.name], key=lambda pile: pile.count) for s in others.subjects if _is_axis(s, piles)}
    for first in others.subjects:
        for second in others.near(first)[:6] if first.name in tops else ():
            free = second.name in tops and not {first.name, second.name} & taken.keys()
            if free and _pair(first, tops[first.name], second, tops[second.name], others):
                taken |= {first.name: tops[first.name].index, second.name: tops[second.name].index}
    return taken


def _is_axis(subject: Subject, piles: Mapping[str, Sequence[Pile]]) -> bool:
    """Whether a column is continuous and has one pile that dwarfs any other."""
    found = sorted(piles.get(subject.name, ()), key=lambda pile: -pile.count)
    if not found or subject.role != "measure" or is_whole(subject.rest) or found[0].ratio < 5:
        return False
    return subject.rest.distinct >= 50 and found[0].count >= 2 * np.partition(subject.rest.counts, -2)[-2]


def _pair(first: Subject, first_pile: Pile, second: Subject, second_pile: Pile, others: Others) -> bool:
    a, b = first.value(first_pile.index), second.value(second_pile.index)
    rows_a, rows_b = others.holding(first, [a]), others.holding(second, [b])
    named = all(name_words(s.name) & _AXIS_WORDS for s in (first, second))
    narrow, wide = sorted(float(np.abs(s.rest.x).max()) for s in (first, second))
    on_globe = narrow <= 90 and wide <= 180
    if (rows_a & rows_b).sum() < 0.8 * (rows_a | rows_b).sum() or not (named or (on_globe and a != 0 != b)):
        return False
    scattered = all(s.rest.distinct > 0.6 * s.rest.n for s in (first, second))
    if not named and (not scattered or any(others.relatives(first, ~rows_a, least=0.97))):
        return False  # figures repeated for each member of a group, or an amount and a fixed share of it
    for subject, value, pile, partner, theirs in (
        (first, a, first_pile, second, b),
        (second, b, second_pile, first, a),
    ):
        count = round(pile.count * (rows_a & rows_b).sum() / others.holding(subject, [value]).sum())
        subject.report(
            "placeholder", "warning", "error", [value], count=count, blankable=True, related=(partner.name,),
            where=(Condition(partner.name, (theirs,)),), evidence=pile.evidence(),
            message=f"{spell(value)} {subject.fills(count)} together with {partner.name} = {spell(theirs)}; "
            "one point used this often looks like a default position",
            advice=treat_as_missing("the pair"),
        )  # fmt: skip
    return True

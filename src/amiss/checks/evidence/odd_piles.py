"""Which of a column's repeated values are worth measuring."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from amiss.checks.context import Context
from amiss.checks.evidence.shapes import Shape, decimals, is_years, shape_of, usual_step
from amiss.checks.subject import Subject
from amiss.stats.piles import Pile, find_piles, measure_piles
from amiss.tally import Tally

_MOST_PILES = 3
_TOKENS = (1, 10, 100)


def piles_of(context: Context, subject: Subject) -> list[Pile]:
    """A column's piles, sought again only once some values have been taken out."""
    return context.rows.kept((subject.name, "piles", len(subject.rest)), lambda: find_piles(subject.rest))


def worth_trying(context: Context, subject: Subject) -> list[Pile]:
    """The largest piles inside a column, and slighter ones whose value is odd in itself."""
    tally = subject.rest
    if len(tally) < 8 or not (subject.is_quantity or subject.role == "date"):
        return _among_whole_numbers(tally)
    piles, first = piles_of(context, subject), int(tally.x[0] == 0)  # what follows the zeros is the low end
    inside = [pile for pile in piles if first < pile.index < len(tally) - 1 and tally.x[pile.index] != 0]
    largest = sorted(inside, key=lambda pile: pile.expected - pile.count)[:_MOST_PILES]
    odd = set(_odd_entries(tally)) if tally.type == "number" and tally.counts.max() > 1 else set()
    odd |= {pile.index for pile in piles if tally.type == "time"}
    bounds = {0, *(subject.measure.natural_bounds if subject.measure else ())}
    odd = {
        entry
        for entry in odd - {pile.index for pile in largest}
        if tally.exact[entry] and (tally.x[entry] not in bounds or tally.type == "time")
    }
    return largest + (measure_piles(tally, np.array(sorted(odd))) if odd else []) or _among_whole_numbers(tally)


def _among_whole_numbers(tally: Tally) -> list[Pile]:
    """The one long fraction on a short scale, or between 0 and 1, if it lies near the mean."""
    if tally.type != "number" or not 3 <= len(tally) <= 30 or tally.n < 50 or tally.values.dtype.kind != "f":
        return []
    fractions = np.flatnonzero(tally.x % 1)
    if len(fractions) != 1 or decimals(tally.x[fractions])[0] < 2 or tally.x[fractions[0]] % 0.25 == 0:
        return []
    return [
        Pile(int(entry), int(tally.counts[entry]), 1, 0, 1)
        for entry in fractions
        if abs(tally.x[entry] - tally.mean) < 0.2 * tally.std
    ]


def _odd_entries(tally: Tally) -> Iterator[int]:
    x, counts = tally.x, tally.counts
    if tally.values.dtype.kind == "f":  # one repeated value with more decimals than those around it
        around = np.arange(len(x))[max(int(np.searchsorted(x, tally.mean)) - 20, 0) :][:40]
        places = decimals(x[around])
        finer = around[places > np.quantile(places, 0.85, method="lower")]
        if len(finer) and counts[entry := finer[counts[finer].argmax()]] > 1:
            yield int(entry)
    for entry in {0, 1, len(x) - 1, *(np.searchsorted(x, [*_TOKENS, 1900]) % len(x)).tolist()}:
        if counts[entry] >= 3 and (isolation(tally, entry) > 2 or is_token(tally, entry)):
            yield entry
    if len(x) >= 15 and counts.max() >= 5:  # a code such as 111111 may be rarer than many honest round amounts
        repeated = np.flatnonzero((counts >= 5) & tally.exact & (np.abs(x) > 98))
        around = counts[np.clip(repeated - 3, 0, len(x) - 7)[:, None] + np.arange(7)]
        towering = repeated[counts[repeated] > 3 * np.sort(around)[:, 3]]
        yield from (entry for entry in towering.tolist() if shape_of(x[entry]) == Shape.LONG)
    if len(x) >= 25 and is_years(tally):  # a default year may be slight, yet plain once its rows are marked
        yield int(np.argmax(counts[1:-1] - (counts[:-2] + counts[2:]) / 2)) + 1


def is_token(tally: Tally, entry: int) -> bool:
    """Whether it is a 1 or the like among much larger amounts: what people type where a form will not take 0."""
    number = tally.x[entry]
    if number not in _TOKENS or tally.x[0] < 0 or tally.x[-1] <= 100:
        return False
    beyond = tally.counts[entry + 1 : entry + 4][~np.isin(tally.x[entry + 1 : entry + 4], _TOKENS)]
    return bool(tally.median >= (15 if number == 1 else 300 * number) and tally.counts[entry] > 1.3 * beyond.sum())


def isolation(tally: Tally, entry: int) -> float:
    """The log of the distance to the next value towards the middle, over the spacing of those beyond that."""
    inward = tally.x[entry:] if tally.x[entry] < tally.median else tally.x[entry::-1]
    steps = np.abs(np.diff(inward[:10]))
    if len(steps) <= 3 or not steps.all():
        return 0
    # Ratios of whole numbers leave a small hole around each simple fraction, which is no isolation.
    slight = float(np.ptp(tally.quantile([0.25, 0.75]))) / 100
    return math.log(max(steps[0] / max(usual_step(inward[1:10]), slight), 1))

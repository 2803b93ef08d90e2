"""Values that repeat far more than their neighbours: Pearson's inliers, and means or medians filled in."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from amiss.checks.advice import FIX_THE_SOURCE
from amiss.checks.others import Others
from amiss.checks.shapes import is_round
from amiss.checks.subject import Subject
from amiss.stats.piles import FEWEST_NEIGHBOURS, Pile, count_lumps, stands_alone
from amiss.tally import Mask, Tally
from amiss.wording import listed, spell

_MOST_LUMPS = 5  # more piles than this are how the column is made: a price list, a tariff


def find(subject: Subject, piles: Sequence[Pile], others: Others) -> None:
    tally = subject.rest
    piles = [pile for pile in piles if subject.value(pile.index) != 0 or _is_out_of_the_way(tally, pile)]
    if not piles or len(tally) < FEWEST_NEIGHBOURS:
        return
    if not subject.is_quantity:
        _report_repeats(subject, piles, warn=False)
        return
    largest = max(piles, key=lambda pile: pile.count)
    lumps = count_lumps(tally, piles) + len(piles) - 1
    statistic = _imputed(tally, largest, lumps) if stands_alone(tally, largest, piles) else None
    if statistic and (lumps <= _MOST_LUMPS or not others.copies(subject, _rows(subject, largest, others))):
        _report_imputed(subject, largest, statistic)
        piles = [pile for pile in piles if pile is not largest]
    strays = [pile for pile in piles if largest.count >= 10 and _is_stray(subject, pile, lumps, others)]
    _report_repeats(subject, strays, warn=True)
    _report_repeats(subject, [pile for pile in piles if pile not in strays], warn=False)


def _is_out_of_the_way(tally: Tally, pile: Pile) -> bool:
    """Whether zero is just another point of a signed column, as for a temperature, and not its centre or its edge."""
    low, first, third, high = tally.quantile([0.02, 0.25, 0.75, 0.98])
    return bool(low < 0 < high and abs(tally.median) > 0.75 * (third - first) and pile.ratio >= 10)


def _rows(subject: Subject, pile: Pile, others: Others) -> Mask:
    return others.holding(subject, [subject.value(pile.index)])


def _imputed(tally: Tally, pile: Pile, lumps: int) -> str | None:
    """The statistic of the other values that the pile equals, to the precision it is written in."""
    value = float(tally.x[pile.index])
    counts = tally.counts.copy()
    counts[pile.index] = int(pile.expected) if pile.expected > 2 else 1
    rest = Tally(tally.values, counts)
    runner_up = np.partition(tally.counts, -2)[-2]
    if pile.ratio < 2.5 or pile.fashionable or pile.count < max(0.005 * tally.n, runner_up) or pile.index < 3:
        return None
    # A popular value is often the median too, so where there are others it must outdo them by far.
    if (lumps > _MOST_LUMPS and pile.count < 3 * runner_up) or (is_round(value) and _has_habits(rest)):
        return None
    decimals = next((d for d in range(12) if round(value, d) == value), 12)
    # A mean filled in before rows were dropped or split off is a standard error or so from today's.
    slack = max(0.5 * 10.0**-decimals * (pile.expected > 2 or decimals > 0), min(1 / rest.n**0.5, 0.03) * rest.std)
    if abs(value - rest.mean) <= slack:
        return "mean"
    low, high = rest.quantile([0.49, 0.51])
    return "median" if low <= value <= high else None


def _has_habits(tally: Tally) -> bool:
    """Whether counts jump about as they do where people pick favourite numbers (40 hours, 12 years)."""
    return bool(np.quantile(np.abs(np.diff(np.sqrt(tally.counts), 2)), 0.85) > 4)


def _is_stray(subject: Subject, pile: Pile, lumps: int, others: Others) -> bool:
    """An unround value repeated in rows that have nothing else in common has no honest explanation."""
    tally = subject.rest
    if is_round(float(tally.x[pile.index])) or pile.fashionable or pile.ratio < 5 or tally.distinct < 50:
        return False
    near_unique = tally.counts[tally.exact & (tally.counts > 1)].sum() - pile.count < 0.06 * tally.n
    if lumps > _MOST_LUMPS or not (near_unique or (pile.ratio >= 10 and pile.count >= max(20, 0.01 * tally.n))):
        return False
    rows = _rows(subject, pile, others)
    return not others.copies(subject, rows) and not others.explanation(subject, rows, precision=0.5, recall=0.7)


def _report_imputed(subject: Subject, pile: Pile, statistic: str) -> None:
    value = subject.value(pile.index)
    subject.report(
        "spike", "warning", "error", [value], count=pile.count, evidence={"equals": statistic, **pile.evidence()},
        message=f"{spell(value)} {subject.fills(pile.count)} and equals the {statistic} of the rest; "
        f"blanks seem to have been filled with it, as {pile.usual}",
        advice=f"flag these rows or restore the blanks, since filling shrinks the spread, {FIX_THE_SOURCE}",
    )  # fmt: skip


def _report_repeats(subject: Subject, piles: Sequence[Pile], *, warn: bool) -> None:
    if not piles:
        return
    piles = sorted(piles, key=lambda pile: pile.expected - pile.count)
    values, count = [subject.value(pile.index) for pile in piles], sum(pile.count for pile in piles)
    message = f"{listed([spell(value) for value in values], most=2)} repeat unusually often"
    message += f"; the first {subject.fills(piles[0].count)}, while {piles[0].usual}"
    if len(piles) == 1:
        message = f"{spell(values[0])} {subject.fills(count)}; {piles[0].usual}"
    subject.report(
        "spike", "warning" if warn else "note", "unclear" if warn else "genuine", values, count=count,
        evidence=piles[0].evidence(),
        message=message + "; the column has few other ties" * warn,
        advice="find out whether it is a default or a stale value carried forward; until then, flag these rows"
        if warn else "keep them if they are list prices, standard amounts or popular choices",
    )  # fmt: skip

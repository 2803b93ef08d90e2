"""Values that repeat far more than their neighbours: Pearson's inliers, and means or medians filled in."""

from __future__ import annotations

from collections.abc import Iterator

from amiss.checks import phrases
from amiss.checks.candidate import Candidate
from amiss.checks.context import Context
from amiss.checks.evidence.odd_piles import piles_of
from amiss.checks.evidence.repeats import FILLED, PILE, repeats
from amiss.checks.kind import Kind, over_amounts_and_dates
from amiss.stats.piles import FEWEST_NEIGHBOURS
from amiss.wording import spell, spell_all


def _suspect(context: Context) -> Iterator[Candidate]:
    for repeat in context.derived(repeats):
        if repeat.is_default:
            continue
        value, pile, statistic = repeat.value, repeat.pile, repeat.statistic
        message, evidence = repeat.opening, pile.evidence() | ({"equals": statistic} if statistic else {})
        advice = "find out whether it is a default or a stale value carried forward; until then, flag these rows"
        if statistic:
            message += f"; it is the {statistic} of the rest, so blanks seem to have been filled with it"
            advice = (
                f"flag these rows or restore the blanks, since filling shrinks the spread, {phrases.FIX_THE_SOURCE}"
            )
        finding = repeat.subject.finding(
            "spike", "error" if statistic else "unclear", [value], count=pile.count, evidence=evidence,
            message=message, advice=advice,
        )  # fmt: skip
        yield Candidate(
            finding=finding, topic=FILLED if statistic else PILE, evidence=repeat.clues, reasons=repeat.reasons,
            question=f"Was {spell(value)} really measured in all {pile.count:,} rows?",
        )  # fmt: skip


def _popular(context: Context) -> Iterator[Candidate]:
    """Describe the piles that nothing was found against."""
    reported = {(found.column, value) for found in context.findings for value in found.values}
    for subject in context.subjects.values():
        if not (subject.is_quantity or subject.role == "date") or len(subject.rest) < FEWEST_NEIGHBOURS:
            continue
        piles = {
            subject.value(pile.index): pile
            for pile in piles_of(context, subject)
            if 0 < pile.index < len(subject.rest) - 1
        }
        values = [value for value in piles if value != 0 and (subject.name, value) not in reported]
        if values := sorted(values, key=lambda value: piles[value].expected - piles[value].count):
            first = piles[values[0]]
            message = f"{phrases.filling(values[:1], first.count, subject.tally.rows)}, while {first.usual}"
            if len(values) > 1:
                message = f"{spell_all(values, most=2)} repeat unusually often; {message}"
            yield Candidate(
                finding=subject.finding(
                    "spike", "genuine", values, count=sum(piles[value].count for value in values), message=message,
                    advice="keep them if they are list prices, standard amounts or popular choices",
                    evidence=first.evidence(),
                )
            )  # fmt: skip


KIND = Kind(
    name="spike",
    finds="values that repeat too often",
    propose={"limits": _suspect, "shape": _popular},
    scope=over_amounts_and_dates,
    headline="{what} repeat{s} far too often",
    picture="stems",
    hides=True,
)

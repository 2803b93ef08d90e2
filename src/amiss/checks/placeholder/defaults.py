"""Defaults that sit among honest values: a birth year, a date, a position, a code within the range."""

from __future__ import annotations

from collections.abc import Iterator

from amiss.cells import Condition
from amiss.checks import phrases
from amiss.checks.candidate import Candidate
from amiss.checks.context import Context
from amiss.checks.evidence.repeats import DEFAULT, Repeat, repeats
from amiss.wording import spell


def propose(context: Context) -> Iterator[Candidate]:
    return (_candidate(context, repeat) for repeat in context.derived(repeats) if repeat.is_default)


def _candidate(context: Context, repeat: Repeat) -> Candidate:
    subject, pile, clues, value = repeat.subject, repeat.pile, repeat.clues, repeat.value
    count, where = pile.count, tuple[Condition, ...]()
    looks, advice = "it looks like a default", phrases.FLAG_ONLY
    # Where neighbouring values occur too, so would some honest rows.
    honest = not (clues.get("long") and pile.expected < 1.5 and clues["ending_in_nine"] < 0.2 and count >= 10)
    honest &= not (clues.get("known_code") and clues.get("only_negative") and pile.ratio > 20)
    if repeat.partner:
        other, theirs = repeat.partner
        both = context.rows.holding(subject.name, [value]) & context.rows.holding(other, [theirs])
        count, where = round(both.sum() * subject.tally.rows / len(both)), (Condition(other, (theirs,)),)
        looks, honest = f"it looks like a default position in the {count:,} where {other} is {spell(theirs)}", True
    elif (marker := repeat.marker) and marker.condition:
        count, where = round(pile.count * marker.recall), (marker.condition,)
        looks = f"it looks like a default in the {count:,} where {marker}"
        advice, honest = f"treat {spell(value)} as missing only where {marker}, {phrases.FIX_THE_SOURCE}", True
    elif not honest:
        looks, advice = "it looks like a code for missing", phrases.treat_as_missing(spell(value))
    finding = subject.finding(
        "placeholder", "error", [value], count=count, where=where, related=tuple(one.column for one in where),
        message=f"{repeat.opening}; {looks}", advice=advice,
        evidence={"rows_with_value": pile.count, "excess": round(pile.count - pile.expected), **pile.evidence()},
    )  # fmt: skip
    return Candidate(
        finding=finding, topic=DEFAULT, evidence=clues, reasons=repeat.reasons,
        question=phrases.is_it_ever_real(value, subject.name, where), honest_reading=honest,
    )  # fmt: skip

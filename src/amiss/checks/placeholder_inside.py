"""Defaults that sit among honest values: a birth year, a date, a code within the range."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from amiss.cells import Condition
from amiss.checks.advice import FIX_THE_SOURCE, FLAG_ONLY, treat_as_missing
from amiss.checks.others import Others
from amiss.checks.placeholder_codes import Known
from amiss.checks.placeholder_dates import days_of, is_epoch
from amiss.checks.roles import name_words
from amiss.checks.shapes import Shape, is_years, shape_of
from amiss.checks.subject import Subject
from amiss.stats.piles import Pile, count_lumps, measure_piles, stands_alone
from amiss.tally import Mask
from amiss.wording import spell

_BIRTH_WORDS = frozenset("birth born dob yob birthyear birthdate birthday".split())


def busy_years(subject: Subject) -> list[Pile]:
    """A default year may be too slight a pile to stand on its own, yet plain once another column marks its rows."""
    tally = subject.rest
    if subject.role == "date" or len(tally) < 25 or not is_years(tally):
        return []
    piles = [pile for pile in measure_piles(tally, np.flatnonzero(tally.counts >= 20)) if pile.ratio >= 1.5]
    return sorted(piles, key=lambda pile: pile.expected - pile.count)[:1]


def find_default(subject: Subject, pile: Pile, piles: Sequence[Pile], known: Known, others: Others) -> bool:
    """Report one of a column's piles as a placeholder, if its shape or another column gives it away."""
    value = subject.value(pile.index)
    rows = others.holding(subject, [value])
    if value == 0:
        return _zero_among_placeholders(subject, pile, rows, others)
    alone = stands_alone(subject.rest, pile, piles)
    if subject.role == "date":  # where many dates are busy, one more is a release or a deadline
        alone = alone and count_lumps(subject.rest, piles) + len(piles) <= 3 + len(subject.rest) // 200
    coded = _is_coded(subject, pile, alone, known) and (value in known or not others.copies(subject, rows))
    if alone and _report_marked(subject, pile, rows, others):
        return True
    if not (coded or (alone and _is_default_time(subject, pile) and not others.explanation(subject, rows))):
        return False
    certain = coded and pile.expected < 1.5
    subject.report(
        "placeholder", "warning", "error", [value], count=pile.count, blankable=certain, evidence=_evidence(pile),
        message=f"{_excess(subject, pile)}; it looks like a {'code for missing' if coded else 'default'}",
        advice=treat_as_missing(spell(value)) if certain else FLAG_ONLY,
    )  # fmt: skip
    return True


def _is_coded(subject: Subject, pile: Pile, alone: bool, known: Known) -> bool:
    if subject.role == "date":
        return subject.tally.type != "time" and is_epoch(days_of(subject.rest)[pile.index]) and pile.ratio >= 20
    number = float(subject.rest.x[pile.index])
    if shape_of(number) == Shape.LONG:
        return pile.ratio >= 5 and (alone or number < 0 or number > 9000)
    return pile.ratio >= 5 and shape_of(number) == Shape.SHORT and number in known and alone


def _is_default_time(subject: Subject, pile: Pile) -> bool:
    """Whether a year or a date stands far above an otherwise even spread."""
    tally = subject.rest
    if tally.x[pile.index] > tally.x[-1] - 0.03 * (tally.x[-1] - tally.x[0]):
        return False  # the day of the extract, or a recent boom
    if subject.role == "date":
        return pile.ratio >= 15 and pile.count >= 0.01 * tally.n and tally.distinct >= 50
    births = bool(name_words(subject.name) & _BIRTH_WORDS)
    return is_years(tally) and pile.z > 5 and (pile.ratio >= 2 if births else pile.ratio >= 3 and _is_smooth(subject))


def _report_marked(subject: Subject, pile: Pile, rows: Mask, others: Others) -> bool:
    """Report the rows of a pile that another column marks. An amount fixed by an honest category is a tariff."""
    for marker in others.markers(subject, rows, precision=0.5):
        blank = others.is_suspect(marker.condition) or marker.condition.values == (None,)
        accounts = len(marker.condition.values) == 1 and marker.recall >= 0.7 * (1 - 1 / pile.ratio)
        if accounts and (blank or is_years(subject.rest)):
            value, count = subject.value(pile.index), round(pile.count * marker.recall)
            # At the value's usual rate, under a tenth of the marked rows would hold it honestly.
            few_honest = bool(pile.expected / subject.rest.n < 0.1 * marker.precision)
            subject.report(
                "placeholder", "warning", "error", [value], count=count, where=(marker.condition,),
                blankable=few_honest, related=(marker.condition.column,), evidence=_evidence(pile),
                message=f"{_excess(subject, pile)}; it looks like a default in the {count:,} where {marker}",
                advice=f"treat {spell(value)} as missing only where {marker}, {FIX_THE_SOURCE}",
            )  # fmt: skip
            return True
    return False


def _zero_among_placeholders(subject: Subject, pile: Pile, rows: Mask, others: Others) -> bool:
    """In a signed column, 0 is false only if its rows are mostly those of another column's placeholders."""
    inside = 0 < pile.index < len(subject.rest) - 1
    sharing = others.sharing_placeholders(subject, rows, least=0.8) if inside and pile.ratio >= 10 else []
    if not sharing or others.explanation(subject, rows, precision=0.98, recall=0.98):
        return False
    partner = others.subject(sharing[0])
    where = Condition(partner.name, tuple(value for found in partner.placeholders for value in found.values))
    subject.report(
        "placeholder", "warning", "error", [subject.value(pile.index)], count=pile.count, where=(where,),
        blankable=True, related=(partner.name,), evidence=_evidence(pile),
        message=f"{_excess(subject, pile)}; the same rows hold placeholders in {partner.name}",
        advice=treat_as_missing("0 in those rows"),
    )  # fmt: skip
    return True


def _is_smooth(subject: Subject) -> bool:
    """Whether years are spread smoothly, as births are; years of events and buildings come in bursts."""
    counts = subject.rest.counts
    bumps = np.abs(np.diff(np.sqrt(counts), 2))
    return len(counts) >= 25 and float(np.quantile(bumps, 0.75)) < max(2.5, 0.1 * np.sqrt(np.median(counts)))


def _excess(subject: Subject, pile: Pile) -> str:
    value = spell(subject.value(pile.index))
    return f"{value} {subject.fills(pile.count)}, while {pile.usual}"


def _evidence(pile: Pile) -> dict[str, float]:
    return {"rows_with_value": pile.count, "excess": round(pile.count - pile.expected), **pile.evidence()}

"""Defaults that sit among honest values: a birth year, a postcode, the middle of the map."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

import numpy as np

from amiss.checks.advice import FIX_THE_SOURCE, treat_as_missing
from amiss.checks.others import Others
from amiss.checks.piles import Pile
from amiss.checks.placeholder_codes import Known
from amiss.checks.placeholder_dates import days_of, is_epoch
from amiss.checks.roles import is_whole, name_words
from amiss.checks.shapes import Shape, is_round, is_years, shape_of
from amiss.checks.subject import Subject
from amiss.findings import Condition
from amiss.tally import Mask, Value
from amiss.wording import counted, figure, spell

_POSTCODE = re.compile(r"\d{4,6}(-\d{3,4})?|[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d|\d{4} ?[A-Z]{2}")
_POSTCODE_WORDS = frozenset("zip zipcode postcode postal plz pincode".split())


def find_pairs(piles: Mapping[str, Sequence[Pile]], others: Others) -> dict[str, int]:
    """Report coordinate pairs that pile up on one point, and return the entry taken from each column."""
    taken: dict[str, int] = {}
    tops = {s.name: max(piles[s.name], key=lambda pile: pile.count) for s in others.subjects if _is_axis(s, piles)}
    for first in others.subjects:
        for second in others.near(first)[:6] if first.name in tops else ():
            if second.name in tops and not {first.name, second.name} & taken.keys():
                if _pair(first, tops[first.name], second, tops[second.name], others):
                    taken |= {first.name: tops[first.name].index, second.name: tops[second.name].index}
    return taken


def _is_axis(subject: Subject, piles: Mapping[str, Sequence[Pile]]) -> bool:
    """Whether a column is continuous and has one pile that dwarfs any other."""
    found = sorted(piles.get(subject.name, ()), key=lambda pile: -pile.count)
    if not found or subject.role != "measure" or is_whole(subject.rest) or found[0].ratio < 5:
        return False
    return subject.rest.distinct >= 50 and found[0].count >= 3 * np.partition(subject.rest.counts, -2)[-2] * 0.7


def _pair(first: Subject, first_pile: Pile, second: Subject, second_pile: Pile, others: Others) -> bool:
    a, b = first.value(first_pile.index), second.value(second_pile.index)
    rows_a, rows_b = others.holding(first, [a]), others.holding(second, [b])
    named = all(name_words(s.name) & {"lat", "latitude", "lon", "lng", "long", "longitude", "x", "y"} for s in (first, second))
    on_globe = sorted(float(np.abs(s.rest.x).max()) for s in (first, second)) <= [90.0, 180.0]
    if (rows_a & rows_b).sum() < 0.8 * (rows_a | rows_b).sum() or not (named or (on_globe and a != 0 != b)):
        return False
    if not named and any(True for _ in others.relatives(first, ~rows_a, least=0.97)):
        return False  # one amount and a fixed share of it
    for subject, value, pile, partner, theirs in ((first, a, first_pile, second, b), (second, b, second_pile, first, a)):
        count = round(pile.count * (rows_a & rows_b).sum() / others.holding(subject, [value]).sum())
        subject.report(
            "placeholder", "warning", "error", [value], count=count, blankable=True, related=(partner.name,),
            where=(Condition(partner.name, (theirs,)),), evidence=pile.evidence(),
            message=f"{spell(value)} {subject.fills(count)} together with {partner.name} = {spell(theirs)}; "
            "one point used this often looks like a default position",
            advice=treat_as_missing("the pair"),
        )  # fmt: skip
    return True


def find_default(subject: Subject, pile: Pile, alone: bool, known: Known, others: Others) -> bool:
    """Report a pile as a placeholder if its shape or another column gives it away. `alone`: no other pile rivals it."""
    tally, value = subject.rest, subject.value(pile.index)
    number = float(tally.x[pile.index])
    if subject.role == "date":
        coded = tally.type != "time" and is_epoch(days_of(tally)[pile.index]) and pile.ratio >= 20
    else:
        shape = shape_of(number)
        coded = pile.ratio >= 5 and (
            (shape == Shape.LONG and (alone or number < 0 or abs(number) > 9000))
            or (shape == Shape.SHORT and number in known and alone)
        )
    if number == 0 and tally.type == "number":
        return False
    birthlike = alone and (subject.role == "date" or is_years(tally))
    rows = others.holding(subject, [value])
    excess = 1 - 1 / pile.ratio
    for marker in others.markers(subject, rows, precision=0.5) if alone else ():
        blank = others.is_suspect(marker.condition) or marker.condition.values == (None,)
        if len(marker.condition.values) == 1 and marker.recall >= 0.7 * excess and (blank or birthlike):
            count = round(pile.count * marker.recall)
            subject.report(
                "placeholder", "warning", "error", [value], count=count, where=(marker.condition,),
                blankable=_few_honest(subject, rows, marker.precision), related=(marker.condition.column,),
                evidence=_evidence(pile),
                message=f"{_excess(subject, pile)}; it looks like a default in the {count:,} where {marker}",
                advice=f"treat {spell(value)} as missing only where {marker}, {FIX_THE_SOURCE}",
            )  # fmt: skip
            return True
    year_default = birthlike and subject.role != "date" and _born(subject) and pile.ratio >= 2.5
    date_default = birthlike and subject.role == "date" and pile.ratio >= 15 and pile.count >= 0.015 * tally.n
    if not (coded or year_default or (date_default and not others.explanation(subject, rows))):
        return False
    certain = coded and pile.expected < 1.5 and (number < 0 or not is_round(number))
    subject.report(
        "placeholder", "warning", "error", [value], count=pile.count, blankable=certain, evidence=_evidence(pile),
        message=f"{_excess(subject, pile)}; it looks like a {'code for missing' if coded else 'default'}",
        advice=treat_as_missing(spell(value)) if certain else
        f"flag these rows rather than blank them, since a few may be honest, {FIX_THE_SOURCE}",
    )  # fmt: skip
    return True


def _born(subject: Subject) -> bool:
    """Whether years are spread smoothly, as births are; years of events and buildings come in bursts."""
    counts = subject.rest.counts
    bumps = np.abs(np.diff(np.sqrt(counts), 2))
    return len(counts) >= 25 and float(np.quantile(bumps, 0.75)) < max(2.5, 0.1 * np.sqrt(np.median(counts)))


def _few_honest(subject: Subject, rows: Mask, precision: float) -> bool:
    """Whether the value's usual rate would leave under a tenth of the marked rows honest."""
    return bool(np.median(subject.rest.counts) / subject.rest.n < 0.1 * precision)


def _excess(subject: Subject, pile: Pile) -> str:
    value = spell(subject.value(pile.index))
    return f"{value} {subject.fills(pile.count)}, where its neighbours suggest about {figure(round(pile.expected))}"


def _evidence(pile: Pile) -> dict[str, float]:
    return {"rows_with_value": pile.count, "excess": round(pile.count - pile.expected), **pile.evidence()}


def find_postcode(subject: Subject, others: Others) -> None:
    """A code that belongs to one place, as all the others do, yet turns up in every place."""
    tally = subject.rest
    if tally.type not in ("number", "text") or len(tally) < 12 or tally.folded is not None:
        return
    top = int(tally.counts.argmax())
    value = subject.value(top)
    if tally.counts[top] < max(8, 1.5 * np.median(tally.counts)):
        return
    if not (name_words(subject.name) & _POSTCODE_WORDS or _POSTCODE.fullmatch(spell(value).strip('"'))):
        return
    rows, codes = others.holding(subject, [value]), others.levels(subject)
    for other in others.near(subject):
        if other.role in ("category", "flag") and 3 <= len(other.tally) <= len(tally):
            places = others.levels(other)
            usable = (codes < len(subject.tally)) & (places < len(other.tally))
            if _scattered(codes[usable], places[usable], rows[usable]):
                _report_postcode(subject, value, other, places[usable], rows[usable])
                subject.set_aside([top])
                return


def _scattered(codes: np.ndarray, places: np.ndarray, rows: Mask) -> bool:
    size = int(places.max(initial=0)) + 1
    pairs, counts = np.unique(codes[~rows] * size + places[~rows], return_counts=True)
    if not len(pairs) or not rows.any():
        return False
    starts = np.flatnonzero(np.diff(pairs // size, prepend=-1))
    repeats, at_home = counts.sum() - len(starts), np.maximum.reduceat(counts, starts).sum() - len(starts)
    mine, everyone = np.bincount(places[rows], minlength=size), np.bincount(places, minlength=size)
    if repeats < 20 or at_home < 0.9 * repeats or everyone.max() > 0.7 * len(places):
        return False
    away = int(mine.sum() - mine.max())
    reach = float((1 - (1 - everyone / len(places)) ** away).sum())  # places that so many random rows would touch
    return bool(away >= max(5, 0.25 * mine.sum()) and (mine > 0).sum() >= max(3, 0.7 * reach))


def _report_postcode(subject: Subject, value: Value, other: Subject, places: np.ndarray, rows: Mask) -> None:
    mine, everyone = np.bincount(places[rows], minlength=len(other.tally)), np.bincount(places, minlength=len(other.tally))
    expected = everyone * np.average(mine / np.maximum(everyone, 1), weights=everyone)
    home = int(np.argmax((mine - expected) / np.sqrt(expected + 1)))
    # Rows may be blanked only if the code's real home stands out from the places it was merely typed in.
    sure = bool(mine[home] - expected[home] > 3 * np.sqrt(expected[home] + 1))
    total = int(subject.rest.counts.max())
    place = other.tally.decode(other.tally.values[home])
    count = round(total * (1 - mine[home] / mine.sum())) if sure else total
    subject.report(
        "placeholder", "warning", "error", [value], count=count, related=(other.name,), blankable=sure,
        where=(Condition(other.name, (place, None), negate=True),) if sure else (),
        evidence={"rows_with_value": total, "places": int((mine > 0).sum())},
        message=f"{spell(value)} {subject.fills(total)}, across {counted(int((mine > 0).sum()), 'value')} of {other.name}; "
        "each other code keeps to one, so it looks like a default",
        advice=f"treat {spell(value)} as missing unless {other.name} is {spell(place)}, {FIX_THE_SOURCE}" if sure else
        f"flag these rows rather than blank them, since a few may be honest, {FIX_THE_SOURCE}",
    )  # fmt: skip

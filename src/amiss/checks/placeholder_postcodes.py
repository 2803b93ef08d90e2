"""Default postcodes: the one that staff type when they do not have the real one."""

from __future__ import annotations

import re

import numpy as np

from amiss.cells import Condition
from amiss.checks.advice import FIX_THE_SOURCE, FLAG_ONLY
from amiss.checks.others import Others
from amiss.checks.roles import is_whole, name_words
from amiss.checks.subject import Subject
from amiss.tally import Ints, Mask, Value
from amiss.wording import counted, spell

_POSTCODE = re.compile(r"[A-Z]{0,3}\d{4,6}(-\d{3,4}| ?[A-Z]{2})?|[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z][A-Z\d]")
_POSTCODE_WORDS = frozenset("zip zipcode postcode postal plz pincode".split())


def find(subject: Subject, others: Others) -> None:
    """A code that belongs to one place, as all the others do, yet turns up in every place."""
    tally = subject.rest
    if tally.type not in ("number", "text") or len(tally) < 12 or tally.folded is not None:
        return
    top = int(tally.counts.argmax())
    value = subject.value(top)
    if tally.counts[top] < max(8, 1.5 * np.median(tally.counts)):
        return
    coded = name_words(subject.name) & _POSTCODE_WORDS or _POSTCODE.fullmatch(spell(value).strip('"'))
    if not coded or (tally.type == "number" and not is_whole(tally)):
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


def _scattered(codes: Ints, places: Ints, rows: Mask) -> bool:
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


def _report_postcode(subject: Subject, value: Value, other: Subject, places: Ints, rows: Mask) -> None:
    mine, everyone = (
        np.bincount(places[rows], minlength=len(other.tally)),
        np.bincount(places, minlength=len(other.tally)),
    )
    expected = everyone * np.average(mine / np.maximum(everyone, 1), weights=everyone)
    home = int(np.argmax((mine - expected) / np.sqrt(expected + 1)))
    # Rows may be blanked only if the code's real home stands out from the places it was merely typed in.
    sure = bool(mine[home] - expected[home] > 3 * np.sqrt(expected[home] + 1))
    total = int(subject.rest.counts.max())
    place = other.tally.decode(other.tally.values[home])
    count = round(total * (1 - mine[home] / mine.sum())) if sure else total
    spread = int((mine > 0).sum())
    unless = f"treat {spell(value)} as missing unless {other.name} is {spell(place)}, {FIX_THE_SOURCE}"
    subject.report(
        "placeholder", "warning", "error", [value], count=count, related=(other.name,), blankable=sure,
        where=(Condition(other.name, (place, None), negate=True),) if sure else (),
        evidence={"rows_with_value": total, "places": spread},
        message=f"{spell(value)} {subject.fills(total)}, across {counted(spread, 'value')} of {other.name}; "
        "each other code keeps to one, so it looks like a default",
        advice=unless if sure else FLAG_ONLY,
    )  # fmt: skip

"""Piles at a limit: top-coding, a sensor's range, a minimum charge, a detection limit."""

from __future__ import annotations

import numpy as np

from amiss.checks.others import Marker, Others
from amiss.checks.piles import Pile, measure_piles
from amiss.checks.roles import is_whole, name_words
from amiss.checks.shapes import Shape, shape_of
from amiss.checks.subject import Subject
from amiss.checks.tails import SIDES, Side, measure_gap
from amiss.tally import Tally
from amiss.wording import figure, listed, spell

_FEWEST_DISTINCT = 12  # fewer is a rating scale, whose ends are meant to be used
# The whole of a share, a day, a week, a month, a year or a circle.
_WHOLES = np.array([1, 24, 168, 30, 31, 52, 365, 366, 360, 100])
_CENSOR_WORDS = frozenset("cen cens censor censored lod loq bdl nd detect detected nondetect qualifier remark".split())


def find(subject: Subject, others: Others) -> None:
    if not subject.is_quantity:
        return
    _detection_limits(subject, others)
    for side in SIDES:
        _at_end(subject, side, others)


def _at_end(subject: Subject, side: Side, others: Others) -> None:
    tally = subject.rest
    if len(tally) < _FEWEST_DISTINCT:
        return
    entry = len(tally) - 1 if side > 0 else int(tally.x[0] == 0 and tally.counts[0] > 5 * tally.counts[1] / 2)
    count, inner = tally.counts[entry], tally.counts[entry - side :: -side][:3]
    if count < max(4, 1.5 * tally.ceiling) or tally.x[entry] == 0 or count < 2 * inner[0]:
        return
    beyond_zero = tally.take(slice(entry, None)) if side < 0 else tally
    (pile,) = measure_piles(beyond_zero, np.array([entry if side > 0 else 0]))
    coded = shape_of(float(tally.x[entry])) >= Shape.SHORT
    if pile.ratio < 3 or pile.z < (3.3 if coded else 4.2) or _one_of_many(tally, pile):
        return
    if side < 0 and _mode_at_minimum(tally, entry):
        return
    if measure_gap(beyond_zero, side, 1).leap > 2 and not coded:
        return  # nothing runs up against it, so it is no limit
    rows = others.holding(subject, [subject.value(entry)])
    marker = others.explanation(subject, rows, precision=0.95, recall=0.95)
    if _natural_bound(tally, entry, side) and not (marker and others.subject(marker.condition.column).role == "flag"):
        subject.set_aside([entry])
    elif not others.copies(subject, rows):
        _report(subject, entry, side, pile, marker)


def _one_of_many(tally: Tally, pile: Pile) -> bool:
    """In a column made of piles (a tariff, a value per region), the last one is nothing special."""
    inner = tally.counts[1:-1]
    sparse = np.median(inner) * 3 < pile.count
    return bool(sparse and (inner >= pile.count / 2).sum() >= 3 and pile.ratio < 8 and len(tally) < 40)


def _mode_at_minimum(tally: Tally, entry: int) -> bool:
    """Counts and waiting times are commonest at their first step, and fall away steeply."""
    step = float(np.diff(tally.x[entry : entry + 8]).min())
    first, second, third = tally.counts[entry : entry + 3]
    return bool(0 < tally.x[entry] <= 2.01 * step or (second > 20 and first / second < (second / third) ** 3))


def _natural_bound(tally: Tally, entry: int, side: Side) -> bool:
    value = float(tally.x[entry])
    if side < 0:
        return abs(value) in (1, 100) and (value < 0 or tally.x[-1] > 1)
    whole = _WHOLES[np.abs(value / _WHOLES - 1) < 1e-3]
    if len(whole) and whole[0] in (1, 100):
        return bool(tally.x[0] >= -value)
    return bool((len(whole) and tally.x[0] in (0, 1) and is_whole(tally)) or (value in (5, 10) and 0 <= tally.x[0] <= 1))


def _report(subject: Subject, entry: int, side: Side, pile: Pile, marker: Marker | None) -> None:
    value = spell(subject.value(entry))
    end = "largest value" if side > 0 else "smallest value" + " above 0" * (entry > 0)
    limit, beyond = ("ceiling", "or more") if side > 0 else ("floor", "or less")
    subject.report(
        "cap", "warning", "unclear", [subject.value(entry)], count=pile.count,
        related=(marker.condition.column,) if marker else (),
        evidence={"side": "high" if side > 0 else "low", **pile.evidence()},
        message=f"{value} {subject.fills(pile.count)} and is the {end}, which looks like a {limit}; "
        f"its neighbours suggest about {figure(round(pile.expected))}",
        advice=f'read {value} as "{value} {beyond}": keep and flag these rows, and prefer the median or a model '
        "for censored values, since the mean is biased",
    )  # fmt: skip
    subject.set_aside([entry])


def _detection_limits(subject: Subject, others: Others) -> None:
    """A censoring flag whose rows sit on a few low values names each limit that was in use."""
    tally = subject.rest
    for flag in others.censoring_flags(_CENSOR_WORDS):
        if flag is subject or len(tally) < 8 or not _shares_stem(subject.name, flag.name):
            continue
        numbers, levels = others.honest_numbers(subject), others.levels(flag)
        for level in range(len(flag.tally)):
            marked, unmarked = Tally.of(numbers[levels == level]), Tally.of(numbers[levels != level])
            if not (marked.n >= 5 and unmarked.n >= 5 and 2 * len(marked) < len(unmarked)):
                continue
            common = marked.x[(marked.counts >= max(4, 0.05 * marked.n)) & (marked.x > 0)]
            entries = np.flatnonzero(np.isin(tally.x, common))
            if len(entries) and marked.median < unmarked.median and marked.counts[np.isin(marked.x, common)].sum() > 0.8 * marked.n:
                values, count = [subject.value(entry) for entry in entries], int(tally.counts[entries].sum())
                subject.report(
                    "cap", "warning", "genuine", values, count=count, related=(flag.name,), evidence={"side": "low"},
                    message=f"{listed([spell(value) for value in values])} {subject.fills(count, len(values))}; "
                    f"{flag.name} marks most of those rows, so they look like detection limits",
                    advice=f"treat the rows that {flag.name} marks as censored: their true values are lower",
                )  # fmt: skip
                subject.set_aside(entries)
                return


def _shares_stem(name: str, flag: str) -> bool:
    stem = name_words(flag) - _CENSOR_WORDS
    return not stem or bool(stem & name_words(name))

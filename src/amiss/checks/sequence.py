"""The order in which the checks run. Placeholders come out first, or they would mask everything else."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from amiss.checks import (
    cap,
    coarse_date,
    extreme,
    heaping,
    mixture,
    placeholder_codes,
    placeholder_dates,
    placeholder_identifiers,
    placeholder_inside,
    placeholder_pairs,
    placeholder_postcodes,
    placeholder_words,
    placeholder_zeros,
    spike,
    unit_slip,
)
from amiss.checks.impact import entries_of
from amiss.checks.others import Others
from amiss.checks.subject import Subject
from amiss.stats.piles import Pile, find_piles


def check_columns(others: Others, kinds: Collection[str]) -> None:
    """Give each subject its findings. Checks that cannot affect the `kinds` asked for are skipped."""
    subjects = others.subjects
    for subject in subjects:
        placeholder_words.find(subject, others)
        placeholder_dates.find(subject)
        placeholder_codes.find(subject, {})
    if known := _codes_in_use(subjects):
        for subject in subjects:
            placeholder_codes.find(subject, known)
    placeholder_zeros.find(subjects, others)
    for subject in subjects:
        placeholder_identifiers.find(subject)
        placeholder_postcodes.find(subject, others)
        coarse_date.find(subject, others)
    measured = [subject for subject in subjects if subject.is_quantity or subject.role == "date"]
    piles = {subject.name: find_piles(subject.rest) for subject in measured}
    paired = placeholder_pairs.find(piles, others)
    for subject in measured:
        piles[subject.name] = _explain_piles(subject, piles[subject.name], paired.get(subject.name), known, others)
    if not set(kinds) <= {"placeholder", "cap", "coarse-date"}:
        for subject in subjects:
            _check_shape(subject, piles.get(subject.name, []), others)


def _codes_in_use(subjects: Sequence[Subject]) -> placeholder_codes.Known:
    known: dict[float, list[str]] = {}
    for subject in subjects:
        for value in (value for found in subject.placeholders for value in found.values):
            if isinstance(value, int | float):
                known.setdefault(value, []).append(subject.name)
    return known


def _explain_piles(
    subject: Subject, piles: list[Pile], paired: int | None, known: placeholder_codes.Known, others: Others
) -> list[Pile]:
    """Give each pile the first explanation that fits (a position, a limit, a default), and return those with none."""
    before = subject.rest
    if paired is not None:
        subject.set_aside([paired], placeholder=True)
    cap.find(subject, others)
    piles = piles if subject.rest is before else find_piles(subject.rest)
    candidates = piles[:5] or placeholder_inside.busy_years(subject)
    defaults = [
        pile.index for pile in candidates if placeholder_inside.find_default(subject, pile, piles, known, others)
    ]
    if not defaults:
        return piles
    subject.set_aside(defaults)
    return find_piles(subject.rest)


def _check_shape(subject: Subject, piles: Sequence[Pile], others: Others) -> None:
    """The checks of what is left once placeholders and limits are out."""
    unit_slip.find(subject, others)
    extreme.find(subject, others)
    if piles:
        reported = entries_of(subject.rest, [case for found in subject.findings for case in found.cells])
        spike.find(subject, [pile for pile in piles if not reported[pile.index]], others)
    mixture.find(subject, others)
    heaping.find(subject)

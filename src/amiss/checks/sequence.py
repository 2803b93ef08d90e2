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
    placeholder_inside,
    placeholder_words,
    placeholder_zeros,
    spike,
    unit_slip,
)
from amiss.checks.others import Others
from amiss.checks.piles import find_piles
from amiss.checks.subject import Subject
from amiss.findings import Kind


def check_columns(others: Others, kinds: Collection[Kind]) -> None:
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
        placeholder_inside.find_postcode(subject, others)
        coarse_date.find(subject, others)
    _check_piles(others, known)
    for subject in subjects:
        if "heaping" in kinds:
            heaping.find(subject)
        if not {"unit-slip", "extreme", "mixture"}.isdisjoint(kinds):
            unit_slip.find(subject, others)
            extreme.find(subject, others)
            mixture.find(subject, others)


def _codes_in_use(subjects: Sequence[Subject]) -> placeholder_codes.Known:
    known: dict[float, list[str]] = {}
    for subject in subjects:
        for value in (value for found in subject.placeholders for value in found.values):
            if isinstance(value, int | float):
                known.setdefault(value, []).append(subject.name)
    return known


def _check_piles(others: Others, known: placeholder_codes.Known) -> None:
    """Give each pile the first explanation that fits: a default position, a limit, a default, or none."""
    measured = [subject for subject in others.subjects if subject.is_quantity or subject.role == "date"]
    found = {subject.name: find_piles(subject.rest) for subject in measured}
    paired = placeholder_inside.find_pairs(found, others)
    for subject in measured:
        size = len(subject.rest)
        if subject.name in paired:
            subject.set_aside([paired[subject.name]], placeholder=True)
        cap.find(subject, others)
        piles = found[subject.name] if len(subject.rest) == size else find_piles(subject.rest)
        defaults = [
            pile
            for pile in piles[:5]
            if placeholder_inside.find_default(subject, pile, spike.stands_alone(subject.rest, pile, piles), known, others)
        ]
        spike.find(subject, [pile for pile in piles if pile not in defaults], others)
        if defaults:
            subject.set_aside([pile.index for pile in defaults])

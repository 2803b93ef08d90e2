"""Dates of which only the month or the year was known, written as the 1st, the 15th or 1 January."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from amiss.cells import Cells, Condition
from amiss.checks.candidate import Candidate, Topic
from amiss.checks.context import Context
from amiss.checks.evidence.calendar import days_of
from amiss.checks.kind import Kind, Scope
from amiss.checks.subject import Subject
from amiss.findings import LISTED
from amiss.immutable import immutable
from amiss.knowledge.names import name_words
from amiss.parts import days_and_months
from amiss.stats.counts import surprise
from amiss.tally import DAY, Ints, Mask, Tally
from amiss.wording import share

TOPIC = Topic.of("coarse", pile="+surprise +ratio +excess +months", names="-scheduled")
# Terms and payments start on the 1st by agreement.
_SCHEDULED = frozenset(
    "available lease tenancy contract effective renewal billing due hire expiry expiration valid period".split()
)
_NAMES = {(1, 1): "1 January", (1, None): "the 1st of a month", (15, None): "the 15th", (1, 7): "1 July"}


@immutable(eq=False)
class _Habit:
    """An overused day of the month (and month): its entries, and the rows that chance would put there."""

    day: int
    month: int | None
    entries: Mask
    expected: float
    clues: dict[str, float]


def _dates(context: Context) -> list[Subject]:
    return [
        one for one in context.subjects.values() if one.role == "date" and one.tally.type != "time" and one.rest.n >= 30
    ]


def _propose(context: Context) -> Iterator[Candidate]:
    for subject in _dates(context):
        tally = subject.rest
        if tally.folded is not None:  # bins straddle days, so the sample stands in
            numbers = context.rows.numbers(subject.name)
            tally = replace(Tally.of(numbers[tally.spans(numbers)].astype(np.int64)), type=tally.type)
        tally = tally.take(~np.isnan(days_of(tally)))
        day, month = days_and_months(days_of(tally))
        by_day = np.bincount(day, tally.counts, 32)[1:].astype(np.int64)
        if (by_day > 0).sum() < 10 or month[-1] - month[0] < 3:
            continue  # monthly or fortnightly data, or too short a span to tell
        if habits := _habits(tally.counts, day, month, by_day):
            yield _candidate(subject, tally, habits, by_day)
        elif tally.type == "datetime":
            yield from _midnights(subject, tally)


def _habits(counts: Ints, day: Ints, month: Ints, by_day: Ints) -> list[_Habit]:
    total, usual = int(counts.sum()), np.delete(by_day[:28], [0, 14])
    per_day = max(float(usual.mean()), 0.5)
    unevenness = min(max(float(usual.var()) / per_day, 1) ** 0.5, 3)

    def overused(when: tuple[int, int | None], entries: Mask, expected: float) -> list[_Habit]:
        by_month = np.bincount(month[entries] - month[0], counts[entries], 1)
        seen = float(by_month.sum() - by_month.max())  # one busy day, or one default, is not a habit
        if (z := surprise(seen, total, expected / total) / unevenness) < 3 or seen < 1.5 * expected:
            return []
        clues = {
            "surprise": math.log(z / 3),
            "ratio": math.log(seen / expected),
            "excess": math.log1p(100 * (seen - expected) / total),
            "months": math.log(np.count_nonzero(by_month)),
        }
        return [_Habit(*when, entries, expected, clues)]

    found, first = [], day == 1
    for number in (1, 7):
        in_month = month % 12 == number - 1
        expected = max(counts[in_month & ~first].sum() / 30, per_day / 12, counts[first & ~in_month].sum() / 11)
        found += overused((1, number), first & in_month, expected)
    if monthly := overused(
        (1, None), first & ~np.any([first & False, *(one.entries for one in found)], axis=0), per_day
    ):
        found = [replace(monthly[0], entries=first, clues=overused((1, None), first, per_day)[0].clues)]
    return found + overused((15, None), day == 15, per_day)


def _candidate(subject: Subject, tally: Tally, habits: list[_Habit], by_day: Ints) -> Candidate:
    coarse = tally.take(np.any([habit.entries for habit in habits], axis=0))
    scale, expected = subject.rest.n / tally.n, sum(habit.expected for habit in habits)
    excess, unknown = round((coarse.n - expected) * scale), "year" if all(one.month for one in habits) else "month"
    defaults = tuple(subject.tally.take(~np.isin(subject.tally.values, subject.body.values)).commonest())
    where = (Condition(subject.name, defaults, negate=True),) if defaults else ()
    cells = tuple(Cells(subject.name, day=habit.day, month=habit.month, where=where) for habit in habits)
    days = " or ".join(_NAMES[habit.day, habit.month] for habit in habits)
    finding = subject.finding(
        "coarse-date", "unclear", coarse.commonest(LISTED), count=round(coarse.n * scale), days=tuple(by_day.tolist()),
        cells=(Cells(subject.name, tuple(coarse.commonest())),) if tally.type == "number" else cells,
        evidence={"excess": excess, "expected_count": round(expected * scale)},
        headline=f"Too many dates fall on {days}",
        message=f"{share(coarse.n / tally.n)} of dates fall on {days}, "
        f"about {excess:,} more than chance; for those, perhaps only the {unknown} was known",
        advice=f"trust these dates only to the {unknown}: flag them, and avoid day-level features; some are exact, "
        "so do not blank them all",
    )  # fmt: skip
    clues = max((habit.clues for habit in habits), key=lambda clues: clues["surprise"])
    clues = clues | {"scheduled": not _SCHEDULED.isdisjoint(name_words(subject.name))}
    question = f"Does {subject.name} really fall on {days} that often?"
    return Candidate(finding=finding, topic=TOPIC, evidence=clues, question=question)


def _midnights(subject: Subject, tally: Tally) -> Iterator[Candidate]:
    clock = tally.values % DAY
    midnight = int(tally.counts[clock == 0].sum())
    on_the_hour = int(tally.counts[(clock % (DAY // 24) == 0) & (clock > 0)].sum())
    if max(10, 0.02 * tally.n, on_the_hour) < midnight < 0.9 * tally.n:
        yield Candidate(
            finding=subject.finding(
                "coarse-date", "unclear", [], count=round(midnight * subject.rest.n / tally.n),
                message=f"{share(midnight / tally.n)} of times are exactly midnight; perhaps only the day was known",
                advice="trust these only to the day, and leave them out of any analysis by hour",
            )
        )  # fmt: skip


KIND = Kind(
    name="coarse-date",
    finds="dates known only to the month or year",
    propose={"zeros": _propose},
    scope=lambda context: Scope([subject.name for subject in _dates(context)]),
    picture="days",
    hides=True,
)

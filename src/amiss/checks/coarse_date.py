"""Dates of which only the month or the year was known, written as the 1st, the 15th or 1 January."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from amiss.cells import Cells, Condition
from amiss.checks.others import Others, surprise
from amiss.checks.placeholder_dates import days_of
from amiss.checks.subject import Subject
from amiss.findings import LISTED
from amiss.tally import DAY, Ints, Mask, Tally
from amiss.wording import share

_NAMES = {(1, 1): "1 January", (1, None): "the 1st of a month", (15, None): "the 15th", (1, 7): "1 July"}
_LEAST_RATIO = 2.2
_LEAST_EXCESS = 0.015

# For each overused day of the month (and month): its entries, and the rows that chance would put there.
_Patterns = dict[tuple[int, int | None], tuple[Mask, float]]


def find(subject: Subject, others: Others) -> None:
    if subject.role != "date" or subject.tally.type == "time" or subject.rest.n < 30:
        return
    tally = subject.rest
    if tally.folded is not None:  # bins straddle days, so the sample stands in
        numbers = others.honest_numbers(subject)
        tally = replace(Tally.of(numbers[~np.isnan(numbers)].astype(np.int64)), type=tally.type)
    tally = tally.take(~np.isnan(days_of(tally)))
    days = days_of(tally).astype("datetime64[D]")
    months = days.astype("datetime64[M]")
    day, month = (days - months).astype(np.int64) + 1, months.astype(np.int64)
    by_day = np.bincount(day, tally.counts, 32)[1:].astype(np.int64)
    if (by_day > 0).sum() < 10 or month[-1] - month[0] < 3:
        return  # monthly or fortnightly data, or too short a span to tell
    if patterns := _patterns(tally.counts, day, month, by_day):
        _report(subject, tally, patterns, by_day)
    else:
        _midnights(subject, tally)


def _patterns(counts: Ints, day: Ints, month: Ints, by_day: Ints) -> _Patterns:
    total = int(counts.sum())
    usual = np.delete(by_day[:28], [0, 14])
    per_day = max(float(usual.mean()), 0.5)
    unevenness = min(max(float(usual.var()) / per_day, 1) ** 0.5, 3)

    def overused(entries: Mask, expected: float) -> bool:
        by_month = np.bincount(month[entries] - month[0], counts[entries], 1)
        seen = float(by_month.sum() - by_month.max())  # one busy day, or one default, is not a habit
        large = seen >= _LEAST_RATIO * expected and seen - expected >= _LEAST_EXCESS * total
        return large and len(by_month.nonzero()[0]) >= 3 and surprise(seen, total, expected / total) > 4.5 * unevenness

    found: _Patterns = {}
    first = unexplained = day == 1
    for number in (1, 7):
        in_month = month % 12 == number - 1
        expected = max(counts[in_month & ~first].sum() / 30, per_day / 12)
        if overused(first & in_month, max(expected, counts[first & ~in_month].sum() / 11)):
            found[1, number] = first & in_month, expected
            unexplained = unexplained & ~in_month
    if overused(unexplained, per_day):
        found = {(1, None): (first, per_day)}
    if overused(day == 15, per_day):
        found[15, None] = day == 15, per_day
    return found


def _report(subject: Subject, tally: Tally, patterns: _Patterns, by_day: Ints) -> None:
    coarse = tally.take(np.any([entries for entries, _ in patterns.values()], axis=0))
    scale, expected = subject.rest.n / tally.n, sum(chance for _, chance in patterns.values())
    excess = round((coarse.n - expected) * scale)
    unknown = "year" if all(month for _, month in patterns) else "month"
    defaults = tuple(value for found in subject.placeholders for value in found.values if not isinstance(value, str))
    where = (Condition(subject.name, defaults, negate=True),) if defaults else ()
    cells = tuple(Cells(subject.name, day=day, month=month, where=where) for day, month in patterns)
    subject.report(
        "coarse-date", "warning" if by_day.max() < 0.9 * tally.n else "note", "unclear", coarse.commonest(LISTED),
        count=round(coarse.n * scale),
        cells=(Cells(subject.name, tuple(coarse.commonest())),) if tally.type == "number" else cells,
        evidence={"excess": excess, "expected_count": round(expected * scale), "by_day": by_day.tolist()},
        message=f"{share(coarse.n / tally.n)} of dates fall on {' or '.join(_NAMES[key] for key in patterns)}, "
        f"about {excess:,} more than chance; for those, perhaps only the {unknown} was known",
        advice=f"trust these dates only to the {unknown}: flag them, and avoid day-level features; some are exact, "
        "so do not blank them all",
    )  # fmt: skip
    subject.set_aside(np.flatnonzero(np.isin(subject.rest.values, coarse.values)))


def _midnights(subject: Subject, tally: Tally) -> None:
    if tally.type != "datetime":
        return
    clock = tally.values % DAY
    midnight = int(tally.counts[clock == 0].sum())
    on_the_hour = int(tally.counts[(clock % (DAY // 24) == 0) & (clock > 0)].sum())
    if max(10, 0.02 * tally.n, on_the_hour) < midnight < 0.9 * tally.n:
        subject.report(
            "coarse-date", "note", "unclear", [], count=round(midnight * subject.rest.n / tally.n),
            message=f"{share(midnight / tally.n)} of times are exactly midnight; perhaps only the day was known",
            advice="trust these only to the day, and leave them out of any analysis by hour",
        )  # fmt: skip

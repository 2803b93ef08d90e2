"""Dates of which only the month or the year was known, written as the 1st, the 15th or 1 January."""

from __future__ import annotations

import numpy as np

from amiss.checks.others import Others, surprise
from amiss.checks.placeholder_dates import DAY, days_of
from amiss.checks.subject import Subject
from amiss.findings import LISTED, Cells
from amiss.tally import Ints, Mask, Tally
from amiss.wording import listed, share

_NAMES = {(1, 1): "1 January", (1, None): "the 1st of a month", (15, None): "the 15th", (1, 7): "1 July"}
_LEAST_RATIO = 2.2
_LEAST_EXCESS = 0.015


def find(subject: Subject, others: Others) -> None:
    if subject.role != "date" or subject.tally.type == "time" or subject.rest.n < 30:
        return
    tally = subject.rest
    if tally.folded is not None:  # bins straddle days
        numbers = others.honest_numbers(subject)
        values, counts = np.unique(numbers[~np.isnan(numbers)].astype(np.int64), return_counts=True)
        tally = Tally(values, counts, tally.type)
    tally = tally.take(~np.isnan(days_of(tally)))
    days = days_of(tally).astype("datetime64[D]")
    months = days.astype("datetime64[M]")
    day, month = (days - months).astype(np.int64) + 1, months.astype(np.int64)
    by_day = np.bincount(day, tally.counts, 32)[1:].astype(np.int64)
    if (by_day > 0).sum() < 10 or month[-1] - month[0] < 3:
        return  # monthly or fortnightly data, or too short a span to tell
    patterns = _patterns(tally.counts, day, month, by_day)
    if not patterns:
        _midnights(subject, tally)
        return
    entries = np.any([mask for mask, _ in patterns.values()], axis=0)
    scale = subject.rest.n / tally.n
    seen, expected = int(tally.counts[entries].sum()), sum(chance for _, chance in patterns.values())
    commonest = np.flatnonzero(entries)[np.argsort(-tally.counts[entries], kind="stable")]
    values = [tally.decode(value) for value in tally.values[commonest[: None if tally.type == "number" else LISTED]]]
    cells = [Cells(subject.name, day=d, month=m) for d, m in patterns]
    excess = round((seen - expected) * scale)
    unknown = "year" if all(m for _, m in patterns) else "month"
    subject.report(
        "coarse-date", "warning" if by_day.max() < 0.9 * tally.n else "note", "unclear", values, count=round(seen * scale),
        cells=(Cells(subject.name, tuple(values)),) if tally.type == "number" else tuple(cells),
        evidence={"excess": excess, "expected_count": round(expected * scale), "by_day": by_day.tolist()},
        message=f"{share(seen / tally.n)} of dates fall on {listed([_NAMES[key] for key in patterns]).replace(' and ', ' or ')}, "
        f"about {excess:,} more than chance; for those, perhaps only the {unknown} was known",
        advice=f"trust these dates only to the {unknown}: flag them, and avoid day-level features; some are exact, "
        "so do not blank them all",
    )  # fmt: skip
    if subject.rest.folded is None:
        subject.set_aside(np.searchsorted(subject.rest.values, tally.values[entries]))


def _patterns(counts: Ints, day: Ints, month: Ints, by_day: Ints) -> dict[tuple[int, int | None], tuple[Mask, float]]:
    """Each stand-in day that is overused, with its entries and the rows that chance would put there."""
    total = int(counts.sum())
    usual = np.sort(np.delete(by_day[:28], [0, 14]))
    per_day = max(float(usual.mean()), 0.5)
    found: dict[tuple[int, int | None], tuple[Mask, float]] = {}

    def overused(mask: Mask, expected: float, periods: int) -> bool:
        # Without its busiest date, so that one busy day or one default does not pass for a habit.
        busiest = np.bincount(month[mask] - month[0], counts[mask], 1)
        seen = float(busiest.sum() - busiest.max() * (1 - 1 / max(periods, 1)) * (periods > 0))
        spread = max(float(usual.var()) / per_day, 1) ** 0.5
        strong = seen >= _LEAST_RATIO * expected and seen - expected >= _LEAST_EXCESS * total
        return strong and (busiest > 0).sum() >= 3 and surprise(seen, total, expected / total) > 4.5 * min(spread, 3)

    first = day == 1
    for number in (1, 7):
        mask = first & (month % 12 == number - 1)
        in_month = counts[(month % 12 == number - 1) & ~first].sum() / 30
        other_firsts = counts[first & ~mask].sum() / 11
        if overused(mask, max(in_month, per_day / 12, other_firsts), 1000):
            found[1, number] = mask, max(in_month, per_day / 12)
    remaining = first & ~np.any([mask for mask, _ in found.values()], axis=0) if found else first
    if overused(remaining, per_day, 1000):
        found = {(1, None): (first, per_day)}
    if overused(day == 15, per_day, 1000):
        found[15, None] = day == 15, per_day
    return found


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

"""Default dates: 1900-01-01 and 9999-12-31, but also any that a system chose for itself."""

from __future__ import annotations

from datetime import date

import numpy as np

from amiss.checks.advice import treat_as_missing
from amiss.checks.roles import packed_days
from amiss.checks.subject import Subject
from amiss.stats.piles import measure_piles
from amiss.stats.tails import SIDES, Side, measure_gap
from amiss.tally import DAY, EPOCH, Floats, Tally
from amiss.wording import spell

# Day zero of the usual calendars: Unix, Excel, SQL Server, SAS, Cocoa, Windows and DOS.
_EPOCHS = frozenset(
    (date.fromisoformat(day) - EPOCH.date()).days
    for day in "0001-01-01 1601-01-01 1753-01-01 1899-12-30 1899-12-31 1900-01-01 1904-01-01 1960-01-01 1969-12-31 "
    "1970-01-01 1980-01-01 2001-01-01 9999-12-31".split()
)


def days_of(tally: Tally) -> Floats:
    """Each entry as days since 1970, for dates, date-times and numbers such as 20240131."""
    return packed_days(tally.x) if tally.type == "number" else np.floor(tally.x / (1 if tally.type == "date" else DAY))


def is_year_end(days: float) -> bool:
    """Whether a day is 1 January or 31 December, which is what people choose for a default."""
    return not np.isnan(days) and str(np.datetime64(int(days), "D"))[-5:] in ("01-01", "12-31")


def is_epoch(days: float) -> bool:
    return days in _EPOCHS


def find(subject: Subject) -> None:
    if subject.tally.type in ("date", "datetime") and len(subject.rest) == 1:
        day = days_of(subject.rest)[0]
        if is_epoch(day) and not 3000 < day < 20_000 and subject.rest.n >= 5:
            _report(subject, 0, "it is the only value in the column")
    if subject.role != "date" or subject.tally.type == "time":
        return
    for side in SIDES:
        while len(subject.rest) > 1 and (entry := _default_at_end(subject.rest, side)) is not None:
            _report(subject, entry, "")


def _default_at_end(tally: Tally, side: Side) -> int | None:
    entry = len(tally) - 1 if side > 0 else 0
    days = days_of(tally)
    if np.isnan(days[entry]):  # 0 or 99999999 among numbers such as 20240131
        return entry if len(set(str(tally.values[entry]).removesuffix(".0"))) == 1 else None
    valid = ~np.isnan(days)
    if valid.sum() < 2:
        return None
    dated = Tally(days[valid], tally.counts[valid]) if tally.type == "number" else tally
    count, chosen = int(tally.counts[entry]), is_epoch(days[entry]) or is_year_end(days[entry])
    years = abs(days[entry] - days[valid][-2 if side > 0 else 1]) / 365
    if len(dated) < 4:
        return entry if chosen and years > 40 else None
    gap = measure_gap(dated, side, 1)
    if chosen and years > 3 and gap.leap > 0.5 and gap.chance < (0.05 if is_epoch(days[entry]) else 1e-3):
        return entry
    if count < 3 or not (chosen or years > 1):
        return None
    (pile,) = measure_piles(tally, np.array([entry]))
    detached = gap.leap > 1 and gap.chance < 0.01
    # The first or last day of a year is also where an extract starts or stops, so that needs a gap as well.
    stark = pile.ratio > 10 and pile.z > 5 and (is_epoch(days[entry]) or (chosen and years > 1))
    return entry if stark or (detached and pile.ratio >= 2.5) else None


def _report(subject: Subject, entry: int, reason: str) -> None:
    value, count = subject.value(entry), int(subject.rest.counts[entry])
    subject.set_aside([entry], placeholder=True)
    subject.report(
        "placeholder", "warning", "error", [value], count=count, blankable=True,
        message=f"{spell(value)} {subject.fills(count)}; {reason or subject.others_lie(subject.rest, 'date')}",
        advice=treat_as_missing(spell(value)),
    )  # fmt: skip

"""The days that systems and people choose for a default."""

from __future__ import annotations

from datetime import date

import numpy as np

from amiss.checks.roles import packed_days
from amiss.tally import DAY, EPOCH, Floats, Tally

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

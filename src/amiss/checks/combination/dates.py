"""Two dates of a row that come in the wrong order, such as a discharge before its admission."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import polars as pl

from amiss.checks.combination.table import Columns, Suspect, Tables, is_rare
from amiss.tally import DAY, Floats

# The rows within reach of the limit on its right side must outnumber those past it this many times.
WALL = 10
FEWEST_LAGS = 50
# A date column is compared with this many on either side.
NEAR = 10


def reversed_dates(tables: Tables) -> Iterator[Suspect]:
    """Rows that break an order which is a rule: the lag piles up against zero, and then all but stops."""
    for place, start in enumerate(tables.dates):
        for end in tables.dates[max(place - NEAR, 0) : place] + tables.dates[place + 1 : place + 1 + NEAR]:
            studied = _lags(tables.study, start, end)
            if np.count_nonzero(studied < 0) <= 0.03 * np.count_nonzero(studied > 0) + 2:
                yield from _reversed(tables, start, end)


def _reversed(tables: Tables, start: str, end: str) -> Iterator[Suspect]:
    lags = _lags(tables.held, start, end)
    rows = np.flatnonzero(lags < 0)
    if not len(rows):
        return
    ordered = lags[lags >= 0]
    if np.count_nonzero(ordered) < FEWEST_LAGS or not is_rare(len(rows), len(ordered)):
        return
    # A lag that merely fades out through zero, like early deliveries, has few rows just short of it either.
    if np.count_nonzero(ordered <= np.median(-lags[rows])) < WALL * len(rows):
        return
    usual = float(np.median(ordered)) + 1
    for row in rows.tolist():
        earliest, strength = tables.held.value(start, row), float(-lags[row] / usual)
        yield Suspect(row, end, (start,), "order", "warning", earliest, strength, settled=False, support=len(ordered))


def _lags(columns: Columns, start: str, end: str) -> Floats:
    """End minus start: in whole days if either has no time of day."""
    first, second = columns.numbers(start), columns.numbers(end)
    timed = [columns.series[name].dtype == pl.Datetime for name in (start, end)]
    if timed[0] != timed[1]:
        first, second = (first // DAY, second) if timed[0] else (first, second // DAY)
    return second - first

"""Pairs of numbers or dates that come in one order, such as a start and an end, or a low and a high."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from amiss.checks.combination.suspect import MOST_SUSPECTS, Learned, Suspect, worst
from amiss.checks.combination.tables import Tables, oddness
from amiss.checks.evidence.columns import Columns
from amiss.formulas import UNITS, Formula, spell_name
from amiss.immutable import immutable
from amiss.knowledge.names import name_words, named_as_label
from amiss.row_rules import Rule
from amiss.stats.relations import FEWEST_ROWS
from amiss.table import utc_column
from amiss.tally import DAY, Floats
from amiss.wording import to_digits

MOST_BROKEN = 0.02
# A date column is compared with this many on either side.
NEAR = 10
# Rows that would break an order by chance, were the columns unrelated. With fewer, their ranges explain it.
BY_CHANCE = 8
# Rows that lie close against the limit. With fewer, the gap merely fades out before it.
WALL = 10
_HOUR = 3600e6
# The words of columns that come in this order.
_LADDERS = (
    "min minimum low lower lowest lo tmin|mean avg average median open close|max maximum high upper highest hi tmax",
    "start begin first entry from tstart|end stop last exit to tstop",
)
_RUNGS = {
    word: (ladder, rung)
    for ladder in _LADDERS
    for rung, words in enumerate(ladder.split("|"))
    for word in words.split()
}


@immutable(eq=False)
class Lag:
    """The time from one date column to another in each held row, in seconds. It is seldom negative.

    `turned_back` tells that some rows only come right once an hour is added for the end of summer time.
    """

    start: str
    end: str
    seconds: Floats
    turned_back: bool


def lags(tables: Tables) -> list[Lag]:
    """Those between the date columns that are in order, and overlap enough for that to be no accident."""
    found = []
    for place, first in enumerate(tables.dates):
        for second in tables.dates[place + 1 : place + 1 + NEAR]:
            early, late = _moments(tables.study, first, second)
            if _is_ordered(early, late):
                found.append(_lag(tables.held, first, second))
            elif _is_ordered(late, early):
                found.append(_lag(tables.held, second, first))
    direct = _direct([(lag.start, lag.end) for lag in found])
    return [lag for lag in found if (lag.start, lag.end) in direct or (lag.seconds < 0).any()]


def _moments(columns: Columns, start: str, end: str) -> tuple[Floats, Floats]:
    """Two date columns in microseconds, as a formula reads them: in whole days if either has no time of day."""
    if utc_column(start) in columns.types and utc_column(end) in columns.types:
        return columns.numbers(utc_column(start)), columns.numbers(utc_column(end))
    timed = [columns.types[name] == pl.Datetime for name in (start, end)]
    first, second = (
        values if all(timed) else values // DAY * DAY if has_time else values * DAY
        for values, has_time in zip((columns.numbers(start), columns.numbers(end)), timed, strict=True)
    )
    return first, second


def _lag(held: Columns, start: str, end: str) -> Lag:
    early, late = _moments(held, start, end)
    lag = late - early
    # Local times without a zone go back by an hour in the small hours of a Sunday, in autumn north or south.
    rows = np.flatnonzero((lag < 0) & (lag >= -_HOUR) & (early % DAY < 4 * _HOUR) & (early // DAY % 7 == 3))
    months = early[rows].astype("datetime64[us]").astype("datetime64[M]").astype(np.int64) % 12 + 1
    rows = rows[np.isin(months, (3, 4, 9, 10, 11)) & (utc_column(start) not in held.types)]
    lag[rows] += _HOUR
    return Lag(start, end, lag / 1e6, bool(len(rows)))


def _is_ordered(low: Floats, high: Floats) -> bool:
    broken = np.count_nonzero(low > high)
    if broken > MOST_BROKEN * len(low) + 1 or np.count_nonzero(low < high) < FEWEST_ROWS:
        return False
    both = ~np.isnan(low) & ~np.isnan(high)
    low, high = low[both], high[both]
    by_chance = np.searchsorted(np.sort(high), low).sum() / len(low)
    return bool(broken <= MOST_BROKEN * len(low) + 1 and by_chance >= BY_CHANCE + 4 * broken)


def _direct(pairs: Sequence[tuple[str, str]]) -> set[tuple[str, str]]:
    """The pairs that no two others imply."""
    every = set(pairs)
    return {(low, high) for low, high in every if not any((mid, high) in every for own, mid in every if own == low)}


def date_rules(tables: Tables, found: Sequence[Lag]) -> Iterator[Learned]:
    for lag in found:
        if learned := _order(tables, lag.start, lag.end, lag.seconds, within=3600 * lag.turned_back):
            yield learned


def stated_length(tables: Tables, lag: Lag) -> Learned | None:
    """The rule that some measure is the time between two dates, in a usual unit."""
    some = np.flatnonzero(lag.seconds > 0)[:200]
    for name in tables.measures if not lag.turned_back else ():
        stated = tables.held.numbers(name)
        ratios = np.sort(np.nan_to_num(lag.seconds[some] / stated[some]))
        for unit in (unit for unit, seconds in UNITS.items() if abs(ratios[len(some) // 2] / seconds - 1) < 0.1):
            expected, spread = lag.seconds / UNITS[unit], np.nanstd(tables.study.numbers(name))
            misses = np.abs(expected - stated)
            within = float(np.count_nonzero((misses > 1e-6) & (misses <= 1)) > 0)
            rows, support = np.flatnonzero(misses > within + 1e-6), int(np.count_nonzero(misses <= within + 1e-6))
            if len(rows) <= MOST_BROKEN * support and within < spread / 4:
                text = f"{spell_name(name)} == ({spell_name(lag.end)} - {spell_name(lag.start)}) / 1 {unit}"
                rule, share = Rule(name, Formula.of(text, within)), len(rows) / (support + len(rows))
                return Learned(rule, [
                    Suspect(
                        row, name, (lag.end, lag.start), "sum", to_digits(expected[row], 6), float(misses[row]),
                        {"share": share, "size": math.log1p(10 * misses[row] / spread)},
                        settled=False, support=support, rule=rule,
                    )
                    for row in rows[:MOST_SUSPECTS].tolist()
                ])  # fmt: skip
    return None


def number_rules(tables: Tables, tied: Sequence[set[str]]) -> Iterator[Learned]:
    """Orders between measures that press against their limit, or whose names promise one. Those `tied` have a rule."""
    idle = tables.numbered | set(filter(named_as_label, tables.measures))
    packed = [name for name in tables.numeric if tables.roles[name] == "date"][:NEAR]  # such as 20240131
    pairs = [(low, high) for low in packed for high in packed if _is_ordered(*tables.study.stack([low, high]))]
    for names in tables.ordered:
        values = tables.study.stack(names)
        if idle.isdisjoint(names) and _is_ordered(*values) and (_named_in_order(*names) or _presses(*values)):
            pairs.append(names)
    copies = {max(sorted(columns), key=len) for columns in tied if len(columns) == 2}
    for low, high in sorted(_direct([pair for pair in pairs if copies.isdisjoint(pair)])):
        if not any({low, high} <= columns for columns in tied):
            gaps = tables.held.numbers(high) - tables.held.numbers(low)
            yield from filter(None, [_order(tables, low, high, np.where(np.isinf(gaps), np.nan, gaps))])


def _presses(low: Floats, high: Floats) -> bool:
    """Whether many rows reach the limit that none passes, as a part may be all of its whole."""
    ties, gaps = low[(low == high) & (low > np.nanmin(low))], (high - low)[(high > low) & (low != 0)]
    if len(ties) < max(WALL + 5 * int(np.count_nonzero(low > high)), 0.03 * len(gaps)) or len(gaps) < FEWEST_ROWS:
        return False
    # Columns that all but restate each other are in order by their drift, as are copies with a surcharge.
    apart = np.quantile(gaps, 0.9) > np.nanstd(low) / 4 and gaps.min() < np.median(gaps) / 1.5
    return bool(apart and len(np.unique(ties)) >= 3)


def _named_in_order(low: str, high: str) -> bool:
    first, second = set(name_words(low)), set(name_words(high))
    if len(first - second) != 1 or len(second - first) != 1:
        return False
    lower, upper = _RUNGS.get(min(first - second)), _RUNGS.get(min(second - first))
    return bool(lower and upper and lower[0] == upper[0] and lower[1] < upper[1])


def _order(tables: Tables, low: str, high: str, gaps: Floats, within: float = 0) -> Learned | None:
    rows, support = np.flatnonzero(gaps < 0), int(np.count_nonzero(gaps >= 0))
    if not len(rows):
        return Learned(Rule(high, Formula.of(f"{spell_name(high)} >= {spell_name(low)}", within)))
    if len(rows) > MOST_BROKEN * support + 1:
        return None
    ordered, broken = np.sort(gaps[gaps >= 0]), len(rows)
    rows = worst(rows, gaps)
    odd = [oddness(tables.study.numbers(name), tables.held.numbers(name)[rows]) for name in (low, high)]
    column, other = (low, high) if np.mean(odd[0] > odd[1] + 0.1) > 0.5 else (high, low)
    rule = Rule(column, Formula.of(f"{spell_name(high)} >= {spell_name(low)}", within))
    # A gap that merely fades out through zero, like early deliveries, has few rows just short of it either.
    wall = np.searchsorted(ordered, np.median(-gaps[rows]), side="right") / broken
    usual = float(np.median(ordered[ordered > 0])) if ordered[-1] > 0 else 1
    shared = {
        "share": broken / (support + broken), "wall": math.log1p(wall), "order": 1,
        "dates": tables.roles[low] == "date", "named": _named_in_order(low, high), "upper": column == high,
    }  # fmt: skip
    return Learned(rule, [
        Suspect(
            row, column, (other,), "order", tables.held.value(other, row), float(-gaps[row] / usual),
            shared | {"size": math.log1p(-10 * gaps[row] / usual)},
            settled=bool(abs(odd[0][at] - odd[1][at]) > 1), support=support, rule=None if within else rule,
        )
        for at, row in enumerate(rows.tolist())
    ])  # fmt: skip

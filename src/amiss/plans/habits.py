"""What only a table's rows can show of a column: its groups, its seasons, and how it moves through time."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any, Literal

import numpy as np
import polars as pl

from amiss.checks.evidence.rows import numbers_in
from amiss.engines.column_counts import random_rows
from amiss.engines.plain import as_numbers
from amiss.files import nameless
from amiss.tally import Floats, Ints, Tally, Value
from amiss.wording import spell

MOST_GROUPS = 200
_FEWEST_ROWS = 20  # of a group or a month
_MOST_ROWS = 20_000  # enough to measure a run
_PARTS = ("year", "month", "day")


def dating(spreads: Mapping[str, Sequence[Value]], time: str | Literal[False] | None) -> tuple[str, ...]:
    """The columns that date the rows, given each column's spread. Of several dates, births lie furthest back."""
    dates = {name: str(spread[1]) for name, spread in spreads.items() if hasattr(spread[0], "year")}
    if time is False or time in dates:
        return (time,) if time else ()
    named = {name.casefold(): name for name in spreads}
    parts = tuple(named[part] for part in _PARTS if part in named)
    return (max(sorted(dates), key=dates.__getitem__),) if dates else parts or ((time,) if time else ())


def groups_of(frame: pl.DataFrame, by: Sequence[str]) -> dict[str, Ints]:
    """The rows of each group, largest first, under the name that a plan gives it."""
    keys = pl.DataFrame({str(place): nameless(frame[name]) for place, name in enumerate(by)})
    # Python's dates end with 9999, which a time zone can carry "never" past.
    keys = keys.with_columns(pl.col(pl.Date, pl.Datetime).clip(datetime.min, datetime.max))
    parts = keys.with_row_index("row").drop_nulls().group_by(keys.columns).agg("row")
    parts = parts.sort(-pl.col("row").list.len().cast(pl.Int64), *keys.columns).head(10 * MOST_GROUPS)
    return {
        ", ".join(part if isinstance(part, str) else spell(part) for part in key): rows.to_numpy().astype(np.int64)
        for key, rows in zip(parts.drop("row").iter_rows(), parts["row"], strict=True)
    }


def months_of(frame: pl.DataFrame, dated: Sequence[str]) -> dict[str, Ints]:
    """The rows of each month of the year."""
    for name in dated:
        if (is_date := frame[name].dtype in (pl.Date, pl.Datetime)) or name.casefold() == "month":
            return groups_of(
                frame.select(month=nameless(frame[name]).dt.month() if is_date else frame[name]), ["month"]
            )
    return {}


def spread_in(x: Floats) -> tuple[float, ...]:
    """The ends and the quartiles without zeros, as for a whole column."""
    x = np.sort(x[~np.isnan(x)])
    inner = x[x != 0] if x.any() else x
    return (float(x[0]), *inner[(len(inner) * np.arange(1, 4) - 1) // 4].tolist(), float(x[-1]))


class Habits:
    """A sample of a table's `rows`, the columns that group it, and those that date it."""

    def __init__(self, sample: pl.DataFrame, rows: int, by: Sequence[str], dated: Sequence[str]) -> None:
        self.sample, self.rows, self.by, self.dated = sample, rows, by, dated
        self.groups = dict(list(groups_of(sample, by).items())[:MOST_GROUPS]) if by else {}
        self.months = months_of(sample, dated)

    @cached_property
    def _order(self) -> Ints:
        """Rows in order of time. Those of one moment are shuffled, since how the file was sorted is no habit."""
        if not self.dated:
            return np.arange(self.sample.height)[:: self.sample.height // _MOST_ROWS + 1]
        shuffled = random_rows(self.sample.height, _MOST_ROWS)
        keys = [as_numbers(nameless(self.sample[name]))[shuffled] for name in reversed(self.dated)]
        return shuffled[np.lexsort(keys)]

    def run(self, name: str, tally: Tally) -> float:
        """For how many rows the column keeps one value, as a day's exchange rate does, beyond what chance gives."""
        if not self.dated or 4 * tally.distinct > 3 * tally.n:
            return 1
        column = nameless(self.sample[name])
        rows = self._order[column.is_not_null().to_numpy()[self._order]] if column.has_nulls() else self._order
        cells = column.hash().to_numpy()[rows]
        by_chance = len(cells) * (1 - float(((tally.counts / tally.n) ** 2).sum()))
        run = by_chance / max(int(np.count_nonzero(cells[1:] != cells[:-1])), 1)
        return round(run * self.rows / len(self._order)) if run >= 2 else 1

    @cached_property
    def _month(self) -> Ints:
        month = np.zeros(self.sample.height, dtype=np.int64)
        for number, rows in enumerate(self.months.values(), start=1):
            month[rows] = number
        return month

    def _follows_months(self, x: Floats) -> bool:
        """A quick sign of seasons: far more values are high in one month than in another."""
        if len(self.months) != 12 or not (known := ~np.isnan(x)).any():
            return False
        month, x = (self._month, x) if known.all() else (self._month[known], x[known])
        low, high = np.bincount(month + 13 * (x > x.mean()), minlength=26).reshape(2, 13)[:, 1:]
        return bool(np.ptp(high / (low + high)) > 0.45)

    def of_measure(self, name: str, ordinary: Tally, whole: Tally) -> dict[str, Any]:
        """The baseline's `steady`, `groups` and `months`."""
        x = numbers_in(self.sample, name, ordinary, whole)
        groups = _spreads(x, {} if name in self.by else self.groups)
        centred = x.copy()
        for key, spread in groups.items():
            centred[self.groups[key]] -= spread[2]
        steady = _is_steady(np.where(x == 0, np.nan, centred)[self._order])
        follows = name not in self.dated and self._follows_months(centred)
        months = _spreads(x, self.months) if follows and _is_seasonal(_spreads(centred, self.months), centred) else {}
        return {
            "steady": steady and not follows,
            "groups": dict(sorted(groups.items())) or None,
            "months": dict(sorted(months.items(), key=lambda pair: int(pair[0]))) or None,
        }


def _spreads(x: Floats, parts: Mapping[str, Ints]) -> dict[str, tuple[float, ...]]:
    return {key: spread_in(x[rows]) for key, rows in parts.items() if np.isfinite(x[rows]).sum() >= _FEWEST_ROWS}


def _is_steady(x: Floats) -> bool:
    """Whether the level stays put: in no tenth of the rows do far more than half lie on one side of the median."""
    x = x[~np.isnan(x)]
    if len(x) < 50:
        return False
    sides = np.sign(x - np.partition(x, len(x) // 2)[len(x) // 2])[: len(x) // 10 * 10].reshape(10, -1).mean(axis=1)
    return bool(np.abs(sides - sides.mean()).max() < 0.15 + 2.5 / np.sqrt(len(x) / 10))


def _is_seasonal(months: Mapping[str, Sequence[float]], x: Floats) -> bool:
    """Whether the month says much about the value, and December leads back to January, as it would not in a trend."""
    if months.keys() != set(map(str, range(1, 13))):
        return False
    _, first, middle, third, _ = np.array([months[str(month)] for month in range(1, 13)]).T
    whole, swing = spread_in(x), np.ptp(middle)
    smooth = np.abs(middle - np.roll(middle, 1)).max() < 0.6 * swing
    return bool(smooth and np.median(third - first) < 0.8 * (whole[3] - whole[1]) < swing)

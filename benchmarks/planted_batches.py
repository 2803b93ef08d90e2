"""Faults to plant in a batch. Each is chosen from the table's own cells, without asking amiss what it would notice.

A planter takes both halves of a table, as text, and gives them back with the columns that it spoiled in the second,
or None if the table has no place for its fault.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, permutations

import numpy as np
import polars as pl

SHARE = 0.02  # of the batch's rows, for a fault in single cells
# Factor and offset. The last three are in no list that a column's name does not call up.
UNITS = [(10, 0), (100, 0), (1000, 0), (0.01, 0), (0.001, 0), (2.20462, 0), (1 / 2.54, 0), (1.8, 32)]
UNITS += [(1.60934, 0), (0.3048, 0), (3.78541, 0)]
WORDS = ["unknown", "?", "N/A", "missing", "-", "not recorded"]
ADDED = "extra"
_MOST_COLUMNS = 25  # searched for sums and orders


@dataclass(frozen=True)
class Halves:
    old: pl.DataFrame
    new: pl.DataFrame
    spoiled: Sequence[str] = ()
    added: bool = False

    def having(self, *columns: pl.Series) -> Halves:
        cells = [column.cast(pl.String) for column in columns]
        return Halves(self.old, self.new.with_columns(cells), [column.name for column in columns], self.added)

    def adding(self, column: Callable[[pl.DataFrame], pl.Series]) -> Halves:
        old, new = (half.with_columns(column(half).cast(pl.String)) for half in (self.old, self.new))
        return Halves(old, new, added=True)

    def typed(self, convert: Callable[[pl.Series], pl.Series]) -> dict[str, pl.Series]:
        """The batch's columns that convert in at least half of their rows."""
        columns = (convert(column) for column in self.new)
        return {column.name: column for column in columns if 2 * column.null_count() <= len(column)}

    def amounts(self) -> dict[str, pl.Series]:
        """Numbers with 30 values or more that are no identifiers, and mostly not 0."""
        return {
            name: x
            for name, x in self.typed(_numbers).items()
            if x.n_unique() >= 30 and (x != 0).mean() > 0.5 and not (x.n_unique() > 0.9 * len(x) and (x % 1 == 0).all())
        }


def _numbers(column: pl.Series) -> pl.Series:
    return column.str.strip_chars().cast(pl.Float64, strict=False).fill_nan(None)


def _moments(column: pl.Series) -> pl.Series:
    text = column.str.slice(0, 19).str.replace("T", " ").str.replace(r"^(.{10})$", "$1 00:00:00")
    return text.str.to_datetime("%Y-%m-%d %H:%M:%S", strict=False)


def _some(rng: np.random.Generator, eligible: pl.Series, share: float) -> np.ndarray:
    rows = np.flatnonzero(eligible.fill_null(False))
    return np.sort(rng.permutation(rows)[: max(round(share * len(eligible)), 1)])


def _one(rng: np.random.Generator, choices: Sequence):
    return choices[rng.integers(len(choices))]


def _levels(halves: Halves) -> Iterator[tuple[pl.Series, dict[str, float]]]:
    """The columns with 2 to 20 levels, and each level's share."""
    for column in halves.new:
        if 2 <= column.drop_nulls().n_unique() <= 20:
            counts = column.drop_nulls().rename("level").value_counts().sort("level")
            yield column, {level: count / len(column) for level, count in counts.iter_rows()}


def new_code(halves: Halves, rng: np.random.Generator, share: float = SHARE) -> Halves | None:
    """A code for missing that the column has never held: a number past either end, or a word among categories."""
    numbers, choices = halves.typed(_numbers), []
    for name, x in numbers.items():
        every = pl.concat([x, _numbers(halves.old[name])])
        nines = [10**digits - 1 for digits in range(2, 10) if 10**digits - 1 > every.max()][:2]
        choices += [(name, [code for code in (-1, -9, -99, -999, -9999) if code < every.min()] + nines)]
    for column, levels in _levels(halves):
        if column.name not in numbers:
            choices += [(column.name, [word for word in WORDS if word not in {*levels, *halves.old[column.name]}])]
    if not (choices := [choice for choice in choices if choice[1]]):
        return None
    name, codes = _one(rng, choices)
    column = halves.new[name].clone()
    return halves.having(column.scatter(_some(rng, column.is_not_null(), share), str(_one(rng, codes))))


def unit(halves: Halves, rng: np.random.Generator) -> Halves | None:
    """A whole column converted, and rounded to six digits."""
    if not (amounts := list(halves.amounts().values())):
        return None
    x, (factor, offset) = _one(rng, amounts), _one(rng, UNITS)
    return halves.having((x * factor + offset).round_sig_figs(6).cast(pl.String).fill_null(halves.new[x.name]))


def broken_sum(halves: Halves, rng: np.random.Generator, share: float = SHARE) -> Halves | None:
    """Totals off by 5% to 50%. Where no column is the sum of two others in 99% of rows, one is first added."""
    amounts = dict(list(halves.amounts().items())[:_MOST_COLUMNS])
    x = {name: column.to_numpy() for name, column in amounts.items()}
    totals = [
        total
        for a, b in combinations(x, 2)
        for total in x
        if total not in (a, b) and np.mean(np.abs(x[a][:500] + x[b][:500] - x[total][:500]) < 1e-6) >= 0.99
    ]
    if not totals and len(x) >= 2:
        a, b = rng.permutation(list(x))[:2].tolist()
        halves, totals = (
            halves.adding(lambda half: (_numbers(half[a]) + _numbers(half[b])).round(6).rename(ADDED)),
            [ADDED],
        )
    if not totals:
        return None
    total = _numbers(halves.new[_one(rng, totals)])
    rows = _some(rng, total != 0, share)
    off = total[rows] * (1 + rng.uniform(0.05, 0.5, len(rows)) * rng.choice([-1, 1], len(rows)))
    off = off.round(6) if (total % 1 != 0).any() else total[rows] + (off - total[rows]).abs().ceil()
    return halves.having(halves.new[total.name].clone().scatter(rows, off.cast(pl.String).str.strip_suffix(".0")))


def _ordered(columns: Iterable[pl.Series]) -> list[tuple[str, str, pl.Series]]:
    """The pairs whose ranges overlap though one is the less in 99.5% of rows, and the rows in which it is."""
    return [
        (a.name, b.name, a < b)
        for a, b in permutations(columns, 2)
        if ((a <= b).mean() or 0) >= 0.995 and (a < b).mean() > 0.5 and ((a > b.shuffle(0)).mean() or 0) > 0.1
    ]


def _swapped(halves: Halves, rng: np.random.Generator, pairs: Sequence, share: float) -> Halves | None:
    if not pairs:
        return None
    a, b, strictly = _one(rng, pairs)
    rows, first, second = _some(rng, strictly, share), halves.new[a], halves.new[b]
    return halves.having(first.clone().scatter(rows, second[rows]), second.clone().scatter(rows, first[rows]))


def reversed_dates(halves: Halves, rng: np.random.Generator, share: float = SHARE) -> Halves | None:
    """A start and an end swapped. Where no dates are in order, one gets a second, up to 30 days later."""
    dates = halves.typed(_moments)
    if not (pairs := _ordered(dates.values())) and dates:
        start = _one(rng, list(dates))

        def later(half: pl.DataFrame) -> pl.Series:
            days = _moments(half[start]).dt.date().cast(pl.Int32) + pl.Series(rng.integers(1, 31, len(half)))
            return days.cast(pl.Date).cast(pl.String).rename(ADDED) + half[start].str.slice(10)

        halves, pairs = halves.adding(later), [(start, ADDED, dates[start].is_not_null())]
    return _swapped(halves, rng, pairs, share)


def reversed_amounts(halves: Halves, rng: np.random.Generator) -> Halves | None:
    """Two numbers swapped, whether their order is a law or an accident."""
    return _swapped(halves, rng, _ordered(list(halves.amounts().values())[:_MOST_COLUMNS]), SHARE)


def frozen_column(halves: Halves, rng: np.random.Generator) -> Halves | None:
    """One of a column's own numbers in all its rows. No number may hold nine tenths of them already."""
    varied = [x for x in halves.typed(_numbers).values() if x.drop_nulls().unique_counts().max() < 0.9 * x.count()]
    if not varied:
        return None
    x = _one(rng, varied)
    cell = halves.new[x.name][int(_some(rng, x.is_not_null(), 0)[0])]
    return halves.having(pl.Series(x.name, [cell] * len(x)))


def repeated_rows(halves: Halves, rng: np.random.Generator) -> Halves | None:
    """The first tenth, half or all of the batch, loaded again."""
    again = halves.new.head(round(_one(rng, [0.1, 0.5, 1]) * halves.new.height))
    return Halves(halves.old, pl.concat([halves.new, again]), halves.new.columns)


def lost_category(halves: Halves, rng: np.random.Generator) -> Halves | None:
    """Without the rows of a level that held from 5% to 60% of them."""
    choices = [
        (column, level) for column, levels in _levels(halves) for level in levels if 0.05 <= levels[level] <= 0.6
    ]
    if not choices:
        return None
    column, level = _one(rng, choices)
    return Halves(halves.old, halves.new.filter(column.ne_missing(level)), [column.name])


FAULTS = {
    "a new code": new_code,
    "a unit": unit,
    "a broken sum": broken_sum,
    "a reversed order of dates": reversed_dates,
    "a reversed order of amounts": reversed_amounts,
    "a frozen column": frozen_column,
    "repeated rows": repeated_rows,
    "a lost category": lost_category,
    "a new code, one cell": lambda halves, rng: new_code(halves, rng, 0),
    "a broken sum, one row": lambda halves, rng: broken_sum(halves, rng, 0),
    "a reversed order of dates, one row": lambda halves, rng: reversed_dates(halves, rng, 0),
}

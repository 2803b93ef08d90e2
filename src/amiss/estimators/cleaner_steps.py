"""All that a fitted `Cleaner` knows, and how it treats a batch."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

from amiss.engines import open_typed
from amiss.engines.typed import Typed
from amiss.errors import AmissError
from amiss.files.formats import spell
from amiss.findings import Cells
from amiss.table import Reading
from amiss.tally import Mask, Value
from amiss.treatment import Entry, Plan
from amiss.treatment.treating import Treatment


class Patch(NamedTuple):
    """New values for some rows of a column that keeps its type."""

    rows: Mask
    values: pl.Series


class Indicator(NamedTuple):
    """An added column. It marks the cells of the entry at this position or, without one, the blanked extremes."""

    column: str
    suffix: str
    entry: int | None = None


@dataclass
class _Followed:
    """A batch after the entries, before any filling or fencing. A blanked number is NaN."""

    values: dict[str, Any] = field(default_factory=dict)
    changed: dict[str, Mask] = field(default_factory=dict)
    blanked: dict[str, Mask] = field(default_factory=dict)
    spared: dict[str, Mask] = field(default_factory=dict)
    marked: dict[int, Mask] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True, eq=False)
class Cleaning:
    """The frozen treatment of one table's columns, which later batches must have in the same order.

    Attributes
    ----------
    dtypes
        Each column's type in training, once its text was typed.
    numbers
        The columns that come out as floats, if they are treated or arrive as text.
    """

    dtypes: Mapping[str, pl.DataType]
    numbers: frozenset[str]
    reading: Reading
    entries: tuple[Entry, ...]
    indicators: tuple[Indicator, ...]
    fills: dict[str, Value] = field(default_factory=dict)
    fences: dict[str, tuple[float, float]] = field(default_factory=dict)
    blank_extremes: bool = False

    def indicator_names(self, names: Sequence[str]) -> list[str]:
        """What to call the indicators of a table whose columns have these names."""
        renamed, taken, added = dict(zip(self.dtypes, names, strict=True)), set(names), []
        for indicator in self.indicators:
            name = stem = f"{renamed[indicator.column]}_{indicator.suffix}"
            number = 1
            while name in taken:
                number += 1
                name = f"{stem}_{number}"
            taken.add(name)
            added.append(name)
        return added

    def apply(self, frame: pl.DataFrame) -> tuple[dict[int, NDArray[Any] | Patch], list[NDArray[np.int8]]]:
        """The columns that change, by position, and the indicators."""
        columns = dict(zip(self.dtypes, frame.get_columns(), strict=True))
        followed = self._follow(columns)
        replaced: dict[int, NDArray[Any] | Patch] = {}
        extreme: dict[str, Mask] = {}
        for position, (name, column) in enumerate(columns.items()):
            if name in self.numbers and (name in followed.values or name in self.fences):
                numbers = followed.values[name] if name in followed.values else floats(column)
                replaced[position], extreme[name] = self._finish(name, numbers, followed)
            elif name in followed.values:
                replaced[position] = self._patch(name, column, followed)
        marks = [extreme[name] if entry is None else followed.marked[entry] for name, _, entry in self.indicators]
        return replaced, [mark.astype(np.int8) for mark in marks]

    def _finish(self, name: str, numbers: NDArray[Any], followed: _Followed) -> tuple[NDArray[Any], Any]:
        """Fence and fill a column of numbers, and say which were blanked as extremes."""
        low, high = self.fences.get(name, (-math.inf, math.inf))
        blanked, spared, extreme = followed.blanked.get(name), followed.spared.get(name), None
        if self.blank_extremes and name in self.fences:
            extreme = ((numbers < low) | (numbers > high)) & (True if spared is None else ~spared)
            blanked = extreme if blanked is None else blanked | extreme
            finished = numbers.copy()
        else:
            finished = numbers.clip(low, high)
            if spared is not None:
                finished[spared] = numbers[spared]
        if blanked is not None:
            finished[blanked] = self.fills.get(name, np.nan)
        return finished, extreme

    def _patch(self, name: str, column: pl.Series, followed: _Followed) -> Patch:
        rows = followed.changed[name]
        values = followed.values[name].filter(rows).alias("value")
        values = values.cast(pl.String) if isinstance(values.dtype, pl.Categorical | pl.Enum) else values
        if name in self.fills:
            fill = pl.Series([self.fills[name]])
            zone = getattr(values.dtype, "time_zone", None)
            if zone and not getattr(fill.dtype, "time_zone", None):
                fill = fill.dt.replace_time_zone(zone, ambiguous="earliest")
            values = values.fill_null(pl.lit(fill.cast(values.dtype)).first())
        if column.dtype == pl.String and values.dtype != pl.String:
            values = values.to_frame().select(spell(pl.col("value"), self.reading.formats[name])).to_series()
        return Patch(rows, values)

    @cached_property
    def _entries_of(self) -> dict[str, dict[int, Entry]]:
        by_column: dict[str, dict[int, Entry]] = defaultdict(dict)
        for position, entry in enumerate(self.entries):
            by_column[entry.column][position] = entry
        return dict(by_column)

    @cached_property
    def _codes(self) -> dict[str, dict[int, list[Any]]]:
        """For each column of numbers whose entries only blank listed values, the numbers that each entry lists."""
        return {
            name: {
                position: [value for cells in entry.cells for value in cells.values if not isinstance(value, str)]
                for position, entry in entries.items()
            }
            for name, entries in self._entries_of.items()
            if name in self.numbers
            and all(entry.action == "blank" and lists_values(entry) for entry in entries.values())
        }

    def _follow(self, columns: Mapping[str, pl.Series]) -> _Followed:
        """Carry out the entries. The usual kind takes one comparison, which matters when serving a single row."""
        followed, others = _Followed(), []
        for name, column in columns.items():
            numeric = name in self.numbers and column.dtype.is_numeric()
            if numeric and name in self._codes:
                numbers = floats(column)
                with np.errstate(over="ignore"):  # a code too large for float32
                    codes = {at: np.array(codes, dtype=numbers.dtype) for at, codes in self._codes[name].items()}
                marked = {position: np.isin(numbers, listed) for position, listed in codes.items()}
                followed.marked |= marked
                followed.blanked[name] = np.logical_or.reduce(list(marked.values()))
                followed.values[name] = np.where(followed.blanked[name], np.nan, numbers)
            elif name in self._entries_of or (name in self.numbers and not numeric):
                others.append(name)
        if others:
            self._follow_plan(others, columns, followed)
        return followed

    def _follow_plan(self, names: Sequence[str], columns: Mapping[str, pl.Series], followed: _Followed) -> None:
        """Treat these columns with the expressions that `Plan.apply` uses."""
        entries = {at: entry for name in names for at, entry in self._entries_of.get(name, {}).items()}
        typed = self._typed([*names, *(name for entry in entries.values() for name in entry.columns)], columns)
        treatment = Treatment(Plan(entries=tuple(entries.values())), typed)
        wanted: list[tuple[dict[Any, Any], Any, nw.Expr]] = []
        for name in names:
            own = self._entries_of.get(name, {})
            value = treatment.value(name) if name in treatment.touched else typed.col(name)
            gone = value.is_null()
            wanted.append((followed.values, name, value))
            wanted.append((followed.blanked, name, gone & typed.matches([Cells(name)])))
            if name not in self.numbers:
                changed = treatment.changed(name) if name in treatment.touched else gone & ~gone
                wanted.append((followed.changed, name, changed))
            kept = [cells for entry in own.values() if entry.protects for cells in entry.cells]
            if kept:
                wanted.append((followed.spared, name, typed.matches(kept)))
            for position, entry in own.items():
                if entry.action == "blank":
                    wanted.append((followed.marked, position, typed.matches(entry.cells) & gone))
                elif entry.action == "flag":
                    held = typed.matches(entry.cells)
                    wanted.append((followed.marked, position, held & ~typed.matches(kept) if kept else held))
        found = treatment.frame.select(expression.alias(str(at)) for at, (*_, expression) in enumerate(wanted))
        for (store, key, _), column in zip(wanted, found.to_native().collect(), strict=True):
            if store is not followed.values:
                store[key] = column.to_numpy()
            else:
                store[key] = floats(column) if key in self.numbers else column

    def _typed(self, names: Sequence[str], columns: Mapping[str, pl.Series]) -> Typed:
        """These columns with their text read as it was in training, however few rows they have."""
        conformed, formats = [], {}
        for name in dict.fromkeys(names):
            column, dtype = columns[name].alias(name), self.dtypes[name]
            if column.dtype != dtype and not (column.fill_nan(None) if column.dtype.is_float() else column).count():
                column = pl.Series(name, [None] * len(column), dtype=dtype)
            elif name in self.numbers and not column.dtype.is_numeric():
                if column.dtype.is_temporal() or column.dtype.is_nested() or column.dtype == pl.Object:
                    raise AmissError(f"column {name!r} held numbers in fit, and now holds {column.dtype} values")
                column = column.cast(pl.Float64 if column.dtype == pl.Boolean else pl.String)
            if form := self.reading.formats.get(name, "number" if name in self.numbers else None):
                formats[name] = form
            conformed.append(column)
        return open_typed(pl.DataFrame(conformed), reading=replace(self.reading, formats=formats))


def lists_values(entry: Entry) -> bool:
    """Whether an entry's cells are just a list of values, with no range and no condition."""
    return all(cells.values and cells == Cells(cells.column, cells.values) for cells in entry.cells)


def floats(column: pl.Series) -> NDArray[Any]:
    """A column of numbers as a float array, which may be read-only, with NaN for blanks. Float32 stays narrow."""
    return (column if column.dtype in (pl.Float64, pl.Float32) else column.cast(pl.Float64)).to_numpy()

"""All that a fitted `Cleaner` knows, and how it treats a batch."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

from amiss.engines import open_typed
from amiss.engines.counting import each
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


@dataclass(frozen=True)
class Followed:
    """One column after the entries, before any filling or fencing.

    Attributes
    ----------
    values
        Floats for a column of numbers, and otherwise a Series. What they hold where `blanked` means nothing.
    changed, spared
        The cells that an entry altered, and those that one protects.
    marked
        The cells of each entry that blanks or flags, by its position.
    """

    values: Any
    blanked: Mask | None = None
    changed: Mask | None = None
    spared: Mask | None = None
    marked: Mapping[int, Mask] = field(default_factory=dict)

    def without_blanked(self) -> NDArray[Any]:
        """A column's numbers, with NaN for those blanked."""
        return np.asarray(self.values if self.blanked is None else np.where(self.blanked, np.nan, self.values))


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
        columns, followed = dict(zip(self.dtypes, frame.get_columns(), strict=True)), self.follow(frame)
        extreme: dict[str, Mask] = {}

        def finish(name: str) -> NDArray[Any] | Patch:
            if name not in self.numbers:
                return self._patch(name, columns[name], followed[name])
            numbers, extreme[name] = self._fence_and_fill(name, followed.get(name) or Followed(floats(columns[name])))
            return numbers

        treated = {position: name for position, name in enumerate(columns) if name in followed or name in self.fences}
        replaced = dict(zip(treated, each(finish, list(treated.values()), rows=len(frame)), strict=True))
        marks = [extreme[name] if entry is None else followed[name].marked[entry] for name, _, entry in self.indicators]
        return replaced, [mark.astype(np.int8) for mark in marks]

    def _fence_and_fill(self, name: str, followed: Followed) -> tuple[NDArray[Any], Any]:
        """The finished numbers, and which of them were blanked as extremes."""
        numbers, (low, high) = followed.values, self.fences.get(name, (-math.inf, math.inf))
        finished, fill, extreme = numbers.clip(low, high), self.fills.get(name, np.nan), None
        if followed.spared is not None:
            np.copyto(finished, numbers, where=followed.spared)
        if self.blank_extremes:
            extreme = (finished < numbers) | (finished > numbers)
            if followed.blanked is not None:
                extreme &= ~followed.blanked
            finished[extreme] = fill
        if followed.blanked is not None:
            finished[followed.blanked] = fill
        return finished, extreme

    def _patch(self, name: str, column: pl.Series, followed: Followed) -> Patch:
        rows = np.zeros(len(column), dtype=bool) if followed.changed is None else followed.changed
        values = followed.values.filter(rows).alias("value")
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

    def follow(self, frame: pl.DataFrame) -> dict[str, Followed]:
        """Carry out the entries, and read the numbers that arrive as text."""
        columns = dict(zip(self.dtypes, frame.get_columns(), strict=True))
        unread = {name for name in self.numbers if not columns[name].dtype.is_numeric()}
        coded = {name: self._follow_codes(name, floats(columns[name])) for name in self._codes if name not in unread}
        others = [name for name in columns if name in unread or (name in self._entries_of and name not in coded)]
        return coded | (self._follow_plan(others, columns) if others else {})

    def _follow_codes(self, name: str, numbers: NDArray[Any]) -> Followed:
        """The usual entry takes one comparison. Sparing it a query matters when serving a single row."""
        with np.errstate(over="ignore"):  # a code too large for float32
            listed = {position: np.array(codes, dtype=numbers.dtype) for position, codes in self._codes[name].items()}
        marked = {position: np.isin(numbers, codes) for position, codes in listed.items()}
        return Followed(numbers, reduce(np.logical_or, marked.values()), marked=marked)

    def _follow_plan(self, names: Sequence[str], columns: Mapping[str, pl.Series]) -> dict[str, Followed]:
        """Treat these columns in one query, with the expressions that `Plan.apply` uses."""
        entries = [entry for name in names for entry in self._entries_of.get(name, {}).values()]
        typed = self._typed([*names, *(name for entry in entries for name in entry.columns)], columns)
        treatment = Treatment(Plan(entries=tuple(entries)), typed)
        wanted = {name: self._expressions(name, treatment) for name in names}
        expressions = [expression for own in wanted.values() for expression in own.values()]
        query = treatment.frame.select(expression.alias(str(at)) for at, expression in enumerate(expressions))
        answers, followed = iter(query.to_native().collect()), {}
        for name, own in wanted.items():
            found = {key: next(answers) for key in own}
            values = found.pop("values")
            masks = {key: column.to_numpy() for key, column in found.items() if isinstance(key, str)}
            marked = {key: column.to_numpy() for key, column in found.items() if isinstance(key, int)}
            followed[name] = Followed(floats(values) if name in self.numbers else values, **masks, marked=marked)
        return followed

    def _expressions(self, name: str, treatment: Treatment) -> dict[str | int, nw.Expr]:
        """The fields of a column's `Followed` by their names, and its marks by their entries' positions."""
        typed, entries, touched = treatment.typed, self._entries_of.get(name, {}), name in treatment.touched
        values = treatment.value(name) if touched else typed.col(name)
        wanted: dict[str | int, nw.Expr] = {
            "values": values,
            "blanked": values.is_null() & typed.matches([Cells(name)]),
        }
        if touched and name not in self.numbers:
            wanted["changed"] = treatment.changed(name)
        if kept := [cells for entry in entries.values() if entry.protects for cells in entry.cells]:
            wanted["spared"] = typed.matches(kept)
        for position, entry in entries.items():
            if entry.action == "blank":
                wanted[position] = typed.matches(entry.cells) & values.is_null()
            elif entry.action == "flag":
                wanted[position] = (
                    typed.matches(entry.cells) & ~wanted["spared"] if kept else typed.matches(entry.cells)
                )
        return wanted

    def _typed(self, names: Sequence[str], columns: Mapping[str, pl.Series]) -> Typed:
        """These columns with their text read as it was in training, however few rows they have."""
        conformed, formats = [], {}
        for name in dict.fromkeys(names):
            column, dtype = columns[name].alias("value"), self.dtypes[name]
            if column.dtype != dtype and not (column.fill_nan(None) if column.dtype.is_float() else column).count():
                column = pl.Series([None] * len(column), dtype=dtype)
            elif name in self.numbers and not column.dtype.is_numeric():
                if column.dtype.is_temporal() or column.dtype.is_nested() or column.dtype == pl.Object:
                    raise AmissError(f"column {name!r} held numbers in fit, and now holds {column.dtype} values")
                column = column.cast(pl.Float64 if column.dtype == pl.Boolean else pl.String)
            if form := self.reading.formats.get(name, "number" if name in self.numbers else None):
                formats[name] = form
            conformed.append(column.alias(name))
        return open_typed(pl.DataFrame(conformed), reading=replace(self.reading, formats=formats))


def lists_values(entry: Entry) -> bool:
    """Whether an entry's cells are just a list of values, with no range and no condition."""
    return all(cells.values and cells == Cells(cells.column, cells.values) for cells in entry.cells)


def floats(column: pl.Series) -> NDArray[Any]:
    """A column of numbers as a float array, which may be read-only, with NaN for blanks. Float32 stays narrow."""
    return (column if column.dtype in (pl.Float64, pl.Float32) else column.cast(pl.Float64)).to_numpy()

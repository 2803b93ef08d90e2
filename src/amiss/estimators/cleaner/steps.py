"""All that a fitted `Cleaner` knows, and how it treats a batch."""

from __future__ import annotations

import math
import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

from amiss.cells import Cells
from amiss.engines import open_typed
from amiss.engines.plain import Plain, plain_of, quoted
from amiss.engines.write_back import Patch, Replaced
from amiss.errors import AmissError, AmissWarning
from amiss.estimators.cleaner.new_placeholders import NewCodes, NewWords, means_no_number
from amiss.estimators.cleaner.tightening import capped_in_order
from amiss.files import spell, type_frame
from amiss.files.types.formats import named
from amiss.files.types.losses import TypingTrial
from amiss.plans import Entry, Plan
from amiss.plans.expressions import BoundPlan
from amiss.plans.typed_values import as_float32
from amiss.table import Reading, Table, word_column
from amiss.tally import Mask, Value
from amiss.threads import each

_KINDS: Mapping[Plain | None, str] = {
    "integer": "numbers",
    "float": "numbers",
    "date": "dates",
    "datetime": "dates",
    "time": "times",
    "text": "text",
    "boolean": "true and false",
}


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
    outer_fences
        Where the fences stood before the target moved them in.
    """

    dtypes: Mapping[str, pl.DataType]
    numbers: frozenset[str]
    reading: Reading
    entries: tuple[Entry, ...]
    indicators: tuple[Indicator, ...]
    fills: dict[str, Value] = field(default_factory=dict)
    fences: dict[str, tuple[float, float]] = field(default_factory=dict)
    outer_fences: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    blank_extremes: bool = False
    new_codes: Mapping[str, NewCodes] = field(default_factory=dict)
    new_words: Mapping[str, NewWords] = field(default_factory=dict)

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

    def apply(self, frame: pl.DataFrame) -> tuple[Replaced, list[NDArray[np.int8]]]:
        """The columns that change, by position, and the indicators."""
        columns, followed = dict(zip(self.dtypes, frame.get_columns(), strict=True)), self.follow(frame)
        extreme: dict[str, Mask] = {}

        def finish(name: str) -> NDArray[Any] | Patch | None:
            if name not in self.numbers:
                return self._patch(name, columns[name], self._with_new_words(name, columns[name], followed.get(name)))
            column = followed.get(name) or Followed(floats(columns[name]))
            if name in self.new_codes and (codes := self.new_codes[name].among(column.values)) is not None:
                column = replace(column, blanked=codes if column.blanked is None else column.blanked | codes)
            elif name not in followed and name not in self.fences:
                return None
            numbers, extreme[name] = self._fence_and_fill(name, column)
            return numbers

        watched = {*followed, *self.fences, *self.new_codes, *self.new_words}
        treated = {position: name for position, name in enumerate(columns) if name in watched}
        finished = zip(treated, each(finish, list(treated.values()), rows=len(frame)), strict=True)
        replaced = {position: new for position, new in finished if new is not None}
        marks = [extreme[name] if entry is None else followed[name].marked[entry] for name, _, entry in self.indicators]
        return replaced, [mark.astype(np.int8) for mark in marks]

    def _fence_and_fill(self, name: str, followed: Followed) -> tuple[NDArray[Any], Any]:
        """The finished numbers, and which of them were blanked as extremes."""
        numbers, fences = followed.values, self.fences.get(name, (-math.inf, math.inf))
        finished = capped_in_order(numbers, fences, self.outer_fences.get(name, fences))
        fill, extreme = self.fills.get(name, np.nan), None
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

    def _with_new_words(self, name: str, column: pl.Series, followed: Followed | None) -> Followed | None:
        if name not in self.new_words or plain_of(column.dtype) != "text":
            return followed
        text = column.alias("value").cast(pl.String)
        if (words := self.new_words[name].among(text)) is None:
            return followed
        values, changed = (text, None) if followed is None else (followed.values, followed.changed)
        return Followed(values.set(pl.Series(words), None), changed=words if changed is None else words | changed)

    def _patch(self, name: str, column: pl.Series, followed: Followed | None) -> Patch | None:
        if followed is None or (rows := followed.changed) is None or not rows.any():
            return None
        values = followed.values.filter(rows).alias("value")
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
    def _coded(self) -> frozenset[str]:
        """The columns of numbers whose entries, if they have any, only blank listed values."""
        return self.numbers - {entry.column for entry in self.entries if not blanks_listed_values(entry)}

    def follow(self, frame: pl.DataFrame) -> dict[str, Followed]:
        """Carry out the entries, and read the numbers that arrive as text."""
        columns = dict(zip(self.dtypes, frame.get_columns(), strict=True))
        unread = [name for name in self._coded if not columns[name].dtype.is_numeric()]
        read = columns_of(self._typed(unread, columns)) if unread else {}
        followed = {
            name: self._follow_codes(name, floats(read.get(name, columns[name])), read.get(word_column(name)))
            for name in self._coded
            if name in read or name in self._entries_of
        }
        others = [name for name in self._entries_of if name not in self._coded]
        return followed | (self._follow_plan(others, columns) if others else {})

    def _follow_codes(self, name: str, numbers: NDArray[Any], words: pl.Series | None) -> Followed:
        """The usual entry takes one comparison. A query in its place makes serving one row three times as slow."""
        marked, words = {}, None if words is None else words.alias("word")
        for position, entry in self._entries_of.get(name, {}).items():
            listed = [value for cells in entry.cells for value in cells.values]
            codes = [value for value in listed if not isinstance(value, str)]
            held = as_float32(codes) if numbers.dtype == np.float32 else codes
            marked[position] = np.isin(numbers, np.array(held, dtype=numbers.dtype))
            if words is not None and len(codes) < len(listed):
                texts = [value for value in listed if isinstance(value, str)]
                marked[position] |= words.is_in(texts, nulls_equal=True).to_numpy()
        gone = list(marked.values())
        if words is not None:
            gone.append(words.is_not_null().to_numpy() & ~self._lost(name, words))
        return Followed(numbers, reduce(np.logical_or, gone) if gone else None, marked=marked)

    def _follow_plan(self, names: Sequence[str], columns: Mapping[str, pl.Series]) -> dict[str, Followed]:
        """Treat these columns in one query, with the expressions that `Plan.apply` uses."""
        entries = [entry for name in names for entry in self._entries_of.get(name, {}).values()]
        table = self._typed([*names, *(name for entry in entries for name in entry.columns)], columns)
        bound = BoundPlan(Plan(entries=tuple(entries)), open_typed(table))
        bound.refuse_rounding()
        wanted = {name: self._expressions(name, bound) for name in names}
        expressions = [expression for own in wanted.values() for expression in own.values()]
        query = bound.frame.select(expression.alias(str(at)) for at, expression in enumerate(expressions))
        answers, typed, followed = iter(query.to_native().collect()), columns_of(table), {}
        for name, own in wanted.items():
            found = {key: next(answers) for key in own}
            values = found.pop("values")
            masks = {key: column.to_numpy() for key, column in found.items() if isinstance(key, str)}
            marked = {key: column.to_numpy() for key, column in found.items() if isinstance(key, int)}
            if name in self.numbers and word_column(name) in typed:
                masks["blanked"] = masks["blanked"] & ~self._lost(name, typed[word_column(name)])
            followed[name] = Followed(floats(values) if name in self.numbers else values, **masks, marked=marked)
        return followed

    def _expressions(self, name: str, bound: BoundPlan) -> dict[str | int, nw.Expr]:
        """The fields of a column's `Followed` by their names, and its marks by their entries' positions."""
        typed, entries, touched = bound.typed, self._entries_of.get(name, {}), name in bound.touched
        values = bound.value(name) if touched else typed.col(name)
        wanted: dict[str | int, nw.Expr] = {
            "values": values,
            "blanked": values.is_null() & typed.matches([Cells(name)]),
        }
        if touched and name not in self.numbers:
            wanted["changed"] = bound.changed(name)
        if kept := [cells for entry in entries.values() if entry.protects for cells in entry.cells]:
            wanted["spared"] = typed.matches(kept)
        for position, entry in entries.items():
            if entry.action == "blank":
                wanted[position] = typed.matches(entry.cells) & values.is_null()
            elif entry.action == "flag":
                held = typed.matches(entry.cells)
                wanted[position] = held & ~wanted["spared"] if kept else held
        return wanted

    def _typed(self, names: Sequence[str], columns: Mapping[str, pl.Series]) -> Table:
        """These columns with their text read as it was in training, however few rows they have."""
        formats = dict.fromkeys(self.numbers.intersection(names), "number")
        formats |= {name: self.reading.formats[name] for name in names if name in self.reading.formats}
        frame = pl.DataFrame({name: self._conformed(name, columns[name].alias("value")) for name in names})
        table = type_frame(frame, replace(self.reading, formats=formats))
        typed = columns_of(table)
        for name in (name for name in table.columns if name in self.numbers and frame[name].dtype == pl.String):
            if loss := TypingTrial(named(table.reading.formats[name])).see(frame[name], typed[name]).loss:
                warnings.warn(f"column {name!r} held numbers in fit, so {loss}", AmissWarning, stacklevel=2)
        return table

    def _lost(self, name: str, words: pl.Series) -> Mask:
        """The new words that may be honest, such as "Free" or "90 kg". No number can stand for them."""
        entries, words = self._entries_of.get(name, {}).values(), words.alias("word")
        known = {value for entry in entries for cells in entry.cells for value in cells.values}
        lost = [word for word in words.drop_nulls().unique().sort() if word not in known and not means_no_number(word)]
        if not lost:
            return np.zeros(len(words), dtype=bool)
        message = f"column {name!r} holds {quoted(lost)}, which cannot be read like its training rows"
        warnings.warn(f"{message}; such cells are left blank", AmissWarning, stacklevel=2)
        return words.is_in(lost, nulls_equal=True).to_numpy()

    def _conformed(self, name: str, column: pl.Series) -> pl.Series:
        """A small batch often arrives in another type than the training rows: all blank, or with codes as numbers."""
        dtype = self.dtypes[name]
        if column.dtype == dtype:
            return column
        if not (column.fill_nan(None) if column.dtype.is_float() else column).count():
            return pl.Series([None] * len(column), dtype=dtype)
        was, now = (_KINDS.get(plain_of(one), "lists or other objects") for one in (dtype, column.dtype))
        if was == now:
            return column
        if (was, now) == ("text", "numbers") or (now == "text" and (was == "numbers" or name in self.reading.formats)):
            return column.cast(pl.String)
        raise AmissError(f"column {name!r} held {was} in fit, and now holds {now}")


def columns_of(table: Table) -> dict[str, pl.Series]:
    """The typed columns and word columns, by name."""
    frame = table.frame if isinstance(table.frame, pl.DataFrame) else table.frame.collect()
    return {column.name: column for column in frame.get_columns()}


def blanks_listed_values(entry: Entry) -> bool:
    return entry.action == "blank" and lists_values(entry)


def lists_values(entry: Entry) -> bool:
    """Whether an entry's cells are just a list of values, with no range and no condition."""
    return all(cells.values and cells == Cells(cells.column, cells.values) for cells in entry.cells)


def floats(column: pl.Series) -> NDArray[Any]:
    """A column of numbers as a float array, which may be read-only, with NaN for blanks. Float32 stays narrow."""
    return (column if column.dtype in (pl.Float64, pl.Float32) else column.cast(pl.Float64)).to_numpy()

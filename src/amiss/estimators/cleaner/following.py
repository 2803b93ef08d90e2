"""Carry out a fitted `Cleaner`'s entries on a batch, which is all that comes before fills and fences."""

from __future__ import annotations

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

from amiss.cells import Cells
from amiss.engines import open_typed
from amiss.engines.plain import Plain, plain_of
from amiss.errors import AmissError, AmissWarning
from amiss.estimators.cleaner.new_placeholders import means_no_number
from amiss.files import type_frame
from amiss.files.types.formats import named
from amiss.files.types.losses import TypingTrial
from amiss.plans import Entry, Plan
from amiss.plans.expressions import BoundPlan
from amiss.plans.typed_values import as_float32
from amiss.table import Reading, Table, word_column
from amiss.tally import Mask
from amiss.wording import quoted

_KINDS: Mapping[Plain | None, str] = {
    "integer": "numbers",
    "float": "numbers",
    "date": "dates",
    "datetime": "dates",
    "time": "times",
    "text": "text",
    "boolean": "true and false",
}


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
class Follower:
    """The entries of one table's columns, and how those were read.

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

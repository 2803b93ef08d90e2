"""The row sample as arrays, on the scales of the tallies."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from amiss.checks.subject import Subject
from amiss.files import nameless
from amiss.table import word_column
from amiss.tally import Floats, Ints, Mask, Value

# Related columns are usually kept together, and a bound keeps wide tables linear.
_NEAREST = 40


class Sample:
    """The row sample, encoded a column at a time as evidence is asked for."""

    def __init__(self, frame: pl.DataFrame, subjects: Sequence[Subject]) -> None:
        self.frame = frame
        self.subjects = list(subjects)
        self._present = set(frame.columns)
        self._position = {subject.name: position for position, subject in enumerate(subjects)}
        self._numbers: dict[str, Floats] = {}
        self._levels: dict[str, Ints] = {}

    @cached_property
    def hashes(self) -> NDArray[np.uint64]:
        """A number for each row that looks random, and does not depend on the order of the rows."""
        varied = sorted(self.subjects, key=lambda subject: (-subject.tally.distinct, subject.name))[:4]
        hashes = [self.column(subject.name).hash(seed).to_numpy() for seed, subject in enumerate(varied)]
        return np.asarray(np.bitwise_xor.reduce(hashes))

    @cached_property
    def flags(self) -> list[Subject]:
        return [subject for subject in self.subjects if subject.role == "flag"]

    def column(self, name: str) -> pl.Series:
        return nameless(self.frame[name])

    def subject(self, name: str) -> Subject:
        return self.subjects[self._position[name]]

    def near(self, subject: Subject) -> list[Subject]:
        """The columns around one, nearest first."""
        here = self._position[subject.name]
        start = max(min(here - _NEAREST // 2, len(self.subjects) - _NEAREST - 1), 0)
        around = [other for other in self.subjects[start : start + _NEAREST + 1] if other is not subject]
        return sorted(around, key=lambda other: abs(self._position[other.name] - here))

    def numbers(self, subject: Subject) -> Floats:
        """A column of numbers, dates or times on its tally's scale, with NaN for blanks and words."""
        if subject.name not in self._numbers:
            self._numbers[subject.name] = as_numbers(self.column(subject.name))
        return self._numbers[subject.name]

    def honest_numbers(self, subject: Subject) -> Floats:
        """`numbers`, with NaN for placeholders and infinities too."""
        numbers = self.numbers(subject)
        if len(subject.body) == len(subject.tally):
            return numbers
        return np.where(np.isin(numbers, np.setdiff1d(subject.tally.x, subject.body.x)), np.nan, numbers)

    def levels(self, subject: Subject) -> Ints:
        """Each row's entry in the column's tally; anything else gets the entry one past the end."""
        if subject.name not in self._levels:
            tally = subject.tally
            if tally.type == "text":
                codes = self.column(subject.name).cast(pl.Enum(tally.values.tolist()), strict=False).to_physical()
                self._levels[subject.name] = codes.cast(pl.Int64).fill_null(len(tally)).to_numpy()
            elif tally.values.dtype.kind == "i" and len(tally) and np.abs(tally.x[[0, -1]]).max() < len(self.frame):
                # For whole numbers close together, a table is far quicker than a search.
                entry_of = np.searchsorted(tally.values, np.arange(tally.values[0], tally.values[-1] + 2))
                offsets = np.fmin(self.numbers(subject) - tally.x[0], len(entry_of) - 1)
                self._levels[subject.name] = entry_of[offsets.astype(np.int64)]
            else:
                self._levels[subject.name] = np.searchsorted(tally.x, self.numbers(subject))
        return self._levels[subject.name]

    def holding(self, subject: Subject, values: Sequence[Value]) -> Mask:
        """The rows whose cell is one of these values or words."""
        rows = np.zeros(self.frame.height, dtype=bool)
        if texts := [value for value in values if isinstance(value, str)]:
            name = subject.name if subject.tally.type == "text" else word_column(subject.name)
            if name in self._present:
                rows |= self.column(name).is_in(texts).fill_null(False).to_numpy()
        if numbers := [subject.tally.encode(value) for value in values if not isinstance(value, str)]:
            rows |= np.isin(self.numbers(subject), numbers)
        return rows

    def filled(self, subject: Subject) -> Mask:
        """The rows that hold a value of the column's type, other than a placeholder."""
        return np.asarray(~np.isnan(self.honest_numbers(subject)))


def as_numbers(column: pl.Series) -> Floats:
    """A typed column on its tally's scale."""
    if column.dtype == pl.Datetime:
        column = column.dt.replace_time_zone(None).dt.cast_time_unit("us")
    numbers = column.to_physical().cast(pl.Float64).to_numpy()
    return numbers / 1000 if column.dtype == pl.Time else numbers

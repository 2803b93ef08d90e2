"""A typed frame's columns as arrays, each converted when it is first asked for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from amiss.engines.plain import as_numbers
from amiss.files import nameless
from amiss.stats.categories import MISSING
from amiss.tally import Floats, Ints, Mask, Value


class Columns:
    """The arrays are shared by all who ask, so nobody may write to them."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self.frame, self.height, self.types = frame, frame.height, dict(frame.schema)
        self._numbers: dict[str, Floats] = {}
        self._codes: dict[str, Ints] = {}

    def column(self, name: str) -> pl.Series:
        return nameless(self.frame.get_column(name))

    def value(self, name: str, row: int) -> Value:
        value: Value = self.frame.get_column(name).item(int(row))
        return value

    def numbers(self, name: str) -> Floats:
        """A column of numbers, dates or times on its tally's scale, with NaN for blanks and words."""
        if name not in self._numbers:
            self._numbers[name] = as_numbers(self.column(name))
        return self._numbers[name]

    def stack(self, names: Sequence[str], rows: Ints | slice = slice(None)) -> Floats:
        """These numeric columns as one array, in which an infinity counts as a blank."""
        numbers = np.array([self.numbers(name)[rows] for name in names], ndmin=2)
        numbers[np.isinf(numbers)] = np.nan
        return numbers

    def codes(self, name: str) -> Ints:
        """A code for each value that is the same in every frame and column, and `MISSING` for a blank."""
        if name not in self._codes:
            self._codes[name] = self._coded(name)
        return self._codes[name]

    def _coded(self, name: str) -> Ints:
        column = self.column(name)
        if column.dtype == pl.String:
            codes = _hashed(column)
            return np.where(column.is_null().to_numpy(), MISSING, codes) if column.has_nulls() else codes
        # A number's bits are its code, unless it has more digits than a float keeps.
        codes = ((numbers := self.numbers(name)) + 0.0).view(np.int64)
        if (vast := np.abs(numbers) >= 2**53).any():
            codes[vast] = _hashed(column)[vast]
        codes[np.isnan(numbers)] = MISSING
        return codes

    def taken(self, rows: Ints) -> Columns:
        """These rows alone."""
        part = Columns(self.frame[rows])
        part._numbers = {name: numbers[rows] for name, numbers in self._numbers.items()}
        return part

    def blanked(self, rows: Mapping[str, Mask]) -> Columns:
        """The same, with these rows of each column blank."""
        if not rows:
            return self
        blank = {name: self.column(name).scatter(np.flatnonzero(own), None).alias(name) for name, own in rows.items()}
        rest = Columns(pl.DataFrame([blank.get(column.name, column) for column in self.frame]))
        rest._numbers = {name: numbers for name, numbers in self._numbers.items() if name not in rows}
        return rest


def _hashed(column: pl.Series) -> Ints:
    return np.asarray(column.hash().to_numpy() >> 1).view(np.int64)

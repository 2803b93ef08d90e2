"""A raw frame as arrays of numbers and category codes, and the way back to its values."""

from __future__ import annotations

import warnings
from dataclasses import replace

import numpy as np
import polars as pl

from amiss.engines.plain import as_numbers, plain_frame, plain_of, plain_types, tally_type
from amiss.errors import AmissError, AmissWarning
from amiss.files import type_frame
from amiss.stats.categories import MISSING
from amiss.table import Reading
from amiss.tally import Floats, Ints, Mask, Tally, Type, Value
from amiss.threads import check_not_forked
from amiss.wording import quoted


def _numbered(frame: pl.DataFrame) -> pl.DataFrame:
    """Name the columns by position, since Polars reads some names as patterns."""
    frame = frame.clone()
    frame.columns = [str(place) for place in range(frame.width)]
    return frame


class Coding:
    """Turns a frame into an array of numbers and one of category codes, each of shape (columns, rows).

    Text is typed as a file's is, so "3.5" and "2024-01-31" are numbers. Columns go by position.

    Attributes
    ----------
    names
        The user's names for the columns that are coded, the numeric ones first.
    """

    def __init__(self, frame: pl.DataFrame) -> None:
        """Learn each column's type and levels."""
        sample = _numbered(frame)
        text = [key for key, dtype in sample.schema.items() if dtype == pl.String]
        self._reading = type_frame(sample.select(text)).reading if text else Reading()
        self._types: dict[str, Type] = {}
        self._levels: dict[str, pl.Series] = {}
        for key, column in self._typed(sample, text).items():
            # Nothing is known of a blank column: as a category without levels, it accepts any later value.
            if (kind := _type_of(column)) == "text" or not column.count():
                counts = column.cast(pl.String).drop_nulls().alias("level").value_counts()
                self._levels[key] = counts.sort(["count", "level"], descending=[True, False])["level"]
            else:
                self._types[key] = kind
        self._keys, names = [*self._types, *self._levels], frame.columns
        self.names = [names[int(key)] for key in self._keys]
        self.dates: Mask = np.array([kind in ("date", "datetime") for kind in self._types.values()], dtype=bool)
        # An array of such a table needs no coding.
        self.is_plain = list(self._types.values()).count("number") == frame.width
        if not self.names:
            raise AmissError("no column of X holds numbers, dates or text")
        if skipped := sorted(set(names) - set(self.names)):
            warnings.warn(f"skipped {quoted(skipped)}: lists and other objects are not scored", AmissWarning, 3)

    @classmethod
    def of_numbers(cls, width: int) -> Coding:
        """The coding of an array of numbers, which need not be looked at column by column."""
        coding = cls(pl.DataFrame({"x0": [0.0]}))
        coding._keys, coding.names = [str(place) for place in range(width)], [f"x{place}" for place in range(width)]
        coding._types, coding.dates = dict.fromkeys(coding._keys, "number"), np.zeros(width, dtype=bool)
        return coding

    def columns(self, frame: pl.DataFrame) -> list[pl.Series]:
        """The typed columns, in the order of `names`."""
        if not self.is_plain:
            check_not_forked()
        frame = _numbered(frame)
        typed = self._typed(
            frame, [key for key, dtype in frame.schema.items() if dtype == pl.String and key in self._types]
        )
        if opaque := [name for key, name in zip(self._keys, self.names, strict=True) if key not in typed]:
            raise AmissError(f"{quoted(opaque)} held plain values in fit, and now holds lists or other objects")
        return [typed[key] for key in self._keys]

    def encode(self, columns: list[pl.Series]) -> tuple[Floats, Ints]:
        """The numbers and the codes. Codes count up from the commonest level; an unseen level takes the next."""
        numbers = np.empty((len(self._types), len(columns[0])))
        codes = np.empty((len(self._levels), len(columns[0])), dtype=np.int64)
        for place, kind in enumerate(self._types.values()):
            numbers[place] = _numbers(columns[place], kind, self.names[place])
        for place, (column, levels) in enumerate(zip(columns[len(numbers) :], self._levels.values(), strict=True)):
            found = column.cast(pl.String).cast(pl.Enum(levels), strict=False).to_physical().cast(pl.Int64)
            codes[place] = np.where(column.is_null().to_numpy(), MISSING, found.fill_null(len(levels)).to_numpy())
        return numbers, codes

    def decode(self, column: int, number: float) -> Value:
        """The value that a number or code stands for."""
        key = self._keys[column]
        if key in self._levels:
            return str(self._levels[key][int(number)])
        if self._types[key] == "number":
            return float(number)
        return Tally.empty(self._types[key]).decode(round(number))

    def _typed(self, frame: pl.DataFrame, text: list[str]) -> dict[str, pl.Series]:
        if text:
            formats = {key: self._reading.formats[key] for key in text if key in self._reading.formats}
            typed = type_frame(frame.select(text), replace(self._reading, formats=formats)).frame.lazy().collect()
            frame = frame.with_columns(typed[key] for key in text if typed[key].dtype != pl.String)
        # Widening by arithmetic is exact, and much quicker than by spelling.
        frame = frame.cast({pl.Float32: pl.Float64}) if pl.Float32 in frame.dtypes else frame
        return plain_frame(frame, plain_types(frame)).to_dict()


def _type_of(column: pl.Series) -> Type:
    return tally_type(plain_of(column.dtype) or "float")


def _numbers(column: pl.Series, kind: Type, name: str) -> Floats:
    """A column on the scale of a tally of this type. Words count as missing."""
    found = _type_of(column)
    if found != kind and column.count():
        if {found, kind} == {"date", "datetime"}:
            column = column.cast(pl.Date if kind == "date" else pl.Datetime("us"))
        elif found != "text" and {found, kind} != {"number", "boolean"}:
            raise AmissError(f"column {name!r} held {kind}s in fit, and now holds {found}s")
    return as_numbers(column)

"""Raw frames as estimators take them: scikit-learn's checks of shape and names, then numbers and codes."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import issparse
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from amiss.engines import to_polars
from amiss.engines.plain import plain_frame, plain_of, plain_types, quoted
from amiss.errors import AmissError, AmissWarning
from amiss.files import type_frame
from amiss.rows.categories import MISSING
from amiss.table import Reading
from amiss.tally import Floats, Ints, Mask, Tally, Type, Value


def checked_frame(estimator: Any, X: Any, *, reset: bool) -> pl.DataFrame:
    """X as a Polars frame, whose columns are recorded on the estimator if `reset`, and checked otherwise."""
    if issparse(X):
        raise AmissError("sparse input is not supported; pass X.toarray()")
    try:
        if isinstance(X, list | tuple) and not (X and isinstance(X[0], dict)):
            X = np.array(X, dtype=object)
        if hasattr(X, "__array__") and not hasattr(X, "columns"):
            check_array(np.asarray(X), dtype=None, ensure_all_finite=False, estimator=estimator)
        frame = to_polars(X)
        named = X if hasattr(X, "shape") else np.asarray(X) if hasattr(X, "__array__") else frame
        validate_data(estimator, named, reset=reset, skip_check_array=True)
    except ValueError as error:
        raise AmissError(str(error)) from error
    if frame.is_empty():
        raise AmissError(f"X has {frame.height} rows and {frame.width} columns; at least one of each is needed")
    return frame


class Coding:
    """Turns a frame into an array of numbers and one of category codes, each of shape (columns, rows).

    Text is typed as a file's is, so "3.5" and "2024-01-31" are numbers. Columns go by position.
    """

    def __init__(self, frame: pl.DataFrame) -> None:
        self.names = frame.columns
        text = pl.DataFrame([column for column in frame if column.dtype == pl.String])
        self.reading = type_frame(text).reading if text.width else Reading()
        self.types: dict[str, Type] = {}
        self.levels: dict[str, pl.Series] = {}
        for column in self._typed(frame, text.columns):
            if (kind := _type_of(column)) == "text":
                counts = column.drop_nulls().alias("level").value_counts()
                self.levels[column.name] = counts.sort(["count", "level"], descending=[True, False])["level"]
            else:
                self.types[column.name] = kind
        self.order = [*self.types, *self.levels]
        if not self.order:
            raise AmissError("no column of X holds numbers, dates or text")
        if skipped := [name for name in self.names if name not in self.types and name not in self.levels]:
            warnings.warn(f"skipped {quoted(skipped)}: lists and other objects are not scored", AmissWarning, 3)

    @property
    def is_plain(self) -> bool:
        """Whether every column holds ordinary numbers, so that an array of them needs no coding."""
        return list(self.types.values()).count("number") == len(self.names)

    @property
    def dates(self) -> Mask:
        """Which of the numeric columns hold dates."""
        return np.array([kind in ("date", "datetime") for kind in self.types.values()], dtype=bool)

    def columns(self, frame: pl.DataFrame) -> list[pl.Series]:
        """The typed columns, numeric ones first."""
        frame = pl.DataFrame([column.alias(name) for column, name in zip(frame, self.names, strict=True)])
        text = [column.name for column in frame if column.dtype == pl.String and column.name in self.types]
        typed = {column.name: column for column in self._typed(frame, text)}
        if opaque := [name for name in self.order if name not in typed]:
            raise AmissError(f"{quoted(opaque)} held plain values in fit, and now holds lists or other objects")
        return [typed[name] for name in self.order]

    def encode(self, columns: list[pl.Series]) -> tuple[Floats, Ints]:
        """The numbers and the codes. Codes count up from the commonest level; an unseen level takes the next."""
        numbers = np.empty((len(self.types), len(columns[0])))
        codes = np.empty((len(self.levels), len(columns[0])), dtype=np.int64)
        for row, column in zip(numbers, columns, strict=False):
            row[:] = _numbers(column, self.types[column.name])
        for place, column in enumerate(columns[len(numbers) :]):
            levels = self.levels[column.name]
            found = column.cast(pl.String).cast(pl.Enum(levels), strict=False).to_physical().cast(pl.Int64)
            codes[place] = np.where(column.is_null().to_numpy(), MISSING, found.fill_null(len(levels)).to_numpy())
        return numbers, codes

    def decode(self, column: int, number: float) -> Value:
        """The value that a number or code stands for, to six digits."""
        name = self.order[column]
        if name in self.levels:
            return str(self.levels[name][int(number)])
        kind = self.types[name]
        if kind == "number":
            return float(f"{number:.6g}")
        return Tally(np.empty(0), np.empty(0, dtype=np.int64), kind).decode(round(number))

    def _typed(self, frame: pl.DataFrame, text: list[str]) -> pl.DataFrame:
        if text:
            formats = {name: self.reading.formats[name] for name in text if name in self.reading.formats}
            table = type_frame(pl.DataFrame([frame[name] for name in text]), replace(self.reading, formats=formats))
            typed = {column.name: column for column in table.frame.lazy().collect() if column.dtype != pl.String}
            frame = pl.DataFrame([typed.get(column.name, column) for column in frame])
        # Widening by arithmetic is exact, and much quicker than by spelling.
        frame = frame.cast({pl.Float32: pl.Float64}) if pl.Float32 in frame.dtypes else frame
        return plain_frame(frame, plain_types(frame))


def _type_of(column: pl.Series) -> Type:
    plain = plain_of(column.dtype)
    return "number" if plain == "integer" or plain == "float" or plain is None else plain


def _numbers(column: pl.Series, kind: Type) -> Floats:
    """A column on the scale of a tally of this type. Words count as missing."""
    found = _type_of(column)
    if found != kind and column.count():
        if {found, kind} == {"date", "datetime"}:
            column = column.cast(pl.Date if kind == "date" else pl.Datetime("us"))
        elif found != "text" and {found, kind} != {"number", "boolean"}:
            raise AmissError(f"column {column.name!r} held {kind}s in fit, and now holds {found}s")
    numbers = column.to_physical().cast(pl.Float64, strict=False).to_numpy()
    return numbers / 1000 if kind == "time" else numbers

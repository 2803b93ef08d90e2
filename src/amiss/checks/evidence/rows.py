"""The row sample as arrays, on the scales of the tallies, encoded as evidence is asked for."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import polars as pl

from amiss.checks.evidence.columns import Columns
from amiss.engines.plain import as_numbers
from amiss.files import nameless
from amiss.stats.scales import blocks, in_name_order
from amiss.table import word_column
from amiss.tally import Floats, Ints, Mask, Tally, Value

T = TypeVar("T")

_STUDIED = 1500  # rows enough to measure a correlation


class Rows(Columns):
    """The sample of a table's rows."""

    def __init__(self, frame: pl.DataFrame, tallies: Mapping[str, Tally]) -> None:
        super().__init__(frame)
        self.tallies = tallies
        self._entries: dict[str, Ints] = {}
        self._kept: dict[object, Any] = {}

    @cached_property
    def neighbourhoods(self) -> dict[str, tuple[str, ...]]:
        """For each column, the columns that it is compared with, itself among them."""
        names = in_name_order(self.tallies)
        runs = [tuple(names[place] for place in block) for block in blocks(len(names))]
        return {name: run for run in runs for name in run}

    @cached_property
    def studied(self) -> Ints:
        """Some rows that look random, and do not depend on the order of the rows or the columns."""
        if self.height <= 2 * _STUDIED:
            return np.arange(self.height)
        varied = sorted(self.tallies, key=lambda name: (-self.tallies[name].distinct, name))[:4]
        hashes = np.bitwise_xor.reduce([self.column(name).hash(seed).to_numpy() for seed, name in enumerate(varied)])
        return np.flatnonzero(hashes <= np.partition(hashes, _STUDIED)[_STUDIED])

    def kept(self, key: object, make: Callable[[], T]) -> T:
        """Another encoding of the rows, made when it is first asked for."""
        if key not in self._kept:
            self._kept[key] = make()
        encoding: T = self._kept[key]
        return encoding

    def entries(self, name: str) -> Ints:
        """Each row's entry in the column's tally; anything else gets the entry one past the end."""
        if name not in self._entries:
            tally = self.tallies[name]
            if tally.type == "text":
                codes = self.column(name).cast(pl.Enum(tally.values.tolist()), strict=False).to_physical()
                self._entries[name] = codes.cast(pl.Int64).fill_null(len(tally)).to_numpy()
            else:
                self._entries[name] = np.searchsorted(tally.x, self.numbers(name))
        return self._entries[name]

    def holding(self, name: str, values: Sequence[Value]) -> Mask:
        """The rows whose cell is one of these values or words."""
        tally, rows = self.tallies[name], np.zeros(self.height, dtype=bool)
        worded = name if tally.type == "text" else word_column(name)
        if (texts := [value for value in values if isinstance(value, str)]) and worded in self.types:
            rows |= self.column(worded).is_in(texts).fill_null(False).to_numpy()
        if numbers := [tally.encode(value) for value in values if not isinstance(value, str)]:
            rows |= np.isin(self.numbers(name), numbers)
        return rows


def numbers_in(frame: pl.DataFrame, name: str, ordinary: Tally, whole: Tally) -> Floats:
    """A column's cells, with NaN for those of the `whole` tally that are not `ordinary`."""
    x = as_numbers(nameless(frame[name]))
    return np.where(np.isin(x, np.setdiff1d(whole.x, ordinary.x)), np.nan, x) if len(ordinary) < len(whole) else x

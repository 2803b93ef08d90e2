"""All that a fitted `Cleaner` knows, and how it treats a batch."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from amiss.engines.plain import plain_of
from amiss.engines.write_back import Patch, Replaced
from amiss.estimators.cleaner.following import Followed, Follower, floats
from amiss.estimators.cleaner.new_placeholders import NewCodes, NewWords
from amiss.estimators.cleaner.tightening import capped_in_order
from amiss.files import spell
from amiss.tally import Mask, Value
from amiss.threads import each


class Indicator(NamedTuple):
    """An added column. It marks the cells of the entry at this position or, without one, the blanked extremes."""

    column: str
    suffix: str
    entry: int | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Cleaning(Follower):
    """The frozen treatment of one table's columns, which later batches must have in the same order.

    Attributes
    ----------
    outer_fences
        Where the fences stood before the target moved them in.
    """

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

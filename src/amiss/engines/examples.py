"""Gather the rows that findings list and show."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime
from itertools import islice
from typing import Any

import polars as pl

from amiss.engines.cohorts import Cohorts
from amiss.engines.plain import Plain, plain_series
from amiss.engines.source import Located
from amiss.files import nameless
from amiss.findings import LISTED, Example
from amiss.table import word_column
from amiss.tally import Ints, Value

EXAMPLES = 3

_LIMITS: Mapping[type[pl.DataType], tuple[Value, Value]] = {
    pl.Date: (date.min, date.max),
    pl.Datetime: (datetime.min, datetime.max),
}


class Finds:
    """The count, first rows and examples of several findings, gathered from one frame or from its batches in order.

    With a key, the first rows are those with the smallest keys, as they must be for an engine without row order.
    """

    def __init__(self, shown: Sequence[Sequence[str]], key: str | None) -> None:
        self._shown, self._key, self._offset = shown, key, 0
        self._counts, self._cohorts = [0] * len(shown), Cohorts(len(shown))
        # Each listed row's position or key, and its cells if it may become an example.
        self._listed: list[list[tuple[Any, dict[str, Value | None]]]] = [[] for _ in shown]

    @property
    def columns(self) -> list[str]:
        """The columns that it reads."""
        names = [name for names in self._shown for name in names]
        return list(dict.fromkeys(names if self._key is None else [*names, self._key]))

    def add(self, frame: pl.DataFrame, plains: Mapping[str, Plain], found: Sequence[Ints]) -> None:
        """Take in the next rows, and the positions among them of each finding's cells."""
        self._cohorts.add(frame.height, found)
        keys = None
        if self._key is not None:
            keys = plain_series(frame.get_column(self._key), plains[self._key])
        entering: dict[int, tuple[list[int], list[Any]]] = {}
        for number, rows in enumerate(found):
            self._counts[number] += len(rows)
            if len(rows) and keys is not None:
                keyed = pl.DataFrame({"key": keys.gather(rows), "row": rows}).drop_nulls()
                keyed = keyed.bottom_k(LISTED, by=["key", "row"]) if len(keyed) > LISTED else keyed
                keyed = keyed.sort("key", "row")
                entering[number] = keyed["row"].to_list(), python_values(keyed["key"])
            elif len(rows) and (room := LISTED - len(self._listed[number])):
                entering[number] = rows[:room].tolist(), (rows[:room] + self._offset).tolist()
        self._offset += frame.height

        asked: dict[str, list[int]] = {}
        for number, (positions, _) in entering.items():
            for name in filter(plains.__contains__, self._shown[number]):
                asked.setdefault(name, []).extend(positions[:EXAMPLES])
        cells = {name: _cells(frame, plains, name, positions) for name, positions in asked.items()}
        for number, (positions, labels) in entering.items():
            shown = [name for name in self._shown[number] if name in cells]
            examples = iter([{name: cells[name][row] for name in shown} for row in positions[:EXAMPLES]])
            listed = self._listed[number] + [(label, next(examples, {})) for label in labels]
            self._listed[number] = sorted(listed, key=lambda each: each[0])[:LISTED]

    def located(self, places: Callable[[Sequence[int]], Ints]) -> list[Located]:
        """The results. `places` turns positions into the numbers that people see."""
        labels = [label for listed in self._listed for label, _ in listed]
        seen = iter(places(labels).tolist() if labels and self._key is None else labels)
        results = []
        for count, listed, cohorts in zip(self._counts, self._listed, self._cohorts.counts, strict=True):
            where = tuple(islice(seen, len(listed)))
            examples = tuple(Example(place, cells) for place, (_, cells) in zip(where[:EXAMPLES], listed, strict=False))
            results.append(Located(count, tuple(label for label, _ in listed), where, examples, cohorts))
        return results


def python_values(column: pl.Series) -> list[Any]:
    if limits := _LIMITS.get(type(column.dtype)):  # Python has no year 0 or 10,000
        column = nameless(column).clip(*limits)
    return column.to_list()


def _cells(frame: pl.DataFrame, plains: Mapping[str, Plain], name: str, rows: list[int]) -> dict[int, Value | None]:
    """A column's cells in these rows, with words as typed."""
    positions = pl.Series(rows, dtype=pl.UInt32)
    cells = dict(zip(rows, python_values(plain_series(frame.get_column(name)[positions], plains[name])), strict=True))
    if word_column(name) in plains:
        words = frame.get_column(word_column(name))[positions]
        cells |= {row: word for row, word in zip(rows, words, strict=True) if word is not None}
    return cells

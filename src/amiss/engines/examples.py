"""Read rows of a plain frame as the values that findings show."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import date, datetime, time

import polars as pl

from amiss.findings import Example
from amiss.table import word_column
from amiss.tally import Value

EXAMPLES = 3
NO_KEY = "this table has no row order, so findings list no rows; name the column that identifies them with --key"

_LIMITS: Mapping[type[pl.DataType], tuple[Value, Value]] = {
    pl.Date: (date.min, date.max),
    pl.Datetime: (datetime.min, datetime.combine(date.max, time.max)),
}


def cells_at(frame: pl.DataFrame, name: str, rows: Sequence[int]) -> list[Value | None]:
    """These cells of a column, with words as typed."""
    column = frame.get_column(name).gather(rows)
    if limits := _LIMITS.get(type(column.dtype)):  # Python has no year 0 or 10,000
        column = column.clip(*limits)
    words = frame.get_column(word_column(name), default=None)
    if words is None:
        return column.to_list()
    return [value if word is None else word for value, word in zip(column, words.gather(rows), strict=True)]


def examples_at(
    frame: pl.DataFrame, wanted: Sequence[tuple[Sequence[int], Sequence[Value], Sequence[str]]]
) -> list[tuple[Example, ...]]:
    """For each triple of rows, their places and columns to show, the examples. Each column is read once."""
    asked: dict[str, list[int]] = {}
    for rows, _, names in wanted:
        for name in names:
            asked.setdefault(name, []).extend(rows[:EXAMPLES])
    present = set(frame.columns)
    cells = {
        name: dict(zip(rows, cells_at(frame, name, rows), strict=True))
        for name, rows in asked.items()
        if name in present
    }
    return [
        tuple(
            Example(place, {name: cells[name][row] for name in names if name in cells})
            for row, place in zip(rows[:EXAMPLES], places, strict=False)
        )
        for rows, places, names in wanted
    ]

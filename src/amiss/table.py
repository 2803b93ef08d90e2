"""A typed table, with what reading it revealed."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Reading:
    """How to read a file. None leaves a setting to be worked out.

    `header_row` is the line or sheet row as people count it, from 1; 0 means that there is no header.
    `formats` pins each column's type and spelling, so that a later batch reads the same way.
    """

    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header_row: int | None = None
    day_first: bool | None = None
    formats: Mapping[str, str] = field(default_factory=dict)


def word_column(column: str) -> str:
    """Name the text column that holds the words found among a column's numbers or dates."""
    return f"{column}\x1fword"


@dataclass(frozen=True, eq=False)
class Table:
    """Typed columns, and the way back to the user's own file.

    Attributes
    ----------
    frame
        The `columns`, and a `word_column` for each that holds words: the text as typed where a cell
        did not parse, null elsewhere. It is lazy for a file too large to hold.
    reading
        The settings that were used, given or worked out.
    notes
        What was guessed, set aside or left unsettled.
    unit, places
        What people call a position here, and the numbers they see for 0-based rows.
    """

    frame: pl.DataFrame | pl.LazyFrame
    columns: tuple[str, ...]
    name: str = "table"
    reading: Reading = field(default_factory=Reading)
    notes: tuple[str, ...] = ()
    unit: Literal["line", "sheet row", "row"] = "row"
    places: Callable[[Sequence[int]], list[int]] = list

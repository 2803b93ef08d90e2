"""A typed table, with what reading it revealed."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import field
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal, TypedDict, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from amiss.codebook import Codebook
from amiss.errors import AmissError, unknown
from amiss.immutable import immutable
from amiss.tally import Ints

if TYPE_CHECKING:
    import polars as pl

PolarsFrame = TypeVar("PolarsFrame", bound="pl.DataFrame | pl.LazyFrame")

SETTING_TYPES = {"sheet": str, "encoding": str, "separator": str, "decimal": str, "header_row": int, "day_first": bool}
# The settings that describe one copy of a file rather than its columns.
LAYOUT = ("encoding", "separator", "header_row")


class ReadingOptions(TypedDict, total=False):
    """The keywords of every function that takes a path."""

    sheet: str | int | None
    encoding: str | None
    separator: str | None
    decimal: str | None
    header_row: int | None
    day_first: bool | None
    formats: Mapping[str, str]


@immutable
class Reading:
    """How to read a file. None leaves a setting to be worked out.

    `header_row` is the line or sheet row as people count it, from 1; 0 means that there is no header.
    `formats` pins each column's type and spelling, so that a later batch reads the same way.
    `guessed` names the settings that were worked out rather than given.
    """

    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header_row: int | None = None
    day_first: bool | None = None
    formats: Mapping[str, str] = field(default_factory=dict)
    guessed: frozenset[str] = field(default=frozenset(), compare=False)

    @classmethod
    def of(cls, options: ReadingOptions) -> Reading:
        """Take a caller's keywords, each in the type in which a plan will keep it."""
        for name in options.keys() - ReadingOptions.__optional_keys__:
            raise unknown("option", name, ReadingOptions.__annotations__)
        formats = options.get("formats", {})
        if not (isinstance(formats, Mapping) and all(isinstance(each, str) for each in formats.values())):
            raise AmissError('formats takes the name of a format for each column, such as {"zip": "text"}')
        given: dict[str, Any] = dict(options)
        for name, kind in SETTING_TYPES.items():
            if isinstance(value := given.get(name), Integral) and name in ("sheet", "header_row", "day_first"):
                given[name] = kind(value)
            elif not isinstance(value, kind | None):
                raise AmissError(f"{name} takes {'an' if kind is int else 'a'} {kind.__name__}, not {value!r}")
        return cls(**given)


def stored_column(column: str) -> str:
    """Name the column that holds a column's cells as they were before they were typed."""
    return f"{column}\x1fstored"


def word_column(column: str) -> str:
    """Name the text column that holds the words found among a column's numbers or dates."""
    return f"{column}\x1fword"


def utc_column(column: str) -> str:
    """Name the companion of a column with a time zone. It holds the same moments in UTC, where no hour repeats."""
    return f"{column}\x1futc"


def with_companions(names: Iterable[str], present: Container[str] | None = None) -> list[str]:
    """These columns, and those for their words and moments in UTC: all that they may have, or those `present`."""
    parts = (part for name in names for part in (name, word_column(name), utc_column(name)))
    return [part for part in parts if present is None or part in present]


@immutable(eq=False)
class Stretch:
    """Consecutive rows of a table, typed and as stored."""

    frame: pl.DataFrame
    first_row: int


@immutable(eq=False)
class Edits:
    """What to change in a batch. Positions count from its first row.

    `cells` gives ascending positions and their new values for each column; `added` has new columns for all its rows.
    """

    cells: Mapping[str, tuple[Sequence[int] | pl.Series, pl.Series]] = field(default_factory=dict)
    dropped: Sequence[int] | pl.Series = ()
    added: pl.DataFrame | None = None


@immutable(eq=False)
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
    unsettled, dropped
        Those of the notes that an option could settle otherwise, and those about totals and footnotes.
    unit, places
        What people call a position here, and the numbers they see for 0-based rows.
    stored
        Gives `frame` with a `stored_column` for each column that was typed from something else.
    untyped
        The columns whose text is only how their file writes values, as all of a CSV file's are.
    cells
        Where each cell has a type of its own, as in a workbook, gives those of a column.
    arrow_schema
        That of a file whose types or metadata Polars would not write back.
    rewrite
        For a delimited file, gives its bytes again with only the edits made that a function asks for.
    codebooks
        The labels and missing codes of each column for which the file declares any.
    """

    frame: pl.DataFrame | pl.LazyFrame
    columns: tuple[str, ...]
    name: str = "table"
    reading: Reading = field(default_factory=Reading)
    notes: tuple[str, ...] = ()
    unit: Literal["line", "sheet row", "row"] = "row"
    places: Callable[[ArrayLike], Ints] = np.asarray
    unsettled: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()
    stored: Callable[[], pl.DataFrame | pl.LazyFrame] | None = None
    untyped: frozenset[str] = frozenset()
    cells: Callable[[str], list[Any]] | None = None
    arrow_schema: Any = None
    rewrite: Callable[[Callable[[Stretch], Edits]], Iterator[bytes]] | None = None
    codebooks: Mapping[str, Codebook] = field(default_factory=dict)

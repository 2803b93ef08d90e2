"""CSV and its relatives."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl

from amiss.errors import AmissError
from amiss.files.csv import records
from amiss.files.csv.body import DataRows
from amiss.files.csv.dialect import ONE_COLUMN, Dialect
from amiss.files.csv.rewrite import rewrite
from amiss.files.grid import typed_table
from amiss.files.layout.header import find_header
from amiss.files.stream import Lines, Stream, naming
from amiss.files.types.cell_shapes import nameless
from amiss.files.types.changed_spelling import may_follow
from amiss.files.types.columns import fill_in
from amiss.files.types.formats import BLANK, named
from amiss.table import Reading, Table

# Given a file's names and separator, the columns that its edits depend on; None for all, or if it is not rewritten.
Edited: TypeAlias = Callable[[Sequence[str], str], Sequence[str] | None]

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "none": ONE_COLUMN}
_SEP_LINE = re.compile(r'"?sep=(.)"?[\t,;]*\r?', re.IGNORECASE)


class Use(NamedTuple):
    """What a table is read for. See `load`."""

    stored: bool
    edited: Edited | None


class Delimited:
    """One delimited file, with its dialect and header found."""

    def __init__(self, stream: Stream, reading: Reading) -> None:
        self.lines = Lines(stream, reading.encoding)
        top, ended = records.first_lines(self.lines, reading.header_row or 0)
        separator = _separator(reading.separator)
        if top and (hint := _SEP_LINE.fullmatch(top[0])):
            top[0], separator = "", separator or hint[1]
        skipped = max((reading.header_row or 0) - 1, 0)
        self.dialect = Dialect.of("\n".join(top[skipped:]), separator)
        # Lines above a given header are not parsed, so that nothing in them can be in the way.
        titles = [records.Record(place, place, [line]) for place, line in enumerate(top[:skipped], 1)]
        first = records.parse(top[skipped:], skipped + 1, self.dialect)
        if (done := first[-1].end if first else skipped) < len(top) and (ended or len(first) < 2):
            raise records.unclosed(done + 1)
        self.header = find_header([*titles, *first], reading.header_row, reading.formats)
        self.body = DataRows(self.header, self._records, "line")

    def _records(self, line: int, width: int) -> Iterator[pl.DataFrame]:
        return records.frames(self.lines, line, self.dialect, width)


def load_one(stream: Stream, reading: Reading, use: Use, *, lazy: bool) -> Table:
    """Read one delimited file."""
    file = Delimited(stream, reading)
    header, separator = file.header, file.dialect.separator
    rewritable = not (file.dialect.gutters or file.dialect.escaped)  # or a changed cell could not be put in its place
    names: Sequence[str] = header.names
    batches = iter(file.body)
    edited = use.edited(names, separator) if use.edited and rewritable else None
    if edited and len(edited) < len(names):
        batches = chain([first := next(batches)], batches)
        names = edited if all(_stands_alone(first.get_column(name), reading) for name in edited) else names
    if len(names) < len(header.names):
        batches = (pl.DataFrame(list(map(batch.get_column, [*names, records.PLACE, records.END]))) for batch in batches)
    body = file.body if lazy else list(batches)
    table = typed_table(
        body.__iter__, names, header.unnamed, reading, separator=separator, lazy=lazy, stored=use.stored, wanted=edited
    )
    encoding = file.lines.encoding or "utf-8"
    reading = fill_in(
        table.reading,
        encoding=encoding,
        separator="none" if separator == ONE_COLUMN else separator,
        header_row=header.place,
    )
    guessed = "encoding" in reading.guessed and not encoding.startswith("utf")
    doubts = (f"read as {encoding} text, which nothing proves; --encoding names another",) * guessed
    notes, dropped = (*doubts, *file.body.notes(), *table.notes), tuple(file.body.dropped())
    table = replace(
        table, reading=reading, notes=notes, unsettled=(*doubts, *table.unsettled), unit="line", dropped=dropped
    )
    if not rewritable:
        return table
    return replace(table, rewrite=partial(rewrite, file.lines, file.dialect, header, body, table))


def _stands_alone(first: pl.Series, reading: Reading) -> bool:
    """Whether a column's first cells show that it reads the same whatever the other columns hold."""
    format = reading.formats.get(first.name, BLANK)
    return format != BLANK and not may_follow(named(format), nameless(first).head(1000))


def load_many(streams: Sequence[Stream], reading: Reading, use: Use, *, lazy: bool) -> Table:
    """Read delimited files with the same columns as one table."""
    files = {}
    for stream in streams:
        with naming(name := str(stream.path)):
            files[name] = Delimited(stream, reading)
    (first_name, first), *_ = files.items()
    for name, file in files.items():
        if odd := set(file.header.names) ^ set(first.header.names):
            raise AmissError(f"{name} and {first_name} have different columns, such as {min(odd)!r}")

    def batches() -> Iterator[pl.DataFrame]:
        for name, file in files.items():
            with naming(name):
                yield from (batch[[*first.header.names, records.PLACE]] for batch in file.body)

    header = first.header
    table = typed_table(
        batches, header.names, header.unnamed, reading, separator=first.dialect.separator, lazy=lazy, stored=use.stored
    )
    notes = [f"{name}: {note}" for name, file in files.items() for note in file.body.notes()]
    dropped = tuple(f"{name}: {note}" for name, file in files.items() for note in file.body.dropped())
    return replace(table, notes=(*notes, *table.notes), dropped=dropped, places=np.asarray)


def _separator(given: str | None) -> str | None:
    separator = _SEPARATORS.get(given.lower(), given) if given else None
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise AmissError(f"--separator takes one character, 'tab', 'space' or 'none', not {given!r}")
    return separator

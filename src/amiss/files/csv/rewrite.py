"""Write a delimited file again with some cells changed, and every other byte as it was."""

from __future__ import annotations

import codecs
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import chain, islice

import polars as pl

from amiss.errors import AmissError
from amiss.files.csv.blocks import Lines
from amiss.files.csv.body import Body
from amiss.files.csv.dialect import ONE_COLUMN, Dialect
from amiss.files.csv.records import END, PLACE
from amiss.files.types.columns import apply_formats, with_stored
from amiss.files.types.formats import spell
from amiss.table import Edits, Stretch, Table, word_column


def rewrite(
    lines: Lines, dialect: Dialect, body: Body, table: Table, edit: Callable[[Stretch], Edits]
) -> Iterator[bytes]:
    """The file's bytes, with the edits that `edit` gives for each batch of its rows."""
    encoding = lines.encoding or "utf-8"
    encoder = codecs.getincrementalencoder(encoding)()
    marked = lines.mark and not encoder.encode("")  # some codecs write their own mark
    encoder.reset()
    for index, text in enumerate(_texts(lines, _Editor(dialect, body, table), body, edit)):
        text = "\ufeff" * (marked and index == 0) + (text.replace("\n", "\r") if lines.carriage_returns else text)
        try:
            yield encoder.encode(text)
        except UnicodeEncodeError as error:
            raise AmissError(f"{text[error.start : error.end]!r} cannot be written in {encoding}") from None


def _texts(lines: Lines, editor: _Editor, body: Body, edit: Callable[[Stretch], Edits]) -> Iterator[str]:
    remaining = chain.from_iterable(re.findall(r"[^\n]*\n|[^\n]+", block.decode()) for block in lines)
    line, row = 1, 0
    for cells in filter(len, body):
        held = list(islice(remaining, cells[END][-1] + 1 - line))
        editor.change(held, line, cells, edit(editor.batch(cells, row)))
        yield "".join(held)
        line, row = line + len(held), row + cells.height
    yield "".join(remaining)


class _Editor:
    def __init__(self, dialect: Dialect, body: Body, table: Table) -> None:
        self._header, self._table = body.header, table
        self._separator = "," if dialect.separator == ONE_COLUMN else dialect.separator
        self._one_column, self._aligned = dialect.separator == ONE_COLUMN, dialect.separator == " "
        mark, padding = (" \t", "") if self._aligned else (re.escape(dialect.separator), " *" * dialect.padded)
        cell = rf'{padding}"[^"]*(?:""[^"]*)*"[^{mark}]*|[^{mark}]{"+" if self._aligned else "*"}'
        self._fields = re.compile(cell if self._aligned else rf"(?:^|(?<={mark}))(?:{cell})")
        self._positions = {name: position for position, name in enumerate(body.header.names)}
        present = set(table.frame.collect_schema())
        self._worded = {name for name in table.columns if word_column(name) in present}

    def batch(self, cells: pl.DataFrame, first_row: int) -> Stretch:
        text = with_stored(cells[list(self._table.columns)], self._table.columns)
        return Stretch(apply_formats(text, self._table.reading.formats, self._worded), first_row)

    def change(self, lines: list[str], first_line: int, cells: pl.DataFrame, edits: Edits) -> None:
        """Edit these lines in place. A record that changes moves whole into its first line."""
        starts, ends = (cells[PLACE] - first_line).to_list(), (cells[END] - first_line).to_list()
        changes: defaultdict[int, dict[int, str]] = defaultdict(dict)
        for name, (rows, values) in edits.cells.items():
            for row, text in zip(rows, self._spell(values, self._table.reading.formats[name]), strict=True):
                changes[row][self._positions[name]] = text
        added = edits.added if edits.added is not None and edits.added.width else None
        tails = self._tails(added) if added is not None else []

        def replace(start: int, end: int, new: dict[int, str], tail: str, width: int) -> None:
            lines[start : end + 1] = [
                self._record("".join(lines[start : end + 1]), new, tail, width),
                *[""] * (end - start),
            ]

        for row in range(cells.height) if tails else changes:
            replace(starts[row], ends[row], changes.get(row, {}), tails[row] if tails else "", len(self._positions))
        for record in self._header.records if added is not None and first_line == 1 else []:
            names = added.columns if record is self._header.naming[-1] else [""] * added.width  # type: ignore[union-attr]
            tail = "".join(self._separator + self._quoted(name) for name in names)
            replace(record.place - 1, record.end - 1, {}, tail, len(self._positions) - self._header.shifted)
        for row in edits.dropped:
            lines[starts[row] : ends[row] + 1] = [""] * (ends[row] + 1 - starts[row])

    def _record(self, record: str, new: dict[int, str], tail: str, width: int) -> str:
        text = record.rstrip("\r\n")
        ending = record[len(text) :]
        if self._one_column and tail and "," in text and not new and not text.startswith('"'):
            text = self._quoted(text)
        if new or '"' in text or text.count(self._separator) + 1 != width:
            spans = [match.span() for match in self._fields.finditer(text)]
            # Added columns need every row to be full, and no fuller.
            wanted = width if tail else max(len(spans), max(new, default=0) + 1)
            if wanted < len(spans):
                text = text[: spans[wanted - 1][1]]
            for _ in range(len(spans), wanted):
                text += self._separator
                spans.append((len(text), len(text)))
            for position in sorted(new, reverse=True):
                text = text[: spans[position][0]] + new[position] + text[spans[position][1] :]
        return text + tail + ending

    def _spell(self, values: pl.Series, format: str) -> list[str]:
        value = pl.col("value")
        plain = values.dtype in (pl.String, pl.Null) or (values.dtype.is_numeric() and format.startswith("date"))
        texts = values.to_frame("value").select(value.cast(pl.String) if plain else spell(value, format)).to_series()
        return list(map(self._quoted, texts.fill_null("")))

    def _tails(self, added: pl.DataFrame) -> list[str]:
        number = f"number 1234{self._table.reading.decimal or '.'}5"
        columns = [self._spell(column, number if column.dtype.is_float() else "text") for column in added]
        return [self._separator + self._separator.join(cells) for cells in zip(*columns, strict=True)]

    def _quoted(self, text: str) -> str:
        vanishes = not text and (self._aligned or len(self._positions) == 1)
        special = self._separator in text or '"' in text or "\n" in text or "\r" in text
        return '"' + text.replace('"', '""') + '"' if vanishes or special else text

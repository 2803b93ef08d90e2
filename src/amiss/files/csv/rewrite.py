"""Write a delimited file again with some cells changed, and every other byte as it was."""

from __future__ import annotations

import codecs
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import TypeAlias

import numpy as np
import polars as pl

from amiss.errors import AmissError
from amiss.files.csv.dialect import ONE_COLUMN, Dialect
from amiss.files.csv.records import END, PLACE, _standard_quotes
from amiss.files.layout.header import Header
from amiss.files.stream import Lines
from amiss.files.types.columns import apply_formats, with_stored
from amiss.files.types.formats import spell
from amiss.table import Edits, Stretch, Table, word_column
from amiss.tally import Ints

# The bytes from each start up to its end give way to new ones.
Splices: TypeAlias = tuple[Ints, Ints, list[bytes]]


def rewrite(
    lines: Lines,
    dialect: Dialect,
    header: Header,
    body: Iterable[pl.DataFrame],
    table: Table,
    edit: Callable[[Stretch], Edits],
) -> Iterator[bytes]:
    """The file's bytes, with the edits that `edit` gives for each batch of its rows."""
    encoding = lines.encoding or "utf-8"
    encoder = codecs.getincrementalencoder(encoding)()
    marked = lines.mark and not encoder.encode("")  # some codecs write their own mark
    encoder.reset()
    blocks = _edited(iter(lines), _Editor(dialect, header, table), body, edit)
    for block in chain([codecs.BOM_UTF8] * marked, blocks):
        block = block.replace(b"\n", b"\r") if lines.carriage_returns else block
        try:
            yield block if encoding == "utf-8" else encoder.encode(block.decode())
        except UnicodeEncodeError as error:
            raise AmissError(f"{error.object[error.start : error.end]!r} cannot be written in {encoding}") from None


def _edited(
    blocks: Iterator[bytes], editor: _Editor, body: Iterable[pl.DataFrame], edit: Callable[[Stretch], Edits]
) -> Iterator[bytes]:
    line, row, rest = 1, 0, b""
    for cells in filter(len, body):
        wanted, parts, ends = cells[END][-1] + 1 - line, [rest], [_line_ends(rest, 0)]
        while sum(map(len, ends)) < wanted and (block := next(blocks, b"")):
            ends.append(_line_ends(block, sum(map(len, parts))))
            parts.append(block)
        text = b"".join(parts)
        starts = np.concatenate([[0], *ends, [len(text)]])[: wanted + 1]  # the last line may lack its line feed
        yield _spliced(text, starts[-1], editor.splices(text, starts, line, cells, edit(editor.stretch(cells, row))))
        line, row, rest = line + wanted, row + cells.height, text[starts[-1] :]
    yield from chain([rest], blocks)


def _line_ends(block: bytes, offset: int) -> Ints:
    return np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n")) + (offset + 1)


def _spliced(text: bytes, length: int, splices: list[Splices]) -> bytes:
    starts, ends = (np.concatenate([each[side] for each in splices]).astype(np.int64) for side in (0, 1))
    new, order = list(chain.from_iterable(each[2] for each in splices)), np.argsort(starts, kind="stable")
    pieces = [b""] * (2 * len(new) + 1)
    kept = zip([0, *ends[order].tolist()], [*starts[order].tolist(), length], strict=True)
    pieces[::2] = [text[start:end] for start, end in kept]
    pieces[1::2] = map(new.__getitem__, order.tolist())
    return b"".join(pieces)


class _Editor:
    def __init__(self, dialect: Dialect, header: Header, table: Table) -> None:
        self._header, self._table = header, table
        self._separator = "," if dialect.separator == ONE_COLUMN else dialect.separator
        self._one_column, self._aligned = dialect.separator == ONE_COLUMN, dialect.separator == " "
        self._standard = dialect.standard and not self._one_column
        mark, padding = (" \t", "") if self._aligned else (re.escape(dialect.separator), " *" * dialect.padded)
        cell = rf'{padding}"[^"]*(?:""[^"]*)*"[^{mark}]*|[^{mark}]{"+" if self._aligned else "*"}'
        self._fields = re.compile(cell if self._aligned else rf"(?:^|(?<={mark}))(?:{cell})")
        self._positions = {name: position for position, name in enumerate(header.names)}

    def stretch(self, cells: pl.DataFrame, first_row: int) -> Stretch:
        table = self._table
        if isinstance(table.frame, pl.DataFrame) and table.stored:
            return Stretch(table.stored().lazy().slice(first_row, cells.height).collect(), first_row)
        present = set(table.frame.collect_schema())
        worded = {name for name in table.columns if word_column(name) in present}
        text = with_stored(cells[list(table.columns)], table.columns)
        return Stretch(apply_formats(text, table.reading.formats, worded), first_row)

    def splices(self, text: bytes, lines: Ints, first_line: int, cells: pl.DataFrame, edits: Edits) -> list[Splices]:
        """The edits to a text whose lines start at these offsets."""
        starts, ends = lines[cells[PLACE].to_numpy() - first_line], lines[cells[END].to_numpy() + 1 - first_line]
        data, width, dropped = np.frombuffer(text, np.uint8), len(self._positions), np.array(edits.dropped, dtype=int)
        found: list[Splices] = [(starts[dropped], ends[dropped], [b""] * len(dropped))]
        added = edits.added if edits.added is not None and edits.added.width else None
        if added is None and not any(len(rows) for rows, _ in edits.cells.values()):
            return found

        # Most rows have just the separators that they should, between which their cells lie.
        separators, kept = self._separators(data, starts[0], ends[-1]), np.ones(cells.height, dtype=bool)
        kept[dropped] = False
        first = np.searchsorted(separators, starts)
        regular = (np.searchsorted(separators, ends) - first == width - 1) & (len(separators) > 0)
        last = ends - (data[ends - 1] == ord("\n"))
        while (returns := (data[last - 1] == ord("\r")) & (last > starts)).any():
            last = last - returns
        odd: defaultdict[int, dict[int, str]] = defaultdict(dict)
        for name, (changed, values) in edits.cells.items():
            rows, at = np.array(changed, dtype=int), self._positions[name]
            new, easy = self._spell(values, self._table.reading.formats[name]), regular[rows] & kept[rows]
            left = separators[first[rows[easy]] + at - 1] + 1 if at else starts[rows[easy]]
            right = separators[first[rows[easy]] + at] if at < width - 1 else last[rows[easy]]
            found.append((left, right, new.filter(easy).cast(pl.Binary).to_list()))
            for row, cell in zip(rows[~easy].tolist(), new.filter(~easy), strict=True):
                odd[row][at] = cell
        tails = self._tails(added) if added is not None else None
        if tails is not None:
            easy = regular & kept
            found.append((last[easy], last[easy], tails.filter(easy).cast(pl.Binary).to_list()))

        rows = np.flatnonzero(kept & ~regular & (tails is not None or np.isin(np.arange(len(kept)), list(odd))))
        ending = tails[rows].to_list() if tails is not None else [""] * len(rows)
        records = zip(starts[rows].tolist(), ends[rows].tolist(), rows.tolist(), ending, strict=True)
        whole = [self._record(text[start:end], odd.get(row, {}), tail, width) for start, end, row, tail in records]
        found.append((starts[rows], ends[rows], whole))
        return found + (
            list(self._headings(text, lines, added.columns)) if added is not None and first_line == 1 else []
        )

    def _separators(self, data: np.ndarray, start: int, end: int) -> Ints:
        """Where the separators outside quotes are; none, if the quotes are too odd to tell."""
        rows, separator = np.append(data[start:end], np.uint8(ord("\n"))), ord(self._separator)
        if not self._standard or (quotes := _standard_quotes(rows, separator)) is None or len(quotes) % 2:
            return np.empty(0, dtype=np.int64)
        found = np.flatnonzero(rows == separator)
        return start + (found[np.searchsorted(quotes, found) % 2 == 0] if len(quotes) else found)

    def _headings(self, text: bytes, lines: Ints, added: list[str]) -> Iterator[Splices]:
        for record in self._header.records:
            names = pl.Series(added if record is self._header.naming[-1] else [""] * len(added))
            tail = "".join(self._separator + name for name in self._spell(names, "text"))
            start, end = lines[[record.place - 1]], lines[[record.end]]
            width = len(self._positions) - self._header.shifted
            yield start, end, [self._record(text[start[0] : end[0]], {}, tail, width)]

    def _record(self, record: bytes, new: dict[int, str], tail: str, width: int) -> bytes:
        text = record.rstrip(b"\r\n").decode()
        ending = record[len(record.rstrip(b"\r\n")) :]
        if self._one_column and tail and "," in text and not new and not text.startswith('"'):
            text = '"' + text.replace('"', '""') + '"'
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
        return (text + tail).encode() + ending

    def _spell(self, values: pl.Series, format: str) -> pl.Series:
        """New cells as they stand in the file, with quotes if they need them."""
        value = pl.col("value")
        plain = values.dtype in (pl.String, pl.Null) or (values.dtype.is_numeric() and format.startswith("date"))
        spelled = value.cast(pl.String) if plain else spell(value, format)
        texts = values.to_frame("value").select(spelled if values.count() else pl.repeat("", pl.len()))
        text = pl.first().fill_null("")
        vanishes = (text == "") & (self._aligned or len(self._positions) == 1)
        special = text.str.contains_any([self._separator, '"', "\n", "\r"])
        quoted = '"' + text.str.replace_all('"', '""', literal=True) + '"'
        return texts.select(pl.when(vanishes | special).then(quoted).otherwise(text)).to_series()

    def _tails(self, added: pl.DataFrame) -> pl.Series:
        number = f"number 1234{self._table.reading.decimal or '.'}5"
        columns = [self._spell(column, number if column.dtype.is_float() else "text") for column in added]
        return pl.select(pl.concat_str(pl.lit(""), *columns, separator=self._separator)).to_series()

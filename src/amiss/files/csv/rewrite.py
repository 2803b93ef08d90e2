"""Write a delimited file again with some cells changed, and every other byte as it was."""

from __future__ import annotations

import codecs
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from amiss.errors import AmissError
from amiss.files.csv.dialect import ONE_COLUMN, Dialect
from amiss.files.csv.records import END, PLACE, standard_quotes
from amiss.files.layout.header import Header
from amiss.files.stream import Lines
from amiss.files.types.columns import apply_formats, with_stored
from amiss.files.types.formats import spell
from amiss.table import Edits, Stretch, Table, word_column
from amiss.tally import Ints, Mask
from amiss.threads import ahead

Texts: TypeAlias = NDArray[np.object_]  # of bytes
# The bytes from each start up to its end give way to new ones.
Splices: TypeAlias = tuple[Ints, Ints, Texts]

_PASSAGE_CELLS = 250_000  # their bytes and offsets fit the processor's cache, which halves the time
_SHORT_BLOCK = 2**18


class _Passage(NamedTuple):
    """Some rows: the lines on which they start and end, which stay, and what is new in them.

    `cells` has rows and their new bytes by the position of their column. `tails` are the cells of the `added` columns.
    """

    places: Ints
    ends: Ints
    kept: Mask
    cells: dict[int, tuple[Ints, Texts]]
    added: list[str]
    tails: Texts

    def between(self, start: int, stop: int) -> _Passage:
        cells, part = {}, slice(start, stop)
        for at, (rows, new) in self.cells.items():
            within = slice(*np.searchsorted(rows, [start, stop]))
            cells[at] = rows[within] - start, new[within]
        return _Passage(self.places[part], self.ends[part], self.kept[part], cells, self.added, self.tails[part])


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
    editor = _Editor(dialect, header, table)
    blocks = _edited(lines.blocks(_SHORT_BLOCK), editor, chain.from_iterable(ahead(editor.passages(body, edit))))
    for block in chain([codecs.BOM_UTF8] * marked, blocks):
        block = block.replace(b"\n", b"\r") if lines.carriage_returns else block
        try:
            yield block if encoding == "utf-8" else encoder.encode(block.decode())
        except UnicodeEncodeError as error:
            raise AmissError(f"{error.object[error.start : error.end]!r} cannot be written in {encoding}") from None


def _edited(blocks: Iterator[bytes], editor: _Editor, passages: Iterable[_Passage]) -> Iterator[bytes]:
    line, rest = 1, b""
    for passage in passages:
        wanted, parts, ends = passage.ends[-1] + 1 - line, [rest], [_line_ends(rest, 0)]
        while sum(map(len, ends)) < wanted and (block := next(blocks, b"")):
            ends.append(_line_ends(block, sum(map(len, parts))))
            parts.append(block)
        text = b"".join(parts)
        starts = np.concatenate([[0], *ends, [len(text)]])[: wanted + 1]  # the last line may lack its line feed
        yield _spliced(text, starts[-1], editor.splices(text, starts, line, passage))
        line, rest = line + wanted, text[starts[-1] :]
    yield from chain([rest], blocks)


def _line_ends(block: bytes, offset: int) -> Ints:
    return np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n")) + (offset + 1)


def _first_separators(separators: Ints, starts: Ints, ends: Ints, due: int) -> tuple[Ints, Mask]:
    """Which of the separators is each row's first, and whether the row has as many as are due."""
    first = np.searchsorted(separators, starts[0]) + due * np.arange(len(starts))
    if due and first[-1] + due == len(separators):  # as when all rows do, which is quicker to confirm than to search
        regular = (separators[first] >= starts) & (separators[first + due - 1] < ends)
        if regular.all():
            return first, regular
    first = np.searchsorted(separators, starts)
    return first, (np.searchsorted(separators, ends) - first == due) & (len(separators) > 0)


def _spliced(text: bytes, length: int, splices: list[Splices]) -> bytes:
    starts, ends, new = (np.concatenate([each[part] for each in splices]) for part in range(3))
    order = np.argsort(starts, kind="stable")
    parts = [b""] * (2 * len(new) + 1)
    kept = zip([0, *ends[order].tolist()], [*starts[order].tolist(), length], strict=True)
    parts[::2], parts[1::2] = [text[start:end] for start, end in kept], new[order].tolist()
    return b"".join(parts)


def _encoded(texts: pl.Series | list[str]) -> Texts:
    return pl.Series(texts, dtype=pl.String).cast(pl.Binary).to_numpy()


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

    def passages(self, body: Iterable[pl.DataFrame], edit: Callable[[Stretch], Edits]) -> Iterator[list[_Passage]]:
        """The edits to each batch, spelled out and cut into passages."""
        row, step, formats = 0, max(_PASSAGE_CELLS // len(self._positions), 1), self._table.reading.formats
        for cells in filter(len, body):
            edits, kept = edit(self._stretch(cells, row)), np.ones(cells.height, dtype=bool)
            kept[np.array(edits.dropped, dtype=int)] = False
            new = {
                self._positions[name]: (np.array(rows, dtype=int), _encoded(self._spell(values, formats[name])))
                for name, (rows, values) in edits.cells.items()
                if len(rows)
            }
            added = edits.added if edits.added is not None else pl.DataFrame()
            tails = self._tails(added) if added.width else np.empty(0, dtype=object)
            whole = _Passage(cells[PLACE].to_numpy(), cells[END].to_numpy(), kept, new, added.columns, tails)
            yield [whole.between(start, start + step) for start in range(0, cells.height, step)]
            row += cells.height

    def _stretch(self, cells: pl.DataFrame, first_row: int) -> Stretch:
        table = self._table
        if isinstance(table.frame, pl.DataFrame) and table.stored:
            return Stretch(table.stored().lazy().slice(first_row, cells.height).collect(), first_row)
        present = set(table.frame.collect_schema())
        worded = {name for name in table.columns if word_column(name) in present}
        text = with_stored(cells[list(table.columns)], table.columns)
        return Stretch(apply_formats(text, table.reading.formats, worded), first_row)

    def splices(self, text: bytes, lines: Ints, first_line: int, passage: _Passage) -> list[Splices]:
        """The edits to a text whose lines start at these offsets."""
        starts, ends, kept = lines[passage.places - first_line], lines[passage.ends + 1 - first_line], passage.kept
        found: list[Splices] = [(starts[~kept], ends[~kept], np.full((~kept).sum(), b"", dtype=object))]
        if passage.added and first_line == 1:
            found += self._headings(text, lines, passage.added)
        touched = np.full(len(kept), bool(passage.added))
        for rows, _ in passage.cells.values():
            touched[rows] = True
        if not touched.any():
            return found

        # Most rows have just the separators that they should, between which their cells lie.
        data, width = np.frombuffer(text, np.uint8), len(self._positions)
        separators = self._separators(text, starts[0], ends[-1])
        first, regular = _first_separators(separators, starts, ends, width - 1)
        regular &= kept
        last = ends - (data[ends - 1] == ord("\n"))
        while (returns := (data[last - 1] == ord("\r")) & (last > starts)).any():
            last = last - returns
        odd: defaultdict[int, dict[int, str]] = defaultdict(dict)
        for at, (rows, new) in passage.cells.items():
            easy = regular[rows]
            left = separators[first[rows[easy]] + at - 1] + 1 if at else starts[rows[easy]]
            right = separators[first[rows[easy]] + at] if at < width - 1 else last[rows[easy]]
            found.append((left, right, new[easy]))
            for row, cell in zip(rows[~easy].tolist(), new[~easy], strict=True):
                odd[row][at] = cell.decode()
        if passage.added:
            found.append((last[regular], last[regular], passage.tails[regular]))

        rows = np.flatnonzero(kept & touched & ~regular)
        tails = map(bytes.decode, passage.tails[rows]) if passage.added else [""] * len(rows)
        records = zip(starts[rows].tolist(), ends[rows].tolist(), rows.tolist(), tails, strict=True)
        whole = [self._record(text[start:end], odd.get(row, {}), tail, width) for start, end, row, tail in records]
        return [*found, (starts[rows], ends[rows], _encoded(whole))]

    def _separators(self, text: bytes, start: int, end: int) -> Ints:
        """Where the separators outside the quotes of these rows are; none, if the quotes are too odd to tell."""
        data, separator, none = np.frombuffer(text, np.uint8, end), ord(self._separator), np.empty(0, dtype=np.int64)
        if not self._standard:
            return none
        found = np.flatnonzero(data == separator)
        if text.find(b'"', start, end) < 0:
            return found
        quotes = standard_quotes(np.append(data[start:], np.uint8(ord("\n"))), separator)
        return none if quotes is None or len(quotes) % 2 else found[np.searchsorted(quotes + start, found) % 2 == 0]

    def _headings(self, text: bytes, lines: Ints, added: list[str]) -> Iterator[Splices]:
        for record in self._header.records:
            names = pl.Series(added if record is self._header.naming[-1] else [""] * len(added))
            tail = "".join(self._separator + name for name in self._spell(names, "text"))
            start, end = lines[[record.place - 1]], lines[[record.end]]
            width = len(self._positions) - self._header.shifted
            yield start, end, _encoded([self._record(text[start[0] : end[0]], {}, tail, width)])

    def _record(self, record: bytes, new: dict[int, str], tail: str, width: int) -> str:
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
        return text + tail + ending.decode()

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

    def _tails(self, added: pl.DataFrame) -> Texts:
        number = f"number 1234{self._table.reading.decimal or '.'}5"
        columns = [self._spell(column, number if column.dtype.is_float() else "text") for column in added]
        return _encoded(pl.select(pl.concat_str(pl.lit(""), *columns, separator=self._separator)).to_series())

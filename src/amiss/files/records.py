"""Cut delimited text into records and cells, keeping count of lines."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from amiss.errors import AmissError
from amiss.files.dialect import Dialect
from amiss.files.stream import LARGEST_CELL

MOST_COLUMNS = 20_000
# Beside its cells, a frame of records has the lines on which each starts and ends, how many fields it had,
# and how many of those that did not fit held something.
PLACE, END, FIELDS, EXTRA = BOOKKEEPING = ("\x1fplace", "\x1fend", "\x1ffields", "\x1fextra")

_KEPT_AS_TEXT = re.compile(
    r'''(?<![^,;\t|])(?:="(\d[\d.-]*)"|"=""(\d[\d.-]*)""")'''
)  # ="007" keeps Excel from making it 7
_LINE_FEED, _RETURN, _QUOTE = b'\n\r"'


class Record(NamedTuple):
    place: int
    end: int
    cells: list[str]


def parse(lines: Sequence[str], first_line: int, dialect: Dialect) -> Iterator[Record]:
    """The records in these lines, read forgivingly. One whose quote is still open at the end is left out."""
    if any('="' in line for line in lines):
        lines = [_KEPT_AS_TEXT.sub(r'"\1\2"', line) for line in lines]
    if dialect.separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    lines = [line.rstrip("\r").replace("\r", " ") + "\n" for line in lines]
    csv.field_size_limit(max(csv.field_size_limit(), LARGEST_CELL))
    skip = dialect.padded or dialect.separator == " "
    done = 0
    while done < len(lines):
        start, remaining = done, map(lines.__getitem__, range(done, len(lines)))
        reader = csv.reader(remaining, delimiter=dialect.separator, skipinitialspace=skip, strict=True)
        try:
            for cells in reader:
                yield Record(first_line + done, first_line + start + reader.line_num - 1, cells)
                done = start + reader.line_num
        except csv.Error as error:
            if "end of data" in str(error):
                return
            if "field limit" in str(error):
                raise _too_large(first_line + done) from None
            # Text after a closing quote is harmless, unless the quote that it closes swallowed other lines.
            cells = next(csv.reader([lines[done]], delimiter=dialect.separator, skipinitialspace=skip))
            if cells[-1].endswith("\n"):
                raise unclosed(first_line + done) from None
            yield Record(first_line + done, first_line + done, cells)
            done += 1


def unclosed(line: int) -> AmissError:
    return AmissError(f"line {line} opens a quote that is not closed")


def _too_large(line: int) -> AmissError:
    return AmissError(f"line {line} has a cell past the limit of 16 MB, or opens a quote that is not closed")


def check_width(columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise AmissError(f"it has {columns:,} columns, and the limit is {MOST_COLUMNS:,}")


def frames(blocks: Iterable[bytes], first_line: int, dialect: Dialect, width: int) -> Iterator[pl.DataFrame]:
    """The records from a line on, as `width` text columns and the bookkeeping. Blank lines are records too."""
    schema = {str(index): pl.String for index in range(width)}
    line, rest = first_line, b""
    for block in _from_line(blocks, first_line):
        block = rest + block + b"\n" * (not block.endswith(b"\n"))
        frame, rest = _quickly(block, line, dialect, schema) or _forgivingly(block, line, dialect, schema)
        if frame.height:
            line = frame[END][-1] + 1
            yield frame
        if len(rest) > 4 * LARGEST_CELL:
            raise _too_large(line)
    if rest:
        raise unclosed(line)


def _from_line(blocks: Iterable[bytes], line: int) -> Iterator[bytes]:
    for block in blocks:
        if line > 1:
            *skipped, block = block.split(b"\n", line - 1)
            line -= len(skipped)
        if block and line <= 1:
            yield block


def _quickly(
    block: bytes, line: int, dialect: Dialect, schema: dict[str, type[pl.String]]
) -> tuple[pl.DataFrame, bytes] | None:
    """Have Polars read the block, if every quote is where the standard puts it. Also gives the unfinished record."""
    if dialect.padded or dialect.separator == " " or not dialect.separator.isascii():
        return None
    data, separator = np.frombuffer(block, np.uint8), ord(dialect.separator)
    feeds = np.flatnonzero(data == _LINE_FEED)
    quotes, last_lines = feeds[:0], np.arange(len(feeds))
    if b'"' in block:
        quotes = np.flatnonzero(data == _QUOTE)
        may_adjoin = np.zeros(256, dtype=bool)
        may_adjoin[[separator, _LINE_FEED, _RETURN, _QUOTE]] = True
        if not (may_adjoin[data[quotes[::2] - 1]].all() and may_adjoin[data[quotes[1::2] + 1]].all()):
            return None
        if (data[quotes[1::2] - 1] == ord("=")).any() and b'"=""' in block:
            return None
        last_lines = np.flatnonzero(np.searchsorted(quotes, feeds) % 2 == 0)
    ends = feeds[last_lines]
    if not len(ends) or np.diff(ends, prepend=0).max() > LARGEST_CELL:
        return None
    try:
        frame = pl.read_csv(
            block[: ends[-1] + 1],
            has_header=False,
            separator=dialect.separator,
            schema=schema,
            missing_columns="insert",
        )
    except (pl.exceptions.PolarsError, OSError):  # most often a record with too many fields
        return None
    if frame.height != len(ends):
        return None
    fields = np.full(len(ends), len(schema))
    if frame.to_series(-1).has_nulls():  # Polars pads a short record without a word
        separators = np.flatnonzero(data == separator)
        quoted = np.diff(np.searchsorted(separators, quotes[: len(quotes) // 2 * 2]).reshape(-1, 2)).ravel()
        quoted_before = np.concatenate([[0], np.cumsum(quoted)])[np.searchsorted(quotes, ends) // 2]
        fields = np.diff(np.searchsorted(separators, ends) - quoted_before, prepend=0) + 1
    places = np.concatenate([[0], last_lines[:-1] + 1]) + line
    bookkeeping = map(pl.Series, BOOKKEEPING, (places, last_lines + line, fields, np.zeros_like(fields)))
    return frame.hstack(list(bookkeeping)), block[ends[-1] + 1 :]


def _forgivingly(
    block: bytes, line: int, dialect: Dialect, schema: dict[str, type[pl.String]]
) -> tuple[pl.DataFrame, bytes]:
    lines = block.decode().split("\n")[:-1]
    width, rows = len(schema), []
    for place, end, cells in parse(lines, line, dialect):
        fields, extra = len(cells), [cell for cell in cells[width:] if cell.strip(" ,;")]
        if extra:  # keep it whole, in case it proves a footnote
            cells[width - 1] = dialect.separator.join([cells[width - 1], *extra])
        padding = [None] * (width - fields)
        rows.append([*(cell or None for cell in cells[:width]), *padding, place, end, fields, len(extra)])
    frame = pl.DataFrame(rows, {**schema, **dict.fromkeys(BOOKKEEPING, pl.Int64)}, orient="row")
    done = frame[END][-1] + 1 - line if rows else 0
    return frame, "".join(f"{each}\n" for each in lines[done:]).encode()

"""Cut delimited text into records and cells, keeping count of lines."""

from __future__ import annotations

import csv
import io
import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import count
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from amiss.errors import AmissError
from amiss.files.csv.dialect import Dialect, leaves_quote_open
from amiss.files.stream import LARGEST_CELL, check_width, decoded
from amiss.tally import Ints
from amiss.threads import ahead

Schema: TypeAlias = dict[str, type[pl.String]]
Bytes: TypeAlias = NDArray[np.uint8]

# Beside its cells, a frame of records has the lines on which each starts and ends, how many fields it had,
# and how many of those that did not fit held something.
PLACE, END, FIELDS, EXTRA = BOOKKEEPING = ("\x1fplace", "\x1fend", "\x1ffields", "\x1fextra")

_FIRST_RECORDS, _FEWEST_RECORDS, _FIRST_BYTES, _MOST_COMMENTS = 400, 12, 2**17, 5000
# ="007" keeps Excel from making it 7.
_KEPT_AS_TEXT = re.compile(r'''(?<![^,;\t|])(?:="(\d[\d.-]*)"|"=""(\d[\d.-]*)""")''')
_SHORT = 10_000  # columns of fewer rows cost more by the chunk than by the cell
_LINE_FEED, _RETURN, _QUOTE = b'\n\r"'
_LIMIT_LOCK = threading.Lock()


class Record(NamedTuple):
    place: int
    end: int
    cells: list[str]


def parse(lines: Sequence[str], first_line: int, dialect: Dialect) -> list[Record]:
    """The records in these lines, read forgivingly. One whose quote is still open at the end is left out."""
    with _LIMIT_LOCK:  # the csv module has one limit on a cell for the whole process, so it is raised only for a while
        csv.field_size_limit(max(usual := csv.field_size_limit(), LARGEST_CELL))
        try:
            return list(_records(lines, first_line, dialect))
        finally:
            csv.field_size_limit(usual)


def _records(lines: Sequence[str], first_line: int, dialect: Dialect) -> Iterator[Record]:
    if dialect.separator != " " and not any('"' in line for line in lines):  # spares making millions of cells
        check_width(max((line.count(dialect.separator) + 1 for line in lines), default=0))
    if dialect.gutters:
        yield from (Record(place, place, dialect.cut(line)) for place, line in enumerate(lines, first_line))
        return
    if dialect.escaped:
        lines = [re.sub(r'\\([\\"])', lambda match: match[1].replace('"', '""'), line) for line in lines]
    if any('="' in line for line in lines):
        lines = [_KEPT_AS_TEXT.sub(r'"\1\2"', line) for line in lines]
    if dialect.separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    lines = [line.rstrip("\r").replace("\r", " ") + "\n" for line in lines]
    read = partial(csv.reader, delimiter=dialect.separator, skipinitialspace=dialect.padded or dialect.separator == " ")
    done = 0
    while done < len(lines):
        start, reader = done, read(map(lines.__getitem__, count(done)), strict=True)
        try:
            for cells in reader:
                yield Record(first_line + done, first_line + start + reader.line_num - 1, cells)
                done = start + reader.line_num
        except IndexError:  # it asked for a line past the last
            return
        except csv.Error:
            if sum(map(len, lines[done : start + reader.line_num])) > LARGEST_CELL:
                raise _too_large(first_line + done) from None
            # Text after a closing quote is harmless, unless the quote that it closes swallowed other lines.
            if (cells := next(read([lines[done]])))[-1].endswith("\n"):
                raise unclosed(first_line + done) from None
            yield Record(first_line + done, first_line + done, cells)
            done += 1


def first_lines(blocks: Iterable[bytes], skipped: int) -> tuple[list[str], bool]:
    """The lines of the first records, and whether they are all. Skipped lines and opening comments are extra."""
    top: list[str] = []
    records = size = 0
    opened = None  # the size at which a quoted cell began that has not ended yet
    for line in (line for block in blocks for line in io.BytesIO(block)):
        enough = records >= _FIRST_RECORDS or (size > _FIRST_BYTES and records >= _FEWEST_RECORDS)
        if enough if opened is None else size - opened > 2 * LARGEST_CELL:
            return top, False
        skipped += len(top) == skipped and line.startswith(b"#") and skipped < _MOST_COMMENTS
        top.append(decoded(line.removesuffix(b"\n"), len(top) + 1))
        if len(top) > skipped:
            if b'"' in line:
                opened = (opened or size) if leaves_quote_open('"' * (opened is not None) + top[-1]) else None
            records, size = records + (opened is None), size + len(line)
    return top, True


def unclosed(line: int) -> AmissError:
    return AmissError(f"line {line} opens a quote that is not closed")


def _too_large(line: int) -> AmissError:
    return AmissError(f"line {line} has a cell past the limit of 16 MB, or opens a quote that is not closed")


def frames(blocks: Iterable[bytes], first_line: int, dialect: Dialect, width: int) -> Iterator[pl.DataFrame]:
    """The records from a line on, as `width` text columns and the bookkeeping. Blank lines are records too."""
    schema = {str(index): pl.String for index in range(width)}
    line, rest = first_line, b""
    for block in ahead(_from_line(blocks, first_line)):
        block = rest + block + b"\n" * (not block.endswith(b"\n"))
        if rest and b'"' not in block[len(rest) :]:  # still inside the same cell
            if len(rest := block) - block.rfind(b'"') > LARGEST_CELL:
                raise _too_large(line)
            continue
        frame, rest = _quickly(block, line, dialect, schema) or _forgivingly(block, line, dialect, schema)
        if frame.height:
            line = frame[END][-1] + 1
            yield frame
        if len(rest) > 4 * LARGEST_CELL:
            raise _too_large(line)
    if rest:
        raise unclosed(line)


def numbered(cells: pl.DataFrame, first_line: int) -> pl.DataFrame:
    """Add the bookkeeping of records that take a line each and are all full."""
    places = pl.int_range(first_line, first_line + cells.height, eager=True)
    constants = (pl.Series([each], dtype=pl.Int32).new_from_index(0, cells.height) for each in (cells.width, 0))
    return cells.hstack(
        [column.alias(name) for name, column in zip(BOOKKEEPING, (places, places, *constants), strict=True)]
    )


def _from_line(blocks: Iterable[bytes], line: int) -> Iterator[bytes]:
    for block in blocks:
        if line > 1:
            *skipped, block = block.split(b"\n", line - 1)
            line -= len(skipped)
        if block and line <= 1:
            yield block


def _quickly(block: bytes, line: int, dialect: Dialect, schema: Schema) -> tuple[pl.DataFrame, bytes] | None:
    """Have Polars read the block, where it can be trusted to. Also gives the record that is still unfinished."""
    separator, quoted = dialect.separator, b'"' in block
    if not dialect.standard or len(block) > LARGEST_CELL:
        return None
    if quoted and b"=" in block and re.search(rb'=""?\d', block):
        return None
    data, rest = np.frombuffer(block, np.uint8), b""
    frame = _read(block, separator, schema)
    if frame is not None and (not quoted or frame.height == np.count_nonzero(data == _LINE_FEED)):
        frame = numbered(frame, line)
    elif quoted and (last_lines := _last_lines(data, ord(separator))) is not None:
        end = np.flatnonzero(data == _LINE_FEED)[last_lines[-1]] + 1
        data, rest = data[:end], block[end:]
        frame = _read(block[:end], separator, schema) if rest else frame
        if frame is None or frame.height != len(last_lines):
            return None
        places = np.concatenate([[0], last_lines[:-1] + 1])
        frame = numbered(frame, line).with_columns(pl.Series(PLACE, places + line), pl.Series(END, last_lines + line))
    else:
        return None
    if frame.to_series(len(schema) - 1).has_nulls():  # Polars pads a short record without a word
        frame = _with_fields(frame, data, line, ord(separator), len(schema))
    return None if frame is None else (frame, rest)


def _read(block: bytes, separator: str, schema: Schema) -> pl.DataFrame | None:
    try:
        frame = pl.read_csv(block, has_header=False, separator=separator, schema=schema, missing_columns="insert")
    except (pl.exceptions.PolarsError, OSError):  # most often a record with too many fields
        return None
    return frame.rechunk() if frame.height < _SHORT else frame


def standard_quotes(data: Bytes, separator: int) -> Ints | None:
    """Where the quotes are, if each opens or closes a cell or is doubled."""
    quotes, may_adjoin = np.flatnonzero(data == _QUOTE), np.zeros(256, dtype=bool)
    may_adjoin[[separator, _LINE_FEED, _RETURN, _QUOTE]] = True
    return quotes if may_adjoin[data[quotes[::2] - 1]].all() and may_adjoin[data[quotes[1::2] + 1]].all() else None


def _last_lines(data: Bytes, separator: int) -> Ints | None:
    """The 0-based lines on which records end."""
    if (quotes := standard_quotes(data, separator)) is None:
        return None
    lines = np.flatnonzero(np.searchsorted(quotes, np.flatnonzero(data == _LINE_FEED)) % 2 == 0)
    return lines if len(lines) else None


def _with_fields(frame: pl.DataFrame, data: Bytes, line: int, separator: int, width: int) -> pl.DataFrame | None:
    """Count each record's fields, as one more than its separators outside quotes."""
    if (quotes := standard_quotes(data, separator)) is None:
        return None
    if not len(quotes) and np.count_nonzero(data == separator) == frame.height * (width - 1):
        return frame
    separators, ends = (
        np.flatnonzero(data == separator),
        np.flatnonzero(data == _LINE_FEED)[frame[END].to_numpy() - line],
    )
    inside = np.diff(np.searchsorted(separators, quotes[: len(quotes) // 2 * 2]).reshape(-1, 2)).ravel()
    before = (
        np.searchsorted(separators, ends) - np.concatenate([[0], np.cumsum(inside)])[np.searchsorted(quotes, ends) // 2]
    )
    return frame.with_columns(pl.Series(FIELDS, np.diff(before, prepend=0) + 1, dtype=pl.Int32))


def _forgivingly(block: bytes, line: int, dialect: Dialect, schema: Schema) -> tuple[pl.DataFrame, bytes]:
    lines = decoded(block, line).split("\n")[:-1]
    width, rows = len(schema), []
    for place, end, cells in parse(lines, line, dialect):
        fields, extra = len(cells), [cell for cell in cells[width:] if cell.strip(" ,;")]
        if extra:  # keep it whole, in case it proves a footnote
            cells[width - 1] = dialect.separator.join([cells[width - 1], *extra])
        padding = [None] * (width - fields)
        rows.append([*(cell or None for cell in cells[:width]), *padding, place, end, fields, len(extra)])
    frame = pl.DataFrame(
        rows, {**schema, PLACE: pl.Int64, END: pl.Int64, FIELDS: pl.Int32, EXTRA: pl.Int32}, orient="row"
    )
    done = frame[END][-1] + 1 - line if rows else 0
    return frame, "".join(f"{each}\n" for each in lines[done:]).encode()

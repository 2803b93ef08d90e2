"""Excel and OpenDocument workbooks."""

from __future__ import annotations

import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import time, timedelta
from functools import partial
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from amiss.errors import AmissError, unknown
from amiss.files.csv.body import DataRows
from amiss.files.csv.records import Record, numbered
from amiss.files.grid import typed_table
from amiss.files.layout.header import find_header
from amiss.files.stream import LARGEST_CELL, check_unpacking
from amiss.files.types.columns import fill_in
from amiss.table import Reading, Table
from amiss.threads import each
from amiss.wording import quoted

Objects: TypeAlias = NDArray[np.object_]

_TOP_CELLS = 12_000
_MOST_EMPTY_CELLS = 10_000_000
_SHEET = re.compile(r"sheets/[^/]+\.xml$|^content\.xml$")
_NO_CELLS = np.empty((0, 0), dtype=object)
_FLOAT = np.array(float, dtype=object)


def load_workbook(data: bytes, reading: Reading) -> Table:
    """Read the sheet that `reading` names, or else the one that holds the most."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(_prepared(data) if data.startswith(b"PK") else data))
        # Each batch of a plan may name its only sheet afresh, for its month or its maker.
        if reading.formats and len(book.sheet_names) == 1:
            reading = replace(reading, sheet=None)
        name, sheet = _choose(book, reading.sheet)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        reason = str(error).splitlines()[0] if str(error) else "cut short"
        raise AmissError(f"it is not a workbook, or is corrupt or locked ({reason})") from None
    kinds = [np.fromiter(map(type, cells), dtype=object, count=len(cells)) for cells in sheet]
    spelled = each(lambda at: _spelled(sheet[at], kinds[at]).alias(str(at)), range(len(sheet)), rows=sheet.shape[1])
    grid = pl.DataFrame(spelled)
    top = grid.head((reading.header_row or 0) + max(_TOP_CELLS // max(grid.width, 30), 12))
    records = [Record(place, place, list(row)) for place, row in enumerate(top.iter_rows(), 1)]
    header = find_header(records, reading.header_row, reading.formats)
    body = DataRows(header, partial(_records, grid), "sheet row")
    columns, types = (dict(zip(header.names, some, strict=False)) for some in (sheet, kinds))
    spans = {name: "duration" for name in columns if name not in reading.formats and _mostly_spans(types[name])}
    pinned = replace(reading, formats={**reading.formats, **spans})
    table = typed_table(body.__iter__, header.names, header.unnamed, _for_sheet(pinned), separator=None, lazy=False)
    rows = table.places(np.arange(table.frame.lazy().collect().height)) - 1

    def cells(name: str) -> list[Any]:
        return [None if cell == "" else cell for cell in columns[name][rows]]

    untyped = frozenset(name for name in table.columns if set(types[name][rows].tolist()) - {str})
    table = replace(table, cells=cells, untyped=untyped)
    notes = body.notes()
    if reading.sheet is None and (others := [other for other in book.sheet_names if other != name]):
        notes.insert(0, f"read sheet {name!r}; --sheet picks another: {quoted(others, most=8)}")
    if not data.startswith(b"PK") and any(column.has_nulls() for column in table.frame.lazy().collect()):
        notes.append("in an .xls file, errors such as #DIV/0! read as blank; save it as .xlsx to have them audited")
    reading = fill_in(table.reading, sheet=name, header_row=header.place)
    return replace(
        table, reading=reading, notes=(*notes, *table.notes), dropped=tuple(body.dropped()), unit="sheet row"
    )


def _prepared(data: bytes) -> bytes:
    """Check a zipped workbook's size, and alter the cells that would otherwise be read as blank or as midnight."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_unpacking(len(data), sum(member.file_size for member in archive.infolist()))
        sheets = {name: archive.read(name) for name in archive.namelist() if _SHEET.search(name)}
        for xml in sheets.values():
            _check_extent(xml)
        styles = archive.read("xl/styles.xml") if "xl/styles.xml" in archive.namelist() else b""
        marked = {name: _readable(xml, styles) for name, xml in sheets.items()}
        if marked == sheets:
            return data
        copy = io.BytesIO()
        with zipfile.ZipFile(copy, "w") as edited:
            for name in dict.fromkeys(archive.namelist()):
                edited.writestr(name, marked.get(name) or archive.read(name))
    return copy.getvalue()


def _readable(xml: bytes, styles: bytes) -> bytes:
    """Make text of errors such as #DIV/0!, and plain numbers of negative dates."""
    if b"office:" in xml[:4096]:  # OpenDocument, whose times may pass 24 hours
        xml = xml.replace(b' office:string-value=""', b"").replace(b' calcext:value-type="error"', b"")
        return re.sub(
            rb'office:time-value="PT(2[4-9]|[3-9]\d|[1-9]\d\d+)H(\d+)M([\d.]+)S"',
            rb'office:string-value="\1:\2:\3"',
            xml,
        )
    own = re.findall(rb'<numFmt numFmtId="(\d+)" formatCode="([^"]*)"', styles)
    dates = {b"%d" % number for number in (*range(14, 23), 45, 47)}
    dates |= {number for number, code in own if _is_date_code(code)}
    used = re.findall(rb'<xf [^>]*?numFmtId="(\d+)"', styles.partition(b"<cellXfs")[2])
    if dated := b"|".join(b"%d" % style for style, number in enumerate(used) if number in dates):
        xml = re.sub(rb' s="(?:%s)"(?=[^>]*>(?:<f[^<]*(?:</f>)?)?<v>-)' % dated, b"", xml) if b"<v>-" in xml else xml
    return xml.replace(b' t="e"', b' t="str"')


def _is_date_code(code: bytes) -> bool:
    """Whether a number format shows a date or a time of day. [Red] does not, and [h] shows a span."""
    return bool(re.search(rb"(?i)[dyhs]", re.sub(rb"\[[^]]*]", b"", code))) and not re.search(rb"(?i)\[[hms]+]", code)


def _check_extent(xml: bytes) -> None:
    """A sheet is read as a full rectangle, so one stray cell in a far corner would take all memory."""
    declared = re.search(rb'<dimension ref="[A-Z\d]+:([A-Z]+)(\d+)"', xml[:4096])
    if declared and _area([declared.groups()]) <= _MOST_EMPTY_CELLS + len(xml):
        return
    cells = re.findall(rb'<c r="([A-Z]+)(\d+)"[^>/]*>', xml)
    if cells and _area(cells) > _MOST_EMPTY_CELLS + len(xml):
        column, row = max(cells, key=lambda cell: _area([cell]))
        raise AmissError(f"cell {column.decode()}{row.decode()} lies far from the rest of its sheet; clear it")


def _area(cells: list[tuple[bytes, ...]]) -> int:
    letters = max({column for column, _ in cells}, key=lambda column: (len(column), column))
    columns = sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))
    return columns * max(int(row) for _, row in cells)


def _choose(book: CalamineWorkbook, wanted: str | None) -> tuple[str, Objects]:
    names = book.sheet_names
    if wanted is not None:
        if wanted not in names and wanted.isdecimal() and 1 <= int(wanted) <= len(names):
            wanted = names[int(wanted) - 1]
        if wanted not in names:
            raise unknown("sheet", wanted, names)
        return wanted, _columns(book, wanted)
    sheets = {each.name: each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet}

    def worth(sheet: tuple[str, Objects]) -> tuple[bool, int]:
        cells = int(np.count_nonzero(sheet[1] != "")) if len(sheets) > 1 else 1
        return sheets[sheet[0]].visible == SheetVisibleEnum.Visible and cells > 0, cells

    return max(((name, _columns(book, name)) for name in sheets), key=worth, default=("", _NO_CELLS))


def _columns(book: CalamineWorkbook, name: str) -> Objects:
    """The columns of a sheet from its first row on, less the empty ones before its first."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    if not sheet.start:
        return _NO_CELLS
    cells = np.fromiter(chain.from_iterable(sheet.to_python()), dtype=object).reshape(-1, sheet.width)
    return np.concatenate([np.full((sheet.start[0], sheet.width), "", dtype=object), cells]).T


def _spelled(cells: Objects, kinds: Objects) -> pl.Series:
    """Each cell as text, to be typed as a CSV file's is."""
    floats = kinds == _FLOAT
    numbers = cells[floats].astype(np.float64) + 0  # which makes 0 of -0
    rest = [cell or None if type(cell) is str else _SPELLINGS.get(type(cell), str)(cell) for cell in cells[~floats]]
    text = pl.concat([pl.Series(numbers).cast(pl.String).str.strip_suffix(".0"), pl.Series(rest, dtype=pl.String)])
    if (text.str.len_bytes() > LARGEST_CELL).any():
        raise AmissError("a cell is past the limit of 16 MB")
    return text[np.where(floats, np.cumsum(floats), len(numbers) + np.cumsum(~floats)) - 1]


def _span(span: timedelta) -> str:
    minutes, rest = divmod(abs(span), timedelta(minutes=1))
    seconds = f"{rest.total_seconds():09.6f}".rstrip("0").rstrip(".").zfill(2)
    return f"{'-' * (span < timedelta())}{minutes // 60:02}:{minutes % 60:02}:{seconds}"


_SPELLINGS: dict[type, Callable[[Any], str]] = {bool: lambda truth: str(truth).lower(), timedelta: _span}


def _mostly_spans(kinds: Objects) -> bool:
    if timedelta not in set(kinds.tolist()):
        return False
    counts = Counter(kinds)
    return 2 * (counts[timedelta] + counts[time]) > len(kinds) - counts[str]


def _records(grid: pl.DataFrame, first_row: int, _width: int) -> Iterator[pl.DataFrame]:
    if first_row <= grid.height:
        yield numbered(grid.slice(first_row - 1), first_row)


def _for_sheet(reading: Reading) -> Reading:
    """A sheet's numbers always have a decimal point, whatever a text file of the same table had."""
    formats = {name: each for name, each in reading.formats.items() if "234,5" not in each}
    pointed = {name: each.partition(" ")[0] for name, each in reading.formats.items() if name not in formats}
    return replace(reading, formats={**formats, **pointed}, decimal=None)

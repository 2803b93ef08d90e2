"""Excel and OpenDocument workbooks."""

from __future__ import annotations

import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import time, timedelta
from functools import partial
from typing import Any, TypeAlias

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from amiss.errors import AmissError, unknown
from amiss.files.csv.body import DataRows
from amiss.files.csv.records import Record, numbered
from amiss.files.grid import typed_table
from amiss.files.layout.header import find_header
from amiss.files.stream import LARGEST_CELL, check_unpacking
from amiss.files.types.columns import fill_in
from amiss.table import Reading, Table
from amiss.wording import quoted

SheetColumns: TypeAlias = list[tuple[Any, ...]]

_TOP_CELLS = 12_000
_MOST_EMPTY_CELLS = 10_000_000
_SHEET = re.compile(r"sheets/[^/]+\.xml$|^content\.xml$")
_NEGATIVE = re.compile(rb'(<c [^>]*?) s="(\d+)"([^>]*>(?:<f[^<]*(?:</f>)?)?<v>-)')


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
    grid = pl.DataFrame({str(position): _spelled(cells) for position, cells in enumerate(sheet)})
    top = grid.head((reading.header_row or 0) + max(_TOP_CELLS // max(grid.width, 30), 12))
    records = [Record(place, place, list(row)) for place, row in enumerate(top.iter_rows(), 1)]
    header = find_header(records, reading.header_row, reading.formats)
    body = DataRows(header, partial(_records, grid), "sheet row")
    columns = dict(zip(header.names, sheet, strict=False))
    spans = [name for name, cells in columns.items() if timedelta in map(type, cells) and name not in reading.formats]
    pinned = replace(
        reading, formats={**reading.formats, **{name: "duration" for name in spans if _mostly_spans(columns[name])}}
    )
    table = typed_table(body.__iter__, header.names, header.unnamed, _for_sheet(pinned), separator=None, lazy=False)
    rows = [place - 1 for place in table.places(range(table.frame.lazy().collect().height))]

    def cells(name: str) -> list[Any]:
        return [None if (cell := columns[name][row]) == "" else cell for row in rows]

    untyped = frozenset(name for name in table.columns if any(type(columns[name][row]) is not str for row in rows))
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
    dates |= {
        number for number, code in own if re.search(rb"(?i)[dyhs]", code) and not re.search(rb"(?i)\[[hms]+]", code)
    }
    used = re.findall(rb'<xf [^>]*?numFmtId="(\d+)"', styles.partition(b"<cellXfs")[2])
    if b"<v>-" in xml and (dated := {style for style, number in enumerate(used) if number in dates}):
        xml = _NEGATIVE.sub(lambda cell: cell[1] + cell[3] if int(cell[2]) in dated else cell[0], xml)
    return xml.replace(b' t="e"', b' t="str"')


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


def _choose(book: CalamineWorkbook, wanted: str | None) -> tuple[str, SheetColumns]:
    names = book.sheet_names
    if wanted is not None:
        if wanted not in names and wanted.isdecimal() and 1 <= int(wanted) <= len(names):
            wanted = names[int(wanted) - 1]
        if wanted not in names:
            raise unknown("sheet", wanted, names)
        return wanted, _columns(book, wanted)
    sheets = {each.name: each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet}

    def worth(sheet: tuple[str, SheetColumns]) -> tuple[bool, int]:
        cells = sum(len(column) - column.count("") for column in sheet[1])
        return sheets[sheet[0]].visible == SheetVisibleEnum.Visible and cells > 0, cells

    return max(((name, _columns(book, name)) for name in sheets), key=worth, default=("", []))


def _columns(book: CalamineWorkbook, name: str) -> SheetColumns:
    """A sheet from its first row on, less the empty columns before its first."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    return [("",) * sheet.start[0] + cells for cells in zip(*sheet.to_python(), strict=True)] if sheet.start else []


def _spelled(cells: Sequence[Any]) -> pl.Series:
    """Each cell as text, to be typed as a CSV file's is."""
    text = pl.Series(
        [cell or None if type(cell) is str else _SPELLINGS.get(type(cell), str)(cell) for cell in cells],
        dtype=pl.String,
    )
    if (text.str.len_bytes() > LARGEST_CELL).any():
        raise AmissError("a cell is past the limit of 16 MB")
    return text


def _span(span: timedelta) -> str:
    minutes, rest = divmod(abs(span), timedelta(minutes=1))
    seconds = f"{rest.total_seconds():09.6f}".rstrip("0").rstrip(".").zfill(2)
    return f"{'-' * (span < timedelta())}{minutes // 60:02}:{minutes % 60:02}:{seconds}"


_SPELLINGS: dict[type, Callable[[Any], str]] = {
    float: lambda number: str(int(number)) if number.is_integer() and abs(number) < 2**53 else repr(number),
    bool: lambda truth: str(truth).lower(),
    timedelta: _span,
}


def _mostly_spans(cells: Sequence[Any]) -> bool:
    kinds = [type(cell) for cell in cells if type(cell) is not str]
    return 2 * (kinds.count(timedelta) + kinds.count(time)) > len(kinds)


def _records(grid: pl.DataFrame, first_row: int, _width: int) -> Iterator[pl.DataFrame]:
    if first_row <= grid.height:
        yield numbered(grid.slice(first_row - 1), first_row)


def _for_sheet(reading: Reading) -> Reading:
    """A sheet's numbers always have a decimal point, whatever a text file of the same table had."""
    formats = {name: each for name, each in reading.formats.items() if "234,5" not in each}
    pointed = {name: each.partition(" ")[0] for name, each in reading.formats.items() if name not in formats}
    return replace(reading, formats={**formats, **pointed}, decimal=None)

"""Excel and OpenDocument workbooks."""

from __future__ import annotations

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import fastexcel
import polars as pl

from amiss.errors import AmissError, unknown
from amiss.files.csv.blocks import LARGEST_CELL, check_unpacking
from amiss.files.csv.body import Body
from amiss.files.csv.records import Record, numbered
from amiss.files.grid import typed_table
from amiss.files.layout.header import find_header
from amiss.files.types.columns import fill_in
from amiss.table import Reading, Table
from amiss.wording import listed

_TOP_CELLS = 12_000
_MOST_EMPTY_CELLS = 10_000_000
_SHEET = re.compile(r"sheets/[^/]+\.xml$|^content\.xml$")
_LONG_NUMBER = re.compile(rb"<v>(-?\d+(?:\.\d{10,}+|(?:\.\d++)?[Ee]-\d+))<")


def load_workbook(data: bytes, reading: Reading) -> Table:
    """Read the sheet that `reading` names, or else the one that holds the most."""
    try:
        data, precise = _prepared(data) if data.startswith(b"PK") else (data, True)
        book = fastexcel.read_excel(data)
        # Each batch of a plan may name its only sheet afresh, for its month or its maker.
        if reading.formats and len(book.sheet_names) == 1:
            reading = replace(reading, sheet=None)
        name, grid = _choose(book, reading.sheet)
        grid = _as_typed(grid, _cells(book, name, "float")[0] if precise else None)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        reason = str(error).splitlines()[0] if str(error) else "cut short"
        raise AmissError(f"it is not a workbook, or is corrupt or locked ({reason})") from None
    top = grid.head((reading.header_row or 0) + max(_TOP_CELLS // max(grid.width, 30), 12))
    records = [Record(place, place, list(row)) for place, row in enumerate(top.iter_rows(), 1)]
    header = find_header(records, reading.header_row, reading.formats)
    body = Body(header, partial(_records, grid), "sheet row")
    table = typed_table(body.__iter__, header.names, header.unnamed, _for_sheet(reading), separator=None, lazy=False)
    notes = body.notes()
    if reading.sheet is None and (others := [repr(other) for other in book.sheet_names if other != name]):
        notes.insert(0, f"read sheet {name!r}; --sheet picks another: {listed(others, most=8)}")
    if not data.startswith(b"PK") and any(column.has_nulls() for column in table.frame.lazy().collect()):
        notes.append("in an .xls file, errors such as #DIV/0! read as blank; save it as .xlsx to have them audited")
    reading = fill_in(table.reading, sheet=name, header_row=header.place)
    return replace(
        table, reading=reading, notes=(*notes, *table.notes), dropped=tuple(body.dropped()), unit="sheet row"
    )


def _prepared(data: bytes) -> tuple[bytes, bool]:
    """Check a zipped workbook's size, and mark as text the cells that would otherwise be read as blank.

    Also says whether any number may have more decimals than its text will show.
    """
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_unpacking(len(data), sum(member.file_size for member in archive.infolist()))
        sheets = {name: archive.read(name) for name in archive.namelist() if _SHEET.search(name)}
        for xml in sheets.values():
            _check_extent(xml)
        precise = not sheets or "content.xml" in sheets or any(map(_has_long_numbers, sheets.values()))
        marked = {name: _as_text(xml) for name, xml in sheets.items()}
        if marked == sheets:
            return data, precise
        copy = io.BytesIO()
        with zipfile.ZipFile(copy, "w") as edited:
            for name in dict.fromkeys(archive.namelist()):
                edited.writestr(name, marked.get(name) or archive.read(name))
    return copy.getvalue(), precise


def _has_long_numbers(xml: bytes) -> bool:
    """A number that is read as text is rounded to nine decimals."""
    numbers = (float(match[1]) for match in _LONG_NUMBER.finditer(xml))
    return any(number != round(number, 9) for number in numbers)


def _as_text(xml: bytes) -> bytes:
    """Excel's errors, such as #DIV/0!, and OpenDocument's times."""
    if b"office:" not in xml[:4096]:
        return xml.replace(b' t="e"', b' t="str"')
    return re.sub(rb'office:time-value="PT(\d+)H(\d+)M([\d.]+)S"', rb'office:string-value="\1:\2:\3"', xml)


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


def _choose(book: fastexcel.ExcelReader, wanted: str | None) -> tuple[str, pl.DataFrame]:
    names = book.sheet_names
    if wanted is not None:
        wanted = str(wanted)
        if wanted not in names and wanted.isdecimal() and 1 <= int(wanted) <= len(names):
            wanted = names[int(wanted) - 1]
        if wanted not in names:
            raise unknown("sheet", wanted, names)
        return wanted, _cells(book, wanted, "string")[0]
    best, most = ("", pl.DataFrame()), (False, -1)
    for name in names:
        grid, visible = _cells(book, name, "string")
        cells = sum(column.count() for column in grid)
        if (visible and cells > 0, cells) > most:
            best, most = (name, grid), (visible and cells > 0, cells)
    return best


def _cells(book: fastexcel.ExcelReader, name: str, dtype: fastexcel.DType) -> tuple[pl.DataFrame, bool]:
    """A sheet from its first row on, and whether it is visible."""
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype, schema_sample_rows=1)
    return sheet.to_polars(), sheet.visible == "visible"


def _as_typed(grid: pl.DataFrame, numbers: pl.DataFrame | None) -> pl.DataFrame:
    """Give numbers all their digits, and take from dates and times the half that the workbook made up."""
    columns = []
    for position, text in enumerate(grid):
        longest = text.str.len_bytes().max()
        if isinstance(longest, int) and longest > LARGEST_CELL:
            raise AmissError("a cell is past the limit of 16 MB")
        if numbers is not None:
            exact = numbers.to_series(position)
            text = exact.cast(pl.String).zip_with((text.cast(pl.Float64, strict=False) != exact).fill_null(False), text)
        if isinstance(longest, int) and longest >= len("2024-01-31 00:00:00"):
            text = text.str.replace(r"^1899-12-3[01] (\d\d:\d\d:[\d.]+)$", "$1")
            timed = text.str.contains(r"^\d{4}-\d\d-\d\d \d") & ~text.str.ends_with(" 00:00:00")
            text = text if timed.any() else text.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1")
        columns.append(text.alias(str(position)))
    return pl.DataFrame(columns)


def _records(grid: pl.DataFrame, first_row: int, _width: int) -> Iterator[pl.DataFrame]:
    if first_row <= grid.height:
        yield numbered(grid.slice(first_row - 1), first_row)


def _for_sheet(reading: Reading) -> Reading:
    """A sheet's numbers always have a decimal point, whatever a text file of the same table had."""
    formats = {name: each for name, each in reading.formats.items() if "234,5" not in each}
    pointed = {name: each.partition(" ")[0] for name, each in reading.formats.items() if name not in formats}
    return replace(reading, formats={**formats, **pointed}, decimal=None)

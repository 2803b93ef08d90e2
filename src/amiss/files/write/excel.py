"""Write a table as a workbook in which text stays text and nothing that a cell cannot hold is lost."""

from __future__ import annotations

import io
import math
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import IO, Any

import polars as pl
import xlsxwriter

from amiss.errors import AmissError
from amiss.files.types.losses import FLOAT_DIGITS
from amiss.files.write.text import TICKS_A_MILLISECOND, as_text

# Excel's own limits.
MOST_ROWS, MOST_COLUMNS, LONGEST_TEXT = 1_048_575, 16_384, 32_767
FIRST_DAY = date(1900, 3, 1)  # it has no dates before 1900, and counts a 29 February in that year

_STYLES = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}


class _Exact(float):
    """XlsxWriter formats a number to 16 digits, and some need 17."""

    def __format__(self, _spec: str) -> str:
        return float.__repr__(self).removesuffix(".0")


def check_size(rows: int, columns: int) -> None:
    if rows > MOST_ROWS or columns > MOST_COLUMNS:
        raise AmissError(f"a sheet holds at most {MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns; write CSV or Parquet")


def cells_of(column: pl.Series) -> list[Any]:
    """A column's values, with text for the times that a cell cannot hold, and for what is no single value."""
    dtype, cell = column.dtype, pl.first()
    if dtype.is_float():  # by way of text, or a 32-bit 0.1 would show as 0.100000001
        return (column if dtype == pl.Float64 else column.alias("").cast(pl.String).cast(pl.Float64)).to_list()
    if dtype.is_numeric() or dtype in (pl.String, pl.Boolean):
        return column.to_list()
    texts = column.to_frame().select(as_text(cell, dtype)).to_series().to_list()
    if not dtype.is_temporal() or getattr(dtype, "time_zone", None):
        return texts
    held = (
        cell.to_physical() % TICKS_A_MILLISECOND[getattr(dtype, "time_unit", "ms" if dtype == pl.Date else "ns")] == 0
    )
    if dtype == pl.Duration:
        held &= (cell.to_physical() >= 0) & (cell.dt.total_days() < 10_000)
    elif dtype != pl.Time:
        held &= cell.cast(pl.Date, strict=False).is_between(FIRST_DAY, date.max)
    values = column.to_frame().select(pl.when(held).then(cell)).to_series()
    return [text if value is None else value for value, text in zip(values, texts, strict=True)]


def write_workbook(columns: Iterable[tuple[str, Sequence[Any]]], file: IO[bytes]) -> None:
    """Write one sheet, from each column's name and cells."""
    # In memory, because XlsxWriter leaves its scratch files behind when a disk fills.
    buffer = io.BytesIO()
    book = xlsxwriter.Workbook(buffer, {"in_memory": True})
    sheet = book.add_worksheet()
    styles = {kind: book.add_format({"num_format": style}) for kind, style in _STYLES.items()}
    sheet.freeze_panes(1, 0)
    for at, (name, values) in enumerate(columns):
        check_size(len(values), at + 1)
        sheet.set_column(at, at, min(max(len(name) + 2, 19 if datetime in map(type, values[:100]) else 11), 40))
        for row, value in enumerate(map(_storable, [name, *values])):
            if isinstance(value, str):
                if len(value) > LONGEST_TEXT:
                    raise AmissError(
                        f"{value[:20]!r}... in column {name!r} is too long for cell "
                        f"{xlsxwriter.utility.xl_rowcol_to_cell(row, at)} of a sheet; write CSV or Parquet"
                    )
                _write_text(sheet, row, at, value)
            elif value is not None:
                sheet.write(row, at, value, styles.get(type(value)))
    book.close()
    file.write(buffer.getbuffer())


def _write_text(sheet: Any, row: int, column: int, text: str) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take this for markup of its own
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text)


def _storable(value: Any) -> Any:
    """The value itself if a cell can hold it exactly, and otherwise its text."""
    if isinstance(value, float):
        return _Exact(value) if math.isfinite(value) else "NaN" if math.isnan(value) else str(value)
    if type(value) in (int, Decimal):
        digits = format(Decimal(value), "f")
        significant = (digits.rstrip("0") if "." in digits else digits).replace(".", "").lstrip("-0")
        return _Exact(value) if len(significant) <= FLOAT_DIGITS else digits
    return value

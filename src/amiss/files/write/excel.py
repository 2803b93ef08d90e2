"""Write a table as a workbook in which text stays text and nothing that a cell cannot hold is lost."""

from __future__ import annotations

import io
import math
from datetime import date, datetime, time
from decimal import Decimal
from typing import IO, Any

import polars as pl
import xlsxwriter

from amiss.errors import AmissError
from amiss.table import word_column

# Excel's own limits.
MOST_ROWS, MOST_COLUMNS, LONGEST_TEXT, MOST_DIGITS = 1_048_575, 16_384, 32_767, 15
FIRST_DAY = date(1900, 3, 1)  # it has no dates before 1900, and counts a 29 February in that year

_STYLES = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss"}


def write_workbook(frame: pl.LazyFrame, file: IO[bytes]) -> None:
    """Write one sheet. The words of a column of numbers or dates go back into their own cells."""
    widened = pl.col(pl.Float32).cast(pl.String).cast(pl.Float64)  # or 0.1 would show as 0.100000001
    table = frame.head(MOST_ROWS + 1).with_columns(widened).collect()
    worded = {word_column(name) for name in table.columns} & set(table.columns)
    names = [name for name in table.columns if name not in worded]
    if table.height > MOST_ROWS or len(names) > MOST_COLUMNS:
        raise AmissError(f"a sheet holds at most {MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns; write CSV or Parquet")

    # In memory, because XlsxWriter leaves its scratch files behind when a disk fills.
    buffer = io.BytesIO()
    book = xlsxwriter.Workbook(buffer, {"in_memory": True})
    sheet = book.add_worksheet()
    styles = {kind: book.add_format({"num_format": style}) for kind, style in _STYLES.items()}
    sheet.freeze_panes(1, 0)
    for at, name in enumerate(names):
        values = table[name].to_list()
        if word_column(name) in worded:
            values = [
                value if word is None else word for value, word in zip(values, table[word_column(name)], strict=True)
            ]
        sheet.set_column(at, at, min(max(len(name) + 2, 19 if table[name].dtype == pl.Datetime else 11), 40))
        for row, value in enumerate(map(_storable, [name, *values])):
            if isinstance(value, str):
                if len(value) > LONGEST_TEXT:
                    raise AmissError(f"column {name!r} holds text too long for a sheet's cell; write CSV or Parquet")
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
    match value:
        case None | str() | bool():
            return value
        case float():
            return value if math.isfinite(value) else None if math.isnan(value) else str(value)
        case int() | Decimal():
            return value if len(Decimal(value).as_tuple().digits) <= MOST_DIGITS else str(value)
        case datetime():
            exact = value.tzinfo is None and value.microsecond % 1000 == 0
            return value if exact and value.date() >= FIRST_DAY else value.isoformat(sep=" ")
        case date():
            return value if value >= FIRST_DAY else value.isoformat()
        case time():
            return value
    return str(value)

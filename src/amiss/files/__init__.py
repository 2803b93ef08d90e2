"""Bytes to a typed table."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from amiss.errors import AmissError
from amiss.table import Reading, Table, word_column

_UNSET = Reading()


def type_frame(frame: pl.DataFrame, reading: Reading = _UNSET) -> Table:
    """Type the text columns of a frame."""
    typed = []
    for column in frame.iter_columns():
        if column.dtype == pl.String:
            text = column.str.strip_chars().replace("", None)
            numbers = text.cast(pl.Float64, strict=False)
            column = text
            if 2 * numbers.count() > text.count():
                whole = text.cast(pl.Int64, strict=False)
                column = whole if whole.count() == numbers.count() else numbers
                if numbers.count() < text.count():
                    typed.append(text.set(numbers.is_not_null(), None).alias(word_column(column.name)))
        typed.append(column)
    return Table(pl.DataFrame(typed), tuple(frame.columns), reading=reading)


def load(path: str | PathLike[str], reading: Reading = _UNSET) -> Table:
    """Read a CSV or Parquet file."""
    path = Path(path)
    if not path.is_file():
        raise AmissError(f"no file {str(path)!r}")
    parquet = path.suffix == ".parquet"
    table = type_frame(pl.read_parquet(path) if parquet else pl.read_csv(path, infer_schema=False), reading)
    return Table(table.frame, table.columns, path.name, reading)


def read(path: str | PathLike[str], **options: Any) -> pl.DataFrame:
    """Read a file as a typed frame."""
    table = load(path, Reading(**options))
    return table.frame.lazy().select(table.columns).collect()

"""Choose the engine for whatever the caller passed."""

from __future__ import annotations

from os import PathLike
from typing import Any

from amiss import files
from amiss.engines.frames import to_polars
from amiss.engines.memory import MemorySource
from amiss.engines.source import Source
from amiss.errors import AmissError, unknown
from amiss.table import Reading, Table

UNSET = Reading()


def open_source(data: Any, *, reading: Reading = UNSET, key: str | None = None, table: str | None = None) -> Source:
    """Open a table for counting, wherever it lives. `table` names one in the database whose URL is `data`."""
    return MemorySource(open_table(data, reading, key, table), key)


def open_table(data: Any, reading: Reading, key: str | None, table: str | None) -> Table:
    """Read and type anything that Polars handles."""
    if table is not None:
        raise AmissError("--table names a table in a database, and needs a URL such as sqlite:///sales.db")
    if isinstance(data, Table):
        opened = data
    elif isinstance(data, str | PathLike):
        opened = files.load(data, reading)
    else:
        opened = files.type_frame(to_polars(data), reading)
    if key is not None and key not in opened.columns:
        raise unknown("column", key, opened.columns)
    return opened

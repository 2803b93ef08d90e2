"""Choose the engine for whatever the caller passed. Each is imported only when it is needed."""

from __future__ import annotations

from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

import polars as pl

from amiss import files
from amiss.engines.flags import flag_table
from amiss.engines.frames import like, to_polars
from amiss.engines.memory import MemorySource
from amiss.engines.source import Source
from amiss.engines.streaming import StreamingSource
from amiss.errors import AmissError, unknown
from amiss.findings import Finding
from amiss.table import Reading, Table

if TYPE_CHECKING:
    from amiss.engines.typed import Typed

_UNSET = Reading()


def open_source(data: Any, *, reading: Reading = _UNSET, key: str | None = None, table: str | None = None) -> Source:
    """Open a table for counting, wherever it lives. `table` names one in the database whose URL is `data`.

    >>> open_source({"age": ["31", "?", "31"]}).summarise(["age"]).tallies["age"].words
    {'?': 1}
    """
    opened = _open_table(data, reading, key, table)
    return MemorySource(opened, key) if isinstance(opened.frame, pl.DataFrame) else StreamingSource(opened, key)


def open_typed(data: Any, *, reading: Reading = _UNSET, key: str | None = None, table: str | None = None) -> Typed:
    """Open a table for expressions that its own engine will run."""
    from amiss.engines.typed import typed_table

    return typed_table(_open_table(data, reading, key, table), data, key)


def flag_cells(
    data: Any,
    findings: Sequence[Finding],
    *,
    reading: Reading = _UNSET,
    key: str | None = None,
    table: str | None = None,
) -> Any:
    """One row for each cell of these findings (row, column, value, kind, level), in the kind of frame passed.

    A cell that several findings share belongs to the first. Paths and arrays give a Polars frame.
    """
    flags = flag_table(_open_table(data, reading, key, table), findings, key)
    return like(flags, data) if isinstance(flags, pl.DataFrame) else flags


def _open_table(data: Any, reading: Reading, key: str | None, table: str | None) -> Table:
    if table is not None:
        raise AmissError("--table names a table in a database, and needs a URL such as sqlite:///sales.db")
    if isinstance(data, Table):
        opened = data
    elif isinstance(data, str | PathLike):
        opened = files.load(data, reading)
    elif isinstance(data, pl.LazyFrame):
        opened = Table(data, tuple(data.collect_schema()), reading=reading)
    else:
        opened = files.type_frame(to_polars(data), reading)
    if key is not None and key not in opened.columns:
        raise unknown("column", key, opened.columns)
    return opened

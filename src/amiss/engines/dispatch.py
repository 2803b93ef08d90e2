"""Choose the engine for whatever the caller passed. Those beyond Polars are imported only when needed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any

import polars as pl

from amiss import files
from amiss.engines.flags import flag_table
from amiss.engines.frames import all_named, check_not_index, index_notes, is_from, like, to_polars
from amiss.engines.memory import MemorySource
from amiss.engines.plain import check_key, with_utc
from amiss.engines.source import Source
from amiss.errors import AmissError
from amiss.files import is_url
from amiss.findings import Finding
from amiss.table import Reading, Table
from amiss.threads import check_not_forked

if TYPE_CHECKING:
    from amiss.engines.any_frame import Typed
    from amiss.engines.remote.engine import Engine
    from amiss.engines.remote.table import RemoteTable

_UNSET = Reading()


def open_source(data: Any, *, reading: Reading = _UNSET, key: str | None = None, table: str | None = None) -> Source:
    """Open a table for counting, wherever it lives. `table` names one in the database whose URL is `data`.

    >>> open_source({"age": ["31", "?", "48"]}).summarise(["age"]).tallies["age"].words
    {'?': 1}
    """
    if remote := _open_remote(data, reading, key, table):
        from amiss.engines.remote.source import RemoteSource

        return RemoteSource(remote)
    opened = _open_local(data, reading, key)
    if isinstance(opened.frame, pl.DataFrame):
        return MemorySource(opened, key)
    from amiss.engines.streaming.source import StreamingSource

    return StreamingSource(opened, key)


def open_typed(data: Any, *, reading: Reading = _UNSET, key: str | None = None, table: str | None = None) -> Typed:
    """Open a table for expressions that its own engine will run."""
    from amiss.engines.any_frame import polars_typed

    if remote := _open_remote(data, reading, key, table):
        return remote.typed()
    return polars_typed(_open_local(data, reading, key, stored=True), data, key)


def flag_cells(
    data: Any,
    findings: Sequence[Finding],
    *,
    reading: Reading = _UNSET,
    key: str | None = None,
    table: str | None = None,
) -> Any:
    """One row for each cell of these findings (row, column, value, kind, level), in the kind of frame passed.

    A cell that several findings share belongs to the first. Paths, URLs and arrays give a Polars frame.
    """
    if remote := _open_remote(data, reading, key, table):
        from amiss.engines.remote.flags import fetched_flags, lazy_flags

        return (fetched_flags if is_url(data) else lazy_flags)(remote, findings)
    flags = flag_table(_open_local(data, reading, key), findings, key)
    return like(flags, data) if isinstance(flags, pl.DataFrame) else flags


def _open_local(data: Any, reading: Reading, key: str | None, *, stored: bool = False) -> Table:
    if isinstance(data, Table):
        opened = data
    elif isinstance(data, str | PathLike):
        opened = files.load(data, reading, stored=stored)
    elif isinstance(data, pl.LazyFrame):
        from amiss.engines.streaming.source import reading_errors

        with reading_errors("the lazy frame"):
            opened = files.type_frame(all_named(data), reading)
    else:
        check_not_index(data, key)
        opened = files.type_frame(to_polars(data), reading)
        opened = replace(opened, notes=opened.notes + index_notes(data))
    if key is not None:
        check_key(key, opened.columns, opened.frame.collect_schema())
    return replace(opened, frame=with_utc(opened.frame))


def is_held(data: Any) -> bool:
    """Whether this is a table in memory, and not one in a file or an engine."""
    engines = (("duckdb", "DuckDBPyRelation"), ("ibis", "Table"), ("pyspark.sql", "DataFrame"))
    return not (isinstance(data, str | PathLike | Table | pl.LazyFrame) or any(is_from(data, *one) for one in engines))


def _open_remote(data: Any, reading: Reading, key: str | None, table: str | None) -> RemoteTable | None:
    check_not_forked()
    engine: Engine
    if is_url(data):
        from amiss.engines.remote.urls import connect

        engine = connect(data, table)
    elif table is not None:
        raise AmissError("--table names a table in a database, and needs a URL such as sqlite:///sales.db")
    elif is_from(data, "duckdb", "DuckDBPyRelation"):
        from amiss.engines.remote.duck import DuckEngine

        engine = DuckEngine(data)
    elif is_from(data, "ibis", "Table"):
        from amiss.engines.remote.sql import SqlEngine

        engine = SqlEngine(data)
    elif is_from(data, "pyspark.sql", "DataFrame"):
        from amiss.engines.remote.spark import SparkEngine

        engine = SparkEngine(data)
    else:
        return None
    from amiss.engines.remote.table import RemoteTable

    return RemoteTable(engine, reading, key)

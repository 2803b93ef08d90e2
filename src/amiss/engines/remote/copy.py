"""Copy a database's table to a temporary Parquet file, with each value as it was stored."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import polars as pl

from amiss import files, progress
from amiss.engines.any_frame import hidden
from amiss.engines.plain import from_engine
from amiss.engines.remote.engine import DatabaseEngine, SqlColumn
from amiss.engines.remote.table import RemoteTable
from amiss.engines.remote.urls import connect
from amiss.table import Reading, Table, stored_column

_DESCRIPTORS = Path("/proc/self/fd")


@contextmanager
def copied(url: str, name: str | None, reading: Reading, folder: Path) -> Iterator[Table]:
    """Copy a table to `folder` in bounded memory, for as long as the block lasts.

    A column whose values no type in a file can hold is stored as exact text, beside the values that the audit sees.
    """
    engine = connect(url, name)
    with _scratch(folder) as path:
        with progress.working(f"copying {engine.name}"):
            copy = engine.guarded(lambda: _write(engine, reading, path), "copy")
        yield copy


def _write(engine: DatabaseEngine, reading: Reading, path: Path) -> Table:
    table = RemoteTable(engine, Reading(), None)
    own = table.own.to_native()
    carriers = {alias: each for alias, each in engine.carriers(own).items() if each is not None}
    doubtful = [(alias, f"CASE WHEN {each.misfit} THEN 1 END") for alias, each in carriers.items() if each.misfit]
    for (alias, _), found in zip(doubtful, engine.greatest(own, doubtful), strict=True):
        if found:
            del carriers[alias]

    wanted: dict[str, SqlColumn] = {}
    columns, values, notes = {}, {}, []
    for name in table.columns:
        alias, stored = table.aliases[name], hidden(table.aliases[name], "stored")
        if note := engine.notes.get(alias):
            notes.append(f"{name}: {note}")
        if carrier := carriers.get(alias):
            wanted[stored] = SqlColumn(alias, carrier.sql, pl.Int64() if carrier.counted else carrier.dtype)
            columns[name] = pl.col(stored).cast(carrier.dtype) if carrier.cast else pl.col(stored)
            continue
        wanted[stored], columns[name] = SqlColumn(alias, None, pl.String()), pl.col(stored)
        if table.dtypes[name] not in (pl.String, pl.Categorical):
            notes.append(f"{name}: written as text, since no type in a file holds all its values")
        if (plain := table.plains.get(name, "text")) != "text":
            values[hidden(alias)] = name, plain
    engine.write_parquet(engine.computed(table.untyped.to_native() if values else own, wanted, list(values)), path)
    for alias, (name, plain) in values.items():  # as bytes, the text is not typed
        columns[stored_column(name)], columns[name] = columns[name].cast(pl.Binary), from_engine(pl.col(alias), plain)
    scan = pl.scan_parquet(path, glob=False).select(column.alias(name) for name, column in columns.items())
    schema = scan.collect_schema()
    untyped = {name: "text" for name, dtype in table.dtypes.items() if dtype != pl.String and schema[name] == pl.String}
    typed = files.type_frame(scan, replace(reading, formats={**reading.formats, **untyped}))
    texts = [stored_column(name) for name, _ in values.values()]
    whole = (typed.stored() if typed.stored else typed.frame).cast(dict.fromkeys(texts, pl.String))
    return replace(
        typed,
        frame=typed.frame.drop(texts),
        columns=table.columns,
        name=engine.name,
        stored=lambda: whole,
        unsettled=(*typed.unsettled, *notes),
    )


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    """A path to write to. Where the system allows, the file is in no folder, so that even a kill leaves nothing."""
    if _DESCRIPTORS.is_dir():
        with TemporaryFile(dir=folder) as file:
            yield _DESCRIPTORS / str(file.fileno())
    else:
        with TemporaryDirectory(prefix=".amiss-", dir=folder) as inner:
            yield Path(inner, "table.parquet")

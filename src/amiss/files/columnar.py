"""Parquet and Arrow files, which say what their columns are."""

from __future__ import annotations

import io
import json
from base64 import b64decode
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl
from arro3 import io as arrow_io
from arro3.core import DataType, Schema

from amiss.errors import AmissError
from amiss.files.arrow_types import fields_of, needs_restoring, stand_in, to_series
from amiss.files.layout.names import unique_names
from amiss.files.spool import scanned
from amiss.files.stream import Stream, check_width
from amiss.files.types.columns import type_frame
from amiss.files.types.mixed import common_types, conformed
from amiss.table import Reading, Table
from amiss.wording import quoted

_MOST_CELLS_HELD = 30_000_000
_NO_KEY = "__HIVE_DEFAULT_PARTITION__"


def load_columnar(kind: str, streams: Sequence[Stream], reading: Reading, *, keyed: bool) -> Table:
    """Read Parquet or Arrow files as one table. If they are `keyed`, folders such as year=2024 become columns."""
    with _corrupt(kind):
        frames, keys = [], set[str]()
        for stream in streams:
            frame, schema = _scan(kind, stream)
            found = _keys(stream.path, frame.collect_schema()) if keyed else {}
            frames.append(frame.with_columns(pl.lit(value, pl.String).alias(key) for key, value in found.items()))
            keys |= found.keys()
        dtypes, mixed = common_types([frame.collect_schema() for frame in frames])
        check_width(len(dtypes))
        whole = pl.concat([conformed(frame, dtypes) for frame in frames])
        if "" in dtypes:  # Polars loses track of a column with no name
            whole = whole.rename({"": unique_names(dtypes)[list(dtypes).index("")]})
        if not (rows := whole.select(pl.len()).collect(engine="streaming").item() if dtypes else 0):
            raise AmissError("it has no rows")
        table = type_frame(whole if rows * len(dtypes) > _MOST_CELLS_HELD else whole.collect(), reading)
    shifted = [
        each.name for each in fields_of(schema) if DataType.is_timestamp(each.type) and stand_in(each.type) != each.type
    ]
    notes = [f"{quoted(shifted)}: times with a fixed offset were read in UTC"] if shifted else []
    restored = _with_index_column(schema) if needs_restoring(schema) else None
    return replace(table, notes=(*notes, *table.notes), untyped=frozenset(keys | mixed), arrow_schema=restored)


@contextmanager
def _corrupt(kind: str) -> Iterator[None]:
    try:
        yield
    except BaseException as error:  # arro3 raises plain Exception, and each library has its own class of panic
        if isinstance(error, AmissError) or not (isinstance(error, Exception) or "Panic" in type(error).__name__):
            raise
        reason = str(error).partition("\n")[0]
        raise AmissError(f"the {kind} file is cut short, corrupt or not of one shape ({reason})") from None


def _scan(kind: str, stream: Stream) -> tuple[pl.LazyFrame, Schema]:
    """One file, and its schema in Arrow's own terms."""
    in_sequence = stream.start.startswith(b"\xff")
    content = stream.whole() if stream.packed else None
    read: Any = arrow_io.read_ipc_stream if in_sequence else arrow_io.read_ipc
    read = partial(arrow_io.read_parquet, batch_size=2**16) if kind == "Parquet" else read

    def reader() -> Any:
        return read(io.BytesIO(content) if content else stream.path)

    def batches() -> Iterator[pl.DataFrame]:
        for batch in reader():
            yield pl.DataFrame(dict(zip(batch.column_names, map(to_series, batch.columns), strict=True)))

    # This also refuses a broken footer, at which arro3 would panic.
    declared = pl.read_parquet_metadata(content or stream.path).get("ARROW:schema") if kind == "Parquet" else None
    schema = reader().schema
    if declared:  # arro3 forgets the zone of times that Parquet holds in another unit
        schema = arrow_io.read_ipc_stream(io.BytesIO(b64decode(declared))).schema.with_metadata(schema.metadata)
    if in_sequence or any(stand_in(field.type) != field.type for field in fields_of(schema)):
        first = next(batches(), None)
        frame = pl.LazyFrame() if first is None else scanned(lambda _: batches(), first.schema)
    elif kind == "Parquet":
        frame = _with_far_dates(partial(pl.scan_parquet, content or stream.path, glob=False, hive_partitioning=False))
    else:
        frame = pl.scan_ipc(content or stream.path, glob=False, hive_partitioning=False)
    for index in _counted_indexes(_about_pandas(schema), schema):
        frame = frame.with_columns((pl.int_range(pl.len()) * index["step"] + index["start"]).alias(str(index["name"])))
    return frame, schema


def _with_far_dates(scan: partial[pl.LazyFrame]) -> pl.LazyFrame:
    """Spark's INT96 times pass for nanoseconds, which end in 2262. Only such a column can be scanned in any unit."""
    frame = scan()
    dtypes = dict(frame.collect_schema())
    for position, (name, dtype) in enumerate(list(dtypes.items())):
        if (wider := _in_microseconds(dtype)) == dtype:
            continue
        with suppress(pl.exceptions.SchemaError):
            cell, other = pl.nth(position), scan(schema=dtypes | {name: wider})
            other.select(cell).head(1).collect()
            if not dtype.is_nested():
                beyond = cell.to_physical() == 2**63 - 1
                fine = (cell.to_physical() % 1000 != 0) & ~beyond
                far, exact = frame.select(far=beyond.any(), exact=fine.any()).collect(engine="streaming").row(0)
                if far and exact:
                    raise AmissError(f"column {name!r} has both nanoseconds and years that they cannot reach")
                if not far:
                    continue
            dtypes[name] = wider
    return scan(schema=dtypes)


def _in_microseconds(dtype: Any) -> Any:
    if isinstance(dtype, pl.Struct):
        return pl.Struct({name: _in_microseconds(inner) for name, inner in dtype})
    if isinstance(dtype, pl.List):
        return pl.List(_in_microseconds(dtype.inner))
    return pl.Datetime("us") if dtype == pl.Datetime("ns") else dtype


def _keys(path: Path, own: pl.Schema) -> dict[str, str | None]:
    pairs = (part.split("=", 1) for part in path.parent.parts if "=" in part[1:])
    return {unquote(key): None if value == _NO_KEY else unquote(value) for key, value in pairs if key not in own}


def _about_pandas(schema: Schema) -> dict[str, Any]:
    about: dict[str, Any] = json.loads(schema.metadata.get(b"pandas", b'{"index_columns": []}'))
    return about


def _counted_indexes(about: dict[str, Any], schema: Schema) -> list[dict[str, Any]]:
    """pandas stores a named index of even steps as three numbers, and no column."""
    ranges = (index for index in about["index_columns"] if isinstance(index, dict))
    return [index for index in ranges if index["name"] is not None and str(index["name"]) not in schema.names]


def _with_index_column(schema: Schema) -> Schema:
    about = _about_pandas(schema)
    for index in _counted_indexes(about, schema):
        about["index_columns"] = [name := str(index["name"])]
        about["columns"].append({"name": index["name"], "field_name": name})
        return schema.with_metadata({**schema.metadata, b"pandas": json.dumps(about).encode()})
    return schema

"""Arrow types that Polars lacks: a stand-in for each on the way in, and the type itself again on the way out."""

from __future__ import annotations

import io
import json
import re
from datetime import timedelta
from typing import IO, Any

import polars as pl
from arro3.core import Array, ChunkedArray, DataType, Field, RecordBatch, RecordBatchReader, Schema
from arro3.io import read_ipc_stream, write_parquet

from amiss.errors import AmissError
from amiss.files.write.text import as_text

_OFFSET = r"([-+])(\d\d):?(?!00)(\d\d)"  # Polars knows zones by name, and those of whole hours
_ROWS_A_BATCH = 250_000


def stand_in(kind: DataType) -> DataType:
    """A type that Polars has and that holds the same values: most often, the type itself."""
    if DataType.is_timestamp(kind) and re.fullmatch(_OFFSET, kind.tz or ""):
        return DataType.timestamp(kind.time_unit, tz="UTC")  # type: ignore[arg-type]
    if DataType.is_decimal256(kind) or DataType.is_interval(kind):
        return DataType.string()
    if DataType.is_union(kind) or (DataType.is_map(kind) and re.search(f'Decimal256|"{_OFFSET}"', str(kind))):
        raise AmissError(
            f"Polars has no type for a column of {str(kind).partition('<')[2].rstrip()[:-1]}; cast it first"
        )
    if DataType.is_dictionary(kind) and kind.value_type is not None:
        return kind if (plain := stand_in(kind.value_type)) == kind.value_type else plain
    if kind.value_type is not None and not DataType.is_nested(kind):  # runs
        return stand_in(kind.value_type)
    if DataType.is_struct(kind):
        fields = [field.with_type(stand_in(field.type)) for field in kind.fields]
        return kind if fields == kind.fields else DataType.struct(fields)
    if not DataType.is_map(kind) and (item := kind.value_field) is not None:
        viewed = DataType.is_list_view(kind) or DataType.is_large_list_view(kind)
        return (
            DataType.large_list(item.with_type(inner))
            if (inner := stand_in(item.type)) != item.type or viewed
            else kind
        )
    return kind


def fields_of(schema: Schema) -> list[Field]:
    return list(map(schema.field, range(len(schema))))


def to_series(array: Any) -> pl.Series:
    """Any Arrow array, whole or in chunks."""
    chunks = ChunkedArray.from_arrow(array)
    return pl.Series(array if (kind := stand_in(chunks.type)) == chunks.type else chunks.cast(kind))


def with_offsets(frame: pl.LazyFrame, original: Schema | None) -> pl.LazyFrame:
    """Make text, in their own offset, of the times that stand in UTC for want of it."""
    zones = {} if original is None else {field.name: field.type.tz for field in fields_of(original)}
    texts = []
    for position, (name, dtype) in enumerate(frame.collect_schema().items()):
        if dtype == pl.Datetime and (zone := re.fullmatch(_OFFSET, zones.get(name) or "")):
            ahead = timedelta(hours=int(zone[1] + zone[2]), minutes=int(zone[1] + zone[3]))
            local = pl.nth(position).dt.replace_time_zone(None) + pl.lit(ahead, pl.Duration(dtype.time_unit))  # type: ignore[attr-defined]
            texts.append((as_text(local, pl.Datetime(dtype.time_unit)) + zone[0]).alias(name))  # type: ignore[attr-defined]
    return frame.with_columns(texts)


def needs_restoring(schema: Schema) -> bool:
    """Whether Polars would write such a file with other types, or without what pandas recorded of it."""
    zones = (field.type.tz or "" for field in fields_of(schema) if DataType.is_timestamp(field.type))
    foreign = any(stand_in(field.type) != field.type for field in fields_of(schema))
    return foreign or b"pandas" in schema.metadata or any(zone.startswith(("+", "-")) for zone in zones)


def write_restored(frame: pl.LazyFrame, file: IO[bytes], original: Schema) -> None:
    """Write Parquet in which each column that has kept its type has the one that it came with."""
    before = {field.name: field for field in fields_of(original)}
    empty = pl.DataFrame(schema=frame.collect_schema())
    fields = [
        _restored(field, dtype, before.get(field.name))
        for field, dtype in zip(fields_of(_exported(empty).schema), empty.dtypes, strict=True)
    ]
    metadata = dict(original.metadata)
    if b"pandas" in metadata:
        same = {field.name for field in fields if field.name in before and field.type == before[field.name].type}
        about = json.loads(metadata[b"pandas"])
        for column in (column for column in about["columns"] if column.get("field_name") not in same):
            column |= {"pandas_type": "object", "numpy_type": "object", "metadata": None}
        metadata[b"pandas"] = json.dumps(about).encode()
    schema = Schema(fields, metadata=metadata)
    batches = (
        RecordBatch(list(map(_cast, batch.columns, fields)), schema=schema)
        for rows in frame.collect_batches(chunk_size=_ROWS_A_BATCH)
        for batch in _exported(rows)
    )
    write_parquet(RecordBatchReader.from_batches(schema, batches), file, compression="zstd(3)")


def _exported(frame: pl.DataFrame) -> RecordBatchReader:
    """By way of bytes, since the two libraries disagree on how a column of nothing lies in memory."""
    return read_ipc_stream(io.BytesIO(frame.write_ipc_stream(None).getvalue()))


def _restored(now: Field, dtype: pl.DataType, before: Field | None) -> Field:
    if before is None:
        return now
    kind = before.type
    if DataType.is_timestamp(kind) and DataType.is_timestamp(now.type):  # Parquet cannot count in seconds
        return now.with_type(DataType.timestamp(now.type.time_unit, tz=kind.tz))  # type: ignore[arg-type]
    if DataType.is_temporal(kind) or re.search(r"RunEnd|Interval|ListView|Date64|Time32|\(s\b", str(kind)):
        return now
    was = pl.Schema(Schema([before.with_type(stand_in(before.type))]))[before.name]
    if was != dtype and not DataType.is_decimal256(before.type):
        return now
    # A new field, which does not claim that categories are in order: Polars has forgotten theirs.
    return Field(before.name, before.type, metadata=before.metadata)


def _cast(array: Array, field: Field) -> Array:
    if (cast := array.cast(field.type)).null_count > array.null_count:
        cells = to_series(array)
        raise AmissError(f"column {field.name!r} cannot hold {cells.filter(to_series(cast).is_null()).drop_nulls()[0]}")
    return cast

"""Arrow types that Polars lacks: a stand-in for each on the way in, and the type itself again on the way out."""

from __future__ import annotations

import json
import re
from typing import IO, Any

import polars as pl
from arro3.core import Array, ChunkedArray, DataType, Field, RecordBatch, RecordBatchReader, Schema
from arro3.io import write_parquet

from amiss.errors import AmissError

_ROWS_A_BATCH = 250_000


def stand_in(kind: DataType) -> DataType:
    """A type that Polars has and that holds the same values: most often, the type itself."""
    if DataType.is_timestamp(kind) and re.fullmatch(r"[-+]\d\d:?(?!00)\d\d", kind.tz or ""):
        return DataType.timestamp(kind.time_unit, tz="UTC")  # type: ignore[arg-type]
    if DataType.is_decimal256(kind) or DataType.is_interval(kind) or DataType.is_union(kind):
        return DataType.string()
    if kind.value_type is not None and not (DataType.is_nested(kind) or DataType.is_dictionary(kind)):  # runs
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


def needs_restoring(schema: Schema) -> bool:
    """Whether Polars would write such a file with other types, or without what pandas recorded of it."""
    zones = (field.type.tz or "" for field in fields_of(schema) if DataType.is_timestamp(field.type))
    foreign = any(stand_in(field.type) != field.type for field in fields_of(schema))
    return foreign or b"pandas" in schema.metadata or any(zone.startswith(("+", "-")) for zone in zones)


def write_restored(frame: pl.LazyFrame, file: IO[bytes], original: Schema) -> None:
    """Write Parquet in which each column that has kept its type has the one that it came with."""
    before = {field.name: field for field in fields_of(original)}
    fields = [_restored(column, before.get(column.name)) for column in pl.DataFrame(schema=frame.collect_schema())]
    metadata = dict(original.metadata)
    if b"pandas" in metadata:
        same = {field.name for field in fields if field.name in before and field.type == before[field.name].type}
        about = json.loads(metadata[b"pandas"])
        for column in (column for column in about["columns"] if column.get("field_name") not in same):
            column |= {"pandas_type": "object", "numpy_type": "object", "metadata": None}
        metadata[b"pandas"] = json.dumps(about).encode()
    schema = Schema(fields, metadata=metadata)
    batches = (
        RecordBatch([_cast(column, field) for column, field in zip(batch, fields, strict=True)], schema=schema)
        for batch in frame.collect_batches(chunk_size=_ROWS_A_BATCH)
    )
    write_parquet(RecordBatchReader.from_batches(schema, batches), file, compression="zstd(3)")


def _restored(empty: pl.Series, before: Field | None) -> Field:
    if before is not None and not DataType.is_interval(before.type) and not DataType.is_union(before.type):
        was = to_series(Array.from_arrow(ChunkedArray.from_arrow(pl.Series([None])).chunks[0]).cast(before.type))
        if was.dtype == empty.dtype or DataType.is_decimal256(before.type):
            return before.with_nullable(True)
    return ChunkedArray.from_arrow(empty).field.with_name(empty.name)


def _cast(column: pl.Series, field: Field) -> Array:
    array = ChunkedArray.from_arrow(column.rechunk()).chunks[0].cast(field.type)
    if array.null_count > column.null_count():
        cell = column.filter(column.is_not_null() & to_series(array).is_null())[0]
        raise AmissError(f"column {field.name!r} cannot hold {cell}")
    return array

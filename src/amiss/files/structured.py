"""Files that say what their columns are: Parquet, Arrow and JSON."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from amiss.errors import AmissError
from amiss.files.csv.blocks import Lines, Stream, undecodable
from amiss.files.csv.records import check_width
from amiss.files.types.columns import type_frame
from amiss.table import Reading, Table

_MOST_CELLS_HELD = 30_000_000


@contextmanager
def _corrupt(kind: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise AmissError(
            f"the {kind} is cut short, corrupt or not of one shape ({str(error).splitlines()[0]})"
        ) from None


def load_columnar(kind: str, streams: Sequence[Stream], reading: Reading, root: Path | None = None) -> Table:
    """Read Parquet or Arrow files as one table. Folders named like year=2024 below `root` become columns."""
    with _corrupt(f"{kind} file"):
        paths = [stream.path for stream in streams]
        hive = root is not None and any("=" in part for part in paths[0].parent.parts)
        ipc_stream = streams[0].start.startswith(b"\xff")
        if streams[0].packed or ipc_stream:  # neither can be scanned
            read = pl.read_parquet if kind == "Parquet" else pl.read_ipc_stream if ipc_stream else pl.read_ipc
            frame = pl.concat(read(stream.whole()) for stream in streams).lazy()
        else:
            frame = (pl.scan_parquet if kind == "Parquet" else pl.scan_ipc)(paths, glob=False, hive_partitioning=hive)
        return _typed(frame, reading, lazy=None)


def load_json(streams: Sequence[Stream], reading: Reading, *, lazy: bool) -> Table:
    """Read JSON Lines, or JSON records that may be wrapped in an object."""
    with _corrupt("JSON"):
        if lazy and not any(stream.packed for stream in streams) and _is_lines(streams[0].start):
            frame = pl.scan_ndjson([stream.path for stream in streams], infer_schema_length=None)
            return _typed(_flattened(frame), reading, lazy=True)
        texts = [b"".join(Lines(stream, reading.encoding)) for stream in streams]
        frames = [_flattened(_parse_json(text).lazy()) for text in texts]
        table = _typed(pl.concat(frames, how="diagonal_relaxed"), reading, lazy=False)
    if len(texts) > 1 or not _is_lines(texts[0]):
        return table
    lines = pl.scan_lines(texts[0]).select(pl.first().str.strip_chars() != "").collect().to_series().arg_true() + 1
    places = lines.to_numpy()
    return replace(table, unit="line", places=lambda rows: list(map(int, places[np.asarray(rows, dtype=np.int64)])))


def _is_lines(text: bytes) -> bool:
    """Whether the first line is a whole object, and another follows."""
    first, _, rest = text[: 2**24].lstrip().partition(b"\n")
    return first.startswith(b"{") and first.rstrip().endswith(b"}") and bool(rest.strip())


def _parse_json(text: bytes) -> pl.DataFrame:
    lines = _is_lines(text)
    read = partial(pl.read_ndjson if lines else pl.read_json, infer_schema_length=None)
    try:
        frame = read(text)
    except pl.exceptions.PolarsError:
        frame = read("\n".join(_standard(text.split(b"\n") if lines else [text])).encode())
    if lines or frame.height != 1 or not text.lstrip().startswith(b"{"):
        return frame
    lists = [column for column in frame if isinstance(column.dtype, pl.List)]
    if records := [column for column in lists if isinstance(column.dtype.inner, pl.Struct)]:  # type: ignore[attr-defined]
        return max((column[0] for column in records), key=len).struct.unnest()  # type: ignore[no-any-return]
    return frame.explode(frame.columns) if len(lists) == frame.width > 0 else frame


def _standard(documents: Sequence[bytes]) -> Iterator[str]:
    """Put the NaN and Infinity that Python writes in quotes, and name a broken line, which Polars does not."""
    for before, document in enumerate(documents):
        try:
            yield json.dumps(json.loads(document, parse_constant=str)) if document.strip() else ""
        except json.JSONDecodeError as error:
            raise AmissError(f"line {before + error.lineno} is not valid JSON ({error.msg.lower()})") from None
        except UnicodeDecodeError:
            raise undecodable(before + 1, "utf-8") from None
        except RecursionError:
            raise AmissError(f"line {before + 1} is nested too deeply") from None


def _flattened(frame: pl.LazyFrame) -> pl.LazyFrame:
    """Make a column of each field of a nested object."""
    while nested := [name for name, dtype in frame.collect_schema().items() if isinstance(dtype, pl.Struct)]:
        frame = frame.unnest(nested, separator=".")
    return frame


def _typed(frame: pl.LazyFrame, reading: Reading, *, lazy: bool | None) -> Table:
    width = frame.collect_schema().len()
    check_width(width)
    rows = frame.select(pl.len()).collect(engine="streaming").item() if width else 0
    if not rows:
        raise AmissError("it has no rows")
    lazy = rows * width > _MOST_CELLS_HELD if lazy is None else lazy
    return type_frame(frame if lazy else frame.collect(), reading)

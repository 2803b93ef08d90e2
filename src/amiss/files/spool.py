"""Tables that are read a batch at a time, and batches kept on disk so that a large file is parsed only once."""

from __future__ import annotations

import io
import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import IO, TypeAlias

import polars as pl
from polars.io.plugins import register_io_source

from amiss.files.types.mixed import conformed

# Given the columns that are wanted, batches that have at least those.
Batches: TypeAlias = Callable[[Sequence[str]], Iterable[pl.DataFrame]]

_ON_DISK = "/var/tmp"  # /tmp is often held in memory


def scratch_folder() -> str:
    return _ON_DISK if "TMPDIR" not in os.environ and os.access(_ON_DISK, os.W_OK) else tempfile.gettempdir()


class Spool:
    """Numbered frames in a scratch file. It is in no folder, so that even a kill leaves nothing behind."""

    def __init__(self) -> None:
        self.abandoned = False
        self._pieces: dict[int, tuple[int, int, list[str]]] = {}
        self._lock, self._size = threading.Lock(), 0

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile(dir=scratch_folder())  # noqa: SIM115 (it lasts as long as the table)
        weakref.finalize(self, file.close)
        return file

    def put(self, number: int, frame: pl.DataFrame) -> None:
        """Keep a frame after the others, or in place of the one that has this number."""
        frame.write_parquet(piece := io.BytesIO(), compression="uncompressed", statistics=False)
        self._pieces[number] = self._size, self._file.write(piece.getbuffer()), frame.columns
        self._size += self._pieces[number][1]
        self._file.flush()

    def offer(self, number: int, frame: pl.DataFrame) -> None:
        """The same for frames that can be made again. All are `abandoned` if they take half of the free room."""
        with suppress(OSError):
            if not self.abandoned and self._size < shutil.disk_usage(scratch_folder()).free:
                return self.put(number, frame)
        self.abandoned = True
        with suppress(OSError):
            self._file.close()

    def scan(self, schema: Mapping[str, pl.DataType]) -> pl.LazyFrame:
        """The frames as one table with these columns, which are blank in a frame that lacks them."""
        return scanned(lambda names: self._frames({name: schema[name] for name in names}), schema)

    def _frames(self, schema: Mapping[str, pl.DataType]) -> Iterator[pl.DataFrame]:
        for start, size, names in self._pieces.values():
            with self._lock:
                self._file.seek(start)
                piece = self._file.read(size)
            wanted = [position for position, name in enumerate(names) if name in schema]
            yield conformed(pl.scan_parquet(piece).select(pl.nth(wanted or 0)), schema).collect()


def scanned(batches: Batches, schema: Mapping[str, pl.DataType]) -> pl.LazyFrame:
    """A lazy frame that goes through these batches whenever it is read."""
    return register_io_source(partial(_scan, batches, list(schema)), schema=dict(schema), is_pure=True)


def _scan(
    batches: Batches,
    names: Sequence[str],
    columns: list[str] | None,
    predicate: pl.Expr | None,
    rows: int | None,
    _batch_size: int | None,
) -> Iterator[pl.DataFrame]:
    for batch in batches(columns or names):
        batch = pl.DataFrame([batch.get_column(name) for name in columns or names]).slice(0, rows)
        if rows is not None:
            rows -= batch.height
        yield batch if predicate is None else batch.filter(predicate)
        if rows == 0:
            return

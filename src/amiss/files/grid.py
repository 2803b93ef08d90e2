"""From the rows of delimited files or of a sheet to a typed table."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
from polars.io.plugins import register_io_source

from amiss.files.csv.records import PLACE
from amiss.files.types.columns import Typist
from amiss.table import Reading, Table


class Places:
    """The line of each row, stored only where it is not the one after the last row's."""

    def __init__(self) -> None:
        self._rows = 0
        self._starts: list[np.ndarray] = []
        self._offsets: list[np.ndarray] = []

    def extend(self, places: pl.Series) -> None:
        unbroken = places[-1] - places[0] == len(places) - 1
        telling = places.head(1) if unbroken else places
        offsets = telling.to_numpy() - np.arange(self._rows, self._rows + len(telling))
        steps = np.flatnonzero(np.diff(offsets, prepend=-1))
        self._starts.append(steps + self._rows)
        self._offsets.append(offsets[steps])
        self._rows += len(places)

    def __call__(self, rows: Sequence[int]) -> list[int]:
        wanted = np.asarray(rows, dtype=np.int64)
        runs = np.searchsorted(np.concatenate(self._starts), wanted, side="right") - 1
        return list(map(int, wanted + np.concatenate(self._offsets)[runs]))


def typed_table(
    batches: Callable[[], Iterable[pl.DataFrame]],
    names: Sequence[str],
    unnamed: frozenset[str],
    reading: Reading,
    *,
    separator: str | None,
    lazy: bool,
) -> Table:
    """Type these rows, less the columns that have neither a name nor a value. A lazy table rereads them."""
    typist, places = Typist(names, reading, separator), Places()
    for batch in filter(len, batches()) if lazy else [pl.concat(batches(), rechunk=False)]:
        typist.see(batch)
        places.extend(batch[PLACE])
    kept = [name for name in names if name not in unnamed or not typist.is_blank(name)] or names
    frame = scanned(batches, dict.fromkeys(names, pl.String())) if lazy else batch
    return replace(typist.table(frame, kept), places=places, untyped=frozenset(kept))


def scanned(batches: Callable[[], Iterable[pl.DataFrame]], schema: Mapping[str, pl.DataType]) -> pl.LazyFrame:
    """A lazy frame that goes through these batches whenever it is read."""
    return register_io_source(partial(_scan, batches, list(schema)), schema=dict(schema), is_pure=True)


def _scan(
    batches: Callable[[], Iterable[pl.DataFrame]],
    names: Sequence[str],
    columns: list[str] | None,
    predicate: pl.Expr | None,
    rows: int | None,
    _batch_size: int | None,
) -> Iterator[pl.DataFrame]:
    for batch in batches():
        batch = pl.DataFrame([batch.get_column(name) for name in columns or names]).slice(0, rows)
        if rows is not None:
            rows -= batch.height
        yield batch if predicate is None else batch.filter(predicate)
        if rows == 0:
            return

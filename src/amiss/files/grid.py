"""From the rows of delimited files or of a sheet to a typed table."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from amiss.files.csv.records import PLACE
from amiss.files.spool import Spool, scanned
from amiss.files.types.columns import Typist, apply_formats
from amiss.progress import working
from amiss.table import Reading, Table
from amiss.tally import Ints
from amiss.threads import ahead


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

    def __call__(self, rows: ArrayLike) -> Ints:
        wanted = np.asarray(rows, dtype=np.int64)
        runs = np.searchsorted(np.concatenate(self._starts), wanted, side="right") - 1
        return np.asarray(wanted + np.concatenate(self._offsets)[runs])


def typed_table(
    batches: Callable[[], Iterable[pl.DataFrame]],
    names: Sequence[str],
    unnamed: frozenset[str],
    reading: Reading,
    *,
    separator: str | None,
    lazy: bool,
    stored: bool = True,
    wanted: Sequence[str] | None = None,
) -> Table:
    """Type these rows, less the columns that have neither a name nor a value, and any that are not `wanted`.

    A lazy table rereads them. Unless it is wanted as `stored` too, it rereads only their values, from a scratch file.
    """
    typist, places = Typist(names, reading, separator), Places()
    spool = Spool() if lazy and not stored else None
    formats: Mapping[str, str] = {}
    stale = 0  # how many batches were kept in formats that a later one changed
    with working("reading") as work:
        for number, batch in enumerate(ahead(filter(len, batches())) if lazy else [pl.concat(batches())]):
            typist.see(batch)
            typist.narrow(wanted or names)
            places.extend(batch[PLACE])
            work.rows += batch.height
            if spool and not spool.abandoned:
                if (part := typist.table(batch, names)).reading.formats != formats:
                    formats, stale = part.reading.formats, number
                spool.offer(number, part.frame.lazy().collect())
    wanted = wanted or names
    kept = [name for name in wanted if name not in unnamed or not typist.is_blank(name)] or wanted
    table = typist.table(scanned(lambda _: batches(), dict.fromkeys(names, pl.String())) if lazy else batch, kept)
    if spool and not spool.abandoned:
        for number, batch in zip(range(stale), filter(len, batches()), strict=False):
            spool.offer(number, apply_formats(batch, formats))
    if spool and not spool.abandoned:
        table = replace(table, frame=spool.scan(table.frame.collect_schema()))
    return replace(table, places=places, untyped=frozenset(kept))

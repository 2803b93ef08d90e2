"""Tally columns that are in memory."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from amiss.engines import condensed
from amiss.engines.condensed import Counted
from amiss.engines.plain import Plain, tally_type
from amiss.files import nameless
from amiss.table import word_column
from amiss.tally import Ints, Tally
from amiss.threads import each


def tally_frame(frame: pl.DataFrame, plains: Mapping[str, Plain], names: Sequence[str]) -> dict[str, Tally]:
    """Tally these columns of a plain frame."""
    columns = {column.name: column for column in frame.get_columns()}

    def tally(name: str) -> Tally:
        column, plain, words = columns[name], plains[name], columns.get(word_column(name))
        if plain == "text":
            counted = text_tally(count_text(column))
        else:
            counted = condensed.condense(Counted.of_sorted(np.sort(numbers(column))), tally_type(plain))
        return completed(counted, len(column), None if words is None else count_text(words))

    return dict(zip(names, each(tally, names, rows=frame.height), strict=True))


def numbers(column: pl.Series) -> NDArray[Any]:
    """The values of a plain column on a tally's scale, without the missing."""
    present = nameless(column).drop_nulls() if column.has_nulls() else nameless(column)
    if column.dtype.is_numeric():
        return present.to_numpy()
    physical = present.to_physical().to_numpy().astype(np.int64, copy=False)
    return physical // 1000 if column.dtype == pl.Time else physical


def count_text(column: pl.Series) -> pl.DataFrame:
    """The distinct texts, as `value`, and their `rows`."""
    return column.alias("value").drop_nulls().value_counts(name="rows")


def text_tally(counted: pl.DataFrame) -> Tally:
    """Tally counted text, keeping only what repeats if there is too much."""
    if counted.height <= condensed.EXACT:
        return listed_text(counted)
    counts = counted["rows"].to_numpy().astype(np.int64)
    ceiling = condensed.ceiling_of(counts)
    return condensed_text(counted.filter(counts > ceiling), int(counts.sum()), counted.height, ceiling)


def listed_text(counted: pl.DataFrame) -> Tally:
    order = counted["value"].arg_sort().to_numpy()
    return Tally(counted["value"].to_numpy()[order], counted["rows"].to_numpy()[order].astype(np.int64), "text")


def condensed_text(kept: pl.DataFrame, rows: int, distinct: int, ceiling: int) -> Tally:
    """The tally of `rows` texts with `distinct` values, of which only these are kept."""
    tally = listed_text(kept)
    return replace(tally, ceiling=ceiling, unlisted=rows - tally.n, unlisted_distinct=distinct - len(tally))


def completed(tally: Tally, rows: int, words: pl.DataFrame | Tally | None) -> Tally:
    """Add a column's words to its tally; the other rows without a value are missing."""
    found: dict[str, int] = {}
    if words is not None:
        counted = words if isinstance(words, Tally) else text_tally(words)
        order = np.argsort(-counted.counts, kind="stable")
        found = dict(zip(counted.values[order].tolist(), counted.counts[order].tolist(), strict=True))
    return replace(tally, words=found, missing=rows - tally.n - sum(found.values()))


def sample_rows(columns: int) -> int:
    """How many rows the sample of a table this wide holds."""
    return max(1_000, min(100_000, math.ceil(10_000_000 / max(columns, 1))))


def random_rows(rows: int, size: int) -> Ints:
    """Up to `size` of these rows in a random order, the same each time. NumPy's generator is slow to import."""
    return pl.int_range(rows, eager=True).sample(min(size, rows), shuffle=True, seed=0).to_numpy()


def sample_note(sampled: int, rows: int) -> str:
    return f"counts cover all {rows:,} rows; whatever compares columns rests on a random sample of {sampled:,}"

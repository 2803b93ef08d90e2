"""Mark the rows whose key an earlier row has. That takes the whole table, so it is done before any batch is cut."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from itertools import chain
from typing import TYPE_CHECKING, Any, cast

import polars as pl

from amiss.cells import Cells, Key
from amiss.engines.plain import Plain, as_plain, plain_of
from amiss.errors import AmissError, check_columns
from amiss.table import PolarsFrame, with_companions

if TYPE_CHECKING:
    import narwhals as nw

    from amiss.engines.expressions import Operands

_BATCH_ROWS = 1_000_000


def keys_in(cells: Iterable[Cells]) -> dict[str, Key]:
    """The keys whose repeats these cells name, by the names of their marks."""
    keys = (test.breaks for one in cells for test in one.where if isinstance(test.breaks, Key))
    return {key.mark: key for key in keys}


def marked(frame: PolarsFrame, cells: Iterable[Cells]) -> PolarsFrame:
    """A Polars frame with the marks that these cells need."""
    keys, schema = keys_in(cells), frame.collect_schema()
    if keys.keys() <= schema.keys():
        return frame
    positions = {name: position for position, name in enumerate(schema)}

    def column(name: str) -> pl.Expr:
        if (plain := plain_of(dtype := schema[name])) is None:
            raise AmissError(f"column {name!r} cannot be part of a key: it holds lists, records or bytes")
        own = pl.nth(positions[name])
        return as_plain(own, dtype, plain) if plain == "float" else own

    marks = {}
    for mark in keys.keys() - schema.keys():
        check_columns(keys[mark].columns, schema)
        cells_of_key = [list(map(column, with_companions([name], schema))) for name in keys[mark].columns]
        row = pl.struct(part.alias(str(at)) for at, part in enumerate(part for cell in cells_of_key for part in cell))
        repeats = _streamed_repeats(frame, row) if isinstance(frame, pl.LazyFrame) else ~row.is_first_distinct()
        marks[mark] = repeats & _counts(keys[mark], cells_of_key)
    return cast("PolarsFrame", frame.with_columns(**marks))


def _streamed_repeats(frame: pl.LazyFrame, row: pl.Expr) -> pl.Expr:
    """Only 128 bits are kept of a row, however wide, and only of one that a first pass shows to have a like."""
    from amiss.engines.streaming.repeated_hashes import repeated_hashes

    batches = frame.select(row.hash(0)).collect_batches(chunk_size=_BATCH_ROWS)
    repeated = pl.Series(repeated_hashes(batch.to_series().to_numpy() for batch in batches))
    suspect = row.hash(0).is_in(repeated.implode())
    return suspect & ~pl.when(suspect).then(pl.struct(first=row.hash(0), second=row.hash(1))).is_first_distinct()


def marked_in_engine(
    frame: nw.LazyFrame[Any], operands: Operands[nw.Expr], cells: Iterable[Cells], key_column: str | None = None
) -> tuple[nw.LazyFrame[Any], Operands[nw.Expr]]:
    """The same through Narwhals, with operands that read the marks.

    Where rows have no order, the original is the one with the least `key_column`, or else the least values.
    """
    import narwhals as nw

    keys = {mark: key for mark, key in keys_in(cells).items() if mark not in operands.plains}
    if not keys:
        return frame, operands
    prefix, first = "amiss_hidden_repeats_", []
    if frame.implementation.is_polars():
        frame, first = nw.from_native(frame.to_native().with_row_index(f"{prefix}row")), [f"{prefix}row"]
    copies = {name: f"{prefix}copy_{at}" for at, name in enumerate(operands.plains)}
    order = first or ([copies[key_column]] if key_column else list(copies.values()))
    frame = frame.with_columns(**{copy: operands.column(name) for name, copy in copies.items()}, **{prefix: nw.lit(1)})
    names, marks = {mark: f"{prefix}mark_{at}" for at, mark in enumerate(keys)}, {}
    for mark, key in keys.items():
        check_columns(key.columns, copies)
        cells_of_key = [[copies[part] for part in with_companions([name], copies)] for name in key.columns]
        place = nw.col(prefix).cum_count().over(*chain(*cells_of_key), order_by=order)
        marks[names[mark]] = (place > 1) & _counts(key, [list(map(nw.col, cell)) for cell in cells_of_key])
    plains: dict[str, Plain] = {**operands.plains, **dict.fromkeys(names, "boolean")}
    return frame.with_columns(**marks), replace(
        operands, plains=plains, column=lambda name: nw.col(names[name]) if name in names else operands.column(name)
    )


def _counts(key: Key, cells: Sequence[Sequence[Any]]) -> Any:
    """Whether a row's key can repeat another at all."""
    filled = (reduce(operator.or_, [~part.is_null() for part in cell]) for cell in cells)
    return reduce(operator.or_ if key.blanks else operator.and_, filled)

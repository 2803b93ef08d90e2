"""Find the rows that hold given cells, in a frame or a batch that is in memory.

A few `Cells` are tested one by one. Many of one shape are written out as a small table and joined to the frame,
so that the cost hardly depends on their number.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import prod
from typing import Any

import numpy as np
import polars as pl

from amiss.cells import Cells, Condition
from amiss.engines.expressions import Operands, fitted, meets, selection, spans
from amiss.engines.plain import DTYPES, Plain, plain_frame, plain_types, with_utc
from amiss.engines.repeated_keys import keys_in, marked
from amiss.errors import unknown
from amiss.immutable import immutable
from amiss.table import with_companions, word_column
from amiss.tally import Ints, Mask, Value

# A join costs about as much as this many comparisons of a whole column.
_FEW = 16
# A `Cells` with more combinations of listed values than this is better tested than written out.
_COMBINATIONS = 256


def matches(frame: pl.DataFrame, cells: Sequence[Cells]) -> Mask:
    """Which rows of a typed frame hold any of these cells.

    >>> matches(pl.DataFrame({"age": [31, 999, None]}), [Cells("age", above=120)]).tolist()
    [False, True, False]
    """
    return matches_each(frame, [cells])[0]


def matches_each(frame: pl.DataFrame, wanted: Sequence[Sequence[Cells]]) -> list[Mask]:
    """As `matches`, for several lists of cells in one query."""
    names = columns_of([one for cells in wanted for one in cells])
    columns = {name: frame.get_column(name, default=None) for name in with_companions(names)}
    for name in names:
        if columns[name] is None:
            raise unknown("column", name, frame.columns)
    needed = with_utc(pl.DataFrame([column for column in columns.values() if column is not None]))
    plains = plain_types(needed)
    masks = [np.zeros(frame.height, dtype=bool) for _ in wanted]
    if names:
        for mask, rows in zip(masks, CellLookup(wanted, plains).rows(plain_frame(needed, plains)), strict=True):
            mask[rows] = True
    return masks


def columns_of(cells: Sequence[Cells]) -> list[str]:
    """The columns that are read to find these cells."""
    return list(dict.fromkeys(name for one in cells for name in one.columns))


@immutable
class _JoinKey:
    """What `Cells` must share to be found by one join."""

    column: str
    keys: tuple[str, ...]
    tested: tuple[Condition, ...]


class CellLookup:
    """Several lists of cells, prepared once and then sought in any number of plain frames.

    `columns` are those that it reads. A frame that is only part of a table must come with its repeats `marked`.
    """

    def __init__(self, wanted: Sequence[Sequence[Cells]], plains: Mapping[str, Plain]) -> None:
        self._size = len(wanted)
        self._cells = [one for cells in wanted for one in cells]
        self.columns = [
            name for name in [*with_companions(columns_of(self._cells)), *keys_in(self._cells)] if name in plains
        ]
        self._aliases = {
            name: f"c{at}" for at, name in enumerate(dict.fromkeys([*self.columns, *keys_in(self._cells)]))
        }
        self._operands = Operands(plains, lambda name: pl.col(self._aliases[name]), pl.lit)
        shapes: dict[_JoinKey | None, list[tuple[int, Cells]]] = {}
        for number, cells in enumerate(wanted):
            for one in cells:
                shapes.setdefault(self._shape(one), []).append((number, one))
        tested: dict[int, list[Cells]] = {}
        self._joins: list[_Join] = []
        for shape, members in shapes.items():
            if shape is not None and len(members) > _FEW:
                self._joins += _joins(shape, members, self._operands)
            else:
                for number, one in members:
                    tested.setdefault(number, []).append(one)
        self._tests = [selection(cells, self._operands).alias(str(number)) for number, cells in tested.items()]

    def rows(self, frame: pl.DataFrame) -> list[Ints]:
        """For each list of cells, the ascending positions of the rows that hold one."""
        found = [np.empty(0, dtype=np.int64)] * self._size
        frame = marked(frame, self._cells)
        frame = pl.DataFrame([frame.get_column(name).alias(alias) for name, alias in self._aliases.items()])
        if self._tests:
            for mask in frame.select(self._tests).get_columns():
                found[int(mask.name)] = mask.arg_true().to_numpy().astype(np.int64)
        if self._joins:
            pairs = pl.concat(join.pairs(frame) for join in self._joins).collect()
            both = np.sort(pairs["number"].to_numpy() * frame.height + pairs["row"].to_numpy())
            numbers, rows = np.divmod(both[np.diff(both, prepend=-1) > 0], max(frame.height, 1))
            starts = np.flatnonzero(np.diff(numbers, prepend=-1))
            for number, part in zip(numbers[starts].tolist(), np.split(rows, starts)[1:], strict=True):
                found[number] = np.union1d(found[number], part) if len(found[number]) else part
        return found

    def _shape(self, cells: Cells) -> _JoinKey | None:
        """None if a join is no help, or cannot express the cells."""
        held = [condition for condition in cells.where if condition.plain]
        plain = self._operands.plain(cells.column)
        ranges = spans(cells, plain)
        if cells.is_open or cells.day is not None:
            return None
        if prod(len(condition.values) for condition in held) > _COMBINATIONS:
            return None
        if ranges and (not held or plain == "boolean"):
            return None
        if plain == "integer" and any(isinstance(end, float) for span in ranges for end in span):
            return None
        tested = tuple(condition for condition in cells.where if not condition.plain)
        return _JoinKey(cells.column, tuple(condition.column for condition in held), tested)


@immutable(eq=False)
class _Join:
    """A table of keys and the list that each belongs to, with the frame's columns to join it on."""

    table: pl.DataFrame
    keys: list[pl.Expr]
    before: list[pl.Expr]
    after: pl.Expr

    def pairs(self, frame: pl.DataFrame) -> pl.LazyFrame:
        rows = frame.lazy().with_row_index("row").filter(pl.lit(True), *self.before).with_columns(self.keys)
        on = [f"k{number}" for number in range(len(self.keys))]
        return rows.join(self.table.lazy(), on=on, nulls_equal=True).filter(self.after).select("number", "row")


def _joins(shape: _JoinKey, members: Sequence[tuple[int, Cells]], operands: Operands[pl.Expr]) -> Iterator[_Join]:
    """One join for the listed values of these cells, and one for their ranges."""
    plain = operands.plain(shape.column)
    equal, ranged = [], []
    for number, cells in members:
        held = [_keys(each.column, each.values, operands) for each in cells.where if each.plain]
        values, ranges = _keys(shape.column, cells.values, operands), spans(cells, plain)
        for combination in product(*held):
            key = (number, *(part for parts in combination for part in parts))
            equal += [key + value for value in values]
            ranged += [key + span for span in ranges]

    value, low, high, closed = operands.column(shape.column), pl.col("low"), pl.col("high"), pl.col("closed")
    within = pl.when(closed).then(value.is_between(low, high)).otherwise((value < high) | (value > low))
    ends = {"low": DTYPES[plain], "high": DTYPES[plain], "closed": pl.Boolean()}
    before = [meets(condition, operands) for condition in shape.tested]
    for rows, on, more, after in [
        (equal, (*shape.keys, shape.column), {}, pl.lit(True)),
        (ranged, shape.keys, ends, within),
    ]:
        if rows:
            names = [name for own in on for name in (own, word_column(own)) if name in operands.plains]
            keys = {f"k{number}": DTYPES[operands.plains[name]] for number, name in enumerate(names)}
            table = pl.DataFrame(rows, schema={"number": pl.Int64(), **keys, **more}, orient="row")
            columns = [operands.column(name).alias(key) for name, key in zip(names, keys, strict=True)]
            yield _Join(table, columns, before, after)


def _keys(name: str, values: Sequence[Value | None], operands: Operands[pl.Expr]) -> list[tuple[Any, ...]]:
    """What a column, and its word column if it has one, hold in a row that has each of these values."""
    plain, worded = operands.plain(name), word_column(name) in operands.plains
    keys: list[tuple[Any, ...]] = []
    for value in values:
        own = None if value is None else fitted(value, plain)
        if value is None or own is not None:
            keys.append((own, None) if worded else (own,))
        elif worded and isinstance(value, str):
            keys.append((None, value))
    return keys

"""Any table as a Narwhals frame, for the work that goes back to its engine as expressions."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, TypeAlias

import narwhals as nw
import polars as pl
from narwhals.dtypes import DType

from amiss.engines.frames import like
from amiss.engines.plain import plain_columns, plain_types
from amiss.engines.selection import Operands, as_text, selection
from amiss.errors import unknown
from amiss.findings import Cells
from amiss.table import Reading, Table
from amiss.tally import Value

Frame: TypeAlias = nw.LazyFrame[Any]

# No column of a user's has a name that starts like this once it has been aliased.
HIDDEN = "amiss_hidden_"
ROW = f"{HIDDEN}row"


def aliases_for(names: Sequence[str]) -> dict[str, str]:
    """Names that every engine reads as names: Spark trips on dots, Polars on `^x$`, and SQL ignores case."""
    return {name: f"amiss_{number}" for number, name in enumerate(names)}


def hidden(alias: str) -> str:
    """The name of a column's plain copy."""
    return HIDDEN + alias.removeprefix("amiss_")


@dataclass(frozen=True, eq=False)
class Typed:
    """A table's typed columns and their words, under safe names, and the way back.

    Attributes
    ----------
    frame
        Each column in its own type, and hidden plain copies. `matches` and `text` read the copies,
        so they see the data as it came, whatever has been changed since.
    columns
        The user's names, without the word columns.
    restore
        Given a native frame and the names for its columns, returns the kind of frame that the user passed.
    spell
        Makes a constant in the type of the named column.
    """

    frame: Frame
    columns: tuple[str, ...]
    reading: Reading
    aliases: dict[str, str] = field(repr=False)
    operands: Operands[nw.Expr] = field(repr=False)
    restore: Callable[[Any, Sequence[str]], Any] = field(repr=False)
    spell: Callable[[Value, DType], nw.Expr] = field(repr=False)

    @cached_property
    def schema(self) -> Mapping[str, DType]:
        """The type of each column and word column, by its real name."""
        dtypes = self.frame.collect_schema()
        return {name: dtypes[alias] for name, alias in self.aliases.items() if alias in dtypes}

    @property
    def row(self) -> nw.Expr:
        """The key, or else the 0-based position; null if there is neither."""
        return nw.col(ROW)

    def alias(self, name: str) -> str:
        """The name in `frame` of a column, or of one that is to be added."""
        return self.aliases.setdefault(name, f"amiss_{len(self.aliases)}")

    def col(self, name: str) -> nw.Expr:
        if name not in self.aliases:
            raise unknown("column", name, self.columns)
        return nw.col(self.aliases[name])

    def matches(self, cells: Sequence[Cells]) -> nw.Expr:
        """Whether a row holds one of these cells. It is never null."""
        return selection(cells, self.operands)

    def literal(self, name: str, value: Value | None) -> nw.Expr:
        """A value in the type of a column."""
        dtype = self.schema[name]
        return nw.lit(None).cast(dtype) if value is None else self.spell(value, dtype)

    def text(self, name: str) -> nw.Expr:
        """A column's cells as text, with words as typed."""
        return as_text(name, self.operands, nw.String)

    def stack(self, frames: Sequence[Frame]) -> Frame:
        """One frame from several with the same columns."""
        if len(frames) == 1:
            return frames[0]
        half = len(frames) // 2  # engines nest their unions, and refuse deep ones
        return nw.concat([self.stack(frames[:half]), self.stack(frames[half:])])

    def native(self, frame: Frame) -> Any:
        """Give the columns their real names, and return the kind of frame that the user passed."""
        shown = [name for name in frame.collect_schema().names() if not name.startswith(HIDDEN)]
        real = {alias: name for name, alias in self.aliases.items()}
        return self.restore(frame.select(shown).to_native(), [real.get(name, name) for name in shown])


def typed_table(table: Table, data: object, key: str | None) -> Typed:
    """Wrap a table that Polars handles. `data` is what the user passed."""
    schema, plains = table.frame.collect_schema(), plain_types(table.frame)
    aliases = aliases_for(schema.names())
    own = [pl.nth(position).alias(alias) for position, alias in enumerate(aliases.values())]
    copies = [column.alias(hidden(aliases[name])) for name, column in plain_columns(schema, plains).items()]
    frame = table.frame.lazy().select(*own, *copies)
    if key is None:
        frame = frame.with_row_index(ROW).with_columns(pl.col(ROW).cast(pl.Int64))
    else:
        frame = frame.with_columns(pl.col(aliases[key]).alias(ROW))

    def restore(native: pl.LazyFrame, names: Sequence[str]) -> Any:
        named = native.select(pl.nth(position).alias(name) for position, name in enumerate(names))
        return named if isinstance(table.frame, pl.LazyFrame) else like(named.collect(), data)

    operands = Operands(plains, lambda name: nw.col(hidden(aliases[name])), nw.lit)
    return Typed(nw.from_native(frame), table.columns, table.reading, aliases, operands, restore, _polars_constant)


def _polars_constant(value: Value, dtype: DType) -> nw.Expr:
    if isinstance(dtype, nw.Datetime) and dtype.time_zone and isinstance(value, datetime):
        return nw.lit(value.replace(tzinfo=None)).dt.replace_time_zone(dtype.time_zone).cast(dtype)
    if isinstance(dtype, nw.Duration) and isinstance(value, int | float):
        return nw.lit(round(value * 1e6)).cast(nw.Duration("us")).cast(dtype)
    return nw.lit(value).cast(dtype)

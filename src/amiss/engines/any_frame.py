"""Any table as a Narwhals frame, for the work that goes back to its engine as expressions."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import field
from datetime import datetime
from functools import cached_property
from typing import Any, TypeAlias

import narwhals as nw
import polars as pl
from narwhals.dtypes import DType

from amiss.cells import Cells
from amiss.engines.expressions import Operands, any_of, selection
from amiss.engines.frames import like
from amiss.engines.plain import plain_columns, plain_types, with_utc
from amiss.errors import unknown
from amiss.files.write.text import as_text
from amiss.immutable import immutable
from amiss.table import Reading, Table, stored_column
from amiss.tally import Value

Frame: TypeAlias = nw.LazyFrame[Any]
# Given a native frame, the columns to repeat, and for each new column those to stack in it, returns the long frame.
Unpivot: TypeAlias = Callable[[Any, Sequence[str], Mapping[str, Sequence[str]]], Any]

# No column of a user's has a name that starts like this once it has been aliased.
HIDDEN = "amiss_hidden_"
ROW = f"{HIDDEN}row"


def aliases_for(names: Sequence[str]) -> dict[str, str]:
    """Names that every engine reads as names: Spark trips on dots, Polars on `^x$`, and SQL ignores case."""
    return {name: f"amiss_{number}" for number, name in enumerate(names)}


def hidden(alias: str, what: str = "plain") -> str:
    """The name of one of a column's hidden copies."""
    return f"{HIDDEN}{what}_{alias.removeprefix('amiss_')}"


def first_of(choices: Sequence[nw.Expr]) -> nw.Expr:
    """The first of these that is not null. SQLite's COALESCE takes from 2 to 127."""
    if len(choices) > 100:
        return first_of([first_of(choices[start : start + 100]) for start in range(0, len(choices), 100)])
    return nw.coalesce(choices) if len(choices) > 1 else choices[0]


def lengthened(
    frame: Frame, rows: Sequence[Mapping[str, nw.Expr]], unpivot: Unpivot, keep: Sequence[str] = ()
) -> Frame:
    """Turn each row into several, in one scan. Those whose first field is null are left out."""
    fields = {field: [f"{field}_{number}" for number in range(len(rows))] for field in rows[0]}
    cells = [row[field].alias(names[number]) for field, names in fields.items() for number, row in enumerate(rows)]
    long: Frame = nw.from_native(unpivot(frame.select(*keep, *cells).to_native(), keep, fields))
    return long.filter(~nw.col(next(iter(fields))).is_null())


@immutable(eq=False, kw_only=True)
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
        Makes a constant of a given type.
    fetch
        Runs a query with a small result of numbers, text or truth values.
    staged
        Marks a frame as a step of its own, so that a database does not write its columns out again at each use.
    originals
        The hidden columns that hold cells as they were before they were typed.
    texts
        Those that spell out cells which their plain copies would not give exactly.
    untyped
        As for a `Table`.
    """

    frame: Frame
    columns: tuple[str, ...]
    reading: Reading
    aliases: dict[str, str] = field(repr=False)
    operands: Operands[nw.Expr] = field(repr=False)
    restore: Callable[[Any, Sequence[str]], Any] = field(repr=False)
    spell: Callable[[Value, DType], nw.Expr] = field(repr=False)
    unpivot: Unpivot = field(repr=False)
    fetch: Callable[[Frame], pl.DataFrame] = field(repr=False)
    staged: Callable[[Frame], Frame] = field(repr=False)
    originals: Mapping[str, str] = field(repr=False)
    texts: Mapping[str, str] = field(default_factory=dict, repr=False)
    untyped: frozenset[str] = frozenset()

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
        return self.aliases.setdefault(name, f"amiss_new_{len(self.aliases)}")

    def col(self, name: str) -> nw.Expr:
        if name not in self.aliases:
            raise unknown("column", name, self.columns)
        return nw.col(self.aliases[name])

    def matches(self, cells: Sequence[Cells]) -> nw.Expr:
        """Whether a row holds one of these cells. It is never null."""
        return selection(cells, self.operands)

    def original(self, name: str) -> nw.Expr:
        """A column as it was stored, before text was typed."""
        return nw.col(self.originals[name]) if name in self.originals else self.col(name)

    def text(self, name: str) -> nw.Expr:
        """A column's cells as text, exactly, with words as typed."""
        if name in self.texts:
            return nw.col(self.texts[name])
        if name in self.originals or self.schema[name].is_decimal() or self.schema[name].is_integer():
            return self.original(name).cast(nw.String)
        return self.operands.text(name, nw.String)

    def long(self, frame: Frame, cells: Mapping[str, Mapping[str, nw.Expr]]) -> Frame:
        """One line for each cell whose first field is not null: `row`, `column` and the fields, in one scan."""
        wanted = any_of([~next(iter(fields.values())).is_null() for fields in cells.values()], self.operands)
        rows = [{**fields, "column": nw.lit(name)} for name, fields in cells.items()]
        long = lengthened(frame.filter(wanted), rows, self.unpivot, keep=[ROW])
        return long.select(self.row.alias("row"), "column", *next(iter(cells.values())))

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


def polars_typed(table: Table, data: object, key: str | None) -> Typed:
    """Wrap a table that Polars handles. `data` is what the user passed."""
    whole = with_utc(table.stored() if table.stored else table.frame)
    schema, copies = whole.collect_schema(), set(map(stored_column, table.columns))
    aliases = aliases_for([name for name in schema if name not in copies])
    plains = plain_types(whole, aliases)
    originals = {name: hidden(alias, "stored") for name, alias in aliases.items() if stored_column(name) in schema}
    texts = {name: hidden(aliases[name], "text") for name in table.columns if name not in originals}
    texts = {name: alias for name, alias in texts.items() if plains.get(name) in (None, "datetime", "time")}
    columns = {name: pl.nth(position) for position, name in enumerate(schema)}
    frame = whole.lazy().select(
        *(columns[name].alias(alias) for name, alias in aliases.items()),
        *(columns[stored_column(name)].alias(alias) for name, alias in originals.items()),
        *(as_text(columns[name], schema[name]).alias(alias) for name, alias in texts.items()),
        *(column.alias(hidden(aliases[name])) for name, column in plain_columns(schema, plains).items()),
    )
    if key is None:
        frame = frame.with_row_index(ROW).with_columns(pl.col(ROW).cast(pl.Int64))
    else:
        frame = frame.with_columns(pl.col(aliases[key]).alias(ROW))

    def restore(native: pl.LazyFrame, names: Sequence[str]) -> Any:
        if isinstance(data, pl.LazyFrame):  # its column without a name was given one
            given = dict(zip(table.columns, data.collect_schema(), strict=True))
            names = [given.get(name, name) for name in names]
        named = native.select(pl.nth(position).alias(name) for position, name in enumerate(names))
        return named if isinstance(table.frame, pl.LazyFrame) else like(named.collect(), data)

    return Typed(
        frame=nw.from_native(frame),
        columns=table.columns,
        reading=table.reading,
        aliases=aliases,
        operands=Operands(plains, lambda name: nw.col(hidden(aliases[name])), nw.lit),
        restore=restore,
        spell=_constant,
        unpivot=_unpivot,
        fetch=_fetch,
        staged=lambda frame: frame,
        originals=originals,
        texts=texts,
        untyped=table.untyped,
    )


def _fetch(frame: Frame) -> pl.DataFrame:
    fetched: pl.DataFrame = frame.to_native().collect()
    return fetched


def _unpivot(frame: pl.LazyFrame, keep: Sequence[str], fields: Mapping[str, Sequence[str]]) -> pl.LazyFrame:
    return frame.select(*keep, **{field: pl.concat_arr(names) for field, names in fields.items()}).explode(*fields)


def _constant(value: Value, dtype: DType) -> nw.Expr:
    if isinstance(dtype, nw.Datetime) and dtype.time_zone and isinstance(value, datetime):
        return nw.lit(value.replace(tzinfo=None)).dt.replace_time_zone(dtype.time_zone).cast(dtype)
    if isinstance(dtype, nw.Duration) and isinstance(value, int | float):
        return nw.lit(round(value * 1e6)).cast(nw.Duration("us")).cast(dtype)
    return nw.lit(value).cast(dtype)

"""A table in an engine, with its columns made plain and its text typed."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import narwhals as nw
import polars as pl
from narwhals.typing import IntoDType

from amiss import files
from amiss.engines import column_counts
from amiss.engines.any_frame import ROW, Frame, Typed, aliases_for, hidden, lengthened
from amiss.engines.expressions import Operands
from amiss.engines.plain import (
    LARGEST_INTEGER,
    Plain,
    check_key,
    from_engine,
    may_overflow,
    plain_of,
    plain_series,
)
from amiss.engines.remote import typed_text
from amiss.engines.remote.engine import Conversion, Engine, Regular, mapped
from amiss.engines.remote.plain_values import DATES, MOMENTS, EngineOperands, constant, conversion_for, month_day_of
from amiss.errors import AmissWarning
from amiss.files.types.dates import Moment
from amiss.files.types.formats import BLANK, named, words_of
from amiss.table import Reading, Table, utc_column, word_column
from amiss.tally import Value
from amiss.wording import quoted

# A column of text is read as numbers or dates only if no more distinct texts than this need looking up.
IRREGULAR = 4_096
_UNREADABLE = "being spelled in too many ways for the engine to read"
_TEXT_FORMATS = ("text", BLANK)


@dataclass(frozen=True, eq=False)
class Typing:
    """The frame with its text typed, the type of each column and word column, and the words with their counts."""

    frame: Frame
    plains: Mapping[str, Plain]
    words: Mapping[str, pl.DataFrame]
    sample: Table


class RemoteTable:
    """Reads nothing until asked, and then each thing once."""

    def __init__(self, engine: Engine, reading: Reading, key: str | None) -> None:
        self.engine, self.key, self._reading = engine, key, reading
        self.columns = tuple(files.unique_names(engine.columns))
        self.aliases = aliases_for([*self.columns, *map(word_column, self.columns), *map(utc_column, self.columns)])
        own = [self.aliases[name] for name in self.columns]
        self.own: Frame = nw.from_native(engine.guarded(lambda: engine.renamed(own)))
        self.dtypes = dict(zip(self.columns, engine.dtypes(self.own), strict=True))
        if key is not None:
            check_key(key, self.columns, self.dtypes)
            if self._overflowing([key]):  # as floats, neighbouring keys would be one
                self.dtypes[key] = pl.Categorical()

    def plain(self, name: str) -> nw.Expr:
        return nw.col(hidden(self.aliases[name]))

    @cached_property
    def rows(self) -> int:
        return int(self.engine.fetch(self.own.select(nw.len()), "counting rows").item())

    @property
    def small(self) -> bool:
        """Whether the sample is the whole table."""
        return self.rows <= column_counts.sample_rows(len(self.plains))

    @cached_property
    def plains(self) -> dict[str, Plain]:
        """The plain types, before text is typed."""
        plains = {name: plain for name, dtype in self.dtypes.items() if (plain := plain_of(dtype))}
        plains |= dict.fromkeys(self._overflowing(list(plains)), "float")
        return plains | dict.fromkeys(map(utc_column, self._zoned), "datetime")

    @cached_property
    def _zoned(self) -> list[str]:
        """The columns whose wall clock may go back, and which so have a companion in UTC."""
        pairs = zip(self.columns, self.own.collect_schema().dtypes(), strict=True)
        return [name for name, dtype in pairs if getattr(dtype, "time_zone", None) not in (None, "UTC", "Etc/UTC")]

    def _overflowing(self, names: Sequence[str]) -> list[str]:
        """Those of these columns that hold an integer past 64 bits."""
        if not (wide := [name for name in names if may_overflow(self.dtypes[name])]):
            return []

        def beyond(name: str) -> nw.Expr:
            column = nw.col(self.aliases[name])
            if self.dtypes[name] == pl.UInt128:  # it shares no type with a signed number
                return column > nw.lit(LARGEST_INTEGER, nw.UInt128)
            return (column > LARGEST_INTEGER) | (column < -LARGEST_INTEGER)

        query = self.own.select(beyond(name).cast(nw.Int32).max() for name in wide)
        found = self.engine.fetch(query, "measuring integers").row(0)
        return [name for name, overflows in zip(wide, found, strict=True) if overflows]

    @cached_property
    def untyped(self) -> Frame:
        """The table with a plain copy of each column, in which text is still text."""
        conversions: dict[str, tuple[str, Conversion]] = {
            hidden(self.aliases[utc_column(name)]): (self.aliases[name], "utc") for name in self._zoned
        }
        copies: dict[str, nw.Expr] = {}
        for name in filter(self.plains.__contains__, self.columns):
            alias, dtype, plain = self.aliases[name], self.dtypes[name], self.plains[name]
            own = column = nw.col(alias)
            if how := conversion_for(dtype, plain):
                conversions[hidden(alias, "cast")] = alias, how
                column = nw.col(hidden(alias, "cast"))
            if dtype == pl.String:
                conversions[hidden(alias)] = alias, "trimmed"
                column = nw.col(hidden(alias))
            copies[hidden(alias)] = self._as_plain(column, dtype, plain)
            if plain in DATES:
                copies[hidden(alias, "day")] = month_day_of(own, column, plain)
        return self._extended(nw.from_native(self.engine.converted(self.own.to_native(), conversions)), copies)

    def _extended(self, frame: Frame, columns: Mapping[str, nw.Expr]) -> Frame:
        return self.engine.staged(frame.with_columns(**columns)) if columns else frame

    def _as_plain(self, column: nw.Expr, dtype: pl.DataType, plain: Plain) -> nw.Expr:
        if plain == "float":
            column = column.cast(nw.Float64)
            return nw.when(~column.is_nan()).then(column) if self.engine.has_nan else column
        if dtype == pl.String:
            return nw.when(column != "").then(column)
        return column if plain in ("text", "boolean") else column.cast(nw.Int64)

    def fetch_plain(self, frame: Frame, plains: Mapping[str, Plain], label: str) -> pl.DataFrame:
        """Fetch these plain columns, under their real names."""
        if not plains:
            return pl.DataFrame()
        fetched = self.engine.fetch(frame.select(map(self.plain, plains)), label)
        pairs = zip(fetched.get_columns(), plains.items(), strict=True)
        return pl.DataFrame([from_engine(column, plain).alias(name) for column, (name, plain) in pairs])

    @cached_property
    def _drawn(self) -> pl.DataFrame:
        size = column_counts.sample_rows(len(self.plains))
        frame = self.untyped
        if self.plains and not self.small:
            frame = frame.select(map(self.plain, self.plains))
            frame = nw.from_native(self.engine.sampled(frame.to_native(), min(size / self.rows, 1.0)))
        return self.fetch_plain(frame, self.plains, "sampling").head(size)

    @cached_property
    def sample(self) -> Table:
        """The sample, with its text typed as a file's would be. Categories and the like stay as they are."""
        return self._type_sample(self._reading)

    def _type_sample(self, reading: Reading) -> Table:
        drawn = [
            column.cast(pl.Categorical) if self.dtypes.get(column.name) == pl.Categorical else column
            for column in self._drawn.get_columns()
        ]
        typed = files.type_frame(pl.DataFrame(drawn), reading)
        return replace(typed, name=self.engine.name, columns=tuple(filter(self.dtypes.__contains__, typed.columns)))

    @cached_property
    def typing(self) -> Typing:
        """Type the text in the engine, as the sample suggests. One scan finds the cells that it cannot read."""
        formats = {name: each for name, each in self.sample.reading.formats.items() if self.dtypes[name] == pl.String}
        formats = {name: each for name, each in formats.items() if each not in _TEXT_FORMATS}
        frame, regulars = self._regulars(formats)
        plains, words, settled, notes = dict(self.plains), {}, {}, []
        copies: dict[str, nw.Expr] = {}
        for name, counted in self._irregular(frame, regulars).items():
            if counted.height > IRREGULAR:
                settled[name] = "text"
                notes.append(f"{name!r} was audited as text, {_UNREADABLE}")
                continue
            text = counted["value"]
            read = files.type_frame(text.to_frame(), Reading(formats={"value": formats[name]}))
            values = read.frame.lazy().collect()["value"]
            settled[name], plains[name] = read.reading.formats["value"], plain_of(values.dtype) or "text"
            plains[word_column(name)] = "text"
            words[name] = counted.filter(values.is_null() & words_of(text).is_not_null())
            copies |= self._parsed(name, regulars[name], plains[name], text, values, words[name]["value"])
        sample = self.sample
        if settled != formats:
            retyped = self._type_sample(replace(sample.reading, formats={**sample.reading.formats, **settled}))
            sample = replace(retyped, notes=(*sample.notes, *notes))
        return Typing(self._extended(frame, copies), plains, words, sample)

    def _regulars(self, formats: Mapping[str, str]) -> tuple[Frame, dict[str, Regular | None]]:
        """How the engine reads each column's format, and the frame on which it does."""
        known = {name: named(format) for name, format in formats.items()}
        patterns = {
            hidden(self.aliases[name]): each.pattern for name, each in known.items() if isinstance(each, Moment)
        }
        frame, own = self.engine.read_moments(self.untyped, patterns)
        return frame, {
            name: own.get(hidden(self.aliases[name]))
            or typed_text.regular(self.plain(name), each, plain_of(each.dtype) or "text", self.engine.first_group)
            for name, each in known.items()
        }

    def _irregular(self, frame: Frame, regulars: Mapping[str, Regular | None]) -> dict[str, pl.DataFrame]:
        """For each column, the distinct texts that the engine cannot read, with their rows: one too many at most."""
        if not regulars:
            return {}
        rows = []
        for number, (name, regular) in enumerate(regulars.items()):
            text = self.plain(name)
            rows.append(
                {"value": text if regular is None else nw.when(~regular.test).then(text), "nth": nw.lit(number)}
            )
        counted = lengthened(frame, rows, self.engine.unpivot).group_by("nth", "value").agg(rows=nw.len())
        ranked = counted.with_columns(rank=nw.col("rows").cum_count().over("nth", order_by="value"))
        found = self.engine.fetch(ranked.filter(nw.col("rank") <= IRREGULAR + 1), "reading text")
        return {
            name: found.filter(pl.col("nth") == number).select("value", "rows") for number, name in enumerate(regulars)
        }

    def _parsed(
        self, name: str, regular: Regular | None, plain: Plain, text: pl.Series, values: pl.Series, words: pl.Series
    ) -> dict[str, nw.Expr]:
        """The hidden columns of a column of text, given how its irregular texts are read."""
        cell = self.plain(name)
        dtype = nw.Float64 if plain == "float" else nw.Boolean if plain == "boolean" else nw.Int64
        known, values = text.filter(values.is_not_null()), plain_series(values.drop_nulls(), plain)

        def either(direct: nw.Expr | None, looked_up: Sequence[Value], dtype: IntoDType) -> nw.Expr:
            other = mapped(cell, dict(zip(known, looked_up, strict=True)), dtype) if len(known) else nw.lit(None, dtype)
            if regular is None or direct is None:
                return other
            return nw.when(regular.test).then(direct.cast(dtype)).otherwise(other)

        numbers = column_counts.numbers(values).tolist() if plain in MOMENTS else values.to_list()
        alias = self.aliases[name]
        copies = {hidden(alias): either(regular.value if regular else None, numbers, dtype)}
        if plain in DATES:
            month_days = (values.dt.month().cast(pl.Int64) * 100 + values.dt.day()).to_list()
            copies[hidden(alias, "day")] = either(regular.month_day if regular else None, month_days, nw.Int64)
        word = nw.when(cell.is_in(words.to_list())).then(cell) if len(words) else nw.lit(None, nw.String)
        return copies | {hidden(self.aliases[word_column(name)]): word}

    def operands(self, plains: Mapping[str, Plain]) -> Operands[nw.Expr]:
        return EngineOperands(plains, self.plain, nw.lit, self.aliases)

    def typed(self) -> Typed:
        """The table for expressions. Dates that are held as text stay text, as the engine has no portable parser."""
        texts = [name for name in self.columns if self.dtypes[name] == pl.String]
        frame, plains, reading = self.untyped, self.plains, self._reading
        if any(reading.formats.get(name) != "text" for name in texts):
            frame, plains, reading = self.typing.frame, dict(self.typing.plains), self.typing.sample.reading
        if unread := [
            name
            for name in texts
            if plains[name] == "text" and self._reading.formats.get(name, BLANK) not in _TEXT_FORMATS
        ]:
            warnings.warn(f"{quoted(unread)} stayed text, {_UNREADABLE}; cast it first", AmissWarning, stacklevel=4)
        aliases = {name: alias for name, alias in self.aliases.items() if name in self.dtypes or name in plains}
        # No expression knows a type of the engine's own, such as UUID, so it too is handled through its text.
        schema = self.own.collect_schema()
        foreign = [name for name in self.plains if plains[name] == "text" and schema[aliases[name]] == nw.Unknown]
        originals = {name: hidden(aliases[name], "stored") for name in (*texts, *foreign)}
        own = {aliases[name]: self.plain(name) for name in aliases if name in originals or name not in self.dtypes}
        for name in texts:
            if plains[name] in MOMENTS:
                own[aliases[name]] = nw.when(~self.plain(name).is_null()).then(nw.col(hidden(aliases[name], "cast")))
        own |= {alias: nw.col(aliases[name]) for name, alias in originals.items()}
        row = nw.lit(None, nw.Int64) if self.key is None else nw.col(aliases[self.key])
        return Typed(
            frame=frame.with_columns(**own, **{ROW: row}),
            columns=self.columns,
            reading=reading,
            aliases=aliases,
            operands=self.operands(plains),
            restore=self.engine.restored,
            spell=constant,
            unpivot=self.engine.unpivot,
            fetch=self.engine.fetch,
            staged=self.engine.staged,
            originals=originals,
            texts={name: hidden(aliases[name], "cast") for name in originals},
        )

"""Type the text columns of a table, whether it is held whole or streamed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import polars as pl

from amiss.files.types.ambiguity import Settled, settle
from amiss.files.types.cell_shapes import is_value, nameless, unread
from amiss.files.types.changed_spelling import respelled
from amiss.files.types.formats import BLANK, DIGITS, Format, Text, named, read_together, unpadded, words_of
from amiss.files.types.inference import Inference, has_leading_zeros
from amiss.files.types.numbers import Number
from amiss.table import PolarsFrame, Reading, Table, stored_column, word_column
from amiss.threads import check_not_forked, each
from amiss.wording import quoted

_CELLS_A_BATCH = 2_000_000


@dataclass
class _Pin:
    """A column whose format is given. An integer widens for a fraction."""

    format: Format
    latest: pl.Series | None = None
    worded: bool = False
    yielding: bool = False

    def expected(self, text: pl.Series) -> list[Format]:
        if self.yielding and has_leading_zeros(text):
            self.format = Text()
        return [self.format]

    def see(self, text: pl.Series, readings: Mapping[Format, pl.Series]) -> None:
        values = readings[self.format]
        if isinstance(self.format, Number) and (wider := self.format.widened(text, values)):
            self.format, values = wider, wider.read(text)
        self.worded |= not isinstance(self.format, Text) and _words(text, values) is not None
        self.latest = values

    def misfits(self, text: pl.Series) -> bool:
        """Whether the latest batch had words that look like values."""
        words = _words(text, self.latest) if self.worded and self.latest is not None else None
        return words is not None and any(map(is_value, words.drop_nulls().unique(maintain_order=True).head(50)))


class Typist:
    """Sees every batch of a table's text columns, and then types them.

    `separator` is that of the file, which says something of its decimal mark. It is None for cells that
    a program wrote, whose decimal mark is a point.
    """

    def __init__(self, names: Sequence[str], reading: Reading, separator: str | None = None) -> None:
        self._reading, self._separator = reading, separator
        pins = {name: reading.formats[name] for name in names if reading.formats.get(name, BLANK) != BLANK}
        self._columns = {
            name: _Pin(named(pins[name]), yielding=pins[name] == DIGITS) if name in pins else Inference(name, reading)
            for name in names
        }
        self._respelled: defaultdict[str, list[str]] = defaultdict(list)
        self._started = False

    def see(self, batch: pl.DataFrame) -> None:
        self._show({text.name: nameless(text) for text in batch.get_columns()}, list(self._columns), batch.height)
        # Only a file is written in one go. In a frame, a row must read the same alone as among others.
        if self._separator is not None and not self._started:
            self._respell(batch, self._separator)
        self._started = True

    def narrow(self, names: Sequence[str]) -> None:
        """Look only at these columns from now on, if the others can no longer settle how they are spelled."""
        if len(names) < len(self._columns) and all(isinstance(self._columns[name], _Pin) for name in names):
            self._columns = {name: self._columns[name] for name in names}

    def _show(self, texts: Mapping[str, pl.Series], names: Sequence[str], rows: int) -> None:
        expected = {name: self._columns[name].expected(texts[name]) for name in names}
        values = iter(read_together([(format, texts[name]) for name in names for format in expected[name]], rows))
        readings = {name: dict(zip(expected[name], values, strict=False)) for name in names}
        each(lambda name: self._columns[name].see(texts[name], readings[name]), names, rows=rows)

    def _respell(self, batch: pl.DataFrame, separator: str) -> None:
        pins = {name: column for name, column in self._columns.items() if isinstance(column, _Pin)}
        if not any(pin.misfits(nameless(batch[name])) for name, pin in pins.items()):
            return
        for name, format in respelled({name: pin.format for name, pin in pins.items()}, batch, separator).items():
            self._respelled[f"read as '{format}', since this file does not fit '{pins[name].format}'"].append(name)
            self._columns[name] = _Pin(format)
            self._show({name: nameless(batch[name])}, [name], batch.height)

    def is_blank(self, name: str) -> bool:
        column = self._columns[name]
        return isinstance(column, Inference) and column.blank

    def table(self, frame: pl.DataFrame | pl.LazyFrame, names: Sequence[str]) -> Table:
        """Type these columns of all the rows seen. A DataFrame must have been seen as one batch."""
        columns = {name: self._columns[name] for name in names if name in self._columns}
        inferred = [column for column in self._columns.values() if isinstance(column, Inference)]
        settled = settle(inferred, self._reading, self._separator)
        formats = {
            name: column.format if isinstance(column, _Pin) else settled.formats[name]
            for name, column in columns.items()
        }
        spelled = {name: BLANK if self.is_blank(name) else str(format) for name, format in formats.items()}
        if isinstance(frame, pl.LazyFrame):
            worded = [name for name, column in columns.items() if column.worded]
            frame = frame.select(map(_column, names))
            typed: pl.DataFrame | pl.LazyFrame = apply_formats(frame, spelled, worded)
        else:
            typed = _assemble(frame, names, formats, self._latest)

        def stored() -> pl.DataFrame | pl.LazyFrame:
            if isinstance(frame, pl.LazyFrame):
                return apply_formats(with_stored(frame, formats), spelled, worded)
            return pl.DataFrame([*typed, *(frame.get_column(name).alias(stored_column(name)) for name in formats)])  # type: ignore[misc]

        reading = _filled_in(self._reading, spelled, settled)
        notes = (*(f"{quoted(columns)}: {remark}" for remark, columns in self._respelled.items()), *settled.notes)
        return Table(typed, tuple(names), reading=reading, notes=notes, unsettled=settled.unsettled, stored=stored)

    def _latest(self, name: str, format: Format) -> pl.Series | None:
        column = self._columns[name]
        return column.latest if isinstance(column, _Pin) else column.latest.get(format)


def type_frame(frame: pl.DataFrame | pl.LazyFrame, reading: Reading | None = None) -> Table:
    """Type the text columns of a frame as a file's. A lazy frame takes one pass over them, and stays lazy.

    >>> type_frame(pl.DataFrame({"dose": ["1.5", "?", "2"]})).frame.rows()
    [(1.5, None), (None, '?'), (2.0, None)]
    """
    check_not_forked()
    reading = reading or Reading()
    schema = frame.collect_schema()
    if textless := [name for name in reading.formats if _needs_text(schema.get(name), reading.formats[name])]:
        frame = frame.cast(dict.fromkeys(textless, pl.String))
    texts = [name for name, dtype in schema.items() if dtype == pl.String or name in textless]
    typist = Typist(texts, reading)
    if isinstance(frame, pl.DataFrame):
        typist.see(frame)
    elif texts:
        rows = _CELLS_A_BATCH // len(texts)
        for batch in frame.select(map(_column, texts)).collect_batches(chunk_size=rows, engine="streaming"):
            typist.see(batch)
    table = typist.table(frame, schema.names())
    if not (textless and (stored := table.stored)):
        return table
    back = {stored_column(name): schema[name] for name in textless}
    return replace(table, stored=lambda: stored().cast(back))  # type: ignore[arg-type]


def with_stored(frame: PolarsFrame, names: Iterable[str]) -> PolarsFrame:
    """Add a copy of each of these columns, which typing will leave alone."""
    return cast("PolarsFrame", frame.with_columns(_column(name).alias(stored_column(name)) for name in names))


def apply_formats(frame: PolarsFrame, formats: Mapping[str, str], worded: Collection[str] | None = None) -> PolarsFrame:
    """Type the text columns named in `formats`, with types that do not depend on what they hold.

    The columns in `worded` get a word column; by default all do that are not text.
    """
    schema = frame.collect_schema()
    typed = []
    for name in filter(lambda name: schema.get(name) == pl.String, formats):
        format, text = named(formats[name]), _column(name)
        if isinstance(format, Text):
            typed.append(unpadded(text))
            continue
        typed.append(text.map_batches(partial(_value_column, format), format.dtype, is_elementwise=True))
        if worded is None or name in worded:
            words = text.map_batches(partial(_word_column, format), pl.String, is_elementwise=True)
            typed.append(words.alias(word_column(name)))
    return cast("PolarsFrame", frame.with_columns(typed))


def _column(name: str) -> pl.Expr:
    """The column of this very name, though it be "*" or look like a pattern."""
    return pl.col(f"^{pl.escape_regex(name)}$" if name == "*" or name.startswith("^") else name)


def _needs_text(dtype: pl.DataType | None, format: str) -> bool:
    """Whether a pinned column arrived as something else: all null, or dates as numbers."""
    return dtype is not None and (dtype == pl.Null or (dtype.is_numeric() and format.startswith("date")))


def _assemble(
    frame: pl.DataFrame,
    names: Sequence[str],
    formats: Mapping[str, Format],
    known: Callable[[str, Format], pl.Series | None],
) -> pl.DataFrame:
    values = {name: found for name, format in formats.items() if (found := known(name, format)) is not None}
    fresh = {name: (format, nameless(frame.get_column(name))) for name, format in formats.items() if name not in values}
    values.update(zip(fresh, read_together(list(fresh.values()), frame.height), strict=True))
    gaps = [name for name, format in formats.items() if not isinstance(format, Text) and values[name].has_nulls()]
    found_words = each(lambda name: _words(nameless(frame.get_column(name)), values[name]), gaps, rows=frame.height)
    words = [some.alias(word_column(name)) for name, some in zip(gaps, found_words, strict=True) if some is not None]
    return pl.DataFrame(
        [*(values[name].alias(name) if name in values else frame.get_column(name) for name in names), *words]
    )


def _words(text: pl.Series, values: pl.Series) -> pl.Series | None:
    """The word column, if any cell is a word."""
    if (rows := unread(text, values)) is None:
        return None
    words = words_of(text[rows])
    return text.clear(len(text)).scatter(rows, words) if words.null_count() < len(words) else None


def _value_column(format: Format, text: pl.Series) -> pl.Series:
    return format.read(nameless(text)).alias(text.name)


def _word_column(format: Format, text: pl.Series) -> pl.Series:
    words = _words(nameless(text), format.read(nameless(text)))
    return text.clear(len(text)) if words is None else words


def fill_in(reading: Reading, **found: str | int | None) -> Reading:
    """Record the settings that were worked out, leaving those that were given."""
    new = {name: value for name, value in found.items() if value is not None and getattr(reading, name) is None}
    return replace(reading, guessed=reading.guessed.union(new), **new)  # type: ignore[arg-type]


def _filled_in(reading: Reading, formats: Mapping[str, str], settled: Settled) -> Reading:
    return fill_in(replace(reading, formats=formats), decimal=settled.decimal, day_first=settled.day_first)

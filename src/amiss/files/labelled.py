"""Files that label their values: those of SPSS, Stata and SAS. Declared missing codes stay as they are stored."""

from __future__ import annotations

import io
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate, count, pairwise
from typing import Any

import numpy as np
import polars as pl
import pyreadstat

from amiss.codebook import Codebook
from amiss.errors import AmissError, unknown
from amiss.files.stream import Stream, check_width
from amiss.files.types.columns import type_frame
from amiss.files.types.formats import BLANK, named, words_of
from amiss.immutable import immutable
from amiss.table import Reading, Table
from amiss.tally import DAY, Value
from amiss.wording import quoted

_CELLS_A_READ = 10_000_000  # pyreadstat makes a Python object of each
_SECOND = 1_000_000
_YEAR_1, _YEAR_10000 = -719_162, 2_932_897  # in days since 1970
_MEMBER = re.compile(rb"HEADER RECORD\*{7}MEMB(?:ER|V8)  HEADER RECORD")
_ROWS = re.compile(rb"HEADER RECORD\*{7}OBS(?:  |V8)   HEADER RECORD")
_LETTERS = list(b"ABCDEFGHIJKLMNOPQRSTUVWXYZ_")
_CARD = 80  # a transport file is made of records this long
_NAME_AT = 2 * _CARD + 8


@immutable
class _Calendar:
    """How a program counts time.

    `origin` is its day 0 and `first_day` the earliest that it can show, in days since 1970. `date`, `datetime` and
    `time` match the display formats that mark a number as one. `date_tick` is the microseconds in one unit of a
    date, and `tick` in one of the other two.
    """

    origin: int
    first_day: int
    date_tick: int
    tick: int
    date: str
    datetime: str
    time: str


_SPSS = _Calendar(-141_428, -141_427, _SECOND, _SECOND, r"[AEJS]?DATE\d|[MQW].?YR", "DATETIME|YMDHMS", "TIME")
_STATA = _Calendar(-3653, _YEAR_1, DAY, 1000, "%-?t?d", "%-?t[cC]", "%-?t[cC][Hh][HhMmSs:._Aa]*$")
_SAS = _Calendar(
    -3653,
    _YEAR_1,
    DAY,
    _SECOND,
    r"(?:(?:NL|WEEK|WORD)?DAT[EX]|(?:DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM)[BCDNPS]?|MONYY|YYMON|JULIAN|\w+8601DA)[\d.]*$",
    r"DATETIME|DATEAMPM|MDYAMPM|NLDATM|DTDATE|\w+8601D[TN]",
    r"TIME|HHMM|TOD|\w+8601TM",
)


def _read_xport(file: io.BytesIO, *, user_missing: bool, **options: Any) -> tuple[dict[str, list[Any]], Any]:
    """`read_xport` has no `user_missing`, and makes blanks of .A to .Z. In the rows, each is its letter and zeros."""
    cells, about = pyreadstat.read_xport(file, **options)
    data, widths = file.getvalue(), about.variable_storage_width
    if not (user_missing and (rows := len(next(iter(cells.values()), ())))):
        return cells, about
    start, width = next(at.start() for at in _ROWS.finditer(data) if at.start() % _CARD == 0), sum(widths.values())
    table = np.frombuffer(data, np.uint8, rows * width, start + _CARD + options["row_offset"] * width).reshape(rows, -1)
    for name, end in zip(cells, accumulate(widths.values()), strict=True):
        if about.readstat_variable_types[name] != "string":
            first, rest = table[:, end - widths[name]], table[:, end - widths[name] + 1 : end]
            for row in (tagged := np.flatnonzero(np.isin(first, _LETTERS) & ~rest.any(axis=1))):
                cells[name][row] = chr(first[row])
            about.missing_user_values |= {name: list(map(chr, np.unique(first[tagged])))} if len(tagged) else {}
    return cells, about


_PROGRAMS: dict[str, tuple[Callable[..., Any], _Calendar]] = {
    "SPSS": (pyreadstat.read_sav, _SPSS),
    "Stata": (pyreadstat.read_dta, _STATA),
    "SAS": (pyreadstat.read_sas7bdat, _SAS),
    "SAS transport": (_read_xport, _SAS),
}
_FORMATS = {
    pl.Int64: "integer",
    pl.Date: "date %Y-%m-%d",
    pl.Datetime: "datetime %Y-%m-%d %H:%M:%S%.f",
    pl.Time: "time %H:%M:%S%.f",
}


def load_labelled(kind: str, stream: Stream, reading: Reading) -> Table:
    """Read a file of one of these programs, with a codebook for each column of which it declares anything."""
    reader, calendar = _PROGRAMS[kind]
    data, notes = _member(stream.whole(), reading.sheet) if kind == "SAS transport" else (stream.whole(), ())
    try:
        values, tags, about = _parse(reader, data, reading.encoding)
    except UnicodeError:
        raise AmissError(f"its text is not {reading.encoding or 'utf-8'}; name the right one with --encoding") from None
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError) as error:
        reason = str(error).lower()
        raise AmissError(f"the {kind} file is cut short, corrupt, locked or in another --encoding ({reason})") from None
    columns, formats, books = [], {}, {}
    for column, tagged in zip(values, tags, strict=True):
        name = column.name
        book = _as_declared(about, name, tagged)
        if column.dtype != pl.String:
            column, words, book = _numbers(column, book, about.original_variable_types[name] or "", calendar)
            if (words := words.fill_null(tagged)).count():
                formats[name] = _FORMATS.get(column.dtype.base_type(), "number")
                column = column.cast(pl.String).fill_null(words)
        columns.append(column.alias(name))
        books[name] = book
    untyped = frozenset(formats)  # numbers and dates that are text only to hold their words
    formats |= {name: format for name, format in reading.formats.items() if format != BLANK}
    table = type_frame(pl.DataFrame(columns), replace(reading, formats=formats))
    for name in (column.name for column in values if column.dtype == pl.String):
        texts = pl.Series(_codes(books[name]), dtype=pl.String)
        books[name] = _recoded(books[name], named(table.reading.formats[name]).read(texts), words_of(texts))
    declared = {name: book for name, book in books.items() if book != Codebook()}
    return replace(table, notes=(*notes, *table.notes), codebooks=declared, untyped=untyped)


def _member(data: bytes, wanted: str | None) -> tuple[bytes, tuple[str, ...]]:
    """One table of a transport file, which may hold several: pyreadstat would read the others as its rows."""
    starts = [found.start() for found in _MEMBER.finditer(data) if found.start() % _CARD == 0]
    if not starts or len(data) % _CARD:
        raise AmissError("the SAS transport file is cut short or corrupt")
    if len(starts) == 1:
        return data, ()
    length = 32 if b"LIBV8" in data[:_CARD] else 8
    members = {
        data[start + _NAME_AT : start + _NAME_AT + length].decode("latin-1").strip(): data[start:end]
        for start, end in pairwise([*starts, len(data)])
    }
    if wanted is not None and wanted not in members:
        raise unknown("table", wanted, members)
    name = wanted or max(members, key=lambda name: len(members[name]))
    others = quoted((other for other in members if other != name), most=8)
    return data[: starts[0]] + members[name], () if wanted else (
        f"read table {name!r}; --sheet picks another: {others}",
    )


def _parse(reader: Callable[..., Any], data: bytes, encoding: str | None) -> tuple[pl.DataFrame, pl.DataFrame, Any]:
    """The values as stored, the words such as ".a" that stand in place of some, and the file's dictionary."""

    def read(**options: Any) -> Any:
        options |= {"output_format": "dict", "user_missing": True, "disable_datetime_conversion": True}
        return reader(io.BytesIO(data), encoding=encoding, **options)

    about = read(metadataonly=True)[1]
    check_width(about.number_columns)
    step = _CELLS_A_READ // max(about.number_columns, 1)
    values, tags = [], []
    for offset in count(0, step):
        cells, part = read(row_offset=offset, row_limit=step)
        pairs = [
            _split(name, column, about.readstat_variable_types[name], tagged=name in part.missing_user_values)
            for name, column in cells.items()
        ]
        values.append(pl.DataFrame([column for column, _ in pairs]))
        tags.append(pl.DataFrame([words for _, words in pairs]))
        if values[-1].height < step:
            break
    if values[0].is_empty():
        raise AmissError("it has no rows")
    return pl.concat(values), pl.concat(tags), about


def _split(name: str, cells: list[Any], stored: str, *, tagged: bool) -> tuple[pl.Series, pl.Series]:
    dtype = {"string": pl.String, "float": pl.Float32, "double": pl.Float64}.get(stored, pl.Int64)
    if not tagged:
        return pl.Series(name, cells, dtype), pl.Series(name, dtype=pl.String).clear(len(cells))
    numbers = [None if isinstance(cell, str) else cell for cell in cells]
    words = [f".{cell}" if isinstance(cell, str) else None for cell in cells]
    return pl.Series(name, numbers, dtype), pl.Series(name, words, pl.String)


def _as_declared(about: Any, name: str, tagged: pl.Series) -> Codebook:
    """A column's codebook, with its codes as they are stored."""
    labels = about.variable_value_labels.get(name, {})
    if about.readstat_variable_types[name] != "string":
        labels = {f".{code}" if isinstance(code, str) else code: label for code, label in labels.items()}
    ranges = [(one["lo"], one["hi"]) for one in about.missing_ranges.get(name, ())]
    return Codebook(
        (about.column_names_to_labels[name] or "").strip() or None,
        labels,
        (*(low for low, high in ranges if low == high), *tagged.drop_nulls().unique().sort()),
        tuple((low, high) for low, high in ranges if low != high),
    )


def _numbers(
    values: pl.Series, book: Codebook, shown_as: str, calendar: _Calendar
) -> tuple[pl.Series, pl.Series, Codebook]:
    """A column of numbers in the type that it stands for, the words for those that have none, and its codes."""
    kind = next((kind for kind in ("time", "datetime", "date") if re.match(getattr(calendar, kind), shown_as)), None)
    if kind:  # a range of ticks means nothing among dates
        within = [code for ends in book.missing_ranges for code in values.filter(values.is_between(*ends)).unique()]
        book = replace(book, missing=(*book.missing, *sorted(within)), missing_ranges=())
    # The codes ride along with the values, so that both come out in one type.
    codes = pl.Series([None if isinstance(code, str) else code for code in _codes(book)], dtype=pl.Float64)
    numbers = pl.concat([values, codes.cast(values.dtype, strict=False).alias(values.name)])
    if numbers.dtype.is_float() and ((numbers == numbers.round()) & (numbers.abs() <= 2**53)).all():
        numbers = numbers.cast(pl.Int64)
    typed = _moments(numbers, kind, calendar, book.missing) if kind else numbers
    words = pl.select(pl.when(typed.is_null()).then(numbers)).to_series().cast(pl.String).str.strip_suffix(".0")
    rows = len(values)
    # A 32-bit 0.1 is known to everyone, and to the checks, as 0.1.
    spelled = typed[rows:].cast(pl.String).cast(pl.Float64) if typed.dtype == pl.Float32 else typed[rows:]
    return typed[:rows], words[:rows], _recoded(book, spelled, words[rows:])


def _moments(numbers: pl.Series, kind: str, calendar: _Calendar, missing: Sequence[Value]) -> pl.Series:
    """Dates or times, and null for a number that can be none. Times past 24 hours are spans, and stay numbers."""
    tick = calendar.date_tick if kind == "date" else calendar.tick
    exact = numbers.cast(pl.Float64)
    if kind == "time":
        low, high, origin = 0, DAY, 0
    else:
        origin = calendar.origin * DAY
        low, high = (calendar.first_day - calendar.origin) * DAY, _YEAR_10000 * DAY - origin
    fits = exact.is_between(low / tick, high / tick, closed="left")
    if kind == "time" and not (fits | exact.is_in([float(c) for c in missing if isinstance(c, int | float)])).all():
        return numbers
    exact = pl.select(pl.when(fits).then(exact)).to_series()
    whole = exact.floor()
    moments = whole.cast(pl.Int64) * tick + ((exact - whole) * tick).round().cast(pl.Int64) + origin
    if kind == "time":
        return (moments * 1000).cast(pl.Time)
    return moments.cast(pl.Datetime("us")).cast(
        pl.Date if kind == "date" and (moments % DAY == 0).all() else pl.Datetime
    )


def _codes(book: Codebook) -> list[Value]:
    return [*book.value_labels, *book.missing]


def _recoded(book: Codebook, typed: pl.Series, words: pl.Series) -> Codebook:
    """Put in place of each of `_codes` its typed value, or else its word."""
    new = {
        code: (word or code) if value is None else value
        for code, value, word in zip(_codes(book), typed, words, strict=True)
    }
    labels = {new[code]: label for code, label in book.value_labels.items()}
    return replace(book, value_labels=labels, missing=tuple(dict.fromkeys(new[code] for code in book.missing)))

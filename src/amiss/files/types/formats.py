"""A column's type and spelling, and the short string that stands for it in a plan."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from typing import ClassVar, TypeAlias

import polars as pl

from amiss.errors import AmissError
from amiss.files.types import dates, numbers
from amiss.files.types.cell_shapes import LONGEST, last_bytes
from amiss.files.types.dates import Moment
from amiss.files.types.numbers import Number
from amiss.immutable import immutable
from amiss.threads import each

BLANK = "blank"  # the format of a column that held nothing, which pins nothing
DIGITS = "digits"  # whole numbers, unless one has a leading zero, which makes them all text
_CELLS_A_READ = 100_000
_FEW_CELLS = 20_000  # stripping this many costs no more than asking whether they need it
_TRUTHS = {"true": "false", "wahr": "falsch", "vrai": "faux", "verdadero": "falso"}


@immutable
class Boolean:
    """Two words, in any letter case."""

    noun: ClassVar[str] = "truth values"
    dtype: ClassVar[pl.DataType] = pl.Boolean()

    true: str
    false: str

    def __str__(self) -> str:
        return f"boolean {self.true}/{self.false}"

    def read(self, text: pl.Series) -> pl.Series:
        true = text == self.true
        if (true | (text == self.false)).all():
            return true
        truths = {"true": True, "false": False, self.true.lower(): True, self.false.lower(): False}
        return text.str.strip_chars().str.to_lowercase().replace_strict(truths, default=None, return_dtype=self.dtype)

    def spell(self, values: pl.Expr) -> pl.Expr:
        return pl.when(values).then(pl.lit(self.true)).when(~values).then(pl.lit(self.false))


@immutable
class Text:
    """Text, without its padding."""

    noun: ClassVar[str] = "text"
    dtype: ClassVar[pl.DataType] = pl.String()

    def __str__(self) -> str:
        return "text"

    def read(self, text: pl.Series) -> pl.Series:
        if len(text) > _FEW_CELLS and _is_bare(text):
            return text
        text = text.str.strip_chars()
        return text.set(empty, None) if (empty := text == "").any() else text

    def spell(self, values: pl.Expr) -> pl.Expr:
        return values.cast(pl.String)


@immutable
class Span:
    """A length of time in hours, minutes and seconds, as a sheet shows it: 25:30:00."""

    noun: ClassVar[str] = "durations"
    dtype: ClassVar[pl.DataType] = pl.Duration("us")

    def __str__(self) -> str:
        return "duration"

    def read(self, text: pl.Series) -> pl.Series:
        parts = text.str.extract_groups(r"^\s*(-?)([0-9]{1,9}):([0-5][0-9])(?::([0-5][0-9](?:\.[0-9]{1,6})?))?\s*$")
        sign, hours, minutes, seconds = parts.struct.unnest()
        ticks = (seconds.cast(pl.Float64).fill_null(0) * 1e6).round().cast(pl.Int64)
        ticks += (hours.cast(pl.Int64) * 60 + minutes.cast(pl.Int64)) * 60_000_000
        return (ticks * (1 - 2 * (sign == "-").cast(pl.Int64))).cast(self.dtype)

    def spell(self, values: pl.Expr) -> pl.Expr:
        size = values.dt.total_microseconds().abs()
        clock = (size % 3_600_000_000 * 1000).cast(pl.Time).dt.to_string(":%M:%S%.f")
        sign = pl.when(values.dt.total_microseconds() < 0).then(pl.lit("-")).otherwise(pl.lit(""))
        return pl.concat_str(sign, (size // 3_600_000_000).cast(pl.String).str.zfill(2), clock)


Format: TypeAlias = Number | Moment | Span | Boolean | Text


def _is_bare(text: pl.Series) -> bool:
    """Whether it is quick to show that no cell is empty or padded. Stripping would copy them all."""
    last = last_bytes(text)
    doubtful = (text < "!") | (text > "\x7f") | (last <= ord(" ")) | (last > 0x7F)
    if 4 * doubtful.sum() > len(text):
        return False
    cells = text.filter(doubtful)
    return ((cells.str.strip_chars() == cells) & (cells != "")).all()


def read_together(wanted: Sequence[tuple[Format, pl.Series]], rows: int) -> list[pl.Series]:
    """Read each column in its format. Short ones are read end to end, since each call into Polars has its price."""
    alike: defaultdict[Format, list[int]] = defaultdict(list)
    for position, (format, _) in enumerate(wanted):
        alike[format].append(position)
    step = max(_CELLS_A_READ // max(rows, 1), 1)
    runs = [same[start : start + step] for same in alike.values() for start in range(0, len(same), step)]

    def read(run: list[int]) -> list[pl.Series]:
        values = wanted[run[0]][0].read(pl.concat([wanted[position][1] for position in run], rechunk=len(run) > 1))
        return [values.slice(at * rows, rows) for at in range(len(run))]

    parts = each(read, runs, rows=rows * max(map(len, runs), default=0))
    found = dict(zip(chain.from_iterable(runs), chain.from_iterable(parts), strict=True))
    return [found[position] for position in range(len(wanted))]


def unpadded(text: pl.Expr) -> pl.Expr:
    """Text without its padding, and null where nothing else is there."""
    return text.str.strip_chars().replace("", None)


def words_of(text: pl.Series) -> pl.Series:
    """Cells that did not parse, as words. NaN is how programs write a blank, so it is none."""
    words = text.str.strip_chars()
    blank = (words == "") | (words == "NaN") | (words == "nan")
    return words.set(blank, None) if blank.any() else words


@lru_cache(maxsize=256)
def named(name: str) -> Format:
    """The format that this string stands for.

    >>> named("number $1,234.5").group, str(named("date %d.%m.%Y"))
    (',', 'date %d.%m.%Y')
    """
    kind, _, spelling = name.partition(" ")
    found: Format | None = None
    if kind in ("integer", "number"):
        found = Number.named(kind, spelling)
    elif kind in ("date", "datetime", "time"):
        found = Moment.named(kind, spelling)
    elif kind == "boolean" and (spelling or "/").count("/") == 1:
        found = Boolean(*(spelling or "true/false").split("/"))
    elif name == DIGITS:
        found = numbers.INTEGER
    elif name == "duration":
        found = Span()
    elif name in ("text", BLANK):
        found = Text()
    if found is None:
        raise AmissError(f"{name!r} is not a format; write one like 'text', 'number 1,234.5' or 'date %d/%m/%Y'")
    return found


def spell(values: pl.Expr, format: str) -> pl.Expr:
    """Write typed values as text in one of `Reading.formats`.

    >>> pl.select(spell(pl.lit(-1234.5), "number 1.234,5 €")).item()
    '-1.234,5 €'
    """
    return named(format).spell(values)


def propose(cells: Sequence[str]) -> dict[Format, int]:
    """The formats that these cells could be in, with how many of them each would read."""
    if max(map(len, cells), default=0) > LONGEST:
        cells = [cell for cell in cells if len(cell) <= LONGEST]
    proposals: dict[Format, int] = dict(numbers.propose(cells).items())
    if max(proposals.values(), default=0) < len(cells):
        proposals.update(dates.propose(cells).items())
        for true, false in _TRUTHS.items():
            if truths := [cell for cell in cells if cell.lower() in (true, false)]:
                case = str.upper if truths[0].isupper() else str.lower if truths[0].islower() else str.title
                proposals[Boolean(case(true), case(false))] = len(truths)
    return proposals

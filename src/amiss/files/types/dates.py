"""Dates and times as people write them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from typing import Any, ClassVar, NamedTuple

import polars as pl

from amiss.files.types.cell_shapes import LONGEST, commonest, unread
from amiss.immutable import immutable
from amiss.tally import DAY

PIVOT = 40  # two-digit years run from 1940 to 2039; a fixed window reads a file the same way in any year
SERIAL = "serial"  # the pattern of a spreadsheet's count of days
_SERIAL_OF_1970 = 25569

# English, German, French, Spanish, Portuguese, Italian, Dutch and Scandinavian. Any unique start names a month.
_MONTH_NAMES = (
    "january januar jänner janvier enero janeiro gennaio januari",
    "february februar février fevrier febrero fevereiro febbraio februari",
    "march märz maerz mrz mär mars marzo março maart mrt marts",
    "april avril abril aprile",
    "may mai mayo maio maggio mei maj",
    "june juni juin junio junho giugno",
    "july juli juillet julio julho luglio",
    "august août aout agosto augustus augusti",
    "september septembre septiembre setembro settembre",
    "october oktober octobre octubre outubro ottobre",
    "november novembre noviembre novembro",
    "december dezember décembre decembre diciembre dezembro dicembre desember",
)
_MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in range(3, len(name) + 1)
    if name[:length] != "jui"
}

_D, _M, _Y4 = r"(?P<d>\d\d?)", r"(?P<m>\d\d?)", r"(?P<Y>\d{4})"
_Y, _B = r"(?P<Y>\d{4}|\d\d)", r"(?P<b>[^\W\d_]{3,10})\.?"
_HALF = r" ?(?P<p>[ap]\.?m\.?)"
_SECONDS = r"(?P=c)(?P<S>\d\d)(?P<f>[.,]\d{1,9})?"
_CLOCK = rf"(?P<H>\d\d?)(?:(?P<c>[:.])(?P<M>\d\d)(?:{_SECONDS})?|(?= ?[ap]\.?m))(?:{_HALF})?"
_ZONE = r"(?: ?(?P<z>Z|(?:UTC|GMT)?[-+]\d\d(?::?\d\d)?|UTC|GMT))?"
_DAYS = "mon tue wed thu fri sat sun".split()
_WEEKDAY = rf"(?:(?P<a>(?:{'|'.join(_DAYS)})[a-z]{{0,6}}),? )?"
_THEN_CLOCK = rf"(?:(?:[T_:]|,? +| at | - ){_CLOCK}{_ZONE})?"
# Each spelling with the order that it presumes: none, day first, month first, or a two-digit year first.
_SPELLINGS = (
    ("", rf"{_Y4}(?P<s>[-/.]|\. ){_M}(?P=s){_D}\.?{_THEN_CLOCK}"),
    ("dmy", rf"{_WEEKDAY}{_D}(?P<s>[-/.]|\. ){_M}(?P=s){_Y}{_THEN_CLOCK}"),
    ("mdy", rf"{_WEEKDAY}{_M}(?P<s>[-/.]){_D}(?P=s){_Y}{_THEN_CLOCK}"),
    ("ymd", rf"(?P<Y>\d\d)(?P<s>[-/.])(?P<m>\d\d)(?P=s)(?P<d>\d\d){_THEN_CLOCK}"),
    ("", rf"{_WEEKDAY}{_D}(?:st|nd|rd|th|er|\.)?(?:[-/ ]| de | of )?{_B}(?:[-/ ]|, | de )?{_Y}{_THEN_CLOCK}"),
    ("", rf"{_WEEKDAY}{_B}(?P<s>[-/ ]) ?{_D}(?:st|nd|rd|th)?(?:(?P=s)|, ?){_Y}{_THEN_CLOCK}"),
    ("", rf"{_WEEKDAY}{_B} +{_D} {_CLOCK}{_ZONE} {_Y4}"),
    ("", rf"{_Y4}[-/ ]{_B}(?:[-/ ]{_D}{_THEN_CLOCK})?"),
    ("", rf"{_Y4}[年년] ?{_M}[月월](?: ?{_D}[日일]{_THEN_CLOCK})?"),
    ("", rf"{_Y4}(?P<m>\d\d)(?P<d>\d\d)(?:T(?P<H>\d\d)(?P<M>\d\d)(?P<S>\d\d)?{_ZONE})"),
    ("", rf"{_Y4}(?P<m>\d\d)(?P<d>\d\d)[ T]{_CLOCK}"),
    ("", r"(?P<Y>(?:1[6-9]|2[01])\d\d)(?:[-/]|-?M)(?P<m>\d\d)"),
    ("", rf"{_M}/(?P<Y>(?:19|20)\d\d)"),
    ("", rf"{_B}(?:[-/ ]|, | de )?{_Y4}"),
    ("", rf"{_B}[-/](?P<Y>\d\d)"),
    ("time", rf"(?=\d\d?:|\d\d\.\d\d\.\d\d$|\d\d? ?[ap]\.?m){_CLOCK}"),
)
_ANY_DATE = re.compile(r"\d(?:[-/:年년MT]|\.\d+\.|\. |[a-z]{0,2}[ .]?[^\W\d]{2})|[^\W\d]{3}\.?[-/, ]*\d")
_WORD = re.compile(r"[^\W\d_]+")
_VERSION = re.compile(r"\d\.\d\d?\.\d\d|\d\d\.\d\.\d\d")
_SCHOOL_YEAR = re.compile(r"\d\d(\d\d)[-/](\d\d)")


@cache
def _compiled(spelling: str) -> re.Pattern[str]:
    """Each takes a millisecond to compile, and most files need only the first."""
    return re.compile(spelling, re.IGNORECASE)


class _Parsed(NamedTuple):
    """One way to read a cell. `moment` is in UTC if the cell has a zone."""

    order: str
    moment: datetime
    match: re.Match[str]

    def has(self, part: str) -> bool:
        return part in self.match.re.groupindex and bool(self.match[part])

    @property
    def pattern(self) -> str:
        """The cell with a strftime directive for each part."""
        parts = self.match.groupdict("")
        directives = {
            "Y": "%Y" if len(parts.get("Y", "")) == 4 else "%y",
            "b": "%b" if len(parts.get("b", "")) == 3 else "%B",
            "a": "%a" if len(parts.get("a", "")) == 3 else "%A",
            "H": "%I" if parts.get("p") else "%H",
            "z": "%:z" if ":" in parts.get("z", "") else "%z" if parts.get("z", "")[-1:].isdigit() else parts.get("z"),
            "S": "%S%.f" if parts.get("f") else "%S",
            "f": "",
        }
        pattern = self.match.string
        for part in sorted((part for part in parts if parts[part] and part not in "sc"), key=self.match.start)[::-1]:
            start, end = self.match.span(part)
            pattern = f"{pattern[:start]}{directives.get(part, '%' + part)}{pattern[end:]}"
        return pattern


def _parse(cell: str) -> Iterator[_Parsed]:
    """Every way in which this cell is a real date or time."""
    if len(cell) > LONGEST or not _ANY_DATE.search(cell) or _VERSION.fullmatch(cell):
        return
    if (word := _WORD.match(cell)) and word[0].lower() not in _MONTHS and word[0][:3].lower() not in _DAYS:
        return  # which spares compiling every spelling for a label such as "region 3"
    cell = cell.replace("\u00a0", " ").replace("\u202f", " ")
    for order, spelling in _SPELLINGS:
        if (match := _compiled(spelling).fullmatch(cell)) and (moment := _moment(match.groupdict(""))):
            yield _Parsed(order, moment, match)
            if not order:
                return


def _moment(parts: dict[str, str]) -> datetime | None:
    year, month, day, hour, minute, second = (
        int(parts.get(part) or default) for part, default in zip("YmdHMS", (1970, 1, 1, 0, 0, 0), strict=True)
    )
    if len(parts.get("Y", "")) == 2:
        year += 2000 if year < PIVOT else 1900
    if name := parts.get("b"):
        month = _MONTHS.get(name.lower(), 0)
    if half := parts.get("p"):
        hour = hour % 12 + 12 * (half[0] in "pP") if hour <= 12 else 99
    if (hour, minute, second) > (24, 0, 0) or max(minute, second) > 59:  # loggers end their day at 24:00
        return None
    clock = timedelta(0, hour * 3600 + minute * 60 + second, int(parts.get("f", "")[1:7].ljust(6, "0")))
    if (zone := parts.get("z")) and (offset := re.search(r"([-+])(\d\d):?(\d*)", zone)):
        clock -= timedelta(hours=int(offset[1] + offset[2]), minutes=int(offset[1] + (offset[3] or "0")))
    try:
        return datetime(year, month, day) + clock
    except (ValueError, OverflowError):
        return None


@immutable
class Moment:
    """One way to write dates, date-times or times: a strftime pattern.

    Cells in other spellings are read too, unless they put the day and the month the other way round.

    >>> Moment("date", "%d/%m/%Y").read(pl.Series(["03/04/2024", "5 mars 2024", "04/13/2024"])).to_list()
    [datetime.date(2024, 4, 3), datetime.date(2024, 3, 5), None]
    """

    noun: ClassVar[str] = "dates"

    kind: str
    pattern: str

    @classmethod
    def named(cls, kind: str, pattern: str) -> Moment | None:
        """The inverse of `str`."""
        allowed = "HIMSp" if kind == "time" else "YymdbBaAHIMSpz"
        known = re.fullmatch(rf"(?:[^%]|%[{allowed}]|%\.f{'' if kind == 'time' else '|%:z'})+", pattern)
        return cls(kind, pattern) if known and ("%" in pattern or (pattern == SERIAL and kind != "time")) else None

    def __str__(self) -> str:
        return f"{self.kind} {self.pattern}"

    @property
    def order(self) -> str:
        """ "dmy", "mdy" or "ymd" for a spelling that could be read in another order, "time", or nothing."""
        if self.kind == "time":
            return "time"
        order = "".join(re.findall(r"%([dmyY])", self.pattern))
        return order.lower() if order in ("dmY", "dmy", "mdY", "mdy", "ymd") else ""

    @property
    def zoned(self) -> bool:
        return self.kind == "datetime" and re.search(r"%:?z|Z|UTC|GMT", self.pattern) is not None

    @property
    def dtype(self) -> pl.DataType:
        if self.kind == "datetime":
            return pl.Datetime("us", "UTC" if self.zoned else None)
        return pl.Date() if self.kind == "date" else pl.Time()

    def read(self, text: pl.Series) -> pl.Series:
        """The dates, and null for all else. Cells that miss the pattern are read one distinct value at a time."""
        values = self._read_exact(text)
        if (rows := unread(text, values)) is None:
            return values
        rest = text[rows].str.strip_chars()
        distinct = rest.unique()
        parsed = self._read_exact(distinct)
        missed = parsed.is_null().arg_true()
        moments = pl.Series([self._read_cell(cell) for cell in distinct.gather(missed)], dtype=self.dtype)
        return values.scatter(rows, rest.replace_strict(distinct, parsed.scatter(missed, moments)))

    def spell(self, values: pl.Expr) -> pl.Expr:
        """Write dates this way."""
        if self.kind == "time":
            spelled = values.dt.to_string(self.pattern)
        elif self.pattern == SERIAL:
            spelled = (values.dt.epoch("us") / DAY + _SERIAL_OF_1970).cast(pl.String).str.strip_suffix(".0")
        else:
            spelled = values.cast(pl.Datetime("us", "UTC")).dt.to_string(self.pattern)
        # A value that the pattern would change, such as the year 1900 in two digits, is written in ISO form.
        same = spelled.map_batches(self.read, self.dtype, is_elementwise=True) == values
        return pl.when(same).then(spelled).otherwise(values.dt.to_string("iso:strict"))

    def _read_exact(self, text: pl.Series) -> pl.Series:
        if self.pattern == SERIAL:
            days = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
            seconds = ((days.set(~days.is_between(1, 2958465), None) - _SERIAL_OF_1970) * 86400).round().cast(pl.Int64)
            return (seconds * 1_000_000).cast(pl.Datetime("us")).cast(self.dtype)
        try:
            if self.kind == "time":
                return text.str.to_time(self.pattern, strict=False)
            values = _strptime(text, self.dtype, re.sub("%:?z", "%#z", self.pattern))
        except pl.exceptions.PolarsError:  # a pattern that Polars does not take, such as an hour without minutes
            return pl.Series(text.name, dtype=self.dtype).extend_constant(None, len(text))
        # Polars takes "24" for the year 24, and has its own window for two digits.
        first, last = (1900 + PIVOT, 1999 + PIVOT) if "%y" in self.pattern else (1000, 9999)
        extremes = values.to_frame("x").select(pl.min("x").dt.year(), pl.max("x").dt.year().alias("y")).row(0)
        if all(year is None or first <= year <= last for year in extremes):
            return values
        return values.set(~values.dt.year().is_between(first, last), None)

    def _read_cell(self, cell: str) -> date | time | None:
        readings = [parsed for parsed in _parse(cell) if (parsed.order == "time") == (self.kind == "time")]
        if self.order:
            readings = [parsed for parsed in readings if parsed.order in ("", self.order)]
        if len({parsed.moment for parsed in readings}) != 1 or readings[0].has("z") != self.zoned:
            return None
        moment = readings[0].moment
        if self.kind == "date":
            return moment.date() if moment.time() == time() else None
        return moment.time() if self.kind == "time" else moment.replace(tzinfo=UTC if self.zoned else None)


def _strptime(text: pl.Series, dtype: Any, pattern: str) -> pl.Series:
    """Polars reads fractions of a second six times faster if it is told how many digits they have."""

    def read(cells: pl.Series, pattern: str) -> pl.Series:
        return cells.str.strptime(dtype, pattern, strict=False, cache=False)

    first = filter(None, text.head(20).to_list()) if pattern.endswith(("%.f", "%.fZ")) else ()
    digits = {len(cell.rpartition(".")[2].removesuffix("Z")) for cell in first}
    if digits not in ({3}, {6}):
        return read(text, pattern)
    values = read(text, pattern.replace("%.f", f".%{digits.pop()}f"))
    return values if (rows := unread(text, values)) is None else values.scatter(rows, read(text[rows], pattern))


def propose(cells: Sequence[str]) -> dict[Moment, int]:
    """The ways in which these cells could be dates or times, with how many of them each would read.

    >>> [str(moment) for moment in propose(["03/04/2024", "05/04/2024"])]
    ['date %d/%m/%Y', 'date %m/%d/%Y']
    """
    years = [_SCHOOL_YEAR.fullmatch(cell) for cell in cells]
    if all(year and (int(year[1]) + 1) % 100 == int(year[2]) for year in years):  # 2010-11 and 2011-12
        return {}
    readings = [parsed for cell in cells for parsed in _parse(cell)]
    orders = [order for order in ("dmy", "mdy", "ymd", "", "time") if any(each.order == order for each in readings)]
    proposals = {}
    for order in orders:
        fitting = [each for each in readings if each.order == order or (not each.order and order != "time")]
        zoned = commonest((each.has("z") for each in fitting), False)
        fitting = [each for each in fitting if each.has("z") == zoned]
        timed = any(each.has("H") for each in fitting)
        if models := [each for each in fitting if each.order == order]:
            # The fullest spelling is the likeliest to read them all: %.f takes no fraction too.
            for part in "Hf":
                models = [each for each in models if each.has(part)] or models
            pattern = commonest((each.pattern for each in models[:: len(models) // 8 + 1]), "")
            kind = "time" if order == "time" else "datetime" if timed else "date"
            proposals[Moment(kind, pattern)] = len(fitting)
    return proposals

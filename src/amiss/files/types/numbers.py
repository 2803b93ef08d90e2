"""Numbers as people write them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import ClassVar

import polars as pl

from amiss.files.types.cell_shapes import commonest, unread
from amiss.immutable import immutable

_CURRENCY = (
    r"[A-Z]{0,2}\$|[€£¥₹₩₽₺₪₫฿₦₱¢]|USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|NZD|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|HUF|ZAR"
    r"|kr\.?|zł|Kč|Rs\.?|Fr\.|円|元"
)
# A lone capital is left out: "12A" and "3C" are more often codes than amperes and degrees.
UNIT = (
    r"[%‰]|° ?[CF]?|℃|[kmµμ]?g|[kcmµμn]?m[²³23]?|[mdc]?[lL]|lbs?|oz|ft|mi|[mµ]?s|sec|min|h|hrs?|km/h|m/s|mph|[kMG]Wh?"
    r"|Wh|[hkM]?Pa|m?bar|psi|mmHg|[kMG]?Hz|[kKMGT]B|m[VA]|pp[mb]|dB|k?cal|bpm|rpm|[mµμ]g/(?:d?[lL]|m[³3])|mmol/[lL]"
)
_MARK = r"(?: ?(?:\*{1,3}|[†‡]|[¹²³⁴-⁹]\)?|\[\w{1,2}\]|\(\w\))| [bcdefprsu]{1,3}| [EPRF])"
_LOOKALIKES = {
    **dict.fromkeys("\u2212\u2013\u2012\u2010\u2011\uff0d", "-"),
    **dict.fromkeys("\u00a0\u202f\u2009\u2007", " "),
    **{chr(0xFEE0 + ord(plain)): plain for plain in "0123456789.,+%"},
    "\u2019": "'",
}
_TO_ASCII = str.maketrans(_LOOKALIKES)
# This and the shapes are compiled at their first use, which a table of plain numbers never makes.
_CELL = (
    rf"(?P<open>\()?[-+]?(?P<prefix>(?:{_CURRENCY}) ?)?(?(open)|(?P<late>\()?)[-+]? ?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?[.,]?(?:[eE][-+]?[0-9]+)?)-?"
    rf"(?P<suffix> ?(?:{_CURRENCY}|{UNIT}))?(?(open)\))(?(late)\))(?P<mark>{_MARK})?"
)
_SPELLING = re.compile(r"(?P<prefix>.*?)1(?P<group>[.,' ]?)234(?P<decimal>[.,])5(?P<suffix>.*?)(?P<marks> \*)?")
_PLAIN_INTEGERS = re.compile(r"(?:[-+]?[0-9]{1,18}\n)+")
_PLAIN_NUMBERS = re.compile(r"(?:[-+]?(?:[0-9]{0,18}\.[0-9]+|[0-9]{1,18})(?:[eE][-+]?[0-9]+)?\n)++")
_NOT_THOUSANDS = re.compile(r"\.(?![0-9]{3}\n)|\b0\.")
_ANY_NUMBER = re.compile(r"(?i)\d|inf")
_INFINITY = re.compile(r"[-+]?inf(?:inity)?", re.IGNORECASE)


def _shape(decimal: str, group: str) -> str:
    """The digits of a number with these marks. Groups are of three, or of two as in India's 1,23,456."""
    thousands = rf"[1-9][0-9]{{0,2}}(?:[{group}][0-9]{{3}})+|" if group else ""
    lakhs = "[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}|" if group == "," else ""
    return rf"(?:{thousands}{lakhs}[0-9]*)(?:[{decimal}][0-9]*)?(?:[eE][-+]?[0-9]+)?"


_SHAPES = {
    decimal: {group: _shape(decimal, group) for group in ("", other, " ", "'")} for decimal, other in (".,", ",.")
}


@immutable
class Number:
    """One way to write numbers. `marks` lets them carry footnote marks, as in "12.5*".

    >>> euros = Number(decimal=",", group=".", suffix=" €")
    >>> str(euros), euros.read(pl.Series(["1.234,5 €", "(3 €)", "n/a"])).to_list()
    ('number 1.234,5 €', [1234.5, -3.0, None])
    """

    noun: ClassVar[str] = "numbers"

    whole: bool = False
    decimal: str = "."
    group: str = ""
    prefix: str = ""
    suffix: str = ""
    marks: bool = False

    @classmethod
    def named(cls, kind: str, spelling: str) -> Number | None:
        """The inverse of `str`."""
        if not (match := _SPELLING.fullmatch(spelling or "1234.5")) or match["group"] == match["decimal"]:
            return None
        prefix, group, decimal, suffix, marks = match.groups()
        return cls(kind == "integer", decimal, group, prefix, suffix, bool(marks))

    def __str__(self) -> str:
        spelling = f" {self.prefix}1{self.group}234{self.decimal}5{self.suffix}{' *' * self.marks}"
        return ("integer" if self.whole else "number") + (spelling if spelling != " 1234.5" else "")

    @property
    def dtype(self) -> pl.DataType:
        return pl.Int64() if self.whole else pl.Float64()

    def read(self, text: pl.Series) -> pl.Series:
        """The numbers, and null for all else. Only the cells that need it take the slower steps."""
        values = self._read_exact(text)
        for tidy in (_unpad, self._tidy):
            if (rows := unread(text, values)) is None or not _may_hold_numbers(rest := text[rows]):
                break
            values = values.scatter(rows, self._read_exact(tidy(rest)))
        total = 0 if self.whole else values.sum()  # the quickest way to rule out NaN
        return values if total == total else values.fill_nan(None)

    def widened(self, text: pl.Series, values: pl.Series) -> Number | None:
        """The same spelling with fractions, if that reads more of these cells and rounds none of these values."""
        if not self.whole or (rows := unread(text, values)) is None or not _may_hold_numbers(text[rows]):
            return None
        wider = replace(self, whole=False)
        return wider if wider.read(text[rows]).count() and values.is_between(-(2**53), 2**53).all() else None

    def spell(self, values: pl.Expr) -> pl.Expr:
        """Write numbers this way."""
        text = values.cast(pl.String).str.strip_suffix(".0")
        parts = text.str.extract_groups(r"^(?<sign>-?)(?<whole>[0-9]*)(?<rest>.*)$").struct
        whole = parts.field("whole")
        if self.group:
            backwards = whole.str.reverse().str.replace_all("([0-9]{3})", "${1}" + self.group)
            whole = backwards.str.strip_suffix(self.group).str.reverse()
        rest = parts.field("rest").str.replace(".", self.decimal, literal=True)
        return pl.concat_str(parts.field("sign"), pl.lit(self.prefix), whole, rest, pl.lit(self.suffix))

    def _read_exact(self, text: pl.Series) -> pl.Series:
        if self._digits is not None:
            text = text.to_frame("text").select(self._digits.alias(text.name)).to_series()
        return text.cast(self.dtype, strict=False)

    @cached_property
    def _digits(self) -> pl.Expr | None:
        """What turns this spelling into the one that a cast reads, or None if it is that one."""
        if replace(self, whole=False, marks=False) == Number():
            return None
        text = pl.col("text")
        text = text.str.strip_prefix(self.prefix) if self.prefix else text
        text = digits = text.str.strip_suffix(self.suffix) if self.suffix else text
        digits = digits.str.replace_all(self.group, "", literal=True) if self.group else digits
        digits = digits.str.replace(",", ".", literal=True) if self.decimal == "," and not self.whole else digits
        if self.group:
            shape = rf"^[-+]?(?:{_shape(self.decimal, self.group)}|(?i:inf|infinity))$"
            return pl.when(text.str.contains(shape)).then(digits)
        by_comma = self.decimal == "," and not self.whole  # the cast would take a point as well
        return pl.when(~text.str.contains(".", literal=True)).then(digits) if by_comma else digits

    def _tidy(self, text: pl.Series) -> pl.Series:
        """Rewrite what is unusual: lookalike characters, marks, and signs in brackets or at the end."""
        cell = pl.col("text")
        if text.str.contains(r"[^ -~]").any():
            cell = cell.str.replace_many(_LOOKALIKES)
        cell = cell.str.strip_chars()
        for affix in filter(None, (self.prefix.strip(), self.suffix.strip())):
            cell = cell.str.replace(
                rf"^([-+(]?){pl.escape_regex(affix)} ?| ?{pl.escape_regex(affix)}(\)?{_MARK}?)$", "${1}${2}"
            )
        cell = cell.str.replace(f"{_MARK}$", "") if self.marks else cell
        negative = cell.str.ends_with("-") | (cell.str.starts_with("(") & cell.str.ends_with(")"))
        cell = pl.when(negative).then("-" + cell.str.strip_prefix("(").str.head(-1)).otherwise(cell)
        cell = cell.str.replace("- ", "-", literal=True)
        return text.to_frame("text").lazy().select(cell).collect().to_series()


INTEGER, FRACTION = Number(whole=True), Number()  # shared, with what they have cached


def _may_hold_numbers(text: pl.Series) -> bool:
    if len(text) < 20:  # a call into Polars costs more than this many searches
        return any(map(_ANY_NUMBER.search, text.to_list()))
    return text.str.contains(_ANY_NUMBER.pattern).any()


def _unpad(text: pl.Series) -> pl.Series:
    return text.str.strip_chars()


def plain_format(cells: Sequence[str]) -> Number | None:
    """The format of cells that are all numbers as programs write them, if they can be read in no other way."""
    lines = "\n".join([*cells, ""])
    if _PLAIN_INTEGERS.fullmatch(lines):
        return INTEGER
    return FRACTION if _PLAIN_NUMBERS.fullmatch(lines) and _NOT_THOUSANDS.search(lines) else None


def propose(cells: Sequence[str]) -> dict[Number, int]:
    """The ways in which these cells could be numbers, with how many of them each would read.

    >>> [str(number) for number in propose(["1.250", "980"])]
    ['number', 'integer 1.234,5']
    """
    if number := plain_format(cells):
        return {number: len(cells)}
    plain = (cell if cell.isascii() else cell.translate(_TO_ASCII) for cell in cells)
    matches = list(filter(None, map(re.compile(_CELL).fullmatch, plain)))
    infinities = sum(_INFINITY.fullmatch(cell) is not None for cell in cells)
    decimals = ".," if any(mark in match["digits"] for match in matches for mark in ".,") else "."
    proposals = (_fit(matches, infinities, decimal) for decimal in decimals)
    return {number: count for number, count in proposals if count}


def _fit(matches: Sequence[re.Match[str]], infinities: int, decimal: str) -> tuple[Number, int]:
    """The spelling with this decimal mark that reads the most cells, and how many those are."""
    grouped = [
        (
            match,
            next((group for group, shape in _SHAPES[decimal].items() if re.fullmatch(shape, match["digits"])), None),
        )
        for match in matches
    ]
    group = commonest((group for _, group in grouped if group), "")
    matches = [match for match, its_group in grouped if its_group in ("", group)]
    prefix = commonest((match["prefix"] for match in matches if match["prefix"]), "")
    suffix = commonest((match["suffix"] or "" for match in matches), "")  # a few "5%" among bare numbers are words
    matches = [
        match
        for match in matches
        if (match["prefix"] or prefix).strip() == prefix.strip()
        and (match["suffix"] or suffix).strip() == suffix.strip()
    ]
    marked = sum(bool(match["mark"]) for match in matches)
    if all(match["mark"] and len(match["digits"]) <= 2 for match in matches):  # "1 b" and "2 c" alone are codes
        matches, marked = [], 0
    digits = [match["digits"].replace(group, "") for match in matches]
    whole = not infinities and all(number.isdigit() for number in digits)
    too_long = {number for number in digits if whole and int(number) >= 2**63}
    if len(too_long) > 1 or (too_long and too_long == set(digits)):  # identifiers, which a float would round
        return Number(), 0
    return Number(whole, decimal, group, prefix, suffix, marked > 0), len(matches) + infinities

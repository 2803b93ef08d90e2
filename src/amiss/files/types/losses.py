"""Whether text can be stored as the numbers or dates that it was read as, with nothing of its meaning lost."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal

import numpy as np
import polars as pl

from amiss.files.types.cell_shapes import last_bytes, nameless, unread
from amiss.files.types.dates import SERIAL, Moment
from amiss.files.types.formats import Format, words_of
from amiss.files.types.numbers import Number

EXACT_IN_FLOAT = 2**53  # integers past this would lose digits
FLOAT_DIGITS = 15  # any number this short survives being a float
TOO_LONG = f"[1-9][0-9]{{{FLOAT_DIGITS - 1},}}[1-9]"
# Codes have few distinct values, so this many are enough to find two that spell one number.
_REMEMBERED = 20_000

Losses = Iterator[tuple[pl.Series, str]]


class TypingTrial:
    """Tries a format on a column's text, a batch at a time.

    Attributes
    ----------
    worded
        Whether some cell is not a value at all.
    loss
        What the first cell to lose anything would lose.

    Examples
    --------
    >>> TypingTrial(Number()).see(pl.Series(["250.1", "038.9"])).loss
    "'038.9' would lose its leading zero"
    >>> TypingTrial(Number()).see(pl.Series(["1.50", "2.25", "?"])).loss
    """

    def __init__(self, format: Format) -> None:
        self.format, self.worded = format, False
        self.loss: str | None = None
        self._distinct = pl.Series(dtype=pl.String)  # of the batches before the latest
        self._latest: pl.Series | None = None

    def see(self, text: pl.Series, values: pl.Series | None = None) -> TypingTrial:
        """Take in more cells, and their values if those are at hand."""
        if self.loss:
            return self
        text = nameless(text)
        values = self.format.read(text) if values is None else nameless(values)
        if (rows := unread(text, values)) is not None:
            self.worded |= words_of(text[rows]).count() > 0
            text = text.set(values.is_null(), None)
        for cells, what in self._losses(text, values):
            if cells.count():
                self.loss = f"{cells.drop_nulls()[0].strip()!r} would {what}"
                break
        return self

    def _losses(self, text: pl.Series, values: pl.Series) -> Losses:
        if isinstance(self.format, Moment):
            yield from _of_moments(self.format, text)
        elif isinstance(self.format, Number):
            yield from _of_numbers(self.format, text, values)
            if not self.format.whole:
                yield from self._twins(self.format.decimal, text, values)

    def _twins(self, mark: str, text: pl.Series, values: pl.Series) -> Losses:
        """1.10 beside 1.1. One of two spellings of a number has a needless zero, so only such values are sought."""
        seen = pl.DataFrame({"text": text, "value": values})
        if self._latest is not None and len(self._distinct) < _REMEMBERED:
            distinct = pl.concat([self._distinct, self._latest.head(2 * _REMEMBERED)]).unique(maintain_order=True)
            if len(distinct) < _REMEMBERED:
                distinct = pl.concat([distinct, self._latest]).unique(maintain_order=True)
            self._distinct = distinct.head(_REMEMBERED)
        if self._latest is not None:
            seen = pl.concat([pl.DataFrame({"text": self._distinct, "value": self.format.read(self._distinct)}), seen])
        self._latest = text
        last = last_bytes(seen["text"])
        padded = seen["value"].filter((last <= ord("0")) | (last > ord("9")))
        digits = pl.col("text").str.extract(rf"[{mark}](\d*)").str.len_bytes().fill_null(0)
        suspects = seen.filter(pl.col("value").is_in(padded.implode())).unique("text", maintain_order=True)
        twins = suspects.filter(digits.n_unique().over("value") > 1).sort("value", digits)
        if twins.height:
            shorter, longer = twins.filter(pl.col("value") == twins["value"][0])["text"].gather([0, -1])
            yield pl.Series([longer]), f"be the same as {shorter.strip()!r}"


def _matching(text: pl.Series, pattern: str) -> pl.Series:
    return text.filter(text.str.contains(pattern))


def _of_numbers(format: Number, text: pl.Series, values: pl.Series) -> Losses:
    # Zeros, signs and padding all sort before "1", and comparing is far quicker than a pattern.
    low = text if format.prefix else text.filter((text < "1") & (text != "0"))
    yield _matching(low, r"^[^\d.,]*0\d"), "lose its leading zero"
    # Beside negative numbers a plus is only a sign. Alone, or before many digits, it starts a telephone number.
    yield _matching(low, r"^\s*\+[\d ]{7,}$" if (values < 0).any() else r"^\s*\+"), "lose its plus sign"
    if format.marks:
        yield text.filter(replace(format, marks=False).read(text).is_null()), "lose its mark"
    if format.suffix:
        bare = ~text.str.contains(format.suffix.strip(), literal=True) & (values != 0)
        yield text.filter(bare), f"be taken for {format.suffix.strip()}"
    if not format.whole:
        long = text.str.len_bytes() > FLOAT_DIGITS
        # A short cell with an exponent can lose something only if it is read as whole, or as next to nothing.
        x = np.abs(values.to_numpy())
        suspects = text.filter(pl.Series((x == np.floor(x)) | (x < 1e-307)))
        if suspects.str.join().str.contains("[eE]").any():  # one search of them all is three times as quick
            long |= (powers := text.str.contains("[eE]"))
            yield _matching(text.filter(powers), r"^\s*\d+[eE]\d+\s*$"), "be taken for a power of ten"
        if long.any():
            yield _rounded(text.filter(long), values.filter(long)), "be rounded"


def _rounded(text: pl.Series, values: pl.Series) -> pl.Series:
    """The first cell, if any, that is not its float to as many digits as it has."""
    digits = pl.col("text").str.replace(r"[eE].*", "").str.replace_all(r"\D", "").str.strip_chars("0")
    size = pl.col("value").abs()
    doubtful = (digits.str.len_bytes() > FLOAT_DIGITS) | ((digits != "") & ~size.is_between(1e-307, 1e308))
    cells = pl.DataFrame({"text": text, "value": values}).filter(pl.col("text") != pl.col("value").cast(pl.String))
    for cell, value, figures in cells.filter(doubtful).with_columns(digits.alias("digits")).iter_rows():
        if not holds_digits(value, figures):
            return pl.Series([cell])
    return text.clear()


def holds_digits(value: float, digits: str) -> bool:
    """Whether a float has these significant digits, which are without their outer zeros.

    >>> holds_digits(0.1, "10000000000000001"), holds_digits(2.0**53, "9007199254740993")
    (True, False)
    """
    shown = f"{Decimal(value):.{len(digits) - 1}e}".partition("e")[0]
    return shown.lstrip("-").replace(".", "") == digits


def _of_moments(format: Moment, text: pl.Series) -> Losses:
    if "%y" in format.pattern:
        yield text, "gain a century that it does not give"
    if format.kind != "time" and format.pattern != SERIAL and "%d" not in format.pattern:
        yield text, "gain a day that it does not give"
    if format.zoned:
        offsets = _matching(text, r"[:.]\d+ ?(?:UTC|GMT)?[-+]\d\d(?::?\d\d)?(?: \d{4})?\s*$")
        yield offsets.filter(~offsets.str.contains(r"[-+]00(?::?00)?(?: \d{4})?\s*$")), "lose its local time"
    if format.kind == "time":
        yield _matching(text, r"^\s*24"), "become the start of the day"
    if format.kind != "date":
        yield _matching(text, r"[:.]\d\d[.,]\d{6}0*[1-9]|:\d\d:60"), "be rounded"

"""Work out one column's format from all of its cells, a batch at a time.

A sample only suggests formats. Each is then tried on every cell, the cells that it leaves suggest more,
and the one that reads the most wins.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import lru_cache
from random import Random

import polars as pl

from amiss.files.types.cell_shapes import is_label, is_marker, unread
from amiss.files.types.dates import Moment
from amiss.files.types.formats import Format, Text, propose, words_of
from amiss.files.types.numbers import FRACTION, INTEGER, Number, plain_format
from amiss.table import Reading

_SAMPLE = 48  # a column that is half values shows none of them once in 2 ** 48
_GLIMPSE, _SHORT = 12, 10_000
_WORDS_KEPT = 500
_FEW_VALUES = 12  # no more distinct values than this make a scale or a set of codes
_CODE = re.compile(r"[A-Z]+[-/. ]*\d[\w.-]*|\d+[A-Z][A-Z\d]*|\d+(?::\d\d)+(?:\.\d+)?|\d+-\d+")
# Not the letters that are typed for a digit, nor those for thousands and millions.
_LETTERED = re.compile(r"[A-Za-z]{1,3}[-/]?(?<![OolI])(\d+)|(\d+)[-/]?[A-HJNP-Z]")
_BAND = re.compile(r"\d+ ?(?:\+|(?:-|to) ?\d+|or \w+)")
_NAMES_A_DATE = re.compile(r"(?i:(?<![a-z])(?<!to.)date(?![a-z])|^(?:day|dob|data)$|datum|fecha|yyyymmdd)|[a-np-z]Date")
_DAY_COUNTS = (3_000, 60_000)  # above any year, and up to 2064 in a spreadsheet
_DATES_IN_DIGITS = (
    (1600_0101, 9999_1231, "date", "%Y%m%d"),
    (1600_0101_0000, 9999_1231_2359, "datetime", "%Y%m%d%H%M"),
    (1600_0101_000000, 9999_1231_235959, "datetime", "%Y%m%d%H%M%S"),
)


class Inference:
    """What the batches seen so far say about a column.

    Attributes
    ----------
    formats
        Those that read the most cells. Several mean that the column alone cannot tell them apart.
    latest
        The last batch in each of `formats`, so that a table of one batch is not read twice.
    changed
        Whether a later batch changed the format, after which the counts are estimates.
    """

    def __init__(self, name: str, reading: Reading) -> None:
        self.name = name
        self.formats: list[Format] = []
        self.latest: dict[Format, pl.Series] = {}
        self._drawn: pl.Series | None = None
        self.values = 0
        self.word_count = 0
        self.words: Counter[str] = Counter()
        self.changed = False
        self.rivals_differ = self.day_counts = False
        self._reading = reading
        self._distinct: set[object] = set()
        self._leading_zeros = self._fractional_codes = self._uneven = False

    @property
    def blank(self) -> bool:
        return not self.values and not self.word_count

    @property
    def worded(self) -> bool:
        return self.word_count > 0 or self.changed

    @property
    def codes(self) -> bool:
        """Whether these are digits with leading zeros or a dialling code, which a number would lose."""
        if not (self._leading_zeros or self._fractional_codes):
            return False
        numbers = [each for each in self.formats if isinstance(each, Number)]
        whole = self._leading_zeros and all(each.whole for each in numbers)
        return len(numbers) == len(self.formats) and (whole or self._fractional_codes)

    @property
    def sample(self) -> list[str]:
        """Some cells of the first batch that had values, or else of the latest."""
        return [] if self._drawn is None else _cells(self._drawn)

    @property
    def sampled(self) -> pl.Series:
        return pl.Series(self.sample, dtype=pl.String)

    def expected(self, text: pl.Series) -> list[Format]:
        """The formats in which to read the next batch. Until there are values, its sample suggests them."""
        if not self.values:
            text = text.drop_nulls() if text.has_nulls() else text
            self._drawn = text[_positions(len(text))] if len(text) > _SAMPLE else text
            first = _cells(self._drawn.slice(0, _GLIMPSE))
            # A short column is soon read again, so a few plain numbers are reason enough to try theirs.
            plain = plain_format(first) if len(text) < _SHORT and self._reading.decimal != "," else None
            self.formats = [plain] if plain else _best(self._propose(self.sample))
            self._uneven = _has_one_width(first) and len({len(cell) for cell in self.sample if cell[-1].isdigit()}) > 1
            self.formats = [*self._dates_in_digits(), *self.formats]
        return self.formats

    def see(self, text: pl.Series, readings: dict[Format, pl.Series]) -> None:
        """Take in the next batch of cells, with their values in each of the `expected` formats."""
        self.latest = readings
        if not readings and 2 * sum(map(is_label, self.sample)) > len(self.sample):
            self.word_count += text.count()
            return
        scores = {each: self.values + _count(values) for each, values in self.latest.items()}
        words, count = self._left(text, scores)
        if words and (
            newcomers := [each for each in dict.fromkeys(self._suggested(text, words)) if each not in scores]
        ):
            for each in newcomers:
                self.latest[each] = each.read(text)
                scores[each] = self._credit(each) + _count(self.latest[each])
            self.changed |= bool(self.values) and _best(scores)[0] not in self.formats
            words, count = self._left(text, scores)
        self.formats = _best(scores)
        self.latest = {each: self.latest[each] for each in self.formats}
        self.values = max(scores.values(), default=0)
        self.word_count += count
        self.words = Counter(dict((self.words + Counter(words)).most_common(_WORDS_KEPT))) if words else self.words
        if self.formats:
            self._look_closer(text, self.formats[0])

    def verdict(self) -> list[Format]:
        """The formats left standing, or text if the column is not one of values."""
        return self.formats if self.values and not self.codes and self._values_prevail() else [Text()]

    def _values_prevail(self) -> bool:
        """Tell values with some words among them from text that happens to hold numbers."""
        if not self.word_count:
            return True
        labels = {word: count for word, count in self.words.items() if not is_marker(word)}
        cells = self.word_count * sum(labels.values()) / self.words.total() if self.words else self.word_count
        share = cells / (cells + self.values)
        codes = sum(_CODE.fullmatch(label) is not None for label in labels)
        if codes >= 5 and 2 * codes > len(labels):  # 536379 beside C536380
            return False
        if labels and 2 * sum(map(self._is_lettered, labels)) > len(labels):
            return False
        if len(self._distinct) <= _FEW_VALUES and cells >= 3 and isinstance(self.formats[0], Number):
            return share <= 0.05 and not any(map(_BAND.fullmatch, labels))  # 0, 1, 2 and "3+" are categories
        if len(labels) <= 3:  # the same word again and again stands for something, as "s" does for suppressed
            return share < 0.5 or (len(self._distinct) > _FEW_VALUES and 0 < max(map(len, labels), default=0) <= 2)
        return share <= 0.2

    def _is_lettered(self, label: str) -> bool:
        """Whether this is one of the column's whole numbers with a letter, as a cancelled invoice has."""
        found = _LETTERED.fullmatch(label)
        digits = len(found[1] or found[2]) if found else 0
        return self.formats[0] == INTEGER and digits > 2 and digits in map(len, self.sample)

    def _suggested(self, text: pl.Series, words: Collection[str]) -> Iterator[Format]:
        """Formats that might read the cells that were left."""
        tried = list(self.latest.items())
        if self._propose(list(words)):
            yield from self._propose([*self.sample, *words])
        for each, values in tried:
            if isinstance(each, Number) and (wider := each.widened(text, values)):
                yield wider

    def _propose(self, cells: list[str]) -> dict[Format, int]:
        """Formats for these cells, less those that the user's options rule out."""
        cells = list(dict.fromkeys(cells))
        proposals = propose(cells)
        decimal, day_first = self._reading.decimal, self._reading.day_first
        if decimal is None and day_first is None:
            return proposals
        # A column that plainly has the other decimal mark keeps it, as a workbook's true numbers must.
        if any(
            isinstance(each, Number) and each.decimal == decimal and 2 * n > len(cells) for each, n in proposals.items()
        ):
            proposals = {
                each: n for each, n in proposals.items() if not isinstance(each, Number) or each.decimal == decimal
            }
        barred = None if day_first is None else "mdy" if day_first else "dmy"
        return {each: n for each, n in proposals.items() if not isinstance(each, Moment) or each.order != barred}

    def _left(self, text: pl.Series, scores: dict[Format, int]) -> tuple[dict[str, int], int]:
        """The commonest cells that the best format does not read, and how many there are in all."""
        if scores:
            if (rows := unread(text, self.latest[_best(scores)[0]])) is None:
                return {}, 0
            text = text[rows]
        rest = words_of(text).drop_nulls()
        if len(rest) <= _WORDS_KEPT:
            return Counter(rest.to_list()), len(rest)
        counts = rest.rename("word").value_counts().top_k(_WORDS_KEPT, by=["count", "word"])
        return dict(counts.sort("count", "word", descending=True).iter_rows()), len(rest)

    def _credit(self, newcomer: Format) -> int:
        """How many cells of the earlier batches a format would have read, going by their sample."""
        if not self.values:
            return 0
        holder = _count(self.formats[0].read(self.sampled))
        return self.values * min(_count(newcomer.read(self.sampled)), holder) // max(holder, 1)

    def _look_closer(self, text: pl.Series, best: Format) -> None:
        values = self.latest[best]
        if len(self._distinct) <= _FEW_VALUES and not all(map(is_marker, self.words)):
            self._distinct.update(values.unique().drop_nulls().head(_FEW_VALUES + 1).to_list())
        if isinstance(best, Number) and best.whole and not self._leading_zeros:
            self._leading_zeros = has_leading_zeros(text)
        elif self._uneven and best == FRACTION and not self._fractional_codes:
            self._fractional_codes = _has_low(text, r"^\s*0[0-9]+\.[0-9]+\s*$")
        for rival in self.formats[1:]:
            self.rivals_differ |= type(rival) is type(best) and not values.equals(self.latest[rival])

    def _dates_in_digits(self) -> list[Format]:
        """Under a name that speaks of dates, 20240131 is one. A count of days needs a day 0, and is not."""
        if not (self.formats and isinstance(self.formats[0], Number) and _NAMES_A_DATE.search(self.name)):
            return []
        numbers = self.formats[0].read(self.sampled).drop_nulls()
        self.day_counts = bool(numbers.is_between(*_DAY_COUNTS).all())
        for low, high, kind, pattern in _DATES_IN_DIGITS:
            if numbers.is_between(low, high).all():
                return [Moment(kind if numbers.dtype.is_integer() else "datetime", pattern)]
        return []


def _cells(text: pl.Series) -> list[str]:
    return list(filter(None, map(str.strip, text.to_list())))


@lru_cache(maxsize=64)
def _positions(length: int) -> pl.Series:
    return pl.Series(sorted(Random(0).sample(range(length), _SAMPLE)), dtype=pl.UInt32)


def _has_one_width(cells: list[str]) -> bool:
    """Codes such as 038.9 and 250.01 have one width before the point. A padded measure has one after it too."""
    points = {cell.find(".") for cell in cells} - {-1}
    return len(points) == 1 and points != {1}


def has_leading_zeros(text: pl.Series) -> bool:
    """Whether some whole number starts with a zero, or with the plus of a dialling code."""
    return _has_low(text, r"^\s*(?:0[0-9]+|\+[0-9]{9,})\s*$")


def _has_low(text: pl.Series, pattern: str) -> bool:
    """Whether a cell that starts with a zero or a sign fits the pattern. Comparing is far quicker than matching."""
    if not (is_low := (text < "1") & (text != "0")).any():
        return False
    low = text.filter(is_low)
    low = low.filter((low < "-") | (low > "0"))
    return len(low) > 0 and low.str.contains(pattern).any()


def _count(values: pl.Series) -> int:
    return len(values) - values.null_count()


def _best(scores: dict[Format, int]) -> list[Format]:
    most = max(scores.values(), default=0)
    return [each for each, score in scores.items() if score == most]

"""Know a placeholder that no training row held, by itself and by what the column was like in training.

A batch gives no evidence, or a row would come out otherwise alone. So only what has no honest reading counts.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from amiss.checks.evidence.shapes import Shape, ends_in_nine, shape_of
from amiss.findings import Column
from amiss.knowledge.missing_words import Sense, sense_of, senses
from amiss.tally import Floats, Mask
from amiss.threads import check_not_forked

FEWEST_VALUES = 10
# How far past a column's end a code must lie, in multiples of that end's distance from the median: a run of nines,
# any other long code, such as 7777 or 65535, and either among prices that end in 9.
NINES_LEAP, CODE_LEAP, PRICE_LEAP = 1.0, 20.0, 100.0
# Where no value was negative, -99 could still be a first refund. From here down, nines are no amount.
NEGATIVE_NINES = -996.0
# Among more levels than this, "Unknown" may be a name.
FEW_LEVELS = 20

_NO_NUMBER: frozenset[Sense] = frozenset({"null", "mark", "unknown", "declined", "inapplicable"})


def means_no_number(word: str) -> bool:
    """Whether a word among numbers says that there is none, as "?" does and "Free" does not."""
    return sense_of(word) in _NO_NUMBER


@dataclass(frozen=True)
class NewCodes:
    """Outside the first range a run of nines is a code for missing, and outside the second any long code is."""

    nines: tuple[float, float]
    others: tuple[float, float]

    @classmethod
    def of(cls, column: Column, cleaned: Floats) -> NewCodes | None:
        """For a column whose training values, once cleaned, are these."""
        body = column.body
        if body.n < FEWEST_VALUES or column.role in ("identifier", "date"):
            return None
        least, most = float(np.fmin.reduce(cleaned)), float(np.fmax.reduce(cleaned))
        quarter = max(most / 4 - least / 4, 1.0)
        down, up = max(body.median - least, quarter), max(most - body.median, quarter)
        others = least - CODE_LEAP * down, most + CODE_LEAP * up
        usual = body.ranked([place * (body.n - 1) // 14 for place in range(1, 14)]).tolist()
        if 2 * sum(map(ends_in_nine, usual)) > len(usual):
            dearest = others[0], most + PRICE_LEAP * up
            return cls(dearest, dearest)
        low = least - NINES_LEAP * max(down, up)
        return cls((max(low, NEGATIVE_NINES) if least >= 0 else low, most + NINES_LEAP * up), others)

    def among(self, numbers: Floats) -> Mask | None:
        """Which of these numbers are codes, if any is."""
        low, high = max(self.nines[0], self.others[0]), self.nines[1]
        if not (np.fmin.reduce(numbers).item() < low or np.fmax.reduce(numbers).item() > high):
            return None
        wide = numbers.astype(np.float64, copy=False)
        codes = [value for value in np.unique(numbers[(wide < low) | (wide > high)]) if self._is_code(value)]
        return np.isin(numbers, codes) if codes else None

    def _is_code(self, number: np.floating) -> bool:
        value = float(str(number))  # 999.9 in float32 is spelled so, but widens to 999.900024
        if not np.isfinite(value) or shape_of(value) != Shape.LONG:
            return False
        return not self.others[0] <= value <= self.others[1] or sense_of(f"{value:.15g}") == "code"


@dataclass(frozen=True)
class NewWords:
    """The `senses` that mean a blank in a column of categories, unless the text is among the `levels` that stay."""

    senses: frozenset[Sense]
    levels: frozenset[str]

    @classmethod
    def of(cls, column: Column) -> NewWords | None:
        if column.tally.type != "text" or column.role not in ("category", "flag"):
            return None
        texts = column.tally.values.tolist()
        levels = {texts[place] for place in senses(texts)}
        honest = pl.Series(column.body.values.tolist(), dtype=pl.String)
        if honest.str.contains(r"^[A-Z][A-Z0-9]{1,4}$").any():  # beside EU or APAC, NA is a place
            levels.add("NA")
        found: set[Sense] = {"null"}
        if honest.str.contains(r"\w").all():  # beside "**", "*" is a rating
            found.add("mark")
        if len(texts) <= FEW_LEVELS:
            found.add("unknown")
        return cls(frozenset(found), frozenset(levels))

    def among(self, column: pl.Series) -> Mask | None:
        """Which of these cells stand for a blank, if any does."""
        check_not_forked()
        texts = column.drop_nulls().unique().to_list()
        words = [
            texts[place]
            for place, sense in senses(texts).items()
            if sense in self.senses and texts[place].strip() not in self.levels and _is_plain(texts[place])
        ]
        return column.is_in(words, nulls_equal=True).to_numpy() if words else None


def _is_plain(text: str) -> bool:
    """Empty text is a blank already, and XXX may be a size."""
    return not re.fullmatch(r"[\sxX]*", text)

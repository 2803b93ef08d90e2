"""How much a number looks like a code for "missing". Shape supports other evidence and is never enough alone."""

from __future__ import annotations

import re
from enum import IntEnum
from functools import lru_cache
from typing import Any

import numpy as np

from amiss.tally import Floats, Ints, Tally


class Shape(IntEnum):
    PLAIN = 0
    DIGIT = 1  # 7, 8 or 9 after a short scale
    SHORT = 2  # 99, 98, 88, -1, -200
    LONG = 3  # 999, 9998, -99, 999.9, a type's limit


_TYPE_LIMITS = frozenset(2.0**bits - less for bits in (15, 16, 31, 32, 63, 64) for less in (0, 1))
_LONG = re.compile(r"99[5-9]|9{3,}\d\d?|7{3,}|8{3,}|6{3,}|1{5,}|5{4,}|1234567?8?9?")
_SHORT = re.compile(r"9[5-9]|88|77|66")


@lru_cache(maxsize=4096)
def shape_of(value: float) -> Shape:
    """Rate a value's shape.

    >>> [shape_of(value).name for value in (-999.9, 98, -1, 9, 250)]
    ['LONG', 'SHORT', 'SHORT', 'DIGIT', 'PLAIN']
    """
    size = abs(value)
    if size in _TYPE_LIMITS or size in (1e20, 1e30, 1e35, 1e36, 1e37, 1e38, 1e99) or _is_float_fill(size):
        return Shape.LONG
    if value in (-0.99, -0.999, -0.9999):
        return Shape.SHORT
    if size < 1 or size >= 1e16:
        return Shape.PLAIN
    whole = size == int(size)
    digits = str(int(size)) if whole else f"{size:.7g}".replace(".", "")
    if not whole:
        nines = (
            set(digits) == {"9"} or (digits.startswith("99999") and size > 1000) or digits == "99925"
        )  # well logs use -999.25
        return Shape.PLAIN if not nines else Shape.LONG if len(digits) > 3 or value < 0 else Shape.SHORT
    if _LONG.fullmatch(digits) or -99 <= value <= -97:
        return Shape.LONG
    if _SHORT.fullmatch(digits) or value == 255 or (value < 0 and (size <= 10 or len(digits.rstrip("0")) == 1)):
        return Shape.SHORT
    return Shape.DIGIT if value in (7, 8, 9) else Shape.PLAIN


def ends_in_nine(number: Any) -> Any:
    """Whether a number, or each of an array, ends as prices do."""
    return (number % 10 == 9) | (abs(number % 1 - 0.99) < 1e-4)


def ending_in_nine(tally: Tally) -> float:
    """The share of distinct values that end in 9, as on a price list, where one more that does means nothing."""
    x = np.abs(tally.x)
    return np.count_nonzero(ends_in_nine(x) & (x != 9)) / (len(tally) + 2)


def is_nines(value: float) -> bool:
    """Whether a number fills its field with nines."""
    return set(f"{abs(value):.12g}".replace(".", "").lstrip("0")) == {"9"}


def decimals(x: Floats) -> Ints:
    """How many decimal places each number needs, up to 7. Noise as slight as a 32-bit float's does not count.

    >>> decimals(np.array([12, 9.94, 353.76999998, 1 / 3])).tolist()
    [0, 2, 2, 7]
    """
    scaled = x[:, None] * 10.0 ** np.arange(7)
    return np.asarray(
        (np.abs(scaled - np.round(scaled)) > np.clip(1e-7 * np.abs(scaled), 1e-30, 1e-3)).cumprod(1).sum(1)
    )


def usual_step(x: Floats) -> float:
    """The noise of 32-bit floats can split one amount into several, so steps that slight are passed over."""
    steps = np.abs(np.diff(x))
    return float(np.median(steps[steps >= 1e-4 * steps.max()]))


def is_round(value: float) -> bool:
    """Whether people would choose this number: two leading digits, or three that end in 5."""
    digits = f"{abs(value):.9e}".split("e")[0].replace(".", "").rstrip("0")
    return len(digits) <= 2 or (len(digits) == 3 and digits[-1] == "5")


def is_clock(tally: Tally) -> bool:
    """Whether the numbers are times of day such as 1345, among which 5 is not far from 2355."""
    whole = (
        tally.type == "number"
        and len(tally) >= 30
        and tally.x[0] >= 0
        and 1000 < tally.x[-1] <= 2400
        and tally.median > 100
    )
    return bool(whole and (tally.x % 100 < 60).all() and not (tally.x % 1).any() and np.ptp(tally.x) > 500)


def is_years(tally: Tally) -> bool:
    """Whether nearly all the values are calendar years."""
    if tally.type != "number" or tally.x[-1] < 1900:
        return False
    low, high = tally.quantile([0.05, 0.95])
    return low >= 1700 and 1900 <= high <= 2100 and bool((tally.x % 1 == 0).all())


def _is_float_fill(size: float) -> bool:
    """The largest float32 and float64, and netCDF's fill value."""
    return any(abs(size / fill - 1) < 1e-4 for fill in (3.40282e38, 9.96921e36, 1.79769e308))

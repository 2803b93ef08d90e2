"""What a column is, which decides the checks that make sense for it."""

from __future__ import annotations

import numpy as np

from amiss.findings import Role
from amiss.knowledge.names import name_words, named_as_label
from amiss.tally import Floats, Tally

_COORDINATE_WORDS = frozenset("lat latitude lon lng long longitude latitud longitud".split())
_BEARINGS = frozenset("dir direction wd wdir winddir heading bearing azimuth yaw course angle deg degrees".split())


def role_of(name: str, tally: Tally) -> Role:
    """Decide a column's role from its values; its name only settles whether integers are labels."""
    if tally.n == 0:
        return "empty"
    if tally.distinct == 1:
        return "constant"
    if tally.type in ("date", "datetime", "time"):
        return "date"
    if tally.type == "boolean":
        return "flag"
    if tally.type == "text":
        return _text_role(tally)
    return _number_role(name, tally)


def is_whole(tally: Tally) -> bool:
    """Whether every value is an integer, however it is stored."""
    return tally.values.dtype.kind == "i" or not ((tally.x != np.floor(tally.x)) & tally.exact).any()


def is_coordinate(name: str, tally: Tally) -> bool:
    """Whether a column is a latitude or a longitude."""
    return bool(_COORDINATE_WORDS & set(name_words(name))) and abs(tally.median) <= 360 and not is_whole(tally)


def is_bearing(name: str, tally: Tally) -> bool:
    """Whether a column goes round a circle of 360 degrees."""
    return not _BEARINGS.isdisjoint(name_words(name)) and tally.x[0] >= 0 and 330 < tally.x[-1] <= 360


def packed_days(numbers: Floats) -> Floats:
    """Days since 1970 for numbers such as 20240131, and NaN for any other."""
    whole = np.where((numbers >= 1e7) & (numbers < 1e8) & (numbers % 1 == 0), numbers, 0).astype(np.int64)
    year, month, day = whole // 10_000, whole // 100 % 100, whole % 100
    days = ((year - 1970) * 12 + month - 1).astype("datetime64[M]").astype("datetime64[D]").astype(np.int64) + day - 1
    return np.where((year >= 1000) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31), days, np.nan)


def _text_role(tally: Tally) -> Role:
    if tally.distinct == 2:
        return "flag"
    if tally.distinct <= max(20, tally.n / 2) and not tally.unlisted:
        return "category"
    spaced = sum(" " in value for value in tally.values[:50])
    return "text" if 2 * spaced > min(len(tally), 50) else "identifier"


def _number_role(name: str, tally: Tally) -> Role:
    x = tally.x
    if len(tally) == 2 and (tally.counts.min() > 1 or np.abs(x).max() <= 2):
        return "flag"
    if not is_whole(tally):
        return "measure"
    if 1.6e7 <= tally.median <= 2.2e7 and tally.counts[~np.isnan(packed_days(x))].sum() >= 0.9 * tally.n:
        return "date"
    span = float(x[-1]) - float(x[0])
    unique = tally.distinct >= 0.95 * tally.n
    if named_as_label(name):
        return "identifier" if unique else "category"
    if unique and tally.n >= 20 and span < 1.05 * tally.n:
        return "identifier"
    if len(tally) <= 12 and span == len(tally) - 1 and x[0] != 0 and tally.counts[[0, -1]].min() >= 5:
        return "category"
    return "count" if 0 <= x[0] <= 1 and x[1] - x[0] == 1 else "measure"

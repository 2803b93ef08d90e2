"""The columns that could give the time of each row."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

import numpy as np
import polars as pl

from amiss.checks.context import Context
from amiss.checks.roles import packed_days
from amiss.checks.subject import Subject
from amiss.files import nameless
from amiss.immutable import immutable
from amiss.tally import DAY, Floats, Tally

_DIGITS = str.maketrans("012345678", "9" * 9)
_YEAR = 365.25
_PARTS = {
    "year": "year yr yyyy yy anno ano annee jahr",
    "month": "month mon mo mm mes mois monat",
    "season": "quarter qtr week wk doy yday",
    "day": "day dd dy dia jour tag daymonth datemonth dom mday",
    "hour": "hour hr hh hora heure stunde",
    "minute": "minute min mn",
}
_PART_OF = {word: part for part, words in _PARTS.items() for word in words.split()}
CALENDAR = frozenset(_PART_OF) - {"min", "mm", "mo", "mn"} | {"weekday", "wday", "dow", "dayyear", "dayweek"}
COUNTERS = frozenset("t time timestamp ts date datetime epoch step timestep tick cycle period elapsed seconds".split())
_QUALIFIERS = frozenset("id name no number index of utc local unix s ms sec".split())


@immutable
class Clock:
    """The columns that give the time, coarsest first, each with the days in one of its units, or 0 if unknown."""

    units: Mapping[str, float]

    @property
    def dated(self) -> bool:
        return all(self.units.values())

    @property
    def _is_ymd(self) -> bool:
        return list(self.units.values())[:3] == [_YEAR, _YEAR / 12, 1]

    @property
    def since_1970(self) -> bool:
        """Whether it reads in days since 1970."""
        return self._is_ymd or next(iter(self.units.values())) not in (0, _YEAR)

    @property
    def weights(self) -> dict[str, float]:
        """For each part, a factor such that their sum never falls as time goes on. Parts of a day get 0."""
        return {name: (abs(unit) or 1) * (at == 0 or unit > 0.9) for at, (name, unit) in enumerate(self.units.items())}

    def read(self, frame: pl.DataFrame) -> Floats:
        """Each row's time in days, or in the counter's own steps. It is NaN where a part is blank."""
        parts = [(numbers(frame.get_column(name)), unit) for name, unit in self.units.items()]
        if self._is_ymd:
            parts[:3] = [(parts[0][0] * 1e4 + parts[1][0] * 100 + parts[2][0], -1)]
        return np.asarray(sum(packed_days(x + 2e7 * (x < 1e6)) if unit < 0 else x * (unit or 1) for x, unit in parts))


def numbers(column: pl.Series) -> Floats:
    if column.dtype == pl.String:  # a part of the time, such as "08" or "0800 UTC"
        column = nameless(column).str.replace_all(r"\D", "").cast(pl.Float64, strict=False)
    plain = column if column.dtype.is_numeric() else nameless(column).to_physical()
    return np.asarray(plain.to_numpy(), dtype=np.float64)


def timely(subject: Subject) -> Subject | None:
    """A column that could give the time. Text of one pattern, as "08" and "2020 W08" are, is read by its digits."""
    tally = subject.tally
    if tally.type != "text":
        return None if tally.type == "boolean" else subject
    if word_of(subject.name) not in {*_PART_OF, *COUNTERS} or tally.unlisted or not tally.n:
        return None
    pattern = tally.values[0].translate(_DIGITS)
    if not re.fullmatch(r"(9999\D+)?9{1,4}\D*", pattern) or any(
        one.translate(_DIGITS) != pattern for one in tally.values
    ):
        return None
    return Subject.of(subject.name, Tally.of(numbers(pl.Series(list(tally.values)))))


def clocks_of(context: Context) -> Iterator[Clock]:
    named: dict[str, Subject] = {}
    usable = [each for each in map(timely, context.subjects.values()) if each and each.tally.n]
    for subject in usable:
        word = word_of(subject.name)
        if subject.tally.type == "time" and word in COUNTERS | CALENDAR:
            named["hour"] = subject
        elif subject.tally.type == "number" and word in _PART_OF:
            named.setdefault("minute" if word == "mm" and "month" in named else _PART_OF[word], subject)

    def part(which: str, highest: int, unit: float) -> dict[str, float]:
        found = named.get(which)
        return {found.name: unit} if found and found.tally.x[0] >= 0 and found.tally.x[-1] <= highest else {}

    hours = part("hour", 24, 1 / 24)
    hours |= part("minute", 59, 1 / 1440) if hours else part("hour", 2400, 1 / 2400) or part("hour", DAY, 1e-3 / DAY)
    for subject in usable:
        name, tally = subject.name, subject.tally
        if context.time not in (None, name):
            continue
        unit = _unit(subject)
        if subject is named.get("year") and not (tally.x % 1).any():
            months, days = part("month", 12, _YEAR / 12), part("day", 31, 1)
            within = part("season", 4, _YEAR / 4) or part("season", 53, _YEAR / 54) or part("season", 366, 0.997)
            finer = months | days | hours if months and days else months or within or part("day", 366, 0.997)
            yield Clock({name: _YEAR} | finer)
        elif tally.type == "time" and not context.time and subject is not named.get("hour"):
            continue
        elif abs(unit) == 1 or (tally.type == "datetime" and not (tally.values[:50] % DAY).any()):
            yield Clock({name: unit} | hours)
        elif unit or context.time or word_of(name) in COUNTERS | CALENDAR:
            yield Clock({name: unit})


@lru_cache(maxsize=4096)
def word_of(name: str) -> str:
    """A name as one word, less what only qualifies it: "site" for `site_id`."""
    words = (word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name))
    return "".join(word for word in words if word not in _QUALIFIERS)


def _unit(subject: Subject) -> float:
    """The days in one unit of a column that dates rows, -1 for numbers such as 20240131, and otherwise 0."""
    tally = subject.tally
    if tally.type != "number":
        return {"date": 1, "datetime": 1 / DAY}.get(tally.type, 0)
    if subject.role == "date":
        return -1
    if word_of(subject.name) in COUNTERS | CALENDAR:
        for low, high, unit in (1500, 2200, _YEAR), (3e8, 4e9, 1 / 86_400), (3e11, 4e12, 1 / 86_400_000):
            if low <= tally.x[0] and tally.x[-1] <= high:
                return unit
    return 0

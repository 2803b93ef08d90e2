"""Which columns order a table's rows, and which tell its series apart."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import combinations, islice

import numpy as np
import polars as pl
from numpy.typing import NDArray

from amiss.checks.context import Context
from amiss.checks.roles import packed_days
from amiss.checks.subject import Subject
from amiss.errors import AmissError
from amiss.files import nameless
from amiss.immutable import immutable
from amiss.tally import DAY, Floats

# Readings that a series needs before its own habits can be told.
SHORTEST = 30
# The share of rows that may have the time of another in their series, as when the clocks go back.
_TIED = 0.05
_SPELLS = 8
_YEAR = 365.25
_PARTS = {
    "year": "year yr yyyy yy anno ano annee jahr",
    "month": "month mon mo mm mes mois monat",
    "season": "quarter qtr week wk doy yday",
    "day": "day dd dy dia jour tag",
    "hour": "hour hr hh hora heure stunde",
    "minute": "minute min mn",
}
_PART_OF = {word: part for part, words in _PARTS.items() for word in words.split()}
_CALENDAR = frozenset(_PART_OF) - {"min", "mm", "mo", "mn"} | {"weekday", "wday", "dow", "dayyear", "dayweek"}
_COUNTERS = frozenset("t time timestamp ts date datetime epoch step timestep tick cycle period elapsed seconds".split())
_PLACES = frozenset("site station sensor device meter machine series".split())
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


@immutable
class Layout:
    clock: Clock
    by: tuple[str, ...]
    columns: tuple[str, ...]

    @property
    def time(self) -> tuple[str, ...]:
        return tuple(self.clock.units)


def numbers(column: pl.Series) -> Floats:
    plain = column if column.dtype.is_numeric() else nameless(column).to_physical()
    return np.asarray(plain.to_numpy(), dtype=np.float64)


def find_layout(context: Context) -> Layout | None:
    """None for a table that is no series: a cross-section, a log of events, or too short."""
    subjects = context.subjects
    if context.time is False:
        return None
    if context.time is not None and subjects[context.time].tally.type in ("text", "boolean"):
        raise AmissError(f"column {context.time!r} cannot be the time: it holds neither dates nor numbers")
    if context.summary.rows < SHORTEST or not any(subject.is_quantity for subject in subjects.values()):
        return None
    clocks = sorted(_clocks(context), key=lambda clock: (not clock.dated, -_moments(clock, subjects)))
    layouts = (_layout(context, clock) for clock in clocks[:3] if _moments(clock, subjects) >= SHORTEST)
    return next(filter(None, layouts), None)


def _moments(clock: Clock, subjects: Mapping[str, Subject]) -> int:
    """The most distinct times that there can be."""
    return math.prod(subjects[name].tally.distinct for name in clock.units)


def _clocks(context: Context) -> Iterator[Clock]:
    named: dict[str, Subject] = {}
    timely = [each for each in context.subjects.values() if each.tally.n and each.tally.type not in ("text", "boolean")]
    for subject in timely:
        word = _word(subject.name)
        if subject.tally.type == "time" and word in _COUNTERS | _CALENDAR:
            named["hour"] = subject
        elif subject.tally.type == "number" and word in _PART_OF:
            named.setdefault(_PART_OF[word], subject)

    def part(which: str, highest: int, unit: float) -> dict[str, float]:
        found = named.get(which)
        return {found.name: unit} if found and found.tally.x[0] >= 0 and found.tally.x[-1] <= highest else {}

    hours = part("hour", 24, 1 / 24)
    hours |= part("minute", 59, 1 / 1440) if hours else part("hour", 2400, 1 / 2400) or part("hour", DAY, 1e-3 / DAY)
    for subject in timely:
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
        elif unit or context.time or _word(name) in _COUNTERS | _CALENDAR:
            yield Clock({name: unit})


@lru_cache(maxsize=4096)
def _word(name: str) -> str:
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
    if _word(subject.name) in _COUNTERS | _CALENDAR:
        for low, high, unit in (1500, 2200, _YEAR), (3e8, 4e9, 1 / 86_400), (3e11, 4e12, 1 / 86_400_000):
            if low <= tally.x[0] and tally.x[-1] <= high:
                return unit
    return 0


class _Probe:
    """The rows of a few spells of time, in order, which tell as much as all would. A sample is taken whole."""

    def __init__(self, context: Context, clock: Clock) -> None:
        self._held, self._codes = context.summary.held, dict[str, NDArray[np.uint64]]()
        self.share = self._held.height / context.summary.rows
        times = clock.read(self._held)
        chosen = np.isfinite(times)
        known = times[chosen]
        known.sort()
        self.repeats = context.summary.rows / _moments(clock, context.subjects)
        spell = max(150, int(4 * self.repeats))
        if self.share == 1 and len(known) > 2 * _SPELLS * spell:
            starts = np.linspace(0, len(known) - spell - 1, _SPELLS).astype(np.int64)
            chosen = np.logical_or.reduce([(times >= known[at]) & (times <= known[at + spell]) for at in starts])
        rows = np.flatnonzero(chosen)
        self._chosen, self._order = pl.Series(chosen), np.argsort(times[rows])
        self.rows = rows[self._order]
        self.times, moment = np.unique(times[self.rows], return_inverse=True)
        self._moment = moment.astype(np.uint64)

    def series(self, by: Sequence[str]) -> NDArray[np.uint64]:
        key = np.zeros(len(self.rows), dtype=np.uint64)
        for name in by:
            if name not in self._codes:
                # To gather the rows would first join all of a file's chunks.
                self._codes[name] = nameless(self._held[name]).filter(self._chosen).hash().to_numpy()[self._order]
            key = key * np.uint64(1_000_003) + self._codes[name]
        return key

    def ties(self, by: Sequence[str]) -> float:
        """The share of the table's rows that have the time of another in their series."""
        keys = np.sort(self.series(by) + self._moment)
        return float(np.mean(keys[1:] == keys[:-1])) / self.share

    def separates(self, by: Sequence[str], label: str) -> bool:
        """Whether a label parts series that hardly overlap in time: it settles their ties, or never comes back."""
        turns = int(np.count_nonzero(np.diff(codes := self.series([label]))))
        return 0 < turns < len(np.unique(codes)) or self.ties(by) > 0.003 + 10 * self.ties([*by, label])

    def roughness(self, names: Sequence[str], by: Sequence[str]) -> Floats:
        """For each column, the distance between neighbours in a series as a share of that between distant readings."""
        order = np.argsort(series := self.series(by), kind="stable")[:2_000]
        rows, series = self.rows[order], series[order]
        picked = pl.DataFrame([self._held.get_column(name) for name in names])[rows]
        values = np.array([numbers(column) for column in picked.get_columns()])
        gaps = []
        for lag in 1, max(len(rows) // len(np.unique(series)) // 3, 2):
            roots = np.sqrt(np.abs(values[:, lag:] - values[:, :-lag]))
            counted = (roots == roots) & (series[lag:] == series[:-lag])
            gaps.append(roots.sum(axis=1, where=counted) / np.count_nonzero(counted, axis=1))
        return np.asarray((gaps[0] / gaps[1]) ** 2)


def _layout(context: Context, clock: Clock) -> Layout | None:
    subjects, rows, probe = context.subjects, context.summary.rows, _Probe(context, clock)
    if len(probe.rows) < SHORTEST:
        return None
    others = [each for name, each in subjects.items() if name not in clock.units and name not in context.by]
    labels = sorted(
        (each for each in others if _is_label(each, rows)),
        key=lambda each: (each.tally.type != "text", each.tally.distinct),
    )
    # Sites that report at different moments need no label to be unique, but are still different series.
    given = context.by or tuple(each.name for each in labels if _word(each.name) in _PLACES)[:2]
    spare = [each.name for each in labels if each.name not in given]
    choices = ((*given, *more) for count in range(4) for more in combinations(spare[: 6 if count > 1 else 20], count))
    needed = 0.9 * max(probe.repeats, len(probe.rows) / len(probe.times))
    enough = (by for by in choices if math.prod(subjects[name].tally.distinct + 1 for name in by) >= needed)
    if (by := next((by for by in islice(enough, 20) if probe.ties(by) <= _TIED), None)) is None:
        return None
    texts = [name for name in spare[:3] if subjects[name].tally.type == "text" and _word(name) not in _CALENDAR]
    each_time = len(probe.rows) / len(probe.times) if probe.share == 1 else probe.repeats
    is_dense = each_time >= 0.3 * len(np.unique(probe.series(by))) or each_time < 1.5
    if not by:
        by = tuple(name for name in texts if probe.separates(by, name))[:1]
    count = len(np.unique(probe.series(by)))
    measures = [each.name for each in others if each.name not in by and _is_measure(each)]
    if rows < SHORTEST * count or not measures:
        return None

    lead = subjects[next(iter(clock.units))].tally
    times = probe.times if probe.share == 1 else lead.x[:500][lead.exact[:500]]
    if not (context.time or (is_dense and _is_even(times))):
        # With no schedule, only a column that remembers its past sets a series apart from a log of events.
        rough = probe.roughness(measures, by)
        for rival in () if by else zip(texts, strict=True):
            if ((smoother := probe.roughness(measures, rival)) < 0.3 * rough).any():
                by, rough = rival, smoother
        measures = [name for name, each in zip(measures, rough, strict=True) if each < 0.5]
        if any(subjects[name].is_quantity and name not in given for name in by):
            return None
    return Layout(clock, by, tuple(measures)) if measures else None


def _is_label(subject: Subject, rows: int) -> bool:
    tally = subject.tally
    is_code = tally.type in ("text", "boolean") or (tally.type == "number" and tally.values.dtype.kind == "i")
    return (is_code or subject.role in ("category", "flag")) and 1 < tally.distinct <= rows / SHORTEST


def _is_measure(subject: Subject) -> bool:
    return subject.is_quantity and subject.tally.distinct >= 5 and _word(subject.name) not in _CALENDAR | _COUNTERS


def _is_even(times: Floats) -> bool:
    """Whether times follow a schedule, gaps and jitter aside."""
    gaps = np.sort(np.diff(times))
    return len(gaps) > 1 and bool(np.mean(np.abs(gaps / gaps[len(gaps) // 2] - 1) < 0.15) >= 0.6)

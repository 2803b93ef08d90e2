"""Which columns order a table's rows, and which tell its series apart."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import combinations, islice

import numpy as np
import polars as pl
from numpy.typing import NDArray

from amiss.checks.context import Context
from amiss.checks.order.clock import CALENDAR, COUNTERS, Clock, clocks_of, numbers, timely, word_of
from amiss.checks.subject import Subject
from amiss.errors import AmissError
from amiss.files import nameless
from amiss.immutable import immutable
from amiss.knowledge.names import named_as_label
from amiss.tally import Floats

# Readings that a series needs before its own habits can be told.
SHORTEST = 30
# The share of rows that may have the time of another in their series, as when the clocks go back.
_TIED = 0.05
_SPELLS = 8
_PLACES = frozenset("site station sensor device meter machine series".split())


@immutable
class Layout:
    clock: Clock
    by: tuple[str, ...]
    columns: tuple[str, ...]

    @property
    def time(self) -> tuple[str, ...]:
        return tuple(self.clock.units)


def find_layout(context: Context) -> Layout | None:
    """None for a table that is no series: a cross-section, a log of events, or too short."""
    subjects = context.subjects
    if context.time is False:
        return None
    if context.time is not None and timely(subjects[context.time]) is None:
        raise AmissError(f"column {context.time!r} cannot be the time: it holds neither dates nor numbers")
    if context.summary.rows < SHORTEST or not any(subject.is_quantity for subject in subjects.values()):
        return None
    clocks = sorted(clocks_of(context), key=lambda clock: (not clock.dated, -_moments(clock, subjects)))
    layouts = (_layout(context, clock) for clock in clocks[:3] if _moments(clock, subjects) >= SHORTEST)
    return next(filter(None, layouts), None)


def _moments(clock: Clock, subjects: Mapping[str, Subject]) -> int:
    """The most distinct times that there can be."""
    return math.prod(subjects[name].tally.distinct for name in clock.units)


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

    def drop_repeats(self, measures: Sequence[str]) -> None:
        """A reading may be listed twice, as once for each of its tags. A few such tell nothing of the series."""
        first = np.sort(np.unique(self.series(measures) + self._moment, return_index=True)[1])
        if len(first) > 0.7 * len(self.rows) and len(first) < 1.05 * len(self.times):
            self.repeats *= len(first) / len(self.rows)
            self.rows, self._order, self._moment = self.rows[first], self._order[first], self._moment[first]
            self._codes.clear()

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
    if len(probe.times) < len(probe.rows) < 1.5 * len(probe.times):
        probe.drop_repeats([each.name for each in others if each.role == "measure"][:3])
    labels = sorted(
        (each for each in others if _is_label(each, rows)),
        key=lambda each: (each.tally.type != "text", each.tally.distinct),
    )
    # Sites that report at different moments need no label to be unique, but are still different series.
    given = context.by or tuple(each.name for each in labels if word_of(each.name) in _PLACES)[:2]
    spare = [each.name for each in labels if each.name not in given]
    choices = ((*given, *more) for count in range(4) for more in combinations(spare[: 6 if count > 1 else 20], count))
    needed = 0.9 * max(probe.repeats, len(probe.rows) / len(probe.times))
    enough = (by for by in choices if math.prod(subjects[name].tally.distinct + 1 for name in by) >= needed)
    if (by := next((by for by in islice(enough, 20) if probe.ties(by) <= _TIED), None)) is None:
        return None
    texts = [name for name in spare[:3] if subjects[name].tally.type == "text" and word_of(name) not in CALENDAR]
    each_time = len(probe.rows) / len(probe.times) if probe.share == 1 else probe.repeats
    is_dense = each_time >= 0.3 * len(np.unique(probe.series(by))) or each_time < 1.5
    if not by:
        by = tuple(name for name in texts if probe.separates(by, name))[:1]
    count = len(np.unique(probe.series(by)))
    measures = [each.name for each in others if each.name not in by and _is_measure(each, _moments(clock, subjects))]
    if rows < SHORTEST * count or not measures:
        return None

    lead = subjects[next(iter(clock.units))].tally
    times = probe.times if probe.share == 1 or lead.type == "text" else lead.x[:500][lead.exact[:500]]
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


def _is_measure(subject: Subject, moments: int) -> bool:
    """A coarse sensor's few values may look like a scale, and its name, such as T, like that of a second clock."""
    tally, word = subject.tally, word_of(subject.name)
    is_coarse = subject.role == "category" and tally.type == "number" and not named_as_label(subject.name)
    is_clock = word in CALENDAR or (word in COUNTERS and (tally.distinct > 0.9 * moments or subject.role != "measure"))
    return (subject.is_quantity or (is_coarse and tally.x[0] > 1)) and tally.distinct >= 5 and not is_clock


def _is_even(times: Floats) -> bool:
    """Whether times follow a schedule, gaps and jitter aside."""
    gaps = np.sort(np.diff(times))
    return len(gaps) > 1 and bool(np.mean(np.abs(gaps / gaps[len(gaps) // 2] - 1) < 0.15) >= 0.6)

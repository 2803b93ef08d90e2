"""Levels of other columns that pick out a set of rows: a category that explains a 0, a blank that betrays a default."""

from __future__ import annotations

import calendar
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from amiss.cells import Condition
from amiss.checks.context import Context
from amiss.checks.evidence.rows import Rows
from amiss.checks.subject import Subject
from amiss.immutable import immutable
from amiss.stats.counts import surprise
from amiss.tally import DAY, Ints, Mask, Value
from amiss.wording import listed, spell

# A column's levels take the codes below these two, and a column with more has none but 0 or the day of the week.
_OTHER, _BLANK, _CODES = 62, 63, 64


@immutable
class Marker:
    """Levels of one column.

    `recall` is the share of the rows that they cover. `fit` is that times how far they go towards holding no others.
    A marker is `missing` if its levels are blanks or placeholders. Days of the week make no `condition`.
    """

    column: str
    text: str
    condition: Condition | None
    precision: float
    recall: float
    fit: float
    missing: bool

    def __str__(self) -> str:
        return self.text


class _Levels:
    """Some columns as a matrix of small codes, so that one count serves them all."""

    def __init__(self, rows: Rows, names: tuple[str, ...], quantities: Collection[str]) -> None:
        self.names, self.values = names, list[list[Value]]()
        self.codes = np.full((len(names), rows.height), _OTHER, dtype=np.uint8)
        for codes, name in zip(self.codes, names, strict=True):
            tally, values = rows.tallies[name], list[Value]()
            if tally.type in ("date", "datetime"):
                days = np.nan_to_num(rows.numbers(name)) // (1 if tally.type == "date" else DAY)
                codes[:], values = (days.astype(np.int64) + 3) % 7, list(calendar.day_name)
            elif name in quantities and len(tally) > 8:  # only "none" explains; other amounts merely go along
                codes[rows.numbers(name) == 0], values = 0, [0]
            elif 0 < len(tally) < _OTHER:
                codes[:], values = rows.entries(name), [tally.decode(value) for value in tally.values]
                codes[codes == len(tally)] = _OTHER
            if tally.missing and not tally.words:
                codes[rows.column(name).is_null().to_numpy()] = _BLANK
            self.values.append(values)
        self.totals = _count(self.codes)

    def count(self, rows: Mask) -> Ints:
        """How many of these rows have each code of each column."""
        if 2 * np.count_nonzero(rows) > len(rows):
            return self.totals - self.count(~rows)
        return _count(self.codes.compress(rows, axis=1))


def _count(codes: NDArray[np.uint8]) -> Ints:
    if codes.shape[1] > 500:
        return np.array([np.bincount(column, minlength=_CODES) for column in codes])
    spread = codes + _CODES * np.arange(len(codes))[:, None]
    return np.bincount(spread.ravel(), minlength=_CODES * len(codes)).reshape(-1, _CODES)


def markers(context: Context, subject: Subject, rows: Mask, precision: float = 0.8) -> list[Marker]:
    """For each column, its levels in which at least `precision` of the rows are these; the best fit first."""
    total, names = int(rows.sum()), context.rows.neighbourhoods[subject.name]
    if total < 3 or len(names) < 2:
        return []
    levels = context.rows.kept(names, lambda: _Levels(context.rows, names, {one.name for one in context.quantities}))
    hits, tries = levels.count(rows), levels.totals
    if subject.tally.n < subject.tally.rows and subject.tally.type != "text":
        tries = tries - levels.count(np.isnan(context.rows.numbers(subject.name)) & ~rows)
    base = total / tries[0].sum()
    chosen = (hits >= max(precision, (1 + base) / 2) * tries) & (hits >= 3)
    chosen[:, _OTHER] = chosen[names.index(subject.name)] = False
    covered = (hits * chosen).sum(axis=1)
    found = []
    for place in np.argsort(-covered, kind="stable")[:8]:
        hit, tried, codes = covered[place], int(tries[place, chosen[place]].sum()), np.flatnonzero(chosen[place])
        if hit >= 0.2 * total and surprise(hit, tried, base) > 3 + np.sqrt(len(codes)) / 2:
            values = tuple(None if code == _BLANK else levels.values[place][code] for code in codes)
            fit = (hit / tried - base) / (1 - base) * hit / total
            found.append(_marker(context.subjects[names[place]], values, hit / tried, hit / total, fit))
    return sorted(found, key=lambda marker: -round(marker.fit, 2) + len(marker.text) / 1e4)


def _marker(other: Subject, values: tuple[Value | None, ...], precision: float, recall: float, fit: float) -> Marker:
    weekdays = other.tally.type in ("date", "datetime") and values != (None,)
    spelled = [f"a {value}" if weekdays and value else spell(value) for value in values]
    honest = other.body.values
    missing = not weekdays and all(value is None or other.tally.encode(value) not in honest for value in values)
    condition = None if weekdays else Condition(other.name, values)
    text = f"{other.name} is {listed(spelled, most=3, word='or')}"
    return Marker(other.name, text, condition, precision, recall, fit, missing)


def explanation(context: Context, subject: Subject, rows: Mask, precision: float = 0.8) -> Marker | None:
    """The honest levels that best account for these rows."""
    return next((marker for marker in markers(context, subject, rows, precision) if not marker.missing), None)

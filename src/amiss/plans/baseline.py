"""What each column looked like when the plan was made, so that a later batch can be judged against it."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from amiss.cells import Cells
from amiss.checks.evidence.shapes import is_years
from amiss.findings import LISTED, Column, Finding, Outcome, Role
from amiss.immutable import immutable
from amiss.knowledge.names import name_words
from amiss.parts import Part
from amiss.plans.habits import Habits, dating
from amiss.stats.limits import WARNING_LEEWAY, Leeway, limits
from amiss.tally import Tally, Type, Value
from amiss.wording import to_digits

# Beyond this many, a list of categories is no longer read by anyone, and new ones arrive with every batch.
MOST_CATEGORIES = 60
# A plan judges many batches, so its limits allow for at least this many more rows.
_HORIZON = 2_000
QUARTILES, TAILS = (0.25, 0.5, 0.75), (0.01, 0.1, 0.9, 0.99)
_MOST_PILES, _LONGEST = 4, 100
_FAR = ("extreme", "unit-slip", "combination")
_CALENDAR = frozenset(
    {"year", "yr", "quarter", "qtr", "season", "month", "week", "day", "weekday", "hour", "period", "date", "timestamp"}
)


@immutable(kw_only=True)
class Baseline:
    """One column as the plan knows it. Rates are shares of all rows, and the rest leaves placeholders out.

    Attributes
    ----------
    spread, tails
        The least value, the three quartiles of the values other than 0, and the greatest; and their `TAILS`.
    limits
        The values past which a tail of this shape would not honestly reach.
    known
        Infinities, and the far values that the audit warned of or that stand alone. They are left out of `spread`.
    common, commonest
        The commonest values with their rates, and the greatest rate of any other.
    zeros
        The rate of 0, where that is the least value and a rare one: it may be a default that the audit could not prove.
    negatives
        Their rate, where they are a steady few, as refunds are.
    placeholders
        Each known placeholder or word, with its rate.
    run, steady
        For how many rows on end it keeps one value, and whether its level is known to stay put.
    found
        The rate of the cells that the audit doubted, for each kind, and under "rule" of those that broke one.
    groups, months
        The spread in each group of the plan's `by`, and in each month if it has seasons.
    pinned
        Planning again leaves this baseline as it is.
    """

    type: Type
    role: Role | None = None
    spread: tuple[Value, ...] = ()
    tails: tuple[Value, ...] = ()
    limits: tuple[float, ...] = ()
    known: tuple[Value, ...] = ()
    categories: tuple[Value, ...] = ()
    common: tuple[tuple[Value, float], ...] = ()
    commonest: float | None = None
    zeros: float | None = None
    negatives: float | None = None
    missing: float = 0.0
    placeholders: tuple[tuple[Value, float], ...] = ()
    run: float = 1.0
    steady: bool = False
    found: Mapping[str, float] | None = None
    groups: Mapping[str, tuple[float, ...]] | None = None
    months: Mapping[str, tuple[float, ...]] | None = None
    pinned: bool = False


@np.errstate(all="ignore")  # values near 1e308 overflow harmlessly
def with_habits(baseline: Mapping[str, Baseline], outcome: Outcome) -> dict[str, Baseline]:
    """The frozen columns of an audit, with what its rows show of them."""
    frozen = dict(baseline)
    if outcome.sample is None:
        return frozen
    habits = Habits(outcome.sample, outcome.rows, outcome.by, dated_by(frozen, outcome.time))
    for column in outcome.columns:
        was, body = frozen[column.name], column.body
        if len(body) > 1:
            ordinary = _without(body, was.known) if was.limits else None
            more = habits.of_measure(column.name, ordinary, column.tally) if ordinary else {}
            more |= {} if more.get("steady") else {"negatives": None}
            frozen[column.name] = replace(was, run=habits.run(column.name, column.tally), **more)
    return frozen


def _without(body: Tally, far: Sequence[Value]) -> Tally:
    return body.take(~np.isin(body.x, np.array(far))) if far else body


def dated_by(baseline: Mapping[str, Baseline], time: str | Literal[False] | None) -> tuple[str, ...]:
    """The columns that date a table's rows."""
    timely = {name: one for name, one in baseline.items() if one.type in ("number", "date", "datetime")}
    return dating({name: seen * 2 for name, one in timely.items() if (seen := one.spread or one.categories)}, time)


def doubt_of(finding: Finding) -> str:
    """The key of `Baseline.found` that a finding counts under."""
    return "rule" if finding.rule and finding.kind == "combination" else finding.kind


@np.errstate(all="ignore")
def freeze(column: Column, findings: Sequence[Finding]) -> Baseline:
    """Summarise a column and its findings."""
    body, frozen = column.body, _oddities(column, findings)
    if not len(body):
        return frozen
    frozen = replace(frozen, **_shares(column))
    if column.role in ("category", "flag", "constant") and len(body) <= MOST_CATEGORIES and not body.unlisted:
        listed = tuple(map(body.decode, body.values))
        if body.type in ("number", "text") and all(len(str(value)) <= _LONGEST for value in listed):
            return replace(frozen, categories=listed)
    if body.type not in ("number", "date", "datetime"):
        return frozen
    if column.role not in ("measure", "count"):
        return replace(frozen, spread=tuple(map(body.decode, spread_of(body))))
    return _with_limits(frozen, column, findings)


def _oddities(column: Column, findings: Sequence[Finding]) -> Baseline:
    """All that lies outside a column's body, and how much of it the audit doubted."""
    tally, rows = column.tally, max(column.tally.rows, 1)
    suspects = [
        value for found in findings if found.kind == "placeholder" for case in found.cells for value in case.values
    ]
    # The findings' own order changes once a plan settles them, and planning again should change nothing.
    suspects.sort(key=lambda value: (-count_of(tally, value), str(value)))
    words = sorted(tally.words, key=lambda word: (-tally.words[word], word))
    ends = tally.x[[0, -1]].tolist() if tally.type == "number" and len(tally) else []
    doubted = Counter[str]()
    for finding in findings:
        if (finding.level == "warning" or finding.question or finding.rule) and finding.kind != "placeholder":
            doubted[doubt_of(finding)] += finding.count
    return Baseline(
        type=tally.type,
        role=column.role,
        known=tuple(dict.fromkeys(end for end in ends if math.isinf(end) and end not in suspects)),
        missing=_rate(tally.missing / rows),
        placeholders=tuple(
            (value, _rate(count_of(tally, value) / rows)) for value in list(dict.fromkeys(suspects + words))[:LISTED]
        ),
        found={kind: _rate(min(count / rows, 1)) for kind, count in sorted(doubted.items())} or None,
    )


def _with_limits(frozen: Baseline, column: Column, findings: Sequence[Finding]) -> Baseline:
    """A measure's spread and limits, without the few far values that would stretch them."""
    body, rows = column.body, max(column.tally.rows, 1)
    far = [case for found in findings if found.level == "warning" and found.kind in _FAR for case in found.cells]
    suspect = Part.of(body, [case for case in far if case.column == column.name and not case.is_open]).entries
    # Only those at the ends would stretch the limits.
    warned = np.logical_and.accumulate(suspect) | np.logical_and.accumulate(suspect[::-1])[::-1]
    if warned.sum() > min(LISTED, len(body) - 2) or not body.exact[warned].all():
        warned[:] = False  # so many are a part of the column, whatever their cause
    zeros = body.counts[0] / rows if body.x[0] == 0 and not is_calendar(column.name) else 1
    low, high = _rounded_limits(column.name, body.take(~warned))
    warned |= ((body.x < low) | (body.x > high)) & body.exact
    ordinary = body.take(~warned)
    negatives = int(body.counts[body.x < 0].sum())
    return replace(
        frozen,
        spread=tuple(map(body.decode, spread_of(ordinary))),
        tails=tuple(map(body.decode, spread_of(ordinary, TAILS)[1:-1])),
        limits=(low, high),
        known=(*frozen.known, *map(body.decode, body.values[warned])),
        zeros=_rate(zeros) if zeros < 0.05 else None,
        negatives=_rate(negatives / rows) if 5 <= negatives <= rows / 4 and ordinary.x[0] < 0 else None,
    )


def _shares(column: Column) -> dict[str, Any]:
    """A category's main levels; in any other column, the few values that stand out."""
    body, rows = column.body, column.tally.rows
    counts = np.where(body.exact, body.counts, 1)
    top = np.argsort(-counts, kind="stable")[: LISTED + 1] if counts.max() > 1 else np.arange(1)
    ranked = [*counts[top].tolist(), *[0] * _MOST_PILES]
    labelled = column.role == "category" or (len(body) <= LISTED and column.role != "date")
    least = max(
        5, rows / (100 if len(body) <= LISTED else 25) if labelled else max(rows / 100, 2 * ranked[_MOST_PILES])
    )
    common = {body.decode(body.values[at]): int(counts[at]) for at in top[counts[top] >= least][:LISTED]}
    common = dict(takewhile(lambda pair: len(str(pair[0])) <= _LONGEST, common.items()))
    return {
        "common": tuple((value, _rate(count / rows)) for value, count in common.items()),
        "commonest": to_digits(ranked[len(common)] / rows, 2) or None,
    }


def count_of(tally: Tally, value: Value) -> int:
    """How many cells hold this value or word."""
    return Part.of(tally, [Cells("", values=(value,))]).count(tally)


def spread_of(body: Tally, shares: Sequence[float] = QUARTILES) -> NDArray[Any]:
    """The ends and the quartiles. Zeros are left out of the quartiles, because no change of unit moves them."""
    counts = np.where(body.values == 0, 0, body.counts).cumsum()
    inner = np.searchsorted(counts, np.array(shares) * counts[-1])
    return body.values[[0, *inner, -1]]


def is_calendar(name: str) -> bool:
    """Whether a column's name suggests that every batch brings new values."""
    return bool(_CALENDAR.intersection(name_words(name)))


def later_limits(name: str, body: Tally, leeway: Leeway = WARNING_LEEWAY) -> tuple[float, float]:
    """The limits for a column's later rows. A clock or a counter is given room to move on."""
    low, high = limits(body, max(body.n, _HORIZON), leeway)
    if moves_on(name, body):
        least, most = float(body.x[0]), float(body.x[-1])
        high = max(high, most + (25 if is_years(body) else 20 * (most - least)))
    return low, high


def _rounded_limits(name: str, body: Tally) -> tuple[float, float]:
    """Short figures read better, but a narrow column far from zero needs more of its digits."""
    low, high = later_limits(name, body)
    low = 0 if 0 < low < body.median / 100 else low  # a column that comes so near 0 may reach it
    inside = body.x[(body.x >= low) & (body.x <= high)]
    width, size = high / 2 - low / 2, max(abs(low), abs(high))
    digits = 3 + math.ceil(math.log10(size / width)) if 0 < width < math.inf else 17
    return float(inside.min(initial=to_digits(low, digits))), float(inside.max(initial=to_digits(high, digits)))


def moves_on(name: str, body: Tally) -> bool:
    """Whether a column of numbers looks like a clock or a counter: it has no tail, and tomorrow lies past its end."""
    least, first, middle, third, most = body.ranked(np.linspace(0, body.n - 1, 5))
    flat = most / 2 - least / 2 < 1.25 * (third - first)
    epoch = any(1e9 * unit < least and most < 4e9 * unit for unit in (1, 1e3, 1e6, 1e9))
    serial = body.values.dtype.kind == "i" and body.distinct > 0.9 * body.n
    return bool(epoch or (flat and (serial or is_calendar(name))) or (1900 <= middle <= 2100 and is_years(body)))


def _rate(part: float) -> float:
    """Two digits of the rate, or of what is left when it is near 1."""
    return to_digits(part, 2) if part < 0.9 else to_digits(1 - to_digits(1 - part, 2), 12)

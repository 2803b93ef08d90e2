"""Whether a column's level has moved or its unit has changed, allowing for the batch's groups and months."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from amiss.batches.column import ACCEPT, ASK, BatchColumn
from amiss.batches.news import past_limit
from amiss.batches.stand_in import filled
from amiss.cells import Cells, Condition
from amiss.checks.evidence.rows import numbers_in
from amiss.files import nameless
from amiss.findings import LISTED, Finding, Repair
from amiss.immutable import immutable
from amiss.knowledge.quantities import FLIP, POWERS, Measure, conversions, measure_of
from amiss.parts import Part
from amiss.plans.baseline import is_calendar, later_limits, spread_of
from amiss.plans.habits import groups_of, months_of, spread_in
from amiss.tally import Ints, Tally
from amiss.wording import figure, spell, to_digits

# Fewer values have no quartiles to compare; the limits judge those one by one.
_FEWEST = 5
# No season or trend moves a column this many times over and keeps its shape: one that drifts, and a steady one.
_LARGE_FACTORS = 15, 5
_MOST_TOLD = 5


@immutable
class Strata:
    """The rows of the batch's `sample` in each group of `by` and in each month."""

    sample: pl.DataFrame
    by: Sequence[str]
    groups: Mapping[str, Ints]
    months: Mapping[str, Ints]

    @classmethod
    def of(cls, sample: pl.DataFrame, by: Sequence[str], dated: Iterable[str]) -> Strata:
        return cls(sample, by, groups_of(sample, by) if by else {}, months_of(sample, sorted(dated)))

    def where(self, group: str) -> tuple[Condition, ...]:
        return tuple(Condition(name, (nameless(self.sample[name])[int(self.groups[group][0])],)) for name in self.by)


@immutable
class _Move:
    """The spread that `rows` values have, beside the one that was expected."""

    was: Sequence[float]
    now: Sequence[float]
    rows: float

    @classmethod
    def of(cls, was: Sequence[float], tally: Tally, seen: float) -> _Move:
        """`seen` rows gave the old spread. The two sides are as sure together as `rows` would be alone."""
        return cls(was, spread_of(tally).astype(np.float64).tolist(), 1 / (1 / tally.n + 1 / seen))

    def __str__(self) -> str:
        return f"the typical value is {figure(self.now[2])} where the plan saw {figure(self.was[2])}"

    @property
    def evidence(self) -> dict[str, float]:
        return {"median": self.now[2], "baseline_median": self.was[2]}

    @property
    def step(self) -> float:
        return self.now[2] - self.was[2]

    @property
    def width(self) -> float:
        return max(self.was[3] - self.was[1], abs(self.was[2]) / 20, math.ulp(0))  # the tiniest numbers divide to 0

    @property
    def ratio(self) -> float:
        return float(np.abs(self.was[1:4]).sum() / np.abs(self.now[1:4]).sum())

    @property
    def scaled(self) -> bool:
        """Whether every quartile has grown, or shrunk, by a third more than chance would make it."""
        was, now = np.array(self.was[1:4]), np.array(self.now[1:4])
        signed = was[0] < 0 < was[2]
        logs = np.log(was / now)[:: 1 + signed]
        noise = (2 if signed else abs(np.log(was[2] / was[0]))) * 2 / math.sqrt(self.rows)
        return bool(max(logs.min(), -logs.max()) > 0.25 + noise)

    @property
    def keeps_shape(self) -> bool:
        """Whether one factor restores every quartile closely. A batch of a drifting column is seldom so wide."""
        close = self.misfit(Repair("", self.ratio)) < 0.02 + self.rows**-0.5
        return close and self.rows >= 100 and not 2 / 3 < self.ratio < 1.5

    def misfit(self, repair: Repair) -> float:
        """How far the repaired quartiles lie from the old ones, in widths."""
        now, noise = sorted(value * repair.factor + repair.offset for value in self.now[1:4]), self.rows**-0.5
        # An honest batch from one week or one place is narrower than the whole, wherever it lies.
        spread = self.was[3] - self.was[1]
        if spread and not 0.6 - noise < (now[2] - now[0]) / spread < 1.6 + 4 * noise:
            return math.inf
        return sum(abs(new - old) for new, old in zip(now, self.was[1:4], strict=True)) / (3 * self.width)

    def repair(self, measure: Measure | None, *, roughly: bool) -> Repair | None:
        """The conversion that restores the old quartiles, if it does so as well as a plain step would."""
        noise, step = self.rows**-0.5, self.misfit(Repair("", 1, -self.step))
        unitless = measure and replace(measure, unit=replace(measure.unit, name=""))
        units = [replace(one, name=f"converting {one.name}") for one in conversions(unitless)]
        tolerance = min(0.15, step + 0.05) + 1.5 * noise
        # With a dozen conversions on offer one will often fit, unless the name puts it forward or the fit is close.
        allowed = dict.fromkeys(units, tolerance if measure else 0.05 * (self.rows >= 100))
        allowed |= dict.fromkeys(POWERS, tolerance)
        # A mirror image about zero is also where a step would put a bell.
        allowed[FLIP] = tolerance if measure and measure.negative == "never" else min(tolerance, step - noise)
        if fitting := [repair for repair, most in allowed.items() if self.misfit(repair) < most]:
            return min(fitting, key=self.misfit)
        rough = Repair(f"multiplying by about {figure(self.ratio)}", self.ratio)
        return rough if roughly and self.misfit(rough) < tolerance else None


def moved(column: BatchColumn, strata: Strata) -> Finding | None:
    """The whole column counts here, as it did for the baseline, unless the plan already repairs what has moved."""
    baseline, body = column.baseline, column.body
    if not (baseline.spread and body.type == "number" and (baseline.limits or baseline.role == "category")):
        return None
    expected, left = _expected(column, strata), Part.of(body, column.treated).removed_from(body)
    found = _moved(column, body, *expected)
    return _moved(column, left, *expected) if found and len(left) < len(body) else found


def _expected(column: BatchColumn, strata: Strata) -> tuple[Sequence[float], str]:
    """The spread that the baseline has in the batch's months, or else in its mix of groups."""
    baseline, whole = column.baseline, np.array(column.baseline.spread, dtype=np.float64).tolist()
    seasonal = bool(baseline.months and strata.months)
    spreads, parts = (baseline.months, strata.months) if seasonal else (baseline.groups, strata.groups)
    if not (spreads and parts):
        return whole, ""
    each = [
        filled(spreads.get(key, whole), 3 + 2000 * len(rows) // strata.sample.height) for key, rows in parts.items()
    ]
    return spread_in(np.concatenate(each)), " in this season" * seasonal


def _moved(column: BatchColumn, body: Tally, was: Sequence[float], season: str) -> Finding | None:
    baseline, values = column.baseline, body.take(body.x != 0)
    seen = column.seen * (column.filled - dict(baseline.common).get(0, 0))
    if min(values.n, seen / 3) < _FEWEST or len(values) < 2:
        return None
    move = _Move.of(was, values, seen)
    median, scaled = move.now[2], move.scaled and move.rows >= 50
    if was[1] <= median <= was[3] and not scaled:
        return None

    def beyond(ends: Sequence[float]) -> bool:
        return bool(ends) and values.counts[(values.x < ends[0]) | (values.x > ends[-1])].sum() >= max(3, values.n / 10)

    timely, apart = is_calendar(column.name), move.now[3] < was[1] or move.now[1] > was[3]
    steady, cells = baseline.steady and not timely, (Cells(column.name, between=body.ends),)
    large = abs(np.log(move.ratio)) > math.log(_LARGE_FACTORS[steady])
    repair = move.repair(measure_of(column.name, Tally.of(np.array(baseline.spread))), roughly=large)
    # While most values are among those seen, a season or a trend could also explain a small factor.
    telling = beyond(was) or (move.rows >= 50 and (steady or not 0.5 < move.ratio < 2))
    if repair and (apart or move.scaled) and telling:
        return column.finding(
            "unit-slip", "warning", "error", values.commonest(LISTED), body.n, cells=cells, repair=repair,
            headline="The unit has changed", message=f"{move}{season}; it would look as it did after {repair.name}",
            advice=f"check the unit, and {ASK}", evidence=move.evidence | {"factor": repair.factor},
        )  # fmt: skip
    unseen = not was[0] <= median <= was[4] and ((move.rows >= 20 and (steady or season)) or beyond(baseline.limits))
    warn = unseen or (scaled and (steady or large or move.keeps_shape))
    if not warn and not (apart and baseline.limits and move.rows >= 20 and not timely):
        return None
    return column.finding(
        "shift", "warning" if warn else "note", "unclear", (), body.n, cells=cells if warn else (),
        evidence=move.evidence, headline="The level moved", message=f"the level moved: {move}{season}",
        advice=f"a season, a trend or a new instrument may be the cause; {ACCEPT}",
    )  # fmt: skip


def in_groups(column: BatchColumn, strata: Strata) -> Iterator[Finding]:
    """Each group against its own spread. A step that all the groups take is the weather, and is allowed for."""
    if not (spreads := column.baseline.groups):
        return
    x, seen = numbers_in(strata.sample, column.name, column.rest, column.tally), max(column.seen, 1) / len(spreads)
    own = {key: Tally.of(x[rows][np.isfinite(x[rows])]) for key, rows in strata.groups.items() if key in spreads}
    # A season lifts every group, so its spread is moved by as much.
    if column.baseline.months and strata.months and column.baseline.spread:
        lift = _expected(column, strata)[0][2] - column.tally.encode(column.baseline.spread[2])
        spreads = {key: tuple(value + lift for value in spread) for key, spread in spreads.items()}
        column = replace(column, baseline=replace(column.baseline, groups=spreads))
    moves = {key: _Move.of(spreads[key], values, seen) for key, values in own.items() if len(values)}
    steps = {key: moves[key].step for key, one in own.items() if one.counts[one.x != 0].sum() >= _FEWEST}
    found = defaultdict[tuple[str, str], list[Finding]](list)
    for key, move in moves.items():
        where, others = strata.where(key), [step for other, step in steps.items() if other != key]
        for one in _in_group(column, own[key], move, where, float(np.median(others)) if others else None):
            group = where[0].values[0] if len(where) == 1 else key
            found[one.kind, one.level].append(replace(one, group=group, related=tuple(strata.by)))
    for first, *rest in found.values():
        if len(rest) < _MOST_TOLD:
            yield from (first, *rest)
        else:
            cells = tuple(case for one in (first, *rest) for case in one.cells)
            yield replace(
                first, cells=cells, group=None, message=f"{first.message}; so too in {len(rest):,} more groups"
            )


def _in_group(
    column: BatchColumn, own: Tally, move: _Move, where: tuple[Condition, ...], shared: float | None
) -> Iterator[Finding]:
    """`shared` is the step that the other groups took, if the batch has any."""
    spreads, was, median, weather = column.baseline.groups or {}, move.was, move.now[2], shared or 0
    place = " where " + " and ".join(f"{one.column} is {spell(one.values[0])}" for one in where)
    # Most of a seasonal column's spread is the seasons', which the other groups show.
    width = max(move.width / (2 if column.baseline.months and shared is not None else 1), (was[4] - was[0]) / 10)
    alone = min(abs(move.step), abs(move.step - weather)) / width
    details: dict[str, Any] = {"cells": (Cells(column.name, where=where),), "evidence": move.evidence}
    if len(own) == 1 and own.x[0] and was[1] < was[2] < was[3] and own.n >= 6 * _FEWEST * column.baseline.run:
        message = f"{figure(median)} is in all {own.n:,} rows{place}, which varied when the plan was made"
        yield column.finding("stuck", "warning", "unclear", [median], own.n, message=message, advice=ASK, **details)
    elif own.counts[own.x != 0].sum() >= _FEWEST and alone > 0.75 + 3 / math.sqrt(move.rows):
        like = min(spreads, key=lambda other: abs(spreads[other][2] - median))
        resembles = spreads[like] != was and spreads[like][1] <= median <= spreads[like][3]
        # In a column that drifts each group may go its own way, unless that is far, or to the place of another.
        warn = column.baseline.steady or (shared is not None and (resembles or abs(move.step) > 2 * (was[4] - was[0])))
        yield column.finding(
            "shift", "warning" if warn else "note", "unclear", (), own.n, headline=f"The level moved{place}",
            message=f"the level moved{place}: {move}" + f"; it reads like {like}" * resembles,
            advice=f"look for crossed labels or a changed instrument; {ACCEPT}", **details,
        )  # fmt: skip
    elif move.now[0] < was[0] - 2 * move.width or move.now[4] > was[4] + 2 * move.width:
        low, high = later_limits(column.name, Tally.of(filled(was, min(max(column.seen // len(spreads), 20), 200))))
        low, high = (to_digits(end, 5) for end in (low + min(weather, 0), high + max(weather, 0)))
        for bound in Cells(column.name, below=low, where=where), Cells(column.name, above=high, where=where):
            yield from past_limit(column, own, bound, was, place)

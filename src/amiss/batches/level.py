"""Whether a column's level has moved or its unit has changed, allowing for the batch's groups and months."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import polars as pl

from amiss.batches.column import ACCEPT, ASK, BatchColumn
from amiss.batches.news import past_limit
from amiss.batches.stand_in import filled
from amiss.cells import Cells, Condition
from amiss.files import nameless
from amiss.findings import LISTED, Finding, Repair
from amiss.knowledge.quantities import FLIP, POWERS, Measure, conversions, measure_of
from amiss.plans.baseline import is_calendar, later_limits, spread_of
from amiss.plans.habits import numbers_in, spread_in
from amiss.plans.parts import Part
from amiss.tally import Ints, Tally
from amiss.wording import figure, spell

# Fewer values have no quartiles to compare; the limits judge those one by one.
_FEWEST = 5
# No season or trend moves a column this many times over and keeps its shape: one that drifts, and a steady one.
_LARGE_FACTORS = 15, 5
_MOST_TOLD = 5


@dataclass(frozen=True)
class Strata:
    """The rows of the batch's `sample` in each group of `by` and in each month."""

    sample: pl.DataFrame
    by: Sequence[str]
    groups: Mapping[str, Ints]
    months: Mapping[str, Ints]


@dataclass(frozen=True)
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
        noise, step = self.rows**-0.5, self.misfit(Repair("", 1, self.was[2] - self.now[2]))
        unitless = measure and replace(measure, unit=replace(measure.unit, name=""))
        units = [replace(one, name=f"converting {one.name}") for one in conversions(unitless)]
        tolerance = min(0.15, step + 0.05) + 1.5 * noise
        # With a dozen conversions on offer one will often fit, unless the name puts it forward or the fit is close.
        allowed = dict.fromkeys(units, tolerance if measure else 0.05 * (self.rows >= 100)) | dict.fromkeys(
            POWERS, tolerance
        )
        # A mirror image about zero is also where a step would put a bell.
        allowed[FLIP] = tolerance if measure and measure.negative == "never" else min(tolerance, step / 2 - 2 * noise)
        if fitting := [repair for repair, most in allowed.items() if self.misfit(repair) < most]:
            return min(fitting, key=self.misfit)
        rough = Repair(f"multiplying by about {figure(self.ratio)}", self.ratio)
        return rough if roughly and self.misfit(rough) < tolerance else None


def moved(column: BatchColumn, strata: Strata) -> Finding | None:
    """The whole column counts here, as it did for the baseline, unless the plan already repairs what has moved."""
    baseline, body = column.baseline, column.body
    if not (baseline.spread and body.type == "number" and (baseline.limits or baseline.role == "category")):
        return None
    was, where = _expected(column, strata)
    if found := _moved(column, body, was, where):
        left = Part.of(body, column.treated).removed_from(body)
        return found if len(left) == len(body) else _moved(column, left, was, where)
    return None


def _expected(column: BatchColumn, strata: Strata) -> tuple[Sequence[float], str]:
    """The spread that the baseline has in the batch's months, or else in its mix of groups."""
    baseline = column.baseline
    whole: list[float] = np.array(baseline.spread, dtype=np.float64).tolist()
    for spreads, parts, where in (
        (baseline.months, strata.months, " in this season"),
        (baseline.groups, strata.groups, ""),
    ):
        if spreads and parts:
            sizes = {key: 3 + 2000 * len(rows) // strata.sample.height for key, rows in parts.items()}
            return spread_in(np.concatenate([filled(spreads.get(key, whole), sizes[key]) for key in parts])), where
    return whole, ""


def _moved(column: BatchColumn, body: Tally, was: Sequence[float], where: str) -> Finding | None:
    baseline, values = column.baseline, body.take(body.x != 0)
    seen = column.seen * (
        1 - baseline.missing - dict(baseline.common).get(0, 0) - sum(dict(baseline.placeholders).values())
    )
    if min(values.n, seen / 3) < _FEWEST or len(values) < 2:
        return None
    move = _Move.of(was, values, seen)
    median, scaled = move.now[2], move.scaled and move.rows >= 50
    if was[1] <= median <= was[3] and not scaled:
        return None

    def beyond(ends: Sequence[float]) -> bool:
        return bool(ends) and values.counts[(values.x < ends[0]) | (values.x > ends[-1])].sum() >= max(3, values.n / 10)

    steady = baseline.steady and not is_calendar(column.name)
    unseen = not was[0] <= median <= was[4]
    cells = (Cells(column.name, between=body.ends),)
    opening = f"{move}{where}"
    evidence = {"median": median, "baseline_median": was[2]}
    large = abs(np.log(move.ratio)) > math.log(_LARGE_FACTORS[steady])
    repair = move.repair(measure_of(column.name, Tally.of(np.array(baseline.spread))), roughly=large)
    if repair and (beyond(was) or (scaled and (steady or not 0.5 < move.ratio < 2))):
        return column.finding(
            "unit-slip", "warning", "error", values.commonest(LISTED), body.n, cells=cells, repair=repair,
            headline="The unit has changed", message=f"{opening}; it would look as it did after {repair.name}",
            advice=f"check the unit, and {ASK}", evidence=evidence | {"factor": repair.factor},
        )  # fmt: skip
    stark = (unseen and move.rows >= 20 and (steady or bool(where))) or (scaled and (steady or large))
    if (warn := stark or (unseen and beyond(baseline.limits))) or (
        baseline.limits
        and not is_calendar(column.name)
        and move.rows >= 20
        and (move.now[3] < was[1] or move.now[1] > was[3])
    ):
        return column.finding(
            "shift", "warning" if warn else "note", "unclear", (), body.n, cells=cells if warn else (),
            evidence=evidence, headline="The level moved", message=f"the level moved: {opening}",
            advice=f"a season, a trend or a new instrument may be the cause; {ACCEPT}",
        )  # fmt: skip
    return None


def in_groups(column: BatchColumn, strata: Strata) -> Iterator[Finding]:
    """Groups whose level has moved while the others' has not, and values past the limits of their own group."""
    if not (spreads := column.baseline.groups) or not column.baseline.spread:
        return
    x, seen = numbers_in(strata.sample, column.name, column.rest, column.tally), max(column.seen, 1) / len(spreads)

    own = {key: Tally.of(x[rows][np.isfinite(x[rows])]) for key, rows in strata.groups.items() if key in spreads}
    moves = {key: _Move.of(spreads[key], values, seen) for key, values in own.items() if len(values)}
    steps = {
        key: move.now[2] - move.was[2]
        for key, move in moves.items()
        if own[key].counts[own[key].x != 0].sum() >= _FEWEST
    }
    found = list[Finding]()
    for key, move in moves.items():
        first, others = int(strata.groups[key][0]), [step for other, step in steps.items() if other != key]
        where = tuple(Condition(name, (nameless(strata.sample[name])[first],)) for name in strata.by)
        place = " where " + " and ".join(f"{one.column} is {spell(one.values[0])}" for one in where)
        step, shared = steps.get(key, 0), statistics.median(others or [0])  # what all share is the weather
        alone = min(abs(step), abs(step - shared)) / max(move.width, (move.was[4] - move.was[0]) / 10)
        if alone > 0.75 + 3 / math.sqrt(move.rows):
            findings = [_group_moved(column, move, key, where, place, compared=bool(others))]
        else:
            findings = list(_far_in_group(column, move, own[key], shared, where, place))
        found += [
            replace(one, group=where[0].values[0] if len(where) == 1 else key, related=tuple(strata.by))
            for one in findings
        ]
    for _, same in groupby(sorted(found, key=lambda one: (one.kind, one.level)), lambda one: (one.kind, one.level)):
        if len(alike := list(same)) > _MOST_TOLD:
            message = f"{alike[0].message}; so too in {len(alike) - 1:,} other groups"
            alike = [
                replace(alike[0], cells=tuple(case for one in alike for case in one.cells), group=None, message=message)
            ]
        yield from alike


def _group_moved(
    column: BatchColumn, move: _Move, key: str, where: tuple[Condition, ...], place: str, *, compared: bool
) -> Finding:
    """In a column that drifts each group may go its own way, unless that is to the very place of another."""
    median, spreads = move.now[2], column.baseline.groups or {}
    like = min(spreads, key=lambda other: abs(spreads[other][2] - median))
    resembles = like != key and spreads[like][1] <= median <= spreads[like][3]
    warn = column.baseline.steady or (
        compared and (resembles or abs(median - move.was[2]) > 2 * (move.was[4] - move.was[0]))
    )
    return column.finding(
        "shift", "warning" if warn else "note", "unclear", (), 0, cells=(Cells(column.name, where=where),),
        headline=f"The level moved{place}", evidence={"median": median, "baseline_median": move.was[2]},
        message=f"the level moved{place}: {move}" + f"; it reads like {like}" * resembles,
        advice=f"look for crossed labels or a changed instrument; {ACCEPT}",
    )  # fmt: skip


def _far_in_group(
    column: BatchColumn, move: _Move, own: Tally, shared: float, where: tuple[Condition, ...], place: str
) -> Iterator[Finding]:
    if move.was[0] - 2 * move.width <= move.now[0] and move.now[4] <= move.was[4] + 2 * move.width:
        return
    rows = int(min(max(column.seen / len(column.baseline.groups or ()), 20), 200))
    low, high = later_limits(column.name, Tally.of(filled(move.was, rows)))
    low, high = (float(f"{end:.5g}") for end in (low + min(shared, 0), high + max(shared, 0)))
    for bound in Cells(column.name, below=low, where=where), Cells(column.name, above=high, where=where):
        if len(far := own.take(Part.of(own, [bound]).entries)):
            yield past_limit(column, far, bound, move.was, place)

"""The model behind `OutlierDetector`: a ranking of all rows, and the tests that can flag one.

Each test divides a measure by the most that honest rows reach, so evidence above 1 is a flag.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import nullcontext
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from amiss.detectors.outlier.distances import TILE
from amiss.detectors.outlier.isolation import MOST_ALONE, Isolation
from amiss.detectors.outlier.ranking import Ranking
from amiss.detectors.outlier.relation_tests import RelationTests
from amiss.stats.categories import MISSING, fit_grouping, fit_lookup, likely_groupings, likely_lookups
from amiss.stats.curves import find_curves
from amiss.stats.reach import reach
from amiss.stats.relations import Relation, find_relations
from amiss.stats.scales import Scales, ranked
from amiss.tally import Floats, Ints, Mask
from amiss.threads import each

# The honest rows that a whole training set may expect to see flagged, by each kind of test.
FALSE_ALARMS = 0.1
# A miss smaller than this share of a column's spread is never worth a flag.
LEAST_MISS = 0.3
# Nor is a cell within this many spreads of the median, however short a small sample's tail happens to be.
LEAST_EXTREME = 5.0
# The ratio of one side to the other that a small symmetric sample often shows, and the most skew counted beyond it.
CHANCE_SKEW, MOST_SKEW = 1.4, 3.0
# A step between values of less than this share of a spread does not coarsen a tail.
FINE = 0.01
# The rows kept to tell what a cell should have been, when no relation does.
PEERS = 256
# Time moves on, so a date is late only this many spreads (about ten spans) past the middle of training.
LATEST = 30.0
# A column that never varied in this many rows is expected not to, beyond the rounding of float32.
STEADY_ROWS, ROUNDING = 30, 1e-7
# Unless this share of rows were each alone in varying some column: first exceptions are then usual (Good 1953).
LONE_SHARE = 0.01


class Detector:
    """Learns from a random sample of a table of `rows` rows. `dates` marks the numeric columns that hold times."""

    def __init__(self, numbers: Floats, codes: Ints, *, dates: Mask, rows: int, rng: np.random.Generator) -> None:
        chance = FALSE_ALARMS / max(rows, 500)
        self.scales = Scales.of(numbers)
        scores = self.scales.standard(numbers)
        self.ranking = Ranking(scores, codes, rng)
        self.peers = np.where(np.isfinite(numbers[:, :PEERS]), numbers[:, :PEERS], self.scales.centre[:, None])

        self.low, self.high = _sides(scores, self.scales.step / self.scales.spread, chance)
        self.high[dates] = np.maximum(self.high[dates], LATEST)
        fixed, self.fixed_levels = _fixed(numbers, codes, self.scales, dates)
        self.low[fixed] = self.high[fixed] = ROUNDING * np.abs(self.scales.centre / self.scales.spread)[fixed] + 1e-30

        # Flags and piles part rows into islands, on which being far from the mainland means nothing.
        smooth = (self.scales.distinct >= 10) & (np.mean(scores == 0, axis=1) < 0.3) & ~dates
        self.smooth = np.flatnonzero(smooth)
        # Under 100 rows, any column may have a long tail that has yet to show.
        heavy = (np.maximum(self.low, self.high)[smooth] > 2 * LEAST_EXTREME) | (rows < 100)
        self.isolation = Isolation(scores[smooth], heavy, chance) if smooth.any() else None

        study = slice(1000 if len(numbers) <= 50 else 400)
        relations = [relation for relation in find_relations(numbers[:, study]) if not dates[relation.members].any()]
        curves = [one for one in find_curves(numbers[:, study], relations) if not dates[[one.source, one.target]].any()]
        self.curves = [
            (one, one.limit(one.misses(numbers[one.source], numbers[one.target]), chance / len(curves)))
            for one in curves
        ]
        # A line through a curve misses its ends.
        bent = [{curve.source, curve.target} for curve in curves]
        relations = [relation for relation in relations if set(relation.members.tolist()) not in bent]
        self.relations = [(one, _limit(one, numbers, smooth, chance / len(relations))) for one in relations]
        self.relation_tests = RelationTests(self.relations) if relations else None
        pairs = [pair for pair in likely_groupings(codes[:, study], numbers[:, study]) if not dates[pair[1]]]
        self.groupings = []
        for source, target in pairs:
            if grouping := fit_grouping(source, target, codes[source], numbers[target]):
                self.groupings.append((grouping, grouping.limit(codes[source], numbers[target], chance / len(pairs))))
        pairs = list(likely_lookups(codes[:, study]))
        lookups = (fit_lookup(source, target, codes[source], codes[target]) for source, target in pairs)
        self.lookups = [lookup for lookup in lookups if lookup]

    def strangeness(self, numbers: Floats, codes: Ints) -> Floats:
        """Between 1 and 2 for a flagged row, and below 1 for any other, with about a half for a typical one."""
        chunks = list(self.chunks(numbers))
        # The products are too small for BLAS to share out, and its threads would make ours take turns.
        with _thread_pools().limit(limits=1, user_api="blas") if len(chunks) > 1 else nullcontext():
            parts = each(
                lambda rows: self._strangeness(numbers[:, rows], codes[:, rows]), chunks, rows=numbers.shape[1]
            )
        return np.concatenate(parts)

    def _strangeness(self, numbers: Floats, codes: Ints) -> Floats:
        numbers = np.ascontiguousarray(numbers, dtype=np.float64)
        scores = self.scales.standard(numbers)
        evidence = np.fmax.reduce(self.extremes(scores, numbers, codes), axis=0, initial=0)
        np.fmax(evidence, 2 * (codes[self.fixed_levels] > 0).any(axis=0), out=evidence)
        if self.isolation:
            np.fmax(evidence, self.isolation.evidence(scores[self.smooth]), out=evidence)
        if self.relation_tests:
            np.fmax(evidence, self.relation_tests.evidence(numbers), out=evidence)
        for curve, limit in self.curves:
            np.fmax(evidence, curve.misses(numbers[curve.source], numbers[curve.target]) / limit, out=evidence)
        for grouping, limit in self.groupings:
            np.fmax(evidence, grouping.misses(codes[grouping.source], numbers[grouping.target]) / limit, out=evidence)
        for lookup in self.lookups:
            np.fmax(evidence, 2 * lookup.broken(codes[lookup.source], codes[lookup.target]), out=evidence)
        place = self.ranking.strangeness(scores, codes)
        return np.where(evidence > 1, 1 + place, 0.9 * place + 0.1 * evidence)

    def extremes(self, scores: Floats, numbers: Floats, codes: Ints) -> Floats:
        """The evidence against each cell on its own."""
        evidence = np.maximum(scores / self.high[:, None], scores / -self.low[:, None])
        for grouping, limit in self.groupings:
            # A value is not extreme if it is usual for its own level.
            within = grouping.misses(codes[grouping.source], numbers[grouping.target]) / limit
            np.minimum(evidence[grouping.target], within, out=evidence[grouping.target], where=within < 1)
        return np.asarray(evidence)

    def chunks(self, numbers: Floats) -> Iterator[slice]:
        """Runs of rows to work on at a time, short enough to stay in the processor's cache."""
        size = TILE * (40 if len(numbers) <= 20 else 20 if len(numbers) <= 200 else 5)
        return (slice(start, start + size) for start in range(0, numbers.shape[1], size))


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def _fixed(numbers: Floats, codes: Ints, scales: Scales, dates: Mask) -> tuple[Mask, Mask]:
    """The columns of numbers, and of categories, in which any other value than the one seen is an outlier."""
    usual = np.concatenate([(numbers == scales.centre[:, None]).sum(axis=1), (codes == 0).sum(axis=1)])
    others = np.concatenate([(~np.isnan(numbers)).sum(axis=1), (codes != MISSING).sum(axis=1)]) - usual
    steady = usual >= STEADY_ROWS
    fixed = steady & (others == 0) & (np.count_nonzero(steady & (others == 1)) <= LONE_SHARE * numbers.shape[1])
    # Among rows that differ, one date is the day of the extract, and tomorrow's has another.
    return fixed[: len(numbers)] & ~(dates & others.any()), fixed[len(numbers) :]


def _sides(scores: Floats, steps: Floats, chance: float) -> tuple[Floats, Floats]:
    """How far below and above its median each column may go."""
    ordered, sides = np.sort(scores, axis=1), np.empty((len(scores), 2))
    seen, skews = np.maximum(np.count_nonzero(~np.isnan(scores), axis=1), 1)[:, None], _skews(ordered)
    for column, (row, step) in enumerate(zip(ordered, np.where(steps > FINE, steps, 0).tolist(), strict=True)):
        # In a small sample, two sides that look alike are better judged together, unless one holds a far cluster.
        pooled = seen[column, 0] < 200 and skews[column].max() < 1.2 and np.mean(np.abs(row) > 4) < MOST_ALONE
        parts = [np.abs(row)] if pooled else [-row[row < 0], row[row > 0]]
        sides[column] = [reach(part, chance / len(scores), step=step) for part in parts]
    # A side on which nothing was seen is given twice the room of the other.
    sides = np.where(np.isinf(sides), 2 * np.nan_to_num(sides[:, ::-1], posinf=LEAST_EXTREME), sides)
    # A small sample shows that a column is skewed long before it shows how far the long side goes.
    sides = np.maximum(sides, LEAST_EXTREME * (1 + 6 / seen)) * skews ** np.minimum(np.sqrt(150 / seen), 1.8)
    return sides[:, 0], sides[:, 1]


def _skews(ordered: Floats) -> Floats:
    """How much longer than chance allows each side of each sorted column is than the other side: 1 or more."""
    deciles, quartiles = (
        np.nan_to_num(np.column_stack([-ranked(ordered, share), ranked(ordered, 1 - share)])) + 1e-9
        for share in (0.1, 0.25)
    )
    # A side that stops soon after its quartile is a second cluster, not a tail.
    return np.where(deciles > 1.3 * quartiles, np.clip(deciles / deciles[:, ::-1] / CHANCE_SKEW, 1, MOST_SKEW), 1)


def _limit(relation: Relation, numbers: Floats, smooth: Mask, chance: float) -> float:
    misses = relation.misses(numbers[relation.members])
    # A fit hugs the rows that it was made from, the more so when they are few.
    noise = 3.5 * relation.width * (1 + 10 * len(relation.members) / len(misses))
    limit = max(reach(misses, chance, step=relation.step, blind=0), LEAST_MISS, 2 * relation.step, noise)
    past = np.count_nonzero(misses > limit)
    # Piles make a relation look exact, and the rows off them are a population, not exceptions.
    common = past > (MOST_ALONE if smooth[relation.members].all() else 0.01) * len(misses)
    if past > 2 and (common or _bends(numbers[relation.members], misses > limit, misses > limit / 2)):
        return reach(misses[misses > limit], chance)
    return float(limit)


def _bends(values: Floats, past: Mask, near: Mask) -> bool:
    """Whether the rows that miss are next to one another in the target and a predictor, as at the end of a curve."""
    orders = np.argsort(values, axis=1)
    together = (past[orders[:, 1:]] & near[orders[:, :-1]]).sum(axis=1) > past.sum() / 2
    return bool(together[0] and together[1:].any())

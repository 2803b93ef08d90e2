"""The model behind `OutlierDetector`: a ranking of all rows, and the tests that can flag one.

Each test divides a measure by the most that honest rows reach, so evidence above 1 is a flag.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import cache, partial
from itertools import chain
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from amiss.detectors.outlier.distances import TILE
from amiss.detectors.outlier.isolation import Isolation
from amiss.detectors.outlier.ranges import Ranges, with_fixed
from amiss.detectors.outlier.ranking import Ranking
from amiss.detectors.outlier.relation_tests import RelationTests, testable
from amiss.stats.categories import fit_grouping, fit_lookup, likely_groupings, likely_lookups
from amiss.stats.curves import find_curves
from amiss.stats.relations import relations_among
from amiss.stats.scales import Scales, blocks
from amiss.tally import Floats, Ints, Mask
from amiss.threads import each

# The honest rows that a whole training set may expect to see flagged, by each kind of test.
FALSE_ALARMS = 0.1
# The rows kept to tell what a cell should have been, when no relation does.
PEERS = 256
# Only tails need all the rows. The rest is learnt from about this many cells, and from no fewer rows than this.
STUDIED_CELLS, STUDIED_ROWS = 500_000, 1000
# Rows are scored about this many cells at a time, which stay in the processor's cache.
CHUNK_CELLS = 200_000


class Detector:
    """Learns from a random sample of a table of `rows` rows. `dates` marks the numeric columns that hold times."""

    def __init__(self, numbers: Floats, codes: Ints, *, dates: Mask, rows: int, rng: np.random.Generator) -> None:
        chance, study = FALSE_ALARMS / max(rows, 500), slice(1000 if len(numbers) <= 50 else 400)
        most = slice(max(STUDIED_CELLS // max(len(numbers), 1), STUDIED_ROWS))
        runs, each_chance = blocks(len(numbers)) or [np.arange(0)], chance / max(len(numbers), 1)
        jobs: list[Callable[[], Any]] = [partial(_measure, numbers, run, most, dates, each_chance) for run in runs]
        done = _side_by_side(jobs + [partial(relations_among, numbers[:, study], run) for run in runs], numbers)
        scales, parts, ranges = zip(*done[: len(runs)], strict=True)
        self.scales, scores = Scales.joined(scales), np.concatenate(parts)
        self.ranges, self.fixed_levels = with_fixed(Ranges.joined(ranges), self.scales, codes, dates)
        self.peers = np.where(np.isfinite(numbers[:, :PEERS]), numbers[:, :PEERS], self.scales.centre[:, None])

        found = list(filter(None, done[len(runs) :]))
        curves = find_curves(numbers[:, study], chain.from_iterable(found))
        bent = [curve for curve in curves if not dates[[curve.source, curve.target]].any()]
        self.curves = [
            (one, one.limit(one.misses(numbers[one.source], numbers[one.target]), chance / len(bent))) for one in bent
        ]
        found = [kept for relations in found if (kept := testable(relations, dates, bent))]
        smooth, shared = self.ranges.smooth, chance / max(sum(map(len, found)), 1)
        self.smooth = np.flatnonzero(smooth)
        # Under 100 rows, any column may have a long tail that has yet to show.
        heavy = self.ranges.heavy[smooth] | (rows < 100)
        jobs = [
            lambda: Ranking(scores, codes[:, most], rng),
            lambda: Isolation(scores[smooth], heavy, chance) if smooth.any() else None,
            *(partial(RelationTests, relations, numbers, smooth, shared) for relations in found),
        ]
        self.ranking, self.isolation, *self.relation_tests = _side_by_side(jobs, numbers)

        pairs = [pair for pair in likely_groupings(codes[:, study], numbers[:, study]) if not dates[pair[1]]]
        self.groupings = []
        for source, target in pairs:
            if grouping := fit_grouping(source, target, codes[source], numbers[target]):
                misses = grouping.misses(codes[source], numbers[target])
                self.groupings.append((grouping, grouping.limit(misses, chance / len(pairs))))
        pairs = list(likely_lookups(codes[:, study]))
        lookups = (fit_lookup(source, target, codes[source], codes[target]) for source, target in pairs)
        self.lookups = [lookup for lookup in lookups if lookup]

    def strangeness(self, numbers: Floats, codes: Ints) -> Floats:
        """Between 1 and 2 for a flagged row, and below 1 for any other, with about a half for a typical one."""
        jobs = [partial(self._strangeness, numbers[:, rows], codes[:, rows]) for rows in self.chunks(numbers)]
        return np.concatenate(_side_by_side(jobs, numbers))

    def _strangeness(self, numbers: Floats, codes: Ints) -> Floats:
        numbers = np.ascontiguousarray(numbers, dtype=np.float64)
        scores = self.scales.standard(numbers, np.float32)
        evidence = np.fmax.reduce(self.extremes(scores, numbers, codes), axis=0, initial=0).astype(np.float64)
        np.fmax(evidence, 2 * (codes[self.fixed_levels] > 0).any(axis=0), out=evidence)
        if self.isolation:
            np.fmax(evidence, self.isolation.evidence(scores[self.smooth]), out=evidence)
        for tests in self.relation_tests:
            np.fmax(evidence, tests.evidence(numbers), out=evidence)
        for curve, limit in self.curves:
            np.fmax(evidence, curve.misses(numbers[curve.source], numbers[curve.target]) / limit, out=evidence)
        for grouping, limit in self.groupings:
            np.fmax(evidence, grouping.misses(codes[grouping.source], numbers[grouping.target]) / limit, out=evidence)
        for lookup in self.lookups:
            np.fmax(evidence, 2 * lookup.broken(codes[lookup.source], codes[lookup.target]), out=evidence)
        place = self.ranking.strangeness(scores, codes)
        return np.asarray(np.where(evidence > 1, 1 + place, 0.9 * place + 0.1 * evidence))

    def extremes(self, scores: Floats, numbers: Floats, codes: Ints) -> Floats:
        """The evidence against each cell on its own."""
        evidence = self.ranges.evidence(scores)
        for grouping, limit in self.groupings:
            # A value is not extreme if it is usual for its own level.
            within = grouping.misses(codes[grouping.source], numbers[grouping.target]) / limit
            np.minimum(evidence[grouping.target], within, out=evidence[grouping.target], where=within < 1)
        return np.asarray(evidence)

    def chunks(self, numbers: Floats) -> Iterator[slice]:
        """Runs of rows to work on at a time."""
        size = TILE * min(CHUNK_CELLS // (TILE * (len(numbers) or 1)) + 1, 40)
        return (slice(start, start + size) for start in range(0, numbers.shape[1], size))


def _measure(numbers: Floats, run: Ints, most: slice, dates: Mask, chance: float) -> tuple[Scales, Floats, Ranges]:
    """For a run of columns: their scales, their standard scores in `most` rows, and their ranges."""
    scales = Scales.of((values := numbers[run])[:, most])
    if (scales.distinct < 10).any() and most.stop < numbers.shape[1]:  # a rare value may lie in any row
        scales = Scales.of(values)
    scores = scales.standard(values, np.float32)
    return scales, scores[:, most], Ranges.of(scores, scales, dates[run], chance)


def _side_by_side(jobs: Sequence[Callable[[], Any]], numbers: Floats) -> list[Any]:
    """Do some jobs, on threads if this table is large enough to repay them."""
    # The products are too small for BLAS to share out, and its threads would make ours take turns.
    with _thread_pools().limit(limits=1, user_api="blas") if len(jobs) > 1 else nullcontext():
        return each(lambda job: job(), jobs, rows=max(numbers.shape[1], numbers.size // 10))


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()

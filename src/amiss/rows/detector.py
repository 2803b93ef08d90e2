"""The model behind `OutlierDetector`: a ranking of all rows, and four tests that can flag one.

Each test divides a measure by the most that honest rows reach, so evidence above 1 is a flag.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from amiss.rows.categories import fit_grouping, fit_lookup, likely_groupings, likely_lookups
from amiss.rows.distances import TILE
from amiss.rows.isolation import MOST_ALONE, Isolation
from amiss.rows.ranking import Ranking, compress
from amiss.rows.reach import reach
from amiss.rows.relations import Relation, find_relations
from amiss.rows.scales import Scales
from amiss.tally import Floats, Ints, Mask

# The honest rows that a whole training set may expect to see flagged, by each kind of test.
FALSE_ALARMS = 0.2
# A miss smaller than this share of a column's spread is never worth a flag.
LEAST_MISS = 0.3
# Nor is a cell within this many spreads of the median, however short a small sample's tail happens to be.
LEAST_EXTREME = 5.0
# The rows kept to tell what a cell should have been, when no relation does.
PEERS = 256
# Time moves on, so a date is late only this many spreads (about ten spans) past the middle of training.
LATEST = 30.0


class Detector:
    """Learns from a random sample of a table of `rows` rows. `dates` marks the numeric columns that hold times."""

    def __init__(self, numbers: Floats, codes: Ints, *, dates: Mask, rows: int, rng: np.random.Generator) -> None:
        chance = FALSE_ALARMS / max(rows, 500)
        self.scales = Scales.of(numbers)
        scores = self.scales.standard(numbers)
        self.ranking = Ranking(scores, codes, rng)
        self.peers = np.nan_to_num(compress(scores[:, :PEERS]))

        self.low, self.high = _sides(scores, self.scales.step / self.scales.spread, chance)
        self.high[dates] = np.maximum(self.high[dates], LATEST)

        # Flags and piles part rows into islands, on which being far from the mainland means nothing.
        smooth = (self.scales.distinct >= 10) & (np.mean(scores == 0, axis=1) < 0.3) & ~dates
        self.smooth = np.flatnonzero(smooth)
        heavy = np.maximum(self.low, self.high)[smooth] > 2 * LEAST_EXTREME
        self.isolation = Isolation(scores[smooth], heavy, chance) if smooth.any() else None

        study = slice(1000 if len(numbers) <= 50 else 400)
        relations = [relation for relation in find_relations(numbers[:, study]) if not dates[relation.members].any()]
        self.relations = [(one, _limit(one, numbers, smooth, chance / len(relations))) for one in relations]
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
        result = np.empty(numbers.shape[1])
        for rows in self.chunks(numbers):
            part, levels = np.ascontiguousarray(numbers[:, rows], dtype=np.float64), codes[:, rows]
            scores = self.scales.standard(part)
            evidence = np.fmax.reduce(self.extremes(scores, part, levels), axis=0, initial=0)
            if self.isolation:
                np.fmax(evidence, self.isolation.evidence(scores[self.smooth]), out=evidence)
            for relation, limit in self.relations:
                np.fmax(evidence, relation.misses(part[relation.members]) / limit, out=evidence)
            for grouping, limit in self.groupings:
                np.fmax(evidence, grouping.misses(levels[grouping.source], part[grouping.target]) / limit, out=evidence)
            for lookup in self.lookups:
                np.fmax(evidence, 2 * lookup.broken(levels[lookup.source], levels[lookup.target]), out=evidence)
            place = self.ranking.strangeness(scores, levels)
            result[rows] = np.where(evidence > 1, 1 + place, 0.9 * place + 0.1 * evidence)
        return result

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


def _sides(scores: Floats, steps: Floats, chance: float) -> tuple[Floats, Floats]:
    """How far below and above its median each column may go."""
    sides = np.array(
        [
            [reach(side, chance / len(scores), step=step) for side in (-row, row)]
            for row, step in zip(scores, steps, strict=True)
        ]
    ).reshape(-1, 2)
    # A side on which nothing was seen is given twice the room of the other.
    sides = np.where(np.isinf(sides), 2 * np.nan_to_num(sides[:, ::-1], posinf=LEAST_EXTREME), sides).clip(
        LEAST_EXTREME
    )
    return sides[:, 0], sides[:, 1]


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

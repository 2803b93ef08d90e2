"""Test rows against all the relations of a block of columns at once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.sparse import csr_array

from amiss.detectors.outlier.isolation import MOST_ALONE
from amiss.detectors.outlier.ranges import FINE
from amiss.stats.blame import blame, slight
from amiss.stats.curves import Curve
from amiss.stats.reach import reach
from amiss.stats.relations import Relation, Relations, discounted
from amiss.tally import Floats, Mask

# A miss smaller than this share of a column's spread is never worth a flag.
LEAST_MISS = 0.3


def testable(relations: Relations, dates: Mask, curves: Sequence[Curve]) -> Relations:
    """Without those of dates, which move on, and the lines through curves, which miss their ends."""
    columns, members = relations.columns[relations.terms], relations.fits.weights != 0
    barred = (dates[columns] & members).any(axis=1)
    for curve in curves:
        barred |= (np.isin(columns, (curve.source, curve.target)) | ~members).all(axis=1)
    return relations.take(~barred)


class RelationTests:
    """Relations, with the limits that an honest row of `numbers` passes with this chance.

    They share terms, whose scores are taken only once. The product is sparse, so it adds in one order,
    and a row scores the same in any batch.
    """

    def __init__(self, relations: Relations, numbers: Floats, smooth: Mask, chance: float) -> None:
        self.relations, fits = relations, relations.fits
        self.members, targets = fits.weights != 0, relations.scales.take(relations.terms[:, 0])
        used = np.unique(relations.terms[self.members])
        self.columns, self.scales = relations.columns[used], relations.scales.take(used)
        self.places = np.searchsorted(used, relations.terms) * self.members
        sizes = self.members.sum(axis=1)
        parts = fits.weights[self.members].astype(np.float32), self.places[self.members], np.append(0, sizes.cumsum())
        self.weights, self.offsets = csr_array(parts), fits.offsets[:, None].astype(np.float32)
        self.plain = np.flatnonzero(~targets.logged)

        misses, steps = self._misses(numbers), targets.step / targets.spread
        coarse = np.where(steps > FINE * fits.widths, steps, 0).tolist()
        reaches = [reach(own, chance, step=step, blind=0) for own, step in zip(misses, coarse, strict=True)]
        # A fit hugs the rows that it was made from, the more so when they are few.
        noise = 3.5 * fits.widths * (1 + 10 * sizes / numbers.shape[1])
        self.limits = np.max([np.array(reaches), noise, 2 * steps], axis=0).clip(LEAST_MISS)
        for at in np.flatnonzero(np.fmax.reduce(misses, axis=1) > self.limits).tolist():
            own, limit, columns = misses[at], self.limits[at], self.columns[self.places[at, self.members[at]]]
            # Piles make a relation look exact, and the rows off them are a population, not exceptions.
            common = (past := own > limit).sum() > (MOST_ALONE if smooth[columns].all() else 0.01) * len(own)
            if past.sum() > 2 and (common or _bends(numbers[columns], past, own > limit / 2)):
                self.limits[at] = reach(own[past], chance)

    def evidence(self, numbers: Floats) -> Floats:
        """The most that any relation has against each row."""
        return np.asarray(np.fmax.reduce(self._evidence(numbers), axis=0))

    def breaches(self, numbers: Floats) -> Iterator[tuple[Relation, Floats]]:
        """Each relation that flags some row, with its evidence against every row."""
        evidence = self._evidence(numbers)
        return ((self.relations.relation(at), evidence[at]) for at in _flagging(evidence))

    def _misses(self, numbers: Floats) -> Floats:
        """As `Relation.misses`, for them all."""
        scores, widths = self.scales.standard(numbers[self.columns], np.float32), self.relations.fits.widths
        misses: Floats = self.weights @ scores
        misses += self.offsets
        np.abs(misses, out=misses)
        far, rows = np.divmod(np.flatnonzero(misses[self.plain] > 2 * widths[self.plain, None]), misses.shape[1])
        far = self.plain[far]
        members = np.where(self.members[far].T, scores[self.places[far].T, rows], 0)
        misses[far, rows] = discounted(misses[far, rows], members, widths[far])
        return misses

    def _evidence(self, numbers: Floats) -> Floats:
        evidence = self._misses(numbers)
        evidence /= self.limits[:, None].astype(np.float32)
        for at in _flagging(evidence):
            if (relation := self.relations.relation(at)).scales.logged.any():
                values = numbers[relation.columns[:, None], rows := np.flatnonzero(evidence[at] > 1)]
                case = blame(relation, values)
                evidence[at, rows[slight(relation, values, case.expected)[case.culprit, np.arange(len(rows))]]] = 1
        return evidence


def _flagging(evidence: Floats) -> list[int]:
    return np.flatnonzero((evidence > 1).any(axis=1)).tolist()


def _bends(values: Floats, past: Mask, near: Mask) -> bool:
    """Whether the rows that miss are next to one another in the target and a predictor, as at the end of a curve."""
    orders = np.argsort(values, axis=1)
    together = (past[orders[:, 1:]] & near[orders[:, :-1]]).sum(axis=1) > past.sum() / 2
    return bool(together[0] and together[1:].any())

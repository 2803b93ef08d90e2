"""Find the sums and products that tie numeric columns together.

Each column is regressed on its closest companions, once as it is and once in logarithms. The fit is
robust, companions that add nothing are dropped, and the likelier form is kept.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from amiss.immutable import immutable
from amiss.stats.regressions import Fits, Regressors
from amiss.stats.scales import Scales, blocks, loggable
from amiss.tally import Floats, Ints, Mask

FEWEST_ROWS = 20
COMPANIONS = 10
# A column with fewer values is a flag or a grade: it may explain, but has no residual worth the name.
FEWEST_VALUES = 6
# A part of a sum of ten equal parts correlates 0.32 with it.
LEAST_CORRELATION = 0.3
# A relation must narrow its target to this share of the column's own width.
LOOSEST = 0.9
# A relation that narrows its target this much is arithmetic, and only rounding is left.
EXACT = 0.005


@immutable(eq=False)
class Relation:
    """One column as a linear function of others, in standard scores.

    Attributes
    ----------
    columns
        The target, then its predictors, then companions that only help to settle the blame.
    weights, offset
        The residual is `weights @ scores + offset`, over the target and predictors.
    mean, covariance
        Of all the `columns`, over the rows that keep to the relation.
    width, looseness
        The residual that nine rows in ten stay within, and its share of the same for the bare column.
    """

    columns: Ints
    scales: Scales
    weights: Floats
    offset: float
    mean: Floats
    covariance: Floats
    width: float
    looseness: float

    @property
    def target(self) -> int:
        return int(self.columns[0])

    @property
    def members(self) -> Ints:
        """The target and its predictors."""
        return self.columns[: len(self.weights)]

    @cached_property
    def member_scales(self) -> Scales:
        return self.scales.take(slice(len(self.weights)))

    @property
    def step(self) -> float:
        """The target's usual step between values, in spreads."""
        return float(self.scales.step[0] / self.scales.spread[0])

    def misses(self, values: Floats) -> Floats:
        """How far the target lies from its prediction, in spreads of the target, given the values of the members."""
        scores = self.member_scales.standard(values)
        # No matrix product, whose rounding would depend on the size of the batch.
        misses = np.full(scores.shape[1], self.offset)
        for weight, score in zip(self.weights, scores, strict=True):
            misses += weight * score
        np.abs(misses, out=misses)
        if not self.scales.logged[0]:
            far = np.flatnonzero(misses > 2 * self.width)
            misses[far] = discounted(misses[far], scores[:, far], self.width)
        return misses


def discounted(misses: Floats, scores: Floats, width: Floats | float) -> Floats:
    """Errors grow with size, which logarithms allow for. Without them, a row that is large twice over is excused.

    The `misses` are over twice the width, and `scores` are the members' in the same rows.
    """
    return np.asarray(np.maximum(misses / np.maximum(np.sort(np.abs(scores), axis=0)[-2] / 2, 1), 2 * width))


@immutable(eq=False)
class Relations:
    """The relations of one block of columns, side by side.

    A term is one of the table's `columns` on one of the `scales`. Each relation has a row of `terms`, its target first.
    """

    columns: Ints
    scales: Scales
    terms: Ints
    fits: Fits
    loosenesses: Floats

    def __len__(self) -> int:
        return len(self.terms)

    def __iter__(self) -> Iterator[Relation]:
        return map(self.relation, range(len(self)))

    def take(self, kept: Mask) -> Relations:
        return Relations(self.columns, self.scales, self.terms[kept], self.fits.take(kept), self.loosenesses[kept])

    def relation(self, at: int) -> Relation:
        fits, members = self.fits, np.flatnonzero(self.fits.weights[at])
        order = np.concatenate([members, np.flatnonzero(fits.usable[at] & (fits.weights[at] == 0))])
        return Relation(
            columns=self.columns[self.terms[at, order]],
            scales=self.scales.take(self.terms[at, order]),
            weights=fits.weights[at, members],
            offset=float(fits.offsets[at]),
            mean=fits.means[at, order],
            covariance=fits.covariances[at, order][:, order],
            width=float(fits.widths[at]),
            looseness=float(self.loosenesses[at]),
        )


def find_relations(numbers: Floats) -> list[Relation]:
    """At most one relation for each column, learnt from a few thousand rows or fewer.

    >>> a, b, c = np.random.default_rng(0).normal(size=(3, 100))
    >>> [sorted(r.members.tolist()) for r in find_relations(np.array([a + b, a, b, c]))]
    [[0, 1, 2], [0, 1, 2], [0, 1, 2]]
    """
    return [relation for block in blocks(len(numbers)) for relation in relations_among(numbers, block) or ()]


def relations_among(numbers: Floats, block: Ints) -> Relations | None:
    """The relations within one of the table's `blocks`."""
    if (count := len(block)) < 2 or numbers.shape[1] < FEWEST_ROWS:
        return None
    # Terms from `count` on are the same columns again, in logarithms where they have them.
    doubled = numbers[columns := np.concatenate([block, block])]
    scales = Scales.of(doubled, np.concatenate([np.zeros(count, dtype=bool), loggable(doubled[:count])]))
    halves = [Regressors(scores) for scores in np.split(scales.standard(doubled), 2)[: 1 + scales.logged.any()]]

    chosen, parts = [], []
    for half, regressors in enumerate(halves):
        distinct, closeness = scales.distinct[half * count :][:count], regressors.closeness
        eligible = (distinct >= FEWEST_VALUES) & (regressors.present.sum(axis=1) >= FEWEST_ROWS)
        # In a narrow table even an uncorrelated column is tried, since it may be the difference of two others.
        targets = np.flatnonzero(eligible & (closeness.max(axis=1) >= LEAST_CORRELATION * (count > COMPANIONS + 1)))
        if len(targets):
            companions = np.argsort(-closeness[targets], axis=1, kind="stable")[:, : min(COMPANIONS, count - 1)]
            terms = np.column_stack([targets, companions])
            parts.append(regressors.fit(terms, distinct[terms] > 1, FEWEST_ROWS))
            chosen.append(terms + half * count)
    if not parts:
        return None
    terms, fits = np.concatenate(chosen), Fits.joined(parts)

    # The log of the width in the column's own units, which makes the two forms comparable. Ties go to the plain one.
    own = scales.take(targets := terms[:, 0])
    costs = np.log(fits.widths + 1e-6) + np.log(own.spread) + 0.02 * (targets >= count)
    costs += own.logged * (own.centre + own.spread * fits.means[:, 0])
    order = np.argsort(costs, kind="stable")
    order = order[(fits.weights[:, 1:].any(axis=1) & (fits.widths < LOOSEST * fits.bare))[order]]
    best = order[np.unique(targets[order] % count, return_index=True)[1]]
    return Relations(columns, scales, terms[best], fits.take(best), fits.widths[best] / fits.bare[best])

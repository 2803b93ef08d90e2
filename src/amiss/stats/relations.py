"""Find the sums and products that tie numeric columns together.

Each column is regressed on its closest companions, once as it is and once in logarithms. The fit is
robust, companions that add nothing are dropped, and the likelier form is kept. All the regressions
of a block of columns run as one batch.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from amiss.immutable import immutable
from amiss.stats.scales import Scales, blocks, loggable, ranked
from amiss.tally import Floats, Ints, Mask

FEWEST_ROWS = 20
COMPANIONS = 10
# A column with fewer values is a flag or a grade: it may explain, but has no residual worth the name.
FEWEST_VALUES = 6
# A part of a sum of ten equal parts correlates 0.32 with it.
LEAST_CORRELATION = 0.3
# A companion stays if the squared error would grow by this share without it.
LEAST_GAIN = 0.15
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
            # Errors grow with size, which logarithms allow for. Here a row that is large twice over gets a discount.
            far = np.flatnonzero(misses > 2 * self.width)
            discount = np.maximum(np.sort(np.abs(scores[:, far]), axis=0)[-2] / 2, 1)
            misses[far] = np.maximum(misses[far] / discount, 2 * self.width)
        return misses


def find_relations(numbers: Floats) -> list[Relation]:
    """At most one relation for each column, learnt from a few thousand rows or fewer.

    >>> a, b, c = np.random.default_rng(0).normal(size=(3, 100))
    >>> [sorted(r.members.tolist()) for r in find_relations(np.array([a + b, a, b, c]))]
    [[0, 1, 2], [0, 1, 2], [0, 1, 2]]
    """
    if len(numbers) < 2 or numbers.shape[1] < FEWEST_ROWS:
        return []
    return [
        replace(relation, columns=block[relation.columns])
        for block in blocks(len(numbers))
        for relation in _search(numbers[block])
    ]


def _search(numbers: Floats) -> list[Relation]:
    count = len(numbers)
    # Positions from `count` on are the same columns again, in logarithms where they have them.
    doubled = np.concatenate([numbers, numbers])
    scales = Scales.of(doubled, np.concatenate([np.zeros(count, dtype=bool), loggable(numbers)]))
    scores = scales.standard(doubled)
    present = ~np.isnan(scores)
    filled = np.where(present, scores, 0)

    closeness = np.concatenate(
        [_closeness(filled[half], present[half]) for half in np.arange(2 * count).reshape(2, -1)]
    )
    eligible = (scales.distinct >= FEWEST_VALUES) & (present.sum(axis=1) >= FEWEST_ROWS)
    eligible[count:] &= scales.logged.any()
    # In a narrow table even an uncorrelated column is tried, since it may be the difference of two others.
    targets = np.flatnonzero(eligible & (closeness.max(axis=1) >= LEAST_CORRELATION * (count > COMPANIONS + 1)))
    if not len(targets):
        return []
    companions = np.argsort(-closeness[targets], axis=1, kind="stable")[:, : min(COMPANIONS, count - 1)]
    columns = np.column_stack([targets, companions + count * (targets >= count)[:, None]])
    usable, complete = _usable(present, columns, scales.distinct[columns] > 1)

    design = filled[columns]
    design[~usable] = 0
    mean, covariance, rows = _robust_moments(design, complete)
    weights = _prune(covariance, usable, rows)
    offsets = -(weights * mean).sum(axis=1)
    widths = _width(_combine(weights, design) + offsets[:, None], complete, 0.9)
    bare = _width(design[:, 0], complete, 0.9)

    # The log of the width in the column's own units, which makes the two forms comparable. Ties go to the plain one.
    costs = np.log(widths + 1e-6) + np.log(scales.spread[targets]) + 0.02 * (targets >= count)
    costs += scales.logged[targets] * (scales.centre[targets] + scales.spread[targets] * mean[:, 0])
    best: dict[int, Relation] = {}
    for i in np.argsort(costs, kind="stable"):
        members = np.flatnonzero(weights[i])
        if targets[i] % count not in best and len(members) > 1 and widths[i] < LOOSEST * bare[i]:
            order = np.concatenate([members, np.flatnonzero(usable[i] & (weights[i] == 0))])
            best[targets[i] % count] = Relation(
                columns=columns[i, order] % count,
                scales=scales.take(columns[i, order]),
                weights=weights[i, members],
                offset=float(offsets[i]),
                mean=mean[i, order],
                covariance=covariance[i, order][:, order],
                width=float(widths[i]),
                looseness=float(widths[i] / bare[i]),
            )
    return [best[target] for target in sorted(best)]


def _closeness(filled: Floats, present: Mask) -> Floats:
    """Absolute correlations over shared rows, with far cells drawn in, and -1 on the diagonal."""
    clipped = np.clip(filled, -3, 3)
    clipped -= present * (clipped.sum(axis=1) / np.maximum(present.sum(axis=1), 1))[:, None]
    squares = inner_products(clipped**2, present.astype(np.float64))
    closeness = np.abs(inner_products(clipped, clipped)) / np.sqrt(squares * squares.T + 1e-12)
    np.fill_diagonal(closeness, -1)
    return np.asarray(closeness)


def inner_products(first: Floats, second: Floats) -> Floats:
    """`first @ second.T`, a row at a time.

    BLAS would share the whole product among threads, which on a busy machine wait for one another 20 times as long.
    """
    return (first[:, None] @ second.T)[:, 0]


def _usable(present: Mask, columns: Ints, varying: Mask) -> tuple[Mask, Mask]:
    """Admit companions, closest first, while enough complete rows remain. Return them and those rows."""
    complete = present[columns[:, 0]]
    needed = np.maximum(complete.sum(axis=1) / 2, FEWEST_ROWS)
    usable = varying.copy()
    for place in range(1, columns.shape[1]):
        narrowed = complete & present[columns[:, place]]
        # Seven rows for each coefficient keep a fit from passing through its own errors.
        usable[:, place] &= narrowed.sum(axis=1) >= np.maximum(needed, 7 * usable[:, :place].sum(axis=1))
        complete = np.where(usable[:, place, None], narrowed, complete)
    return usable, complete


def _robust_moments(design: Floats, complete: Mask) -> tuple[Floats, Floats, Ints]:
    """Means, covariances and row counts, after dropping the rows that miss the regression of the first column."""
    # A far row is shrunk as a whole, which bounds its pull and yet keeps an exact identity exact.
    pull = 3 / np.maximum(np.maximum(design.max(axis=1), -design.min(axis=1)), 3)
    mean, covariance = _moments(design, complete * pull)
    for _ in range(3):
        weights = _precision(covariance)[:, 0]
        residuals = _combine(weights, design) - (weights * mean).sum(axis=1)[:, None]
        kept = complete & (np.abs(residuals) <= 2.5 * _width(residuals, complete, 0.85)[:, None])
        mean, covariance = _moments(design, kept * pull)
    return mean, covariance, kept.sum(axis=1)


def _moments(design: Floats, roots: Floats) -> tuple[Floats, Floats]:
    """Weighted means and covariances, given the square roots of the weights."""
    scaled = design * roots[:, None]
    total = (roots**2).sum(axis=1)[:, None]
    mean = (scaled @ roots[:, :, None])[:, :, 0] / total
    return mean, scaled @ scaled.transpose(0, 2, 1) / total[:, None] - mean[:, :, None] * mean[:, None]


def _precision(covariance: Floats) -> Floats:
    return np.asarray(np.linalg.inv(covariance + 1e-9 * np.eye(covariance.shape[-1])))


def _combine(weights: Floats, design: Floats) -> Floats:
    return (weights[:, None] @ design)[:, 0]


def _width(residuals: Floats, complete: Mask, share: float) -> Floats:
    return ranked(np.sort(np.where(complete, np.abs(residuals), np.nan), axis=1), share)


def _prune(covariance: Floats, usable: Mask, rows: Ints) -> Floats:
    """Drop predictors one by one while the loss is small, and return each regression's weights.

    Working backwards finds a difference such as `end - start`, of which neither part helps alone.
    """
    precision, active = _precision(covariance), usable.copy()
    everyone = np.arange(len(active))
    # The second term is what the best of ten useless predictors would gain by chance.
    least = LEAST_GAIN + 10 / rows
    for _ in range(active.shape[1] - 1):
        diagonal = np.einsum("tii->ti", precision)
        with np.errstate(all="ignore"):
            partial = np.where(active, precision[:, 0] ** 2 / (diagonal * diagonal[:, :1]), np.inf)
        partial[:, 0] = np.inf
        weakest = partial.argmin(axis=1)
        going = everyone[partial[everyone, weakest] < least / (1 + least)]
        if not len(going):
            break
        row = precision[going, weakest[going]]
        precision[going] -= row[:, :, None] * (row / diagonal[going, weakest[going], None])[:, None]
        active[going, weakest[going]] = False
    return np.where(active, precision[:, 0] / precision[:, 0, :1], 0)

"""Decide which cell of a row breaks a relation, and what it should have been."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from amiss.immutable import immutable
from amiss.stats.relations import EXACT, Relation
from amiss.tally import Floats, Ints, Mask

# No relation is trusted to better than this share of a column's spread.
NOISE = 0.01
# A squared distance of 9 is odds of 90 to 1 for one cell being the culprit rather than another.
DECISIVE = 9.0
# A second cell is distrusted if that removes three quarters of what the first leaves, and at least eight sigmas.
SECOND_SHARE = 0.25
SECOND_GAIN = 64.0


@immutable(eq=False)
class Blame:
    """For each member of a relation and each row: the case that this cell is the wrong one.

    Attributes
    ----------
    rest
        The squared Mahalanobis distance of the row without the cell. The least marks the culprit.
    expected
        The value that the other cells predict.
    """

    rest: Floats
    expected: Floats

    @property
    def culprit(self) -> Ints:
        """The position, among the members, of the cell to blame in each row."""
        return np.asarray(self.rest.argmin(axis=0))

    def doubts(self, relation: Relation, seen: Floats) -> Floats:
        """The `rest`, with more where an exact relation expects none of a member's few values `seen`, such as 3.7."""
        doubts = self.rest.copy()
        for member, column in enumerate(seen if relation.looseness < EXACT else []):
            if len(levels := np.unique(column[~np.isnan(column)])) <= min(len(column) / 3, 30):
                known = np.isclose(self.expected[member, :, None], levels, rtol=0.01, atol=0.01).any(axis=1)
                doubts[member] += 2 * DECISIVE * ~known
        return doubts


def blame(relation: Relation, values: Floats) -> Blame:
    """Weigh each member's guilt, given the values of the relation's `columns`. No member may be missing."""
    members = len(relation.members)
    rest, shift = np.empty((2, members, values.shape[1]))
    for rows, precision, centred in _by_blanks(relation, relation.scales.standard(values)):
        for member in range(members):
            rest[member, rows], shift[member, rows] = _without(member, precision, centred)
    return Blame(rest, relation.member_scales.original(relation.mean[:members, None] + shift))


def slight(relation: Relation, values: Floats, expected: Floats) -> Mask:
    """Which members' cells are far out only as a ratio: near zero, a little noise or rounding doubles a value."""
    scales = relation.member_scales
    noise = relation.width * scales.spread / np.abs(relation.weights)
    least = np.exp(np.where(scales.logged, scales.centre, -np.inf)) * np.minimum(8 * noise, 0.4)
    with np.errstate(over="ignore"):
        return np.asarray(np.abs(values[: len(least)] - expected) < least[:, None])


def distances(relation: Relation, values: Floats) -> Floats:
    """Squared Mahalanobis distances, given the values of the relation's `columns`."""
    scores = relation.scales.standard(values)
    result = np.empty(values.shape[1])
    for rows, precision, centred in _by_blanks(relation, scores):
        result[rows] = (centred * (precision @ centred)).sum(axis=0)
    # Zero or less is impossible in a column that is positive throughout.
    return np.where((np.isnan(scores) & ~np.isnan(values)).any(axis=0), np.inf, result)


def _by_blanks(relation: Relation, scores: Floats) -> Iterator[tuple[Ints, Floats, Floats]]:
    """For each pattern of blanks: its rows, and the precision matrix and centred scores of the other columns."""
    covariance = relation.covariance + NOISE**2 * np.eye(len(scores))
    patterns = (1 << np.arange(len(scores))) @ np.isnan(scores)
    for pattern in np.unique(patterns):
        rows = np.flatnonzero(patterns == pattern)
        known = ~np.isnan(scores[:, rows[0]])
        precision = np.asarray(np.linalg.inv(covariance[known][:, known]), dtype=np.float64)
        yield rows, precision, scores[:, rows][known] - relation.mean[known, None]


def _without(member: int, precision: Floats, centred: Floats) -> tuple[Floats, Floats]:
    """The distance left without one cell, and that cell's conditional mean."""
    others = np.arange(len(centred)) != member
    slopes = -precision[member, others] / precision[member, member]
    marginal = precision[others][:, others] + np.outer(slopes, precision[member, others])
    values = centred[others]
    pulls = marginal @ values
    rest = (values * pulls).sum(axis=0)

    # Were another cell wrong as well, it would drag the prediction along.
    corrections = pulls / np.diag(marginal)[:, None]
    second, rows = (pulls * corrections).argmax(axis=0), np.arange(len(rest))
    gain = (pulls * corrections)[second, rows]
    wrong = (gain > SECOND_GAIN) & (rest - gain < SECOND_SHARE * rest) & (len(values) > 1)
    mean = slopes @ values - wrong * slopes[second] * corrections[second, rows]
    # Either of two wrong cells leaves the same distance, and the last term then points to the worse one.
    return np.where(wrong, rest - gain + SECOND_GAIN + np.log1p(np.abs(gain)), rest), mean

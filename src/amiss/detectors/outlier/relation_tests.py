"""Test rows against all of a table's relations at once."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from amiss.stats.blame import blame, slight
from amiss.stats.relations import Relation
from amiss.stats.scales import Scales
from amiss.tally import Floats


def breaches(relation: Relation, limit: float, numbers: Floats) -> Floats:
    """The evidence against each row from one relation."""
    evidence = relation.misses(numbers[relation.members]) / limit
    if relation.scales.logged.any() and len(rows := np.flatnonzero(evidence > 1)):
        values = numbers[:, rows][relation.columns]
        case = blame(relation, values)
        evidence[rows[slight(relation, values, case.expected)[case.culprit, np.arange(len(rows))]]] = 1
    return evidence


class RelationTests:
    """Relations with their limits. They share columns, whose logarithms and standard scores are taken only once.

    The product is sparse, so it adds in one order, and a row scores the same in any batch.
    """

    def __init__(self, tests: Sequence[tuple[Relation, float]]) -> None:
        self.tests = tests
        members = np.concatenate([one.members for one, _ in tests])
        scales = Scales(*map(np.concatenate, zip(*(vars(one.member_scales).values() for one, _ in tests), strict=True)))
        keys = np.column_stack([scales.logged, members, scales.centre, scales.spread])
        _, first, places = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        self.columns, self.scales = members[first], scales.take(first)
        weights = np.concatenate([one.weights / limit for one, limit in tests])
        self.weights = csr_array((weights, places, np.cumsum([0, *(len(one.weights) for one, _ in tests)])))
        self.offsets = np.array([[one.offset / limit] for one, limit in tests])
        # Up to here a miss is a plain residual. Beyond, it may be discounted or excused.
        self.plain = np.array([[1 if one.scales.logged[0] else min(2 * one.width / limit, 1)] for one, limit in tests])

    def evidence(self, numbers: Floats) -> Floats:
        """The most that any relation has against each row."""
        evidence = self.weights @ self.scales.standard(numbers[self.columns])
        evidence += self.offsets
        far = np.abs(evidence, out=evidence) > self.plain
        for place in np.flatnonzero(far.any(axis=1)).tolist():
            rows = np.flatnonzero(far[place])
            evidence[place, rows] = breaches(*self.tests[place], numbers[:, rows])
        return np.asarray(np.fmax.reduce(evidence, axis=0))

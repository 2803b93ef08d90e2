"""Which rows several findings share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from random import Random

import numpy as np

from amiss.tally import Ints

# A finding that is split more finely than this is given up, so that the counts stay small whatever the rows.
_MOST = 256


class Cohorts:
    """Counts rows by the set of findings that point at them. A set is named by the sum of its members' random tags.

    >>> cohorts = Cohorts(2)
    >>> cohorts.add(9, [np.array([1, 2, 3]), np.array([3, 8])])
    >>> first, second = cohorts.counts
    >>> sorted(first.values()), [first[name] for name in first.keys() & second.keys()]
    ([1, 2], [1])
    """

    def __init__(self, findings: int) -> None:
        random = Random(0)  # NumPy's takes a fiftieth of a small audit to import
        self._tags = [random.getrandbits(63) for _ in range(findings)]
        self._counts: dict[int, Counter[int]] = {number: Counter() for number in range(findings)}

    def add(self, height: int, found: Sequence[Ints]) -> None:
        """Take in the next `height` rows, and the positions among them of each finding's cells."""
        names = np.zeros(height, dtype=np.int64)
        for tag, rows in zip(self._tags, found, strict=True):
            names[rows] += tag
        for number, counts in list(self._counts.items()):
            distinct, sizes = np.unique(names[found[number]], return_counts=True)
            counts.update(dict(zip(distinct[: _MOST + 1].tolist(), sizes.tolist(), strict=False)))
            if len(counts) > _MOST:
                del self._counts[number]

    @property
    def counts(self) -> list[dict[int, int]]:
        """For each finding, its rows in each cohort, or nothing if it was given up."""
        return [dict(self._counts.get(number, {})) for number in range(len(self._tags))]

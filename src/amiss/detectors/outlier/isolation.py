"""Tell when a row lies where no honest rows do: far off, between clusters or inside a ring."""

from __future__ import annotations

import numpy as np

from amiss.detectors.outlier.distances import Handfuls, Points, compress, without_blanks
from amiss.stats.reach import reach
from amiss.stats.scales import BLOCK
from amiss.tally import Floats, Mask

CANDIDATES = 768
REFERENCES = 256
# More rows than this share are a population, however far they are from the others.
MOST_ALONE = 0.055
# A row has company if it is near this share of all rows: the first finds holes, the second far clusters.
COMPANY = (0.02, MOST_ALONE)
# Rows thin out away from the middle, so a row must also be this share of its way out from any company.
THINNING = 0.6


class Isolation:
    """The distance to the nearest of some rows that have company, against what honest rows reach.

    It learns from the standard scores of smooth columns, in random order. `heavy` marks the long-tailed ones.
    """

    def __init__(self, scores: Floats, heavy: Mask, chance: float) -> None:
        self.knees = np.where(heavy, 2, 12).astype(np.float32)[:, None]
        self.ends = -np.inf, np.inf
        points = self._points(scores)
        candidates = without_blanks(points[:, : CANDIDATES if len(points) <= BLOCK else 2 * REFERENCES])
        # Half the rows are kept out, to show how far a row that is no reference can be.
        chosen = candidates[:, _accompanied(candidates)][:, : min(REFERENCES, (points.shape[1] + 1) // 2)]
        if len(points) == 1:
            # On a line only the holes are new: the test of extreme cells knows the ends better.
            self.ends = float(chosen.min()), float(chosen.max())
            points = self._points(scores)
        # A few axes would blur the gaps between many clusters.
        self.references = Handfuls.of(chosen, count=1, exact=True)
        distances = self.references.distances(points)
        # A small sample has holes of its own.
        self.limit = max(
            reach(distances, chance, blind=0), 0.25 + 6 / np.sqrt(len(distances)) + (30 / len(distances)) ** 2
        )

    def evidence(self, scores: Floats) -> Floats:
        """Above 1 for an isolated row."""
        points = self._points(scores)
        outward = np.sqrt(np.fmax(np.square(points), 0).sum(axis=0, dtype=np.float64)) - 0.5
        return np.asarray(self.references.distances(points) / np.maximum(self.limit, THINNING * outward))

    def _points(self, scores: Floats) -> Points:
        points = compress(scores, self.knees)
        return points.clip(*self.ends) if len(points) == 1 else points


def _accompanied(points: Points) -> Mask:
    norms = np.square(points).sum(axis=0)
    squares = np.sort(norms[:, None] + norms - 2 * (points.T @ points), axis=1)
    kept = np.ones(len(norms), dtype=bool)
    for share in COMPANY:
        distances = np.sqrt(np.maximum(squares[:, min(max(int(share * len(norms)), 3), len(norms) - 1)], 0))
        alone = distances > reach(distances.astype(np.float64), 0.5 / len(norms))
        if np.count_nonzero(alone) <= max(MOST_ALONE * len(norms), 2):
            kept &= ~alone
    return kept

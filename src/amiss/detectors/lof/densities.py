"""The local outlier factor of Breunig, Kriegel, Ng and Sander (2000): a row's density against its neighbours'."""

from __future__ import annotations

import numpy as np

from amiss.detectors.kernels import outlier_factor
from amiss.detectors.kernels.runtime import Array, in_parallel
from amiss.detectors.lof.neighbours import NeighbourIndex, Ranked

LEAST_REACH = 1e-10  # scikit-learn adds this to every mean distance, and the scores agree only if we do too.
LISTS_A_TASK = 2**14


class LocalDensities:
    """The density around each row of X, judged from its k nearest other rows."""

    def __init__(self, X: Array, k: int, *, threads: int) -> None:
        self.k = k
        self.index = NeighbourIndex(X, threads=threads)
        ranked = self.index.rank(None, k + 1, threads=threads)
        self.radii = np.empty(len(ranked.points))

        def measure_some(start: int, stop: int) -> None:
            lists = ranked.distances[start:stop], ranked.points[start:stop]
            outlier_factor.measure_radii(*lists, self.index.copies, k, len(X), self.radii[start:stop])

        in_parallel(measure_some, len(self.radii), step=LISTS_A_TASK, threads=threads)
        self.densities = self._densities(ranked, own=True, threads=threads)
        self.own_factors = self._factors(ranked, self.densities, own=True, threads=threads)

    def factors(self, X: Array, *, threads: int) -> Array:
        """Each new row's outlier factor: about 1 among its like, and more where it is lonelier than its neighbours."""
        ranked = self.index.rank(X, self.k, threads=threads)
        return self._factors(ranked, self._densities(ranked, own=False, threads=threads), own=False, threads=threads)

    def _densities(self, ranked: Ranked, *, own: bool, threads: int) -> Array:
        # The reach to a neighbour is the distance to it, but no less than that neighbour's radius.
        return 1 / (self._average(self.radii, ranked.distances, ranked.points, own, threads) + LEAST_REACH)

    def _factors(self, ranked: Ranked, densities: Array, *, own: bool, threads: int) -> Array:
        factors: Array = self._average(self.densities, ranked.distances[:0], ranked.points, own, threads) / densities
        return factors.take(ranked.lists)

    def _average(self, values: Array, floors: Array, points: Array, own: bool, threads: int) -> Array:
        means = np.empty(len(points))

        def average_some(start: int, stop: int) -> None:
            lists = floors[start:stop], points[start:stop]
            outlier_factor.average_neighbours(*lists, self.index.copies, self.k, int(own), values, means[start:stop])

        in_parallel(average_some, len(means), step=LISTS_A_TASK, threads=threads)
        return means

"""Distance to the nearest of a few rows, averaged over many such handfuls.

A handful rarely holds a member of a small cluster of anomalies, which therefore cannot hide one another
as they do from k nearest neighbours (Sugiyama and Borgwardt 2013; Pang, Ting and Albrecht 2015).
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from amiss.tally import Floats

Points: TypeAlias = NDArray[np.float32]

# A row must score the same in any batch, though a matrix product rounds differently from place to place.
# Coordinates are therefore multiples of 1 / GRID, on which float32 is exact for all but far or very wide rows,
# and are multiplied in padded tiles of one size, which the usual vector widths divide.
GRID = 64
TILE = 192


def _on_grid(points: Points) -> Points:
    return np.asarray(np.rint(points * GRID) / GRID)


@dataclass(frozen=True, eq=False)
class Handfuls:
    """Reference rows, dealt into handfuls.

    Attributes
    ----------
    references
        Of shape (handful size * handfuls, columns). Row i belongs to handful i modulo `count`.
    blank
        The squared distance that a missing cell adds: the usual share of one column.
    """

    references: Points
    count: int
    blank: float = 0.0

    @classmethod
    def of(cls, points: Points, *, count: int) -> Handfuls:
        """Use every row of `points`, which has shape (columns, rows) and no blanks."""
        return cls(np.ascontiguousarray(_on_grid(points).T), count)

    @classmethod
    def deal(cls, points: Points, *, size: int, count: int, rng: np.random.Generator) -> Handfuls:
        """Draw from the rows of `points`, which has shape (columns, rows)."""
        filled = np.nan_to_num(points)
        rows = filled.shape[1]
        # A training row should be absent from most handfuls, or it would be its own neighbour.
        size = max(min(size, rows // 6), 1)
        # One row from each slice of the main axis makes the handfuls alike, and the score steadier.
        centred = filled[:, :1000] - filled[:, :1000].mean(axis=1, keepdims=True)
        axis = rng.normal(size=len(filled)).astype(np.float32)
        for _ in range(4):
            axis = centred @ (axis @ centred)
            axis /= np.linalg.norm(axis) + np.float32(1e-30)
        picks = (np.arange(size * count) + rng.random(size * count)) * (rows / (size * count))
        chosen = np.argsort(axis @ filled, kind="stable")[picks.astype(np.int64)].reshape(size, count)
        handfuls = cls.of(filled[:, rng.permuted(chosen, axis=1).ravel()], count=count)
        return replace(handfuls, blank=float(np.median(handfuls.distances(points[:, :TILE]))) ** 2 / len(points))

    def distances(self, points: Points) -> Floats:
        """For each row, the mean over the handfuls of the distance to the nearest reference."""
        missing = np.isnan(points)
        squares = self.references**2
        whole = np.column_stack([-2 * self.references, squares.sum(axis=1)])
        if not missing.any():
            return self._nearest(whole, points, np.ones((1, points.shape[1]), dtype=np.float32), 0)
        gappy = missing.any(axis=0)
        distances = np.empty(points.shape[1])
        distances[~gappy] = self.distances(points[:, ~gappy])
        partial = np.column_stack([-2 * self.references, squares])
        known = ~missing[:, gappy]
        distances[gappy] = self._nearest(
            partial, np.nan_to_num(points[:, gappy]), known.astype(np.float32), self.blank * (~known).sum(axis=0)
        )
        return distances

    def _nearest(self, weights: Points, points: Points, known: Points, extra: Floats | float) -> Floats:
        rows = points.shape[1]
        padded = np.zeros((weights.shape[1], -(-rows // TILE) * TILE), dtype=np.float32)
        padded[: len(points), :rows], padded[len(points) :, :rows] = _on_grid(points), known
        least = np.empty((self.count, padded.shape[1]), dtype=np.float32)
        products = np.empty((len(weights), TILE), dtype=np.float32)
        for start in range(0, rows, TILE):
            np.matmul(weights, padded[:, start : start + TILE], out=products)
            least[:, start : start + TILE] = products.reshape(-1, self.count, TILE).min(axis=0)
        least += np.square(padded[: len(points)]).sum(axis=0)
        least[:, :rows] += np.asarray(extra, dtype=np.float32)
        return np.asarray(np.sqrt(np.maximum(least, 0, out=least), out=least).mean(axis=0)[:rows], dtype=np.float64)

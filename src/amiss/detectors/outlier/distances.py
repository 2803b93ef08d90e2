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
# With more columns than `WIDE`, rows are compared along the references' main axes, and taken to differ in all others.
WIDE, MAIN_AXES, AXIS_GRID = 64, 32, 1024


def compress(scores: Floats, knee: Points | int = 3) -> Points:
    """Leave standard scores as they are up to about the `knee`, and take logarithms beyond."""
    # This is arcsinh spelt out: NumPy's own is five times slower on a CPU without AVX-512.
    points = np.divide(scores, knee, dtype=np.float32)
    sizes = np.square(points)
    np.sqrt(np.add(sizes, 1, out=sizes), out=sizes)
    np.log(np.add(sizes, np.abs(points), out=sizes), out=sizes)
    return np.multiply(np.copysign(sizes, points, out=points), knee, out=points)


def without_blanks(points: Points) -> Points:
    """With 0, the middle of its column, for each blank."""
    return np.where(missing, 0, points) if (missing := np.isnan(points)).any() else points


def _on_grid(points: Points, grid: int = GRID, out: Points | None = None) -> Points:
    out = np.multiply(points, grid, out=out)
    return np.multiply(np.rint(out, out=out), 1 / grid, out=out)


def _main_axes(rows: Points, count: int) -> Points:
    """Orthonormal directions, one a row, that hold most of the spread of these rows (Halko et al. 2011)."""
    some = rows[:: max(len(rows) // count, 1)][:count]
    return np.ascontiguousarray(np.linalg.qr(rows.T @ (rows @ some.T))[0].T)


@dataclass(frozen=True, eq=False)
class Handfuls:
    """Reference rows, dealt into handfuls.

    Attributes
    ----------
    references
        Of shape (handful size * handfuls, columns). Row i belongs to handful i modulo `count`.
    axes
        Those along which rows are compared, or None for the columns themselves.
    weights
        For each reference: minus twice its coordinates on the axes, then its squared length.
    blank
        The squared distance that a missing cell adds: the usual share of one column.
    """

    references: Points
    count: int
    axes: Points | None
    weights: Points
    blank: float = 0.0

    @classmethod
    def of(cls, points: Points, *, count: int, exact: bool = False) -> Handfuls:
        """Use every row of `points`, which has shape (columns, rows) and no blanks."""
        references = _on_grid(points).T
        axes = _on_grid(_main_axes(references, MAIN_AXES), AXIS_GRID) if len(points) > WIDE and not exact else None
        along = references if axes is None else _on_grid(references @ axes.T)
        return cls(
            references, count, axes, np.column_stack([-2 * along, np.einsum("ij,ij->i", references, references)])
        )

    @classmethod
    def deal(cls, points: Points, *, size: int, count: int, rng: np.random.Generator) -> Handfuls:
        """Draw from the rows of `points`, which has shape (columns, rows)."""
        filled = without_blanks(points)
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
        handfuls = cls.of(filled.take(rng.permuted(chosen, axis=1).ravel(), axis=1), count=count)
        return replace(handfuls, blank=float(np.median(handfuls.distances(points[:, :TILE]))) ** 2 / len(points))

    def distances(self, points: Points) -> Floats:
        """For each row, the mean over the handfuls of the distance to the nearest reference."""
        if not (missing := np.isnan(points)).any():
            return self._nearest(self.weights, points, np.ones((1, points.shape[1]), dtype=np.float32), 0)
        gappy = missing.any(axis=0)
        distances, missing = np.empty(points.shape[1]), missing[:, gappy]
        distances[~gappy] = self.distances(points[:, ~gappy])
        partial = np.column_stack([self.weights[:, :-1], self.references**2])
        distances[gappy] = self._nearest(
            partial, without_blanks(points[:, gappy]), (~missing).astype(np.float32), self.blank * missing.sum(axis=0)
        )
        return distances

    def _nearest(self, weights: Points, points: Points, known: Points, extra: Floats | float) -> Floats:
        rows = points.shape[1]
        whole = np.zeros((len(points), -(-rows // TILE) * TILE), dtype=np.float32)
        _on_grid(points, out=whole[:, :rows])
        padded = np.zeros((weights.shape[1], whole.shape[1]), dtype=np.float32)
        along, padded[-len(known) :, :rows] = padded[: -len(known)], known
        if self.axes is None:
            along[:] = whole
        else:
            for start in range(0, rows, TILE):
                np.matmul(self.axes, whole[:, start : start + TILE], out=along[:, start : start + TILE])
            _on_grid(along, out=along)
        least = np.empty((self.count, padded.shape[1]), dtype=np.float32)
        products = np.empty((len(weights), TILE), dtype=np.float32)
        for start in range(0, rows, TILE):
            np.matmul(weights, padded[:, start : start + TILE], out=products)
            products.reshape(-1, self.count, TILE).min(axis=0, out=least[:, start : start + TILE])
        least += np.einsum("ij,ij->j", whole, whole)
        least[:, :rows] += np.asarray(extra, dtype=np.float32)
        return np.asarray(np.sqrt(np.maximum(least, 0, out=least), out=least).mean(axis=0)[:rows], dtype=np.float64)

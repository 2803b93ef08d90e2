"""Pairs of numeric columns in which one follows the other along a bend or a wave, where no line would fit."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from amiss.immutable import immutable
from amiss.stats.reach import patient_reach
from amiss.stats.relations import Relation
from amiss.stats.scales import Scales, ranked
from amiss.tally import Floats

# Every pair is tried, so only a table with at most this many numeric columns is searched.
MOST_COLUMNS = 30
FEWEST_ROWS, FEWEST_VALUES = 80, 30
# Rows that are neighbours in the source must differ in the target by less than this share of what any two do.
ROUGHEST = 0.15
# A curve has at most this many knots, each the median of at least this many rows.
KNOTS, KNOT_ROWS = 100, 5
# A miss of less than this share of the target's spread is not worth anyone's time.
LEAST_MISS = 0.5


@immutable(eq=False)
class Curve:
    """The target's usual `heights`, and the `widths` of its scatter, at some `knots` of the source."""

    source: int
    target: int
    knots: Floats
    heights: Floats
    widths: Floats

    def expect(self, source: Floats) -> Floats:
        """The target's usual value, or NaN past either end."""
        return np.asarray(np.interp(source, self.knots, self.heights, left=np.nan, right=np.nan))

    def misses(self, source: Floats, target: Floats) -> Floats:
        """How many widths each value of the target lies from the curve."""
        with np.errstate(all="ignore"):
            return np.asarray(np.abs(target - self.expect(source)) / np.interp(source, self.knots, self.widths))

    def limit(self, misses: Floats, chance: float) -> float:
        """The miss that an honest row exceeds with this chance, given the misses of many."""
        return max(patient_reach(misses, chance), 5)


def find_curves(numbers: Floats, relations: Iterable[Relation]) -> Iterator[Curve]:
    """For each column, the curve that it follows most closely, unless one of the relations does as well.

    >>> x = np.random.default_rng(0).uniform(0, 6, 500)
    >>> [(curve.source, curve.target) for curve in find_curves(np.array([x, np.sin(x)]), [])]
    [(0, 1)]
    """
    if not 2 <= len(numbers) <= MOST_COLUMNS or numbers.shape[1] < FEWEST_ROWS:
        return
    scales = Scales.of(numbers)
    scores = scales.standard(numbers)
    roughness = np.full((len(scores), len(scores)), np.inf)
    for source in np.flatnonzero(scales.distinct >= FEWEST_VALUES).tolist():
        order = np.argsort(scores[source])[: np.count_nonzero(~np.isnan(scores[source]))]
        roughness[source] = _usual_gap(scores[:, order[:-1]], scores[:, order[1:]])
    roughness /= _usual_gap(scores[:, :-1], scores[:, 1:]) + 1e-9
    np.fill_diagonal(roughness, np.inf)
    bars = np.where(scales.distinct >= FEWEST_VALUES, ROUGHEST, 0)
    for relation in relations:
        bars[relation.target] = min(bars[relation.target], relation.looseness / 2)
    for target in np.flatnonzero(roughness.min(axis=0) < bars).tolist():
        source = int(roughness[:, target].argmin())
        if curve := _fit(source, target, numbers, float(scales.spread[target])):
            yield curve


def _usual_gap(first: Floats, second: Floats) -> Floats:
    return np.nan_to_num(ranked(np.sort(np.abs(first - second), axis=1), 0.8), nan=1e9)


def _fit(source: int, target: int, numbers: Floats, spread: float) -> Curve | None:
    pairs = numbers[[source, target]]
    pairs = pairs[:, (np.abs(pairs) < 1e300).all(axis=0)]
    if pairs.shape[1] < FEWEST_ROWS:
        return None
    size = max(pairs.shape[1] // KNOTS, KNOT_ROWS)
    x, y = pairs[:, np.argsort(pairs[0], kind="stable")[: pairs.shape[1] // size * size]].reshape(2, -1, size)
    knots, heights = np.median(x, axis=1), np.median(y, axis=1)
    # Rows piled on one value of the source are no stretch of a curve.
    if np.unique(knots, return_counts=True)[1].max() > max(len(knots) / 20, 2):
        return None
    scatter = np.quantile(np.abs(y - np.interp(x, knots, heights)), 0.7, axis=1)
    # Where the curve is steep or jumps, a straight piece between two knots is only a rough guide.
    widths = np.maximum(scatter, np.abs(np.diff(heights, append=heights[-1])) / 4)
    widths = sliding_window_view(np.pad(widths, 1, mode="edge"), 3).max(axis=1)
    # Nor is a scatter of jumps.
    if np.mean(widths > spread / 2) > 0.2:
        return None
    return Curve(source, target, knots, heights, np.maximum(widths, LEAST_MISS * spread / 5))

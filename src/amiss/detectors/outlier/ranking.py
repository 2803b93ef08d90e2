"""Order rows from typical to strange, by their distance from the central rows in two views of the table.

In the view of magnitudes one far cell is enough. In the view of ranks no column can dominate, so
many mildly odd cells add up. They fail on different tables, and their product beats either.
A third factor, how rare each cell is in its own column, steadies them where distances mislead.
"""

from __future__ import annotations

import numpy as np

from amiss.detectors.outlier.distances import TILE, Handfuls, Points, compress, without_blanks
from amiss.stats.categories import MISSING
from amiss.stats.scales import BLOCK
from amiss.tally import Floats, Ints

# Only this share of rows serves as references, so up to 30% of anomalies cannot vouch for each other.
CENTRAL = 0.7
HANDFUL, HANDFULS = 32, 24
# Ranks are read from a table with this many bins on either side of the median, or fewer if its columns are many.
BINS, MOST_CELLS = 512, 1 << 15
# Surprises are whole multiples of one over this, so that their sum is the same in any order.
SURPRISE_GRID = 1000
# The levels of a category that get an axis of their own; the others differ only in rarity.
AXES = 8


class Ranking:
    """Learns from standard scores and category codes.

    Codes count up from 0, the commonest level first, and an unseen level takes the next free one.
    """

    def __init__(self, scores: Floats, codes: Ints, rng: np.random.Generator) -> None:
        self.bins = int(np.clip(MOST_CELLS // max(len(scores), 1), BINS // 8, BINS))
        bins = _bins(magnitudes := compress(scores), self.bins)
        counts = np.bincount(bins.ravel(), minlength=len(bins) * (2 * self.bins + 2)).reshape(-1, 2 * self.bins + 2)
        counts[:, -1] = 0
        shares = (counts.cumsum(axis=1) - counts / 2) / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        self.ranks = ((shares - 0.5) * np.sqrt(12)).astype(np.float32)
        self.ranks[:, -1] = np.nan
        self.surprises = _surprises(counts)
        self.places = [_places(column) for column in codes]

        ranks = self._with_levels(self.ranks.ravel().take(bins), codes)
        central = _lowest(np.where(np.isnan(ranks), 1, ranks**2).sum(axis=0))
        # A column that is quiet among the central rows is one in which strange rows stand out.
        variances = without_blanks(magnitudes.take(central, axis=1)).var(axis=1, keepdims=True)
        self.stretch = np.asarray(1 / np.sqrt(variances + 0.1), dtype=np.float32)
        magnitudes = self._with_levels(magnitudes * self.stretch, codes)
        rough = Handfuls.deal(magnitudes, size=HANDFUL // 2, count=HANDFULS, rng=rng)
        dense = _lowest(rough.distances(magnitudes))
        self.handfuls = [
            Handfuls.deal(view, size=HANDFUL, count=HANDFULS, rng=rng)
            for view in (magnitudes.take(dense, axis=1), ranks.take(central, axis=1))
        ]
        usual = 1024 if len(scores) <= BLOCK else TILE
        self.usual = float(np.mean(self._distances(scores[:, :usual], codes[:, :usual]))) or 1.0

    def strangeness(self, scores: Floats, codes: Ints) -> Floats:
        """Between 0 and 1, and about a half for a typical row."""
        distances = self._distances(scores, codes)
        return distances / (distances + self.usual)

    def rarities(self, codes: Ints) -> Floats:
        """How rare each cell's level is: 0 for the commonest and for a blank."""
        return np.asarray(np.nan_to_num([places[-1] for places in self._levels(codes)])).reshape(codes.shape)

    def _levels(self, codes: Ints) -> list[Points]:
        return [places[:, column] for places, column in zip(self.places, codes, strict=True)]

    def _with_levels(self, points: Points, codes: Ints) -> Points:
        return np.concatenate([points, *self._levels(codes)]) if len(codes) else points

    def _distances(self, scores: Floats, codes: Ints) -> Floats:
        bins = _bins(magnitudes := compress(scores), self.bins)
        magnitudes *= self.stretch
        views = (self._with_levels(view, codes) for view in (magnitudes, self.ranks.ravel().take(bins)))
        factors = [handfuls.distances(view) for handfuls, view in zip(self.handfuls, views, strict=True)]
        surprise = self.surprises.ravel().take(bins).sum(axis=0) / (SURPRISE_GRID * max(len(bins), 1))
        return np.asarray(np.sqrt(np.prod(np.add([*factors, surprise], 0.05), axis=0)))


def _lowest(values: Floats) -> Ints:
    return np.flatnonzero(values <= np.quantile(values, CENTRAL))


def _bins(magnitudes: Points, side: int) -> Ints:
    """Positions in the flat table of ranks. Bins are finest at the median, and each column's last is for blanks."""
    roots = np.abs(magnitudes)
    np.minimum(np.multiply(np.sqrt(roots, out=roots), side / 3, out=roots), side, out=roots)
    np.copysign(roots, magnitudes, out=roots)
    bins = np.fmin(np.add(roots, side + 0.5, out=roots), 2 * side + 1, out=roots).astype(np.int64)
    bins += np.arange(len(bins))[:, None] * (2 * side + 2)
    return bins


def _surprises(counts: Ints) -> Ints:
    """For each bin, minus the log of the share of its column that lies within a twentieth of the column's range.

    This is a smooth form of the histogram score of Goldstein and Dengel (2012). A blank gets the column's mean.
    """
    roots = np.linspace(-3, 3, counts.shape[1] - 1)
    middles, counts = roots * np.abs(roots), counts[:, :-1]
    ranges = middles[-1 - (counts[:, ::-1] > 0).argmax(axis=1)] - middles[(counts > 0).argmax(axis=1)]
    below = np.pad(counts.cumsum(axis=1), ((0, 0), (1, 0)))
    starts = np.searchsorted(middles, middles - ranges[:, None] / 20)
    ends = np.searchsorted(middles, middles + ranges[:, None] / 20, side="right")
    near = np.take_along_axis(below, ends, axis=1) - np.take_along_axis(below, starts, axis=1)
    surprises = SURPRISE_GRID * np.log((below[:, -1:] + 2) / (near + 1))
    means = (surprises * counts).sum(axis=1) / np.maximum(below[:, -1], 1)
    return np.column_stack([surprises, means]).astype(np.int64)


def _places(codes: Ints) -> Points:
    """Coordinates for each level, then for an unseen level, then for a blank."""
    counts = np.append(np.bincount(codes[codes != MISSING]), [0, 0])
    common = np.flatnonzero(counts[:AXES] > max(0.02 * len(codes), 1))
    rarity = 0.5 * np.log((counts.max() + 1) / (counts + 1))
    places = np.vstack([common[:, None] == np.arange(len(counts)), rarity]).astype(np.float32)
    places[:, MISSING] = np.nan
    return places

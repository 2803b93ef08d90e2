"""Order rows from typical to strange, by their distance from the central rows in two views of the table.

In the view of magnitudes one far cell is enough. In the view of ranks no column can dominate, so
many mildly odd cells add up. They fail on different tables, and their product beats either.
A third factor, how rare each cell is in its own column, steadies them where distances mislead.
"""

from __future__ import annotations

import numpy as np

from amiss.detectors.outlier.distances import Handfuls, Points
from amiss.stats.categories import MISSING
from amiss.tally import Floats, Ints

# Only this share of rows serves as references, so up to 30% of anomalies cannot vouch for each other.
CENTRAL = 0.7
HANDFUL, HANDFULS = 32, 24
# Ranks are read from a table with this many bins on either side of the median.
BINS = 512
# Surprises are whole multiples of one over this, so that their sum is the same in any order.
SURPRISE_GRID = 1000
# The levels of a category that get an axis of their own; the others differ only in rarity.
AXES = 8


def compress(scores: Floats) -> Points:
    """Leave standard scores up to about 3 as they are, and take logarithms beyond."""
    return np.asarray(3 * np.arcsinh(scores.astype(np.float32) / 3))


class Ranking:
    """Learns from standard scores and category codes.

    Codes count up from 0, the commonest level first, and an unseen level takes the next free one.
    """

    def __init__(self, scores: Floats, codes: Ints, rng: np.random.Generator) -> None:
        bins = _bins(compress(scores))
        counts = np.bincount(bins.ravel(), minlength=len(bins) * (2 * BINS + 2)).reshape(-1, 2 * BINS + 2)
        counts[:, -1] = 0
        shares = (counts.cumsum(axis=1) - counts / 2) / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        self.ranks = ((shares - 0.5) * np.sqrt(12)).astype(np.float32)
        self.ranks[:, -1] = np.nan
        self.surprises = _surprises(counts)
        self.places = [_places(column) for column in codes]
        self.stretch: Points = np.ones((len(scores), 1), dtype=np.float32)

        magnitudes, ranks, _ = self._views(scores, codes)
        central = _lowest(np.nansum(ranks**2, axis=0) + np.isnan(ranks).sum(axis=0))
        # A column that is quiet among the central rows is one in which strange rows stand out.
        variances = np.nan_to_num(magnitudes[: len(scores), central]).var(axis=1, keepdims=True)
        self.stretch = np.asarray(1 / np.sqrt(variances + 0.1), dtype=np.float32)
        magnitudes[: len(scores)] *= self.stretch
        rough = Handfuls.deal(magnitudes, size=HANDFUL // 2, count=HANDFULS, rng=rng)
        dense = _lowest(rough.distances(magnitudes))
        self.handfuls = [
            Handfuls.deal(view, size=HANDFUL, count=HANDFULS, rng=rng)
            for view in (magnitudes[:, dense], ranks[:, central])
        ]
        self.usual = float(np.mean(self._distances(scores[:, :1024], codes[:, :1024]))) or 1.0

    def strangeness(self, scores: Floats, codes: Ints) -> Floats:
        """Between 0 and 1, and about a half for a typical row."""
        distances = self._distances(scores, codes)
        return distances / (distances + self.usual)

    def rarities(self, codes: Ints) -> Floats:
        """How rare each cell's level is: 0 for the commonest and for a blank."""
        return np.asarray(np.nan_to_num([places[-1] for places in self._levels(codes)])).reshape(codes.shape)

    def _levels(self, codes: Ints) -> list[Points]:
        return [places[:, column] for places, column in zip(self.places, codes, strict=True)]

    def _distances(self, scores: Floats, codes: Ints) -> Floats:
        magnitudes, ranks, bins = self._views(scores, codes)
        surprise = self.surprises.ravel().take(bins).sum(axis=0) / (SURPRISE_GRID * max(len(bins), 1))
        factors = self.handfuls[0].distances(magnitudes), self.handfuls[1].distances(ranks), surprise
        return np.asarray(np.sqrt(np.prod(np.add(factors, 0.05), axis=0)))

    def _views(self, scores: Floats, codes: Ints) -> tuple[Points, Points, Ints]:
        magnitudes = compress(scores)
        levels, bins = self._levels(codes), _bins(magnitudes)
        ranks = self.ranks.ravel().take(bins)
        return np.concatenate([magnitudes * self.stretch, *levels]), np.concatenate([ranks, *levels]), bins


def _lowest(values: Floats) -> Ints:
    return np.flatnonzero(values <= np.quantile(values, CENTRAL))


def _bins(magnitudes: Points) -> Ints:
    """Positions in the flat table of ranks. Bins are finest at the median, and each column's last is for blanks."""
    roots = np.copysign(np.minimum(np.sqrt(np.abs(magnitudes)) * (BINS / 3), BINS), magnitudes)
    bins = np.fmin(roots + (BINS + 0.5), 2 * BINS + 1).astype(np.int64)
    bins += np.arange(len(bins))[:, None] * (2 * BINS + 2)
    return bins


def _surprises(counts: Ints) -> Ints:
    """For each bin, minus the log of the share of its column that lies within a twentieth of the column's range.

    This is a smooth form of the histogram score of Goldstein and Dengel (2012). A blank gets the column's mean.
    """
    roots = np.arange(-BINS, BINS + 1) * (3 / BINS)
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

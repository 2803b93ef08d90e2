"""Robust regressions of many columns at once, each on a few others, less those that add nothing."""

from __future__ import annotations

import numpy as np

from amiss.immutable import immutable
from amiss.stats.scales import Parallel, ranked
from amiss.tally import Floats, Ints, Mask

# A predictor stays if the squared error would grow by this share without it.
LEAST_GAIN = 0.15
# With more columns than this, the regressions that need no rows dropped are worth picking out.
MANY = 30


def inner_products(first: Floats, second: Floats) -> Floats:
    """`first @ second.T`, a row at a time.

    BLAS would share the whole product among threads, which on a busy machine wait for one another 20 times as long.
    """
    return (first[:, None] @ second.T)[:, 0]


@immutable(eq=False)
class Fits(Parallel):
    """Regressions, each of the first of its terms on the others. A residual is `weights @ terms + offset`.

    Attributes
    ----------
    usable
        The terms that vary, and leave enough complete rows.
    means, covariances
        Of the terms, over the rows that keep to the regression.
    widths, bare
        The residual that nine rows in ten stay within, and the same for the first term alone.
    """

    usable: Mask
    means: Floats
    covariances: Floats
    weights: Floats
    offsets: Floats
    widths: Floats
    bare: Floats


class Regressors:
    """Standard scores of shape (columns, rows), with their moments once far cells are drawn in.

    `closeness` holds the absolute correlations over shared rows, and -1 on the diagonal.
    """

    def __init__(self, scores: Floats) -> None:
        self.present = present = ~np.isnan(scores)
        self._filled = np.where(present, scores, 0)
        clipped = np.clip(self._filled, -3, 3)
        self._means = clipped.sum(axis=1) / np.maximum(present.sum(axis=1), 1)
        clipped -= present * self._means[:, None]
        self._products = inner_products(clipped, clipped)
        squares = np.diag(self._products)[:, None] if present.all() else inner_products(clipped**2, present * 1.0)
        self.closeness: Floats = np.abs(self._products) / np.sqrt(squares * squares.T + 1e-12)
        np.fill_diagonal(self.closeness, -1)

    def fit(self, terms: Ints, varying: Mask, fewest: int) -> Fits:
        """One regression for each row of `terms`, which lists columns, on at least `fewest` complete rows."""
        usable, complete = _usable(self.present, terms, varying, fewest)
        if len(self._filled) <= MANY:
            return self._robust(terms, usable, complete)
        rows = complete.shape[1]
        covariances = self._products[terms[:, :, None], terms[:, None]] * (usable[:, :, None] & usable[:, None]) / rows
        fits = self._pruned(terms, usable, complete, self._means[terms] * usable, covariances, rows)
        # Dropping rows can tighten a fit only if a few hold much of its error. A normal one is 0.61 of the width.
        errors = np.sqrt(np.abs((_combine(fits.weights, covariances) * fits.weights).sum(axis=1)))
        settled = complete.all(axis=1) & (errors > 0.1) & (errors < 0.75 * fits.widths)
        if settled.all():
            return fits
        again = self._robust(terms[~settled], usable[~settled], complete[~settled])
        return Fits.joined([fits.take(settled), again]).take(np.argsort(np.argsort(~settled, kind="stable")))

    def _robust(self, terms: Ints, usable: Mask, complete: Mask) -> Fits:
        design = self._filled[terms]
        design[~usable] = 0
        return self._pruned(terms, usable, complete, *_robust_moments(design, complete))

    def _pruned(
        self, terms: Ints, usable: Mask, complete: Mask, means: Floats, covariances: Floats, rows: Ints | int
    ) -> Fits:
        weights, spread_out = _prune(covariances, usable, rows), np.zeros((len(terms), len(self._filled)))
        offsets = -(weights * means).sum(axis=1)
        np.put_along_axis(spread_out, terms, weights, axis=1)
        widths = _width(inner_products(spread_out, self._filled.T) + offsets[:, None], complete, 0.9)
        bare = _width(self._filled[terms[:, 0]], complete, 0.9)
        return Fits(usable, means, covariances, weights, offsets, widths, bare)


def _usable(present: Mask, terms: Ints, varying: Mask, fewest: int) -> tuple[Mask, Mask]:
    """Admit predictors, closest first, while enough complete rows remain. Return them and those rows."""
    gappy = np.asarray(~present.all(axis=0))
    present, full = present[:, gappy], np.count_nonzero(~gappy)
    kept, usable = present[terms[:, 0]], varying.copy()
    needed = np.maximum((full + kept.sum(axis=1)) / 2, fewest)
    for place in range(1, terms.shape[1]):
        narrowed = kept & present[terms[:, place]]
        # Seven rows for each coefficient keep a fit from passing through its own errors.
        usable[:, place] &= full + narrowed.sum(axis=1) >= np.maximum(needed, 7 * usable[:, :place].sum(axis=1))
        kept = np.where(usable[:, place, None], narrowed, kept)
    complete = np.ones((len(terms), len(gappy)), dtype=bool)
    complete[:, gappy] = kept
    return usable, complete


def _robust_moments(design: Floats, complete: Mask) -> tuple[Floats, Floats, Ints]:
    """Means, covariances and row counts, after dropping the rows that miss the regression of the first column."""
    # A far row is shrunk as a whole, which bounds its pull and yet keeps an exact identity exact.
    pull = 3 / np.maximum(np.maximum(design.max(axis=1), -design.min(axis=1)), 3)
    mean, covariance = _moments(design, complete * pull)
    for _ in range(3):
        weights = _precision(covariance)[:, 0]
        residuals = _combine(weights, design) - (weights * mean).sum(axis=1)[:, None]
        kept = complete & (np.abs(residuals) <= 2.5 * _width(residuals, complete, 0.85)[:, None])
        mean, covariance = _moments(design, kept * pull)
    return mean, covariance, kept.sum(axis=1)


def _moments(design: Floats, roots: Floats) -> tuple[Floats, Floats]:
    """Weighted means and covariances, given the square roots of the weights."""
    scaled = design * roots[:, None]
    total = (roots**2).sum(axis=1)[:, None]
    mean = (scaled @ roots[:, :, None])[:, :, 0] / total
    return mean, scaled @ scaled.transpose(0, 2, 1) / total[:, None] - mean[:, :, None] * mean[:, None]


def _precision(covariance: Floats) -> Floats:
    return np.asarray(np.linalg.inv(covariance + 1e-9 * np.eye(covariance.shape[-1])))


def _combine(weights: Floats, design: Floats) -> Floats:
    return (weights[:, None] @ design)[:, 0]


def _width(residuals: Floats, complete: Mask, share: float) -> Floats:
    sizes = np.abs(residuals)
    sizes[~complete] = np.nan
    sizes.sort(axis=1)
    return ranked(sizes, share)


def _prune(covariance: Floats, usable: Mask, rows: Ints | int) -> Floats:
    """Drop predictors one by one while the loss is small, and return each regression's weights.

    Working backwards finds a difference such as `end - start`, of which neither part helps alone.
    """
    precision, active = _precision(covariance), usable.copy()
    everyone = np.arange(len(active))
    # The second term is what the best of ten useless predictors would gain by chance.
    least = LEAST_GAIN + 10 / rows
    for _ in range(active.shape[1] - 1):
        diagonal = np.einsum("tii->ti", precision)
        with np.errstate(all="ignore"):
            partial = np.where(active, precision[:, 0] ** 2 / (diagonal * diagonal[:, :1]), np.inf)
        partial[:, 0] = np.inf
        weakest = partial.argmin(axis=1)
        going = everyone[partial[everyone, weakest] < least / (1 + least)]
        if not len(going):
            break
        row = precision[going, weakest[going]]
        precision[going] -= row[:, :, None] * (row / diagonal[going, weakest[going], None])[:, None]
        active[going, weakest[going]] = False
    return np.where(active, precision[:, 0] / precision[:, 0, :1], 0)

"""What cross-validated scores can show: a paired difference with its interval, and whether a total is biased."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import stats

from amiss.tally import Floats

CONFIDENCE = 0.95
# With fewer folds than this, their spread is too rough a guide alone: Student's t for 3 folds is twice that for 10.
FEW_FOLDS = 5
# The spread among test rows is well known, but it says nothing of training, so it earns only these degrees of freedom.
BACKED_FREEDOM = 9
# A gain under this share of the error is not worth a change to a pipeline, however certain it is.
WORTHWHILE = 0.01
# A loss of this share of the error is called one, even if a few folds hold all of it and the interval is wide.
LARGE_LOSS = 0.1
# A total this near the truth is unbiased, and one this near the untreated model's was not moved by the treatment.
FAIR_TOTAL, SAME_TOTAL = 0.02, 0.01
# How far off a total may be and still be excused because the untreated model's is further off.
EXCUSABLE_TOTAL = 0.1


def gain_interval(
    gains: Floats, *, test_over_train: float, comparisons: int = 1, noise: float = np.inf
) -> tuple[float, float]:
    """Bound the mean of per-fold gains, so that all `comparisons` intervals hold together 95% of the time.

    Folds share training rows, so their gains are correlated and the plain standard error is too small. The
    correction is that of Nadeau and Bengio, "Inference for the generalization error" (2003).

    One wild test row can give its fold a gain a million times the others', which would swamp the spread and hide a
    treatment that won every fold. Capping gains can only lower their mean, so the lower end is sound when worked out
    from capped gains. The upper end treats losses likewise.

    `noise` is the standard error of one fold's gain, as its own test rows show it. The folds' spread is then taken
    to be at least that, and so can be trusted with more degrees of freedom.

    >>> [round(end, 2) for end in gain_interval(np.array([1.0, 2, 3, 4, 5]), test_over_train=0.25)]
    [0.06, 5.94]
    """
    folds = len(gains)
    critical = stats.t.ppf(1 - (1 - CONFIDENCE) / 2 / comparisons, [folds - 1, BACKED_FREEDOM])
    alone, backed = critical * np.sqrt(1 / folds + test_over_train)

    def lower_end(values: Floats) -> float:
        capped = np.minimum(values, np.median(values) + 3 * stats.median_abs_deviation(values, scale="normal"))
        return float(capped.mean() - min(alone * capped.std(ddof=1), backed * max(values.std(ddof=1), noise)))

    return lower_end(gains), -lower_end(-gains)


def row_noise(treated: Sequence[Floats], untreated: Sequence[Floats]) -> float:
    """The standard error of a fold's gain, from each fold's row-by-row scores. Without them it is infinite.

    >>> row_noise([np.array([1.0, 3])], [np.zeros(2)]), row_noise([], [])
    (1.0, inf)
    """
    gains = [ours - theirs for ours, theirs in zip(treated, untreated, strict=True)]
    if min(map(len, gains), default=0) < 2:
        return np.inf
    return float(np.sqrt(np.mean([fold.var(ddof=1) / len(fold) for fold in gains])))


def worthwhile(gain: float, untreated: float) -> bool:
    """Whether a gain matters, beside the untreated score's distance from 0 or 1, whichever is nearer."""
    return gain >= WORTHWHILE * min(abs(untreated), abs(1 - untreated))


def is_large_loss(gain: float, untreated: float) -> bool:
    """Whether a loss is too large to pass over, beside the untreated score's distance from a perfect 0 or 1.

    >>> is_large_loss(-5.31, -1), is_large_loss(-0.01, 0.02)
    (True, False)
    """
    return -gain > LARGE_LOSS * (1 - untreated if 0 < untreated <= 1 else abs(untreated))


def cancels(actual: Floats) -> bool:
    """Whether positive and negative values so offset each other that a ratio of totals would be noise."""
    return bool(abs(actual.sum()) < np.abs(actual).sum() / 2)


def total_ratio(predicted: float, actual: Floats) -> float:
    """Predicted over actual total; where the total cancels, 1 plus the excess over the sum of absolute values.

    >>> total_ratio(9, np.array([4.0, 6])), total_ratio(1, np.array([-5.0, 5]))
    (0.9, 1.1)
    """
    scale = np.abs(actual).sum() if cancels(actual) else actual.sum()
    return float(1 + (predicted - actual.sum()) / scale) if scale else float("nan")


def biases_total(total: float, untreated: float) -> bool:
    """Whether a treatment is to blame for a total that is off. Drift that every model suffers is not its fault.

    >>> biases_total(0.9, 1.0), biases_total(0.8, 0.8), biases_total(0.5, 40.0)
    (True, False, True)
    """
    allowed = max(FAIR_TOTAL, min(abs(untreated - 1), EXCUSABLE_TOTAL))
    return abs(total - 1) > allowed and abs(total - untreated) > SAME_TOTAL

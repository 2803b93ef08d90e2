"""Measures of spread and skew that wild values cannot move far."""

from __future__ import annotations

import math
import warnings
from typing import Any

import numpy as np

from amiss.errors import AmissWarning
from amiss.immutable import immutable
from amiss.rules.pairs import ranked_differences
from amiss.rules.results import infinities
from amiss.rules.sample import ArraySample, Sample, distances
from amiss.rules.skew import medcouple_of
from amiss.wording import counted, figure, spell

# These turn each raw scale into the standard deviation of normal data. They are rounded as in R.
MAD_FACTOR, _QN_FACTOR, _SN_FACTOR = 1.4826, 2.21914, 1.1926
_MEAN_DEVIATION_FACTOR = math.sqrt(math.pi / 2)
# The corrections for small samples, from n = 2, as in R's robustbase.
_QN_SMALL = (0.399356, 0.99365, 0.51321, 0.84401, 0.6122, 0.85877, 0.66993, 0.87344, 0.72014, 0.88906, 0.75743)
_SN_SMALL = (0.743, 1.851, 0.954, 1.351, 0.993, 1.198, 1.005, 1.131)


def mad(x: Any, *, raw: bool = False) -> float:
    """The median absolute deviation from the median, times 1.4826 unless `raw`.

    The factor makes it estimate the standard deviation of normal data. It is 0 when over half
    the values are tied, and NaN when there are none.

    >>> mad([1, 2, 4, 8, 1000], raw=True)
    3.0
    """
    sample = _finite(x)
    return sample.mad * (1 if raw else MAD_FACTOR) * sample.unit if sample.n else math.nan


def qn(x: Any, *, raw: bool = False, corrected: bool = True) -> float:
    """Qn: about the first quartile of the distances between all pairs of values.

    Unless `raw`, it is scaled to estimate the standard deviation of normal data, and `corrected` for the
    size of the sample. See Rousseeuw and Croux (1993), J. American Statistical Association 88, 1273-1283.

    >>> qn([1, 2, 4, 8, 1000], raw=True)
    3.0
    """
    sample = _finite(x)
    n = sample.n
    if n < 2:
        return 0.0 if n else math.nan
    # Among all n * n differences, the negative ones and the diagonal come first.
    rank = n * (n + 1) // 2 + math.comb(n // 2 + 1, 2) - 1
    distance = abs(ranked_differences(sample.ordered, sample.ordered, [rank])[0])
    bias = 1.60188 + (-2.1284 - 5.172 / n) / n if n % 2 else 3.67561 + (1.9654 + (6.987 - 77 / n) / n) / n
    correction = _QN_SMALL[n - 2] if n - 2 < len(_QN_SMALL) else 1 / (1 + bias / n)
    return distance * (1 if raw else _QN_FACTOR * (correction if corrected else 1)) * sample.unit


def sn(x: Any, *, raw: bool = False, corrected: bool = True) -> float:
    """Sn: the median, over the values, of each one's median distance to them all.

    `raw`, `corrected` and the paper are as for `qn`.

    >>> sn([1, 2, 4, 8, 1000], raw=True)
    3.0
    """
    sample = _finite(x)
    n = sample.n
    if n < 2:
        return 0.0 if n else math.nan
    # A value's nearest n // 2 + 1 are a run of the sorted values: one of the two runs centred closest to it.
    ordered = sample.ordered
    firsts, lasts = ordered[: n - n // 2], ordered[n // 2 :]
    run = (firsts + (lasts - firsts) / 2).searchsorted(ordered)
    reaches = [
        np.maximum(ordered - firsts.take(runs, mode="clip"), lasts.take(runs, mode="clip") - ordered)
        for runs in (run - 1, run)
    ]
    distance = float(np.partition(np.minimum(*reaches), (n - 1) // 2)[(n - 1) // 2])
    correction = _SN_SMALL[n - 2] if n - 2 < len(_SN_SMALL) else n / (n - 0.9) if n % 2 else 1
    return distance * (1 if raw else _SN_FACTOR * (correction if corrected else 1)) * sample.unit


def medcouple(x: Any) -> float:
    """The medcouple: a robust skewness from -1 to 1, positive for a long right tail.

    See Brys, Hubert and Struyf (2004), J. Computational and Graphical Statistics 13, 996-1017.

    >>> round(medcouple([1, 2, 10]), 4)
    0.3889
    """
    sample = _finite(x)
    return medcouple_of(sample)[0] if sample.n else math.nan


def _finite(x: Any) -> ArraySample:
    sample = ArraySample(x)
    for note in infinities(sample.infinite, "left out"):
        warnings.warn(note, AmissWarning, stacklevel=3)
    return sample


@immutable
class Fallback:
    """What stands in for a MAD that ties have made 0, with its name and a note that explains it."""

    mad: float
    name: str
    note: str


def fallback(sample: Sample, failed: str) -> Fallback | None:
    """Measure the values outside the pile at the median, if there are any. `failed` names the scale that is 0."""
    away = distances(sample.tally, sample.median)
    untied = away.take(away.x > 0)
    if not untied.n:
        return None
    only_one = len(sample.tally) == 2
    if only_one and untied.n <= 2:  # measured against itself, a lone stray could never be flagged
        name, size = "mean absolute deviation", untied.x.item(0) * (untied.n / sample.n)
        stand_in = size * _MEAN_DEVIATION_FACTOR / MAD_FACTOR
    else:  # the lower median, so that of two untied values the nearer judges the further
        name, size = "MAD of the untied values", float(untied.ranked((untied.n - 1) // 2))
        stand_in = size
    note = (
        f"the {failed} is 0, as {sample.n - untied.n:,} of {sample.n:,} values are "
        f"{spell(sample.restore(sample.median))}; the fallback scale is the {name}, {figure(size * sample.unit)}"
    )
    if only_one and untied.n > 2:
        note += f"; the only other value fills {counted(untied.n, 'row')}, so it counts as a level and not as a stray"
    return Fallback(stand_in, name, note)

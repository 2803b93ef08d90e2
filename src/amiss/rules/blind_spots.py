"""What each rule cannot see in the sample at hand, in words."""

from __future__ import annotations

import math

from amiss.rules.sample import Sample
from amiss.rules.scales import MAD_FACTOR, fallback
from amiss.wording import counted, share

# Normal data reach this many standard deviations about once in 150,000 values.
_FAR = 4.5
# The upper quartile of the standard normal, and n times the variance and covariance of a sample's quartiles.
_QUARTILE, _QUARTILE_VARIANCE, _QUARTILE_COVARIANCE = 0.67449, 1.857, 0.619
# n times the variance of the median and of the scaled MAD of normal data.
_MEDIAN_VARIANCE, _MAD_VARIANCE = 1.571, 1.361


def of_zscore(sample: Sample, lower: float, upper: float, threshold: float, ddof: int) -> list[str]:
    n = sample.n
    ceiling = math.sqrt((n - 1) * (n - ddof) / n)
    masked = _masked(sample, lower, upper, threshold, "the standard deviation")
    if ceiling <= threshold:
        unreachable = f"with {n:,} values no |z| can exceed {ceiling:.4f}, so the threshold of {threshold:g}"
        return [f"{unreachable} cannot be reached", *masked]
    return [*masked, *_skewed(sample), _by_chance(n, threshold, -(1 + threshold * threshold / 2))]


def of_iqr(sample: Sample, lower: float, upper: float, k: float) -> list[str]:
    variance = ((1 + k) ** 2 + k**2) * _QUARTILE_VARIANCE - 2 * k * (1 + k) * _QUARTILE_COVARIANCE
    reach = _QUARTILE * (1 + 2 * k)
    return [*_masked(sample, lower, upper, reach, "the IQR"), *_skewed(sample), _by_chance(sample.n, reach, variance)]


def of_mad(sample: Sample, lower: float, upper: float, threshold: float) -> list[str]:
    return [*_skewed(sample), _by_chance(sample.n, threshold, _MEDIAN_VARIANCE + threshold * threshold * _MAD_VARIANCE)]


def of_adjusted_boxplot(sample: Sample, lower: float, upper: float, skew: float, exact: bool) -> list[str]:
    notes = [] if exact else [f"the medcouple, {skew:.2f}, is approximated from quantiles of the tally"]
    if abs(skew) > 0.6:
        notes.append(f"the medcouple is {skew:.2f}, and the rule was calibrated only from -0.6 to 0.6")
    elif sample.n < 100:  # where its standard error, about 1.1 / sqrt(n), moves a fence by 40% or more
        notes.append(f"with {sample.n} values the medcouple ({skew:.2f}) is uncertain, and so are the fences")
    if abs(skew) > 0.2:
        short, long = ("low", "high") if skew > 0 else ("high", "low")
        notes.append(f"the fences allow for skew, so ordinary {short} values can be flagged and odd {long} ones pass")
    return notes


def of_test(sample: Sample, lower: float, upper: float, cause: str) -> list[str]:
    """The blind spots of a test that passed the values from `lower` to `upper`."""
    far = max(_FAR, math.sqrt(2 * math.log(sample.n)) + 1.5)  # the root is about the largest of n normal values
    hidden = _hidden(sample, lower, upper, far)
    notes = [f"masking: {cause}, and passed {hidden}"] if hidden else []
    if sample.n > 3 and not sample.sketch.mad:
        notes.append("over half the values are tied, and the test assumes normal data, so its error rate does not hold")
    return notes + _skewed(sample)


def _by_chance(n: int, reach: float, variance: float) -> str:
    """Say how many clean values a fence `reach` deviations out would flag, if its own variance is `variance / n`."""
    expected = n * math.erfc(reach / math.sqrt(2 * max(1 + variance / n, 1e-9)))
    about = f"about {expected:,.0f}" if expected >= 9.5 else f"about {expected:.1f}" if expected >= 0.05 else "no"
    return f"a clean normal sample of {n:,} would give {about} flags"


def _masked(sample: Sample, lower: float, upper: float, reach: float, scale: str) -> list[str]:
    far = max(_FAR, 1.5 * reach)
    hidden = _hidden(sample, lower, upper, far)
    if not hidden and sample.sketch is not sample and upper - lower > 4 * far * MAD_FACTOR * sample.sketch.mad > 0:
        hidden = f"any rare values lying over {far:.2g} robust deviations from the median"  # too rare for the sketch
    return [f"masking: far values inflate {scale}, which hides {hidden}"] if hidden else []


def _hidden(sample: Sample, lower: float, upper: float, far: float) -> str | None:
    """Describe the values within the limits that the median and the MAD put over `far` deviations out."""
    sketch = sample.sketch
    stand_in = None if sketch.mad else fallback(sketch, "MAD")
    reach = far * MAD_FACTOR * (stand_in.mad if stand_in else sketch.mad)
    x, counts = sketch.tally.x, sketch.tally.counts
    hidden = int(counts[(x >= lower) & (x <= upper) & (abs(x - sketch.median) > reach)].sum())
    if not hidden:
        return None
    values = counted(hidden, "value") if sketch is sample else f"about {share(hidden / sketch.n)} of the values"
    return f"{values} lying over {far:.2g} robust deviations from the median"


def _skewed(sample: Sample) -> list[str]:
    sketch = sample.sketch
    low, middle, high = sketch.at(*((sketch.n - 1) * part for part in (0.1, 0.5, 0.9)))
    # Kelly's skewness has a standard error near 1 / sqrt(n) on normal data.
    skew = (high - 2 * middle + low) / (high - low) if high > low else 0.0
    if abs(skew) < max(0.2, 3 / math.sqrt(sketch.n)):
        return []
    side, tail = ("right", "high") if skew > 0 else ("left", "low")
    return [f"the values are skewed to the {side}, so ordinary {tail} values can be flagged"]

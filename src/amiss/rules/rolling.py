"""The Hampel rule in a moving window, for values that come in order."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from amiss.errors import AmissError
from amiss.immutable import immutable
from amiss.rules.fence import ON_THE_FENCE
from amiss.rules.inputs import positive, whole
from amiss.rules.passes import BLOCK, in_blocks
from amiss.rules.results import described, infinities
from amiss.rules.sample import ArraySample
from amiss.rules.scales import MAD_FACTOR
from amiss.tally import Floats, Mask
from amiss.wording import counted, figure

# Departures from the local median are the series' noise when there are this many, in this share of its values.
_NOISE_COUNT, _NOISE_SHARE = 5, 0.05


@immutable(eq=False)
class RollingFence:
    """The verdict of `rolling_hampel`. Each array has the length of x, and is NaN where a value went untested.

    Attributes
    ----------
    mask
        True for each flagged value, and each infinite one.
    medians, lower, upper
        The median of each value's window, and the limits around it.
    scores
        Each value's signed distance from that median, in units of 1.4826 MADs.
    """

    mask: Mask
    medians: Floats
    lower: Floats
    upper: Floats
    scores: Floats
    window: int
    threshold: float
    notes: tuple[str, ...]

    @property
    def count(self) -> int:
        """How many values are flagged."""
        return int(np.count_nonzero(self.mask))

    def __repr__(self) -> str:
        flagged = counted(self.count, "value")
        return described(f"rolling Hampel: {flagged} flagged, in windows of {self.window}", self.notes)


def rolling_hampel(x: Any, window: int = 7, *, threshold: float = 3.0) -> RollingFence:
    """Flag values over `threshold` times 1.4826 MADs from the median of the `window` values centred on them.

    `window` is the whole width, and is odd. It passes over missing values. The half window at each end of
    the series goes untested. See Pearson (2002), IEEE Trans. Control Systems Technology 10, 55-63.

    >>> rolling_hampel([1, 2, 3, 4, 50, 6, 7, 8, 9], window=5).mask.nonzero()[0].tolist()
    [4]
    """
    window, threshold = whole("window", window, 3), positive("threshold", threshold)
    if not window % 2:
        raise AmissError(f"window must be odd, so that it has a centre; use {window - 1} or {window + 1}")
    sample, half = ArraySample(x), window // 2
    medians, steps = np.full((2, sample.n), np.nan)
    notes = infinities(sample.infinite)
    if sample.n < window:
        notes.append(f"too few values to judge: {sample.n}, for a window of {window}")
    else:
        _measure(sample.finite, window, medians[half:-half], steps[half:-half])
        notes.append(
            f"the {counted(half, 'value')} at each end went untested, and a run of over {half} would hide itself"
        )
    away = sample.finite - medians
    notes += _fill_flat_windows(steps, np.abs(away), sample.unit)
    with np.errstate(over="ignore", divide="ignore"):
        steps *= MAD_FACTOR
        scores = np.divide(away, steps, out=away, where=away != 0)
        lines = [sample.origin + (medians + side * threshold * steps) * sample.unit for side in (0, -1, 1)]
    medians, lower, upper = (sample.scatter(line, np.nan) for line in lines)
    scores = sample.scatter(scores, np.nan)
    if sample.infinite:
        scores = np.where(np.isinf(sample.x), sample.x, scores)
    mask = np.abs(scores) > threshold * ON_THE_FENCE
    return RollingFence(mask, medians, lower, upper, scores, window, threshold, tuple(notes))


def _measure(values: Floats, window: int, medians: Floats, mads: Floats) -> None:
    """Fill in the median and the MAD of every whole window."""
    windows, half = sliding_window_view(values, window), window // 2

    def measure(block: slice) -> None:
        ordered = np.ascontiguousarray(np.sort(windows[block]).T)
        medians[block] = ordered[half]
        # The values nearest the median are a run of the sorted window, so the MAD is the reach of the tightest run.
        mads[block] = np.maximum(ordered[half] - ordered[: half + 1], ordered[half:] - ordered[half]).min(axis=0)

    in_blocks(measure, len(windows), max(BLOCK // window, 1))


def _fill_flat_windows(mads: Floats, departures: Floats, unit: float) -> list[str]:
    """Give windows with a MAD of 0 the noise of the whole series, if it has any, and say what was done."""
    flat = mads == 0
    if not (flat & (departures > 0)).any():
        return []
    start = f"the MAD is 0 in {counted(int(flat.sum()), 'window')}"
    noise = departures[departures > 0]
    if len(noise) < max(_NOISE_COUNT, _NOISE_SHARE * len(mads)):
        return [f"{start}; the series is flat enough to give no fallback scale, so any departure there is flagged"]
    mads[flat] = size = float(np.quantile(noise, 0.5, method="lower"))
    return [f"{start}; the fallback scale is the median departure from the local median, {figure(size * unit)}"]

"""Bins for a picture of a column, on an axis that no far value can flatten."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from amiss.findings import Finding
from amiss.tally import Floats, Ints, Mask, Tally, Value
from amiss.wording import spell

# The share of ordinary rows at each end that may not stretch the axis, and how many spans of the rest it may reach.
TRIMMED, REACH = 0.004, 0.75
# The axis is logarithmic when three quarters of the rows would crowd into this share of a linear one.
CROWDED = 0.1


@dataclass(frozen=True)
class Axis:
    """A stretch of values, linear or logarithmic."""

    low: float
    high: float
    log: bool = False

    def place(self, values: Floats | float) -> Floats:
        """Map the stretch on to 0 to 1."""
        with np.errstate(all="ignore"):  # halves, because a span near 1e308 overflows
            at, low, high = (np.log(v) if self.log else np.divide(v, 2) for v in (values, self.low, self.high))
            return np.asarray((at - low) / (high - low) if high > low else np.full_like(at, 0.5))


@dataclass(frozen=True)
class Island:
    """Values that stand off the axis: far numbers, or a word among numbers."""

    ends: tuple[str, ...]
    count: int
    marked: int

    @property
    def label(self) -> str:
        return " to ".join(self.ends)


@dataclass(frozen=True, eq=False)
class Histogram:
    """Even bins along `axis`, and what lies beyond its ends. `ends` are the outermost values in the bins."""

    axis: Axis
    counts: Ints
    marked: Ints
    ends: tuple[float, float]
    left: tuple[Island, ...] = ()
    right: tuple[Island, ...] = ()
    peaks: bool = False

    def bin_of(self, values: Floats | float) -> Ints:
        return _bin_of(self.axis, len(self.counts), values)

    @property
    def top(self) -> int:
        """The count at which to cut bars off, so that one pile does not flatten the others."""
        bars = np.sort(np.append(self.counts, [island.count for island in self.left + self.right]))
        bars = bars[bars > 0]
        if self.peaks:  # here the piles are the point, so only ordinary ones that dwarf them are cut
            suspect = max([int(self.marked.max(initial=0)), *(island.marked for island in self.left + self.right)])
            if suspect:
                return int(bars[bars <= 3 * suspect].max(initial=suspect))
        if len(bars) > 8:
            for piles in (3, 2, 1):
                if bars[-piles] > 4 * bars[-piles - 1]:
                    return int(bars[-piles - 1] * 2)
        return int(bars[-1]) if len(bars) else 1


def histogram(
    tally: Tally, marked: Ints, bins: int, *, suspects: Collection[Value] = (), peaks: bool = False
) -> Histogram:
    """Bin a tally of numbers or dates into at most `bins` bars.

    Words among `suspects` get bars of their own. With `peaks`, a bin holds the count of its commonest
    value instead of the sum: the picture in which a pile stands out.
    """
    x, counts = tally.x, tally.counts
    if peaks and tally.folded is not None:
        counts = -(-counts // np.maximum(tally.folded, 1))
        marked = np.minimum(marked, counts)
    words = [
        Island((spell(w),), tally.words[w], tally.words[w]) for w in suspects if isinstance(w, str) and w in tally.words
    ]
    if not np.isfinite(x).any():
        nothing = np.zeros(0, dtype=np.int64)
        infinite = _islands(tally, marked, np.ones(len(x), dtype=bool))
        return Histogram(Axis(0, 0), nothing, nothing, (0, 0), tuple(words[:3]), infinite)
    reach = stretch(x, tally.counts * (marked < counts), may_log=tally.type == "number")
    inside = (x >= reach.low) & (x <= reach.high)
    axis, bins = _on_grid(reach, x[inside], bins)
    index = _bin_of(axis, bins, x[inside])
    binned = np.zeros((2, bins), dtype=np.int64)
    for row, weights in zip(binned, (counts, marked), strict=True):
        (np.maximum if peaks else np.add).at(row, index, weights[inside])
    left, right = _islands(tally, marked, x < reach.low), _islands(tally, marked, x > reach.high)
    return Histogram(axis, binned[0], binned[1], (reach.low, reach.high), (*words[:3], *left), right, peaks)


def wants_peaks(finding: Finding, drawn: Histogram) -> bool:
    """Whether a finding shows better as count against value than in this histogram of it."""
    hidden = drawn.marked.any() and 2 * drawn.marked.sum() < drawn.counts[drawn.marked > 0].sum()
    return finding.kind in ("spike", "heaping", "cap") or (finding.kind == "placeholder" and bool(hidden))


def by_day(finding: Finding) -> Histogram | None:
    """Count rows by day of the month, for a finding about coarse dates."""
    if "by_day" not in finding.evidence:
        return None
    counts = np.array(finding.evidence["by_day"], dtype=np.int64)
    suspect = np.isin(np.arange(1, 32), [cells.day or 0 for cells in finding.cells])
    return Histogram(Axis(0.5, 31.5), counts, counts * suspect, (1, 31))


def stretch(x: Floats, weights: Ints, *, may_log: bool = True) -> Axis:
    """Choose the part of the ascending `x` to draw to scale: the rows that have weight, and whatever is near them."""
    finite = np.isfinite(x)
    x, weights = x[finite], weights[finite]
    weights = weights if weights.any() else np.ones_like(weights)
    if len(x) > 8:  # a pile would pull every quantile on to itself
        weights = np.minimum(weights, max(int(weights.sum() - weights.max()), 1))
    low, quartile, high = _ranked(x, weights, [TRIMMED, 0.75, 1 - TRIMMED])
    log = may_log and low >= 0 and (x > 0).sum() > 20 and high > 0 and quartile - low < CROWDED * (high - low)
    if log:
        x, weights = x[x > 0], weights[x > 0]
        low, high = _ranked(x, weights, [TRIMMED, 1 - TRIMMED])
    if low == high:
        low, high = x[weights > 0][[0, -1]].tolist()
    near = x[np.abs(Axis(low, high, log).place(x) - 0.5) <= 0.5 + REACH] if low < high else np.array([low])
    return Axis(float(near[0]), float(near[-1]), log)


def brief(tally: Tally, number: float) -> str:
    """Spell a point of the column's scale in few characters."""
    if tally.type != "number":
        value = tally.decode(number)
        return spell(value.date() if isinstance(value, datetime) else value).partition(".")[0]
    if math.isfinite(number) and 1000 <= abs(number) < 1e10:
        return f"{number:.0f}" if abs(number) >= 1e5 else f"{number:.6g}"
    return f"{number:.5g}"


def _bin_of(axis: Axis, bins: int, values: Floats | float) -> Ints:
    return np.asarray(np.clip(axis.place(values) * bins, 0, bins - 1), dtype=np.int64)


def _ranked(x: Floats, weights: Ints, shares: list[float]) -> list[float]:
    cumulative = np.cumsum(weights)
    ranks = np.rint(np.array(shares) * (cumulative[-1] - 1))
    found: list[float] = x[np.searchsorted(cumulative, ranks, side="right")].tolist()
    return found


def _on_grid(reach: Axis, x: Floats, bins: int) -> tuple[Axis, int]:
    """Give each bin equally many of the values that can occur, or whole numbers would draw a comb."""
    if len(x) == 1:
        return reach, 1
    if reach.log or not math.isfinite(reach.high - reach.low):
        return reach, bins
    gaps = np.diff(x)
    step = float(np.partition(gaps, len(gaps) // 4)[len(gaps) // 4])
    if not 0 < (reach.high - reach.low) / (20 * bins) < step:
        return reach, bins
    points = round((reach.high - reach.low) / step) + 1
    each = -(-points // bins)
    needed = -(-points // each)
    axis = Axis(reach.low - step / 2, reach.low + step * (needed * each - 0.5))
    return (axis, needed) if math.isfinite(axis.high - axis.low) else (reach, bins)


def _islands(tally: Tally, marked: Ints, chosen: Mask) -> tuple[Island, ...]:
    """Give the values beyond one end a bar or two, keeping suspect ones apart from ordinary ones."""
    parts = [part for suspect in (False, True) if len(part := np.flatnonzero(chosen & ((marked > 0) == suspect)))]
    islands = []
    for part in sorted(parts, key=lambda part: int(part[0])):
        ends = dict.fromkeys(brief(tally, float(tally.x[end])) for end in (part[0], part[-1]))
        islands.append(Island(tuple(ends), int(tally.counts[part].sum()), int(marked[part].sum())))
    return tuple(islands)

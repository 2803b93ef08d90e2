"""Bins for a picture of a column, on an axis that no far value can flatten."""

from __future__ import annotations

import math
from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property

import numpy as np

from amiss.checks.registry import KINDS
from amiss.findings import LISTED, Finding
from amiss.immutable import immutable
from amiss.tally import Floats, Ints, Tally
from amiss.views.charts.marks import is_pile, marked, suspect_words
from amiss.wording import spell

# The share of ordinary rows at each end that may not stretch the axis, and how many spans of the rest it may reach.
TRIMMED, REACH = 0.01, 0.75
# The axis is logarithmic when three quarters of the rows would crowd into this share of a linear one.
CROWDED = 0.25
# A close-up of a pile holds at least this many other values on either side.
NEIGHBOURS = 15


@immutable
class Axis:
    """A stretch of values, linear or logarithmic."""

    low: float
    high: float
    log: bool = False

    def place(self, values: Floats | float) -> Floats:
        """Map the stretch on to 0 to 1."""
        with np.errstate(all="ignore"):
            if self.log:
                at, low, high = np.log(values), np.log(self.low), np.log(self.high)
            else:  # halves, because a span near 1e308 overflows
                at, low, high = np.multiply(values, 0.5), self.low / 2, self.high / 2
            return np.asarray((at - low) / (high - low) if high > low else np.full_like(at, 0.5))


@immutable
class Island:
    """Values that stand off the axis: far numbers, or a word among numbers.

    `count` and `marked` are the heights of its bar, and `rows` is all its suspect rows.
    """

    ends: tuple[str, ...]
    count: int
    marked: int
    rows: int

    @property
    def label(self) -> str:
        return " ".join(self.ends)


@immutable(eq=False)
class Histogram:
    """Even bins along `axis`, and what lies beyond its ends. `ends` are the outermost values in the bins."""

    axis: Axis
    counts: Ints
    marked: Ints
    ends: tuple[float, float]
    left: tuple[Island, ...] = ()
    right: tuple[Island, ...] = ()
    peaks: bool = False
    partial: bool = False

    def bin_of(self, values: Floats | float) -> Ints:
        return _bin_of(self.axis, len(self.counts), values)

    @cached_property
    def top(self) -> int:
        """The count at which to cut bars off, so that one pile does not flatten the others."""
        islands = self.left + self.right
        bars: list[int] = sorted(filter(None, [*self.counts.tolist(), *(island.count for island in islands)]))
        if self.peaks:  # here the piles are the point, so only ordinary ones that dwarf them are cut
            suspect = max([int(self.marked.max(initial=0)), *(island.marked for island in islands)])
            if suspect and len(bars) - (whole := bisect(bars, 3 * suspect)) <= 3:
                return max([*bars[:whole], suspect])
        if len(bars) > 8:
            for piles in (2, 1):
                if bars[-piles] > 4 * bars[-piles - 1]:
                    return bars[-piles - 1] * 2
        return bars[-1] if bars else 1


def histogram(tally: Tally, findings: Sequence[Finding], bins: int, *, peaks: bool = False) -> Histogram:
    """Bin a tally of numbers or dates into at most `bins` bars, marking what the findings are about.

    With `peaks`, a bar is the count of its commonest value instead of the sum: the picture in which a pile stands out.
    """
    x, counts, marks = tally.x, tally.counts, marked(tally, findings)
    if peaks and tally.folded is not None:
        counts = -(-counts // np.maximum(tally.folded, 1))
        marks = np.minimum(marks, counts)
    gather = np.maximum if peaks else np.add

    def islands(entries: Ints) -> Iterator[Island]:
        """Give the values beyond one end up to three bars, keeping suspect ones apart from ordinary ones."""
        if not len(entries):
            return
        parts = np.split(entries, np.flatnonzero(np.diff(marks[entries] > 0)) + 1) if entries[1:].size else [entries]
        if len(parts) > 3:
            parts = sorted((entries[(marks[entries] > 0) == side] for side in (True, False)), key=lambda part: part[0])
        for part in parts:
            count, suspect = (int(gather.reduce(each[part])) for each in (counts, marks))
            yield Island(ends_of(tally, part), count, suspect, int(marks[part].sum()))

    words = _words(tally, findings)
    if not np.isfinite(x).any():
        nothing = np.zeros(0, dtype=np.int64)
        return Histogram(Axis(0, 0), nothing, nothing, (0, 0), tuple(words), tuple(islands(np.arange(len(x)))))
    ordinary, suspects = marks < counts, np.count_nonzero(marks)
    if suspects > LISTED and 10 * marks.sum() > counts.sum():  # a second population is drawn to scale like the first
        ordinary[:] = True
    reach = stretch(x, tally.counts * ordinary, may_log=tally.type == "number")
    if any(map(is_pile, findings)):
        reach = _short_of_suspects(reach, x[ordinary], bins)
    start, stop = x.searchsorted(reach.low), x.searchsorted(reach.high, "right")
    axis, bins = _on_grid(reach, x[start:stop], bins)
    index, binned = _bin_of(axis, bins, x[start:stop]), np.zeros((2, bins), dtype=np.int64)
    gather.at(binned[0], index, counts[start:stop])
    if suspects:
        gather.at(binned[1], index, marks[start:stop])
    left, right = (*words, *islands(np.arange(start))), tuple(islands(np.arange(stop, len(x))))
    return Histogram(axis, binned[0], binned[1], (reach.low, reach.high), left, right, peaks)


def telling(tally: Tally, finding: Finding, bins: int, *, small: bool) -> Histogram:
    """Bin a column in the way that shows this finding best: a pile that bins would hide goes count against value."""
    if KINDS[finding.kind].picture != "stems":
        drawn = histogram(tally, [finding], bins)
        if not is_pile(finding) or drawn.marked.sum() >= 0.8 * drawn.counts[drawn.marked > 0].sum():
            return drawn
    room = bins if small else 3 * bins
    if finding.grid:  # a comb shows only where each value has a stem of its own
        middle = int(np.searchsorted(tally.cumulative, tally.n / 2))
        near = tally.take(slice(max(middle - room // 3, 0), middle + room // 3)) if len(tally) > room // 2 else tally
    else:
        near = _around_piles(tally, marked(tally, [finding]))
    piles = histogram(near, [finding], room, peaks=True)
    return replace(piles, partial=len(near) < len(tally))


def _around_piles(tally: Tally, marks: Ints) -> Tally:
    """Close in on piles that stand out only among their neighbours, out where values are sparse."""
    piles = np.flatnonzero(marks)
    rivals = np.flatnonzero((tally.counts * tally.exact > marks.max(initial=0)) & (marks == 0))
    if not len(piles) or len(rivals) <= 3:
        return tally
    start, stop = rivals[rivals < piles[0]].max(initial=-1) + 1, rivals[rivals > piles[-1]].min(initial=len(tally))
    return tally.take(slice(max(min(start, piles[0] - NEIGHBOURS), 0), max(stop, piles[-1] + NEIGHBOURS + 1)))


def by_day(finding: Finding) -> Histogram | None:
    """Count rows by day of the month, for a finding about coarse dates."""
    if not finding.days:
        return None
    counts = np.array(finding.days, dtype=np.int64)
    days = [cells.day for cells in finding.cells if cells.day]
    days += [int(value) % 100 for value in finding.values if isinstance(value, int | float)]  # as in 20240101
    suspect = np.isin(np.arange(1, 32), days)
    return Histogram(Axis(0.5, 31.5), counts, np.minimum(counts * suspect, finding.count), (1, 31))


def stretch(x: Floats, weights: Ints, *, may_log: bool = True) -> Axis:
    """Choose the part of the ascending `x` to draw to scale: the rows that have weight, and whatever is near them."""
    if not (math.isfinite(x[0]) and math.isfinite(x[-1])):
        x, weights = x[np.isfinite(x)], weights[np.isfinite(x)]
    weights = weights if np.count_nonzero(weights) else np.ones_like(weights)
    if len(x) > 8:  # a pile would pull every quantile on to itself
        weights = np.minimum(weights, max(int(weights.sum() - weights.max()), 1))
    low, quartile, high = _ranked(x, weights, [TRIMMED, 0.75, 1 - TRIMMED])
    log = may_log and low >= 0 and high > 0 and quartile - low < CROWDED * (high - low) and (x > 0).sum() > 20
    if log:
        x, weights = x[x > 0], weights[x > 0]
        low, high = _ranked(x, weights, [TRIMMED, 1 - TRIMMED])
    if low == high:
        low, high = x[weights > 0][[0, -1]].tolist()
    if low == high:
        return Axis(low, high)
    places = Axis(low, high, bool(log)).place(x)
    (near,) = (np.abs(places - 0.5) <= 0.5 + REACH).nonzero()
    first, last = int(near[0]), int(near[-1])
    # A tail that runs on with no gap is drawn whole, if that does not squeeze the rest too much.
    if first > 0 and places[0] > -3 * REACH and places[first] - places[first - 1] < 0.1:
        first = 0
    if last < len(x) - 1 and places[-1] < 1 + 3 * REACH and places[last + 1] - places[last] < 0.1:
        last = -1
    return Axis(float(x[first]), float(x[last]), bool(log))


def brief(tally: Tally, number: float, room: int = 10) -> str:
    """Spell a point of the column's scale exactly if there is room, and otherwise rounded."""
    if tally.type != "number":
        value = tally.decode(number)
        return spell(value.date() if isinstance(value, datetime) else value).partition(".")[0]
    exact = spell(number)
    return exact if len(exact) <= room else f"{number:.0f}" if 1e5 <= abs(number) < 1e10 else f"{number:.5g}"


def ends_of(tally: Tally, entries: Ints) -> tuple[str, ...]:
    """Spell the first of these entries and, with the word that joins them, the last.

    >>> ends_of(Tally.of([7, 8, 9]), np.arange(3)), ends_of(Tally.of([7, 9]), np.arange(2))
    (('7', 'to 9'), ('7', 'and 9'))
    """
    ends = [tally.values.item(entries[0]), tally.values.item(entries[-1])]
    short = [brief(tally, end, 7) for end in ends]
    first, *last = short if short[0] != short[1] else dict.fromkeys(brief(tally, end) for end in ends)
    word = "and" if len(entries) == 2 and tally.exact[entries].all() else "to"
    return first, *(f"{word} {end}" for end in last)


def _bin_of(axis: Axis, bins: int, values: Floats | float) -> Ints:
    return np.asarray(np.minimum(np.maximum(axis.place(values) * bins, 0), bins - 1), dtype=np.int64)


def _words(tally: Tally, findings: Sequence[Finding]) -> list[Island]:
    """Give the suspect words among numbers a bar each, or one between them if there are many."""
    counts = {spell(word): count for word, count in suspect_words(tally, findings).items()}
    if len(counts) > 2:
        counts = {f"{len(counts):,} words": sum(counts.values())}
    return [Island((label,), count, count, count) for label, count in counts.items()]


def _ranked(x: Floats, weights: Ints, shares: list[float]) -> list[float]:
    last = int((cumulative := weights.cumsum())[-1]) - 1
    found: list[float] = x[cumulative.searchsorted([round(share * last) for share in shares], "right")].tolist()
    return found


def _on_grid(reach: Axis, x: Floats, bins: int) -> tuple[Axis, int]:
    """Give each bin equally many of the values that can occur, or whole numbers would draw a comb."""
    if len(x) == 1:
        return reach, 1
    if reach.log or not math.isfinite(reach.high - reach.low):
        return reach, bins
    gaps = x[1:] - x[:-1]
    gaps.partition(len(gaps) // 4)
    step = float(gaps[len(gaps) // 4])
    if not 0 < (reach.high - reach.low) / (20 * bins) < step:
        return reach, bins
    points = round((reach.high - reach.low) / step) + 1
    each = -(-points // bins)
    needed = -(-points // each)
    axis = Axis(reach.low - step / 2, reach.low + step * (needed * each - 0.5))
    return (axis, needed) if math.isfinite(axis.high - axis.low) else (reach, bins)


def _short_of_suspects(reach: Axis, ordinary: Floats, bins: int) -> Axis:
    """End the axis before suspect values that stand apart, and yet would touch the outermost ordinary bars."""
    ordinary = ordinary[(ordinary >= reach.low) & (ordinary <= reach.high)]
    if len(ordinary) < 2:
        return reach
    places = reach.place(ordinary)
    apart, gaps = 2 / bins, places[1:] - places[:-1]
    low = ordinary[0] if 0 < places[0] < apart and places[0] > 3 * np.median(gaps[:10]) else reach.low
    high = ordinary[-1] if 0 < 1 - places[-1] < apart and 1 - places[-1] > 3 * np.median(gaps[-10:]) else reach.high
    return Axis(float(low), float(high), reach.log)

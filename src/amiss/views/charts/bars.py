"""A histogram laid out on a canvas: the axis in the middle, and islands beyond a break at either end."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from markupsafe import Markup
from numpy.typing import NDArray

from amiss.immutable import immutable
from amiss.tally import Floats, Ints, Tally
from amiss.views.charts.canvas import Canvas
from amiss.views.charts.histogram import Histogram, Island
from amiss.views.charts.labels import Tick
from amiss.views.charts.ticks import ticks
from amiss.views.escaping import clip, plain
from amiss.wording import counted

# Even one suspect row in a million is this many pixels high, and gets a dot.
LEAST = 4


@immutable(eq=False)
class Bars:
    """Where each bar stands: first the bins, then the islands. The tallest reach `rise` pixels above `base`."""

    histogram: Histogram
    base: float
    rise: float
    top: int

    @cached_property
    def islands(self) -> tuple[Island, ...]:
        return self.histogram.left + self.histogram.right

    @cached_property
    def slot(self) -> float:
        """The width of an island, which has to hold its label."""
        longest = max((len(line) for island in self.islands for line in _lines(island)), default=0)
        return min(max(100, 22 * longest), 220, 600 / max(len(self.islands), 1))

    @cached_property
    def body(self) -> tuple[float, float]:
        return self.slot * len(self.histogram.left), 1000 - self.slot * len(self.histogram.right)

    @cached_property
    def pitch(self) -> float:
        return (self.body[1] - self.body[0]) / max(len(self.histogram.counts), 1)

    @cached_property
    def centres(self) -> Floats:
        left = [(at + 0.4) * self.slot for at in range(len(self.histogram.left))]
        right = [self.body[1] + (at + 0.6) * self.slot for at in range(len(self.histogram.right))]
        bins = self.body[0] + (np.arange(len(self.histogram.counts)) + 0.5) * self.pitch
        return _followed(bins, left + right)

    @cached_property
    def counts(self) -> Ints:
        return _followed(self.histogram.counts, [island.count for island in self.islands])

    @cached_property
    def marked(self) -> Ints:
        return _followed(self.histogram.marked, [island.marked for island in self.islands])

    @cached_property
    def tops(self) -> Floats:
        return self.y(self.counts, np.where(self.marked > 0, LEAST, 1))

    def x(self, values: Floats | float) -> Floats:
        """Place values of the column across the canvas; those off the axis stop at its ends."""
        share = np.fmin(np.fmax(self.histogram.axis.place(values), 0), 1)  # a negative on a log axis is NaN, so 0
        return self.body[0] + share * (self.body[1] - self.body[0])

    def y(self, counts: Ints | float, least: Ints | float = 0) -> Floats:
        return np.asarray(self.base - np.maximum(np.minimum(counts / self.top, 1) * self.rise, least))

    def fill(self, canvas: Canvas) -> None:
        """Draw bars, with the suspect share at the top of each."""
        half = np.full(len(self.counts), min(self.pitch * 0.43, 45))
        half[len(self.histogram.counts) :] = min(max(self.pitch * 0.43, 9), 25)
        boxes = np.array([self.centres - half, self.centres + half, self.tops, np.full(len(half), self.base)]).T
        canvas.boxes("bar", boxes[self.counts > self.marked])
        if suspects := np.count_nonzero(self.marked):
            split = self.tops + (self.base - self.tops) * self.marked / np.maximum(self.counts, 1)
            boxes[:, 3] = np.maximum(split, self.tops + LEAST)
            tiny = (self.marked > 0) & (self.tops >= self.base - LEAST) & (suspects <= 6)
            canvas.boxes("bar suspect", boxes[(self.marked > 0) & ~tiny])
            canvas.dots("suspect", [(x, self.base - LEAST) for x in self.centres[tiny]])
        self._cut(canvas, half)

    def stems(self, canvas: Canvas) -> None:
        """Draw a dot for each count, and a stem under those that are suspect or cut short."""
        points = np.column_stack([self.centres, self.tops])
        lines = np.column_stack([points, np.full(len(points), self.base)])
        canvas.uprights("stem", lines[self.counts > 1], solid=True)
        canvas.dots("plain", points[(self.counts > 0) & (self.marked == 0)], radius=2)
        canvas.uprights("stem suspect", lines[self.marked > 0])
        canvas.dots("suspect", points[self.marked > 0])
        self._cut(canvas, np.full(len(points), 8.0))

    def frame(self, canvas: Canvas, tally: Tally) -> None:
        """Draw the baseline with its labels, and a break before each group of islands."""
        histogram = self.histogram
        apart = []
        for island, x in zip(self.islands, self.centres[len(histogram.counts) :].tolist(), strict=True):
            cut = island.count > self.top and not island.marked
            apart.append(Tick(x, self.base, [*_lines(island), *[counted(island.count, "row")] * cut][:2]))
        along = ticks(histogram.axis, tally) if len(histogram.counts) else []
        if (
            tally.values.dtype.kind == "i" or (tally.x == tally.x.round()).all()
        ):  # whole numbers have no halves to label
            along = [(value, label) for value, label in along if value == round(value)] or along
        places = self.x(np.array([value for value, _ in along], dtype=np.float64)).tolist()
        within = [Tick(x, self.base, [label]) for x, (_, label) in zip(places, along, strict=True)]
        canvas.axis(self.base, apart + within)
        for x, islands in ((self.body[0] - 16, histogram.left), (self.body[1] + 16, histogram.right)):
            if islands:
                canvas.gap(x, self.base)

    def _cut(self, canvas: Canvas, half: Floats) -> None:
        y = self.base - self.rise * 0.8
        for bar in (self.counts > self.top).nonzero()[0]:
            canvas.path("cut", [f"M{self.centres[bar] - half[bar] - 2:.0f} {y + 2:.0f}l{2 * half[bar] + 4:.0f} -4"])


def _followed(bins: NDArray[Any], islands: list[Any]) -> NDArray[Any]:
    return np.concatenate([bins, islands]) if islands else bins


def _lines(island: Island) -> list[str]:
    return [clip(plain(island.ends[0]), 12), *island.ends[1:]]


def sparkline(histogram: Histogram, height: int) -> Markup:
    """Draw a small histogram with no labels."""
    canvas = Canvas(height, style="spark")
    Bars(histogram, height, height, histogram.top).fill(canvas)
    return canvas.markup()

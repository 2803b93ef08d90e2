"""Find each label of a chart a place in which it covers nothing and is not cut, however wide the chart is drawn."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from amiss.immutable import immutable
from amiss.tally import Floats, Mask
from amiss.views.escaping import clip, plain

# The least and the greatest width in pixels at which each layout is shown. The style sheet has the same figures.
LAYOUTS = {"tight": (290, 540), "roomy": (540, 820)}
LINE, MARGIN = 14, 10
# Each anchor, by the share of a label's width that lies left of it.
_ANCHORS = {0: "start", 0.5: "", 1: "end"}
_BESIDE = 11


@immutable
class Tick:
    """One or two lines of text under the point (x, y) of a baseline."""

    x: float
    y: float
    lines: Sequence[str]


@immutable
class Callout:
    """The name of the point (x, y). It stands between the heights `ceiling` and `floor`."""

    x: float
    y: float
    text: str
    after: str
    floor: float
    style: str = "callout"
    ceiling: float = 0


class Placed(NamedTuple):
    """A callout with its anchor, its offset from its point, its baseline, and the height at which any leader ends."""

    callout: Callout
    anchor: str
    dx: float
    y: float
    leader: float | None


@lru_cache(maxsize=4096)
def width_of(text: str, size: float = 11) -> float:
    """The most pixels that text takes in any of the page's fonts."""
    return size * sum(map(_ems, plain(text)))


def _callout_width(text: str, after: str) -> float:
    return 1.08 * width_of(text, 13) + width_of(f"{after}: ") * bool(after)  # bold is wider


def fitted(text: str, after: str) -> str:
    """Shorten a callout's text until it fits across the narrowest chart."""
    shorter = (clip(plain(text), length) for length in range(40, 4, -1))
    return next((each for each in shorter if _callout_width(each, after) <= LAYOUTS["tight"][0]), "...")


@cache
def _ems(letter: str) -> float:
    if letter in "MWmw%@" or not letter.isascii():
        return 1.05
    return 0.36 if letter in " .,:-ijl" else 0.65 if letter.isdigit() or letter.islower() else 0.8


class Labeller:
    """The labels of one chart for a range of widths. Each box is worked out at both ends of that range."""

    def __init__(self, widths: tuple[int, int], gutter: float, solids: Sequence[tuple[ArrayLike, float]]) -> None:
        self._gutter, self._solids = gutter, solids
        self._labels = self._leaders = np.zeros((2, 0, 4))
        self._stretch = [(width - gutter - MARGIN) / 1000 for width in widths]

    def ticks(self, ticks: Sequence[Tick]) -> Iterator[tuple[Tick, float]]:
        """The ticks that have room, each with the pixels by which it moves to stay on the chart."""
        stretch, taken = self._stretch[0], list[tuple[float, float]]()
        for tick in ticks:
            at, width = tick.x * stretch, max(map(width_of, tick.lines))
            left = max(min(at - width / 2, 1000 * stretch + MARGIN - width), -self._gutter)
            if all(left + width + 4 < start or end + 4 < left for start, end in taken):
                taken.append((left, left + width))
                yield tick, round(left + width / 2 - at)

    def callouts(self, callouts: Sequence[Callout]) -> Iterator[Placed]:
        """The callouts that have room. One that has too little gives up its count, and may stand off centre."""
        for callout in callouts:
            bare = replace(callout, after="", ceiling=0) if callout.style == "callout" else callout
            if placed := self._place(callout) or self._place(bare, sliding=True):
                yield placed

    def _place(self, callout: Callout, *, sliding: bool = False) -> Placed | None:
        places, width = _places(round(callout.y), int(callout.floor)), _callout_width(callout.text, callout.after)
        shares, dx, y = places.T
        at = np.multiply(self._stretch, callout.x)[:, None]
        if sliding:
            dx = np.clip(dx, shares * width - at[0], 1000 * self._stretch[0] - at[0] - (1 - shares) * width).round()
        left = at + dx - shares * width
        boxes = _boxes(left, left + width, y - 12, y + 3)
        ends = np.clip(callout.y, y - 13, y + 4)
        leaders = _boxes(at, at, np.minimum(ends, callout.y), np.maximum(ends, callout.y))
        free = (left[0] >= -5) & (left[0] + width <= 1000 * self._stretch[0] + MARGIN)
        free &= ~_meet(boxes, np.concatenate([self._obstacles, self._labels, self._leaders], axis=1))
        free &= ~_meet(leaders, self._labels) & (y >= callout.ceiling)
        if not free.any():
            return None
        best = int(free.argmax())
        self._labels = np.concatenate([self._labels, boxes[:, [best]] + [-4, 4, 0, 0]], axis=1)
        self._leaders = np.concatenate([self._leaders, leaders[:, [best]]], axis=1)
        leader = float(ends[best]) if abs(ends[best] - callout.y) > 10 else None
        return Placed(callout, _ANCHORS[shares[best]], dx[best], y[best], leader)

    @cached_property
    def _obstacles(self) -> Floats:
        boxes = [np.reshape(boxes, (-1, 4)) for boxes, _ in self._solids]
        pads = np.repeat([pad for _, pad in self._solids], list(map(len, boxes)))[:, None] * [-1, 1, -1, 1]
        return np.stack([np.concatenate(boxes) * [stretch, stretch, 1, 1] + pads for stretch in self._stretch])


@cache
def _places(y: int, floor: int) -> Floats:
    """The places to try for a point at this height, the nearest first: each an anchor, an offset and a baseline."""
    heights = [*range(y - 10, 11, -7), 12, *range(y + 18, floor, LINE)]
    places = [(anchor, dx, at) for at in heights for anchor, dx in ((0.5, 0), (0, -4), (1, 4))]
    places += [(0, _BESIDE, y + 4), (1, -_BESIDE, y + 4)] * (8 <= y <= floor - 4)
    return np.array(sorted(places, key=lambda place: max(abs(place[2] - 4 - y), 13)))


def _boxes(*sides: Floats) -> Floats:
    boxes = np.empty((*np.broadcast(*sides).shape, 4))
    boxes[..., 0], boxes[..., 1], boxes[..., 2], boxes[..., 3] = sides
    return boxes


def _meet(boxes: Floats, others: Floats) -> Mask:
    """Which of the boxes touch any of the others, at either width."""
    if not others.size:
        return np.zeros(boxes.shape[1], dtype=bool)
    a, b = boxes.transpose(2, 0, 1)[..., None], others.transpose(2, 0, 1).copy()[:, :, None]
    return np.asarray(((a[0] < b[1]) & (b[0] < a[1]) & (a[2] < b[3]) & (b[2] < a[3])).any(axis=(0, 2)))

"""Find each label of a chart a place in which it covers nothing and is not cut, however wide the chart is drawn."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from itertools import product
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from amiss.immutable import immutable
from amiss.tally import Floats
from amiss.views.escaping import clip, plain

# The least and the greatest width in pixels at which each layout is shown. The style sheet has the same figures.
LAYOUTS = {"tight": (290, 540), "roomy": (540, 820)}
LINE, MARGIN = 14, 10
# Each anchor, by the share of a label's width that lies left of it.
_ANCHORS = {0: "start", 0.5: "", 1: "end"}
_BESIDE = 11
_OUTWARDS = np.array([-1, 1, -1, 1])[:, None, None]

# One box at the least width and at the greatest.
Boxes: TypeAlias = Sequence[tuple[float, float, float, float]]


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
        self._labels: list[Boxes] = []
        self._leaders: list[Boxes] = []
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
        """The nearest place that is free. Most often that is the first."""
        width, at = _callout_width(callout.text, callout.after), [stretch * callout.x for stretch in self._stretch]
        right = 1000 * self._stretch[0]
        for share, dx, y in _places(round(callout.y), int(callout.floor)):
            if sliding:
                dx = round(min(max(dx, share * width - at[0]), right - at[0] - (1 - share) * width))
            lefts = [x + dx - share * width for x in at]
            if y < callout.ceiling or lefts[0] < -5 or lefts[0] + width > right + MARGIN:
                continue
            end = min(max(callout.y, y - 13), y + 4)
            boxes = [(left, left + width, y - 12, y + 3) for left in lefts]
            leader = [(x, x, min(end, callout.y), max(end, callout.y)) for x in at]
            pairs = [*product([boxes], self._labels + self._leaders), *product([leader], self._labels)]
            if (
                any(any(map(_meet, *pair)) for pair in pairs)
                or _meet(np.array(boxes).T[..., None], self._obstacles).any()
            ):
                continue
            self._labels.append([(left - 4, left + width + 4, y - 12, y + 3) for left in lefts])
            self._leaders.append(leader)
            return Placed(callout, _ANCHORS[share], dx, y, end if abs(end - callout.y) > 10 else None)
        return None

    @cached_property
    def _obstacles(self) -> Floats:
        """Each side of each shape, at either width."""
        boxes = np.concatenate([np.reshape(boxes, (-1, 4)) for boxes, _ in self._solids]).T
        pads = np.array([pad for boxes, pad in self._solids]).repeat([np.size(boxes) // 4 for boxes, _ in self._solids])
        scales = np.array([self._stretch, self._stretch, (1, 1), (1, 1)])
        return np.asarray(scales[..., None] * boxes[:, None] + _OUTWARDS * pads)


@cache
def _places(y: int, floor: int) -> list[tuple[float, float, float]]:
    """The places to try for a point at this height, the nearest first: each an anchor, an offset and a baseline."""
    heights = [*range(y - 10, 11, -7), 12, *range(y + 18, floor, LINE)]
    places: list[tuple[float, float, float]]
    places = [(anchor, dx, at) for at in heights for anchor, dx in ((0.5, 0), (0, -4), (1, 4))]
    places += [(0, _BESIDE, y + 4), (1, -_BESIDE, y + 4)] * (8 <= y <= floor - 4)
    return sorted(places, key=lambda place: max(abs(place[2] - 4 - y), 13))


def _meet(a: Any, b: Any) -> Any:
    """Whether two boxes touch. Each is a left, a right, a top and a bottom: numbers, or arrays of them."""
    return (a[0] < b[1]) & (b[0] < a[1]) & (a[2] < b[3]) & (b[2] < a[3])

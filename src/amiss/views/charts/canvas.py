"""A canvas that stretches to any width while its text keeps its size.

Across, positions run from 0 to 1000; down, they are pixels. The style sheet gives every colour.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from html import escape

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from amiss.immutable import immutable
from amiss.views.charts.labels import LAYOUTS, LINE, MARGIN, Callout, Labeller, Tick, width_of
from amiss.views.escaping import plain


@immutable
class Picture:
    """A chart with its caption and the names of its axes. `shown` is how many of its finding's rows it marks."""

    svg: Markup
    caption: str
    shown: int
    across: str = ""
    up: str = ""


def captioned(caption: str, remarks: Mapping[str, object]) -> str:
    """End a caption with those of the remarks that apply."""
    said = ", ".join(remark for remark, applies in remarks.items() if applies)
    return f"{caption} ({said})." if said else f"{caption}."


class Canvas:
    def __init__(self, height: int, description: str = "", style: str = "chart") -> None:
        self.height, self.description, self.style = height, description, style
        self.gutter = MARGIN
        self.shapes: list[str] = []
        self.texts: list[str] = []
        self.ticks: list[Tick] = []
        self.callouts: list[Callout] = []
        self.solids: list[tuple[ArrayLike, float]] = []

    def path(self, style: str, steps: Iterable[str]) -> None:
        if outline := "".join(steps):
            self.shapes.append(f'<path class="{style}" d="{outline}"/>')

    def boxes(self, style: str, boxes: ArrayLike, *, solid: bool = True) -> None:
        """Fill rectangles given as left, right, top and bottom. No label may cover a `solid` one."""
        self.path(style, [_filled("M%d %dV%dH%dV%d", np.asarray(boxes).reshape(-1, 4).take([0, 3, 2, 1, 3], axis=1))])
        self.solids += [(boxes, 3)] * solid

    def uprights(self, style: str, lines: ArrayLike, *, solid: bool = False) -> None:
        """Draw lines given as x, top and bottom."""
        self.path(style, [_filled("M%d %dV%d", lines)])
        self.solids += [(np.reshape(lines, (-1, 3))[:, [0, 0, 1, 2]], 1)] * solid

    def dots(self, style: str, points: ArrayLike, radius: float = 5) -> None:
        """Draw each dot as the round cap of a very short line, which stretching cannot distort."""
        self.path(f"dot {style}", dict.fromkeys(f"M{x} {y}h.01" for x, y in _whole(points)))
        self.solids.append((np.reshape(points, (-1, 2))[:, [0, 0, 1, 1]], radius))

    def segments(self, style: str, starts: ArrayLike, ends: ArrayLike) -> None:
        """Join each start to its end. One that begins where the last ended carries on from it."""
        pairs = list(zip(_whole(starts), _whole(ends), strict=True))
        lasts = [None, *(end for _, end in pairs)]
        steps = (
            f"M{a[0]} {a[1]}" * (a != last) + f" {b[0]} {b[1]}" for (a, b), last in zip(pairs, lasts, strict=False)
        )
        self.path(style, steps)
        self.solids.append((np.sort(np.stack([starts, ends], axis=-1)).reshape(-1, 4), 1))

    def level(self, style: str, y: float) -> None:
        self.path(style, [f"M0 {y:.0f}H1000"])

    def gap(self, x: float, y: float) -> None:
        """Break a baseline."""
        self.boxes("gap", [(x - 5, x + 5, y - 2, y + 2)], solid=False)
        self.path("rule", (f"M{x + side - 4:.0f} {y + 6:.0f}l8 -12" for side in (-5, 5)))

    def text(self, x: float, y: float, text: str, style: str = "", after: str = "", dx: float = 0) -> None:
        """Write `text`, centred unless the style is "start" or "end", and then `after` more quietly."""
        self.texts.append(_text(x, y, text, style, after, dx))

    def scale(self, y: float, *lines: str) -> None:
        """Label a height, in the gutter on the left."""
        for number, line in enumerate(lines):
            self.text(0, y + 4 + LINE * (number - (len(lines) - 1) / 2), line, "end", dx=-6)
            self.gutter = max(self.gutter, round(width_of(line)) + 8)

    def axis(self, y: float, ticks: Sequence[Tick]) -> None:
        """Draw a baseline, and label it with those of the ticks that have room, the first ones first."""
        self.level("rule", y)
        self.uprights("rule", [(tick.x, y, y + 4) for tick in ticks])
        self.ticks += ticks

    def markup(self) -> Markup:
        shapes = f'<svg viewBox="0 0 1000 {self.height}" preserveAspectRatio="none">{"".join(self.shapes)}</svg>'
        if not self.description:
            return Markup(f'<svg class="{self.style}" height="{self.height}" aria-hidden="true">{shapes}</svg>')
        return Markup(
            f'<svg class="{self.style}" height="{self.height}" style="--gutter:{self.gutter}px" role="img" '
            f'aria-label="{escape(plain(self.description))}">{shapes}{"".join(self.texts)}{self._labels()}</svg>'
        )

    def _labels(self) -> str:
        """Lay the labels out once for each range of widths. The style sheet shows the layout that applies."""
        laid = {}
        for name, widths in LAYOUTS.items():
            labeller = Labeller(widths, self.gutter, self.solids)
            texts = [
                _text(tick.x, tick.y + 18 + LINE * number, line, "", dx=dx)
                for tick, dx in labeller.ticks(self.ticks)
                for number, line in enumerate(tick.lines)
            ]
            for callout, anchor, dx, y, leader in labeller.callouts(self.callouts):
                if leader is not None:
                    at = f"{callout.x / 10:.1f}%"
                    texts.append(f'<line class="leader" x1="{at}" x2="{at}" y1="{callout.y:.0f}" y2="{leader:.0f}"/>')
                texts.append(_text(callout.x, y, callout.text, f"{callout.style} {anchor}", callout.after, dx))
            laid[name] = texts
        tight, roomy = laid.values()
        always = [text for text in tight if text in roomy]
        own = {name: "".join(text for text in texts if text not in always) for name, texts in laid.items()}
        return "".join([*always, *(f'<g class="{name}">{texts}</g>' for name, texts in own.items() if texts)])


def _whole(numbers: ArrayLike) -> list[list[int]]:
    rows: list[list[int]] = np.rint(numbers).astype(np.int64).tolist()
    return rows


def _filled(step: str, rows: ArrayLike) -> str:
    """A step of a path for each row of numbers."""
    whole = np.rint(rows).astype(np.int64)
    return step * len(whole) % tuple(whole.ravel().tolist())


@lru_cache(maxsize=1024)  # most labels stand alike in both layouts
def _text(x: float, y: float, text: str, style: str, after: str = "", dx: float = 0) -> str:
    """A label that ends at its point has its value last, where it is nearest to the point."""
    text, after = escape(plain(text)), escape(plain(after))
    if after:
        ends = style.endswith("end")
        text = f"<tspan>{after.removeprefix('in ')}: </tspan>{text}" if ends else f"{text}<tspan> {after}</tspan>"
    settings = f' class="{style}"' * bool(style) + f' dx="{dx:.0f}"' * bool(dx)
    return f'<text{settings} x="{x / 10:.1f}%" y="{y:.0f}">{text}</text>'

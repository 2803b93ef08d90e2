"""A canvas that stretches to any width while its text keeps its size.

Across, positions run from 0 to 1000; down, they are pixels. The style sheet gives every colour.
"""

from __future__ import annotations

from collections.abc import Iterable
from html import escape

from markupsafe import Markup

from amiss.views.escaping import clip, plain, span

# Labels are placed so that they do not collide on a phone; more ticks appear where there is room.
NARROW, WIDE = 290, 520
LETTER, LINE, MARGIN = 6.5, 14, 50


class Canvas:
    def __init__(self, height: int, description: str, style: str = "chart") -> None:
        self.height, self.description, self.style = height, description, style
        self.shapes: list[str] = []
        self.texts: list[str] = []
        self.taken: list[tuple[float, float, float]] = []

    def path(self, style: str, steps: Iterable[str]) -> None:
        if outline := "".join(steps):
            self.shapes.append(f'<path class="{style}" d="{outline}"/>')

    def boxes(self, style: str, boxes: Iterable[tuple[float, float, float, float]]) -> None:
        """Fill rectangles given as left, right, top and bottom."""
        self.path(style, (f"M{a:.0f} {bottom:.0f}V{top:.0f}H{b:.0f}V{bottom:.0f}" for a, b, top, bottom in boxes))

    def uprights(self, style: str, lines: Iterable[tuple[float, float, float]]) -> None:
        self.path(style, (f"M{x:.0f} {start:.0f}V{end:.0f}" for x, start, end in lines))

    def dots(self, style: str, points: Iterable[tuple[float, float]]) -> None:
        """Draw each dot as the round cap of a very short line, which stretching cannot distort."""
        self.path(f"dot {style}", dict.fromkeys(f"M{x:.0f} {y:.0f}h.01" for x, y in points))

    def level(self, style: str, y: float, left: float = 0, right: float = 1000) -> None:
        self.path(style, [f"M{left:.0f} {y:.0f}H{right:.0f}"])

    def text(self, x: float, y: float, text: str, style: str = "", after: str = "") -> None:
        """Write `text`, centred unless the style is "start" or "end", and then `after` more quietly."""
        quiet = f"<tspan> {escape(plain(after))}</tspan>" if after else ""
        self.texts.append(f'<text class="{style}" x="{x / 10:.1f}%" y="{y:.0f}">{escape(plain(text))}{quiet}</text>')

    def callout(
        self, x: float, y: float, text: str, after: str = "", *, style: str = "callout", clear: float = 0
    ) -> None:
        """Label the point (x, y) from `clear` pixels above it, or higher if that is taken, or not at all."""
        text = clip(plain(text), 28)
        width = _width(text + after)
        anchor, at = ("start", x - 10) if x < width / 2 else ("end", x + 10) if x > 1000 - width / 2 else ("", x)
        for height in range(int(y - clear) - 9, 8, -LINE // 2):
            if self._claim(at, height, width, anchor):
                self.text(at, height, text, f"{style} {anchor}", after)
                if y - height > 12:
                    self.uprights("leader", [(x, y, height + 5)])
                return

    def beside(self, x: float, y: float, text: str, after: str = "", *, style: str = "callout") -> None:
        """Label the point (x, y) on the side that has more room, or on the other, if either is free."""
        text = clip(plain(text), 28)
        for anchor, at in (("start", x + 18), ("end", x - 18))[:: 1 if x < 650 else -1]:
            if self._claim(at, y + 4, _width(text + after), anchor):
                self.text(at, y + 4, text, f"{style} {anchor}", after)
                return

    def _claim(self, at: float, y: float, width: float, anchor: str) -> bool:
        """Reserve the room for a label, if it is on the canvas and free."""
        left = at - width * {"start": 0, "": 0.5, "end": 1}[anchor]
        if left < -MARGIN or left + width > 1000 + MARGIN:
            return False
        if any(a < left + width and left < b and abs(y - other) < LINE for a, b, other in self.taken):
            return False
        self.taken.append((left, left + width, y))
        return True

    def axis(self, y: float, fixed: list[tuple[float, str]], ticks: list[tuple[float, str]]) -> None:
        """Label a baseline with all of `fixed`, and with the ticks that have room."""
        placed = {NARROW: list(fixed), WIDE: list(fixed)}
        self.uprights("rule", ((x, y, y + 4) for x, _ in ticks))
        for x, label in fixed:
            self.text(x, y + 18, label)
        for x, label in ticks:
            fits = [
                width
                for width, others in placed.items()
                if all(abs(x - at) * width / 1000 > (span(label + other) / 2 + 0.5) * LETTER for at, other in others)
            ]
            if WIDE in fits:
                self.text(x, y + 18, label, "" if NARROW in fits else "roomy")
                for width in fits:
                    placed[width].append((x, label))

    def markup(self) -> Markup:
        label = (
            f'role="img" aria-label="{escape(plain(self.description))}"' if self.description else 'aria-hidden="true"'
        )
        return Markup(
            f'<svg class="{self.style}" height="{self.height}" {label}>'
            f'<svg viewBox="0 0 1000 {self.height}" preserveAspectRatio="none">{"".join(self.shapes)}</svg>'
            f"{''.join(self.texts)}</svg>"
        )


def _width(text: str) -> float:
    return (span(text) + 1) * LETTER * 1000 / NARROW

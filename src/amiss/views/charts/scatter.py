"""The picture of a strange combination: ordinary rows, the suspect ones, and where those were expected."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from markupsafe import Markup

from amiss.findings import Column, Finding
from amiss.tally import Floats, Tally
from amiss.views.charts.canvas import Canvas
from amiss.views.charts.histogram import Axis, brief, stretch
from amiss.views.charts.pictures import LABELS, Picture
from amiss.views.charts.ticks import ticks
from amiss.views.escaping import clip
from amiss.wording import figure

HEIGHT, BASE, RISE = 270, 228, 208
MOST_POINTS, MOST_SUSPECTS = 500, 12
NUMBERS = Tally.of([])


@dataclass(frozen=True, eq=False)
class Plot:
    """Points to draw: x and y for ordinary rows; x, y and the expected y for suspect ones."""

    ordinary: Floats
    suspects: Floats
    names: tuple[str, str]
    scales: tuple[Tally, Tally]

    @classmethod
    def of(cls, finding: Finding, columns: Mapping[str, Column]) -> Plot | None:
        if (scatter := finding.scatter) is None:
            return None
        ordinary = np.column_stack([scatter.x, scatter.y])[:MOST_POINTS]
        suspects = np.column_stack([scatter.suspect_x, scatter.suspect_y, scatter.expected_y])[:MOST_SUSPECTS]
        ordinary, suspects = (points[np.isfinite(points).all(axis=1)] for points in (ordinary, suspects))
        scales = _scale(columns.get(scatter.x_name)), _scale(columns.get(finding.column))
        return (
            cls(ordinary, suspects, (scatter.x_name, finding.column), scales)
            if len(ordinary) and len(suspects)
            else None
        )

    @cached_property
    def across(self) -> Axis:
        return _axis(self.ordinary[:, 0], self.suspects[:, 0], self.scales[0])

    @cached_property
    def up(self) -> Axis:
        return _axis(self.ordinary[:, 1], self.suspects[:, 1:], self.scales[1])

    def picture(self, description: str) -> Picture:
        canvas = Canvas(HEIGHT, description)
        for value, label in ticks(self.up, self.scales[1]):
            y = float(self._y(float(value), BASE, RISE))
            canvas.level("grid", y)
            canvas.text(-12, y + 4, label, "end")
        canvas.level("rule", BASE)
        canvas.axis(BASE, [], [(float(self._x(float(at))), label) for at, label in ticks(self.across, self.scales[0])])
        canvas.text(1000, BASE + 37, f"{clip(self.names[0], 36)} →", "aside end")
        canvas.text(-12, 10, f"↑ {clip(self.names[1], 36)}", "aside start")

        x, seen, expected = self._draw(canvas, BASE, RISE, MOST_POINTS)
        canvas.uprights("leader", zip(x, seen, expected, strict=True))
        for style, heights in (("expected", expected), ("hole", expected), ("suspect", seen)):
            canvas.dots(style, zip(x, heights, strict=True))
        off_scale = np.abs(self.up.place(self.suspects[:, 1]) - 0.5) > 0.51
        for at, y, value, off in zip(x[:LABELS], seen, self.suspects[:, 1].tolist(), off_scale, strict=False):
            canvas.beside(at, y, brief(self.scales[1], value), "off the scale" if off else "")
        expectation = float(self.suspects[0, 2])
        rounded = figure(expectation) if self.scales[1] is NUMBERS else brief(self.scales[1], expectation)
        canvas.beside(x[0], expected[0], rounded, "expected", style="aside")
        caption = "Suspect rows among ordinary ones" + (", on a log scale" if self.across.log or self.up.log else "")
        return Picture(canvas.markup(), f"{caption}. A ring marks the value expected.")

    def thumbnail(self, height: int) -> Markup:
        canvas = Canvas(height, "", "spark")
        x, seen, _ = self._draw(canvas, height, height, 120)
        canvas.dots("suspect", zip(x[:10], seen, strict=False))
        return canvas.markup()

    def _draw(self, canvas: Canvas, base: float, rise: float, most: int) -> list[list[float]]:
        """Draw the ordinary rows, and place the suspect ones."""
        x, y = self.ordinary[:: -(-len(self.ordinary) // most)].T
        canvas.dots("cloud", np.column_stack([self._x(x), self._y(y, base, rise)]).tolist())
        return [self._x(self.suspects[:, 0]).tolist(), *self._y(self.suspects[:, 1:].T, base, rise).tolist()]

    def _x(self, values: Floats | float) -> Floats:
        return 20 + 960 * _clamped(self.across, values, 0.015)

    def _y(self, values: Floats | float, base: float, rise: float) -> Floats:
        return base - rise * (0.08 + 0.84 * _clamped(self.up, values, 0.09))


def _scale(column: Column | None) -> Tally:
    """The tally that spells an axis: a date column's own, and plain numbers otherwise."""
    return column.tally if column and column.tally.type in ("date", "datetime", "time") else NUMBERS


def _axis(ordinary: Floats, suspects: Floats, tally: Tally) -> Axis:
    """Span the ordinary rows, and the suspect ones unless they are so far off that they would flatten the rest."""
    values = np.sort(ordinary)
    axis = stretch(values, np.ones(len(values), dtype=np.int64), may_log=tally.type == "number" and values[0] > 0)
    near = suspects[np.abs(axis.place(suspects) - 0.5) < 3]
    return Axis(float(near.min(initial=axis.low)), float(near.max(initial=axis.high)), axis.log)


def _clamped(axis: Axis, values: Floats | float, margin: float) -> Floats:
    return np.asarray(np.clip(np.nan_to_num(axis.place(values), nan=-1), -margin, 1 + margin))

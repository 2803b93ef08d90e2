"""Pictures of rows on two axes: suspect rows among ordinary ones, and a series with its suspect stretch."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from markupsafe import Markup

from amiss.findings import Column, Finding, Line, Scatter
from amiss.immutable import immutable
from amiss.tally import Floats, Tally, Type
from amiss.views.charts.canvas import Canvas, Picture, captioned
from amiss.views.charts.histogram import Axis
from amiss.views.charts.labels import LINE, Callout, Tick
from amiss.views.charts.scale import Scale
from amiss.wording import counted, figure

HEIGHT, BASE, RISE = 264, 228, 206
MOST_POINTS = 500
# So many suspect rows are named, and so many are joined to the value expected. More would hide the picture.
NAMED, JOINED = 3, 12
# Suspect rows that miss by less than this share of the axis would vanish in the cloud, so the misses are drawn instead.
_SLIGHT = 0.1
# A leap in a series shows best to scale, so its axis stretches this far before it breaks.
_LEAP = 8


def plot_of(finding: Finding, columns: Mapping[str, Column]) -> SeriesPlot | ScatterPlot | None:
    """The finding's series or scatter, if it has one with something to show."""

    def type_of(name: str) -> Type:
        type = columns[name].tally.type if name in columns else "number"
        return "number" if type in ("text", "boolean") else type

    if finding.line is not None:
        return SeriesPlot.of(finding.line, type_of(finding.column))
    if finding.scatter is not None:
        return ScatterPlot.of(finding.scatter, type_of(finding.scatter.x_name), type_of(finding.column))
    return None


@immutable(eq=False)
class Plot(ABC):
    """Points on two scales."""

    across: Scale
    up: Scale
    x_name: str

    @abstractmethod
    def _draw(self, canvas: Canvas, base: float, rise: float) -> None: ...

    @abstractmethod
    def _explain(self, canvas: Canvas) -> tuple[str, int]:
        """Name what was drawn, and give a caption and how many suspect rows it shows."""

    def picture(self, y_name: str, description: str) -> Picture:
        canvas = Canvas(HEIGHT - LINE * (len(self.across.below) < 2 and len(self.across.above) < 2), description)
        for place, lines in self.up.ticks:
            canvas.level("grid", BASE - RISE * place)
            canvas.scale(BASE - RISE * place, *lines)
        for place in self.up.breaks:
            canvas.level("break", BASE - RISE * place)
        canvas.axis(BASE, [Tick(1000 * place, BASE, lines) for place, lines in self.across.ticks])
        for place in self.across.breaks:
            canvas.gap(1000 * place, BASE)
        self._draw(canvas, BASE, RISE)
        caption, shown = self._explain(canvas)
        scales = (self.across, self.up)
        remarks = {"log scale": any(s.axis.log for s in scales), "broken axis": any(s.breaks for s in scales)}
        return Picture(canvas.markup(), captioned(caption, remarks), shown, self.x_name, y_name)

    def thumbnail(self, height: int) -> Markup:
        canvas = Canvas(height, style="spark")
        self._draw(canvas, height, height)
        return canvas.markup()

    def _points(self, x: Floats, y: Floats, base: float = BASE, rise: float = RISE) -> Floats:
        return np.column_stack([1000 * self.across.place(x), base - rise * self.up.place(y)])

    def _name(self, canvas: Canvas, x: float, y: float, text: str, after: str = "", **settings: Any) -> None:
        at = self._points(np.array([x]), np.array([y]))[0].tolist()
        if all((text, after) != (earlier.text, earlier.after) for earlier in canvas.callouts):
            canvas.callouts.append(replace(Callout(at[0], at[1], text, after, BASE - 4), **settings))


@immutable(eq=False)
class ScatterPlot(Plot):
    """`ordinary` holds x and y, and `suspects` hold x, y and the y expected. With `misses`, y is less that."""

    ordinary: Floats
    suspects: Floats
    misses: bool = False

    @classmethod
    def of(cls, scatter: Scatter, x_type: Type, y_type: Type) -> ScatterPlot | None:
        ordinary = np.column_stack([scatter.x, scatter.y])[:MOST_POINTS]
        suspects = np.column_stack([scatter.suspect_x, scatter.suspect_y, scatter.expected_y])[:MOST_POINTS]
        ordinary, suspects = (points[np.isfinite(points).all(axis=1)] for points in (ordinary, suspects))
        if not (len(ordinary) and len(suspects)):
            return None
        across = Scale.of(ordinary[:, 0], suspects[:, 0], x_type)
        up = Scale.of(ordinary[:, 1], np.append(suspects[:, 1], suspects[:JOINED, 2]), y_type)
        x, y, expected = suspects.T
        slight = np.median(np.abs(up.place(y) - up.place(expected))) < _SLIGHT
        if slight and y_type == "number" and np.array_equal(x, expected):
            ordinary[:, 1:] -= ordinary[:, :1]
            suspects[:, 1:] -= suspects[:, :1]
            up = Scale.of(np.append(ordinary[:, 1], suspects[:, 1]), np.zeros(1), may_log=False)
            return cls(across, up, scatter.x_name, ordinary, suspects, misses=True)
        return cls(across, up, scatter.x_name, ordinary, suspects)

    def picture(self, y_name: str, description: str) -> Picture:
        return super().picture(y_name + ", less the value expected" * self.misses, description)

    def _draw(self, canvas: Canvas, base: float, rise: float) -> None:
        (x, y, expected), ordinary = self.suspects.T, self.ordinary[:: 1 if canvas.description else 3]
        suspects = self._points(x, y, base, rise)
        canvas.dots("cloud", self._points(ordinary[:, 0], ordinary[:, 1], base, rise), radius=3)
        if canvas.description:
            rings = self._points(x[:JOINED], expected[:JOINED], base, rise)
            canvas.segments("leader", suspects[:JOINED], rings)
            canvas.dots("expected", rings)
            canvas.dots("hole", rings)
        canvas.dots("suspect" + " many" * (len(suspects) > JOINED), suspects)

    def _explain(self, canvas: Canvas) -> tuple[str, int]:
        for x, y, expected in self.suspects[:NAMED].tolist():
            # A label beyond the other end of its dotted line would seem to name that end.
            seen, ring = (BASE - RISE * self.up.place(np.array([y, expected]))).tolist()
            upper, lower = {"floor": min(seen, ring) + 9}, {"ceiling": max(seen, ring)}
            said = f"{figure(abs(y))} {'over' if y > 0 else 'under'}" if self.misses else self.up.spell(y)
            self._name(canvas, x, y, said, **(upper if seen < ring else lower))
            if not self.misses and not any(callout.after for callout in canvas.callouts):
                said = figure(expected) if self.up.tally.type == "number" else self.up.spell(expected)
                self._name(canvas, x, expected, said, "expected", style="aside", **(lower if seen < ring else upper))
        if (count := len(self.suspects)) == 1:
            return "The suspect row among ordinary ones, and a ring where it should be", count
        rings = f"the first {JOINED}" if count > JOINED else "they"
        return f"Suspect rows among ordinary ones, and rings where {rings} should be", count


@immutable(eq=False)
class SeriesPlot(Plot):
    """A `line` whose points all have a value."""

    line: Line

    @classmethod
    def of(cls, line: Line, type: Type) -> SeriesPlot | None:
        known = np.isfinite(line.x) & np.isfinite(line.y)
        x, y, suspect = line.x[known], line.y[known], line.suspect[known]
        if not suspect.any():
            return None
        across = Scale(Axis(float(x.min()), float(x.max())), Tally.empty(line.x_type), x[:0], x[:0])
        long = 5 * suspect.sum() > len(y)  # such a stretch keeps its shape, however far from the rest
        up = Scale.of(y[~suspect | long], y[suspect], type, may_log=0 < y.min() < y.max() / 1000, reach=_LEAP)
        original = None if line.original is None else line.original[known] & ~suspect
        return cls(across, up, line.x_name, replace(line, x=x, y=y, suspect=suspect, original=original))

    def _draw(self, canvas: Canvas, base: float, rise: float) -> None:
        points, suspect = self._points(self.line.x, self.line.y, base, rise), self.line.suspect
        first, after = np.flatnonzero(np.diff(suspect, prepend=False, append=False)).reshape(-1, 2).T
        runs = [
            (a - 4, b + 4, base - rise, base - 1) for a, b in zip(points[first, 0], points[after - 1, 0], strict=True)
        ]
        canvas.boxes("wash", runs, solid=False)
        steps = np.diff(points[:, 0])
        joined = steps <= max(8 * np.median(steps), 30) if len(steps) else steps > 0  # a long gap is left open
        lone = ~np.append(joined, False) & ~np.append(False, joined)
        canvas.dots("plain", points[lone], radius=2)
        for style, among in (("", suspect | True), (" original", self.line.original), (" suspect", suspect)):
            if among is not None:
                within = joined & among[:-1] & among[1:]
                canvas.segments(f"series{style}", points[:-1][within], points[1:][within])
        canvas.dots("suspect", points[suspect][np.repeat(after - first <= NAMED, after - first) | lone[suspect]])

    def _explain(self, canvas: Canvas) -> tuple[str, int]:
        line = self.line
        points = np.column_stack([line.x, line.y])
        suspects, rows = points[line.suspect].tolist(), line.rows or int(line.suspect.sum())
        x, y = suspects[len(suspects) // 2]
        if len(suspects) <= NAMED:
            for x, y in suspects:
                self._name(canvas, x, y, self.up.spell(y))
        elif np.ptp(line.y[line.suspect]) == 0:
            self._name(canvas, x, y, self.up.spell(y), f"in {counted(rows, 'row')}")
        else:
            self._name(canvas, x, y, counted(rows, "row"))
        if line.original is not None and line.original.any():
            x, y = points[line.original][line.y[line.original].argmax()].tolist()
            self._name(canvas, x, y, "the original", style="aside")
        return "The series around the suspect rows", rows

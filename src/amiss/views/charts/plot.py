"""Pictures of rows on two axes: suspect rows among ordinary ones, and a series with its suspect stretch."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from markupsafe import Markup

from amiss.findings import Column, Finding, Line, Scatter
from amiss.tally import Floats, Mask, Tally, Type
from amiss.views.charts.canvas import Canvas, Picture, captioned
from amiss.views.charts.histogram import Axis, brief, stretch
from amiss.views.charts.labels import Callout, Tick
from amiss.views.charts.ticks import range_lines, ticks
from amiss.wording import counted, figure

HEIGHT, BASE, RISE = 264, 228, 206
MOST_POINTS = 500
# So many suspect rows are named, and so many are joined to the value expected. More would hide the picture.
NAMED, JOINED = 3, 12
# The share of an axis that is left free at each end, and that is set aside for values beyond a break.
_EDGE, _APART = 0.04, 0.16


@dataclass(frozen=True, eq=False)
class Scale:
    """An axis that spans the ordinary values. Those that would flatten it stand beyond a break, `below` or `above`."""

    axis: Axis
    tally: Tally
    below: Floats
    above: Floats

    @classmethod
    def of(cls, ordinary: Floats, suspects: Floats, type: Type = "number", *, may_log: bool = True) -> Scale:
        values = np.sort(ordinary if len(ordinary) else suspects)
        axis = stretch(values, np.ones(len(values), np.int64), may_log=may_log and type == "number" and values[0] > 0)
        every = np.unique(np.append(values, suspects))
        near = every[np.abs(axis.place(every) - 0.5) < 2]
        axis = Axis(float(near.min(initial=axis.low)), float(near.max(initial=axis.high)), axis.log)
        return cls(axis, speller(type), every[every < axis.low], every[every > axis.high])

    def place(self, values: Floats | float) -> Floats:
        """Map values on to 0 to 1."""
        low, high = _EDGE + _APART * bool(len(self.below)), 1 - _EDGE - _APART * bool(len(self.above))
        within = low + (high - low) * np.nan_to_num(self.axis.place(values), posinf=0, neginf=0)
        return np.where(values < self.axis.low, _EDGE, np.where(values > self.axis.high, 1 - _EDGE, within))

    @property
    def ticks(self) -> list[tuple[float, list[str]]]:
        """Places along it with their lines of text, those beyond a break first."""
        apart = [
            (float(self.place(far[0])), range_lines(list(dict.fromkeys(map(self.spell, far[[0, -1]].tolist())))))
            for far in (self.below, self.above)
            if len(far)
        ]
        return apart + [(float(self.place(float(at))), [label]) for at, label in ticks(self.axis, self.tally, 6)]

    @property
    def breaks(self) -> list[float]:
        at = _EDGE + _APART * 0.6
        return [at] * bool(len(self.below)) + [1 - at] * bool(len(self.above))

    def spell(self, value: float) -> str:
        return brief(self.tally, value, 8)


def speller(type: Type) -> Tally:
    """An empty tally, which serves to spell values of this type."""
    return replace(Tally.of([]), type=type)


@dataclass(frozen=True, eq=False)
class Plot:
    """Points on two scales, of which some are suspect. Those of a scatter have values `expected`; a series has none."""

    x: Floats
    y: Floats
    suspect: Mask
    expected: Floats | None
    across: Scale
    up: Scale
    x_name: str

    @classmethod
    def of(cls, finding: Finding, columns: Mapping[str, Column]) -> Plot | None:
        def type_of(name: str) -> Type:
            type = columns[name].tally.type if name in columns else "number"
            return "number" if type in ("text", "boolean") else type

        if finding.line is not None:
            return cls._series(finding.line, type_of(finding.column))
        if finding.scatter is not None:
            return cls._scatter(finding.scatter, type_of(finding.scatter.x_name), type_of(finding.column))
        return None

    @classmethod
    def _series(cls, line: Line, type: Type) -> Plot | None:
        known = np.isfinite(line.y)
        if not (line.suspect & known).any():
            return None
        across = Scale(Axis(float(line.x.min()), float(line.x.max())), speller(line.x_type), line.x[:0], line.x[:0])
        up = Scale.of(line.y[known & ~line.suspect], line.y[known & line.suspect], type, may_log=False)
        if known.sum() < 5 * (line.suspect & known).sum():  # a stretch this long keeps its shape
            up = Scale.of(line.y[known], np.quantile(line.y[known & line.suspect], [0.1, 0.9]), type, may_log=False)
        return cls(line.x, line.y, line.suspect & known, None, across, up, line.x_name)

    @classmethod
    def _scatter(cls, scatter: Scatter, x_type: Type, y_type: Type) -> Plot | None:
        ordinary = np.column_stack([scatter.x, scatter.y])[:MOST_POINTS]
        suspects = np.column_stack([scatter.suspect_x, scatter.suspect_y, scatter.expected_y])[:MOST_POINTS]
        ordinary, suspects = (points[np.isfinite(points).all(axis=1)] for points in (ordinary, suspects))
        if not (len(ordinary) and len(suspects)):
            return None
        across = Scale.of(ordinary[:, 0], suspects[:, 0], x_type)
        up = Scale.of(ordinary[:, 1], np.append(suspects[:, 1], suspects[:JOINED, 2]), y_type)
        x, y = np.concatenate([suspects[:, :2], ordinary]).T
        return cls(x, y, np.arange(len(x)) < len(suspects), suspects[:JOINED, 2], across, up, scatter.x_name)

    def picture(self, finding: Finding, description: str) -> Picture:
        canvas = Canvas(HEIGHT - 14 * (len(self.across.below) < 2 and len(self.across.above) < 2), description)
        for place, lines in self.up.ticks:
            canvas.level("grid", BASE - RISE * place)
            canvas.scale(BASE - RISE * place, *lines)
        for place in self.up.breaks:
            canvas.level("break", BASE - RISE * place)
        canvas.axis(BASE, [Tick(1000 * place, BASE, lines) for place, lines in self.across.ticks])
        for place in self.across.breaks:
            canvas.gap(1000 * place, BASE)
        points, values = self._draw(canvas, BASE, RISE), self.y[self.suspect].tolist()
        if self.expected is None:
            caption = "The series around the suspect rows"
            middle = len(points) // 2
            said = self.up.spell(values[0]) if len(set(values)) == 1 else ""
            size = counted(finding.count, "row") if len(values) == finding.count else ""
            if len(values) > NAMED and (said or size):
                canvas.callouts.append(Callout(*points[middle], said or size, said and size and f"in {size}", BASE - 4))
        else:
            caption = "Suspect rows among ordinary ones"
        if self.expected is not None or len(values) <= NAMED:
            named = dict(zip(values[:NAMED][::-1], points[:NAMED][::-1], strict=True))
            canvas.callouts += [Callout(*at, self.up.spell(value), "", BASE - 4) for value, at in named.items()][::-1]
        if self.expected is not None:
            first = float(self.expected[0])
            said = figure(first) if self.up.tally.type == "number" else self.up.spell(first)
            y = BASE - RISE * float(self.up.place(first))
            canvas.callouts.insert(1, Callout(points[0][0], y, said, "expected", BASE - 4, "aside"))
        remarks = {
            "log scale": self.across.axis.log or self.up.axis.log,
            "broken axis": self.across.breaks or self.up.breaks,
        }
        caption = captioned(caption, remarks) + " A ring marks the value expected." * (self.expected is not None)
        return Picture(canvas.markup(), caption, len(values), self.x_name, finding.column)

    def thumbnail(self, height: int) -> Markup:
        canvas = Canvas(height, style="spark")
        self._draw(canvas, height, height, small=True)
        return canvas.markup()

    def _draw(self, canvas: Canvas, base: float, rise: float, *, small: bool = False) -> list[tuple[float, float]]:
        """Draw the points, and say where the suspect ones are."""
        points = np.column_stack([1000 * self.across.place(self.x), base - rise * self.up.place(self.y)])
        suspects = points[self.suspect]
        if self.expected is None:
            self._draw_series(canvas, points, base, rise)
        else:
            canvas.dots("cloud", points[~self.suspect][:: 3 if small else 1], radius=3)
            if not small:
                rings = np.column_stack([suspects[: len(self.expected), 0], base - rise * self.up.place(self.expected)])
                canvas.segments("leader", suspects[: len(rings)], rings)
                canvas.dots("expected", rings)
                canvas.dots("hole", rings)
            canvas.dots("suspect" + " many" * (len(suspects) > JOINED), suspects)
        return [(x, y) for x, y in suspects.tolist()]

    def _draw_series(self, canvas: Canvas, points: Floats, base: float, rise: float) -> None:
        known, suspect = np.isfinite(self.y), self.suspect
        first, after = np.flatnonzero(np.diff(suspect, prepend=False, append=False)).reshape(-1, 2).T
        runs = [(a - 4, b + 4, base - rise, base) for a, b in zip(points[first, 0], points[after - 1, 0], strict=True)]
        canvas.boxes("wash", runs, solid=False)
        joined, within = known[:-1] & known[1:], suspect[:-1] & suspect[1:]
        canvas.segments("series", points[:-1][joined & ~within], points[1:][joined & ~within])
        canvas.dots("plain", points[known & ~np.append(joined, False) & ~np.append(False, joined)], radius=2)
        canvas.segments("series suspect", points[:-1][within], points[1:][within])
        short = np.repeat(after - first <= NAMED, after - first)
        canvas.dots("suspect", points[suspect][short])

"""A finding's picture in characters: lines of bars, carets under the suspect ones, and labels."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from rich.cells import cell_len

from amiss.findings import Column, Finding
from amiss.immutable import immutable
from amiss.tally import Tally
from amiss.views.charts.histogram import Histogram, Island, brief, by_day, telling
from amiss.views.charts.marks import backdrop, has_shape
from amiss.views.charts.plot import SeriesPlot, plot_of
from amiss.views.escaping import clip, plain
from amiss.wording import figure, share, spell

BINS = 40
# A series needs more cells and lines than a histogram to show its shape.
SERIES_CELLS, SERIES_LINES = 60, 3


@immutable
class Sketch:
    """Lines of bars, the positions in them that are suspect, and the position and name of a value expected."""

    bars: list[str]
    suspect: list[bool]
    labels: str
    expected: tuple[int, str] | None = None

    @property
    def pointers(self) -> str:
        """The line under the bars: `^` at each suspect one, and `o` where the first was expected."""
        line = "".join("^" if suspect else " " for suspect in self.suspect)
        if self.expected is None or self.suspect[self.expected[0]]:
            return line.rstrip()
        at, name = self.expected
        for text in (f"o {name} expected", f"expected {name} o", "o expected", "expected o"):
            start = at if text.startswith("o") else at + 1 - len(text)
            if start >= 0 and start + len(text) <= len(line) and "^" not in line[start : start + len(text)]:
                return (line[:start] + text + line[start + len(text) :]).rstrip()
        return line.rstrip()


def sketch(finding: Finding, columns: Mapping[str, Column], width: int, glyphs: str) -> Sketch | None:
    """Draw the finding in at most `width` cells, unless there is nothing to draw or no room."""
    if finding.line is not None and isinstance(plot := plot_of(finding, columns), SeriesPlot):
        return _series(plot, glyphs, min(width, SERIES_CELLS))
    if days := by_day(finding):
        return _draw(_bins(days, 1), int(days.counts.max()), f"{'day 1':<14}{'15':<15}31", glyphs, width)
    if (tally := backdrop(finding, columns)) is None:
        return None
    if finding.blanks or not has_shape(tally):
        return _strip(finding.count, tally.rows, glyphs, min(BINS, width))
    for bins in (BINS, BINS // 2):
        drawn = telling(tally, finding, bins, small=True)
        ends = list(dict.fromkeys(brief(tally, end) for end in drawn.ends))
        thickness = min(bins // max(len(drawn.counts), 1), 4)
        body = _bins(drawn, thickness)
        scale = " (log scale) " if drawn.axis.log else " (close-up) " if drawn.partial else " "
        middle = ends[0] + (scale.center(len(body) - len("".join(ends))) + ends[1] if len(ends) > 1 else "")
        parts = [*map(_island, drawn.left), (body + [(0, False)] * (len(middle) - len(body)), middle.ljust(len(body)))]
        parts += map(_island, drawn.right)
        bars = [bar for part, _ in parts for bar in [*part, *[(0, False)] * 4]][:-4]
        if picture := _draw(bars, drawn.top, " // ".join(label for _, label in parts), glyphs, width):
            if (expected := _expected(finding, tally)) is not None and drawn.ends[0] <= expected <= drawn.ends[1]:
                at = sum(len(part) + 4 for part, _ in parts[: len(drawn.left)]) + thickness * drawn.bin_of(expected)
                return replace(picture, expected=(int(at), figure(expected)))
            return picture
    return None


def _series(plot: SeriesPlot, glyphs: str, width: int) -> Sketch:
    """Draw a series as a skyline. A cell that holds suspect points shows the one that stands out most."""
    y, suspect = plot.line.y, plot.line.suspect
    scale = [plot.up.spell(float(end)) for end in (y.max(), y.min())]
    cells = max(min(width - max(map(len, scale)) - 1, len(y)), 1)
    at = np.minimum(plot.across.axis.place(plot.line.x) * cells, cells - 1).astype(int)
    places = plot.up.place(y)
    heights = 1 + (8 * SERIES_LINES - 1) * (places - places.min()) / (np.ptp(places) or 1)
    bars = []
    for here in at == np.arange(cells)[:, None]:
        odd = heights[here & suspect]
        height = (
            odd[np.abs(odd - np.median(heights)).argmax()] if len(odd) else heights[here].sum() / max(here.sum(), 1)
        )
        bars.append((round(height), len(odd) > 0))
    ends = (plot.across.axis.low, plot.across.axis.high)
    first, last = (spell(plot.across.tally.decode(end)).partition(".")[0] for end in ends)
    lines = _lines([height for height, _ in bars], SERIES_LINES, glyphs)
    lines[0], lines[-1] = f"{lines[0]} {scale[0]}", f"{lines[-1]} {scale[1]}"
    return Sketch(lines, [odd for _, odd in bars], f"{first} {last.rjust(cells - len(first) - 1)}")


def _expected(finding: Finding, tally: Tally) -> float | None:
    """What its group or the other columns lead one to expect of a lone suspect, which may look ordinary without it."""
    if finding.scatter is None or tally.type != "number" or len(finding.scatter.expected_y) != 1:
        return None
    return float(finding.scatter.expected_y[0])


def _strip(count: int, rows: int, glyphs: str, width: int) -> Sketch | None:
    """Values that have no order have no histogram, so draw the suspect share of the rows."""
    if not 0 < count <= rows:
        return None
    suspect = [cell < width * count / rows for cell in range(width)]
    return Sketch(["".join(glyphs[8 if cell else 2] for cell in suspect)], suspect, f"{share(count / rows)} of rows")


def _bins(drawn: Histogram, thickness: int) -> list[tuple[int, bool]]:
    return [(int(n), bool(m)) for n, m in zip(drawn.counts, drawn.marked, strict=True) for _ in range(thickness)]


def _island(island: Island) -> tuple[list[tuple[int, bool]], str]:
    label = clip(plain(island.label), 24)
    bars = [(0, False)] * cell_len(label)
    bars[(len(bars) - 1) // 2] = (island.count, island.marked > 0)
    return bars, label


def _draw(bars: list[tuple[int, bool]], top: int, labels: str, glyphs: str, width: int) -> Sketch | None:
    if max(len(bars), cell_len(labels)) > width:
        return None
    heights = [math.ceil(16 * min(count / max(top, 1), 1)) for count, _ in bars]
    return Sketch(_lines(heights, 2, glyphs), [suspect for _, suspect in bars], labels.rstrip())


def _lines(heights: list[int], lines: int, glyphs: str) -> list[str]:
    """Stack bars whose heights are in eighths of a line."""
    floors = range(8 * lines - 8, -1, -8)
    return ["".join(glyphs[min(max(height - floor, 0), 8)] for height in heights) for floor in floors]

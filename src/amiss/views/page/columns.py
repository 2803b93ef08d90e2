"""What the page shows of one column: its shape, and where the textbook rules would fence it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup

from amiss.findings import Column, Finding
from amiss.rules import Fence, fences
from amiss.rules.results import spell_limits
from amiss.tally import Ints, Mask, Tally
from amiss.views.charts.bars import Bars, sparkline
from amiss.views.charts.canvas import Canvas
from amiss.views.charts.histogram import Histogram, by_day, ends_of, histogram, telling
from amiss.views.charts.marks import about_blanks, backdrop, has_shape, marked
from amiss.views.charts.scatter import Plot
from amiss.views.escaping import clip
from amiss.wording import listed, share, spell

BINS = 36


@dataclass(frozen=True)
class Band:
    """The stretch of the column's axis that one rule accepts."""

    rule: str
    limits: str
    flagged: str
    svg: Markup


@dataclass(frozen=True)
class Glance:
    column: Column
    spark: Markup
    extent: str
    missing: str
    distinct: str
    tags: Sequence[tuple[str, str]]
    scale: Markup
    bands: Sequence[Band]


def glance(column: Column, findings: Sequence[Finding]) -> Glance:
    """Sum up a column and its findings."""
    tally = column.tally
    warnings = [finding for finding in findings if finding.level == "warning"]
    scale = Markup()
    bands: list[Band] = []
    if not has_shape(tally):
        common = np.argsort(-tally.counts, kind="stable")[:3]
        extent = [clip(spell(tally.decode(value)), 20) for value in tally.values[common]]
        spark = _shares(tally, warnings, 26)
        said = ", ".join(extent) + (", ..." if tally.distinct > len(extent) > 0 else "")
    else:
        drawn = histogram(tally, warnings, BINS)
        spark, said = sparkline(drawn, 26), " to ".join(ends_of(tally, np.array([0, -1])))
        said += " (log scale)" * drawn.axis.log
        if column.role in ("measure", "count") and tally.type == "number" and len(drawn.counts):
            scale, bands = _fences(tally, drawn)
    if tally.words:
        said += ("; " if said else "") + listed([clip(spell(word), 12) for word in tally.words], 2)
    missing = share(column.missing / tally.rows) if column.missing else ""
    tags = list(dict.fromkeys((finding.level, finding.kind) for finding in findings))
    return Glance(column, spark, said, missing, f"{column.distinct:,}", tags, scale, bands)


def thumbnail(finding: Finding, columns: Mapping[str, Column], height: int = 44) -> Markup:
    """Draw a finding small, for the list of warnings."""
    if plot := Plot.of(finding, columns):
        return plot.thumbnail(height)
    if finding.column not in columns:
        return Markup()
    tally = backdrop(columns[finding.column], finding)
    if days := by_day(finding):
        return sparkline(days, height)
    if about_blanks(finding):
        return _strip(np.array([finding.count]), np.array([True]), tally.rows, height)
    if not has_shape(tally):
        return _shares(tally, [finding], height)
    return sparkline(telling(tally, finding, BINS, small=True), height)


def _shares(tally: Tally, findings: Sequence[Finding], height: int) -> Markup:
    """Draw the commonest values as lengths of one strip."""
    marks = marked(tally, findings)
    order = np.argsort(-tally.counts, kind="stable")
    shown = order[(np.arange(len(order)) < 10) | (marks[order] > 0)][:16]
    return _strip(tally.counts[shown], marks[shown] > 0, tally.rows, height)


def _strip(counts: Ints, suspect: Mask, rows: int, height: int) -> Markup:
    ends = np.cumsum(counts) * 1000 / max(rows, 1)
    starts = np.append(0, ends[:-1])[: len(ends)]
    top = np.full(len(ends), height - 10)
    boxes = np.column_stack([starts, np.maximum(ends - 10, starts + 8), top, top + 10])
    canvas = Canvas(height, "", "spark")
    canvas.boxes("shade", [(ends.max(initial=0), 1000, height - 10, height)])
    canvas.boxes("bar", boxes[~suspect].tolist())
    canvas.boxes("bar suspect", boxes[suspect].tolist())
    return canvas.markup()


def _fences(tally: Tally, drawn: Histogram) -> tuple[Markup, list[Band]]:
    canvas = Canvas(100, "The column's histogram, which the rules below share")
    bars = Bars(drawn, 64, 60, drawn.top)
    bars.fill(canvas)
    bars.frame(canvas, tally)
    return canvas.markup(), [_band(fence, bars, tally) for fence in fences(tally).values()]


def _band(fence: Fence, bars: Bars, tally: Tally) -> Band:
    """A fence that lies beyond every value runs off the picture, and gets no post."""
    closed = (fence.lower > tally.x[0], fence.upper < tally.x[-1])
    left, right = (bars.x(np.array([fence.lower, fence.upper], dtype=np.float64)) / 10).tolist()
    left, right = left if closed[0] else 0, right if closed[1] else 100
    posts = "".join(
        f'<line x1="{x:.1f}%" x2="{x:.1f}%" y2="18"/>' for x, shut in zip((left, right), closed, strict=True) if shut
    )
    band = f'<rect x="{left:.1f}%" width="{max(right - left, 0):.1f}%" y="5" height="8"/>'
    svg = Markup(f'<svg class="band" height="18" aria-hidden="true">{band}{posts}</svg>')
    return Band(fence.rule, " to ".join(spell_limits(fence.lower, fence.upper)), f"{fence.count:,}", svg)

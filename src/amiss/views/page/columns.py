"""What the page shows of one column: its shape, and where the textbook rules would fence it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from markupsafe import Markup

from amiss.findings import Column, Finding
from amiss.immutable import immutable
from amiss.rules import fences
from amiss.rules.results import spell_limits
from amiss.tally import Tally
from amiss.views.charts.bars import Bars, sparkline
from amiss.views.charts.canvas import Canvas
from amiss.views.charts.counts import shares
from amiss.views.charts.histogram import Histogram, ends_of, histogram
from amiss.views.charts.marks import has_shape, is_pile
from amiss.views.escaping import clip
from amiss.views.summary import standing
from amiss.wording import listed, share, spell

BINS = 36


@immutable
class Accepted:
    """The stretch of the column's axis that one rule accepts. An end is a share of it, or None beyond every value."""

    rule: str
    limits: str
    flagged: str
    remark: str | None
    left: float | None
    right: float | None


@immutable
class Glance:
    column: Column
    spark: Markup
    extent: str
    missing: str
    distinct: str
    tags: Sequence[tuple[str, str]]
    scale: Markup
    bands: Sequence[Accepted]


def glance(column: Column, findings: Sequence[Finding], *, rules: bool) -> Glance:
    """Sum up a column and its findings, and compare the textbook `rules` on it."""
    tally = column.tally
    marked = [finding for finding in findings if standing(finding) != "note" and (not finding.line or is_pile(finding))]
    scale = Markup()
    bands: list[Accepted] = []
    if not has_shape(tally):
        common = np.argsort(-tally.counts, kind="stable")[:3]
        extent = [clip(spell(tally.decode(value)), 20) for value in tally.values[common]]
        spark = shares(tally, marked, 26)
        said = ", ".join(extent) + (", ..." if tally.distinct > len(extent) > 0 else "")
    else:
        drawn = histogram(tally, marked, BINS)
        spark, said = sparkline(drawn, 26), " ".join(ends_of(tally, np.arange(len(tally))))
        said += " (log scale)" * drawn.axis.log
        if rules and column.role in ("measure", "count") and tally.type == "number" and len(drawn.counts):
            scale, bands = _fences(tally, drawn)
    if tally.words:
        said += ("; " if said else "") + listed([clip(spell(word), 12) for word in tally.words], 2)
    missing = share(column.missing / tally.rows) if column.missing else ""
    tags = list(dict.fromkeys((standing(finding), finding.kind) for finding in findings))
    return Glance(column, spark, said, missing, f"{column.distinct:,}", tags, scale, bands)


def _fences(tally: Tally, drawn: Histogram) -> tuple[Markup, list[Accepted]]:
    canvas = Canvas(100, "The column's histogram, which the rules below share")
    bars = Bars(drawn, 64, 60, drawn.top)
    bars.fill(canvas)
    bars.frame(canvas, tally)
    every = fences(tally).values()
    ends = (
        (bars.x(np.array([(fence.lower, fence.upper) for fence in every], dtype=np.float64)) / 1000).round(3).tolist()
    )
    return canvas.markup(), [
        Accepted(
            fence.rule,
            " to ".join(spell_limits(fence.lower, fence.upper)),
            f"{fence.count:,}",
            fence.remark,
            left if fence.lower > tally.x[0] else None,
            right if fence.upper < tally.x[-1] else None,
        )
        for fence, (left, right) in zip(every, ends, strict=True)
    ]

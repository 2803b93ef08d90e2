"""For each finding, the picture that makes it obvious."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from markupsafe import Markup

from amiss.findings import Column, Finding
from amiss.views.charts import counts
from amiss.views.charts.bars import sparkline
from amiss.views.charts.canvas import Picture
from amiss.views.charts.histogram import by_day, telling
from amiss.views.charts.marks import backdrop, has_shape
from amiss.views.charts.plot import plot_of

THUMBNAIL_BINS = 36


def picture(finding: Finding, columns: Mapping[str, Column]) -> Picture | None:
    """Draw a finding against the rest of its column, or of its series."""
    description = f"{finding.column}: {finding.message}"
    if plot := plot_of(finding, columns):
        return plot.picture(finding.column, description)
    if days := by_day(finding):
        return counts.days_of_month(days, description)
    if (tally := backdrop(finding, columns)) is None:
        return None
    if finding.blanks:
        rows = [(finding.count, finding.count, "blank"), (tally.rows - finding.count, 0, "filled")]
        return counts.ranking(rows, "Blank and filled cells.", description)
    column = columns[finding.column]
    if not has_shape(tally) or (column.role in ("identifier", "category") and len(tally) > 30):
        return counts.commonest(finding, tally, description)
    return counts.distribution(finding, tally, description, whole=tally.n == column.tally.n)


def thumbnail(finding: Finding, columns: Mapping[str, Column], height: int) -> Markup:
    """Draw a finding small, and with no labels."""
    if plot := plot_of(finding, columns):
        return plot.thumbnail(height)
    if days := by_day(finding):
        return sparkline(days, height)
    if (tally := backdrop(finding, columns)) is None or finding.blanks:
        rows = max((column.tally.rows for column in columns.values()), default=finding.count)
        return counts.strip(np.array([finding.count]), np.array([True]), rows, height)
    if not has_shape(tally):
        return counts.shares(tally, [finding], height)
    return sparkline(telling(tally, finding, THUMBNAIL_BINS, small=True), height)

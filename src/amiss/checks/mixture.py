"""Two populations in one column."""

from __future__ import annotations

import math

import numpy as np

from amiss.cells import Cells
from amiss.checks.others import Others
from amiss.checks.roles import COORDINATE_WORDS, name_words
from amiss.checks.subject import Subject
from amiss.findings import LISTED, Level
from amiss.stats.tails import Gap, without_pile
from amiss.tally import Tally
from amiss.wording import figure, share

_BINS = 24


def find(subject: Subject, others: Others) -> None:
    """Look for a valley between two humps, on the plain scale or, for skewed amounts, the log scale."""
    if subject.role != "measure" or any(found.kind in ("mixture", "unit-slip") for found in subject.findings):
        return
    if name_words(subject.name) & COORDINATE_WORDS:
        return  # places always cluster
    tally = without_pile(subject.rest)
    if tally.n < 60 or len(tally) < 30:
        return
    low, middle, high = tally.quantile([0.02, 0.5, 0.98])
    logged = low > 0 and high - middle > 3 * (middle - low)
    if not 0 < high - low < math.inf:
        return
    bins = min(_BINS, len(tally) // 3, max(tally.n // 12, 8))
    edges = np.geomspace(low, high, bins + 1) if logged else np.linspace(low, high, bins + 1)
    # Piles and rounding are not populations, so no value counts for much more than a typical one.
    weights = np.where(tally.exact, np.minimum(tally.counts, 3 * math.ceil(tally.n / tally.distinct)), tally.counts)
    heights = np.diff(np.concatenate([[0], np.cumsum(weights)])[np.searchsorted(tally.x, edges)])
    heights = heights[:-1] + heights[1:]
    rims = np.minimum(np.maximum.accumulate(heights), np.maximum.accumulate(heights[::-1])[::-1])
    depth = np.where(heights < 0.3 * rims, (rims - heights) / np.sqrt(rims + heights + 1), 0)
    if depth.max() > 4.5:
        cut = float(edges[1:-1][depth == depth.max()].mean())
        if 0.08 < tally.counts[tally.x > cut].sum() / tally.n < 0.92:
            _report(subject, tally, cut, "note", others)


def report_gap(subject: Subject, tally: Tally, gap: Gap, others: Others) -> bool:
    """Report many values beyond a gap as a second population, unless they are a tight clump of strays."""
    far, rest = tally.take(gap.outside), tally.take(gap.inside)
    cut = float(far.x[0] / 2 + rest.x[-1] / 2 if gap.side > 0 else far.x[-1] / 2 + rest.x[0] / 2)
    remote = gap.alarming and gap.leap > 4 and far.x[-1] - far.x[0] < 2 * abs(cut - rest.median)
    if gap.alarming and far.n < (0.1 if gap.leap > 2 else 0.04) * tally.n:
        return False
    if subject.role != "date" and not any(found.kind == "mixture" for found in subject.findings):
        _report(subject, tally, cut, "warning" if remote else "note", others)
    return True


def _report(subject: Subject, tally: Tally, cut: float, level: Level, others: Others) -> None:
    lower, upper = tally.take(tally.x <= cut), tally.take(tally.x > cut)
    minor = lower if lower.n < upper.n else upper
    rows = minor.spans(others.honest_numbers(subject))
    marker = others.explanation(subject, rows, precision=0.8, recall=0.8)
    if level == "warning" and (marker or others.goes_along(subject, rows)):
        level = "note"
    subject.report(
        "mixture", level, "genuine" if marker else "unclear", minor.commonest(LISTED),
        count=minor.n, cells=(Cells(subject.name, between=minor.ends),),
        related=(marker.condition.column,) if marker else (),
        evidence={"lower_median": lower.median, "upper_median": upper.median, "split_at": cut},
        message=f"two populations, one around {figure(lower.median)} and one around {figure(upper.median)}; "
        f"the smaller holds {share(minor.n / tally.n)} of values" + (f", the rows where {marker}" if marker else ""),
        advice=f"judge and summarise them apart, for example by {marker.condition.column}" if marker else
        "find what separates them (a unit, a source, a period); one mean describes neither",
    )  # fmt: skip

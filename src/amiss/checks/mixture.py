"""Two populations in one column. That is a description, so no judge weighs it."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from amiss.cells import Cells
from amiss.checks import groups
from amiss.checks.candidate import Candidate
from amiss.checks.context import Context
from amiss.checks.evidence.markers import explanation
from amiss.checks.kind import Kind, over_amounts
from amiss.checks.roles import is_coordinate
from amiss.checks.subject import Subject
from amiss.findings import LISTED, Finding
from amiss.parts import entries_of
from amiss.stats.tails import without_pile
from amiss.tally import Tally
from amiss.wording import figure, share

_BINS = 24


def _propose(context: Context) -> Iterator[Candidate]:
    for subject in context.quantities:
        tally = without_pile(subject.rest)
        if doubted := [case for found in context.findings if found.column == subject.name for case in found.cells]:
            tally = tally.take(~entries_of(tally, [case for case in doubted if not case.where]))
        if subject.role != "measure" or (cut := _valley(tally)) is None:
            continue
        if not (is_coordinate(subject.name, tally) or subject.passes_north):
            yield from groups.unless_ordinary(context, Candidate(finding=_finding(context, subject, tally, cut)))


def _valley(tally: Tally) -> float | None:
    """The middle of a valley between two humps, on the plain scale or, for skewed amounts, the log scale."""
    if tally.n < 60 or len(tally) < 30:
        return None
    low, middle, high = tally.quantile([0.02, 0.5, 0.98])
    logged = low > 0 and high - middle > 3 * (middle - low)
    if not 0 < high - low < math.inf:
        return None
    bins = min(_BINS, len(tally) // 3, max(tally.n // 12, 8))
    edges = np.geomspace(low, high, bins + 1) if logged else np.linspace(low, high, bins + 1)
    # Piles and rounding are not populations, so no value counts for much more than a typical one.
    weights = np.where(tally.exact, np.minimum(tally.counts, 3 * math.ceil(tally.n / tally.distinct)), tally.counts)
    heights = np.diff(np.concatenate([[0], np.cumsum(weights)])[np.searchsorted(tally.x, edges)])
    heights = heights[:-1] + heights[1:]
    rims = np.minimum(np.maximum.accumulate(heights), np.maximum.accumulate(heights[::-1])[::-1])
    depth = np.where(heights < 0.3 * rims, (rims - heights) / np.sqrt(rims + heights + 1), 0)
    cut = float(edges[1:-1][depth == depth.max()].mean())
    return cut if depth.max() > 4.5 and 0.08 < tally.counts[tally.x > cut].sum() / tally.n < 0.92 else None


def _finding(context: Context, subject: Subject, tally: Tally, cut: float) -> Finding:
    lower, upper = tally.take(tally.x <= cut), tally.take(tally.x > cut)
    minor = lower if lower.n < upper.n else upper
    marker = explanation(context, subject, minor.spans(context.rows.numbers(subject.name)))
    marker = marker if marker and marker.recall >= 0.8 else None
    return subject.finding(
        "mixture", "genuine" if marker else "unclear", minor.commonest(LISTED),
        count=minor.n, cells=(Cells(subject.name, between=minor.ends),), related=(marker.column,) if marker else (),
        evidence={"lower_median": lower.median, "upper_median": upper.median, "split_at": cut},
        message=f"two populations, one around {figure(lower.median)} and one around {figure(upper.median)}; "
        f"the smaller holds {share(minor.n / tally.n)} of values" + (f", the rows where {marker}" if marker else ""),
        advice=f"judge and summarise them apart, for example by {marker.column}" if marker else
        "find what separates them (a unit, a source, a period); one mean describes neither",
    )  # fmt: skip


KIND = Kind(
    name="mixture",
    finds="two populations in one column",
    propose={"shape": _propose},
    scope=over_amounts,
    of_populations=True,
)

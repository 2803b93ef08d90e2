"""Values further out than the column's own tail predicts, alone or as a cluster that masks itself."""

from __future__ import annotations

import math

import numpy as np

from amiss.checks import mixture
from amiss.checks.advice import FIX_THE_SOURCE, TOLERATE
from amiss.checks.others import Others
from amiss.checks.subject import Subject, range_of
from amiss.checks.tails import SIDES, Gap, Side, gaps, without_pile
from amiss.findings import FEWEST_VALUES, LISTED, Cells
from amiss.tally import Tally
from amiss.wording import counted, listed, spell

# With no spread to measure against, only a difference of this many times stands out.
_SHEER_RATIO = 100


def find(subject: Subject, others: Others) -> None:
    _infinities(subject)
    dated = subject.role == "date" and subject.tally.type in ("date", "datetime")
    if not (subject.is_quantity or dated) or subject.rest.n < FEWEST_VALUES:
        return
    tally = without_pile(subject.rest)
    for side in SIDES:
        if len(tally) >= 4:
            found = gaps(tally, side)
        else:
            tally, found = subject.rest, _sheer_gap(subject.rest, side)
        while found:
            gap = next((gap for gap in found if gap.alarming), min(found, key=lambda gap: gap.chance))
            if not _is_population(tally, gap) or not mixture.report_gap(subject, tally, gap, others):
                _report(subject, tally, gap, others)
                break
            found = [outer for outer in found if outer.size < gap.size]


def _is_population(tally: Tally, gap: Gap) -> bool:
    return gap.size >= 4 and tally.counts[gap.outside].sum() >= max(8, 0.02 * tally.n)


def _sheer_gap(tally: Tally, side: Side) -> list[Gap]:
    """For a column of two or three values: one that dwarfs the rest, which are not just zeros."""
    if len(tally) < 2:
        return []
    gap = Gap(side, 1, 0.0, math.inf)
    outer, rest = tally.take(gap.outside), tally.take(gap.inside)
    size = float(np.abs(rest.x).max())
    return [gap] if outer.n < tally.n / 3 and size and abs(outer.x[0]) >= _SHEER_RATIO * size else []


def _report(subject: Subject, tally: Tally, gap: Gap, others: Others) -> None:
    far, edge = tally.take(gap.outside), tally.take(gap.inside).values[-1 if gap.side > 0 else 0]
    body = subject.body
    beyond = gap.side * body.x > gap.side * float(edge)
    inner_edge = far.values[0 if gap.side > 0 else -1]
    beyond &= gap.side * body.x >= gap.side * float(inner_edge)
    if not 0 < beyond.sum() < len(body):
        beyond = np.isin(body.values, far.values)
    ordinary = body.take(~beyond)
    bound = body.decode(ordinary.values[-1 if gap.side > 0 else 0])
    if gap.side * ordinary.x[-1 if gap.side > 0 else 0] > gap.side * float(inner_edge):
        return
    values = [far.decode(value) for value in far.values[far.exact][:: -gap.side][:LISTED]]
    rows = gap.side * others.honest_numbers(subject) >= gap.side * float(inner_edge)
    support = _support(subject, rows, far, others) if gap.alarming else None
    warn = gap.alarming and not support
    spelled = listed([spell(value) for value in values], most=3)
    what = f"{spelled} ({counted(far.n, 'row')})" if len(far) <= 3 < far.n or len(far) < far.n <= 3 else spelled
    if len(far) > 3:
        what = f"{far.n:,} values from {spell(far.decode(far.values[0]))} to {spell(far.decode(far.values[-1]))}"
    verb = "lies" if len(far) == 1 else "lie"
    where = "above" if gap.side > 0 else "below"
    if tally.type != "number":
        where = "after" if gap.side > 0 else "before"
    exact_cells = beyond.sum() > len(far) or len(subject.tally) > len(body)
    cells = Cells(subject.name, above=bound) if gap.side > 0 else Cells(subject.name, below=bound)
    if exact_cells and _holds_more(subject.tally, far, gap.side):
        cells = Cells(subject.name, between=(far.decode(far.values[0]), far.decode(far.values[-1])))
    subject.report(
        "extreme", "warning" if warn else "note", "unclear" if warn else "genuine", values, count=far.n, cells=(cells,),
        related=(support[0],) if support else (),
        evidence={"chance": float(f"{gap.chance:.2g}"), "nearest_other_value": bound},
        message=f"{what} {verb} far {where} the rest; every other value {range_of(ordinary)}"
        + (f"; {support[1]}" if support else "" if warn else "; a long tail could reach that far"),
        advice=TOLERATE if warn else "keep; real extremes are part of the distribution",
    )  # fmt: skip


def _holds_more(whole: Tally, far: Tally, side: Side) -> bool:
    """Whether an open range would also take in placeholders or other values explained elsewhere."""
    return int(whole.counts[side * whole.x >= (side * far.x).min()].sum()) > far.n


def _support(subject: Subject, rows: np.ndarray, far: Tally, others: Others) -> tuple[str, str] | None:
    """Another column's word that these values are real."""
    if partner := others.goes_along(subject, rows):
        return partner, f"{partner} is extreme in the same {'row' if far.n == 1 else 'rows'}, so it is probably real"
    if len(far) >= 3 and (marker := others.explanation(subject, rows, precision=0.5)):
        return marker.condition.column, f"they are among the rows where {marker}"
    return None


def _infinities(subject: Subject) -> None:
    tally = subject.tally
    if tally.type == "number" and len(tally) and not np.isfinite(tally.x[[0, -1]]).all():
        infinite = tally.take(np.isinf(tally.x))
        values = infinite.x.tolist()
        subject.report(
            "extreme", "warning", "error", values, count=infinite.n,
            message=f"{listed([spell(value) for value in values])} {subject.fills(infinite.n, len(values))}; "
            "no measurement is infinite",
            advice=f"look for a division by zero or an overflow, treat these as missing, {FIX_THE_SOURCE}",
        )  # fmt: skip

"""Values further out than the column's own tail predicts, alone or as a cluster that masks itself."""

from __future__ import annotations

import math

import numpy as np

from amiss.cells import Cells
from amiss.checks import mixture
from amiss.checks.advice import FIX_THE_SOURCE, TOLERATE
from amiss.checks.impact import entries_of
from amiss.checks.others import Others
from amiss.checks.roles import COORDINATE_WORDS, name_words
from amiss.checks.shapes import is_round, is_years
from amiss.checks.subject import Subject, name_values
from amiss.findings import FEWEST_VALUES, LISTED
from amiss.stats.tails import SIDES, Gap, Side, gaps, measure_gap, without_pile
from amiss.tally import DAY, Mask, Tally, Value
from amiss.wording import listed, spell

# With no spread to measure against, only a difference of this many times stands out.
_SHEER_RATIO = 100


def find(subject: Subject, others: Others) -> None:
    _infinities(subject)
    dated = subject.role == "date" and subject.tally.type in ("date", "datetime")
    if not (subject.is_quantity or dated) or subject.rest.n < FEWEST_VALUES:
        return
    slipped = [case for found in subject.findings if found.kind == "unit-slip" for case in found.cells]
    rest = subject.rest.take(~entries_of(subject.rest, slipped)) if slipped else subject.rest
    core = without_pile(rest)
    for side in SIDES:
        tally, found = core, gaps(core, side)
        if len(core) < 4:
            tally, found = rest, _sheer_gap(rest, side)
        elif (end := rest.x[-1 if side > 0 else 0]) != 0 and end not in core.x[[0, -1]]:
            pile = measure_gap(rest, side, 1)  # the pile that was set aside may itself be the far value
            tally, found = (rest, [pile]) if pile.alarming else (tally, found)
        if side < 0 and subject.body.x[0] <= 0 < tally.x[0] and tally.type == "number":
            continue  # values near zero are no surprise where zero itself is real
        while found:
            gap = next((gap for gap in found if gap.alarming), min(found, key=lambda gap: gap.chance))
            if not _is_population(tally, gap) or not mixture.report_gap(subject, tally, gap, others):
                _report(subject, tally, gap, others)
                break
            found = [outer for outer in found if outer.size < gap.size]


def _is_population(tally: Tally, gap: Gap) -> bool:
    return gap.size >= 4 and tally.take(gap.outside).n >= max(8, 0.02 * tally.n)


def _sheer_gap(tally: Tally, side: Side) -> list[Gap]:
    """For a column of two or three values: one of quite another size than the rest, zeros aside."""
    if len(tally) < 2:
        return []
    gap = Gap(side, 1, chance=0.0)
    outer, rest = tally.take(gap.outside), tally.take(gap.inside)
    ratios = np.abs(outer.x[0] / rest.x[rest.x != 0])
    sheer = len(ratios) and (
        (ratios >= _SHEER_RATIO).all() or (0 not in tally.x and (ratios <= 1 / _SHEER_RATIO).all())
    )
    return [gap] if sheer and outer.n < tally.n / 3 else []


def _report(subject: Subject, tally: Tally, gap: Gap, others: Others) -> None:
    far, side = tally.take(gap.outside), gap.side
    inner = far.values[0 if side > 0 else -1]
    ordinary = subject.body.take(subject.body.values < inner if side > 0 else subject.body.values > inner)
    bound = ordinary.decode(ordinary.values[-1 if side > 0 else 0])
    values = [far.decode(value) for value in far.values[far.exact][::-side][:LISTED]]
    support = _support(subject, far.spans(others.honest_numbers(subject)), far, others) if gap.alarming else None
    warn = (
        gap.alarming
        and not support
        and not _is_plausible(subject, gap, abs(float(inner) - float(ordinary.x[-1 if side > 0 else 0])))
    )
    where = ("above" if side > 0 else "below") if tally.type == "number" else "after" if side > 0 else "before"
    cells = Cells(subject.name, above=bound) if side > 0 else Cells(subject.name, below=bound)
    if entries_of(subject.tally, [cells]).sum() > len(far):  # an open range would take in what is explained elsewhere
        cells = Cells(subject.name, between=far.ends)
    reason = f"; {support[1]}" if support else "" if warn else "; a long tail could reach that far"
    if (
        warn
        and len(far) == 1
        and far.n >= max(3, 3 * np.median(ordinary.counts[::-side][:5]))
        and _is_odd(far, ordinary)
    ):
        subject.report(
            "spike", "warning", "unclear", values, count=far.n, evidence={"nearest_other_value": bound},
            message=f"{spell(values[0])} {subject.fills(far.n)}, far {where} the next value, {spell(bound)}",
            advice="find out whether it is a code for missing or a top-code; until then, flag these rows",
        )  # fmt: skip
        return
    subject.report(
        "extreme", "warning" if warn else "note", "unclear" if warn else "genuine", values, count=far.n, cells=(cells,),
        related=(support[0],) if support else (),
        evidence={"chance": float(f"{gap.chance:.2g}"), "nearest_other_value": bound},
        message=f"{name_values(far, values)} {'lies' if len(far) == 1 else 'lie'} far {where} the rest; "
        f"the next value is {spell(bound)} and the median {spell(_median(ordinary))}{reason}",
        advice=TOLERATE if warn else "keep; real extremes are part of the distribution",
    )  # fmt: skip


def _is_plausible(subject: Subject, gap: Gap, width: float) -> bool:
    """Late entries and distant places come in clumps that no tail predicts, so only a gross gap counts."""
    if subject.role == "date":
        return width < 2 * 365 * (1 if subject.tally.type == "date" else DAY)
    return gap.leap < 8 and bool(name_words(subject.name) & COORDINATE_WORDS) and np.abs(subject.rest.x).max() <= 180


def _is_odd(far: Tally, ordinary: Tally) -> bool:
    """Whether honest rows would hardly share a value: unround, a remote year, a token 1 or the only negative."""
    value = float(far.x[0])
    token = value == 1 or value < 0 <= ordinary.x[0] or (value >= 1e5 and math.log10(value) % 1 == 0)
    return far.type == "number" and (token or not is_round(value) or is_years(ordinary))


def _median(tally: Tally) -> Value:
    return float(f"{tally.median:.6g}") if tally.type == "number" else tally.decode(tally.median)


def _support(subject: Subject, rows: Mask, far: Tally, others: Others) -> tuple[str, str] | None:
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

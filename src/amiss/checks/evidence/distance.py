"""How far some values lie from the rest of their column, and whether their rows bear that out."""

from __future__ import annotations

import math

import numpy as np

from amiss.checks.context import Context
from amiss.checks.evidence.markers import explanation
from amiss.checks.evidence.witnesses import LOCKSTEP, Witness, witnesses
from amiss.checks.subject import Subject
from amiss.stats.tails import Gap, outward
from amiss.tally import Floats, Mask, Tally

GAP = (
    "+unlikely +alarming +leap +times +log_bell +spreads +log_spreads +bell +sure_bell "
    "+few_and_tight +only_negative +farthest +upper_spreads "
    "-skewed -few_rows -few_and_wide -few_values -cluster -share"
)
SUPPORT = "+unmoved +residual -vouched -giant -explained"


def gap_clues(tally: Tally, gap: Gap) -> dict[str, float]:
    far, near, side = tally.take(gap.outside), tally.take(gap.inside), gap.side
    x = outward(tally, side)[0]
    body, first = Tally(x[: len(near)], near.counts[::side]), x[len(near)]
    spreads, skew, bell = _spreads(body, first)
    logged, log_bell = spreads, 0.0
    if min(near.x[0], far.x[0]) > 0 and len(near) > 1:
        logs = side * np.log(tally.x[::side])
        if np.ptp(logs[: len(near)]):
            logged, _, log_bell = _spreads(Tally(logs[: len(near)], body.counts), logs[len(near)])
    edge, inner = abs(near.x[::-side][0]), abs(far.x[::side][0])
    return {
        "unlikely": -math.log10(max(gap.chance, 1e-9)),
        "leap": math.log1p(min(gap.leap, 1e3)),
        "spreads": math.log1p(min(spreads, 1e4) / 5),
        # In logs any value near 0 is far, but few long tails reach many spreads upwards.
        "log_spreads": side > 0 and math.log(np.clip(logged / 4, 1, 250)),
        "bell": min(bell, math.log1p(max(2 * logged - 4, 0))),
        # A long tail can pass for a bell in a short sample, but not in hundreds of rows.
        "sure_bell": max(bell - 1.2, 0) * min(max(math.log(near.n / 100), 0), 2),
        "log_bell": log_bell,
        "alarming": gap.alarming,
        "times": min(abs(math.log10(inner) - math.log10(edge)), 4)
        if 0 < inner < math.inf and 0 < edge < math.inf
        else 0,
        "farthest": min(math.log(x[-1] / first), 7) if first > 0 else 0,
        "upper_spreads": _upper_spreads(near, far.x[::side][0]),
        "only_negative": side < 0 and far.x[-1] < 0 <= near.x[0],
        "skewed": math.log1p(max(skew, 0)),
        "few_rows": max(math.log(300 / near.n), 0),
        # A handful of widely spread values says little of how far the next may lie.
        "few_and_wide": max(math.log(60 / near.n), 0) * min(near.std / (abs(near.median) or math.inf), 1),
        "few_and_tight": (near.n < 30 and near.std < 0.2 * abs(near.median)) * math.log1p(min(max(logged - 10, 0), 20)),
        "few_values": max(math.log(12 / near.distinct), 0),
        "cluster": math.log(far.distinct),
        "share": math.log1p(100 * far.n / tally.n) * (far.n > 1),
    }


def _upper_spreads(near: Tally, value: float) -> float:
    """The distance in logs, by the spread of the upper half, which small junk and real zeros do not widen."""
    middle, high = near.quantile([0.5, 0.97])
    if not (0 < middle < high and value > 0):
        return 0
    spreads = 1.88 * abs(math.log(value) - math.log(middle)) / math.log(high / middle)
    return math.log(np.clip(spreads / 2 - 1, 1, 50))


def _spreads(body: Tally, value: float) -> tuple[float, float, float]:
    """A value's distance above a body in standard deviations, the body's skew, and that distance if it is a bell."""
    if not body.std:
        return math.inf, 0, 0
    scores, distance = (body.x - body.mean) / body.std, max((value - body.mean) / body.std, 0)
    skew = float(scores**3 @ body.counts) / body.n
    tidy = abs(skew) < 0.3 + 2 * math.sqrt(6 / body.n) and np.abs(scores).max() < math.sqrt(2 * math.log(body.n)) + 0.5
    # The fewer the rows, the further a heavy tail's first value can lie from what looks like a bell.
    return distance, skew, math.log1p(min(max(distance - 3 - 8 / body.n**0.5, 0), 100)) if tidy else 0


def support(
    context: Context, subject: Subject, far: Tally, side: int
) -> tuple[dict[str, float], dict[str, str], tuple[str, ...]]:
    """The other columns' word on some far values: clues, their clauses, and the column that speaks for them."""
    rows = far.spans(context.rows.numbers(subject.name))
    related = witnesses(context, subject, rows, side)
    least = 1 - max(0.02, 2 * far.n / subject.body.n, 2 / subject.body.n)
    extreme = [one for one in related if one.along > least]
    sharing = {one.column for one in extreme if _shares_the_fault(context, subject, one, rows)}
    voucher = next((one for one in extreme if one.column not in sharing), None)
    unmoved = max(related, key=lambda one: one.unmoved, default=None)
    marker = explanation(context, subject, rows, precision=0.5)
    clues = {
        "vouched": voucher.strength if voucher else 0,
        "unmoved": unmoved.unmoved if unmoved else 0,
        "explained": marker.fit if marker else 0,
    }
    clues |= _in_spreads(context, subject, [one for one in related if one.column not in sharing], rows)
    same = f"in the same {'row' if far.n == 1 else 'rows'}"
    reasons = {
        "vouched": f"{voucher and voucher.column} is extreme {same}",
        "unmoved": f"{unmoved and unmoved.column}, which goes with it, is ordinary {same}",
        "explained": f"they are among the rows where {marker}",
    }
    speaker = voucher or marker
    return clues, reasons, (speaker.column,) if speaker else ()


def _in_spreads(context: Context, subject: Subject, related: list[Witness], rows: Mask) -> dict[str, float]:
    """Ranks end at the largest value, so only distances can tell whether the witnesses go as far as it does."""
    if not related:
        return {}
    mine = _spreads_out(context, subject, rows)
    strengths = np.array([one.strength for one in related])
    theirs = np.array([
        math.copysign(_spreads_out(context, context.subjects[one.column], rows), one.along - 0.5) for one in related
    ])  # fmt: skip
    residuals = (mine - strengths * theirs) / np.sqrt(1.02 - strengths**2)
    return {
        "residual": strengths[0] * math.log(np.clip(residuals[:2].min() / 3, 1, 30)),
        "giant": float(np.clip((theirs - 2) * strengths, 0, 3).sum()),
    }


def _spreads_out(context: Context, subject: Subject, rows: Mask) -> float:
    """How far these rows lie from a column's median, on a scale that tames a long tail."""
    body, values = subject.body, context.rows.numbers(subject.name)[rows]
    marks = np.append(body.quantile([0.1, 0.5, 0.9]), np.median(values[body.spans(values)]))
    unit = np.abs(marks[:3]).max() / 10 or body.std
    low, middle, high, value = np.log(marks) if body.x[0] > 0 else np.arcsinh(marks / unit)
    return float(np.nan_to_num(abs(value - middle) / ((high - low) / 2.56 or 1), posinf=1e3))


def _shares_the_fault(context: Context, subject: Subject, witness: Witness, rows: Mask) -> bool:
    """Whether a column was worked out from these cells, as a total is, or is off by the same power of ten."""
    mine, theirs = (context.rows.numbers(name) for name in (subject.name, witness.column))

    def is_usual(figures: Floats) -> bool:
        low, high = np.nanquantile(figures[context.rows.studied], [0.01, 0.99])
        return bool(low <= np.nanmedian(figures[rows]) <= high)

    factor = abs(np.nanmedian(mine[rows]) / (subject.body.median or math.inf))
    if witness.strength > LOCKSTEP and not 0.15 < factor < 7:
        power = math.log10(factor) if 0 < factor < math.inf else 0.5
        if abs(power - round(power)) < 0.35 and np.ptp(subject.body.quantile([0.05, 0.95])) < 2 * abs(
            subject.body.median
        ):
            return True
    return witness.strength > 0.995 or is_usual(theirs - mine)

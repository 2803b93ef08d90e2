"""How ready a reader is to believe a far value, knowing what its column measures and what state its table is in."""

from __future__ import annotations

import math

from amiss.checks.context import Context
from amiss.checks.evidence import meaning
from amiss.checks.subject import Subject
from amiss.knowledge.quantities import Measure

NAMES = f"+implausible +bounded +modest -vast +seldom_nothing {meaning.CLUES}"
TABLE = "+untidy -wide_table"


def plausibility(context: Context, subject: Subject, value: float) -> tuple[dict[str, float], dict[str, str]]:
    """The clues, and the clauses that say so."""
    clues, reasons = meaning.meaning(subject, value)
    faulty = context.derived(_faulty_columns)
    count = len(faulty) - (subject.name in faulty and bool(clues.get("impossible")))
    clues |= {
        "untidy": math.log1p(count),
        "wide_table": max(math.log(len(context.subjects) / 25), 0),
    }
    reasons["untidy"] = "the table has other faults"
    if measure := subject.measure:
        above, traits = value > subject.body.median, measure.quantity.traits
        # A name does not lend a long tail to a column that shows none.
        skewed = bool(subject.body.quantile([0.97])[0] > 1.5 * subject.body.median)
        vast = skewed and ("vast" in traits or {"heavy", "count"} <= traits)
        implausible = 1 if clues["impossible"] else _towards_the_limit(measure, value, above)
        clues |= {
            "implausible": implausible,
            "possible": clues["possible"] and implausible < 0.5,
            "heavy_tailed": clues["heavy_tailed"] and skewed,
            "bounded": not measure.heavy_tailed,
            "modest": above and not vast,
            "vast": above and vast,
            "seldom_nothing": measure.zero != "ordinary" and 0 <= value < subject.body.median / 10,
        }
        seldom = f"{measure.noun} is seldom so {'high' if above else 'low'}"
        reasons |= {
            "implausible": reasons["impossible"] if clues["impossible"] else seldom,
            "vast": f"{measure.noun} can dwarf all the others",
        }
    return clues, reasons


def _towards_the_limit(measure: Measure, value: float, above: bool) -> float:
    """From 0 where the usual values end to 1 where the possible ones do."""
    if value == 0:
        return measure.zero == "never"
    unit = measure.unit
    typical = unit.bulk[above] if math.isfinite(unit.bulk[above]) else unit.typical[above]
    limit = measure.high if above else measure.low
    if limit in {typical, *measure.natural_bounds} or not all(0 < x < math.inf for x in (typical, limit, value)):
        return 0
    return max(math.log(value / typical) / math.log(limit / typical), 0)


def _faulty_columns(context: Context) -> set[str]:
    kinds = "placeholder", "unit-slip"
    faulty = {found.column for found in context.findings if found.level == "warning" and found.kind in kinds}
    for one in context.quantities:
        ends = one.rest.x[[0, -1]].tolist() if one.measure and len(one.rest) else []
        if any(meaning.meaning(one, end)[0]["impossible"] for end in ends):
            faulty.add(one.name)
    return faulty

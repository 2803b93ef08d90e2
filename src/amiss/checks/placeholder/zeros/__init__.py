"""Tell a 0 that means "not measured" from one that means "none"."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from amiss.checks import phrases
from amiss.checks.candidate import Candidate, Topic
from amiss.checks.context import Context
from amiss.checks.evidence.witnesses import faults_elsewhere, warns_of_placeholders
from amiss.checks.placeholder.zeros.column import Zeros, zeros_of
from amiss.checks.placeholder.zeros.company import company_of
from amiss.tally import Mask
from amiss.wording import figure, share, spell_all

TOPIC = Topic.of(
    "zero",
    gap="+start +lowest +fading +tight +spreads +varied +dip +valley -counting -few_rows -bounded",
    pile="+rare +piled +signed_pile +rare_and_apart -common",
    siblings="+coded_column +with_false_zeros +with_placeholders +faulty_table +worded_table +doubted_table "
    "-sparse_table",
    rows="+unmoved +unmoved_twin +with_blanks -moved -explained -clustered -sums_up",
    names="+never_zero +never_yet_piled +seldom_zero +label +position +null_island -often_zero -may_be_zero",
)


def propose(context: Context) -> Iterator[Candidate]:
    every = [zeros for zeros in map(zeros_of, context.subjects.values()) if zeros]
    sparse = {one for one in every if one.subject.is_quantity and one.share > 0.05 and one.doubt < 0.3}
    rows = {zeros: context.rows.holding(zeros.subject.name, zeros.values) for zeros in every if zeros.doubt >= 0.3}
    for zeros in every:
        clues = zeros.clues
        apart = clues["start"] > 0.04 and clues.get("hole", 0) > 1
        piled = clues["piled"] > 1 and len(zeros.others) >= 12 and not (clues["often_zero"] and zeros.share > 0.3)
        odd = clues.get("dip", 0) > 1.3 or clues.get("valley", 0) > 0.8 or clues.get("signed_pile", 0) > 1
        if apart or piled or odd or zeros.doubt or clues["coded_column"] or clues["seldom_zero"]:
            near = context.rows.neighbourhoods[zeros.subject.name]
            fellows = [(other, theirs) for other, theirs in rows.items() if other.subject.name in near]
            yield _candidate(context, zeros, fellows, (len(sparse) - (zeros in sparse)) / (len(context.quantities) + 2))


def _candidate(context: Context, zeros: Zeros, fellows: Sequence[tuple[Zeros, Mask]], sparse: float) -> Candidate:
    subject, others, count = zeros.subject, zeros.others, zeros.count
    clues = zeros.clues | {"sparse_table": sparse}
    clues["faulty_table"] = faults_elsewhere(context, subject)
    clues["worded_table"] = warns_of_placeholders(context)
    clues["doubted_table"] = math.log1p(sum(other.doubt**2 for other, _ in fellows if other is not zeros))
    company = company_of(context, zeros, fellows)
    clues, marker, pair = clues | company.clues, company.marker, company.pair

    measure, traits = subject.measure, subject.measure.quantity.traits if subject.measure else frozenset[str]()
    # A general name, such as "code" or "points", says less than the column's own.
    is_vague = "overrules" in traits or ("generic" in traits and not (clues["never_zero"] or clues["seldom_zero"]))
    noun = measure.noun if measure and not is_vague else subject.name
    reasons = company.reasons | {"never_zero": f"{noun} is never 0", "often_zero": f"{noun} can be 0"}
    finding = subject.finding(
        "placeholder", "error", zeros.values, count=count, related=company.related,
        message=f"{phrases.filling(zeros.values, count, subject.tally.rows)}; {_surroundings(zeros)}",
        advice=phrases.treat_as_missing(spell_all(zeros.values)),
        evidence={"nearest_other_value": others.decode(others.values[np.abs(others.x).argmin()])},
    )  # fmt: skip
    note, accounted = None, bool(marker and marker.fit > 0.75)
    if (accounted or pair) and zeros.share >= 0.05 and len(others) >= 8 and subject.role == "measure":
        note = subject.finding(
            "spike", "genuine", zeros.values, count=count, related=(marker.column,) if marker else pair,
            message=f"the zeros ({share(zeros.share)} of values) look real: {reasons['explained']}",
            advice="keep them; consider modelling whether there is an amount apart from how large it is",
        )  # fmt: skip
    return Candidate(
        finding=finding, topic=TOPIC, evidence=clues, reasons=reasons, question=f"Can {noun} be 0?",
        honest_reading=(accounted and not clues.get("years")) or _could_mean_none(zeros, clues), otherwise=note,
        declared=subject.settled and bool(clues["never_zero"]),
    )  # fmt: skip


def _surroundings(zeros: Zeros) -> str:
    others = zeros.others
    if zeros.clues.get("signed"):
        return f"nearby values are {zeros.clues['ratio']:,.0f} times rarer"
    if others.x[0] * others.x[-1] > 0:
        return phrases.lying(others)
    return f"half of the other values lie between {' and '.join(map(figure, others.quantile([0.25, 0.75])))}"


def _could_mean_none(zeros: Zeros, clues: dict[str, float]) -> bool:
    """Only a quantity that is never 0, or a few zeros far below a tight body, leave no honest reading."""
    if clues["null_island"]:
        return False
    measure = zeros.subject.measure
    if (measure and measure.zero == "ordinary") or clues.get("signed") or clues["logarithm"] or clues["sums_up"]:
        return True
    known = clues["never_zero"] or clues["position"] or clues["label"] or clues["years"]
    remote = clues["tight"] > 0.3 and clues["lowest"] > 0.45 and zeros.share < 0.15 and not clues["seldom_zero"]
    remote &= bool(zeros.others.counts.max() < 0.3 * zeros.others.n)  # below a standard amount, 0 is just none
    return not (known and clues["start"] > 0.1) and not remote

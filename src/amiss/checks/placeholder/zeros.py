"""Tell a 0 that means "not measured" from one that means "none"."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from amiss.checks import phrases
from amiss.checks.candidate import Candidate, Topic
from amiss.checks.context import Context
from amiss.checks.evidence.markers import Marker, markers
from amiss.checks.evidence.shapes import is_clock, is_years
from amiss.checks.evidence.witnesses import (
    LOCKSTEP,
    among_placeholders,
    equal_pair,
    faults_elsewhere,
    overlap,
    witnesses,
)
from amiss.checks.roles import is_coordinate, is_whole
from amiss.checks.subject import Subject
from amiss.immutable import immutable
from amiss.knowledge.names import name_words, named_as_label
from amiss.stats.piles import measure_piles
from amiss.tally import Mask, Tally, Value
from amiss.wording import share

TOPIC = Topic.of(
    "zero",
    gap="+start +lowest +hole +fading +tight +spreads +years +varied +dip -signed -counting -few_rows",
    pile="+rare +piled -common",
    siblings="+coded_column +with_false_zeros +with_placeholders +faulty_table +doubted_table "
    "-sparse_table -has_blanks",
    rows="+unmoved +unmoved_twin +with_blanks -moved -explained -clustered -sums_up",
    names="+never_zero +seldom_zero +label +position +null_island -often_zero -logarithm",
)
_LOG_WORDS = frozenset({"log", "ln"})  # there, 0 often stands for the logarithm of a real zero
_NOTHING = 1e-7  # as a share of the median: what some formats and projections make of a 0


@immutable(eq=False)
class _Zeros:
    """A column's zeros, its other values, and what those two alone can show."""

    subject: Subject
    values: list[Value]
    count: int
    others: Tally

    @property
    def share(self) -> float:
        return self.count / (self.count + self.others.n)

    @cached_property
    def clues(self) -> dict[str, float]:
        subject, others, zero = self.subject, self.others, self.subject.measure and self.subject.measure.zero
        clues: dict[str, float] = {
            "rare": max(-math.log(20 * self.share), 0),
            "common": max(self.share - 0.3, 0),
            "varied": math.log(min(len(others), 100)),
            "few_rows": max(math.log(50 / others.n), 0),
            "never_zero": zero == "never",
            "seldom_zero": zero == "rare",
            "often_zero": zero == "ordinary",
            "logarithm": bool(_LOG_WORDS & set(name_words(subject.name))),
            "label": named_as_label(subject.name) and abs(others.median) >= 100,
            "position": is_coordinate(subject.name, others),
            "coded_column": len(subject.body) < len(subject.tally) and len(others) == others.x[-1] == 2,
            "has_blanks": subject.tally.n < 0.99 * subject.tally.rows,
        }
        low, high = others.quantile([0.01, 0.99])
        crossing = (
            0 < np.searchsorted(others.x, 0) < len(others) and min((others.x < 0).sum(), (others.x > 0).sum()) >= 5
        )
        if low < 0 < high or crossing:
            entry = np.flatnonzero(subject.rest.x == self.values[0])
            ratio = measure_piles(subject.rest, entry)[0].ratio if len(others) > 3 else 1
            return clues | {"signed": 1, "piled": max(math.log(ratio), 0), "start": _off_centre(others)}
        sizes = others.take(others.x > 0) if high > 0 else Tally(-others.x[::-1], others.counts[::-1])
        return clues | _approach(sizes.take(sizes.x > 0), self.count) | {"years": is_years(others)}

    @property
    def doubt(self) -> float:
        """A rough measure, from 0 to 1, of how little these zeros can be trusted to vouch for others."""
        clues = self.clues
        named = clues["never_zero"] or clues["position"] or clues["label"]
        apart = 0 if clues["often_zero"] else min(clues["start"] * clues.get("hole", 0) / 1.5, 1)
        return max(named, 0.6 * clues["seldom_zero"], apart)


def _off_centre(others: Tally) -> float:
    first, third = others.quantile([0.25, 0.75])
    return min(abs(others.median) / (third - first or math.inf), 2) / 10


def _approach(sizes: Tally, zeros: int) -> dict[str, float]:
    """How positive values come down towards zero."""
    # A few stray small values are skipped: they are faults of their own, not a body reaching zero.
    skipped, window = sizes.n // 60, max(min(sizes.n // 4, 5), sizes.n // 20, 1)
    low, further = sizes.ranked([skipped, min(skipped + window, sizes.n - 1)])
    steps = np.diff(sizes.x[:12]) if len(sizes) > 1 else sizes.x
    step, first, second = float(steps.min()), sizes.counts[0], sizes.counts[:2][-1]
    counting = bool(sizes.x[0] <= 1.5 * np.median(steps[:7]) and low <= 10 * step)
    spread = float(np.ptp(sizes.quantile([0.05, 0.95]))) / sizes.median
    return {
        "start": 0 if counting and len(sizes) < 12 else float(low / sizes.median),
        "lowest": 0 if counting else float(sizes.x[0] / sizes.median),
        # The rows that would lie between 0 and the lowest others, if those went on as thickly.
        "hole": math.log1p(max(window * (low - step) / max(further - low, step), 0)),
        "tight": min(max(-math.log(spread or 1), 0), 3) * (len(sizes) >= 8),
        "spreads": math.log(min(max(sizes.mean / (sizes.std or math.inf) / 3, 1), 20)) * (len(sizes) >= 5),
        "counting": counting,
        # Amounts thin out towards 0 unless they are none at all; what runs down to 0 is thickest there.
        "fading": max(math.log(float(sizes.ranked(sizes.n // 20)) / sizes.median * 10), 0) * (len(sizes) >= 30),
        "piled": max(math.log(zeros / sizes.counts[:3].max()), 0) if len(sizes) >= 4 else 0,
        # Codes that start at 1 leave far fewer rows at 0 than a count's own slope would.
        "dip": max(math.log(first * min(first / second, 1) ** (1 if len(sizes) < 30 else 4) / (zeros + 1)), 0)
        if counting and is_whole(sizes)
        else 0,
    }


def propose(context: Context) -> Iterator[Candidate]:
    every = [zeros for zeros in map(_zeros_of, context.subjects.values()) if zeros]
    sparse = {one for one in every if one.subject.is_quantity and one.share > 0.05 and one.doubt < 0.3}
    rows = {zeros: context.rows.holding(zeros.subject.name, zeros.values) for zeros in every if zeros.doubt >= 0.3}
    for zeros in every:
        clues = zeros.clues
        apart = clues["start"] > 0.04 and clues.get("hole", 0) > 1
        piled = clues["piled"] > 1 and len(zeros.others) >= 12 and not (clues["often_zero"] and zeros.share > 0.2)
        if apart or piled or zeros.doubt or clues.get("dip", 0) > 2 or clues["coded_column"] or clues["seldom_zero"]:
            near = context.rows.neighbourhoods[zeros.subject.name]
            fellows = [(other, theirs) for other, theirs in rows.items() if other.subject.name in near]
            yield _candidate(context, zeros, fellows, (len(sparse) - (zeros in sparse)) / (len(context.quantities) + 2))


def _zeros_of(subject: Subject) -> _Zeros | None:
    tally = subject.rest
    if tally.type != "number" or subject.role in ("date", "identifier") or len(tally) < 3 or is_clock(tally):
        return None
    nothing = (tally.x == 0) & tally.exact
    if not nothing.any() and tally.values.dtype.kind == "f":
        nothing = (np.abs(tally.x) < _NOTHING * min(abs(tally.median), 1)) & (tally.counts > 1) & tally.exact
    if np.count_nonzero(nothing) != 1 or (others := tally.take(~nothing)).n < 4 or not others.median:
        return None
    return _Zeros(subject, tally.take(nothing).commonest(), tally.n - others.n, others)


@immutable
class _Company:
    """What the rest of their rows says of some zeros. A `marker` or an equal `pair` may account for them."""

    clues: dict[str, float]
    reasons: dict[str, str]
    related: tuple[str, ...]
    marker: Marker | None
    pair: tuple[str, ...]


def _company(context: Context, zeros: _Zeros, fellows: Sequence[tuple[_Zeros, Mask]]) -> _Company:
    subject, others, rows = zeros.subject, zeros.others, context.rows.holding(zeros.subject.name, zeros.values)
    related = [] if zeros.clues.get("signed") else witnesses(context, subject, rows, -1 if others.median > 0 else 1)
    twins = {one.column for one in related if one.strength > LOCKSTEP}
    shared = {other.subject.name: overlap(rows, theirs) * other.doubt for other, theirs in fellows}
    shared = {name: part for name, part in shared.items() if part and name != subject.name}
    related = [one for one in related if one.column not in shared]
    found = [one for one in markers(context, subject, rows) if one.column not in shared]
    marker, blank = (next((one for one in found if one.missing == missing), None) for missing in (False, True))
    pair = equal_pair(context, subject, rows) if zeros.share > 0.02 else None
    unmoved = max(related, key=lambda one: one.unmoved, default=None)
    fellow = max(shared.keys() - twins, key=lambda name: (shared[name], name), default="")
    placeheld, coded, in_common = among_placeholders(context, subject, rows)
    by_category = marker and len(context.subjects[marker.column].body) <= 12
    clues = {
        "with_placeholders": placeheld,
        "with_false_zeros": shared.get(fellow, 0),
        "unmoved": unmoved.unmoved if unmoved else 0,
        "null_island": zeros.clues["position"]
        and any(other.clues["position"] for other, _ in fellows if shared.get(other.subject.name, 0) > 0.8),
        "unmoved_twin": bool(unmoved and unmoved.unmoved > 0.8),
        "moved": max((one.moved for one in related), default=0),
        "explained" if by_category else "clustered": marker.fit if marker else 0,
        "with_blanks": blank.fit if blank else 0,
        "sums_up": bool(pair),
    }

    together = sum(int((rows & theirs).sum()) for other, theirs in fellows if other.subject.name == fellow)
    real = f"they are the rows where {marker}" if marker else f"in those rows {' equals '.join(pair or ())}"
    reasons = {
        "with_false_zeros": f"{fellow} is 0 too in {_of_them(together, rows)}",
        "with_placeholders": f"{coded} holds a placeholder in {_of_them(in_common, rows)}",
        "with_blanks": f"they are the rows where {blank}",
        "explained": real,
        "clustered": real,
        "sums_up": real,
    } | dict.fromkeys(
        ["unmoved", "unmoved_twin"], f"in those rows the usual link with {unmoved and unmoved.column} is broken"
    )
    witnessing = [fellow, coded * bool(placeheld), unmoved.column if clues["unmoved"] > 0.3 and unmoved else ""]
    return _Company(clues, reasons, tuple(dict.fromkeys(filter(None, witnessing))), marker, pair or ())


def _candidate(context: Context, zeros: _Zeros, fellows: Sequence[tuple[_Zeros, Mask]], sparse: float) -> Candidate:
    subject, others, count = zeros.subject, zeros.others, zeros.count
    clues = zeros.clues | {"sparse_table": sparse}
    clues["faulty_table"] = faults_elsewhere(context, subject)
    clues["doubted_table"] = math.log1p(sum(other.doubt**2 for other, _ in fellows if other is not zeros))
    company = _company(context, zeros, fellows)
    clues, marker, pair = clues | company.clues, company.marker, company.pair

    noun = subject.measure.noun if subject.measure else subject.name
    reasons = company.reasons | {"never_zero": f"{noun} is never 0", "often_zero": f"{noun} can be 0"}
    where = (
        f"nearby values are {math.exp(clues['piled']):,.0f} times rarer"
        if clues.get("signed")
        else phrases.lying(others)
    )
    finding = subject.finding(
        "placeholder", "error", zeros.values, count=count, related=company.related,
        message=f"{phrases.filling(zeros.values, count, subject.tally.rows)}; {where}",
        advice=phrases.treat_as_missing(phrases.named(zeros.values)),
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


def _of_them(count: int, rows: Mask) -> str:
    return "the same rows" if count == rows.sum() else f"{share(count / max(rows.sum(), 1))} of those rows"


def _could_mean_none(zeros: _Zeros, clues: dict[str, float]) -> bool:
    """Only a quantity that is never 0, or a few zeros far below a tight body, leave no honest reading."""
    if clues["null_island"]:
        return False
    if clues.get("signed") or clues["often_zero"] or clues["logarithm"] or clues["sums_up"]:
        return True
    known = clues["never_zero"] or clues["position"] or clues["label"] or clues["years"]
    remote = clues["tight"] > 0.3 and clues["lowest"] > 0.45 and zeros.share < 0.15 and not clues["seldom_zero"]
    remote &= bool(zeros.others.counts.max() < 0.3 * zeros.others.n)  # below a standard amount, 0 is just none
    return not (known and clues["start"] > 0.1) and not remote

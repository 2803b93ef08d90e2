"""Piles at a limit: top-coding, a sensor's range, a minimum charge, a detection limit."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from amiss.checks import phrases
from amiss.checks.candidate import Candidate, Topic
from amiss.checks.context import Context
from amiss.checks.evidence.markers import markers
from amiss.checks.evidence.odd_piles import piles_of
from amiss.checks.evidence.repeats import size_clues
from amiss.checks.evidence.shapes import Shape, decimals, is_round, is_years, shape_of, usual_step
from amiss.checks.evidence.witnesses import copies, faults_elsewhere
from amiss.checks.kind import Kind, over_amounts_and_dates
from amiss.checks.roles import is_coordinate, is_whole
from amiss.checks.subject import Subject
from amiss.knowledge.missing_words import sense_of
from amiss.knowledge.names import name_words, named_as_label
from amiss.stats.piles import Pile, measure_piles
from amiss.stats.tails import SIDES, Side, measure_gap
from amiss.tally import Floats, Ints, Tally
from amiss.wording import counted, spell

_PILE = "+excess +stark +rows +rare_ties -lumps -other_piles -favour -few_values -strays -grouped"
_ROWS = "+flagged -copies -explained"
TOPICS = {
    1: Topic.of(
        "ceiling",
        pile=_PILE,
        tail="+rise +rise_sure +falling +rebound +open_count -crowded -detached",
        shape="+round -whole -period -scale -full_marks -usual_value",
        siblings="+faulty_table -fellow_scales",
        rows=_ROWS,
        names="+top_code +named_band -natural_bound",
    ),
    -1: Topic.of(
        "floor",
        pile=f"{_PILE} +ratio +share +commonest",
        tail="+rise +rebound +half_limit -crowded -detached",
        shape="+round +nines +odd_precision -least_ratio -calendar -scale -full_marks",
        siblings="+faulty_table",
        rows=_ROWS,
        names="-natural_bound",
    ),
}
_HONEST_ENDS = "whole least_ratio period calendar full_marks usual_value fellow_scales natural_bound customary".split()
_PERIODS = (12, 24, 30, 31, 52, 60, 168, 255, 360, 365, 366, 600, 1440, 3600)  # all of a period, a byte or a circle
_CENSOR_WORDS = frozenset("cen cens censor censored lod loq bdl nd detect detected nondetect qualifier remark".split())


def _propose(context: Context) -> Iterator[Candidate]:
    numeric = (one.rest for one in context.subjects.values() if one.rest.type == "number" and len(one.rest))
    ranges = Counter(tally.ends for tally in numeric)
    for subject in context.subjects.values():
        yield from _worded_limits(subject)
        tally = subject.rest
        graded = subject.role == "category" and tally.type == "number" and not named_as_label(subject.name)
        if len(tally) < 5 or not (subject.is_quantity or graded or tally.type in ("date", "datetime")):
            continue
        if tally.type == "number" and (is_coordinate(subject.name, tally) or subject.passes_north):
            continue
        if tally.type == "number" and (limits := _flagged_limits(context, subject)):
            yield limits
        for side in SIDES:
            if (entry := _last_pile(subject, side)) is not None and not (side > 0 and _ends_by_nature(subject)):
                fellows = ranges[tally.ends] - 1 if len(tally) <= 30 or tally.x[-1] <= 10 else 0
                yield _candidate(context, subject, entry, side, fellows)


def _ends_by_nature(subject: Subject) -> bool:
    """Whether years end at the present, or a score at full marks: unlike a count, that does not thin out first."""
    tally = subject.rest
    if subject.measure and tally.x[-1] in subject.measure.top_codes:
        return False
    if tally.type == "number" and is_years(tally) and tally.x[-1] - tally.x[-2] <= 4:
        return True
    stepped = tally.type == "number" and len(tally) <= 21 and tally.x[0] <= 3 and (np.diff(tally.x) == 1).all()
    return bool(stepped and tally.x[-1] in (5, 10, 15, 20) and tally.counts[:3].sum() < 1.4 * tally.counts[-4:-1].sum())


def _last_pile(subject: Subject, side: Side) -> int | None:
    """The entry that could be a limit. A few rows may have got past it, and zeros may lie below a minimum charge."""
    tally = subject.rest
    order = np.arange(len(tally))[::-side][: min(max(len(tally) - 8, 1), 40)]
    if side < 0 and tally.x[0] == 0:
        order = order[1:] if tally.counts[0] > 2.5 * tally.counts[1] else order[:0]
    counts = tally.counts[order]
    before = np.cumsum(counts) - counts
    if not len(possible := np.flatnonzero((before * 12 <= counts) & tally.exact[order])):
        return None
    entry = int(order[possible[-1]])
    count, inner = tally.counts[entry], tally.counts[entry - side :: -side][:3]
    first_of_a_count = side < 0 and tally.x[entry] == 1 and is_whole(tally)
    if count < max(4, 1.5 * tally.ceiling) or tally.x[entry] == 0 or first_of_a_count:
        return None
    if before[possible[-1]]:
        return entry if count > 3 * inner.max() else None
    customary = subject.measure is not None and tally.x[entry] in subject.measure.top_codes
    expected = _trend(inner)
    rises = count > min(inner[0] + math.sqrt(inner[0]), expected + 3 * math.sqrt(expected))
    return entry if customary or rises or (side > 0 and _is_banded(tally) and count > 0.7 * inner[0]) else None


def _is_banded(tally: Tally) -> bool:
    """Whether many rows share a few amounts that lie ever further apart, as the middles of income bands do."""
    if tally.type != "number" or not 6 <= len(tally) <= 30 or tally.n < 10 * len(tally):
        return False
    steps = np.diff(tally.x)
    uneven = tally.counts.std() > 0.25 * tally.counts.mean()  # a trial's doses are given equally often
    return bool(uneven and tally.counts[-4:].min() > 1 and steps[-1] >= max(steps.max(), 1.4 * np.median(steps)))


def _candidate(context: Context, subject: Subject, entry: int, side: Side, fellows: int) -> Candidate:
    tally, value, measure = subject.rest, subject.value(entry), subject.measure
    within, number = tally.take(slice(entry + 1) if side > 0 else slice(entry, None)), float(tally.x[entry])
    measured = measure_piles(within, np.array([entry if side > 0 else 0]))[0]
    pile, strays = Pile(entry, measured.count, measured.expected, measured.z, measured.favour), tally.n - within.n
    strays -= int(tally.counts[0]) if side < 0 and tally.x[0] == 0 else 0
    clues = size_clues(tally, pile, piles_of(context, subject)) | _tail_clues(within, side)
    clues |= {"strays": math.log1p(30 * strays / pile.count), "fellow_scales": math.log1p(max(fellows, 0))}
    clues |= _shape_clues(subject, within, number, side) if tally.type == "number" else {"calendar": 1}
    if tally.type != "number":  # the first of a month is also where an extract starts
        clues["whole"] = str(value)[8:10] == "01"
    clues["full_marks"] = bool(clues.get("scale")) and clues["falling"] < 0.7
    clues["top_code"] = clues.get("top_code", 0) * min(clues["rise_sure"], 1.5)
    clues["usual_value"] = tally.median == number and clues.get("round", 0) and not clues["top_code"]
    if side > 0 and _is_banded(within):  # then neither the few values nor the last wide step say anything
        clues |= {"named_band": bool(measure and measure.top_codes), "few_values": 0, "detached": 0}
    elif clues["open_count"]:
        clues["few_values"] = 0
    # Most piles at an end are honest, and show why. One that towers and shows no reason is another matter.
    if len(within) >= 15 and not any(clues.get(name) for name in _HONEST_ENDS) and not clues["first_step"]:
        over_all_near = math.log(max(pile.count / within.counts_per_value[::-side][1:15].max(), 1))
        clues["stark"] = min(clues["rise"], clues["rise_sure"], 2 * over_all_near, 2)
    clues["faulty_table"] = faults_elsewhere(context, subject)
    rows = context.rows.holding(subject.name, [value])
    marker = next(iter(markers(context, subject, rows)), None) if pile.ratio > 1.5 else None
    if marker:
        clues["flagged" if len(context.subjects[marker.column].body) == 2 else "explained"] = marker.fit**3
    clues["copies"] = copies(context, subject, rows) if pile.ratio > 1.5 else 0

    end = ("latest", "earliest") if tally.type != "number" else ("largest", "smallest")
    place = f"{end[side < 0]} value" + " above 0" * bool(side < 0 and subject.body.x[0] == 0)
    place += f" but for {counted(strays, 'row')}" * (strays > 0)
    limit, beyond = ("ceiling", "or more") if side > 0 else ("floor", "or less")
    before = int(within.counts[::-side][1])
    beside = pile.usual if pile.ratio >= 2 else f"the value before it has {counted(before, 'row')}"
    finding = subject.finding(
        "cap", "unclear", [value], count=pile.count,
        related=(marker.column,) if clues.get("flagged", 0) > 0.7 and marker else (),
        message=f"{phrases.filling([value], pile.count, subject.tally.rows)} and is the {place}, which looks like a "
        f"{limit}; {beside}",
        advice=f'read {spell(value)} as "{spell(value)} {beyond}": keep and flag these rows, and prefer the median or '
        "a model for censored values, since the mean is biased",
        evidence=pile.evidence(),
    )  # fmt: skip
    reasons = {
        "flagged": f"they are the rows where {marker}",
        "top_code": f"{measure and measure.noun} is often cut off there",
        "natural_bound": f"{measure and measure.noun} ends there by nature",
        "half_limit": "it stands apart as a stand-in for readings under a detection limit does",
    }
    question = f'Is {spell(value)} an exact {subject.name}, rather than "{spell(value)} {beyond}"?'
    return Candidate(finding=finding, topic=TOPICS[side], evidence=clues, reasons=reasons, question=question)


def _trend(before: Floats | Ints) -> float:
    """The count that should follow these three, which are given from the outside in."""
    if before[0] < before[1] < before[2] and before[2] >= 10 + 2 * before[0]:
        return float(before[0] * math.sqrt(before[0] / before[2]))
    return float(before[0] * min(before[0] / before[1], 1) if before.min() >= 10 else before.mean())


def _tail_clues(tally: Tally, side: Side) -> dict[str, float]:
    """How the counts run up to the last one."""
    x, counts = tally.x[::-side], tally.counts_per_value[::-side]
    count, before, step = counts[0], counts[1:4], usual_step(x[1:9])
    trend = _trend(before)
    hole = abs(x[0] - x[1]) / step
    # Rows in the last fifth of the range, the pile aside, over their share if all were spread evenly.
    near = np.abs(x[1:] - x[0]) <= max(abs(x[0] - float(tally.quantile(0.5 - 0.48 * side))) / 5, abs(x[1] - x[0]))
    density = tally.counts[::-side][1:][near].sum() / (tally.n - count) / max(0.2, 1 / len(near))
    rise, falling = math.log(max(count / trend, 1)), max(-math.log(density), 0)
    return {
        "rise": rise,
        "rebound": min(rise, falling),
        # A count that has thinned for three steps and then holds up has gathered in the rest of its tail.
        "open_count": rise * (side > 0 and hole == step == 1 and x[-1] <= 1 and bool((np.diff(before) > 0).all())),
        "crowded": math.log(max(density, 1)),
        "rise_sure": math.log1p(max(2 * (math.sqrt(count) - math.sqrt(max(trend, before[0]))), 0)),
        "falling": min(falling, 5),
        # Laboratories write the limit over 2 or over its square root.
        "half_limit": side < 0 and hole > 1.9 and len(tally) >= 30 and 1.3 < x[1] / x[0] < 2.1,
        # Counts and waiting times are commonest at their first step.
        "first_step": side < 0 and 0 < x[0] <= 2.01 * step,
        "detached": math.log1p(min(measure_gap(tally, side, 1).leap, 20)) if hole > 2 else 0,
    }


def _shape_clues(subject: Subject, tally: Tally, number: float, side: Side) -> dict[str, float]:
    measure, lowest, places = subject.measure, float(subject.body.x[0]), decimals(tally.x[::-side][:20])
    stepped = len(tally) <= 21 and lowest <= 3 and bool((np.diff(tally.x) == 1).all())
    return {
        "round": is_round(number) and (number % 5 == 0 or places[1:].any()),
        "nines": shape_of(number) >= Shape.SHORT or (abs(number) > 10 and round(abs(number)) % 10 == 9),
        "odd_precision": places[0] > places[1:].max(),
        "whole": any(abs(abs(number) / whole - 1) < 1e-3 for whole in (1, 100)) and lowest >= -1.001 * abs(number),
        "least_ratio": number == 1 and tally.median < 5,  # a multiplier, or the mean of counts that start at 1
        "period": side > 0 and number in _PERIODS and (lowest <= max(number / 30, 1) or tally.median == number),
        # Full marks, or the top of an averaged rating.
        "scale": (stepped and (side < 0 or number in (5, 7, 10, 15, 20)))
        or (number in (4, 5, 6, 7, 10) and lowest >= 0 and not stepped and side > 0),
        "top_code": bool(measure and number in measure.top_codes),
        "natural_bound": bool(measure and number in measure.natural_bounds - measure.top_codes)
        or f"{number:g}" in re.findall(r"\d\d+", subject.name),
        "customary": bool(measure and number in measure.customary),
    }


def _worded_limits(subject: Subject) -> Iterator[Candidate]:
    """Words such as "<0.01" say themselves that they are limits, unless they are answers on a short scale."""
    tally = subject.tally
    limits = {word: count for word, count in tally.words.items() if sense_of(word) == "limit"}
    if values := sorted(limits, key=lambda word: (-limits[word], word)):
        opening, scale = (
            phrases.filling(values, sum(limits.values()), tally.rows),
            tally.distinct < 12 and is_whole(tally),
        )
        yield Candidate(
            finding=subject.finding(
                "cap", "genuine", values, count=sum(limits.values()),
                level="note" if scale or len(tally.words) > 10 + 2 * len(limits) else "warning",
                message=f"{opening}; the true amounts lie beyond a limit of detection or reporting",
                advice="keep these rows as censored values; blanking them biases every summary",
            )
        )  # fmt: skip


def _flagged_limits(context: Context, subject: Subject) -> Candidate | None:
    """A flag that is named as one of censoring, and whose rows sit on a few low values, declares each limit in use."""
    tally, own = subject.rest, set(name_words(subject.name))
    for name, stem in context.derived(_censoring_flags).items():
        numbers, levels = context.rows.numbers(subject.name), context.rows.entries(name)
        for level in range(2) if not stem or stem & own else ():
            marked, unmarked = Tally.of(numbers[levels == level]), Tally.of(numbers[levels != level])
            if min(marked.n, unmarked.n) < 5 or 2 * len(marked) >= len(unmarked) or marked.median >= unmarked.median:
                continue
            common = marked.take((marked.counts >= max(4, 0.05 * marked.n)) & (marked.x > 0))
            if common.n > 0.8 * marked.n and (limits := tally.take(np.isin(tally.x, common.x))).n:
                values = limits.commonest()
                finding = subject.finding(
                    "cap", "genuine", values, level="warning", count=limits.n, related=(name,),
                    message=f"{phrases.filling(values, limits.n, subject.tally.rows)}; {name} marks most of those "
                    "rows, so they look like detection limits",
                    advice=f"treat the rows that {name} marks as censored: their true values are lower",
                )  # fmt: skip
                return Candidate(finding=finding)
    return None


def _censoring_flags(context: Context) -> dict[str, set[str]]:
    """Each flag whose name speaks of censoring, with the other words of its name."""
    words = {name: set(name_words(name)) for name, subject in context.subjects.items() if subject.role == "flag"}
    return {name: own - _CENSOR_WORDS for name, own in words.items() if own & _CENSOR_WORDS}


KIND = Kind(
    name="cap",
    finds="piles at a limit",
    propose={"limits": _propose},
    scope=over_amounts_and_dates,
    headline="Values pile up at a limit: {what}",
    hides=True,
    replaces=frozenset({"spike"}),
    quick_to_answer=True,
    urgency=1,
)

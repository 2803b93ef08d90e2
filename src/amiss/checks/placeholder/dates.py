"""Default dates at the ends of a column: 1900-01-01 and 9999-12-31, but also any that a system chose for itself."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from amiss.checks import phrases
from amiss.checks.candidate import Candidate, Topic
from amiss.checks.context import Context
from amiss.checks.evidence.calendar import days_of, is_epoch, is_year_end
from amiss.checks.subject import Subject
from amiss.stats.piles import measure_piles
from amiss.stats.tails import SIDES, Gap, Side, measure_gap
from amiss.tally import Tally, Value
from amiss.wording import spell_all

TOPIC = Topic.of("date", shape="+epoch +year_end", gap="+years +leap +unlikely", pile="+rows +ratio")
_DEEPEST = 3


def propose(context: Context) -> Iterator[Candidate]:
    for subject in context.subjects.values():
        if subject.tally.type in ("date", "datetime") or (subject.role == "date" and subject.tally.type == "number"):
            for side in SIDES[: len(subject.rest)]:
                tally = subject.rest
                for _ in range(_DEEPEST):
                    if len(tally) and (candidate := _outermost(subject, tally, side)):
                        yield candidate
                        tally = tally.take(Gap(side, 1).inside)
            yield from _inner_epochs(subject)


def _inner_epochs(subject: Subject) -> Iterator[Candidate]:
    """Real dates may lie on both sides of an epoch. It must come out before it passes for one more 1st of a month."""
    tally = subject.rest
    if len(tally) < 20 or tally.counts.max() < 5:
        return
    days, commonest = days_of(tally), np.argsort(-tally.counts, kind="stable")[:3]
    rivals = (tally.counts[one] for one in commonest if is_year_end(days[one]) and not is_epoch(days[one]))
    needed = 4 * max(rivals, default=1)  # where only years were known, every 1 January is common
    for entry in commonest.tolist():
        if 0 < entry < len(tally) - 1 and is_epoch(days[entry]) and tally.counts[entry] > needed:
            pile, values = measure_piles(tally, np.array([entry]))[0], [subject.value(entry)]
            clues = {"epoch": 1, "rows": math.log(pile.count), "ratio": math.log(max(pile.ratio, 1))}
            if pile.ratio > 4:  # in a panel, every day is common
                yield _candidate(subject, values, pile.count, pile.usual, clues, honest_reading=True)


def _outermost(subject: Subject, tally: Tally, side: Side) -> Candidate | None:
    end, others, days = tally.take(Gap(side, 1).outside), tally.take(Gap(side, 1).inside), days_of(tally)[::-side]
    day, inner = days[0], days[1:][~np.isnan(days[1:])]
    clues: dict[str, float] = {"epoch": is_epoch(day), "year_end": is_year_end(day), "rows": math.log(end.n)}
    if np.isnan(day):  # 0 or 99999999 among numbers such as 20240131
        if len(set(str(end.values[0]).removesuffix(".0"))) > 1:
            return None
        years = math.inf
    elif len(inner):
        years = abs(day - inner[0]) / 365
        if years <= 1 and not clues["epoch"]:  # the usual end of a column, which need not be measured
            return None
        dated = Tally(days[~np.isnan(days)][::-side], tally.counts[::-side][~np.isnan(days)][::-side])
        gap = measure_gap(dated if tally.type == "number" else tally, side, 1)
        ratio = measure_piles(tally, np.array([len(tally) - 1 if side > 0 else 0]))[0].ratio if len(tally) > 3 else 1
        clues |= {"leap": math.log1p(min(gap.leap, 100)), "unlikely": -math.log10(max(gap.chance, 1e-9))}
        clues["ratio"] = math.log(max(ratio, 1))
        chosen = clues["epoch"] or clues["year_end"]
        if not (years > 1 and (chosen or (end.n >= 3 and ratio > 2))) and not (clues["epoch"] and ratio > 5):
            return None
    elif clues["epoch"] and len(subject.rest) == 1:
        years = max(abs(day - 15_000) / 365 - 40, 0)  # from the decades in which most records are made
    else:
        return None
    beside = phrases.lying(others, "date") if len(others) else "the column holds nothing else"
    return _candidate(
        subject, end.commonest(), end.n, beside, clues | {"years": math.log1p(min(years, 100))},
        honest_reading=years < (5 if clues["epoch"] else 25 if clues["year_end"] else math.inf),
    )  # fmt: skip


def _candidate(
    subject: Subject, values: Sequence[Value], count: int, beside: str, clues: dict[str, float], *, honest_reading: bool
) -> Candidate:
    finding = subject.finding(
        "placeholder", "error", values, count=count, advice=phrases.treat_as_missing(spell_all(values)),
        message=f"{phrases.filling(values, count, subject.tally.rows)}; {beside}",
    )  # fmt: skip
    return Candidate(
        finding=finding, topic=TOPIC, evidence=clues, honest_reading=honest_reading,
        reasons={"epoch": "that is the first or last day of a computer's calendar"},
        question=phrases.is_it_real(values, subject.name),
    )  # fmt: skip

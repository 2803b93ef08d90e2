"""Defaults among labels: customer 0, test@example.com, or the postcode that staff type when they have none."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

import numpy as np

from amiss.cells import Condition
from amiss.checks import phrases
from amiss.checks.candidate import Candidate, Topic
from amiss.checks.context import Context
from amiss.checks.evidence.witnesses import copies
from amiss.checks.roles import is_whole
from amiss.checks.subject import Subject
from amiss.immutable import immutable
from amiss.knowledge.names import name_words
from amiss.tally import Ints, Mask
from amiss.wording import counted, spell

TOPIC = Topic.of("label", pile="+dominance +unique +rows", shape="+made_up", rows="+scattered +at_home -copies")
_POSTCODE = re.compile(r"[A-Z]{0,3}\d{4,6}(-\d{3,4}| ?[A-Z]{2})?|[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z][A-Z\d]")
_POSTCODE_WORDS = frozenset("zip zipcode postcode postal plz pincode".split())
_MADE_UP = re.compile(
    r"(?i)\W*(\w)(\W*\1)*\W*|[xz9\W]+|"
    r"0?123456?7?8?9?0?|.*\b(test|example|dummy|none|no|noemail|default)\b.*"
)


@immutable
class _Spread:
    """How a code's rows fall among the places of another column, to which each other code keeps."""

    places: Subject
    rows: Ints
    scattered: float
    at_home: float
    home: int | None


def propose(context: Context) -> Iterator[Candidate]:
    for subject in context.subjects.values():
        tally = subject.rest
        if subject.role not in ("identifier", "category", "measure") or len(tally) < 12:
            continue
        counts = np.where(tally.exact, tally.counts, 1)
        top = int(counts.argmax())
        count, runner_up = int(counts[top]), int(np.delete(counts, top).max(initial=max(tally.ceiling, 1)))
        if count >= 8 and (candidate := _candidate(context, subject, top, count / runner_up)):
            yield candidate


def _candidate(context: Context, subject: Subject, top: int, dominance: float) -> Candidate | None:
    tally, value = subject.rest, subject.value(top)
    count, text = int(tally.counts[top]), spell(value).strip('"')
    unique = tally.distinct / max(tally.n - count, 1)
    postal = bool(_POSTCODE_WORDS & set(name_words(subject.name)) or _POSTCODE.fullmatch(text))
    postal = postal and (tally.type == "text" or (is_whole(tally) and tally.median >= 1000))
    spread = _spread(context, subject, top) if postal and tally.folded is None else None
    made_up = len(text) <= 200 and bool(_MADE_UP.fullmatch(text))
    if not spread and (subject.role == "measure" or dominance < 5 or tally.distinct < 50 or unique + made_up < 0.5):
        return None
    clues = {
        "dominance": math.log(max(dominance, 1)),
        "unique": min(unique, 1) ** 4,
        "rows": math.log(count),
        "made_up": made_up,
        "copies": unique < 0.95 and copies(context, subject, context.rows.holding(subject.name, [value])),
    }
    opening, advice = phrases.filling([value], count, subject.tally.rows), phrases.FLAG_ONLY
    message, where, evidence = f"{opening}, though most other values occur once", tuple[Condition, ...](), {}
    if spread:
        other, reached = spread.places, int((spread.rows > 0).sum())
        clues |= {"scattered": spread.scattered, "at_home": spread.at_home}
        message = f"{opening}, across {counted(reached, 'value')} of {other.name}; each other code keeps to one"
        evidence = {"rows_with_value": count}
        if spread.home is not None:
            place = other.tally.decode(other.tally.values[spread.home])
            where = (Condition(other.name, (place, None), negate=True),)
            count = round(count * (1 - spread.rows[spread.home] / spread.rows.sum()))
            advice = f"treat {spell(value)} as missing unless {other.name} is {spell(place)}, {phrases.FIX_THE_SOURCE}"
    finding = subject.finding(
        "placeholder", "error", [value], count=count, where=where, related=(spread.places.name,) if spread else (),
        message=f"{message}, so it looks like a default", advice=advice, evidence=evidence,
    )  # fmt: skip
    question = phrases.is_it_ever_real(value, subject.name, where)
    return Candidate(finding=finding, topic=TOPIC, evidence=clues, question=question, honest_reading=not where)


def _spread(context: Context, subject: Subject, top: int) -> _Spread | None:
    codes, rows = context.rows.entries(subject.name), context.rows.holding(subject.name, [subject.value(top)])
    for other in map(context.subjects.__getitem__, context.rows.neighbourhoods[subject.name]):
        if other.role == "category" and other is not subject and 3 <= len(other.tally) <= len(subject.rest):
            places = context.rows.entries(other.name)
            usable = (codes < len(subject.tally)) & (places < len(other.tally))
            if spread := _spread_over(other, codes[usable], places[usable], rows[usable]):
                return spread
    return None


def _spread_over(other: Subject, codes: Ints, places: Ints, rows: Mask) -> _Spread | None:
    size = len(other.tally)
    pairs, counts = np.unique(codes[~rows] * size + places[~rows], return_counts=True)
    mine, everyone = np.bincount(places[rows], minlength=size), np.bincount(places, minlength=size)
    if not len(pairs) or (away := int(mine.sum() - mine.max())) < 5:
        return None
    starts = np.flatnonzero(np.diff(pairs // size, prepend=-1))
    repeated, at_home = counts.sum() - len(starts), np.maximum.reduceat(counts, starts).sum() - len(starts)
    if repeated < 20 or at_home < 0.8 * repeated or everyone.max() > 0.7 * len(places):
        return None
    reach = float((1 - (1 - everyone / len(places)) ** away).sum())  # places that so many random rows would touch
    expected = everyone * mine.sum() / len(places)
    excess = (mine - expected) / np.sqrt(expected + 1)
    # Only if the code's real home stands out can its honest rows be spared.
    home = int(excess.argmax()) if excess.max() > 3 else None
    scattered = min(((mine > 0).sum() - 1) / reach, 1) * away / mine.sum()
    return _Spread(other, mine, float(scattered), float(at_home / repeated) ** 4, home)

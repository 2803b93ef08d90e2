"""From candidates to findings. Every cut on confidence is here."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from amiss.checks.candidate import Candidate
from amiss.checks.judge import Judge, Judgement
from amiss.checks.kind import Kind
from amiss.engines import matches
from amiss.findings import Finding

BLANK = 0.98  # and no honest reading is left
WARN = 0.6
ASK = 0.2
# A question that the owner can answer at a glance is worth asking on less, while there are only a few others.
FAINT, FEW_QUESTIONS = 0.1, 4
MOST_QUESTIONS = 12
# The log-odds that a clue must have added, or taken away, to be named in a message.
_TELLING = 0.5
_MOST_REASONS = 2


def decide(candidate: Candidate, kind: Kind, judge: Judge) -> Finding | None:
    """The warning, question or note that a candidate earns, if any."""
    if candidate.topic is None:
        return candidate.finding
    if candidate.declared:
        return replace(
            candidate.finding, level="warning", message=f"{candidate.finding.message}; the plan rules that out"
        )
    verdict = judge(candidate)
    confidence = round(verdict.confidence, 3)
    if confidence < (FAINT if kind.quick_to_answer and not candidate.otherwise else ASK):
        return candidate.otherwise
    finding, warn = candidate.finding, confidence >= WARN
    return replace(
        finding,
        level="warning" if warn else "note",
        cause=finding.cause if warn else "unclear",
        confidence=confidence,
        question=None if warn else candidate.question,
        blankable=confidence >= BLANK and not candidate.honest_reading,
        message="; ".join([finding.message, *_reasons(candidate, verdict, doubts=not warn)]),
    )


def _reasons(candidate: Candidate, verdict: Judgement, *, doubts: bool) -> list[str]:
    """The clauses for the clues that weighed most, and for an unsure verdict the one that weighed most against."""
    terms = sorted((-term, name) for name, term in verdict.terms.items() if name in candidate.reasons)
    reasons = list(dict.fromkeys(candidate.reasons[name] for term, name in terms if -term >= _TELLING))[:_MOST_REASONS]
    against = [f"but {candidate.reasons[name]}" for term, name in terms[-1:] if doubts and term >= _TELLING]
    return reasons + against


def worth_asking(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """The findings without the faint doubts for which there is no room. Past the most questions, doubts are notes."""
    doubts = sorted((one for one in findings if one.question), key=lambda one: -(one.confidence or 1))
    dropped = {id(one) for one in doubts[FEW_QUESTIONS:] if (one.confidence or 1) < ASK}
    unasked = set(map(id, doubts[MOST_QUESTIONS:]))
    return tuple(
        replace(one, question=None) if id(one) in unasked else one for one in findings if id(one) not in dropped
    )


def best_explanations(findings: Sequence[Finding], kinds: Mapping[str, Kind], held: pl.DataFrame) -> list[Finding]:
    """Of findings about the same cells, keep the one that says most. The order is kept."""
    by_column = defaultdict[str, list[Finding]](list)
    for finding in sorted(findings, key=_standing, reverse=True):
        if not any(_same_cells(finding, better, kinds[finding.kind]) for better in by_column[finding.column]):
            by_column[finding.column].append(finding)
    kept = {id(one) for own in by_column.values() for one in own if not _is_replaced(one, own, kinds, held)}
    return [finding for finding in findings if id(finding) in kept]


def _standing(finding: Finding) -> tuple[bool, int, float]:
    """Of two warnings, the one that takes in the other; of two doubts, the likelier."""
    warning = finding.level == "warning"
    return warning, warning * finding.count, 1 if finding.confidence is None and warning else finding.confidence or 0


def _same_cells(finding: Finding, better: Finding, kind: Kind) -> bool:
    """Whether a better finding names one of its values in the same rows."""
    if kind.of_populations and better.count < finding.count / 2:
        return False  # a few of its values do not speak for a whole population
    places = [{case.where for case in one.cells} for one in (finding, better)]
    if better.level == "warning" and finding.question and places[1] == {()}:
        return bool(finding.values) and set(finding.values) <= set(better.values)
    return bool(places[0] & places[1]) and not set(finding.values).isdisjoint(better.values)


def _is_replaced(old: Finding, others: Sequence[Finding], kinds: Mapping[str, Kind], held: pl.DataFrame) -> bool:
    rivals = (
        new
        for new in others
        if old.kind in kinds[new.kind].replaces and (new.level == "warning" or new.cause == "genuine")
    )
    if not (old.cells and (better := [case for new in rivals for case in new.cells])):
        return False
    rows = matches(held, old.cells)
    return bool(2 * (rows & matches(held, better)).sum() > rows.sum())

"""From candidates to findings. Every cut on confidence is here."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import polars as pl

from amiss.checks.candidate import Candidate
from amiss.checks.judge import Judge, Verdict
from amiss.checks.kind import Kind
from amiss.engines import matches
from amiss.findings import Finding

BLANK = 0.98  # about one in fifty would be honest, before those with an honest reading are left out
WARN = 0.6
ASK = 0.15
# The log-odds that a clue must have added, or taken away, to be named in a message.
_TELLING = 0.5
_MOST_REASONS = 2


def decide(candidate: Candidate, judge: Judge) -> Finding | None:
    """The warning, question or note that a candidate earns, if any."""
    if candidate.topic is None:
        return candidate.finding
    verdict = judge(candidate)
    confidence = round(verdict.confidence, 3)
    if confidence < ASK:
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


def _reasons(candidate: Candidate, verdict: Verdict, *, doubts: bool) -> list[str]:
    """The clauses for the clues that weighed most, and for an unsure verdict the one that weighed most against."""
    terms = sorted((-term, name) for name, term in verdict.terms.items() if name in candidate.reasons)
    reasons = list(dict.fromkeys(candidate.reasons[name] for term, name in terms if -term >= _TELLING))[:_MOST_REASONS]
    against = [f"but {candidate.reasons[name]}" for term, name in terms[-1:] if doubts and term >= _TELLING]
    return reasons + against


def unreplaced(earlier: Iterable[Finding], later: Sequence[tuple[Kind, Finding]], held: pl.DataFrame) -> list[Finding]:
    """The earlier findings, less those whose cells a later stage has mostly explained better."""

    def is_replaced(old: Finding) -> bool:
        rivals = (new for kind, new in later if old.kind in kind.replaces and new.level == "warning")
        better = [case for new in rivals for case in new.cells if case.column == old.column]
        if not (better and old.cells):
            return False
        rows = matches(held, old.cells)
        return bool(2 * (rows & matches(held, better)).sum() > rows.sum())

    return [old for old in earlier if not is_replaced(old)]

"""Turn findings into a plan that destroys no honest value."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from amiss.checks.registry import KINDS
from amiss.findings import Finding, Outcome
from amiss.plans.baseline import freeze, with_habits
from amiss.plans.entries import PROPOSED, Action, Entry
from amiss.plans.plan import Plan
from amiss.plans.write import action_settings, assignments
from amiss.table import LAYOUT


def propose(outcome: Outcome) -> Plan:
    """Blank the placeholders that no honest row could hold, flag the other placeholders, and keep all else."""
    found = defaultdict(list)
    for finding in outcome.findings:
        found[finding.column].append(finding)
    # The layout is safer worked out again than assumed, but a batch of one row could not show that it has no header.
    loose = [key for key in LAYOUT if key in outcome.reading.guessed]
    layout: dict[str, Any] = {key: value for key in loose if (value := getattr(outcome.reading, key))}
    unset: dict[str, Any] = dict.fromkeys(layout)
    return Plan(
        entries=propose_entries(outcome.findings, outcome.target),
        rules=tuple(map(Entry.of_rule, outcome.rules)),
        reading=replace(outcome.reading, **unset),
        layout=layout,
        rows=outcome.rows,
        by=outcome.by,
        time=outcome.time,
        baseline=with_habits({column.name: freeze(column, found[column.name]) for column in outcome.columns}, outcome),
    )


def propose_entries(findings: Iterable[Finding], target: str | None = None) -> tuple[Entry, ...]:
    """The entries of the proposed plan: one for each finding that points at cells."""
    return tuple(filter(None, (propose_entry(finding, target) for finding in findings)))


def propose_entry(finding: Finding, target: str | None) -> Entry | None:
    """The proposal for one finding, or None if it points at no cells."""
    cells = tuple(case for case in finding.cells if case.column == finding.column)
    if not cells:
        return None
    doubted = finding.level == "warning" or finding.question or finding.cause != "genuine"
    action: Action = KINDS[finding.kind].action if doubted else "keep"
    if finding.blankable and KINDS[finding.kind].blanks:
        action = "blank"
    entry = Entry(column=finding.column, cells=cells, action=action, reason=PROPOSED[action], kind=finding.kind)
    entry = replace(entry, question=finding.question)
    if finding.rule:
        entry = replace(entry, column=finding.rule.column, cells=finding.rule.cells, kind=None, rule=finding.rule)
    other = "; ".join(assignments(action_settings(_alternative(entry, finding, target))))
    advice = [f"help: {finding.advice}"] if finding.level == "warning" else []
    return replace(entry, evidence=(f"{finding.level}: {finding.message}", *advice, f"or: {other}"))


def _alternative(entry: Entry, finding: Finding, target: str | None) -> Entry:
    """What someone who disagrees with the proposal most likely wants."""
    if entry.action == "blank":
        return replace(entry, action="keep")
    if finding.repair:
        return replace(entry, action="rescale", factor=finding.repair.factor, offset=finding.repair.offset)
    if entry.action == "flag" or finding.cause == "error":
        return replace(entry, action="blank")
    # Capping a target or a signal would bias the very thing that is being studied.
    cappable = entry.bounded and entry.column != target and finding.cause != "signal"
    return replace(entry, action="cap" if cappable else "flag")

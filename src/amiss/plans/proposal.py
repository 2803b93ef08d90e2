"""Turn findings into a plan that destroys no honest value."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from amiss.findings import Column, Finding, Outcome
from amiss.plans.baseline import freeze
from amiss.plans.entries import PROPOSED, Action, Entry
from amiss.plans.plan import Plan
from amiss.plans.write import HEAD, action_settings, assignments, lines, spell_entry, spell_subject, spell_tail


def propose(outcome: Outcome) -> Plan:
    """Blank the placeholders that no honest row could hold, flag the other placeholders, and keep all else."""
    found = defaultdict(list)
    for finding in outcome.findings:
        found[finding.column].append(finding)
    # These describe one copy of a file rather than its columns, and are safer worked out again than assumed.
    # That there is no header is the exception: a batch of one row could not show it.
    loose = [key for key in ("encoding", "separator", "header_row") if key in outcome.reading.guessed]
    layout: dict[str, Any] = {key: value for key in loose if (value := getattr(outcome.reading, key))}
    unset: dict[str, Any] = dict.fromkeys(layout)
    return Plan(
        entries=propose_entries(outcome.findings, outcome.target),
        reading=replace(outcome.reading, **unset),
        layout=layout,
        rows=outcome.rows,
        baseline={column.name: freeze(column, found[column.name]) for column in outcome.columns},
    )


def propose_entries(findings: Iterable[Finding], target: str | None = None) -> tuple[Entry, ...]:
    """The entries of the proposed plan: one for each finding that points at cells."""
    return tuple(filter(None, (_entry(finding, target) for finding in findings)))


def _entry(finding: Finding, target: str | None) -> Entry | None:
    cells = tuple(case for case in finding.cells if case.column == finding.column)
    if not cells:
        return None
    action: Action = "keep"
    if finding.kind == "placeholder" and (finding.blankable or finding.cause != "genuine"):
        action = "blank" if finding.blankable else "flag"
    entry = Entry(column=finding.column, cells=cells, action=action, reason=PROPOSED[action], kind=finding.kind)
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


@dataclass(frozen=True)
class Piece:
    """One entry's TOML, open to a choice: `text`, then one of `actions`, then a line `reason = "..."`.

    `finding` is the position among the outcome's findings, and `action` and `reason` are the plan's own choice.
    """

    finding: int
    text: str
    actions: Mapping[Action, str]
    action: Action
    reason: str


@dataclass(frozen=True)
class Pieces:
    """A plan's TOML, cut up so that a page can put it together again: `head`, each piece, then `tail`."""

    head: str
    pieces: tuple[Piece, ...]
    tail: str


def pieces(outcome: Outcome, plan: Plan | None = None) -> Pieces:
    """Cut up the proposed plan. With `plan`, its decisions stand in for the proposals."""
    plan = propose(outcome) if plan is None else plan
    columns = {column.name: column for column in outcome.columns}
    earlier = {entry.cells: entry for entry in plan.entries}
    cut, used = [], set()
    for position, finding in enumerate(outcome.findings):
        if (entry := _entry(finding, outcome.target)) is None:
            continue
        chosen = earlier.get(entry.cells, entry)
        used.add(id(chosen))
        options = [*_options(entry, finding, columns.get(entry.column)), chosen]
        if entry.column == outcome.target:
            options = [option for option in options if option.action not in ("cap", "drop") or option is chosen]
        actions = {option.action: lines(action_settings(option)) for option in options}
        cut.append(Piece(position, spell_subject(entry), actions, chosen.action, chosen.reason))
    others = "".join(spell_entry(entry) for entry in plan.entries if id(entry) not in used)
    return Pieces(HEAD + others, tuple(cut), spell_tail(plan))


def _options(entry: Entry, finding: Finding, column: Column | None) -> list[Entry]:
    """The actions open to an entry, each with what it needs."""
    options = [replace(entry, action="keep"), replace(entry, action="flag"), replace(entry, action="blank")]
    if entry.bounded:
        options.append(replace(entry, action="cap"))
    if column is not None and column.role in ("measure", "count") and len(body := column.body):
        middle = body.values[body.cumulative.searchsorted(body.n / 2)]
        options.append(replace(entry, action="replace", to=body.decode(middle)))
    if finding.repair:
        options.append(replace(entry, action="rescale", factor=finding.repair.factor, offset=finding.repair.offset))
    return [*options, replace(entry, action="drop")]

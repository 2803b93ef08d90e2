"""The choices that a plan leaves open, as pieces of TOML that a page can put together."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from amiss.findings import Column, Finding, Outcome
from amiss.plans.entries import Action, Entry
from amiss.plans.plan import Plan
from amiss.plans.proposal import propose, propose_entry
from amiss.plans.write import HEAD, action_settings, lines, spell_entry, spell_subject, spell_tail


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
        if (entry := propose_entry(finding, outcome.target)) is None:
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

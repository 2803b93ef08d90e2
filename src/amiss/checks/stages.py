"""Run the kinds a stage at a time: propose, judge, and hand what is left to the next."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import get_args

import numpy as np

from amiss.checks.candidate import Candidate
from amiss.checks.context import Context
from amiss.checks.groups import Groups
from amiss.checks.judge import Judge, Judgement
from amiss.checks.kind import Kind, Scope, Stage
from amiss.checks.registry import KINDS
from amiss.checks.resolve import best_explanations, decide, worth_asking
from amiss.engines.memory import MemorySource
from amiss.findings import Finding
from amiss.immutable import immutable
from amiss.table import Table
from amiss.threads import each

STAGES: tuple[Stage, ...] = get_args(Stage)
# What is also sought in each group of `by` as if it were a table of its own, and in how many of the largest.
_IN_GROUPS, _FEWEST_ROWS, _MOST_GROUPS = ("placeholder", "cap"), 30, 50


@immutable
class Checked:
    """The context that the last stage left, with all the findings; where each kind looked; and what was not done."""

    context: Context
    scopes: dict[str, Scope]
    notes: list[str]


def run_stages(context: Context, kinds: Collection[str], judge: Judge) -> Checked:
    scopes, notes = dict[str, Scope](), list[str]()
    for stage in STAGES:
        running = [kind for kind in KINDS.values() if kind.name in kinds and stage in kind.propose]
        scopes |= _scopes(context, stage, [kind for kind in running if kind.name not in scopes])
        decided = (decide(candidate, kind, judge) for kind in running for candidate in kind.propose[stage](context))
        context = _after(context, list(filter(None, decided)))
        if stage == "limits" and context.by:
            groups = context.derived(Groups)
            context = _after(context, list(_in_groups(context, groups, set(kinds) & set(_IN_GROUPS), judge)))
            notes += groups.notes
            if (groups.sizes[1:] >= _FEWEST_ROWS).sum() > _MOST_GROUPS:
                notes.append(f"placeholders and caps were sought within the {_MOST_GROUPS} largest groups only")
    context = replace(context, findings=worth_asking(context.findings))
    return Checked(context, scopes, [*notes, *dict.fromkeys(note for one in scopes.values() for note in one.notes)])


def _scopes(context: Context, stage: Stage, kinds: Sequence[Kind]) -> list[tuple[str, Scope]]:
    """Where each kind looks. For those of the last stage that takes a search of the rows, so they go side by side."""
    return each(lambda kind: (kind.name, kind.scope(context)), kinds, rows=context.rows.height * (stage == "rows"))


def _after(context: Context, found: Sequence[Finding]) -> Context:
    """The context for the next stage."""
    if not found:
        return context
    findings = best_explanations([*context.findings, *found], KINDS, context.summary.held)
    subjects, new = dict(context.subjects), set(map(id, found))
    for finding in findings:
        if id(finding) in new and finding.level == "warning" and KINDS[finding.kind].hides and finding.group is None:
            subjects[finding.column] = subjects[finding.column].without(finding)
    return replace(context, subjects=subjects, findings=tuple(findings))


def _in_groups(context: Context, groups: Groups, kinds: Collection[str], judge: Judge) -> Iterator[Finding]:
    """The warnings that a group earns by itself, for values that the whole table has not been warned of."""
    largest = 1 + np.argsort(-groups.sizes[1:], kind="stable")[:_MOST_GROUPS]
    largest = largest[groups.sizes[largest] >= _FEWEST_ROWS]
    names = tuple(name for name in context.subjects if name not in context.by)
    warned = (one for one in context.findings if one.level == "warning" and one.kind in _IN_GROUPS)
    known = {(one.column, value) for one in warned for value in one.values}

    def wary(candidate: Candidate) -> Judgement:
        """Each further group is a further chance of a false alarm."""
        verdict = judge(candidate)
        sure = verdict.confidence
        return replace(verdict, confidence=sure / (sure + (1 - sure) * len(largest) ** 0.5))

    for code in largest if names and len(groups.sizes) > 2 else ():
        rows = np.flatnonzero(groups.codes == code)
        source, first = MemorySource(Table(groups.held[rows], names)), int(rows[0])
        measures = {name: one.measure for name in names if (one := context.subjects[name]).settled}
        for found in run_stages(Context.of(source, source.summarise(names), measures), kinds, wary).context.findings:
            if found.level == "warning" and known.isdisjoint((found.column, value) for value in found.values):
                yield replace(
                    found, group=groups.name(first), related=(*context.by, *found.related), blankable=False,
                    cells=tuple(replace(case, where=(*groups.conditions(first), *case.where)) for case in found.cells),
                    message=f"where {groups.place(first)}, {found.message}",
                )  # fmt: skip

"""Run the kinds a stage at a time: propose, judge, and hand what is left to the next."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import get_args

from amiss.checks.context import Context
from amiss.checks.judge import Judge
from amiss.checks.kind import Scope, Stage
from amiss.checks.registry import KINDS
from amiss.checks.resolve import decide, unreplaced


@dataclass(frozen=True)
class Checked:
    """The context that the last stage left, with all the findings, and where each kind looked."""

    context: Context
    scopes: dict[str, Scope]


def run_stages(context: Context, kinds: Collection[str], judge: Judge) -> Checked:
    scopes: dict[str, Scope] = {}
    for stage in get_args(Stage):
        running = [kind for kind in KINDS.values() if kind.name in kinds and stage in kind.propose]
        scopes |= {kind.name: kind.scope(context) for kind in running if kind.name not in scopes}
        decided = [(kind, decide(candidate, judge)) for kind in running for candidate in kind.propose[stage](context)]
        if found := [(kind, finding) for kind, finding in decided if finding]:
            earlier = unreplaced(context.findings, found, context.summary.held)
            context = replace(context, findings=(*earlier, *(finding for _, finding in found)))
    return Checked(context, scopes)

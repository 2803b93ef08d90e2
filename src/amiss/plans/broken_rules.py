"""The findings for the rules of a plan that a table breaks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from amiss.cells import Key
from amiss.engines.source import Source, Summary
from amiss.findings import Finding
from amiss.plans.contents import Contents
from amiss.plans.entries import Entry, names_of
from amiss.plans.typed_values import bind_entry
from amiss.tally import Type
from amiss.wording import counted, listed, spell


def broken_rules(plan: Contents, source: Source, summary: Summary) -> list[Finding]:
    """One finding for each rule that some row breaks. `summary` must tally those of the rules' columns that exist.

    A rule is passed over if a column that the baseline knows has gone or changed its type. Other misfits are errors.
    """
    tallies = summary.tallies
    types: dict[str, Type | None] = {name: tally.type if tally.n else None for name, tally in tallies.items()}
    changed = {name for name, was in plan.baseline.items() if name not in types or not _alike(was.type, types[name])}
    rules = [
        bind_entry(entry, name, types)
        for entry, name in zip((rule.answered for rule in plan.rules), names_of(plan.rules), strict=True)
        if changed.isdisjoint(entry.columns) and not (entry.proposed and set(entry.columns) - set(types))
    ]
    rules = [entry for entry in rules if entry.cells]
    found = source.locate([(entry.cells, entry.columns) for entry in rules]) if rules else []
    findings = []
    for entry, rows in zip(rules, found, strict=True):
        if rows.count:
            shown = [example.cells for example in rows.examples]
            values = tuple(dict.fromkeys(value for row in shown if (value := row.get(entry.column)) is not None))
            cells = [f"{name} is {spell(value)}" for row in shown[:1] for name, value in row.items()]
            findings.append(replace(_finding(entry, rows.count, cells), values=values, rows=rows.rows))
    return findings


def with_broken_rules(findings: Sequence[Finding], plan: Contents, source: Source, summary: Summary) -> list[Finding]:
    """An audit's findings, with the plan's own rules in place of any that were learned about the same columns."""
    own = {entry.rule.subject for entry in plan.rules if entry.rule}
    others = [finding for finding in findings if not (finding.rule and finding.rule.subject in own)]
    return others + broken_rules(plan, source, summary)


def _alike(was: Type, now: Type | None) -> bool:
    return now in (None, was) or {was, now} <= {"date", "datetime"}


def _finding(entry: Entry, count: int, cells: list[str]) -> Finding:
    assert entry.rule
    repeated = isinstance(entry.rule.claim, Key)
    message = f"{counted(count, 'row breaks', 'rows break')} the plan's rule that {entry.rule.text}"
    # A flag leaves the values as they were, so they are still worth a warning.
    settled = entry.decided and entry.action != "flag"
    asked = entry.question if entry.proposed else None
    cure = "remove the repeats" if repeated else "correct these rows"
    advice = f"{cure} at the source; if the rule has exceptions, narrow it or delete it"
    return Finding(
        kind="duplicate" if repeated else "combination",
        level="note" if settled or asked else "warning",
        cause="unclear" if asked else "error",
        question=asked,
        column=entry.column,
        count=count,
        related=entry.columns[1:],
        headline=f"{counted(count, 'row breaks', 'rows break')} a rule of the plan",
        message=message + (f"; in {'it' if count == 1 else 'one'}, {listed(cells, most=6)}" if cells else ""),
        advice=f"the plan decides this ({entry.action}): {entry.why}" if settled else advice,
        evidence={"pattern": "rule", "rule": entry.rule.text},
        cells=entry.cells,
        rule=entry.rule,
        decided=entry.action if settled else None,
    )

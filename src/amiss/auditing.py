"""The one path from a table to a Report."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np

from amiss.checks import target as target_check
from amiss.checks.context import Context
from amiss.checks.judge import Judge, shipped_judge
from amiss.checks.registry import KINDS
from amiss.checks.stages import run_stages
from amiss.checks.whereabouts import located
from amiss.engines import open_source
from amiss.engines.frames import check_not_index
from amiss.engines.source import Source, Summary
from amiss.errors import AmissError, check_columns, inside, unknown
from amiss.findings import FEWEST_VALUES, Column, Finding
from amiss.knowledge.quantities import Measure
from amiss.report import Report
from amiss.table import Reading, ReadingOptions
from amiss.wording import listed

if TYPE_CHECKING:
    from amiss.plans import Plan


def audit(
    data: Any,
    by: str | Iterable[str] | None = None,
    target: str | None = None,
    columns: str | Iterable[str] | None = None,
    plan: Plan | str | PathLike[str] | None = None,
    key: str | None = None,
    *,
    time: str | Literal[False] | None = None,
    table: str | None = None,
    **options: Unpack[ReadingOptions],
) -> Report:
    """Find the values in a table that are not what they seem.

    Parameters
    ----------
    data
        A path or database URL, a NumPy array, a pandas, Polars or Arrow table, a Polars LazyFrame,
        a DuckDB relation, an Ibis table or a Spark DataFrame.
    by
        Also judge values within the groups of this column, or of these.
    target
        The column to be predicted. Flagged rows that are enriched in it are called signal.
    columns
        Audit only these.
    plan
        A plan or its path. Its valid ranges are checked, and what it has decided is only noted.
    key
        The column that identifies rows, where they have no order.
    time
        The column that orders the rows. It is found unaided unless given; False turns that off.
    table
        The table of a database URL.
    **options
        How to read a file, as for `amiss.read`.

    Examples
    --------
    >>> import numpy as np
    >>> pulse = np.random.default_rng(0).normal(72, 8, 500).round()
    >>> pulse[:40] = 0
    >>> audit({"pulse": pulse}).findings[0].message
    '0 fills 40 of 500 rows; every ordinary value lies between 41 and 97; a heart rate is never 0'
    """
    reading = Reading.of(options)
    decided = None
    if plan is not None:
        from amiss.plans import Plan

        decided = Plan.of(plan)
        reading = decided.reading_with(reading)
    check_not_index(data, by, target, time)
    source = open_source(data, reading=reading, key=key, table=table)
    check_columns(options.get("formats", ()), source.columns)
    report = audit_source(source, by=by, target=target, time=time, columns=columns, plan=decided)
    return replace(report, key=key, table=table)


def audit_source(
    source: Source,
    *,
    by: str | Iterable[str] | None = None,
    target: str | None = None,
    columns: str | Iterable[str] | None = None,
    plan: Plan | None = None,
    time: str | Literal[False] | None = None,
    kinds: Collection[str] = KINDS.keys(),
    judge: Judge = shipped_judge,
    locate: bool = True,
) -> Report:
    """Audit an open source. `kinds` limits the checks, and `locate=False` leaves out rows, examples and impact."""
    if plan is not None:  # planning again keeps the groups and the order, unless it is given others
        by = [name for name in plan.by if name in source.columns] if by is None else by
        time = plan.time if time is None and plan.time in (False, *source.columns) else time
    groups = () if by is None else _columns(source, by)
    target = None if target is None else _column(source, target)
    time = time if time is None or time is False else _column(source, time)
    audited = set(source.columns if columns is None else _columns(source, columns))
    if not audited:
        raise AmissError("there are no columns to audit")
    summary = source.summarise(source.columns)
    for name in {*groups, target, time} - {None, False, *summary.tallies}:
        raise AmissError(f"column {name!r} holds nested or binary values, so it cannot be used as by, target or time")
    with np.errstate(all="ignore"):  # values near 1e308 overflow harmlessly: an infinite gap is still a gap
        measures = _measures(plan, summary, source.columns)
        checked = run_stages(Context.of(source, summary, measures, by=groups, target=target, time=time), kinds, judge)
        findings = [
            finding for finding in checked.context.findings if finding.kind in kinds and finding.column in audited
        ]
        if target is not None:
            findings = target_check.weighed(findings, checked.context.subjects[target], summary.held)
        records = [subject.column for name, subject in checked.context.subjects.items() if name in audited]
        if plan is not None:
            from amiss.plans import review
            from amiss.plans.broken_rules import with_broken_rules

            findings = with_broken_rules(review(plan, findings, records, source.columns), plan, source, summary)
            findings = [finding for finding in findings if finding.column in audited]
        report = assemble(source, summary, records, findings, [*_skipped(records), *checked.notes], locate=locate)
    looked = {kind: tuple(name for name in scope.columns if name in audited) for kind, scope in checked.scopes.items()}
    unasked = tuple(name for name in source.columns if name not in audited)
    rules = tuple(rule for scope in checked.scopes.values() for rule in scope.rules if audited >= set(rule.columns))
    report = replace(report, time=time, sample=summary.sample)
    return replace(report, checked=looked, rules=rules, unasked=unasked, by=groups, target=target, decided=plan)


def assemble(
    source: Source,
    summary: Summary,
    columns: Sequence[Column],
    findings: Sequence[Finding],
    notes: Sequence[str],
    *,
    locate: bool = True,
) -> Report:
    """Find each finding's rows, measure its impact, and put the most important first."""
    if locate:
        findings = located(source, summary, columns, findings)
    return Report(
        name=source.name,
        rows=summary.rows,
        columns=tuple(columns),
        findings=tuple(sorted(findings, key=lambda finding: _importance(finding, summary.rows), reverse=True)),
        notes=(*summary.notes, *notes),
        unit=source.unit,
        reading=source.reading,
    )


def _column(source: Source, name: object) -> str:
    if str(name) not in source.columns:
        raise unknown("column", name, source.columns)
    return str(name)


def _columns(source: Source, names: str | Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_column(source, name) for name in ([names] if isinstance(names, str | int) else names)))


def _measures(plan: Plan | None, summary: Summary, names: Sequence[str]) -> dict[str, Measure | None]:
    if plan is None:
        return {}
    from amiss.plans.quantities import measures

    with inside("[quantities]"):
        check_columns(plan.quantities, names)
    return measures(plan, summary.tallies)


def _skipped(columns: Sequence[Column]) -> list[str]:
    reasons = {
        "empty": [column.name for column in columns if column.tally.rows == column.missing],
        "constant": [column.name for column in columns if len(column.body) == column.distinct == 1 and column.judged],
        f"too few values to judge (under {FEWEST_VALUES})": [c.name for c in columns if c.tally.n and not c.judged],
    }
    return [f"skipped as {reason}: {listed(names, most=8)}" for reason, names in reasons.items() if names]


def _importance(finding: Finding, rows: int) -> tuple[bool, bool, float]:
    """Warnings first, then questions; then by confidence, the rows touched and how far the spread moves."""
    spread, without = finding.impact.get("std", 0), finding.impact.get("std_without", 0)
    distortion = min(abs(math.log(spread / without)), 2) if spread and without and spread / without < math.inf else 0
    weight = KINDS[finding.kind].urgency + 3 * math.sqrt(finding.count / max(rows, 1)) + distortion
    return finding.level == "warning", bool(finding.question), weight * (finding.confidence or 1)

"""Judge a new batch against a plan."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from difflib import get_close_matches
from functools import partial
from os import PathLike
from typing import Any, Unpack

import numpy as np

from amiss.auditing import assemble
from amiss.batches.column import ASK, BatchColumn, is_plain
from amiss.batches.drift import changed_type, losses, piles, rates, reloaded
from amiss.batches.level import Strata, in_groups, moved
from amiss.batches.news import as_usual, examine, found_rate
from amiss.cells import Cells
from amiss.checks.roles import role_of
from amiss.engines import open_source
from amiss.engines.frames import is_from
from amiss.engines.source import Source, Summary
from amiss.errors import AmissError
from amiss.files.types.formats import DIGITS
from amiss.findings import Column, Finding
from amiss.plans import Plan, propose_entries
from amiss.plans.baseline import Baseline, dated_by
from amiss.plans.broken_rules import broken_rules
from amiss.plans.review import decided_entries, review
from amiss.report import Report
from amiss.table import Reading, ReadingOptions
from amiss.tally import Tally
from amiss.wording import counted, listed


class _CheckReport(Report):
    def plan(self) -> Plan:
        """The plan that was checked against, with entries for what is new. One batch does not renew its baseline."""
        assert self.decided
        return self.decided.renewed(Plan(entries=propose_entries(self.findings)))


class _CheckedColumn(Column):
    """A column that is judged against its baseline, for which one row is enough."""

    @property
    def judged(self) -> bool:
        return self.tally.rows > 0


def check(
    batch: Any,
    plan: Plan | str | PathLike[str],
    *,
    key: str | None = None,
    table: str | None = None,
    **options: Unpack[ReadingOptions],
) -> Report:
    """Report what a batch holds that a plan does not cover. Even one row can be judged.

    Parameters
    ----------
    batch
        Anything that `amiss.audit` takes. It is counted where it lives. One row may also be a dict of
        its cells, or a pandas row.
    plan
        A plan or its path.
    key, table, **options
        As for `amiss.audit`. They overrule the plan's own way of reading.

    Examples
    --------
    >>> from amiss import audit
    >>> plan = audit({"pulse": np.random.default_rng(0).normal(72, 8, 500).round()}).plan()
    >>> len(check({"pulse": [101]}, plan).warnings)
    0
    >>> check({"pulse": [-999]}, plan).warnings[0].kind
    'placeholder'
    """
    plan = Plan.of(plan)
    if not (plan.baseline or plan.valid or plan.rules):
        raise AmissError("the plan has no baseline, rules or valid ranges to check against; `amiss plan` adds them")
    reading = plan.reading_with(Reading.of(options))
    reading = replace(reading, formats={**reading.formats, **dict.fromkeys(_fixed_width(plan, reading), DIGITS)})
    source = open_source(_as_table(batch, plan), reading=reading, key=key, table=table)
    named = (name for entry in plan.decisions for name in entry.columns)
    expected = dict.fromkeys([*plan.baseline, *named, *(rule.column for rule in plan.valid)])
    summary = source.summarise([name for name in source.columns if name in expected])
    new = [name for name in source.columns if name not in expected]

    with np.errstate(all="ignore"):  # values near 1e308 overflow harmlessly
        report = _judge(plan, source, summary, [name for name in expected if name not in summary.tallies], new)
    parts = {field.name: getattr(report, field.name) for field in fields(report)}
    return replace(_CheckReport(**parts), key=key, table=table, by=plan.by, decided=plan)


def _fixed_width(plan: Plan, reading: Reading) -> list[str]:
    """The columns of whole numbers that all had one length, as postcodes do. There a leading zero is no padding."""
    spreads = {name: each.spread for name, each in plan.baseline.items() if reading.formats.get(name) == "integer"}
    lengths = {name: {len(str(end).partition(".")[0]) for end in spread} for name, spread in spreads.items()}
    return [name for name, seen in lengths.items() if len(seen) == 1 and min(seen) >= 4]


def _as_table(batch: Any, plan: Plan) -> Any:
    """A lone row as a table. A pandas row is told from a column by its labels."""
    if is_from(batch, "pandas", "Series") and any(label in plan.baseline for label in batch.index[:100]):
        batch = batch.astype(object).where(batch.notna(), None).to_dict()
    if isinstance(batch, Mapping) and all(
        isinstance(cell, str) or not isinstance(cell, Iterable) for cell in batch.values()
    ):
        return {name: [cell] for name, cell in batch.items()}
    return batch


def _judge(plan: Plan, source: Source, summary: Summary, gone: Sequence[str], new: Sequence[str]) -> Report:
    tallies = summary.tallies
    known = {
        name: BatchColumn(name, _typed(tally, plan.baseline[name]), plan.baseline[name], plan.rows)
        for name, tally in tallies.items()
        if name in plan.baseline
    }
    retyped = {name: found for name, column in known.items() if (found := changed_type(column))}
    records: list[Column] = []
    for name, tally in tallies.items():
        body = known[name].body if name in known and name not in retyped else tally
        role = (known[name].baseline.role if name in known else None) or role_of(name, body)
        records.append(_CheckedColumn(name, role, tally, body))

    # The plan cannot speak for a column that is gone or has changed its type, and each of those is reported already.
    sound = [record for record in records if record.name not in retyped]
    findings = review(plan, [], sound, [rule.column for rule in plan.valid])
    columns = _with_decisions(plan, {name: known[name] for name in known if name not in retyped}, sound, findings)
    judged = {name: column for name, column in columns.items() if column.baseline.role != "empty"}
    checked, news = examine(plan, source, summary, judged)
    dated = dated_by(plan.baseline, plan.time) if any(one.baseline.months for one in judged.values()) else ()
    strata = Strata.of(summary.sample, checked.context.by, judged.keys() & dated)

    broken, novel = _broken(plan, source, summary, columns), list[Finding]()
    for name, column in judged.items():
        novel += _once_each(column, strata, [one for one in news[name] if not _restates(one, broken)])
    findings += [found for column in columns.values() for found in rates(column)]
    findings += [*retyped.values(), *broken, *_uncovered(novel, columns, source)]
    findings += _missing(gone, source, new, summary)
    repeats = any(one.kind == "duplicate" and (one.level == "warning" or one.decided) for one in findings)
    if judged and 0 < summary.held.height == summary.rows and not repeats:
        findings += reloaded(summary.held, next(iter(judged.values())), found_rate("duplicate", columns.values()))

    notes = [f"checked against a plan made from {counted(plan.rows, 'row')}"] if plan.baseline else []
    notes += [f"not checked, since the plan has no baseline for them: {listed(new, most=8)}"] if new else []
    looked = {kind: tuple(scope.columns) for kind, scope in checked.scopes.items()} | {"out-of-range": tuple(tallies)}
    tested = (one.rule for one in plan.rules if tallies.keys() - retyped.keys() >= set(one.columns))
    kept = tuple(rule for rule in tested if rule and all(rule != one.rule for one in broken))
    return replace(assemble(source, summary, records, findings, [*notes, *checked.notes]), checked=looked, rules=kept)


def _typed(tally: Tally, baseline: Baseline) -> Tally:
    """A column with no values has the type that it had."""
    if tally.n or tally.type == baseline.type:
        return tally
    return replace(tally, type=baseline.type, values=np.empty(0, object if baseline.type == "text" else np.float64))


def _with_decisions(
    plan: Plan, columns: Mapping[str, BatchColumn], sound: Sequence[Column], invalid: Sequence[Finding]
) -> dict[str, BatchColumn]:
    """A proposal that no one has reviewed covers nothing: its open range would hide all that lies beyond."""
    covered, treated = defaultdict[str, list[Cells]](list), defaultdict[str, list[Cells]](list)
    names = {column.name for column in sound}
    for finding in invalid:
        covered[finding.column] += finding.cells
    for entry in decided_entries(replace(plan, rules=()), sound):
        covered[entry.column] += [case for case in entry.cells if names.issuperset(case.columns)]
        treated[entry.column] += () if entry.action in ("keep", "flag") else entry.cells
    return {name: replace(one, covered=covered[name], treated=treated[name]) for name, one in columns.items()}


def _broken(plan: Plan, source: Source, summary: Summary, columns: Mapping[str, BatchColumn]) -> list[Finding]:
    """The broken rules. One that was learned with exceptions, and that nobody has reviewed, may have as many again."""
    proposed = {entry.rule.subject for entry in plan.rules if entry.rule and entry.proposed}
    return [
        as_usual(one, columns) if one.rule and one.rule.subject in proposed and one.column in columns else one
        for one in broken_rules(plan, source, summary)
    ]


def _restates(finding: Finding, broken: Sequence[Finding]) -> bool:
    """Whether a finding only learns again, from the batch, a rule that the plan has."""
    rivals = [one for one in broken if one.kind == finding.kind]
    if finding.level == "warning":  # known exceptions do not excuse others
        rivals = [one for one in rivals if one.level == "warning" or one.decided]
    concerned = {finding.column, *finding.related}
    return any(one.kind == "duplicate" or len(concerned & {one.column, *one.related}) > 1 for one in rivals)


def _once_each(column: BatchColumn, strata: Strata, news: Sequence[Finding]) -> list[Finding]:
    """A column's findings, one for each cause. A change in all of it explains all but a plain code."""
    lost, piled, grouped = list(losses(column)), list(piles(column)), list(in_groups(column, strata))
    level, by_group = moved(column, strata), any(one.kind != "extreme" for one in grouped)
    if level and not level.repair and (piled or by_group):
        level = None
    if piled and len(column.rest) == 1:
        whole = lost if lost and not column.baseline.limits else piled
    else:
        whole = [level] if level and level.level == "warning" else []
    if whole:
        found, more = [one for one in news if one.blankable or one.kind == "duplicate"], whole
    else:
        found = [
            one for one in news if not by_group or one.kind not in ("extreme", "unit-slip", "shift", "combination")
        ]
        more = [*([level] if level else lost), *grouped, *piled]
    for finding in more:
        named = (value for one in found if one.level == "warning" for value in one.values)
        if finding.repair or set(finding.values).isdisjoint(named):
            found.append(finding)
    return found


def _uncovered(findings: Sequence[Finding], columns: Mapping[str, BatchColumn], source: Source) -> Iterator[Finding]:
    """Leave out the findings whose cells all fall under the plan's entries. One pass settles them all."""
    pairs = ((found, columns[found.column].covered) for found in findings if found.cells)
    doubtful = [
        (found, covered) for found, covered in pairs if covered and not all(map(is_plain, [*covered, *found.cells]))
    ]
    wanted = [([*covered, *more], ()) for found, covered in doubtful for more in ((), found.cells)]
    counts = [located.count for located in source.locate(wanted)] if wanted else []
    gone = {id(found) for (found, _), old, new in zip(doubtful, counts[::2], counts[1::2], strict=True) if old == new}
    return (found for found in findings if id(found) not in gone)


def _missing(gone: Sequence[str], source: Source, new: Sequence[str], summary: Summary) -> Iterator[Finding]:
    """A warning for each column that has gone, or one for all if they are most of the plan's."""
    warning = partial(Finding, kind="out-of-range", level="warning", cause="error", count=summary.rows)
    absent = [name for name in gone if name not in source.columns]
    if len(absent) > max(len(gone) - len(absent) + len(summary.tallies), 2):
        message = f"the batch lacks {len(absent):,} of the plan's {len(gone) + len(summary.tallies):,} columns: "
        message += listed(absent, most=6) + (f"; it has {listed(new, most=6)} instead" if new else "")
        advice = "check that this is the right file, and that its header and separator were read rightly"
        yield warning(column=absent[0], message=message, advice=advice, headline="Most columns are missing")
        gone = [name for name in gone if name in source.columns]
    folded = {other.casefold(): other for other in new[:200]}
    for name in gone:
        message = "the plan expects this column, and the batch does not have it"
        if name in source.columns:
            message = "the column now holds lists, records or bytes"
        elif close := get_close_matches(name.casefold(), folded, n=1):
            message += f"; it may have become {folded[close[0]]!r}"
        advice = f"{ASK}; if the column has gone for good, delete its lines from the plan"
        yield warning(column=name, message=message, advice=advice, headline="The column is missing")

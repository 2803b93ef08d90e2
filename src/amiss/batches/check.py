"""Judge a new batch against a plan."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from difflib import get_close_matches
from os import PathLike
from typing import Any, Unpack

import numpy as np

from amiss.auditing import assemble
from amiss.batches.column import ASK, Batch
from amiss.batches.drift import changed_type, rates
from amiss.batches.new_values import novelties
from amiss.cells import Cells
from amiss.checks.roles import role_of
from amiss.engines import open_source
from amiss.engines.frames import is_from
from amiss.engines.source import Source, Summary
from amiss.errors import AmissError
from amiss.files.types.formats import DIGITS
from amiss.findings import Column, Finding
from amiss.plans import Plan, propose_entries
from amiss.plans.review import decided_entries, review
from amiss.report import Report
from amiss.table import Reading, ReadingOptions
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
    if not (plan.baseline or plan.valid):
        raise AmissError("the plan has no baseline and no valid ranges to check against; `amiss plan` adds a baseline")
    reading = plan.reading_with(Reading.of(options))
    reading = replace(reading, formats={**reading.formats, **dict.fromkeys(_fixed_width(plan, reading), DIGITS)})
    source = open_source(_as_table(batch, plan), reading=reading, key=key, table=table)
    named = (name for entry in plan.decisions for name in entry.columns)
    expected = dict.fromkeys([*plan.baseline, *named, *(rule.column for rule in plan.valid)])
    summary = source.summarise([name for name in source.columns if name in expected])
    new = [name for name in source.columns if name not in expected]

    with np.errstate(all="ignore"):  # values near 1e308 overflow harmlessly
        columns, findings = _judge(plan, source, summary)
        findings += [_missing(name, source, new, summary.rows) for name in expected if name not in summary.tallies]
        notes = [f"checked against a plan made from {counted(plan.rows, 'row')}"] if plan.baseline else []
        notes += [f"not checked, since the plan has no baseline for them: {listed(new, most=8)}"] if new else []
        report = assemble(source, summary, columns, findings, notes)
    parts = {field.name: getattr(report, field.name) for field in fields(report)}
    return replace(_CheckReport(**parts), key=key, table=table, decided=plan)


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


def _judge(plan: Plan, source: Source, summary: Summary) -> tuple[list[Column], list[Finding]]:
    tallies = summary.tallies
    frozen = {name: plan.baseline[name] for name in tallies if name in plan.baseline}
    batches = {name: Batch(name, tallies[name], baseline, plan.rows) for name, baseline in frozen.items()}
    retyped = {name: found for name, batch in batches.items() if (found := changed_type(batch))}
    columns: list[Column] = []
    for name, tally in tallies.items():
        body = batches[name].body if name in batches and name not in retyped else tally
        columns.append(
            _CheckedColumn(name, (frozen[name].role if name in frozen else None) or role_of(name, body), tally, body)
        )

    # The plan cannot speak for a column that is gone or has changed its type, and each of those is reported already.
    sound = [column for column in columns if column.name not in retyped]
    findings = review(plan, [], sound, [rule.column for rule in plan.valid])
    covered: dict[str, list[Cells]] = defaultdict(list)
    for finding in findings:
        covered[finding.column] += finding.cells
    # A proposal that no one has reviewed covers nothing: its open range would hide all that lies beyond.
    for entry in decided_entries(plan, sound):
        covered[entry.column] += [case for case in entry.cells if all(test.column in tallies for test in case.where)]
        if entry.action not in ("keep", "flag") and (batch := batches.get(entry.column)):
            batches[entry.column] = replace(batch, treated=[*batch.treated, *entry.cells])

    novel = list[Finding]()
    for name, batch in batches.items():
        if name not in retyped:
            findings += rates(batch)
            plain = [case for case in covered[name] if _is_plain(case)]
            novel += novelties(batch, batch.unaccounted(plain, covered[name]))
    return columns, [*retyped.values(), *findings, *_uncovered(novel, covered, source)]


def _is_plain(case: Cells) -> bool:
    """Whether a column's tally is enough to tell which cells these are."""
    return all(condition.column == case.column for condition in case.where)


def _uncovered(
    findings: Sequence[Finding], covered: Mapping[str, Sequence[Cells]], source: Source
) -> Iterator[Finding]:
    """Leave out the findings whose cells all fall under entries with row conditions. One pass settles them all."""
    doubtful = [found for found in findings if not all(map(_is_plain, covered[found.column]))]
    wanted = [([*covered[found.column], *more], ()) for found in doubtful for more in ((), found.cells)]
    counts = [located.count for located in source.locate(wanted)] if wanted else []
    gone = {id(found) for found, old, new in zip(doubtful, counts[::2], counts[1::2], strict=True) if old == new}
    return (found for found in findings if id(found) not in gone)


def _missing(name: str, source: Source, new: Sequence[str], rows: int) -> Finding:
    message = "the plan expects this column, and the batch does not have it"
    if name in source.columns:
        message = "the column now holds lists, records or bytes"
    elif close := get_close_matches(name.casefold(), folded := {other.casefold(): other for other in new[:200]}, n=1):
        message += f"; it may have become {folded[close[0]]!r}"
    advice = f"{ASK}; if the column has gone for good, delete its lines from the plan"
    return Finding(
        kind="out-of-range", level="warning", cause="error", column=name, count=rows, message=message, advice=advice
    )

"""Where each finding's cells are: how many, in which rows, and a few of those rows to show."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from amiss.cells import Cells, Condition
from amiss.checks.impact import impact_of
from amiss.engines.examples import EXAMPLES
from amiss.engines.source import Source, Summary
from amiss.findings import Column, Example, Finding

_EXAMPLE_COLUMNS = 6


def located(source: Source, summary: Summary, columns: Sequence[Column], findings: Sequence[Finding]) -> list[Finding]:
    """The findings with their counts, rows, examples and impact. One pass over the table serves them all."""
    by_name = {column.name: column for column in columns}
    first = list(summary.tallies)[:_EXAMPLE_COLUMNS]
    placed = [(finding, _named(finding)) for finding in findings if finding.cells]
    wanted = [
        (cells, list(dict.fromkeys([finding.column, *finding.related, *first]))[:_EXAMPLE_COLUMNS])
        for finding, named in placed
        for cells in (finding.cells, *named)
    ]
    answers = iter(source.locate(wanted) if wanted else [])
    results = [finding for finding in findings if not finding.cells]
    for finding, named in placed:
        found, *singly = islice(answers, 1 + len(named))
        column = by_name.get(finding.column)
        results.append(
            replace(
                finding,
                count=found.count,
                rows=found.rows,
                places=found.places,
                cohorts=found.cohorts,
                examples=_examples(finding, [*(row for each in singly for row in each.examples[:1]), *found.examples]),
                impact=impact_of(finding, column, summary.held, found.held) if column else {},
            )
        )
    return results


def _examples(finding: Finding, rows: Sequence[Example]) -> tuple[Example, ...]:
    """The first few distinct rows, in the order in which the message names their values."""
    ranks: dict[object, int] = {value: rank for rank, value in enumerate(finding.values)}
    first = list({row.place: row for row in rows}.values())[:EXAMPLES]
    return tuple(sorted(first, key=lambda row: ranks.get(row.cells.get(finding.column), len(ranks))))


def _named(finding: Finding) -> list[list[Cells]]:
    """The cells of each value that the message names, where the first rows might not hold them."""
    if 0 < finding.count <= EXAMPLES or len(finding.values) < 2:
        return []
    own = [case for case in finding.cells if case.column == finding.column]
    if all(len(case.values) == 1 for case in own):  # a message names such cases one by one
        clearest = [case for case in own if case.values == finding.values[:1]][:1]
        return [[case] for case in clearest + own[:EXAMPLES]]
    return [
        [replace(case, where=(*case.where, Condition(finding.column, (value,)))) for case in own]
        for value in finding.values[: 1 if finding.line else EXAMPLES]  # of a series it names one stretch
    ]

"""Read an audit's findings in the light of a plan."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import filterfalse

import numpy as np

from amiss.cells import Cells
from amiss.errors import check_columns, inside
from amiss.findings import LISTED, Column, Finding
from amiss.parts import Part
from amiss.plans.entries import Entry, Valid
from amiss.plans.plan import Plan
from amiss.plans.typed_values import bind, bind_cells
from amiss.tally import Tally, Type
from amiss.wording import counted, spell, spell_all


def review(plan: Plan, findings: Iterable[Finding], columns: Sequence[Column], names: Sequence[str]) -> list[Finding]:
    """Add the findings for the plan's valid ranges, and turn those that it has settled into notes.

    `columns` are the audited columns, and `names` are all that the table has.
    """
    with inside("[valid]"):
        check_columns((valid.column for valid in plan.valid), names)
    tallies = {column.name: column.tally for column in columns}
    decided = defaultdict(list)
    for entry in decided_entries(plan, columns):
        decided[entry.column].append(entry)
    declared = [(valid, tallies[valid.column]) for valid in plan.valid if valid.column in tallies]
    broken = {valid.column: found for valid, tally in declared if (found := _out_of_range(valid, tally))}

    def repeats(finding: Finding) -> bool:
        """To call a value extreme adds nothing once it is known to be invalid."""
        tally, invalid = tallies[finding.column], broken.get(finding.column)
        if finding.kind != "extreme" or not finding.cells or invalid is None:
            return False
        return not Part.of(tally, finding.cells) - Part.of(tally, invalid.cells)

    kept = [*broken.values(), *filterfalse(repeats, findings)]
    return [_settled(finding, decided[finding.column], tallies[finding.column]) for finding in kept]


def decided_entries(plan: Plan, columns: Sequence[Column]) -> list[Entry]:
    """The entries that settle something, fitted to these columns. One about any other column has no cells."""
    types: dict[str, Type | None] = {name: None for entry in plan.decisions for name in entry.columns}
    types |= {column.name: column.tally.type for column in columns if column.tally.rows > column.missing}
    return [entry for entry in bind(plan.decisions, types) if entry.decided]


def _settled(finding: Finding, entries: Sequence[Entry], tally: Tally) -> Finding:
    """The finding as a note, if these entries decide all of its cells."""
    if not finding.cells or not entries:
        return finding
    deciding = []
    for case in finding.cells:
        left = Part.of(tally, [case])
        for entry in entries:
            # Narrowing a finding's own entry with a condition decides the other rows too: they stay.
            narrowed = entry.kind == finding.kind and not case.where
            cases = [other for other in entry.cells if narrowed or _applies(other, case)]
            if left and (left - (rest := left - Part.of(tally, cases))):
                deciding.append(entry)
                left = rest
        if left:
            return finding
    if not deciding:
        return finding
    action, why = deciding[0].action, deciding[0].why
    return replace(
        finding, level="note", question=None, decided=action, advice=f"the plan decides this ({action}): {why}"
    )


def _applies(decided: Cells, case: Cells) -> bool:
    return all(condition in case.where or condition.column == decided.column for condition in decided.where)


def _out_of_range(valid: Valid, tally: Tally) -> Finding | None:
    """The finding for the cells that break a declaration, if any do."""
    if tally.rows == tally.missing:
        return None
    with inside(f"[valid] {valid.column!r}"):
        cells = bind_cells(valid.outside, {valid.column: tally.type})
    part = Part.of(tally, [cells])
    found = tally.take(part.entries)
    count = part.count(tally) + tally.unlisted
    if not count:
        return None
    ranged = (valid.min, valid.max) != (None, None)
    order = np.argsort(-np.abs(found.x / 2 - tally.median / 2) if ranged else -found.counts, kind="stable")
    values = (*sorted(part.words), *map(found.decode, found.values[order[found.exact[order]][:LISTED]]))[:LISTED]
    limits = [
        f"{word} {spell(end)}" for word, end in (("at least", valid.min), ("at most", valid.max)) if end is not None
    ]
    allowed = filter(None, [" and ".join(limits), spell_all(valid.values, most=6)])
    such = f" ({spell_all(values, most=3)})" if values else ""
    return Finding(
        kind="out-of-range",
        level="warning",
        cause="error",
        column=valid.column,
        values=values,
        count=count,
        message=f"{counted(count, 'row holds', 'rows hold')} what the plan does not allow{such}; "
        f"it allows {', or '.join(allowed)}",
        advice="correct them at the source, or give the declaration an action such as blank",
        cells=(cells,),
    )

"""Turn the suspect cells of one column and pattern into a finding."""

from __future__ import annotations

from typing import Any

import numpy as np

from amiss.checks.combination_table import Suspect, Tables
from amiss.findings import LISTED, Cause, Cells, Condition, Finding, Repair, Scatter
from amiss.rows.blame import blame
from amiss.tally import Value
from amiss.wording import counted, figure, listed, spell

PLOTTED = 300


def describe(tables: Tables, suspects: list[Suspect]) -> Finding:
    """The finding for suspects that share a column, a pattern and a level."""
    cells = {suspect: _cells(tables, suspect) for suspect in suspects}
    # Ties are broken by content, as positions would differ with the order of the rows.
    suspects = sorted(suspects, key=lambda suspect: (-float(f"{suspect.strength:.6g}"), repr(cells[suspect])))
    first = suspects[0]
    values = tuple(dict.fromkeys(cells[suspect].values[0] for suspect in suspects))
    error = first.level == "warning"
    cause: Cause = "error" if error else "unclear"
    return Finding(
        kind="combination",
        level=first.level,
        cause=cause,
        column=first.column,
        values=values[:LISTED],
        count=len(suspects),
        related=tuple(dict.fromkeys(name for suspect in suspects[:LISTED] for name in suspect.related)),
        message=_message(tables, suspects),
        advice=_advice(first),
        evidence=_evidence(suspects),
        cells=tuple(dict.fromkeys(cells[suspect] for suspect in suspects)),
        blankable=error and all(suspect.settled for suspect in suspects),
        repair=_repair(first.power) if first.power else None,
        scatter=_scatter(tables, suspects),
    )


def _cells(tables: Tables, suspect: Suspect) -> Cells:
    where = tuple(Condition(name, (tables.held.value(name, suspect.row),)) for name in suspect.related)
    return Cells(suspect.column, values=(tables.held.value(suspect.column, suspect.row),), where=where)


def _message(tables: Tables, suspects: list[Suspect]) -> str:
    first = suspects[0]
    value, others = spell(tables.held.value(first.column, first.row)), listed(first.related)
    beside = spell(tables.held.value(first.related[0], first.row))
    if first.pattern == "swap":
        rows = counted(len(suspects), "row")
        return f"{first.column} and {others} look swapped in {rows}: {value} fits {others}, and the {beside} there fits here"
    if first.pattern == "order":
        lead = f"{value} is before {others} ({beside}), though it is never earlier in {counted(first.support, 'other row')}"
        return lead + f"; likewise {counted(len(suspects) - 1, 'more cell')}" * (len(suspects) > 1)
    expected = _expected(first)
    if first.pattern == "mismatch":
        lead = (
            f"{value} appears with {others} {beside}, though it goes with {expected} in {counted(first.support, 'row')}"
        )
        return lead + f"; likewise {counted(len(suspects) - 1, 'more cell')}" * (len(suspects) > 1)
    if first.pattern == "mapping":
        lead = f"{value} appears with {others} {beside}, which goes with {expected} in {counted(first.support, 'row')}"
    else:
        source = f"that {others} suggest{'s' * (len(first.related) == 1)}"
        source = source if first.relation else f"usual for {others} {beside}"
        size = f"{10 ** abs(first.power):,}"
        off = "far from" if not first.power else f"about {size} times" if first.power > 0 else f"about 1/{size} of"
        lead = f"{value} is {off} the {expected} {source}"
    more = dict.fromkeys(f"{spell(tables.held.value(s.column, s.row))} (expected {_expected(s)})" for s in suspects)
    if len(suspects) == 1:
        return lead
    shown = list(more)[1:6]
    if len(more) == len(suspects) <= 6:
        return f"{lead}; likewise {listed(shown, 5)}"
    return f"{lead}; likewise {counted(len(suspects) - 1, 'more cell')}" + f", such as {listed(shown[:3])}" * bool(
        shown
    )


def _expected(suspect: Suspect) -> str:
    computed = isinstance(suspect.expected, float) and suspect.pattern != "mapping"
    return figure(suspect.expected) if computed else spell(suspect.expected)


def _advice(suspect: Suspect) -> str:
    others = listed(suspect.related)
    if suspect.pattern == "swap":
        return f"check the source, then exchange {suspect.column} and {others} in these rows"
    if suspect.power:
        return f"check the decimal point and the unit; if one slipped, {_repair(suspect.power).name}"
    if suspect.level == "note":
        return "look at the whole row; keep it unless the source shows a mistake"
    if not suspect.settled:
        return f"check these rows at the source; the mistake may be in {suspect.column} or in {others}"
    return "correct it from the source, or treat it as missing"


def _repair(power: int) -> Repair:
    return Repair(f"{'divide' if power > 0 else 'multiply'} by {10 ** abs(power):,}", 10.0**-power)


def _evidence(suspects: list[Suspect]) -> dict[str, Any]:
    def plain(value: Value) -> Any:
        return (
            float(f"{value:.6g}")
            if isinstance(value, float)
            else value
            if isinstance(value, str | int)
            else spell(value)
        )

    first = suspects[0]
    evidence = {"pattern": first.pattern, "expected": [plain(suspect.expected) for suspect in suspects[:LISTED]]}
    return evidence | ({"rows_that_agree": first.support} if first.support else {})


def _scatter(tables: Tables, suspects: list[Suspect]) -> Scatter | None:
    first, suspects = suspects[0], suspects[:PLOTTED]
    if first.column not in tables.measures or first.pattern in ("mapping", "mismatch"):
        return None
    rows, expected = np.array([s.row for s in suspects]), np.array([s.expected for s in suspects], dtype=np.float64)
    y, name = tables.study.numbers(first.column)[:PLOTTED], first.related[0]
    if name not in tables.measures:
        levels = tables.study.codes(name)
        order = np.lexsort((tables.study.numbers(first.column), levels))
        middles = (
            np.searchsorted(levels[order], levels) + np.searchsorted(levels[order], levels, side="right") - 1
        ) // 2
        name, x, suspect_x = f"usual for its {name}", tables.study.numbers(first.column)[order[middles]], expected
    elif first.relation and len(first.related) > 1:
        names = [tables.measures[column] for column in first.relation.columns]
        numbers = tables.study.stack(names, slice(PLOTTED))
        complete = ~np.isnan(first.relation.scales.standard(numbers)[: len(first.relation.members)]).any(axis=0)
        x, y = blame(first.relation, numbers[:, complete]).expected[names.index(first.column)], y[complete]
        name, suspect_x = f"expected from {listed(first.related)}", expected
    else:
        x, suspect_x = tables.study.numbers(name), tables.held.numbers(name)[rows]
    x, suspect_y = x[: len(y)], tables.held.numbers(first.column)[rows]
    ordinary = np.isfinite(x) & np.isfinite(y) & ~np.isin(y, suspect_y)
    shown = np.isfinite(suspect_x)
    return Scatter(name, x[ordinary], y[ordinary], suspect_x[shown], suspect_y[shown], expected[shown])

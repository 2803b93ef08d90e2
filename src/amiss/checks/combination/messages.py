"""Turn the suspect cells of one column and pattern into a finding."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from amiss.cells import Cells, Condition
from amiss.checks.combination.suspect import MOST_SUSPECTS, Suspect
from amiss.checks.combination.tables import Tables
from amiss.findings import LISTED, Finding, Repair, Scatter
from amiss.row_rules import Pairing, Rule
from amiss.stats.blame import blame
from amiss.stats.relations import Relation
from amiss.tally import Floats, Value
from amiss.wording import counted, figure, listed, spell

PLOTTED = 300
_SIDES = ("below", "is at or above", "above", "is at or below")


def describe(tables: Tables, suspects: list[Suspect], rule: Rule | None) -> Finding:
    """The finding for suspects that share a column and a pattern. `rule` is the one that just these cells break."""
    cells = {suspect: _cells(tables, suspect) for suspect in suspects}
    # Ties are broken by content, as positions would differ with the order of the rows.
    suspects = sorted(suspects, key=lambda suspect: (-float(f"{suspect.strength:.6g}"), repr(cells[suspect])))
    first = suspects[0]
    values = tuple(dict.fromkeys(cells[suspect].values[0] for suspect in suspects))
    expected: dict[Cells, Any] = {cells[suspect]: _rounded(suspect) for suspect in suspects}
    by_value = rule is None or isinstance(rule.claim, Pairing)
    power = first.power if all(suspect.power == first.power for suspect in suspects) else 0
    evidence: dict[str, Any] = {"pattern": first.pattern} | ({"rule": first.rule.text} if first.rule else {})
    if definite := first.pattern not in ("order", "mismatch", "presence"):
        evidence |= {"expected": list(map(_rounded, suspects[:LISTED]))}
    return Finding(
        kind="combination",
        level="note",
        cause="error",
        column=first.column,
        values=values[:LISTED],
        count=len(suspects),
        related=tuple(dict.fromkeys(name for suspect in suspects[:LISTED] for name in suspect.related)),
        headline=f"{counted(len(suspects), 'row breaks', 'rows break')} {rule.text}" if rule and not by_value else None,
        message=_message(tables, suspects),
        advice=_advice(first, power),
        evidence=evidence | ({"rows_that_agree": first.support} if first.support else {}),
        cells=rule.cells if rule and not by_value else tuple(expected),
        expected=tuple(expected.values()) if by_value and definite else (),
        rule=rule,
        repair=_repair(power) if power else None,
        scatter=_scatter(tables, suspects),
    )


def question(finding: Finding, first: Suspect) -> str:
    if first.rule:
        return f"Can the rule that {first.rule.text} have exceptions?"
    return f"Can {finding.column} be {spell(finding.values[0])} in a row with that {listed(finding.related)}?"


def _rounded(suspect: Suspect) -> Value | None:
    estimated = isinstance(suspect.expected, float) and suspect.pattern in ("slip", "relation", "group")
    return float(f"{suspect.expected:.6g}") if estimated else suspect.expected


def _cells(tables: Tables, suspect: Suspect) -> Cells:
    where = tuple(Condition(name, (tables.held.value(name, suspect.row),)) for name in suspect.related)
    return Cells(suspect.column, values=(tables.held.value(suspect.column, suspect.row),), where=where)


def _message(tables: Tables, suspects: list[Suspect]) -> str:
    first, rest = suspects[0], suspects[1:]
    value, others = spell(tables.held.value(first.column, first.row)), listed(first.related)
    beside, expected = spell(tables.held.value(first.related[0], first.row)), _expected(first)
    agreeing = counted(first.support, "other row")
    match first.pattern:
        case "swap":
            rows = counted(len(suspects), "row")
            return f"{value} looks swapped with {others} ({beside}) in {rows}; each value fits the other column"
        case "order":
            words = ("before", "follows", "after", "precedes") if first.clues["dates"] else _SIDES
            wrong, right = words[:2] if first.clues["upper"] else words[2:]
            lead = f"{value} is {wrong} {others} ({beside}), which it {right} in {agreeing}"
        case "sum":
            assert first.rule
            rows = counted(len(suspects), "row") if len(suspects) < MOST_SUSPECTS else "many rows"
            lead = f"{first.rule.text} holds in {counted(first.support, 'row')} and fails in {rows}"
            lead += f"; {value} should be {expected}" if first.settled else f"; the rest gives {expected}, not {value}"
        case "presence":
            assert first.rule
            return f"{first.rule.text}, in {counted(first.support, 'row')} but not in {len(suspects):,}"
        case "mismatch":
            lead = f"{value} appears with {others} {beside}, but goes with {expected} in {agreeing}"
        case "mapping":
            lead = f"{value} appears with {others} {beside}, which goes with {expected} in {agreeing}"
        case _:
            size = f"{10 ** abs(first.power):,}"
            off = "far from" if not first.power else f"about {size} times" if first.power > 0 else f"about 1/{size} of"
            source = f"expected from {others}" if first.relation else f"usual for {others} {beside}"
            lead = f"{value} is {off} the {expected} {source}"
    if not rest:
        return lead
    more = [f"{spell(tables.held.value(one.column, one.row))} (expected {_expected(one)})" for one in suspects[:LISTED]]
    more = [] if first.pattern in ("order", "mismatch") else list(dict.fromkeys(more))[1:]
    if len(more) == len(rest) <= 3:
        return f"{lead}; likewise {listed(more)}"
    return f"{lead}; likewise {counted(len(rest), 'more cell')}" + (f", such as {listed(more[:3])}" if more else "")


def _expected(suspect: Suspect) -> str:
    if isinstance(suspect.expected, float) and suspect.pattern in ("slip", "relation", "group"):
        return figure(suspect.expected)
    return spell(suspect.expected)


def _advice(suspect: Suspect, power: int) -> str:
    others = listed(suspect.related)
    if suspect.pattern == "swap":
        return f"check the source, then exchange {suspect.column} and {others} in these rows"
    if power:
        return f"check the decimal point and the unit; if one slipped, {_repair(power).name}"
    if not suspect.settled:
        return f"check these rows at the source; the mistake may be in {suspect.column} or in {others}"
    return "correct it from the source, or treat it as missing"


def _repair(power: int) -> Repair:
    return Repair(f"{'divide' if power > 0 else 'multiply'} by {10 ** abs(power):,}", 10.0**-power)


def _scatter(tables: Tables, suspects: list[Suspect]) -> Scatter | None:
    """Plot the blamed column against its one witness, or else against the value expected."""
    first, suspects = suspects[0], suspects[:PLOTTED]
    if first.pattern not in ("swap", "slip", "relation", "group", "sum"):
        return None
    rows = np.array([suspect.row for suspect in suspects])
    expected = np.array([suspect.expected for suspect in suspects], dtype=np.float64)
    y, suspect_y = tables.study.numbers(first.column)[:PLOTTED], tables.held.numbers(first.column)[rows]
    name, suspect_x = first.related[0], expected
    if first.relation and len(first.related) > 1:
        name, x = f"expected from {listed(first.related)}", _predictions(tables, first.relation, first.column)
    elif first.pattern == "sum":
        name, x = f"expected from {listed(first.related)}", y
    elif name in tables.measures:
        x, suspect_x = tables.study.numbers(name)[:PLOTTED], tables.held.numbers(name)[rows]
    else:
        name, x = f"usual for its {name}", _level_medians(tables, name, first.column)[:PLOTTED]
    ordinary, shown = np.isfinite(x) & np.isfinite(y) & ~np.isin(y, suspect_y), np.isfinite(suspect_x)
    return Scatter(name, x[ordinary], y[ordinary], suspect_x[shown], suspect_y[shown], expected[shown])


def _predictions(tables: Tables, relation: Relation, column: str) -> Floats:
    names = [tables.measures[place] for place in relation.columns]
    values = tables.study.stack(names, slice(PLOTTED))
    complete = ~np.isnan(relation.misses(values[: len(relation.members)]))
    predictions = np.full(len(complete), np.nan)
    predictions[complete] = blame(relation, values[:, complete]).expected[names.index(column)]
    return predictions


def _level_medians(tables: Tables, label: str, column: str) -> Floats:
    frame = pl.DataFrame({"level": tables.study.codes(label), "value": tables.study.column(column)})
    return frame.select(pl.col("value").median().over("level")).to_series().to_numpy()

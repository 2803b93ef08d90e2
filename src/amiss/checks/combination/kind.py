"""Cells that are ordinary in their own column, and contradicted by the rest of their row."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from amiss.checks.candidate import Candidate, Topic
from amiss.checks.combination import orders
from amiss.checks.combination.categories import mappings, stray_members
from amiss.checks.combination.durations import odd_durations
from amiss.checks.combination.hidden import Hidden
from amiss.checks.combination.identity_search import identities
from amiss.checks.combination.messages import describe, question
from amiss.checks.combination.numbers import broken_curves, broken_relations
from amiss.checks.combination.presence import presence_rules
from amiss.checks.combination.suspect import Pattern, Suspect
from amiss.checks.combination.swaps import crossed_ranges, mirrored_rows
from amiss.checks.combination.tables import Tables, oddness
from amiss.checks.context import Context
from amiss.checks.evidence.shapes import is_clock
from amiss.checks.kind import Kind, Scope, Study
from amiss.engines import matches
from amiss.findings import Role
from amiss.row_rules import Rule
from amiss.stats.relations import FEWEST_ROWS
from amiss.stats.scales import BLOCK
from amiss.tally import Floats

RULE = Topic.of(
    "exception",
    rule="+wall +named +dates +levels -twice -order -mapping -busy +worded",
    rows="+support -share -strays -alike -grouped -standard_rate -crowd",
    cell="+size +slipped +settled -near_rounding -slight -only_blank",
)
RELATION = Topic.of(
    "contradiction",
    rule="+tight -piled -busy",
    rows="+excess +past_neighbours +detached -crowd -grouped -strange_row",
    run="+one_ratio -many -standard_rate -repeated",
    cell="+size +slipped +swapped +crossed +mirrored",
)
_PATTERNS = get_args(Pattern)
_OF_RULES = ("sum", "order", "mapping", "mismatch", "presence")
# These say less of a cell than a contradiction does. Every other warning has explained its cells.
_WEAKER = frozenset({"extreme", "unit-slip"})
# A plan stays readable with up to this many unbroken rules of each sort.
_MOST_RULES = 8
# Misses that differ by this factor, with none between, are two causes.
_TIERS = 3


def _study(context: Context) -> Study:
    summary = context.summary
    # Clock times such as 2355 wrap at midnight, so they keep to no line and no order.
    clocks = {one.name for one in context.quantities if len(one.body) and is_clock(one.body)}
    roles: dict[str, Role] = {name: "text" if name in clocks else one.role for name, one in context.subjects.items()}
    varied = [name for name, role in roles.items() if role not in ("constant", "empty")]
    if len(varied) < 2:
        return Study()
    if summary.sample.height < FEWEST_ROWS:
        note = f"combinations of columns were not checked: that takes at least {FEWEST_ROWS} rows"
        return Study(scope=Scope((), [note]))
    warnings = [finding for finding in context.findings if finding.level == "warning"]
    hidden = Hidden([finding for finding in warnings if finding.kind not in _WEAKER], summary.held)
    held = context.held.blanked(hidden.rows)
    sample = held if context.held is context.rows else context.rows.blanked(hidden.rows_in(summary.sample))
    tables = Tables(held, sample, roles)

    sums, lags = list(identities(tables, list(roles))), orders.lags(tables)
    lengths = {lag: learned for lag in lags if (learned := orders.stated_length(tables, lag))}
    tied = [set(learned.rule.columns) for learned in sums]
    pairings, mismatched = mappings(tables)
    presences = presence_rules(tables, context.held, hidden)
    sorts = [
        [*sums, *lengths.values()], [*orders.date_rules(tables, lags), *orders.number_rules(tables, tied)],
        pairings, list(presences),
    ]  # fmt: skip
    suspects = [*(suspect for sort in sorts for learned in sort for suspect in learned.suspects), *mismatched]
    exact = [columns for columns, learned in zip(tied, sums, strict=True) if learned.exact]
    suspects += [*crossed_ranges(tables), *mirrored_rows(tables), *broken_relations(tables, exact)]
    suspects += [*broken_curves(tables), *stray_members(tables, context.by)]

    candidates = list(_candidates(context, tables, hidden, suspects))
    candidates += [one for lag in lags if lag not in lengths for one in odd_durations(context, lag)]
    unbroken = ([one.rule for one in sort if not one.suspects][:_MOST_RULES] for sort in sorts)
    rules = [spared for sort in unbroken for rule in sort if (spared := hidden.sparing(rule))]
    return Study(candidates, Scope(varied, list(_limits(tables)), rules))


def _limits(tables: Tables) -> Iterator[str]:
    if max(len(tables.measures), len(tables.labels) + len(tables.counts)) > BLOCK:
        yield f"in so wide a table, combinations were sought only among runs of about {BLOCK} columns, by name"
    if len(tables.dates) > orders.NEAR + 1:
        yield f"the order of dates was checked only against the {orders.NEAR} date columns on either side, by name"


def _candidates(context: Context, tables: Tables, hidden: Hidden, suspects: Sequence[Suspect]) -> Iterator[Candidate]:
    causes = defaultdict[object, list[Suspect]](list)
    by_rule = defaultdict[int, list[Suspect]](list)
    for suspect in suspects:
        by_rule[id(suspect.rule)].append(suspect)
    for suspect in _once_each(suspects):
        partner = suspect.related if suspect.pattern in ("swap", *_OF_RULES) else None
        causes[suspect.column, suspect.pattern, suspect.pattern == "slip" and suspect.power, partner].append(suspect)
    for cause in causes.values():
        first, rule = cause[0], None
        if first.pattern not in ("swap", "sum") and _in_another_unit(context, cause):
            continue  # a run of slips comes with its repair
        if first.rule and 2 * len(cause) > len(whole := by_rule[id(first.rule)]):
            cause, rule = whole, hidden.sparing(first.rule)
        for tier in [cause] if first.pattern in (*_OF_RULES, "swap") else _tiers(cause):
            if not _is_merely_extreme(tables, tier):
                yield _candidate(tables, tier, rule, len(causes))


def _in_another_unit(context: Context, suspects: Sequence[Suspect]) -> bool:
    """Whether a warning of a `unit-slip` has named most of these cells."""
    wanted = ("unit-slip", "warning", suspects[0].column)
    cells = [case for one in context.findings if (one.kind, one.level, one.column) == wanted for case in one.cells]
    return bool(cells and matches(context.summary.held, cells)[[one.row for one in suspects]].mean() > 0.5)


def _is_merely_extreme(tables: Tables, suspects: Sequence[Suspect]) -> bool:
    """Whether a loose relation only repeats that the cells are far out in their column, whose own check knows best."""
    first = suspects[0]
    if first.pattern not in ("relation", "group") or first.clues["tight"] > math.log(2):
        return False
    values = tables.held.numbers(first.column)[[suspect.row for suspect in suspects]]
    return bool(np.median(oddness(tables.study.numbers(first.column), values)) > 1)


def _tiers(suspects: list[Suspect]) -> list[list[Suspect]]:
    """The gross misses apart from the slight ones, so that neither is judged by the other."""
    ordered = sorted(suspects, key=lambda suspect: -suspect.clues["excess"])
    gaps = -np.diff([suspect.clues["excess"] for suspect in ordered])
    cuts = [sum(suspect.clues["excess"] > math.log(_TIERS) for suspect in ordered)]
    if not len(gaps) or suspects[0].power or not cuts[0] or gaps[: cuts[0]].max() < math.log(_TIERS) / 2:
        return [ordered]
    cut = int(gaps[: cuts[0]].argmax()) + 1
    return [ordered[:cut], ordered[cut:]]


def _candidate(tables: Tables, suspects: list[Suspect], rule: Rule | None, causes: int) -> Candidate:
    first, finding = suspects[0], describe(tables, suspects, rule)
    topic = RULE if first.pattern in _OF_RULES else RELATION
    clues = {"share": (len(suspects) - 1) / tables.held.height, "slipped": float(first.pattern == "slip")}
    clues["busy"] = math.log(causes)
    clues |= {name: float(np.median([suspect.clues.get(name, 0) for suspect in suspects])) for name in first.clues}
    if topic is RULE:
        clues["support"] = math.log1p(max(one.support for one in suspects) / len(suspects))
        clues["settled"] = sum(suspect.settled for suspect in suspects) / len(suspects)
    else:
        clues |= _run_clues(tables, suspects)
    reasons = {
        "grouped": "other rows of the same category are off too",
        "standard_rate": "they are off by one ratio, as with a discount",
        "crowd": "other rows miss by nearly as much",
        "strange_row": "the rest of the row is unusual too",
    }
    # A sum that is not believed is not written down, so its note names the cells by their values.
    advice = "look at these rows; keep them unless the source shows a mistake"
    note = replace(describe(tables, suspects, None), cause="unclear", advice=advice) if first.pattern == "sum" else None
    return Candidate(
        finding=finding, topic=topic, evidence={name: float(clues[name]) for name in topic.clues if name in clues},
        reasons=reasons, question=question(finding, first), otherwise=note,
    )  # fmt: skip


def _run_clues(tables: Tables, suspects: Sequence[Suspect]) -> dict[str, float]:
    """What some numbers that miss a relation show together, and beside their own column."""
    column, swapped = suspects[0].column, suspects[0].pattern == "swap"
    values = tables.held.numbers(column)[[suspect.row for suspect in suspects]]
    commonest = np.unique(tables.study.codes(column), return_counts=True)[1].max()
    clues = {
        "swapped": swapped, "many": math.log(len(suspects)), "one_ratio": not swapped and _one_ratio(values, suspects),
        "detached": max(min(suspect.clues.get("excess", 0) for suspect in suspects), 0),
        # A mistake is seldom made twice alike, and a column that is mostly one value makes any relation look tight.
        "repeated": math.log(len(suspects) / len(set(values))), "piled": max(commonest / tables.study.height - 0.1, 0),
    }  # fmt: skip
    # Cells with one cause have no mark against them for their number.
    return clues | {"many": 0} if clues["one_ratio"] > math.log(2) or "mirrored" in suspects[0].clues else clues


def _one_ratio(values: Floats, suspects: Sequence[Suspect]) -> float:
    """How many different values are off by much the same large factor, as after a change of unit; as a log."""
    logs = np.log(values / np.array([suspect.expected for suspect in suspects], dtype=np.float64))
    middle = float(np.median(logs))
    alike = values[(np.abs(logs - middle) < abs(middle) / 4) & (abs(middle) > math.log(2))]
    return math.log(len(set(alike))) if len(alike) > 0.8 * len(values) else 0


def _once_each(suspects: Iterable[Suspect]) -> list[Suspect]:
    """One wrong cell breaks every relation that it is in: keep the best account of it."""
    blamed: dict[int, dict[str, Suspect]] = defaultdict(dict)
    for suspect in sorted(suspects, key=_precedence):
        earlier = blamed[suspect.row]
        clashes = [earlier[name] for name in (suspect.column, *suspect.related) if name in earlier]
        clashes += [other for other in earlier.values() if other.pattern == "sum" and suspect.column in other.related]
        if all(suspect.pattern == other.pattern == "swap" and other.related == (suspect.column,) for other in clashes):
            earlier[suspect.column] = suspect
        elif (same := earlier.get(suspect.column)) and _restates(suspect, same):
            earlier[suspect.column] = replace(suspect, settled=same.settled)
    return [suspect for row in blamed.values() for suspect in row.values()]


def _restates(new: Suspect, old: Suspect) -> bool:
    """Whether the same verdict comes with closer witnesses."""
    closer = new.relation and old.relation and new.relation.looseness < old.relation.looseness
    return bool(closer and new.pattern == old.pattern and new.clues["excess"] > old.clues["excess"] - 1)


def _precedence(suspect: Suspect) -> tuple[Any, ...]:
    """A curve fits far better than any line, and a mirror takes in a whole run, so they go first."""
    looseness, slight = suspect.relation.looseness if suspect.relation else 1, suspect.clues.get("excess", 0) < 0
    doubts = slight, suspect.clues.keys().isdisjoint(("curve", "mirrored")), not suspect.settled
    return _PATTERNS.index(suspect.pattern), *doubts, looseness, -suspect.strength, suspect.column


KIND = Kind(
    name="combination",
    finds="cells that the rest of their row contradicts",
    propose={"rows": lambda context: context.derived(_study).candidates},
    scope=lambda context: context.derived(_study).scope,
    headline="{what} {does} not fit with {related}",
    picture="scatter",
    replaces=_WEAKER,
    urgency=1.5,
)

"""Cells that break a relation between numeric columns, and what kind of mistake would explain them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from amiss.checks.combination.excuses import crowding, like_their_level, on_a_curve, past_neighbours, standard_rate
from amiss.checks.combination.slips import slip_powers
from amiss.checks.combination.suspect import MOST_SUSPECTS, Suspect, worst
from amiss.checks.combination.swaps import swap_partners, swapped_pair
from amiss.checks.combination.tables import FALSE_ALARMS, Tables
from amiss.checks.evidence.columns import Columns
from amiss.stats.blame import DECISIVE, Blame, blame, slight
from amiss.stats.curves import find_curves
from amiss.stats.reach import patient_reach
from amiss.stats.relations import Relation
from amiss.stats.scales import ranked
from amiss.tally import Floats, Ints, Mask

# A relation is tight if it narrows its target this much: the columns then restate one another.
TIGHT = 0.1
# A miss of less than this share of the target's spread is not worth anyone's time.
LEAST_MISS = 0.25
# Rows scored at a time, which keeps the work in the processor's cache.
CHUNK = 1 << 14


def broken_relations(tables: Tables, sums: Sequence[set[str]]) -> Iterator[Suspect]:
    """The cells that miss a relation by more than its own tail allows. The columns of `sums` have a better rule."""
    for relation in tables.relations:
        if any(columns >= {tables.measures[member] for member in relation.members} for columns in sums):
            continue
        learnt = misses = _misses(relation, tables.sample, tables.measures)
        if tables.held is not tables.sample:
            misses = _misses(relation, tables.held, tables.measures)
        floor = max(4 * relation.width, 2 * relation.step, LEAST_MISS)
        if not (misses > floor).any():
            continue
        # A swap or a power of ten is evidence in itself, so it need not be as far out as a bare miss.
        suspect = max(patient_reach(learnt, 0.5 / len(misses), relation.step), floor)
        if 0 < np.count_nonzero(misses > suspect) <= 0.1 * len(misses):
            chance = FALSE_ALARMS / (len(misses) * len(tables.relations))
            unusual = max(patient_reach(learnt, chance, relation.step), suspect)
            yield from _suspects(tables, relation, misses, suspect, unusual)


def broken_curves(tables: Tables) -> Iterator[Suspect]:
    """The cells that lie far off a curve. Either of its two columns may be the wrong one."""
    curves = list(find_curves(tables.studied, tables.relations))
    for curve in curves:
        source, target = tables.measures[curve.source], tables.measures[curve.target]
        x, y = tables.held.stack([source, target])
        misses = curve.misses(x, y)
        sampled = misses if tables.sample is tables.held else curve.misses(*tables.sample.stack([source, target]))
        misses /= (limit := curve.limit(sampled, FALSE_ALARMS / (tables.held.height * len(curves))))
        if 0 < len(rows := np.flatnonzero(misses > 1)) <= min(0.05 * len(x), MOST_SUSPECTS):
            spread = np.nanstd(tables.studied[curve.target])
            tight = -math.log(min(max(1e-9, float(np.median(curve.widths)) / spread), 1))
            crowd, grouped = crowding(misses, rows), like_their_level(tables, rows, np.flatnonzero(misses > 0.5))
            for at, (row, to) in enumerate(zip(rows.tolist(), curve.expect(x[rows]).tolist(), strict=True)):
                clues = {
                    "curve": 1, "excess": math.log(misses[row]), "size": math.log1p(abs(y[row] - to) / spread),
                    "past_neighbours": math.log(min(limit * misses[row], 100)),
                    "tight": tight, "crowd": crowd[at], "grouped": grouped[at],
                }  # fmt: skip
                yield Suspect(row, target, (source,), "relation", to, float(misses[row]), clues, settled=False)


def _misses(relation: Relation, columns: Columns, names: list[str]) -> Floats:
    members = [names[member] for member in relation.members]
    parts = (columns.stack(members, slice(start, start + CHUNK)) for start in range(0, columns.height, CHUNK))
    return np.concatenate([relation.misses(part) for part in parts])


def _suspects(tables: Tables, relation: Relation, misses: Floats, suspect: float, unusual: float) -> Iterator[Suspect]:
    rows = worst(np.flatnonzero(misses > suspect), misses)
    names = [tables.measures[column] for column in relation.columns]
    members, values = names[: len(relation.members)], tables.held.stack(names, rows)
    case = blame(relation, values)
    partners = swap_partners(tables, relation, rows, values, case, tight=relation.looseness < TIGHT)
    usual = float(np.quantile(misses[misses <= suspect][:10_000], 0.98))
    powers = slip_powers(tables, members, rows, misses, case.expected, _tolerance(relation, case.expected, usual))

    culprits, settled = _culprits(tables, relation, case, powers)
    blamed = culprits, np.arange(len(rows))
    swapped = partners[0] >= 0
    bare = ~swapped & (powers[blamed] == 0)

    kept = swapped | ~slight(relation, values, case.expected)[blamed]
    kept &= ~bare | (misses[rows] > math.sqrt(suspect * unusual))
    if kept.any():
        kept[kept] = ~on_a_curve(tables, relation, values[:, kept], culprits[kept])
    if not kept.any():
        return
    # One source that swaps all its rows is no excuse for them.
    astray = np.setdiff1d(np.flatnonzero(misses > max(unusual / 3, 2 * relation.width)), rows[swapped], True)
    standard = relation.member_scales.standard
    errors = np.nan_to_num(np.abs(standard(values[: len(members)]) - standard(case.expected)))[blamed]
    evidence = {
        "excess": np.log(misses[rows] / unusual),
        "size": np.log1p(errors),
        "tight": np.full(len(rows), -math.log(max(relation.looseness, 1e-3))),
        "crowd": crowding(misses, rows),
        "past_neighbours": past_neighbours(tables, relation, values, culprits),
        "grouped": like_their_level(tables, rows, astray),
        "standard_rate": ~swapped & standard_rate(values[blamed], case.expected[blamed]),
        # If the row is strange even without the cell, the relation may simply not cover such rows.
        "strange_row": ~swapped * np.log1p(np.maximum(case.rest[blamed] / len(names) - 3, 0)),
    }
    agreeing = int(np.count_nonzero(misses <= suspect))
    for at in np.flatnonzero(kept).tolist():
        row, member = int(rows[at]), int(culprits[at])
        clues = {name: float(figures[at]) for name, figures in evidence.items()}
        if swapped[at]:
            yield from swapped_pair(tables, row, names[partners[0, at]], names[partners[1, at]], misses[row], clues)
            continue
        related = tuple(name for name in sorted(members) if name != names[member])
        yield Suspect(
            row, names[member], related, "relation" if bare[at] else "slip", float(case.expected[member, at]),
            float(errors[at]), clues, int(powers[member, at]), bool(settled[at]), agreeing, relation,
        )  # fmt: skip


def _culprits(tables: Tables, relation: Relation, case: Blame, powers: Ints) -> tuple[Ints, Mask]:
    """The member to blame in each row, and whether it is plainly that one."""
    study = tables.studied[relation.members]
    # A power of ten is such a coincidence that it outweighs some doubt about which cell is wrong.
    guilt = case.doubts(relation, study) - 2 * DECISIVE * ((powers != 0) & _within(study, case.expected))
    return guilt.argmin(axis=0), np.sort(guilt, axis=0)[1] - guilt.min(axis=0) > DECISIVE


def _tolerance(relation: Relation, expected: Floats, usual: float) -> Floats:
    """The relative standard error of each value expected, given the miss that 98% of rows stay within."""
    scales = relation.member_scales
    # 98% of a normal distribution lies within 2.33 standard deviations.
    with np.errstate(all="ignore"):
        errors = usual / 2.33 * scales.spread / np.abs(relation.weights)
        return np.asarray(errors[:, None] / np.where(scales.logged[:, None], 1, np.abs(expected)))


def _within(study: Floats, expected: Floats) -> Mask:
    """Which values lie in the range that their columns commonly cover."""
    ordered = np.sort(study, axis=1)
    low, high = ranked(ordered, 0.02)[:, None], ranked(ordered, 0.98)[:, None]
    with np.errstate(over="ignore"):
        return np.asarray((expected >= low - (high - low) / 2) & (expected <= high + (high - low) / 2))

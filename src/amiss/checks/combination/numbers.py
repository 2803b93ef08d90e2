"""Cells that break a relation between numeric columns, and what kind of mistake would explain them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from amiss.checks.combination.excuses import like_neighbours, like_their_level, on_a_curve, standard_rate
from amiss.checks.combination.slips import slip_powers
from amiss.checks.combination.swaps import swap_partners, swapped_pair
from amiss.checks.combination.table import FALSE_ALARMS, PATIENCE, Columns, Suspect, Tables, is_rare
from amiss.findings import Level
from amiss.stats.blame import DECISIVE, SECOND_GAIN, blame, slight, unheard_of
from amiss.stats.curves import find_curves
from amiss.stats.reach import reach
from amiss.stats.relations import Relation
from amiss.stats.scales import ranked
from amiss.tally import Floats, Mask

# A relation is tight if it narrows its target this much: the columns then restate one another.
TIGHT = 0.1
# Up to here, a correlation of 0.95, a lone miss with room to spare is still taken for a mistake.
CLOSE = 0.3
# A miss of less than this share of the target's spread is not worth anyone's time.
LEAST_MISS = 0.25
# Rows scored at a time, which keeps the work in the processor's cache.
CHUNK = 1 << 14


def broken_relations(tables: Tables) -> Iterator[Suspect]:
    """The cells that miss a relation by far more than its own tail allows."""
    for relation in tables.relations:
        learnt = misses = _misses(relation, tables.sample, tables.measures)
        if tables.held is not tables.sample:
            misses = _misses(relation, tables.held, tables.measures)
        floor = max(4 * relation.width, 2 * relation.step, LEAST_MISS)
        if not (misses > floor).any():
            continue
        # A swap or a power of ten is evidence in itself, so it need not be as far out as a bare miss.
        suspect = max(reach(learnt, 0.5 / len(misses), step=relation.step, blind=0, patience=PATIENCE), floor)
        if relation.looseness < TIGHT or (misses > suspect).any():
            bounds = Bounds.of(relation, learnt, suspect, FALSE_ALARMS / (len(misses) * len(tables.relations)))
            if 0 < np.count_nonzero(misses > bounds.suspect) <= 0.1 * len(misses):
                yield from _judge(tables, relation, misses, bounds)


def broken_curves(tables: Tables) -> Iterator[Suspect]:
    """The cells that lie far off a curve. Either of its two columns may be the wrong one."""
    curves = list(find_curves(tables.study.stack(tables.measures), tables.relations))
    for curve in curves:
        source, target = tables.measures[curve.source], tables.measures[curve.target]
        x, y = tables.held.stack([source, target])
        misses = curve.misses(x, y)
        sampled = misses if tables.sample is tables.held else curve.misses(*tables.sample.stack([source, target]))
        misses /= curve.limit(sampled, FALSE_ALARMS / (tables.held.height * len(curves)))
        rows, near = np.flatnonzero(misses > 1), int(np.count_nonzero(misses > 0.5))
        # A crowd of near misses shows that something else has a say in the target.
        if is_rare(near, len(x)) and near <= 2 * len(rows):
            level: Level = "warning" if np.all(misses[rows] > 1.5) else "note"
            for row, expected in zip(rows.tolist(), curve.expect(x[rows]).tolist(), strict=True):
                yield Suspect(row, target, (source,), "relation", level, expected, float(misses[row]), settled=False)


def _misses(relation: Relation, columns: Columns, names: list[str]) -> Floats:
    members = [names[member] for member in relation.members]
    parts = (columns.stack(members, slice(start, start + CHUNK)) for start in range(0, columns.height, CHUNK))
    return np.concatenate([relation.misses(part) for part in parts])


@dataclass(frozen=True)
class Bounds:
    """Sizes of miss for one relation.

    98% of rows stay within `usual`. Past `suspect` a swap or a slip is looked for. With neither, a miss
    gets a note past `unusual` and a warning past `wrong`.
    """

    usual: float
    suspect: float
    unusual: float
    wrong: float

    @classmethod
    def of(cls, relation: Relation, misses: Floats, suspect: float, chance: float) -> Bounds:
        known = misses[~np.isnan(misses)]
        ordinary = known[known <= suspect]
        usual = float(np.partition(ordinary, len(ordinary) * 98 // 100)[len(ordinary) * 98 // 100])
        noise = max(5 * relation.width, relation.step / 2, 0.02)
        unusual = max(reach(known, chance, step=relation.step, blind=0, patience=PATIENCE), noise, suspect)
        exceptions, tight = known[known > noise], relation.looseness < TIGHT
        count, gross = len(exceptions), np.count_nonzero(exceptions > unusual)

        if count - gross <= max(gross / 2, 2) and is_rare(count, len(known), 0.05):
            # A handful of exceptions are mistakes. Dozens more often show a gap in the rule, unless they are gross.
            share = 0.05 if count <= 5 else 0.025 if count <= 25 else 0.012 if np.median(exceptions) > 1 else 0.002
            margin = 1 if tight else 1.25 if relation.looseness < CLOSE else np.inf
            if is_rare(count, len(known), share):
                return cls(usual, suspect, unusual, unusual * margin)
            if tight:
                return cls(usual, suspect, unusual, max(25 * float(np.median(exceptions)), unusual))
        # Exceptions that are common, or mostly small, are how the columns really behave.
        # Only a miss that dwarfs theirs is then a mistake.
        wrong = max(25 * float(np.median(exceptions)), 2) if tight else np.inf
        unusual = max(unusual, reach(exceptions, 0.05 / count, patience=PATIENCE))
        return cls(usual, min(suspect, wrong), min(unusual, wrong), wrong)


def _judge(tables: Tables, relation: Relation, misses: Floats, bounds: Bounds) -> Iterator[Suspect]:
    rows = np.flatnonzero(misses > bounds.suspect)
    names = [tables.measures[column] for column in relation.columns]
    members, values = names[: len(relation.members)], tables.held.stack(names, rows)
    case = blame(relation, values)
    partners = swap_partners(tables, relation, rows, values, case, tight=relation.looseness < TIGHT)
    powers = slip_powers(tables, members, rows, misses, case.expected, _tolerance(relation, case.expected, bounds))

    # A power of ten is such a coincidence that it outweighs some doubt about which cell is wrong.
    study = tables.study.stack(members)
    guilt = case.rest - 2 * DECISIVE * ((powers != 0) & _within(study, case.expected))
    guilt += 2 * DECISIVE * unheard_of(relation, study, case.expected)
    culprits = guilt.argmin(axis=0)
    blamed = culprits, np.arange(len(rows))
    settled = np.sort(guilt, axis=0)[1] - guilt[blamed] > DECISIVE
    swapped = partners[0] >= 0
    bare = ~swapped & (powers[blamed] == 0)

    kept = swapped | ~slight(relation, values, case.expected)[blamed]
    kept &= ~bare | (misses[rows] > bounds.unusual)
    if (doubtful := kept & (bare | swapped)).any():
        # One source that swaps all its rows is no excuse for them.
        astray = np.setdiff1d(np.flatnonzero(misses > max(bounds.unusual / 3, 2 * relation.width)), rows[swapped], True)
        kept[doubtful] = ~like_their_level(tables, rows[doubtful], astray)
    if (doubtful := kept & ~swapped).any():
        kept[doubtful] = ~like_neighbours(tables, relation, values[:, doubtful], culprits[doubtful])
    kept[kept] = ~on_a_curve(tables, relation, values[:, kept], culprits[kept])

    # If the row is strange even without the cell, the relation may simply not cover such rows.
    coherent = case.rest[blamed] < 3 * len(names) + 30 + SECOND_GAIN
    wrong = (~bare & coherent) | (misses[rows] > bounds.wrong * np.where(coherent, 1, 3))
    wrong &= swapped | ~standard_rate(values[blamed], case.expected[blamed])
    standard = relation.member_scales.standard
    errors = np.nan_to_num(np.abs(standard(values[: len(members)]) - standard(case.expected)))[blamed]
    agreeing = int(np.count_nonzero(misses <= bounds.suspect))
    for i in np.flatnonzero(kept).tolist():
        row, member = int(rows[i]), int(culprits[i])
        if swapped[i]:
            yield from swapped_pair(tables, row, names[partners[0, i]], names[partners[1, i]], float(misses[row]))
            continue
        yield Suspect(
            row=row,
            column=names[member],
            related=tuple(
                name for _, name in sorted(zip(relation.members, members, strict=True)) if name != names[member]
            ),
            pattern="relation" if bare[i] else "slip",
            level="warning" if wrong[i] else "note",
            expected=float(case.expected[member, i]),
            strength=float(errors[i]),
            power=int(powers[member, i]),
            settled=bool(settled[i]),
            support=agreeing,
            relation=relation,
        )


def _tolerance(relation: Relation, expected: Floats, bounds: Bounds) -> Floats:
    """The relative standard error of each value expected."""
    scales = relation.member_scales
    # 98% of a normal distribution lies within 2.33 standard deviations.
    with np.errstate(all="ignore"):
        errors = bounds.usual / 2.33 * scales.spread / np.abs(relation.weights)
        return np.asarray(errors[:, None] / np.where(scales.logged[:, None], 1, np.abs(expected)))


def _within(study: Floats, expected: Floats) -> Mask:
    """Which values lie in the range that their columns commonly cover."""
    ordered = np.sort(study, axis=1)
    low, high = ranked(ordered, 0.02)[:, None], ranked(ordered, 0.98)[:, None]
    with np.errstate(over="ignore"):
        return np.asarray((expected >= low - (high - low) / 2) & (expected <= high + (high - low) / 2))

"""Cells that break a relation between numeric columns, and what kind of mistake would explain them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from amiss.checks.combination_slips import slip_powers
from amiss.checks.combination_swaps import swap_partners, swapped_pair
from amiss.checks.combination_table import FALSE_ALARMS, Columns, Suspect, Tables, is_rare
from amiss.rows.blame import SECOND_GAIN, Blame, blame
from amiss.rows.reach import reach
from amiss.rows.relations import Relation
from amiss.tally import Floats, Ints, Mask

# A relation is tight if it narrows its target this much: the columns then restate one another.
TIGHT = 0.1
# Up to here, a correlation of 0.95, a lone miss with room to spare is still taken for a mistake.
CLOSE = 0.3
# A squared distance of 9 is odds of 90 to 1 for one cell being the culprit rather than another.
DECISIVE = 9.0
# A miss of less than this share of the target's spread is not worth anyone's time.
LEAST_MISS = 0.25
# A pair that is this tight is a straight line, and no curve.
STRAIGHT = 0.005
CHUNK = 1 << 14


def broken_relations(tables: Tables) -> Iterator[Suspect]:
    """The cells that miss a relation by far more than its own tail allows."""
    relations = tables.relations
    for relation in relations:
        learnt = misses = _misses(relation, tables.sample, tables.measures)
        if tables.held is not tables.sample:
            misses = _misses(relation, tables.held, tables.measures)
        floor = max(4 * relation.width, 2 * relation.step, LEAST_MISS)
        if (misses > floor).any():
            # A swap or a power of ten is evidence in itself, so it need not be as far out as a bare miss.
            suspect = max(reach(learnt, 0.5 / len(misses), step=relation.step, blind=0), floor)
            if relation.looseness < TIGHT or (misses > suspect).any():
                bounds = Bounds.of(relation, learnt, suspect, FALSE_ALARMS / (len(misses) * len(relations)))
                if 0 < np.count_nonzero(misses > bounds.suspect) <= 0.1 * len(misses):
                    yield from _judge(tables, relation, misses, bounds)


def _misses(relation: Relation, columns: Columns, names: list[str]) -> Floats:
    members = [names[member] for member in relation.members]
    scales = relation.scales.take(slice(len(members)))
    parts = (columns.stack(members, slice(start, start + CHUNK)) for start in range(0, columns.height, CHUNK))
    return np.concatenate([relation.misses_of(scales.standard(part)) for part in parts])


@dataclass(frozen=True)
class Bounds:
    """The misses past which a cell is no longer `usual`, is `suspect`, is `unusual` even without a pattern, is `wrong`."""

    usual: float
    suspect: float
    unusual: float
    wrong: float

    @classmethod
    def of(cls, relation: Relation, misses: Floats, suspect: float, chance: float) -> Bounds:
        known = misses[~np.isnan(misses)]
        noise = max(5 * relation.width, relation.step / 2, 0.02)
        unusual = max(reach(known, chance, step=relation.step, blind=0), noise, suspect)
        ordinary = known[known <= suspect]
        usual = float(np.partition(ordinary, len(ordinary) * 98 // 100)[len(ordinary) * 98 // 100])
        exceptions = known[known > noise]
        gross = np.count_nonzero(exceptions > unusual)
        tight = relation.looseness < TIGHT
        few = is_rare(len(exceptions), len(known), 0.002 if len(exceptions) > 25 else 0.012)
        if few and len(exceptions) - gross <= max(gross / 2, 2):
            return cls(
                usual, suspect, unusual, unusual * (1 if tight else 1.25 if relation.looseness < CLOSE else np.inf)
            )
        # Exceptions that are common, or mostly small, are how the columns really behave.
        # Only a miss that dwarfs theirs is then a mistake.
        wrong = max(25 * float(np.median(exceptions)), 2) if tight else np.inf
        return cls(
            usual, min(suspect, wrong), min(max(unusual, reach(exceptions, 0.05 / len(exceptions))), wrong), wrong
        )


def _judge(tables: Tables, relation: Relation, misses: Floats, bounds: Bounds) -> Iterator[Suspect]:
    rows = np.flatnonzero(misses > bounds.suspect)
    names = [tables.measures[column] for column in relation.columns]
    values = tables.held.stack(names, rows)
    case = blame(relation, values)
    members = names[: len(relation.members)]
    tolerance = _tolerance(relation, case, bounds)
    powers = slip_powers(tables, members, rows, misses, case.expected, tolerance)
    # A power of ten is such a coincidence that it outweighs some doubt about which cell is wrong.
    guilt = case.rest - 2 * DECISIVE * (powers != 0)
    culprits = guilt.argmin(axis=0)
    settled = np.sort(guilt, axis=0)[1] - guilt.min(axis=0) > DECISIVE
    powers = powers[culprits, np.arange(len(rows))]
    partners = swap_partners(tables, relation, rows, values, case, tight=relation.looseness < TIGHT)

    plain = (powers == 0) & (partners[0] < 0)
    excused = plain & (misses[rows] <= bounds.unusual)
    excused |= (partners[0] < 0) & _slight(relation, values, case)[culprits, np.arange(len(rows))]
    if (plain & ~excused).any():
        astray = np.flatnonzero(misses > max(bounds.unusual / 3, 2 * relation.width))
        excused |= plain & tables.peculiar(rows, astray)
        excused[plain] |= _misses_nearby(tables, relation, values[:, plain], culprits[plain]) > misses[rows[plain]] / 4
    if len(members) > 2 or relation.looseness > STRAIGHT:
        for member in np.unique(culprits[~excused]):
            excused |= (culprits == member) & _on_a_curve(tables.study.stack(names), values, member)
    with np.errstate(all="ignore"):
        scales = relation.scales.take(slice(len(members)))
        errors = np.abs(scales.standard(values[: len(members)]) - scales.standard(case.expected))
    # If the row is strange even without the cell, the relation may simply not cover such rows.
    coherent = case.rest[culprits, np.arange(len(rows))] < 3 * len(names) + 30 + SECOND_GAIN
    wrong = ~plain | (misses[rows] > bounds.wrong * np.where(coherent, 1, 3))
    agreeing = int(np.count_nonzero(misses <= bounds.suspect))

    for i in np.flatnonzero(~excused).tolist():
        row, member = int(rows[i]), int(culprits[i])
        if partners[0, i] >= 0:
            yield from swapped_pair(tables, row, names[partners[0, i]], names[partners[1, i]], float(misses[row]))
            continue
        yield Suspect(
            row=row,
            column=names[member],
            related=tuple(name for name in members if name != names[member]),
            pattern="relation" if plain[i] else "slip",
            level="warning" if wrong[i] else "note",
            expected=float(case.expected[member, i]),
            strength=float(np.fmax(errors[member, i], 0)),
            power=int(powers[i]),
            settled=bool(settled[i]),
            support=agreeing,
            relation=relation,
        )


def _tolerance(relation: Relation, case: Blame, bounds: Bounds) -> Floats:
    """The relative error of each value expected, raised where the relation's real tail is longer than the model's."""
    scales = relation.scales.take(slice(len(relation.members)))
    # 98% of a normal distribution lies within 2.33 standard deviations.
    errors = bounds.usual / 2.33 * scales.spread / np.abs(relation.weights)
    with np.errstate(all="ignore"):
        return np.fmax(case.tolerance, errors[:, None] / np.where(scales.logged[:, None], 1, np.abs(case.expected)))


def _slight(relation: Relation, values: Floats, case: Blame) -> Mask:
    """Which cells are far out only as a ratio: near zero, a little noise or rounding doubles a value."""
    scales = relation.scales.take(slice(len(relation.members)))
    noise = relation.width * scales.spread / np.abs(relation.weights)
    least = np.exp(np.where(scales.logged, scales.centre, -np.inf)) * np.minimum(8 * noise, 0.4)
    return np.asarray(np.abs(values[: len(least)] - case.expected) < least[:, None])


def _misses_nearby(tables: Tables, relation: Relation, values: Floats, culprits: Ints) -> Floats:
    """The miss that is usual among the rows most like each of these in the cells that are not blamed."""
    count = len(relation.members)
    scales = relation.scales.take(slice(count))
    peers = scales.standard(tables.study.stack([tables.measures[member] for member in relation.members]))
    peers = peers[:, ~np.isnan(peers).any(axis=0)]
    misses, scores = relation.misses_of(peers), scales.standard(values[:count])
    trusted = np.arange(count)[:, None] != culprits
    usual = np.zeros(len(culprits))
    # Where suspects are many, they are a pattern of their own and no quirk of one corner.
    if len(culprits) <= 300:
        apart = trusted.T @ peers**2 - 2 * (trusted * scores).T @ peers
        usual = np.sort(misses[np.argpartition(apart, 9, axis=1)[:, :10]], axis=1)[:, 6]
    return usual


def _on_a_curve(study: Floats, values: Floats, member: int) -> Mask:
    """In which rows a cell keeps to a curve that ties it exactly to another column, such as its logarithm.

    A straight line through a curve misses its ends.
    """
    kept = np.zeros(values.shape[1], dtype=bool)
    for other in set(range(len(study))) - {member}:
        x, y = study[[other, member]][:, ~np.isnan(study[[other, member]]).any(axis=0)]
        sign = 1 if y[x.argmax()] > y[x.argmin()] else -1
        order = np.lexsort((sign * y, x))
        x, y = x[order], sign * y[order]
        rising = x[1:] > x[:-1]
        if np.all(y[1:] >= y[:-1]) and np.count_nonzero(rising) > 10 and np.mean(rising == (y[1:] > y[:-1])) > 0.9:
            edged = np.concatenate([[-np.inf], y, [np.inf]])
            below, above = np.searchsorted(x, values[other]), np.searchsorted(x, values[other], "right") + 1
            kept |= (
                (edged[below] <= sign * values[member])
                & (sign * values[member] <= edged[above])
                & ~np.isnan(values[other])
            )
    return kept

"""Innocent reasons for a row to miss a relation. `values` holds the relation's columns in the rows concerned."""

from __future__ import annotations

import numpy as np

from amiss.checks.combination.tables import Tables
from amiss.stats.regressions import inner_products
from amiss.stats.relations import EXACT, Relation
from amiss.tally import Floats, Ints, Mask

MOST_LABELS = 30


def standard_rate(values: Floats, expected: Floats) -> Mask:
    """Which cells are off by the same modest ratio as two others or more, as a discount or a surcharge would be."""
    with np.errstate(all="ignore"):
        ratios = np.clip(values / expected, -10, 10)
    ordered = np.sort(ratios)
    alike = np.searchsorted(ordered, ratios * 1.005) - np.searchsorted(ordered, ratios * 0.995)
    return np.asarray(
        (ratios > 0.49) & (ratios < 1.51) & (np.abs(ratios - 1) > 0.015) & (alike >= max(3, len(ratios) / 3))
    )


def crowding(misses: Floats, rows: Ints) -> Floats:
    """How many other rows miss by a third as much or more, for each of these rows, as a log.

    A crowd of near misses shows that something else has a say.
    """
    others = np.delete(misses, rows)
    near = np.sort(others[others > misses[rows].min() / 3])
    return np.log1p((len(near) - np.searchsorted(near, misses[rows] / 3)) / len(rows))


def past_neighbours(tables: Tables, relation: Relation, values: Floats, culprits: Ints) -> Floats:
    """The log of how much further each row misses than the ten most like it in the cells that are not blamed."""
    study = tables.studied[relation.members]
    misses, values = relation.misses(study), values[: len(study)]
    peers, misses = relation.member_scales.standard(study[:, ~np.isnan(misses)]), misses[~np.isnan(misses)]
    trusted = np.arange(len(peers))[:, None] != culprits
    own = np.vstack([trusted, -2 * trusted * relation.member_scales.standard(values)])
    apart = inner_products(own.T, np.vstack([peers**2, peers]).T)
    usual = np.sort(misses[np.argpartition(apart, 9, axis=1)[:, :10]], axis=1)[:, 6]
    return np.asarray(np.log(np.clip(relation.misses(values) / (usual + 1e-9), 1, 100)))


def like_their_level(tables: Tables, rows: Ints, astray: Ints, but: str | None = None) -> Mask:
    """Which of these rows belong to a level of some category of which a fifth or more is `astray`.

    A state that breaks a relation in every year is a peculiar state, not a run of errors.
    """
    found = np.zeros(len(rows), dtype=bool)
    for name in set(tables.labels[:MOST_LABELS]) - {but} if len(astray) > 1 else []:
        codes = tables.held.codes(name)
        levels, counts = np.unique(codes[astray], return_counts=True)
        if not (shared := (counts > 1) & np.isin(levels, codes[rows])).any():
            continue
        # The study rows rule out the large levels without a pass over the table.
        studied = np.sort(tables.study.codes(name))
        seen = np.searchsorted(studied, levels, side="right") - np.searchsorted(studied, levels)
        if (shared := shared & ((seen - 3) * tables.held.height < 10 * counts * tables.study.height)).any():
            members, sizes = np.unique(codes[np.isin(codes, levels[shared])], return_counts=True)
            found |= np.isin(codes[rows], members[counts[shared] >= 0.2 * sizes])
    return found


def on_a_curve(tables: Tables, relation: Relation, values: Floats, culprits: Ints) -> Mask:
    """In which rows the blamed cell keeps to a curve that ties it exactly to another column, such as its logarithm.

    A straight line through a curve misses its ends.
    """
    kept = np.zeros(len(culprits), dtype=bool)
    if len(relation.members) == 2 and relation.looseness < EXACT:
        return kept
    study = tables.studied[relation.columns]
    with np.errstate(over="ignore"):
        moves = np.sign(np.diff(study[:, :100]))
    for member in np.unique(culprits).tolist():
        agreement = moves * moves[member]
        rising, falling = (agreement > 0).any(axis=1), (agreement < 0).any(axis=1)
        for other in set(np.flatnonzero(rising != falling).tolist()) - {member}:
            sign = 1 if rising[other] else -1
            between = _between(study[other], sign * study[member], values[other], sign * values[member])
            kept |= between & (culprits == member)
    return kept


def _between(x: Floats, y: Floats, at: Floats, value: Floats) -> Mask:
    """If y rises strictly with x, whether each value lies between the y of the x on either side of `at`."""
    known = ~np.isnan(x) & ~np.isnan(y)
    order = np.lexsort((y[known], x[known]))
    x, y = x[known][order], y[known][order]
    rising = x[1:] > x[:-1]
    if np.any(y[1:] < y[:-1]) or np.count_nonzero(rising) <= 10 or np.mean(rising == (y[1:] > y[:-1])) < 0.9:
        return np.zeros(len(at), dtype=bool)
    edged = np.concatenate([[-np.inf], y, [np.inf]])
    below, above = edged[np.searchsorted(x, at)], edged[np.searchsorted(x, at, side="right") + 1]
    return np.asarray((below <= value) & (value <= above) & ~np.isnan(at))

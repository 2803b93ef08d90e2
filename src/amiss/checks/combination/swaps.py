"""Two fields of a row entered in each other's place."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np
import polars as pl

from amiss.checks.combination.suspect import MOST_SUSPECTS, Suspect
from amiss.checks.combination.tables import Tables
from amiss.engines.plain import as_numbers
from amiss.stats.blame import Blame, distances
from amiss.stats.relations import FEWEST_ROWS, Relation
from amiss.stats.scales import BLOCK, Scales, ranked
from amiss.tally import Floats, Ints, Mask

# How much more squared distance an exchange may leave than the best value for one cell does.
AS_WELL, MUCH_BETTER = 6, -25
# Fewer rows than this cannot show that they are mirror images of the others.
FEWEST_MIRRORED = 7


def swapped_pair(
    tables: Tables, row: int, first: str, second: str, strength: float, clues: Mapping[str, float]
) -> Iterator[Suspect]:
    """A suspect for each of the two cells, expecting the value of the other."""
    for column, other in (first, second), (second, first):
        yield Suspect(row, column, (other,), "swap", tables.held.value(other, row), float(strength), clues)


def swap_partners(tables: Tables, relation: Relation, rows: Ints, values: Floats, case: Blame, *, tight: bool) -> Ints:
    """For each row that breaks a relation, the positions of two columns whose exchange mends it, or -1."""
    # An exchange has no freedom, and yet must explain the row much better than the best value for any one cell.
    # Within a tight relation between finely measured columns, or between a low and a high, as well is enough.
    single = case.rest.min(axis=0)
    mended = np.minimum(3 * len(values) + 15, distances(relation, values) - 36)
    exact = tight and relation.scales.distinct[: len(relation.members)].min() >= 20
    partners, left = np.full((2, len(rows)), -1), np.empty(len(rows))
    pairs = np.array([pair for pair in combinations(range(len(values)), 2) if pair[0] < len(relation.members)])
    allowance = np.where(pairs[:, 1] < len(relation.members), AS_WELL, MUCH_BETTER)[:, None]
    orders = np.tile(np.arange(len(values)), (len(pairs), 1))
    np.put_along_axis(orders, pairs, pairs[:, ::-1], axis=1)
    for start in range(0, len(rows), 1000):
        part = slice(start, start + 1000)
        exchanged = values[:, part][orders.T]
        after = distances(relation, exchanged.reshape(len(values), -1)).reshape(len(pairs), -1)
        blank = np.isnan(values[:, part][pairs]).any(axis=1)
        after[blank | (after > np.minimum(single[part] + allowance, mended[part]))] = np.inf
        left[part] = after.min(axis=0)
        partners[:, part] = np.where(left[part] < np.inf, pairs[after.argmin(axis=0)].T, -1)
    for pair in np.unique(partners[:, partners[0] >= 0], axis=1).T:
        these = np.flatnonzero((partners == pair[:, None]).all(axis=0))
        convincing = (left[these] <= single[these] + MUCH_BETTER) | (
            exact or _low_and_high(tables, relation.columns[pair])
        )
        partners[:, these[~(convincing & _harmless(tables, rows[these], *relation.columns[pair]))]] = -1
    return partners


def _low_and_high(tables: Tables, pair: Ints) -> bool:
    """Whether two measures are like a minimum and a maximum: alike in spread, and all but always in order."""
    study = tables.studied[pair]
    fewer, more = sorted(int(np.count_nonzero(first < second)) for first, second in (study, study[::-1]))
    narrow, wide = np.sort(Scales.of(study).spread)
    return bool(more >= FEWEST_ROWS and fewer <= max(0.012 * more, 2) and wide / 3 < narrow)


def _harmless(tables: Tables, rows: Ints, first: int, second: int) -> Mask:
    """In which of these rows exchanging two measures breaks no relation that held before."""
    harmless = np.ones(len(rows), dtype=bool)
    for relation in tables.relations:
        if first in relation.members or second in relation.members:
            exchange = {first: second, second: first}
            before = relation.misses(tables.held.stack([tables.measures[column] for column in relation.members], rows))
            names = [tables.measures[exchange.get(column, column)] for column in relation.members]
            after = relation.misses(tables.held.stack(names, rows))
            harmless &= ~(after > np.maximum(2 * before, 4 * relation.width + 0.05))
    return harmless


def crossed_ranges(tables: Tables) -> Iterator[Suspect]:
    """Swaps that need no relation: each of two cells is far outside its own column, and well inside the other's."""
    if len(tables.measures) < 2 or tables.study.height < FEWEST_ROWS:
        return
    ordered = np.sort(tables.studied, axis=1)
    low, high = ranked(ordered, 0.06), ranked(ordered, 0.94)
    with np.errstate(over="ignore", invalid="ignore"):
        span = np.where((high > low) & ((np.diff(ordered) > 0).sum(axis=1) >= 10), high - low, np.nan)
        floors, ceilings, bottoms, tops = low - span, high + span, low - span / 2, high + span / 2

    def held(column: int) -> pl.Series:
        """Few rows are read, so the column is not made an array."""
        return tables.held.column(tables.measures[column])

    # The smaller value lands in the column of larger ones, and only a column with another below it can take one.
    for larger in np.flatnonzero(floors > np.fmin.reduce(bottoms)).tolist():
        if not len(sunk := (held(larger) < floors[larger]).arg_true().to_numpy().astype(np.int64)):
            continue
        small = as_numbers(held(larger)[sunk])
        near = np.arange(max(larger - BLOCK // 2, 0), min(larger + BLOCK // 2, len(tables.measures)))
        for smaller in near[
            (ceilings[near] < tops[larger]) & (bottoms[near] <= small.max()) & (tops[near] >= small.min())
        ]:
            large = as_numbers(held(smaller)[sunk])
            fits = (large > ceilings[smaller]) & (large >= bottoms[larger]) & (large <= tops[larger])
            rows = sunk[fits & (small >= bottoms[smaller]) & (small <= tops[smaller])]
            if not len(rows):
                continue
            risen = int(np.count_nonzero(as_numbers(held(smaller)) > ceilings[smaller]))
            # Two long tails meet by chance now and then; swaps account for much of both.
            if len(rows) >= 0.3 * min(len(sunk), risen) and len(sunk) * risen < 0.07 * len(rows) * tables.held.height:
                for row in rows[_harmless(tables, rows, larger, smaller)].tolist():
                    strength = float((low[larger] - small[sunk.searchsorted(row)]) / span[larger])
                    names, clues = (tables.measures[larger], tables.measures[smaller]), {"crossed": math.log(strength)}
                    yield from swapped_pair(tables, row, *names, strength, clues | {"size": math.log1p(4 * strength)})


def mirrored_rows(tables: Tables) -> Iterator[Suspect]:
    """Swaps between two measures that nearly always come in one order, whatever the reason for it.

    Honest rows overstep such an order by a little. Swapped ones do so by as much as the other rows keep to it.
    """
    for names in tables.ordered:
        low, high = map(tables.held.numbers, names)
        if not FEWEST_MIRRORED <= len(rows := np.flatnonzero(low > high)) <= min(0.04 * len(low), MOST_SUSPECTS):
            continue
        less, more = (study := tables.study.stack(names))[:, study[0] < study[1]]
        # Columns that are mostly equal record one thing twice, which may move either way.
        if len(less) < max(int(np.count_nonzero(study[0] == study[1])), 0.2 * tables.study.height):
            continue
        # Exchanged, they must be ordinary in their gap, in their ratio, and in each of their cells.
        views = [(b - a, (b - a) / (np.abs(a) + np.abs(b)), a, b) for a, b in [(less, more), (high[rows], low[rows])]]
        if (varied := min(len(set(low[rows])), len(set(high[rows])))) >= FEWEST_MIRRORED and all(map(_alike, *views)):
            for row in rows.tolist():
                yield from swapped_pair(tables, row, *names, low[row] - high[row], {"mirrored": math.log(varied)})


def _alike(usual: Floats, values: Floats) -> bool:
    """Whether the values could be a random few of the usual ones, by Kolmogorov's test at about one in a hundred."""
    usual, values = np.sort(usual), np.sort(values)
    ranks = (usual.searchsorted(values) + usual.searchsorted(values, side="right")) / (2 * len(usual))
    apart = np.abs(ranks - (np.arange(len(values)) + 0.5) / len(values)).max() + 0.5 / len(values)
    return bool(apart < min(1.6 / math.sqrt(len(values)) + 0.02, 0.45))

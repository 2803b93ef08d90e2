"""What a category says about other columns: the level of another category, or the size of a number.

Categories are integer codes, with `MISSING` for a blank. Rows must come in random order.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from amiss.immutable import immutable
from amiss.stats.reach import patient_reach
from amiss.stats.scales import BLOCK, Scales, loggable
from amiss.tally import Floats, Ints, Mask

MISSING = -1
# Fewer pairs of rows with the same level than this cannot show a pattern.
FEWEST_PAIRS = 15
# A level speaks for its rows only if it has this many that agree.
QUORUM = 8
# A mapping may be broken in this share of rows. More than that is a tendency, not a rule.
MOST_BROKEN = 0.02


def _look_up(levels: Ints, codes: Ints) -> tuple[Ints, Mask]:
    """Where each code stands among the sorted levels, and whether it is there at all."""
    places = np.minimum(np.searchsorted(levels, codes), len(levels) - 1)
    return places, levels[places] == codes


def _mates(codes: Ints) -> tuple[Ints, Floats]:
    """For each column and row: the last row before it that has the same level, or itself; and the level's number."""
    order = np.argsort(codes, axis=1, kind="stable")
    ordered = np.take_along_axis(codes, order, axis=1)
    same = np.zeros(codes.shape, dtype=bool)
    same[:, 1:] = (ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] != MISSING)
    mates, levels = np.empty_like(order), np.empty(codes.shape)
    np.put_along_axis(mates, order, np.where(same, np.roll(order, 1, axis=1), order), axis=1)
    np.put_along_axis(levels, order, np.where(ordered == MISSING, np.nan, np.cumsum(~same, axis=1)), axis=1)
    return mates, levels


def _mean_gaps(table: Floats, mates: Ints, most: float) -> Floats:
    """How far rows lie from their mates in each column, up to `most`. Here a table has the shape (rows, columns)."""
    gaps, paired = table[mates], (mates != np.arange(len(mates))).astype(table.dtype)
    gaps -= table
    pairs = paired @ (gaps == gaps).astype(table.dtype)
    total = paired @ np.minimum(np.fmax(np.abs(gaps, out=gaps), 0, out=gaps), most, out=gaps)
    return np.where(pairs >= FEWEST_PAIRS, total / np.maximum(pairs, 1), np.inf)


def _by_rows(columns: Floats) -> tuple[Floats, Ints]:
    """A table as `_mean_gaps` takes it, and mates that are as good as random."""
    return np.ascontiguousarray(columns.T, dtype=np.float32), np.maximum(np.arange(columns.shape[1]) - 1, 0)


@immutable(eq=False)
class Lookup:
    """Each of the `levels` of the source column goes with one of the target's, in `support` rows.

    `strays` counts the rows, of any level, that differ from the commonest of their level.
    """

    source: int
    target: int
    levels: Ints
    partners: Ints
    support: Ints
    strays: int = 0

    def expect(self, source: Ints) -> tuple[Ints, Ints]:
        """For each row the target's level, or `MISSING` where the source does not say, and its support."""
        places, known = _look_up(self.levels, source)
        return np.where(known, self.partners[places], MISSING), self.support[places]

    def broken(self, source: Ints, target: Ints) -> Mask:
        expected, _ = self.expect(source)
        return np.asarray((expected != target) & (expected != MISSING) & (target != MISSING))


def likely_lookups(codes: Ints) -> Iterator[tuple[int, int]]:
    """The pairs (source, target) in which rows that share a source level nearly always share a target level."""
    mates, levels = _mates(codes)
    table, neighbours = _by_rows(levels)
    by_chance = _mean_gaps(table, neighbours, 1)
    bars = np.where((by_chance > 0.2) & (by_chance <= 1), 0.15 * by_chance, 0)
    for source in range(len(codes)):
        near = slice(max(source - BLOCK // 2, 0), source + BLOCK // 2)
        targets = near.start + np.flatnonzero(_mean_gaps(table[:, near], mates[source], 1) < bars[near])
        targets = targets[targets != source]
        # A few targets suffice: a wrong source cell breaks them all, and each target has other sources.
        yield from ((source, int(target)) for target in targets[np.argsort(abs(targets - source), kind="stable")][:6])


def fit_lookup(source: int, target: int, sources: Ints, targets: Ints) -> Lookup | None:
    """Learn the mapping between two columns of codes, if it is a rule."""
    known = (sources != MISSING) & (targets != MISSING)
    levels, level_of = np.unique(sources[known], return_inverse=True)
    partners, partner_of = np.unique(targets[known], return_inverse=True)
    pairs, counts = np.unique(level_of * len(partners) + partner_of, return_counts=True)
    order = np.lexsort((counts, pairs // len(partners)))
    commonest = order[np.diff(pairs[order] // len(partners), append=-1) != 0]
    support, sizes = counts[commonest], np.bincount(level_of)
    # A level that is truly shared, like a town name found in two states, is left alone.
    firm = (support >= QUORUM) & (sizes - support <= np.maximum(0.05 * sizes, 1))
    broken = (sizes - support).sum()
    if firm.sum() < 2 or broken > max(MOST_BROKEN * (sizes - 1).sum(), 1):
        return None
    usual = partners[pairs[commonest] % len(partners)]
    return Lookup(source, target, levels[firm], usual[firm], support[firm], int(broken))


@immutable(eq=False)
class Grouping:
    """The median and width of a numeric column's standard scores, for each level of a category."""

    source: int
    target: int
    scales: Scales
    levels: Ints
    medians: Floats
    widths: Floats

    def expect(self, source: Ints) -> tuple[Floats, Floats]:
        """For each row the standard score expected, or NaN where the source does not say, and its width."""
        places, known = _look_up(self.levels, source)
        return np.where(known, self.medians[places], np.nan), self.widths[places]

    def usual(self, source: Ints) -> Floats:
        """For each row its level's median, in the target's own units."""
        return np.asarray(self.scales.original(self.expect(source)[0][None])[0])

    def misses(self, source: Ints, target: Floats) -> Floats:
        """How many of its level's widths each value lies from that level's median."""
        medians, widths = self.expect(source)
        return np.asarray(np.abs(self.scales.standard(target[None])[0] - medians) / widths)

    def limit(self, misses: Floats, chance: float) -> float:
        """The miss that an honest row exceeds with this chance. It is never under about 6 standard deviations."""
        return max(patient_reach(misses, chance), 4.5)


def likely_groupings(codes: Ints, numbers: Floats) -> Iterator[tuple[int, int]]:
    """For each numeric column, the category that narrows it most, if it at least halves it: (source, target)."""
    if not len(codes) or not len(numbers) or numbers.shape[1] <= FEWEST_PAIRS:
        return
    scales = Scales.of(numbers, loggable(numbers))
    table, neighbours = _by_rows(np.clip(scales.standard(numbers), -3, 3))
    narrowing = np.full((len(codes), len(numbers)), np.inf)
    for source, mates in enumerate(_mates(codes)[0]):
        # Levels too small for a quorum, on average, would win here and then say nothing.
        if 2 * np.count_nonzero(mates != np.arange(len(mates))) >= np.count_nonzero(codes[source] != MISSING):
            middle = source * len(numbers) // len(codes)
            near = slice(max(middle - BLOCK, 0), middle + BLOCK)
            narrowing[source, near] = _mean_gaps(table[:, near], mates, 6)
    close = (narrowing.min(axis=0) < 0.5 * _mean_gaps(table, neighbours, 6)) & (scales.distinct > 2)
    yield from ((int(narrowing[:, target].argmin()), int(target)) for target in np.flatnonzero(close))


def fit_grouping(source: int, target: int, sources: Ints, targets: Floats) -> Grouping | None:
    """Learn each level's usual values."""
    scales = Scales.of(targets[None, :2000], loggable(targets[None]))
    scores = scales.standard(targets[None])[0]
    known = np.flatnonzero((sources != MISSING) & ~np.isnan(scores))
    by_score = known[np.argsort(scores[known])]
    levels, sizes = np.unique(sources[known], return_counts=True)
    level_of = levels.searchsorted(sources[by_score]).astype(np.min_scalar_type(len(levels)))
    ordered = scores[by_score][np.argsort(level_of, kind="stable")]
    large = sizes >= QUORUM
    if large.sum() < 2:
        return None
    starts, sizes = (np.cumsum(sizes) - sizes)[large], sizes[large]
    medians = ordered[starts + sizes // 2]

    def half_width(trim: Ints) -> Floats:
        return np.asarray(np.maximum(ordered[starts + sizes - 1 - trim] - medians, medians - ordered[starts + trim]))

    # A run of slips may be over a tenth of its level. A level that is mostly one value has no middle to go by.
    middle, widths = half_width(sizes // 3), half_width(np.maximum(sizes // 10, 1))
    widths = np.where((middle > 0) & (widths > 8 * middle), 3 * middle, widths)
    # A level that happens to look narrow is given the usual width.
    floor = max(float(np.median(widths)), float(scales.step[0] / scales.spread[0]), 0.02)
    return Grouping(source, target, scales, levels[large], medians, np.maximum(widths, floor))

"""Cells that a category contradicts: the level of another category, or the size of a number."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from amiss.checks.combination.excuses import crowding, like_their_level
from amiss.checks.combination.slips import slip_powers
from amiss.checks.combination.suspect import MOST_SUSPECTS, Learned, Pattern, Suspect, worst
from amiss.checks.combination.tables import FALSE_ALARMS, Tables
from amiss.row_rules import Pairing, Rule
from amiss.stats.categories import MISSING, Lookup, fit_grouping, fit_lookup, likely_groupings, likely_lookups
from amiss.tally import Ints, Value

# A plan lists a mapping of up to this many levels.
MOST_PAIRS = 300
# The log of the odds against an unbroken mapping's being chance.
LEAST_SURPRISE = 20


def _study_codes(tables: Tables, names: list[str]) -> Ints:
    return np.array([tables.study.codes(name) for name in names], dtype=np.int64).reshape(-1, tables.study.height)


def mappings(tables: Tables) -> tuple[list[Learned], list[Suspect]]:
    """The unbroken rules by which one column determines another, and the cells that break other such rules."""
    names, held, sample = tables.labels + tables.counts, tables.held, tables.sample
    unbroken, suspects = list[Lookup](), list[Suspect]()
    # Two counts are left to the numeric relations, which know that 5 is near 6.
    likely = [pair for pair in likely_lookups(_study_codes(tables, names)) if min(pair) < len(tables.labels)]
    for source, target in likely:
        first, second = names[source], names[target]
        if lookup := fit_lookup(source, target, sample.codes(first), sample.codes(second)):
            rows = np.flatnonzero(lookup.broken(held.codes(first), held.codes(second)))
            if len(rows):
                suspects += _strays(tables, first, second, lookup, rows)
            elif not lookup.strays and source < len(tables.labels):
                unbroken.append(lookup)
    return list(_worth_writing(tables, names, unbroken, likely)), list(_blamed(suspects))


def _values(tables: Tables, name: str, codes: Ints) -> list[Value]:
    levels, places = np.unique(tables.sample.codes(name), return_index=True)
    return tables.sample.column(name).gather(places[np.searchsorted(levels, codes)]).to_list()


def _rule(tables: Tables, source: str, target: str, lookup: Lookup) -> Rule | None:
    if len(lookup.levels) > MOST_PAIRS:
        return None
    pairs = zip(_values(tables, source, lookup.levels), _values(tables, target, lookup.partners), strict=True)
    return Rule(target, Pairing(source, tuple(sorted(pairs))))


def _worth_writing(
    tables: Tables, names: list[str], lookups: Sequence[Lookup], likely: Sequence[tuple[int, int]]
) -> Iterator[Learned]:
    """For each column the plainest rule that determines it, unless chance or a third column explains that."""
    done, pairs = set[int](), set[frozenset[int]]()

    def levels(column: int) -> int:
        return len(np.unique(tables.study.codes(names[column])))

    for lookup in sorted(lookups, key=lambda lookup: (len(lookup.levels), lookup.source)):
        source, target = lookup.source, lookup.target
        if target in done or names[target] in tables.numbered or frozenset((source, target)) in pairs:
            continue
        # The rows of one subject agree in everything, so they count once.
        finer = [one for one, its in likely if its == source and one != target and (one, target) in likely]
        units = min([size for size in map(levels, finer) if size > levels(source)], default=lookup.support.sum())
        shares = np.bincount(np.unique(lookup.partners, return_inverse=True)[1], lookup.support) / lookup.support.sum()
        surprise = (units - len(lookup.levels)) * -float(shares @ np.log(shares))
        covered = lookup.support.sum() / np.count_nonzero(tables.sample.codes(names[source]) != MISSING)
        renamed = levels(source) == levels(target) and len(shares) > 2
        # Any number that predicts a yes or no well seems to determine it, until more rows come.
        cut = len(shares) == 2 < len(lookup.levels) and tables.sample.types[names[source]].is_numeric()
        if covered > 0.5 and not cut and (renamed or surprise >= LEAST_SURPRISE):
            done.add(target)
            pairs.add(frozenset((source, target)))
            yield from map(Learned, filter(None, [_rule(tables, names[source], names[target], lookup)]))


def _strays(tables: Tables, source: str, target: str, lookup: Lookup, rows: Ints) -> Iterator[Suspect]:
    held, rule = tables.held, _rule(tables, source, target, lookup)
    shared = {
        "mapping": 1,
        "share": max(len(rows) / held.height, lookup.strays / tables.sample.height),
        # The same thing recorded twice, perhaps at two times, may really change.
        "twice": np.mean(lookup.levels == lookup.partners) > 0.5,
        # A number that predicts another well looks like a mapping in some sample.
        "worded": held.types[source] == held.types[target] == pl.String,
        "strays": math.log(max(len(rows), lookup.strays)),
        "levels": math.log(len(lookup.levels) / 2),
    }
    rows = rows[:MOST_SUSPECTS]
    partners, support = lookup.expect(held.codes(source)[rows])
    pairs = list(zip(held.codes(source)[rows].tolist(), held.codes(target)[rows].tolist(), strict=True))
    alike = Counter(pairs)
    for row, pair, to, count in zip(
        rows.tolist(), pairs, _values(tables, target, partners), support.tolist(), strict=True
    ):
        clues = shared | {"alike": math.log(alike[pair])}
        yield Suspect(row, target, (source,), "mapping", to, count, clues, support=count, rule=rule)


def _blamed(suspects: Sequence[Suspect]) -> Iterator[Suspect]:
    """A cell at odds with two others, which agree between themselves, is the one to blame."""
    by_row = defaultdict[int, list[Suspect]](list)
    for suspect in suspects:
        by_row[suspect.row].append(suspect)
    for own in by_row.values():
        pairs = {frozenset((suspect.column, *suspect.related)) for suspect in own}
        quarrels, chosen = Counter(name for pair in pairs for name in pair), {}
        for suspect in sorted(own, key=lambda suspect: suspect.column):
            column, [source] = suspect.column, suspect.related
            pair = frozenset((column, source))
            if quarrels[column] >= quarrels[source]:
                chosen[pair] = replace(suspect, settled=quarrels[column] > quarrels[source])
            else:
                chosen.setdefault(
                    pair, replace(suspect, column=source, related=(column,), pattern="mismatch", rule=None)
                )
        yield from chosen.values()


def stray_members(tables: Tables, skipped: Sequence[str]) -> Iterator[Suspect]:
    """Numbers far from all others of their category. The groups of `skipped` columns are judged elsewhere."""
    if not tables.measures:
        return
    held, sample = tables.held, tables.sample
    pairs = list(likely_groupings(_study_codes(tables, tables.labels), tables.studied))
    for source, target in pairs:
        label, name = tables.labels[source], tables.measures[target]
        if label in skipped or not (
            grouping := fit_grouping(source, target, sample.codes(label), sample.numbers(name))
        ):
            continue
        misses = grouping.misses(held.codes(label), held.numbers(name))
        sampled = misses if sample is held else grouping.misses(sample.codes(label), sample.numbers(name))
        least = grouping.limit(sampled, FALSE_ALARMS / (held.height * len(pairs)))
        misses[~np.isfinite(held.numbers(name))] = np.nan
        rows = np.flatnonzero(misses > least)
        if not 0 < len(rows) <= 0.15 * held.height:
            continue
        levels = held.codes(label)[rows := worst(rows, misses)]
        expected, widths = grouping.usual(levels), grouping.expect(levels)[1]
        tolerance = widths / 1.28 * grouping.scales.spread / np.where(grouping.scales.logged, 1, np.abs(expected))
        powers = slip_powers(tables, [name], rows, misses, expected[None], tolerance[None])[0]
        crowd, narrow = crowding(misses, rows), -math.log(min(float(np.median(grouping.widths)), 1))
        grouped = like_their_level(tables, rows, np.flatnonzero(misses > least / 2), but=label)
        for at, row in enumerate(rows.tolist()):
            clues = {
                "excess": math.log(misses[row] / least), "size": math.log1p(misses[row] * widths[at]),
                "past_neighbours": math.log(min(1.3 * misses[row], 100)),
                "tight": narrow, "crowd": crowd[at], "grouped": grouped[at],
            }  # fmt: skip
            pattern: Pattern = "slip" if powers[at] else "group"
            yield Suspect(
                row, name, (label,), pattern, float(expected[at]), misses[row] / least, clues, int(powers[at])
            )

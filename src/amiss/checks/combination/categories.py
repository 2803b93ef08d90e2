"""Cells that a category contradicts, and dates in the wrong order."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from amiss.checks.combination.slips import slip_powers
from amiss.checks.combination.table import FALSE_ALARMS, Suspect, Tables, is_rare
from amiss.findings import Level
from amiss.stats.categories import Lookup, fit_grouping, fit_lookup, likely_groupings, likely_lookups
from amiss.tally import Ints


def _study_codes(tables: Tables, names: list[str]) -> Ints:
    return np.array([tables.study.codes(name) for name in names], dtype=np.int64).reshape(-1, tables.study.height)


def broken_mappings(tables: Tables) -> Iterator[Suspect]:
    """Rows in which one category does not go with another as it does everywhere else."""
    by_row: dict[int, list[Suspect]] = defaultdict(list)
    for suspect in _mismatches(tables):
        by_row[suspect.row].append(suspect)
    place = {name: number for number, name in enumerate(tables.labels + tables.counts)}
    for suspects in by_row.values():
        # A cell at odds with two others, which agree between themselves, is the one to blame.
        pairs = {frozenset((suspect.column, *suspect.related)) for suspect in suspects}
        quarrels = Counter(name for pair in pairs for name in pair)
        chosen = {}
        for suspect in sorted(suspects, key=lambda suspect: place[suspect.column]):
            column, [source] = suspect.column, suspect.related
            pair = frozenset((column, source))
            if quarrels[column] >= quarrels[source]:
                chosen[pair] = replace(suspect, settled=quarrels[column] > quarrels[source])
            else:
                chosen.setdefault(pair, replace(suspect, column=source, related=(column,), pattern="mismatch"))
        yield from chosen.values()


def _mismatches(tables: Tables) -> Iterator[Suspect]:
    names, held, sample = tables.labels + tables.counts, tables.held, tables.sample
    for source, target in likely_lookups(_study_codes(tables, names)):
        first, second = names[source], names[target]
        # Two counts are left to the numeric relations, which know that 5 is near 6.
        if min(source, target) >= len(tables.labels):
            continue
        lookup = fit_lookup(source, target, sample.codes(first), sample.codes(second))
        if lookup is None:
            continue
        rows = np.flatnonzero(lookup.broken(held.codes(first), held.codes(second)))
        if not len(rows) or not (level := _gravity(lookup, len(rows) * sample.height // held.height)):
            continue
        partners, support = lookup.expect(held.codes(first)[rows])
        levels, places = np.unique(sample.codes(second), return_index=True)
        for row, place, count in zip(
            rows.tolist(), places[np.searchsorted(levels, partners)], support.tolist(), strict=True
        ):
            yield Suspect(row, second, (first,), "mapping", level, sample.value(second, place), count, support=count)


def _gravity(lookup: Lookup, broken: int) -> Level | None:
    """How seriously to take this many exceptions. The richer a mapping, the less likely it is a mere tendency."""
    rows = int(lookup.support.sum())
    if np.mean(lookup.levels == lookup.partners) > 0.5:
        # The same thing recorded twice, perhaps at two times, between which it may really change.
        return "warning" if is_rare(broken, rows, 0.001) else None
    if len(np.unique(lookup.partners)) < 3:
        # Any strong predictor of a yes or no looks like a mapping in some sample.
        firm = len(lookup.levels) > 2 and np.median(lookup.support) >= 30 and is_rare(broken, rows, 0.002)
        return "warning" if firm else "note" if is_rare(broken, rows, 0.005) else None
    return "warning" if is_rare(broken, rows) else "note"


def stray_members(tables: Tables) -> Iterator[Suspect]:
    """Numbers far from all others of their category."""
    if not tables.measures:
        return
    held, sample = tables.held, tables.sample
    pairs = list(likely_groupings(_study_codes(tables, tables.labels), tables.study.stack(tables.measures)))
    for source, target in pairs:
        label, name = tables.labels[source], tables.measures[target]
        grouping = fit_grouping(source, target, sample.codes(label), sample.numbers(name))
        if grouping is None:
            continue
        least = grouping.limit(sample.codes(label), sample.numbers(name), FALSE_ALARMS / (held.height * len(pairs)))
        misses = grouping.misses(held.codes(label), held.numbers(name))
        rows = np.flatnonzero((misses > least) & np.isfinite(held.numbers(name)))
        medians, widths = grouping.expect(held.codes(label)[rows])
        expected = grouping.scales.original(medians[None])[0]
        with np.errstate(all="ignore"):
            tolerance = widths / 1.28 * grouping.scales.spread / np.where(grouping.scales.logged, 1, np.abs(expected))
        powers = slip_powers(tables, [name], rows, misses, expected[None], tolerance[None])[0]
        for i, row in enumerate(rows.tolist()):
            if powers[i] or is_rare(len(rows), held.height):
                yield Suspect(
                    row=row,
                    column=name,
                    related=(label,),
                    pattern="slip" if powers[i] else "group",
                    level="warning" if powers[i] else "note",
                    expected=float(expected[i]),
                    strength=float(misses[row] / least),
                    power=int(powers[i]),
                )

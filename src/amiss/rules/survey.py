"""Run the rules on one column of a table, and find out where they agree."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from amiss.cells import Cells
from amiss.engines.source import Source, Summary
from amiss.errors import AmissError, unknown
from amiss.immutable import immutable
from amiss.rules.fence import Fence, fences
from amiss.rules.pearson import Inliers, inliers
from amiss.rules.significance import DIXON_MOST, Verdict, dixon, gesd, grubbs
from amiss.tally import Mask, Tally, Value
from amiss.wording import HOLDS, counted, spell_all

# A band of up to this many values lists them all.
_LISTED_VALUES = 3
_LISTED_INLIERS = 8


@immutable
class Band:
    """Neighbouring values that the same `rules` flag. `values` are all of them, or their two ends if `ranged`."""

    values: tuple[Value, ...]
    ranged: bool
    rules: frozenset[str]
    count: int
    places: tuple[Value, ...]


@immutable(kw_only=True, eq=False)
class Survey:
    """What each rule makes of one column.

    `bands` cover every value that a fence or a test flags, in ascending order, and `repeated` the commonest inliers.
    `notes` say what was guessed or skipped.
    """

    name: str
    column: str
    unit: str
    tally: Tally
    fences: Mapping[str, Fence]
    tests: Mapping[str, Verdict[Any]]
    inliers: Inliers | None
    bands: tuple[Band, ...]
    repeated: tuple[Band, ...]
    notes: tuple[str, ...]


def survey(source: Source, column: str) -> Survey:
    """Run every rule that needs no setting: neither a count of outliers nor an order of the rows."""
    summary, tally = _numbers(source, column)
    notes = list(summary.notes)
    if tally.words:
        words = spell_all(sorted(tally.words, key=tally.words.__getitem__, reverse=True))
        notes.append(f"skipped {counted(sum(tally.words.values()), 'cell')} holding text: {words}")
    tests: dict[str, Verdict[Any]] = {}
    limits: dict[str, Fence] = {}
    values, flags, repeats, listing = tally.values, {}, None, _LISTED_VALUES
    if tally.n and len(summary.held) < summary.rows:
        limits = fences(tally)
        if tally.folded is None:
            flags = {name: fence.mask for name, fence in limits.items()}
        else:
            values, listing = _around_limits(tally, limits), 1
            flags = {name: (values < f.lower) | (values > f.upper) | np.isinf(values) for name, f in limits.items()}
        notes.append("the table is not held in memory, so only the fences ran, on counts that may be binned")
    elif tally.n:
        x = summary.held[column].drop_nulls().to_numpy()
        finite = int(np.isfinite(x).sum())
        runnable: list[Callable[[Any], Verdict[Any]]]
        runnable = [grubbs, gesd] if finite > DIXON_MOST else [grubbs, dixon, gesd] if finite >= 3 else []
        limits, tests, repeats = fences(x), {test.__name__: test(x) for test in runnable}, inliers(x)
        masks = {name: result.mask for results in (limits, tests) for name, result in results.items()}
        values = np.unique(x)
        flags = {name: _entries(values, x[mask]) for name, mask in masks.items()}
    runs = _runs(values, flags, listing)
    piles = [((value,), False, frozenset[str]()) for value in (repeats.values[:_LISTED_INLIERS] if repeats else ())]
    cells = [Cells(column, between=(v[0], v[-1])) if ranged else Cells(column, v) for v, ranged, _ in [*runs, *piles]]
    located = source.locate([([each], []) for each in cells]) if cells else []
    bands = [Band(*run, found.count, found.places) for run, found in zip([*runs, *piles], located, strict=True)]
    return Survey(
        name=source.name,
        column=column,
        unit=source.unit,
        tally=tally,
        fences=limits,
        tests=tests,
        inliers=repeats,
        bands=tuple(band for band in bands[: len(runs)] if band.count),
        repeated=tuple(bands[len(runs) :]),
        notes=tuple(notes),
    )


def _numbers(source: Source, column: str) -> tuple[Summary, Tally]:
    if column not in source.columns:
        raise unknown("column", column, source.columns)
    summary = source.summarise([column])
    tally = summary.tallies.get(column)
    if tally is None or (tally.n and tally.type != "number"):
        contents = "nested or binary data" if tally is None else HOLDS[tally.type]
        raise AmissError(f"column {column!r} holds {contents}, and the rules need numbers")
    return summary, tally


def _around_limits(tally: Tally, limits: Mapping[str, Fence]) -> Any:
    """A bin's middle is no value of the column, so bands must end at the limits themselves to miss no row."""
    exact = tally.values[tally.exact]
    edges = [edge for fence in limits.values() for edge in (fence.lower, fence.upper) if exact[0] <= edge <= exact[-1]]
    if exact.dtype.kind == "f":
        return np.union1d(exact, [np.nextafter(edge, way) for edge in edges for way in (-np.inf, edge, np.inf)])
    near = {int(edge) + step for edge in edges for step in (-1, 0, 1)}
    return np.union1d(exact, np.array([edge for edge in near if exact[0] <= edge <= exact[-1]], dtype=exact.dtype))


def _entries(values: Any, flagged: Any) -> Mask:
    mask = np.zeros(len(values), dtype=bool)
    mask[values.searchsorted(np.unique(flagged))] = True
    return mask


def _runs(values: Any, flags: Mapping[str, Mask], listing: int) -> list[tuple[tuple[Value, ...], bool, frozenset[str]]]:
    """Cut the sorted values wherever a rule changes its mind, and keep the runs that some rule flags."""
    if not flags:
        return []
    table = np.array([*flags.values(), np.isposinf(values), np.isneginf(values)])
    cuts = [0, *(np.flatnonzero((table[:, 1:] != table[:, :-1]).any(axis=0)) + 1).tolist(), len(values)]
    runs = []
    for start, stop in pairwise(cuts):
        if rules := frozenset(name for name, mask in flags.items() if mask[start]):
            ranged = stop - start > listing
            runs.append((tuple((values[[start, stop - 1]] if ranged else values[start:stop]).tolist()), ranged, rules))
    return runs

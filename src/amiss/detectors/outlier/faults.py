"""Name the cells that make a row strange to a `Detector`, and the values expected in them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Literal, TypeAlias

import numpy as np

from amiss.detectors.outlier.distances import Points, compress
from amiss.detectors.outlier.model import Detector
from amiss.stats.blame import blame
from amiss.tally import Floats, Ints, Mask

Reason: TypeAlias = Literal["relation", "mapping", "group", "extreme", "unlike its neighbours", "rare level"]

NEIGHBOURS = 9
MOST_NAMED = 3


@dataclass(frozen=True)
class Fault:
    """A cell to blame. Columns are numbered with the numeric ones first, and a category's `expected` is a code."""

    row: int
    reason: Reason
    column: int
    expected: float
    related: tuple[int, ...] = ()


def find_faults(detector: Detector, numbers: Floats, codes: Ints) -> list[list[Fault]]:
    """For each row, the cells that fail a test or, if none does, those least like the row's neighbours."""
    faults: list[list[Fault]] = []
    for rows in detector.chunks(numbers):
        part, levels = numbers[:, rows], codes[:, rows]
        found: list[list[Fault]] = [[] for _ in range(part.shape[1])]
        for fault in chain(_relations(detector, part), _curves(detector, part), _categories(detector, part, levels)):
            # One wrong cell breaks every relation that it is in, and is named once.
            if not {fault.column, *fault.related} & {earlier.column for earlier in found[fault.row]}:
                found[fault.row].append(fault)
        _add_lone_cells(detector, part, levels, found)
        faults += found
    return faults


def _relations(detector: Detector, numbers: Floats) -> list[Fault]:
    weighed = []
    for relation, evidence in (breach for tests in detector.relation_tests for breach in tests.breaches(numbers)):
        rows = np.flatnonzero(evidence > 1)
        case = blame(relation, numbers[:, rows][relation.columns])
        for i, member in enumerate(case.doubts(relation, detector.peers[relation.members]).argmin(axis=0)):
            column, others = int(relation.members[member]), tuple(np.delete(relation.members, member).tolist())
            weighed.append(
                (evidence[rows[i]], Fault(int(rows[i]), "relation", column, case.expected[member, i], others))
            )
    return [fault for _, fault in sorted(weighed, key=lambda pair: -pair[0])]


def _curves(detector: Detector, numbers: Floats) -> Iterator[Fault]:
    for curve, limit in detector.curves:
        expected = curve.expect(numbers[curve.source])
        for row in np.flatnonzero(curve.misses(numbers[curve.source], numbers[curve.target]) > limit).tolist():
            yield Fault(row, "relation", curve.target, expected[row], (curve.source,))


def _categories(detector: Detector, numbers: Floats, codes: Ints) -> Iterator[Fault]:
    first = len(numbers)
    for lookup in detector.lookups:
        partners, _ = lookup.expect(codes[lookup.source])
        for row in np.flatnonzero(lookup.broken(codes[lookup.source], codes[lookup.target])).tolist():
            yield Fault(row, "mapping", first + lookup.target, partners[row], (first + lookup.source,))
    for grouping, limit in detector.groupings:
        expected = grouping.usual(codes[grouping.source])
        for row in np.flatnonzero(grouping.misses(codes[grouping.source], numbers[grouping.target]) > limit).tolist():
            yield Fault(row, "group", grouping.target, expected[row], (first + grouping.source,))


def _add_lone_cells(detector: Detector, numbers: Floats, codes: Ints, found: list[list[Fault]]) -> None:
    """Add extreme cells, and give each row that is still unexplained the cells that most set it apart."""
    scores = detector.scales.standard(numbers)
    extreme = detector.extremes(scores, numbers, codes) > 1
    points = compress(scores)
    known = ~np.isnan(points) & ~extreme
    _, gaps = _usual(detector, points, known)
    # The cell that stands out most has drawn the neighbours towards itself, so look again without it.
    expected, gaps = _usual(detector, points, known & (gaps < gaps.max(axis=0, initial=0)))
    gaps = np.vstack([gaps, detector.ranking.rarities(codes)])

    for row, faults in enumerate(found):
        named = {fault.column for fault in faults}
        far = [column for column in np.flatnonzero(extreme[:, row]).tolist() if column not in named]
        faults += [Fault(row, "extreme", column, expected[column, row]) for column in far]
        if not faults:
            for column in np.argsort(-gaps[:, row], kind="stable")[:MOST_NAMED].tolist():
                if gaps[column, row] > 0.6 * gaps[:, row].max():
                    faults.append(
                        Fault(row, "unlike its neighbours", column, expected[column, row])
                        if column < len(numbers)
                        else Fault(row, "rare level", column, 0)
                    )


def _usual(detector: Detector, points: Points, known: Mask) -> tuple[Floats, Floats]:
    """The medians of each row's nearest peers, judged by its known cells, and how far each cell lies from them."""
    peers = compress(detector.scales.standard(detector.peers))
    distances = known.T.astype(np.float32) @ peers**2 - 2 * np.where(known, points, 0).T @ peers
    count = min(NEIGHBOURS, peers.shape[1])
    nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
    medians = np.sort(detector.peers[:, nearest], axis=2)[:, :, count // 2]
    return medians, np.nan_to_num(np.abs(points - compress(detector.scales.standard(medians))))

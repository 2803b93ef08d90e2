"""The local outlier factor over distinct points, each of which stands for `copies[point]` equal rows.

Every function reads ranked lists of neighbouring points and takes the first k *rows* from each. `own` is 1 when the
lists belong to the points themselves, whose first entry includes the row that is asking, and 0 for new rows.
"""

from __future__ import annotations

import numpy as np

from amiss.detectors.kernels.runtime import Array, inline, kernel


@inline
def _distance_to_row(distances: Array, neighbours: Array, copies: Array, rows: int) -> float:
    """How far one must go down a ranked list to pass this many rows."""
    rank, passed = 0, copies[neighbours[0]]
    while passed < rows:
        rank += 1
        passed += copies[np.uintp(neighbours[rank])]
    distance: float = distances[rank]
    return distance


@kernel
def measure_radii(distances: Array, neighbours: Array, copies: Array, k: int, rows: int, radii: Array) -> None:
    """Each point's distance to the k-th nearest other row, among `rows` in all.

    For a pile of more than k copies that is 0, which would make its density infinite and its neighbours' scores
    absurd. A pile takes the distance to the k-th row outside it instead (or to the middle one, if they are few), shrunk
    by the share of rows that it holds: a small pile blends in, and rows that stray from a dominant one stand out.
    """
    for point in range(len(radii)):
        own = copies[neighbours[point, 0]]
        if own <= k:
            radii[point] = _distance_to_row(distances[point], neighbours[point], copies, k + 1)
        else:
            outside = min(k, (rows - own + 1) // 2)
            radii[point] = _distance_to_row(distances[point], neighbours[point], copies, own + outside) * (
                1 - own / rows
            )


@kernel
def average_neighbours(
    floors: Array, neighbours: Array, copies: Array, k: int, own: int, values: Array, means: Array
) -> None:
    """The mean of `values` over each query's k nearest rows. If there are `floors`, each is first raised to its own."""
    for query in range(len(means)):
        wanted, summed, rank = k, 0.0, 0
        while wanted:
            point = np.uintp(neighbours[query, rank])
            rows = min(wanted, copies[point] - (own if rank == 0 else 0))
            summed += rows * (max(values[point], floors[query, rank]) if len(floors) else values[point])
            wanted -= rows
            rank += 1
        means[query] = summed / k


@kernel
def list_rows(
    distances: Array, neighbours: Array, lists: Array, members: Array, starts: Array, own: int, to: Array, rows: Array
) -> None:
    """Spell out each query's list, `lists[query]`, as `rows` and the distances `to` them.

    A point's rows are `members[starts[point]:starts[point + 1]]`. With `own`, query i is row i and leaves itself out.
    """
    for query in range(len(rows)):
        filled = rank = 0
        while filled < rows.shape[1]:
            point = neighbours[lists[query], rank]
            for row in members[starts[point] : starts[point + 1]]:
                if filled == rows.shape[1]:
                    break
                if not (own and row == query):
                    rows[query, filled], to[query, filled] = row, distances[lists[query], rank]
                    filled += 1
            rank += 1

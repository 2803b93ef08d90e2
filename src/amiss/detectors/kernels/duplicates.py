"""Find equal rows with a hash table, in one pass."""

from __future__ import annotations

import numpy as np

from amiss.detectors.kernels.runtime import Array, inline, kernel
from amiss.detectors.kernels.splitmix import GOLDEN, scramble


@inline
def _hash(row: Array) -> int:
    """A sum of scrambled values, each salted with its column. The terms are independent, so the loop vectorises."""
    summed = np.uint64(0)
    for column in range(len(row)):
        word = np.float64(row[column] + 0.0).view(np.uint64)  # Adding zero turns -0.0 into 0.0.
        summed += scramble(word + np.uint64(column) * GOLDEN)
    return int(np.int64(summed))


@inline
def _equal(row: Array, other: Array) -> bool:
    column = 0
    while column < len(row) and row[column] == other[column]:
        column += 1
    return column == len(row)


@kernel
def find_originals(X: Array, table: Array, originals: Array) -> None:
    """For each row, find the first row equal to it. `table` is all -1, and its length a power of two above len(X)."""
    last = len(table) - 1
    for row in range(len(X)):
        originals[row] = _hash(X[row]) & last  # In a pass of its own, so that the reads of the table overlap.
    for row in range(len(X)):
        slot = originals[row]
        while table[slot] >= 0 and not _equal(X[row], X[table[slot]]):
            slot = (slot + 1) & last
        if table[slot] < 0:
            table[slot] = row
        originals[row] = table[slot]

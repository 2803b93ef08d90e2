"""Grow isolation trees, in float64, by the rules of scikit-learn's random splitter."""

from __future__ import annotations

import math
import sys
from typing import Any, NamedTuple

import numpy as np

from amiss.detectors.kernels.matrix import Matrix, cell
from amiss.detectors.kernels.runtime import Array, inline, kernel
from amiss.detectors.kernels.splitmix import uniform

# Children lie side by side, at `left` and `left + 1` counted from the tree's root. A leaf is its own left child and
# has an infinite threshold, so a row that reaches it stays there.
NODE = np.dtype(
    [
        ("threshold", np.float64),  # Larger values go right.
        ("column", np.int32),
        ("left", np.int32),
        ("length", np.float32),  # Of a leaf: its depth, plus the depth expected among the rows that it still holds.
        ("span", np.float32),  # Of a split: the range that the threshold was drawn from.
        ("size", np.int32),
        ("depth", np.int16),
        ("missing_right", np.bool_),
    ],
    align=True,
)
LARGEST = sys.float_info.max
ROUNDING = 2 * sys.float_info.epsilon  # Values this close, like 0.1 + 0.2 and 0.3, count as one.


class Scratch(NamedTuple):
    values: Array  # A node's rows' values in one column.
    rows: Array  # Two lists of the sampled rows, for even and odd depths: a split copies from one to the other.
    stack: Array  # Nodes to grow: (index, first row, known constant columns). One for each level that a tree may have.


@kernel
def draw_subsets(states: Array, taken: Array, subsets: Array) -> None:
    """Fill each row of `subsets` with distinct positions in `taken`, which is all False, by Floyd's method."""
    count = subsets.shape[1]
    for tree in range(len(subsets)):
        for slot in range(count):
            newest = len(taken) - count + slot
            pick = int(uniform(states[tree:]) * (newest + 1))
            pick += (newest - pick) * taken[pick]
            taken[pick] = True
            subsets[tree, slot] = pick
        for slot in range(count):
            taken[subsets[tree, slot]] = False


@inline
def _gather(X: Matrix, rows: Array, column: int, values: Array) -> tuple[float, float, bool]:
    """Copy the rows' values in one column. Return the least, the greatest, and whether any is missing."""
    low, high, missing = math.inf, -math.inf, False
    for position in range(len(rows)):
        value = values[position] = cell(X, rows[position], column)
        low = value if value < low else low
        high = value if value > high else high
        missing |= value != value
    return low, high, missing


@inline
def _draw_split(
    X: Matrix, rows: Array, columns: Array, constants: int, state: Array, values: Array, node: Any
) -> tuple[int, bool]:
    """Give the node a random column that varies among its rows, and a random threshold.

    The first `constants` columns are known not to vary; any more that turn up are moved there too. Return their new
    number, and whether the chosen column has missing values.
    """
    while constants < len(columns):
        pick = constants + int(uniform(state) * (len(columns) - constants))
        column = columns[pick]
        low, high, missing = _gather(X, rows, column, values)
        if low <= high:
            low, high = min(max(low, -LARGEST), LARGEST), min(max(high, -LARGEST), LARGEST)
            varies = high - low > ROUNDING * abs(low)
            if varies or missing:
                share = uniform(state)
                threshold = low * (1 - share) + high * share  # Unlike high - low, this cannot overflow.
                if not low <= threshold < high:
                    threshold = low
                node.column, node.threshold = column, threshold if varies else high
                node.span = high - low if varies else math.inf
                node.missing_right = missing and uniform(state) < 0.5
                for position in range(len(rows) if node.missing_right else 0):  # Left as NaN, they would go left.
                    values[position] = values[position] if values[position] <= math.inf else math.inf
                return constants, missing
        columns[pick], columns[constants] = columns[constants], column
        constants += 1
    return constants, False


@inline
def _partition(rows: Array, values: Array, threshold: float, parted: Array) -> int:
    """Copy the rows that go left to the front of `parted` and the others to its back, and count the first.

    Each row is written to both ends and kept at one, because the CPU could not predict a branch.
    """
    front, back = 0, len(rows) - 1
    for position in range(len(rows)):
        parted[np.uintp(front)] = parted[np.uintp(back)] = rows[position]
        right = values[position] > threshold
        front, back = front + 1 - right, back - right
    return front


@inline
def _grow_tree(
    X: Matrix, sample: Array, columns: Array, state: Array, expected: Array, scratch: Scratch, nodes: Array
) -> int:
    """Grow one tree depth first, left before right, and return its number of nodes."""
    values, rows, stack = scratch
    for position in range(len(sample)):
        rows[0, position] = sample[position]
    nodes[0].size, nodes[0].depth = len(sample), 0
    stack[0, 0] = stack[0, 1] = stack[0, 2] = 0
    count, waiting, depth_limit = 1, 1, len(stack) - 1
    while waiting:
        waiting -= 1
        index, start, constants = stack[waiting, 0], stack[waiting, 1], stack[waiting, 2]
        node = nodes[index]
        own, left, missing = rows[node.depth & 1][start : start + node.size], 0, False
        if node.size > 1 and node.depth < depth_limit:
            constants, missing = _draw_split(X, own, columns, constants, state, values, node)
            if constants < len(columns):
                left = _partition(own, values, node.threshold, rows[~node.depth & 1][start:])
        if left == 0 or left == node.size:
            node.threshold, node.column, node.left, node.missing_right = math.inf, 0, index, False
            node.length = node.depth + expected[node.size]
            continue
        if not missing:  # With none to learn from, missing values follow the majority.
            node.missing_right = 2 * left <= node.size
        node.left = count
        for child, first, size in (count + 1, start + left, node.size - left), (count, start, left):
            nodes[child].size, nodes[child].depth = size, node.depth + 1
            stack[waiting, 0], stack[waiting, 1], stack[waiting, 2] = child, first, constants
            waiting += 1
        count += 2
    return count


@kernel
def grow_trees(
    X: Matrix,
    samples: Array,
    sizes: Array,
    columns: Array,
    states: Array,
    expected: Array,
    scratch: Scratch,
    nodes: Array,
) -> int:
    """Grow a tree on the first `sizes[tree]` rows of each sample, and return the number of nodes written.

    `sizes` then holds each tree's number of nodes. `expected[n]` is the mean depth in a tree of n rows.
    """
    count = 0
    for tree in range(len(samples)):
        rows = samples[tree][: sizes[tree]]
        sizes[tree] = _grow_tree(X, rows, columns[tree], states[tree:], expected, scratch, nodes[count:])
        count += sizes[tree]
    return count

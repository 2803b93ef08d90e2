"""Two ways to add up a row's path lengths over a forest.

A small tree is fastest *swept*: every split is evaluated for a block of rows at once, children before parents, each
as one vector comparison and one selection. A big tree, or one that needs float64, is *walked* from the root.
"""

from __future__ import annotations

import math

import numpy as np

from amiss.detectors.kernels.matrix import Matrix, cell
from amiss.detectors.kernels.runtime import REGISTER_ROOM, Array, inline, kernel
from amiss.detectors.kernels.vectors import Vector, load, splat, store, where, widen

BLOCK = min(128, REGISTER_ROOM // 8)  # Rows swept at once. Their float32 lengths fill at most half of the registers.

# A split as the sweep reads it. `left` and `right` are the path lengths of the children that are leaves.
STEP = np.dtype(
    [
        ("threshold", np.float32),
        ("left", np.float32),
        ("right", np.float32),
        ("slot", np.uint16),
        ("missing_right", np.uint8),
        ("leaves", np.uint8),
    ]
)
LEFT_LEAF, RIGHT_LEAF = 1, 2


@kernel
def find_centres(nodes: Array, narrowest: Array, centres: Array) -> None:
    """Centre each column on its narrowest split, which is where float32 needs its digits most."""
    for node in nodes:
        if node.threshold < math.inf and node.span <= narrowest[node.column]:
            narrowest[node.column], centres[node.column] = node.span, node.threshold


@kernel
def write_steps(nodes: Array, roots: Array, slots: Array, centres: Array, steps: Array) -> float:
    """List each tree's splits for the sweep. Return the sum of their rounding errors, each as a share of its span."""
    blur = 0.0
    for tree in range(len(roots) - 1):
        own = nodes[roots[tree] : roots[tree + 1]]
        end = (roots[tree + 1] - tree - 1) // 2
        for node in own:
            if node.threshold == math.inf:
                continue
            left, right = own[node.left], own[node.left + 1]
            # Children were numbered in the order that their parents were split, so the reverse puts them first.
            step = steps[end - 1 - node.left // 2]
            step.threshold = node.threshold - centres[node.column]
            step.slot, step.missing_right = slots[node.column], node.missing_right
            step.left, step.right = left.length, right.length
            step.leaves = LEFT_LEAF * (left.threshold == math.inf) + RIGHT_LEAF * (right.threshold == math.inf)
            blur += abs(step.threshold) * 2.0**-24 / node.span
    return blur


@inline
def _transpose(X: Matrix, start: int, columns: Array, centres: Array, block: Array) -> int:
    """Give each column a row of the block, centred before it is rounded to float32.

    NaN fails every comparison and so goes left. If there is any, a second copy of each column holds infinity in its
    place, for the splits that send it right. Return how many rows further on that copy is, or 0.
    """
    missing = False
    for slot in range(len(columns)):
        column = columns[slot]
        centre = centres[column]
        for row in range(min(BLOCK, X.rows - start)):
            value = cell(X, start + row, column)
            block[slot, row] = value - centre
            missing |= value != value
    if not missing:
        return 0
    for slot in range(len(columns)):
        values = load(block, (slot, 0), BLOCK)
        store(block, (len(columns) + slot, 0), where(values == values, values, math.inf))
    return len(columns)


@inline
def _sweep_tree(block: Array, second_copy: int, steps: Array, stack: Array) -> Vector:
    """Each row's path length in one tree. `lengths` holds the subtree finished last, and the stack earlier ones."""
    lengths = splat(np.float32(0), BLOCK)
    height = 0
    for index in range(len(steps)):
        step = steps[index]
        right = load(block, (step.slot + step.missing_right * second_copy, 0), BLOCK) > step.threshold
        if step.leaves == LEFT_LEAF:
            lengths = where(right, lengths, step.left)
        elif step.leaves == RIGHT_LEAF:
            lengths = where(right, step.right, lengths)
        elif step.leaves:
            store(stack, (height, 0), lengths)
            height += 1
            lengths = where(right, step.right, step.left)
        else:
            height -= 1
            lengths = where(right, load(stack, (height, 0), BLOCK), lengths)
    return lengths


@kernel
def sweep(
    X: Matrix, columns: Array, centres: Array, steps: Array, roots: Array, block: Array, stack: Array, sums: Array
) -> None:
    """Add each row's path lengths to `sums`, which is padded to whole blocks. Trees with no split add nothing."""
    for start in range(0, X.rows, BLOCK):
        second_copy = _transpose(X, start, columns, centres, block)
        for tree in range(len(roots) - 1):
            own = steps[(roots[tree] - tree) // 2 : (roots[tree + 1] - tree - 1) // 2]
            store(sums, start, load(sums, start, BLOCK) + widen(_sweep_tree(block, second_copy, own, stack)))


@kernel
def walk(X: Matrix, nodes: Array, roots: Array, depth: int, places: Array, sums: Array) -> None:
    """Add each row's path lengths to `sums`. Rows descend a level at a time, so that their memory reads overlap."""
    for start in range(0, X.rows, len(places)):
        rows = min(len(places), X.rows - start)
        for tree in range(len(roots) - 1):
            own = nodes[roots[tree] :]
            for row in range(rows):
                places[row] = 0
            for _ in range(depth):
                for row in range(rows):
                    node = own[places[row]]
                    value = cell(X, start + row, node.column)
                    places[row] = node.left + ((value > node.threshold) | ((value != value) & node.missing_right))
            for row in range(rows):
                sums[start + row] += own[places[row]].length

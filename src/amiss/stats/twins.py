"""How likely two rows are to be equal by chance. Here a table is a hash for each cell, of shape (columns, rows)."""

from __future__ import annotations

import math
from collections import Counter
from itertools import chain
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from amiss.stats.relations import find_relations
from amiss.tally import Floats, Ints

CellHashes: TypeAlias = NDArray[np.uint64]

# A column that others narrow this much was computed from them, and rounded.
COMPUTED = 0.05
_ROUNDS = 4


def computed(numbers: Floats) -> list[int]:
    """The numeric columns that sums or products of the others give. A result is finer than its parts.

    >>> a, b = np.random.default_rng(0).integers(1, 30, (2, 200))
    >>> computed(np.array([a * b, a, b, 0.2 * a * b]))
    [0, 3]
    """
    kept, distinct = list(range(len(numbers))), [len(np.unique(column)) for column in numbers]
    # Each column has one relation, so a tax that is tied to its total shows its parts only once the total is gone.
    for _ in range(_ROUNDS):
        tight = (one for one in find_relations(numbers[kept]) if one.looseness < COMPUTED)
        if not (ties := sorted({tuple(sorted(kept[at] for at in one.members)) for one in tight}, key=len)):
            break
        while ties:
            # A column that enters several ties is a part rather than a result.
            uses = Counter(chain.from_iterable(ties))
            kept.remove(result := min(ties[0], key=lambda column: (uses[column], -distinct[column])))
            ties = [tie for tie in ties if result not in tie]
    return sorted(set(range(len(numbers))) - set(kept))


def variety(table: CellHashes, repeated: Ints, rows: int) -> dict[str, float]:
    """The odds against chance twins of the `repeated` rows, by their own cells and by the twins but for one column.

    The table holds some of the `rows` that are distinct, with its coarsest columns first.
    """
    table, size = table[: _deciding(table, len(repeated))], table.shape[1]
    whole, rarity, near, promised, seen = table.sum(axis=0), np.zeros(len(repeated)), 0, 0.05, set()
    for cells in table:
        levels, sizes = np.unique(cells, return_counts=True)
        own = sizes[levels.searchsorted(cells[repeated])]
        # A column that restates another adds nothing.
        if (pattern := (np.sort(sizes).tobytes(), own.tobytes())) not in seen or len(sizes) == size:
            seen.add(pattern)
            rarity -= np.log(own / size)
        twins = np.unique(whole - cells, return_counts=True)[1]
        near = max(near, size - len(twins))
        promised = max(promised, _pairs(twins) * float(sizes @ sizes) / size**2)
    return {
        "surprise": math.log1p(max(float(np.median(rarity)) - 2 * math.log(rows), 0)),
        "near_misses": math.log1p(near / len(repeated)),
        "beyond_chance": max(math.log(len(repeated) / (promised + 2 * math.sqrt(promised))), 0),
    }


def _pairs(sizes: Ints) -> float:
    return float(sizes @ (sizes - 1)) / 2


def _deciding(table: CellHashes, repeats: int) -> int:
    """How many of the first columns decide the others, by whatever rule.

    They then promise about as many twins as there are repeats, yet no other rows are twins in them.
    """
    size = table.shape[1]
    joint, twins = np.zeros(size, dtype=np.uint64), size * (size - 1) / 2
    for taken, cells in enumerate(table[:-1], start=1):
        promised = twins * 2 * _pairs(np.unique(cells, return_counts=True)[1]) / size**2
        twins = _pairs(np.unique(joint := joint + cells, return_counts=True)[1])
        # Each further column that is to be set aside takes more twins to show.
        if max(4 * twins, 3 * (len(table) - taken - 1), repeats / 20) < promised < 4 * repeats + 3:
            return taken
        if not twins:
            break
    return len(table)

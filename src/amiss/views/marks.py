"""Which entries of a column's tally a finding is about."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import date, time
from functools import reduce

import numpy as np

from amiss.findings import Cells, Finding
from amiss.tally import Ints, Mask, Tally, Value


def marked(tally: Tally, *findings: Finding) -> Ints:
    """Count the suspect rows in each entry of the tally."""
    return reduce(np.maximum, (_marked(tally, finding) for finding in findings), np.zeros_like(tally.counts))


def _marked(tally: Tally, finding: Finding) -> Ints:
    chosen = np.zeros(len(tally), dtype=bool)
    conditional = np.zeros(len(tally), dtype=np.int64)
    for cells in finding.cells:
        if not cells.where:
            chosen |= _matching(tally, cells)
    if not finding.cells or any(cells.where for cells in finding.cells):
        # Other columns pick these rows, and a tally knows nothing of them: share the count among the listed values.
        conditional[entries(tally, finding.values)] = max(finding.count // max(len(finding.values), 1), 1)
    return np.where(chosen, tally.counts, np.minimum(conditional, tally.counts))


def entries(tally: Tally, values: Iterable[Value]) -> Ints:
    """Find the entry that holds each value: in a condensed tally, that may be the nearest bin."""
    if tally.type == "text":
        wanted = set(values)
        return np.flatnonzero([value in wanted for value in tally.values])
    numbers = np.array([tally.encode(value) for value in values if on_scale(tally, value)])
    if not len(tally) or not len(numbers):
        return np.zeros(0, dtype=np.int64)
    above = np.minimum(np.searchsorted(tally.values, numbers), len(tally) - 1)
    below = np.maximum(above - 1, 0)
    with np.errstate(invalid="ignore", over="ignore"):
        nearest = np.where(numbers - tally.x[below] < tally.x[above] - numbers, below, above)
    nearest = np.where(tally.values[above] == numbers, above, nearest)
    return np.asarray(nearest[(tally.values[nearest] == numbers) | (tally.folded is not None)])


def on_scale(tally: Tally, value: Value | None) -> bool:
    """Whether a value is of the column's own type, as a word among numbers is not."""
    return isinstance(value, int | float if tally.type in ("number", "boolean") else int | float | date | time)


def _matching(tally: Tally, cells: Cells) -> Mask:
    chosen = np.zeros(len(tally), dtype=bool)
    chosen[entries(tally, cells.values)] = True
    if cells.below is not None:
        chosen |= tally.values < tally.encode(cells.below)
    if cells.above is not None:
        chosen |= tally.values > tally.encode(cells.above)
    if cells.between is not None:
        chosen |= (tally.values >= tally.encode(cells.between[0])) & (tally.values <= tally.encode(cells.between[1]))
    return chosen

"""Which entries of a column's tally a finding is about."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from amiss.checks.impact import entries_of
from amiss.findings import Finding
from amiss.tally import Ints, Tally, Value


def marked(tally: Tally, findings: Sequence[Finding]) -> Ints:
    """Count the suspect rows in each entry of the tally."""
    marks = np.zeros_like(tally.counts)
    for finding in findings:
        whole = entries_of(tally, [cells for cells in finding.cells if not cells.where])
        marks = np.where(whole, tally.counts, marks)
        # A tally cannot tell which rows other columns pick, nor which of a bin's: share the count among the values.
        if not finding.cells or any(cells.where for cells in finding.cells) or tally.folded is not None:
            listed = _holding(tally, finding.values)
            each = max(finding.count // len(listed), 1) if len(listed) == len(finding.values) > 0 else 1
            marks[listed] = np.clip(marks[listed], np.minimum(each, tally.counts[listed]), None)
    return marks


def _holding(tally: Tally, values: Iterable[Value]) -> Ints:
    """Find the entry that holds each value: in a condensed tally, that may be the nearest bin."""
    if tally.type == "text":
        wanted = set(values)
        return np.flatnonzero([value in wanted for value in tally.values])
    numbers = np.array([tally.encode(value) for value in values if not isinstance(value, str)])
    if not len(tally) or not len(numbers):
        return np.zeros(0, dtype=np.int64)
    above = np.minimum(np.searchsorted(tally.values, numbers), len(tally) - 1)
    below = np.maximum(above - 1, 0)
    with np.errstate(invalid="ignore", over="ignore"):
        nearest = np.where(numbers - tally.x[below] < tally.x[above] - numbers, below, above)
    return np.where(tally.values[above] == numbers, above, nearest)

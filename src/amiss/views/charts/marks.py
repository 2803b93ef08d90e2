"""Which entries of a column's tally a finding is about."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from amiss.checks.impact import entries_of
from amiss.findings import Column, Finding
from amiss.tally import Ints, Tally, Value


def about_blanks(finding: Finding) -> bool:
    """Whether a finding counts blank cells, which no picture of the values can show."""
    return finding.kind == "placeholder" and not finding.values and not finding.cells


def has_shape(tally: Tally) -> bool:
    """Whether the values can be drawn along an axis."""
    return tally.type not in ("text", "boolean") and len(tally) > 1


def backdrop(column: Column, finding: Finding) -> Tally:
    """The values to draw a finding among. Placeholders would distort the picture of any other kind."""
    if finding.kind in ("placeholder", "out-of-range") or any(isinstance(value, str) for value in finding.values):
        return column.tally
    holds_them = len(column.body) > 1 and marked(column.body, [finding]).any()
    return column.body if holds_them else column.tally


def marked(tally: Tally, findings: Sequence[Finding]) -> Ints:
    """Count the suspect rows in each entry of the tally."""
    marks = np.zeros_like(tally.counts)
    for finding in findings:
        whole = entries_of(tally, [cells for cells in finding.cells if not cells.where])
        if finding.kind == "heaping" and (grid := finding.evidence.get("grid")):
            with np.errstate(invalid="ignore", over="ignore"):
                whole = tally.exact & (np.abs(tally.x / grid - np.round(tally.x / grid)) < 1e-6)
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

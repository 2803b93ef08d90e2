"""Which entries of a column's tally a finding is about."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from amiss.checks.registry import KINDS
from amiss.findings import LISTED, Column, Finding
from amiss.parts import entries_of
from amiss.tally import Ints, Tally, Value


def lists_values(finding: Finding) -> bool:
    """Whether a finding is about a few particular values, rather than a range."""
    listed = all(case.values and (case.below, case.above, case.between) == (None,) * 3 for case in finding.cells)
    return listed and 0 < len(finding.values) < LISTED


def is_pile(finding: Finding) -> bool:
    """Whether those values each fill several rows."""
    return lists_values(finding) and 2 * len(finding.values) <= finding.count


def has_shape(tally: Tally) -> bool:
    """Whether the values can be drawn along an axis."""
    return tally.type not in ("text", "boolean") and len(tally) > 1


def backdrop(finding: Finding, columns: Mapping[str, Column]) -> Tally | None:
    """The values to draw a finding among, if they would show it. Placeholders would distort any other picture."""
    picture = KINDS[finding.kind].picture
    if finding.column not in columns or picture == "none" or (picture == "scatter" and not finding.scatter):
        return None
    body, whole = columns[finding.column].body, columns[finding.column].tally
    marks = marked(whole, [finding]).sum()
    if suspect_words(whole, [finding]) or finding.blanks:
        return whole
    if finding.cells and not marks:
        return None
    return body if len(body) > 1 and body.n < whole.n and marked(body, [finding]).sum() >= marks else whole


def marked(tally: Tally, findings: Sequence[Finding]) -> Ints:
    """Count the suspect rows in each entry of the tally."""
    marks = np.zeros(len(tally), dtype=np.int64)
    for finding in findings:
        whole = entries_of(tally, [cells for cells in finding.cells if not cells.where])
        if grid := finding.grid:
            with np.errstate(invalid="ignore", over="ignore"):
                whole = tally.exact & (np.abs(tally.x / grid - np.round(tally.x / grid)) < 1e-6)
        marks = np.where(whole, tally.counts, marks)
        # A tally cannot tell which rows other columns pick, nor which of a bin's: share the count among the values.
        if not finding.cells or any(cells.where for cells in finding.cells) or tally.folded is not None:
            listed = _holding(tally, finding.values)
            each = max(finding.count // len(listed), 1) if len(listed) == len(finding.values) > 0 else 1
            marks[listed] = np.clip(marks[listed], np.minimum(each, tally.counts[listed]), None)
    return marks


def suspect_words(tally: Tally, findings: Sequence[Finding]) -> dict[str, int]:
    """The words among a column's numbers that the findings are about, with their counts."""
    if not tally.words:
        return {}
    suspects = {value for finding in findings for value in finding.values}
    suspects |= {value for finding in findings for case in finding.cells for value in case.values}
    return {word: count for word, count in tally.words.items() if word in suspects}


def _holding(tally: Tally, values: Iterable[Value]) -> Ints:
    """Find the entry that holds each value: in a condensed tally, that may be the nearest bin."""
    if tally.type == "text":
        wanted = set(values)
        return np.flatnonzero([value in wanted for value in tally.values])
    numbers = np.array([tally.encode(value) for value in values if not isinstance(value, str | None)])
    if not len(tally) or not len(numbers):
        return np.zeros(0, dtype=np.int64)
    above = np.minimum(np.searchsorted(tally.values, numbers), len(tally) - 1)
    below = np.maximum(above - 1, 0)
    with np.errstate(invalid="ignore", over="ignore"):
        nearest = np.where(numbers - tally.x[below] < tally.x[above] - numbers, below, above)
    return np.where(tally.values[above] == numbers, above, nearest)

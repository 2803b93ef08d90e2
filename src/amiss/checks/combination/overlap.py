"""Hand the table to the combination check, and report each cell once when both it and a column's check name it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from amiss.engines import matches
from amiss.files import nameless
from amiss.findings import Finding


def masked(frame: pl.DataFrame, findings: Sequence[Finding]) -> pl.DataFrame:
    """Blank the placeholders and limits, which would otherwise look like strange combinations too."""
    hidden: dict[str, pl.Series] = {}
    for finding in findings:
        if finding.kind in ("placeholder", "cap", "spike") and finding.level == "warning":
            column = hidden.get(finding.column, nameless(frame[finding.column]))
            hidden[finding.column] = column.clone().scatter(np.flatnonzero(matches(frame, finding.cells)), None)
    return pl.DataFrame([hidden.get(column.name, column).alias(column.name) for column in frame]) if hidden else frame


def merged(by_column: Sequence[Finding], combinations: Sequence[Finding], by: str | None) -> list[Finding]:
    """A combination explains more than a value's being far out, but less than a group or a whole run of slips."""
    far: dict[str, list[Finding]] = {}
    for finding in by_column:
        if finding.kind in ("extreme", "unit-slip"):
            far.setdefault(finding.column, []).append(finding)
    kept, repeated = [], set()
    for finding in combinations:
        if finding.evidence.get("pattern") == "group" and finding.related == (by,):
            continue  # those groups were judged in full
        rivals = far.get(finding.column, [])
        if not any(_covers(rival, finding) and _says_more(rival, finding) for rival in rivals):
            kept.append(finding)
            repeated |= {id(rival) for rival in rivals if _covers(finding, rival)}
    return [finding for finding in by_column if id(finding) not in repeated] + kept


def _covers(outer: Finding, inner: Finding) -> bool:
    """Whether one finding names all the values of another, at least as loudly."""
    between = [case.between for case in outer.cells if case.between]
    values: Sequence[Any] = inner.values
    named = all(value in outer.values or any(low <= value <= high for low, high in between) for value in values)
    return named and inner.count <= outer.count and (outer.level == "warning" or inner.level == "note")


def _says_more(by_column: Finding, combination: Finding) -> bool:
    if combination.evidence.get("pattern") == "swap":
        return False
    unrepaired = by_column.repair is not None and combination.repair is None
    return unrepaired or by_column.group is not None or not _covers(combination, by_column)

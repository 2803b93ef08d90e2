"""Where a column's extremes begin: by the audit's own judgement, or by a textbook rule."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from amiss import rules
from amiss.checks.tails import limits
from amiss.engines import matches
from amiss.errors import unknown
from amiss.findings import Column, Finding, Kind
from amiss.tally import Floats

Rule: TypeAlias = str | Callable[[Any], rules.Fence] | None
# Low and high, or None for a column that has no spread to judge by.
Fences: TypeAlias = tuple[float, float] | None

RULES = ("iqr", "zscore", "hampel", "modified_zscore", "adjusted_boxplot")
# The size of a flag, a code or an identifier means nothing.
FENCED_ROLES = ("measure", "count")
EXTREME_KINDS: frozenset[Kind] = frozenset({"extreme", "unit-slip"})


def check_rule(rule: Rule) -> None:
    if not (rule is None or callable(rule) or rule in RULES):
        raise unknown("rule", rule, RULES)


def textbook_fences(numbers: Floats, rule: Rule) -> Fences:
    """A rule's limits. They come from the values, since a long column's tally would only approximate them."""
    fence = (rule if callable(rule) else getattr(rules, str(rule)))(numbers)
    return (float(fence.lower), float(fence.upper)) if fence.lower < fence.upper else None


def audit_fences(column: Column, findings: Sequence[Finding]) -> Fences:
    """The limits past which the audit would warn of a new value, drawn inside the values that it did warn of."""
    warned = [
        cells
        for finding in findings
        if finding.kind in EXTREME_KINDS and finding.level == "warning"
        for cells in finding.cells
        if cells.column == column.name and not cells.where
    ]
    body = column.body
    far = matches(pl.DataFrame({column.name: body.values}), warned) if warned else np.zeros(len(body), dtype=bool)
    ordinary = body.take(~far & np.isfinite(body.x))
    if len(ordinary) < 2:
        return None
    low, high = limits(ordinary, body.n)
    least, most = ordinary.x[[0, -1]]
    below, above = body.x[body.x < least].max(initial=-np.inf), body.x[body.x > most].min(initial=np.inf)
    return float(max(low, least / 2 + below / 2)), float(min(high, most / 2 + above / 2))

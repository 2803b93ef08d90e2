"""Where a column's extremes begin: by the audit's own judgement, or by a textbook rule."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from amiss import rules
from amiss.engines import matches
from amiss.errors import AmissError, unknown
from amiss.findings import Column, Finding
from amiss.stats.limits import limits
from amiss.tally import Floats, Mask, Tally

Rule: TypeAlias = str | Callable[[Any], rules.Fence] | None
# Low and high, or None for a column that has no spread to judge by.
Fences: TypeAlias = tuple[float, float] | None

RULES = ("iqr", "zscore", "hampel", "modified_zscore", "adjusted_boxplot")
# The size of a flag, a code or an identifier means nothing.
FENCED_ROLES = ("measure", "count")
EXTREME_KINDS: frozenset[str] = frozenset({"extreme", "unit-slip"})
CLUSTER_KINDS: frozenset[str] = frozenset({"mixture", "spike"})
# A cluster with more of the rows than this is a population that a model must learn, however far away.
SMALL_CLUSTER = 0.05


def check_rule(rule: Rule) -> None:
    if not (rule is None or callable(rule) or rule in RULES):
        raise unknown("rule", rule, RULES)


def textbook_fences(numbers: Floats | Tally, rule: Rule) -> Fences:
    """A rule's limits, unless they would leave room for just one value."""
    fence = (rule if callable(rule) else getattr(rules, str(rule)))(numbers)
    if not isinstance(fence, rules.Fence):
        raise AmissError(f"rule must be one that draws fences, such as amiss.rules.iqr, not {rule!r}")
    return (float(fence.lower), float(fence.upper)) if fence.lower < fence.upper else None


def audit_fences(column: Column, findings: Sequence[Finding]) -> Fences:
    """The limits past which the audit would warn of a new value, drawn inside the values that it did warn of."""
    body = column.body
    warned = _held(column, [one for one in findings if one.kind in EXTREME_KINDS and one.level == "warning"])
    # A small cluster is no part of the tail. Whether it is extreme depends on where the limits of the rest fall.
    apart = _held(
        column, [one for one in findings if one.kind in CLUSTER_KINDS and one.count <= SMALL_CLUSTER * body.n]
    )
    ordinary = body.take(~warned & ~apart)
    if len(ordinary) < (1 if warned.any() else 2):
        return None
    low, high = limits(ordinary, body.n) if len(ordinary) > 1 else (-np.inf, np.inf)
    (least, most), far = ordinary.x[[0, -1]], body.x[warned]
    below, above = far[far < least].max(initial=-np.inf), far[far > most].min(initial=np.inf)
    return float(max(low, least / 2 + below / 2)), float(min(high, most / 2 + above / 2))


def _held(column: Column, findings: Sequence[Finding]) -> Mask:
    """Which entries of the column's body these findings point at."""
    cells = [one for finding in findings for one in finding.cells if one.column == column.name and not one.where]
    if not cells:
        return np.zeros(len(column.body), dtype=bool)
    return matches(pl.DataFrame({column.name: column.body.values}), cells)

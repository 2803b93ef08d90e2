"""Where a column's extremes begin: by the audit's own judgement, or by a textbook rule."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from amiss import rules
from amiss.errors import AmissError, unknown
from amiss.findings import Column, Finding
from amiss.knowledge.quantities import measure_of
from amiss.parts import Part
from amiss.plans.baseline import later_limits
from amiss.stats.limits import FENCE_LEEWAY
from amiss.tally import Floats, Mask, Tally

FenceRule: TypeAlias = str | Callable[[Any], rules.Fence] | None
# Low and high, or None for a column that has no spread to judge by.
Fences: TypeAlias = tuple[float, float] | None

RULES = ("iqr", "zscore", "hampel", "modified_zscore", "adjusted_boxplot")
# The size of a flag, a code or an identifier means nothing.
FENCED_ROLES = ("measure", "count")
EXTREME_KINDS: frozenset[str] = frozenset({"extreme", "unit-slip"})
CLUSTER_KINDS: frozenset[str] = frozenset({"mixture", "spike"})
# A cluster with more of the rows than this is a population that a model must learn, however far away.
SMALL_CLUSTER = 0.05
# Fewer values than this have no tail to judge by, so even a note that one lies far out is heeded.
FEWEST_FOR_TAIL = 4


def check_rule(rule: FenceRule) -> None:
    if not (rule is None or callable(rule) or rule in RULES):
        raise unknown("rule", rule, RULES)


def textbook_fences(numbers: Floats | Tally, rule: FenceRule) -> Fences:
    """A rule's limits, unless they would leave room for just one value."""
    fence = (rule if callable(rule) else getattr(rules, str(rule)))(numbers)
    if not isinstance(fence, rules.Fence):
        raise AmissError(f"rule must be one that draws fences, such as amiss.rules.iqr, not {rule!r}")
    return (float(fence.lower), float(fence.upper)) if fence.lower < fence.upper else None


def audit_fences(column: Column, findings: Sequence[Finding]) -> Fences:
    """As far as the column's tail is likely to reach, within what it can hold, and inside each value warned of."""
    body = column.body
    warnings = [one for one in findings if one.level == "warning" or len(body) < FEWEST_FOR_TAIL]
    warned = _held(column.name, body, [one for one in warnings if _is_stray(one, body.n)])
    # A small cluster is no part of the tail. Whether it is extreme depends on where the limits of the rest fall.
    small = [one for one in findings if one.kind in CLUSTER_KINDS and one.count <= SMALL_CLUSTER * body.n]
    floor, ceiling = _possible(column)
    warned |= (body.x < floor) | (body.x > ceiling)
    ordinary = body.take(~warned & ~_held(column.name, body, small))
    if len(ordinary) < (1 if warned.any() else 2):
        return None
    with np.errstate(all="ignore"):  # values near 1e308 overflow harmlessly
        low, high = later_limits(column.name, ordinary, FENCE_LEEWAY) if len(ordinary) > 1 else (-np.inf, np.inf)
    doubted = _held(column.name, column.tally, [one for one in warnings if one.kind == "placeholder"])
    (least, most), far = ordinary.x[[0, -1]], np.append(body.x[warned], column.tally.x[doubted])
    below, above = far[far < least].max(initial=-np.inf), far[far > most].min(initial=np.inf)
    return float(max(low, floor, least / 2 + below / 2)), float(min(high, ceiling, most / 2 + above / 2))


def _is_stray(finding: Finding, rows: int) -> bool:
    """A repair shows values to be wrong however many they are. Without one, many far values are a population."""
    few = finding.count <= SMALL_CLUSTER * rows or len(finding.values) == 1
    return finding.kind in EXTREME_KINDS and (few or finding.repair is not None or rows < 1 / SMALL_CLUSTER)


def _possible(column: Column) -> tuple[float, float]:
    """The range that the column's quantity can hold, where its name and its values agree on one."""
    body = column.body
    if (measure := measure_of(column.name, body)) is None:
        return -np.inf, np.inf
    floor = measure.low
    if floor == 0 and measure.zero == "never" and (body.x > 0).any():
        floor = float(body.x[body.x > 0][0]) / 2
    # Where many rows disagree with a name, the name is wrong.
    below, above = body.counts[body.x < floor].sum(), body.counts[body.x > measure.high].sum()
    few = max(SMALL_CLUSTER * body.n, 1)
    return floor if below <= few else -np.inf, measure.high if above <= few else np.inf


def _held(name: str, tally: Tally, findings: Sequence[Finding]) -> Mask:
    """Which entries of a column's tally these findings point at."""
    cells = [one for finding in findings for one in finding.cells if one.column == name and not one.where]
    return Part.of(tally, cells).entries if cells else np.zeros(len(tally), dtype=bool)

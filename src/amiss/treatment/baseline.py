"""What each column looked like when the plan was made, so that a later batch can be judged against it."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from amiss.findings import LISTED, Column, Finding, Role
from amiss.tally import Tally, Type, Value

# Beyond this many, a list of categories is no longer read by anyone, and new ones arrive with every batch.
MOST_CATEGORIES = 60
# Limits allow for this many times the rows seen, and for at least `_LEAST_HORIZON`, since a plan judges many batches.
_HORIZON, _LEAST_HORIZON = 10, 10_000


@dataclass(frozen=True, kw_only=True)
class Baseline:
    """One column as the plan knows it. Rates are shares of all rows, and the rest leaves placeholders out.

    Attributes
    ----------
    spread
        The least value, the three quartiles and the greatest.
    limits
        The values past which a tail of this shape would not honestly reach.
    commonest
        The rate of the commonest value.
    placeholders
        Each known placeholder or word, with its rate.
    pinned
        Planning again leaves this baseline as it is.
    """

    type: Type
    role: Role | None = None
    spread: tuple[Value, ...] = ()
    limits: tuple[float, ...] = ()
    categories: tuple[Value, ...] = ()
    commonest: float | None = None
    missing: float = 0.0
    placeholders: tuple[tuple[Value, float], ...] = ()
    pinned: bool = False


def freeze(column: Column, findings: Iterable[Finding]) -> Baseline:
    """Summarise a column and its findings."""
    tally, body = column.tally, column.body
    if body.type == "number" and len(body) and not np.isfinite(body.x[[0, -1]]).all():
        body = body.take(np.isfinite(body.x))
    rows = max(tally.rows, 1)
    suspects = [value for finding in findings if finding.kind == "placeholder" for value in finding.values]
    words = sorted(tally.words, key=lambda word: (-tally.words[word], word))[:LISTED]
    listable = column.role in ("category", "flag") and len(body) <= MOST_CATEGORIES and not body.unlisted
    single = body.counts[body.exact]
    return Baseline(
        type=tally.type,
        role=column.role,
        spread=_spread(body) if len(body) and body.type in ("number", "date", "datetime") else (),
        limits=_limits(body) if len(body) and body.type == "number" and column.role in ("measure", "count") else (),
        categories=tuple(map(body.decode, body.values)) if listable and body.type != "boolean" else (),
        commonest=_rounded(int(single.max(initial=1)) / rows, 2) if len(body) else None,
        missing=_rate(tally.missing / rows),
        placeholders=tuple((value, _rate(count_of(tally, value) / rows)) for value in dict.fromkeys(suspects + words)),
    )


def count_of(tally: Tally, value: Value) -> int:
    """How many cells hold this value or word."""
    if isinstance(value, str) != (tally.type == "text"):
        return tally.words.get(str(value), 0)
    return int(tally.counts[(tally.values == tally.encode(value)) & tally.exact].sum())


def _spread(body: Tally) -> tuple[Value, ...]:
    quartiles = body.values[np.searchsorted(body.cumulative, np.array([0.25, 0.5, 0.75]) * body.n)]
    return tuple(map(body.decode, [body.values[0], *quartiles, body.values[-1]]))


def _limits(body: Tally) -> tuple[float, float]:
    from amiss.checks.tails import limits

    low, high = limits(body, max(_HORIZON * body.n, _LEAST_HORIZON))
    # Short figures read better, but a narrow column far from zero needs more of its digits.
    width = high / 2 - low / 2
    extra = math.log10(max(abs(low), abs(high)) / width) if 0 < width < math.inf else 12
    digits = 3 + math.ceil(extra)
    return _rounded(low, digits), _rounded(high, digits)


def _rate(part: float) -> float:
    """Two digits of the rate, or of what is left when it is near 1."""
    return _rounded(part, 2) if part < 0.9 else _rounded(1 - _rounded(1 - part, 2), 12)


def _rounded(number: float, digits: int) -> float:
    return float(f"{number:.{digits}g}")

"""A stand-in for the column that a plan was made from, so that even one new row can be judged in company."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from amiss.batches.column import BatchColumn
from amiss.checks.evidence.shapes import decimals
from amiss.plans.baseline import QUARTILES, TAILS
from amiss.plans.typed_values import alike
from amiss.tally import Floats, Tally

_MOST_ROWS = 1000


def filled(spread: Sequence[float], size: int, tails: Sequence[float] = ()) -> Floats:
    """Values that pass through a baseline's quantiles, and thin out between them as a tail does.

    >>> filled([0, 40, 50, 60, 100], 7).tolist()
    [0.0, 35.0, 45.0, 50.0, 55.0, 65.0, 100.0]
    """
    knots = np.sort(np.array([*spread, *tails], dtype=np.float64))
    wanted = (np.arange(size) + 0.5) / size
    inner = np.clip(sorted(QUARTILES + (TAILS if len(tails) else ())), wanted[0] * 1.01, wanted[-1] - wanted[0] / 100)
    at, known = (np.log(shares / (1 - shares)) for shares in (wanted, np.array([wanted[0], *inner, wanted[-1]])))
    x = 2 * np.interp(at, known, knots / 2)
    places = int(decimals(knots).max())
    return np.asarray(np.round(x, places) if places < 7 and np.abs(knots).max() < 1e15 else x).clip(knots[0], knots[-1])


def stand_in(column: BatchColumn) -> Tally:
    """The baseline as a tally on the batch's own scale. It is empty where a plan keeps no values, as for names."""
    baseline, tally = column.baseline, column.tally
    rows = min(max(column.seen, 5), _MOST_ROWS)
    counts = Counter(
        {tally.encode(value): max(round(rate * rows), 1) for value, rate in column.rates(baseline.common).items()}
    )
    filling = round(rows * column.filled) - counts.total()
    if others := [level for level in map(tally.encode, alike(baseline.categories, tally.type)) if level not in counts]:
        counts.update(dict.fromkeys(others, max(filling // len(others), 1)))
    elif baseline.spread:
        spread, tails = ([tally.encode(value) for value in values] for values in (baseline.spread, baseline.tails))
        # Dates made up between the real ones would not keep to their days of the month.
        counts |= Counter(spread if baseline.role == "date" else filled(spread, max(filling, 5), tails).tolist())
    elif not baseline.categories:
        counts.clear()
    values = np.array(ordered := sorted(counts), dtype=object if tally.type == "text" else np.float64)
    if tally.values.dtype.kind == "i" and (tally.type != "number" or not (values % 1).any()):
        values = values.astype(np.int64) if np.abs(values).max(initial=0) < 2**62 else values
    return Tally(values, np.array([counts[value] for value in ordered], dtype=np.int64), tally.type)


def pooled(own: Tally, other: Tally) -> Tally:
    """Both tallies as one. A value of both keeps the greater count, so what is new is counted as in the batch."""
    values, places = np.unique(np.concatenate([own.values, other.values]), return_inverse=True)
    counts, folded = np.zeros((2, len(values)), dtype=np.int64)
    np.maximum.at(counts, places, np.concatenate([own.counts, other.counts]))
    folded[places[: len(own)]] = 0 if own.folded is None else own.folded
    return replace(own, values=values, counts=counts, folded=None if own.folded is None else folded)

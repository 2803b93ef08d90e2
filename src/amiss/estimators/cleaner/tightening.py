"""Move a cap inward where the target does not follow the column out along its tail.

A long tail may be the very thing that predicts, as in a total and its parts, or only a lever on the fit. The column
alone cannot tell which, so each closer fence is tried in a linear model, and judged by its leave-one-out error.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from amiss.errors import AmissError
from amiss.tally import Floats, Ints, Mask
from amiss.wording import counted

Ends: TypeAlias = tuple[float, float]

# The closer fences, in standard deviations of the capped column. The last is the textbook's three sigma.
SIGMAS = (6.0, 4.0, 3.0)
# Each step inward must save this share of the squared error, and this many rows' worth, or it may be chance.
LEAST_GAIN, LEAST_ROWS_GAINED = 0.002, 1.0
# These bound the work, which grows with the rows and the square of the columns.
MOST_ROWS, MOST_COLUMNS, MOST_CLASSES = 10_000, 60, 10
ROWS_PER_COLUMN = 5
# The share of a column's range in which capped values are kept in order. In float32 that is thousands of steps.
BAND = 1e-3


def tightened(
    fences: Mapping[str, Ends], columns: Mapping[str, Floats], marks: Sequence[Mask], y: Any
) -> dict[str, Ends]:
    """Choose the fences of each column in turn. `columns` are all the numbers, and `marks` the indicators."""
    chosen = dict(fences)
    if not fences or issparse(y):
        return chosen
    rows, targets = _targets(y, len(next(iter(columns.values()))))
    if len(rows) < 4 * ROWS_PER_COLUMN or not targets.any():
        return chosen
    names = list(columns)
    values = [_filled(columns[name][rows], fences.get(name)) for name in names] + [mark[rows] for mark in marks]
    design = _standard(np.array(values, dtype=np.float64).T)
    # A wild value hides its column's worth, which shows once it is clipped.
    worth = np.square(_standard(design.clip(-0.5, 0.5)).T @ targets).sum(axis=1)
    best = np.argsort(-worth, kind="stable")[: min(MOST_COLUMNS, len(rows) // ROWS_PER_COLUMN)].tolist()
    fit, toll = _RidgeFit(design[:, best], targets), max(LEAST_GAIN, LEAST_ROWS_GAINED / len(rows))
    for place, column in enumerate(best):
        if column >= len(names) or names[column] not in fences:
            continue
        if len(spans := _closer(values[column], fences[names[column]])) > 1:
            capped = _standard(np.array([values[column].clip(*span) for span in spans]).T)
            errors = fit.errors_with(place, capped)
            if step := int(np.argmin(errors + toll * errors[0] * np.arange(len(spans)))):
                chosen[names[column]] = spans[step]
                fit.design[:, place] = capped[:, step]
                fit = _RidgeFit(fit.design, targets)
    return chosen


def capped_in_order(numbers: NDArray[Any], fences: Ends, outer: Ends) -> NDArray[Any]:
    """Cap at fences that were moved in from the `outer` ones, packing the values between into a thin band at each.

    To a linear model that is a plain cap. A tree sees only the order, and so loses nothing.

    >>> capped_in_order(np.array([5.0, 20, 60, 100, 1e6]), (0, 10), (0, 100)).round(3).tolist()
    [5.0, 9.993, 9.998, 10.0, 10.0]
    """
    capped, width = numbers.clip(*fences), fences[1] - fences[0]
    for side, fence, end in zip((-1, 1), fences, outer, strict=True):
        if fence != end and math.isfinite(end + width):
            knee = fence - side * BAND * width
            rows = np.flatnonzero((side * numbers > side * knee) & (side * numbers < side * end))
            way = np.log1p(np.abs(numbers[rows] - knee) / width) / math.log1p(abs(end - knee) / width)
            capped[rows] = (knee + side * BAND * width * way).clip(*fences)
    return capped


class _RidgeFit:
    """A ridge regression on standard columns, which can tell its error with one column swapped."""

    def __init__(self, design: Floats, targets: Floats) -> None:
        self.design, self.targets = design, targets
        self.inverse = np.linalg.inv(design.T @ design + np.eye(design.shape[1]))
        self.projection = design @ self.inverse
        self.leverage = (self.projection * design).sum(axis=1) + 1 / len(design)

    def errors_with(self, place: int, candidates: Floats) -> Floats:
        """The leave-one-out squared error with each of these columns in that place."""
        own = self.projection[:, [place]] / np.sqrt(self.inverse[place, place])

        def unexplained(values: Floats) -> Floats:
            return np.asarray(values - self.projection @ (self.design.T @ values) + own @ (own.T @ values))

        misses, errors = unexplained(self.targets), []
        for candidate, new in zip(candidates.T, unexplained(candidates).T, strict=True):
            size = new @ candidate + 1
            left = misses - np.outer(new, candidate @ misses / size)
            leverage = self.leverage - own[:, 0] ** 2 + new**2 / size
            errors.append(np.square(left / (1 - leverage[:, None])).sum())
        return np.array(errors)


def _targets(y: Any, count: int) -> tuple[Ints, Floats]:
    """A sample of the rows that have a target, and their targets as standard columns: one for each class."""
    y = np.asarray(y)
    if y.shape[:1] != (count,):
        raise AmissError(f"X has {counted(count, 'row')}, but y has the shape {y.shape}")
    rows = np.arange(count) if count <= MOST_ROWS else np.random.default_rng(0).choice(count, MOST_ROWS, replace=False)
    y = y[rows].reshape(len(rows), -1)
    try:
        y = y.astype(np.float64)
    except (TypeError, ValueError):
        y = y[:, :1].astype(str)
    else:
        known = np.isfinite(y).all(axis=1)
        rows, y = rows[known], y[known]
        if y.shape[1] > 1 or len(np.unique(y)) > MOST_CLASSES:
            return rows, _standard(y)
    classes, sizes = np.unique(y, return_counts=True)
    members = (y == classes[np.argsort(-sizes, kind="stable")[:MOST_CLASSES]]).astype(np.float64)
    return rows, members - members.sum(axis=0) / max(len(rows), 1)


def _filled(numbers: Floats, span: Ends | None) -> Floats:
    numbers = (numbers if span is None else numbers.clip(*span)).astype(np.float64)
    known = np.isfinite(numbers)
    return numbers if known.all() else np.where(known, numbers, np.median(numbers[known]) if known.any() else 0)


def _standard(columns: Floats) -> Floats:
    # Scaling first keeps the squares of values near 1e308 finite.
    columns = columns / np.maximum(np.abs(columns).max(axis=0), 1e-300)
    centred = columns - columns.mean(axis=0)
    spreads = centred.std(axis=0)
    return np.asarray(centred / np.where(spreads > 1e-14, spreads, np.inf))


@np.errstate(all="ignore")  # a spread that overflows moves no fence
def _closer(numbers: Floats, outer: Ends) -> list[Ends]:
    """The outer fences, then each closer pair that caps some value and leaves the column a shape."""
    spans, least, most = [outer], numbers.min(), numbers.max()
    capped = numbers
    for sigmas in SIGMAS:
        for _ in range(8):
            middle, reach = capped.mean(), sigmas * capped.std()
            capped = numbers.clip(middle - reach, middle + reach)
        low, high = float(middle - reach), float(middle + reach)
        span = (low if low > least else outer[0], high if high < most else outer[1])
        if span != spans[-1] and ((capped > capped.min()) & (capped < capped.max())).any():
            spans.append(span)
    return spans

"""Fit a model without some rows, and learn whether that does it harm.

A far row flattens a slope, and dropping it steepens the slope again. The next far row then gets a wild prediction,
unless its value is first brought back to the range that the model was fitted on.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor

from amiss.estimators.inputs import row_count, take_rows
from amiss.estimators.losses import losses
from amiss.estimators.number_columns import number_columns, with_numbers
from amiss.plans.baseline import later_limits, moves_on
from amiss.tally import Floats, Ints, Mask, Tally

FOLDS = 3
# Trimming was asked for, so it is given up only if it adds more than this share to the cross-validated loss.
TOLERANCE = 0.004
# The room past a column's new end, as a share of that end's distance from the median.
MARGIN = 0.3


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """The arguments of a model's `fit`, of which `weights` are also among the `params`."""

    X: Any
    y: Any
    params: Mapping[str, Any]
    weights: Floats

    def take(self, rows: Ints) -> TrainingRows:
        """These rows of each argument that has a value for each row."""
        count = len(self.weights)
        params = {name: take_rows(one, rows) if row_count(one) == count else one for name, one in self.params.items()}
        y = None if self.y is None else take_rows(self.y, rows)
        return TrainingRows(take_rows(self.X, rows), y, params, self.weights[rows])

    def fit(self, model: Any) -> Any:
        return clone(model).fit(self.X, self.y, **self.params)

    def losses(self, fitted: Any, X: Any) -> Floats:
        """The weighted loss of each row, with X in place of its own features."""
        return losses(fitted, X, self.y) * self.weights


@dataclass(frozen=True, eq=False)
class Trimming:
    """A fitted model, the rows that it has not seen, and by position the fences of its inputs."""

    model: Any
    dropped: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    fences: Mapping[int, tuple[float, float]] = field(default_factory=dict)

    def fenced(self, X: Any) -> Any:
        """X with each value past a fence moved to that fence."""
        columns = number_columns(X, self.fences) if self.fences else {}
        capped = {place: values.clip(*self.fences[place]) for place, values in columns.items()}
        moved = [place for place in columns if not np.array_equal(capped[place], columns[place], equal_nan=True)]
        return with_numbers(X, {place: capped[place] for place in moved})


def is_supervised(model: Any) -> bool:
    return bool(is_regressor(model) or is_classifier(model))


def trim(model: Any, rows: TrainingRows, flagged: Mask, categories: Collection[int]) -> Trimming:
    """Fit without the flagged rows. It raises the model's own error if it then cannot predict them."""
    if not flagged.any():
        return Trimming(rows.fit(model))
    dropped = np.flatnonzero(flagged)
    fitted, odd = rows.take(np.flatnonzero(~flagged)).fit(model), rows.take(dropped)
    if not is_supervised(model):
        return Trimming(fitted, dropped)
    fitted.predict(odd.X)
    names = [str(name) for name in getattr(rows.X, "columns", ())]
    columns = {place: values for place, values in number_columns(rows.X).items() if place not in categories}
    found = {place: _fences(names[place] if names else "", values, flagged) for place, values in columns.items()}
    trimming = Trimming(fitted, dropped, {place: fences for place, fences in found.items() if fences})
    followed = _followed(trimming, odd)
    return Trimming(fitted, dropped, {place: one for place, one in trimming.fences.items() if place not in followed})


@np.errstate(all="ignore")  # values near 1e308 overflow harmlessly
def _fences(name: str, values: Floats, flagged: Mask) -> tuple[float, float] | None:
    """Just past a column's new end where trimming has narrowed it. Elsewhere its usual limit, as any slope may grow."""
    kept = values[~flagged & np.isfinite(values)]
    if not len(kept):
        return None
    least, most, odd = float(kept.min()), float(kept.max()), values[flagged]
    below, above = odd[odd < least], odd[odd > most]
    tally = Tally.of(kept)
    low, high = later_limits(name, tally)
    # The next honest value may lie a little past the last.
    if len(below):
        low = max(low, least - MARGIN * (tally.median - least), least / 2 + below.max() / 2)
    if len(above):
        room = most - least if moves_on(name, tally) else MARGIN * (most - tally.median)
        high = min(most + room, most / 2 + above.min() / 2)
    return float(min(low, least)), float(max(high, most))


def _followed(trimming: Trimming, odd: TrainingRows) -> set[int]:
    """The columns whose far values were real, in that the model predicts their rows better with no fence."""
    if not trimming.fences:
        return set()
    raw, fenced = number_columns(odd.X, trimming.fences), trimming.fenced(odd.X)
    held = number_columns(fenced, trimming.fences)
    # One call serves all columns: each has a block of the rows that pass its fences, with its own values raw.
    blocks = {place: np.flatnonzero((raw[place] < held[place]) | (raw[place] > held[place])) for place in raw}
    rows = np.concatenate(list(blocks.values()))
    if not len(rows):
        return set()
    owners = np.repeat(list(blocks), [len(block) for block in blocks.values()])
    stacked = odd.take(rows)
    freed = {at: np.where(owners == at, raw[at][rows], held[at][rows]) for at in raw if len(blocks[at])}
    gains = odd.losses(trimming.model, fenced)[rows] - stacked.losses(trimming.model, with_numbers(stacked.X, freed))
    return {place for place in np.unique(owners).tolist() if gains[owners == place].sum() > 0}


def harms(model: Any, rows: TrainingRows, flagged: Mask, categories: Mapping[int, Ints]) -> bool:
    """Whether the model predicts held-out rows, odd ones among them, better without trimming."""
    y = np.asarray(rows.y).reshape(len(flagged), -1)
    classes = [np.unique(one, return_inverse=True)[1] for one in y.T] if is_classifier(model) else []
    folds, loss = _folds(flagged, [*classes, *categories.values()]), np.zeros(2)
    for fold in np.unique(folds[folds >= 0]):
        train, test = rows.take(np.flatnonzero(folds != fold)), rows.take(np.flatnonzero(folds == fold))
        fits = Trimming(train.fit(model)), trim(model, train, flagged[folds != fold], categories)
        loss += [test.losses(one.model, one.fenced(test.X)).sum() for one in fits]
    return bool(loss[1] > (1 + TOLERANCE) * loss[0])


def _folds(flagged: Mask, levels: Iterable[Ints]) -> Ints:
    """Deal the flagged rows and the others evenly. A row of each level is in no fold, so every fit sees that level."""
    order = np.random.default_rng(0).permutation(len(flagged))
    order = order[np.argsort(flagged[order], kind="stable")]
    folds = np.empty(len(flagged), dtype=np.int64)
    folds[order] = np.arange(len(flagged)) % FOLDS
    for column in levels:
        folds[order[np.unique(column[order], return_index=True)[1]]] = -1
    return folds

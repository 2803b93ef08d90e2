"""Split a task's rows into the folds that every treatment shares."""

from __future__ import annotations

import warnings
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from sklearn import model_selection

from amiss.errors import AmissError
from amiss.estimators.comparison.task import Task
from amiss.tally import Ints

Split: TypeAlias = tuple[Ints, Ints]

FOLDS = 5
# A small table's scores depend on how it happens to be split, and it is cheap to split again.
SMALL_TABLE, REPEATS = 10_000, 3


def split(task: Task, y: Any, cv: Any, *, classify: bool) -> tuple[list[Split], str]:
    """The training and test positions of each fold, and a few words on how they were made."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class")  # the scorer allows for absent classes
            if cv is None or isinstance(cv, Integral):
                splits, description = _usual(task, y, cv, classify=classify)
            else:
                splits = _given(task, y, cv)
                description = f"{len(splits)} given folds"
    except (ValueError, IndexError, TypeError) as error:
        raise AmissError(f"the rows cannot be split into folds: {error}") from error
    if len(splits) < 2 or not all(len(train) and len(test) for train, test in splits):
        raise AmissError("comparing needs at least 2 folds, each with training rows and test rows")
    return splits, description


def _usual(task: Task, y: Any, cv: Any, *, classify: bool) -> tuple[list[Split], str]:
    folds = FOLDS if cv is None else int(cv)
    if task.time is not None:
        splits = _forward(task.time, task.groups, folds)
        return splits, f"{len(splits)} folds, forward in time"
    repeats = REPEATS if cv is None and len(y) <= SMALL_TABLE else 1
    if task.groups is not None:
        if cv is None:
            folds = min(folds, max(len(np.unique(task.groups)), 2))
        splitter = model_selection.GroupKFold
    else:
        splitter = model_selection.StratifiedKFold if classify else model_selection.KFold
    splits = [
        pair
        for seed in range(repeats)
        for pair in splitter(folds, shuffle=True, random_state=seed).split(y, y, task.groups)
    ]
    splits = list({test.tobytes(): (train, test) for train, test in splits}.values())  # few groups split few ways
    return splits, f"{len(splits)} folds" + (" of whole groups" if task.groups is not None else "")


def _forward(time: Ints, groups: Ints | None, folds: int) -> list[Split]:
    """Test each period on a model of all earlier ones. Rows of one moment stay together, and so do groups."""
    order = np.sort(time)
    starts = np.unique(order[np.arange(1, folds + 1) * len(time) // (folds + 1)])
    periods = np.searchsorted(starts[starts > order[0]], time, side="right")
    splits = []
    for period in range(1, periods.max() + 1):
        train, test = periods < period, periods == period
        if groups is not None:
            train &= ~np.isin(groups, groups[test])
        splits.append((np.flatnonzero(train), np.flatnonzero(test)))
    return splits


def _given(task: Task, y: Any, cv: Any) -> list[Split]:
    """A splitter sees the usable rows, in time order. A list of splits counts the rows of the whole table."""
    if hasattr(cv, "split") and not isinstance(cv, str):
        order = np.arange(len(y)) if task.time is None else np.argsort(task.time, kind="stable")
        groups = None if task.groups is None else task.groups[order]
        return [(order[train], order[test]) for train, test in cv.split(order, y[order], groups)]
    place = np.cumsum(task.usable) - 1
    return [(place[train][task.usable[train]], place[test][task.usable[test]]) for train, test in cv]

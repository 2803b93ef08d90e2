"""The classes and categories that trimming must leave in the training rows."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import issparse

from amiss.checks.roles import is_whole, role_of
from amiss.engines import to_polars
from amiss.errors import AmissWarning
from amiss.estimators.number_columns import as_array
from amiss.tally import Ints, Mask, Tally
from amiss.threads import check_not_forked
from amiss.wording import counted, spell

# A class is hit hard when it loses this share of its rows, and twice the share that the other classes lose.
HEAVY_LOSS = 0.2
# The most whole numbers that a model might take for categories.
MOST_CODES = 100


def categories_of(X: Any, *, all_codes: bool) -> dict[int, Ints]:
    """By position, the columns that hold categories, with each row's level as a number from 0.

    Whole numbers count where they look like labels or, with `all_codes`, wherever they are few.
    """
    if issparse(X):
        return {}
    found = {}
    for place, column in enumerate(to_polars(as_array(X) if isinstance(X, list | tuple) else X)):
        if column.dtype.is_numeric():
            tally = Tally.of(column.cast(pl.Float64).to_numpy())
            few = all_codes and len(tally) <= MOST_CODES and is_whole(tally)
            levelled = few or role_of(column.name, tally) in ("flag", "category")
        else:
            worded = column.dtype in (pl.String, pl.Boolean, pl.Categorical, pl.Enum)
            levelled = worded and column.n_unique() <= max(20, len(column) / 2)
        if levelled:
            check_not_forked()
            found[place] = column.rank("dense").fill_null(0).cast(pl.Int64).to_numpy()
    return found


def vanishing(levels: Ints, flagged: Mask) -> Mask:
    """The rows of the levels that have no row but flagged ones."""
    return np.asarray((np.bincount(levels, ~flagged) == 0)[levels])


def guard_classes(flagged: Mask, y: Any) -> Mask:
    """Warn about each class that loses far more than the others, and spare one that would vanish."""
    labels, classes, sizes = np.unique(y, return_inverse=True, return_counts=True)
    losses = np.bincount(classes[flagged], minlength=len(labels))
    others = (losses.sum() - losses) / np.maximum(len(y) - sizes, 1)
    wiped = losses == sizes
    for hit in np.flatnonzero(wiped | (losses / sizes >= np.maximum(HEAVY_LOSS, 2 * others))):
        rows = f"{counted(sizes[hit], 'training row')} of class {spell(labels.tolist()[hit])}"
        what = f"would remove all {rows}, so they are kept" if wiped[hit] else f"removes {losses[hit]:,} of the {rows}"
        advice = "in a rare class the odd rows may be the signal, so compare with the untrimmed model"
        warnings.warn(f"trimming {what}; {advice}", AmissWarning, stacklevel=3)
    return np.asarray(flagged & ~wiped[classes])

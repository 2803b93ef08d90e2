"""A transformer that puts the columns with a long tail on a log scale."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from amiss.checks.roles import role_of
from amiss.errors import AmissError
from amiss.estimators.cleaner.fences import FENCED_ROLES
from amiss.estimators.inputs import checked_frame
from amiss.estimators.number_columns import as_array, number_columns, with_numbers
from amiss.tally import Floats, Tally
from amiss.wording import quoted

# The usual mark of a strongly skewed column.
LONG_TAIL_SKEW = 1.0
# A wild prediction on the log scale must not overflow on its way back.
LARGEST_LOG = 100


class LogScale(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Put each measure or count whose skewness is over 1 on a log scale. All else passes through.

    A value becomes `arcsinh(x / unit)`, which is a logarithm above the unit and still takes zeros and negatives.

    Attributes
    ----------
    units_
        By column name, the 5th percentile of the non-zero sizes in the training rows.

    Examples
    --------
    >>> table = pl.DataFrame({"visits": [0, 1, 1, 2, 3, 90], "age": [25, 31, 44, 47, 58, 63]})
    >>> LogScale().fit_transform(table)["visits"].round(1).to_list()
    [0.0, 0.9, 0.9, 1.4, 1.8, 5.2]
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the columns with a long tail, and their units. y is ignored."""
        X, frame = self._checked(X, reset=True)
        names = frame.columns
        units = {place: _unit(names[place], values) for place, values in number_columns(X).items()}
        self._units = {place: unit for place, unit in units.items() if unit}
        self.units_ = {names[place]: unit for place, unit in self._units.items()}
        return self

    def transform(self, X: Any) -> Any:
        """X with those columns on their log scale, in the kind of table that came in."""
        return self._mapped(X, lambda values, unit: np.arcsinh(values / unit))

    def inverse_transform(self, X: Any) -> Any:
        """X with those columns back on their own scale."""
        return self._mapped(X, lambda values, unit: np.sinh(values.clip(-LARGEST_LOG, LARGEST_LOG)) * unit)

    def _checked(self, X: Any, *, reset: bool) -> tuple[Any, pl.DataFrame]:
        """X in a form that can be written to, and as a Polars frame."""
        frame = checked_frame(self, X, reset=reset)
        by_name = isinstance(X, pl.LazyFrame | Mapping) or (isinstance(X, list) and isinstance(X[0], Mapping))
        return frame if by_name else X, frame

    def _mapped(self, X: Any, change: Callable[[Floats, float], Floats]) -> Any:
        check_is_fitted(self, "units_")
        X, frame = self._checked(X, reset=False)
        columns = number_columns(X, self._units)
        if worded := [frame.columns[at] for at in self._units if at not in columns and frame.to_series(at).count()]:
            raise AmissError(f"{quoted(worded)} held numbers in fit and no longer does; put a Cleaner before LogScale")
        changed = with_numbers(X, {place: change(values, self._units[place]) for place, values in columns.items()})
        return changed if hasattr(X, "columns") else as_array(changed)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


@np.errstate(all="ignore")  # a skewness that overflows is no number, and so not over 1
def _unit(name: str, values: Floats) -> float | None:
    values = values[np.isfinite(values)]
    tally = Tally.of(values)
    if len(tally) < 3 or not np.mean(((values - tally.mean) / tally.std) ** 3) > LONG_TAIL_SKEW:
        return None
    return float(np.quantile(np.abs(values[values != 0]), 0.05)) if role_of(name, tally) in FENCED_ROLES else None

"""What the three faster versions of scikit-learn's detectors share: reading input, and handing work over."""

from __future__ import annotations

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from amiss.detectors.kernels.runtime import Array
from amiss.errors import AmissError
from amiss.estimators.inputs import own_errors

SMALL_FRAME = 100_000  # Cells. A larger frame of mixed types could take long to become an array of objects.


def is_count(value: object, least: int = 1) -> bool:
    return isinstance(value, Integral) and int(value) >= least


def is_share(value: object, most: float = 1.0) -> bool:
    return isinstance(value, Real) and 0 < float(value) <= most


def is_flag(value: object) -> bool:
    return isinstance(value, bool | np.bool_)


def is_word(value: object, *words: str) -> bool:
    return isinstance(value, str) and value in words


def is_job_count(value: object) -> bool:
    return value is None or (isinstance(value, Integral) and value != 0)


def verdicts(margins: Array) -> Array:
    """-1 for each negative margin and 1 for the others."""
    return np.where(margins < 0, -1, 1)


def _is_plain(X: Any, *, finite: bool) -> bool:
    """Whether X is an array of rows of numbers that needs no conversion."""
    if type(X) is not np.ndarray or X.ndim != 2 or not X.size or X.dtype.kind not in "fiub" or X.itemsize > 8:
        return False
    return not finite or bool(np.isfinite(X).all())


def read_weights(sample_weight: Any, rows: int) -> Array:
    """One finite weight a row, at least one of them positive."""
    if isinstance(sample_weight, Real):
        sample_weight = np.full(rows, sample_weight)
    with own_errors():
        weights: Array = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (rows,):
        raise AmissError(f"sample_weight has shape {weights.shape}, but X has {rows} rows; give one weight a row")
    if not (weights > 0).any():
        raise AmissError("every sample weight is zero or negative; at least one weight must be above zero")
    return weights


class DropIn(OutlierMixin, BaseEstimator):  # type: ignore[misc]
    """A detector with the parameters of one of scikit-learn's, which it fits instead when it has no fast path.

    Invalid settings have no fast path either, so they are refused in scikit-learn's own words.
    """

    _original: Any  # The fitted scikit-learn detector, or None on the fast path.

    def _forget(self) -> None:
        """Drop what an earlier fit learned, since the two paths leave different attributes."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self._original = None

    def _hand_over(self, original: Any, X: Any, **fit_arguments: Any) -> None:
        """Fit scikit-learn's detector with our settings, and show what it learned as our own."""
        with own_errors():
            original.set_params(**self.get_params(deep=False)).fit(X, **fit_arguments)
        self._forget()
        self._original = original
        self.__dict__.update({name: value for name, value in vars(original).items() if name.endswith("_")})

    def _ask_original(self, method: str, *arguments: Any) -> Any:
        with own_errors():
            return getattr(self._original, method)(*arguments)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")

    def __sklearn_is_fitted__(self) -> bool:
        return "offset_" in vars(self)

    def _read(self, X: Any, *, fitting: bool = False, finite: bool = True) -> Array:
        """X as a dense array of numbers, whose columns are recorded when fitting and checked afterwards."""
        # scikit-learn's checks take longer than scoring a row, so input that is plainly fine skips most of them.
        small_frame = hasattr(X, "columns") and math.prod(getattr(X, "shape", [math.inf])) < SMALL_FRAME
        values = np.asarray(X) if small_frame else X
        plain = _is_plain(values, finite=finite)
        if plain and values is X and "feature_names_in_" not in vars(self):
            if fitting:
                self.n_features_in_: int = X.shape[1]
            if X.shape[1] == self.n_features_in_:
                return np.asarray(X)
        with own_errors():
            if plain:
                validate_data(self, X, reset=fitting, skip_check_array=True)
                return np.asarray(values)
            checked = validate_data(
                self, X, reset=fitting, accept_sparse="csr", dtype=[np.float64, np.float32], ensure_all_finite=finite
            )
        rows: Array = checked.toarray() if issparse(checked) else checked
        return rows

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

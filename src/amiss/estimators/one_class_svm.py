"""scikit-learn's OneClassSVM, on the vectorised solver."""

from __future__ import annotations

import math
import sys
import warnings
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.exceptions import ConvergenceWarning

from amiss.detectors import svm
from amiss.detectors.kernels.runtime import Array, thread_count
from amiss.errors import AmissError
from amiss.estimators import drop_in
from amiss.estimators.drop_in import is_count, is_flag, is_share, is_word


def _is_finite(value: Any) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


class OneClassSVM(drop_in.DropIn):
    """Draw a boundary around the bulk of the rows. A faster `sklearn.svm.OneClassSVM`.

    The method is that of Schölkopf and others, "Estimating the support of a high-dimensional distribution" (2001).
    It runs on every core; `OMP_NUM_THREADS` sets a limit, and the results do not depend on it.

    Parameters
    ----------
    kernel : str or callable, default="rbf"
        Any but "rbf" is handed to scikit-learn.
    gamma : {"scale", "auto"} or float, default="scale"
        The kernel is `exp(-gamma * distance ** 2)`. "auto" is one over the number of columns, and "scale" divides
        that by `X.var()`.
    tol : float, default=1e-3
        How far the scores of the training rows may be from those of the exact solution.
    nu : float, default=0.5
        At most this share of the training rows lies outside the boundary, and at least this share supports it.
    max_iter : int, default=-1
        The most steps that the solver may take; -1 for no limit.
    degree, coef0, shrinking, cache_size, verbose
        Used only when scikit-learn does the fitting.

    Attributes
    ----------
    offset_, intercept_ : ndarray of shape (1,)
        The score below which a row is flagged, and its negative.
    support_, support_vectors_, dual_coef_, n_support_ : ndarray
        The rows that define the boundary: their positions, values, weights and number.
    fit_status_, n_iter_, shape_fit_
        0 if the solver converged and 1 if not, the steps that it took, and the shape of the training data.

    Examples
    --------
    >>> OneClassSVM(nu=0.1, gamma=1.0).fit([[1.0], [1.2], [1.3], [1.5]]).predict([[1.25], [40.0]])
    array([ 1, -1])
    """

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.nu = nu
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the boundary. A weight of 2 counts a row twice, and 0 or less leaves it out; `y` is ignored."""
        if issparse(X) or not self._has_fast_path():
            from sklearn.svm import OneClassSVM as Original

            self._hand_over(Original(), X, sample_weight=sample_weight)
            return self

        self._forget()
        rows = self._read(X, fitting=True)
        self.shape_fit_ = rows.shape
        weights = np.ones(len(rows)) if sample_weight is None else drop_in.read_weights(sample_weight, len(rows))
        kept = np.flatnonzero(weights > 0)
        limits, nu, tolerance = weights[kept], float(self.nu), float(self.tol)
        self._space = self._choose_space(rows, nu * limits.sum())
        points = self._space.points(rows if len(kept) == len(rows) else rows[kept])
        most_steps = sys.maxsize if self.max_iter < 0 else int(self.max_iter)
        solution = svm.solve(
            self._space.bell, points, limits, nu, tolerance=tolerance, most_steps=most_steps, threads=thread_count(None)
        )
        if not solution.converged:
            message = f"Solver terminated early (max_iter={self.max_iter}). Scale the columns or allow more steps."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)

        support = np.flatnonzero(solution.alphas)
        self._mixture = svm.Mixture(self._space.bell, points, solution.alphas)
        self.support_ = kept[support].astype(np.int32)
        self.support_vectors_ = np.asarray(rows[self.support_], np.float64)
        self.dual_coef_, self.n_support_ = solution.alphas[None, support], np.array([len(support)], np.int32)
        self.fit_status_, self.n_iter_ = int(not solution.converged), solution.steps
        self.offset_, self.intercept_ = np.array([solution.offset]), np.array([-solution.offset])
        return self

    def score_samples(self, X: Any) -> Array:
        """Each row's score, which falls to 0 far from the training rows."""
        self._check_fitted()
        if self._original is not None:
            return np.asarray(self._ask_original("score_samples", X))
        return self._mixture.at(self._space.points(self._read(X)), threads=thread_count(None))

    def decision_function(self, X: Any) -> Array:
        """Each row's score less `offset_`: negative for an outlier."""
        return np.asarray(self.score_samples(X) - self.offset_)

    def predict(self, X: Any) -> Array:
        """-1 for each outlier and 1 for the other rows."""
        return drop_in.verdicts(self.decision_function(X))

    def _hand_over(self, original: Any, X: Any, **fit_arguments: Any) -> None:
        super()._hand_over(original, X, **fit_arguments)
        self.n_support_ = original.n_support_  # These two are properties there, so they were not copied.
        if is_word(self.kernel, "linear"):
            self.coef_ = original.coef_

    def _has_fast_path(self) -> bool:
        return (
            is_word(self.kernel, "rbf")
            and is_count(self.degree, 0)
            and (is_word(self.gamma, "scale", "auto") or (_is_finite(self.gamma) and float(self.gamma) >= 0))
            and _is_finite(self.coef0)
            and is_share(self.tol, sys.float_info.max)
            and is_share(self.nu)
            and is_flag(self.shrinking)
            and is_share(self.cache_size, sys.float_info.max)
            and is_count(self.verbose, 0)
            and is_count(self.max_iter, -1)
        )

    def _choose_space(self, X: Array, total_alpha: float) -> svm.Space:
        dispersion = svm.Dispersion(X)
        if not math.isfinite(dispersion.variance):
            raise AmissError(f"X holds a value of size {abs(X).max():.3g}, too large to square; drop it or rescale")
        if not isinstance(self.gamma, str):
            gamma = float(self.gamma)
        elif self.gamma == "auto":
            gamma = 1 / X.shape[1]
        else:
            gamma = 1 / (X.shape[1] * dispersion.variance) if dispersion.variance > sys.float_info.min else 1.0
        return dispersion.space(gamma, total_alpha, float(self.tol))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = is_word(self.kernel, "precomputed")
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags

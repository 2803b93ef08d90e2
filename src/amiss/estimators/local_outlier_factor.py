"""scikit-learn's LocalOutlierFactor, on the vectorised neighbour search."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.utils.metaestimators import available_if

from amiss.detectors.kernels.runtime import Array, thread_count
from amiss.detectors.lof.densities import LocalDensities
from amiss.errors import AmissError, AmissWarning, unknown
from amiss.estimators import drop_in
from amiss.estimators.drop_in import is_count, is_flag, is_share, is_word

AUTO_OFFSET = -1.5  # scikit-learn's.


def _when_novelty_is(wanted: bool, otherwise: str) -> Callable[[Any], Any]:
    def check(detector: LocalOutlierFactor) -> bool:
        if bool(detector.novelty) != wanted:
            raise AttributeError(f"this method is not available when novelty={detector.novelty}; {otherwise}")
        return True

    decorator: Callable[[Any], Any] = available_if(check)
    return decorator


_for_new_rows = _when_novelty_is(True, "use fit_predict or negative_outlier_factor_, or set novelty=True for new rows")
_for_own_rows = _when_novelty_is(False, "set novelty=False to judge the training rows")


class LocalOutlierFactor(drop_in.DropIn):
    """Score rows by their density against their neighbours'. A faster `sklearn.neighbors.LocalOutlierFactor`.

    The method is that of Breunig, Kriegel, Ng and Sander, "LOF: identifying density-based local outliers" (2000).
    Unlike the original, it gives sensible scores beside a pile of equal rows.

    Parameters
    ----------
    n_neighbors : int, default=20
        The rows that make up a neighbourhood.
    algorithm : {"auto", "ball_tree", "kd_tree", "brute"}, default="auto"
    leaf_size : int, default=30
        Both are used only when scikit-learn does the fitting. The search is exact either way.
    metric : str or callable, default="minkowski"
    p : float, default=2
    metric_params : dict, optional
        The distance. Any but the Euclidean one is handed to scikit-learn.
    contamination : "auto" or float, default="auto"
        The share of training rows to flag, up to 0.5; "auto" flags scores below -1.5.
    novelty : bool, default=False
        False judges the training rows, by `fit_predict`. True judges new rows, by `predict`, `decision_function`
        and `score_samples`.
    n_jobs : int, optional
        Threads; every core by default. The results do not depend on it.

    Attributes
    ----------
    negative_outlier_factor_ : ndarray
        Each training row's score: about -1 for an ordinary row, and lower for an odd one.
    offset_ : float
        The score below which a row is flagged.
    n_neighbors_, n_samples_fit_, effective_metric_, effective_metric_params_
        The neighbours, rows and distance that were used.

    Examples
    --------
    >>> LocalOutlierFactor(n_neighbors=2).fit_predict([[1.0], [1.2], [1.3], [1.5], [40.0]])
    array([ 1,  1,  1,  1, -1])
    """

    def __init__(
        self,
        n_neighbors: int = 20,
        *,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        contamination: str | float = "auto",
        novelty: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.contamination = contamination
        self.novelty = novelty
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Measure the density around each row; `y` is ignored."""
        if sparse.issparse(X) or not self._has_fast_path():
            from sklearn import neighbors

            self._hand_over(neighbors.LocalOutlierFactor(), X)
            return self

        self._forget()
        rows = self._read(X, fitting=True)
        if len(rows) == 1:
            raise AmissError("X has 1 sample, which has no neighbours to be compared with; give at least 2")
        if self.n_neighbors > len(rows):
            message = f"n_neighbors ({self.n_neighbors}) is greater than the total number of samples ({len(rows)})"
            warnings.warn(f"{message}; n_neighbors will be set to (n_samples - 1)", AmissWarning, stacklevel=2)
        self.n_samples_fit_ = len(rows)
        self.n_neighbors_ = min(int(self.n_neighbors), len(rows) - 1)
        self.effective_metric_ = "euclidean" if self.metric == "minkowski" else self.metric
        self.effective_metric_params_: dict[str, Any] = {}
        self._densities = LocalDensities(rows, self.n_neighbors_, threads=thread_count(self.n_jobs))
        self.negative_outlier_factor_ = -self._densities.own_factors
        if is_word(self.contamination, "auto"):
            self.offset_ = AUTO_OFFSET
        else:
            self.offset_ = np.percentile(self.negative_outlier_factor_, 100 * float(self.contamination))
        return self

    @_for_own_rows
    def fit_predict(self, X: Any, y: Any = None) -> Array:
        """Fit, and give -1 for each outlier and 1 for the other rows. Needs `novelty=False`."""
        return drop_in.verdicts(self.fit(X).negative_outlier_factor_ - self.offset_)

    @_for_new_rows
    def score_samples(self, X: Any) -> Array:
        """Each new row's score. The lower, the odder. Needs `novelty=True`."""
        self._check_fitted()
        if self._original is not None:
            self._original.novelty = True  # It may have been switched on since the fit.
            return np.asarray(self._ask_original("score_samples", X))
        return -self._densities.factors(self._read(X), threads=thread_count(self.n_jobs))

    @_for_new_rows
    def decision_function(self, X: Any) -> Array:
        """Each new row's score less `offset_`: negative for an outlier. Needs `novelty=True`."""
        return np.asarray(self.score_samples(X) - self.offset_)

    @_for_new_rows
    def predict(self, X: Any = None) -> Array:
        """-1 for each outlier and 1 for the other rows, of X or else of the training rows. Needs `novelty=True`."""
        self._check_fitted()
        scores = self.negative_outlier_factor_ if X is None else self.score_samples(X)
        return drop_in.verdicts(scores - self.offset_)

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """The distances to each row's nearest training rows, and their positions, nearest first.

        Without X, those of the training rows, none of which is its own neighbour.
        """
        self._check_fitted()
        if self._original is not None:
            return self._ask_original("kneighbors", X, n_neighbors, return_distance)
        count = self.n_neighbors if n_neighbors is None else n_neighbors
        available = self.n_samples_fit_ - (X is None)
        if not is_count(count) or count > available:
            raise AmissError(f"n_neighbors must be a whole number from 1 to {available}, not {count!r}")
        rows = None if X is None else self._read(X)
        found = self._densities.index.nearest_rows(rows, int(count), threads=thread_count(self.n_jobs))
        return found if return_distance else found[1]

    def kneighbors_graph(self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity") -> Any:
        """`kneighbors` as a sparse matrix, holding ones or, with `mode="distance"`, the distances."""
        self._check_fitted()
        if self._original is not None:
            return self._ask_original("kneighbors_graph", X, n_neighbors, mode)
        if mode not in (modes := ("connectivity", "distance")):
            raise unknown("mode", mode, modes)
        distances, rows = self.kneighbors(X, n_neighbors)
        values = distances.ravel() if mode == "distance" else np.ones(rows.size)
        matrix = sparse.csr_array if get_config()["sparse_interface"] == "sparray" else sparse.csr_matrix
        starts = np.arange(0, rows.size + 1, rows.shape[1])
        return matrix((values, rows.ravel(), starts), shape=(len(rows), self.n_samples_fit_))

    def _has_fast_path(self) -> bool:
        return (
            (is_word(self.metric, "euclidean", "l2") or (is_word(self.metric, "minkowski") and self.p == 2))
            and self.metric_params in (None, {})
            and is_count(self.n_neighbors)
            and is_word(self.algorithm, "auto", "ball_tree", "kd_tree", "brute")
            and is_count(self.leaf_size)
            and (is_word(self.contamination, "auto") or is_share(self.contamination, 0.5))
            and is_flag(self.novelty)
            and drop_in.is_job_count(self.n_jobs)
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = is_word(self.metric, "precomputed")
        tags.input_tags.allow_nan = is_word(self.metric, "nan_euclidean")
        return tags

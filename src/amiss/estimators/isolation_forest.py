"""scikit-learn's IsolationForest, on the vectorised forest."""

from __future__ import annotations

import warnings
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.utils import check_random_state

from amiss.detectors import forest
from amiss.detectors.kernels.runtime import Array, thread_count
from amiss.errors import AmissError, AmissWarning
from amiss.estimators import drop_in
from amiss.estimators.drop_in import is_count, is_flag, is_share, is_word
from amiss.estimators.inputs import own_errors

AUTO_SAMPLES = 256  # The paper's sample size.
DENSE_CELLS = 2**22  # Sparse rows are scored in dense runs of this many cells.


class IsolationForest(drop_in.DropIn):
    """Score rows by how few random splits set them apart. A faster `sklearn.ensemble.IsolationForest`.

    The method is that of Liu, Ting and Zhou, "Isolation forest" (2008). Missing and infinite values are accepted.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    max_samples : "auto", int or float, default="auto"
        The rows drawn for each tree, as a count or a share; "auto" is at most 256.
    contamination : "auto" or float, default="auto"
        The share of training rows to flag, up to 0.5; "auto" flags scores below -0.5.
    max_features : int or float, default=1.0
        The columns drawn for each tree, as a count or a share.
    bootstrap : bool, default=False
        Whether rows are drawn with replacement.
    n_jobs : int, optional
        Threads for fitting and scoring; every core by default. The results do not depend on it.
    random_state : int or RandomState, optional
        Makes the trees repeatable. They are not the trees that scikit-learn grows from the same seed.
    verbose : int, default=0
        Used only when scikit-learn does the fitting.
    warm_start : bool, default=False
        Whether `fit` keeps the trees that it has and adds to them.

    Attributes
    ----------
    offset_ : float
        The score below which a row is flagged.
    max_samples_ : int
        The rows drawn for each tree.
    estimators_, estimators_features_, estimators_samples_ : list
        Each tree as an `ExtraTreeRegressor`, with its columns and its rows. They are built when first read.

    Examples
    --------
    >>> IsolationForest(random_state=0).fit_predict([[1.0], [1.1], [1.2], [1.1], [1.0], [1.2], [40.0]])
    array([ 1,  1,  1,  1,  1,  1, -1])
    """

    def __init__(
        self,
        *,
        n_estimators: int = 100,
        max_samples: str | float = "auto",
        contamination: str | float = "auto",
        max_features: float = 1.0,
        bootstrap: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_samples = max_samples
        self.contamination = contamination
        self.max_features = max_features
        self.bootstrap = bootstrap
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.warm_start = warm_start

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Grow the trees. A row's weight is its chance of being drawn; `y` is ignored."""
        warm = is_flag(self.warm_start) and self.warm_start and self.__sklearn_is_fitted__()
        original = self._original if warm else None
        if original is not None or (issparse(X) and not warm) or not self._has_fast_path():
            from sklearn import ensemble  # A second to import, so only when needed.

            self._hand_over(
                ensemble.IsolationForest() if original is None else original, X, sample_weight=sample_weight
            )
            return self

        if not warm:
            self._forget()
        rows = self._read(X, fitting=not warm, finite=False)
        self._grow(rows, self._plan_sampling(rows, sample_weight), warm=warm)
        if is_word(self.contamination, "auto"):
            self.offset_ = -0.5
        else:
            self.offset_ = np.percentile(self._score(rows), 100 * float(self.contamination))
        return self

    def score_samples(self, X: Any) -> Array:
        """Each row's score, from -1 to 0. The lower, the odder."""
        self._check_fitted()
        if self._original is not None:
            return np.asarray(self._ask_original("score_samples", X))
        if issparse(X) and X.shape[0] > (step := max(1, DENSE_CELLS // X.shape[-1])):
            X = X.tocsr()
            return np.concatenate([self.score_samples(X[start : start + step]) for start in range(0, X.shape[0], step)])
        return self._score(self._read(X, finite=False))

    def decision_function(self, X: Any) -> Array:
        """Each row's score less `offset_`: negative for an outlier."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Array:
        """-1 for each outlier and 1 for the other rows."""
        return drop_in.verdicts(self.decision_function(X))

    def _has_fast_path(self) -> bool:
        return (
            is_count(self.n_estimators)
            and (is_word(self.max_samples, "auto") or is_count(self.max_samples) or is_share(self.max_samples))
            and (is_word(self.contamination, "auto") or is_share(self.contamination, 0.5))
            and (is_count(self.max_features) or is_share(self.max_features))
            and is_flag(self.bootstrap)
            and is_flag(self.warm_start)
            and is_count(self.verbose, 0)
            and drop_in.is_job_count(self.n_jobs)
        )

    def _plan_sampling(self, X: Array, sample_weight: Any) -> forest.Sampling:
        height, width = X.shape
        rows = min(AUTO_SAMPLES, height) if isinstance(self.max_samples, str) else _how_many(self.max_samples, height)
        if rows > height:
            message = f"max_samples ({rows}) is greater than the total number of samples ({height})"
            warnings.warn(f"{message}; max_samples will be set to n_samples for estimation", AmissWarning, stacklevel=3)
            rows = height
        columns = _how_many(self.max_features, width)
        if columns > width:
            raise AmissError(f"max_features must be <= n_features, but it is {columns} and X has {width} columns")
        if sample_weight is None:
            return forest.Sampling((height, width), rows, columns, self.bootstrap, None)

        weights = drop_in.read_weights(sample_weight, height)
        if weights.min() < 0:
            raise AmissError(f"sample_weight holds {weights.min():g}; a chance of being drawn cannot be negative")
        if not self.bootstrap:
            rows = min(rows, int(np.count_nonzero(weights)))
        return forest.Sampling((height, width), rows, columns, self.bootstrap, (weights / weights.max()).cumsum())

    def _grow(self, X: Array, sampling: forest.Sampling, *, warm: bool) -> None:
        """Grow trees up to `n_estimators`. Each has its own seed, so a warm start ends with the same forest."""
        batches: list[tuple[forest.Sampling, Array]] = self._batches if warm else []
        grown = sum(len(seeds) for _, seeds in batches)
        if self.n_estimators < grown:
            raise AmissError(f"n_estimators={self.n_estimators} is fewer than the {grown} trees that warm_start keeps")
        if self.n_estimators == grown:
            message = "Warm-start fitting without increasing n_estimators does not fit new trees."
            warnings.warn(message, AmissWarning, stacklevel=3)
            return
        seeds = _draw_seeds(self.random_state, self.n_estimators)
        nodes, sizes = forest.grow(X, sampling, seeds[grown:], threads=thread_count(self.n_jobs))
        if warm:
            nodes = np.concatenate([self._forest.nodes, nodes], dtype=nodes.dtype)
            sizes = np.concatenate([np.diff(self._forest.roots), sizes])
        self._forest: forest.Forest = forest.Forest(nodes, sizes, sampling)
        self._batches: list[tuple[forest.Sampling, Array]] = [*batches, (sampling, seeds[grown:])]
        self.max_samples_ = sampling.rows
        for stale in "estimator_", "estimators_", "estimators_features_":
            self.__dict__.pop(stale, None)

    def _score(self, X: Array) -> Array:
        scores = self._forest.scores(X, threads=thread_count(self.n_jobs))
        return np.negative(scores, out=scores)

    @property
    def estimators_samples_(self) -> list[Array]:
        """The rows drawn for each tree."""
        self._check_fitted()
        if self._original is not None:
            return list(self._original.estimators_samples_)
        return [rows for sampling, seeds in self._batches for rows in sampling.draw(seeds)[0]]

    @cached_property
    def estimators_features_(self) -> list[Array]:
        """The columns drawn for each tree."""
        self._check_fitted()
        return [np.sort(columns) for sampling, seeds in self._batches for columns in sampling.draw(seeds)[1]]

    @cached_property
    def estimator_(self) -> Any:
        """The unfitted pattern of the trees."""
        from sklearn.tree import ExtraTreeRegressor

        self._check_fitted()
        return ExtraTreeRegressor(max_features=1, max_depth=self._batches[-1][0].depth, random_state=self.random_state)

    @cached_property
    def estimators_(self) -> list[Any]:
        """The trees as scikit-learn's, for drawing and inspection. Each reads its own `estimators_features_`."""
        self._check_fitted()
        trees = np.split(self._forest.nodes, self._forest.roots[1:-1])
        return [_export(self.estimator_, *tree) for tree in zip(trees, self.estimators_features_, strict=True)]

    def __len__(self) -> int:
        return len(self.estimators_)

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __bool__(self) -> bool:
        return True  # Otherwise `if detector:` would ask for the trees.

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _how_many(count_or_share: float, available: int) -> int:
    return int(count_or_share) if is_count(count_or_share) else max(1, int(count_or_share * available))


def _draw_seeds(random_state: Any, count: int) -> Array:
    if not is_count(random_state, 0):  # A plain seed needs no RandomState, which takes as long as ten trees to start.
        with own_errors():
            random_state = check_random_state(random_state).randint(2**63, dtype=np.uint64)
    return np.random.SeedSequence(int(random_state)).generate_state(count, np.uint64)


def _export(pattern: Any, nodes: Array, columns: Array) -> Any:
    """Fit a scikit-learn tree with one split, then rebuild it with our nodes as unpickling would."""
    tree = clone(pattern).set_params(random_state=0).fit(np.indices((2, len(columns)))[0], [0, 1])
    make_empty, arguments, state = tree.tree_.__reduce__()
    is_split = nodes["threshold"] < np.inf
    exported = state["nodes"][np.where(is_split, 0, 1)]  # Its root and a leaf fill the fields that we don't know.
    exported["impurity"] = 0
    exported["n_node_samples"] = exported["weighted_n_node_samples"] = nodes["size"]
    splits = nodes[is_split]
    for field, values in {
        "left_child": splits["left"],
        "right_child": splits["left"] + 1,
        "feature": columns.searchsorted(splits["column"]),
        "threshold": splits["threshold"],
        "missing_go_to_left": ~splits["missing_right"],
    }.items():
        exported[field][is_split] = values
    shape = {"max_depth": int(nodes["depth"].max()), "node_count": len(nodes)}
    tree.tree_ = make_empty(*arguments)
    tree.tree_.__setstate__(state | shape | {"nodes": exported, "values": np.zeros((len(nodes), 1, 1))})
    return tree

"""Drop odd rows while fitting, and only then. A Pipeline cannot: its steps have no way to shorten y."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from copy import deepcopy
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn import get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from amiss.engines import to_polars
from amiss.errors import AmissError, AmissWarning
from amiss.estimators.inputs import gist, is_estimator, own_errors, row_count
from amiss.estimators.outlier_detector import OutlierDetector
from amiss.estimators.trimmed.fit import TrainingRows, Trimming, harms, is_supervised, trim
from amiss.estimators.trimmed.levels import categories_of, guard_classes, vanishing
from amiss.tally import Mask
from amiss.wording import counted


def _model_has(method: str) -> Callable[[TrimmedEstimator], bool]:
    return lambda self: hasattr(getattr(self, "model_", self.model), method)


class TrimmedEstimator(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Fit a model without the training rows that a detector flags, and predict every row.

    Once rows are dropped, later values are capped near the range that is left, in each column but those whose
    dropped values predict better as they are. No class and no category loses all its rows.

    Parameters
    ----------
    model
        Any scikit-learn regressor, classifier or pipeline.
    detector
        An estimator whose `fit_predict` gives -1 for a row to drop and 1 for the rest. By default `OutlierDetector()`
        flags the rows, and they are dropped unless three folds of cross-validation show that this harms the model.
    judge_target
        Show the detector y as a further column, so that a row can be dropped for its target. Harm is then not tested.

    Attributes
    ----------
    model_, detector_
        The fitted copies.
    flagged_, dropped_
        The 0-based positions of the training rows that the detector flagged, and of those that were left out.
    fences_
        By column name, the (low, high) range that inputs are held to.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> X = np.random.default_rng(0).normal(size=(200, 1))
    >>> y = 3 * X[:, 0]
    >>> X[7] = 500
    >>> trimmed = TrimmedEstimator(LinearRegression()).fit(X, y)
    >>> trimmed.dropped_.tolist(), trimmed.model_.coef_.round(2).tolist(), len(trimmed.predict(X))
    ([7], [3.0], 200)
    """

    def __init__(self, model: Any, detector: Any = None, *, judge_target: bool = False) -> None:
        self.model = model
        self.detector = detector
        self.judge_target = judge_target

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> Self:
        """Fit the detector, then the model on the rows it passes. Each of `params` with a value a row is cut alike."""
        if not is_estimator(self.model):
            raise AmissError(f"model must be a scikit-learn estimator, such as Ridge(), not {self.model!r}")
        self.detector_ = self._new_detector()
        X = X.collect() if isinstance(X, pl.LazyFrame) else X
        with own_errors():
            validate_data(self, X, y, skip_check_array=True)
        flagged = self._flag(X, y)
        for name, values in {"y": y, "sample_weight": sample_weight}.items():
            if row_count(values) not in (0, len(flagged)):
                raise AmissError(f"X has {counted(len(flagged), 'row')}, but {name} has {row_count(values):,}")
        if flagged.all():
            raise AmissError(f"the detector flags all {counted(len(flagged), 'row')}, which leaves none to fit")
        if sample_weight is not None:
            params[_weight_name(self.model)] = sample_weight
        weights = np.ones(len(flagged)) if not row_count(sample_weight) else np.asarray(sample_weight, np.float64)
        self._trimming = self._trim(TrainingRows(X, y, params, weights), flagged)
        self.model_, self.dropped_ = self._trimming.model, self._trimming.dropped
        self.flagged_ = np.flatnonzero(flagged)
        names = getattr(self, "feature_names_in_", None)
        self.fences_ = {f"x{at}" if names is None else names[at]: one for at, one in self._trimming.fences.items()}
        return self

    def _trim(self, rows: TrainingRows, flagged: Mask) -> Trimming:
        if not flagged.any():
            return Trimming(rows.fit(self.model))
        # A detector that was chosen is obeyed, and a target that may be false is no measure of harm.
        verify = self.detector is None and not self.judge_target and is_supervised(self.model)
        if is_classifier(self.model) and np.asarray(rows.y).size == len(flagged):
            flagged = guard_classes(flagged, np.asarray(rows.y).ravel())
        # Only by failing does a model show that it takes some whole numbers for categories.
        for all_codes in (False, True):
            categories = categories_of(rows.X, all_codes=all_codes)
            odd = flagged & ~np.any([vanishing(levels, flagged) for levels in categories.values()], axis=0)
            try:
                if verify and odd.any() and harms(self.model, rows, odd, categories):
                    odd[:] = False
                return trim(self.model, rows, odd, categories)
            except ValueError as error:
                reason = gist(error)
        whole = Trimming(rows.fit(self.model))
        warnings.warn(f"no row was dropped, since the model fails on fewer rows: {reason}", AmissWarning, stacklevel=3)
        return whole

    def _new_detector(self) -> Any:
        if isinstance(self.detector, type):
            raise AmissError(f"the detector is a class; pass {self.detector.__name__}() instead")
        if self.detector is not None and not hasattr(self.detector, "fit_predict"):
            raise AmissError(f"the detector needs a fit_predict method, and {self.detector!r} has none")
        return OutlierDetector() if self.detector is None else clone(self.detector)

    def _flag(self, X: Any, y: Any) -> Mask:
        if self.judge_target and y is not None:
            features, targets = to_polars(X), to_polars(np.asarray(y).reshape(len(y), -1))
            X = pl.DataFrame([column.alias(f"x{i}") for i, column in enumerate([*features, *targets])])
        verdicts = np.asarray(self.detector_.fit_predict(X))
        if not np.isin(verdicts, (-1, 1)).all():
            raise AmissError("the detector's fit_predict must give -1 for an outlier and 1 for any other row")
        return np.asarray(verdicts == -1)

    def _fitted(self) -> Any:
        check_is_fitted(self, "model_")
        return self.model_

    def _fenced(self, X: Any) -> Any:
        X = X.collect() if isinstance(X, pl.LazyFrame) else X
        if self.fences_:  # they go by position
            with own_errors():
                validate_data(self, X, reset=False, skip_check_array=True)
        return self._trimming.fenced(X)

    @property
    def classes_(self) -> Any:
        """The model's classes."""
        return self._fitted().classes_

    @available_if(_model_has("predict"))  # type: ignore[untyped-decorator]
    def predict(self, X: Any, **params: Any) -> Any:
        """Predict every row, however odd."""
        return self._fitted().predict(self._fenced(X), **params)

    @available_if(_model_has("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        """The model's class probabilities for every row."""
        return self._fitted().predict_proba(self._fenced(X))

    @available_if(_model_has("predict_log_proba"))  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any) -> Any:
        """The logarithms of `predict_proba`."""
        return self._fitted().predict_log_proba(self._fenced(X))

    @available_if(_model_has("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Any:
        """The model's decision function for every row."""
        return self._fitted().decision_function(self._fenced(X))

    @available_if(_model_has("score"))  # type: ignore[untyped-decorator]
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """The model's own score, on every row."""
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return self._fitted().score(self._fenced(X), y, **weights)

    def __sklearn_tags__(self) -> Tags:
        tags = deepcopy(get_tags(self.model))
        detector = get_tags(self._new_detector()).input_tags
        tags.input_tags.allow_nan &= detector.allow_nan
        tags.input_tags.sparse &= detector.sparse
        tags.transformer_tags, tags.array_api_support = None, False
        return tags


def _weight_name(model: Any) -> str:
    """What `model.fit` calls the weights: without metadata routing, a Pipeline wants the step's name first."""
    if isinstance(model, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, last = model.steps[-1]
        return f"{name}__{_weight_name(last)}"
    return "sample_weight"

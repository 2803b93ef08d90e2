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
from amiss.estimators.inputs import is_estimator, own_errors, take_rows
from amiss.estimators.outlier_detector import OutlierDetector
from amiss.tally import Mask
from amiss.wording import counted, spell

# A class is hit hard when it loses this share of its rows, and twice the share that the other classes lose.
HEAVY_LOSS = 0.2


def _model_has(method: str) -> Callable[[TrimmedEstimator], bool]:
    return lambda self: hasattr(getattr(self, "model_", self.model), method)


class TrimmedEstimator(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Fit a model without the training rows that a detector flags, and predict every row.

    Parameters
    ----------
    model
        Any scikit-learn regressor, classifier or pipeline.
    detector
        An estimator whose `fit_predict` gives -1 for a row to drop and 1 for the rest.
        The default is `OutlierDetector()`, which drops nothing from clean data.
    judge_target
        Show the detector y as a further column, so that a row can be dropped for its target.

    Attributes
    ----------
    model_, detector_
        The fitted copies.
    dropped_
        The 0-based positions of the training rows that were left out.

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
            if _length(values) not in (0, len(flagged)):
                raise AmissError(f"X has {counted(len(flagged), 'row')}, but {name} has {_length(values):,}")
        if flagged.all():
            raise AmissError(f"the detector flags all {counted(len(flagged), 'row')}, which leaves none to fit")
        if is_classifier(self.model) and np.asarray(y).size == len(flagged):
            flagged = _guard_classes(flagged, np.asarray(y).ravel())
        self.dropped_ = np.flatnonzero(flagged)
        if sample_weight is not None:
            params[_weight_name(self.model)] = sample_weight
        gappy = _with_gaps(X, flagged)
        if flagged.any():
            kept = np.flatnonzero(~flagged)
            X, y = take_rows(X, kept), None if y is None else take_rows(y, kept)
            params |= {name: take_rows(value, kept) for name, value in params.items() if _length(value) == len(flagged)}
        self.model_ = clone(self.model).fit(X, y, **params)
        # scikit-learn's contract: a model that cannot take NaN or infinity says so in fit, even if those rows are cut.
        if len(gappy) and hasattr(self.model_, "predict"):
            self.model_.predict(gappy)
        return self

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

    @property
    def classes_(self) -> Any:
        """The model's classes."""
        return self._fitted().classes_

    @available_if(_model_has("predict"))  # type: ignore[untyped-decorator]
    def predict(self, X: Any, **params: Any) -> Any:
        """Predict every row, however odd."""
        return self._fitted().predict(X, **params)

    @available_if(_model_has("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        """The model's class probabilities for every row."""
        return self._fitted().predict_proba(X)

    @available_if(_model_has("predict_log_proba"))  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any) -> Any:
        """The logarithms of `predict_proba`."""
        return self._fitted().predict_log_proba(X)

    @available_if(_model_has("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Any:
        """The model's decision function for every row."""
        return self._fitted().decision_function(X)

    @available_if(_model_has("score"))  # type: ignore[untyped-decorator]
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """The model's own score, on every row."""
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return self._fitted().score(X, y, **weights)

    def __sklearn_tags__(self) -> Tags:
        tags = deepcopy(get_tags(self.model))
        detector = get_tags(self._new_detector()).input_tags
        tags.input_tags.allow_nan &= detector.allow_nan
        tags.input_tags.sparse &= detector.sparse
        tags.transformer_tags, tags.array_api_support = None, False
        return tags


def _with_gaps(X: Any, flagged: Mask) -> Any:
    """The flagged rows of a float array that hold NaN or infinity."""
    if not (isinstance(X, np.ndarray) and X.dtype.kind == "f"):
        return ()
    return X[flagged][~np.isfinite(X[flagged]).all(axis=1)]


def _length(value: Any) -> int:
    """The rows of a list, tuple, array, series or frame, and 0 for anything else."""
    return len(value) if isinstance(value, list | tuple) else next(iter(getattr(value, "shape", ())), 0)


def _weight_name(model: Any) -> str:
    """What `model.fit` calls the weights: without metadata routing, a Pipeline wants the step's name first."""
    if isinstance(model, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, last = model.steps[-1]
        return f"{name}__{_weight_name(last)}"
    return "sample_weight"


def _guard_classes(flagged: Mask, y: Any) -> Mask:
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

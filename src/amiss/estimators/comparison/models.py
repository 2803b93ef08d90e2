"""The models that `compare` fits: quick defaults, an encoder for raw columns, and each model's robust twin."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import polars as pl
from sklearn import ensemble, linear_model
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from amiss.errors import unknown
from amiss.tally import Floats

# Text is one-hot encoded by its commonest levels, which bounds the width and leaves identifiers out.
MOST_LEVELS, FEWEST_ROWS = 20, 3

_LEAST_SQUARES = (
    linear_model.LinearRegression,
    linear_model.Ridge,
    linear_model.RidgeCV,
    linear_model.BayesianRidge,
    linear_model.ElasticNet,
    linear_model.ElasticNetCV,
    linear_model.LassoCV,
)
_BOOSTED = (ensemble.HistGradientBoostingRegressor, ensemble.GradientBoostingRegressor)


class Encoder(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[misc,call-arg]
    """Make a typed frame fit for any model: blanks get the median and an indicator, and text is one-hot encoded."""

    def fit(self, X: pl.DataFrame, y: Any = None) -> Self:
        self.medians_, self.gapped_, self.levels_ = {}, [], {}
        for column in X:
            if column.dtype == pl.String:
                counts = column.alias("level").value_counts().filter(pl.col("count") >= FEWEST_ROWS)
                commonest = counts.sort("count", "level", descending=[True, False]).head(MOST_LEVELS)
                self.levels_[column.name] = commonest["level"].to_list()
                continue
            numbers = _numbers(column)
            present = numbers[np.isfinite(numbers)]
            self.medians_[column.name] = np.median(present) if present.size else 0.0
            if present.size < numbers.size:
                self.gapped_.append(column.name)
        return self

    def transform(self, X: pl.DataFrame) -> Floats:
        numbers = {name: _numbers(X[name]) for name in self.medians_}
        parts = [np.where(np.isfinite(numbers[name]), numbers[name], median) for name, median in self.medians_.items()]
        parts += [~np.isfinite(numbers[name]) for name in self.gapped_]
        parts += [X[name].eq_missing(level).to_numpy() for name, levels in self.levels_.items() for level in levels]
        return np.array(parts or [np.zeros(len(X))], dtype=np.float64).T


def _numbers(column: pl.Series) -> Floats:
    return column.to_physical().cast(pl.Float64).to_numpy()


def default_model(kind: str, *, classify: bool) -> tuple[Any, str]:
    """The built-in model of this kind, and what to call it."""
    if kind == "linear":
        linear = linear_model.LogisticRegression(max_iter=300, tol=1e-3) if classify else linear_model.Ridge()
        return make_pipeline(StandardScaler(), linear), "logistic regression" if classify else "ridge regression"
    if kind == "trees":
        boosted = ensemble.HistGradientBoostingClassifier if classify else ensemble.HistGradientBoostingRegressor
        return boosted(max_iter=50, max_leaf_nodes=15), "boosted trees"
    raise unknown("model", kind, ["linear", "trees"])


def seeded(model: Any) -> Any:
    """A copy with each unset `random_state` fixed, so that scores differ by treatment and not by chance."""
    model = clone(model)
    unset = [name for name, value in model.get_params().items() if name.endswith("random_state") and value is None]
    return model.set_params(**dict.fromkeys(unset, 0))


def last_step(model: Any) -> Any:
    """The estimator that makes the predictions."""
    return last_step(model[-1]) if isinstance(model, Pipeline) else model


def robust_twin(model: Any) -> tuple[Any, str] | None:
    """The same regressor with a loss that discounts large errors, and how to ask for it; None if there is none."""
    if isinstance(model, Pipeline):
        twin = robust_twin(model[-1])
        return twin and (Pipeline([*model.steps[:-1], (model.steps[-1][0], twin[0])]), twin[1])
    if isinstance(model, _LEAST_SQUARES):
        scaled = make_pipeline(StandardScaler(with_mean=False), linear_model.HuberRegressor(max_iter=300, tol=1e-3))
        return scaled, "HuberRegressor()"
    if isinstance(model, _BOOSTED):
        return clone(model).set_params(loss="absolute_error"), 'loss="absolute_error"'
    if isinstance(model, linear_model.SGDRegressor):
        return clone(model).set_params(loss="huber"), 'loss="huber"'
    return None

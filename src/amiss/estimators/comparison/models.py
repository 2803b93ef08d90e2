"""The models that `compare` fits: quick defaults, an encoder for raw columns, and each model's robust twin."""

from __future__ import annotations

from typing import Any, NamedTuple, Self

import numpy as np
from sklearn import ensemble, linear_model
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from amiss.errors import unknown
from amiss.estimators.coding import Coding
from amiss.estimators.inputs import checked_frame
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
    """Make any table fit for any model: blanks get the median and an indicator, and text is one-hot encoded."""

    def fit(self, X: Any, y: Any = None) -> Self:
        frame = checked_frame(self, X, reset=True)
        self.coding_ = Coding(frame)
        numbers, codes = self.coding_.encode(self.coding_.columns(frame))
        known = np.isfinite(numbers)
        self.medians_ = np.array(
            [np.median(one[held]) if held.any() else 0 for one, held in zip(numbers, known, strict=True)]
        )
        self.gapped_ = ~known.all(axis=1)
        self.levels_ = []
        for column in codes:
            levels, counts = np.unique(column, return_counts=True)
            commonest = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
            self.levels_.append(levels[commonest[counts[commonest] >= FEWEST_ROWS]])
        return self

    def transform(self, X: Any) -> Floats:
        numbers, codes = self.coding_.encode(self.coding_.columns(checked_frame(self, X, reset=False)))
        known = np.isfinite(numbers)
        hot = [column == levels[:, None] for column, levels in zip(codes, self.levels_, strict=True)]
        encoded = np.vstack([np.where(known, numbers, self.medians_[:, None]), ~known[self.gapped_], *hot]).T
        return encoded if encoded.shape[1] else np.zeros((len(encoded), 1))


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


class RobustTwin(NamedTuple):
    """A regressor with a loss that discounts large errors, the name of that `loss`, and the code that builds it."""

    model: Any
    loss: str
    recipe: str


def robust_twin(model: Any) -> RobustTwin | None:
    """The robust form of this regressor, if one is known."""
    last, path = model, ""
    while isinstance(last, Pipeline):
        path, last = f"{path}{last.steps[-1][0]}__", last[-1]
    if isinstance(last, _LEAST_SQUARES):
        huber = make_pipeline(StandardScaler(with_mean=False), linear_model.HuberRegressor(max_iter=300, tol=1e-3))
        code = "make_pipeline(StandardScaler(with_mean=False), HuberRegressor(max_iter=300, tol=1e-3))"
        if not path:
            return RobustTwin(huber, "HuberRegressor()", code)
        name, value, loss = path.removesuffix("__"), huber, "HuberRegressor()"
    elif isinstance(last, (*_BOOSTED, linear_model.SGDRegressor)):
        name, value = f"{path}loss", "absolute_error" if isinstance(last, _BOOSTED) else "huber"
        code, loss = f'"{value}"', f'loss="{value}"'
    else:
        return None
    setting = f"{name}={code}" if name.isidentifier() else f"**{{{name!r}: {code}}}"
    return RobustTwin(clone(model).set_params(**{name: value}), loss, f"clone(model).set_params({setting})")

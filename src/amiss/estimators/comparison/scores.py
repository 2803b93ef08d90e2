"""Score a fitted model on test rows, and add up what it predicts."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer, get_scorer_names

from amiss.errors import AmissError, unknown
from amiss.estimators.losses import log_chances, squared_errors
from amiss.tally import Floats
from amiss.wording import spell

_CLASS_METRICS = ("accuracy", "auc", "brier", "f1", "jaccard", "log_loss", "matthews", "precision", "recall")


@dataclass(frozen=True)
class Metric:
    """A scorer, for which higher is always better, and whether people know it as an error.

    `by_row`, where there is one, gives each test row's part: their mean moves as the score does.
    """

    name: str
    scorer: Callable[[Any, Any, Any], float]
    is_error: bool
    by_row: Callable[[Any, Any, Any], Floats] | None = None


def metric(scoring: Any, model: Any, *, classify: bool) -> Metric:
    """Look a metric up by scikit-learn's name, with or without its "neg_". A callable is used as it is."""
    if getattr(scoring, "__module__", "").startswith("sklearn.metrics") and isinstance(scoring, FunctionType):
        raise AmissError(f"{scoring.__name__} is a metric, not a scorer; pass its name, or wrap it in make_scorer")
    if callable(scoring):
        return Metric(getattr(scoring, "__name__", "the given score"), scoring, is_error=False)
    if scoring is None:
        scoring = "neg_log_loss" if classify else "neg_mean_squared_error"
    names = get_scorer_names()
    name = next((name for name in (scoring, f"neg_{scoring}") if name in names), None)
    if name is None:
        raise unknown("scoring", scoring, names)
    if name == "neg_log_loss" and not hasattr(model, "predict_proba"):
        raise AmissError("log loss needs a model with predict_proba; pass another scoring, such as 'accuracy'")
    scorer = _log_likelihood if name == "neg_log_loss" else get_scorer(name)
    return Metric(name.removeprefix("neg_").replace("_", " "), scorer, name.startswith("neg_"), _BY_ROW.get(name))


def wants_classes(scoring: Any) -> bool | None:
    """Whether this scoring is one for classes; None where it does not say."""
    return any(part in scoring for part in _CLASS_METRICS) if isinstance(scoring, str) else None


def _log_likelihood(model: Any, X: Any, y: Any) -> float:
    """Minus the log loss. Unlike scikit-learn's scorer, it takes a fold that lacks a class, or has a new one."""
    return float(log_chances(model, X, y).mean())


def _root_parts(squares: Floats) -> Floats:
    """What each square adds to the root of their mean, to first order."""
    return squares / (2 * float(np.sqrt(squares.mean())) or 1)


_BY_ROW: dict[str, Callable[[Any, Any, Any], Floats]] = {
    "neg_mean_squared_error": lambda *rows: -squared_errors(*rows),
    "neg_root_mean_squared_error": lambda *rows: -_root_parts(squared_errors(*rows)),
    "neg_mean_absolute_error": lambda *rows: -np.sqrt(squared_errors(*rows)),
    "r2": lambda model, X, y: -squared_errors(model, X, y) / (y.var() or 1),
    "neg_log_loss": log_chances,
    "accuracy": lambda model, X, y: (model.predict(X) == y).astype(np.float64),
}


@dataclass(frozen=True)
class Total:
    """What a fair model must get right in sum: the target, or the count of the rarest class."""

    name: str
    rarest: Any = None

    @classmethod
    def of_classes(cls, y: Any, labels: Any) -> Total:
        """Count the rarest class of `y`, which `labels` spells row by row. A handful of rows would be only noise."""
        _, first, sizes = np.unique(y, return_index=True, return_counts=True)
        row = first[np.lexsort((-np.arange(len(sizes)), sizes, sizes < min(30, int(sizes.max()))))[0]]
        return cls(f"count of class {spell(labels.tolist()[row])}", y[row])

    def actual(self, y: Any) -> Floats:
        return np.asarray(y if self.rarest is None else y == self.rarest, dtype=np.float64)

    def predicted(self, model: Any, X: Any) -> float:
        if self.rarest is not None and hasattr(model, "predict_proba"):
            return float(model.predict_proba(X)[:, model.classes_ == self.rarest].sum())
        return float(self.actual(model.predict(X)).sum())

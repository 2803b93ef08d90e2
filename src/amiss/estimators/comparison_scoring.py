"""Score a fitted model on test rows, and add up what it predicts."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer, get_scorer_names

from amiss.errors import AmissError, unknown
from amiss.tally import Floats
from amiss.wording import spell

_CLASS_METRICS = ("accuracy", "auc", "brier", "f1", "jaccard", "log_loss", "matthews", "precision", "recall")


@dataclass(frozen=True)
class Metric:
    """A scorer, for which higher is always better, and whether people know it as an error."""

    name: str
    scorer: Callable[[Any, Any, Any], float]
    is_error: bool


def metric(scoring: Any, model: Any, *, classify: bool) -> Metric:
    """Look a metric up by scikit-learn's name, with or without its "neg_". A callable is used as it is."""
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
    return Metric(name.removeprefix("neg_").replace("_", " "), scorer, is_error=name.startswith("neg_"))


def wants_classes(scoring: Any) -> bool | None:
    """Whether this scoring is one for classes; None where it does not say."""
    return any(part in scoring for part in _CLASS_METRICS) if isinstance(scoring, str) else None


def _log_likelihood(model: Any, X: Any, y: Any) -> float:
    """Minus the log loss. Unlike scikit-learn's scorer, it takes a fold that lacks a class, or has a new one."""
    right = (model.predict_proba(X) * (y[:, None] == model.classes_)).sum(axis=1)
    return float(np.log(np.maximum(right, np.finfo(np.float64).eps)).mean())


@dataclass(frozen=True)
class Total:
    """What a fair model must get right in sum: the target, or the count of the rarest class."""

    name: str
    rarest: Any = None

    @classmethod
    def of_classes(cls, y: Any, labels: Any) -> Total:
        """Count the rarest class of `y`, which `labels` spells row by row. A handful of rows would be only noise."""
        _, first, sizes = np.unique(y, return_index=True, return_counts=True)
        row = first[np.lexsort((-np.arange(len(sizes)), sizes, sizes < min(30, sizes.max())))[0]]
        return cls(f"count of class {spell(labels.tolist()[row])}", y[row])

    def actual(self, y: Any) -> Floats:
        return np.asarray(y if self.rarest is None else y == self.rarest, dtype=np.float64)

    def predicted(self, model: Any, X: Any) -> float:
        if self.rarest is not None and hasattr(model, "predict_proba"):
            return float(model.predict_proba(X)[:, model.classes_ == self.rarest].sum())
        return float(self.actual(model.predict(X)).sum())

"""How far a fitted model is from the truth, row by row."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from amiss.tally import Floats


def losses(model: Any, X: Any, y: Any) -> Floats:
    """Squared error or, for classes, log loss. A classifier that gives no chances loses 1 for each mistake."""
    y = np.asarray(y)
    if not is_classifier(model):
        return squared_errors(model, X, y)
    if y.size == len(y) and hasattr(model, "predict_proba"):
        return -log_chances(model, X, y.ravel())
    return np.asarray((np.reshape(model.predict(X), y.shape) != y).reshape(len(y), -1).mean(axis=1))


def squared_errors(model: Any, X: Any, y: Any) -> Floats:
    """Summed over the targets, if there are several."""
    misses = np.reshape(model.predict(X), y.shape) - y.astype(np.float64)
    return np.asarray(np.square(misses).reshape(len(y), -1).sum(axis=1))


def log_chances(model: Any, X: Any, y: Any) -> Floats:
    """The log of the chance given to the right class. Unlike scikit-learn's log loss, it takes a class that is new."""
    right = (model.predict_proba(X) * (y[:, None] == model.classes_)).sum(axis=1)
    return np.asarray(np.log(np.maximum(right, np.finfo(np.float64).eps)))

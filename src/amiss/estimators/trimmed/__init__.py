"""`TrimmedEstimator`: the `estimator`, how it `fit`s without some rows, and the `levels` that it must not lose."""

from amiss.estimators.trimmed.estimator import TrimmedEstimator

__all__ = ["TrimmedEstimator"]

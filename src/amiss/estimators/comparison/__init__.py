"""`compare`: a `task` is split into `folds`, and `judging` runs the `treatments` and weighs the `evidence`."""

from amiss.estimators.comparison.compare import compare
from amiss.estimators.comparison.result import Comparison, Trial

__all__ = ["Comparison", "Trial", "compare"]

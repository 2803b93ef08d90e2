"""`compare`: a `task` is split into `folds`, and `verdicts` runs the `treatments` and weighs the `evidence`."""

from amiss.estimators.comparison.cross_validation import compare
from amiss.estimators.comparison.result import Comparison, Trial

__all__ = ["Comparison", "Trial", "compare"]

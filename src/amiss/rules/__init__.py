"""The textbook rules for outliers and inliers, exact as published, each naming its own blind spots."""

from amiss.rules.fence import Fence, adjusted_boxplot, fences, hampel, iqr, modified_zscore, zscore
from amiss.rules.scales import mad, medcouple, qn, sn

__all__ = [
    "Fence",
    "adjusted_boxplot",
    "fences",
    "hampel",
    "iqr",
    "mad",
    "medcouple",
    "modified_zscore",
    "qn",
    "sn",
    "zscore",
]

"""The textbook rules for outliers and inliers, exact as published, each naming its own blind spots."""

from amiss.rules.fence import Fence, adjusted_boxplot, fences, hampel, iqr, modified_zscore, zscore
from amiss.rules.pearson import Inliers, Pass, inliers
from amiss.rules.rolling import RollingFence, rolling_hampel
from amiss.rules.scales import mad, medcouple, qn, sn
from amiss.rules.significance import Verdict, dixon, gesd, grubbs, tietjen_moore

__all__ = [
    "Fence",
    "Inliers",
    "Pass",
    "RollingFence",
    "Verdict",
    "adjusted_boxplot",
    "dixon",
    "fences",
    "gesd",
    "grubbs",
    "hampel",
    "inliers",
    "iqr",
    "mad",
    "medcouple",
    "modified_zscore",
    "qn",
    "rolling_hampel",
    "sn",
    "tietjen_moore",
    "zscore",
]

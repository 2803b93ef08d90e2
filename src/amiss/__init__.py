"""Find the values in a table that are not what they seem.

Names load on first use, so that `import amiss` costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from amiss import rules
    from amiss.auditing import audit
    from amiss.batches.check import check
    from amiss.errors import AmissError, AmissWarning
    from amiss.estimators.cleaner import Cleaner
    from amiss.estimators.comparison import compare
    from amiss.estimators.isolation_forest import IsolationForest
    from amiss.estimators.local_outlier_factor import LocalOutlierFactor
    from amiss.estimators.log_scale import LogScale
    from amiss.estimators.one_class_svm import OneClassSVM
    from amiss.estimators.outlier_detector import OutlierDetector
    from amiss.estimators.trimmed import TrimmedEstimator
    from amiss.files import read
    from amiss.findings import Finding
    from amiss.plans import Plan
    from amiss.report import Report

__all__ = [
    "AmissError",
    "AmissWarning",
    "Cleaner",
    "Finding",
    "IsolationForest",
    "LocalOutlierFactor",
    "LogScale",
    "OneClassSVM",
    "OutlierDetector",
    "Plan",
    "Report",
    "TrimmedEstimator",
    "audit",
    "check",
    "compare",
    "read",
    "rules",
]
__version__ = "0.1.0"

_HOMES = {
    "AmissError": "errors",
    "AmissWarning": "errors",
    "Cleaner": "estimators.cleaner",
    "Finding": "findings",
    "IsolationForest": "estimators.isolation_forest",
    "LocalOutlierFactor": "estimators.local_outlier_factor",
    "LogScale": "estimators.log_scale",
    "OneClassSVM": "estimators.one_class_svm",
    "OutlierDetector": "estimators.outlier_detector",
    "Plan": "plans",
    "Report": "report",
    "TrimmedEstimator": "estimators.trimmed",
    "audit": "auditing",
    "check": "batches.check",
    "compare": "estimators.comparison",
    "read": "files",
}


def __getattr__(name: str) -> Any:
    if name == "rules":
        return import_module("amiss.rules")
    if name not in _HOMES:
        raise AttributeError(f"module 'amiss' has no attribute {name!r}")
    return getattr(import_module(f"amiss.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

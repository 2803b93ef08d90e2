"""The treatments that `compare` tries. Each is a pipeline, which learns from a fold's training rows alone."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import make_pipeline

from amiss.estimators.cleaner import Cleaner
from amiss.estimators.cleaner.fences import FenceRule
from amiss.estimators.comparison.models import robust_twin
from amiss.estimators.log_scale import LogScale
from amiss.estimators.outlier_detector import OutlierDetector
from amiss.estimators.trimmed import TrimmedEstimator
from amiss.plans import Plan


@dataclass(frozen=True)
class Treatment:
    """An unfitted `pipeline`, and the line of code that builds it from `model`.

    `is_idle` tells from a fold's training rows that the result will be the untreated one, which saves a fit.
    """

    name: str
    meaning: str
    recipe: str
    pipeline: Any
    is_idle: Callable[[Any, Any], bool] = lambda X, y: False


def keeping(model: Any) -> Treatment:
    return Treatment("keep", "nothing is changed", "model", model)


def treatments(model: Any, *, classify: bool, rule: FenceRule) -> list[Treatment]:
    """What can be tried with this model. Ties go to the earlier."""
    whose = "rule's" if callable(rule) else rule
    extremes = f"values past the {whose} fences" if rule else "extremes"

    def cleaned(name: str, meaning: str, how: Any, rule: FenceRule, *, log: bool = False) -> Treatment:
        recipe = f"make_pipeline(amiss.Cleaner({_settings(how, rule)}), {'amiss.LogScale(), ' * log}model)"
        pipeline = make_pipeline(Cleaner(extremes=how, rule=rule), *[LogScale()] * log, model)
        return Treatment(name, meaning, recipe, pipeline)

    found = [
        cleaned("blank", f"placeholders and {extremes} become the median, with an indicator", "blank", rule),
        cleaned("cap", f"placeholders likewise, but {extremes} are capped", "cap", rule),
        cleaned("textbook cap", "the same, at 1.5 interquartile ranges past the quartiles", "cap", "iqr"),
        Treatment(
            "drop",
            "training rows that OutlierDetector flags are left out",
            f"amiss.TrimmedEstimator(model, {'amiss.OutlierDetector()' if classify else 'judge_target=True'})",
            TrimmedEstimator(model, OutlierDetector()) if classify else TrimmedEstimator(model, judge_target=True),
        ),
        Treatment(
            "log",
            "features with a long tail go on a log scale",
            "make_pipeline(amiss.LogScale(), model)",
            make_pipeline(LogScale(), model),
            lambda X, y: not LogScale().fit(X).units_,
        ),
        cleaned("cap + log", "cap, and then log", "cap", rule, log=True),
    ]
    found = [one for one in found if not (one.name == "textbook cap" and rule == "iqr")]
    return found if classify else found + _of_target(model, extremes, rule)


def _of_target(model: Any, extremes: str, rule: FenceRule) -> list[Treatment]:
    cleaner = Cleaner(Plan(), extremes="cap", rule=rule)
    found = [
        Treatment(
            "cap target",
            f"{extremes} of the training target are capped",
            f"TransformedTargetRegressor(model, func=amiss.Cleaner(amiss.Plan(), {_settings('cap', rule)})"
            ".fit_transform, inverse_func=np.asarray, check_inverse=False)",
            TransformedTargetRegressor(model, func=cleaner.fit_transform, inverse_func=np.asarray, check_inverse=False),
            lambda X, y: np.array_equal(np.ravel(clone(cleaner).fit_transform(y[:, None])), y),
        ),
        Treatment(
            "log target",
            "a long-tailed target is fitted on a log scale",
            "TransformedTargetRegressor(model, transformer=amiss.LogScale())",
            TransformedTargetRegressor(model, transformer=LogScale().set_output(transform="default")),
            lambda X, y: not LogScale().fit(y[:, None]).units_,
        ),
    ]
    if twin := robust_twin(model):
        found.append(Treatment("robust", f"a loss that discounts large errors: {twin.loss}", twin.recipe, twin.model))
    return found


def _settings(extremes: str, rule: FenceRule) -> str:
    return f'extremes="{extremes}"' + ("" if rule is None else ", rule=rule" if callable(rule) else f', rule="{rule}"')

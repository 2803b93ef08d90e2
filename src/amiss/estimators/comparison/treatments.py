"""The treatments that `compare` tries. Each learns from a fold's training rows, and never sees a test target."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import narwhals as nw
import numpy as np
from sklearn.compose import TransformedTargetRegressor

from amiss.checks.roles import role_of
from amiss.estimators.cleaner import Cleaner
from amiss.estimators.cleaner.fences import FENCED_ROLES, Rule
from amiss.estimators.comparison.models import robust_twin
from amiss.estimators.trimmed import TrimmedEstimator
from amiss.plans import Plan
from amiss.tally import Floats, Tally

# The usual mark of a strongly skewed column.
LONG_TAIL_SKEW = 1.0


@dataclass(frozen=True, eq=False)
class Fold:
    """An unfitted model, the rows to fit it on, and the features of the rows to test it on."""

    model: Any
    train: Any
    y: Any
    test: Any


@dataclass(frozen=True)
class Treatment:
    """`apply` returns the fold that it was given when there is nothing to treat."""

    name: str
    meaning: str
    recipe: str
    apply: Callable[[Fold], Fold]


KEEP = Treatment("keep", "nothing is changed", "", lambda fold: fold)


def treatments(model: Any, *, classify: bool, rule: Rule) -> list[Treatment]:
    """What can be tried with this model. Ties go to the earlier."""
    name, argument = ("rule's", "rule") if callable(rule) else (rule, f'"{rule}"')
    extremes, ruled = (f"values past the {name} fences", f", rule={argument}") if rule else ("extremes", "")
    found = [
        Treatment(
            "blank",
            f"placeholders and {extremes} become the median, with an indicator",
            f'make_pipeline(amiss.Cleaner(extremes="blank"{ruled}), model)',
            partial(_clean, extremes="blank", rule=rule),
        ),
        Treatment(
            "cap",
            f"placeholders likewise, but {extremes} are capped",
            f'make_pipeline(amiss.Cleaner(extremes="cap"{ruled}), model)',
            partial(_clean, extremes="cap", rule=rule),
        ),
        Treatment(
            "drop",
            "training rows that OutlierDetector flags are left out",
            f"amiss.TrimmedEstimator(model{'' if classify else ', judge_target=True'})",
            lambda fold: replace(fold, model=TrimmedEstimator(fold.model, judge_target=not classify)),
        ),
        Treatment(
            "log",
            "features with a long tail go on a log scale",
            "take the log of each feature whose skewness is over 1, or arcsinh where it holds zeros",
            _log_features,
        ),
    ]
    if classify:
        return found
    found += [
        Treatment(
            "cap target",
            f"{extremes} of the training target are capped",
            f'fit on the target as amiss.Cleaner(extremes="cap"{ruled}) leaves it, and score on the real one',
            partial(_cap_target, rule=rule),
        ),
        Treatment(
            "log target",
            "a long-tailed target is fitted on a log scale",
            "wrap the model in TransformedTargetRegressor, with a log or arcsinh",
            _log_target,
        ),
    ]
    if twin := robust_twin(model):
        robust, how = twin
        meaning = f"a loss that discounts large errors: {how}"
        found.append(Treatment("robust", meaning, f"use {how}", lambda fold: replace(fold, model=robust)))
    return found


def _clean(fold: Fold, *, extremes: Any, rule: Rule) -> Fold:
    cleaner = Cleaner(extremes=extremes, rule=rule).set_output(transform="default")
    return replace(fold, train=cleaner.fit_transform(fold.train), test=cleaner.transform(fold.test))


def _cap_target(fold: Fold, *, rule: Rule) -> Fold:
    capped = np.ravel(Cleaner(Plan(), extremes="cap", rule=rule).fit_transform(fold.y[:, None]))
    return fold if np.array_equal(capped, fold.y) else replace(fold, y=capped)


def _log_unit(name: str, numbers: Floats) -> float | None:
    """The unit for arcsinh(x / unit), which is a logarithm above it and still takes zeros and negatives.

    It is None for a column that has no long tail.
    """
    numbers = numbers[np.isfinite(numbers)]
    tally = Tally.of(numbers)
    if len(tally) < 3 or np.mean(((numbers - tally.mean) / tally.std) ** 3) <= LONG_TAIL_SKEW:
        return None
    return float(np.quantile(np.abs(numbers[numbers != 0]), 0.05)) if role_of(name, tally) in FENCED_ROLES else None


def _log_features(fold: Fold) -> Fold:
    frames = [nw.from_native(rows, eager_only=True) for rows in (fold.train, fold.test)]

    def numbers(frame: nw.DataFrame[Any], name: str) -> Floats:
        return np.asarray(frame.get_column(name).cast(nw.Float64).to_numpy(), dtype=np.float64)

    numeric = [name for name, dtype in frames[0].schema.items() if dtype.is_numeric()]
    units = {name: unit for name in numeric if (unit := _log_unit(str(name), numbers(frames[0], name)))}
    if not units:
        return fold
    train, test = (
        frame.with_columns(
            nw.new_series(name, np.arcsinh(numbers(frame, name) / unit), backend=frame.implementation)
            for name, unit in units.items()
        ).to_native()
        for frame in frames
    )
    return replace(fold, train=train, test=test)


def _log_target(fold: Fold) -> Fold:
    unit = _log_unit("target", fold.y)
    if unit is None:
        return fold
    logged = TransformedTargetRegressor(
        fold.model,
        func=lambda y: np.arcsinh(y / unit),
        inverse_func=lambda y: np.sinh(np.clip(y, -100, 100)) * unit,  # a wild feature must not overflow the score
        check_inverse=False,
    )
    return replace(fold, model=logged)

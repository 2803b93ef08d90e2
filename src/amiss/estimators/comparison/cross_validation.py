"""Cross-validate the treatments side by side, to learn whether any of them helps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Literal, Unpack

import numpy as np
from sklearn.base import is_classifier, is_regressor

from amiss.engines import open_source
from amiss.errors import AmissError, unknown
from amiss.estimators.cleaner.fences import FenceRule, check_rule
from amiss.estimators.comparison import evidence
from amiss.estimators.comparison.folds import split
from amiss.estimators.comparison.models import default_model, last_step, seeded
from amiss.estimators.comparison.result import Comparison
from amiss.estimators.comparison.scores import Total, metric, wants_classes
from amiss.estimators.comparison.task import Task, prepare
from amiss.estimators.comparison.treatments import treatments
from amiss.estimators.comparison.verdicts import Contest
from amiss.estimators.inputs import is_estimator
from amiss.progress import working
from amiss.table import Reading, ReadingOptions
from amiss.wording import figure

TASKS = ("regression", "classification")
# A fold whose error is this many times the median's outweighs all the others together.
WILD_FOLD = 20


def compare(
    data: Any,
    target: str,
    *,
    model: Any = None,
    scoring: Any = None,
    cv: Any = None,
    groups: Any = None,
    time: Any = None,
    exclude: Sequence[str] | None = None,
    task: Literal["regression", "classification"] | None = None,
    rule: FenceRule = None,
    table: str | None = None,
    **options: Unpack[ReadingOptions],
) -> Comparison:
    """Cross-validate keeping, blanking, capping and dropping suspect values, a log scale and a robust loss.

    Each treatment is learned inside the fold, and all are scored on the same test rows with their real targets.

    Parameters
    ----------
    data
        A path or a table, as for `audit`; `table` and the reading options are as there too.
    target
        The column to predict; in an array, its position. Rows where it is missing or a placeholder are left out
        of every treatment.
    model
        A scikit-learn regressor, classifier or pipeline; or "linear" (the default) or "trees".
    scoring
        A scikit-learn scoring name or scorer. The default is squared error, or log loss for classes.
    cv
        A number of folds, a splitter, or a list of (train, test) positions. The default is 5 shuffled
        folds, three times over for up to 10,000 rows.
    groups, time
        A column's name, or a value for each row. A group is never on both sides of a split, and with
        `time` each fold is tested on rows later than those it learned from. Neither is used as a feature.
    exclude
        Columns that must not be features, such as those known only once the target is.
    task
        Whether the target is a quantity or a class, where neither the model nor the scoring says.
    rule
        A textbook fence, in place of `Cleaner`'s own. The IQR fence is always tried too.

    Examples
    --------
    >>> import polars as pl
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 300))
    >>> compare(pl.DataFrame({"x": x, "y": 10 + x + noise}), "y", cv=3).recommended
    'keep'
    """
    check_rule(rule)
    source = open_source(data, reading=Reading.of(options), table=table)
    target, groups, time = (_name(spec, source.columns) for spec in (target, groups, time))
    several = [exclude] if isinstance(exclude, str | Integral) else () if exclude is None else exclude
    excluded = [str(_name(spec, source.columns)) for spec in several]
    rows = prepare(source, data, target=target, groups=groups, time=time, exclude=excluded)
    classify = _classifies(rows, model, scoring, task)
    labels = y = rows.labels() if classify else rows.quantities()
    built_in = model is None or isinstance(model, str)
    if built_in:
        model, model_name = default_model(model or "linear", classify=classify)
        if classify and not callable(scoring):  # scorers such as f1 take the positive class to be 1
            y = np.unique(labels, return_inverse=True)[1]
    else:
        model_name = type(last_step(model)).__name__
    model = seeded(model)

    splits, folds = split(rows, y, cv, classify=classify)
    total = Total.of_classes(y, labels) if classify else Total(target)
    measure = metric(scoring, model, classify=classify)
    if len(splits) >= evidence.FEW_FOLDS or groups is not None or time is not None:
        measure = replace(measure, by_row=None)  # the folds are evidence enough, or the rows are not independent
    with working("comparing") as work:
        contest = Contest(y, splits, measure, total, list(rows.notes), work)
        untreated, features, model = contest.run_untreated(rows, model, built_in=built_in)
        tried = treatments(model, classify=classify, rule=rule)
        trials = contest.weigh([untreated, *contest.run_treated(tried, features, untreated)])
    if not any(treatment.name == "robust" for treatment in tried):
        reason = "it is for quantities, not classes" if classify else f"none is known for {model_name}"
        contest.notes.append(f"a robust loss was not tried: {reason}")
    typical, worst = float(np.median(trials[0].fold_scores)), max(trials[0].fold_scores)
    if measure.is_error and worst > WILD_FOLD * typical:
        spread = f"it is {figure(typical)} in a typical fold and {figure(worst)} in the worst"
        contest.notes.append(f"a few wild test rows make up most of the error under keep: {spread}")
    if evidence.cancels(total.actual(y)):
        contest.notes.append(
            f"{target} nearly sums to 0, so a total is 1 plus the excess over its sum of absolute values"
        )
    return Comparison(
        name=source.name,
        target=target,
        features=tuple(rows.features.columns),
        rows=len(y),
        left_out=len(rows.usable) - len(y),
        model=model_name,
        metric=measure.name,
        lower_is_better=measure.is_error,
        folds=folds,
        total_of=total.name,
        trials=trials,
        notes=tuple(contest.notes),
    )


def _name(spec: Any, columns: Sequence[str]) -> Any:
    """A number names a column that pandas labels with it, or the array's column in that place."""
    if not isinstance(spec, Integral):
        return spec
    return f"x{spec}" if str(spec) not in columns and f"x{spec}" in columns else str(spec)


def _classifies(rows: Task, model: Any, scoring: Any, task: str | None) -> bool:
    if task is not None and task not in TASKS:
        raise unknown("task", task, TASKS)
    if model is not None and not isinstance(model, str):
        if not (is_estimator(model) and (is_classifier(model) or is_regressor(model))):
            raise AmissError(f"model must be a scikit-learn regressor or classifier, such as Ridge(), not {model!r}")
        if task is not None and (task == "classification") != is_classifier(model):
            raise AmissError(f"{type(last_step(model)).__name__} is not a model for {task}")
        return bool(is_classifier(model))
    if task is not None:
        return task == "classification"
    asked = wants_classes(scoring)
    return rows.looks_like_classes() if asked is None else asked

"""Cross-validate the treatments side by side, to learn whether any of them helps."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.pipeline import make_pipeline

from amiss.engines import open_source
from amiss.errors import AmissError, unknown
from amiss.estimators import comparison_evidence as evidence
from amiss.estimators.cleaner_fences import check_rule
from amiss.estimators.comparison_folds import Split, split
from amiss.estimators.comparison_models import Encoder, default_model, last_step, seeded
from amiss.estimators.comparison_result import Comparison, Trial, Verdict
from amiss.estimators.comparison_scoring import Metric, Total, metric, wants_classes
from amiss.estimators.comparison_task import Task, prepare
from amiss.estimators.comparison_treatments import KEEP, Fold, Treatment, treatments
from amiss.estimators.trimmed import take_rows
from amiss.progress import Work, working
from amiss.table import Reading
from amiss.tally import Floats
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
    exclude: Sequence[str] = (),
    task: Literal["regression", "classification"] | None = None,
    rule: str | None = None,
    table: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header_row: int | None = None,
    day_first: bool | None = None,
) -> Comparison:
    """Cross-validate keeping, blanking, capping and dropping suspect values, a log scale and a robust loss.

    Each treatment is learned inside the fold, and all are scored on the same test rows with their real targets.

    Parameters
    ----------
    data
        A path or a table, as for `audit`; `table` and the reading options are as there too.
    target
        The column to predict. Rows where it is missing or a placeholder are left out of every treatment.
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
        A textbook fence, as for `Cleaner`, in place of the audit's own idea of an extreme.

    Examples
    --------
    >>> import polars as pl
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 300))
    >>> compare(pl.DataFrame({"x": x, "y": 10 + x + noise}), "y", cv=3).recommended
    'keep'
    """
    check_rule(rule)
    source = open_source(data, reading=Reading(sheet, encoding, separator, decimal, header_row, day_first), table=table)
    target = str(target) if isinstance(target, int) else target  # pandas may number its columns
    excluded = [exclude] if isinstance(exclude, str) else [str(name) for name in exclude]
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
    with working("comparing") as work:
        judge = _Judge(y, splits, metric(scoring, model, classify=classify), total, list(rows.notes), work)
        untreated, features, model = judge.run_untreated(rows, model, built_in=built_in)
        tried = treatments(model, classify=classify, rule=rule)
        trials = judge.weigh([untreated, *judge.run_treated(tried, features, model, untreated)])
    if not any(treatment.name == "robust" for treatment in tried):
        reason = "it is for quantities, not classes" if classify else f"none is known for {model_name}"
        judge.notes.append(f"a robust loss was not tried: {reason}")
    errors = trials[0].fold_scores
    if judge.metric.is_error and max(errors) > WILD_FOLD * np.median(errors):
        spread = f"it is {figure(float(np.median(errors)))} in a typical fold and {figure(max(errors))} in the worst"
        judge.notes.append(f"a few wild test rows make up most of the error under keep: {spread}")
    if evidence.cancels(total.actual(y)):
        judge.notes.append(
            f"{target} nearly sums to 0, so a total is 1 plus the excess over its sum of absolute values"
        )
    return Comparison(
        name=source.name,
        target=target,
        features=tuple(rows.features.columns),
        rows=len(y),
        left_out=len(rows.usable) - len(y),
        model=model_name,
        metric=judge.metric.name,
        lower_is_better=judge.metric.is_error,
        folds=folds,
        total_of=total.name,
        trials=trials,
        notes=tuple(judge.notes),
    )


def _classifies(rows: Task, model: Any, scoring: Any, task: str | None) -> bool:
    if task is not None and task not in TASKS:
        raise unknown("task", task, TASKS)
    if model is not None and not isinstance(model, str):
        instance = hasattr(model, "__sklearn_tags__") and not isinstance(model, type)
        if not (instance and (is_classifier(model) or is_regressor(model))):
            raise AmissError(f"model must be a scikit-learn regressor or classifier, such as Ridge(), not {model!r}")
        if task is not None and (task == "classification") != is_classifier(model):
            raise AmissError(f"{type(last_step(model)).__name__} is not a model for {task}")
        return bool(is_classifier(model))
    if task is not None:
        return task == "classification"
    asked = wants_classes(scoring)
    return rows.looks_like_classes() if asked is None else asked


@dataclass(frozen=True, eq=False)
class _Run:
    """One treatment's score, where higher is better, and its predicted total, in each fold."""

    treatment: Treatment
    scores: Floats
    totals: Floats


@dataclass(frozen=True, eq=False)
class _Judge:
    """Runs treatments over the same folds, and weighs each against the first."""

    y: Any
    splits: list[Split]
    metric: Metric
    total: Total
    notes: list[str]
    work: Work

    def run_untreated(self, rows: Task, model: Any, *, built_in: bool) -> tuple[_Run, Any, Any]:
        """Run `keep`, and return it with the features and the model that worked.

        The caller's model gets the caller's own columns if it can take them, and otherwise encoded ones.
        """
        encoded = (rows.features, make_pipeline(Encoder(), model))
        failures = []
        for features, whole in [encoded] if built_in else [(rows.own_features, model), encoded]:
            try:
                run = self._run(KEEP, features, whole)
            except (ValueError, TypeError) as error:
                failures.append(error)
                continue
            if failures:
                self.notes.append("the model cannot take the raw columns, so blanks were filled and text was encoded")
            return run, features, whole
        reasons = "; with encoded columns: ".join(dict.fromkeys(map(_gist, failures)))
        raise AmissError(f"the model fails on the untreated rows: {reasons}") from failures[0]

    def run_treated(self, tried: list[Treatment], X: Any, model: Any, untreated: _Run) -> Iterator[_Run]:
        """Run each treatment that the model can take, and note the others."""
        for treatment in tried:
            try:
                yield self._run(treatment, X, model, untreated)
            except (ValueError, TypeError) as error:
                self.notes.append(f"{treatment.name} could not be tried: {_gist(error)}")

    def _run(self, treatment: Treatment, X: Any, model: Any, untreated: _Run | None = None) -> _Run:
        results = []
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            for index, (train, test) in enumerate(self.splits):
                self.work.label = f"trying {treatment.name}, fold {index + 1} of {len(self.splits)}"
                fold = Fold(model, take_rows(X, train), self.y[train], take_rows(X, test))
                treated = treatment.apply(fold)
                if untreated is not None and treated is fold:
                    results.append((untreated.scores[index], untreated.totals[index]))
                    continue
                fitted = clone(treated.model).fit(treated.train, treated.y)
                score = self.metric.scorer(fitted, treated.test, self.y[test])
                results.append((score, self.total.predicted(fitted, treated.test)))
        if not np.isfinite(results).all():
            raise AmissError(f"its {self.metric.name} is not a finite number in every fold")
        if caught:
            self.notes.append(f"{treatment.name} warned: {_gist(caught[0].message)}")
        return _Run(treatment, *np.array(results).T)

    def weigh(self, runs: list[_Run]) -> tuple[Trial, ...]:
        """Turn each run into a verdict, from its fold-by-fold gains over the first."""
        untreated = runs[0]
        actual = self.total.actual(np.concatenate([self.y[test] for _, test in self.splits]))
        totals = [evidence.total_ratio(run.totals.sum(), actual) for run in runs]
        same = [np.allclose([run.scores, run.totals], [untreated.scores, untreated.totals], 1e-9, 0) for run in runs]
        overlap = len(actual) / sum(len(train) for train, _ in self.splits)
        sign = -1 if self.metric.is_error else 1
        trials = []
        for run, total, unchanged in zip(runs, totals, same, strict=True):
            gains = (run.scores - untreated.scores) * (not unchanged)
            low, high = evidence.gain_interval(gains, test_over_train=overlap, comparisons=max(same.count(False), 1))
            verdict: Verdict
            if unchanged:
                verdict = "baseline" if run is untreated else "nothing to treat"
            elif evidence.biases_total(total, totals[0]):
                verdict = "biases the total"
            elif low > 0:
                verdict = "helps" if evidence.worthwhile(gains.mean(), untreated.scores.mean()) else "gain too small"
            else:
                verdict = "hurts" if high < 0 else "no clear change"
            trials.append(
                Trial(
                    treatment=run.treatment.name,
                    meaning=run.treatment.meaning,
                    recipe=run.treatment.recipe,
                    score=sign * float(run.scores.mean()),
                    difference=sign * float(gains.mean()) + 0.0,
                    low=min(sign * low, sign * high) + 0.0,
                    high=max(sign * low, sign * high) + 0.0,
                    total=total,
                    verdict=verdict,
                    fold_scores=tuple((sign * run.scores).tolist()),
                )
            )
        return tuple(trials)


def _gist(problem: object) -> str:
    """The first line of an error or warning."""
    return str(problem).strip().partition("\n")[0][:200].rstrip(" .:")

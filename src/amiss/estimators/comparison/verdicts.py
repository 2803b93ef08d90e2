"""Run each treatment over the same folds, and weigh it against the untreated rows."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline, make_pipeline

from amiss.errors import AmissError
from amiss.estimators.comparison import evidence
from amiss.estimators.comparison.folds import Split
from amiss.estimators.comparison.models import Encoder
from amiss.estimators.comparison.result import Conclusion, Trial
from amiss.estimators.comparison.scores import Metric, Total
from amiss.estimators.comparison.task import Task
from amiss.estimators.comparison.treatments import Treatment, keeping
from amiss.estimators.inputs import gist, take_rows
from amiss.progress import Work
from amiss.tally import Floats


@dataclass(frozen=True, eq=False)
class Run:
    """One treatment's score, where higher is better, and its predicted total, in each fold.

    `row_scores` has each fold's scores row by row, or nothing if the metric gives none.
    """

    treatment: Treatment
    scores: Floats
    totals: Floats
    row_scores: list[Floats]


@dataclass(frozen=True, eq=False)
class Contest:
    """Runs treatments over the same folds, and weighs each against the first."""

    y: Any
    splits: list[Split]
    metric: Metric
    total: Total
    notes: list[str]
    work: Work

    def run_untreated(self, rows: Task, model: Any, *, built_in: bool) -> tuple[Run, Any, Any]:
        """Run `keep`, and return it with the features and the model that worked.

        The caller's model gets the caller's own columns if it can take them, and otherwise encoded ones.
        """
        encoded = (rows.features, make_pipeline(Encoder(), model))
        failures = []
        for features, whole in [encoded] if built_in else [(rows.own_features, model), encoded]:
            try:
                run = self._run(keeping(whole), features)
            except (ValueError, TypeError) as error:
                failures.append(error)
                continue
            if failures:
                self.notes.append("the model cannot take the raw columns, so blanks were filled and text was encoded")
            return run, features, whole
        reasons = "; with encoded columns: ".join(dict.fromkeys(map(gist, failures)))
        raise AmissError(f"the model fails on the untreated rows: {reasons}") from failures[0]

    def run_treated(self, tried: list[Treatment], X: Any, untreated: Run) -> Iterator[Run]:
        """Run each treatment that the model can take, and note the others."""
        for treatment in tried:
            try:
                yield self._run(treatment, X, untreated)
            except (ValueError, TypeError) as error:
                self.notes.append(f"{treatment.name} could not be tried: {gist(error)}")

    def _run(self, treatment: Treatment, X: Any, untreated: Run | None = None) -> Run:
        results, row_scores = [], []
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            for index, (train, test) in enumerate(self.splits):
                self.work.label = f"trying {treatment.name}, fold {index + 1} of {len(self.splits)}"
                rows, y = take_rows(X, train), self.y[train]
                if untreated is not None and treatment.is_idle(rows, y):
                    results.append((untreated.scores[index], untreated.totals[index]))
                    row_scores += untreated.row_scores[index : index + 1]
                    continue
                fitted, held = clone(treatment.pipeline).fit(rows, y), take_rows(X, test)
                if untreated is not None and isinstance(fitted, Pipeline):  # to treat the test rows only once
                    fitted, held = fitted[-1], fitted[:-1].transform(held) if len(fitted) > 1 else held
                score = self.metric.scorer(fitted, held, self.y[test])
                results.append((score, self.total.predicted(fitted, held)))
                if self.metric.by_row:
                    row_scores.append(self.metric.by_row(fitted, held, self.y[test]))
        if not np.isfinite(results).all():
            raise AmissError(f"its {self.metric.name} is not a finite number in every fold")
        if caught:
            self.notes.append(f"{treatment.name} warned: {gist(caught[0].message)}")
        scores, totals = np.array(results).T
        return Run(treatment, scores, totals, row_scores)

    def weigh(self, runs: list[Run]) -> tuple[Trial, ...]:
        """Turn each run into a verdict, from its fold-by-fold gains over the first."""
        untreated = runs[0]
        actual = self.total.actual(np.concatenate([self.y[test] for _, test in self.splits]))
        totals = [evidence.total_ratio(run.totals.sum(), actual) for run in runs]
        same = [np.allclose([run.scores, run.totals], [untreated.scores, untreated.totals], 1e-9, 0) for run in runs]
        overlap = len(actual) / sum(len(train) for train, _ in self.splits)
        comparisons = max(same.count(False), 1)
        sign = -1 if self.metric.is_error else 1
        trials = []
        for run, total, unchanged in zip(runs, totals, same, strict=True):
            gains = (run.scores - untreated.scores) * (not unchanged)
            noise = evidence.row_noise(run.row_scores, untreated.row_scores)
            low, high = evidence.gain_interval(gains, test_over_train=overlap, comparisons=comparisons, noise=noise)
            verdict: Conclusion
            if unchanged:
                verdict = "baseline" if run is untreated else "nothing to treat"
            elif high < 0 or evidence.is_large_loss(gains.mean(), untreated.scores.mean()):
                verdict = "hurts"
            elif evidence.biases_total(total, totals[0]):
                verdict = "biases the total"
            elif low > 0:
                verdict = "helps" if evidence.worthwhile(gains.mean(), untreated.scores.mean()) else "gain too small"
            else:
                verdict = "no clear change"
            trials.append(
                Trial(
                    treatment=run.treatment.name,
                    meaning=run.treatment.meaning,
                    recipe=run.treatment.recipe,
                    pipeline=clone(run.treatment.pipeline),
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

"""OutlierDetector beside scikit-learn's IsolationForest, which is what most people would use instead."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from harness import Result, race
from sklearn.ensemble import IsolationForest

from amiss import OutlierDetector

# A forest's cost hardly grows with the columns, as each tree reads a few. The last shapes are its best case.
SHAPES = [(100, 5), (1_000, 10), (10_000, 10), (100_000, 10), (1_000_000, 10), (100_000, 50), (2_000, 500)]


def table(rows: int, columns: int) -> np.ndarray:
    """Skewed columns that follow three hidden factors, so that there are relations to find and to score."""
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(rows, 3))[:, np.arange(columns) % 3]
    return np.exp(0.5 * factors + 0.2 * rng.normal(size=(rows, columns)))


def fit_and_score(rows: int, columns: int) -> Result:
    X = table(rows, columns)
    return race(
        f"OutlierDetector fit and score, {rows:,} x {columns}",
        lambda: OutlierDetector().fit(X).score_samples(X),
        {"scikit-learn IsolationForest": lambda: IsolationForest(random_state=0).fit(X).score_samples(X)},
        target=2 if columns < 500 else 1,
    )


def run() -> Iterator[Result]:
    X = table(1_000, 10)
    ours, forest = OutlierDetector().fit(X), IsolationForest(random_state=0).fit(X)
    rivals = {"scikit-learn IsolationForest": lambda: forest.predict(X[:1])}
    yield race("OutlierDetector predict, one row", lambda: ours.predict(X[:1]), rivals, target=2)
    for rows, columns in SHAPES:
        yield fit_and_score(rows, columns)

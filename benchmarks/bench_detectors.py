"""IsolationForest, LocalOutlierFactor and OneClassSVM beside scikit-learn and its fastest rivals.

Every library may use all cores. scikit-learn-intelex takes part if it is installed, and the ADBench sets if they lie
in ../shared.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from coniferest.isoforest import IsolationForest as Coniferest
from harness import Job, Result, race, seconds
from pykdtree.kdtree import KDTree
from sklearn import ensemble, neighbors, svm

import amiss

ADBENCH = Path(__file__).resolve().parents[2] / "shared" / "data" / "adbench"
REAL_SETS = ("23_mammography", "26_optdigits", "1_ALOI", "5_campaign", "10_cover")
REAL_ROWS = 50_000
REAL_SVM_ROWS = 20_000
K = 20
NU = 0.05

Detector = Callable[[], Any]
PAIRS: dict[str, tuple[Detector, Detector]] = {
    "IsolationForest": (amiss.IsolationForest, ensemble.IsolationForest),
    "LOF": (lambda: amiss.LocalOutlierFactor(novelty=True), lambda: neighbors.LocalOutlierFactor(novelty=True)),
    "OneClassSVM": (amiss.OneClassSVM, svm.OneClassSVM),
}


def run(shrink: int = 1) -> Iterator[Result]:
    """Time every job, with the rows of the large ones divided by `shrink`."""
    warm_up()
    yield forest("Gaussian", gaussian(1_000_000 // shrink, 10), target=8)
    yield forest("Gaussian", gaussian(100_000 // shrink, 50), target=5)
    yield forest("Gaussian", gaussian(1_000, 10), target=2)
    yield from lof("clustered", clustered(200_000 // shrink, 3), target=3)
    yield from lof("clustered", clustered(100_000 // shrink, 8), target=4, against_scikit_learn=10)
    yield from lof("clustered", clustered(50_000 // shrink, 32), target=4, against_scikit_learn=10)
    yield from lof("Gaussian", gaussian(50_000 // shrink, 32), target=2)
    yield from lof("rounded", gaussian(50_000 // shrink, 3).round(1), target=2)
    yield one_class("Gaussian", gaussian(20_000 // shrink, 10), target=20)
    yield one_class("Gaussian", gaussian(100_000 // shrink, 10), target=50)
    for name, X in real_sets():
        yield forest(name, X, target=2)
        yield from lof(name, X[: REAL_ROWS // shrink], target=2)
        yield one_class(name, X[: REAL_SVM_ROWS // shrink], target=2)
    for name in PAIRS:
        yield from odd_shapes(name)


def gaussian(rows: int, columns: int) -> np.ndarray:
    return np.random.default_rng(0).normal(size=(rows, columns))


def clustered(rows: int, columns: int) -> np.ndarray:
    """Twenty round clusters, whose centres spread five times as far as their rows."""
    random = np.random.default_rng(1)
    return gaussian(rows, columns) + random.normal(scale=5, size=(20, columns))[random.integers(20, size=rows)]


def real_sets() -> Iterator[tuple[str, np.ndarray]]:
    for name in REAL_SETS if ADBENCH.is_dir() else ():
        with np.load(ADBENCH / f"{name}.npz") as data:
            yield name.partition("_")[2], np.random.default_rng(0).permutation(data["X"].astype(float))


def warm_up() -> None:
    """Compile the kernels, including those that only wide data or float64 needs."""
    for X in gaussian(3_000, 5), gaussian(50, 2_000):
        for ours, _ in PAIRS.values():
            ours().fit(X).score_samples(X)
        amiss.OneClassSVM(tol=1e-7).fit(X)


def label(job: str, data: str, X: np.ndarray) -> str:
    return f"{job}, {data} {len(X):,} x {X.shape[1]:,}"


def forest(data: str, X: np.ndarray, *, target: float) -> Result:
    def job(detector: Detector) -> Job:
        return lambda: detector().fit(X).score_samples(X)

    rivals = {"coniferest": job(Coniferest), "scikit-learn": job(ensemble.IsolationForest)}
    return race(label("IsolationForest fit and score", data, X), job(amiss.IsolationForest), rivals, target=target)


def lof(data: str, X: np.ndarray, *, target: float, against_scikit_learn: float = 0) -> Iterator[Result]:
    rivals: dict[str, Job] = {"scikit-learn": lambda: neighbors.LocalOutlierFactor(K, novelty=True, n_jobs=-1).fit(X)}
    if X.shape[1] <= 10:  # With more columns it is far behind.
        rivals["pykdtree (search only)"] = lambda: KDTree(X).query(X, k=K + 1)
    if find_spec("sklearnex"):
        from sklearnex.neighbors import LocalOutlierFactor as Intelex

        rivals["scikit-learn-intelex"] = lambda: Intelex(K, novelty=True).fit(X)
    result = race(label("LOF fit", data, X), lambda: amiss.LocalOutlierFactor(K).fit(X), rivals, target=target)
    yield result
    if against_scikit_learn:
        original = {"scikit-learn": result.rivals["scikit-learn"]}
        yield Result(f"{result.job}, against scikit-learn", result.ours, original, against_scikit_learn)


def one_class(data: str, X: np.ndarray, *, target: float) -> Result:
    rivals = {"scikit-learn": lambda: svm.OneClassSVM(nu=NU).fit(X)}
    return race(label("OneClassSVM fit", data, X), lambda: amiss.OneClassSVM(nu=NU).fit(X), rivals, target=target)


def odd_shapes(name: str) -> Iterator[Result]:
    """Shapes where overheads decide. None may be slower than scikit-learn."""
    ours, theirs = PAIRS[name]
    for data, X in ("tiny", gaussian(30, 2)), ("wide", gaussian(200, 5_000)), ("wide", gaussian(2_000, 500)):
        times = [seconds(lambda make=make, X=X: make().fit(X).score_samples(X)) for make in (ours, theirs)]
        yield Result(label(f"{name} fit and score", data, X), times[0], {"scikit-learn": times[1]}, 1)
    X = gaussian(5_000, 10)
    fitted = ours().fit(X), theirs().fit(X)
    times = [seconds(lambda model=model: [model.score_samples(row[None]) for row in X[:100]]) for model in fitted]
    yield Result(f"{name}, 100 rows scored one by one", times[0], {"scikit-learn": times[1]}, 1)
    if name == "LOF":  # where float32 cannot tell the nearest from the rest
        levels = np.random.default_rng(0).integers(500, size=(3_000, 2))
        for data, X in ("equal distances", np.eye(1_500)), ("one-hot", np.eye(500)[levels].reshape(3_000, -1)):
            times = [seconds(lambda make=make, X=X: make().fit(X)) for make in (ours, theirs)]
            yield Result(label("LOF fit", data, X), times[0], {"scikit-learn": times[1]}, 1)
        far, fitted = gaussian(2_000, 200) + 1e7, [make().fit(gaussian(3_000, 200)) for make in (ours, theirs)]
        times = [seconds(lambda model=model: model.score_samples(far)) for model in fitted]
        yield Result(label("LOF score", "far from training", far), times[0], {"scikit-learn": times[1]}, 1)

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

import amiss


def exact_scores(detector, X):
    return np.exp(-detector.gamma * cdist(X, detector.support_vectors_, "sqeuclidean")) @ detector.dual_coef_[0]


def assert_solved(detector, X, weights):
    """The conditions that define the solution, checked in float64."""
    alphas, margins = np.zeros(len(X)), exact_scores(detector, X) - detector.offset_
    alphas[detector.support_] = detector.dual_coef_[0]
    assert ((alphas >= 0) & (alphas <= weights)).all()
    assert alphas.sum() == pytest.approx(detector.nu * weights.sum(), rel=1e-9)
    assert margins[alphas > 0].max() < 1.1 * detector.tol
    assert margins[alphas < weights].min(initial=0) > -1.1 * detector.tol
    assert_allclose(detector.decision_function(X), margins, atol=detector.tol / 2)


@pytest.mark.parametrize(
    ("shape", "settings"),
    [
        ((1, 2), {}),
        ((40, 300), {}),
        ((500, 3), {"gamma": "auto"}),
        ((4000, 10), {"nu": 0.05}),
        ((3000, 6), {}),
        ((2500, 4), {"gamma": 3.0, "nu": 0.2}),
        ((600, 4), {"tol": 1e-5}),
    ],
)
def test_scores_are_scikit_learns(shape, settings, clusters):
    X = clusters(*shape)
    ours, theirs = amiss.OneClassSVM(**settings).fit(X), svm.OneClassSVM(**settings).fit(X)
    new = np.vstack([X[:300], X[:300] + 1])
    assert_allclose(ours.decision_function(new), theirs.decision_function(new), atol=2 * ours.tol)
    assert_allclose(ours.score_samples(new), theirs.score_samples(new), atol=5 * ours.tol)
    assert_array_equal(ours.support_vectors_, X[ours.support_])
    assert ours.dual_coef_.shape == (1, *ours.n_support_)
    assert ours.intercept_ == -ours.offset_


@pytest.mark.parametrize("seed", range(24))
def test_the_solution_is_optimal_on_awkward_data(seed):
    random = np.random.default_rng(seed)
    rows, columns = random.choice([3, 50, 700, 2600]), random.choice([1, 2, 5, 30])
    X = [random.normal, random.standard_cauchy, random.poisson][seed % 3](size=(rows, columns)).astype(float)
    X += random.choice([0, 1.7e9], size=columns)
    X[random.random(rows) < random.choice([0, 0, 0.01, 0.4]), 0] = random.choice([-999, 1e15])
    weights = random.choice([0, 0.5, 1, 7], size=rows) if seed % 2 else np.ones(rows)
    weights[0] = 1
    settings = {"nu": random.choice([0.001, 0.1, 0.5, 1]), "gamma": random.choice([0, 1e-4, 0.1, 5])}
    assert_solved(amiss.OneClassSVM(**settings).fit(X, sample_weight=weights), X, weights)


def test_more_free_rows_than_a_working_set(clusters, monkeypatch):
    monkeypatch.setattr("amiss.detectors.svm.WORKING_SET", 32)
    monkeypatch.setattr("amiss.detectors.svm.CACHED_ROWS", 128)
    X = clusters(1000, 4)
    assert_solved(amiss.OneClassSVM(gamma=2.0, nu=0.2).fit(X), X, np.ones(len(X)))


def test_a_weight_repeats_a_row(clusters, random):
    X, weights = clusters(200, 3), random.integers(0, 4, size=200)
    weighted = amiss.OneClassSVM(gamma=0.1, tol=1e-9).fit(X, sample_weight=weights)
    repeated = amiss.OneClassSVM(gamma=0.1, tol=1e-9).fit(np.repeat(X, weights, axis=0))
    assert_allclose(weighted.decision_function(X), repeated.decision_function(X), atol=1e-7)
    assert weights[weighted.support_].all()


def test_rows_beyond_float32_score_nothing(clusters):
    detector = amiss.OneClassSVM().fit(clusters(100, 2))
    assert_allclose(detector.score_samples([[1e300, 0], [-1e40, 1e40]]), 0, atol=1e-20)


@pytest.mark.parametrize("kernel", ["linear", "poly", lambda a, b: a @ b.T])
def test_other_kernels_are_handed_over(kernel, clusters):
    X = clusters(100, 3)
    ours, theirs = amiss.OneClassSVM(kernel=kernel).fit(X), svm.OneClassSVM(kernel=kernel).fit(X)
    assert_array_equal(ours.decision_function(X), theirs.decision_function(X))
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert hasattr(ours, "coef_") == (kernel == "linear")


def test_limits_of_the_settings(clusters):
    X = clusters(200, 3)
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        stopped = amiss.OneClassSVM(max_iter=2).fit(X)
    assert (stopped.fit_status_, stopped.n_iter_) == (1, 2)
    assert amiss.OneClassSVM(tol=1e-300).fit(X).fit_status_ == 0
    with pytest.raises(amiss.AmissError, match="too large"):
        amiss.OneClassSVM().fit(X * 1e200)
    with pytest.raises(amiss.AmissError, match="one weight a row"):
        amiss.OneClassSVM().fit(X, sample_weight=[1, 2])

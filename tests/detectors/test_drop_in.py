"""What holds for all three detectors."""

import inspect
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import ensemble, neighbors, svm
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import amiss
from amiss.detectors.kernels.runtime import in_parallel, thread_count

ORIGINALS = {
    amiss.IsolationForest: ensemble.IsolationForest,
    amiss.LocalOutlierFactor: neighbors.LocalOutlierFactor,
    amiss.OneClassSVM: svm.OneClassSVM,
}


def original_of(detector):
    return ORIGINALS[type(detector)](**detector.get_params())


def failed_by_scikit_learn_too(detector):
    reason = "a weight changes the random draws, or gamma='scale', in another way than repeating the row does"
    return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}


@pytest.mark.filterwarnings("ignore:n_neighbors .* is greater than")
@parametrize_with_checks(
    [
        amiss.IsolationForest(n_estimators=10),
        amiss.LocalOutlierFactor(),
        amiss.LocalOutlierFactor(novelty=True),
        amiss.OneClassSVM(),
    ],
    expected_failed_checks=failed_by_scikit_learn_too,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_column_names_are_checked(make):
    check_dataframe_column_names_consistency("detector", make())


@pytest.mark.parametrize("ours", ORIGINALS)
def test_parameters_are_scikit_learns(ours):
    def described(detector):
        return [(p.name, p.kind, p.default) for p in inspect.signature(detector).parameters.values()]

    assert described(ours) == described(ORIGINALS[ours])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_fitted_attributes_are_scikit_learns(make, clusters, form):
    X = form(clusters(100, 3))
    ours, theirs = make().fit(X), original_of(make()).fit(X)
    learned = [name for name in dir(theirs) if name.endswith("_") and name[0] != "_" and hasattr(theirs, name)]
    assert len(learned) > 5
    assert [name for name in learned if not hasattr(ours, name)] == []
    assert np.shape(ours.offset_) == np.shape(theirs.offset_)


def test_sparse_training_data_is_handed_over_and_a_refit_comes_back(make, clusters):
    X = clusters(200, 4)
    detector = make().fit(sparse.csr_array(X))
    assert_array_equal(detector.score_samples(X), original_of(detector).fit(sparse.csr_array(X)).score_samples(X))
    assert_array_equal(detector.fit(X).score_samples(X), make().fit(X).score_samples(X))
    assert_array_equal(detector.score_samples(sparse.csr_array(X)), detector.score_samples(X))


@pytest.mark.parametrize("shape", [(9000, 3), (2500, 40), (60, 700)])
def test_threads_and_batches_change_nothing(make, clusters, monkeypatch, shape):
    X = clusters(*shape).round(1)  # Rounded, so that ties have to be broken the same way too.
    results = []
    for cores in 1, 3:
        monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", cores)
        monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
        detector = make().fit(X)
        results.append(detector.score_samples(X + 0.1))
    assert_array_equal(*results)
    assert_array_equal([detector.score_samples(row[None] + 0.1)[0] for row in X[:50]], results[0][:50])
    assert_array_equal(detector.score_samples(X[::-1] + 0.1)[::-1], results[0])


def test_a_pickle_scores_the_same_and_keeps_no_tie_to_the_data(make, clusters):
    X = clusters(500, 4)
    new = X + 0.5
    detector = make().fit(X)
    expected = detector.score_samples(new)
    X[:] = 0
    assert_array_equal(detector.score_samples(new), expected)
    assert_array_equal(pickle.loads(pickle.dumps(detector)).score_samples(new), expected)


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        pd.DataFrame,
        pl.DataFrame,
        lambda X: X.astype(np.float32),
        lambda X: X.astype(np.int16),
        lambda X: X.astype(">f8"),
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
        lambda X: X[::-1].copy()[::-1],
    ],
)
def test_the_form_of_the_input_does_not_matter(make, clusters, form):
    X = (clusters(300, 3) * 100).round()
    assert_allclose(make().fit(form(X)).score_samples(form(X)), make().fit(X).score_samples(X), atol=1e-3)


def test_epoch_seconds_are_resolved(make, random):
    X = random.normal(size=(1000, 1))
    moved = make().fit(X + 1.7e9).score_samples(X + 1.7e9)
    assert np.ptp(moved) > 0.2
    assert_allclose(moved, make().fit(X).score_samples(X), atol=5e-3)


def test_memory_is_linear_in_rows(make, clusters):
    def peak(X):
        tracemalloc.start()
        make().fit(X).score_samples(X)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    peak(clusters(100, 5))
    assert peak(clusters(32_000, 5)) < 5 * peak(clusters(8_000, 5))


@pytest.mark.parametrize(
    ("X", "cause"),
    [([1.0, 2.0, 3.0], "2D"), (np.empty((0, 2)), "0 sample"), ([["a", "b"], ["c", "d"]], "could not convert")],
)
def test_bad_data_is_refused(make, X, cause):
    with pytest.raises(amiss.AmissError, match=cause):
        make().fit(X)


def test_scoring_needs_a_fit_with_the_same_columns(make, clusters):
    with pytest.raises(NotFittedError):
        make().predict(clusters(5, 3))
    with pytest.raises(amiss.AmissError, match="expecting 3 features"):
        make().fit(clusters(50, 3)).predict(clusters(5, 2))


@pytest.mark.parametrize("ours", ORIGINALS)
def test_a_bad_setting_is_refused_by_name(ours, clusters):
    for name in ours().get_params():
        with pytest.raises(amiss.AmissError, match=f"{name}|seed"):
            ours(**{name: "nonsense"}).fit(clusters(30, 2))


@pytest.mark.parametrize("detector", [amiss.IsolationForest, amiss.LocalOutlierFactor])
def test_equal_rows_get_equal_verdicts(detector):
    verdicts = detector(contamination=0.2).fit_predict([[1]] * 37 + [[-1]] * 13)
    assert set(verdicts[:37]) == {1}
    assert len(set(verdicts[37:])) == 1


def test_identical_rows_are_not_outliers(make):
    X = np.full((300, 2), 7.0)
    assert set(make().fit(X).predict(X)) == {1}


def test_job_counts(monkeypatch):
    monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", 8)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert [thread_count(jobs) for jobs in (None, 1, 3, -1, -2, -20)] == [8, 1, 3, 8, 7, 1]
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert [thread_count(jobs) for jobs in (None, 3)] == [2, 3]


def test_an_error_in_any_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        in_parallel(lambda start, stop: 1 / (start - 70), 100, step=10, threads=3)


@pytest.mark.parametrize("detector", ORIGINALS)
def test_dates_beside_numbers_are_named(detector):
    with pytest.raises(amiss.AmissError, match="mixes dates with numbers"):
        detector().fit(pd.DataFrame({"day": pd.date_range("2020", periods=30), "kg": 1.0}))

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import neighbors

import amiss


def assert_matches_scikit_learn(X, new, k=20):
    """Its kd-tree is the reference: its brute force loses digits to cancellation."""
    ours = amiss.LocalOutlierFactor(k, novelty=True).fit(X)
    theirs = neighbors.LocalOutlierFactor(k, novelty=True, algorithm="kd_tree").fit(X)
    assert_allclose(ours.negative_outlier_factor_, theirs.negative_outlier_factor_, rtol=1e-12)
    assert_allclose(ours.score_samples(new), theirs.score_samples(new), rtol=1e-12)
    return ours, theirs


def test_an_example_worked_by_hand():
    # The nearest neighbours are 1, 0, 1 and 3, at reaches of 1, 1, 2 and 7.
    detector = amiss.LocalOutlierFactor(1)
    assert_array_equal(detector.fit_predict([[0], [1], [3], [10]]), [1, 1, -1, -1])
    assert_allclose(detector.negative_outlier_factor_, [-1, -1, -2, -3.5])


@pytest.mark.parametrize(
    ("rows", "columns", "k"),
    [
        (2, 1, 1),
        (33, 2, 32),
        (5000, 1, 20),
        (5000, 3, 1),
        (3000, 8, 31),
        (3000, 9, 32),
        (2000, 70, 20),
        (3000, 4, 150),
        (600, 5, 500),
        (101, 1100, 20),
    ],
)
def test_scores_and_neighbours_are_scikit_learns(rows, columns, k, clusters):
    X, new = clusters(rows, columns), clusters(70, columns)
    ours, theirs = assert_matches_scikit_learn(X, np.vstack([new, X[:70] * 1.01]), k)
    for queries in None, new:
        (distances, found), expected = ours.kneighbors(queries), theirs.kneighbors(queries)
        assert_allclose(distances, expected[0], rtol=1e-12)
        assert_array_equal(found, expected[1])


@pytest.mark.parametrize("seed", range(40))
def test_distances_are_exact_on_awkward_data(seed):
    random = np.random.default_rng(seed)
    rows, columns, k = random.integers(70, 1500), random.choice([1, 2, 3, 7, 20, 45]), random.integers(1, 60)
    X = [random.normal, random.standard_cauchy, random.poisson][seed % 3](size=(rows, columns)).astype(float)
    X *= 10.0 ** random.choice([0, 0, -25, -3, 6, 25, 45], size=random.choice([1, columns]))
    X += random.choice([0, 0, 1.7e9], size=columns)
    X[random.random(rows) < random.choice([0, 0.01, 0.5]), 0] = random.choice([-999, 1e15, 3.4e38, 1e100])
    detector = amiss.LocalOutlierFactor(k).fit(X)
    assert np.isfinite(detector.negative_outlier_factor_).all()
    exact = cdist(X, X)
    assert_allclose(detector.kneighbors(X)[0], np.sort(exact)[:, :k], rtol=1e-12)
    np.fill_diagonal(exact, np.inf)
    distances, found = detector.kneighbors()
    assert_allclose(distances, np.sort(exact)[:, :k], rtol=1e-12)
    assert_allclose(np.take_along_axis(exact, found, axis=1), distances, rtol=1e-12)
    assert (np.diff(np.sort(found)) > 0).all()


def test_more_ties_than_a_log_holds():
    X = np.eye(60)[np.transpose(np.triu_indices(60, 1))].sum(axis=1)  # Every pair of 60 columns.
    distances, found = amiss.LocalOutlierFactor(2).fit(X).kneighbors(np.zeros((1, 60)))
    assert_allclose(distances, np.sqrt(2))
    assert found[0, 0] != found[0, 1]


def test_far_placeholders_beside_a_narrow_body(clusters):
    X = clusters(3000, 3) + np.array([1.7e9, 0, 0])
    X[::3, 1] = 1e15
    assert_matches_scikit_learn(X, X[:100] + 0.25)


def test_the_largest_float_gets_the_lowest_finite_score(clusters):
    X = clusters(200, 2)
    X[7] = np.finfo(float).max
    scores = amiss.LocalOutlierFactor().fit(X).negative_outlier_factor_
    assert np.isfinite(scores).all()
    assert scores.argmin() == 7


def test_a_few_copies_score_as_in_scikit_learn(clusters, random):
    X = random.permutation(np.repeat(clusters(500, 3), random.integers(1, 6, size=500), axis=0))
    assert_matches_scikit_learn(X, X[:100])


def test_far_values_come_top_beside_a_pile():
    X = np.concatenate([np.full(10, 0.1), np.linspace(0.1, 0.2, 30), [20, 40, 60, 80, 100]])[:, None]
    scores = amiss.LocalOutlierFactor(5).fit(X).negative_outlier_factor_
    assert set(scores.argsort()[:5]) == set(range(40, 45))
    assert scores[:40].min() > -2


def test_a_pile_does_not_make_its_neighbours_odd(random):
    X = random.uniform(-1, 1, size=(1000, 2))
    X[:100] = 0
    X[:50] *= -1  # -0.0 is the same value.
    assert amiss.LocalOutlierFactor().fit(X).negative_outlier_factor_.min() > -1.5


def test_rows_that_stray_from_a_dominant_pile_are_flagged():
    X = np.concatenate([np.zeros(200), [10, 20, 50, 80, 1e6]])[:, None]
    assert_array_equal(amiss.LocalOutlierFactor().fit_predict(X), [1] * 200 + [-1] * 5)


@pytest.mark.parametrize("settings", [{"metric": "cosine"}, {"p": 1}, {"metric_params": {"w": [1, 2, 3]}, "p": 2}])
def test_other_metrics_are_handed_over(settings, clusters):
    X = clusters(200, 3)
    ours, theirs = amiss.LocalOutlierFactor(**settings), neighbors.LocalOutlierFactor(**settings)
    assert_array_equal(ours.fit_predict(X), theirs.fit_predict(X))
    assert_array_equal(ours.negative_outlier_factor_, theirs.negative_outlier_factor_)
    assert_array_equal(ours.kneighbors(X[:5]), theirs.kneighbors(X[:5]))


@pytest.mark.parametrize("mode", ["connectivity", "distance"])
def test_the_neighbour_graph(mode, clusters):
    X = clusters(100, 2)
    ours, theirs = (
        library.LocalOutlierFactor().fit(X).kneighbors_graph(n_neighbors=3, mode=mode) for library in (amiss, neighbors)
    )
    assert type(ours) is type(theirs)
    assert_allclose(ours.toarray(), theirs.toarray())


def test_novelty_decides_which_methods_exist():
    methods = ["fit_predict", "predict", "decision_function", "score_samples"]
    assert [hasattr(amiss.LocalOutlierFactor(), name) for name in methods] == [True, False, False, False]
    assert [hasattr(amiss.LocalOutlierFactor(novelty=True), name) for name in methods] == [False, True, True, True]


def test_limits_of_the_settings(clusters):
    with pytest.warns(amiss.AmissWarning, match="greater than the total"):
        detector = amiss.LocalOutlierFactor().fit(clusters(10, 2))
    assert detector.n_neighbors_ == 9
    with pytest.raises(amiss.AmissError, match="from 1 to 9"):
        detector.kneighbors(n_neighbors=10)
    with pytest.raises(amiss.AmissError, match="NaN"):
        amiss.LocalOutlierFactor().fit(np.full((30, 2), np.nan))


@pytest.mark.parametrize("name", ["12_fault", "40_vowels"])
def test_real_data(name, shared):
    with np.load(shared / "data" / "adbench" / f"{name}.npz") as data:
        assert_matches_scikit_learn(data["X"][100:], data["X"][:100])


def test_rows_too_far_for_float32_are_exact_alone_and_among_near_ones():
    random = np.random.default_rng(0)
    X, new = random.normal(size=(700, 40)), random.normal(size=(90, 40))
    new[::3] += 1e7
    ours, _ = assert_matches_scikit_learn(X, new)
    assert_array_equal([ours.score_samples(row[None])[0] for row in new[:6]], ours.score_samples(new)[:6])


def test_wide_rows_at_equal_distances_are_all_ordinary():
    detector = amiss.LocalOutlierFactor().fit(np.eye(300))
    assert_allclose(detector.negative_outlier_factor_, -1)
    assert_allclose(detector.kneighbors()[0], 2**0.5)


@pytest.mark.parametrize("seed", range(10))
def test_ties_among_all_pairs_go_to_the_earlier_row_on_any_number_of_threads(seed):
    random = np.random.default_rng(seed)
    X = (random.random((random.integers(40, 400), 500)) < 0.02).astype(float)
    k, exact = random.integers(1, 32), cdist(X, X)
    np.fill_diagonal(exact, np.inf)
    for threads in 1, 4:
        distances, found = amiss.LocalOutlierFactor(k, n_jobs=threads).fit(X).kneighbors()
        assert_allclose(distances, np.sort(exact)[:, :k], rtol=1e-12)
        assert_array_equal(found, exact.argsort(kind="stable")[:, :k])

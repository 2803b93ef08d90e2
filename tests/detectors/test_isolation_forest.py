import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn.tree import export_text

import amiss
from amiss.detectors.forest import expected_depths


def with_blanks(X, random):
    return np.where(random.random(X.shape) < 0.1, np.nan, X)


CASES = {
    "plain": (lambda X, random: X, {}),
    "blanks": (with_blanks, {}),
    "ties and a constant": (lambda X, random: (X / 4).round() * [1, 1, 1, 0], {}),
    "bootstrap": (lambda X, random: X, {"bootstrap": True, "max_samples": 0.8}),
    "few columns": (lambda X, random: X, {"max_features": 0.5}),
    "few rows": (lambda X, random: X, {"max_samples": 8}),
}


@pytest.mark.parametrize("case", CASES)
def test_as_close_to_scikit_learn_as_its_own_seeds(case, clusters, random):
    change, settings = CASES[case]
    X = change(clusters(300, 4), random)
    new = np.vstack([X, with_blanks(X, random)])

    def scores(forest, seed, trees=100):
        return forest(n_estimators=trees, random_state=seed, **settings).fit(X).score_samples(new)

    theirs = np.array([scores(ensemble.IsolationForest, seed) for seed in range(5)])
    ours = np.array([scores(amiss.IsolationForest, seed) for seed in range(5)])
    between_seeds = np.abs(theirs[:, None] - theirs).sum() / (20 * len(new))
    assert np.abs(ours[:, None] - theirs).mean() < 1.2 * between_seeds
    # With our own noise averaged away, what is left is that of their five seeds: a third of it, if we have no bias.
    assert np.abs(scores(amiss.IsolationForest, 0, trees=3000) - theirs.mean(axis=0)).mean() < 0.5 * between_seeds


@pytest.mark.parametrize(
    ("shape", "settings", "swept"),
    [
        ((700, 4), {}, True),
        ((700, 6), {"max_features": 2}, True),
        ((20_000, 3), {"max_samples": 1.0}, False),
        ((300, 3000), {"n_estimators": 30}, False),
    ],
)
def test_scores_follow_from_the_exported_trees(shape, settings, swept, clusters, random):
    X = with_blanks(clusters(*shape), random).astype(np.float32)
    forest = amiss.IsolationForest(**{"n_estimators": 5, "random_state": 0} | settings).fit(X)
    assert (forest._forest.sweep is not None) == swept
    expected, lengths = expected_depths(forest.max_samples_), 0
    for tree, columns, rows in zip(forest, forest.estimators_features_, forest.estimators_samples_, strict=True):
        sizes = tree.tree_.n_node_samples
        assert len(set(rows)) == sizes[0] == forest.max_samples_
        leaves, counts = np.unique(tree.apply(X[rows][:, columns]), return_counts=True)
        assert_array_equal(counts, sizes[leaves])
        lengths += (tree.tree_.compute_node_depths() - 1 + expected[sizes])[tree.apply(X[:, columns])]
    assert_allclose(forest.score_samples(X), -(2 ** (-lengths / len(forest) / expected[-1])), atol=1e-6)
    assert "feature_" in export_text(forest[0])


def test_expected_depths():
    assert_allclose(expected_depths(5), [0, 0, 1, 1.2074, 1.8517, 2.3270], atol=1e-4)


@pytest.mark.parametrize("placeholder", [0.0, 1e15, -1e300, np.inf])
@pytest.mark.parametrize("share", [0.01, 0.6])
def test_a_narrow_body_is_resolved_beside_a_placeholder(placeholder, share, random):
    X = 1.7e9 + random.normal(size=(2000, 1))
    X[random.random(len(X)) < share] = placeholder
    centre, edge = amiss.IsolationForest(random_state=0).fit(X).score_samples([[1.7e9], [1.7e9 + 4]])
    assert edge < centre - 0.1


def test_two_narrow_bodies_far_apart_are_both_resolved(random):
    X = random.normal(size=(2000, 1)) + random.choice([0, 1e12], size=(2000, 1))
    scores = amiss.IsolationForest(random_state=0).fit(X).score_samples([[0], [4], [1e12], [1e12 + 4]])
    assert (scores[1::2] < scores[::2] - 0.1).all()


@pytest.mark.parametrize("unit", [1e-200, 1e-12, 1e30, 1e200])
def test_units_do_not_matter(unit, clusters):
    X = clusters(500, 3)
    scores = [amiss.IsolationForest(random_state=0).fit(rows).score_samples(rows) for rows in (X, X * unit)]
    assert_allclose(*scores, atol=2e-3)


def test_contamination_flags_its_share(clusters):
    assert (amiss.IsolationForest(contamination=0.1).fit_predict(clusters(1000, 3)) == -1).sum() == 100


def test_a_warm_start_ends_with_the_same_forest(clusters):
    X = clusters(400, 3)
    forest = amiss.IsolationForest(n_estimators=20, warm_start=True, random_state=1).fit(X)
    assert len(forest.estimators_) == 20
    forest.set_params(n_estimators=50).fit(X)
    assert len(forest.estimators_) == len(forest.estimators_samples_) == 50
    at_once = amiss.IsolationForest(n_estimators=50, random_state=1).fit(X)
    assert_array_equal(forest.score_samples(X), at_once.score_samples(X))
    with pytest.warns(amiss.AmissWarning, match="does not fit new trees"):
        forest.fit(X)
    with pytest.raises(amiss.AmissError, match="fewer than the 50 trees"):
        forest.set_params(n_estimators=10).fit(X)


@pytest.mark.parametrize("bootstrap", [False, True])
@pytest.mark.parametrize("heavy", [3, 1000])
def test_weights_are_chances_of_being_drawn(bootstrap, heavy, clusters):
    X, weights = clusters(300, 2), np.repeat([0, 1, heavy], [100, 180, 20])

    def shares(forest):
        fitted = forest(max_samples=40, bootstrap=bootstrap, random_state=0).fit(X, sample_weight=weights)
        return np.histogram(fitted.estimators_samples_, [0, 100, 280, 300])[0] / 4000

    assert shares(amiss.IsolationForest)[0] == 0
    assert_allclose(shares(amiss.IsolationForest), shares(ensemble.IsolationForest), atol=0.03)


def test_limits_of_the_settings(clusters):
    X = clusters(20, 2)
    with pytest.warns(amiss.AmissWarning, match="max_samples"):
        assert amiss.IsolationForest(max_samples=50).fit(X).max_samples_ == 20
    with pytest.raises(amiss.AmissError, match="max_features"):
        amiss.IsolationForest(max_features=3).fit(X)
    with pytest.raises(amiss.AmissError, match="negative"):
        amiss.IsolationForest().fit(X, sample_weight=np.arange(20) - 1)
    assert_array_equal(amiss.IsolationForest().fit(X[:1]).score_samples(X[:3]), -0.5)

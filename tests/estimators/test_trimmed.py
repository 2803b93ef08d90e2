import pickle

import numpy as np
import polars as pl
import pytest
import sklearn
from scipy import sparse
from sklearn.base import BaseEstimator, OutlierMixin, is_classifier, is_regressor
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_validate
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils import estimator_checks

from amiss import AmissError, AmissWarning, OutlierDetector, TrimmedEstimator


class Beyond(OutlierMixin, BaseEstimator):
    """Flags the rows whose first column is over a limit."""

    def __init__(self, limit=100):
        self.limit = limit

    def fit_predict(self, X, y=None):
        first = (X.toarray() if sparse.issparse(X) else np.asarray(X))[:, 0]
        return np.where(first > self.limit, -1, 1)


class Recorder(LinearRegression):
    def fit(self, X, y, sample_weight=None, tags=None):
        self.seen_ = (X, y, sample_weight, tags)
        return super().fit(X, y, sample_weight)


@pytest.fixture
def line():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 2))
    y = X @ [3, -1] + rng.normal(0, 0.1, 200)
    X[[7, 150], 0] = 500, 900
    return X, y


def test_rows_targets_and_weights_are_cut_alike(line, as_kind):
    X, y = line
    weights = np.arange(1.0, 201)
    trimmed = TrimmedEstimator(Recorder(), Beyond()).fit(as_kind(X), y, sample_weight=weights, tags=list(range(200)))
    kept = np.delete(np.arange(200), [7, 150])
    seen_X, seen_y, seen_weights, tags = trimmed.model_.seen_
    assert trimmed.dropped_.tolist() == [7, 150]
    assert type(seen_X) is type(as_kind(X))
    np.testing.assert_array_equal(np.asarray(seen_X), X[kept])
    np.testing.assert_array_equal([seen_y, seen_weights, tags], [y[kept], weights[kept], kept])


def test_every_test_row_is_predicted_and_scored(line):
    X, y = line
    trimmed = TrimmedEstimator(LinearRegression())
    predicted = cross_val_predict(trimmed, X, y, cv=2)
    assert np.abs(predicted[[7, 150]]).max() < 15
    assert np.delete(predicted - y, [7, 150]).std() < 0.15
    assert (cross_validate(trimmed, X, y, cv=2)["test_score"] > 0.7).all()


def test_a_far_value_is_held_to_the_kept_range_alone_as_in_a_batch(line, as_kind):
    X, y = line
    trimmed = TrimmedEstimator(LinearRegression()).fit(as_kind(X), y)
    end = trimmed.fences_["x0"][1]
    assert 1 < end / np.delete(X[:, 0], [7, 150]).max() < 1.5
    batch = np.array([[1e6, 0], [end, 0], [-1e6, 0], [1, 4], [0, 1e6]])
    given = as_kind(batch.copy())
    predicted = trimmed.predict(given)
    assert predicted[[0, 1, 3]] == pytest.approx([3 * end, 3 * end, -1], abs=0.1)
    assert (predicted[[2, 4]] > -100).all()
    assert [trimmed.predict(as_kind(row[None]))[0] for row in batch] == pytest.approx(predicted)
    np.testing.assert_array_equal(np.asarray(given), batch)


def test_a_column_whose_far_values_are_real_gets_no_fence(line):
    X, y = line
    y[[7, 150]] = X[[7, 150]] @ [3, -1]
    trimmed = TrimmedEstimator(LinearRegression(), Beyond()).fit(X, y)
    assert (trimmed.dropped_.tolist(), list(trimmed.fences_)) == ([7, 150], ["x1"])
    assert trimmed.predict([[2000, 0]]) == pytest.approx([6000], rel=0.01)


def test_rows_that_the_model_needs_are_kept():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 2)), rng.normal(size=600)
    X[:12, 0] += 80
    y[:12] += 30
    trimmed = TrimmedEstimator(DecisionTreeRegressor(max_depth=2)).fit(X, y)
    assert (trimmed.flagged_.tolist(), trimmed.dropped_.size) == (list(range(12)), 0)
    assert len(TrimmedEstimator(DecisionTreeRegressor(max_depth=2), OutlierDetector()).fit(X, y).dropped_) == 12


@pytest.mark.parametrize("detector", [None, Beyond()], ids=["default", "chosen"])
@pytest.mark.parametrize("levels", [("Ayr", "Ely", "Rye"), (10, 40, 25), (10, 40, 70)], ids=str)
def test_no_category_is_lost(line, as_frame, detector, levels):
    X, y = line
    table = as_frame({"size": X[:, 0], "town": [levels[2 if row == 7 else row % 2] for row in range(200)]})
    columns = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    trimmed = TrimmedEstimator(make_pipeline(columns, Ridge()), detector).fit(table, y)
    assert 7 in trimmed.flagged_
    assert 7 not in trimmed.dropped_
    assert len(trimmed.predict(table)) == 200


def test_a_model_that_fails_on_fewer_rows_gets_them_all(line):
    with pytest.warns(AmissWarning, match="no row was dropped.*n_neighbors"):
        assert TrimmedEstimator(KNeighborsRegressor(200), Beyond()).fit(*line).dropped_.size == 0


def test_clean_rows_are_all_kept():
    X = np.random.default_rng(1).normal(size=(500, 3))
    assert TrimmedEstimator(Ridge()).fit(X, X[:, 0]).dropped_.size == 0


def test_the_target_is_judged_only_when_asked():
    X = np.random.default_rng(2).normal(size=(300, 1))
    y = 2 * X[:, 0] + np.random.default_rng(3).normal(0, 0.3, 300)
    y[11] = 400
    assert 11 not in TrimmedEstimator(Ridge()).fit(X, y).dropped_
    assert 11 in TrimmedEstimator(Ridge(), judge_target=True).fit(X, y).dropped_


def test_a_pandas_index_is_no_position(line):
    pd = pytest.importorskip("pandas")
    X, y = line
    index = np.arange(200)[::-1] // 2
    trimmed = TrimmedEstimator(Recorder(), Beyond()).fit(pd.DataFrame(X, index=index), pd.Series(y, index=index))
    np.testing.assert_array_equal(trimmed.model_.seen_[1], np.delete(y, [7, 150]))
    assert trimmed.model_.seen_[0].index.tolist() == np.delete(index, [7, 150]).tolist()


@pytest.mark.parametrize("convert", [sparse.coo_array, np.ndarray.tolist])
def test_sparse_matrices_and_lists(line, convert):
    X, y = line
    trimmed = TrimmedEstimator(LinearRegression(), Beyond()).fit(convert(X), pl.Series(y))
    assert trimmed.model_.coef_ == pytest.approx([3, -1], abs=0.05)


@pytest.mark.parametrize("routing", [False, True])
def test_weights_reach_the_last_step_of_a_pipeline(line, routing):
    with sklearn.config_context(enable_metadata_routing=routing):
        scaler, last = StandardScaler(), Recorder()
        if routing:
            scaler.set_fit_request(sample_weight=False)
            last.set_fit_request(sample_weight=True)
        trimmed = TrimmedEstimator(make_pipeline(scaler, last), Beyond()).fit(*line, sample_weight=np.full(200, 2.0))
    assert trimmed.model_[-1].seen_[2].tolist() == [2.0] * 198


def rare_class(far):
    X = np.random.default_rng(4).normal(size=(200, 1))
    X[:far] = 1000
    return X, np.where(np.arange(200) < 10, "fraud", "honest")


def test_warns_when_a_rare_class_is_hit_hard():
    with pytest.warns(AmissWarning, match='removes 6 of the 10 training rows of class "fraud"'):
        trimmed = TrimmedEstimator(LogisticRegression(), Beyond()).fit(*rare_class(far=6))
    assert len(trimmed.dropped_) == 6
    assert len(TrimmedEstimator(LogisticRegression(), Beyond()).fit(*rare_class(far=1)).dropped_) == 1


def test_a_class_is_never_wiped_out():
    X, y = rare_class(far=10)
    with pytest.warns(AmissWarning, match="would remove all 10"):
        trimmed = TrimmedEstimator(LogisticRegression(), Beyond()).fit(X, y)
    assert trimmed.classes_.tolist() == ["fraud", "honest"]
    assert trimmed.predict_proba(X).shape == (200, 2)


def test_it_is_the_kind_of_estimator_that_it_wraps(line):
    assert is_regressor(TrimmedEstimator(Ridge()))
    assert is_classifier(TrimmedEstimator(make_pipeline(StandardScaler(), LogisticRegression())))
    assert not hasattr(TrimmedEstimator(Ridge()), "predict_proba")
    clusters = TrimmedEstimator(KMeans(2, random_state=0), Beyond()).fit(line[0])
    assert np.abs(clusters.model_.cluster_centers_).max() < 2


def test_grid_search_and_pickling(line):
    search = GridSearchCV(
        TrimmedEstimator(Ridge(), Beyond()),
        {"detector__limit": [1e9, 100], "model__alpha": [1e4, 0.1]},
        scoring="neg_median_absolute_error",
        cv=2,
    ).fit(*line)
    assert search.best_params_ == {"detector__limit": 100, "model__alpha": 0.1}
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict(line[0]), search.predict(line[0]))


class ZeroOrOne(Beyond):
    def fit_predict(self, X, y=None):
        return (super().fit_predict(X) < 0).astype(int)


@pytest.mark.parametrize(
    ("detector", "message"),
    [(ZeroOrOne(), "must give -1"), (Beyond(-100), "flags all 200 rows"), (Ridge(), "fit_predict"), ("iqr", "'iqr'")],
)
def test_unusable_detectors(line, detector, message):
    with pytest.raises(AmissError, match=message):
        TrimmedEstimator(Ridge(), detector).fit(*line)


@pytest.mark.filterwarnings("ignore::amiss.AmissWarning", "ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("model", [Ridge(), LogisticRegression()], ids=repr)
def test_scikit_learns_checks(model):
    known = {"check_sample_weight_equivalence_on_dense_data": "the detector counts rows, not weights"}
    results = estimator_checks.check_estimator(TrimmedEstimator(model), expected_failed_checks=known, on_fail=None)
    assert len(results) > 50
    assert {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"} == {}


def test_scikit_learns_check_of_column_names():
    pytest.importorskip("pandas")
    estimator_checks.check_dataframe_column_names_consistency("TrimmedEstimator", TrimmedEstimator(Ridge()))


@pytest.mark.parametrize(
    ("model", "detector", "y", "message"),
    [
        (Ridge, None, [1, 2, 3], "such as Ridge"),
        ("ridge", None, [1, 2, 3], "such as Ridge"),
        (Ridge(), Beyond, [1, 2, 3], r"pass Beyond\(\)"),
        (Ridge(), Beyond(), None, "requires y"),
    ],
)
def test_a_wrong_setting_is_named(model, detector, y, message):
    with pytest.raises(AmissError, match=message):
        TrimmedEstimator(model, detector).fit(np.eye(3), y)


def test_a_lazy_frame_is_trimmed():
    X = pl.LazyFrame({"a": [1.0, 2, 500, 3]})
    assert TrimmedEstimator(Ridge(), Beyond()).fit(X, [1, 2, 3, 4]).dropped_.tolist() == [2]

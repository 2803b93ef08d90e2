import pickle
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.ensemble import IsolationForest
from sklearn.exceptions import NotFittedError
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

from amiss import AmissError, AmissWarning, OutlierDetector


def correlated(rng, rows, columns=5):
    return rng.normal(size=(rows, 1)) + 0.5 * rng.normal(size=(rows, columns))


CLEAN = {
    "normal": lambda rng, n: rng.normal(size=(n, 5)),
    "one column": lambda rng, n: rng.normal(size=(n, 1)),
    "wide": lambda rng, n: rng.normal(size=(n, 40)),
    "uniform": lambda rng, n: rng.random((n, 3)),
    "skewed": lambda rng, n: np.exp(1.5 * correlated(rng, n)),
    "heavy tails": lambda rng, n: rng.standard_t(3, (n, 4)),
    "power law": lambda rng, n: rng.pareto(1.5, (n, 3)),
    "clusters": lambda rng, n: rng.normal(size=(n, 3)) + 20 * np.eye(3)[rng.choice(3, n, p=[0.6, 0.25, 0.15])],
    "counts": lambda rng, n: rng.poisson([0.05, 0.3, 1, 4, 30], (n, 5)),
    "ratings": lambda rng, n: np.clip(np.round(correlated(rng, n) + 3), 1, 5),
    "rare flags": lambda rng, n: rng.random((n, 4)) < [0.5, 0.1, 0.02, 0.005],
    "mostly zero": lambda rng, n: np.exp(correlated(rng, n)) * (rng.random((n, 5)) < 0.15),
    "blanks": lambda rng, n: np.where(rng.random((n, 5)) < 0.2, np.nan, correlated(rng, n)),
}


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    town = rng.integers(0, 6, 800)
    height = rng.normal(170, 9, 800).round()
    weight = (rng.normal(25, 2, 800) * (height / 100) ** 2).round(1)
    return pl.DataFrame(
        {
            "height": height,
            "weight": weight,
            "reported": (weight + rng.normal(size=800)).round(),
            "town": np.array(["Lyon", "Nice", "Bonn", "Kiel", "Pisa", "Bari"])[town],
            "country": np.array(["FR", "DE", "IT"])[town // 2],
            "rent": (np.array([9, 20, 40, 5, 3, 14])[town] * rng.lognormal(4, 0.05, 800)).round(),
            "diet": [None if draw < 0.2 else "plain" if draw < 0.7 else "vegan" for draw in rng.random(800)],
            "seen": np.datetime64("2022-01-01") + rng.integers(0, 700, 800),
            "smoker": rng.random(800) < 0.2,
        }
    )


def changed(frame, **cells):
    return frame.head(1).with_columns(**{name: pl.lit(value) for name, value in cells.items()})


# The checks want both labels on clean blobs, which the default rightly does not give.
@parametrize_with_checks([OutlierDetector(threshold=0.55)])
@pytest.mark.filterwarnings("ignore::amiss.AmissWarning")
def test_estimator_checks(estimator, check):
    check(estimator)


def test_column_names_are_checked():
    check_dataframe_column_names_consistency("OutlierDetector", OutlierDetector())


@pytest.mark.parametrize("shape", CLEAN)
@pytest.mark.parametrize(("rows", "tables", "most"), [(100, 5, 0.01), (1000, 2, 0.005), (10_000, 1, 0.0005)])
def test_clean_data_is_left_alone(shape, rows, tables, most):
    shares = []
    for seed in range(tables):
        X = CLEAN[shape](np.random.default_rng(seed), 2 * rows)
        shares.append(np.mean(OutlierDetector().fit(X[:rows]).predict(X) == -1))
    assert np.mean(shares) <= most


@pytest.mark.parametrize("count", [1, 10, 40])
@pytest.mark.parametrize("fault", ["far cell", "far cluster", "against the trend", "between clusters"])
def test_planted_faults_are_flagged_in_the_training_rows(fault, count):
    rng = np.random.default_rng(count)
    X = rng.normal(size=(1000, 4))
    if fault == "far cell":
        X[np.arange(count), rng.integers(0, 4, count)] = rng.choice([-1, 1], count) * rng.uniform(9, 30, count)
    elif fault == "far cluster":
        X[:count] = 7 + 0.1 * X[:count]
    elif fault == "against the trend":
        X[:, 1] = X[:, 0] + 0.1 * X[:, 1]
        X[:count, :2] = rng.uniform(1, 2, (count, 1)) * [1, -1]
    else:
        X += 30 * np.array([[0, 0, 0, 0], [1, 0, 1, 0], [0, 1, 1, 0], [1, 1, 0, 1]])[rng.integers(0, 4, 1000)]
        X[:count] = rng.uniform(10, 20, (count, 4))
    flagged = OutlierDetector().fit_predict(X) == -1
    assert flagged[:count].mean() >= 0.9
    assert flagged[count:].sum() <= 1


@pytest.mark.parametrize(
    ("cells", "column", "reason"),
    [
        ({"height": 1700.0}, "height", "relation"),
        ({"reported": 25.0}, "reported", "relation"),
        ({"country": "FR"}, "country", "mapping"),
        ({"rent": 2000.0}, "rent", "group"),
        ({"seen": date(1970, 1, 1)}, "seen", "extreme"),
    ],
)
def test_explain_names_the_cell_and_what_it_should_be(people, cells, column, reason):
    [explanation] = OutlierDetector().fit(people).explain(changed(people, **cells))
    [cell] = explanation.cells
    assert explanation.outlier
    assert (cell.column, cell.value, cell.reason) == (column, cells[column], reason)
    if column == "seen":
        assert people["seen"].min() < cell.expected < people["seen"].max()
    elif column == "country":
        assert cell.expected == people["country"][0]
    else:
        assert cell.expected == pytest.approx(people[column][0], rel=0.12)


def test_explain_covers_every_row_and_agrees_with_the_scores(people):
    detector = OutlierDetector(threshold=0.6).fit(people)
    explanations = detector.explain(people)
    assert [one.row for one in explanations] == list(range(800))
    assert [one.score for one in explanations] == detector.score_samples(people).tolist()
    assert [one.outlier for one in explanations] == (detector.predict(people) == -1).tolist()
    assert all(one.cells for one in explanations if one.outlier)


def test_a_row_scores_the_same_alone_and_in_any_batch(people):
    people = people.with_columns(pl.col("weight").replace(people["weight"][3], None))
    detector = OutlierDetector().fit(people)
    together = detector.score_samples(people)
    assert [detector.score_samples(people[row])[0] for row in range(12)] == together[:12].tolist()
    assert detector.score_samples(pl.concat([people.reverse()] * 12))[-800:].tolist() == together[::-1].tolist()


def test_a_wide_table_keeps_every_test():
    rng = np.random.default_rng(0)
    X = np.exp(0.5 * rng.normal(size=(1500, 3))[:, np.arange(240) % 3] + 0.1 * rng.normal(size=(1500, 240)))
    X[:, 239] = X[:, 237] + X[:, 238]
    detector, batch = OutlierDetector().fit(X[:1200]), X[1200:]
    batch[0, 5], batch[1, 239], batch[2, 130], batch[3:30, ::7] = batch[0, 5] / 4, batch[1, 239] + 1, 1e4, np.nan
    scores = detector.score_samples(batch)
    assert np.flatnonzero(scores < -1).tolist() == [0, 1, 2]
    assert [one.cells[0].column for one in detector.explain(batch[[0, 2]])] == ["x5", "x130"]
    assert np.median(scores[3:30]) == pytest.approx(np.median(scores), abs=0.05)
    assert [detector.score_samples(row[None])[0] for row in batch[:6]] == scores[:6].tolist()


def test_a_mix_of_many_wide_clusters_is_isolated():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 150)) + 5 * rng.normal(size=(40, 150))[np.arange(1200) % 40]
    assert (OutlierDetector().fit(X).predict(rng.permuted(X, axis=0)[:20]) == -1).all()


def test_blanks_new_levels_and_later_dates_are_no_outliers(people):
    detector = OutlierDetector().fit(people)
    blank = pl.DataFrame({name: [None] for name in people.columns})
    usual = detector.score_samples(people.head(1))[0]
    assert detector.score_samples(changed(people, diet="paleo"))[0] < usual
    for row in (
        changed(people, diet="paleo"),
        changed(people, diet=None),
        changed(people, seen=date(2027, 1, 1)),
        blank,
    ):
        assert detector.predict(row).tolist() == [1]
    assert detector.score_samples(blank)[0] < np.quantile(detector.score_samples(people), 0.9)


@pytest.mark.parametrize("later", [5000.0, "new", date(2020, 1, 1)])
def test_a_column_that_was_blank_accepts_any_value(people, later):
    people = people.with_columns(extra=pl.lit(None, pl.Float64))
    detector = OutlierDetector().fit(people)
    assert detector.score_samples(changed(people, extra=later)) == pytest.approx(
        detector.score_samples(people.head(1)), abs=0.02
    )


@pytest.mark.parametrize("seed", range(5))
def test_the_ends_of_a_trend_are_not_isolated(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(400, 1)) + 0.05 * rng.normal(size=(400, 2))
    assert set(OutlierDetector().fit_predict(X)) == {1}


@pytest.mark.parametrize("rows", [300, 2000])
def test_the_empty_corner_of_three_clusters_is_isolated(rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 2)) + np.array([[0, 0], [10, 0], [0, 10]])[rng.integers(0, 3, rows)]
    X[0] = 10
    assert np.flatnonzero(OutlierDetector().fit_predict(X) == -1).tolist() == [0]


def test_every_kind_of_frame_gives_the_same_scores(people):
    scores = OutlierDetector().fit(people).score_samples(people)
    pandas = pd.DataFrame(people.to_dict(as_series=False)).astype({"town": "category", "height": "Int64"})
    text = people.with_columns(pl.col("height", "weight", "seen").cast(pl.String))
    for frame in (pandas, text, people.to_arrow(), people.lazy()):
        assert OutlierDetector().fit(frame).score_samples(frame).tolist() == scores.tolist()


def test_an_array_scores_as_its_frame_does():
    X = np.random.default_rng(0).lognormal(size=(300, 3)).astype(np.float32)
    frame = pl.DataFrame(X)
    assert (
        OutlierDetector().fit(X).score_samples(X).tolist() == OutlierDetector().fit(frame).score_samples(frame).tolist()
    )


@pytest.mark.parametrize(("factor", "offset"), [(1e-200, 0), (1e200, 0), (1, 1.7e9), (1000, 1.7e15)])
def test_any_scale_is_resolved(factor, offset):
    X = np.random.default_rng(0).normal(size=(500, 2))
    X[7, 0] = 12
    moved = X * [factor, 1] + [offset, 0]
    detector = OutlierDetector().fit(moved)
    assert np.flatnonzero(detector.predict(moved) == -1).tolist() == [7]
    assert np.corrcoef(detector.score_samples(moved), OutlierDetector().fit(X).score_samples(X))[0, 1] > 0.98


def test_one_absurd_value_hides_no_other():
    X = np.random.default_rng(0).random((2000, 2))
    X[:4, 0] = [1e15, 10, np.inf, -1.7e308]
    scores = OutlierDetector().fit(X).score_samples(X)
    assert np.isfinite(scores).all()
    assert np.flatnonzero(scores < -1).tolist() == [0, 1, 2, 3]


def test_equal_rows_get_equal_verdicts():
    X = np.array([[1.0]] * 37 + [[-1.0]] * 13)
    assert len(set(OutlierDetector().fit(X).score_samples(X))) <= 2
    assert set(OutlierDetector().fit_predict(X)) == {1}


def test_far_values_outrank_duplicates():
    X = np.concatenate([[0.1] * 10, np.linspace(0.1, 0.2, 30), np.linspace(5, 100, 5)])[:, None]
    assert set(np.argsort(OutlierDetector().fit(X).score_samples(X))[:5]) == set(range(40, 45))


def test_a_strange_pair_of_ordinary_values():
    X = [[n, n] for n in range(1, 101)]
    assert set(OutlierDetector().fit_predict(X)) == {1}
    assert np.flatnonzero(OutlierDetector().fit_predict([*X, [10, 90]]) == -1).tolist() == [100]


@pytest.mark.parametrize("seed", range(40))
def test_odd_tables_get_finite_scores_and_explanations(odd_table, seed):
    frame = odd_table(seed)
    detector = OutlierDetector().fit(frame)
    assert np.isfinite(detector.score_samples(frame)).all()
    assert len([str(one) for one in detector.explain(frame)]) == frame.height


def test_times_and_durations():
    start = datetime(2024, 1, 1, 9)
    frame = pl.DataFrame({"at": [start + timedelta(minutes=n) for n in range(100)]})
    frame = frame.with_columns(clock=pl.col("at").dt.time(), took=pl.duration(seconds=pl.int_range(100) * 37 % 100))
    detector = OutlierDetector().fit(frame)
    assert set(detector.predict(frame)) == {1}
    [cell] = detector.explain(changed(frame, took=timedelta(days=1)))[0].cells
    assert (cell.column, cell.value) == ("took", 86_400)


def test_pickling_and_seeds(people):
    detector = OutlierDetector().fit(people)
    scores = detector.score_samples(people).tolist()
    assert pickle.loads(pickle.dumps(detector)).score_samples(people).tolist() == scores
    assert OutlierDetector().fit(people).score_samples(people).tolist() == scores
    assert OutlierDetector(random_state=1).fit(people).score_samples(people).tolist() != scores


@pytest.mark.parametrize(
    ("settings", "X", "words"),
    [
        ({"threshold": 0}, [[1]], "threshold must be"),
        ({"threshold": "auto"}, [[1]], "threshold must be"),
        ({"random_state": "x"}, [[1]], "random_state must be"),
        ({}, np.arange(5.0), "Reshape your data"),
        ({}, pl.DataFrame({"a": []}), "0 rows"),
        ({}, sparse.eye(3), "toarray"),
        ({}, "clinic.csv", "amiss.read"),
        ({}, pl.DataFrame({"a": [[1], [2]]}), "no column of X"),
    ],
)
def test_bad_input_is_refused(settings, X, words):
    with pytest.raises(AmissError, match=words):
        OutlierDetector(**settings).fit(X)


def test_bad_batches_are_refused(people):
    with pytest.raises(NotFittedError):
        OutlierDetector().explain(people)
    detector = OutlierDetector().fit(people)
    with pytest.raises(AmissError, match="rent"):
        detector.predict(people.drop("rent"))
    with pytest.raises(AmissError, match="'seen' held dates in fit, and now holds numbers"):
        detector.predict(changed(people, seen=3))


def test_a_skipped_column_is_announced(people):
    with pytest.warns(AmissWarning, match="skipped 'tags'"):
        OutlierDetector().fit(people.with_columns(tags=pl.lit([1, 2])))


def test_ranks_real_anomalies_above_an_isolation_forest(shared):
    leads = []
    for path in sorted((shared / "data" / "adbench").glob("*.npz")):
        with np.load(path) as data:
            rows = np.random.default_rng(0).permutation(len(data["y"]))[:6000]
            X, y = data["X"][rows].astype(float), data["y"][rows]
        ours, forest = (
            -model.fit(X).score_samples(X) for model in (OutlierDetector(), IsolationForest(random_state=0))
        )
        leads.append([metric(y, ours) - metric(y, forest) for metric in (roc_auc_score, average_precision_score)])
    assert (np.mean(leads, axis=0) > [0.025, 0]).all()


@pytest.mark.parametrize(
    ("usual", "other"), [(5.0, 6.0), (0, 1e-3), (1000, 999), (1e-9, 2e-9), ("a", "b"), (True, False)]
)
@pytest.mark.parametrize("company", [0, 2])
def test_a_value_that_never_varied_is_expected_not_to(usual, other, company):
    noise = {f"n{place}": np.random.default_rng(place).normal(size=100) for place in range(company)}
    detector = OutlierDetector().fit(pl.DataFrame({"x": [usual] * 100, **noise}))
    batch = pl.DataFrame({"x": [usual, other, None], **{name: [0.0] * 3 for name in noise}}, strict=False)
    assert detector.predict(batch).tolist() == [1, -1, 1]
    assert detector.explain(batch)[1].cells[0].column == "x"


def test_a_first_exception_is_no_outlier_where_they_are_usual():
    words = np.eye(100, 150)
    assert (OutlierDetector().fit(words).predict(np.eye(150)[100:]) == 1).all()


def test_a_batch_that_is_shared_among_threads_scores_as_its_parts():
    X = np.random.default_rng(0).normal(size=(21_000, 3))
    detector = OutlierDetector().fit(X[:500])
    np.testing.assert_array_equal(detector.score_samples(X)[-700:], detector.score_samples(X[-700:]))

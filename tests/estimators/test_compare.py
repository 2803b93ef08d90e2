import dataclasses
import pickle
from datetime import date, timedelta
from functools import partial

import numpy as np
import polars as pl
import pytest
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor
from sklearn.linear_model import HuberRegressor, LinearRegression, Ridge
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

import amiss
from amiss import AmissError, compare, rules
from amiss.cli import main

ROWS = 400


def clean(seed=0, rows=ROWS):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(50, 10, (2, rows))
    return {"a": a, "b": b, "y": 2 * a + b + rng.normal(0, 5, rows)}


def coded(seed=0):
    columns = clean(seed)
    columns["a"][::12] = -999
    return columns


@pytest.fixture(scope="module")
def result():
    return compare(pl.DataFrame(coded()), "y")


def test_a_placeholder_is_worth_blanking(result):
    assert result.recommended == "blank"
    blank = result["blank"]
    assert blank.low < blank.difference < blank.high < 0
    assert blank.difference == pytest.approx(blank.score - result["keep"].score)
    assert (blank.score, blank.total) == (pytest.approx(25 + 400 / 12, rel=0.3), pytest.approx(1, abs=0.01))
    assert len(blank.fold_scores) == 15


def test_one_wild_cell_is_worth_treating_though_it_swamps_its_fold():
    columns = clean()
    columns["a"][3] *= 1000
    result = compare(pl.DataFrame(columns), "y", cv=6)
    assert result.recommended == "blank"
    assert "a few wild test rows" in result.notes[0]
    assert max(map(len, str(result).splitlines())) <= 80


def test_the_text_and_the_frame(result):
    text = str(result)
    assert "Recommended: blank" in text
    assert 'amiss.Cleaner(extremes="blank")' in text
    assert max(map(len, text.splitlines())) <= 80
    frame = result.to_frame()
    assert frame["treatment"].to_list() == [
        "keep", "blank", "cap", "textbook cap", "drop", "log", "cap + log", "cap target", "log target", "robust",
    ]  # fmt: skip
    assert frame.filter("recommended")["treatment"].to_list() == ["blank"]
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.rows = 0


@pytest.mark.parametrize("seed", range(3))
def test_no_treatment_helps_clean_data(seed):
    result = compare(pl.DataFrame(clean(seed)), "y", cv=3)
    assert result.recommended == "keep"
    assert "No treatment helps" in str(result)
    assert result["log"].verdict == "nothing to treat"


def test_keep_is_plain_cross_validation(as_kind):
    array, folds = np.column_stack(list(coded().values())), KFold(2)
    result = compare(as_kind(array), "x2", model=Ridge(), cv=folds, scoring="r2")
    assert result["keep"].fold_scores == pytest.approx(cross_val_score(Ridge(), array[:, :2], array[:, 2], cv=folds))
    assert not result.lower_is_better
    assert result["blank"].difference > 0.3


def test_a_better_score_does_not_excuse_a_biased_total():
    rng = np.random.default_rng(0)
    claims = np.where(rng.random(2000) < 0.1, rng.lognormal(7, 1, 2000), 0)
    table = pl.DataFrame({"age": rng.normal(40, 10, 2000), "claimed": claims > 0, "cost": claims})
    result = compare(table, "cost", scoring="mean_absolute_error", exclude="claimed", cv=4)
    assert result.features == ("age",)
    assert result["robust"].high < 0
    assert (result["robust"].total, result["robust"].verdict) == (pytest.approx(0, abs=0.01), "biases the total")
    assert result.recommended == "keep"


def test_a_log_scale_is_recommended_where_the_relation_is_logarithmic():
    rng = np.random.default_rng(0)
    income = rng.lognormal(10, 1, 1500)
    assert (
        compare(pl.DataFrame({"income": income, "y": np.log(income) + rng.normal(0, 0.2, 1500)}), "y").recommended
        == "log"
    )


def test_capping_honest_values_at_the_iqr_fences_hurts():
    x = np.random.default_rng(0).gamma(2, size=3000)
    result = compare(pl.DataFrame({"x": x, "y": 100 + x + clean(rows=3000)["a"] / 100}), "y", rule="iqr")
    assert (result["cap"].verdict, result.recommended) == ("hurts", "keep")


def test_every_treatment_is_scored_on_the_same_real_targets():
    columns, seen = coded(), []
    columns["y"][5] = 1e5

    def scorer(model, X, y):
        seen.append(y.tolist())
        return -np.abs(model.predict(X) - y).mean()

    result = compare(pl.DataFrame(columns), "y", scoring=scorer, cv=KFold(2))
    assert "y has 1 suspect value, such as 100000" in result.notes[0]
    assert len(seen) >= 12
    assert all(targets in (columns["y"][:200].tolist(), columns["y"][200:].tolist()) for targets in seen)


def test_nothing_is_learned_from_test_rows():
    def fitted(columns):
        predictions = []

        def scorer(model, X, y):
            predictions.append(model.predict(X[:50]))
            return 0.0

        splits = [(np.arange(200), np.arange(200, 400)), (np.arange(100, 200), np.arange(200, 400))]
        compare(pl.DataFrame(columns), "y", scoring=scorer, cv=splits, rule="iqr")
        return predictions

    altered = coded()
    altered["a"][250:], altered["b"][250:], altered["y"][250:] = 9999, altered["b"][250:] ** 4, altered["y"][250:] * 3
    np.testing.assert_array_equal(fitted(coded()), fitted(altered))


def test_rows_without_a_usable_target_are_left_out_and_counted(as_frame):
    columns = clean()
    columns["y"] = [None] * 3 + ["?"] * 4 + ["-999"] * 20 + [f"{value:.1f}" for value in columns["y"][27:]]
    result = compare(
        as_frame(columns), "y", cv=[(np.arange(200), np.arange(200, 400)), (np.arange(200, 400), np.arange(200))]
    )
    assert (result.rows, result.left_out) == (373, 27)
    assert "leaves out 27 rows" in result.notes[0]
    assert "-999" in result.notes[0]
    assert result["keep"].score < 35


def test_classes_are_scored_by_log_loss():
    columns = coded()
    columns["y"] = np.where(columns["y"] > 165, "ill", "well")
    columns["y"][1] = "odd"
    result = compare(pl.DataFrame(columns), "y")
    assert (result.metric, result.model, result.recommended) == ("log loss", "logistic regression", "blank")
    assert result.total_of == 'count of class "ill"'
    assert result["blank"].total == pytest.approx(1, abs=0.03)
    assert any("robust loss was not tried" in note for note in result.notes)


def test_the_scoring_or_the_task_can_make_numbers_classes():
    columns = clean()
    columns["y"] = np.digitize(columns["y"], [140, 160])
    table = pl.DataFrame(columns)
    assert compare(table, "y", cv=2).metric == "mean squared error"
    assert compare(table, "y", cv=2, task="classification").metric == "log loss"
    assert compare(table, "y", cv=2, scoring="accuracy")["keep"].score > 0.75


def raw():
    columns = coded()
    columns["b"] = [None, "?", *map(str, columns["b"][2:])]
    return columns | {
        "town": ["Ayr", "Ely", "Rye", "Wick"] * 100,
        "day": [str(date(2020, 1, 1) + timedelta(3 * (row // 2))) for row in range(ROWS)],
        "name": [f"person-{row}" for row in range(ROWS)],
    }


def test_a_bare_model_gets_encoded_columns(as_frame):
    result = compare(as_frame(raw()), "y", model=LinearRegression(), cv=2)
    assert result["blank"].score < result["keep"].score / 3
    assert any("text was encoded" in note for note in result.notes)


def test_a_pipeline_gets_the_callers_own_frame(as_frame):
    columns = make_column_transformer((OneHotEncoder(), ["town"]), (StandardScaler(), ["a"]))
    result = compare(as_frame(raw()), "y", model=make_pipeline(columns, Ridge()), cv=2)
    assert (len(result.trials), result.notes) == (10, ())
    assert result["blank"].score < result["keep"].score / 2


def test_an_unseeded_model_differs_by_treatment_alone():
    result = compare(pl.DataFrame(clean()), "y", model=ExtraTreesRegressor(3), cv=2)
    assert result["blank"].fold_scores == result["cap"].fold_scores == result["keep"].fold_scores
    assert result.notes == ("a robust loss was not tried: none is known for ExtraTreesRegressor",)


class Spy(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.rows_ = set(X["row"].cast(int))
        return self

    def predict(self, X):
        return np.full(len(X), 150.0)


def folds_of(**settings):
    """The training and test rows of each fold, in a table of 100 rows."""
    found = []

    def scorer(model, X, y):
        if isinstance(model, Spy):
            found.append((frozenset(model.rows_), frozenset(X["row"].cast(int))))
        return 0.0

    table = pl.DataFrame({"row": np.arange(100), "shop": np.arange(100) % 7, "y": clean(rows=100)["y"]})
    table = table.with_columns(day=pl.lit(date(2024, 1, 1)) - pl.duration(days=pl.col("row") // 6))
    result = compare(table, "y", model=Spy(), scoring=scorer, **settings)
    return set(found[: len(result["keep"].fold_scores)]), result


@pytest.mark.parametrize("groups", ["shop", [f"shop {row % 7}" for row in range(100)]], ids=["name", "values"])
def test_a_group_stays_on_one_side(groups):
    folds, result = folds_of(groups=groups, cv=3)
    assert len(folds) == 3
    assert all(not {row % 7 for row in train} & {row % 7 for row in test} for train, test in folds)
    assert ("shop" in result.features) == (groups != "shop")


def test_time_runs_forward_and_a_day_stays_whole():
    folds, result = folds_of(time="day")
    assert len(folds) == 5
    assert all(min(train) // 6 > max(test) // 6 for train, test in folds)
    assert "forward in time" in str(result)
    folds, _ = folds_of(time="day", cv=TimeSeriesSplit(2))
    assert all(min(train) // 6 >= max(test) // 6 for train, test in folds)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"target": "twon"}, "did you mean 'town'"),
        ({"target": "name"}, "too many to be classes"),
        ({"target": "town", "model": Ridge()}, "does not hold numbers"),
        ({"target": "town", "model": LinearSVC()}, "needs a model with predict_proba"),
        ({"model": Ridge}, "must be a scikit-learn regressor or classifier"),
        ({"model": "tree"}, "did you mean 'trees'"),
        ({"model": Ridge(alpha=-1)}, "fails on the untreated rows: The 'alpha' parameter"),
        ({"scoring": "r3"}, "no scoring 'r3'"),
        ({"cv": 1}, "cannot be split"),
        ({"cv": 5, "groups": "town"}, "cannot be split"),
        ({"groups": [1, 2]}, "one value for each of the 400 rows"),
        ({"time": "town"}, "dates or numbers"),
        ({"exclude": ["a", "b", "town", "day", "name"]}, "no column is left"),
        ({"task": "ranking"}, "no task 'ranking'"),
    ],
)
def test_bad_requests(settings, message):
    with pytest.raises(AmissError, match=message):
        compare(pl.DataFrame(raw()), **{"target": "y"} | settings)


@pytest.mark.parametrize(("y", "message"), [([1.5] * 30, "nothing to predict"), ([1.5, None] * 15, "there are 15")])
def test_unusable_targets(y, message):
    with pytest.raises(AmissError, match=message):
        compare(pl.DataFrame({"x": range(30), "y": y}), "y")


def test_the_command(tmp_path, capsys):
    path = tmp_path / "visits.csv"
    pl.DataFrame(raw()).rename({"y": "y\x1b[2J"}).write_csv(path, separator=";")
    with pytest.raises(SystemExit, match="0"):
        main(["compare", str(path), "--target", "y\x1b[2J", "--time", "day", "--exclude", "name", "--folds", "3"])
    out = capsys.readouterr().out
    assert out.startswith("visits.csv: predicting y")
    assert "from 3 columns in 400 rows" in out
    assert "\x1b" not in out
    with pytest.raises(SystemExit, match="2"):
        main(["compare", str(path), "--target", "towns"])
    assert capsys.readouterr().err == "amiss: no column 'towns'; did you mean 'town'?\n"


def test_absolute_loss_is_not_recommended_for_predicting_no_claims(shared):
    path = shared / "data/tables/dataCar.csv"
    result = compare(path, "claimcst0", scoring="neg_mean_absolute_error", exclude=["clm", "numclaims"], cv=2)
    assert result["robust"].score < 0.6 * result["keep"].score
    assert result["robust"].total < 0.01
    assert result.recommended == "keep"


@pytest.mark.parametrize("scoring", [None, "r2", "root_mean_squared_error", "mean_absolute_error"])
@pytest.mark.parametrize("cv", [2, KFold(3, shuffle=True, random_state=1)])
def test_a_large_gain_shows_in_few_folds(cv, scoring):
    assert compare(pl.DataFrame(coded(1)), "y", model=Ridge(), cv=cv, scoring=scoring).recommended == "blank"


def test_numbers_name_the_columns_of_an_array():
    array = np.column_stack([*coded().values(), np.arange(ROWS) % 10, np.ones(ROWS)])
    result = compare(array, np.int64(2), groups=3, exclude=4, cv=2)
    assert (result.target, result.features, result.folds) == ("x2", ("x0", "x1"), "2 folds of whole groups")


def test_a_metric_in_place_of_a_scorer_is_named():
    with pytest.raises(AmissError, match="mean_absolute_error is a metric, not a scorer"):
        compare(pl.DataFrame(clean()), "y", scoring=mean_absolute_error)


def test_a_rule_with_settings_is_not_spelled_out():
    cap = compare(pl.DataFrame(clean()), "y", cv=2, rule=partial(rules.iqr, k=3))["cap"]
    assert cap.recipe == 'make_pipeline(amiss.Cleaner(extremes="cap", rule=rule), model)'
    assert "values past the rule's fences" in cap.meaning


def skewed(rows=ROWS):
    rng = np.random.default_rng(0)
    income, age = rng.lognormal(10, 1.2, rows), rng.normal(40, 9, rows)
    y = np.exp(np.log(income) / 2 + rng.normal(0, 0.1, rows))
    age[::20], y[7] = -999, 3e4
    return {"income": income, "age": age, "y": y}


@pytest.mark.parametrize(
    "model",
    [
        Ridge(),
        make_pipeline(StandardScaler(), Ridge()),
        make_pipeline(GradientBoostingRegressor(n_estimators=3, random_state=0)),
    ],
    ids=["bare", "pipeline", "boosted"],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_each_recipe_builds_the_pipeline_that_was_scored(model):
    table, folds = pl.DataFrame(skewed()), KFold(2)
    X, y = table.drop("y"), table["y"].to_numpy()
    used = (clone, make_pipeline, HuberRegressor, StandardScaler, TransformedTargetRegressor)
    names = {"amiss": amiss, "np": np, "model": model} | {one.__name__: one for one in used}
    result = compare(table, "y", model=model, cv=folds)
    assert len(result.trials) == 10
    for trial in result.trials:
        errors = -cross_val_score(eval(trial.recipe, names), X, y, cv=folds, scoring="neg_mean_squared_error")
        assert errors == pytest.approx(trial.fold_scores), trial.treatment


def test_the_recommended_pipeline_takes_the_raw_table(as_frame):
    columns = raw()
    result = compare(as_frame(columns), "y", cv=2)
    X = as_frame({name: columns[name] for name in result.features})
    fitted = pickle.loads(pickle.dumps(result.pipeline.fit(X, columns["y"])))
    assert fitted.score(X, columns["y"]) > 0.85 > result["keep"].pipeline.fit(X, columns["y"]).score(X, columns["y"])
    assert not hasattr(result.pipeline[0], "fences_")


def test_a_large_loss_is_called_one_though_one_fold_holds_it():
    x = np.random.default_rng(0).normal(50, 10, ROWS)
    x[0] = 150
    result = compare(pl.DataFrame({"x": x, "y": x + clean(1)["a"] / 10}), "y", cv=5)["textbook cap"]
    assert (result.low < 0, result.difference > 5, result.verdict) == (True, True, "hurts")

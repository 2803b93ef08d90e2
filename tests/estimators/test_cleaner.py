import pickle
from datetime import date, datetime, timedelta
from functools import partial

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import amiss
from amiss import AmissError, Cleaner
from amiss.cells import Cells
from amiss.plans import Entry

ROWS = 400
SETTINGS = [{}, {"fill": None}, {"extremes": "cap"}, {"extremes": "blank"}, {"extremes": "cap", "rule": "iqr"}]


def normal(seed=0, rows=ROWS):
    return np.random.default_rng(seed).normal(100, 10, rows).round(2)


def dirty(seed=0):
    """Two columns: the first has -999 in every tenth row, and the second one wild value."""
    X = np.column_stack([normal(seed), normal(seed + 100)])
    X[::10, 0], X[3, 1] = -999, 51_234.5
    return X


def mixed(seed=0):
    rng = np.random.default_rng(seed)
    return {
        "level": dirty(seed)[:, 0],
        "size": dirty(seed)[:, 1],
        "typed": ["?" if row % 25 == 1 else str(value) for row, value in enumerate(normal(seed + 1))],
        "town": rng.choice(["Ayr", "Ely", "Rye", "unknown", None], ROWS, p=[0.5, 0.2, 0.2, 0.05, 0.05]).tolist(),
        "day": [date(2020, 1, 1) + timedelta(int(day)) for day in rng.integers(0, 900, ROWS)],
    }


def cells(table):
    """Any table as plain rows, with None for whatever is missing."""
    return [[None if cell != cell else cell for cell in row] for row in amiss.engines.to_polars(table).rows()]


def blanking(**values):
    entries = (Entry(column=name, cells=(Cells(name, (value,)),), action="blank") for name, value in values.items())
    return amiss.Plan(entries=tuple(entries))


def test_a_placeholder_becomes_the_median_with_an_indicator(as_kind):
    X = dirty()
    cleaner = Cleaner()
    out = cleaner.fit_transform(as_kind(X))
    false = X[:, 0] == -999
    assert type(out) is type(as_kind(X))
    assert cleaner.get_feature_names_out().tolist() == ["x0", "x1", "x0_was_-999"]
    expected = [np.where(false, np.median(X[~false, 0]), X[:, 0]), X[:, 1], false]
    np.testing.assert_array_equal(np.asarray(out, dtype=float).T, expected)


@pytest.mark.parametrize(("fill", "value"), [(None, np.nan), (0, 0), (-1.5, -1.5)])
def test_other_fills(fill, value):
    np.testing.assert_array_equal(Cleaner(fill=fill).fit_transform(dirty())[::10, 0], value)


@pytest.mark.parametrize("fill", ["median", None])
def test_blanks_and_placeholders_stay_distinguishable(as_frame, fill):
    counts = np.random.default_rng(0).poisson(20, ROWS).tolist()
    counts[:30] = [None] * 15 + [-999_999] * 15
    out = cells(Cleaner(fill=fill).fit_transform(as_frame({"count": counts})))
    assert out[:15] == [[None, 0]] * 15
    assert out[15:30] == [[fill and np.median(counts[30:]), 1]] * 15


def test_each_code_has_its_own_indicator():
    hours = np.random.default_rng(0).integers(1, 13, 1000)
    hours[:60] = np.repeat([98, 99], 30)
    out = Cleaner().fit_transform(pl.DataFrame({"hours": hours}))
    assert out.columns == ["hours", "hours_was_98", "hours_was_99"]
    assert (out.row(0)[1:], out.row(30)[1:], out["hours"].max()) == ((1, 0), (0, 1), 12)


def test_numbers_held_as_text_come_out_as_numbers(as_frame):
    column = mixed()["typed"]
    median = np.median([float(cell) for cell in column if cell != "?"])
    cleaner = Cleaner().fit(as_frame({"dose": column}))
    assert cleaner.get_feature_names_out().tolist() == ["dose", "dose_was_?"]
    batch = cleaner.transform(as_frame({"dose": ["7.5", "?", None, "not recorded"]}))
    assert cells(batch) == [[7.5, 0], [median, 1], [None, 0], [median, 0]]
    assert cells(cleaner.transform(as_frame({"dose": [7.5]}))) == [[7.5, 0]]


def test_a_reading_past_a_limit_becomes_the_limit(as_frame):
    column = ["<70", "< 70", "130+", *map(str, normal().clip(70, 130))]
    out = Cleaner().fit_transform(as_frame({"dose": column}))
    assert list(out.columns) == ["dose", "dose_flag"]
    assert cells(out)[:4] == [[70, 1], [70, 1], [130, 1], [normal()[0], 0]]


def test_a_word_in_a_column_that_was_clean_in_training(as_frame):
    cleaner = Cleaner().fit(as_frame({"x": normal()}))
    assert cells(cleaner.transform(as_frame({"x": ["90", "?"]}))) == [[90], [np.median(normal())]]
    for word in ("90 kg", "Free"):
        with pytest.warns(amiss.AmissWarning, match=f"'x' holds '{word}'.*left blank"):
            assert cells(cleaner.transform(as_frame({"x": [word, "90"]}))) == [[None], [90]]


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_a_code_first_met_after_fit_is_filled_alone_as_in_a_batch(as_kind, settings):
    cleaner = Cleaner(**settings).fit(as_kind(normal()[:, None]))
    batch = np.array([[-999], [999], [9999.9], [-99], [2**31 - 1], [99], [101.5]])
    out = np.asarray(cleaner.transform(as_kind(batch)), dtype=float)
    fill = np.nan if "fill" in settings else np.median(normal())
    np.testing.assert_allclose(out[:, 0], [fill] * 5 + [99, 101.5])
    for row in range(len(batch)):
        np.testing.assert_array_equal(np.asarray(cleaner.transform(as_kind(batch[[row]])), dtype=float), out[[row]])


@pytest.mark.parametrize(
    ("training", "batch"),
    [
        (np.linspace(5, 800, 60), [999, 991, 5000, -1, -99]),
        ([19, 29, 49, 99] * 30, [199, 999]),
        (np.linspace(-3000, 3000, 60), [-999, 999]),
        ([1, 2, 3], [999]),
        (["EMEA", "APAC", "LATAM"] * 30, ["NA", "XNA"]),
        (["**", "***", "****"] * 30, ["*"]),
        (["Granted", "Withdrawn"] * 30, ["Refused", "None", "Not given"]),
        ([f"Film {number % 40}" for number in range(200)], ["Unknown", "Missing"]),
    ],
)
def test_a_new_value_with_an_honest_reading_stays(training, batch):
    assert Cleaner().fit(pl.DataFrame({"x": training})).transform(pl.DataFrame({"x": batch}))["x"].to_list() == batch


def test_a_word_for_missing_first_met_after_fit_is_blanked(as_frame):
    cleaner = Cleaner().fit(as_frame({"town": ["Ayr", "Ely", "Rye", "Ayr"] * 100, "x": normal().astype(np.float32)}))
    batch = {"town": ["?", "N/A", "NULL", "Wick"], "x": np.float32([999.9, 90, 90, 90])}
    out = cells(cleaner.transform(as_frame(batch)))
    assert out == [[None, pytest.approx(np.median(normal()))], [None, 90], [None, 90], ["Wick", 90]]


def test_a_column_with_a_word_that_may_be_honest_stays_text(as_frame):
    prices = ["Free", "?", "-999", *map(str, normal())]
    plan = amiss.Plan(entries=(Entry(column="x", cells=(Cells("x", ("?", -999)),), action="blank"),))
    cleaner = Cleaner(plan, extremes="cap").fit(as_frame({"x": prices}))
    assert [row[0] for row in cells(cleaner.transform(as_frame({"x": prices})))] == ["Free", None, None, *prices[3:]]
    assert cells(cleaner.transform(as_frame({"x": ["Free"]}))) == [["Free", 0, 0]]


def test_text_and_date_placeholders_keep_their_columns_type(as_frame):
    days = mixed()["day"]
    days[:20] = [date(1900, 1, 1)] * 20
    towns = ["?"] * 20 + ["Ayr", "Ely", "Ayr", "Rye"] * 95
    out = cells(Cleaner(blanking(day=days[0], town="?")).fit_transform(as_frame({"day": days, "town": towns})))
    assert out[0] == [sorted(days[20:])[189], None, 1, 1]
    assert out[21] == [days[21], "Ely", 0, 0]


def test_a_category_with_blanks_and_a_new_level(as_frame):
    cleaner = Cleaner(extremes="cap").fit(as_frame({"town": ["Ayr", "Ely", None, "Rye"] * 100, "x": normal()}))
    assert cells(cleaner.transform(as_frame({"town": ["Wick", None], "x": [99.0, 98.0]}))) == [["Wick", 99], [None, 98]]


def test_text_codes_that_arrive_as_numbers(as_frame):
    cleaner = Cleaner(blanking(ward="-1")).fit(as_frame({"ward": ["ICU", "ICU", "A2", "B1", "7"] * 20}))
    assert cells(cleaner.transform(as_frame({"ward": [7]}))) == [[7, 0]]
    assert cells(cleaner.transform(as_frame({"ward": [-1]}))) == [[None, 1]]


def test_the_rest_of_a_pandas_frame_passes_through():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(
        {
            "level": dirty()[:, 0],
            "grade": pd.Categorical(["b", "a", None, "c"] * 100, categories=["c", "b", "a", "z"], ordered=True),
            "note": [f"note {row}" for row in range(ROWS)],
            "seen": pd.date_range("2024-03-01", periods=ROWS, freq="7h", tz="Europe/Oslo"),
            "sure": pd.array([True, None, False, True] * 100),
            "tags": [[row] for row in range(ROWS)],
        }
    ).set_axis(pd.Index(np.arange(ROWS)[::-1] // 2, name="visit"))
    out = Cleaner(extremes="cap").fit_transform(frame)
    pd.testing.assert_frame_equal(out.iloc[:, 1:-1], frame.iloc[:, 1:])


def test_treated_pandas_categories_and_zones_survive():
    pd = pytest.importorskip("pandas")
    seen = pd.Series(pd.date_range("2024-03-02", periods=ROWS, freq="7h", tz="Europe/Oslo"))
    seen[:20] = pd.Timestamp("1970-01-01", tz="Europe/Oslo")
    grade = pd.Categorical(["?"] * 20 + ["b", "a", "b", "c"] * 95, categories=["c", "b", "a", "?"], ordered=True)
    frame = pd.DataFrame({"seen": seen, "grade": grade})
    out = Cleaner(blanking(seen=datetime(1970, 1, 1), grade="?")).fit_transform(frame)
    pd.testing.assert_frame_equal(out.iloc[20:, :2], frame.iloc[20:])
    assert out.iloc[0].dropna().tolist() == [seen[209], 1, 1]


def test_extremes_are_left_alone_unless_asked():
    X = dirty()
    assert Cleaner().fit_transform(X)[3, 1] == X[3, 1]
    capped = Cleaner(extremes="cap").fit_transform(X)[:, 1]
    assert np.delete(X[:, 1], 3).max() < capped[3] < 300
    np.testing.assert_array_equal(np.delete(capped, 3), np.delete(X[:, 1], 3))
    blanker = Cleaner(extremes="blank", fill=None)
    blanked = blanker.fit_transform(X)
    assert blanker.get_feature_names_out()[-1] == "x1_was_extreme"
    assert np.flatnonzero(np.isnan(blanked[:, 1])).tolist() == np.flatnonzero(blanked[:, -1]).tolist() == [3]


@pytest.mark.parametrize("far", [[5123.0] * 8, np.linspace(2500, 9000, 12)], ids=["pile", "spread"])
def test_a_small_far_cluster_does_not_move_the_fences_past_itself(far):
    assert Cleaner(extremes="cap").fit_transform(np.append(normal(), far)[:, None]).max() < 300


def test_a_second_population_is_not_capped():
    X = np.append(normal(), normal(1, rows=150) + 700)[:, None]
    np.testing.assert_array_equal(Cleaner(extremes="cap").fit_transform(X), X)


def test_an_honest_long_tail_is_not_capped():
    X = np.random.default_rng(0).lognormal(size=(5000, 2))
    np.testing.assert_array_equal(Cleaner(extremes="cap").fit_transform(X), X)


@pytest.mark.parametrize("rows", [ROWS, 30_000])
def test_the_iqr_fences_are_the_textbooks_without_the_placeholders(rows):
    x = np.random.default_rng(0).normal(100, 10, rows)
    x[::10] = -999
    q1, q3 = np.percentile(x[x > 0], [25, 75])
    for rule, k in [("iqr", 1.5), (partial(amiss.rules.iqr, k=1), 1)]:
        cleaner = Cleaner(rule=rule, extremes="cap").fit(x[:, None])
        limits = (q1 - k * (q3 - q1), q3 + k * (q3 - q1))
        assert cleaner.fences_ == {"x0": pytest.approx(limits, rel=1e-12)}
        np.testing.assert_allclose(cleaner.transform(x[:, None])[x > 0, 0], np.clip(x[x > 0], *limits), rtol=1e-12)


@pytest.mark.parametrize("rule", [None, "iqr", "zscore", "hampel", "modified_zscore", "adjusted_boxplot"])
@pytest.mark.parametrize("extremes", ["cap", "blank"])
def test_flags_codes_and_identifiers_get_no_fences(rule, extremes):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            "rare": [0] * 995 + [1] * 5,
            "zip": rng.choice([10001, 10002, 10003, 10014, 94103], 1000, p=[0.3, 0.3, 0.2, 0.19, 0.01]),
            "order_id": 2**60 + np.arange(1000) ** 3,
            "constant": [7.5] * 1000,
        }
    )
    cleaner = Cleaner(rule=rule, extremes=extremes)
    assert cleaner.fit_transform(frame).equals(frame)
    assert cleaner.fences_ == {}


def test_infinities_are_extremes():
    X = normal()[:, None]
    X[0] = np.inf
    assert np.isfinite(Cleaner(extremes="cap").fit_transform(X)).all()
    assert Cleaner().fit_transform(X)[0, 0] == np.inf


def test_float32_stays_float32_and_its_placeholder_is_found(as_kind):
    X = normal()[:, None].astype(np.float32)
    X[::10] = 999.9
    out = np.asarray(Cleaner(extremes="cap").fit_transform(as_kind(X)))
    assert out.dtype == np.float32
    assert (out[:, 0].max() < 150, out[:, 1].sum()) == (True, 40)


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_a_row_transforms_the_same_alone_as_in_a_batch(as_frame, settings):
    cleaner = Cleaner(**settings).fit(as_frame(mixed()))
    columns = mixed(seed=1)
    batch = cells(cleaner.transform(as_frame(columns)))
    for row in [0, 1, 3, columns["town"].index(None), columns["town"].index("unknown"), ROWS - 1]:
        alone = as_frame({name: values[row : row + 1] for name, values in columns.items()})
        assert cells(cleaner.transform(alone)) == [batch[row]]


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_the_input_is_never_altered(as_kind, settings):
    X = as_kind(dirty())
    out = Cleaner(**settings).fit_transform(X)
    if isinstance(out, np.ndarray):
        out[:] = 0
    elif not isinstance(out, pl.DataFrame):
        out.iloc[:, :] = 0
    np.testing.assert_array_equal(np.asarray(X), dirty())


@pytest.mark.parametrize("settings", SETTINGS[2:], ids=str)
def test_changing_test_rows_changes_nothing_that_was_fitted(settings):
    X, y = dirty(), normal(7)
    altered = X.copy()
    altered[300:] = np.random.default_rng(0).choice([-999, 0, 9999, 1e9], (100, 2))
    split = [(np.arange(300), np.arange(300, ROWS))]
    model = make_pipeline(Cleaner(**settings), Ridge())
    one, other = (
        cross_validate(model, rows, y, cv=split, return_estimator=True)["estimator"][0] for rows in (X, altered)
    )
    assert (one[0].fences_, one[0].fills_) == (other[0].fences_, other[0].fills_)
    np.testing.assert_array_equal(one.predict(X), other.predict(X))


def test_one_mistyped_test_value_moves_no_other_scaled_row():
    scaled = make_pipeline(Cleaner(), MinMaxScaler()).fit(dirty())
    test = dirty(seed=1)
    mistyped = test.copy()
    mistyped[5, 0] *= 1000
    np.testing.assert_array_equal(*(np.delete(scaled.transform(rows), 5, axis=0) for rows in (test, mistyped)))


def test_cloning_pickling_and_grid_search(as_kind):
    X = dirty()
    y = np.where(X[:, 0] > 0, X[:, 0], 100) + normal(100)
    search = GridSearchCV(make_pipeline(Cleaner(), Ridge()), {"cleaner__extremes": ["keep", "blank"]}, cv=2)
    search.fit(as_kind(X), y)
    assert search.best_params_ == {"cleaner__extremes": "blank"}
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict(as_kind(X)), search.predict(as_kind(X)))
    assert not hasattr(clone(search.best_estimator_[0]), "fences_")


@pytest.mark.parametrize("container", ["pandas", "polars"])
def test_set_output_keeps_each_columns_type(as_frame, container):
    library = pytest.importorskip(container)
    out = clone(Cleaner().set_output(transform=container)).fit_transform(as_frame(mixed()))
    assert isinstance(out, library.DataFrame)
    assert out["typed"].to_numpy().dtype == np.float64
    assert cells(out) == cells(Cleaner().fit_transform(as_frame(mixed())))


def test_an_indicator_never_takes_a_columns_name():
    frame = pl.DataFrame({"x": dirty()[:, 0], "x_was_-999": normal(5), "^x.*$": dirty(2)[:, 0]})
    assert Cleaner().fit_transform(frame).columns[3:] == ["x_was_-999_2", "^x.*$_was_-999"]


def test_an_object_array_of_numbers_and_words():
    X = np.array([mixed()["typed"], normal().tolist()], dtype=object).T
    assert Cleaner().fit_transform(X).dtype == np.float64
    X = np.column_stack([X, ["Ayr", "Ely"] * 200])
    assert Cleaner().fit_transform(X)[0].tolist() == [float(X[0, 0]), X[0, 1], "Ayr", 0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"extremes": "clip"}, "no choice of extremes 'clip'"),
        ({"extremes": "cap", "rule": "iqrs"}, "did you mean 'iqr'"),
        ({"extremes": "cap", "rule": amiss.rules.grubbs}, "one that draws fences"),
        ({"fill": "mean"}, "fill must be"),
        ({"plan": "nowhere.toml"}, "nowhere.toml"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(AmissError, match=message):
        Cleaner(**settings).fit(dirty())


def test_a_column_that_changes_its_type_is_refused():
    cleaner = Cleaner(extremes="cap").fit(pl.DataFrame({"x": normal()}))
    with pytest.raises(AmissError, match="'x' held numbers in fit"):
        cleaner.transform(pl.DataFrame({"x": [date(2020, 1, 1)]}))


def test_king_county_cross_validates(shared):
    table = amiss.read(shared / "data/tables/king_county.csv").select(pl.selectors.numeric())
    scores = cross_val_score(make_pipeline(Cleaner(), Ridge()), table.drop("price"), table["price"].to_numpy())
    assert scores.min() > 0.65


@pytest.mark.parametrize(("extremes", "treated"), [("cap", 50_005), ("blank", 10)])
def test_a_far_value_beside_a_constant_is_treated(extremes, treated):
    cleaner = Cleaner(extremes=extremes).fit([[10], [10], [10], [10], [10], [100_000]])
    assert cleaner.transform([[100_000], [12], [10]])[:, 0].tolist() == [treated, 12, 10]


def test_a_fill_for_each_column_is_refused():
    with pytest.raises(AmissError, match="fill must be"):
        Cleaner(fill=np.array([1, 2])).fit(np.eye(2))


def test_an_unknown_output_is_refused_at_once():
    with pytest.raises(AmissError, match="did you mean 'pandas'"):
        Cleaner().set_output(transform="panda")


def test_editing_the_output_leaves_the_input_alone():
    X = pytest.importorskip("pandas").DataFrame({"a": normal(), "b": normal(1)})
    cleaned = Cleaner().fit_transform(X)
    cleaned.iloc[0, 0] = 0.0
    assert X.iloc[0, 0] == normal()[0]

"""Where `Cleaner`'s own fences and a plan's limits stand."""

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline

import amiss
from amiss import AmissError, Cleaner
from amiss.estimators.cleaner.tightening import _RidgeFit
from amiss.stats.limits import limits
from amiss.tally import Tally


def long_tails(seed, rows=600):
    return np.random.default_rng(seed).lognormal(3, 1.2, (rows, 2))


def error(X, y, *before):
    return np.sqrt(np.mean((cross_val_predict(make_pipeline(*before, LinearRegression()), X, y, cv=3) - y) ** 2))


@pytest.mark.parametrize("seed", range(3))
def test_a_tail_is_capped_only_where_the_target_does_not_follow_it(seed):
    X = long_tails(seed)
    y = X[:, 0] + 40 * np.log(X[:, 1]) + np.random.default_rng(seed).normal(0, 5, len(X))
    fences = Cleaner(extremes="cap").fit(X, y).fences_
    assert fences["x0"] == Cleaner(extremes="cap").fit(X).fences_["x0"]
    assert fences["x1"][1] < np.quantile(X[:, 1], 0.99)
    assert error(X, y, Cleaner(extremes="cap")) < 0.9 * error(X, y)


@pytest.mark.parametrize("labels", [(0, 1), ("small", "large"), (False, True)])
def test_classes_guide_the_fences_too(labels):
    X = long_tails(0)
    y = [labels[int(size > 20)] for size in X[:, 1]]
    assert Cleaner(extremes="cap").fit(X, y).fences_["x1"][1] < np.quantile(X[:, 1], 0.99)


@pytest.mark.parametrize("y", [np.zeros(600), np.full(600, np.nan), [None] * 600], ids=["constant", "nan", "none"])
def test_a_target_that_says_nothing_moves_no_fence(y):
    assert Cleaner(extremes="cap").fit(long_tails(0), y).fences_ == Cleaner(extremes="cap").fit(long_tails(0)).fences_


def test_a_target_of_another_length_is_refused():
    with pytest.raises(AmissError, match="600 rows, but y has the shape"):
        Cleaner(extremes="cap").fit(long_tails(0), [1, 2])


def test_the_swapped_error_is_that_of_leaving_each_row_out():
    values = np.random.default_rng(0).normal(size=(25, 5))
    values -= values.mean(axis=0)
    swapped, y = values[:, [0, 3, 2]], values[:, 4]
    expected = np.sum((cross_val_predict(Ridge(), swapped, y, cv=25) - y) ** 2)
    assert _RidgeFit(values[:, :3], values[:, [4]]).errors_with(1, values[:, [3]]) == pytest.approx([expected])


@pytest.mark.parametrize("seed", range(5))
def test_fences_stay_within_sight_of_the_values(seed):
    rng = np.random.default_rng(seed)
    table = pl.DataFrame(
        {
            "plot": rng.pareto(0.8, 2000) * 1000 + 500,
            "rebuilt": np.where(rng.random(2000) < 0.02, 2015 - rng.geometric(0.05, 2000), 0),
            "views": rng.choice(5, 2000, p=[0.9, 0.02, 0.04, 0.025, 0.015]),
        }
    )
    for name, (low, high) in Cleaner(extremes="cap").fit(table).fences_.items():
        assert 0 <= low < high <= 4 * table[name].max()


@pytest.mark.parametrize("tail", [0.3, 1.0, 1.6])
def test_one_huge_order_does_not_widen_a_plans_limits(tail):
    orders = np.ceil(np.random.default_rng(0).lognormal(2, tail, 5000)).astype(int)
    before = amiss.audit({"units": orders}).plan().baseline["units"]
    units = np.append(orders, 74_000)
    after = amiss.audit({"units": units, "paid": units * 2.5}).plan().baseline["units"]
    assert after.limits[1] < 1.2 * before.limits[1]
    assert 74_000 in after.known


def test_what_a_quantity_cannot_hold_is_past_its_fences():
    rng = np.random.default_rng(0)
    table = pl.DataFrame(
        {
            "humidity_pct": rng.uniform(20, 99, 500).round(1),
            "year_built": rng.integers(1900, 2016, 500),
            "age": rng.integers(1, 95, 500),
        }
    )
    batch = pl.DataFrame({"humidity_pct": [120.0], "year_built": [0], "age": [-3]})
    humidity, year, age = Cleaner(extremes="cap").fit(table).transform(batch).row(0)
    assert (99 < humidity <= 105, 1750 < year < 1900, 0 <= age <= 1) == (True, True, True)


@pytest.mark.parametrize("seed", range(8))
def test_no_value_that_the_audit_would_warn_of_is_inside_the_fences(seed):
    rng = np.random.default_rng(seed)
    x = [rng.normal(70, 9, 800), rng.lognormal(3, 1, 800), rng.poisson(6, 800), rng.uniform(5, 9, 800)][seed % 4]
    high = Cleaner(extremes="cap").fit(x[:, None]).fences_["x0"][1]
    found = amiss.audit({"x": np.append(x, np.floor(high) if x.dtype.kind == "i" else high)}).warnings
    assert [one for one in found if one.kind == "extreme"] == []


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_closer_cap_keeps_the_order_that_a_tree_needs(dtype, sign):
    X = (sign * long_tails(0)).round().astype(dtype)
    cleaner = Cleaner(extremes="cap").fit(X, np.log1p(np.abs(X[:, 0])))
    (low, high), capped = cleaner.fences_["x0"], cleaner.transform(X)[:, 0]
    assert high - low < np.ptp(X[:, 0]) / 3
    np.testing.assert_allclose(capped, X[:, 0].clip(low, high), atol=(high - low) / 999)
    np.testing.assert_array_equal(*(np.unique(one, return_inverse=True)[1] for one in (capped, X[:, 0])))


def test_any_short_column_has_limits_around_its_median():
    rng = np.random.default_rng(0)
    for _ in range(600):
        size = rng.integers(1, 9)
        values = np.unique(rng.choice([-1, 0, 1, 1], size) * 10.0 ** rng.choice([-300, 0, 0.1, 1, 3, 9, 308], size))
        body = Tally(values, rng.choice([1, 1, 1, 2, 500], len(values)))
        low, high = limits(body, 2000)
        assert low <= body.median <= high, body


def test_the_few_values_beside_a_pile_are_not_lone():
    values = np.append(np.random.default_rng(0).uniform(0.1, 0.96, 16) ** 2, np.ones(9984))
    low, high = limits(Tally.of(values), 2000)
    assert low <= values.min() < 1 <= high

import numpy as np
import polars as pl
import pytest
from sklearn.utils import estimator_checks

from amiss import AmissError, LogScale


def sizes():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.lognormal(5, 1.5, 300), rng.normal(40, 5, 300), rng.random(300) < 0.05])
    X[:3, 0] = 0, -4, np.nan
    return X


def test_only_a_long_tail_is_logged_and_it_comes_back(as_kind):
    X, given = sizes(), as_kind(sizes())
    scale = LogScale().fit(given)
    out = scale.transform(given)
    assert (type(out), list(scale.units_)) == (type(given), ["x0"])
    np.testing.assert_allclose(
        np.asarray(out)[:, 0], np.arcsinh(X[:, 0] / np.quantile(np.abs(X[[1, *range(3, 300)], 0]), 0.05))
    )
    np.testing.assert_array_equal(np.asarray(out)[:, 1:], X[:, 1:])
    np.testing.assert_allclose(np.asarray(scale.inverse_transform(out)), X)
    np.testing.assert_array_equal(np.asarray(scale.transform(as_kind(X[[9]]))), np.asarray(out)[[9]])
    np.testing.assert_array_equal(np.asarray(given), X)


def test_text_and_identifiers_pass_through():
    table = pl.DataFrame({"town": ["Ayr", "Ely"] * 50, "customer_id": np.arange(100) ** 5})
    assert LogScale().fit_transform(table).equals(table)


def test_a_column_that_turns_to_text_is_refused():
    with pytest.raises(AmissError, match="'x' held numbers in fit"):
        LogScale().fit(pl.DataFrame({"x": sizes()[:, 0]})).transform(pl.DataFrame({"x": ["?"]}))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_checks():
    results = estimator_checks.check_estimator(LogScale(), on_fail=None)
    assert {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"} == {}


@pytest.mark.parametrize("form", [pl.DataFrame, pl.LazyFrame, dict])
def test_names_that_look_like_patterns(form):
    columns = {"^a.*$": sizes()[:, 0], "*": sizes()[:, 1]}
    np.testing.assert_array_equal(LogScale().fit_transform(form(columns)), LogScale().fit_transform(sizes()[:, :2]))

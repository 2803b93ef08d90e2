from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import amiss


@pytest.mark.parametrize("n", [300, 5000, 60_000])
def test_top_code(rng, only, n):
    x = np.minimum(rng.lognormal(10, 0.6, n).round(2), 60_000)
    found = only(amiss.audit({"income": x}), "cap")
    assert (found.values, found.count) == ((60_000,), (x == 60_000).sum())


def test_a_stray_value_does_not_hide_a_cap(rng):
    x = [*np.minimum(rng.normal(50, 15, 3000).round(), 75), 81]
    assert [(f.kind, f.values) for f in amiss.audit({"x": x}).warnings] == [("cap", (75,))]


def test_minimum_charge_above_real_zeros(rng):
    claimed = rng.random(8000) < 0.2
    cost = np.maximum(rng.lognormal(6.3, 1, 8000).round(2), 250) * claimed
    found = {f.values[0]: (f.kind, f.level, f.cause) for f in amiss.audit({"cost": cost, "claimed": claimed}).findings}
    assert found[250][:2] == ("cap", "warning")
    assert found[0][1:] == ("note", "genuine")


def test_natural_bounds_are_not_caps(rng):
    data = {
        "percent": np.minimum(rng.normal(85, 12, 2000).round(), 100),
        "share": np.minimum(rng.uniform(0, 1.2, 2000), 1),
        "rating": np.minimum(rng.poisson(5, 2000) + 1, 7),
        "visits": rng.geometric(0.4, 2000),
    }
    assert not amiss.audit(data).warnings


def test_detection_limits_named_by_a_flag(rng):
    true, limit = rng.lognormal(1, 1.3, 400).round(1) + 0.1, rng.choice([1.0, 2.0, 5.0], 400)
    report = amiss.audit({"lead": np.maximum(true, limit), "lead_censored": true < limit})
    assert {value for f in report.warnings if f.kind == "cap" for value in f.values} == {1, 2, 5}


def test_piles_inside_skewed_distances(rng):
    x = [*rng.lognormal(6, 1, 20_000).round(), *[301] * 400, *[3036] * 250]
    assert {f.values for f in amiss.audit({"distance": x}).findings if f.confidence} == {(301,), (3036,)}


@pytest.mark.parametrize("statistic", [np.mean, np.median])
@pytest.mark.parametrize("decimals", [0, 2])
def test_imputation(rng, only, statistic, decimals):
    x = rng.gamma(6, 6.2, 2000).round(decimals)
    x[:300] = filler = statistic(x[300:]).round(decimals + 2)
    found = only(amiss.audit({"x": x}), "spike")
    assert (found.values, found.evidence["equals"]) == ((filler,), statistic.__name__)


def test_rounding_too_fine_to_matter_is_no_heaping(rng):
    paid = rng.normal(50, 12, 3000).round(2)
    paid[:2000] = paid[:2000].round(1)
    assert not amiss.audit({"paid": paid}).findings


def test_heaping_is_one_note(rng):
    age = np.abs(rng.normal(45, 14, 3000).round())
    assert not amiss.audit({"age": age}).findings
    assert not amiss.audit({"age": 5 * (age / 5).round()}).findings
    age[:1000] = 5 * (age[:1000] / 5).round()
    assert [(f.kind, f.level, f.evidence["grid"]) for f in amiss.audit({"age": age}).findings] == [
        ("heaping", "note", 5)
    ]


def spread_dates(rng, n=4000):
    return [date(2000, 1, 1) + timedelta(int(day)) for day in rng.integers(0, 7300, n)]


@pytest.mark.parametrize("change", [{"month": 1, "day": 1}, {"day": 1}, {"day": 15}])
def test_coarse_dates(rng, change):
    days = spread_dates(rng)
    days[:400] = [day.replace(**change) for day in days[:400]]
    (found,) = amiss.audit(pl.DataFrame({"day": days})).findings
    assert (found.kind, found.level, found.blankable) == ("coarse-date", "warning", False)
    assert found.evidence["excess"] == pytest.approx(395, abs=40)
    assert found.count == sum(day == day.replace(**change) for day in days)


def test_monthly_and_daily_data_are_quiet(rng):
    days = spread_dates(rng)
    assert not amiss.audit(pl.DataFrame({"day": days, "month": [day.replace(day=1) for day in days]})).findings


def test_default_time_of_day(rng):
    moments = [datetime(2024, 1, 1) + timedelta(seconds=int(s)) for s in rng.integers(0, 3e7, 2000)]
    moments[:200] = [moment.replace(hour=0, minute=0, second=0) for moment in moments[:200]]
    report = amiss.audit(pl.DataFrame({"at": moments, "clock": [moment.time() for moment in moments]}))
    assert {(f.column, f.kind, f.count) for f in report.findings} == {
        ("at", "coarse-date", 200),
        ("clock", "placeholder", 200),
    }


def test_count_that_ends_in_ten_or_more(rng, only):
    assert only(amiss.audit({"years": np.minimum(rng.geometric(0.1, 5000) - 1, 10)}), "cap").values == (10,)


@pytest.mark.parametrize(("low", "high"), [(0, 10), (3, 15), (0, 20)])
def test_full_marks_are_no_cap(rng, low, high):
    assert not amiss.audit(np.where(rng.random(1000) < 0.5, high, rng.integers(low, high, 1000))).warnings


def test_subnormal_spread():
    assert not amiss.audit([0.0] * 400 + [5e-324] * 400 + list(range(1, 20))).warnings


@pytest.mark.parametrize("top", [1, 5])
def test_a_mean_filled_into_a_short_scale(rng, only, top):
    x = rng.integers(0, top + 1, 700).astype(float)
    x[:150] = x[150:].mean()
    found = only(amiss.audit({"x": x}), "spike")
    assert (found.count, found.evidence["equals"]) == (150, "mean")


def test_a_pile_at_the_latest_year_is_no_cap(rng):
    year = np.append(rng.integers(2005, 2024, 1900), np.full(1200, 2024))
    assert not amiss.audit({"year": year}).warnings


def test_leases_start_on_the_first_by_agreement(rng):
    days = spread_dates(rng)
    days[:900] = [day.replace(day=1) for day in days[:900]]
    assert [one.column for one in amiss.audit({"lease_start": days, "onset": days}).warnings] == ["onset"]


@pytest.mark.parametrize(
    ("values", "shares"),
    [
        (range(11), [8, 1, 1.5, 2, 2, 7, 6, 12, 20, 16, 25]),  # would you recommend us?
        ([1, 2, 2.54, 5, 10], [1] * 5),
        (range(10, 361, 10), [1] * 35 + [5]),  # a compass
    ],
)
def test_popular_points_of_a_scale_are_quiet(rng, values, shares):
    assert not amiss.audit({"x": rng.choice(values, 3000, p=np.divide(shares, sum(shares)))}).warnings

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import amiss


def placeholders(data):
    return {(f.column, value) for f in amiss.audit(data).warnings if f.kind == "placeholder" for value in f.values}


@pytest.mark.parametrize("code", [-99, -1, -9, -200, -999.9, 99999, 9999.9, 32767, -999999])
def test_code_beside_amounts(rng, only, code):
    x = rng.lognormal(3, 0.6, 800).round(1)
    x[:12] = code
    found = only(amiss.audit({"x": x}), "placeholder")
    assert (found.values, found.count, found.rows[:3], found.cause) == ((code,), 12, (0, 1, 2), "error")


def test_one_minus_99_in_a_wide_signed_column_is_nothing(rng):
    assert not amiss.audit({"x": [*rng.normal(0, 60, 500).round(), -99]}).warnings


@pytest.mark.parametrize("centre", [0, 2, 4, 8, 12])
def test_small_negatives_of_a_signed_column_are_honest(rng, centre):
    for _ in range(10):
        assert not placeholders({"x": rng.normal(centre, 4, 400).round()})


def test_block_of_survey_codes(rng, only):
    x = [*rng.poisson(7, 3000), 97, 98, 98, *[99] * 30]
    assert only(amiss.audit({"x": x}), "placeholder").values == (99, 98, 97)


def test_short_scale_with_seven_and_nine(rng):
    assert placeholders({"x": [*rng.integers(1, 3, 2000), 7, 7, *[9] * 6]}) == {("x", 7), ("x", 9)}


@pytest.mark.parametrize("levels", [(4, 6, 8), (1, 2, 4, 8), (3, 6, 7), (-1, 0, 1), (-2, -1, 0, 1, 2), (1, 3, 5, 7, 9)])
def test_honest_codes(rng, levels):
    assert not amiss.audit({"x": rng.choice(levels, 500)}).warnings


def test_list_prices_ending_in_nine(rng):
    prices = rng.choice([9, 19, 29, 49, 79, 99, 149, 199, 999], 900, p=[0.2, 0.2, 0.2, 0.1, 0.1, 0.1, 0.05, 0.03, 0.02])
    assert not placeholders({"price": prices})


def test_column_that_is_999_throughout(rng):
    assert placeholders({"a": [999.0] * 50, "b": rng.normal(size=50)}) == {("a", 999)}


def test_zero_is_false_when_the_body_fades_first(rng, only):
    x = rng.normal(120, 20, 700).round()
    x[:5] = 0
    found = only(amiss.audit({"x": x}), "placeholder")
    assert found.impact["mean"] == pytest.approx(x.mean())
    assert found.impact["mean_without"] == pytest.approx(x[5:].mean())


def test_zero_is_real_when_the_body_runs_down_to_it(rng):
    assert not amiss.audit({"rain": (rng.exponential(5, 2000) * (rng.random(2000) < 0.4)).round(1)}).warnings


def test_other_columns_weigh_on_a_doubtful_zero(rng):
    x, skipped = rng.lognormal(4.8, 0.5, 800).round(), rng.random(800) < 0.15
    x[skipped] = 0
    pulse = np.where(skipped & (rng.random(800) < 0.7), 0, rng.normal(75, 9, 800).round())

    def found(**others):
        return next(finding for finding in amiss.audit({"x": x, **others}).findings if finding.column == "x")

    assert found().confidence < found(pulse=pulse).confidence
    assert (found(pulse=pulse).level, found(pulse=pulse).related) == ("warning", ("pulse",))
    real = found(paid=np.where(skipped, "cash", "card"))
    assert (real.level, real.cause, real.related) == ("note", "genuine", ("paid",))


def test_words_among_numbers(rng):
    text = [f"{value:.2f}" for value in rng.lognormal(0, 1, 300)] + ["?"] * 9 + ["<0.01"] * 7 + ["NA"] * 4
    found = {(f.kind, f.level, f.values, f.count) for f in amiss.audit({"x": text}).findings}
    assert found == {
        ("placeholder", "warning", ("?",), 9),
        ("cap", "warning", ("<0.01",), 7),
        ("placeholder", "note", ("NA",), 4),
    }


def test_words_among_categories():
    data = {
        "job": ["nurse", "clerk", "Unknown", "cook"] * 10,
        "damage": ["None", "minor", "major", "None"] * 10,
        "country": ["NA", "ZA", "BW", "ZM"] * 10,
    }
    assert [(f.column, f.values) for f in amiss.audit(data).findings if f.kind == "placeholder"] == [
        ("job", ("Unknown",))
    ]


@pytest.mark.parametrize("default", [date(1900, 1, 1), date(9999, 12, 31), date(1987, 6, 5), date(2013, 8, 9)])
def test_default_dates_need_no_list(rng, only, default):
    days = [date(2010, 1, 1) + timedelta(int(day)) for day in rng.integers(0, 3000, 2000)] + [default] * 70
    assert only(amiss.audit(pl.DataFrame({"day": days})), "placeholder").values == (default,)


def test_default_among_packed_dates(rng, only):
    days = [int(f"{date(2010, 1, 1) + timedelta(int(day)):%Y%m%d}") for day in rng.integers(0, 3000, 900)]
    assert only(amiss.audit({"day": days + [19000101] * 9}), "placeholder").values == (19000101,)


def test_default_birth_year_and_the_rows_it_is_false_in(rng, only):
    year, plan = rng.normal(1980, 12, 9000).round(), rng.choice(["member", "student"], 9000).astype(object)
    year[:300], plan[:400] = 1970, "guest"
    found = only(amiss.audit({"birth_year": year, "plan": plan}), "placeholder")
    assert (found.values, found.related) == ((1970,), ("plan",))
    assert found.count == (year[:400] == 1970).sum() < (year == 1970).sum()
    alone = only(amiss.audit({"birth_year": year}), "placeholder")
    assert not alone.blankable
    assert alone.evidence["excess"] == pytest.approx(300, abs=70)


@pytest.mark.parametrize("names", [("lat", "lon"), ("a", "b")])
def test_default_position(rng, names):
    lat, lon = rng.uniform(30, 48, 3000).round(4), rng.uniform(-120, -75, 3000).round(4)
    lat[:90], lon[:90] = 39.8283, -98.5795
    found = amiss.audit(dict(zip(names, (lat, lon), strict=True))).warnings
    assert {(f.kind, f.column, f.related) for f in found} == {("placeholder", a, (b,)) for a, b in (names, names[::-1])}


@pytest.mark.parametrize("kind", [int, str])
def test_default_postcode_spares_those_who_live_there(rng, only, kind):
    codes = rng.choice(np.arange(10_000, 99_000), 120, replace=False)
    home = rng.integers(0, 120, 5000)
    city, code = np.array([f"city {i // 10}" for i in home]), codes[home]
    code[:200] = codes[7]
    data = pl.DataFrame({"city": city, "postcode": [kind(value) for value in code]})
    report = amiss.audit(data)
    assert int(only(report, "placeholder").values[0]) == codes[7]
    flagged = report.flags(data).filter(level="warning")["row"].to_list()
    assert flagged == [row for row in range(200) if city[row] != "city 0"]


def test_popular_postcode_is_left_alone(rng):
    home = np.concatenate([rng.integers(0, 120, 5000), np.full(400, 7)])
    assert not amiss.audit({"city": [f"city {i // 10}" for i in home], "zip": 10_000 + 37 * home}).warnings


@pytest.mark.parametrize("rows", [3, 12, 100])
def test_minus_one_beside_counts(rng, rows):
    assert placeholders({"x": [*rng.poisson(2, 400), *[-1] * rows]}) == {("x", -1)}


def test_default_year_1900(rng):
    assert placeholders({"x": [*rng.normal(1978, 12, 3000).round(), *[1900] * 9]}) == {("x", 1900)}


@pytest.mark.parametrize("code", [-9, -3])
def test_small_code_beside_large_amounts_and_real_zeros(rng, code):
    wage = rng.lognormal(10.5, 0.6, 2000).round() * (rng.random(2000) < 0.5)
    assert placeholders({"wage": [*wage, *[code] * 50]}) == {("wage", code)}


def test_zeros_may_be_the_majority(rng):
    assert placeholders({"systolic": rng.normal(120, 15, 1000).round() * (rng.random(1000) < 0.2)}) == {("systolic", 0)}


def test_zeros_that_break_a_close_relation_are_flagged_not_blanked(rng, only):
    a = rng.exponential(5, 3000).round(2)
    b = (3 * a * rng.normal(1, 0.03, 3000)).round(1) * (rng.random(3000) > 0.07)
    found = only(amiss.audit({"a": a, "b": b}), "placeholder")
    assert (found.column, found.related, found.blankable) == ("b", ("a",), False)


def test_default_among_unique_labels(rng):
    numbers = rng.choice(10**8, 2000, replace=False) + 10**8
    data = {
        "customer_id": [*numbers, *[150_000_000] * 60],
        "email": [f"u{n}@a.org" for n in numbers] + ["no@no.org"] * 60,
    }
    assert placeholders(data) == {("customer_id", 150_000_000), ("email", "no@no.org")}


def test_default_position_among_coarse_coordinates(rng):
    lat, lon = rng.normal(40, 3, 5000).round(1), rng.normal(-98, 8, 5000).round(1)
    lat[:150], lon[:150] = 39.8, -98.6
    assert placeholders({"lat": lat, "lon": lon}) == {("lat", 39.8), ("lon", -98.6)}


def test_one_packed_date_beside_a_code():
    assert placeholders({"day": [20240131] * 40 + [99999999] * 2}) == {("day", 99999999)}


def test_zero_for_the_log_of_nothing_is_not_blanked(rng, only):
    income = rng.normal(10, 0.6, 900) * (rng.random(900) < 0.8)
    assert not only(amiss.audit({"log_income": income}), "placeholder").blankable


@pytest.mark.parametrize("seed", range(5))
def test_a_long_code_does_not_speak_for_an_honest_minus_one(seed):
    low = np.random.default_rng(seed).gamma(4, 11, 2000).round().tolist()
    assert placeholders({"tmin": [*low, 0, 1, 1, 2, -1, -1, *[-9999] * 40]}) == {("tmin", -9999)}


def test_an_epoch_with_real_dates_on_both_sides(rng):
    days = [date(1954, 1, 1) + timedelta(days=int(day)) for day in rng.integers(0, 24_000, 3000)]
    days[:400] = [day.replace(day=1) for day in days[:400]]
    days[400:550] = [date(1970, 1, 1)] * 150
    found = {finding.kind: finding for finding in amiss.audit({"day": days}).warnings}
    assert (found["placeholder"].values, found["placeholder"].blankable) == ((date(1970, 1, 1),), False)
    assert date(1970, 1, 1) not in found["coarse-date"].values


def test_token_prices_and_false_zeros_beside_tiny_junk(rng):
    price = [*rng.lognormal(12, 0.6, 4000).round(-2), *[0] * 600, *[1] * 400, 2, 3, 5]
    assert placeholders({"sale_price": price}) == {("sale_price", 0), ("sale_price", 1)}


def test_zero_below_marks_that_start_at_one(rng):
    rating = (1 + rng.binomial(4, 0.7, 3000)) * (rng.random(3000) < 0.6)
    assert placeholders({"rating": rating}) == {("rating", 0)}


def test_a_table_is_asked_only_so_many_questions(rng):
    amounts = {f"x{k}": rng.lognormal(5, 0.5, 300).round() * (rng.random(300) < 0.8) for k in range(60)}
    report = amiss.audit(amounts)
    doubts = [finding for finding in report.findings if finding.level == "note" and finding.confidence]
    assert len(report.questions) == 12 < len(doubts)
    assert min(one.confidence for one in report.questions) >= max(one.confidence for one in doubts if not one.question)


def test_zeros_below_values_too_small_to_divide(rng):
    x = [*rng.normal(1e9, 1e8, 60), *[5e-324] * 8, *[0] * 9]
    assert 0 in {value for finding in amiss.audit({"budget": x}).findings for value in finding.values}


@pytest.mark.parametrize("start", ["1900-01-01", "1970-01-01", "2001-01-01"])
@pytest.mark.parametrize("unit", ["m", "h", "D"])
def test_a_panel_may_start_on_an_epoch(start, unit):
    times = (np.datetime64(start, unit) + np.arange(100)).astype("datetime64[us]")
    assert not placeholders({"time": np.tile(times, 300), "site": np.repeat(np.arange(300), 100)})

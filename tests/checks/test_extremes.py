import numpy as np
import pytest

import amiss


def test_one_far_value_among_normals(rng, only):
    x = rng.normal(0, 1, 1000)
    assert not amiss.audit(x).warnings
    found = only(amiss.audit(np.append(x, 9)), "extreme")
    assert (found.values, found.rows, found.cause) == ((9,), (1000,), "unclear")
    assert "median" in found.advice


def test_long_tail_is_not_extreme(rng):
    assert not amiss.audit(rng.lognormal(0, 1, 10_000)).warnings


def test_rare_flag_has_no_finding():
    assert not amiss.audit([0] * 995 + [1] * 5).findings


def test_far_value_with_no_spread(only):
    assert only(amiss.audit([10] * 5 + [100_000]), "extreme").values == (100_000,)


def test_exam_score(only):
    assert only(amiss.audit([70, 75, 80, 85, 90, 92, 95, 100, 12]), "extreme").values == (12,)


def test_a_cluster_never_masks_itself():
    clean = np.random.default_rng(0).normal(100, 10, 500)
    for k in range(1, 241):
        (found,) = amiss.audit(np.concatenate([clean, np.full(k, 400.0)])).warnings
        assert (found.values, found.count) == ((400,), k)


@pytest.mark.parametrize("size", [5, 30, 150])
def test_loose_cluster(rng, size):
    report = amiss.audit(np.concatenate([rng.normal(100, 10, 500), rng.normal(430, 4, size)]))
    (found,) = report.warnings or report.questions
    assert found.count == size


@pytest.mark.parametrize("far", [1e15, 1.5e308, -1.5e308, np.inf])
def test_huge_values(rng, only, far):
    assert only(amiss.audit(np.append(rng.random(3000), far)), "extreme").values == (far,)


def test_integers_past_float_precision(rng, only):
    x = 2**60 + np.append(rng.normal(0, 20, 500).astype(np.int64), 1001)
    found = only(amiss.audit(x), "extreme")
    assert (found.values, found.count) == ((2**60 + 1001,), 1)


def test_row_that_is_large_in_everything_is_only_noted(rng):
    size = np.append(rng.normal(50, 5, 600), 200)
    report = amiss.audit({"staff": size, "sales": size * rng.normal(7, 0.3, 601)})
    assert {(f.kind, f.level, f.related) for f in report.findings} == {
        ("extreme", "note", (name,)) for name in ("staff", "sales")
    }


@pytest.mark.parametrize(
    ("name", "centre", "spread", "slip", "repair"),
    [
        ("x", 170, 9, lambda x: x / 100, "multiplying by 100"),
        ("x", 40, 8, lambda x: x * 1000, "dividing by 1,000"),
        ("x", -74, 0.5, lambda x: -x, "flipping the sign"),
        ("x", 170, 9, lambda x: x / 2.54, "inches to centimetres"),
        ("weight", 70, 7, lambda x: x / 0.45359237, "pounds to kilograms"),
        ("temp", 37, 0.5, lambda x: x * 1.8 + 32, "Fahrenheit to Celsius"),
    ],
)
def test_unit_slips_name_their_repair(rng, only, name, centre, spread, slip, repair):
    x = rng.normal(centre, spread, 1000)
    x[:30] = slip(x[:30])
    found = only(amiss.audit({name: x.round(3)}), "unit-slip")
    assert (found.repair.name, found.count) == (repair, 30)


def test_any_factor_fits_a_wide_column(rng):
    x = rng.lognormal(5, 2, 2000)
    x[:20] *= 10
    assert not amiss.audit(x).warnings


def test_mixture_names_what_separates_it(rng):
    kind = rng.choice(["cat", "dog"], 900)
    (found,) = amiss.audit({"mass": rng.normal(np.where(kind == "cat", 20, 33), 2), "kind": kind}).findings
    assert (found.kind, found.level, found.related) == ("mixture", "note", ("kind",))


def test_by_finds_what_is_odd_only_in_its_group(rng, only):
    group = ["low"] * 100 + ["high"] * 100 + ["tiny"] * 2
    x = np.concatenate([rng.normal(10, 1, 100), rng.normal(100, 5, 100), [12, 97]])
    x[3] = 100
    report = amiss.audit({"group": group, "x": x}, by="group")
    found = only(report, "extreme")
    assert (found.values, found.rows, found.group) == ((100,), (3,), "low")
    assert any("1 group of group had under 8 rows" in note for note in report.notes)


def test_by_says_when_an_extreme_is_ordinary_for_its_group(rng):
    data = {"site": ["a"] * 990 + ["b"] * 10, "x": np.append(rng.normal(10, 1, 990), rng.normal(43, 1, 10))}
    (found,) = amiss.audit(data, by="site").findings
    assert (found.level, found.group) == ("note", "b")
    assert "ordinary" in found.message


def test_small_groups_fall_back_to_the_whole_column(rng, only):
    data = {"site": ["a"] * 500 + ["b"] * 2, "x": [*rng.normal(10, 1, 500), 10, 44]}
    assert only(amiss.audit(data, by="site"), "extreme").values == (44,)


@pytest.mark.parametrize("noise", ["normal", "lognormal", "poisson"])
def test_many_clean_groups_stay_quiet_yet_not_blind(rng, noise):
    group = rng.integers(0, 2000, 40_000)
    level = rng.uniform(10, 1000, 2000)[group]
    x = {
        "normal": rng.normal(level, 3),
        "lognormal": level * rng.lognormal(0, 0.3, 40_000),
        "poisson": rng.poisson(level),
    }
    x = x[noise].astype(float)
    assert not amiss.audit({"g": group, "x": x}, by="g").warnings
    row = int(level.argmin())
    x[row] = 900
    assert [f.rows for f in amiss.audit({"g": group, "x": x}, by="g").warnings] == [(row,)]


def test_rows_enriched_in_the_target_are_signal(rng, only):
    amount, fraud = rng.normal(50, 8, 3000), rng.random(3000) < 0.02
    amount[:12], fraud[:10] = rng.normal(330, 20, 12), True
    found = only(amiss.audit({"amount": amount, "fraud": fraud}, target="fraud"), "extreme")
    assert found.cause == "signal"
    assert found.evidence["lift"] == pytest.approx(fraud[:12].mean() / fraud.mean(), abs=0.01)
    assert found.advice.startswith("keep")


def test_the_target_is_audited_but_never_cut(rng, only):
    report = amiss.audit({"y": [*rng.normal(50, 8, 900), 233]}, target="y")
    assert "keep" in only(report, "extreme").advice
    assert {entry.action for entry in report.plan().entries} == {"keep"}


def test_one_huge_value_in_a_wide_column_is_no_slip(rng, only):
    only(amiss.audit(np.append(rng.lognormal(5, 1.5, 2000), 3.7e9)), "extreme")


def test_one_fahrenheit_among_body_temperatures(rng, only):
    found = only(amiss.audit(np.append(rng.normal(36.8, 0.4, 1000).round(1), 98.4)), "unit-slip")
    assert found.repair.name == "Fahrenheit to Celsius"


def test_by_reports_each_cell_once(rng):
    group = np.repeat(["a", "b", "c"], 200)
    x = rng.normal(np.repeat([10, 100, 50], 200), 2)
    x[0], x[400] = 100, 11
    findings = amiss.audit({"g": group, "x": x}, by="g").findings
    assert sorted((f.kind, f.group, f.rows) for f in findings if f.count == 1) == [
        ("extreme", "a", (0,)),
        ("extreme", "c", (400,)),
    ]
    assert not [f for f in findings if f.kind == "combination"]


@pytest.mark.parametrize("by", [None, "team"])
def test_an_and_in_a_level_is_quoted_as_typed(rng, by):
    team = rng.choice(["Research and Development", "Sales"], 900, p=[0.3, 0.7])
    (found,) = amiss.audit({"pay": rng.normal(np.where(team == "Sales", 20, 53), 2), "team": team}, by=by).findings
    assert '"Research and Development"' in found.message


def warned_of(table):
    return {(found.column, value) for found in amiss.audit(table).warnings for value in found.values}


def test_a_value_that_its_quantity_rules_out_needs_no_wide_gap(rng):
    rates = np.append(np.minimum(rng.normal(65, 14, 800).round(), rng.integers(90, 101, 800)), 118)
    assert warned_of({"graduation_rate": rates}) == {("graduation_rate", 118)}
    assert warned_of({"x": rates}) == set()


def test_amounts_given_in_millions_are_trifles(rng):
    budget = rng.lognormal(16.5, 1.2, 3000).round(-3)
    budget[:14] = [2, 4, 7, 8, 10, 12, 15, 20, 25, 28, 30, 93, 110, 250]
    assert {("budget", 2), ("budget", 30)} <= warned_of({"budget": budget})


def test_readings_heaped_on_their_median_can_still_slip(rng, only):
    pressure = rng.choice([100, 110, 120, 130, 140, 150, 160], 2000, p=[0.05, 0.13, 0.42, 0.15, 0.13, 0.07, 0.05])
    pressure[:6] = [11, 12, 12, 13, 14, 12]
    assert only(amiss.audit({"x": pressure}), "unit-slip").repair.name == "multiplying by 10"


def test_one_step_of_a_count_is_no_gap(rng):
    rooms = rng.choice([1, 2, 3, 4, 5, 6], 5000, p=[0.005, 0.125, 0.45, 0.32, 0.08, 0.02])
    assert [found for found in amiss.audit({"bedrooms": rooms}).findings if found.kind == "extreme"] == []


@pytest.mark.parametrize("centre", [-32, -15, -3, 0, 10, 25, 32])
@pytest.mark.parametrize("name", ["wind_dir", "Heading", "yaw_deg"])
def test_directions_on_both_sides_of_north_are_neighbours(name, centre):
    bearings = (np.random.default_rng(abs(centre)).normal(centre, 12, 2_000) % 360).round(1)
    assert bearings.min() < 10 and bearings.max() > 350
    assert amiss.audit({name: bearings[bearings > 0]}).findings == ()  # a 0 may mean calm


def test_degrees_of_heat_do_not_go_round():
    heat = np.append(np.random.default_rng(0).uniform(1, 35, 500).round(1), 345)
    assert [each.values for each in amiss.audit({"temperature_degrees": heat}).warnings] == [(345,)]


@pytest.mark.parametrize("pile", [-1, 999, -9999])
def test_a_code_among_northerly_directions_is_still_found(pile, rng):
    bearings = (rng.normal(0, 25, 2_000) % 360).round(1)
    bearings[:300] = pile
    report = amiss.audit({"wind_dir": rng.permutation(bearings)})
    assert [each.values for each in (*report.warnings, *report.questions)] == [(pile,)]

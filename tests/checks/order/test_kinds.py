import re

import numpy as np
import polars as pl
import pytest

import amiss
from amiss.checks.order import series

KINDS = {"stuck", "interpolated", "copied", "blip", "shift"}


def warnings(table, **options):
    return [each for each in amiss.audit(table, **options).warnings if each.kind in KINDS]


def flagged(table, **options):
    """Each warning's kind and column, with the rows that it flags."""
    flags = amiss.audit(table, **options).flags(table).filter(level="warning")
    return {key: own["row"].to_list() for key, own in flags.group_by("kind", "column")}


def spoiled(y, kind):
    y = y.copy()
    rows = {"blip": range(700, 702), "shift": range(1_500, 2_000)}.get(kind, range(700, 724))
    y[rows] = {
        "stuck": lambda: y[700],
        "interpolated": lambda: np.linspace(y[699], y[724], 26)[1:-1],
        "copied": lambda: y[676:700],
        "blip": lambda: y[rows] + 12,
        "shift": lambda: y[rows] * 1_000,
    }[kind]()
    return y, list(rows)


@pytest.mark.parametrize("kind", sorted(KINDS))
def test_each_kind_flags_just_its_cells_however_the_rows_are_shuffled(kind, weather, hourly):
    y, rows = spoiled(weather(), kind)
    table = hourly(level=y)
    assert flagged(table) == {(kind, "level"): rows}
    (finding,), (shuffled,) = warnings(table), warnings(table.sample(fraction=1, shuffle=True, seed=1))
    assert (shuffled.message, shuffled.cells, shuffled.confidence) == (
        finding.message,
        finding.cells,
        finding.confidence,
    )
    assert not finding.blankable
    assert set(finding.line.y[finding.line.suspect]) <= set(y[rows])
    assert finding.line.suspect.any()
    assert not finding.line.suspect.all()


def test_a_finding_names_the_series_the_times_and_the_length(weather, hourly):
    frozen = weather(seed=1)
    frozen[48:96] = 17.31
    table = pl.concat(
        [hourly(level=y).with_columns(site=pl.lit(name)) for name, y in [("a", weather()), ("b", frozen)]]
    )
    (finding,) = amiss.audit(table).warnings
    assert finding.message.startswith(
        'in site "b", 17.31 repeats for 48 readings, from 2021-01-03 00:00 to 2021-01-04 23:00'
    )
    assert (finding.group, finding.values, finding.count) == ("b", (17.31,), 48)


def test_a_shift_names_a_known_factor_and_its_repair(weather, hourly):
    (finding,) = warnings(hourly(level=spoiled(weather(), "shift")[0]))
    assert "at 2021-03-04 12:00, a factor of 1,000" in finding.message
    assert finding.repair.factor == 0.001


def test_a_slipped_decimal_point_keeps_its_repair(weather, hourly):
    y = weather()
    y[700] *= 10
    (finding,) = amiss.audit(hourly(level=y)).warnings
    assert (finding.kind, finding.repair.factor) == ("blip", 0.1)


def test_a_frozen_value_is_found_beside_the_nights(hourly):
    power = (np.sin(np.arange(2_000) * np.pi / 12).clip(0) * np.random.default_rng(0).uniform(200, 900, 2_000)).round(1)
    power[700:730] = power[700]
    assert flagged(hourly(power=power)) == {("stuck", "power"): list(range(700, 730))}


@pytest.mark.parametrize("slip", [-5_000, 5_000])
def test_a_slip_in_a_running_total_blames_that_reading(slip, hourly):
    total = np.random.default_rng(0).poisson(300, 400).cumsum()
    total[200] += slip
    assert [each.rows for each in warnings(hourly(total=total))] == [(200,)]


def test_a_shift_that_is_undone_flags_what_lies_between(weather, hourly):
    y = weather()
    y[900:1_100] *= 100
    assert flagged(hourly(level=y)) == {("shift", "level"): list(range(900, 1_100))}


def test_zeros_in_summer_are_blips(weather, hourly):
    y = (weather(8_760) - 5 - 12 * np.cos(np.arange(8_760) * 2 * np.pi / 8_760)).round(1)
    rows = [4_000, 4_211, 4_500, 4_777, 5_003]
    y[rows] = 0
    assert flagged(hourly(outdoor=y)) == {("blip", "outdoor"): rows}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("days", [90, 400])
class TestRunningTotals:
    @pytest.fixture
    def totals(self, seed, days):
        rng = np.random.default_rng(seed)
        dates = np.datetime64("2020-03-01") + np.arange(days)
        return {"date": dates, "cases": rng.poisson(300, days).cumsum(), "deaths": rng.poisson(9, days).cumsum()}

    def test_are_quiet(self, totals):
        assert warnings(pl.DataFrame(totals)) == []

    @pytest.mark.parametrize(("taker", "giver"), [("cases", "deaths"), ("deaths", "cases")])
    def test_one_takes_the_other_s_value_on_the_last_day(self, totals, days, taker, giver):
        totals[taker][-1] = totals[giver][-1]
        assert [(each.kind, each.column, each.rows) for each in warnings(pl.DataFrame(totals))] == [
            ("blip", taker, (days - 1,))
        ]

    def test_one_stands_still_at_the_end(self, totals, days):
        totals["deaths"][-18:] = totals["deaths"][-18]
        assert flagged(pl.DataFrame(totals)) == {("stuck", "deaths"): list(range(days - 18, days))}


@pytest.mark.parametrize("seed", range(3))
def test_a_column_that_takes_another_s_values_is_copied(seed, hourly):
    rng = np.random.default_rng(seed)
    tables = []
    for station in "abc":
        so2, pm10 = rng.lognormal(1.3, 0.3, 400).round(), rng.lognormal(3.8, 0.4, 400).round()
        if station == "c":
            so2[-18:] = pm10[-18:]
        tables.append(hourly(so2=so2, pm10=pm10).with_columns(station=pl.lit(station)))
    assert flagged(pl.concat(tables)) == {("copied", "so2"): list(range(1_182, 1_200))}


def test_a_code_stays_a_placeholder_and_hides_nothing(weather, hourly):
    y, rows = spoiled(weather(), "stuck")
    y[100:160] = y[[900, 1_300]] = -9999
    found = flagged(hourly(level=y))
    assert found == {("placeholder", "level"): [*range(100, 160), 900, 1_300], ("stuck", "level"): rows}


def test_look_alikes_are_left_alone(weather, hourly):
    rng, hours = np.random.default_rng(0), np.arange(2_000)
    table = hourly(
        solar=(np.sin(hours * np.pi / 12).clip(0) * rng.uniform(200, 900, 2_000)).round(1),
        rain=(rng.gamma(0.6, 2, 2_000) * (weather(seed=3) > 20)).round(1),
        tariff=np.repeat(rng.uniform(10, 20, 20), 100).round(2),
        coarse=(weather() / 3).round(),
        counter=1_000 + 7 * hours,
        timetable=np.tile(rng.integers(0, 90, 24), 84)[:2_000],
        daily_meter=rng.poisson(9, (84, 24)).cumsum(axis=1).ravel()[:2_000],
        nightly_job=rng.normal(20, 1, 2_000).round(2) + 40 * (hours % 24 == 3),
    )
    assert [each.message for each in warnings(table)] == []


def test_a_dip_that_every_site_shares_is_an_event(weather, hourly):
    def sites(dipping):
        dip = 12 * (np.arange(2_000) == 900)
        return pl.concat(
            hourly(load=weather(seed=n) + 30 - dip * (n < dipping), site=[f"s{n}"] * 2_000) for n in range(4)
        )

    assert [each.kind for each in warnings(sites(1))] == ["blip"]
    assert warnings(sites(4)) == []


def test_a_table_is_judged_the_same_in_pieces(weather, hourly, monkeypatch):
    table = pl.concat(
        hourly(level=spoiled(weather(seed=n), kind)[0], site=[kind] * 2_000) for n, kind in enumerate(sorted(KINDS))
    )
    whole = flagged(table)
    monkeypatch.setattr(series, "PIECE", 2_500)
    assert flagged(table) == whole
    assert {kind for kind, _ in whole} == KINDS


def test_a_proposed_plan_flags_the_stretch_and_changes_nothing(weather, hourly, tmp_path):
    y, rows = spoiled(weather(), "stuck")
    table = hourly(level=y)
    amiss.audit(table).plan().save(tmp_path / "plan.toml")
    plan = amiss.Plan.load(tmp_path / "plan.toml")
    treated = plan.apply(table)
    assert treated["level"].equals(table["level"])
    (mark,) = set(treated.columns) - set(table.columns)
    assert treated[mark].arg_true().to_list() == rows


@pytest.mark.parametrize("seed", range(40))
def test_odd_series_never_break_the_search(seed, hourly):
    rng = np.random.default_rng(seed)
    n = int(rng.choice([30, 31, 45, 200]))
    pool = np.array([0, -0.0, 1, 2, 5, 7.5, 1e308, -1e308, 1e-300, np.inf, np.nan])
    columns = {
        "odd": rng.choice(pool, n),
        "runs": np.repeat(rng.normal(size=n), rng.geometric(rng.uniform(0.05, 1), n))[:n],
        "sparse": np.where(rng.random(n) < rng.random(), np.nan, rng.standard_cauchy(n).cumsum()),
        "huge": 2**62 + rng.integers(0, 9, n).cumsum(),
    }
    table = hourly(**{name: columns[name] for name in rng.permutation(list(columns))[: rng.integers(1, 5)]})
    for finding in amiss.audit(table).findings:
        assert finding.kind not in KINDS or finding.count > 0


def test_a_peg_is_explained_and_not_called_stuck():
    rate = (4 * np.exp(np.random.default_rng(0).normal(0, 0.015, 400).cumsum())).round(4)
    rate[200:280] = rate[200].round(1)
    table = {"month": np.arange("1990-01", "2023-05", dtype="datetime64[M]").astype("datetime64[D]"), "rate": rate}
    report = amiss.audit(table)
    assert report.warnings == ()
    assert ("stuck", "genuine") in [(each.kind, each.cause) for each in report.findings]


def test_a_series_that_freezes_for_its_second_half_is_stuck(weather, hourly):
    y = weather()
    y[1_000:] = y[1_000]
    assert flagged(hourly(level=y)) == {("stuck", "level"): list(range(1_000, 2_000))}


def test_several_slips_keep_their_repair(hourly):
    y = np.random.default_rng(0).normal(70, 9, 600).round(1)
    y[[100, 250, 251, 400]] *= 1_000
    (finding,) = amiss.audit(hourly(amount=y), time="time").warnings
    assert (finding.count, finding.repair.factor) == (4, 0.001)


def test_a_change_of_level_is_found_in_noise(hourly):
    y = np.random.default_rng(0).gamma(6, 10, 2_000).round(1)
    y[1_400:] = (y[1_400:] / 2.5).round(1)
    (((kind, _), rows),) = flagged(hourly(amount=y)).items()
    assert (kind, rows[-1]) == ("shift", 1_999)
    assert abs(rows[0] - 1_400) <= 5


def test_glitches_that_come_thick_and_fast_do_not_excuse_each_other(weather, hourly):
    y, rows = weather(), [700, 703, 708, 711, 713, 718, 722, 729, 731, 734, 739, 744, 747, 751]
    y[rows] += 25
    assert flagged(hourly(level=y)) == {("blip", "level"): rows}


def test_a_running_total_that_falls_a_little_is_blamed_there(hourly):
    rng = np.random.default_rng(0)
    total = rng.poisson(300 * np.exp(1.5 * np.sin(np.arange(900) / 70))).cumsum()
    total[400:] -= total[400] - total[399] + 40
    assert flagged(hourly(total=total)) == {("blip", "total"): [400]}


def habits():
    rng, hours = np.random.default_rng(0), np.arange(2_000)
    sun = np.sin(hours * np.pi / 12).clip(0) * rng.uniform(700, 1_100, 2_000)
    is_on = (hours % 24 > 8) & (hours % 24 < 18)
    return {
        "clipped": np.minimum(sun, 731.4).round(1),
        "switched": is_on * rng.normal(450, 10, 2_000).round(1),
        "scheduled": (rng.normal(20, 1, 2_000) + 200 * (hours % 168 == 3)).round(2),
    }


@pytest.mark.parametrize("habit", habits())
def test_order_explains_a_habit_that_would_earn_a_warning_without_it(habit, hourly):
    table = hourly(amount=habits()[habit])
    blind, report = amiss.audit(table, time=False), amiss.audit(table)
    assert blind.warnings or blind.questions
    assert not (report.warnings or report.questions)
    assert [each.cause for each in report.findings if each.kind in KINDS] == ["genuine"]


def test_order_excuses_neither_a_chosen_ceiling_nor_a_filled_value(weather, hourly):
    filled = weather(seed=1)
    filled[np.random.default_rng(0).choice(2_000, 150)] = filled.mean().round(2)
    report = amiss.audit(hourly(capped=np.minimum(weather(), 20), filled=filled))
    assert {each.column for each in report.warnings} == {"capped", "filled"}


def test_a_direction_that_passes_north_has_not_jumped(weather, hourly):
    level = weather()
    bearing = ((360.5 + 9 * (level - level.max())) % 360).round(1)
    assert [each.kind for each in warnings(hourly(reading=bearing))] == ["blip"]
    assert warnings(hourly(wind_dir=bearing)) == []


@pytest.mark.parametrize("seed", range(8))
def test_a_direction_shifts_alike_wherever_north_lies(seed, hourly):
    gusts = np.convolve(np.random.default_rng(seed).normal(0, 3, 2_009), np.ones(10), "valid")
    assert warnings(hourly(wind_dir=((gusts + np.linspace(-45, 45, 2_000)) % 360).round(1))) == []
    for start in (5, 100, 238):
        veered = start + gusts + 120 * (np.arange(2_000) >= 1_500)
        (shift,) = warnings(hourly(wind_dir=(veered % 360).round(1)))
        levels = np.array(re.search(r"about ([\d.]+) to ([\d.]+)", shift.message).groups(), dtype=float)
        assert (shift.kind, shift.count) == ("shift", 500)
        assert (np.cos(np.radians(levels - [start, start + 120])) > 0.8).all()  # within four times the gusts


def test_a_lone_shower_is_no_blip(hourly):
    rain = np.zeros(2_000)
    rain[[100, 101, 400, 900, 901, 902, 1_300, 1_700]] = 0.2, 0.4, 0.3, 0.1, 0.6, 0.2, 9.5, 0.5
    assert warnings(hourly(rain=rain)) == []


def test_a_plain_blip_is_not_lost_in_a_long_series(hourly):
    y = (50 + 10 * np.sin(np.arange(300_000) * np.pi / 144) + np.random.default_rng(0).normal(0, 0.3, 300_000)).round(2)
    y[200_088] += 15
    assert flagged(hourly(level=y)) == {("blip", "level"): [200_088]}


def test_a_price_may_take_its_usual_step_several_times_running(rng):
    steps = rng.choice([-2, -1, 1, 1, 2, 4], 3_000) * (rng.random(3_000) < 0.9)
    steps[700:710] = [4, *[1] * 8, -2]
    assert not warnings({"step": np.arange(3_000), "price": (20 + 0.94373 * steps.cumsum()).round(4)}, time="step")

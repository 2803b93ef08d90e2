"""What `check` sees in a batch as a whole, in its order, its groups and its rules."""

import re
import runpy
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest

import amiss
from amiss import Plan

ROOT = Path(__file__).parents[2]
orders = runpy.run_path(str(ROOT / "examples" / "make_orders.py"))["orders"]
col = pl.col
row = pl.int_range(pl.len())


def planned(table, **options):
    return Plan.from_toml(amiss.audit(table, **options).plan().to_toml())


def warned(batch, plan):
    return sorted((finding.column, finding.kind) for finding in amiss.check(batch, plan).warnings)


def where(condition, name, value):
    return pl.when(condition).then(value).otherwise(col(name)).alias(name)


def weather(start, hours, sites=(("field", 0),), step=1, seed=0):
    """Dew points that follow the year, the day and the last few hours."""
    rng = np.random.default_rng(seed)
    time = pl.Series([start + timedelta(hours=hour) for hour in range(0, hours, step)])
    season = -15 * np.cos((time.dt.ordinal_day().to_numpy() - 15) / 365 * 2 * np.pi)

    def air():
        return np.convolve(rng.normal(0, 0.8, len(time) + 11), np.ones(12), "valid")

    shared = season + air()
    return pl.concat(
        pl.DataFrame({"time": time, "site": site, "dew": (shared + offset + air() / 3).round(1)})
        for site, offset in sites
    )


@pytest.fixture(scope="module")
def shop():
    return planned(orders(1, 3000))


@pytest.fixture(scope="module")
def january():
    return planned(weather(datetime(2023, 1, 1), 744))


@pytest.fixture(scope="module")
def year():
    return planned(weather(datetime(2023, 1, 1), 8760, step=3))


SITES = (("hill", 0), ("coast", 12), ("town", 24))


@pytest.fixture(scope="module")
def sites():
    return planned(weather(datetime(2023, 1, 1), 744, SITES), by="site")


@pytest.mark.parametrize("rows", [1, 2, 9, 60, 700])
def test_honest_batches_pass(shop, january, year, sites, rows):
    for seed in range(2, 5):
        winter, later = datetime(2024, 1, 1), datetime(2024, 3 * seed - 2, 1)
        assert warned(orders(seed).head(rows), shop) == []
        assert warned(weather(winter, rows, seed=seed), january) == []
        assert warned(weather(later, rows, seed=seed), year) == []
        assert warned(weather(winter, rows, SITES, seed=seed), sites) == []
        assert "dew" not in dict(warned(weather(winter, rows, SITES[seed - 2 :][:1], seed=seed), sites))


@pytest.mark.parametrize(
    "frozen", [row >= 0, row >= 2, row >= 350, row.is_between(300, 400)], ids=["all", "most", "half", "days"]
)
def test_a_frozen_sensor(january, frozen):
    batch = weather(datetime(2024, 1, 1), 700, seed=1)
    (finding,) = amiss.check(batch.with_columns(where(frozen, "dew", batch["dew"][350])), january).warnings
    assert finding.values == (batch["dew"][350],)
    assert finding.kind == "stuck" or (finding.kind == "spike" and 350 <= finding.count < 700)


def test_a_frozen_column_needs_no_order(shop):
    assert warned(orders(2).with_columns(units=9), shop) == [("units", "stuck")]
    assert warned(orders(2).head(3).with_columns(units=9), shop) == []


def test_the_rate_of_the_day_may_fill_its_batch():
    rng = np.random.default_rng(0)
    day = np.repeat(np.arange(61), 100)
    rate = (1.1 + rng.normal(0, 0.004, 61).cumsum()).round(4)[day]
    table = pl.DataFrame({"sold": np.datetime64("2024-01-01") + day, "rate": rate, "paid": rng.gamma(4, 9, 6100)})
    assert warned(table[6000:], planned(table[:6000])) == []


@pytest.mark.parametrize("keyed", [True, False])
@pytest.mark.parametrize("again", [700, 70])
def test_rows_loaded_twice(keyed, again):
    past, batch = (table if keyed else table.drop("order_id", "placed", "packed") for table in (orders(1), orders(2)))
    (finding,) = amiss.check(pl.concat([batch, batch.head(again)]), planned(past)).warnings
    assert (finding.kind, finding.count) == ("duplicate", again)


def test_answers_loaded_twice_though_any_could_repeat():
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"vote": rng.choice(["yes", "no"], 1500), "trust": rng.binomial(30, 0.5, 1500)})
    plan, batch = planned(table[:1000]), table[1000:]
    twice = pl.concat([batch, batch]).sample(fraction=1, shuffle=True, seed=0)
    for data, counts in (batch, []), (twice, [500]), (pl.concat([batch, batch[:80]]), [80]):
        assert [finding.count for finding in amiss.check(data, plan).warnings] == counts


def test_a_key_that_repeats(shop):
    (finding,) = amiss.check(orders(2).with_columns(where(row == 9, "order_id", 200_003)), shop).warnings
    assert (finding.kind, finding.column, finding.rows) == ("duplicate", "order_id", (9,))


@pytest.mark.parametrize("rows", [1, 700])
@pytest.mark.parametrize(
    ("name", "value"), [("total", col("total") + 2), ("packed", col("placed") - timedelta(minutes=5))]
)
def test_one_row_breaks_a_learned_rule(shop, rows, name, value):
    (finding,) = amiss.check(orders(2).head(rows).with_columns(where(row == 0, name, value)), shop).warnings
    assert (finding.kind, finding.rows, name in finding.rule.columns) == ("combination", (0,), True)


def test_a_rule_may_have_as_many_exceptions_as_it_was_learned_with():
    def having(seed, step):
        return orders(seed, 2000).with_columns(where(row % step == 0, "total", col("total") + 4.95))

    plan = planned(having(1, 200))
    assert (warned(having(2, 200), plan), warned(having(2, 12), plan)) == ([], [("total", "combination")])


def test_a_deleted_rule_stays_deleted(shop):
    batch = orders(2).with_columns(where(row == 0, "total", col("total") + 2))
    assert warned(batch, replace(shop, rules=())) == []


def test_a_rule_of_ones_own_needs_no_baseline():
    plan = Plan.from_toml('version = 2\n[[rule]]\nholds = "end >= start"')
    assert warned({"start": 3, "end": 2}, plan) == [("end", "combination")]
    assert [rule.text for rule in amiss.check({"start": 3, "end": 4}, plan).rules] == ["end >= start"]


def test_durations_that_no_column_holds(shop):
    batch = orders(2, 3000).with_columns(where(row % 69 == 0, "packed", col("packed") + timedelta(hours=22)))
    (finding,) = amiss.check(batch, shop).warnings
    assert (finding.column, finding.count) == ("packed", 44)


@pytest.mark.parametrize(("kept", "name"), [(col("channel") != "shop", "channel"), (col("goods") > 0, "goods")])
def test_rows_of_one_sort_are_lost(shop, kept, name):
    assert (name, "out-of-range") in warned(orders(2).filter(kept), shop)
    assert warned(orders(2).filter(kept).head(10), shop) == []


def test_a_batch_need_not_hold_every_month():
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"month": rng.choice(["jan", "feb", "mar", "apr", "may"], 3000), "x": rng.normal(9, 1, 3000)})
    plan = planned(table[:2000])
    assert warned(table[2000:].filter(month="may"), plan) == []
    assert warned(table[2000:].filter(col("month") != "mar"), plan) == [("month", "out-of-range")]


@pytest.mark.parametrize("hours", [30, 700])
def test_one_site_reads_like_another(sites, hours):
    batch = weather(datetime(2024, 1, 1), hours, (("hill", 12), *SITES[1:]), seed=1)
    (finding,) = amiss.check(batch, sites).warnings
    assert (finding.kind, finding.group, finding.count) == ("shift", "hill", hours)
    assert "reads like coast" in finding.message
    assert warned(batch, planned(weather(datetime(2023, 1, 1), 744, SITES))) == []


def test_one_site_of_many_is_frozen():
    many = [(f"s{number}", number) for number in range(12)]
    plan, batch = planned(weather(datetime(2023, 1, 1), 200, many), by="site"), weather(datetime(2024, 1, 1), 60, many)
    (finding,) = amiss.check(batch.with_columns(where(col("site") == "s3", "dew", -11.3)), plan).warnings
    assert (finding.kind, finding.group, finding.count) == ("stuck", "s3", 60)


def test_one_row_is_judged_in_its_group(sites):
    reading = {"time": datetime(2024, 1, 9), "dew": 9.5}
    assert warned(reading | {"site": "town"}, sites) == []
    assert warned(reading | {"site": "hill"}, sites) == [("dew", "extreme")]


def test_planning_again_keeps_the_groups(sites):
    again = amiss.audit(weather(datetime(2024, 1, 1), 744, SITES, seed=1), plan=sites).plan()
    assert (again.by, list(again.baseline["dew"].groups)) == (("site",), ["coast", "hill", "town"])


@pytest.mark.parametrize("name", ["dew", "DEWP", "x"])
def test_summer_is_a_moved_level_and_no_flipped_sign(name):
    winter, summer = (weather(datetime(2023, month, 1), 744, seed=month).rename({"dew": name}) for month in (1, 7))
    for past, batch in (winter, summer), (summer, winter):
        (finding,) = amiss.check(batch, planned(past)).warnings
        assert (finding.kind, finding.cause, finding.repair) == ("shift", "unclear", None)
        assert finding.message.startswith("the level moved")


def test_a_flipped_sign_is_still_named(shop):
    found = amiss.check(orders(2).with_columns(-col("goods")), shop).warnings
    assert [one.repair.factor for one in found if one.kind == "unit-slip"] == [-1]


def test_a_year_knows_its_seasons(year):
    july = weather(datetime(2024, 7, 1), 700, seed=1)
    (finding,) = amiss.check(july.with_columns(col("dew") - 30), year).warnings
    assert (finding.kind, "in this season" in finding.message) == ("shift", True)
    (finding,) = amiss.check(july.with_columns(col("dew") * 1.8 + 32), year).warnings
    assert (finding.kind, finding.repair.factor) == ("unit-slip", pytest.approx(1 / 1.8))


def test_sites_far_apart_still_have_seasons():
    apart = ("hill", 0), ("coast", 40), ("town", 80)
    plan = planned(weather(datetime(2023, 1, 1), 8760, apart, step=12), by="site")
    july = weather(datetime(2024, 7, 1), 200, apart, seed=1)
    assert (len(plan.baseline["dew"].months), warned(july, plan)) == (12, [])
    assert "dew" not in dict(warned(july.filter(site="town"), plan))


@pytest.mark.parametrize("month", [1, 4, 7])
def test_a_site_reads_like_another_in_any_season(month):
    plan = planned(weather(datetime(2023, 1, 1), 8760, SITES, step=12), by="site")
    assert warned(weather(datetime(2024, month, 1), 700, SITES, seed=1), plan) == []
    (finding,) = amiss.check(weather(datetime(2024, month, 1), 700, (("hill", 12), *SITES[1:]), seed=1), plan).warnings
    assert (finding.group, "reads like coast" in finding.message) == ("hill", True)


def test_a_trend_is_no_season():
    table = weather(datetime(2023, 1, 1), 8760, step=6).with_columns(dew=row / 10 + (row * 7 % 13))
    assert planned(table).baseline["dew"].months is None


def test_one_huge_order_does_not_widen_a_renewed_plan(shop):
    renewed = amiss.audit(orders(2).with_columns(where(row == 5, "units", 74_000)), plan=shop).plan()
    assert renewed.baseline["units"].limits[1] < 100
    assert [name for name, _ in warned(orders(3).with_columns(where(row == 5, "units", 900)), renewed)] == ["units"]


def test_every_engine_sees_the_same(shop):
    batch = orders(2).filter(col("channel") != "shop").with_columns(where(row == 3, "total", col("total") + 2))
    expected = [("channel", "out-of-range"), ("total", "combination")]
    for data in batch, batch.lazy(), batch.to_pandas(), duckdb.from_arrow(batch.to_arrow()):
        assert warned(data, shop) == expected


def test_a_report_says_what_was_checked(january):
    report = amiss.check(weather(datetime(2024, 1, 1), 100, seed=1), january)
    assert (report.checked["stuck"], report.checked["placeholder"]) == (("dew",), ("time", "site", "dew"))


def test_a_plan_of_version_1_still_checks(visits):
    plan, batch = Plan.load(ROOT / "tests" / "plans" / "version1" / "proposed.toml"), visits(seed=1).head(400)
    assert warned(batch, plan) == []
    assert warned(batch.head(1).with_columns(age=-999), plan) == [("age", "placeholder")]
    assert warned(batch.with_columns(col("weight_kg") / 0.4536), plan) == [("weight_kg", "unit-slip")]
    assert warned(batch.with_columns(height_cm=171), plan) == [("height_cm", "stuck")]


def test_the_recipe_for_a_monthly_file(run):
    """Each command of the page is run. It must print what follows it there, and fail only if that shows a warning."""
    page = (ROOT / "docs" / "checking.md").read_text("utf-8")
    steps = [step for block in re.findall(r"(?s)```console\n(.*?)```", page) for step in block.split("$ ")[1:]]
    for command, _, shown in (step.partition("\n") for step in steps):
        program, _, arguments = command.partition(" ")
        if program == "python":
            runpy.run_path(str(ROOT / arguments), run_name="__main__")
            continue
        status, said = run(arguments)
        assert status == ("warning[" in shown)
        assert all(" ".join(part.split()) in " ".join(said.split()) for part in shown.split("..."))
    assert len(steps) >= 5

    with Path("plan.toml").open("a") as plan:
        plan.write(re.search(r"(?s)```toml\n(.*?)```", page)[1])
    step = re.search(r"run: amiss (.*)", page)[1]
    assert [run(step.replace('"$BATCH"', month))[0] for month in ("february.csv", "march.csv")] == [0, 1]
    assert "The unit has changed" in Path("check.html").read_text("utf-8")

import json
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest

import amiss
from amiss import AmissError, Plan

col = pl.col


@pytest.fixture(scope="module")
def plan(visits):
    return Plan.from_toml(amiss.audit(visits()).plan().to_toml())


@pytest.fixture
def batch(visits):
    """An honest batch from five years on."""
    later = visits(seed=1).head(400)
    return later.with_columns(col("visit_id") + 50_000, col("visit_date") + timedelta(days=1826))


def warned(batch, plan):
    return [(finding.column, finding.kind) for finding in amiss.check(batch, plan).warnings]


def first(column, value):
    return pl.when(pl.int_range(pl.len()) == 0).then(pl.lit(value)).otherwise(col(column)).alias(column)


def every(step, column, value):
    return pl.when(pl.int_range(pl.len()) % step == 0).then(pl.lit(value)).otherwise(col(column)).alias(column)


def test_the_table_of_the_plan_holds_nothing_new(plan, visits):
    assert amiss.check(visits(), plan).findings == ()
    assert amiss.check(plan.apply(visits()), plan).findings == ()


@pytest.mark.parametrize("rows", [1, 3, 30, 300])
def test_however_odd_a_table_is_it_passes_its_own_plan(rows):
    rng = np.random.default_rng(rows)
    table = {
        "endless": rng.choice([0, 1.5, np.inf, -np.inf], rows),
        "huge": rng.choice([0.5, 1e308, -1e308, 1.7e308], rows),
        "tiny": rng.random(rows) * 1e-310,
        "wild": rng.standard_cauchy(rows),
        "wide": rng.integers(-(2**63), 2**63 - 1, rows),
        "empty": np.full(rows, np.nan),
        "coded": np.full(rows, 999),
        "wordy": [f"w{row}" if row % 5 == 4 else str(row) for row in range(rows)],
        "lasted": rng.integers(0, 10**9, rows).astype("m8[ms]"),
    }
    assert warned(table, Plan.from_toml(amiss.audit(table).plan().to_toml())) == []


def test_honest_batches_of_any_size_are_quiet(plan, visits, batch):
    assert warned(batch, plan) == []
    for seed in range(10, 40):
        assert warned(visits(seed).head([0, 1, 3, 30, 400][seed % 5]), plan) == []


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (first("age", -999), ("age", "placeholder")),
        (first("age", -1), ("age", "placeholder")),
        (first("nights", -1), ("nights", "placeholder")),
        (first("height_cm", 0), ("height_cm", "placeholder")),
        (first("visit_id", -999), ("visit_id", "placeholder")),
        (first("bill", float("inf")), ("bill", "extreme")),
        (first("ward", "unknown"), ("ward", "placeholder")),
        (first("ward", "NORTH"), ("ward", "out-of-range")),
        (first("visit_date", date(1900, 1, 1)), ("visit_date", "placeholder")),
        (first("visit_date", date(2204, 3, 9)), ("visit_date", "extreme")),
        (first("weight_kg", 612.0), ("weight_kg", "unit-slip")),
        (first("weight_kg", 310.0), ("weight_kg", "extreme")),
        (first("height_cm", 1.71), ("height_cm", "unit-slip")),
        (col("age") > 50, ("age", "out-of-range")),
        (col("age").cast(pl.String) + " or so, we think", ("age", "out-of-range")),
    ],
)
@pytest.mark.parametrize("rows", [1, 400])
def test_a_fault_is_caught_in_one_row_or_many(plan, batch, change, expected, rows):
    assert warned(batch.head(rows).with_columns(change), plan) == [expected]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (col("weight_kg") / 0.4536, ("weight_kg", "unit-slip")),
        (col("height_cm") / 2.54, ("height_cm", "unit-slip")),
        (col("bill") * 100, ("bill", "unit-slip")),
        (col("glucose") / 18, ("glucose", "unit-slip")),
        (every(3, "glucose", 0), ("glucose", "placeholder")),
        (every(5, "age", None), ("age", "placeholder")),
        (every(3, "weight_kg", 75.0), ("weight_kg", "spike")),
        (every(2, "bill", 2000.0), ("bill", "cap")),
        (every(2, "ward", "west"), ("ward", "out-of-range")),
    ],
)
def test_a_change_in_the_whole_batch_is_one_finding(plan, batch, change, expected):
    assert warned(batch.with_columns(change), plan) == [expected]


@pytest.mark.parametrize(
    "change",
    [
        first("ward", "west"),
        first("height_cm", 205),
        first("age", 99),
        first("age", None),
        every(20, "glucose", 0),
        col("glucose").replace(0, 100),
        col("bill") * 1.15,
        pl.lit(date(2026, 1, 1)).alias("visit_date"),
        pl.lit(1).alias("added"),
        col("age").cast(pl.Float32),
    ],
)
def test_ordinary_news_is_no_warning(plan, batch, change):
    assert warned(batch.with_columns(change), plan) == []


def test_one_row_is_not_too_few(plan, batch):
    assert "nothing amiss" in str(amiss.check(batch.head(1), plan))


def test_a_check_proposes_entries_and_leaves_the_baseline(plan, batch):
    coded = batch.with_columns(first("age", -999))
    wider = amiss.check(coded, plan).plan()
    assert (wider.baseline, wider.entries[:-1], wider.entries[-1].action) == (plan.baseline, plan.entries, "blank")
    assert warned(coded, wider) == []


def test_rare_zeros_that_become_common_are_caught():
    rooms = np.random.default_rng(0).binomial(6, 0.6, 3400)
    plan, later = amiss.audit({"rooms": rooms[:3000]}).plan(), pl.DataFrame({"rooms": rooms[3000:]})
    assert warned(later, plan) == []
    assert warned(later.with_columns(every(6, "rooms", 0)), plan) == [("rooms", "placeholder")]


def test_a_repair_is_named(plan, batch):
    (finding,) = amiss.check(batch.with_columns(col("weight_kg") / 0.4536), plan).warnings
    assert (finding.repair.factor, finding.count) == (pytest.approx(0.4536, rel=1e-3), 400)


def test_a_missing_column_is_a_finding_and_not_an_error(plan, batch):
    (finding,) = amiss.check(batch.rename({"glucose": "Glucose mg"}), plan).warnings
    assert (finding.column, "may have become 'Glucose mg'" in finding.message) == ("glucose", True)
    assert warned(batch.drop("height_cm"), plan) == [("height_cm", "out-of-range")]


def test_the_wrong_file_is_one_warning(plan):
    (finding,) = amiss.check({"sku": ["a", "b"], "stock": [3, 4]}, plan).warnings
    assert finding.message.startswith(f"the batch lacks {len(plan.baseline)} of the plan's {len(plan.baseline)} col")
    assert finding.message.endswith("it has sku and stock instead")


def test_counters_years_and_seasons_move_on():
    rng = np.random.default_rng(0)
    day = np.arange(1100)
    table = pl.DataFrame(
        {
            "stamp": 1.7e9 + 86_400.0 * day,
            "ticket": np.cumsum(rng.integers(1, 40, 1100)),
            "year": 2020 + day // 365,
            "week": day // 7,
            "temperature": (11 - 9 * np.cos(day / 58.1) + rng.normal(0, 3, 1100)).round(1),
        }
    )
    plan = amiss.audit(table[:400]).plan()
    assert [found for later in table[400:].iter_slices(28) for found in warned(later, plan)] == []


def test_what_an_entry_covers_raises_nothing(plan, batch, plan_of):
    def having(entry):
        return replace(plan, entries=plan.entries + plan_of(entry).entries)

    coded = batch.with_columns(first("age", -999), first("ward", "north"))
    assert warned(coded, having('column = "age"; below = 0; action = "blank"')) == []
    assert warned(coded, having('column = "age"; below = 0; where = { ward = "north" }; action = "blank"')) == []
    assert warned(coded, having('column = "age"; below = 0; where = { ward = "east" }; action = "blank"')) != []
    unreviewed = 'column = "age"; below = 20; action = "keep"; reason = "proposed: nothing proves it wrong"'
    assert warned(coded, having(unreviewed)) == [("age", "placeholder")]
    inches = batch.with_columns(col("height_cm") / 2.54)
    assert warned(inches, having('column = "height_cm"; below = 90; action = "rescale"; factor = 2.54')) == []


def test_declared_ranges_need_no_baseline(plan_of):
    plan = plan_of(tail="[valid]\nage = { max = 120 }")
    assert (warned({"age": [120]}, plan), warned({"age": [121]}, plan)) == ([], [("age", "out-of-range")])
    with pytest.raises(AmissError, match="no baseline"):
        amiss.check({"age": [1]}, plan_of())


def test_a_batch_is_judged_where_it_lives(plan, batch):
    coded = batch.with_columns(first("age", -999), every(3, "glucose", 0))
    local = [(found.message, found.count) for found in amiss.check(coded, plan).findings]
    for data in (coded.lazy(), coded.to_pandas(), duckdb.from_arrow(coded.to_arrow())):
        assert [(found.message, found.count) for found in amiss.check(data, plan).findings] == local


def test_the_next_batch_reads_the_same_way(run):
    rows = [f"{10 + day:02}/03/2024;0{2100 + day};{1000 + 37 * day:,}".replace(",", ".") + ",50" for day in range(20)]
    Path("march.csv").write_text("\n".join(["day;zip;cost", *rows]))
    Path("april.csv").write_text("day;zip;cost\n03/04/2024;12134;1.250\n")
    run("plan march.csv -o plan.toml")
    assert Plan.load("plan.toml").apply("april.csv").rows() == [(date(2024, 4, 3), "12134", 1250)]
    assert run("check april.csv --plan plan.toml")[0] == 0


def test_the_command_exits_with_the_verdict(run, plan, batch):
    plan.save("plan.toml")
    batch.write_csv("good.csv")
    batch.with_columns(first("age", -999)).drop("bill").write_csv("bad.csv")
    assert run("check good.csv --plan plan.toml")[0] == 0
    status, said = run("check bad.csv --plan plan.toml --format json --html bad.html")
    found = {finding["column"]: finding["rows"] for finding in json.loads(said)["findings"]}
    assert (status, found, "-999" in Path("bad.html").read_text()) == (1, {"age": [0], "bill": []}, True)
    assert run("check bad.csv --plan absent.toml")[0] == 2


def test_half_a_year_of_house_sales_judges_the_weeks_that_follow(shared):
    sales = amiss.read(shared / "data" / "tables" / "king_county.csv")
    week = (col("date") - col("date").min()).dt.total_days() // 7
    plan = amiss.audit(sales.filter(week < 26)).plan()
    weeks = [rows.drop("n") for rows in sales.with_columns(n=week).filter(col("n") >= 26).partition_by("n")]
    assert len(weeks) >= 26
    assert sum(bool(warned(later, plan)) for later in weeks) <= 1

    for later in [later for later in weeks if later.height >= 300][:4]:
        assert ("sqft_living", "placeholder") in warned(later.with_columns(first("sqft_living", -999)), plan)
        assert ("sqft_living", "unit-slip") in warned(later.with_columns(col("sqft_living") * 0.0929), plan)
        assert ("bathrooms", "placeholder") in warned(later.with_columns(every(5, "bathrooms", 0)), plan)
        assert ("grade", "out-of-range") in warned(later.drop("grade"), plan)
        assert ("yr_renovated", "placeholder") in warned(later.with_columns(every(1, "yr_renovated", 0)), plan)


def test_one_row_may_be_a_dict_or_a_pandas_row(plan, batch):
    coded = batch.with_columns(first("age", -999))
    for row, expected in enumerate([[("age", "placeholder")], []]):
        assert warned(coded.row(row, named=True), plan) == expected
        assert warned(coded.to_pandas().iloc[row], plan) == expected


def test_a_unit_is_caught_whatever_the_column_is_called():
    loads = np.random.default_rng(0).lognormal(3, 0.6, 4000)
    plan = amiss.audit({"x": loads[:3000]}).plan()
    assert warned({"x": loads[3000:]}, plan) == []
    assert warned({"x": loads[3000:] * 2.2046}, plan) == [("x", "unit-slip")]


def test_what_clean_writes_passes_the_plan_of_a_file_with_decimal_commas(run, visits):
    visits().write_csv("in.csv", separator=";", decimal_comma=True)
    run("plan in.csv -o plan.toml")
    assert run("clean in.csv --plan plan.toml -o out.parquet")[0] == 0
    assert run("clean out.parquet --plan plan.toml -o out.csv")[0] == 0  # and the two logs do not collide
    assert run("check out.csv --plan plan.toml")[0] == 0


def test_the_only_sheet_of_a_batch_may_have_any_name(run, visits, batch):
    visits().write_excel("march.xlsx", worksheet="March")
    batch.write_excel("april.xlsx", worksheet="April")
    run("plan march.xlsx -o plan.toml")
    assert run("check april.xlsx --plan plan.toml")[0] == 0


def test_the_tiniest_numbers_have_a_spread():
    plan = amiss.audit({"x": [5e-324] * 400 + [n * 5e-324 for n in range(2, 60)]}).plan()
    assert [column for column, _ in warned({"x": np.linspace(1, 2, 50)}, plan)] == ["x"]


@pytest.mark.parametrize("mean", [0.4, 1, 2])
@pytest.mark.parametrize("seed", range(3))
def test_a_short_count_may_set_a_record_but_not_grow_tenfold(mean, seed):
    counts = np.random.default_rng(seed).poisson(mean, 1000)
    plan, most = amiss.audit({"x": counts}).plan(), int(counts.max())
    assert warned({"x": [*counts, most + 2]}, plan) == []
    assert [column for column, _ in warned({"x": [*counts, 10 * most + 1]}, plan)] == ["x"]

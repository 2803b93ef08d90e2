"""The rules that an audit learns, and the rows that break them."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import amiss
from amiss import Plan

ROWS = 1200


def put(frame, rows, **cells):
    return frame.with_columns(frame[name].clone().scatter(rows, value) for name, value in cells.items())


def learned(table):
    return {entry.rule.text for entry in amiss.audit(table).plan().rules}


@pytest.fixture(scope="module")
def trips():
    rng = np.random.default_rng(0)
    start = np.datetime64("2024-05-01", "us") + rng.integers(0, 30 * 86_400, ROWS) * 1_000_000
    fare, card, zone = rng.lognormal(2.5, 0.5, ROWS).round(2), rng.random(ROWS) < 0.6, rng.integers(0, 9, ROWS)
    tip, tolls = (
        (card * fare * rng.uniform(0, 0.3, ROWS)).round(2),
        (rng.random(ROWS) < 0.04) * rng.choice([2.5, 5.75], ROWS),
    )
    return pl.DataFrame(
        {
            "trip_id": rng.permutation(ROWS) + 1000,
            "start": start,
            "end": start + (rng.gamma(2, 400, ROWS).astype(int) + 1) * 1_000_000,
            "zone": [f"Z{one}" for one in zone],
            "borough": np.array(["north", "south", "east"])[zone // 3],
            "payment": np.where(card, "card", "cash"),
            "issuer": pl.Series(rng.choice(["red", "blue", "gold"], ROWS)).set(pl.Series(~card), None),
            "fare": fare,
            "tip": tip,
            "tolls": tolls,
            "total": (fare + tip + tolls).round(2),
        }
    )


def test_every_sort_of_rule_is_learned_and_written(trips):
    assert not amiss.audit(trips).warnings
    assert learned(trips) == {
        "total == fare + tip + tolls",
        "end >= start",
        "zone determines borough",
        'issuer is present exactly when payment is "card"',
        "no two rows have the same trip_id",
    }
    plan = Plan.from_toml(amiss.audit(trips).plan().to_toml())
    assert not amiss.audit(trips, plan=plan).warnings
    assert plan.apply(trips).equals(trips)


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("y == a * b, within 0.01", (pl.col("a") * pl.col("b") / 7 * 7).round(2)),
        ("y == 2.54 * a, within 0.02", (2.54 * pl.col("a")).round(2)),
        ("y == 7 * n + m", 7 * pl.col("n") + pl.col("m")),
        ("y == 100 * a / b, within 0.1", (100 * pl.col("a") / pl.col("b")).round(1)),
    ],
)
def test_products_units_and_weights(text, column):
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"a": rng.uniform(5, 50, 300).round(2), "b": rng.uniform(5, 50, 300).round(2)})
    table = table.with_columns(n=rng.integers(20, 45, 300), m=rng.integers(0, 7, 300)).with_columns(y=column)
    (rule,) = [entry.rule for entry in amiss.audit(table).plan().rules]
    assert set(rule.columns) == {"y", *column.meta.root_names()}
    assert not amiss.engines.matches(table, rule.cells).any()
    assert amiss.engines.matches(put(table, 3, y=table["y"][3] + 5), rule.cells).nonzero()[0].tolist() == [3], text


@pytest.mark.parametrize("seed", range(4))
def test_chance_and_ranges_make_no_rule(seed):
    rng = np.random.default_rng(seed)
    size = rng.normal(100, 10, 400)
    table = {
        "width": (size / 3 + rng.normal(0, 2, 400)).round(), "length": size.round(), "children": rng.poisson(1.5, 400),
        "age": rng.integers(18, 80, 400), "weight": rng.normal(70, 9, 400), "sex": rng.choice(["f", "m"], 400),
        "born": np.datetime64("1960-01-01") + rng.integers(0, 9000, 400), "ward": rng.choice(list("abcdef"), 400),
        "seen": np.datetime64("2020-01-01") + rng.integers(0, 900, 400),
    }  # fmt: skip
    assert learned(table) == set()


def test_a_part_that_can_be_all_of_its_whole():
    rng = np.random.default_rng(0)
    shots = rng.integers(1, 20, 500)
    assert learned({"shots": shots, "hits": rng.binomial(shots, rng.uniform(0.2, 1, 500))}) == {"shots >= hits"}


@pytest.mark.parametrize("rows", [ROWS, 600])
def test_a_sum_with_a_run_of_exceptions_is_one_finding(trips, rows):
    off, trips = np.arange(0, 43 * 13, 13), trips.head(rows)
    table = put(trips, off, total=(trips["total"].gather(off) + np.resize([1.95, 4.95], 43)).round(2))
    report = amiss.audit(table)
    (finding,) = [finding for finding in report.findings if finding.kind == "combination"]
    assert (finding.level, finding.column, finding.count) == ("warning", "total", 43)
    assert finding.values[0] - finding.evidence["expected"][0] == pytest.approx(4.95)
    assert report.flags(table).filter(kind="combination")["row"].to_list() == off.tolist()
    assert 'holds = "total == fare + tip + tolls"' in report.plan().to_toml()
    assert not [entry for entry in report.plan().entries if entry.kind == "combination"]


@pytest.mark.parametrize("seed", range(3))
def test_a_total_that_is_only_roughly_kept_earns_no_warning(trips, seed):
    rng = np.random.default_rng(seed)
    off = (rng.random(ROWS) < 0.1) * rng.choice([-0.01, 0.01], ROWS) * rng.lognormal(0.3, 1, ROWS)
    assert not amiss.audit(trips.with_columns((trips["total"] + off).round(2))).warnings


def test_a_wrong_part_is_blamed_rather_than_its_total(trips):
    (finding,) = amiss.audit(put(trips, 7, fare=trips["fare"][7] * 100)).warnings
    assert (finding.column, finding.rows, finding.repair.factor) == ("fare", (7,), 0.01)


def test_a_sum_that_is_not_believed_leaves_a_plan_that_can_be_used(trips):
    member = np.arange(ROWS) % 14 == 0
    table = trips.with_columns(total=(trips["total"] * np.where(member, 0.9, 1)).round(2), member=member)
    report = amiss.audit(table)
    assert [(one.level, one.count) for one in report.findings if one.kind == "combination"] == [("note", member.sum())]
    assert Plan.from_toml(report.plan().to_toml()).apply(table).equals(table)


def test_dates_packed_as_numbers_have_an_order():
    rng = np.random.default_rng(0)
    opened = pl.Series(np.datetime64("2015-01-01") + rng.integers(0, 2000, 300))
    closed = opened + pl.Series(rng.integers(0, 90, 300).astype("timedelta64[D]").astype("timedelta64[ms]"))
    table = pl.DataFrame({"opened": opened, "closed": closed}).select(pl.all().dt.strftime("%Y%m%d").cast(int))
    assert "closed >= opened" in learned(table)


def test_a_placeholder_is_neither_present_nor_absent(trips):
    cash = trips["payment"].eq("cash").arg_true()[:4]
    table = put(trips.with_columns(limit=pl.when(payment="card").then(pl.col("trip_id") % 97 + 20)), cash, limit=-999)
    assert [(one.kind, one.count) for one in amiss.audit(table).warnings] == [("placeholder", 4)]


def test_a_placeholder_breaks_no_rule(trips):
    table = put(trips, np.arange(0, ROWS, 40), tip=-999.0)
    report = amiss.audit(table)
    assert [finding.kind for finding in report.warnings] == ["placeholder"]
    assert "unless = { tip = [-999] }" in report.plan().to_toml()
    assert not amiss.audit(table, plan=report.plan()).warnings


@pytest.mark.parametrize(
    ("cells", "kind", "column"),
    [
        ({"end": datetime(2024, 5, 1)}, "combination", "end"),
        ({"zone": "Z0", "borough": "east"}, "combination", "borough"),
        (
            {"payment": "cash", "issuer": "red", "tip": 0.0, "fare": 9.0, "tolls": 0.0, "total": 9.0},
            "combination",
            "payment",
        ),
        ({"trip_id": 1000}, "duplicate", "trip_id"),
    ],
)
def test_one_exception_is_found_with_or_without_a_plan(trips, cells, kind, column):
    table = put(trips, ROWS - 1, **cells)
    for plan in (None, amiss.audit(trips).plan()):
        (finding,) = amiss.audit(table, plan=plan).warnings
        assert (finding.kind, finding.column, finding.rows) == (kind, column, (ROWS - 1,))
        assert finding.rule in [entry.rule for entry in amiss.audit(table, plan=plan).plan().rules] or plan


@pytest.mark.parametrize("zone", ["Europe/Paris", "America/New_York"])
@pytest.mark.parametrize("form", ["zoned", "pandas", "naive"])
def test_trips_across_the_end_of_summer_time(zone, form):
    rng = np.random.default_rng(0)
    start = pl.Series(np.datetime64("2024-10-25", "us") + rng.integers(0, 11 * 86_400, 20_000) * 1_000_000)
    table = pl.DataFrame(
        {"start": start, "end": start + pl.Series(rng.gamma(3, 300, 20_000) * 1e6).cast(pl.Duration("us"))}
    )
    table = table.select(pl.all().dt.replace_time_zone("UTC").dt.convert_time_zone(zone))
    naive = table.select(pl.all().dt.replace_time_zone(None))
    assert (naive["end"] < naive["start"]).any()
    data = {"zoned": table, "pandas": table.to_pandas(), "naive": naive}[form]
    report = amiss.audit(data)
    assert not report.warnings
    assert not amiss.audit(data, plan=report.plan()).warnings


def test_durations_are_audited(trips):
    rows = np.arange(44) * 20
    late = trips["start"].gather(rows) + pl.Series([timedelta(hours=hours) for hours in np.linspace(11, 23.9, 44)])
    (finding,) = [one for one in amiss.audit(put(trips, rows, end=late)).findings if one.column == "end"]
    assert (finding.kind, finding.column, finding.related, finding.count) == ("extreme", "end", ("start",), 44)
    assert finding.rows == tuple(rows[:20])


def test_a_column_that_holds_the_duration_is_a_rule(trips):
    table = trips.select("start", "end", minutes=(pl.col("end") - pl.col("start")).dt.total_minutes())
    assert "minutes == (end - start) / 1 minute, within 1" in learned(table)
    (finding,) = amiss.audit(put(table, 5, minutes=table["minutes"][5] + 20)).warnings
    assert (finding.column, finding.rows) == ("minutes", (5,))


@pytest.mark.parametrize(("rows", "factor"), [(300, 42), (900, 42), (3000, 42), (600, 12)])
def test_one_level_in_another_unit_needs_no_by(rows, factor):
    rng = np.random.default_rng(rows)
    fuel = np.resize(["coal", "gas", "oil"], rows)
    cost = np.resize([45.0, 90 / factor, 90], rows) * rng.lognormal(0, 0.2, rows)
    slipped = np.flatnonzero(fuel == "oil")[5::6][:15]
    cost[slipped] /= factor
    (finding,) = amiss.audit({"fuel": fuel, "cost": cost.round(2), "plant": rng.integers(0, 9, rows)}).warnings
    assert (finding.column, finding.related, list(finding.rows)) == ("cost", ("fuel",), slipped.tolist())


def test_two_cells_with_one_fault_do_not_vouch_for_each_other():
    rng = np.random.default_rng(0)
    close = 100 * np.exp(rng.normal(0, 0.01, 800).cumsum())
    first = close * rng.lognormal(0, 0.008, 800)
    days = pl.DataFrame({"open": first, "close": close}).with_columns(
        high=pl.max_horizontal("open", "close") * rng.uniform(1, 1.01, 800),
        low=pl.min_horizontal("open", "close") * rng.uniform(0.99, 1, 800),
    )
    days = put(days, 300, high=days["high"][300] * 100, close=close[300] * 100).select(pl.all().round(2))
    assert {(one.column, one.rows) for one in amiss.audit(days).warnings} == {("high", (300,)), ("close", (300,))}


@pytest.mark.parametrize("seed", range(3))
def test_neither_the_order_of_columns_nor_pandas_changes_a_finding(trips, seed):
    rng = np.random.default_rng(seed)
    table = pl.concat(
        [trips, trips.with_columns(pl.col("trip_id") + ROWS, pl.col("start", "end") + timedelta(days=30))]
    )
    miles = (table["fare"] * rng.normal(0.3, 0.01, table.height)).round(1)
    table = table.with_columns(miles=miles, seats=pl.Series(rng.integers(1, 30, table.height)).scatter([3, 9], None))
    table = put(put(put(table, 4, miles=miles[4] * 3), 8, borough="west"), 12, total=3.0)

    def found(data):
        report = amiss.audit(data)
        findings = {(one.kind, one.level, one.column, one.values, one.rows, one.confidence) for one in report.findings}
        return findings, {entry.rule.subject for entry in report.plan().rules}

    assert len(found(table)[0]) >= 2
    assert found(table.select(rng.permutation(table.columns).tolist())) == found(table) == found(table.to_pandas())

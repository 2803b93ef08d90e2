"""A plan's rules run in each engine, and find the rows that they find in memory."""

import runpy
from pathlib import Path

import polars as pl
import pytest

from amiss import engines
from amiss.engines import column_counts
from amiss.plans.broken_rules import broken_rules

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:ibis")

CASES = runpy.run_path(str(Path(__file__).parents[1] / "plans" / "test_rules.py"))
TRIPS = CASES["TRIPS"].with_columns(pl.int_range(pl.len()).alias("row key"))


@pytest.mark.parametrize("engine", ["lazy", "duckdb", "sqlite", "postgres", "spark"])
def test_every_engine_finds_the_same_rows(engine, put, monkeypatch):
    monkeypatch.setattr(column_counts, "sample_rows", lambda columns: 5)  # so that the table is not fetched
    data, options = put(engine, TRIPS.drop("at") if engine == "spark" else TRIPS)
    # Parquet's times of day, in nanoseconds, are no type of these engines.
    cases = [case for case in CASES["BROKEN"] if "at <=" not in case[0] or engine in ("lazy", "sqlite", "postgres")]
    cases = [cases[at] for at in (5, 9, -1)] if engine == "spark" else cases  # it plans slowly
    plan = CASES["rules"](*(rule for rule, _ in cases))
    source = engines.open_source(data, key="row key", **options)
    found = broken_rules(plan, source, source.summarise(source.columns))
    assert [list(finding.rows) for finding in found] == [rows for _, rows in cases]


@pytest.mark.parametrize("engine", ["duckdb", "ibis"])
def test_an_engine_drops_what_breaks_a_rule(engine, put):
    plan = CASES["rules"]('holds = "end >= start"; action = "drop"', 'unique = ["id"]; action = "drop"')
    kept = plan.apply(put(engine, TRIPS.drop("at"))[0])
    assert sorted((kept.pl() if engine == "duckdb" else kept.to_polars())["row key"]) in ([0, 2, 4, 5], [0, 3, 4, 5])

"""The kinds that need order, in tables that are not held in memory."""

import numpy as np
import polars as pl
import pytest

import amiss
from amiss.engines import column_counts, stretches
from amiss.engines.streaming import source as streaming

ENGINES = ["lazy", "duckdb", "sqlite", "postgres", "spark"]


@pytest.fixture(scope="module")
def sites():
    rng, n = np.random.default_rng(0), 8_000
    level = (50 + 5 * np.sin(np.arange(n) * np.pi / 12) + rng.normal(0, 0.4, (3, n))).round(2)
    level[0, 3_000:3_040] = level[0, 2_999]
    level[1, 6_006] -= 20
    level[2, 1_000:1_031] = np.linspace(level[2, 1_000], level[2, 1_030], 31)
    time = np.datetime64("2020-01-01", "us") + np.arange(n) * np.timedelta64(1, "h")
    return pl.DataFrame({"time": np.tile(time, 3), "site": np.repeat(["a", "b'", "c"], n), "level": level.ravel()})


@pytest.fixture(autouse=True)
def too_large_to_hold(monkeypatch):
    monkeypatch.setattr(column_counts, "sample_rows", lambda columns: 6_000)
    monkeypatch.setattr(streaming, "HELD_BYTES", 1_000)
    monkeypatch.setattr(streaming, "BATCH_CELLS", 20_000)


def told(report):
    return {(each.kind, each.cells, each.count) for each in report.warnings if each.line}


@pytest.mark.parametrize("engine", ENGINES)
def test_only_suspect_stretches_are_fetched_and_they_give_the_same_findings(engine, put, sites, monkeypatch):
    expected = told(amiss.audit(sites))
    assert {kind for kind, _, _ in expected} == {"stuck", "blip", "interpolated"}
    monkeypatch.setattr(stretches, "FETCHED_CELLS", 3 * 6_000)
    data, options = put(engine, sites if engine == "lazy" else sites.sample(fraction=1, shuffle=True, seed=0))
    report = amiss.audit(data, **options)
    assert told(report) == expected
    (note,) = (note for note in report.notes if "all 24,000 rows were screened" in note)
    assert int(note.split("only the ")[1].split()[0].replace(",", "")) <= 6_000


@pytest.mark.parametrize("engine", ["lazy", "duckdb"])
def test_series_that_fit_are_fetched_whole(engine, put, sites):
    data, options = put(engine, sites)
    report = amiss.audit(data, **options)
    assert told(report) == told(amiss.audit(sites))
    assert "read in order of time, as one series for each site" in report.notes

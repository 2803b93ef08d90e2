"""Lazy frames, globs and folders."""

import io
import sys
import time

import numpy as np
import polars as pl
import pytest
from polars.io.plugins import register_io_source

import amiss
from amiss import engines, progress
from amiss.cells import Cells
from amiss.engines import column_counts
from amiss.engines.streaming import batch_tallies as counters
from amiss.engines.streaming import source as streaming


@pytest.fixture(autouse=True)
def streamed(monkeypatch):
    monkeypatch.setattr(streaming, "HELD_BYTES", 0)
    monkeypatch.setattr(streaming, "BATCH_CELLS", 50_000)
    monkeypatch.setattr(counters, "COUNTERS", 2**20)


def watched(frame, scans, fail_at=None):
    """The frame as a lazy one that records each scan."""

    def scan(columns, *_):
        scans.append(columns)
        if len(scans) == fail_at:
            raise OSError("the disk is gone")
        yield frame.select(columns or frame.columns)

    return register_io_source(scan, schema=frame.schema)


def test_real_tables_give_the_same_tallies_streamed(shared, same_tallies):
    for name in ("citibike_jc", "dataCar", "heart_va", "nyc_property_sales"):
        table = amiss.files.load(shared / "data" / "tables" / f"{name}.csv")
        text = pl.scan_csv(shared / "data" / "tables" / f"{name}.csv", infer_schema=False)
        lazy = engines.open_source(text)
        expected = engines.open_source(table).summarise(table.columns).tallies
        same_tallies(lazy.summarise(lazy.columns).tallies, expected)


@pytest.mark.parametrize("key", [None, "id"])
def test_rows_are_found_across_batches(key):
    frame = pl.DataFrame({"id": np.arange(90_000)[::-1], "x": np.arange(90_000) % 4_001})
    wanted = [([Cells("x", values=(7,))], ["x", "id"]), ([Cells("id", below=2)], ["id"]), ([], [])]
    found = engines.open_source(frame.lazy(), key=key).locate(wanted)
    assert found == engines.open_source(frame, key=key).locate(wanted)
    assert [each.count for each in found] == [23, 2, 0]


@pytest.mark.parametrize("columns", [1, 8])
def test_a_planted_value_is_found_in_three_scans(columns, monkeypatch):
    monkeypatch.setattr(counters, "ENTRIES", 0)
    monkeypatch.setattr(column_counts, "sample_rows", lambda columns: 5_000)
    values = np.random.default_rng(0).normal(size=(100_000, columns))
    values[::2_000, 0] = 0.1234567
    scans = []
    report = amiss.audit(watched(engines.to_polars(values), scans))
    assert [(finding.values, finding.count) for finding in report.warnings] == [((0.1234567,), 50)]
    assert len(scans) == 3
    assert any("sample of 5,000" in note for note in report.notes)
    assert any("may go unseen" in note for note in report.notes)


def test_the_sample_does_not_depend_on_the_batches(monkeypatch):
    monkeypatch.setattr(column_counts, "sample_rows", lambda columns: 1_000)
    frame = pl.LazyFrame({"x": np.arange(50_000)})
    first = engines.open_source(frame).summarise(["x"]).sample
    monkeypatch.setattr(streaming, "BATCH_CELLS", 7_777)
    assert first.equals(engines.open_source(frame).summarise(["x"]).sample)
    assert (first.height, first["x"].mean()) == (1_000, pytest.approx(25_000, rel=0.06))


def test_a_small_lazy_frame_is_held_whole(monkeypatch):
    monkeypatch.setattr(streaming, "HELD_BYTES", 10**7)
    summary = engines.open_source(pl.LazyFrame({"x": np.arange(150_000)})).summarise(["x"])
    assert (summary.held.height, summary.notes) == (150_000, ())


def test_a_lazy_frame_without_rows():
    summary = engines.open_source(pl.LazyFrame(schema={"x": pl.Float64, "y": pl.String})).summarise(["x", "y"])
    assert (summary.rows, [tally.rows for tally in summary.tallies.values()]) == (0, [0, 0])


def test_partitioned_folders_and_globs(tmp_path):
    pl.DataFrame({"year": [2020, 2021, 2021], "x": [1, 2, 2]}).write_parquet(tmp_path / "all", partition_by="year")
    for path in (tmp_path / "all", tmp_path / "all" / "*" / "*.parquet"):
        assert engines.open_source(path).summarise(["x"]).tallies["x"].counts.tolist() == [1, 2]


def test_a_failed_scan_is_one_line():
    source = engines.open_source(watched(pl.DataFrame({"x": [1]}), [], fail_at=1))
    with pytest.raises(amiss.AmissError, match=r"^cannot read table: [^\n]*the disk is gone$"):
        source.summarise(["x"])


def test_a_file_that_changes_between_passes_is_refused(tmp_path):
    path = tmp_path / "growing.csv"
    path.write_text("x\n1\n")
    source = engines.open_source(pl.scan_csv(path))
    source.summarise(["x"])
    path.write_text("x\n1\n2\n")
    with pytest.raises(amiss.AmissError, match="changed while it was read"):
        source.locate([([Cells("x", values=(1,))], [])])


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_only_on_a_terminal_and_is_wiped(terminal, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "_PATIENCE", 0)
    with progress.working("counting"):
        while terminal and not stream.getvalue():
            time.sleep(0.001)
    assert stream.getvalue().startswith("\r\x1b[Kcounting: ") == stream.getvalue().endswith("\r\x1b[K") == terminal

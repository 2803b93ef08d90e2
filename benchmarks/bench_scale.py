"""Files that do not fit in memory: the time and peak memory of the whole audit, and whether it finds a planted value.

The files take 9 GB, and the audit of the CSV file 3 GB of scratch room. They are kept in the folder that
AMISS_BENCH_DATA names, or else deleted afterwards. Every run is a process of its own, on both sides.
"""

from __future__ import annotations

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from harness import AMISS, Result, Run, measure
from polars.io.plugins import register_io_source

PLANTED, PLANTED_ROWS = 101.2345678, 50
MOST_MEMORY = 2e9
CSV_ROWS = 50_000_000  # a little over 5 GB
_BLOCK = 500_000

_GROUP_BY = """
import sys, duckdb
connection = duckdb.connect(config={"temp_directory": sys.argv[2]})
connection.execute("SET enable_progress_bar = false")
table = connection.read_parquet(sys.argv[1])
for name in table.columns:
    table.aggregate(f"{name}, count(*) AS n").aggregate("count(*), max(n)").fetchall()
"""
_READ_CSV = """
import sys, polars as pl
pl.scan_csv(sys.argv[1], try_parse_dates=True).select(pl.all().max()).collect(engine="streaming")
"""


def block(start: int, rows: int) -> pl.DataFrame:
    """Some rows of a table with five near-unique columns, one of them text, and five that repeat."""
    random = np.random.default_rng(start)
    positions = np.arange(start, start + _BLOCK)
    reading = random.normal(100, 15, _BLOCK)
    reading[positions % (rows // PLANTED_ROWS) == 12_345] = PLANTED
    return pl.DataFrame(
        {
            "id": positions,
            "reading": reading,
            "loss": random.lognormal(6, 1.2, _BLOCK),
            "seen": pl.Series(random.integers(1_400_000_000, 1_700_000_000, _BLOCK) * 1000).cast(pl.Datetime("ms")),
            "ticket": "T" + pl.Series(random.integers(10**9, 10**10, _BLOCK)).cast(pl.String),
            "price": random.lognormal(3, 0.8, _BLOCK).round(2),
            "age": random.normal(45, 9, _BLOCK).round().astype(np.int32),
            "items": random.poisson(3, _BLOCK),
            "region": pl.Series(["north", "south", "east", "west"]).gather(random.integers(0, 4, _BLOCK)),
            "member": random.random(_BLOCK) < 0.3,
        }
    )


def generate(path: Path, rows: int) -> Path:
    if not path.exists():
        blocks = register_io_source(
            lambda *_: (block(start, rows) for start in range(0, rows, _BLOCK)), schema=block(0, rows).schema
        )
        unfinished = path.with_suffix(".unfinished")
        (blocks.sink_csv if path.suffix == ".csv" else blocks.sink_parquet)(unfinished)
        with unfinished.open("r+b") as file:
            os.fsync(file.fileno())  # or whoever is timed first would share the machine with the writing
        unfinished.rename(path)
    return path


def audit(path: Path) -> Run:
    """Audit a file, and fail unless it finds the planted value within the memory allowed."""
    done = measure(AMISS, "audit", path, "--format", "json")
    findings = json.loads(done.output)["findings"]
    found = any(each["values"][:1] == [PLANTED] and each["count"] == PLANTED_ROWS for each in findings)
    print(
        f"{path.name}: {path.stat().st_size / 1e9:.2f} GB, {done.cpu_seconds:.0f} s of CPU, "
        f"peak memory {done.peak_bytes / 1e9:.2f} GB, planted value {'found' if found else 'missed'}",
        file=sys.stderr,
    )
    if not found or done.peak_bytes > MOST_MEMORY:
        raise AssertionError(f"the audit of {path.name} missed the planted value or took too much memory")
    return done


def run() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(os.environ.get("AMISS_BENCH_DATA", scratch))
        folder.mkdir(parents=True, exist_ok=True)
        seconds = {}
        for millions in (10, 100):
            path = generate(folder / f"rows_{millions}m.parquet", millions * 10**6)
            seconds[millions], rival = audit(path).seconds, measure(_GROUP_BY, path, scratch).seconds
            yield Result(f"audit, {millions}M x 10 Parquet", seconds[millions], {"DuckDB GROUP BY": rival}, 1 / 3)
        yield Result("audit, 100M rows against 10M", seconds[100], {"amiss on 10M": seconds[10]}, 1 / 12)
        path = generate(folder / "rows_5gb.csv", CSV_ROWS)
        rival = measure(_READ_CSV, path).seconds
        yield Result("audit, 5 GB CSV", audit(path).seconds, {"Polars reading it once": rival}, 1 / 2)

"""The audit as a whole process against the profilers, through each door, and as tables grow."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from harness import AMISS, Result, measure, race, seconds

import amiss

ROOT = Path(__file__).resolve().parents[1]
PROFILERS = Path(os.environ.get("AMISS_PROFILERS", ROOT / ".venv-profilers")) / "bin" / "python"
# Every tenth of the real tables, from the largest down.
REAL_TABLES = sorted((ROOT.parent / "shared/data/tables").glob("*.csv"), key=lambda path: -path.stat().st_size)[::10]
# A wide one and a long one, from ADBench.
REAL_MATRICES = [ROOT.parent / f"shared/data/adbench/{name}.npz" for name in ("35_SpamBase", "11_donors")]

LOAD = "import sys, pandas; path, out = sys.argv[1:]; table = pandas.read_{}(path)\n"
RIVALS = {
    "fg-data-profiling": "from data_profiling import ProfileReport\n"
    "ProfileReport(table, minimal=True, progress_bar=False).to_file(out)",
    "skrub": "from skrub import TableReport\nTableReport(table, verbose=0).write_html(out)",
}
COUNT = "import sys, polars\nfor column in polars.read_csv(sys.argv[1]): column.value_counts()"


def mixed(rows: int, columns: int = 12) -> pl.DataFrame:
    """Measures, amounts, counts, labels and dates, with a placeholder and a cap to find."""
    rng = np.random.default_rng(rows + columns)
    makers = [
        lambda: rng.normal(50, 10, rows).round(3),
        lambda: np.minimum(rng.lognormal(6, 1, rows), 5000).round(2),
        lambda: rng.poisson(3, rows),
        lambda: pl.Series([f"region {i}" for i in range(20)]).gather(rng.integers(0, 20, rows)),
        lambda: np.where(rng.random(rows) < 0.02, -999, rng.normal(40, 12, rows).round()).astype(int),
        lambda: np.datetime64("2015-01-01") + rng.integers(0, 3000, rows),
        lambda: rng.random(rows).round(6),
        lambda: rng.integers(0, 2, rows),
    ]
    return pl.DataFrame({f"c{i}": makers[i % len(makers)]() for i in range(columns)})


def shaped(rows: int) -> dict[str, pl.DataFrame]:
    rng = np.random.default_rng(1)
    words = pl.Series([f"item {i} of the stock" for i in range(rows)])
    start = np.datetime64("2010-01-01T00:00:00", "us")
    return {
        "mostly text": pl.DataFrame(
            {f"c{i}": words.gather(rng.integers(0, 10 ** (1 + i % 5), rows)) for i in range(10)}
        ),
        "mostly dates": pl.DataFrame({f"c{i}": start + rng.integers(0, 4e8, rows) * 10**6 for i in range(10)}),
        "heavy ties": pl.DataFrame({f"c{i}": rng.poisson(0.3, rows) for i in range(10)}),
    }


def process(*command: object) -> None:
    quiet = os.environ | {"YDATA_PROFILING_NO_ANALYTICS": "true"}  # it would report its use over the network
    subprocess.run([str(part) for part in command], check=True, capture_output=True, env=quiet)


def against_profilers(job: str, path: Path, out: Path, target: float, *options: str) -> Result:
    ours = partial(process, Path(sys.executable).with_name("amiss"), "audit", path, "--html", out, *options)
    load = LOAD.format("excel" if path.suffix == ".xlsx" else "csv")
    rivals = {name: partial(process, PROFILERS, "-c", load + code, path, out) for name, code in RIVALS.items()}
    return race(f"`audit --html`, {job}", ours, rivals, target=target)


def whole_process(folder: Path) -> Iterator[Result]:
    out, path = folder / "report.html", folder / "table.csv"
    mixed(100).write_csv(path)
    process(sys.executable, "-c", AMISS, "audit", path, "--html", out)  # compiles the source and the template
    for real in REAL_TABLES:
        yield against_profilers(real.name, real, out, 7)
    mixed(1_000_000).write_csv(path)
    yield (million := against_profilers("1M x 12", path, out, 6))
    floor = seconds(partial(process, sys.executable, "-c", COUNT, path))
    yield Result("the same, against reading and counting", million.ours, {"Polars": floor}, 1 / 3)
    mixed(1000, 200).write_csv(path)
    yield against_profilers("1,000 x 200", path, out, 5)
    for real in filter(Path.exists, REAL_MATRICES):
        (table := pl.DataFrame(np.load(real)["X"])).write_csv(path)
        yield against_profilers(f"{real.stem.partition('_')[2]}, {table.height:,} x {table.width}", path, out, 2)
    for job, table in {"100 x 12": mixed(100), **shaped(200_000)}.items():
        table.write_csv(path)
        yield against_profilers(job, path, out, 2)
    mixed(200_000).with_columns(group=pl.int_range(pl.len()) % 10_000).write_csv(path)
    yield against_profilers("200k x 13 in 10,000 groups", path, out, 2, "--by", "group")
    mixed(30_000).write_excel(folder / "table.xlsx")
    yield against_profilers("xlsx, 30k x 12", folder / "table.xlsx", out, 2)


def doors() -> Iterator[Result]:
    """The same audit should cost about the same whichever kind of table is passed."""
    table = mixed(1_000_000)
    numbers = table.select(pl.selectors.numeric().cast(pl.Float64))
    for name, data, same in (
        ("pandas", table.to_pandas(), table),
        ("Arrow", table.to_arrow(), table),
        ("NumPy", np.ascontiguousarray(numbers.to_numpy()), numbers),
    ):
        rival = {"amiss on Polars": partial(amiss.audit, same)}
        yield race(f"`amiss.audit`, 1M rows of {name}", partial(amiss.audit, data), rival, target=0.5)


def growth(folder: Path) -> Iterator[Result]:
    """Ten times the rows or the columns, as whole processes that read Parquet and write the page."""
    shapes = [(100_000, 12), (1_000_000, 12), (10_000_000, 12), (1000, 200), (1000, 2000)]
    runs = {}
    for shape in shapes:
        mixed(*shape).write_parquet(path := folder / "table.parquet")
        tries = [measure(AMISS, "audit", path, "--html", folder / "report.html") for _ in range(3)]
        runs[shape] = min(tries, key=lambda done: done.seconds)
    for small, large in (shapes[:2], shapes[1:3], shapes[3:]):
        memory = runs[large].peak_bytes / runs[small].peak_bytes
        job = "{:,} x {:,}, against a tenth of it; {:.1f} times the memory".format(*large, memory)
        yield Result(job, runs[large].seconds, {"amiss": runs[small].seconds}, 1 / 12)


def run() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        yield from whole_process(Path(folder))
        yield from growth(Path(folder))
    yield from doors()

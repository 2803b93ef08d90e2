"""Reading and cleaning files, against readers that do far less: they neither find the table nor type messy columns."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from harness import AMISS, Result, measure, race

from amiss import audit, files

COPY = "import sys, polars; polars.read_csv(sys.argv[1]).write_csv(sys.argv[2])"


def clean_table(rows: int) -> pl.DataFrame:
    """Five measures, four counts, two categories and a date."""
    random = np.random.default_rng(0)
    columns = {f"measure{n}": random.normal(2000, 900, rows).round(2) for n in range(5)}
    columns |= {f"count{n}": random.integers(0, 10 ** (n + 2), rows) for n in range(4)}
    columns |= {"region": random.choice(["north", "south east", "Île-de-France"], rows)}
    columns |= {"grade": random.choice(["a", "b", "unknown"], rows), "day": random.integers(10_000, 20_000, rows)}
    return pl.DataFrame(columns).cast({"day": pl.Date})


def write_messy(table: pl.DataFrame, path: Path) -> None:
    """As a German spreadsheet saves it: titles, semicolons, Windows-1252, decimal commas, words and a footnote."""
    formats = dict.fromkeys(table.columns[:5], "number 1234,5")
    formats |= {"measure0": "number 1.234,5 €", "count0": "integer 1234,5%", "count3": "integer 1.234,5"}
    text = table.with_columns(
        *(files.spell(pl.col(name), format).alias(name) for name, format in formats.items()),
        pl.col("day").dt.to_string("%d.%m.%Y"),
    )
    worded = pl.when(pl.int_range(pl.len()) % 50 == 7).then(pl.lit("k.A."))
    text = text.with_columns(worded.otherwise(name).alias(name) for name in ["measure1", "count1"])
    body = text.write_csv(separator=";", line_terminator="\r\n")
    path.write_bytes(f"Umsätze\r\n\r\n{body}\r\nQuelle: eigene Erhebung\r\n".encode("cp1252"))


def dates_table(rows: int) -> pl.DataFrame:
    random = np.random.default_rng(1)
    patterns = ["%Y-%m-%d", "%d/%m/%Y", "%d-%b-%Y", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ"] * 2
    moments = (pl.Series(random.integers(10**9, 2 * 10**9, rows) * 10**6).cast(pl.Datetime) for _ in patterns)
    columns = {f"at{n}": column.dt.to_string(patterns[n]) for n, column in enumerate(moments)}
    return pl.DataFrame({"id": np.arange(rows), "sum": random.normal(size=rows).round(4), **columns})


def text_table(rows: int) -> pl.DataFrame:
    random = np.random.default_rng(2)
    words = pl.Series(["".join(random.choice(list("abcdefghilmnoprstu"), 7)) for _ in range(5000)])
    columns = {
        f"text{n}": words.gather(random.integers(0, 5000, rows))
        + ", "[n % 2 :]
        + words.gather(random.integers(0, 50, rows))
        for n in range(10)
    }
    return pl.DataFrame({"id": np.arange(rows), "sum": random.normal(size=rows).round(4), **columns})


def cleaning(rows: int, path: Path) -> Iterator[Result]:
    """`amiss clean` with the proposed plan, on a table with a placeholder in two columns, as whole processes."""
    random = np.random.default_rng(4)
    levels = {f"level{n}": random.normal(50, 9, rows).round(2) for n in range(10)}
    for name in ("level0", "level1"):
        levels[name][random.random(rows) < 0.02] = -999
    clean_table(rows).with_columns(**levels).write_csv(path)
    audit(path).plan().save(plan := path.with_name("plan.toml"))
    rival = {"Polars, CSV to CSV": partial(measure, COPY, path, path.with_name("copy.csv"))}
    for kind in ("CSV", "Parquet"):
        ours = partial(
            measure, AMISS, "clean", path, "--plan", plan, "-o", path.with_name(f"out.{kind.lower()}"), "--force"
        )
        yield race(f"`clean`, {rows:,} x 22 CSV to {kind}", ours, rival, target=1 / 1.3)


def run(rows: int = 1_000_000) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"

        def against(job: str, slower: float, **options: object) -> Result:
            rival = {"polars.read_csv": partial(pl.read_csv, path, **options)}
            return race(f"read {job}", partial(files.load, path), rival, target=1 / slower)

        table = clean_table(rows)
        table.write_csv(path)
        yield against(f"a clean {rows:,} x 12 CSV", 2.5)
        write_messy(table, path)
        options = {"separator": ";", "skip_lines": 2, "encoding": "cp1252", "infer_schema": False}
        yield against(f"a messy {rows:,} x 12 CSV (Polars leaves it as text)", 4, **options)
        dates_table(rows).write_csv(path)
        yield against(f"a {rows:,} x 12 CSV, mostly dates", 2.5, try_parse_dates=True)
        text_table(rows).write_csv(path)
        yield against(f"a {rows:,} x 12 CSV, mostly text", 2.5)
        pl.DataFrame(np.random.default_rng(3).normal(size=(rows // 1000, 2000)).round(4)).write_csv(path)
        yield against(f"a {rows // 1000:,} x 2,000 CSV", 2.5)

        book = Path(folder) / "table.xlsx"
        table.head(rows // 20).write_excel(book)
        rival = {"polars.read_excel": partial(pl.read_excel, book)}
        yield race(f"read a {rows // 20:,} x 12 workbook", partial(files.load, book), rival, target=1 / 2.5)
        yield from cleaning(rows, path)

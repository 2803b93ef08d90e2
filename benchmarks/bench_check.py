"""`amiss check` of a 10,000-row batch, as a whole process, against pandera given the same rules.

pandera tests each column's type, blanks, limits and categories, and the plan's rules. amiss also runs the audit's
kinds and compares the batch with the baseline. AMISS_PANDERA may name an environment that has pandera.
"""

from __future__ import annotations

import json
import os
import runpy
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import AMISS, Result, race

import amiss

ROWS = 10_000
PANDERA = Path(os.environ["AMISS_PANDERA"], "bin", "python") if "AMISS_PANDERA" in os.environ else sys.executable
RULES = ["total == goods + postage", "packed >= placed", "no two rows have the same order_id"]

COLUMNS = """
import json, sys
path, expected = sys.argv[1], json.loads(sys.argv[2])
def column(name, limits, categories):
    checks = [pa.Check.in_range(*limits)] if limits else [pa.Check.isin(categories)] if categories else []
    return pa.Column(TYPES.get(name, float), checks, unique=name == "order_id")
columns = {name: column(name, *known) for name, known in expected.items()}
"""
RIVALS = {
    "pandas": """
import pandas as pd, pandera.pandas as pa
TYPES = dict(order_id=int, units=int, channel=str, placed="datetime64[us]", packed="datetime64[us]")
{columns}
rules = [lambda t: (t.total - t.goods - t.postage).abs() < 1e-6, lambda t: t.packed >= t.placed]
table = pd.read_csv(path, parse_dates=["placed", "packed"])
pa.DataFrameSchema(columns, checks=list(map(pa.Check, rules))).validate(table, lazy=True)
""",
    "Polars": """
import polars as pl, pandera.polars as pa
TYPES = dict(order_id=int, units=int, channel=str, placed=pl.Datetime, packed=pl.Datetime)
{columns}
c = pl.col
rules = [(c.total - c.goods - c.postage).abs() < 1e-6, c.packed >= c.placed]
checks = [pa.Check(lambda data, rule=rule: data.lazyframe.select(rule)) for rule in rules]
pa.DataFrameSchema(columns, checks=checks).validate(pl.read_csv(path, try_parse_dates=True), lazy=True)
""",
}


def commands(folder: Path) -> dict[str, list[str | Path]]:
    """Write a plan and a batch that passes it, and give each tool's command."""
    plan_file, batch = folder / "plan.toml", folder / "batch.csv"
    shop = runpy.run_path(str(Path(__file__).resolve().parents[1] / "examples" / "make_orders.py"))
    for month, path in (1, folder / "past.csv"), (2, batch):
        shop["save"](shop["orders"](month, ROWS), path)
    plan = amiss.audit(folder / "past.csv").plan()
    assert [entry.rule.text for entry in plan.rules] == RULES, "the rivals would be given other rules"
    plan.save(plan_file)
    expected = json.dumps({name: [column.limits, column.categories] for name, column in plan.baseline.items()})
    rivals = {name: [PANDERA, "-c", code.format(columns=COLUMNS), batch, expected] for name, code in RIVALS.items()}
    return {"amiss": [sys.executable, "-c", AMISS, "check", batch, "--plan", plan_file], **rivals}


def run() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        jobs = {
            name: partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)
            for name, command in commands(Path(folder)).items()
        }
        for job in jobs.values():
            job()
        for name in RIVALS:
            rival = {f"pandera on {name}": jobs[name]}
            yield race(f"check, {ROWS:,} x 10 CSV with 3 rules, whole process", jobs["amiss"], rival, target=2)

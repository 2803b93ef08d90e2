import runpy
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from amiss import Plan
from amiss.cli import main


@pytest.fixture(scope="session")
def shared():
    """The folder of real data beside the checkout, which is not part of the project."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the real data in ../shared is absent")
    return folder


@pytest.fixture(scope="session")
def visits():
    """Makes the example table from a seed, less its sum and its series, so that a test can change a column alone."""
    make = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "make_clinic.py"))["visits"]
    return lambda seed=7: make(seed).drop("insurer_paid", "patient_paid", "room_temp_c")


@pytest.fixture
def plan_of():
    """Makes a plan from entries, each written on one line with semicolons between its keys."""

    def make(*entries, tail=""):
        tables = "".join("[[entry]]\n" + entry.replace("; ", "\n") + "\n" for entry in entries)
        return Plan.from_toml(f"version = 1\n{tables}{tail}")

    return make


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs the command line in a scratch folder, and gives its exit status and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def command(line):
        with pytest.raises(SystemExit) as stopped:
            main(line.split())
        return stopped.value.code, "".join(capsys.readouterr())

    return command


@pytest.fixture
def odd_table():
    """Makes a seeded table of awkward columns: tied, copied, blank, infinite or at the ends of float64."""

    def make(seed):
        rng = np.random.default_rng(seed)
        rows = int(rng.choice([1, 2, 7, 21, 60, 400]))
        base, level = rng.lognormal(size=rows), rng.integers(0, 4, rows)
        makers = [
            lambda: base,
            lambda: base * rng.choice([2, 1e-300, 1e305, -1]),
            lambda: base + rng.normal(size=rows) * 0.01,
            lambda: np.log(base),
            lambda: np.zeros(rows),
            lambda: np.full(rows, np.nan),
            lambda: 10.0**level,
            lambda: level + rng.normal(size=rows) * 0.01,
            lambda: rng.choice([-1.7e308, 1.7e308, 0, 5e-324], rows),
        ]
        columns = {}
        for number in range(rng.integers(1, 7)):
            values = makers[rng.integers(len(makers))]().copy()
            spoilt = rng.random(rows) < rng.choice([0, 0.01, 0.03, 0.6])
            values[spoilt] = rng.choice([np.nan, np.inf, -np.inf, 0, 1e308, -5, 300])
            columns[f"^n{number}$"] = pl.Series(values, nan_to_null=True)
        if rng.random() < 0.6:
            columns["level"] = pl.Series(["a", "b", "c", None]).gather(level)
        return pl.DataFrame(columns)

    return make


@pytest.fixture
def rng():
    return np.random.default_rng(11)

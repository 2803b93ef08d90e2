import runpy
from pathlib import Path

import pytest

from amiss import Plan
from amiss.cli import main


@pytest.fixture(scope="session")
def visits():
    """Makes the example table from a seed, less its sum and its series, so that a test can change a column alone."""
    make = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "make_clinic.py"))["visits"]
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

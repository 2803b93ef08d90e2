"""The program at the edges of its process: odd standard streams, signals and forks."""

import json
import os
import subprocess
import sys
import zoneinfo
from datetime import datetime
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest

from amiss import cli
from amiss.threads import each

posix = pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full, fork and signals")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values = [*range(40, 100), *[-999] * 9]
    Path("t.csv").write_text("Łódź\n" + "".join(f"{value}\n" for value in values), "utf-8")
    return tmp_path


def status_with(stream, arguments, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(SystemExit) as caught:
        patch.setattr(sys, "stdout", stream)
        cli.main(arguments.split())
    return caught.value.code


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_any_name_can_be_printed_in_any_encoding(encoding, folder, monkeypatch):
    def printed(arguments):
        with Path("printed").open("w", encoding=encoding) as stream:
            assert status_with(stream, arguments, monkeypatch) == 0
        return Path("printed").read_text(encoding)

    assert r"\u0141" in printed("plan t.csv -o Łódź.toml")
    assert r"\u0141" in printed("clean t.csv --plan Łódź.toml -o Łódź.csv")
    assert json.loads(printed("audit t.csv --format json"))["findings"][0]["column"] == "Łódź"


@posix
@pytest.mark.parametrize("arguments", ["audit t.csv", "plan t.csv", "--help"])
def test_standard_output_may_be_full_or_gone(arguments, folder, monkeypatch, capsys):
    with Path("/dev/full").open("w") as full:
        assert status_with(full, arguments, monkeypatch) == 2
    assert capsys.readouterr().err == "amiss: cannot write to standard output: no space left on device\n"
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as pipe:
        assert status_with(pipe, arguments, monkeypatch) == 141
    assert capsys.readouterr().err == ""
    assert status_with(None, arguments, monkeypatch) == 2


def run(script):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)


def test_a_fault_of_our_own_is_one_line_without_the_password():
    done = run("""
import sys
from amiss import cli
sys.argv = ["amiss", "audit", "mysql://me:hunter2@127.0.0.1/sales"]
cli.audit.run = lambda **settings: {}["hunter2"]
cli.start()
""")
    assert (done.returncode, done.stderr.count("\n")) == (70, 1)
    assert "KeyError: '***'" in done.stderr


@posix
def test_sigterm_ends_even_a_call_that_never_returns_to_python():
    done = run("""
import hashlib, os, signal, threading
from amiss.cli import process
process._GRACE = 0
process.heed_termination()
threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGTERM]).start()
hashlib.pbkdf2_hmac("sha256", b"", b"", 2**31 - 1)
""")
    assert done.returncode == 143


@posix
def test_a_fork_works_or_names_the_cure():
    done = run("""
import multiprocessing, numpy, amiss

def work(name):
    values = numpy.arange(100.0).reshape(-1, 1)
    return len(amiss.audit(values).columns) if name == "audit" else len(amiss.Cleaner().fit_transform(values))

def forked(names):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        for name in names:
            try:
                print(pool.apply_async(work, [name]).get(60), flush=True)
            except amiss.AmissError as error:
                print(error, flush=True)

forked(["audit"])
work("audit")
forked(["audit", "Cleaner"])
""")
    fresh, *used = done.stdout.splitlines()
    assert (fresh, ['get_context("spawn")' in line for line in used]) == ("1", [True, True])


def test_zones_need_no_database_of_the_systems(folder, monkeypatch):
    zoned = pl.Series("at", [datetime(2024, 7, 1, 12)]).dt.replace_time_zone("Europe/Paris")
    zoned.to_frame().write_parquet("zoned.parquet")
    Path("plan.toml").write_text("version = 1")
    zoneinfo.reset_tzpath([])
    zoneinfo.ZoneInfo.clear_cache()
    try:
        assert status_with(sys.stdout, "clean zoned.parquet --plan plan.toml -o out.xlsx", monkeypatch) == 0
    finally:
        zoneinfo.reset_tzpath()
    assert "12:00" in str(openpyxl.load_workbook("out.xlsx").active["A2"].value)


def test_threads_keep_the_callers_settings_for_overflow():
    with np.errstate(all="ignore"):
        assert each(lambda x: np.float64(x) * 1e308, [10, -10], rows=10**6) == [np.inf, -np.inf]


def test_what_is_postponed_still_works():
    script = """
import sqlite3, sys
from amiss.cli.postponed import postpone_unused
postpone_unused()
import polars as pl
assert not [name for name in sys.modules if name.startswith(("polars.io.database.", "polars.io.iceberg."))]
print(pl.read_database("select 7 as x", sqlite3.connect(":memory:")).item())
from polars.io.iceberg import IcebergCatalogConfig
print(isinstance(IcebergCatalogConfig, type), hasattr(pl.io.delta, "nothing"))
import numpy as np
print(np.median([1.0, 2.0]), pl.Series(np.arange(4)).sum(), "numpy.ma.core" in sys.modules)
is_masked, getmask, nomask = np.ma.is_masked, np.ma.getmask, np.ma.nomask
masked = np.ma.masked_less([1, 2], 2)
print(is_masked(masked), getmask(masked).sum(), nomask is np.ma.nomask)
"""
    assert run(script).stdout.split() == ["7", "True", "False", "1.5", "6", "False", "True", "1", "True"]

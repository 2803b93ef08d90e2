import json
import subprocess
import sys

import polars as pl
import pytest

from amiss.cli import main


@pytest.fixture
def run(capsys):
    def call(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return call


@pytest.fixture
def table(tmp_path, rng):
    pulse = rng.normal(72, 8, 300).round()
    pulse[4:20] = 0
    pl.DataFrame({"pulse": pulse, "mass": rng.normal(70, 5, 300)}).write_csv(tmp_path / "t.csv")
    return tmp_path / "t.csv"


def test_text_fits_a_pipe_and_points_into_the_file(run, table):
    status, out, err = run("audit", table)
    assert (status, err) == (0, "")
    assert "lines 6" in out
    assert "\x1b" not in out
    assert max(map(len, out.splitlines())) <= 80


def test_json_is_repeatable_and_strict_fails(run, table):
    status, out, _ = run("audit", table, "--format", "json", "--strict")
    assert (status, json.loads(out)["findings"][0]["count"]) == (1, 16)
    assert run("audit", table, "--format", "json")[1] == out
    assert run("audit", table, "--strict", "--column", "mass")[0] == 0


def test_outputs(run, table, tmp_path):
    run("audit", table, "--html", tmp_path / "r.html", "--flags", tmp_path / "f.csv")
    assert "pulse" in (tmp_path / "r.html").read_text()
    assert pl.read_csv(tmp_path / "f.csv")["row"].to_list() == list(range(4, 20))


@pytest.mark.parametrize("option", ["--html", "--flags"])
def test_the_input_is_never_overwritten(run, table, option):
    before = table.read_bytes()
    assert run("audit", table, option, table)[0] == 2
    assert table.read_bytes() == before


@pytest.mark.parametrize(
    "content", [None, b"", bytes(range(256)) * 20, b"a,b\n"], ids=["missing", "empty", "binary", "header"]
)
def test_bad_files_get_one_line(run, tmp_path, content):
    if content is not None:
        (tmp_path / "bad.csv").write_bytes(content)
    status, out, err = run("audit", tmp_path / "bad.csv")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert "bad.csv" in err


def test_common_slips_get_a_hint(run, table):
    status, _, err = run(table, "--all")
    assert (status, "`amiss audit " in err, err.endswith(" --all`?\n")) == (2, True, True)
    assert "quote the pattern" in run("audit", table, table)[2]
    assert "unrecognized arguments: --htlm" in run("audit", table, "--htlm")[2]


def test_unknown_column(run, table):
    assert run("audit", table, "--by", "mas") == (2, "", "amiss: no column 'mas'; did you mean 'mass'?\n")


def test_a_usage_error_is_one_line_without_a_password(run, table):
    status, _, err = run("audit", table, "postgresql://ann:secret@localhost/db")
    assert (status, err.count("\n"), "secret" in err) == (2, 1, False)


def test_ctrl_c_is_one_line(run, table, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("amiss.auditing.audit", interrupt)
    assert run("audit", table) == (130, "", "amiss: interrupted\n")


def loaded_by(*arguments):
    script = "import sys, atexit; atexit.register(lambda: print(*sys.modules)); from amiss.cli import start; start()"
    done = subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True, check=True
    )
    return set(done.stdout.splitlines()[-1].split())


def test_heavy_libraries_stay_unloaded(table, tmp_path):
    assert not loaded_by("--help") & {"numpy", "polars"}
    assert not loaded_by("audit", table, "--html", tmp_path / "r.html") & {
        "numba",
        "sklearn",
        "pandas",
        "scipy",
        "pyarrow",
    }

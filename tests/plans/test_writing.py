import csv
import gzip
import os
import signal
import subprocess
import sys
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import polars as pl
import pytest

from amiss import AmissError
from amiss.files.write.output import atomic, guard, write_frame

LIVE = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", "\r=1", "  =1", "-1+2", "{=A1}", "http://example.org", "<r>x</r>"]


def test_no_csv_cell_or_heading_can_run(tmp_path):
    write_frame(pl.DataFrame({"=name": [*LIVE, "-999", "-1,5"]}), tmp_path / "log.csv")
    with (tmp_path / "log.csv").open(newline="") as file:
        *cells, code, comma = [row[0] for row in csv.reader(file)]
    assert not any(cell.lstrip(" ")[0] in "=+-@\t\r" for cell in cells)
    assert [cell.removeprefix("'") for cell in cells] == ["=name", *LIVE]
    assert (code, comma) == ("-999", "-1,5")


def test_text_stays_text_in_a_workbook(tmp_path):
    texts = [text for text in LIVE if "\r" not in text] + ["007"]
    write_frame(pl.DataFrame({"=name": texts}), tmp_path / "out.xlsx")
    cells = [row[0] for row in openpyxl.load_workbook(tmp_path / "out.xlsx").active.iter_rows()]
    assert [cell.value for cell in cells] == ["=name", *texts]
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}


def test_a_workbook_loses_nothing_that_excel_cannot_hold(tmp_path):
    frame = pl.DataFrame(
        {
            "id": [2**60 + 1, 7],
            "day": [date(1850, 1, 1), date(2020, 2, 29)],
            "at": [datetime(2020, 1, 1, 0, 0, 0, 7), datetime(2020, 1, 1, 12)],
            "cost": [Decimal("1.25"), None],
            "level": [None, float("inf")],
        }
    )
    write_frame(frame, tmp_path / "out.xlsx")
    assert list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values)[1:] == [
        (str(2**60 + 1), "1850-01-01", "2020-01-01 00:00:00.000007", 1.25, None),
        (7, datetime(2020, 2, 29), datetime(2020, 1, 1, 12), None, "inf"),
    ]


@pytest.mark.parametrize(
    ("frame", "name", "message"),
    [
        (pl.DataFrame({"a": ["x" * 40_000]}), "out.xlsx", "too long"),
        (pl.DataFrame({"a": range(1_048_576)}), "out.xlsx", "at most 1,048,575 rows"),
        (pl.DataFrame({"a": [1]}), "out.doc", "end its name"),
        (pl.DataFrame({"a": [1]}), "absent/out.csv", "no folder"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(tmp_path, frame, name, message):
    with pytest.raises(AmissError, match=message):
        write_frame(frame, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_the_ending_chooses_separator_and_compression(tmp_path):
    write_frame(pl.DataFrame({"a": [1], "b": ["x"]}), tmp_path / "out.tsv.gz")
    assert gzip.decompress((tmp_path / "out.tsv.gz").read_bytes()) == b"a\tb\n1\tx\n"


def test_the_input_is_refused_under_every_name(tmp_path):
    (tmp_path / "data").mkdir()
    source = tmp_path / "data" / "in.csv"
    source.write_text("a\n1\n")
    (tmp_path / "soft.csv").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    (tmp_path / "door").symlink_to(tmp_path / "data")
    for name in ["data/in.csv", "soft.csv", "hard.csv", "door/in.csv", "data/../data/in.csv"]:
        for given in (source, tmp_path / "soft.csv", tmp_path / "data" / "*.csv"):
            with pytest.raises(AmissError, match="the input"):
                guard(tmp_path / name, inputs=[given])
    with pytest.raises(AmissError, match="inside the input"):
        guard(tmp_path / "door" / "new.parquet", inputs=[tmp_path / "data"])
    assert source.read_text() == "a\n1\n"


def test_replacing_needs_force_and_keeps_the_mode(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    path.chmod(0o600)
    with pytest.raises(AmissError, match="--force"):
        guard(path, force=False)
    write_frame(pl.DataFrame({"a": [1]}), path)
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("a\n1\n", 0o600)


@pytest.mark.parametrize("unnamed_files", [True, False])
def test_a_failure_leaves_the_earlier_file(tmp_path, monkeypatch, unnamed_files):
    if not unnamed_files:
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    with atomic(tmp_path / "out") as file:
        file.write(b"old")
    with pytest.raises(KeyboardInterrupt), atomic(tmp_path / "out") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out": "old"}


@pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="only Linux has unnamed files")
def test_a_kill_leaves_nothing(tmp_path):
    script = (
        "import os, sys; from amiss.files.write.output import atomic\n"
        "with atomic(sys.argv[1]) as file: file.write(b'half'); file.flush(); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "out.csv"]).returncode == -signal.SIGKILL
    assert not list(tmp_path.iterdir())

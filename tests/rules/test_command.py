"""`amiss rules`, run as a user would."""

import re
from dataclasses import replace

import duckdb
import numpy as np
import polars as pl
import pytest
from rich.cells import cell_len

from amiss.cli import main
from amiss.engines import open_source
from amiss.rules.survey import survey
from amiss.views.terminal.rule_table import render

EXAM = "name,score\n" + "".join(f"p{i},{score}\n" for i, score in enumerate([70, 75, 80, 85, 90, 92, 95, 100, 12]))


@pytest.fixture
def run(tmp_path, capsys):
    def run(text, *arguments):
        path = tmp_path / "given.csv"
        path.write_text(text, encoding="utf-8")
        with pytest.raises(SystemExit) as stop:
            main(["rules", str(path), *arguments])
        return stop.value.code, *capsys.readouterr()

    return run


def rows(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_the_exam_side_by_side(run):
    code, out, err = run(EXAM + "p9,?\np10,\n", "--column", "score")
    assert (code, err) == (0, "")
    assert rows(out)[0] == "given.csv, score: 9 values from 12 to 100, 1 missing"
    assert {"z-score z 2.874 152.5 0", "IQR fence iqr 49.5 117.5 1", "12 1 . x x x x x x x line 10"} <= set(rows(out))
    assert "2.8284" in out
    assert 'skipped 1 cell holding text: "?"' in out
    assert "\x1b" not in out


def test_reading_options_and_keys_are_obeyed(run):
    text = "title\n" + EXAM.replace(",", ";").replace(";12", ";1,500")
    _, out, _ = run(text, "--column", "score", "--decimal", ",", "--header-row", "2", "--key", "name")
    assert '1.5 1 . x x x x x x x name "p8"' in rows(out)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ("scroe", "no column 'scroe'; did you mean 'score'?"),
        ("name", "column 'name' holds text, and the rules need numbers"),
    ],
)
def test_a_wrong_column_gives_one_line(run, column, message):
    assert run(EXAM, "--column", column) == (2, "", f"amiss: {message}\n")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["", ""], "no values to judge"),
        (["5"], "too few values to judge"),
        (["5"] * 9, "all 9 finite values are equal"),
        ([*"123456789", "inf", "-inf"], "-inf 1 x x x x x x x x line 12"),
        ([*"123456789", "1e308"], "1e+308 1 . x x x x x x x line 11"),
        ([str(2**60 + i) for i in [*range(20), 900]], f"{2**60 + 900} 1 x x x x x x x x line 22"),
    ],
)
def test_awkward_columns(run, cells, expected):
    code, out, _ = run("id,v\n" + "".join(f"r{i},{cell}\n" for i, cell in enumerate(cells)), "--column", "v")
    assert code == 0
    assert expected in " ".join(out.split())
    assert max(map(cell_len, out.splitlines())) <= 80


def test_the_bands_account_for_every_flag_and_fit_the_width():
    x = np.random.default_rng(0).standard_t(2, 5000) * 1e-7
    x[:50] = 3e-8
    found = survey(open_source(pl.DataFrame({"v": x})), "v")
    for name, result in {**found.fences, **found.tests}.items():
        assert sum(band.count for band in found.bands if name in band.rules) == result.count
    assert [(band.values, band.count) for band in found.repeated] == [((3e-8,), 50)]
    assert max(map(cell_len, render(found).splitlines())) <= 80


@pytest.mark.parametrize("digits", [9, 0, -6])
def test_a_table_that_is_not_held_is_judged_by_its_tally_and_no_row_is_missed(digits, tmp_path):
    x = (np.random.default_rng(0).lognormal(size=150_000) * 1e7).round(digits)
    pl.DataFrame({"v": x if digits else x.astype(int)}).write_parquet(tmp_path / "big.parquet")
    with duckdb.connect() as database:
        found = survey(open_source(database.read_parquet(str(tmp_path / "big.parquet"))), "v")
    assert "only the fences ran" in render(found)
    for name, fence in found.fences.items():
        outside = ((x < fence.lower) | (x > fence.upper)).sum()
        assert sum(band.count for band in found.bands if name in band.rules) == outside
        assert fence.count == pytest.approx(outside, rel=0.02)


def test_the_tables_own_text_stays_text(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    name = "\x1b[2J[red]:smile:" + "年" * 70
    found = survey(open_source(pl.DataFrame({name: [*map(str, range(30)), "900"]})), name)
    found = replace(found, notes=(name,))
    text = render(found)
    assert text.count(r"\x1b[2J[red]:smile:") == 2
    assert "\x1b" not in text
    assert max(map(cell_len, text.splitlines())) <= 80
    assert render(found, encoding="ascii").isascii()
    assert rows(re.sub("\x1b\\[[0-9;]*m", "", render(found, colour=True))) == rows(text)

import gzip
import math
import subprocess
import sys
from datetime import date, datetime, time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest

import amiss
from amiss import files
from amiss.cli import main
from amiss.codebook import Codebook
from amiss.engines import open_source
from amiss.files import labelled
from amiss.table import Reading, word_column

WRITERS = {
    "sav": pyreadstat.write_sav,
    "zsav": lambda *given, **options: pyreadstat.write_sav(*given, compress=True, **options),
    "dta": pyreadstat.write_dta,
    "old.dta": lambda *given, **options: pyreadstat.write_dta(*given, version=12, **options),
    "xpt": pyreadstat.write_xport,
    "old.xpt": lambda *given, **options: pyreadstat.write_xport(*given, file_format_version=5, **options),
}


@pytest.fixture
def saved(tmp_path):
    def save(ending, columns, **options):
        path = tmp_path / f"survey.{ending}"
        WRITERS[ending](pl.DataFrame(columns), path, **options)
        return path

    return save


def tagged(*cells):
    return pl.Series(cells, dtype=pl.Object)


@pytest.mark.parametrize("ending", WRITERS)
def test_any_values_come_back_as_they_were_saved(saved, ending, monkeypatch):
    monkeypatch.setattr(labelled, "_CELLS_A_READ", 120)
    random = np.random.default_rng(0)
    columns = {
        "count": [None, *random.integers(-99, 10**6, 59).tolist()],
        "size": (random.normal(size=60) * 10.0 ** random.integers(-9, 9, 60)).tolist(),
        "town": random.choice(["Bath", "Ely", "York"], 60).tolist(),
        "day": [date.fromordinal(day) for day in random.integers(600_000, 800_000, 59)] + [date(9999, 12, 31)],
        "moment": [datetime(1950 + n, 3, 1, 12, n, n, 250_000) for n in range(60)],
        "clock": [time(n % 24, n) for n in range(60)],
    }
    frame = amiss.read(saved(ending, columns))
    assert frame.to_dict(as_series=False) == columns
    assert frame["count"].dtype == pl.Int64


@pytest.mark.parametrize("ending", WRITERS)
def test_a_file_is_known_by_its_bytes_and_may_be_gzipped(saved, tmp_path, ending):
    path = tmp_path / "download"
    path.write_bytes(gzip.compress(saved(ending, {"age": [31, 48]}, column_labels=["Age in years"]).read_bytes()))
    table = files.load(path)
    assert table.frame["age"].to_list() == [31, 48]
    assert table.codebooks == {"age": Codebook("Age in years")}


def test_spss_missing_codes_stay_values(saved):
    path = saved(
        "sav",
        {"income": [120.5, -1, -8, 999, None], "area": ["1", "2", "9", "X", "1"], "plain": [1, 2, 3, 4, 5]},
        missing_ranges={"income": [{"lo": -math.inf, "hi": -1}, 999], "area": ["9", "X"]},
        variable_value_labels={"income": {-8: "Refused"}, "area": {"9": "Abroad"}},
    )
    table = files.load(path, Reading(formats={"area": "integer"}))
    assert table.frame["income"].to_list() == [120.5, -1, -8, 999, None]
    assert table.codebooks == {
        "income": Codebook(None, {-8: "Refused"}, (999,), ((-math.inf, -1),)),
        "area": Codebook(None, {9: "Abroad"}, (9, "X")),
    }
    assert open_source(path).summarise(["income"]).codebooks["income"] == table.codebooks["income"]


def test_stata_letters_are_words_however_many_there_are(saved):
    path = saved(
        "dta",
        {"pay": tagged(0.1 + 0.2, "a", "a", "z", "a", None), "born": tagged(0, 366, "a", "a", "a", "a")},
        missing_user_values={"pay": ["a", "z"], "born": ["a"]},
        variable_value_labels={"pay": {"a": "Refused"}},
        variable_format={"born": "%tdDD/NN/CCYY"},
    )
    table = files.load(path)
    assert table.frame["pay"].to_list() == [0.1 + 0.2, *[None] * 5]
    assert table.frame[word_column("pay")].to_list() == [None, ".a", ".a", ".z", ".a", None]
    assert table.frame["born"].to_list()[:3] == [date(1960, 1, 1), date(1961, 1, 1), None]
    assert table.codebooks["pay"] == Codebook(None, {".a": "Refused"}, (".a", ".z"))


@pytest.mark.parametrize("ending", ["xpt", "old.xpt"])
def test_sas_letters_are_words_and_zero_is_zero(saved, monkeypatch, ending):
    monkeypatch.setattr(labelled, "_CELLS_A_READ", 9)
    columns = {"site": ["R", "abc", "B", "C"] * 2, "pressure": [70.0, 0.0, None, 1.0] * 2, "rate": [None, *range(7)]}
    path = saved(ending, columns)
    blank = b"." + bytes(7)
    path.write_bytes(path.read_bytes().replace(blank, b"_" + bytes(7), 1).replace(blank, b"R" + bytes(7)))
    table = files.load(path)
    assert table.frame.select(*columns).to_dict(as_series=False) == columns
    assert table.frame[word_column("pressure")].to_list() == [None, None, ".R", None] * 2
    assert table.frame[word_column("rate")].to_list() == ["._", *[None] * 7]
    assert table.codebooks["pressure"].missing == (".R",)


def test_a_code_that_can_be_no_date_is_a_word(saved):
    seconds = (date(2020, 5, 1) - date(1582, 10, 14)).days * 86400
    path = saved(
        "sav",
        {"seen": [seconds, -9, 10**15], "took": [60, 90_000, 0], "woke": [60, -9, 0]},
        variable_format={"seen": "ADATE10", "took": "TIME8", "woke": "TIME8"},
        missing_ranges={"seen": [{"lo": -9, "hi": -1}], "woke": [-9]},
    )
    table = files.load(path)
    assert table.frame["seen"].to_list() == [date(2020, 5, 1), None, None]
    assert table.frame[word_column("seen")].to_list() == [None, "-9", "1000000000000000"]
    assert table.frame["took"].to_list() == [60, 90_000, 0]
    assert table.frame["woke"].to_list() == [time(0, 1), None, time(0)]
    assert table.codebooks["seen"] == table.codebooks["woke"] == Codebook(missing=("-9",))


def test_a_sas_data_set():
    table = files.load(Path(__file__).with_name("visits.sas7bdat.gz"))
    assert table.frame.rows() == [(61.5, "Ely", None), (None, "Bath", ".A"), (80.0, "York", None)]
    assert table.codebooks["weight"] == Codebook("Weight in kg", missing=(".A",))


def test_a_transport_file_of_several_tables(saved):
    small = saved("old.xpt", {"a": [1.0]}, table_name="SMALL").read_bytes()
    path = saved("old.xpt", {"b": [2.0] * 30}, table_name="LARGE")
    path.write_bytes(small + path.read_bytes()[240:])
    table = files.load(path)
    assert (table.frame.shape, table.notes) == ((30, 1), ("read table 'LARGE'; --sheet picks another: 'SMALL'",))
    assert amiss.read(path, sheet="SMALL").rows() == [(1,)]


def test_text_in_an_undeclared_encoding(saved):
    path = saved("xpt", {"town": ["Koln", "Bonn"]})
    path.write_bytes(path.read_bytes().replace(b"Koln", "Köln".encode("cp1252")))
    with pytest.raises(amiss.AmissError, match="--encoding"):
        amiss.read(path)
    assert amiss.read(path, encoding="cp1252")["town"].to_list() == ["Köln", "Bonn"]


@pytest.mark.parametrize("ending", WRITERS)
def test_a_file_cut_short_is_refused(saved, ending):
    path = saved(ending, {"size": np.random.default_rng(0).normal(size=500)})
    whole = path.read_bytes()
    for size in (30, 301, len(whole) // 2 + 1, len(whole) - 101):
        path.write_bytes(whole[:size])
        with pytest.raises(amiss.AmissError, match="cut short"):
            amiss.read(path)


def test_an_audit_imports_no_pandas(saved):
    code = "import amiss, sys; amiss.audit(sys.argv[1]); assert not {'pandas', 'pyarrow'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code, saved("sav", {"age": [31, 48]})], check=True)


def test_stata_floats_keep_their_short_spelling(tmp_path):
    frame = pd.DataFrame({"dose": np.array([0.1, 99.9], np.float32), "n": np.array([1, 2], np.int8)})
    frame.to_stata(tmp_path / "a.dta", write_index=False)
    assert amiss.read(tmp_path / "a.dta").write_csv() == "dose,n\n0.1,1\n99.9,2\n"


def test_clean_carries_every_code_and_refuses_to_write_these_formats(saved, tmp_path, capsys):
    path = saved("dta", {"pay": tagged(1.5, "a", -9.0, None), "zip": ["02134"] * 4}, missing_user_values={"pay": ["a"]})
    (tmp_path / "plan.toml").write_text("version = 1\n")
    command = ["clean", str(path), "--plan", str(tmp_path / "plan.toml"), "-o"]
    for name, status in [("out.csv", "0"), ("out.sav", "2")]:
        with pytest.raises(SystemExit, match=status):
            main([*command, str(tmp_path / name)])
    assert (tmp_path / "out.csv").read_text() == "pay,zip\n1.5,02134\n.a,02134\n-9.0,02134\n,02134\n"
    assert "reads SPSS, Stata and SAS files but cannot write" in capsys.readouterr().err

"""Cells that an empty plan must carry through, each kind with a value that is easily changed."""

import json
import time as clock
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from pyarrow import feather

import amiss
from amiss import AmissError, AmissWarning, Cleaner, Plan, files


@pytest.fixture
def clean(run):
    Path("plan.toml").write_text("version = 1\n")

    def clean(source, output):
        status, said = run(f"clean {source} --plan plan.toml -o {output} --force")
        assert status == 0, said
        return said

    return clean


def sheet(path):
    return [cell.value for cell in openpyxl.load_workbook(path).active["A"][1:]]


@pytest.mark.parametrize(
    "cells",
    [
        ["038.9", "401.9"],
        ["-007", "12"],
        ["1.10", "1.1"],
        ["250", "250.0", "250.01"],
        ["+44", "+1"],
        ["+441234567890", "-999"],
        ["12E3", "14"],
        [str(2**53 + 1), "0.5"],
        ["0.12345678901234567890123", "1"],
        ["1e999", "1.5"],
        ["1.23456e-320", "1.5"],
        ["1e-999", "1.5"],
        ["12.5*", "13.5"],
        ["50%", "60%", "0.7"],
        ["2024-01-31T10:00:00.123456789", "2024-01-31T10:00:01"],
        ["2024-01-31T10:00:00-03:00", "2024-01-31T11:00:00-03:00"],
        ["25/03/35", "26/03/35"],
        ["24:00", "06:00"],
    ],
    ids=" ".join,
)
def test_text_that_a_type_would_damage_stays_text(clean, plan_of, cells):
    pl.DataFrame({"x": cells, "n": 1}).write_csv("in.csv")
    clean("in.csv", "out.parquet")
    clean("in.csv", "out.xlsx")
    assert pl.read_parquet("out.parquet")["x"].to_list() == sheet("out.xlsx") == cells
    plan, frame = plan_of('column = "x"; values = ["?"]; action = "blank"'), pl.DataFrame({"x": [*cells, "?"]})
    assert plan.apply(frame)["x"].to_list() == [*cells, None]
    assert Cleaner(plan, fill=None).fit_transform(frame)["x"].to_list() == [*cells, None]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.50", "2.25", "3"], [1.5, 2.25, 3]),
        (["+1.5", "-0.5", ".05"], [1.5, -0.5, 0.05]),
        (["$1,234.50", "$0.10"], [1234.5, 0.1]),
        (["1.000000000000000056e-01", "0.30000000000000004", "0e+00"], [0.1, 0.1 + 0.2, 0]),
        (["25/03/2024", "01/04/2024"], [date(2024, 3, 25), date(2024, 4, 1)]),
    ],
)
def test_other_text_is_typed(clean, cells, values):
    pl.DataFrame({"x": cells, "n": 1}).write_csv("in.csv")
    assert ("all in $" in clean("in.csv", "out.parquet")) == ("$" in cells[0])
    assert pl.read_parquet("out.parquet")["x"].to_list() == values


def test_two_spellings_of_a_number_are_found_batches_apart(clean, monkeypatch):
    monkeypatch.setattr("amiss.plans.apply._BATCH_CELLS", 1)
    pl.DataFrame({"x": ["1.1", *["2.5"] * 3000, "1.10"]}).write_csv("in.csv")
    assert "x: kept as text, since '1.10' would be the same as '1.1'" in clean("in.csv", "out.parquet")


def test_a_new_value_among_text_is_spelled_like_its_column(plan_of):
    plan = plan_of(
        'column = "x"; values = [-9]; action = "replace"; to = 2.5',
        'column = "x"; above = 99; action = "rescale"; factor = 0.1',
    )
    frame = pl.DataFrame({"x": ["1,50 €", "-9 €", "773 €", "n/a"]})
    assert plan.apply(frame)["x"].to_list() == ["1,50 €", "2,5 €", "77,3 €", "n/a"]


@pytest.mark.parametrize("long", [2**53 + 1, Decimal("1234567890123456.78")])
def test_making_floats_of_a_column_rounds_no_other_cell(plan_of, long):
    plan = plan_of('column = "x"; values = [5]; action = "rescale"; factor = 0.1')
    frame = pl.DataFrame({"x": [long, type(long)(5)]})
    for treat in (plan.apply, Cleaner(plan).fit_transform):
        with pytest.raises(AmissError, match=f"would round its {long}"):
            treat(frame)
    assert plan.apply(frame.cast(pl.String))["x"].to_list() == [str(long), "0.5"]


def test_an_array_keeps_its_long_integers(plan_of):
    plan = plan_of('column = "x1"; values = [0]; action = "blank"')
    assert plan.apply(np.array([[2**53 + 1, 0], [1, 2]]))[0, 0] == 2**53 + 1


def test_a_batch_with_leading_zeros_keeps_them_and_fails_its_check(run):
    pl.DataFrame({"zip": range(10001, 10101), "n": 1}).write_csv("old.csv")
    Path("new.csv").write_text("zip,n\n10001,1\n02134,1\n")
    run("plan old.csv -o plan.toml")
    run("clean new.csv --plan plan.toml -o out.parquet")
    assert pl.read_parquet("out.parquet")["zip"].to_list() == ["10001", "02134"]
    status, said = run("check new.csv --plan plan.toml")
    assert (status, "02134" in said) == (1, True)


def test_a_count_of_days_stays_a_number(run):
    Path("in.csv").write_text("ChgOffDate,n\n17000,1\n19900,2\n")
    with pytest.warns(AmissWarning, match="from 1960"):
        assert amiss.read("in.csv")["ChgOffDate"].to_list() == [17000, 19900]
    assert amiss.read("in.csv", formats={"ChgOffDate": "date serial"})["ChgOffDate"][0] == date(1946, 7, 17)


@pytest.mark.parametrize("odd", ["C536379", "536379A", "cn-536379"])
def test_a_few_lettered_numbers_make_a_column_of_codes(run, odd):
    cells = [*map(str, range(536000, 536500)), odd, odd]
    pl.DataFrame({"invoice": cells}).write_csv("in.csv")
    assert amiss.read("in.csv")["invoice"].to_list() == cells


def test_a_guessed_encoding_is_mentioned(run):
    Path("in.csv").write_text("town,n\nШлюз,1\n", encoding="cp1251")
    with pytest.warns(AmissWarning, match="read as cp1252"):
        amiss.read("in.csv")


def test_folders_keep_their_names_and_may_differ_in_columns(clean):
    for name, frame in {"007": {"n": [2**53 + 1]}, "7": {"n": [0.5], "new": [True]}}.items():
        Path(f"in/year=2024/store={name}").mkdir(parents=True)
        pl.DataFrame(frame).write_parquet(f"in/year=2024/store={name}/0.parquet")
    clean("in", "out.parquet")
    assert pl.read_parquet("out.parquet").to_dict(as_series=False) == {
        "n": [str(2**53 + 1), "0.5"],
        "year": [2024, 2024],
        "store": ["007", "7"],
        "new": [None, True],
    }


def test_sparks_timestamps_keep_their_years_or_nanoseconds(clean):
    far = [datetime(9999, 12, 31), datetime(1, 1, 1)]
    table = pa.table({"far": far, "inner": [[day] for day in far], "fine": pa.array([1, 2], pa.timestamp("ns"))})
    pq.write_table(table, "in.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    clean("in.parquet", "out.parquet")
    assert pq.read_table("out.parquet").to_pylist() == table.to_pylist()


@pytest.mark.parametrize("index", [pd.RangeIndex(5, 11, 2, name="id"), pd.RangeIndex(4, 7), pd.Index([*"abc"])])
def test_pandas_gets_its_parquet_back(clean, index):
    frame = pd.DataFrame({"n": pd.array([1, None, 3], dtype="Int8"), "t": ["1", "2", "3"]}, index)
    frame["c"] = pd.Categorical([*"bab"], [*"ba"])
    frame["none"], frame["month"] = None, pd.period_range("2024-01", periods=3, freq="M")
    frame.to_parquet("in.parquet")
    clean("in.parquet", "out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), frame)


FOREIGN = {
    "offset": pa.array([0, None], pa.timestamp("us", "+05:30")),
    "hours": pa.array([0, None], pa.timestamp("ms", "-03:00")),
    "long": pa.array([Decimal("9" * 45 + ".25"), None], pa.decimal256(50, 2)),
    "inside": pa.array([[0], None], pa.list_(pa.timestamp("us", "+05:45"))),
    "seconds": pa.array([0, None], pa.timestamp("s", "-09:30")),
    "coded": pa.array([0, None], pa.timestamp("us", "+05:30")).dictionary_encode(),
    "json": pa.array(["{}", None], pa.json_()),
    # The oldest pyarrow that we allow cannot write a list view to Parquet.
    "viewed": pa.array([[1], None], (pa.list_view if int(pa.__version__.split(".")[0]) >= 27 else pa.list_)(pa.int8())),
    "pairs": pa.array([[("a", b"\xff")], None], pa.map_(pa.string(), pa.binary())),
    "record": pa.array([{"at": date(2024, 1, 1)}, None]),
    "bytes": pa.array([b"\xff\x00", None]),
}


@pytest.mark.parametrize("write", [pq.write_table, feather.write_feather])
def test_any_arrow_type_is_carried_through(clean, plan_of, write):
    table = pa.table({"x": [0, 1], **FOREIGN})
    write(table, "in")
    assert any("skipped" in note for note in amiss.audit("in").notes)
    for ending in ("parquet", "csv", "xlsx"):
        clean("in", f"out.{ending}")
    assert pq.read_table("out.parquet").to_pylist() == table.to_pylist()
    assert pq.read_schema("out.parquet").types[:4] == table.schema.types[:4]
    assert pl.read_csv("out.csv").row(0)[-3:] == ('[{"key":"a","value":"ff"}]', '{"at":"2024-01-01"}', "ff00")
    offset = openpyxl.load_workbook("out.xlsx").active["B2"].value
    assert pl.read_csv("out.csv")["offset"][0] == offset == "1970-01-01 05:30:00+05:30"
    plan = plan_of('column = "x"; values = [0]; action = "drop"')
    assert plan.apply(table).equals(table[1:])
    assert json.loads(plan.changes(table)["old"][0].as_py()).keys() == set(table.column_names)


@pytest.mark.parametrize("from_1904", [False, True])
@pytest.mark.parametrize(
    ("style", "cells", "values"),
    [
        ("[h]:mm", [1.0625, 0.25], [timedelta(hours=25.5), timedelta(hours=6)]),
        ("hh:mm", [0.25, 0.5], [time(6), time(12)]),
        ("yyyy-mm-dd", [datetime(2024, 3, 4), 99999999, -999], None),
        ("General", [" padded ", 7, "007", "7", True], None),
    ],
)
def test_a_sheets_cells_keep_their_own_types(clean, from_1904, style, cells, values):
    with xlsxwriter.Workbook("in.xlsx", {"date_1904": from_1904}) as book:
        book.add_worksheet().write_column(0, 0, ["x", *cells], book.add_format({"num_format": style}))
    clean("in.xlsx", "out.xlsx")
    assert sheet("out.xlsx") == (values or cells)
    if values:
        clean("in.xlsx", "out.parquet")
        assert pl.read_parquet("out.parquet")["x"].to_list() == amiss.read("in.xlsx")["x"].to_list() == values


def test_a_sheet_gets_every_digit_and_any_year(clean, monkeypatch):
    monkeypatch.setattr("zoneinfo.ZoneInfo", None)
    for column, cells in [
        (pl.Series([0.1 + 0.2, 1.7976931348623157e308]), [0.1 + 0.2, 1.7976931348623157e308]),
        (pl.Series([2_933_263]).cast(pl.Date), ["+10001-01-01"]),
        (pl.Series([0]).cast(pl.Datetime("us", "Asia/Tokyo")), ["1970-01-01 09:00:00+09:00"]),
        (pl.Series([1]).cast(pl.Datetime("ns")), ["1970-01-01 00:00:00.000000001"]),
    ]:
        column.to_frame("x").write_parquet("in.parquet")
        clean("in.parquet", "out.xlsx")
        assert sheet("out.xlsx") == cells


@pytest.mark.parametrize("lines", [False, True])
def test_json_keeps_false_among_numbers_and_odd_lists(clean, lines):
    rows = [{"x": 1, "l": [1], "m": [1, False]}, {"x": False, "l": [], "m": None}, {"x": 2.5, "l": None}]
    Path("in.json").write_text("\n".join(map(json.dumps, rows)) if lines else json.dumps(rows))
    clean("in.json", "out.parquet")
    assert pl.read_parquet("out.parquet").rows() == [("1", [1], "[1, false]"), ("false", [], None), ("2.5", None, None)]


def test_json_lines_far_apart_share_one_type_that_holds_them(run):
    Path("in.json").write_text('{"x": 1}\n' * 10_000 + '{"x": 2.5, "y": 0.12345678901234567890123}\n')
    cleaned = Plan().apply("in.json")
    assert (cleaned.row(0), cleaned.row(-1)) == ((1.0, None), (2.5, "0.12345678901234567890123"))


@pytest.mark.parametrize("orient", ["columns", "index", "split", "records"])
def test_json_as_pandas_writes_it(run, orient):
    frame = pd.DataFrame({"a": range(100), "b": [f"t{n}" for n in range(100)]})
    frame.to_json("in.json", orient=orient)
    assert amiss.read("in.json").equals(pl.DataFrame(frame.to_dict("list")))
    if orient != "records":
        frame.set_axis([f"r{n}" for n in range(100)]).to_json("in.json", orient=orient)
        assert amiss.read("in.json").row(5, named=True) == {"index": "r5", "a": 5, "b": "t5"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a":' * 400 + "1" + "}" * 400, "32 levels"),
        ('[{"a":' + "[" * 400 + "]" * 400 + "}]", "32 levels"),
        ('[{"a":' + "[" * 100_000, "32 levels"),
        (json.dumps([{f"key{n}": n} for n in range(30_000)]), "limit is 20,000"),
        ("\n".join(json.dumps({"a": {f"key{n}": n}}) for n in range(15_000)), "share so few keys"),
        (json.dumps([{"a": [{f"key{n}": n}]} for n in range(15_000)]), "share so few keys"),
        (json.dumps([{f"a{n % 150}": {f"b{n // 150}": n}} for n in range(15_000)]), "share so few keys"),
    ],
    ids=range(7),
)
def test_json_past_a_limit_is_refused_at_once(run, text, message):
    Path("in.json").write_text(text)
    start = clock.process_time()
    with pytest.raises(AmissError, match=message):
        files.load("in.json")
    assert clock.process_time() - start < 2


def test_a_sparse_column_is_audited_and_stays_sparse(plan_of):
    frame = pd.DataFrame({"x": pd.arrays.SparseArray([0, 0, 5, -9], fill_value=0)})
    assert amiss.audit(frame).rows == 4
    cleaned = plan_of('column = "x"; values = [-9]; action = "blank"').apply(frame)
    pd.testing.assert_extension_array_equal(cleaned["x"].array, pd.arrays.SparseArray([0, 0, 5, np.nan], fill_value=0))
    pd.testing.assert_frame_equal(Cleaner(Plan()).fit_transform(frame), frame)


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.DataFrame.to_pandas, pl.DataFrame.to_arrow])
def test_a_time_that_the_clocks_repeat_is_refused_by_all(plan_of, convert):
    plan = plan_of('column = "at"; day = 1; action = "replace"; to = 2024-10-27T02:30:00')
    data = convert(pl.DataFrame({"at": [datetime(2024, 1, 1)]}, schema={"at": pl.Datetime("us", "Europe/Paris")}))
    for treat in (plan.apply, Cleaner(plan).fit_transform):
        with pytest.raises(AmissError, match="skip or repeat"):
            treat(data)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("ending", ["csv", "parquet", "xlsx"])
def test_the_error_names_the_file_that_could_not_be_written(run, clean, ending):
    Path("in.csv").write_text("x,y\n1,2\n")
    Path(f"full.{ending}").symlink_to("/dev/full")
    assert f"cannot write full.{ending}:" in run(f"clean in.csv --plan plan.toml -o full.{ending}")[1]
    assert f"cannot write full.{ending}:" in run(f"clean in.csv --plan plan.toml -o out.csv --log full.{ending}")[1]
    assert not Path("out.csv").exists()


def test_clean_names_the_cells_that_one_entry_left_to_another(run, plan_of):
    Path("in.csv").write_text("x\n1\n7\n8\n9\n")
    plan_of(
        'column = "x"; values = [7]; action = "keep"; reason = "real"',
        'column = "x"; values = [8]; action = "blank"',
        'column = "x"; above = 5; action = "cap"',
    ).save("plan.toml")
    said = run("clean in.csv --plan plan.toml -o out.csv")[1]
    assert "entry 3 (column 'x') left 1 cell alone: entry 1 (column 'x') keeps them" in said
    assert "entry 3 (column 'x') left 1 cell alone: entry 2 (column 'x') changes them first" in said


def test_clean_calls_a_rule_by_its_own_number(run, plan_of):
    Path("in.csv").write_text("x,y\n1,2\n7,2\n")
    kept = plan_of('column = "x"; values = [7]; action = "keep"; reason = "real"').to_toml()
    Path("plan.toml").write_text(f'{kept}\n[[rule]]\nholds = "x < y"\naction = "blank"\n')
    assert "rule 1 (x < y) left 1 cell alone: entry 1" in run("clean in.csv --plan plan.toml -o out.csv")[1]


def test_clean_names_a_drop_or_an_answer_that_matched_nothing(run, plan_of):
    Path("in.csv").write_text("x,y\n1,2\n,3\n")
    plan_of(
        'column = "x"; where = { x = nan }; action = "drop"',
        'column = "y"; values = [3]; action = "drop"',
        'column = "x"; kind = "placeholder"; values = [9]; action = "flag"; answer = "no"',
    ).save("plan.toml")
    said = run("clean in.csv --plan plan.toml -o out.csv")[1]
    assert "1 row dropped" in said
    assert "nothing was changed by entry 1 (column 'x') and entry 3 (column 'x')" in said

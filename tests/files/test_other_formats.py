"""Workbooks, Parquet, Arrow, JSON, folders and globs."""

import gzip
import json
import zipfile
from datetime import date, datetime, time

import polars as pl
import pytest
import xlsxwriter

from amiss import AmissError, files
from amiss.files import columnar
from amiss.table import Reading, word_column

FRAME = pl.DataFrame({"n": [1, 2, None], "x": [0.5, 1e-12, 2.0], "code": ["007", "010", "9"]})


@pytest.fixture
def workbook(tmp_path):
    """Save sheets, each given as rows, from cell B3 on."""

    def workbook(**sheets):
        path = tmp_path / "book.xlsx"
        with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for row, cells in enumerate(rows, 2):
                    sheet.write_row(row, 1, cells)
                    if "#DIV/0!" in cells:
                        sheet.write_formula(row, 1 + cells.index("#DIV/0!"), "=1/0", None, "#DIV/0!")
        return path

    return workbook


def test_a_sheet_keeps_its_types_digits_and_errors(workbook):
    rows = [
        ["Readings"],
        ["x", "day", "at", "clock", "ok", "code"],
        [1e-12, date(2024, 3, 4), datetime(2024, 3, 4), time(6, 30), True, "007"],
        ["#DIV/0!", date(9999, 12, 31), datetime(2024, 3, 4, 5, 6), time(7), False, "010"],
        [1.125, "n/a", None, None, True, "9"],
    ]
    table = files.load(workbook(Cover=[["About"]], Data=rows))
    assert table.frame.row(0)[:6] == tuple(rows[2])
    assert table.frame["x"].to_list() == [1e-12, None, 1.125]
    assert table.frame[word_column("x")].to_list() == [None, "#DIV/0!", None]
    assert table.frame["day"].to_list() == [date(2024, 3, 4), date(9999, 12, 31), None]
    assert (table.unit, table.places([0, 2]).tolist(), table.reading.header_row) == ("sheet row", [5, 7], 4)
    assert table.notes[0] == "read sheet 'Data'; --sheet picks another: 'Cover'"


def test_a_sheet_is_picked_by_name_or_number(workbook):
    path = workbook(Small=[["a"], [1]], Large=[["b"], [1], [2]], Empty=[])
    assert files.load(path, Reading(sheet="Small")).columns == files.load(path, Reading(sheet="1")).columns == ("a",)
    with pytest.raises(AmissError, match="did you mean 'Large'"):
        files.load(path, Reading(sheet="large"))
    with pytest.raises(AmissError, match="it is empty"):
        files.load(path, Reading(sheet="Empty"))


def test_a_sheets_numbers_are_safe_from_a_decimal_comma(workbook):
    path = workbook(Data=[["x"], [1.125], [2.375]])
    for reading in [Reading(decimal=","), Reading(formats={"x": "number 1.234,5"})]:
        assert files.load(path, reading).frame["x"].to_list() == [1.125, 2.375]


def test_a_cell_in_the_far_corner_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "x")
        sheet.write("XFD1048576", 1)
    with pytest.raises(AmissError, match="cell XFD1048576 lies far"):
        files.load(tmp_path / "book.xlsx")


def test_a_workbook_bomb_is_refused(workbook):
    path = workbook(Data=[["x"], [1]])
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("xl/large.xml", "")
        archive.getinfo("xl/large.xml").file_size = 2 * 10**9
    with pytest.raises(AmissError, match="unpacks to over 1 GB"):
        files.load(path)


def test_opendocument(tmp_path):
    def row(*cells):
        inside = "".join(f"<table:table-cell {cell}</table:table-cell>" for cell in cells)
        return f"<table:table-row>{inside}</table:table-row>"

    text, number = 'office:value-type="string"><text:p>{}</text:p>', 'office:value-type="float" office:value="{}">'
    day = 'office:value-type="date" office:date-value="2024-03-04">'
    clock = 'office:value-type="time" office:time-value="PT06H30M00S">'
    error = 'office:value-type="string" office:string-value="" calcext:value-type="error"><text:p>#DIV/0!</text:p>'
    rows = (
        row(*map(text.format, ["x", "day", "clock"])) + row(number.format(1e-12), day, clock) + row(error, day, clock)
    )
    with zipfile.ZipFile(tmp_path / "book.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml", f'<office:spreadsheet><table:table table:name="S">{rows}</table:table></office:spreadsheet>'
        )
    day, clock = date(2024, 3, 4), time(6, 30)
    assert files.load(tmp_path / "book.ods").frame.rows() == [(1e-12, day, clock, None), (None, day, clock, "#DIV/0!")]


@pytest.mark.parametrize(
    "write", ["write_parquet", "write_ipc", "write_ipc_stream", "write_ndjson", "write_json", "write_csv"]
)
@pytest.mark.parametrize("packed", [False, True])
def test_a_file_is_known_by_its_bytes(tmp_path, write, packed):
    path = tmp_path / "data[1]"
    getattr(FRAME, write)(path)
    if packed:
        path.write_bytes(gzip.compress(path.read_bytes()))
    assert files.read(path).equals(FRAME)


def test_json_lines_keep_words_nesting_and_lines(load):
    table = load('{"x": 1.5, "a": {"b": 1}}\n\n{"x": "n/a", "day": "2024-03-04"}\n')
    assert table.columns == ("x", "a.b", "day")
    assert table.frame.rows() == [(1.5, 1, None, None), (None, None, date(2024, 3, 4), "n/a")]
    assert (table.unit, table.places([0, 1]).tolist()) == ("line", [1, 3])


@pytest.mark.parametrize("document", [{"count": 3, "data": FRAME.to_dicts()}, FRAME.to_dict(as_series=False)])
def test_json_in_an_object(load, document):
    assert load(json.dumps(document, indent=1)).frame.equals(FRAME)


def test_json_as_python_writes_it(load):
    lines = [json.dumps({"x": x}) for x in (1.5, float("nan"), float("inf"))]
    assert load("\n".join(lines)).frame["x"].to_list() == [1.5, None, float("inf")]


def test_a_partitioned_folder_is_one_table(tmp_path, monkeypatch):
    FRAME.with_columns(year=pl.Series([2023, 2024, 2024])).write_parquet(tmp_path / "sales", partition_by="year")
    (tmp_path / "sales/_SUCCESS").touch()
    held = files.load(tmp_path / "sales")
    assert held.frame["year"].to_list() == [2023, 2024, 2024]
    monkeypatch.setattr(columnar, "_MOST_CELLS_HELD", 0)
    assert files.load(tmp_path / "sales/*/*.parquet").frame.collect().equals(held.frame)


def test_a_glob_of_text_files_is_typed_as_one(tmp_path):
    (tmp_path / "a.csv").write_text("Title\nx,y\n1,5\n")
    (tmp_path / "b.csv").write_text("y,x\n007,2.5\n")
    assert files.read(tmp_path / "*.csv").rows() == [(1.0, "5"), (2.5, "007")]
    (tmp_path / "c.csv").write_text("x,z\n1,2\n")
    with pytest.raises(AmissError, match="different columns"):
        files.load(tmp_path)


def test_large_json_lines_are_streamed(load, streamed):
    assert load(FRAME.write_ndjson()).frame.collect().equals(FRAME)

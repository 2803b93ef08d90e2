"""Bytes, dialects, damage and limits."""

import csv
import gzip
import io
import json
import sys
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest

import amiss
from amiss import AmissError, AmissWarning, files
from amiss.table import word_column

TEXT = "name,price\nCafé Noël,1.5\n“Ann\u2019s” €,2.5\n"
ROWS = "".join(f"{n},name {n},{n}.5\n" for n in range(100))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\r\r\n"])
def test_encodings_and_line_ends(load, encoding, ending):
    table = load(TEXT.replace("\n", ending).encode(encoding))
    assert table.frame.to_dict(as_series=False) == {"name": ["Café Noël", "“Ann\u2019s” €"], "price": [1.5, 2.5]}
    assert table.places([1]).tolist() == [3]


def test_one_accent_far_down_is_decoded(load):
    table = load(("a,b,c\n" + ROWS * 300 + "1,café,2\n").encode("cp1252"))
    assert (table.frame["b"][-1], table.reading.encoding) == ("café", "cp1252")


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("a;b\n1,5;2,5\n3,5;4,5\n", (1.5, 2.5)),
        ("1,5;2,5\n3,25;4,5\n", (1.5, 2.5)),
        ("a\tb\nLee, Ann\t1,5\nRay, Bo\t2,5\n", ("Lee, Ann", 1.5)),
        ("a|b\n1|2\n", (1, 2)),
        ("id,tags\n1,a;b;c\n2,d;e;f\n", (1, "a;b;c")),
        ("sep=:\na:b\n1:2\n", (1, 2)),
        ('a, b\n1, "x, y"\n2, "z"\n', (1, "x, y")),
        ('a,b\n5" nail,2\n6" nail,3\n', ('5" nail', 2)),
        ('a,b\n"x" ,2\n"say ""y""",3\n', ("x", 2)),
        ('a,b\n="007",2\n="010",3\n', ("007", 2)),
        ("# notes, here\n  yr  mo    v\n2001   1  3.5\n2001  12 13.5\n", (2001, 1, 3.5)),
        ('18.0   8   307.0\t"red car"\n15.0   8   350.0\t"big blue car"\n', (18.0, 8, 307.0, "red car")),
        ("name      town      age\nAnn Lee              31\nBo        St Ives     4\n", ("Ann Lee", None, 31)),
        ('a,b\n1,"say \\"hi\\", Bo"\n', (1, 'say "hi", Bo')),
        ('a,b\n"C:\\",1\n', ("C:\\", 1)),
        ("x y\n1 2\n3 4\n", (1, 2)),
        ("x\n1,5\n2,25\n3\n", (1.5,)),
        ("net sum\n1 234\n5 678\n", (1234,)),
        ("full name\nAnn Lee\nBo Ray\n", ("Ann Lee",)),
        ("room name\nRoom 1\nRoom 2\n", ("Room 1",)),
    ],
)
def test_dialects(load, text, row):
    assert load(text).frame.row(0) == row


def test_places_count_the_lines_inside_cells(load):
    assert load('a,b\n1,"x\ny\nz"\n\n2,w\n3,v\n').places([0, 1, 2]).tolist() == [2, 6, 7]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("7,Lee, Ann,2.5\n", "has 4 fields where the table has 3"),
        ("7,Ann\n", "has 2 fields where the table has 3"),
        ("7\n", "has 1 field where"),
        ('7,"Ann,2.5\n', "opens a quote"),
        ('7,"Ann,2.5\n8,"Bo",3.5\n', "opens a quote"),
        ('7,"Ann,2.5\n8,"Bo,3.5\n', "opens a quote"),
    ],
)
@pytest.mark.parametrize(("before", "after"), [(0, 1), (1, 1), (1, 0), (200, 1)])
def test_damage_is_refused_with_its_line(load, damage, message, before, after):
    with pytest.raises(AmissError, match=f"line {100 * before + 2} {message}"):
        load("a,b,c\n" + ROWS * before + damage + ROWS * after)


def test_a_cell_pushed_past_a_trailing_separator_is_refused(load):
    for header in ["a,b,c\n", "a,b,c,\n"]:
        with pytest.raises(AmissError, match="line 102 has 5 fields"):
            load(header + (ROWS + "7,Lee, Ann,2.5\n" + ROWS).replace("\n", ",\n"))


def test_a_habit_of_short_rows_is_read_with_a_note(load):
    table = load("a,b,remark\n" + "1,2\n3,4\n5,6,late\n" * 5)
    assert table.frame.height == 15
    assert "10 rows end early, the first on line 2" in table.notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it is empty"),
        (b"\n \n,,\n", "it is empty"),
        (b"a,b\n", "a header but no rows"),
        (b"a,b", "a header but no rows"),
        (bytes(range(256)) * 20, "neither text nor"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(50), "neither text nor"),
        (bytes(1000), "neither text nor"),
        (b"<!DOCTYPE html><p>Not found", "a web page"),
        (gzip.compress(("a,b,c\n" + ROWS).encode())[:-30], "cut short"),
        (b"PAR1\x15\x04 and no more", "Parquet file is cut short"),
        (b"PK\x03\x04 and no more", "not a workbook"),
        (b'{"a": 1}\n{"a": 2}\n{"a": \n', "line 3 is not valid JSON"),
        (b'[{"a": 1},\n{"a" 2}]', "line 2 is not valid JSON"),
        (b"[]", "no rows"),
        (b"a," * 20_001 + b"\n" + b"1," * 20_001, "the limit is 20,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_gives_one_clear_line(load, content, message):
    with pytest.raises(AmissError, match=f"^cannot read .*table.csv: [^\n]*{message}[^\n]*$"):
        load(content)


@pytest.mark.parametrize("quote", ["", '"'])
def test_a_cell_past_the_limit_is_refused(load, quote):
    with pytest.raises(AmissError, match="line 3 has a cell past the limit"):
        load(f"a,b\n1,x\n2,{quote}{'x' * (2**24 + 1)}{quote}\n")


def test_a_gzip_bomb_is_refused(load):
    member = gzip.compress(b"1,2\n" * 2**22)
    with pytest.raises(AmissError, match="unpacks to over 1 GB"):
        load((member * 70)[:-4] + (2**31).to_bytes(4, "little"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoding": "klingon"}, "no encoding"),
        ({"encoding": "ascii"}, "line 2 is not ascii text"),
        ({"separator": "::"}, "one character"),
        ({"decimal": ";"}, "--decimal takes"),
        ({"header_row": -1}, "counts from 1"),
    ],
)
def test_bad_options_are_named(load, options, message):
    with pytest.raises(AmissError, match=message):
        load(TEXT, **options)


def test_missing_files_and_empty_folders(tmp_path):
    for path, message in [(tmp_path / "no.csv", "no such file"), (tmp_path, "holds no"), ("", "no such file")]:
        with pytest.raises(AmissError, match=message):
            files.load(path)


def test_gzip_on_standard_input_can_be_loaded_twice(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(TEXT.encode()))))
    assert files.load("-").frame.height == files.load("-").frame.height == 2


def test_read_warns_of_words_and_of_what_is_unsettled(tmp_path):
    path = tmp_path / "a[1].csv"
    path.write_text("n,day\n1,03/04/2024\n?,05/04/2024\n")
    with pytest.warns(AmissWarning) as caught:
        assert amiss.read(path)["n"].to_list() == [1, None]
    assert "--day-first" in str(caught[0].message)
    assert "\"?\" in 'n' (1 cell)" in str(caught[1].message)
    with pytest.raises(AmissError, match="did you mean 'separator'"):
        amiss.read(path, seperator=",")


def test_read_warns_of_a_total_that_it_sets_aside(tmp_path):
    (tmp_path / "a.csv").write_text("town,n\nEly,20\nBath,90\nTotal,110\n")
    with pytest.warns(AmissWarning, match="set aside line 4 .* as a total"):
        assert amiss.read(tmp_path / "a.csv").height == 2


def test_the_settings_found_read_the_file_the_same_way(load):
    text = "Title\nné;b\n1,5;25/03/2024\n".encode("cp1252")
    table = load(text)
    reading = table.reading
    assert (reading.encoding, reading.separator, reading.decimal, reading.header_row) == ("cp1252", ";", ",", 2)
    assert load(text, **vars(reading)).frame.equals(table.frame)
    assert load("né\tb\n1,5\t25/03/2024\n", **vars(reading)).frame.equals(table.frame)


BIG = (
    "Title\nn;sum;day;code;note\n"
    + "".join(f'{n};1.250;03/04/2024;{n};"a\nb"\n' for n in range(20_000))
    + "2,5;1,5;03/14/2024;007;x\n\n?;n/a;;8;\nSource: us\n"
)


def test_a_streamed_file_reads_as_one_that_is_held(load, request):
    held = load(BIG)
    request.getfixturevalue("streamed")
    table = load(BIG)
    assert isinstance(table.frame, pl.LazyFrame)
    assert table.frame.collect(engine="streaming")[held.frame.columns].equals(held.frame)
    assert (table.notes, table.reading) == (held.notes, held.reading)
    assert table.places([0, 20_001]).tolist() == held.places([0, 20_001]).tolist() == [3, 40_005]
    assert table.frame.select(word_column("n")).drop_nulls().collect().item() == "?"
    assert table.frame.select(pl.len()).collect().item() == 20_002
    assert table.frame.filter(pl.col("code") == "007").head(1).collect()["sum"].item() == 1.5


@pytest.mark.parametrize("large", [False, True])
def test_names_that_look_like_patterns_stay_names(tmp_path, request, large):
    if large:
        request.getfixturevalue("streamed")
    (tmp_path / "a.csv").write_text("*,^a$,^.*$\n1,2024-03-25,x\n?,n/a, y\n")
    with pytest.warns(AmissWarning):
        frame = amiss.read(tmp_path / "a.csv")
    assert (frame.columns, frame.row(1)) == (["*", "^a$", "^.*$"], (None, None, "y"))


def test_real_files(shared):
    for name, expected in json.loads((shared / "data/messy/expected.json").read_text(encoding="utf-8")).items():
        table = files.load(shared / "data/messy" / name)
        rows = expected["rows"] - ("total row" in expected["quirks"])
        assert (table.frame.height, len(table.columns)) == (rows, len(expected["columns"])), name
        assert len(table.unsettled) == (table.reading.encoding == "cp1252"), name


def test_real_tables_lose_no_row_and_keep_their_numbers(shared):
    for path in sorted((shared / "data/tables").glob("*.csv")):
        table, plain = files.load(path), pl.read_csv(path, infer_schema_length=None)
        assert (table.frame.height, list(table.columns)) == (plain.height, [name.strip() for name in plain.columns])
        for column in plain.select(pl.selectors.float()):
            assert table.frame[column.name.strip()].equals(column), (path.name, column.name)


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(("lines", "rows"), [(400, [0]), (399, [1]), (9000, [0, 1, 2]), (50, range(30)), (9000, [29])])
def test_a_cell_may_have_any_number_of_lines(load, separator, lines, rows):
    essay = "\n".join(f'Line {n}, with "commas", and; more| marks' for n in range(lines))
    cells = [essay if n in rows else "short" for n in range(30)]
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(
        [("id", "essay", "mark"), *zip(range(30), cells, range(30, 60), strict=True)]
    )
    table = load(text.getvalue())
    assert (table.columns, table.frame["essay"].to_list(), table.notes) == (("id", "essay", "mark"), cells, ())
    assert csv.field_size_limit() == 2**17


LATE = {
    "fraction": ("7", "7.5"),
    "code": ("7", "007"),
    "word": ("1.5", "?"),
    "filled": ("", "2024-03-25"),
    "day": ("03/04/2024", "04/25/2024"),
    "text": ("a", " b "),
}


@pytest.mark.parametrize("room", ["plenty", "little", "none"])
@pytest.mark.parametrize("name", LATE)
def test_a_streamed_file_is_typed_by_its_last_rows_too(tmp_path, monkeypatch, request, name, room):
    path, (usual, late) = tmp_path / "late.csv", LATE[name]
    path.write_text("pad,n,x\n" + "".join(f"{'p' * 40},{n},{late if n == 9000 else usual}\n" for n in range(14_000)))
    held = files.load(path)
    request.getfixturevalue("streamed")
    if room == "little":
        monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=20_000))
    elif room == "none":
        monkeypatch.setattr("tempfile.TemporaryFile", lambda dir: Path(dir, "absent", "file").open("wb"))  # noqa: SIM115
    lazy = files.load(path)
    if room == "plenty":
        path.unlink()  # it is parsed no more
    assert lazy.reading == held.reading
    assert lazy.frame.select(held.frame.columns).collect().equals(held.frame)

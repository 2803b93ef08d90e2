import csv
import gzip
import io
import json
import random
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
import pytest

from amiss import Plan

PLAN = """version = 1
[[entry]]
column = "dose"
values = [-999, "?"]
action = "blank"
reason = "=not measured"
[[entry]]
column = "dose"
above = 500
action = "rescale"
factor = 0.1
reason = "slip"
[[entry]]
column = "note"
values = ["test", "=bad()"]
action = "drop"
reason = "not real"
[[entry]]
column = "note"
values = ["@old"]
action = "replace"
to = 'new, "improved"'
"""
DATA = "id,dose,note\n007,1.50,a\n008,-999,=1+1\n009,773,@old\n010,<0.01,b\n011,2,test\n012,3,c\n"


@pytest.fixture(autouse=True)
def files(run):
    Path("plan.toml").write_text(PLAN)
    Path("in.csv").write_text(DATA)


def read(path, **options):
    return list(csv.reader(io.StringIO(Path(path).read_bytes().decode(), newline=""), **options))


def listing():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def test_the_output_the_log_and_the_summary(run):
    status, said = run("clean in.csv --plan plan.toml -o out.csv")
    assert (status, "3 cells changed" in said, "1 row dropped" in said) == (0, True, True)
    expected = 'id,dose,note\n007,1.50,a\n008,,=1+1\n009,77.3,"new, ""improved"""\n010,<0.01,b\n012,3,c\n'
    assert Path("out.csv").read_text() == expected
    assert read("out.changes.csv") == [
        ["row", "column", "old", "new", "reason", "line"],
        ["1", "dose", "-999", "", "'=not measured", "3"],
        ["2", "dose", "773", "77.3", "slip", "4"],
        ["2", "note", "'@old", 'new, "improved"', "replace: as the plan says", "4"],
        ["4", "", '{"id": "011", "dose": "2", "note": "test"}', "", "row dropped for its note: not real", "6"],
    ]


def test_a_file_as_people_save_it_keeps_every_other_byte(run):
    text = 'Résumé;;\r\n\r\nid;dose;note\r\n1; 1,50 ;"é"\r\n2;773,5;x\r\n3;2,0;"two\r\nlines"\r\n4;-999;y'
    Path("in.csv").write_bytes(text.encode("cp1252"))
    assert run("clean in.csv --plan plan.toml -o out.csv.gz")[0] == 0
    expected = text.replace("773,5", "77,35").replace("-999", "")
    assert gzip.decompress(Path("out.csv.gz").read_bytes()) == expected.encode("cp1252")


def test_the_ending_can_change_the_separator(run):
    run("clean in.csv --plan plan.toml -o out.csv")
    run("clean in.csv --plan plan.toml -o other.tsv")
    assert read("other.tsv", delimiter="\t") == read("out.csv")


def test_words_and_text_survive_every_format(run):
    run("clean in.csv --plan plan.toml -o out.parquet")
    assert pl.read_parquet("out.parquet")["dose"].to_list() == ["1.50", None, "77.3", "<0.01", "3"]
    run("clean in.csv --plan plan.toml -o book.xlsx")
    sheet = openpyxl.load_workbook("book.xlsx").active
    assert [cell.value for cell in sheet["B"]] == ["dose", 1.5, None, 77.3, "<0.01", 3]
    assert [(sheet[at].value, sheet[at].data_type) for at in ("A2", "C3")] == [("007", "s"), ("=1+1", "s")]

    for source, first in [("out.parquet", "1.50"), ("book.xlsx", "1.5")]:
        assert run(f"clean {source} --plan plan.toml -o back.csv --force")[0] == 0
        assert [row[1] for row in read("back.csv")] == ["dose", first, "", "77.3", "<0.01", "3"]


def test_parquet_keeps_the_types_that_the_plan_does_not_touch(run):
    frame = pl.DataFrame({"dose": pl.Series([-999, 1], dtype=pl.Float32), "note": ["a", "b"], "tags": [[1], []]})
    frame.write_parquet("in.parquet")
    assert run("clean in.parquet --plan plan.toml -o out.parquet")[0] == 0
    assert pl.read_parquet("out.parquet").equals(frame.with_columns(pl.col("dose").replace(-999, None)))
    assert pl.read_parquet_schema("out.parquet") == frame.schema
    assert read("out.parquet.changes.csv")[1:] == [["0", "dose", "-999", "", "'=not measured"]]


@pytest.mark.parametrize("name", ["^do.*$", "*", "row", "a b", "=A1"])
def test_a_name_is_only_a_name(run, name):
    flag = f'[[entry]]\ncolumn = "{name}"\nvalues = [3]\naction = "flag"\n'
    Path("plan.toml").write_text(PLAN.replace("dose", name) + flag)
    Path("in.csv").write_text(DATA.replace("dose", name))
    for output in ("a.csv", "b.tsv", "c.parquet", "d.xlsx"):
        assert run(f"clean in.csv --plan plan.toml -o {output}")[0] == 0
    assert read("a.csv")[0] == list(pl.read_parquet_schema("c.parquet")) == ["id", name, "note", f"{name}_flag"]
    frame = pl.DataFrame({name: [-999, 3], "note": ["a", "b"]})
    assert Plan.load("plan.toml").apply(frame).rows() == [(None, "a", False), (3, "b", True)]
    assert Plan.load("plan.toml").apply(pd.DataFrame(frame.to_dict(as_series=False)))[name].count() == 1


def test_a_database_table_is_cleaned_into_a_file(run):
    with closing(sqlite3.connect("in.db")) as database, database:
        database.execute("create table visits (dose real, note text)")
        database.executemany("insert into visits values (?, ?)", [(-999, "a"), (1.5, "test"), (2, "b")])
    assert run("clean sqlite:///in.db --table visits --plan plan.toml -o out.parquet")[0] == 0
    assert pl.read_parquet("out.parquet").rows() == [(None, "a"), (2, "b")]


@pytest.mark.filterwarnings("ignore::DeprecationWarning:ibis")
def test_a_plan_is_applied_to_one_of_a_databases_tables(run):
    with closing(sqlite3.connect("in.db")) as database, database:
        database.executescript("create table visits (dose real, note text); create table other (x)")
        database.executemany("insert into visits values (?, ?)", [(-999, "a"), (2, "b")])
    plan = Plan.load("plan.toml")
    assert plan.apply("sqlite:///in.db", table="visits").to_pyarrow()["dose"].to_pylist() == [None, 2]
    assert plan.changes("sqlite:///in.db", table="visits", key="note").to_pyarrow()["row"].to_pylist() == ["a"]


@pytest.mark.parametrize("seed", range(12))
def test_undoing_the_log_gives_the_input(run, seed):
    rng = random.Random(seed)
    doses = ["-999", "-999.0", " -999", "?", "773", "1e3", "0.10", "", "<0.01", *map(str, range(12))]
    notes = ["test", "=bad()", "@old", "'@old", "a,b", 'say "hi"', "two\nlines", "back\\slash", "", " é ", "\tx\x01"]
    table = [[f"{row:04}", rng.choice(doses), rng.choice(notes)] for row in range(rng.randint(20, 60))]
    separator = rng.choice(",;\t")
    with Path("in.csv").open("w", newline="", encoding="utf-8") as file:
        quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        csv.writer(file, delimiter=separator, quoting=quoting).writerows([["id", "dose", "note"], *table])
    assert run("clean in.csv --plan plan.toml -o out.csv")[0] == 0

    names, *rows = read("out.csv", delimiter=separator)
    assert rows != table
    for row, column, old, *_ in read("out.changes.csv")[1:]:
        if column:
            rows[int(row)][names.index(column)] = re.sub(r"^'(?='*\s*[=+\-@])", "", old)
        else:
            rows.insert(int(row), [cell or "" for cell in json.loads(old).values()])
    assert rows == table


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-o in.csv --force", "is the input"),
        ("-o link.csv --force", "is the input"),
        ("-o out.csv --log link.csv --force", "is the input"),
        ("-o out.csv --log plan.toml --force", "is the input"),
        ("-o trap.csv --force", "is the input"),
        ("-o out.csv --log ./out.csv", "both the output and the log"),
        ("-o old.csv", "--force"),
        ("-o out.csv --log old.csv", "--force"),
        ("-o out.doc", "end its name"),
    ],
)
def test_nothing_is_written_over(run, arguments, message):
    Path("link.csv").symlink_to("in.csv")
    Path("trap.changes.csv").hardlink_to("in.csv")
    Path("old.csv").write_text("mine")
    before = listing()
    status, said = run(f"clean in.csv --plan plan.toml {arguments}")
    assert (status, message in said, listing()) == (2, True, before)


def test_a_plan_that_does_not_fit_writes_nothing(run):
    Path("in.csv").write_text(DATA.replace("dose", "dosage"))
    before = listing()
    status, said = run("clean in.csv --plan plan.toml -o out.csv")
    assert (status, "entry 1" in said, listing()) == (2, True, before)


# The system refuses writes past this limit as it does on a full disk, or kills the writer if asked to.
LIMITED = """
import resource, signal, sys
from amiss.cli import main
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[1]))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
main(sys.argv[2:])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="relies on Linux's limits and unnamed files")
@pytest.mark.parametrize(
    ("ending", "handler"), [("csv", "SIG_IGN"), ("parquet", "SIG_IGN"), ("xlsx", "SIG_IGN"), ("csv", "SIG_DFL")]
)
def test_a_full_disk_or_a_kill_in_mid_write_leaves_all_as_it_was(ending, handler):
    rng = random.Random(0)
    Path("in.csv").write_text(DATA + "".join(f"{row},{rng.random()},n{rng.random()}\n" for row in range(3000)))
    Path(f"out.{ending}").write_text("yesterday's")
    before = listing()
    arguments = f"clean in.csv --plan plan.toml -o out.{ending} --force".split()
    done = subprocess.run([sys.executable, "-B", "-c", LIMITED, handler, *arguments], capture_output=True, text=True)
    if handler == "SIG_IGN":
        assert (done.returncode, done.stderr.count("\n"), "cannot write out." in done.stderr) == (2, 1, True)
    else:
        assert done.returncode < 0
    assert listing() == before


def test_clean_says_what_it_left_out_and_which_entries_did_nothing(run, plan_of):
    Path("in.csv").write_text("town,dose\nEly,10\nBath,20\nYork,40\nTotal,70\n")
    plan_of('column = "dose"; values = ["ten"]; action = "blank"').save("idle.toml")
    status, said = run("clean in.csv --plan idle.toml -o out.parquet")
    assert (status, "nothing was changed by entry 1 (column 'dose')" in said) == (0, True)
    assert 'set aside line 5 ("Total, 70") as a total' in said


@pytest.mark.parametrize(("doses", "cleaned"), [("1.250 2.500 3.750", "1.250 2.500 "), ("1.25 2.5 3750", "1.25 2.5 ")])
@pytest.mark.parametrize("pins", ['dose = "number"\ncost = "number"', ""])
@pytest.mark.parametrize("most_held", [0, 10**6])
def test_a_copied_column_still_settles_a_spelling_and_keeps_its_name(run, monkeypatch, doses, cleaned, pins, most_held):
    monkeypatch.setattr("amiss.files.reader.MOST_BYTES_HELD", most_held)
    Path("plan.toml").write_text(
        'version = 2\n[[entry]]\ncolumn = "dose"\nabove = 3000\naction = "blank"\n'
        '[[entry]]\ncolumn = "dose"\nbelow = 0\naction = "flag"\n'
        f"[reading.formats]\n{pins}"
    )

    def table(cells, heading="", tail=""):
        rows = (f"{dose};{n},5;x{tail}\n" for n, dose in enumerate(cells.split(" ")))
        return f"dose;cost;Dose_flag{heading}\n" + "".join(rows)

    Path("in.csv").write_text(table(doses))
    run("clean in.csv --plan plan.toml -o out.csv")
    assert Path("out.csv").read_text() == table(cleaned, ";dose_flag_", ";false")


@pytest.mark.parametrize("output", ["out.csv", "out.xlsx"])
@pytest.mark.parametrize("source", ["in.jsonl", "in.parquet"])
def test_a_plan_finds_untidy_names_in_what_it_wrote(run, source, output):
    frame = pl.DataFrame({name: range(at, at + 40) for at, name in enumerate(["#id", " a ", "a", "two\nlines", "b "])})
    frame.write_ndjson("in.jsonl")
    frame.write_parquet("in.parquet")
    run(f"plan {source} -o own.toml")
    run(f"clean {source} --plan own.toml -o {output}")
    status, said = run(f"check {output} --plan own.toml")
    assert status == 0, said
    assert Plan.load("own.toml").apply(output).equals(frame)

"""What a plan does not touch stays as it was, in every format and engine. Other libraries write and read the files."""

import csv
import json
import random
import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal, InvalidOperation
from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
from pyarrow import feather

from amiss import Cleaner, Plan
from amiss.cli import main

pytestmark = pytest.mark.filterwarnings("ignore:fetch_arrow_table:DeprecationWarning")  # Ibis calls it

ROWS = 24
PARIS = pl.Datetime("us", "Europe/Paris")
# Text whose very spelling is its value. Each table has the first two of every list.
CODES = {
    "diagnosis": ["038.9", "250.1", "401.9", "?"],
    "section": ["1.10", "1.1", "2.5", "?"],
    "zip": ["02134", "10001", "99999", "?"],
    "phone": ["+441234567890", "15551234567", "?"],
    "well": ["12E3", "7", "15", "?"],
    "beside": [str(2**53 + 1), "0.5", "?"],
    "serial": ["1234567890123456789012345", "1234567890123456789012346"],
    "stamp": ["2024-01-31 10:00:00.123456789", "2024-02-01 10:00:00"],
    "local": ["2024-01-31T10:00:00+05:30", "2024-06-30T10:00:00+02:00"],
    "month": ["2024-03", "2024-07"],
    "note": [" padded ", 'say "hi", twice', "=1+1", "test", "é\\"],
}
VALUES = {
    "dose": (pl.String, ["<0.01", "1.25", "-999", "773", "?", *map(str, range(14))]),
    "level": (pl.Float64, [0.1 + 0.2, 1.7976931348623157e308, 5e-324, -999.0, 773.0, 2.5]),
    "narrow": (pl.Float32, [99999999.0, 0.5, 773.0]),
    "big": (pl.Int64, [2**53 + 1, -(2**63) + 1, -999, 7]),
    "cost": (pl.Decimal(30, 2), [Decimal("12345678901234567890.10"), Decimal("1.50"), Decimal(-999)]),
    "day": (pl.Date, [date(9999, 12, 31), date(1066, 10, 14), date(1900, 1, 1), date(2024, 2, 29)]),
    "at": (pl.Datetime("us"), [datetime(9999, 12, 31, 23, 59, 59), datetime(2024, 1, 1, 0, 0, 0, 7)]),
    "zoned": (PARIS, [1729989000_000000, 1729992600_000000, 0]),  # the first two are both 02:30
    "clock": (pl.Time, [time(23, 59, 59, 999999), time(6, 30)]),
    "span": (pl.Duration("us"), [timedelta(hours=25, minutes=30), timedelta(minutes=5)]),
    "sure": (pl.Boolean, [True, False]),
}
ENTRIES = [
    *(f'column = "{name}"; values = ["?"]; action = "blank"' for name, cells in CODES.items() if "?" in cells),
    'column = "zip"; values = [99999]; action = "replace"; to = 11111',
    'column = "note"; values = ["test"]; action = "drop"',
    'column = "dose"; values = [-999, "?"]; action = "blank"',
    'column = "dose"; above = 500; action = "rescale"; factor = 0.1',
    'column = "level"; between = [500, 1000]; action = "rescale"; factor = 0.1',
    'column = "level"; below = 0; action = "cap"',
    'column = "big"; values = [-999]; where = { sure = true }; action = "blank"',
    'column = "cost"; values = [-999]; action = "replace"; to = 2.25',
    'column = "day"; values = [1900-01-01]; action = "replace"; to = 2000-01-02',
    'column = "at"; above = 2100-01-01; action = "blank"',
]
FILES = ["csv", "tsv", "parquet", "arrow", "json", "jsonl", "xlsx", "folder"]
OUTPUTS = ["csv", "tsv", "parquet", "xlsx"]


def awkward(seed):
    rng = random.Random(seed)
    columns = {"id": pl.Series(range(ROWS))}
    for name, (dtype, cells) in ({name: (pl.String, cells) for name, cells in CODES.items()} | VALUES).items():
        drawn = [*cells[:2], *rng.choices([*cells, None], k=ROWS - 2)]
        columns[name] = pl.Series(drawn).cast(dtype) if name == "zoned" else pl.Series(drawn, dtype=dtype)
    return pl.DataFrame(columns)


def plan_for(seed, entries):
    chosen = random.Random(seed).sample(entries, len(entries) * 2 // 3)
    return "version = 1\n" + "".join("[[entry]]\n" + entry.replace("; ", "\n") + "\n" for entry in chosen)


def meaning(name, cell):
    """What a cell stands for, in whatever type and spelling its format gave it."""
    if cell is None or cell is pd.NA or cell == "" or cell != cell:
        return None
    if name in CODES:
        return cell
    text = str(cell)
    if name == "span" and (iso := re.fullmatch(r"P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?", text)):
        return timedelta(**dict(zip(["days", "hours", "minutes"], map(int, iso.groups("0")), strict=True)))
    if name == "span":
        return timedelta(seconds=int(text)) if text.isdigit() else pd.Timedelta(text).to_pytimedelta()
    if name in ("day", "at", "zoned"):
        moment = datetime.fromisoformat(text)
        return (moment.timestamp(), moment.utcoffset()) if moment.tzinfo else moment
    if name in ("clock", "sure"):
        return time.fromisoformat(text) if name == "clock" else text.lower() in ("true", "1")
    try:
        return pl.Series([float(text)], dtype=pl.Float32).item() if name == "narrow" else Decimal(text)
    except InvalidOperation:
        return text


def meanings(rows):
    return [{name: meaning(name, cell) for name, cell in row.items()} for row in rows]


def save(frame, kind):
    path, rows = Path(f"in.{kind}"), frame.to_arrow().to_pylist()
    if kind in ("csv", "tsv"):
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter="," if kind == "csv" else "\t").writerows(
                [frame.columns, *map(dict.values, rows)]
            )
    elif kind in ("json", "jsonl"):
        lines = [json.dumps(row, default=str) for row in rows]
        path.write_text("\n".join(lines) if kind == "jsonl" else f"[{','.join(lines)}]")
    elif kind == "xlsx":
        book, texts = openpyxl.Workbook(), ("level", "big", "cost", "day", "at", "zoned", "clock")
        book.active.append(frame.columns)
        for row in rows:
            book.active.append([cell if cell is None or name not in texts else str(cell) for name, cell in row.items()])
        for cell in book.active["L"]:
            cell.data_type = "s" if cell.value else cell.data_type  # or openpyxl makes a formula of =1+1
        book.save(path)
    elif kind == "folder":
        path.mkdir()
        for number, part in enumerate(frame.iter_slices(10)):
            pq.write_table(part.to_arrow(), path / f"{number}.parquet")
    else:
        (pq.write_table if kind == "parquet" else feather.write_feather)(frame.to_arrow(), path)
    return [str(path)]


def rows_in(path):
    if path.endswith("parquet"):
        return pq.read_table(path).to_pylist()
    if path.endswith("xlsx"):
        names, *rows = openpyxl.load_workbook(path).active.values
        return [dict(zip(names, row, strict=True)) for row in rows]
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t" if path.endswith("tsv") else ","))


def cleaned(source, plan, kind):
    Path("plan.toml").write_text(plan)
    with pytest.raises(SystemExit) as stopped:
        main(["clean", *source, "--plan", "plan.toml", "-o", f"out.{kind}", "--log", "log.csv", "--force"])
    assert not stopped.value.code
    return rows_in(f"out.{kind}"), rows_in("log.csv")


def undone(rows, log):
    rows = [dict(row) for row in rows]
    for line in log:
        if line["column"]:
            rows[int(line["row"])][line["column"]] = line["old"]
        else:
            rows.insert(int(line["row"]), json.loads(line["old"]))
    return rows


def held_by(engine, frame):
    """The columns that an engine can be given without changing them itself."""
    lacks = {"sqlite": ["cost", "zoned", "span", "narrow"]}
    if engine == "spark":  # where each column costs seconds
        return frame.select("id", "diagnosis", "big", "sure", "day")
    return frame.drop(lacks.get(engine, ["zoned", "span"] if engine in ("postgres", "mysql", "duckdb", "ibis") else []))


def entries_for(frame, *, without="\0"):
    return [entry for entry in ENTRIES if entry.split('"')[1] in frame.columns and without not in entry]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("kind", [*FILES, "sqlite", "postgres", "mysql"])
def test_an_empty_plan_changes_nothing_and_the_log_undoes_any_other(put, kind):
    frame = held_by(kind, awkward(seed := sum(kind.encode())))
    if kind in FILES:
        source = save(frame, kind)
    else:
        url, options = put(kind, frame)
        source = [url, "--table", options["table"]]
    expected = meanings(frame.to_arrow().to_pylist())
    for number, output in enumerate(OUTPUTS):
        rows, log = cleaned(source, "version = 1\n", output)
        assert (meanings(rows), log) == (expected, []), output
        rows, log = cleaned(source, plan_for(seed + number, entries_for(frame)), output)
        assert meanings(rows) != expected
        assert meanings(undone(rows, log)) == expected, output


def test_a_table_without_rows_keeps_its_columns(put):
    url, options = put("sqlite", pl.DataFrame(schema={"n": pl.Int64, "note": pl.String}))
    for output in OUTPUTS:
        assert cleaned([url, "--table", options["table"]], "version = 1\n", output) == ([], [])


def rows_of(table):
    if isinstance(table, pd.DataFrame):
        return [dict(zip(table.columns, row, strict=True)) for row in table.astype(object).to_numpy()]
    for method in ("toArrow", "to_pyarrow", "to_arrow_table", "collect", "to_arrow"):
        table = getattr(table, method)() if hasattr(table, method) else table
    return sorted(table.to_pylist(), key=lambda row: row["id"])


HELD = {
    "polars": lambda frame: frame,
    "arrow": pl.DataFrame.to_arrow,
    "pandas": lambda frame: frame.to_pandas().assign(big=pd.array(frame["big"].to_list(), dtype="Int64")),
    "pandas-arrow": lambda frame: frame.to_arrow(compat_level=pl.CompatLevel.oldest()).to_pandas(
        types_mapper=pd.ArrowDtype
    ),
}


@pytest.mark.parametrize("engine", [*HELD, "lazy", "duckdb", "ibis", "sqlite", "postgres", "mysql", "spark"])
def test_one_plan_gives_the_same_cells_everywhere(put, engine):
    frame = held_by(engine, awkward(seed := sum(engine.encode())))
    narrow = ['column = "narrow"; values = [99999999]; action = "blank"'] * ("narrow" in frame.columns)
    text = plan_for(seed, entries_for(frame, without="drop")) + plan_for(0, narrow * 2).removeprefix("version = 1\n")
    plan = Plan.from_toml(text)
    expected = meanings(cleaned(save(frame, "csv"), text.replace("99999999", "100000000"), "csv")[0])
    assert expected != meanings(frame.to_arrow().to_pylist())

    data, options = (HELD[engine](frame), {}) if engine in HELD else put(engine, frame)
    if options:
        assert meanings(cleaned([data, "--table", options["table"]], text, "parquet")[0]) == expected
        return
    assert meanings(rows_of(plan.apply(data))) == expected
    if engine in HELD:
        assert meanings(rows_of(Plan().apply(data))) == meanings(frame.to_arrow().to_pylist())
        assert meanings(cleaned(save(frame, "parquet"), text, "parquet")[0]) == expected
        transformed = meanings(rows_of(Cleaner(plan, fill=None).fit_transform(data)))
        # A Cleaner must make a number of "<0.01", and adds indicators.
        assert [{name: row[name] for name in frame.columns if name != "dose"} for row in transformed] == [
            {name: cell for name, cell in row.items() if name != "dose"} for row in expected
        ]

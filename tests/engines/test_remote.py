"""DuckDB, Ibis, SQLite, PostgreSQL and Spark against the in-memory engine.

All that needs a server is in this one file, so that a parallel run starts each only once.
"""

import os
import signal
import sqlite3
import subprocess
import sys
import threading
import traceback
from contextlib import closing
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from pathlib import Path
from time import sleep
from uuid import UUID

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import amiss
from amiss import engines
from amiss.cells import Cells, Condition
from amiss.cli import main
from amiss.engines import column_counts, condensed
from amiss.engines.remote.copy import copied
from amiss.engines.remote.engine import Engine, guarded
from amiss.engines.remote.table import RemoteTable
from amiss.engines.remote.urls import connect
from amiss.findings import Finding
from amiss.formulas import Formula
from amiss.table import Reading, utc_column

# Ibis calls a method that DuckDB has deprecated.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:ibis")

ENGINES = ["duckdb", "ibis", "sqlite", "postgres", "mysql", "spark"]
ROWS = 3_000
ODD = 'a.b "c" `d` %s; --'


@pytest.fixture
def large(monkeypatch):
    """Make small tables count as large, so that the engine does the counting and condensing."""
    monkeypatch.setattr(column_counts, "sample_rows", lambda columns: 400)
    for name, value in {"EXACT": 300, "TAIL": 40, "REPEATED": 25, "SLICES": 64}.items():
        monkeypatch.setattr(condensed, name, value)


@pytest.fixture(scope="module", params=ENGINES)
def engine_name(request):
    return request.param


@pytest.fixture(scope="module")
def awkward(engine_name):
    endless, truth = (1e300, int) if engine_name == "mysql" else (np.inf, bool)  # it has neither
    random = np.random.default_rng(0)

    def planted(values, *others):
        values = list(values)
        for number, other in enumerate(others):
            values[number + 1 :: 97] = [other] * len(values[number + 1 :: 97])
        return values

    start = datetime(1965, 1, 1)
    moments = [start + timedelta(microseconds=int(each)) for each in random.integers(0, 2 * 10**15, ROWS)]
    money = random.lognormal(7, 1, ROWS).round(2)
    return pl.DataFrame(
        {
            "id": random.permutation(ROWS),
            "cauchy": planted(random.standard_cauchy(ROWS), None, np.nan, endless, -endless, 0.0, -0.0, 0.123),
            ODD: planted(random.integers(-50, 900, ROWS).tolist(), None, 2**53 + 1, 2**53, -(2**62)),
            "^narrow$": pl.Series(planted(random.normal(50, 9, ROWS).round(1), 999.9, None), dtype=pl.Float32),
            "price": pl.Series(planted(money, None)).cast(pl.String).cast(pl.Decimal(12, 2)),
            "day": planted(
                [each.date() for each in moments], None, date(9999, 12, 31), date(2000, 2, 29), date(1900, 1, 1)
            ),
            "zoned": pl.Series(planted(moments, None, datetime(1970, 1, 1))).dt.replace_time_zone("UTC"),
            "naive": planted(moments[::-1], None),
            "lasted": planted([timedelta(seconds=int(each) / 4) for each in random.integers(-99, 10**6, ROWS)], None),
            "yes": planted((random.random(ROWS) < 0.3).astype(truth).tolist(), None),
            "Group": planted(
                random.choice(["north", "North", "süd", "it's\\"], ROWS).tolist(),
                None,
                " north ",
                "",
                "\t\xa0süd\u3000",
            ),
            "code": planted([f"c{each}x" for each in random.integers(0, 9_000, ROWS)], "unknown"),
            "written": planted([f"${each:,.2f}" for each in money], "?", "($5.00)", None, " $7.50", "NaN"),
            "dated": planted([f"{each:%d/%m/%Y}" for each in moments], "30/02/2001", "1/1/1900", "29/02/2000", "n/a"),
        }
    )


@pytest.fixture(scope="module")
def stored(engine_name, put, awkward):
    seconds = awkward.with_columns(pl.col("lasted").dt.total_seconds(fractional=True))
    return put(engine_name, seconds if engine_name == "sqlite" else awkward)


CELLS = [
    [Cells("cauchy", values=(0.123, 0), above=50), Cells("cauchy", below=-1e300)],
    [Cells(ODD, values=(2**53 + 1,), between=(10.5, 12))],
    [Cells("^narrow$", values=(999.9,), where=(Condition("Group", ("north", None)), Condition("yes", (True,), True)))],
    [Cells("day", day=1, month=1), Cells("day", above=date(2100, 1, 1))],
    [Cells("zoned", values=(datetime(1970, 1, 1),), day=15)],
    [Cells("written", values=("?", -5), above=9_000)],
    [Cells("dated", values=("30/02/2001", date(2000, 2, 29)), day=1)],
    [Cells("Group", values=("it's\\",), where=(Condition("written", ("?", None), True),))],
    [Cells("price", values=(-1,))],
    [],
]
FINDINGS = [
    Finding(kind="cap", level="note", cause="unclear", column="", count=0, message="", advice="", cells=tuple(cells))
    for cells in CELLS
]


def collected(frame):
    """The rows of an engine's own lazy frame."""
    library = type(frame).__module__.partition(".")[0].lstrip("_")
    assert library in ("duckdb", "ibis", "pyspark") or isinstance(frame, pl.LazyFrame)
    return engines.to_polars(frame.toArrow() if library == "pyspark" else frame)


@pytest.mark.parametrize("size", ["small", "large"])
def test_every_engine_counts_and_finds_the_same(request, size, stored, awkward, same_tallies):
    if size == "large":
        request.getfixturevalue("large")
    data, options = stored
    source, memory = engines.open_source(data, key="id", **options), engines.open_source(awkward, key="id")
    summary, expected = source.summarise(source.columns), memory.summarise(memory.columns)
    assert summary.rows == ROWS
    same_tallies(summary.tallies, expected.tallies)
    assert (summary.tallies["cauchy"].folded is not None) == (size == "large")
    assert any("sample" in note for note in summary.notes) == (size == "large")
    assert summary.sample.height == pytest.approx(expected.sample.height, rel=0.15)
    held = expected.held.drop(utc_column("zoned"), strict=False)  # a session in UTC needs no companion
    assert_frame_equal(
        summary.sample.sort("id"),
        held.filter(pl.col("id").is_in(summary.sample["id"].to_list())).sort("id"),
        check_column_order=False,
    )
    wanted = [(cells, source.columns) for cells in CELLS]
    assert source.locate(wanted) == memory.locate(wanted)


def test_flags_stay_in_the_engine_unless_it_was_given_as_a_url(stored, awkward):
    data, options = stored
    flags = engines.flag_cells(data, FINDINGS, key="id", **options)
    found = (flags if options else collected(flags)).sort("row", "column")
    expected = engines.flag_cells(awkward, FINDINGS, key="id").sort("row", "column")
    assert_frame_equal(found.drop("value"), expected.drop("value"))
    assert {"?", "999.9", "0.123", "9999-12-31", "30/02/2001", str(2**53 + 1)} <= set(found["value"])


PLAN = """version = 1
entry = [
  { column = "dose.mg", values = [-999], action = "blank", reason = "it's a code" },
  { column = "dose.mg", above = 500, action = "rescale", factor = 0.1, reason = "slip" },
  { column = "age", above = 99.5, action = "cap" },
  { column = "day", below = 1950-01-01, action = "blank" },
  { column = "day", day = 1, action = "flag" },
  { column = "level", values = ["?"], action = "blank" },
  { column = "note", values = ["old"], action = "replace", to = 'n"e\\w' },
  { column = "note", values = ["test"], action = "drop" },
]
"""
BATCH = pl.DataFrame(
    {
        "id": [1, 2, 3, 4, 5],
        "dose.mg": [-999.0, 773.0, 1.5, None, 2.0],
        "age": [120, 30, None, 40, 50],
        "day": [date(1900, 1, 1), date(2020, 2, 1), date(2020, 2, 3), None, date(2021, 1, 5)],
        "level": ["1.50", "?", "<0.01", "2", "3"],
        "note": ["a", "old", None, "test", "b"],
        "other": ["x", "y", "z", 'say "hi"\\\n', None],
    }
)


def typed_table(url, table):
    return engines.dispatch._open_remote(url, Reading(), None, table).typed()


@pytest.mark.parametrize("engine", ["lazy", *ENGINES])
def test_a_plan_is_applied_where_the_table_lives(put, engine):
    plan, (data, options) = amiss.Plan.from_toml(PLAN), put(engine, BATCH)
    if options:  # a URL stands for its Ibis table
        typed = typed_table(data, **options)
        data = typed.native(typed.frame.select(**{typed.alias(name): typed.original(name) for name in typed.columns}))
    cleaned, expected = collected(plan.apply(data)), plan.apply(BATCH)
    if engine == "sqlite":  # it has no dates
        cleaned = cleaned.with_columns(pl.col("day").str.to_date())
    assert_frame_equal(cleaned.cast(dict(expected.schema)), expected, check_row_order=False)
    assert_frame_equal(collected(plan.changes(data, key="id")), plan.changes(BATCH, key="id"), check_row_order=False)


@pytest.mark.parametrize("engine", ["lazy", *ENGINES])
def test_a_batch_is_checked_where_it_lives(put, engine):
    pulse = np.random.default_rng(0).normal(72, 8, 600).round()
    plan = amiss.audit({"pulse": pulse[:500]}).plan()
    data, options = put(engine, pl.DataFrame({"id": range(101), "pulse": [*pulse[500:], -999]}))
    found = amiss.check(data, plan, key="id", **options).findings
    assert [(finding.kind, finding.values, finding.rows) for finding in found] == [("placeholder", (-999,), (100,))]


# All of them take several minutes, so they run only with AMISS_ALL_TABLES=1.
REAL_TABLES = {
    "duckdb": ["air_quality", "citibike_jc"],
    "sqlite": ["heart_va"],
    "postgres": ["hhs_breaches"],
    "mysql": ["heart_va"],
    "spark": ["pima"],
}
if os.environ.get("AMISS_ALL_TABLES") == "1":
    found = (Path(__file__).resolve().parents[3] / "shared" / "data" / "tables").glob("*.csv")
    REAL_TABLES = dict.fromkeys(REAL_TABLES, sorted(path.stem for path in found))


@pytest.mark.parametrize(
    ("engine", "name"), [(engine, name) for engine, names in REAL_TABLES.items() for name in names]
)
def test_real_tables_give_the_same_findings(engine, name, put, shared, same_tallies, monkeypatch):
    frame = pl.read_csv(shared / "data" / "tables" / f"{name}.csv", infer_schema_length=None)
    frame.columns = amiss.files.unique_names(map(str.lower, frame.columns))  # databases take MM and mm for one name
    frame = frame.with_row_index("row number")
    (data, options), expected = put(engine, frame), amiss.audit(frame, key="row number")
    for fetched_whole in (True, False):
        monkeypatch.setattr(RemoteTable, "small", fetched_whole)
        monkeypatch.setattr(column_counts, "sample_rows", lambda columns: frame.height)
        report = amiss.audit(data, key="row number", **options)
        same_tallies(*({column.name: column.tally for column in each.columns} for each in (report, expected)))
        found, wanted = (
            [(f.kind, f.level, f.column, f.values, f.count, f.rows, f.message) for f in each.findings]
            for each in (report, expected)
        )
        assert found == wanted


@pytest.mark.parametrize("engine", ["duckdb", "postgres", "mysql", "spark"])
def test_neither_queries_nor_results_grow(engine, put, large, request, monkeypatch):
    """More columns take no more queries or Spark jobs, and no result is as long as the table."""
    fetch, sizes, queries, jobs = Engine.fetch, [], [], []

    def counted(self, *arguments):
        fetched = fetch(self, *arguments)
        sizes.append(fetched.height)
        return fetched

    monkeypatch.setattr(Engine, "fetch", counted)
    for columns in (1, 6):
        data, options = put(engine, engines.to_polars(np.random.default_rng(0).normal(size=(5_000, columns))))
        if engine == "spark":
            context = request.getfixturevalue("spark").sparkContext
            context.setJobGroup(str(columns), "")
        source = engines.open_source(data, **options)
        source.summarise(source.columns)
        assert all(each.count for each in source.locate([([Cells(name, above=2)], []) for name in source.columns]))
        assert max(sizes) < 400 * columns + 100
        queries.append(len(sizes))
        jobs.append(len(context.statusTracker().getJobIdsForGroup(str(columns))) if engine == "spark" else 0)
        sizes.clear()
    assert queries == [5, 5]
    assert jobs[0] == jobs[1]


def test_spark_runs_in_two_executor_processes(spark):
    spark.range(1).count()
    assert spark.sparkContext.master == "local-cluster[2,1,1024]"
    assert len(spark.sparkContext._jsc.sc().statusTracker().getExecutorInfos()) == 3  # and the driver


@pytest.mark.parametrize("size", ["small", "large"])
def test_without_a_key_no_rows_are_listed(put, size, request):
    if size == "large":
        request.getfixturevalue("large")
    pulse = np.random.default_rng(0).normal(72, 8, 1_000).round()
    pulse[:40] = -999
    data, _ = put("duckdb", pl.DataFrame({"pulse": pulse}))
    report = amiss.audit(data)
    assert [(finding.count, finding.rows, finding.places) for finding in report.warnings] == [(40, (), ())]
    assert any("--key" in note for note in report.notes)
    assert collected(report.flags(data))["row"].to_list() == [None] * 40
    assert collected(engines.flag_cells(data, [])).shape == (0, 5)


def values_of(data, **options):
    source = engines.open_source(data, **options)
    summary = source.summarise(source.columns)
    listed = {name: [*map(tally.decode, tally.values), *tally.words] for name, tally in summary.tallies.items()}
    return listed, summary.notes


@pytest.fixture
def keyboard():
    """Heed Ctrl-C, which a run in the background is told to ignore."""
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, usual)


@pytest.fixture(params=["fetched whole", "counted there"])
def both_ways(request, monkeypatch):
    monkeypatch.setattr(RemoteTable, "small", request.param == "fetched whole")


OWN_TYPES = """SELECT 'infinity'::date AS day, '-infinity'::timestamp AS moment, '23:59:58.5'::time AS clock,
    'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid AS uuid, ARRAY[1] AS list,
    18446744073709551615::numeric(20, 0) AS wide,
    9007199254740993::numeric(20, 0) AS narrow, 'ok'::mood AS mood, interval '1 day 1.5 seconds' AS lasted,
    NULL::int AS nothing, '2024-03-01 12:00:00+09'::timestamptz AS zoned, 0.1::numeric AS plain"""


@pytest.mark.parametrize("engine", ["duckdb", "postgres"])
def test_types_of_an_engines_own(engine, both_ways, request, need, tmp_path):
    if engine == "postgres":
        server = request.getfixturevalue("postgres")
        url, connection = server.url, server.connect()
    else:
        url, connection = f"duckdb:///{tmp_path}/own.db", need("duckdb").connect(tmp_path / "own.db")
    with connection:
        connection.execute("DROP SCHEMA IF EXISTS other CASCADE; DROP TYPE IF EXISTS mood")
        connection.execute(
            f"CREATE TYPE mood AS ENUM ('ok'); CREATE SCHEMA other; CREATE TABLE other.own AS {OWN_TYPES}"
        )
    found, notes = values_of(url, table="other.own")
    assert found == {
        "day": [date.max],
        "moment": [datetime.min],
        "clock": [time(23, 59, 58, 500_000)],
        "uuid": ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"],
        "wide": [2.0**64],
        "narrow": [2**53 + 1],
        "mood": ["ok"],
        "lasted": [86_401.5],
        "nothing": [],
        "zoned": [datetime(2024, 3, 1, 3)],
        "plain": [0.1],
    }
    assert any("skipped 'list'" in note for note in notes)


def database(engine, request, folder, *statements):
    """Run statements in a database of this kind, and give its URL."""
    need, path = request.getfixturevalue("need"), folder / "input.db"
    need("ibis")
    if engine in ("postgres", "mysql"):
        server = request.getfixturevalue(engine)
        url, connection = server.url, server.connect()
    else:
        url = f"{engine}:///{path}"
        connection = sqlite3.connect(path, isolation_level=None) if engine == "sqlite" else need("duckdb").connect(path)
    with closing(connection), closing(connection.cursor()) as cursor:
        for statement in statements:
            cursor.execute(statement)
    return url


def cleaned(url, table, folder, entries="", ending="parquet"):
    (folder / "plan.toml").write_text(f"version = 1\nentry = [{entries}]", "utf-8")
    output = folder / f"out.{ending}"
    with pytest.raises(SystemExit, match="0"):
        main(["clean", url, "--table", table, "--plan", f"{folder}/plan.toml", "-o", str(output), "--force"])
    return pl.read_parquet(output) if ending == "parquet" else pl.read_csv(output, infer_schema=False)


LONG = "123456789012345678901234567890123456789012345678.91"
LAST_MOMENT, SAME, SKIPPED = time(23, 59, 59, 999_999), "as copied", "skipped"
# For each type: a value in SQL, what `clean` writes to Parquet, and what the audit sees.
KINDS_OF_COLUMN = {
    "duckdb": [
        ("HUGEINT", str(2**70 + 1), Decimal(2**70 + 1), 2.0**70),
        ("UHUGEINT", f"'{2**128 - 1}'", str(2**128 - 1), 2.0**128),
        ("HUGEINT[]", f"[{2**70 + 1}]", f"[{2**70 + 1}]", SKIPPED),
        ("STRUCT(a INT, b TEXT[])", "(1, ['x'])", {"a": 1, "b": ["x"]}, SKIPPED),
        ("INTERVAL", "'1 day 0.000001 seconds'", timedelta(1, 0, 1), 86_400.000001),
        ("INTERVAL", "'1 month'", "1 month", 2_592_000),
        ("DATE", "'infinity'", "infinity", date.max),
        ("DATE", "'12000-01-01'", "12000-01-01", date.max),
        ("TIMESTAMP", "'9999-12-31 00:00:01'", datetime(9999, 12, 31, 0, 0, 1), SAME),
        ("TIMESTAMP_S", "'2020-01-01 00:00:01'", datetime(2020, 1, 1, 0, 0, 1), SAME),
        ("TIMESTAMPTZ", "'-infinity'", "-infinity", datetime.min),
        ("TIME", "'24:00'", "24:00:00", LAST_MOMENT),
        ("TIME", "'23:00:00.000001'", time(23, 0, 0, 1), SAME),
        ("TIMETZ", "'12:00:00+05:30'", "12:00:00+05:30", SAME),
        ("BIT", "'101'", "101", SAME),
        ("UUID", f"'{UUID(int=1)}'", str(UUID(int=1)), SAME),
        ("ENUM('7', '8')", "'7'", "7", SAME),
        ("UNION(a INT, b TEXT)", "'x'", "x", SAME),
    ],
    "sqlite": [
        ("INT(11)", "7", 7, SAME),
        ("UNSIGNED BIG INT", str(2**63 - 1), 2**63 - 1, SAME),
        ("DECIMAL(20, 2)", str(2**53 + 1), 2**53 + 1, SAME),
        ("BOOLEAN", "9", 9, SAME),
        ("BOOLEAN", "-1", -1, SAME),
        ("BOOLEAN", "1", True, SAME),
        ("VARYING CHARACTER(5) COLLATE RTRIM", "'bath '", "bath ", "bath"),
        ("TEXT", "CAST(x'e9' AS TEXT)", b"\xe9", SKIPPED),
        ("REAL", "0.1 + 0.2", 0.1 + 0.2, SAME),
        ("AS (c0 * 2)", None, 14, SAME),
        ("INT AS (c0 * 3) STORED", None, 21, SAME),
    ],
    "postgres": [
        ("money", "'92233720368547758.07'", Decimal("92233720368547758.07"), 92233720368547758.07),
        ("numeric(50,2)", LONG, LONG, float(LONG)),
        ("numeric(50,2)", "1.25", Decimal("1.25"), 1.25),
        ("numeric(5,-2)", "1200", Decimal(1200), 1200),
        ("numeric(9)", "'NaN'", "NaN", None),
        ("numeric", "'-Infinity'", "-Infinity", -np.inf),
        ("numeric", "1e400", str(10**400), np.inf),
        ("numeric", "0.125", Decimal("0.125"), 0.125),
        ("real", "1234567.9", float(np.float32(1234567.9)), 1234567.9),
        ("interval day", "'2'", timedelta(2), 172_800),
        ("interval year to month", "'1 month'", "1 mon", 2_592_000),
        ("time", "'24:00'", "24:00:00", LAST_MOMENT),
        ("time(3)", "'23:00:00.001'", time(23, 0, 0, 1_000), SAME),
        ("timetz", "'12:00+05:30'", "12:00:00+05:30", time(12)),
        ("date", "'infinity'", "infinity", date.max),
        ("date", "'0044-03-15 BC'", "0044-03-15 BC", date.min),
        ("timestamptz", "'-infinity'", "-infinity", datetime.min),
        ("timestamp", "'9999-12-31 00:00:01'", datetime(9999, 12, 31, 0, 0, 1), SAME),
        ("int[]", "'{1,NULL}'", [1, None], SKIPPED),
        ("int[]", "'{{1},{2}}'", "{{1},{2}}", SKIPPED),
        ("interval day[]", """'{"1 day"}'""", '{"1 day"}', SKIPPED),
        ("bytea", "'\\xff'", b"\xff", SKIPPED),
        ("point", "'(1,2)'", "(1,2)", SAME),
        ("json", """'{"a":  1.10}'""", '{"a":  1.10}', SAME),
        ("bit(3)", "'101'", "101", SAME),
        ("int4range", "'[1,3)'", "[1,3)", SAME),
        ("information_schema.cardinal_number", "7", 7, SAME),
    ],
    "mysql": [
        ("BIGINT UNSIGNED", str(2**64 - 1), 2**64 - 1, 2.0**64),
        ("INT(5) ZEROFILL", "7", 7, SAME),
        ("BOOLEAN", "9", 9, SAME),
        ("BIT(9)", "257", 257, SAME),
        ("YEAR", "2024", 2024, SAME),
        ("DOUBLE", "0.30000000000000004e0", 0.1 + 0.2, SAME),
        ("FLOAT", "1234567.9", float(np.float32(1234567.9)), 1234567.9),
        ("DECIMAL(65,2)", LONG, LONG, float(LONG)),
        ("DECIMAL(65,30)", "1.25", Decimal("1.25"), 1.25),
        ("DATE", "'0000-00-00'", "0000-00-00", SAME),
        ("DATE", "'2020-05-00'", "2020-05-00", SAME),
        ("DATE", "'9999-12-31'", date.max, SAME),
        ("DATETIME", "'0000-00-00'", "0000-00-00 00:00:00", SAME),
        ("DATETIME(6)", "'1000-01-01 00:00:00.000001'", datetime(1000, 1, 1, 0, 0, 0, 1), SAME),
        ("TIME(1)", "'-838:59:58.5'", -timedelta(seconds=3_020_398.5), -3_020_398.5),
        ("TIME(6)", "'23:00:00.000001'", time(23, 0, 0, 1), SAME),
        ("SET('a', 'b')", "'a,b'", "a,b", SAME),
        ("TEXT CHARACTER SET latin1", "'é'", "é", SAME),
        ("JSON", """'{"a":  1.10}'""", '{"a":  1.10}', SAME),
        ("VARBINARY(2)", "x'ff'", b"\xff", SKIPPED),
        ("INT AS (c1 * 2)", None, 14, SAME),
    ],
}


@pytest.mark.parametrize("engine", KINDS_OF_COLUMN)
def test_every_type_is_judged_or_skipped_and_comes_out_whole(engine, request, tmp_path, monkeypatch):
    kinds = {f"c{number}": kind for number, kind in enumerate(KINDS_OF_COLUMN[engine])}
    given = {name: kind[1] for name, kind in kinds.items() if kind[1] is not None}
    url = database(
        engine,
        request,
        tmp_path,
        f"CREATE TABLE kinds ({', '.join(f'{name} {kind[0]}' for name, kind in kinds.items())})",
        f"INSERT INTO kinds ({', '.join(given)}) VALUES ({', '.join(given.values())})",
        "INSERT INTO kinds (c0) VALUES (NULL)",
    )
    copy = cleaned(url, "kinds", tmp_path)
    assert [(each, type(each)) for each in copy.row(0)] == [(kind[2], type(kind[2])) for kind in kinds.values()]
    assert set(copy.row(1)) == {None}
    seen = {name: kind[2] if kind[3] == SAME else kind[3] for name, kind in kinds.items() if kind[3] != SKIPPED}
    for fetched_whole in (True, False):
        monkeypatch.setattr(RemoteTable, "small", fetched_whole)
        found, notes = values_of(url, table="kinds")
        assert found == {name: [] if value is None else [value] for name, value in seen.items()}
        assert all(any(f"'{name}'" in note and "skipped" in note for note in notes) for name in kinds.keys() - seen)


def test_a_column_that_had_to_become_text_is_treated_as_it_was_audited(request, tmp_path, capsys):
    rows = "('infinity'::date, interval '1 month'), ('-infinity', '2 months'), ('2020-01-01', '1 day')"
    url = database("duckdb", request, tmp_path, f"CREATE TABLE t AS FROM (VALUES {rows}) t(until, lasted)")
    entries = """{ column = "until", values = [9999-12-31], action = "blank" },
        { column = "lasted", above = 3e6, action = "blank" }"""
    for ending in ("csv", "parquet"):
        expected = [(None, "1 month"), ("-infinity", None), ("2020-01-01", "1 day")]
        assert cleaned(url, "t", tmp_path, entries, ending).rows() == expected
    assert pl.read_csv(tmp_path / "out.changes.csv")["old"].to_list() == ["infinity", "2 months"]
    assert "until: written as text" in capsys.readouterr().out


def test_sqlite_opens_what_another_program_extended(tmp_path, need):
    need("ibis")
    with closing(sqlite3.connect(tmp_path / "phone.db")) as connection:
        connection.create_collation("LOCALIZED", lambda one, other: 0)
        connection.executescript("""CREATE TABLE t (name TEXT COLLATE LOCALIZED, mixed);
            INSERT INTO t VALUES ('a', 9007199254740993), ('b', 2.5)""")
    assert cleaned(f"sqlite:///{tmp_path}/phone.db", "t", tmp_path).rows() == [("a", "9007199254740993"), ("b", "2.5")]


def test_an_interrupt_stops_the_query_in_mysql(request, tmp_path, mysql, keyboard):
    url = database("mysql", request, tmp_path, "CREATE VIEW slow AS SELECT SLEEP(60) AS x")
    with mysql.connect() as connection, connection.cursor() as cursor:
        running = partial(cursor.execute, "SELECT 1 FROM information_schema.processlist WHERE state = 'User sleep'")

        def press():
            while not running():
                sleep(0.02)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

        threading.Thread(target=press, daemon=True).start()
        with pytest.raises(KeyboardInterrupt):
            amiss.audit(url, table="slow")
        assert any(sleep(0.02) or not running() for _ in range(250))


def test_duckdb_times_in_nanoseconds_are_times(need):
    times = "(VALUES ('08:00:00.123456789'), ('09:30:00'), ('23:00:00')) x(t)"
    relation = need("duckdb").sql(f"SELECT CAST(t AS TIME_NS) AS t FROM {times}")
    assert amiss.audit(relation).columns[0].tally.ends == (time(8, 0, 0, 123456), time(23))
    plan = amiss.Plan.from_toml('version = 2\n[[entry]]\ncolumn = "t"\nabove = 22:00:00\naction = "blank"')
    assert plan.apply(relation).fetchall() == [("08:00:00.123456789",), ("09:30:00",), (None,)]


def test_keys_past_64_bits_stay_apart(request, tmp_path, both_ways):
    rows = f"SELECT {2**70}::HUGEINT + range AS id, if(range < 5, -999, 50 + range % 40) AS age FROM range(300)"
    url = database("duckdb", request, tmp_path, f"CREATE TABLE t AS {rows}")
    ids = [str(2**70 + number) for number in range(5)]
    assert engines.open_source(url, key="id").locate([([Cells("age", values=(-999,))], [])])[0].rows == tuple(ids)


@pytest.mark.parametrize("engine", ["duckdb", "spark"])
def test_a_rule_holds_across_the_end_of_summer_time(engine, request, need, monkeypatch):
    query = """SELECT * FROM (VALUES (1, TIMESTAMPTZ '2024-10-27 00:50:00Z', TIMESTAMPTZ '2024-10-27 01:10:00Z'),
        (2, TIMESTAMPTZ '2024-10-27 01:10:00Z', TIMESTAMPTZ '2024-10-27 00:50:00Z')) t(id, began, ended)"""
    if engine == "spark":
        session = request.getfixturevalue("spark").newSession()
        session.conf.set("spark.sql.session.timeZone", "Europe/Paris")
    else:
        session = need("duckdb").connect()
        session.execute("SET TimeZone = 'Europe/Paris'")
    data = session.sql(query.replace("TIMESTAMPTZ", "TIMESTAMP") if engine == "spark" else query)
    backwards = Cells("ended", where=(Condition("ended", breaks=Formula.of("ended >= began")),))
    for fetched_whole in (True, False):
        monkeypatch.setattr(RemoteTable, "small", fetched_whole)
        assert engines.open_source(data, key="id").locate([([backwards], [])])[0].rows == (2,)
    assert collected(amiss.Plan().apply(data)).columns == ["id", "began", "ended"]


COLLATED = {
    "duckdb": "TEXT COLLATE NOCASE.NOACCENT",
    "ibis": "TEXT COLLATE NOCASE",
    "sqlite": "TEXT COLLATE NOCASE",
    "postgres": "text COLLATE blind",
    "mysql": "VARCHAR(9) COLLATE utf8mb4_general_ci",
    "spark": "STRING COLLATE UTF8_LCASE",
}


@pytest.mark.parametrize("engine", COLLATED)
def test_values_match_exactly_under_any_collation(engine, request, need, tmp_path, monkeypatch):
    towns = ["bath", "Bath", "BATH", "bäth", "york", "York"]
    rows = ", ".join(f"({number}, '{town}')" for number, town in enumerate(towns))
    if engine == "spark":
        query = f"SELECT id, CAST(town AS {COLLATED[engine]}) AS town FROM VALUES {rows} t(id, town)"
        data = request.getfixturevalue("spark").sql(query)
    else:
        blind = "CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level1', deterministic = false)"
        statements = [f"CREATE TABLE towns (id INT, town {COLLATED[engine]})", f"INSERT INTO towns VALUES {rows}"]
        url = database(
            engine.replace("ibis", "duckdb"), request, tmp_path, *[blind] * (engine == "postgres"), *statements
        )
        if engine in ("ibis", "duckdb"):
            backend = need("ibis").duckdb.connect(tmp_path / "input.db")
            data = (backend if engine == "ibis" else backend.con).table("towns")
        else:
            data = connect(url, "towns")._table
    monkeypatch.setattr(RemoteTable, "small", False)
    assert sorted(values_of(data)[0]["town"]) == sorted(towns)
    plan = amiss.Plan.from_toml("""version = 1
entry = [
  { column = "town", values = ["bath", "hull"], action = "drop" },
  { column = "town", values = ["york"], action = "replace", to = "York" },
]""")
    assert collected(plan.apply(data)).sort("id")["town"].to_list() == ["Bath", "BATH", "bäth", "York", "York"]
    assert sorted(collected(plan.changes(data, key="id"))["row"]) == [0, 4]


def test_mysql_counts_more_rows_than_a_sample(request, tmp_path):
    rows = """SELECT seq AS id, IF(seq % 100 = 0, -999, 20 + RAND(1) * 60) AS dose,
        IF(seq % 50 = 0, '0000-00-00', DATE '2020-01-01' + INTERVAL seq % 999 DAY) FROM seq_1_to_100500"""
    creation = "CREATE TABLE many (id BIGINT UNSIGNED, dose DOUBLE, day DATE)"
    url = database("mysql", request, tmp_path, creation, f"INSERT INTO many {rows}")
    report = amiss.audit(url.replace("mysql", "jdbc:mariadb"), table="many", key="id")
    found = {finding.values: (finding.count, finding.rows[0]) for finding in report.warnings}
    assert found == {(-999,): (1_005, 100), ("0000-00-00",): (2_010, 50)}


def test_sqlite_columns_are_what_they_hold(both_ways, need, tmp_path):
    need("ibis")
    with closing(sqlite3.connect(tmp_path / "loose.db")) as connection, connection:
        connection.execute("CREATE TABLE t (whole INTEGER, worded REAL, untyped, day DATE, big INTEGER, photo BLOB)")
        rows = [(1, 0.1 + 0.2, 5, "2020-01-31", 2**53 + 1, b"\xff"), (2.5, "?", 6, None, None, None)]
        connection.executemany("INSERT INTO t VALUES (?, ?, ?, ?, ?, ?)", [*rows, rows[0]])
    assert values_of(f"sqlite:///{tmp_path}/loose.db")[0] == {
        "whole": [1, 2.5],
        "worded": [0.1 + 0.2, "?"],
        "untyped": [5, 6],
        "day": [date(2020, 1, 31)],
        "big": [2**53 + 1],
    }


def test_text_is_read_in_an_engine_as_in_a_file(put, large, same_tallies, monkeypatch):
    monkeypatch.setattr("amiss.engines.remote.table.IRREGULAR", 10)
    random = np.random.default_rng(1)
    moments = pl.Series(random.integers(-(10**16), 10**16, 1_500) // 1_000 * 1_000).cast(pl.Datetime("us"))
    numbers = pl.Series((random.normal(size=1_500) * 10.0 ** random.integers(0, 8, 1_500)).round(2)).to_frame("x")
    patterns = ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.3fZ", "%m/%d/%Y %H:%M", "%H:%M:%S", "%d %b %Y"]
    patterns += ["%-m/%-d/%y %-I:%M %p"]
    frame = numbers.select(
        **{
            format: amiss.files.spell(pl.col("x"), format)
            for format in ["number", "number 1.234,5 €", "number 1234.5%"]
        },
        **{pattern: moments.dt.to_string(pattern) for pattern in patterns},
        truth=pl.when(pl.col("x") > 0).then(pl.lit("TRUE")).otherwise(pl.lit("FALSE")),
        signed=pl.Series([f"{x:+.3f}".replace("0.", ".").rstrip("0") for x in numbers["x"]]),
        late=pl.Series([str(number) for number in range(1_499)] + ["2.5"]),
    )
    source, memory = engines.open_source(put("duckdb", frame)[0]), engines.open_source(frame)
    expected = memory.summarise(memory.columns).tallies
    assert all(tally.type != "text" for tally in expected.values())
    same_tallies(source.summarise(source.columns).tallies, expected)


def test_text_that_an_engine_cannot_read_stays_text(put, large, monkeypatch):
    monkeypatch.setattr("amiss.engines.remote.table.IRREGULAR", 100)
    days = pl.date_range(date(2000, 1, 1), date(2003, 1, 1), eager=True).dt.to_string("%d %B %Y")
    data, _ = put("duckdb", days.to_frame("day"))
    with pytest.warns(amiss.AmissWarning, match="'day' stayed text"):
        engines.open_typed(data, reading=Reading(formats={"day": "date %d %B %Y"}))
    summary = engines.open_source(data).summarise(["day"])
    assert (summary.tallies["day"].type, summary.sample["day"].dtype) == ("text", pl.String)
    assert any("'day' was audited as text" in note for note in summary.notes)


@pytest.mark.parametrize("engine", ["sqlite", "postgres", "mysql"])
def test_odd_table_names_stay_names(engine, put, tmp_path):
    name = 'Sales.2024 "x" %s\'; DROP TABLE y; --'
    frame = pl.DataFrame({ODD: [2**53 + 1, None], "when": ["soon", None], "share": [0.5, None]})
    url, options = put(engine, frame, name)
    assert engines.open_source(url, **options).name == name
    assert values_of(url, **options)[0][ODD] == [2**53 + 1]
    with copied(url, name, Reading(), tmp_path) as copy:
        assert_frame_equal(copy.frame.collect(), frame)
    with pytest.raises(amiss.AmissError, match="did you mean"):
        engines.open_source(url, table=name[1:])


@pytest.mark.parametrize("engine", ["sqlite", "postgres", "mysql"])
def test_the_connection_cannot_write(engine, put):
    url, options = put(engine, pl.DataFrame({"x": [1]}))
    typed = typed_table(url, **options)
    with pytest.raises(Exception, match=r"(?i)read.?only"):
        typed.frame.to_native().get_backend().con.cursor().execute(f"DELETE FROM {options['table']}")


def test_a_driver_that_swallows_an_interrupt_is_overruled(keyboard):
    def query():
        with closing(sqlite3.connect(":memory:")) as connection:
            connection.create_function("press", 0, lambda: signal.raise_signal(signal.SIGINT))
            connection.execute("SELECT press()")

    with pytest.raises(KeyboardInterrupt):
        guarded(query, "cannot read", [])


@pytest.mark.parametrize("clock", ["", " 23:59:58", "T00:00:01", " 12:30:00.25"])
def test_sqlite_reads_iso_text_as_a_file_does(clock, need, same_tallies, tmp_path, monkeypatch):
    need("ibis")
    days = [*map(str, np.arange("1967-11-01", "1972-04-01", dtype="M8[D]")), "1000-01-01", "0001-01-01", "9999-12-31"]
    odd = ["?", "now", "2459000", "2021-02-29" + clock, " 2020-02-29" + clock, "2020-13-01" + clock, None]
    odd += [f"1950-01-01{clock[:9]}{tail}" for tail in ("", ".5", ".123456789", ".", ".5x")]
    cells = [day + clock for day in days] + odd
    with closing(sqlite3.connect(tmp_path / "days.db")) as connection, connection:
        connection.execute("CREATE TABLE days (day TEXT)")
        connection.executemany("INSERT INTO days VALUES (?)", zip(cells))
    monkeypatch.setattr(column_counts, "sample_rows", lambda columns: len(cells) - 1)
    here, there = (engines.open_source(data) for data in ({"day": cells}, f"sqlite:///{tmp_path}/days.db"))
    assert here.summarise(["day"]).tallies["day"].type != "text"
    same_tallies(here.summarise(["day"]).tallies, there.summarise(["day"]).tallies)
    wanted = [([Cells("day", day=29, month=2)], [])]
    assert here.locate(wanted)[0].count == there.locate(wanted)[0].count == 3


def test_a_report_on_a_database_flags_a_frame_too(tmp_path, need):
    frame = pl.DataFrame({"age": [*range(20, 80), -999]})
    with need("duckdb").connect(tmp_path / "people.db") as connection:
        connection.from_arrow(frame.to_arrow()).create("people")
    report = amiss.audit(f"duckdb:///{tmp_path}/people.db", table="people")
    assert report.flags(frame)["row"].to_list() == [60]
    with pytest.raises(amiss.AmissError, match="cannot flag cells in 'age'"):
        report.flags(frame.select(pl.concat_list("age")))


def test_a_missing_database_is_not_created(tmp_path, need):
    for scheme, library in [("sqlite", "ibis"), ("duckdb", "duckdb")]:
        need(library)
        with pytest.raises(amiss.AmissError, match="no database file"):
            engines.open_source(f"{scheme}:///{tmp_path}/absent.db")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("scheme", "library", "said"),
    [("duckdb", "duckdb", "not a valid DuckDB"), ("sqlite", "ibis", "not a database"), ("table", "ibis", "no kind of")],
)
def test_what_is_no_database_is_called_so(scheme, library, said, tmp_path, need):
    need(library)
    (tmp_path / "sales.csv").write_text("price\n" + "1\n" * 10_000)
    with pytest.raises(amiss.AmissError, match=said):
        engines.open_source(f"{scheme}:///{tmp_path}/sales.csv")


@pytest.mark.parametrize(("scheme", "library", "extra"), [("sqlite", "ibis", "sql"), ("duckdb", "duckdb", "duckdb")])
def test_a_missing_extra_is_named(scheme, library, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(amiss.AmissError, match=rf"pip install 'amiss\[{extra}\]'"):
        engines.open_source(f"{scheme}:///sales.db")


@pytest.mark.parametrize("engine", ["postgres", "mysql"])
def test_the_password_is_in_no_report_plan_or_error(engine, put, request):
    port, scheme = request.getfixturevalue(engine).port, engine.replace("postgres", "postgresql")
    url, options = put(engine, pl.DataFrame({"x": [-999] * 9 + list(range(100))}))
    report = amiss.audit(f" jdbc:{url}\n", **options)
    said = [str(report), repr(report), report.to_json(), report.to_html(), report.plan().to_toml()]
    mistakes = [
        (url.replace("#word", "#w0rd"), options),
        (url.replace(scheme, "postgress"), options),
        (url.replace("//", "/", 1), options),
        (url.replace(f":{port}", ":port"), options),
        (url.replace(scheme, "https"), options),
        (f"{scheme}://analyst@127.0.0.1:{port}/absent?password=s3cr3t%zz", options),
        (f"host=127.0.0.1 port={port} password=s3cr3t", options),
        (url + "x", options),
        (url, {"table": "absent"}),
    ]
    for mistaken, its_options in mistakes:
        with pytest.raises(amiss.AmissError) as caught:
            amiss.audit(mistaken, **its_options)
        assert caught.value.__context__ is None
        assert "\n" not in str(caught.value)
        said += traceback.format_exception_only(caught.value)
    assert not [text for text in said if "s3cr3t" in text or "ss#" in text]


@pytest.mark.parametrize("ending", ["lost connection", "interrupt"])
def test_a_broken_off_audit_gives_one_line_and_no_output(ending, postgres, need, keyboard, tmp_path):
    need("ibis")
    with postgres.connect() as connection:
        connection.execute("CREATE OR REPLACE VIEW slow AS SELECT 1 AS x FROM pg_sleep(60)")
        command = [
            sys.executable,
            "-c",
            "from amiss.cli import start; start()",
            "audit",
            postgres.url,
            "--table",
            "slow",
        ]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen([*command, "--html", tmp_path / "report.html"], **pipes) as process:
            waiting = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
            while process.poll() is None and not (found := connection.execute(waiting).fetchone()):
                connection.execute("SELECT pg_sleep(0.05)")
            if ending == "interrupt":
                process.send_signal(signal.SIGINT)
            else:
                connection.execute("SELECT pg_terminate_backend(%s)", found)
            output, errors = process.communicate()
    assert (output, len(errors.splitlines()), list(tmp_path.iterdir())) == ("", 1, [])
    assert ("interrupted" if ending == "interrupt" else "terminating connection") in errors


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_ending_a_clean_leaves_nothing_behind(ending, postgres, need, tmp_path):
    need("ibis")
    (tmp_path / "plan.toml").write_text("version = 1")
    command = [sys.executable, "-m", "amiss", "clean", postgres.url, "--table", "slow", "--plan", "plan.toml"]
    with postgres.connect() as connection:
        connection.execute("CREATE OR REPLACE VIEW slow AS SELECT 1 AS x FROM pg_sleep(60)")
        with subprocess.Popen([*command, "-o", "out.csv"], cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
            waiting = "SELECT pid FROM pg_stat_activity WHERE query LIKE 'FETCH%' AND wait_event = 'PgSleep'"
            while process.poll() is None and not (found := connection.execute(waiting).fetchone()):
                connection.execute("SELECT pg_sleep(0.05)")
            process.send_signal(ending)
            said = process.communicate()[1]
        connection.execute("SELECT pg_terminate_backend(%s, 5000)", found)
    assert (process.returncode, said) == ((143, "amiss: interrupted\n") if ending == signal.SIGTERM else (-9, ""))
    assert [path.name for path in tmp_path.iterdir()] == ["plan.toml"]

"""DuckDB, Ibis, SQLite, PostgreSQL and Spark against the in-memory engine.

All that needs a server is in this one file, so that a parallel run starts each only once.
"""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import amiss
from amiss import engines
from amiss.engines import condensing, counting
from amiss.findings import Cells, Condition, Finding

# Ibis calls a method that DuckDB has deprecated.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:ibis")

ENGINES = ["duckdb", "ibis", "sqlite", "postgres", "spark"]
ROWS = 3_000
ODD = 'a.b "c" `d` %s; --'


@pytest.fixture
def large(monkeypatch):
    """Make small tables count as large, so that the engine does the counting and condensing."""
    monkeypatch.setattr(counting, "sample_rows", lambda columns: 400)
    for name, value in {"EXACT": 300, "TAIL": 40, "REPEATED": 25, "SLICES": 64}.items():
        monkeypatch.setattr(condensing, name, value)


@pytest.fixture(scope="module")
def awkward():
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
            "cauchy": planted(random.standard_cauchy(ROWS), None, np.nan, np.inf, -np.inf, 0.0, -0.0, 0.123),
            ODD: planted(random.integers(-50, 900, ROWS).tolist(), None, 2**53 + 1, 2**53, -(2**62)),
            "^narrow$": pl.Series(planted(random.normal(50, 9, ROWS).round(1), 999.9, None), dtype=pl.Float32),
            "price": pl.Series(planted(money, None)).cast(pl.String).cast(pl.Decimal(12, 2)),
            "day": planted(
                [each.date() for each in moments], None, date(9999, 12, 31), date(2000, 2, 29), date(1900, 1, 1)
            ),
            "zoned": pl.Series(planted(moments, None, datetime(1970, 1, 1))).dt.replace_time_zone("UTC"),
            "naive": planted(moments[::-1], None),
            "lasted": planted([timedelta(seconds=int(each) / 4) for each in random.integers(-99, 10**6, ROWS)], None),
            "yes": planted((random.random(ROWS) < 0.3).tolist(), None),
            "Group": planted(random.choice(["north", "North", "süd", "it's\\"], ROWS).tolist(), None, " north ", ""),
            "code": planted([f"c{each}x" for each in random.integers(0, 9_000, ROWS)], "unknown"),
            "written": planted([f"${each:,.2f}" for each in money], "?", "($5.00)", None, " $7.50", "NaN"),
            "dated": planted([f"{each:%d/%m/%Y}" for each in moments], "30/02/2001", "1/1/1900", "29/02/2000", "n/a"),
        }
    )


@pytest.fixture(scope="module", params=ENGINES)
def stored(request, put, awkward):
    return put(
        request.param,
        awkward.with_columns(pl.col("lasted").dt.total_seconds(fractional=True))
        if request.param == "sqlite"
        else awkward,
    )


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
    library = type(frame).__module__.partition(".")[0]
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
    assert_frame_equal(
        summary.sample.sort("id"),
        expected.held.filter(pl.col("id").is_in(summary.sample["id"].to_list())).sort("id"),
        check_column_order=False,
    )
    wanted = [(cells, source.columns) for cells in CELLS]
    assert source.locate(wanted) == memory.locate(wanted)


def test_flags_stay_in_the_engine(stored, awkward):
    data, options = stored
    flags = engines.flag_cells(data, FINDINGS, key="id", **options)
    found = collected(flags).sort("row", "column")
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


@pytest.mark.parametrize("engine", ["lazy", *ENGINES])
def test_a_plan_is_applied_where_the_table_lives(put, engine):
    plan, (data, options) = amiss.Plan.from_toml(PLAN), put(engine, BATCH)
    if options:  # a URL stands for its Ibis table
        typed = engines.open_typed(data, **options)
        data = typed.native(typed.frame.select(**{typed.alias(name): typed.original(name) for name in typed.columns}))
    cleaned, expected = collected(plan.apply(data)), plan.apply(BATCH)
    assert_frame_equal(cleaned.cast(dict(expected.schema)), expected, check_row_order=False)
    assert_frame_equal(collected(plan.changes(data, key="id")), plan.changes(BATCH, key="id"), check_row_order=False)


@pytest.mark.parametrize("engine", ["lazy", *ENGINES])
def test_a_batch_is_checked_where_it_lives(put, engine):
    pulse = np.random.default_rng(0).normal(72, 8, 600).round()
    plan = amiss.audit({"pulse": pulse[:500]}).plan()
    data, options = put(engine, pl.DataFrame({"id": range(101), "pulse": [*pulse[500:], -999]}))
    found = amiss.check(data, plan, key="id", **options).findings
    assert [(finding.kind, finding.values, finding.rows) for finding in found] == [("placeholder", (-999,), (100,))]

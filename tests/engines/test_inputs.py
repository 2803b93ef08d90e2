"""Every kind of data in memory, and every awkward type."""

import subprocess
import sys
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from amiss import AmissError, engines
from amiss.cells import Cells
from amiss.engines.narrow_floats import widened


def summary_of(data):
    source = engines.open_source(data)
    return source.summarise(source.columns)


def counted(data):
    (tally,) = summary_of(data).tallies.values()
    return {tally.decode(value): count for value, count in zip(tally.values, tally.counts, strict=True)}, tally.missing


NUMBERS = [1, 2, 2]


@pytest.mark.parametrize(
    "data",
    [
        NUMBERS,
        tuple(NUMBERS),
        [[1], [2], [2]],
        [{"x": 1}, {"x": 2}, {"x": 2}],
        {"x": NUMBERS},
        pd.DataFrame({"x": NUMBERS}).to_dict(),
        list(pd.DataFrame({"x": NUMBERS}).itertuples(index=False)),
        pd.MultiIndex.from_arrays([NUMBERS]),
        {7: np.array(NUMBERS)},
        np.array(NUMBERS, dtype=">i2"),
        np.array(NUMBERS, dtype=np.longdouble),
        np.array(NUMBERS, dtype=np.float16),
        np.array([NUMBERS]).T,
        np.array(["1", "2", "2"]),
        np.array([b"1", b"2", b"2"]),
        np.array([(1,), (2,), (2,)], dtype=[("x", "u1")]),
        pl.Series(NUMBERS),
        pl.LazyFrame({"": ["1", "2", "2"]}),
        pl.DataFrame({"": NUMBERS}),
        pd.Series(NUMBERS),
        pd.Index(NUMBERS),
        pd.Series(NUMBERS, dtype="category"),
        pd.Series(NUMBERS, dtype="Sparse[int]"),
        pd.Series(NUMBERS, dtype="int64[pyarrow]"),
        pd.Series([1, "2", Decimal(2)], dtype=object),
        pd.DataFrame({("a", "b"): NUMBERS}),
        pa.table({"x": NUMBERS}),
        pa.table({"x": NUMBERS}).to_reader(),
        pa.array(NUMBERS),
    ],
)
def test_each_kind_of_data_is_counted(data):
    assert counted(data) == ({1: 1, 2: 2}, 0)


NOON = datetime(2024, 3, 1, 12)


@pytest.mark.parametrize(
    ("column", "expected", "missing"),
    [
        (pl.Series([np.nan, None, np.inf, -np.inf, -0.0, 0.0]), {-np.inf: 1, 0: 2, np.inf: 1}, 2),
        (pl.Series([2**53, 2**53 + 1]), {2**53: 1, 2**53 + 1: 1}, 0),
        (pl.Series([2**53 + 1], dtype=pl.UInt64), {2**53 + 1: 1}, 0),
        (pl.Series([2**64 - 1, 3], dtype=pl.UInt64), {3: 1, 2.0**64: 1}, 0),
        (pl.Series([999.9, np.nan, None], dtype=pl.Float32), {999.9: 1}, 2),
        (pl.Series([Decimal("353.77"), None]), {353.77: 1}, 1),
        (pl.Series([Decimal(2**53 + 1)]), {2**53 + 1: 1}, 0),
        (pl.Series(["b", "a", None], dtype=pl.Enum(["b", "a", "unused"])), {"a": 1, "b": 1}, 1),
        (pl.Series([True, None]), {True: 1}, 1),
        (pl.Series([None, None]), {}, 2),
        (pl.Series([], dtype=pl.Float64), {}, 0),
        (pl.Series([NOON], dtype=pl.Datetime("ns")).dt.replace_time_zone("Asia/Tokyo"), {NOON: 1}, 0),
        (pl.Series([date(9999, 12, 31), date(1, 1, 1)]), {date(1, 1, 1): 1, date(9999, 12, 31): 1}, 0),
        (pl.Series([time(23, 59, 59, 5)]), {time(23, 59, 59, 5): 1}, 0),
        (pl.Series([timedelta(minutes=1, milliseconds=500)]), {60.5: 1}, 0),
        (np.ma.array([1, 2], mask=[False, True]), {1: 1}, 1),
        (np.array(["2024-03", "NaT"], dtype="M8[M]"), {date(2024, 3, 1): 1}, 1),
        (pd.Series([NOON, None], dtype="M8[s]").dt.tz_localize("+05:30"), {NOON: 1}, 1),
        (pd.Series(pd.PeriodIndex(["2024-03"], freq="M")), {datetime(2024, 3, 1): 1}, 0),
        (pd.Series([2**53 + 1, None], dtype="Int64"), {2**53 + 1: 1}, 1),
        (pd.Series([1, 2.5, None, np.nan, pd.NA, pd.NaT], dtype=object), {1: 1, 2.5: 1}, 4),
        (pd.Series([pd.Timestamp(NOON), NOON], dtype=object), {NOON: 2}, 0),
        (pd.Series(["a", None], dtype="category"), {"a": 1}, 1),
        (pd.Series([None, None], dtype="category"), {}, 2),
        (["a", 3, float("nan")], {"3": 1, "a": 1}, 1),
    ],
)
def test_awkward_values_are_counted_and_found_again(column, expected, missing):
    assert counted(column) == (expected, missing)
    source = engines.open_source(column)
    found = source.locate([([Cells("x0", values=(value,))], ["x0"]) for value in expected])
    assert [(each.examples[0].cells["x0"], each.count) for each in found] == list(expected.items())


def test_words_among_objects_are_kept():
    tally = summary_of(pd.Series([31, "?", 48.5, 52, None], dtype=object)).tallies["x0"]
    assert (tally.values.tolist(), tally.words, tally.missing) == ([31, 48.5, 52], {"?": 1}, 1)


@pytest.mark.parametrize("lazy", [False, True])
def test_odd_names_stay_names(lazy):
    names = ["^a.*$", "ab", "*", 'a.b "c"', "row", "value"]
    frame = pl.DataFrame({name: [float(number), None, 9.0] for number, name in enumerate(names)})
    source = engines.open_source(frame.lazy() if lazy else frame, key="^a.*$")
    tallies = source.summarise(names).tallies
    assert {name: tally.values[0] for name, tally in tallies.items()} == dict(zip(names, range(6), strict=True))
    found = source.locate([([Cells(name, below=8)], names) for name in names])
    assert [each.examples[0].cells for each in found] == [frame.row(0, named=True)] * 6


def test_repeated_and_other_labels_become_names():
    assert engines.to_polars(pd.DataFrame([[1, 2, 3, 4]], columns=["a", "a", 0, "0"])).columns == [
        "a",
        "a_2",
        "0",
        "0_2",
    ]


def test_cells_by_row_label_are_lined_up():
    assert engines.to_polars({"a": {"p": 1, "q": 2}, "b": {"q": 3}}).rows() == [(1, None), (2, 3)]


def test_named_tuples_name_their_columns():
    assert engines.to_polars(list(pd.DataFrame({"age": [31]}).itertuples(index=False))).columns == ["age"]


def test_what_cannot_be_audited_is_named():
    summary = summary_of({"n": [1], "list": pl.Series([[1]]), "bytes": [b"\xff"], "dict": [{"a": 1}]})
    assert list(summary.tallies) == summary.sample.columns == ["n"]
    assert "skipped 'list', 'bytes' and 'dict'" in summary.notes[0]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (None, {}, "cannot read a table from 'NoneType'"),
        (np.zeros((2, 2, 2)), {}, "one or two dimensions"),
        (np.zeros((2, 2), dtype=[("x", "u1")]), {}, "structured array must have one dimension"),
        ([[1, 2], [3]], {}, "rows differ in length"),
        ([np.zeros(2), np.zeros(3)], {}, "rows differ in length"),
        ([np.zeros((2, 2)), np.zeros((2, 3))], {}, "rows differ in length"),
        ({"a": [1], "b": {0: 1}}, {}, "sequence of values"),
        (pd.DataFrame({"id": [1], "a": [2]}).set_index("id"), {"key": "id"}, "'id' is in the index"),
        ({"a": [1], "b": [1, 2]}, {}, "columns differ in length"),
        ({"a": 1}, {}, "sequence of values"),
        ({"ident": [1]}, {"key": "idnet"}, "did you mean 'ident'"),
        ({"a": [[1]]}, {"key": "a"}, "cannot be the key"),
        ({"a": [1]}, {"table": "t"}, "needs a URL"),
        (pl.LazyFrame({"a": [1]}).select("b"), {}, "cannot read the lazy frame"),
    ],
)
def test_bad_input_is_refused(data, options, message):
    with pytest.raises(AmissError, match=message):
        engines.open_source(data, **options)


def test_a_large_array_is_transposed_whole():
    array = np.arange(210_000).reshape(-1, 7)
    assert (engines.to_polars(array).to_numpy() == array).all()


def test_the_sample_is_repeatable_and_the_whole_table_is_held():
    first, second = summary_of(np.arange(150_000)), summary_of(np.arange(150_000))
    assert (first.sample.height, first.held.height) == (100_000, 150_000)
    assert first.sample.equals(second.sample)
    assert first.sample["x0"].mean() == pytest.approx(75_000, rel=0.01)


def test_widening_gives_the_shortest_spelling():
    bits = np.random.default_rng(0).integers(0, 2**32, 200_000, dtype=np.uint32)
    narrow = pl.Series(np.append(bits.view(np.float32), np.float32(2.0 ** np.arange(-149, 128))))
    assert widened(narrow).equals(narrow.cast(pl.String).cast(pl.Float64))


def test_pandas_needs_no_pyarrow():
    program = """
import sys
sys.modules["pyarrow"] = None
import pandas as pd
from amiss import engines
frame = pd.DataFrame({"text": ["a", None], "whole": pd.array([1, None]), "kind": pd.Categorical([None, "b"])})
converted = engines.to_polars(frame)
assert converted.rows() == [("a", 1, None), (None, None, "b")]
pd.testing.assert_frame_equal(engines.like(converted, frame), frame)
assert "narwhals" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)

import json
from datetime import date, datetime
from decimal import Decimal

import duckdb
import ibis
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

from amiss import AmissError
from amiss.engines import to_polars

BLANK = 'column = "x"; values = [0]; action = "blank"; reason = "not measured"'


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        (['values = [0]; action = "keep"'], [0, 5, 773, None]),
        (['values = [0, 773]; action = "blank"'], [None, 5, None, None]),
        (['below = 1; above = 100; action = "cap"'], [1, 5, 100, None]),
        (['above = 99.5; action = "cap"'], [0, 5, 99.5, None]),
        (['between = [0, 5]; action = "replace"; to = -100_000'], [-100_000, -100_000, 773, None]),
        (['above = 500; action = "rescale"; factor = 0.1'], [0, 5, 77.3, None]),
        (['values = [5]; action = "rescale"; factor = 1.8; offset = 32'], [0, 41, 773, None]),
        (['above = 5; action = "drop row"'], [0, 5, None]),
        (['above = -1; where = { g = 1 }; action = "blank"'], [None, 5, None, None]),
        (['above = -1; unless = { g = [1, nan] }; action = "blank"'], [0, None, 773, None]),
        (['by = "g"; above = { 1 = 9, 2 = 3 }; action = "cap"'], [0, 3, 9, None]),
        # The first entry wins, none sees another's work, and a keep that someone chose protects.
        (['values = [0]; action = "blank"', 'below = 9; action = "cap"'], [None, 9, 773, None]),
        (['values = [0]; action = "replace"; to = 5', 'values = [5]; action = "blank"'], [5, None, 773, None]),
        (['above = 1; action = "drop"', 'values = [773]; action = "keep"; reason = "seen"'], [0, 773, None]),
    ],
)
def test_each_action(plan_of, entries, expected):
    frame = pl.DataFrame({"x": pl.Series([0, 5, 773, None], dtype=pl.UInt16), "g": [1, 2, 1, 2]})
    assert plan_of(*(f'column = "x"; {entry}' for entry in entries)).apply(frame)["x"].to_list() == expected


def test_blanking_half_of_a_pair_does_not_spare_the_other(plan_of):
    plan = plan_of(
        'column = "lat"; values = [0]; where = { lon = 0 }; action = "blank"',
        'column = "lon"; values = [0]; where = { lat = 0 }; action = "blank"',
    )
    frame = pl.DataFrame({"lat": [0.0, 0.0, 51.5], "lon": [0.0, 32.6, 0.0]})
    assert plan.apply(frame).rows() == [(None, None), (0.0, 32.6), (51.5, 0.0)]


def test_a_flag_adds_a_column_and_replaces_none(plan_of):
    plan = plan_of('column = "x"; values = [0]; action = "flag"')
    frame = pl.DataFrame({"x": [0, None], "x_flag": ["mine", "too"]})
    assert_frame_equal(plan.apply(frame), frame.with_columns(x_flag_=pl.Series([True, False])))
    assert plan.changes(frame).is_empty()


def test_typed_values_find_their_column_type(plan_of):
    plan = plan_of(
        'column = "zip"; values = [99999]; action = "blank"',
        'column = "day"; below = "2000-01-01"; action = "blank"',
        'column = "at"; above = 2020-12-31; action = "blank"',
    )
    frame = pl.DataFrame(
        {
            "zip": ["99999", "02134"],
            "day": [date(1900, 1, 1), date(2020, 1, 1)],
            "at": [datetime(2021, 1, 1), datetime(2020, 12, 31, 18)],
        }
    )
    assert plan.apply(frame).rows() == [(None, None, None), frame.row(1)]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ('column = "xx"; values = [0]; action = "blank"', "no column 'xx'; did you mean 'x'"),
        ('column = "x"; values = [0]; where = { nme = 1 }; action = "blank"', "did you mean 'name'"),
        ('column = "name"; above = 1; action = "blank"', "a range needs numbers or dates"),
        ('column = "x"; above = 2020-01-01; action = "blank"', "holds numbers, so 2020-01-01 cannot be"),
        ('column = "x"; values = [0]; action = "replace"; to = "none"', "cannot be its `to`"),
        ('column = "name"; values = ["a"]; action = "rescale"; factor = 2', "only numbers"),
    ],
)
def test_an_entry_that_cannot_apply_is_named(plan_of, entry, message):
    with pytest.raises(AmissError, match=f"entry 2 .*{message}"):
        plan_of(BLANK, entry).apply(pl.DataFrame({"x": [1], "name": ["a"]}))


@pytest.mark.parametrize(("to", "message"), [("2020-03-29T02:30:00", "skip or repeat"), ("9999-12-31", "nanoseconds")])
def test_a_time_that_a_column_cannot_hold_is_refused(plan_of, to, message):
    frame = pl.DataFrame({"at": [datetime(2020, 1, 1)]}, schema={"at": pl.Datetime("ns", "Europe/Paris")})
    with pytest.raises(AmissError, match=message):
        plan_of(f'column = "at"; day = 1; action = "replace"; to = {to}').apply(frame)


def test_a_column_of_nothing_has_no_wrong_type(plan_of):
    plan = plan_of('column = "day"; below = 2000-01-01; action = "blank"', tail='[baseline.columns.day]\ntype = "date"')
    frame = pd.DataFrame({"day": [np.nan]})
    pd.testing.assert_frame_equal(plan.apply(frame), frame)


def test_words_are_never_lost(plan_of, tmp_path):
    plan = plan_of('column = "x"; values = ["?", -9]; action = "blank"')
    frame = pl.DataFrame({"x": ["1.50", "?", "-9", "<0.01", "2", "3"], "y": ["1", "2", "3", "4", "5", "trace"]})
    assert plan.apply(frame)["x"].to_list() == ["1.50", None, None, "<0.01", "2", "3"]
    assert plan.apply(frame[[0, 1, 2, 4]])["x"].to_list() == [1.5, None, None, 2]
    frame.write_csv(tmp_path / "in.csv")
    cleaned = plan.apply(tmp_path / "in.csv")
    assert (cleaned["x"][3], cleaned["y"][5]) == ("<0.01", "trace")


def test_untouched_text_in_a_touched_column_stays_as_it_was(plan_of):
    plan = plan_of('column = "x"; values = ["unknown"]; action = "blank"')
    assert plan.apply(pl.DataFrame({"x": [" a ", "", "unknown "]}))["x"].to_list() == [" a ", "", None]


def test_pandas_keeps_its_index_labels_and_types(plan_of):
    frame = pd.DataFrame(
        {
            "x": [0, 1, 2],
            7: pd.array([1, None, 9], dtype="Int8"),
            "level": pd.Categorical(["lo", "?", "hi"], ["lo", "hi", "?"], ordered=True),
            "at": pd.to_datetime(["1900-01-01", "2020-06-01", "2030-01-01"]).tz_localize("Asia/Tokyo"),
            "narrow": np.array([999.9, 0.1, 0.2], dtype="float32"),
            "id": [0, 2**60 + 1, 3],
            "text": ["007", " 1", "?"],
            "things": [[1], {}, None],
        },
        index=pd.Index(["a", "a", "b"], name="who"),
    )
    before = frame.copy()
    cleaned = plan_of(
        BLANK,
        'column = "7"; above = 5; action = "cap"',
        'column = "level"; values = ["?"]; action = "replace"; to = "mid"',
        'column = "at"; below = 2000-01-01; action = "blank"',
        'column = "at"; above = 2025-01-01T12:00:00; action = "cap"',
        'column = "narrow"; values = [999.9]; action = "blank"',
        'column = "id"; values = [0]; action = "blank"',
    ).apply(frame)

    expected = frame.assign(
        x=[np.nan, 1, 2],
        level=pd.Categorical(["lo", "mid", "hi"], ["lo", "hi", "?", "mid"], ordered=True),
        at=pd.to_datetime([None, "2020-06-01 00:00", "2025-01-01 12:00"]).tz_localize("Asia/Tokyo"),
        narrow=np.array([np.nan, 0.1, 0.2], dtype="float32"),
        id=pd.array([None, 2**60 + 1, 3], dtype="Int64"),
    )
    expected[7] = pd.array([1, None, 5], dtype="Int8")
    pd.testing.assert_frame_equal(cleaned, expected)
    pd.testing.assert_frame_equal(frame, before)
    assert plan_of('column = "x"; values = [1]; action = "drop"').apply(frame).index.tolist() == ["a", "b"]


def test_arrays_and_series_come_back_as_such(plan_of):
    plan = plan_of('column = "x0"; values = [0]; action = "blank"')
    array = np.array([[0.0, 0.0], [1.0, np.nan]])
    np.testing.assert_array_equal(plan.apply(array), [[np.nan, 0], [1, np.nan]])
    np.testing.assert_array_equal(plan.apply(array[:, 0]), [np.nan, 1])
    assert array[0, 0] == 0
    pd.testing.assert_series_equal(plan.apply(pd.Series([0.0, 1.0], [5, 6])), pd.Series([np.nan, 1], [5, 6]))


def test_decimals_stay_exact(plan_of):
    frame = pl.DataFrame({"x": [Decimal("0.00"), Decimal("1.10"), Decimal("99.99")]})
    cleaned = plan_of(BLANK, 'column = "x"; above = 50.5; action = "cap"').apply(frame)
    assert cleaned["x"].to_list() == [None, Decimal("1.10"), Decimal("50.50")]


ENGINES = {
    "polars": lambda frame: frame,
    "lazy": pl.DataFrame.lazy,
    "pandas": pl.DataFrame.to_pandas,
    "arrow": lambda frame: pa.table(frame.to_dict(as_series=False)),
    "duckdb": lambda frame: duckdb.from_arrow(frame.to_arrow()),
    "ibis": lambda frame: ibis.memtable(frame.to_arrow()),
}


@pytest.mark.parametrize("engine", ENGINES)
def test_every_engine_gives_its_own_kind_and_the_same_answer(plan_of, engine):
    plan = plan_of(
        BLANK,
        'column = "a.b c"; above = 500; action = "rescale"; factor = 0.1; reason = "slip"',
        'column = "note"; values = ["test"]; action = "drop"; reason = "not real"',
        'column = "x"; values = [2]; action = "flag"',
    )
    frame = pl.DataFrame(
        {
            "id": [10, 11, 12],
            "x": [0.0, 2.0, 0.0],
            "a.b c": [1.5, 773.0, None],
            "note": ["a", "b", "test"],
            "text": ["1.0", "2", 'say "hi"\\'],
        }
    )
    data = ENGINES[engine](frame)
    cleaned, log = plan.apply(data), plan.changes(data, key="id")
    assert type(cleaned) is type(log) is type(data) or (engine == "ibis" and isinstance(log, ibis.Table))

    def rows(result):
        return to_polars(result.to_pyarrow() if engine == "ibis" else result).fill_nan(None).rows()

    assert rows(cleaned) == [(10, None, 1.5, "a", "1.0", False), (11, 2.0, 77.3, "b", "2", True)]
    first, second, (row, column, old, new, reason) = sorted(rows(log))
    assert (first, second) == ((10, "x", "0", None, "not measured"), (11, "a.b c", "773", "77.3", "slip"))
    assert (row, column, new, reason) == (12, None, None, "row dropped for its note: not real")
    assert json.loads(old) == {"id": "12", "x": "0", "a.b c": None, "note": "test", "text": 'say "hi"\\'}


def test_a_lazy_frame_is_not_read_until_it_is_asked_for(plan_of):
    seen = []
    frame = pl.LazyFrame({"x": [0, 1]}).map_batches(lambda batch: seen.append(1) or batch, schema={"x": pl.Int64})
    cleaned, log = plan_of(BLANK).apply(frame), plan_of(BLANK).changes(frame)
    assert not seen
    assert (cleaned.collect()["x"].to_list(), log.collect().height) == ([None, 1], 1)


def test_a_row_is_treated_the_same_alone_as_in_a_batch(plan_of, visits):
    plan = plan_of('column = "glucose"; values = [0]; action = "blank"', 'column = "age"; above = 60.5; action = "cap"')
    frame = visits().head(30)
    assert_frame_equal(pl.concat(plan.apply(row) for row in frame.iter_slices(1)), plan.apply(frame))


def test_the_log_tells_a_blanked_code_from_a_blank(plan_of):
    plan = plan_of('column = "n"; values = [-999999]; action = "blank"', 'column = "n"; above = 3; action = "cap"')
    log = plan.changes(pl.DataFrame({"n": [None, -999999, 3]}))
    assert log.select("row", "old", "new").rows() == [(1, "-999999", None)]


@pytest.mark.parametrize(
    ("test", "left"),
    [
        ("above = 2024-03-02T18:00:00", [1, 2]),
        ("below = 2024-03-02T18:00:00", [3]),
        ("between = [2024-03-01T06:00:00, 2024-03-02T06:00:00]", [1, 3]),
    ],
)
def test_a_bound_with_a_time_applies_to_plain_dates(plan_of, test, left):
    days = pl.DataFrame({"day": [date(2024, 3, day) for day in (1, 2, 3)]})
    assert plan_of(f'column = "day"; {test}; action = "drop"').apply(days)["day"].dt.day().to_list() == left

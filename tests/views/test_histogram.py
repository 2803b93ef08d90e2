from datetime import date, datetime, time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from amiss.cells import Cells, Condition
from amiss.tally import Tally
from amiss.views.charts.histogram import Axis, histogram
from amiss.views.charts.marks import marked
from amiss.views.charts.ticks import ticks


def unmarked(values, bins=40):
    return histogram(Tally.of(values), [], bins)


def test_one_huge_value_does_not_flatten_the_body():
    drawn = unmarked(np.r_[np.random.default_rng(0).random(5000), 1e15])
    assert [(island.label, island.count) for island in drawn.right] == [("1e+15", 1)]
    assert len(drawn.counts) == np.count_nonzero(drawn.counts) == 40


def test_a_long_tail_gets_a_log_axis_with_its_zeros_apart():
    drawn = unmarked(np.r_[np.random.default_rng(0).lognormal(5, 1.5, 5000), np.zeros(60_000)])
    assert drawn.axis.log
    assert [(island.label, island.count) for island in drawn.left] == [("0", 60_000)]
    assert drawn.counts.max() <= drawn.top < 1000


@pytest.mark.parametrize("step", [1, 0.1, 25])
def test_values_on_a_grid_draw_no_comb(step):
    assert len(set(unmarked(np.arange(99) * step).counts.tolist())) == 1


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(st.floats(allow_nan=False), max_size=40) | st.lists(st.integers(-(2**63), 2**63 - 1)), st.data())
def test_every_row_and_every_mark_is_drawn_once(make, values, data):
    tally = Tally.of(values)
    marks = tally.counts * np.array([data.draw(st.booleans()) for _ in tally.counts], dtype=int)
    drawn = histogram(tally, [make.finding("x", *tally.values[marks > 0].tolist())], 20)
    islands = drawn.left + drawn.right
    assert len(drawn.counts) <= 20
    assert drawn.counts.sum() + sum(island.count for island in islands) == tally.n
    assert drawn.marked.sum() + sum(island.marked for island in islands) == marks.sum()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (Cells("x", (2, "?")), [0, 5, 0, 0]),
        (Cells("x", below=2, above=3), [1, 0, 0, 1]),
        (Cells("x", between=(2, 3)), [0, 5, 1, 0]),
        (Cells("x", (2,), where=(Condition("y", (0,)),)), [0, 3, 0, 0]),
    ],
)
def test_marks_follow_the_cells(make, cells, expected):
    finding = make.finding("x", 2, count=3, cells=(cells,))
    assert marked(Tally.of([1, 2, 2, 2, 2, 2, 3, 4]), [finding]).tolist() == expected


def test_marks_tell_apart_integers_that_floats_cannot(make):
    assert marked(Tally.of([2**60, 2**60 + 1]), [make.finding("x", 2**60 + 1)]).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("type", "low", "high", "labels"),
    [
        ("number", 3, 97, ["20", "40", "60", "80"]),
        ("number", 1900, 2015, ["1900", "1920", "1940", "1960", "1980", "2000"]),
        ("date", date(2019, 5, 1), date(2023, 2, 1), ["2020", "2021", "2022", "2023"]),
        ("date", date(2020, 1, 9), date(2020, 5, 9), ["2020-02", "2020-03", "2020-04", "2020-05"]),
        ("datetime", datetime(2020, 1, 1, 22), datetime(2020, 1, 2, 1), ["22:00", "23:00", "2020-01-02", "01:00"]),
        ("time", time(8, 50), time(11, 10), ["09:00", "10:00", "11:00"]),
    ],
)
def test_ticks_are_round(make, type, low, high, labels):
    tally = make.column("x", [], type=type).tally
    assert [label for _, label in ticks(Axis(tally.encode(low), tally.encode(high)), tally)] == labels

"""Typing whole columns."""

from datetime import UTC, date, datetime, time

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from amiss import AmissError
from amiss.files import spell, type_frame
from amiss.files.types.columns import apply_formats
from amiss.files.types.formats import named
from amiss.table import Reading, word_column

INF = float("inf")


def typed(cells, name="x", **options):
    table = type_frame(pl.DataFrame({name: cells}, {name: pl.String}), Reading(**options))
    words = table.frame.get_column(word_column(name), default=pl.Series([])).drop_nulls().to_list()
    return table.frame[name].to_list(), words


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", " 2 ", "", None, "+3"], [1, 2, None, None, 3]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["1e308", "-inf", "Infinity", "-.5", "5."], [1e308, -INF, INF, -0.5, 5.0]),
        (["1", "NaN", "2"], [1, None, 2]),
        (["1.5", "nan"], [1.5, None]),
        (["1", "2", "99999999999999999999"], [1.0, 2.0, 1e20]),
        (["1,5", "2", "-,25", "1,5E-3"], [1.5, 2.0, -0.25, 0.0015]),
        (["1,234.5", "12", "1,234,567"], [1234.5, 12.0, 1234567.0]),
        (["1.234,5", "1.250"], [1234.5, 1250.0]),
        (["1.234.567", "1.250"], [1234567, 1250]),
        (["1\u00a0234,5", "12\u202f345"], [1234.5, 12345.0]),
        (["1'234.50", "1\u2019000"], [1234.5, 1000.0]),
        (["1,23,456", "12,345"], [123456, 12345]),
        (
            ["$1,234.50", "-$5", "$-6", "($7.00)", "$ (8.00)", "9", " $ 10 "],
            [1234.5, -5.0, -6.0, -7.0, -8.0, 9.0, 10.0],
        ),
        (["1.234,5 €", "-3 €", "4€"], [1234.5, -3.0, 4.0]),
        (["R$ 1,5", "R$ 20"], [1.5, 20.0]),
        (["12%", "-3.5 %", "(4%)", "(5)%"], [12.0, -3.5, -4.0, -5.0]),
        (["5-", "\u22126", "\u2013 7", "(8)", "\uff11\uff12"], [-5, -6, -7, -8, 12]),
        (["70 kg", "81.5 kg"], [70.0, 81.5]),
        (["1.5*", "2.5 p", "3.5", "4.5 (e)", "5.5[1]"], [1.5, 2.5, 3.5, 4.5, 5.5]),
        (["1", "2", "3,"], [1.0, 2.0, 3.0]),
        (["12.5 p", "130 e"], [12.5, 130.0]),
        (["+000.500", "+012.250"], [0.5, 12.25]),
        (["TRUE", "false", " True"], [True, False, True]),
        (["WAHR", "FALSCH"], [True, False]),
    ],
)
def test_numbers(cells, values):
    found, words = typed(cells)
    assert (found, words) == (values, [])
    assert list(map(type, found)) == list(map(type, values))


@pytest.mark.parametrize(
    "cells",
    [
        ["02134", "10001"],
        ["NA", "None", "unknown", "US"],
        ["?", "?"],
        ["A1", "2", "B3", "4", "C5"],
        ["0", "1", "2", "3+"] * 5,
        [*map(str, range(536300, 536400)), *(f"C5363{n}" for n in range(10, 16))],
        ["12345678901234567890", "22345678901234567890"],
        ["1.2.10", "1.3.11"],
        ["2010-11", "2011-12"],
        ["10-20", "20-30"],
        ["192.168.1.1", "10.0.0.1"],
        ["555 1234", "555 9876"],
        ["May", "June"],
        ["April 17-23", "May 24-29"],
        [*map(str, range(5, 10))] * 30 + ["10+"] * 3,
        ["1 b", "2 c"],
    ],
)
def test_text_and_codes_stay_as_typed(cells):
    assert typed(cells) == (cells, [])


@pytest.mark.parametrize("word", ["?", "n/a", "<0.01", "#DIV/0!", "s", "approx 5", "5%", "1,5", "€3"])
def test_a_word_late_among_numbers_is_kept(word):
    prefix = "$" * (word == "€3")
    values, words = typed([*(f"{prefix}{n}.25" for n in range(3000)), f" {word} "])
    assert (values[-2:], words) == ([2999.25, None], [word])


def test_a_number_past_64_bits_does_not_round_its_neighbours():
    assert typed(["9007199254740993", "2", "3", "9" * 20]) == ([9007199254740993, 2, 3, None], ["9" * 20])


def test_a_few_numbers_among_markers_are_numbers():
    values, words = typed(["?"] * 5000 + ["2"] + ["?"] * 5000)
    assert (values[5000], len(words)) == (2, 10_000)


@pytest.mark.parametrize(("late", "first"), [("2.6", 7.0), ("007", "7"), ("1,234,567", 7), ("2,5", 7.0)])
def test_one_late_cell_decides_the_type(late, first):
    values, words = typed(["7"] * 5000 + [late])
    assert (values[0], type(values[0]), words) == (first, type(first), [])


MARCH = date(2024, 3, 25)
EVENING = datetime(2024, 3, 25, 18, 5)


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *[(cell, MARCH) for cell in ["2024-03-25", "2024/3/25", "25/03/2024", "3/25/24", "25.03.24", "25. 3. 2024"]],
        *[
            (cell, MARCH)
            for cell in ["25-Mar-24", "25MAR2024", "March 25th, 2024", "Mon, 25 Mar 2024", "2024年3月25日"]
        ],
        *[(cell, MARCH) for cell in ["25. März 2024", "25 mars 2024", "25 de marzo de 2024", "25-mrt-2024"]],
        *[(cell, date(2024, 3, 1)) for cell in ["2024-03", "2024M03", "Mar 2024", "03/2024", "2024 MAR", "Mar-24"]],
        ("12/31/9999", date(9999, 12, 31)),
        ("0001-01-01", date(1, 1, 1)),
        ("25/03/62", date(1962, 3, 25)),
        *[(cell, EVENING) for cell in ["2024-03-25T18:05", "3/25/2024 6:05:00 PM", "25MAR2024:18:05:00"]],
        *[(cell, EVENING) for cell in ["20240325T180500", "Mon Mar 25 18:05:00 2024", "25.03.2024, 18.05"]],
        ("2024-03-25 18:05:00.25", EVENING.replace(microsecond=250_000)),
        ("2024-03-25 18:05:00,25", EVENING.replace(microsecond=250_000)),
        ("2024-03-24 24:00", datetime(2024, 3, 25)),
        ("25/03/2024 6 pm", datetime(2024, 3, 25, 18)),
        *[
            (cell, EVENING.replace(tzinfo=UTC))
            for cell in ["2024-03-25T18:05:00Z", "2024-03-25 23:35+05:30", "2024-03-25 14:05:00 -0400"]
        ],
        ("2024-03-25 18:05:00 UTC", EVENING.replace(tzinfo=UTC)),
        ("2024-03-25 19:05:00+01", EVENING.replace(tzinfo=UTC)),
        *[(cell, time(18, 5)) for cell in ["18:05", "6:05 pm"]],
        ("18.00.00", time(18)),
    ],
)
def test_dates_and_times(cell, value):
    assert typed([cell, "n/a", f" {cell} "]) == ([value, None, value], ["n/a"])


def test_spellings_may_be_mixed_but_not_orders():
    cells = ["25/03/2024", "26/03/2024", "2024-03-25", "03/04/2024 10:30", "03/25/2024", "00/00/0000"]
    values, words = typed(cells)
    assert values[2:4] == [datetime(2024, 3, 25), datetime(2024, 4, 3, 10, 30)]
    assert words == cells[4:]


def test_digits_are_dates_only_under_a_name_that_says_so():
    assert typed(["20240325", "20240326"], "start_date")[0][0] == MARCH
    for name in ["id", "sales_to_date", "update", "visits per day"]:
        assert typed(["45376"], name)[0] == [45376]


def test_an_open_date_order_is_not_guessed(load):
    text = "when,n\n03/04/2024,1\n05/04/2024,2\n"
    table = load(text)
    assert table.frame.rows() == [("03/04/2024", 1), ("05/04/2024", 2)]
    assert all(part in table.unsettled[0] for part in ["'when'", "03/04/2024", "--day-first"])
    assert load(text, day_first=True).frame["when"][0] == date(2024, 4, 3)
    assert load(text, day_first=False).frame["when"][0] == date(2024, 3, 4)


def test_one_late_date_or_a_neighbour_settles_the_order(load):
    assert typed(["03/04/2024"] * 5000 + ["03/14/2024"])[0][0] == date(2024, 3, 4)
    table = load("a,b\n03/04/2024,25/04/2024\n")
    assert (table.frame["a"][0], table.notes) == (date(2024, 4, 3), ())


def test_a_monthly_series_is_read_with_a_warning(load):
    table = load("month\n" + "".join(f"{month:02}/01/{year}\n" for year in (2023, 2024) for month in range(1, 13)))
    assert table.frame["month"][1] == date(2023, 2, 1)
    assert "--day-first" in table.unsettled[0]


def test_an_open_decimal_mark_is_not_guessed(load):
    text = "n;sum\n1;1.250\n2;3.500\n"
    table = load(text)
    assert table.frame["sum"].to_list() == ["1.250", "3.500"]
    assert all(part in table.unsettled[0] for part in ["'sum'", "1.250", "--decimal"])
    assert load(text, decimal=",").frame["sum"].to_list() == [1250, 3500]
    assert load(text, decimal=".").frame["sum"].to_list() == [1.25, 3.5]
    assert load("n;sum\n1,5;1.250\n").frame.row(0) == (1.5, 1250)
    assert load(text.replace(";", ",")).notes == ()


def test_pinned_formats_read_one_row_as_the_first_batch(load):
    first = load("id;sum;day;n\n007;1.234,5;25/03/2024;1\n010;2,5;26/03/2024;2\n")
    later = load("id;sum;day;n\n123;1.250;03/04/2024;2,5\n", formats=first.reading.formats)
    assert later.frame.rows() == [("123", 1250.0, date(2024, 4, 3), 2.5)]
    unfit = load("id;sum;day;n\n1;1.5;04/13/2024;?\n", formats=first.reading.formats)
    assert unfit.frame.row(0) == ("1", None, None, None, "1.5", "04/13/2024", "?")
    assert unfit.frame.dtypes[:4] == first.frame.dtypes


def test_a_pinned_column_keeps_its_type_when_it_is_all_null():
    table = type_frame(pl.DataFrame({"x": [None]}), Reading(formats={"x": "date %d/%m/%Y"}))
    assert table.frame.dtypes == [pl.Date]


@pytest.mark.parametrize("name", ["decimal", "number 12", "date", "date %Q", "time %Y", "boolean yes"])
def test_a_bad_format_is_named(name):
    with pytest.raises(AmissError, match="is not a format"):
        typed(["1"], formats={"x": name})


def test_a_lazy_frame_is_typed_whole_and_stays_lazy():
    frame = pl.DataFrame({"x": ["1"] * 999 + ["2.5", "?"], "*": " a ", "n": 1})
    table = type_frame(frame.lazy())
    assert table.frame.collect(engine="streaming").equals(type_frame(frame).frame)
    assert apply_formats(frame.head(1), table.reading.formats).row(0) == (1.0, "a", 1, None)


NUMBERS = ["number", "number 1234,5", "number $1,234.5", "number 1.234,5 €", "number 1 234,5%", "number 1'234.5"]
MOMENTS = ["%Y-%m-%dT%H:%M:%S%.f", "%d/%m/%y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%d %B %Y", "serial"]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.tuples(st.sampled_from(NUMBERS), st.lists(st.floats(allow_nan=False), min_size=1))
    | st.tuples(st.just("integer 1.234,5"), st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1))
    | st.tuples(st.sampled_from([f"datetime {each}" for each in MOMENTS]), st.lists(st.datetimes(), min_size=1))
    | st.tuples(st.sampled_from(["date %d.%m.%y", "date %b %Y", "date %Y%m%d"]), st.lists(st.dates(), min_size=1))
)
def test_what_is_spelled_reads_back_the_same(case):
    name, values = case
    text = pl.DataFrame({"x": values}).select(spell(pl.col("x"), name)).to_series()
    assert named(name).read(text).to_list() == values
    assert str(named(name)) == name


def test_a_file_that_is_plainly_spelled_otherwise_overrules_its_formats(load):
    formats = {"a": "number 1.234,5", "b": "number 1.234,5", "day": "date %d/%m/%Y", "due": "date %d/%m/%Y"}
    rows = "".join(f"{n}.5,{n}.125,04/{10 + n}/2024,05/0{n}/2024\n" for n in range(1, 6))
    table = load("a,b,day,due\n" + rows, formats=formats)
    assert table.frame.row(0) == (1.5, 1.125, date(2024, 4, 11), date(2024, 5, 1))
    assert "'a' and 'b': read as 'number', since this file does not fit 'number 1.234,5'" in table.notes
    assert load("a,c\n1.5,x\n", formats={"a": "number 1234,5", "c": "text"}).frame["a"].to_list() == [1.5]


def test_one_slip_does_not_overrule_a_format(load):
    formats = {"a": "integer", "b": "integer 1,234.5", "day": "date %d/%m/%Y"}
    rows = "".join(f"{n};{n},250;0{n}/04/2024\n" for n in range(1, 6))
    table = load(f"a;b;day\n{rows}1,5;7;04/13/2024\n", formats=formats)
    assert (table.reading.formats, table.frame.row(0)[:3]) == (formats, (1, 1250, date(2024, 4, 1)))


def test_dates_in_both_orders_are_named_as_such(load):
    (note,) = load("day,n\n13/04/2024,1\n05/16/2024,2\n07/08/2024,3\n").unsettled
    assert "some dates have the day first and others the month" in note


@pytest.mark.parametrize("zone", ["", "Z"])
@pytest.mark.parametrize("usual", [".250", ".250000"])
def test_fractions_of_a_second_may_change_length_after_the_first_rows(usual, zone):
    fractions = [usual] * 30 + [".5", ".1234", "", ".000001", ".999"]
    text = pl.DataFrame({"at": [f"2024-03-01T10:00:07{fraction}{zone}" for fraction in fractions]})
    read = type_frame(text).frame["at"]
    assert read.dt.microsecond().to_list() == [250_000] * 30 + [500_000, 123_400, 0, 1, 999_000]
    assert set(read.dt.second()) == {7}


LATER_CELLS = ["7", "2.5", "1.250", "1,5", "1,234.5", "1.234,5", "007", "?", "north", "$3", "2024-01-31", "", None]


@settings(max_examples=150)
@given(
    st.sampled_from(["12", "0.5", "1.250", "250.01"]),
    st.lists(st.tuples(st.sampled_from(LATER_CELLS), st.integers(1, 60)), max_size=3),
    st.sampled_from([None, ".", ","]),
)
def test_a_glimpse_of_plain_numbers_leads_to_the_same_reading_as_a_full_sample(first, runs, decimal):
    cells = [first] * 30 + [cell for cell, count in runs for _ in range(count)]
    glimpsed = typed(cells, decimal=decimal)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("amiss.files.types.inference._SHORT", 0)
        assert glimpsed == typed(cells, decimal=decimal)

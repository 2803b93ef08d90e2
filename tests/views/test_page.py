import re
from dataclasses import replace
from html import unescape

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import amiss
from amiss.cells import Cells, Condition
from amiss.checks.registry import KINDS
from amiss.checks.whereabouts import located
from amiss.engines import open_source
from amiss.findings import Example, Scatter
from amiss.plans import propose
from amiss.tally import Tally
from amiss.views import page, terminal


def page_of(outcome):
    return page.render(outcome, propose(outcome))


def card(html, number):
    return re.search(f'id="f{number}".*?\n</details>', html, re.DOTALL)[0]


@pytest.mark.parametrize(
    ("number", "said"),
    [
        (0, ["0 looks like", "Rows by value", "in 90 rows", "lines 4, 11, 32 and 87 more"]),
        (1, ["812 looks like a slip", "broken axis", "81.2<tspan> if repaired"]),
        (2, ["Rows at each single value", "log scale", "353.77<tspan> in 50 rows", "390<tspan> in 20 rows"]),
        (3, ["1 January", "Rows by day of the month"]),
        (4, ["184.3<tspan> expected", "weight</bdi> →"]),
        (5, ["commonest values", "unknown&quot;<tspan> in 40 rows"]),
        (8, ["Stuck at 9.5", "series suspect", "9.5<tspan> in 30 rows", "time</bdi> →", "2023-11-1"]),
        (6, ["?&quot;<tspan> in 30 rows"]),
    ],
)
def test_each_finding_has_its_picture(gallery, number, said):
    shown = card(page_of(gallery), number)
    assert [words for words in said if words not in shown] == []


def test_a_card_shows_only_the_evidence_that_its_kind_explains(gallery, monkeypatch):
    monkeypatch.setitem(KINDS, "placeholder", replace(KINDS["placeholder"], terms={"nearest_value": "the next value"}))
    shown = card(page_of(gallery), 0)
    assert "<dt>the next value<dd><p>61<" in shown
    assert "share" not in shown


def test_a_blank_among_the_values_is_not_drawn(make):
    finding = make.finding("x", None, 3, cells=(Cells("x", where=(Condition("y", (None,)),)),))
    assert "It marks 1 of the 2" in page_of(make.outcome([make.column("x", range(9))], [finding]))


def test_the_fences_stand_side_by_side(make):
    html = page_of(make.outcome([make.column("score", [70, 75, 80, 85, 90, 92, 95, 100, 12])]))
    rules = re.findall(r'<th scope="row">([^<]*) <small>([^<]*)</small>.*?</i><td>(\d+)', html)
    assert [flagged for _, _, flagged in rules] == ["0", "1", "1", "1", "1"]
    assert rules[1] == ("IQR fence", "49.5 to 117.5", "1")


def test_a_finding_about_an_absent_column_is_still_shown(make):
    outcome = make.outcome([make.column("x", range(9))], [make.finding(name, kind="out-of-range") for name in "yz"])
    assert "something is odd" in card(page_of(outcome), 1)
    assert "something is odd" in terminal.render(outcome)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.lists(st.floats(allow_nan=False), max_size=30).map(lambda values: ("number", values))
    | st.tuples(st.sampled_from(["number", "date", "datetime"]), st.lists(st.integers(-(2**62), 2**62), max_size=30))
    | st.tuples(st.just("time"), st.lists(st.integers(0, 86_399_999_999), max_size=30)),
    st.sampled_from(["placeholder", "spike", "extreme", "combination"]),
)
def test_any_column_can_be_drawn(make, typed, kind):
    column = make.column("x", typed[1], type=typed[0])
    x = column.tally.x
    scatter = Scatter("x", x, x, x[-1:], x[-1:], x[:1]) if kind == "combination" else None
    finding = make.finding("x", *map(column.tally.decode, column.tally.values[-1:]), kind=kind, scatter=scatter)
    outcome = make.outcome([column], [finding, replace(finding)])
    assert not re.search(r' (d|x|y|x1|width)="[^"]*(nan|inf)', page_of(outcome))
    assert max(map(len, terminal.render(outcome).splitlines())) <= 80


def test_a_condensed_bin_is_no_pile(make):
    tally = Tally(np.arange(100.0), np.r_[[900] * 50, 40, [900] * 49], folded=np.r_[[900] * 50, 0, [900] * 49])
    column = replace(make.column("x", []), tally=tally, body=tally)
    shown = card(page_of(make.outcome([column], [make.finding("x", 50.0, kind="spike", count=40)])), 0)
    assert max(map(int, re.findall(r'class="end"[^>]*>(\d+)<', shown))) == 40


def test_size_does_not_grow_with_rows():
    def size(rows):
        rng = np.random.default_rng(0)
        values = np.where(rng.random((rows, 20)) < 0.05, -999, rng.lognormal(3, 1, (rows, 20)))
        report = amiss.audit(pl.DataFrame(values))
        assert len(report.warnings) >= 20
        return len(report.to_html().encode())

    small, large = size(1000), size(100_000)
    assert large < min(1.3 * small, 500_000)


def test_too_few_rows_does_not_look_like_nothing_found():
    few, many = (amiss.audit(np.random.default_rng(0).normal(size=(rows, 1))) for rows in (2, 500))
    for view in (page_of, terminal.render):
        assert "too few rows to judge" in view(few)
        assert "nothing amiss" not in view(few)
        assert "nothing amiss" in view(many)


def test_values_that_the_body_lacks_are_still_drawn(make):
    column = make.column("x", [*range(50), np.inf])
    column = replace(column, body=column.tally.take(slice(50)))
    shown = card(page_of(make.outcome([column], [make.finding("x", np.inf, kind="extreme")])), 0)
    assert "1 row: </tspan>inf" in shown


def test_a_rule_that_fell_back_on_another_scale_says_so(make):
    claims = [0] * 90 + list(range(100, 1100, 100))
    (note,) = amiss.rules.iqr(claims).notes
    assert note in unescape(page_of(make.outcome([make.column("claim", claims)])))


def test_a_scatter_names_what_is_off_its_scale_and_owns_up_to_what_it_omits(make):
    x = np.linspace(4, 9, 50)
    scatter = Scatter("x", x, x, np.array([5, 6, 7, 8.0]), np.array([7, 4, 5, 31.8]), np.array([5, 6, 7, 8.0]))
    finding = make.finding("y", 7, kind="combination", count=115, scatter=scatter)
    shown = card(page_of(make.outcome([make.column("y", x)], [finding])), 0)
    assert ">31.8<" in shown
    assert "broken axis" in shown
    assert "It marks 4 of the 115 suspect rows" in shown


def test_slight_misses_of_a_sum_are_drawn_as_differences(make):
    x = np.linspace(100, 9000, 50)
    scatter = Scatter("the sum", x, x, x[:2], x[:2] + np.array([3, -2]), x[:2])
    finding = make.finding("total", 103, 280, kind="combination", scatter=scatter)
    shown = card(page_of(make.outcome([make.column("total", x)], [finding])), 0)
    assert [words for words in ("total, less the value expected", ">3 over<", ">2 under<") if words not in shown] == []


def test_the_example_rows_are_those_that_the_message_names(make):
    source = open_source({"x": np.arange(100)})
    finding = make.finding("x", 99, 97, 98, 96, kind="extreme", count=9, cells=(Cells("x", above=90),))
    (finding,) = located(source, source.summarise(["x"]), [], [finding])
    assert [example.cells["x"] for example in finding.examples] == [99, 97, 98]
    assert finding.rows == tuple(range(91, 100))


def test_blank_cells_are_called_blank_and_drawn_as_such():
    pulse = np.random.default_rng(0).normal(72, 8, 400).round().tolist()
    report = amiss.check({"pulse": [None] * 100 + pulse[100:]}, amiss.audit({"pulse": pulse}).plan())
    html = report.to_html()
    assert "100 cells are blank" in html
    assert "Blank and filled cells" in html
    assert "25% of rows" in str(report)


def test_a_pile_that_is_only_partly_suspect_says_how_much(make):
    years = make.column("born", [*np.repeat(np.arange(1950, 1990), 30), *[1969] * 70])
    cells = (Cells("born", (1969,), where=(Condition("sex", (0,)),)),)
    assert "in 60 of 100 rows" in page_of(make.outcome([years], [make.finding("born", 1969, count=60, cells=cells)]))


def test_example_rows_hold_only_the_columns_that_fit(make):
    cells = {"x": 0} | dict.fromkeys("abcde", "2019-02-03 17:05")
    outcome = make.outcome([make.column("x", range(9))], [make.finding("x", 0, examples=(Example(2, cells),))])
    assert page_of(outcome).count("2019-02-03 17:05") == 3


def test_a_table_of_lists_does_not_look_too_short():
    assert str(amiss.audit({"tags": [[1]] * 100})).startswith("table: no column could be audited")

import re
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

import amiss
from amiss.cells import Cells
from amiss.findings import Example
from amiss.views.escaping import plain
from amiss.views.terminal import render
from amiss.views.terminal.lines import BOLD, Styled

STEERING = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\u2028\u2029]")


def test_a_warning_reads_like_a_diagnostic(make):
    finding = make.finding(
        "age",
        999,
        count=3,
        places=(4, 9),
        message="999 fills 3 rows",
        advice="treat 999 as missing",
        impact={"mean": 176.4, "mean_without": 22, "median": 22, "median_without": 22},
    )
    column = make.column("age", np.repeat([21, 22, 23, 999], [4, 8, 4, 3]))
    assert render(make.outcome([column], [finding], unit="line", notes=("read as cp1252",))).splitlines() == [
        "table.csv: 1 warning (19 rows, 1 column)",
        "",
        "warning[placeholder] age: 999 fills 3 rows",
        "              ████",
        "          ████████████     ▆",
        "                           ^",
        "          21        23 // 999",
        "   where: lines 4, 9 and 1 more",
        "  impact: without them, mean 176.4 -> 22",
        "    help: treat 999 as missing",
        "",
        "guessed, sampled or skipped:",
        "  - read as cp1252",
    ]


@pytest.mark.parametrize("width", [40, 60, 80])
def test_lines_fit_and_colour_changes_nothing_else(gallery, width):
    text = render(gallery, width=width)
    assert max(map(cell_len, text.splitlines())) <= width
    assert "\x1b" not in text
    coloured = render(gallery, width=width, colour=True)
    assert coloured != text
    assert re.sub("\x1b\\[[0-9;]*m", "", coloured) == text


def test_notes_fold_to_a_line_unless_all_are_asked_for(make):
    message = "the first clause is short; " + "the second goes on " * 5
    outcome = make.outcome([make.column("x", range(50))], [make.finding("x", 3, level="note", message=message)])
    assert render(outcome).splitlines()[2:] == ["notes (--all shows them in full):", "  x: the first clause is short"]
    assert "help: look at it" in render(outcome, all_notes=True)


@pytest.mark.parametrize("encoding", ["ascii", "cp1252", "cp437"])
def test_an_output_without_block_characters(make, encoding):
    outcome = make.outcome([make.column("年齢", [*range(50), 999])], [make.finding("年齢", 999)])
    text = render(outcome, encoding=encoding)
    assert text.isascii()
    assert "\\u5e74" in text
    assert "#" in text


@pytest.mark.parametrize("same_value", [True, False])
def test_a_finding_repeated_in_many_columns_does_not_drown_the_rest(make, same_value):
    names = [f"q{number}" for number in range(300)]
    findings = [make.finding(name, 99 if same_value else 99 + number) for number, name in enumerate(names)]
    findings.append(make.finding("q0", 7, kind="extreme", message="the other thing", cells=(Cells("q0", above=6),)))
    outcome = make.outcome([make.column(name, [*range(8), 99]) for name in names], findings)
    text = render(outcome)
    assert len(text.splitlines()) < 65
    assert "301 warnings" in text
    assert "the other thing" in text
    assert render(outcome, all_notes=True).count("help:") == 301


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.text(st.sampled_from("a \x1b[2J\x07\x9b\r\n\t\u202e\u2066\u2028\ud800年é"), min_size=1, max_size=120))
def test_user_text_neither_steers_the_terminal_nor_overflows(make, text):
    column = make.column(text, range(50), words={text: 3})
    findings = [
        make.finding(text, text, level=level, message=text, advice=text, places=(text,))
        for level in ("warning", "note")
    ]
    shown = render(make.outcome([column], findings, name=text, notes=(text,), unit=text))
    assert not STEERING.search(shown)
    assert max(map(cell_len, shown.splitlines())) <= 80
    assert shown.encode()


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.text(" ab年\xa0", max_size=30), st.sampled_from(["", BOLD]))), st.integers(6, 20))
def test_wrapping_keeps_every_letter_and_its_style(parts, width):
    def letters(*lines):
        return [pair for line in lines for pair in zip(line.text, line.styles, strict=True) if pair[0].strip()]

    lines = list((whole := Styled.of(parts)).wrapped(width, "  "))
    assert letters(*lines) == letters(whole)
    assert all(cell_len(line.shown(colour=False)) <= width for line in lines)


def test_ordinary_text_is_left_alone():
    assert plain("naïve 年齢 שלום C:\\data 👩‍🔬") == "naïve 年齢 שלום C:\\data 👩‍🔬"


def test_escaping_costs_no_numpy():
    code = "import sys, amiss.views.escaping; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_text_gets_a_strip_for_its_suspect_share(make):
    column = make.column("ward", {"?": 10, "north": 90}, "category")
    lines = render(make.outcome([column], [make.finding("ward", "?", count=10)])).splitlines()
    assert [line.strip() for line in lines[3:6]] == ["████" + "▂" * 36, "^^^^", "10% of rows"]


@pytest.mark.parametrize(("row", "weight", "line"), [(5, 395, r"o \S+ expected +\^"), (400, 21, r"\^ +expected \S+ o")])
def test_a_value_that_is_odd_only_in_its_group_points_to_what_was_expected(row, weight, line):
    rng = np.random.default_rng(0)
    weights = np.append(rng.normal(20, 2, 300), rng.normal(400, 30, 300)).round(1)
    weights[row] = weight
    report = amiss.audit({"animal": ["mouse"] * 300 + ["horse"] * 300, "weight": weights}, by="animal")
    assert re.search(f"^ +{line}$", render(report), re.MULTILINE)


def test_cells_that_their_rows_contradict_are_shown_in_their_rows(make):
    rows = (Example(7, {"total": 13.62, "fare": 8.85, "id": 5}), Example(92, {"total": 9, "fare": None, "id": 90}))
    finding = make.finding("total", 13.62, 9, kind="combination", related=("fare",), examples=rows)
    lines = render(make.outcome([make.column("total", range(50))], [finding])).splitlines()
    assert [line[10:] for line in lines[3:6]] == ["row  total  fare", "  7  13.62  8.85", " 92      9"]

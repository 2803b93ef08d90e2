"""What the terminal and the page both say."""

from dataclasses import replace
from html import unescape

import numpy as np
import pytest

import amiss
from amiss.engines.cohorts import Cohorts
from amiss.plans import propose
from amiss.views import page, terminal
from amiss.views.causes import causes


@pytest.fixture(
    params=[terminal.render, lambda outcome: page.render(outcome, propose(outcome))], ids=["terminal", "page"]
)
def said(request):
    return lambda outcome: " ".join(unescape(request.param(outcome)).split())


def test_an_audit_of_one_column_does_not_speak_for_the_others(said):
    rng = np.random.default_rng(0)
    text = said(amiss.audit({"age": rng.normal(40, 9, 200), "pulse": [-999] * 50 + [70, 71] * 75}, columns="age"))
    assert "nothing amiss in age" in text
    assert "1 of 2 columns" in text
    assert "only other columns were asked for: pulse" in text


def test_a_clean_report_says_what_was_sought_and_where(said, make):
    columns = [replace(make.column(name, range(50)), read_as="a height" * (name == "b")) for name in "abcdef"]
    checked = {"placeholder": tuple("abcdef"), "extreme": tuple("abcde"), "cap": ("a", "b"), "coarse-date": ()}
    text = said(make.outcome(columns, checked=checked))
    for words in (
        "all 6 columns",
        "all but f",
        "a and b",
        "did not apply",
        "values that stand for missing",
        "a height",
    ):
        assert words in text


def test_what_a_plan_has_decided_is_not_called_real(said, make):
    finding = make.finding("x", 0, level="note", decided="blank")
    text = said(make.outcome([make.column("x", range(50))], [finding])).lower()
    assert "no warnings, 1 decided" in text
    assert "decided by the plan" in text
    assert "probably real" not in text


def test_warnings_come_before_questions_and_questions_before_notes(gallery):
    text = terminal.render(gallery)
    assert text.startswith("table.csv: 8 warnings, 1 question ")
    assert text.rindex("warning[") < text.index("question[placeholder] claim: Can a claim be 0?") < text.index("43%")


def test_findings_are_one_cause_by_their_rows_or_their_values(make):
    def finding(column, value, rows, **fields):
        return make.finding(column, value, count=len(rows), **fields), np.array(rows)

    found = [
        finding("a", -999, range(10)),
        finding("b", 5, range(20, 30), kind="extreme"),
        finding("c", -999, range(40, 44)),
        finding("d", 6, range(21, 30), kind="unit-slip"),
        finding("e", 7, range(25, 35), kind="extreme"),
        finding("f", -999, range(50, 60), level="note", question="Can f be -999?"),
    ]
    cohorts = Cohorts(len(found))
    cohorts.add(100, [rows for _, rows in found])
    gathered = causes([replace(each, cohorts=own) for (each, _), own in zip(found, cohorts.counts, strict=True)], 100)
    assert ["".join(each.column for each in kin.members) for kin in gathered] == ["ac", "bd", "e", "f"]
    assert [kin.tie for kin in gathered[:2]] == ["the same value", "the same rows"]


def test_a_zero_ties_only_findings_of_like_size(make):
    sizes = {"a": 5000, "b": 13, "c": 10}
    for value, expected in (0, ["a", "bc"]), (-999, ["abc"]):
        gathered = causes([make.finding(name, value, count=count) for name, count in sizes.items()], 6000)
        assert ["".join(each.column for each in kin.members) for kin in gathered] == expected


@pytest.mark.parametrize("seed", range(3))
def test_cohorts_count_the_rows_that_any_two_findings_share_in_any_batches(seed):
    rng = np.random.default_rng(seed)
    hits, cohorts = rng.random((6, 500)) < rng.random((6, 1)), Cohorts(6)
    for batch in np.array_split(hits, seed + 1, axis=1):
        cohorts.add(batch.shape[1], list(map(np.flatnonzero, batch)))
    shared = [[sum(a[name] for name in a.keys() & b.keys()) for a in cohorts.counts] for b in cohorts.counts]
    assert shared == (hits.astype(int) @ hits.T).tolist()


def test_the_terminal_draws_a_series_with_its_stretch(gallery):
    lines = terminal.render(replace(gallery, findings=gallery.findings[8:9])).splitlines()
    pointers = next(line for line in lines if "^" in line)
    stretch = slice(pointers.index("^"), pointers.rindex("^") + 1)
    above = lines[lines.index(pointers) - 3 : lines.index(pointers)]
    assert all(len(set(line[stretch])) == 1 < len(set(line[10:])) for line in above)
    assert lines[lines.index(pointers) + 1].split()[0] == "2023-11-14"

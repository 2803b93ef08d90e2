"""Decisions made in the page: they last, they are counted rightly, and they reach the plan."""

import re
import shlex
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import amiss
from amiss.cells import Cells, Condition
from amiss.checks.whereabouts import located
from amiss.cli import main
from amiss.engines import open_source
from amiss.findings import Repair
from amiss.plans import Plan, propose
from amiss.views.page import render

REASON = 'the lab says "fine" \\ é 🙂 \x7f\n[[entry]]'


@pytest.fixture(scope="module")
def table():
    return pl.DataFrame({"x": np.arange(100) + 0.25, "y": np.arange(100) % 10, "z": np.arange(100.0)})


@pytest.fixture(scope="module")
def outcome(make, table):
    """Findings that share cells and rows in several ways."""
    odd = tuple(Cells("x", (row + 0.25,), where=(Condition("z", (float(row),)),)) for row in (40, 97, 98, 99))
    findings = [
        make.finding("x", 40.25, 97.25, kind="combination", cells=odd, expected=(1.111, 2.222, 3.0, 4.0)),
        make.finding("x", 99.25, kind="extreme", cells=(Cells("x", above=95.0),), repair=Repair("a tenth", 0.1)),
        make.finding("y", 9, blankable=True),
        make.finding("z", 0.0, level="note", cause="unclear", question="Can z be 0?"),
        make.finding("z", 7.0, kind="combination", expected=(8.186,)),
    ]
    source = open_source(table)
    columns = [make.column(column.name, column.to_numpy()) for column in table]
    return make.outcome(columns, located(source, source.summarise(source.columns), columns, findings))


@pytest.fixture(scope="module")
def html(outcome):
    return render(outcome, propose(outcome))


def effect(tab):
    return tab.inner_text(".tools .effect")


def done_by(plan, table):
    changes = plan.changes(table)
    return [len(changes) - changes["column"].null_count(), changes["column"].null_count()]


def test_a_downloaded_plan_cleans_the_table_by_the_command_shown(visit, download, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    table = pl.DataFrame({name: rng.normal(100, 10, 500).round(1) for name in ("kept", "blanked", "dropped")})
    table[list(range(20)), "kept"] = -999
    table[list(range(20, 40)), "blanked"] = -999
    table[77, "dropped"] = 4321.5
    monkeypatch.chdir(tmp_path)
    table.write_csv("my table.csv")

    tab = visit(amiss.audit("my table.csv").to_html())
    tab.evaluate("document.querySelectorAll('.finding').forEach(each => each.open = true)")
    tab.select_option("[data-column=kept] select", "keep")
    tab.fill("[data-column=kept] textarea", REASON)
    tab.select_option("[data-column=dropped] select", "drop")
    assert effect(tab) == "20 cells changed, 1 row dropped"
    assert REASON in [entry.reason for entry in download(tab).entries]

    with pytest.raises(SystemExit, match=r"^0$"):
        main(shlex.split(tab.inner_text("#plan code"))[1:])
    expected = table.with_columns(pl.col("blanked").replace(-999, None)).filter(pl.col("dropped") < 1000)
    assert pl.read_csv("my table-clean.csv").equals(expected)


def test_an_untouched_page_downloads_the_proposed_plan(visit, download, gallery):
    assert download(visit(render(gallery, propose(gallery)))).to_toml() == propose(gallery).to_toml()


def test_any_choices_do_just_what_the_page_said(visit, download, html, table):
    tab, rng, offered = visit(html), np.random.default_rng(0), set()
    choose = """draws => [...document.querySelectorAll(".decision select")].map((select, number) => {
        select.selectedIndex = Math.floor(draws[number] * select.length);
        select.dispatchEvent(new Event("change"));
        return select.value;
    })"""
    for draws in rng.permuted(np.tile(np.arange(8) / 8 + 0.01, (5, 1)), axis=1).T:  # each menu takes every place
        offered |= set(tab.evaluate(choose, draws.tolist()))
        assert list(map(int, re.findall(r"\d+", effect(tab))[:2])) == done_by(download(tab), table)
    assert offered == {"keep", "flag", "blank", "cap", "replace", "expected", "rescale", "drop"}


def test_a_keep_that_thwarts_a_drop_is_announced(visit, download, html, table, drawn_text):
    tab = visit(html)
    tab.select_option("#f1 select", "drop")
    assert effect(tab) == "9 cells changed, 5 rows dropped"
    tab.fill("#f0 textarea", "these are real")
    assert effect(tab) == "10 cells changed, 2 rows dropped; 1 conflict"
    notice = "3 of its 5 rows will not be dropped, as you chose to keep them in the combination in x."
    assert notice in drawn_text(tab, "#f1 .conflict")
    assert notice in tab.inner_text("#conflicts")
    assert done_by(download(tab), table) == [10, 2]


def test_counts_that_cannot_be_exact_say_so(visit, outcome):
    unknown = replace(outcome, findings=tuple(replace(finding, cohorts={}) for finding in outcome.findings))
    tab = visit(render(unknown, propose(unknown)))
    assert effect(tab) == "10 cells changed, 0 rows dropped"
    tab.select_option("#f1 select", "drop")
    assert effect(tab).startswith("up to 10 cells changed")
    tab.select_option("#f1 select", "keep")
    tab.select_option("#f2 select", "replace")
    tab.fill("#f2 input", "9.0")
    assert effect(tab).startswith("up to 10 cells changed")


@pytest.mark.parametrize(("button", "answer", "first"), [("Yes, real", "yes", 0), ("No, blank", "no", None)])
def test_one_click_answers_a_question(visit, download, html, table, button, answer, first):
    tab = visit(html)
    tab.locator(".asked").get_by_role("button", name=button).click()
    assert tab.locator("[aria-pressed=true]").all_text_contents() == [button, button]
    plan = download(tab)
    assert (plan.entries[3].answer, plan.apply(table)["z"][0]) == (answer, first)
    tab.select_option("#f3 select", "flag")
    assert (tab.locator("[aria-pressed=true]").count(), download(tab).apply(table)["z"][0]) == (0, 0)


def test_the_value_expected_is_offered_and_can_be_edited(visit, download, html, table):
    tab = visit(html)
    tab.select_option("#f0 select", "expected")
    tab.select_option("#f1 select", "cap")
    tab.select_option("#f4 select", "replace")
    assert [tab.input_value(f"#f{number} input") for number in (1, 4)] == ["95", "8"]
    assert tab.text_content("#f4 .value") == "the value expected"
    tab.fill("#f4 input", "8,5")
    tab.locator(".download").first.click()
    assert "Give a number" in tab.inner_text("#conflicts")
    tab.fill("#f4 input", "8.5")
    cleaned = download(tab).apply(table)
    assert (cleaned["x"][40], cleaned["x"][96], cleaned["z"][7]) == (1.11, 95, 8.5)


def test_a_reason_belongs_to_its_action(visit, download, html):
    tab = visit(html)
    tab.select_option("#f2 select", "keep")
    assert download(tab).entries[2].reason == "chosen in the report"
    tab.select_option("#f2 select", "blank")
    tab.fill("#f2 textarea", "a code")
    tab.select_option("#f2 select", "drop")
    assert download(tab).entries[2].reason == "chosen in the report"
    tab.get_by_role("button", name="Use the reason given for “Blank”").click()
    assert download(tab).entries[2].reason == "a code"


EARLIER = """\
# Agreed with the lab.
version = 1

[[entry]]
# Not about any finding.
column = "y"
values = [1]
action = "blank"

[[entry]]
column = "y"  # the night shift
values = [9]
reason = "a code"  # see the manual
action = "blank"

# Checked in May.
[valid]
z = { min = 0 }
"""


def test_an_earlier_plan_keeps_its_comments_and_its_reasons_can_be_edited(visit, download, outcome):
    earlier = Plan.from_toml(EARLIER).renewed(propose(outcome))
    tab = visit(render(outcome, earlier))
    assert download(tab) == earlier
    assert "leave out 1 other decision" in tab.inner_text("#plan")
    tab.locator("#f2 textarea").press("End")
    tab.keyboard.type("\nfor missing")
    plan = download(tab)
    assert plan.entries[1].reason == "a code\nfor missing"
    assert [remark for remark in re.findall("#.*", EARLIER) if remark not in plan.to_toml()] == []


def test_an_entry_that_was_narrowed_does_not_come_back_whole(visit, download, outcome, table):
    narrowed = 'version = 1\n[[entry]]\ncolumn = "y"\nvalues = [9]\nwhere = { z = [9] }\naction = "blank"\n'
    plan = Plan.from_toml(narrowed).renewed(propose(outcome))
    assert done_by(download(visit(render(outcome, plan))), table) == [1, 0]


def test_findings_with_one_cause_are_decided_at_once(visit, download, make):
    findings = [make.finding(name, 99, count=7, blankable=True) for name in "abc"]
    outcome = make.outcome([make.column(name, [*range(50), *[99] * 7]) for name in "abc"], findings)
    tab = visit(render(outcome, propose(outcome)))
    assert tab.locator("article").count() == 1
    tab.select_option("#f0 select", "flag")
    tab.fill("#f0 textarea", "a top code")
    tab.get_by_role("button", name="Decide them the same way").click()
    assert [(entry.action, entry.reason) for entry in download(tab).entries] == [("flag", "a top code")] * 3


def test_decisions_outlast_a_reload_and_a_reopening_but_reach_no_other_table(visit, download, html, outcome):
    tab = visit(html)
    other_tab = visit(html, beside=tab)
    tab.select_option("#f4 select", "replace")
    tab.fill("#f4 input", "9.5")
    tab.fill("#f4 textarea", REASON)
    other_tab.locator(".asked").get_by_role("button", name="No").click()
    tab.wait_for_selector("[aria-pressed=true]")
    decided = download(tab)
    tab.reload()
    assert download(tab) == decided
    tab.close()
    assert download(visit(html, beside=other_tab)) == decided != propose(outcome)

    another = replace(outcome, name="another.csv")
    assert download(visit(render(another, propose(another)), beside=other_tab)) == propose(another)
    other_tab.on("dialog", lambda dialog: dialog.accept())
    other_tab.get_by_role("button", name="Undo all my choices").click()
    assert other_tab.evaluate("localStorage.length") == 0


@pytest.mark.parametrize("notebook", [False, True])
def test_leaving_asks_first_only_where_choices_would_be_lost(visit, download, outcome, notebook):
    tab, asked = visit(render(outcome, propose(outcome), notebook=notebook)), []
    tab.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.accept()))
    frame = tab.frame_locator("iframe") if notebook else tab  # a sandboxed frame has no storage
    assert ("cannot keep" in frame.locator("#kept").inner_text()) == notebook
    for downloading in (True, False):
        frame.locator(".asked").get_by_role("button", name="No").click()
        if downloading:
            download(tab, frame)
        tab.reload()
        assert asked == ["beforeunload"] * (notebook and not downloading)

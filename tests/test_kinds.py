"""A new kind takes one module, one line of the registry and one page of the docs."""

import json
from pathlib import Path

import pytest

import amiss
from amiss.checks.candidate import Candidate
from amiss.checks.kind import Kind, over_amounts
from amiss.checks.registry import KINDS

PAGES = Path(__file__).parents[1] / "docs" / "kinds"
TABLE = {"floor": [*range(1, 41), *range(1, 41)]}


def propose(context):
    for subject in context.quantities:
        if count := int(subject.rest.counts[subject.rest.x == 13].sum()):
            yield Candidate(
                finding=subject.finding(
                    "unlucky", "error", [13], level="warning", count=count,
                    message=f"13 fills {count} rows", advice="call it 12a",
                )
            )  # fmt: skip


@pytest.fixture
def report(monkeypatch):
    kind = Kind(
        name="unlucky", finds="unlucky numbers", propose={"shape": propose}, scope=over_amounts,
        headline="{what} bring{s} bad luck", action="flag",
    )  # fmt: skip
    monkeypatch.setitem(KINDS, kind.name, kind)
    return amiss.audit(TABLE)


def test_a_new_kind_reaches_the_terminal_the_json_and_the_page(report):
    assert "warning[unlucky] floor: 13 fills 2 rows" in str(report)
    found = json.loads(report.to_json())["findings"]
    assert [(one["kind"], one["rows"]) for one in found] == [("unlucky", [12, 52])]
    assert "13 brings bad luck" in report.to_html()


def test_a_new_kind_reaches_the_plan(report):
    plan = amiss.Plan.from_toml(report.plan().to_toml())
    assert [(entry.kind, entry.action) for entry in plan.entries] == [("unlucky", "flag")]
    assert sum(plan.apply(TABLE)["floor_flag"]) == 2


def test_each_kind_has_a_page_that_the_index_lists():
    assert {page.stem for page in PAGES.glob("*.md")} == {*KINDS, "README"}
    assert [name for name in KINDS if f"[{name}]({name}.md)" not in (PAGES / "README.md").read_text("utf-8")] == []

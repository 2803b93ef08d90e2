import os
import shutil
from dataclasses import replace
from datetime import date

import numpy as np
import pytest

from amiss.cells import Cells
from amiss.findings import Column, Example, Finding, Line, Outcome, Repair, Scatter
from amiss.plans import Plan
from amiss.tally import Tally


def make_column(name, values, role="measure", **settings):
    if isinstance(values, dict):
        texts = sorted(values)
        tally = Tally(np.array(texts, dtype=object), np.array([values[text] for text in texts]), "text")
    else:
        tally = Tally.of(values)
    tally = replace(tally, **settings)
    return Column(name, role, tally, tally)


def make_finding(column, *values, **fields):
    defaults = {
        "kind": "placeholder",
        "level": "warning",
        "cause": "error",
        "count": len(values),
        "message": "something is odd here; the rest is ordinary",
        "advice": "look at it",
        "cells": (Cells(column, values),) if values else (),
    }
    return Finding(column=column, values=values, **{**defaults, **fields})


def make_outcome(columns, findings=(), **fields):
    rows = columns[0].tally.rows
    return Outcome(**{"name": "table.csv", "rows": rows, **fields}, columns=tuple(columns), findings=tuple(findings))


@pytest.fixture(scope="session")
def make():
    """Builders of records, so that the views can be tested apart from the checks."""
    return type("make", (), {"column": make_column, "finding": make_finding, "outcome": make_outcome})


@pytest.fixture(scope="session")
def gallery():
    """One finding for each sort of picture."""
    rng = np.random.default_rng(0)
    height = rng.normal(170, 9, 1000).round()
    weight = (height - 95 + rng.normal(0, 4, 1000)).round(1)
    days = np.r_[rng.integers(18_628, 20_089, 920), [18_628, 18_993, 19_358, 19_723] * 20]
    by_day = np.bincount([date.fromordinal(719_163 + day).day for day in days], minlength=32)[1:].tolist()
    level = 10 + np.sin(np.arange(1000) / 4) + rng.normal(0, 0.1, 1000)
    level[90:120] = 9.5
    columns = [
        make_column("glucose", np.r_[rng.normal(110, 16, 910).round(), [0] * 90]),
        make_column("weight", np.r_[weight[1:], 812]),
        make_column("claim", np.r_[rng.lognormal(7, 1.3, 300).round(2), [0] * 630, [353.77] * 50, [390] * 20]),
        make_column("visited", days, "date", type="date"),
        make_column("height", np.r_[height[1:], 151]),
        make_column("ward", {"north": 500, "south": 380, "east": 80, "unknown": 40}, "category"),
        make_column("dose", rng.poisson(4, 960), "count", words={"?": 30}, missing=10),
        make_column("age", np.r_[rng.integers(18, 80, 700), rng.integers(4, 16, 300) * 5]),
        make_column("level", level),
    ]
    hours = (1_700_000_000 + 3600.0 * np.arange(200)) * 1e6
    line = Line("time", "datetime", hours, level[:200], level[:200] == 9.5)
    scatter = Scatter("weight", weight[:300], height[:300], np.array([92.0]), np.array([151.0]), np.array([184.3]))
    findings = [
        make_finding(
            "glucose",
            0,
            count=90,
            message="0 fills 90 of 1,000 rows; every other value lies between 61 and 160",
            advice="treat 0 as missing",
            rows=(2, 9, 30),
            places=(4, 11, 32),
            blankable=True,
            confidence=0.99,
            evidence={"nearest_value": 61, "share": 0.09},
            impact={"mean": 100.1, "mean_without": 110.0, "total": 100_100, "total_without": 100_100},
            examples=tuple(Example(line, {"glucose": 0, "ward": "north", "dose": None}) for line in (4, 11, 32)),
        ),
        make_finding("weight", 812, kind="unit-slip", places=(414,), repair=Repair("divide by 10", 0.1)),
        make_finding("claim", 353.77, 390, kind="spike", cause="unclear", count=70),
        make_finding(
            "visited",
            kind="coarse-date",
            count=83,
            cells=(Cells("visited", day=1, month=1),),
            days=tuple(by_day),
            headline="Too many dates fall on 1 January",
        ),
        make_finding("height", 151, kind="combination", related=("weight",), scatter=scatter),
        make_finding("ward", "unknown", count=40),
        make_finding("dose", "?", count=30),
        make_finding("age", kind="heaping", level="note", count=430, message="43% are multiples of 5", grid=5),
        make_finding("level", 9.5, kind="spike", count=30, line=line, headline="Stuck at 9.5 for 30 hours"),
        make_finding("claim", 0, level="note", count=630, confidence=0.4, question="Can a claim be 0?"),
    ]
    checked = {"placeholder": tuple(column.name for column in columns), "coarse-date": ("visited",), "mixture": ()}
    return make_outcome(columns, findings, unit="line", notes=("dates were read day first",), checked=checked)


@pytest.fixture(scope="session")
def program():
    """Find a browser, or skip the test."""

    def program(*names):
        if (path := next(filter(None, map(shutil.which, names)), None)) is None:
            (pytest.fail if os.environ.get("AMISS_REQUIRE_ALL") == "1" else pytest.skip)(f"{names[0]} is not on PATH")
        return path

    return program


@pytest.fixture(scope="package")
def browser(program):
    chromium = program("chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser, tmp_path):
    """Open HTML from a file, or open another tab `beside` one.

    The test fails if the page asks for anything else, or writes to the console.
    """
    trouble, contexts, path = [], [], tmp_path / "report.html"

    def visit(html, beside=None, **settings):
        path.write_text(html, encoding="utf-8")
        contexts.append(beside.context if beside else browser.new_context(**settings))
        tab = contexts[-1].new_page()
        tab.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))
        tab.on("console", lambda message: trouble.append(message.text))
        tab.on("pageerror", lambda error: trouble.append(error.message))
        tab.goto(path.as_uri())
        return tab

    yield visit
    for context in contexts:
        context.close()
    assert trouble == []


@pytest.fixture
def download(tmp_path):
    """Press the page's button, and load the plan that it gives."""

    def download(tab, frame=None):
        with tab.expect_download() as started:
            (frame or tab).get_by_role("button", name="Download plan.toml").first.click()
        started.value.save_as(tmp_path / "plan.toml")
        return Plan.load(tmp_path / "plan.toml")

    return download


@pytest.fixture
def drawn_text():
    """The text of a part of a card. A card has none until it is near the screen and the browser has drawn it."""

    def drawn_text(tab, selector):
        from playwright.sync_api import expect

        part = tab.locator(selector).first
        part.scroll_into_view_if_needed()
        expect(part).not_to_have_text("", use_inner_text=True)
        return part.inner_text()

    return drawn_text

import os
import shutil
import tomllib

import numpy as np
import polars as pl
import pytest

import amiss
from amiss.cli import main
from amiss.findings import Example
from amiss.plans import propose
from amiss.views.page import render

MARKUP = '</script></title></textarea>"\'><img src=x onerror="window.ran=1"><script>window.ran=1</script><!--{{7*7}}'


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        (pytest.fail if os.environ.get("AMISS_REQUIRE_ALL") == "1" else pytest.skip)("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser, tmp_path):
    """Open HTML from a file. The test fails if it asks for anything else, or writes to the console."""
    trouble, tabs = [], []

    def visit(html, **settings):
        path = tmp_path / "report.html"
        path.write_text(html, encoding="utf-8")
        tabs.append(tab := browser.new_page(**settings))
        tab.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))
        tab.on("console", lambda message: trouble.append(message.text))
        tab.on("pageerror", lambda error: trouble.append(error.message))
        tab.goto(path.as_uri())
        return tab

    yield visit
    for tab in tabs:
        tab.close()
    assert trouble == []


@pytest.fixture(scope="module")
def html(gallery):
    return render(gallery, plan=propose(gallery))


def showing(tab, selector):
    return tab.locator(f"{selector}:visible").evaluate_all("all => all.map(each => each.dataset.column)")


def download(tab, path, frame=None):
    with tab.expect_download() as started:
        (frame or tab).get_by_role("button", name="Download plan.toml").click()
    started.value.save_as(path)
    return path


def test_the_filters(visit, html):
    tab = visit(html)
    assert len(showing(tab, ".finding")) == 8
    tab.get_by_label("Filter by kind").select_option("placeholder")
    assert showing(tab, ".finding") == showing(tab, ".column") == ["glucose", "ward", "dose"]
    tab.get_by_label("Filter by column").select_option("ward")
    assert showing(tab, ".finding") == ["ward"]
    tab.get_by_label("Filter by level").select_option("note")
    assert showing(tab, ".finding") == []
    assert tab.inner_text("output") == "0 of 8 findings"
    tab.locator(".tiles a").nth(1).click()
    assert len(showing(tab, ".finding")) == 8
    tab.get_by_label("Filter by level").select_option("note")
    assert showing(tab, ".finding") == ["age"]


def test_a_downloaded_plan_cleans_the_table_as_chosen(visit, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    table = pl.DataFrame({name: rng.normal(100, 10, 500).round(1) for name in ("kept", "blanked", "dropped")})
    table[list(range(20)), "kept"] = -999
    table[list(range(20, 40)), "blanked"] = -999
    table[77, "dropped"] = 4321.5
    monkeypatch.chdir(tmp_path)
    table.write_csv("table.csv")
    reason = 'the lab says "fine" \\ é 🙂 \x7f\n[[entry]]'

    tab = visit(amiss.audit("table.csv").to_html())
    tab.locator("[data-column=kept] select").select_option("keep")
    tab.locator("[data-column=kept] input").fill(reason)
    tab.locator("[data-column=dropped] select").select_option("drop")
    plan = amiss.Plan.load(download(tab, tmp_path / "plan.toml"))
    assert reason.replace("\n", " ") in [entry.reason for entry in plan.entries]

    with pytest.raises(SystemExit, match=r"^0$"):
        main(["clean", "table.csv", "--plan", "plan.toml", "-o", "clean.csv"])
    expected = table.with_columns(pl.col("blanked").replace(-999, None)).filter(pl.col("dropped") < 1000)
    assert pl.read_csv("clean.csv").equals(expected)


def test_an_untouched_page_downloads_the_proposed_plan(visit, gallery, html, tmp_path):
    downloaded = download(visit(html), tmp_path / "plan.toml").read_text(encoding="utf-8")
    assert tomllib.loads(downloaded) == tomllib.loads(propose(gallery).to_toml())


def test_markup_in_user_text_shows_as_text(visit, make, tmp_path):
    columns = [make.column(MARKUP, {MARKUP: 5, "b": 45}, "category"), make.column("n", range(47), words={MARKUP: 3})]
    said = {"message": MARKUP, "advice": MARKUP, "group": MARKUP, "related": (MARKUP,), "places": (MARKUP,)}
    shown = {"evidence": {MARKUP: MARKUP}, "examples": (Example(MARKUP, {MARKUP: MARKUP}),)}
    findings = [make.finding(name, MARKUP, **said, **shown) for name in (MARKUP, "n")]
    outcome = make.outcome(columns, findings, name=MARKUP, notes=(MARKUP + "\x1b\u202e",), unit=MARKUP)
    tab = visit(render(outcome, plan=propose(outcome)))
    assert (tab.locator("img").count(), tab.locator("script").count(), tab.evaluate("window.ran")) == (0, 2, None)
    assert tab.title().startswith(MARKUP)
    assert tab.text_content(".source .name") == tab.text_content("#f0 .name") == tab.text_content(".message") == MARKUP
    assert tab.text_content("#caveats li") == MARKUP + "\\x1b\\u202e"
    tab.get_by_label("Filter by column").select_option(MARKUP)
    assert showing(tab, ".finding") == [MARKUP]
    assert amiss.Plan.load(download(tab, tmp_path / "plan.toml")).entries[0].column == MARKUP


def test_it_reads_without_scripts_and_offers_no_dead_control(visit, html):
    tab = visit(html, java_script_enabled=False)
    assert tab.get_by_text("treat 0 as missing").is_visible()
    assert tab.locator("select:visible, input:visible, button:visible").count() == 0
    tab.locator(".column summary").first.click()
    assert tab.get_by_text("IQR fence").first.is_visible()


def test_the_keyboard_reaches_a_finding_and_its_decision(visit, html):
    tab = visit(html)
    tab.locator(".tiles a").nth(1).focus()
    for key in ("Enter", "Tab", "Tab", "ArrowDown", "Tab", "x"):
        tab.keyboard.press(key)
    assert (tab.input_value("#f1 select"), tab.input_value("#f1 input")) == ("flag", "x")


def test_a_phone_needs_no_sideways_scrolling_and_labels_do_not_collide(visit, html):
    tab = visit(html, viewport={"width": 360, "height": 9000})
    tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    collisions = """charts => charts.flatMap(chart => {
        const texts = [...chart.querySelectorAll("text")].map(text => [text.textContent, text.getBoundingClientRect()]);
        const meet = (a, b) => a.left < b.right && b.left < a.right && a.top + 4 < b.bottom && b.top + 4 < a.bottom;
        return texts.flatMap(([a, p], i) => texts.slice(0, i).filter(([, q]) => meet(p, q)).map(([b]) => [a, b]));
    })"""
    assert tab.locator("figure .chart").evaluate_all(collisions) == []


def test_dark_on_screen_and_light_on_paper(visit, html):
    tab = visit(html, color_scheme="dark")
    background = "getComputedStyle(document.body).backgroundColor"
    assert tab.evaluate(background) == "rgb(20, 22, 26)"
    tab.emulate_media(media="print")
    assert tab.evaluate(background) == "rgb(255, 255, 255)"
    assert not tab.locator(".tools").is_visible()


def test_in_a_notebook_styles_stay_inside_and_the_controls_work(visit, gallery, tmp_path):
    cell = render(gallery, plan=propose(gallery), notebook=True)
    tab = visit(f"<!DOCTYPE html><meta charset=utf-8><style>h2 {{ display: none }}</style><h1>Notebook</h1>{cell}")
    assert tab.evaluate("getComputedStyle(document.querySelector('h1')).fontSize") == "32px"
    frame = tab.frame_locator("iframe")
    frame.locator(".tiles a").nth(1).click()
    assert frame.locator("#warnings h2").is_visible()
    assert len(amiss.Plan.load(download(tab, tmp_path / "plan.toml", frame)).entries) == 7


def test_a_thousand_columns_lay_out_only_what_is_on_screen(visit, make):
    rng = np.random.default_rng(0)
    html = render(make.outcome([make.column(f"x{number}", rng.normal(size=40)) for number in range(1000)]))
    assert len(html) < 5_000_000
    tab = visit(html)
    assert tab.locator(".column").count() == 1000
    assert not tab.locator(".column .row").last.evaluate("row => row.checkVisibility({contentVisibilityAuto: true})")

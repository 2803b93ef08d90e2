import numpy as np
import pytest

from amiss.findings import Example
from amiss.plans import propose
from amiss.views.page import render

MARKUP = '</script></title></textarea>"\'><img src=x onerror="window.ran=1"><script>window.ran=1</script><!--{{7*7}}'


def page_of(outcome):
    return render(outcome, propose(outcome))


@pytest.fixture(scope="module")
def html(gallery):
    return page_of(gallery)


def showing(tab, selector):
    return tab.locator(f"{selector}:visible").evaluate_all("all => all.map(each => each.dataset.column)")


def test_the_filters_reach_the_tiles_and_can_be_cleared(visit, html):
    tab = visit(html)
    everything = showing(tab, ".finding")
    tab.get_by_label("Filter by kind").select_option("placeholder")
    assert showing(tab, ".finding") == ["glucose", "ward", "dose", "claim"]
    assert showing(tab, ".column") == ["glucose", "claim", "ward", "dose"]
    assert tab.locator(".tiles li:visible .name").all_inner_texts() == ["glucose", "ward", "dose"]
    tab.get_by_label("Filter by column").select_option("ward")
    assert showing(tab, ".finding") == ["ward"]
    tab.get_by_label("Filter by level").select_option("note")
    assert showing(tab, ".finding") == showing(tab, "[data-findings]") == []
    assert tab.inner_text("#filtered") == "0 of 10 findings"
    tab.get_by_role("button", name="Clear").click()
    assert showing(tab, ".finding") == everything
    tab.get_by_label("Filter by level").select_option("note")
    assert showing(tab, ".finding") == ["age"]


def test_the_first_screen_has_the_warnings_then_the_questions_and_no_note(visit, html):
    tab = visit(html, viewport={"width": 1280, "height": 720})
    tile, question = (tab.locator(each).last.bounding_box() for each in (".tiles li", ".asked li"))
    assert tile["y"] < question["y"] < 720 - question["height"]
    assert not tab.get_by_text("43% are multiples of 5").is_visible()
    tab.locator(".column[data-column=age] > summary").click()
    assert tab.get_by_text("43% are multiples of 5").is_visible()


def test_the_list_of_lines_expands(visit, make):
    finding = make.finding("x", 0, count=25, places=tuple(range(101, 121)))
    tab = visit(page_of(make.outcome([make.column("x", range(99))], [finding])))
    assert tab.inner_text(".more") == "rows 101, 102, 103 and 22 more"
    tab.click(".more summary")
    assert "119, 120 and 5 more; amiss audit --flags lists them all" in tab.inner_text(".more")


def test_markup_in_user_text_shows_as_text(visit, make, download):
    columns = [make.column(MARKUP, {MARKUP: 5, "b": 45}, "category"), make.column("n", range(47), words={MARKUP: 3})]
    said = {"message": MARKUP, "advice": MARKUP, "group": MARKUP, "related": (MARKUP,), "places": (MARKUP,)}
    said |= {"headline": MARKUP}
    shown = {"evidence": {MARKUP: MARKUP}, "examples": (Example(MARKUP, {MARKUP: MARKUP}),)}
    findings = [make.finding(name, MARKUP, **said, **shown) for name in (MARKUP, "n")]
    findings.append(make.finding("n", 3, level="note", question=MARKUP))
    outcome = make.outcome(columns, findings, name=MARKUP, notes=(MARKUP + "\x1b\u202e",), unit=MARKUP)
    tab = visit(page_of(outcome))
    assert (tab.locator("img").count(), tab.locator("script").count(), tab.evaluate("window.ran")) == (0, 2, None)
    assert tab.title().startswith(MARKUP)
    assert {
        tab.text_content(each) for each in (".source .name", ".column .name", "#f0 .headline", ".asked a span")
    } == {MARKUP}
    assert tab.text_content("#caveats p") == MARKUP + "\\x1b\\u202e"
    tab.get_by_label("Filter by column").select_option(MARKUP)
    assert showing(tab, ".finding") == [MARKUP]
    assert download(tab).entries[0].column == MARKUP


def test_it_reads_without_scripts_and_offers_no_dead_control(visit, html):
    tab = visit(html, java_script_enabled=False)
    assert tab.get_by_text("treat 0 as missing").is_visible()
    assert tab.locator("select:visible, textarea:visible, button:visible").count() == 0
    tab.locator(".column summary").first.press("Enter")  # without scripts, Playwright 1.50 cannot aim a click
    assert tab.get_by_text("IQR fence").first.is_visible()


def test_the_keyboard_reaches_a_finding_and_its_decision(visit, html):
    tab = visit(html)
    tab.locator(".tiles a").nth(1).focus()
    for key in ("Enter", "Tab", "Tab", "ArrowDown", "Tab", "x"):
        tab.keyboard.press(key)
    assert (tab.input_value("#f1 select"), tab.input_value("#f1 textarea")) == ("flag", "x")


def test_a_phone_needs_no_sideways_scrolling_and_keeps_the_axis_numbers(visit, html):
    tab = visit(html, viewport={"width": 360, "height": 9000})
    tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    assert all(fences.locator("text:visible").count() >= 2 for fences in tab.locator(".fences").all())


def test_paper_shows_the_counts_the_decisions_and_the_filter(visit, make):
    names = ["a", "b", "c"]
    findings = [make.finding(name, 99, count=7, blankable=True) for name in names]
    findings.append(make.finding("c", 3, kind="extreme"))
    outcome = make.outcome([make.column(name, [*range(50), *[99] * 7]) for name in names], findings)
    reason = "The ward sister says " + "that this is how they were entered, " * 9 + "\nand she should know."
    tab = visit(page_of(outcome), viewport={"width": 700, "height": 3000})
    tab.fill("#f0 textarea", reason)
    tab.get_by_label("Filter by kind").select_option("placeholder")
    tab.emulate_media(media="print")
    assert {"7 rows", "Blank"} <= set(tab.inner_text("#f2 summary").splitlines())
    assert tab.inner_text("#f0 .why") == reason
    assert tab.eval_on_selector("#f0 .why", "why => why.scrollWidth <= why.clientWidth && why.clientHeight > 60")
    assert tab.is_visible("#filtered")
    assert "kind placeholder" in tab.eval_on_selector("#filtered", "it => getComputedStyle(it, '::before').content")
    assert tab.locator("select:visible, textarea:visible, button:visible").count() == 0
    assert tab.pdf().startswith(b"%PDF")


def test_dark_on_screen_and_light_on_paper(visit, html):
    tab = visit(html, color_scheme="dark")
    background = "getComputedStyle(document.body).backgroundColor"
    assert tab.evaluate(background) == "rgb(20, 22, 26)"
    tab.emulate_media(media="print")
    assert tab.evaluate(background) == "rgb(255, 255, 255)"
    assert not tab.locator(".tools").is_visible()


def test_in_a_notebook_styles_stay_inside_and_the_controls_work(visit, gallery, download):
    cell = render(gallery, propose(gallery), notebook=True)
    tab = visit(f"<!DOCTYPE html><meta charset=utf-8><style>h2 {{ display: none }}</style><h1>Notebook</h1>{cell}")
    assert tab.evaluate("getComputedStyle(document.querySelector('h1')).fontSize") == "32px"
    frame = tab.frame_locator("iframe")
    frame.locator(".tiles a").nth(1).click()
    assert frame.locator("#warning h2").is_visible()
    assert len(download(tab, frame).entries) == 9


def test_a_thousand_columns_lay_out_only_what_is_on_screen(visit, make):
    rng = np.random.default_rng(0)
    html = page_of(make.outcome([make.column(f"x{number}", rng.normal(size=40)) for number in range(1000)]))
    assert len(html) < 5_000_000
    tab = visit(html)
    assert tab.locator(".column").count() == 1000
    assert not tab.locator(".column .row").last.evaluate("row => row.checkVisibility({contentVisibilityAuto: true})")

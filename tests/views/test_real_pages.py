"""The page on the labelled tables: a few of them, or all with AMISS_ALL_TABLES=1."""

import os
import re
from collections import Counter

import pytest

import amiss
from amiss.views.page.cards import Card

# For each chart, the labels that are cut, that lie on another, or that lie on a dot, a bar or a line.
FAULTS = """() => [...document.querySelectorAll("figure")].flatMap((figure) => {
    const frame = figure.getBoundingClientRect();
    const texts = [...figure.querySelectorAll("text, .up, .across, figcaption")]
        .map((text) => [text, text.getBoundingClientRect()]).filter(([, box]) => box.width);
    const meet = (a, b) => a.left < b.right && b.left < a.right && a.top + 3 < b.bottom && b.top + 3 < a.bottom;
    const chart = figure.querySelector(".chart").getBoundingClientRect();
    const solids = [...figure.querySelectorAll(".dot, .bar, .stem, .series")].flatMap((path) => {
        const pad = path.matches(".dot") ? parseFloat(getComputedStyle(path).strokeWidth) / 2 - 1 : 0;
        return path.getAttribute("d").split("M").slice(1).flatMap((shape) => {
            const [x, y, ...rest] = shape.match(/-?[\\d.]+/g).map(Number);
            if (path.matches(".series")) return rest.flatMap((at, i) => i % 2 ? [] : [[at, at, rest[i + 1], rest[i + 1]]]);
            return [path.matches(".dot") ? [x, x, y, y] : path.matches(".stem") ? [x, x, y, rest[0]] : [x, rest[1], rest[0], y]];
        }).map(([left, right, top, bottom]) => ({
            left: chart.left + left * chart.width / 1000 - pad, right: chart.left + right * chart.width / 1000 + pad,
            top: chart.top + top - pad, bottom: chart.top + bottom + pad,
        }));
    });
    const cut = (box) => box.left < frame.left - 1 || box.right > frame.right + 1 || box.top < frame.top - 2 || box.bottom > frame.bottom + 2;
    const place = figure.closest("[data-column]").dataset.column;
    return texts.flatMap(([text, box], i) => [
        cut(box) && "is cut",
        texts.slice(0, i).some(([, other]) => meet(box, other)) && "lies on a label",
        solids.some((solid) => meet(box, solid)) && "lies on a mark",
    ].filter(Boolean).map((fault) => `${place}: ${text.textContent} ${fault}`));
})"""  # noqa: E501
UNFOLD = """() => {
    for (const each of document.querySelectorAll("details")) each.open = true;
    for (const each of document.querySelectorAll(".finding, .column")) each.style.contentVisibility = "visible";
}"""


@pytest.fixture(scope="module")
def reports(shared):
    paths = [
        path for folder in ("tables", "more-tables", "series") for path in sorted(shared.glob(f"data/{folder}/*.csv"))
    ]
    every = 1 if os.environ.get("AMISS_ALL_TABLES") == "1" else 40
    return {path: amiss.audit(path) for path in paths[::every]}


def faults(tab, html):
    tab.set_content(html)
    tab.evaluate(UNFOLD)
    found = []
    for width in (350, 1280):
        tab.set_viewport_size({"width": width, "height": 800})
        found += [f"at {width}, {fault}" for fault in tab.evaluate(FAULTS)]
    return found


def test_the_search_for_faults_finds_each_sort(visit):
    chart = """<div data-column=x><figure><svg class=chart height=99 width=300><path class=bar d="M0 60V40H99V60"/>
    <text x=-9 y=20>a label</text><text x=9 y=20>another</text><text x=9 y=55>third</text></svg></figure></div>"""
    found = {fault.split(": ")[1] for fault in faults(visit(""), chart)}
    assert found == {"a label is cut", "another lies on a label", "third lies on a mark"}


def test_no_label_is_cut_or_lies_on_anything(browser, reports):
    with browser.new_context(java_script_enabled=False) as context:
        tab = context.new_page()
        found = {path.stem: faults(tab, report.to_html()) for path, report in reports.items()}
    assert {name: each for name, each in found.items() if each} == {}


def numbers(pattern, text):
    return [int(number.replace(",", "")) for number in re.findall(pattern, text)]


def test_each_card_agrees_with_the_flags(reports):
    wrong = []
    for path, report in reports.items():
        columns, carded = {column.name: column for column in report.columns}, Counter()
        for number, finding in enumerate(report.findings):
            if not (finding.cells and finding.count):
                continue
            card = Card(number, report, columns)
            facts = {name: lines[0] for name, lines in card.facts}
            (count,) = numbers(r"^([\d,]+) row", facts["extent"])
            credited = count - sum(numbers(r"\(([\d,]+) row", facts.get("also flagged as", "")))
            for name in {case.column for case in finding.cells}:
                carded[name, finding.kind, finding.level] += credited
            agree = finding.level == "note" or set(numbers(r"^([\d,]+) (?:value|row|cell)", card.headline)) <= {count}
            if card.picture:
                tight = re.sub(r'<g class="roomy">.*?</g>', "", card.picture.svg)
                labels = re.findall(r'class="callout[^>]*>(.*?)</text>', tight)
                labelled = sum(numbers(r"<tspan>(?: in )?([\d,]+)", " ".join(labels)))
                agree &= labelled <= count and (card.picture.shown == count or f"the {count:,} suspect" in card.caption)
            wrong += [(path.stem, finding.column, card.headline)] * (not agree)
        flagged = Counter(report.flags(path).select("column", "kind", "level").rows())
        wrong += [
            (path.stem, key, carded[key], flagged[key]) for key in {*carded, *flagged} if carded[key] != flagged[key]
        ]
    assert wrong == []


def test_each_warning_is_marked_and_named_in_its_picture_at_any_width(reports):
    for path, report in reports.items():
        columns = {column.name: column for column in report.columns}
        for number, finding in enumerate(report.findings):
            card = Card(number, report, columns)
            if finding.level == "warning" and finding.cells:
                assert card.picture or finding.examples, path
                for hidden in ("tight", "roomy") * bool(card.picture):
                    shown = re.sub(f'<g class="{hidden}">.*?</g>', "", card.picture.svg)
                    assert re.search(r'class="\w+ suspect.*class="callout', shown), (path, finding.column, hidden)

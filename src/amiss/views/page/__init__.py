"""The report as one HTML file that asks nothing of the network and reads without scripts."""

from __future__ import annotations

import base64
import hashlib
import json
import tomllib
from collections import defaultdict
from functools import cache
from html import escape
from math import ceil
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template
from markupsafe import Markup

from amiss import __version__
from amiss.findings import Outcome
from amiss.plans import Pieces, Plan, pieces
from amiss.plans.entries import PROPOSED
from amiss.views import summary
from amiss.views.escaping import plain
from amiss.views.page.cards import card
from amiss.views.page.columns import glance, thumbnail
from amiss.wording import counted, figure, spell

TEMPLATES = Path(__file__).with_name("templates")
# How many warnings the first screen lists.
TILES = 12
ACTIONS = {
    "keep": "Keep as it is",
    "flag": "Keep, and add a flag column",
    "blank": "Blank the cells",
    "cap": "Cap at {to}",
    "replace": "Replace with {to}",
    "rescale": "Multiply by {factor}",
    "drop": "Drop the rows",
}


def render(outcome: Outcome, *, plan: Plan | None = None, notebook: bool = False) -> str:
    """Write the page. With `plan`, the reader can change its decisions and download it.

    For a `notebook` the page is wrapped in a sandboxed frame, so that neither can restyle the other.
    """
    page = _template().render(_content(outcome, None if plan is None else pieces(outcome, plan)))
    if not notebook:
        return page
    title = escape(plain(f"{outcome.name}: {summary.verdict(outcome)}"))
    return (
        f'<iframe title="{title}" sandbox="allow-scripts allow-downloads" style="width:100%;height:720px;border:0" '
        # Without a base, a link within the frame would load the notebook's own address.
        f'srcdoc="{escape(page.replace("<head>", "<head><base href=about:srcdoc>", 1))}"></iframe>'
        f"<p>{title}</p>"  # all that is left where a notebook is not trusted
    )


def _content(outcome: Outcome, cut: Pieces | None) -> dict[str, Any]:
    columns = {column.name: column for column in outcome.columns}
    cards = [card(number, outcome, columns) for number in range(len(outcome.findings))]
    card_of = {id(each.finding): each for each in cards}
    found = defaultdict(list)
    for finding in outcome.findings:
        found[finding.column].append(finding)
    families = summary.families(outcome.warnings)
    leading = [card_of[id(finding)] for family in families for finding in family.shown]
    alike = {id(family.shown[-1]): len(family.folded) for family in families}
    tiles = leading[:TILES] if len(outcome.warnings) > 1 else []
    return {
        "outcome": outcome,
        "verdict": summary.verdict(outcome),
        "extent": summary.extent(outcome),
        "lead": _lead(outcome),
        "tiles": [(each, thumbnail(each.finding, columns), alike.get(id(each.finding))) for each in tiles],
        "abreast": max(ceil(len(tiles) / max(ceil(len(tiles) / 5), 1)), 3),  # rows of even length
        "leading": leading,
        "folded": [card_of[id(finding)] for family in families for finding in family.folded],
        "notes": [each for each in cards if each.finding.level == "note"],
        "glances": [glance(column, found[column.name]) for column in outcome.columns],
        "filters": {
            "column": list(dict.fromkeys([*columns, *found])),
            "kind": sorted({finding.kind for finding in outcome.findings}),
            "level": ["warning", "note"],
        },
        "pieces": {piece.finding: piece for piece in cut.pieces} if cut else {},
        "stock_reasons": PROPOSED.values(),
        "plan": cut and _plan_data(cut),
    }


def _lead(outcome: Outcome) -> str:
    """Say what the verdict means, in a sentence."""
    if troubled := {finding.column for finding in outcome.warnings}:
        columns = f"{counted(len(troubled), 'column')} hold{'s' * (len(troubled) == 1)}"
        return f"{columns} values that may not be what they seem. Nothing has been changed."
    if not outcome.columns:
        return "Lists, records and bytes are not audited, and the table holds nothing else."
    if summary.unjudged(outcome):
        return "No column has enough values for the checks to tell the odd from the ordinary."
    return "What is unusual here is probably real." if outcome.findings else "No check found a suspect value."


def _offer(toml: str) -> str:
    """Name an action from its lines of the plan, so that the menu says just what would be saved."""
    settings = tomllib.loads(toml)
    to = spell(settings["to"]) if "to" in settings else "the last ordinary value"
    offer = ACTIONS[settings["action"]].format(to=to, factor=figure(settings.get("factor", 1)))
    return f"{offer} and add {figure(settings['offset'])}" if settings.get("offset") else offer


def _plan_data(cut: Pieces) -> Markup:
    """The plan's pieces as JSON that cannot close the script element that holds it."""
    entries = [[piece.finding, piece.text, piece.actions, piece.reason] for piece in cut.pieces]
    return Markup(json.dumps({"head": cut.head, "entries": entries, "tail": cut.tail}).replace("<", r"\u003c"))


@cache
def _template() -> Template:
    style, script = (Markup((TEMPLATES / name).read_text("utf-8")) for name in ("page.css", "page.js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: plain(value) if isinstance(value, str) and not isinstance(value, Markup) else value,
    )
    constants = {"style": style, "script": script, "digest": digest, "version": __version__, "offer": _offer}
    return environment.get_template("page.html", globals=constants)

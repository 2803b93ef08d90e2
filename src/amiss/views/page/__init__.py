"""The report as one HTML file that asks nothing of the network and reads without scripts."""

from __future__ import annotations

import base64
import hashlib
import os
from collections import defaultdict
from functools import cache
from html import escape
from importlib.util import cache_from_source
from math import ceil
from pathlib import Path
from typing import Any

import jinja2
from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined, Template
from markupsafe import Markup

from amiss import __version__
from amiss.checks.registry import KINDS
from amiss.findings import Outcome
from amiss.plans import Plan
from amiss.plans.choices import pieces
from amiss.views import summary
from amiss.views.causes import causes
from amiss.views.escaping import plain
from amiss.views.page import decisions
from amiss.views.page.cards import Card
from amiss.views.page.columns import glance
from amiss.wording import counted, listed

TEMPLATES = Path(__file__).with_name("templates")
# How many causes of warnings, and how many questions, the first screen lists.
TILES, ASKED = 10, 6
# In a table with more columns than this, the textbook rules are run only on those that have a finding.
WIDE = 100


def render(outcome: Outcome, plan: Plan, *, notebook: bool = False) -> str:
    """Write the page, on which the reader can change the plan's decisions and download it.

    For a `notebook` the page is wrapped in a sandboxed frame, so that neither can restyle the other.
    """
    page = _template().render(_content(outcome) | _plan(outcome, plan))
    if not notebook:
        return page
    title = escape(plain(f"{outcome.name}: {summary.verdict(outcome)}"))
    return (
        f'<iframe title="{title}" sandbox="allow-scripts allow-downloads allow-modals" '
        'style="width:100%;height:720px;border:0" '
        # Without a base, a link within the frame would load the notebook's own address.
        f'srcdoc="{escape(page.replace("<head>", "<head><base href=about:srcdoc>", 1))}"></iframe>'
        f"<p>{title}</p>"  # all that is left where a notebook is not trusted
    )


def _content(outcome: Outcome) -> dict[str, Any]:
    columns = {column.name: column for column in outcome.columns}
    cards = {id(finding): Card(number, outcome, columns) for number, finding in enumerate(outcome.findings)}
    found, notes = defaultdict(list), defaultdict(list)
    for card in cards.values():
        found[card.finding.column].append(card.finding)
        if card.standing == "note":
            notes[card.finding.column if card.finding.column in columns else None].append(card)
    sections = {
        standing: [
            (kin, [cards[id(finding)] for finding in kin.members])
            for kin in sorted(causes(summary.having(outcome, standing), outcome.rows), key=lambda kin: kin.folded)
        ]
        for standing in ("warning", "question", "decided")
    }
    questions = [card for _, members in sections["question"] for card in members]
    leading = [members for kin, members in sections["warning"] if not kin.folded]
    tiles = leading[:TILES] if len(outcome.warnings) + len(questions) > 1 else []
    wide = len(columns) > WIDE
    standings = {card.standing for card in cards.values()}
    return {
        "outcome": outcome,
        "verdict": summary.verdict(outcome),
        "extent": summary.extent(outcome),
        "lead": _lead(outcome, len(sections["warning"])),
        "tiles": tiles,
        "untiled": len(outcome.warnings) - sum(map(len, tiles)) if tiles else 0,
        "abreast": max(ceil(len(tiles) / max(ceil(len(tiles) / 5), 1)), 2),  # rows of even length
        "asked": questions[:ASKED],
        "unasked": len(questions[ASKED:]),
        "sections": sections,
        "notes": notes,
        "glances": [
            glance(each, found[each.name], rules=not wide or bool(found[each.name])) for each in outcome.columns
        ],
        "wide": wide,
        "coverage": summary.coverage(outcome, len(columns)),
        "caveats": summary.caveats(outcome),
        "filters": {
            "column": list(dict.fromkeys([*columns, *found])),
            "kind": sorted({finding.kind for finding in outcome.findings}),
            "level": [standing for standing in summary.STANDINGS if standing in standings],
        },
    }


def _plan(outcome: Outcome, plan: Plan) -> dict[str, Any]:
    cut = pieces(outcome, plan)
    return {
        "pieces": {piece.finding: piece for piece in cut.pieces},
        "plan": decisions.script_data(outcome, cut),
        "uncounted": decisions.uncounted(cut, plan),
        "command": decisions.command(outcome),
    }


def _lead(outcome: Outcome, causes: int) -> str:
    """Say what the verdict means, in a sentence."""
    if troubled := {finding.column for finding in outcome.warnings}:
        columns = f"{counted(len(troubled), 'column')} hold{'s' * (len(troubled) == 1)}"
        why = f", from {counted(causes, 'cause')}" * (causes < len(outcome.warnings))
        return f"{columns} values that may not be what they seem{why}. Nothing has been changed."
    if not outcome.columns:
        return "Lists, records and bytes are not audited, and the table holds nothing else."
    if summary.unjudged(outcome):
        return "No column has enough values for the checks to tell the odd from the ordinary."
    if summary.having(outcome, "question"):
        return "The table cannot tell whether these values are real. Whoever knows the data can."
    if summary.having(outcome, "decided"):
        return "Your plan has decided every suspect value that was found."
    return "No check found a suspect value." + " The notes are with their columns, below." * bool(outcome.findings)


@cache
def _template() -> Template:
    style, *scripts = ((TEMPLATES / name).read_text("utf-8") for name in ("page.css", "filters.js", "plan.js"))
    script = "".join(scripts)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    # Compiling the template takes as long as all the rest of a usual page, so it is kept with Python's own bytecode.
    bytecode = Path(cache_from_source(__file__)).parent
    pattern = f"page.%s.jinja-{jinja2.__version__}"  # one version of Jinja cannot run another's code
    environment = Environment(
        bytecode_cache=FileSystemBytecodeCache(str(bytecode), pattern) if os.access(bytecode, os.W_OK) else None,
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: plain(value) if isinstance(value, str) and not isinstance(value, Markup) else value,
    )
    constants = {"style": Markup(style), "script": Markup(script), "digest": digest, "version": __version__}
    return environment.get_template("page.html", globals=constants | {"kinds": KINDS, "listed": listed})

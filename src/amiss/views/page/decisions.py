"""The menus in which a reader decides, and what the page's script needs to count and write the plan."""

from __future__ import annotations

import hashlib
import json
import math
import shlex
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from markupsafe import Markup

from amiss.findings import Finding, Outcome
from amiss.immutable import immutable
from amiss.plans import Plan
from amiss.plans.choices import Option, Piece, Pieces
from amiss.plans.entries import Entry
from amiss.plans.write import action_settings, lines, literal, spell_entry, spell_subject
from amiss.views.escaping import plain
from amiss.wording import counted, figure, spell_all

_LABELS = {
    "keep": "Keep",
    "flag": "Keep and flag",
    "blank": "Blank",
    "cap": "Cap at",
    "replace": "Replace with",
    "rescale": "Multiply by",
    "drop": "Drop the rows",
}


@immutable
class Offer:
    """One line of a menu: `label`, then a `value` that the reader may edit, then `after`.

    It is written as `toml`, the value under the key `edits`, and the reason. Each of `further` is a whole entry
    but for its reason. `does` is its effect on the cells.
    """

    label: str
    does: str
    toml: str
    edits: str | None = None
    value: str = ""
    numeric: bool = True
    after: str = ""
    origin: str = ""
    further: tuple[str, ...] = ()


def offer(option: Option) -> Offer:
    entry, settings = option.entry, action_settings(option.entry)
    label = _LABELS[entry.action]
    if option.further:
        further = tuple(spell_subject(each) + lines(action_settings(each)) for each in option.further)
        return Offer("Flag, and replace each with the value expected", "replace", lines(settings), further=further)
    if entry.action == "rescale":
        after = f"and {'add' if entry.offset > 0 else 'subtract'} {figure(abs(entry.offset))}" * bool(entry.offset)
        settings.pop("factor", None)
        return Offer(label, "rescale", lines(settings), "factor", literal(entry.factor), after=after)
    if entry.action not in ("cap", "replace"):
        return Offer(label, entry.action, lines(settings))
    bounds = (bound for case in entry.cells for bound in (case.below, case.above) if bound is not None)
    values = list(dict.fromkeys(bounds)) if entry.to is None else [entry.to]
    value = values[0]
    number = isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)
    if len(values) > 1 or not (number or (isinstance(value, str) and value == plain(value))):
        return Offer(f"{label} {spell_all(values, 2)}", entry.action, lines(settings))
    origin = option.origin or "where the ordinary values end" * (entry.to is None)
    typed = literal(value) if number else str(value)
    return Offer(label, entry.action, lines({"action": entry.action}), "to", typed, number, origin=origin)


def script_data(outcome: Outcome, cut: Pieces) -> Markup:
    """The plan's pieces as JSON that cannot close the script element that holds it."""
    holders = Counter(cohort for finding in outcome.findings for cohort in finding.cohorts)
    names = {cohort: number for number, cohort in enumerate(cohort for cohort in holders if holders[cohort] > 1)}
    table = repr((outcome.name, outcome.rows, sorted([*(c.name for c in outcome.columns), *outcome.unasked])))
    choices, open_pieces = [""] * len(cut.pieces), []
    for piece in cut.pieces:
        choices[piece.slot] = piece.choice
        if piece.finding is not None:
            open_pieces.append(_piece(piece, table) | _cells(outcome.findings[piece.finding], names))
    data = {"texts": cut.texts, "choices": choices, "pieces": open_pieces}
    return Markup(json.dumps(data, separators=(",", ":")).replace("<", r"\u003c"))


def _cells(finding: Finding, names: Mapping[int, int]) -> dict[str, Any]:
    """How many cells a finding has, how many in each cohort that it shares, and the values that it lists."""
    shared = {names[cohort]: count for cohort, count in finding.cohorts.items() if cohort in names}
    values = [value if isinstance(value, str) else literal(value) for value in finding.values]
    return {"count": finding.count, "shared": shared if finding.cohorts else None, "values": values}


def _piece(piece: Piece, table: str) -> dict[str, Any]:
    entry = piece.entry
    # A stored decision belongs to these cells of this table, and lapses once the plan itself says something new.
    identity = (table + spell_entry(replace(entry, evidence=(), question=None))).encode(errors="backslashreplace")
    return {
        "key": f"amiss {hashlib.sha256(identity).hexdigest()[:32]}",
        "finding": piece.finding,
        "slot": piece.slot,
        "column": entry.column,
        "start": {"option": entry.answered.action, "answer": entry.answer, "reason": _own_reason(entry)},
        "protects": entry.protects,
        "canProtect": replace(entry, action="keep", reason="decided", answer=None, silent=False).protects,
        "offers": {name: {k: v for k, v in vars(offer(each)).items() if v} for name, each in piece.options.items()},
        "answers": {said: {"option": made.action, "reason": made.reason} for said, made in piece.answers.items()},
    }


def _own_reason(entry: Entry) -> str:
    """The reason that a person gave, if one did."""
    unanswered = replace(entry, answer=None)
    return entry.reason if unanswered.why == entry.reason and not unanswered.proposed else ""


def uncounted(cut: Pieces, plan: Plan) -> str:
    """Say how much of an earlier plan is about no finding, so that its effect is not known here."""
    others = [piece.entry.answered for piece in cut.pieces if piece.finding is None]
    others += [entry for entry in plan.decisions if entry.declared]
    count = sum(entry.protects or entry.action not in ("keep", "flag") for entry in others)
    return f"These counts leave out {counted(count, 'other decision')} of your plan, kept as written." * bool(count)


def command(outcome: Outcome) -> str:
    """How to apply the downloaded plan: in a shell to a file, and in Python to anything else."""
    path = PurePath(outcome.name.removesuffix(".gz"))
    if not path.suffix:
        return 'cleaned = amiss.Plan.load("plan.toml").apply(table)'
    suffix = path.suffix if path.suffix in (".tsv", ".parquet", ".xlsx") else ".csv"
    source, output = ("./" * name.startswith("-") + name for name in (outcome.name, f"{path.stem}-clean{suffix}"))
    return shlex.join(["amiss", "clean", source, "--plan", "plan.toml", "-o", output])

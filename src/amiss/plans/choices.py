"""The choices that a plan leaves open, as pieces of TOML that a page can put together."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from amiss.cells import Key
from amiss.findings import Column, Finding, Outcome
from amiss.immutable import immutable
from amiss.plans.entries import Action, Answer, Entry
from amiss.plans.plan import Plan
from amiss.plans.proposal import propose_entry
from amiss.plans.write import HEAD, spell_entry, spell_subject, spell_tail
from amiss.tally import Value
from amiss.wording import to_digits

_CHOICE_KEYS = ("action", "to", "factor", "offset", "reason", "answer")
# An entry for each cell would swamp a plan beyond this many.
_MOST_EXPECTED = 50


@immutable
class Option:
    """One thing to do: `entry` with a new action, then any `further` entries. `origin` explains its `to`."""

    entry: Entry
    origin: str = ""
    further: tuple[Entry, ...] = ()


@immutable
class Piece:
    """One entry or rule of a plan. Its choice is written after `Pieces.texts[slot]`.

    `finding` is the position of the finding that it is about. One that is about none has no `options`.
    """

    entry: Entry
    slot: int
    finding: int | None
    options: Mapping[str, Option]

    @property
    def choice(self) -> str:
        """The lines that were cut out."""
        return spell_entry(self.entry).removeprefix(spell_subject(self.entry))

    @property
    def answers(self) -> Mapping[Answer, Entry]:
        """What each answer to its question would make of the entry."""
        unanswered = replace(self.entry, action="keep", reason="")
        return {each: replace(unanswered, answer=each).answered for each in get_args(Answer) if self.entry.question}


@immutable
class Pieces:
    """A plan's TOML with its choices cut out, one between each two `texts`. `pieces` are in the order that they act."""

    texts: Sequence[str]
    pieces: Sequence[Piece]


def pieces(outcome: Outcome, plan: Plan) -> Pieces:
    """Cut up a plan for this outcome, and say what else each of its entries could do."""
    columns = {column.name: column for column in outcome.columns}
    about = defaultdict(list)
    for number, finding in enumerate(outcome.findings):
        if proposal := propose_entry(finding, outcome.target):
            about[proposal.cells].append(number)
    entries = (*plan.entries, *plan.rules)
    texts, slots = (plan._texts and _cut(plan.to_toml())) or _spelled(plan, entries)
    cut = []
    for entry, slot in zip(entries, slots, strict=True):
        options: dict[str, Option] = {}
        free = about[entry.cells]
        position = min(free, key=lambda number: outcome.findings[number].kind != entry.kind, default=None)
        if position is not None:
            free.remove(position)
            finding = outcome.findings[position]
            entry = replace(entry, question=entry.question or finding.question)
            options = _options(entry, finding, columns.get(entry.column))
            # To cap or drop by the target would bias the very thing that is being studied.
            barred = ("cap", "drop") if entry.column == outcome.target and not entry.rule else ()
            options = {name: option for name, option in options.items() if name not in barred}
            options[entry.answered.action] = Option(entry.answered)
        cut.append(Piece(entry, slot, position, options))
    return Pieces(texts, cut)


def _spelled(plan: Plan, entries: Sequence[Entry]) -> tuple[list[str], list[int]]:
    first, *others = [*map(spell_subject, entries), spell_tail(plan)]
    return [HEAD + first, *others], list(range(len(entries)))


def _cut(text: str) -> tuple[list[str], list[int]] | None:
    """Cut the choices out of a plan that someone has written, so that their comments and spelling stay."""
    import tomlkit

    from amiss.plans.merge import editable

    document = editable(text)
    arrays = [document[name] for name in ("entry", "rule") if name in document]
    if not all(isinstance(array, tomlkit.items.AoT) for array in arrays):
        return None
    mark = "choice" + "_" * (1 + max(map(len, re.findall("_+", text)), default=0))  # nowhere in the text
    for number, table in enumerate(table for array in arrays for table in array):
        for key in filter(table.__contains__, _CHOICE_KEYS):
            if remark := table.item(key).trivia.comment:
                table.add(tomlkit.comment(remark.lstrip("# ")))
            del table[key]
        table[mark] = number
    parts = re.split(rf"(?m)^[ \t]*{mark} = (\d+)\n", document.as_string())
    return parts[::2], np.argsort(list(map(int, parts[1::2]))).tolist()


def _options(entry: Entry, finding: Finding, column: Column | None) -> dict[str, Option]:
    """The actions open to an entry, each with what it needs."""
    bare = replace(entry, to=None, factor=1.0, offset=0.0, answer=None, silent=False)

    def doing(action: Action, origin: str = "", **settings: Any) -> dict[str, Option]:
        return {action: Option(replace(bare, action=action, **settings), origin)}

    options = doing("keep") | doing("flag")
    if not (entry.rule and isinstance(entry.rule.claim, Key)):  # a repeated row has no cell to blame
        options |= doing("blank")
    if entry.rule or column is None:
        return options | doing("drop")
    if entry.bounded:
        options |= doing("cap")
    expected = [_like(value, column) for value in finding.expected] if entry.cells == finding.cells else []
    if 1 < len(set(expected)) <= len(expected) <= _MOST_EXPECTED:
        each = zip(entry.cells, expected, strict=True)
        further = (Entry(column=entry.column, cells=(case,), action="replace", to=to) for case, to in each)
        options["expected"] = Option(replace(bare, action="flag"), further=tuple(further))
    if len(set(expected)) == 1:
        options |= doing("replace", "the value expected", to=expected[0])
    elif column.role in ("measure", "count") and len(body := column.body) and column.tally.type == "number":
        options |= doing("replace", "the column's median", to=_like(float(body.ranked(body.n // 2)), column))
    if finding.repair:
        options |= doing("rescale", factor=finding.repair.factor, offset=finding.repair.offset)
    return options | doing("drop")


def _like(value: Value, column: Column) -> Value:
    """Round a computed number as finely as the column's own values are written."""
    if not isinstance(value, float) or column.tally.type != "number":
        return value
    some = column.body.x[:: len(column.body) // 50 + 1]
    with np.errstate(all="ignore"):
        decimals = next((places for places in range(7) if np.array_equal(some.round(places), some)), None)
    return to_digits(value, 7) if decimals is None else round(value, decimals)

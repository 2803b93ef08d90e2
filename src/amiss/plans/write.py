"""Spell a plan as TOML. It is plain string work because it runs inside every HTML report."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, fields
from datetime import date, time
from typing import Any

from amiss.cells import Cells, Condition, Key
from amiss.plans.contents import Contents
from amiss.plans.entries import Entry
from amiss.row_rules import Pairing, Presence, Rule
from amiss.table import Reading

VERSION = 2

HEAD = f"""\
# What to do about the suspect values in a table. Edit it, commit it, and use it with
#   amiss clean FILE --plan THIS -o OUT     to apply the entries and log every change
#   amiss check FILE --plan THIS            to judge a new batch
# Actions: keep, flag, blank, cap, replace, rescale, drop. Give your own reason once you have decided.
version = {VERSION}
"""
_ANSWER = '# Settle it with a line  answer = "yes"  (the values are real) or  answer = "no"\n'
_VALID = """
[valid]
# What a column may hold, such as  age = { min = 0, max = 120 }  or  size = { values = ["S", "M", "L"] }
"""
_READING = """
[reading]
# Later batches are read the same way.
"""
_BASELINE = """
[baseline]
# What `amiss check` expects. Planning again renews each column that does not say `pinned = true`.
"""

# Controls, and the characters that reorder or break a line, could make a plan read as something it is not.
_UNSAFE = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]"
_QUOTED = json.JSONEncoder(ensure_ascii=False).encode
_WIDTH = 110
_BARE = re.compile(r"[A-Za-z0-9_-]+")


def literal(value: Any) -> str:
    """Spell a value, list or table. TOML has no null, so a blank is `nan`.

    >>> literal({"birth year": (1969, None), "city": "Zürich"})
    '{ "birth year" = [1969, nan], city = "Zürich" }'
    """
    match value:
        case None:
            return "nan"
        case bool():
            return str(value).lower()
        case str():
            return _safe(_QUOTED(value))
        case float():
            return repr(float(value)).removesuffix(".0") if math.isfinite(value) else str(value)
        case date() | time():
            return value.isoformat()
        case Mapping():
            return "{ " + ", ".join(assignments(value)) + " }"
        case tuple() | list():
            return "[" + ", ".join(map(literal, value)) + "]"
    return str(value)


def assignments(table: Mapping[str, Any]) -> list[str]:
    """Spell each `key = value` of a table."""
    return [f"{key if _BARE.fullmatch(key) else literal(key)} = {literal(value)}" for key, value in table.items()]


def lines(table: Mapping[str, Any]) -> str:
    """Spell a table with one key to a line."""
    return "".join(f"{line}\n" for line in assignments(table))


def comment(text: str) -> str:
    """Spell a comment, which no text can break out of."""
    text, parts = _safe(text), []
    while len(text) > _WIDTH and (space := text.rfind(" ", 0, _WIDTH)) > 0:  # ten times as quick as textwrap
        parts.append(text[:space])
        text = text[space + 1 :]
    return "# " + "\n#   ".join([*parts, text]) + "\n"


def _safe(text: str) -> str:
    return text if text.isprintable() else re.sub(_UNSAFE, lambda found: f"\\u{ord(found[0]):04x}", text)


def settings(record: Any, *, but: str = "") -> dict[str, Any]:
    """The fields of a record that differ from their defaults."""
    return {
        field.name: value
        for field in fields(record)
        if field.name != but and (value := getattr(record, field.name)) is not None
        if field.default is MISSING or value != field.default
    }


def baseline_settings(plan: Contents) -> dict[str, Any]:
    """What the baseline says of the table as a whole."""
    given = {"rows": plan.rows, "by": list(plan.by) or None, "time": plan.time}
    return {key: value for key, value in given.items() if value is not None}


def spell_subject(entry: Entry) -> str:
    """Spell an entry as far as its action: the evidence, the column and the cells."""
    text = f"\n[[{'rule' if entry.rule else 'entry'}]]\n" + "".join(map(comment, entry.evidence))
    if entry.question:
        text += lines({"question": entry.question}) + _ANSWER
    if entry.rule:
        return text + _spell_rule(entry.rule)
    text += lines({"column": entry.column} | ({"kind": entry.kind} if entry.kind else {}))
    cases = list(map(_case, entry.cells))
    if len(cases) == 1:
        return text + lines(cases[0])
    return text + "cases = [\n" + "".join(f"  {literal(case)},\n" for case in cases) + "]\n"


def _spell_rule(rule: Rule) -> str:
    claim, where = rule.claim, lines(_conditions(rule.where))
    match claim:
        case Pairing(by, pairs):
            values = {level if isinstance(level, str) else literal(level): partner for level, partner in pairs}
            return lines({"column": rule.column, "by": by, "values": values}) + where
        case Presence(present, when):
            return lines({"present": present, "when": {rule.column: when}}) + where
        case Key(columns, blanks):
            table: dict[str, Any] = {"unique": columns} | ({"match_blanks": True} if blanks else {})
        case _:
            table = {"holds": claim.text} | ({"within": claim.within} if claim.within else {})
    return lines(table | ({} if rule.column == claim.columns[0] else {"column": rule.column})) + where


def _case(cells: Cells) -> dict[str, Any]:
    case = settings(cells, but="where")
    del case["column"]
    return case | _conditions(cells.where)


def _conditions(conditions: Sequence[Condition]) -> dict[str, Any]:
    tables: dict[str, dict[str, list[Condition]]] = {}
    for one in conditions:
        on_column = tables.setdefault("unless" if one.negate else "where", {}).setdefault(one.column, [])
        on_column.append(one if one.negate or not on_column else on_column.pop().narrowed(one))
    return {key: {name: _choices(tests) for name, tests in table.items()} for key, table in tables.items()}


def _choices(tests: Sequence[Condition]) -> Any:
    values = [value for test in tests for value in test.values]
    ranges = [
        {key: end for key, end in settings(test).items() if key in ("min", "max")} for test in tests if test.ranged
    ]
    return ranges[0] if len(ranges) == 1 and not values else [*values, *ranges]


def action_settings(entry: Entry) -> dict[str, Any]:
    """An entry's action with whatever that action needs."""
    return {key: value for key, value in settings(entry).items() if key in ("action", "to", "factor", "offset")}


def spell_entry(entry: Entry) -> str:
    choice = ({} if entry.silent else action_settings(entry)) | {"reason": entry.reason}
    return spell_subject(entry) + lines(choice | ({"answer": entry.answer} if entry.answer else {}))


def reading_settings(reading: Reading) -> dict[str, Any]:
    """The settings that are set, apart from the columns' formats."""
    return {key: value for key, value in settings(reading).items() if key not in ("formats", "guessed")}


def spell_tail(plan: Contents) -> str:
    """Spell all that follows the entries."""
    reading, baseline = plan.reading, plan.baseline
    text = _VALID + lines({valid.column: settings(valid, but="column") for valid in plan.valid})
    if plan.quantities:
        told = {name: said if isinstance(said, str) else settings(said) for name, said in plan.quantities.items()}
        text += "\n[quantities]\n" + lines(told)
    if (how := reading_settings(reading)) or plan.layout:
        text += _READING + lines(how)
    if plan.layout:
        text += comment(f"Worked out afresh for each batch unless set here: {', '.join(assignments(plan.layout))}")
    if reading.formats:
        text += "\n[reading.formats]\n" + lines(reading.formats)
    if baseline:
        columns = lines({name: settings(column) for name, column in baseline.items()})
        text += _BASELINE + lines(baseline_settings(plan)) + "\n[baseline.columns]\n" + columns
    return text

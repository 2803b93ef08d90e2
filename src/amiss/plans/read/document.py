"""Read a plan's TOML, naming the place of any mistake in it."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from typing import Any, get_args

from amiss.cells import Key
from amiss.checks.registry import KINDS
from amiss.errors import AmissError, inside
from amiss.files.types.formats import named
from amiss.formulas import Formula
from amiss.plans.entries import Action, Answer, Entry, OwnQuantity, Valid, entry_name
from amiss.plans.read.baseline import read_column, read_table
from amiss.plans.read.cells import read_cases, read_conditions
from amiss.plans.read.settings import choice, ends_of, number_of, one_value, only, optional, typed, values_of
from amiss.plans.write import VERSION
from amiss.row_rules import Pairing, Presence, Rule
from amiss.table import SETTING_TYPES, Reading

_CASE_KEYS = ("values", "below", "above", "between", "day", "month", "where", "unless", "by")
_CHOICE_KEYS = ("action", "reason", "question", "answer")
# Each sort of rule, by the setting that makes it one, with the further settings that it takes.
_RULE_KEYS = {
    "holds": ("within", "column", "where", "unless"),
    "unique": ("match_blanks", "column"),
    "by": ("column", "values", "where", "unless"),
    "present": ("when", "where", "unless"),
}
_ACTION_KEYS = {"cap": ("to",), "replace": ("to",), "rescale": ("factor", "offset")}


def parse(text: str) -> dict[str, Any]:
    """Turn TOML into the arguments of `Plan`."""
    document = _document(text)
    if "version" not in document:
        raise AmissError(f"this is not a plan, which starts with `version = {VERSION}`; `amiss plan` makes one")
    if (version := typed(document, "version", int, 0)) not in range(1, VERSION + 1):
        raise AmissError(f"this release reads plans up to version {VERSION}, not {version}; a later amiss may read it")
    only(document, ("version", "entry", "rule", "valid", "quantities", "reading", "baseline"))
    for name in ("entry", "rule"):
        if not isinstance(document.get(name, []), list):
            raise AmissError(f"each {name} starts with [[{name}]], in double brackets")

    entries, rules, valid, quantities, columns = [], [], [], {}, {}
    for number, table in enumerate(document.get("entry", []), start=1):
        with inside(entry_name(number, isinstance(table, dict) and table.get("column"))):
            entries.append(_entry(table))
    for number, table in enumerate(document.get("rule", []), start=1):
        with inside(f"rule {number}"):
            rules.append(_rule_entry(table))
    for name, table in typed(document, "quantities", dict, {}).items():
        with inside(f"[quantities] {name!r}"):
            quantities[name] = table if isinstance(table, str) else _quantity(table)
    for name, table in typed(document, "valid", dict, {}).items():
        with inside(f"[valid] {name!r}"):
            valid.append(_valid(name, table))
    with inside("[reading]"):
        reading = _reading(document.get("reading", {}))
    with inside("[baseline]"):
        baseline = only(document.get("baseline", {}), ("rows", "by", "time", "columns"))
        table_wide = read_table(baseline)
        for name, table in typed(baseline, "columns", dict, {}).items():
            with inside(f"column {name!r}"):
                columns[name] = read_column(table)
    return {
        "entries": tuple(entries), "rules": tuple(rules), "valid": tuple(valid), "quantities": quantities,
        "reading": reading, "baseline": columns, **table_wide,
    }  # fmt: skip


def _document(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise AmissError("its lists or tables are nested too deeply") from None
    except ValueError as error:
        found = re.search(r"at line (\d+)", str(error))
        before = text.split("\n")[: int(found[1]) if found else None]
        headings = re.findall(r"(?m)^\s*\[(?:\[(entry|rule)\]\])?", "\n".join(before))
        place = f"{headings[-1]} {headings.count(headings[-1])}: " if headings and headings[-1] else ""
        hint = "; text goes in straight quotes" if str(error).startswith("Invalid value") else ""
        raise AmissError(f"{place}not valid TOML: {error}: `{before[-1].strip()[:80]}`{hint}") from None


def _entry(table: Any) -> Entry:
    only(table, ("column", *_CASE_KEYS, "cases", *_CHOICE_KEYS, "to", "factor", "offset", "kind"))
    column, action = typed(table, "column", str, None), _action(table)
    if column is None or action is None:
        raise AmissError(f"it needs {'a `column`' if column is None else 'an `action`'}")
    for key in ("to", "factor", "offset"):
        if key in table and key not in _ACTION_KEYS.get(action, ()):
            raise AmissError(f'`{key}` has no meaning for action = "{action}"')

    own = {key: value for key, value in table.items() if key in _CASE_KEYS}
    if own and "cases" in table:
        raise AmissError(f"`{next(iter(own))}` belongs inside each of the `cases`")
    cases = typed(table, "cases", list, [own])
    entry = Entry(
        column=column,
        cells=tuple(cells for case in cases for cells in read_cases(column, only(case, _CASE_KEYS))),
        action=action,
        **_remarks(table),
        to=optional(table, "to"),
        factor=number_of(table.get("factor", 1.0), "factor"),
        offset=number_of(table.get("offset", 0.0), "offset"),
        kind=choice(table, "kind", tuple(KINDS)),
    )
    if not entry.cells:
        raise AmissError("it names no cells")
    if action == "replace" and entry.to is None:
        raise AmissError('action = "replace" needs the new value, such as `to = 0`')
    if action == "cap" and entry.to is None and not entry.bounded:
        raise AmissError('action = "cap" needs only `below` or `above`, or else a value to cap at, such as `to = 100`')
    if action == "rescale" and (entry.factor == 0 or (entry.factor, entry.offset) == (1, 0)):
        raise AmissError('action = "rescale" needs a `factor` other than 0 and 1, or an `offset`')
    return entry


def _remarks(table: Mapping[str, Any]) -> dict[str, Any]:
    said = {"true": "yes", "false": "no"}.get(text := str(table.get("answer", "")).strip().lower(), text)
    answer = choice({"answer": said}, "answer", get_args(Answer)) if said else None
    return {
        "reason": typed(table, "reason", str, ""),
        "question": typed(table, "question", str, None),
        "answer": answer,
    }


def _rule_entry(table: Any) -> Entry:
    only(table, list(dict.fromkeys([*_RULE_KEYS, *chain(*_RULE_KEYS.values()), *_CHOICE_KEYS])))
    if (sort := next((key for key in table if key in _RULE_KEYS), None)) is None:
        raise AmissError('it needs a claim, such as `holds = "end >= start"` or `unique = ["id"]`')
    for key in table:
        if key not in (sort, *_RULE_KEYS[sort], *_CHOICE_KEYS):
            raise AmissError(f"`{key}` has no meaning beside `{sort}`")
    if (action := _action(table)) in ("cap", "replace", "rescale"):
        raise AmissError(f'action = "{action}" needs a value; a rule can keep, flag, blank or drop')
    rule, remarks = replace(_rule(sort, table), where=read_conditions(table)), _remarks(table)
    silent = action is None and remarks["answer"] is None
    return Entry(column=rule.column, cells=rule.cells, action=action or "keep", rule=rule, silent=silent, **remarks)


def _rule(sort: str, table: Mapping[str, Any]) -> Rule:
    column = typed(table, "column", str, None)
    if sort == "present":
        when = read_conditions({"where": typed(table, "when", dict, {})})
        if len(when) != 1 or when[0].ranged or not when[0].values:
            raise AmissError('`present` needs the values of one other column, such as `when = { status = ["closed"] }`')
        return Rule(when[0].column, Presence(typed(table, sort, str, ""), when[0].values))
    if sort == "by":
        pairs = tuple((level, one_value(to, "values")) for level, to in typed(table, "values", dict, {}).items())
        if column is None or not pairs:
            raise AmissError('`by` needs a `column` and its value for each level, such as `values = { Lyon = "FR" }`')
        return Rule(column, Pairing(typed(table, sort, str, ""), pairs))
    claim: Formula | Key
    if sort == "unique":
        if not all(isinstance(name, str) for name in values_of(table, sort)):
            raise AmissError("`unique` takes the names of columns, in quotes")
        claim = Key(tuple(dict.fromkeys(map(str, values_of(table, sort)))), typed(table, "match_blanks", bool, False))
    elif (within := number_of(table.get("within", 0), "within")) < 0:
        raise AmissError("`within` cannot be negative")
    else:
        claim = Formula.of(typed(table, sort, str, ""), within)
    if column not in (None, *claim.columns):
        raise AmissError(f"`column` names the one of the rule's own columns that is blamed, and {column!r} is none")
    return Rule(claim.columns[0] if column is None else column, claim)


def _quantity(table: Any) -> OwnQuantity:
    only(table, ("name", "min", "max", "zero"))
    if not typed(table, "name", str, ""):
        raise AmissError('a quantity of your own needs a `name`, such as name = "dose in mg"')
    low, high = (
        end if end is None else number_of(end, key) for key, end in zip(("min", "max"), ends_of(table), strict=True)
    )
    return OwnQuantity(name=table["name"], min=low, max=high, zero=typed(table, "zero", bool, None))


def _action(table: Mapping[str, Any]) -> Action | None:
    if table.get("action") in ("drop row", "drop-row", "drop_row"):
        return "drop"
    return choice(table, "action", get_args(Action))


def _valid(name: str, table: Any) -> Valid:
    table = only({"values": table} if isinstance(table, list) else table, ("min", "max", "values", "action", "reason"))
    (low, high), values, action = ends_of(table), values_of(table, "values"), _action(table)
    ranged = (low, high) != (None, None)
    if not (ranged or values):
        raise AmissError("it needs a `min`, a `max` or some `values`")
    if action in ("replace", "rescale") or (action == "cap" and not ranged):
        raise AmissError(f'action = "{action}" needs a value, so write an [[entry]] for it')
    return Valid(column=name, min=low, max=high, values=values, action=action, reason=typed(table, "reason", str, ""))


def _reading(table: Any) -> Reading:
    formats = typed(only(table, (*SETTING_TYPES, "formats")), "formats", dict, {})
    given: dict[str, Any] = {key: typed(table, key, kind, None) for key, kind in SETTING_TYPES.items()}
    for name in formats:
        with inside(f"the format of {name!r}"):
            named(typed(formats, name, str, ""))
    return Reading(**given, formats=formats)

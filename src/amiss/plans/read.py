"""Read a plan's TOML, naming the place of any mistake in it."""

from __future__ import annotations

import math
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, time
from typing import Any, TypeVar, get_args

from amiss.cells import Cells, Condition
from amiss.checks.registry import KINDS
from amiss.errors import AmissError, unknown
from amiss.findings import Role
from amiss.plans.baseline import Baseline
from amiss.plans.entries import Action, Entry, Valid
from amiss.plans.write import VERSION, literal
from amiss.table import Reading
from amiss.tally import Type, Value

T = TypeVar("T")

_CASE_KEYS = ("values", "below", "above", "between", "day", "month", "where", "unless", "by")
_ACTION_KEYS = {"cap": ("to",), "replace": ("to",), "rescale": ("factor", "offset")}
_READING_TYPES = {"sheet": str, "encoding": str, "separator": str, "decimal": str, "header_row": int, "day_first": bool}
_TYPE_NAMES = {str: "text in quotes", int: "a whole number", bool: "true or false", dict: "a table", list: "a list"}


@contextmanager
def inside(place: str) -> Iterator[None]:
    """Name the place in any message that the block raises."""
    try:
        yield
    except AmissError as error:
        raise AmissError(f"{place}: {error}") from None


def entry_name(number: int, column: object) -> str:
    return f"entry {number}" + (f" (column {column!r})" if isinstance(column, str) else "")


def parse(text: str) -> dict[str, Any]:
    """Turn TOML into the arguments of `Plan`."""
    document = _document(text)
    if "version" not in document:
        raise AmissError(f"this is not a plan, which starts with `version = {VERSION}`; `amiss plan` makes one")
    if (version := _typed(document, "version", int, 0)) != VERSION:
        raise AmissError(f"this release reads plans of version {VERSION}, not {version}; a later amiss may read it")
    _only(document, ("version", "entry", "valid", "reading", "baseline"))
    if not isinstance(document.get("entry", []), list):
        raise AmissError("each entry starts with [[entry]], in double brackets")

    entries, valid, columns = [], [], {}
    for number, table in enumerate(document.get("entry", []), start=1):
        with inside(entry_name(number, isinstance(table, dict) and table.get("column"))):
            entries.append(_entry(table))
    for name, table in _typed(document, "valid", dict, {}).items():
        with inside(f"[valid] {name!r}"):
            valid.append(_valid(name, table))
    with inside("[reading]"):
        reading = _reading(document.get("reading", {}))
    with inside("[baseline]"):
        baseline = _only(document.get("baseline", {}), ("rows", "columns"))
        rows = _whole(baseline, "rows", 0, 2**63) or 0
        for name, table in _typed(baseline, "columns", dict, {}).items():
            with inside(f"column {name!r}"):
                columns[name] = _baseline(table)
    return {"entries": tuple(entries), "valid": tuple(valid), "reading": reading, "rows": rows, "baseline": columns}


def _document(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise AmissError("its lists or tables are nested too deeply") from None
    except ValueError as error:
        found = re.search(r"at line (\d+)", str(error))
        before = text.split("\n")[: int(found[1]) if found else None]
        headings = [line.strip() for line in before if line.lstrip().startswith("[")]
        count = sum(heading.startswith("[[entry]]") for heading in headings)
        place = f"entry {count}: " if headings and headings[-1].startswith("[[entry]]") else ""
        hint = "; text goes in straight quotes" if str(error).startswith("Invalid value") else ""
        raise AmissError(f"{place}not valid TOML: {error}: `{before[-1].strip()[:80]}`{hint}") from None


def _entry(table: Any) -> Entry:
    _only(table, ("column", "kind", "action", "reason", "to", "factor", "offset", "cases", *_CASE_KEYS))
    column, action = _typed(table, "column", str, None), _action(table)
    if column is None or action is None:
        raise AmissError(f"it needs {'a `column`' if column is None else 'an `action`'}")
    for key in ("to", "factor", "offset"):
        if key in table and key not in _ACTION_KEYS.get(action, ()):
            raise AmissError(f'`{key}` has no meaning for action = "{action}"')

    own = {key: value for key, value in table.items() if key in _CASE_KEYS}
    if own and "cases" in table:
        raise AmissError(f"`{next(iter(own))}` belongs inside each of the `cases`")
    cases = _typed(table, "cases", list, [own])
    entry = Entry(
        column=column,
        cells=tuple(cells for case in cases for cells in _grouped(column, _only(case, _CASE_KEYS))),
        action=action,
        reason=_typed(table, "reason", str, ""),
        to=_optional(table, "to"),
        factor=_number(table.get("factor", 1.0), "factor"),
        offset=_number(table.get("offset", 0.0), "offset"),
        kind=_choice(table, "kind", tuple(KINDS)),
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


def _action(table: Mapping[str, Any]) -> Action | None:
    if table.get("action") in ("drop row", "drop-row", "drop_row"):
        return "drop"
    return _choice(table, "action", get_args(Action))


def _grouped(column: str, case: Mapping[str, Any]) -> list[Cells]:
    """Spread `by = "ward"` and `above = { north = 1, south = 2 }` into one case for each group."""
    by = _typed(case, "by", str, None)
    tables = {key: case[key] for key in ("values", "below", "above", "between") if isinstance(case.get(key), dict)}
    if (by is None) == bool(tables):
        raise AmissError('`by` and a value for each group go together: by = "ward", above = { north = 90, south = 70 }')
    if by is None:
        return [_cells(column, case)]
    shared = {key: value for key, value in case.items() if key not in tables}
    spread = []
    for group in dict.fromkeys(group for table in tables.values() for group in table):
        cells = _cells(column, shared | {key: table[group] for key, table in tables.items() if group in table})
        spread.append(replace(cells, where=(Condition(by, (group,)), *cells.where)))
    return spread


def _cells(column: str, case: Mapping[str, Any]) -> Cells:
    between = _values(case, "between")
    if between and (len(between) != 2 or _after(*between)):
        raise AmissError("`between` takes the lower end and the upper, such as [1, 9]")
    cells = Cells(
        column,
        values=_values(case, "values"),
        below=_optional(case, "below"),
        above=_optional(case, "above"),
        between=(between[0], between[1]) if between else None,
        day=_whole(case, "day", 1, 31),
        month=_whole(case, "month", 1, 12),
        where=_conditions(case),
    )
    if cells == Cells(column):
        raise AmissError("say which cells it is about, with `values`, `below`, `above`, `between`, `day` or `where`")
    if cells.month and not cells.day:
        raise AmissError("`month` narrows a `day`, which is missing")
    if _after(cells.below, cells.above):
        raise AmissError(
            "`below` and `above` each match on their own, so these match every value; did you mean `between`?"
        )
    return cells


def _conditions(table: Mapping[str, Any]) -> tuple[Condition, ...]:
    """Each column of `where` and `unless` is given a value, a range, or a list of those."""
    conditions = []
    for key in (key for key in table if key in ("where", "unless")):
        for name, given in _typed(table, key, dict, {}).items():
            items = given if isinstance(given, list) else [given]
            values = tuple(None if _is_nan(item) else _value(item, key) for item in items if not isinstance(item, dict))
            with inside(f"`{key}` on {name!r}"):
                first, *more = [_range(item) for item in items if isinstance(item, dict)] or [(None, None)]
                if more and key == "where":
                    raise AmissError("it takes one range; give each range a case of its own, in `cases`")
            conditions.append(Condition(name, values, key == "unless", *first))
            conditions += [Condition(name, (), True, *ends) for ends in more]
    return tuple(conditions)


def _range(table: Any) -> tuple[Value | None, Value | None]:
    low, high = _optional(_only(table, ("min", "max")), "min"), _optional(table, "max")
    if not table:
        raise AmissError("a range needs a `min`, a `max` or both")
    if _after(low, high):
        raise AmissError("`min` is greater than `max`")
    return low, high


def _valid(name: str, table: Any) -> Valid:
    table = _only({"values": table} if isinstance(table, list) else table, ("min", "max", "values", "action", "reason"))
    rule = Valid(
        column=name,
        min=_optional(table, "min"),
        max=_optional(table, "max"),
        values=_values(table, "values"),
        action=_action(table),
        reason=_typed(table, "reason", str, ""),
    )
    if rule.outside == Cells(name):
        raise AmissError("it needs a `min`, a `max` or some `values`")
    if _after(rule.min, rule.max):
        raise AmissError("`min` is greater than `max`")
    if rule.action in ("replace", "rescale") or (rule.action == "cap" and (rule.min, rule.max) == (None, None)):
        raise AmissError(f'action = "{rule.action}" needs a value, so write an [[entry]] for it')
    return rule


def _reading(table: Any) -> Reading:
    formats = _typed(_only(table, (*_READING_TYPES, "formats")), "formats", dict, {})
    given: dict[str, Any] = {key: _typed(table, key, kind, None) for key, kind in _READING_TYPES.items()}
    return Reading(**given, formats={name: _typed(formats, name, str, "") for name in formats})


def _baseline(table: Any) -> Baseline:
    _only(table, tuple(Baseline.__dataclass_fields__))
    if (kind := _choice(table, "type", get_args(Type))) is None:
        raise AmissError("it needs a `type`")
    spread, limits = _values(table, "spread"), _values(table, "limits")
    fits = {"number": _is_number, "date": _is_date, "datetime": _is_date}.get(kind, lambda _: False)
    if spread and (len(spread) != 5 or not all(map(fits, spread)) or any(map(_after, spread, spread[1:]))):
        raise AmissError(f"`spread` takes five ascending values of type {kind}")
    if limits and (kind != "number" or len(limits) != 2 or not all(map(_is_number, limits)) or _after(*limits)):
        raise AmissError("`limits` takes a lower number and an upper, for a column of numbers")
    pairs = _typed(table, "placeholders", list, [])
    if not all(isinstance(pair, list) and len(pair) == 2 for pair in pairs):
        raise AmissError("`placeholders` takes pairs of a value and its rate, such as [[-999, 0.02]]")
    return Baseline(
        type=kind,
        role=_choice(table, "role", get_args(Role)),
        spread=spread,
        limits=tuple(map(float, table["limits"])) if limits else (),
        known=_values(table, "known"),
        categories=_values(table, "categories"),
        commonest=_rate(table["commonest"], "commonest") if "commonest" in table else None,
        zeros=_rate(table["zeros"], "zeros") if "zeros" in table else None,
        missing=_rate(table.get("missing", 0.0), "missing"),
        placeholders=tuple((_value(value, "placeholders"), _rate(rate, "placeholders")) for value, rate in pairs),
        pinned=_typed(table, "pinned", bool, False),
    )


def _only(table: Any, keys: Sequence[str]) -> dict[str, Any]:
    """The table itself, unless it is none or has a key that would otherwise be ignored."""
    if not isinstance(table, dict):
        raise AmissError(f"expected a table such as {{ {keys[0]} = ... }}, not {_shown(table)}")
    for key in table:
        if key not in keys:
            raise unknown("setting", key, keys)
    return table


def _typed(table: Mapping[str, Any], key: str, kind: type, default: object) -> Any:
    if key in table and type(table[key]) is not kind:
        raise AmissError(f"`{key}` takes {_TYPE_NAMES[kind]}, not {_shown(table[key])}")
    return table.get(key, default)


def _choice(table: Mapping[str, Any], key: str, choices: Sequence[T]) -> T | None:
    chosen: T | None = _typed(table, key, str, None)
    if chosen is not None and chosen not in choices:
        raise unknown(key, chosen, map(str, choices))
    return chosen


def _whole(table: Mapping[str, Any], key: str, least: int, most: int) -> int | None:
    number: int | None = _typed(table, key, int, None)
    if number is not None and not least <= number <= most:
        raise AmissError(f"`{key}` runs from {least} to {most}")
    return number


def _value(value: Any, key: str) -> Value:
    if _is_nan(value) or not isinstance(value, bool | int | float | str | date | time):
        raise AmissError(f"`{key}` takes numbers, dates or text in quotes, not {_shown(value)}")
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        raise AmissError(f"`{key}` holds a whole number too large for any column; write it like 1e30")
    return value


def _optional(table: Mapping[str, Any], key: str) -> Value | None:
    return _value(table[key], key) if key in table else None


def _values(table: Mapping[str, Any], key: str) -> tuple[Value, ...]:
    given = table.get(key, [])
    if key in table and given == []:
        raise AmissError(f"`{key}` is empty")
    return tuple(_value(item, key) for item in (given if isinstance(given, list) else [given]))


def _number(value: Any, key: str) -> float:
    if not _is_number(_value(value, key)) or not math.isfinite(value):
        raise AmissError(f"`{key}` takes a number, not {_shown(value)}")
    return float(value)


def _rate(value: Any, key: str) -> float:
    if not 0 <= (rate := _number(value, key)) <= 1:
        raise AmissError(f"a rate in `{key}` runs from 0 to 1, not to {_shown(value)}")
    return rate


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _is_date(value: Any) -> bool:
    return isinstance(value, date)


def _is_nan(value: Any) -> bool:
    return isinstance(value, float) and math.isnan(value)


def _after(first: Any, second: Any) -> bool:
    """Whether two numbers, or two dates, are the wrong way round."""
    if _is_date(first) and _is_date(second):
        return str(first) > str(second) and not str(first).startswith(str(second))
    return _is_number(first) and _is_number(second) and first > second


def _shown(value: Any) -> str:
    return _TYPE_NAMES[type(value)] if isinstance(value, dict | list) else literal(value)[:60]

"""Fit the values that someone typed in a plan to the types of a table's columns."""

from __future__ import annotations

import math
from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from typing import Any

import numpy as np

from amiss.cells import Cells, Condition
from amiss.errors import AmissError, inside, unknown
from amiss.formulas import Formula
from amiss.plans.entries import Entry, names_of
from amiss.tally import Type, Value
from amiss.wording import HOLDS, spell


def bind(entries: Sequence[Entry], types: Mapping[str, Type | None]) -> tuple[Entry, ...]:
    """Give each entry's values their column's type, so that 99999 finds the postcode "99999".

    A column of type None holds nothing that could match. An entry that cannot apply is named in an error.
    """
    named = zip(entries, names_of(entries), strict=True)
    return tuple(
        replace(one, cells=()) if one.rule and one.proposed else bind_entry(one, name, types) for one, name in named
    )


def bind_entry(entry: Entry, name: str, types: Mapping[str, Type | None]) -> Entry:
    """The same for one entry or rule, whose `name` starts any error. A formula with an empty column has no cells."""
    with inside(name):
        if entry.rule:
            known = {column: kind for column in entry.columns if (kind := _type_of(column, types))}
            if isinstance(formula := entry.rule.claim, Formula):
                if not known.keys() >= set(formula.columns):
                    return replace(entry, cells=())
                formula.check(known)
        return _entry(entry, types)


def _entry(entry: Entry, types: Mapping[str, Type | None]) -> Entry:
    # A proposal to keep does nothing, so a table may lack its columns, as rows to be scored lack the target.
    idle = entry.action == "keep" and entry.proposed and not all(name in types for name in entry.columns)
    if idle or (kind := _type_of(entry.column, types)) is None:
        return replace(entry, cells=())
    if entry.action == "rescale" and kind != "number":
        raise AmissError(f"only numbers can be rescaled, and the column holds {HOLDS[kind]}")
    to = None if entry.to is None else _required(entry.to, kind, "to")
    return replace(entry, cells=tuple(bind_cells(case, types) for case in entry.cells), to=to)


def bind_cells(cells: Cells, types: Mapping[str, Type | None]) -> Cells:
    """Give one case's values their columns' types."""
    kind = _type_of(cells.column, types) or "text"
    if kind in ("text", "boolean") and (cells.below, cells.above, cells.between) != (None, None, None):
        raise AmissError(f"a range needs numbers or dates, and the column holds {HOLDS[kind]}")
    if cells.day and kind not in ("date", "datetime"):
        raise AmissError(f"`day` needs dates, and the column holds {HOLDS[kind]}")
    ends = cells.between
    return replace(
        cells,
        values=alike(cells.values, kind),
        below=None if cells.below is None else _required(cells.below, kind, "below"),
        above=None if cells.above is None else _required(cells.above, kind, "above", upper=True),
        between=ends and (_required(ends[0], kind, "between"), _required(ends[1], kind, "between", upper=True)),
        where=tuple(test if test.breaks else _condition(test, _type_of(test.column, types)) for test in cells.where),
    )


def _condition(test: Condition, kind: Type | None) -> Condition:
    values = alike(test.values, kind or "text")
    if kind is None or not test.ranged:
        return Condition(test.column, values, test.negate)
    with inside(f"the condition on {test.column!r}"):
        if kind in ("text", "boolean"):
            raise AmissError(f"a range needs numbers or dates, and the column holds {HOLDS[kind]}")
        low = None if test.min is None else _required(test.min, kind, "min")
        high = None if test.max is None else _required(test.max, kind, "max", upper=True)
    return Condition(test.column, values, test.negate, low, high)


def narrowed(cells: Cells, narrow: Container[str]) -> Cells:
    """List each number as its column holds it, if that is one of the `narrow` ones."""

    def held(name: str, values: tuple[Any, ...]) -> tuple[Any, ...]:
        return as_float32(values) or values if name in narrow else values

    where = tuple(replace(test, values=held(test.column, test.values)) for test in cells.where)
    return replace(cells, values=held(cells.column, cells.values), where=where)


def as_float32(values: Iterable[Any]) -> tuple[Any, ...]:
    """These values as 32-bit floats, less any number that is out of their range.

    >>> as_float32([99999999, 0.1, 1e300])
    (100000000.0, 0.1)
    """
    with np.errstate(over="ignore"):
        pairs = [(old, float(str(np.float32(old))) if isinstance(old, int | float) else old) for old in values]
    return tuple(new for old, new in pairs if new == old or new not in (0, math.inf, -math.inf))


def _type_of(column: str, types: Mapping[str, Type | None]) -> Type | None:
    if column not in types:
        raise unknown("column", column, types)
    return types[column]


def alike(values: Iterable[Any], kind: Type) -> tuple[Any, ...]:
    """Each value in the column's type, or else as a word. Text may be meant as either."""
    alike: list[Any] = []
    for value in values:
        typed = None if value is None else _converted(value, kind)
        if typed is not None:
            alike.append(typed)
        if typed is None or (isinstance(value, str) and kind != "text"):
            alike.append(None if value is None else _converted(value, "text"))
    return tuple(dict.fromkeys(alike))


def _required(value: Value, kind: Type, key: str, *, upper: bool = False) -> Value:
    if isinstance(value, str) and kind == "datetime":
        value = _converted(value, "date") or value if len(value) <= len("2000-01-01") else value
    if upper and kind == "datetime" and type(value) is date:
        return datetime.combine(value, time.max)  # a last day includes its evening
    if kind == "date" and isinstance(value, datetime) and key != "to":  # one batch may have only midnights
        late = not upper and value.time() != time() and value.date() < date.max
        return value.date() + timedelta(days=late)
    if (typed := _converted(value, kind)) is None:
        raise AmissError(f"the column holds {HOLDS[kind]}, so {spell(value)} cannot be its `{key}`")
    return typed


def _converted(value: Value, kind: Type) -> Value | None:
    if isinstance(value, str) and kind != "text":
        with suppress(ValueError, KeyError):
            return _converted(_parsed(value.strip(), kind), kind)
        return None
    match kind, value:
        case "text", float():
            return repr(value).removesuffix(".0")
        case "text", _:
            return str(value)
        case "boolean", int():
            return bool(value) if value in (0, 1) else None
        case "number", int():
            return int(value) if -(2**63) <= value < 2**64 else None
        case "number", float():
            return None if math.isnan(value) else value
        case "date", datetime():
            return value.date() if value.time() == time() else None
        case ("date", date()) | ("time", time()):
            return value
        case "datetime", datetime():
            return value.replace(tzinfo=None)
        case "datetime", date():
            return datetime.combine(value, time())
    return None


def _parsed(text: str, kind: Type) -> Value:
    match kind:
        case "number":
            return int(text) if text.lstrip("+-").isdecimal() else float(text)
        case "boolean":
            return {"true": True, "false": False, "1": True, "0": False}[text.lower()]
        case "time":
            return time.fromisoformat(text).replace(tzinfo=None)
    return datetime.fromisoformat(text)

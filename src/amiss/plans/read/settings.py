"""Take one setting from a table of a plan's TOML, or say what is wrong with it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from datetime import date, time
from typing import Any, TypeVar

from amiss.errors import AmissError, unknown
from amiss.plans.write import literal
from amiss.tally import Value

T = TypeVar("T")

_TYPE_NAMES = {str: "text in quotes", int: "a whole number", bool: "true or false", dict: "a table", list: "a list"}


def only(table: Any, keys: Sequence[str]) -> dict[str, Any]:
    """The table itself, unless it is none or has a key that would otherwise be ignored."""
    if not isinstance(table, dict):
        raise AmissError(f"expected a table such as {{ {keys[0]} = ... }}, not {_shown(table)}")
    for key in table:
        if key not in keys:
            raise unknown("setting", key, keys)
    return table


def typed(table: Mapping[str, Any], key: str, kind: type, default: object) -> Any:
    if key in table and type(table[key]) is not kind:
        raise AmissError(f"`{key}` takes {_TYPE_NAMES[kind]}, not {_shown(table[key])}")
    return table.get(key, default)


def choice(table: Mapping[str, Any], key: str, choices: Sequence[T]) -> T | None:
    chosen: T | None = typed(table, key, str, None)
    if chosen is not None and chosen not in choices:
        raise unknown(key, chosen, map(str, choices))
    return chosen


def whole(table: Mapping[str, Any], key: str, least: int, most: int) -> int | None:
    number: int | None = typed(table, key, int, None)
    if number is not None and not least <= number <= most:
        raise AmissError(f"`{key}` runs from {least} to {most}")
    return number


def one_value(value: Any, key: str) -> Value:
    if is_nan(value) or not isinstance(value, bool | int | float | str | date | time):
        raise AmissError(f"`{key}` takes numbers, dates or text in quotes, not {_shown(value)}")
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        raise AmissError(f"`{key}` holds a whole number too large for any column; write it like 1e30")
    return value


def optional(table: Mapping[str, Any], key: str) -> Value | None:
    return one_value(table[key], key) if key in table else None


def values_of(table: Mapping[str, Any], key: str) -> tuple[Value, ...]:
    given = table.get(key, [])
    if key in table and given == []:
        raise AmissError(f"`{key}` is empty")
    return tuple(one_value(item, key) for item in (given if isinstance(given, list) else [given]))


def number_of(value: Any, key: str) -> float:
    if not is_number(one_value(value, key)) or not math.isfinite(value):
        raise AmissError(f"`{key}` takes a number, not {_shown(value)}")
    return float(value)


def rate_of(value: Any, key: str) -> float:
    if not 0 <= (rate := number_of(value, key)) <= 1:
        raise AmissError(f"a rate in `{key}` runs from 0 to 1, not to {_shown(value)}")
    return rate


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def is_date(value: Any) -> bool:
    return isinstance(value, date)


def is_nan(value: Any) -> bool:
    return isinstance(value, float) and math.isnan(value)


def is_after(first: Any, second: Any) -> bool:
    """Whether two numbers, or two dates, are the wrong way round."""
    if is_date(first) and is_date(second):
        return str(first) > str(second) and not str(first).startswith(str(second))
    return is_number(first) and is_number(second) and first > second


def _shown(value: Any) -> str:
    return _TYPE_NAMES[type(value)] if isinstance(value, dict | list) else literal(value)[:60]


def ends_of(table: Mapping[str, Any]) -> tuple[Value | None, Value | None]:
    """A table's `min` and `max`."""
    low, high = optional(table, "min"), optional(table, "max")
    if is_after(low, high):
        raise AmissError("`min` is greater than `max`")
    return low, high

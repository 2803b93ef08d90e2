"""Read the `[baseline]` section of a plan."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, get_args

from amiss.errors import AmissError
from amiss.findings import Role
from amiss.plans.baseline import Baseline
from amiss.plans.read.settings import (
    choice,
    is_after,
    is_date,
    is_number,
    number_of,
    one_value,
    only,
    rate_of,
    typed,
    values_of,
    whole,
)
from amiss.tally import Type, Value


def read_table(table: Mapping[str, Any]) -> dict[str, Any]:
    by = values_of(table, "by")
    if not all(isinstance(name, str) for name in by):
        raise AmissError("`by` takes the names of columns, in quotes")
    time = False if table.get("time") is False else typed(table, "time", str, None)
    return {"rows": whole(table, "rows", 0, 2**63) or 0, "by": by, "time": time}


def read_column(table: Any) -> Baseline:
    only(table, tuple(Baseline.__dataclass_fields__))
    if (kind := choice(table, "type", get_args(Type))) is None:
        raise AmissError("it needs a `type`")
    limits = values_of(table, "limits")
    if limits and (kind != "number" or len(limits) != 2 or not all(map(is_number, limits)) or is_after(*limits)):
        raise AmissError("`limits` takes a lower number and an upper, for a column of numbers")
    rates: dict[str, Any] = {
        key: rate_of(table[key], key) for key in ("commonest", "zeros", "negatives", "missing") if key in table
    }
    return Baseline(
        type=kind,
        role=choice(table, "role", get_args(Role)),
        spread=_ascending(table, "spread", kind),
        tails=_ascending(table, "tails", kind),
        limits=tuple(map(float, table["limits"])) if limits else (),
        known=values_of(table, "known"),
        categories=values_of(table, "categories"),
        common=_rated(table, "common"),
        placeholders=_rated(table, "placeholders"),
        run=max(number_of(table.get("run", 1), "run"), 1),
        steady=typed(table, "steady", bool, False),
        found=_each(table, "found", lambda own, key: rate_of(own[key], "found")),
        groups=_each(table, "groups", lambda own, key: _ascending(own, key, "number")),
        months=_each(table, "months", lambda own, key: _ascending(own, key, "number")),
        pinned=typed(table, "pinned", bool, False),
        **rates,
    )


def _ascending(table: Mapping[str, Any], key: str, kind: Type) -> tuple[Value, ...]:
    values, fits = values_of(table, key), {"number": is_number, "date": is_date, "datetime": is_date}.get(kind)
    size, spelled = (4, "four") if key == "tails" else (5, "five")
    if values and (
        len(values) != size or not fits or not all(map(fits, values)) or any(map(is_after, values, values[1:]))
    ):
        raise AmissError(f"`{key}` takes {spelled} ascending values of type {kind}")
    return values


def _rated(table: Mapping[str, Any], key: str) -> tuple[tuple[Value, float], ...]:
    pairs = typed(table, key, list, [])
    if not all(isinstance(pair, list) and len(pair) == 2 for pair in pairs):
        raise AmissError(f"`{key}` takes pairs of a value and its rate, such as [[-999, 0.02]]")
    return tuple((one_value(value, key), rate_of(rate, key)) for value, rate in pairs)


def _each(table: Mapping[str, Any], key: str, read: Callable[[Any, str], Any]) -> dict[str, Any] | None:
    own = typed(table, key, dict, {})
    return {name: read(own, name) for name in own} or None

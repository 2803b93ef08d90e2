"""Read the settings that say which cells an entry or a rule is about."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from amiss.cells import Cells, Condition
from amiss.errors import AmissError, inside
from amiss.plans.read.settings import ends_of, is_after, is_nan, one_value, only, optional, typed, values_of, whole
from amiss.tally import Value


def read_cases(column: str, case: Mapping[str, Any]) -> list[Cells]:
    """Spread `by = "ward"` and `above = { north = 1, south = 2 }` into one case for each group."""
    by = typed(case, "by", str, None)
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
    between = values_of(case, "between")
    if between and (len(between) != 2 or is_after(*between)):
        raise AmissError("`between` takes the lower end and the upper, such as [1, 9]")
    cells = Cells(
        column,
        values=values_of(case, "values"),
        below=optional(case, "below"),
        above=optional(case, "above"),
        between=(between[0], between[1]) if between else None,
        day=whole(case, "day", 1, 31),
        month=whole(case, "month", 1, 12),
        where=read_conditions(case),
    )
    if cells == Cells(column):
        raise AmissError("say which cells it is about, with `values`, `below`, `above`, `between`, `day` or `where`")
    if cells.month and not cells.day:
        raise AmissError("`month` narrows a `day`, which is missing")
    if is_after(cells.below, cells.above):
        raise AmissError(
            "`below` and `above` each match on their own, so these match every value; did you mean `between`?"
        )
    return cells


def read_conditions(table: Mapping[str, Any]) -> tuple[Condition, ...]:
    """Each column of `where` and `unless` is given a value, a range, or a list of those."""
    conditions = []
    for key in (key for key in table if key in ("where", "unless")):
        for name, given in typed(table, key, dict, {}).items():
            items = given if isinstance(given, list) else [given]
            values = tuple(
                None if is_nan(item) else one_value(item, key) for item in items if not isinstance(item, dict)
            )
            with inside(f"`{key}` on {name!r}"):
                first, *more = [_range(item) for item in items if isinstance(item, dict)] or [(None, None)]
                if more and key == "where":
                    raise AmissError("it takes one range; give each range a case of its own, in `cases`")
            conditions.append(Condition(name, values, key == "unless", *first))
            conditions += [Condition(name, (), True, *ends) for ends in more]
    return tuple(conditions)


def _range(table: Any) -> tuple[Value | None, Value | None]:
    if not only(table, ("min", "max")):
        raise AmissError("a range needs a `min`, a `max` or both")
    return ends_of(table)

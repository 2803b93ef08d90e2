"""Turn `Cells` into an expression, of Polars or of Narwhals, over plain columns."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime, time
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from amiss.cells import Cells, Condition, Key
from amiss.engines.arithmetic import broken
from amiss.engines.plain import LARGEST_INTEGER, Plain
from amiss.errors import unknown
from amiss.immutable import immutable
from amiss.table import word_column
from amiss.tally import Value

if TYPE_CHECKING:
    import narwhals as nw
    import polars as pl

Expression = TypeVar("Expression", "pl.Expr", "nw.Expr")


@immutable
class Operands(Generic[Expression]):
    """The plain columns of a frame: their types, and how its library refers to a column and to a constant."""

    plains: Mapping[str, Plain]
    column: Callable[[str], Expression]
    literal: Callable[[Any], Expression]

    def plain(self, name: str) -> Plain:
        if name not in self.plains:
            raise unknown("column", name, self.plains)
        return self.plains[name]

    def words(self, name: str) -> Expression | None:
        return self.column(word_column(name)) if word_column(name) in self.plains else None

    def stored(self, name: str, value: Value) -> Value:
        """A value of a column's type, as the frame stores it."""
        return value

    def on_day(self, name: str, day: int, month: int | None) -> Expression:
        """Whether a date is on this day of any month, or of the one given."""
        parts = self.column(name).dt
        return parts.day() == day if month is None else (parts.day() == day) & (parts.month() == month)

    def text(self, name: str, string: Any) -> Expression:
        """A column's cells as text, with words as typed. `string` is the library's type for text."""
        text, words = spelled(self.column(name), self.plain(name), string), self.words(name)
        return text if words is None else words.fill_null(text)


def spelled(column: Expression, plain: Plain, string: Any) -> Expression:
    """Values as text, with no fraction where there is none."""
    text = column.cast(string)
    return text.str.replace_all(r"[.]0+$", "") if plain in ("float", "datetime", "time") else text


def selection(cells: Sequence[Cells], operands: Operands[Expression]) -> Expression:
    """Whether a row holds one of these cells. It is never null."""
    return any_of([_one(merged, operands) for merged in _merged(cells)], operands)


def any_of(tests: Sequence[Expression], operands: Operands[Expression]) -> Expression:
    """Join tests as a balanced tree, since engines refuse a chain of thousands."""
    if len(tests) <= 1:
        return tests[0] if tests else operands.literal(False)
    half = len(tests) // 2
    return any_of(tests[:half], operands) | any_of(tests[half:], operands)


def meets(condition: Condition, operands: Operands[Expression]) -> Expression:
    """Whether a row meets a condition."""
    name, claim = condition.column, condition.breaks
    if claim:
        breaks: Expression = operands.column(claim.mark) if isinstance(claim, Key) else broken(claim, operands)
        return ~breaks if condition.negate else breaks
    tests = _equalities(name, [value for value in condition.values if value is not None], operands)
    if None in condition.values:
        blank, words = operands.column(name).is_null(), operands.words(name)
        tests.append(blank if words is None else blank & words.is_null())
    if condition.ranged and (ends := _ends(condition.min, condition.max, operands.plain(name))):
        tests.append(~operands.column(name).is_null() & _within(name, *ends, True, operands))
    held = any_of(tests, operands) if tests else _never(name, operands)
    return ~held if condition.negate else held


def fitted(value: Value, plain: Plain) -> Value | None:
    """The value as a column of this type would hold it, or None if it cannot.

    >>> fitted(3.0, "integer"), fitted(3.5, "integer"), fitted("?", "float"), fitted(999.0, "text")
    (3, None, None, '999')
    """
    if plain == "text":
        return str(int(value) if isinstance(value, float) and value.is_integer() else value)
    low, high = _rounded(value, plain, math.floor), _rounded(value, plain, math.ceil)
    if low is None or low != high or (plain == "integer" and isinstance(low, float)):
        return None
    return {0: False, 1: True}.get(low) if plain == "boolean" else low


def spans(cells: Cells, plain: Plain) -> list[tuple[Any, Any, bool]]:
    """The ranges of a `Cells` in the column's own type: low, high (None is open), and whether the ends count."""
    found: list[tuple[Any, Any, bool]] = []
    if cells.below is not None and (high := _rounded(cells.below, plain, math.ceil)) is not None:
        found.append((None, high, False))
    if cells.above is not None and (low := _rounded(cells.above, plain, math.floor)) is not None:
        found.append((low, None, False))
    if cells.between is not None and (ends := _ends(*cells.between, plain)):
        found.append((*ends, True))
    return found


def _ends(least: Value | None, most: Value | None, plain: Plain) -> tuple[Any, Any] | None:
    """The included ends of a range in a column's type; None if they cannot be compared with it."""
    low = None if least is None else _rounded(least, plain, math.ceil)
    high = None if most is None else _rounded(most, plain, math.floor)
    return (low, high) if (low is None, high is None) == (least is None, most is None) else None


def _within(name: str, low: Any, high: Any, closed: bool, operands: Operands[Expression]) -> Expression:
    column = operands.column(name)

    def end(value: Value) -> Expression:
        return operands.literal(operands.stored(name, value))

    if low is None:
        return column <= end(high) if closed else column < end(high)
    past_low = column >= end(low) if closed else column > end(low)
    return past_low if high is None else past_low & _within(name, None, high, closed, operands)


def _rounded(value: Value, plain: Plain, direction: Callable[[float], int]) -> Any:
    """The value in a column's type, rounded up or down if need be; None if the two cannot be compared."""
    if isinstance(value, str):
        return value if plain == "text" else None
    if isinstance(value, time):
        return value.replace(tzinfo=None) if plain == "time" else None
    if isinstance(value, date):
        moment = value.replace(tzinfo=None) if isinstance(value, datetime) else datetime.combine(value, time())
        if plain == "date":
            day = moment.toordinal() + direction(0.5 * (moment.time() != time()))
            return date.fromordinal(min(day, date.max.toordinal()))
        return moment if plain == "datetime" else None
    if plain not in ("integer", "float", "boolean") or value != value:
        return None
    # An integer compared with a float is first made a float, which past 2**53 changes it.
    fits = -LARGEST_INTEGER - 1 <= value <= LARGEST_INTEGER
    return direction(value) if plain != "float" and fits else float(value)


def _merged(cells: Sequence[Cells]) -> Iterable[Cells]:
    """Fewer `Cells` that match the same rows: those that differ only in `values`, or in one condition's, are one."""
    if len(cells) < 2:
        return cells
    by_tests: dict[tuple[Cells, bool], list[Value]] = {}
    for one in cells:
        by_tests.setdefault((replace(one, values=()), one.is_open), []).extend(one.values)
    kept, by_rest = [], dict[tuple[Cells, str], list[Value | None]]()
    for (tests, _), values in by_tests.items():
        one = replace(tests, values=tuple(values))
        if one.where and one.where[-1].plain:
            last = one.where[-1]
            by_rest.setdefault((replace(one, where=one.where[:-1]), last.column), []).extend(last.values)
        else:
            kept.append(one)
    return kept + [
        replace(rest, where=(*rest.where, Condition(column, tuple(values))))
        for (rest, column), values in by_rest.items()
    ]


def _one(cells: Cells, operands: Operands[Expression]) -> Expression:
    name, plain = cells.column, operands.plain(cells.column)
    column = operands.column(name)
    tests = [_within(name, *span, operands) for span in spans(cells, plain)]
    if plain in ("date", "datetime") and cells.day is not None:
        tests.append(operands.on_day(name, cells.day, cells.month))
    tests = [~column.is_null() & any_of(tests, operands)] if tests else []
    tests += _equalities(name, cells.values, operands)
    held = any_of(tests, operands) if tests else _never(name, operands)
    if cells.is_open:
        held = meets(Condition(name, (None,), negate=True), operands)
    for condition in cells.where:
        held = held & meets(condition, operands)
    return held


def _equalities(name: str, values: Sequence[Value], operands: Operands[Expression]) -> list[Expression]:
    plain = operands.plain(name)
    own = [operands.stored(name, found) for value in values if (found := fitted(value, plain)) is not None]
    words = [value for value in values if isinstance(value, str)]
    tests = [_among(operands.column(name), own, operands)] if own else []
    if words and (column := operands.words(name)) is not None:
        tests.append(_among(column, words, operands))
    return tests


def _among(column: Expression, values: Sequence[Value], operands: Operands[Expression]) -> Expression:
    return ~column.is_null() & (column == operands.literal(values[0]) if len(values) == 1 else column.is_in(values))


def _never(name: str, operands: Operands[Expression]) -> Expression:
    """False in every row. Unlike a constant, it is as long as the frame."""
    blank = operands.column(name).is_null()
    return blank & ~blank

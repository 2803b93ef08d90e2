"""Turn a `Formula` into an expression, of Polars or of Narwhals, that is true where a row breaks it."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta
from functools import reduce
from importlib import import_module
from typing import Any, Protocol

import polars as pl

from amiss.engines.plain import Plain, tally_type
from amiss.formulas import UNITS, Formula, Named, Operation, Term
from amiss.table import utc_column
from amiss.tally import EPOCH, Value

# What floating point may lose, as a share of the sizes of the terms: 0.1 + 0.2 is 0.3.
_NOISE = 1e-13
_FINITE = 1e300
_DAY = UNITS["day"]
_OPPOSITES = {"==": "ne", "!=": "eq", "<=": "gt", ">=": "lt", "<": "ge", ">": "le"}


class _FormulaOperands(Protocol):
    @property
    def plains(self) -> Mapping[str, Plain]: ...
    @property
    def column(self) -> Callable[[str], Any]: ...
    @property
    def literal(self) -> Callable[[Any], Any]: ...
    def plain(self, name: str) -> Plain: ...
    def stored(self, name: str, value: Value) -> Value: ...


def broken(formula: Formula, operands: _FormulaOperands) -> Any:
    """Whether a row breaks the formula. One with a blank, a word or a division by zero breaks nothing."""
    formula.check({name: tally_type(operands.plain(name)) for name in formula.columns})
    arithmetic = _Arithmetic(formula, operands)
    known = reduce(operator.and_, [~operands.column(name).is_null() for name in formula.columns])
    return known & reduce(operator.or_, map(arithmetic.fails, formula.comparisons)).fill_null(False)


class _Arithmetic:
    """Time is counted in whole days if any column of the formula has only dates, and otherwise in seconds."""

    def __init__(self, formula: Formula, operands: _FormulaOperands) -> None:
        self._within, self._operands = formula.within, operands
        self._library: Any = pl if isinstance(operands.literal(0), pl.Expr) else import_module("narwhals")
        plains = {name: operands.plain(name) for name in formula.columns}
        self._unit = _DAY if "date" in plains.values() else 1
        moments = [name for name, plain in plains.items() if plain in ("date", "datetime")]
        dated = any(map(_holds_date, formula.comparisons))
        # Clocks that go back would put a later moment first. A date in the formula is read off the wall clock.
        self._zoned = not dated and all(utc_column(name) in operands.plains for name in moments)

    def fails(self, comparison: Operation) -> Any:
        sign, sides = comparison.sign, (comparison.left, comparison.right)
        opposite = getattr(operator, _OPPOSITES[sign])
        if all(map(self._is_exact, sides)) and (not self._within or self._is_text(sides[0])):
            return opposite(*map(self._exact, sides))
        (left, left_size), (right, right_size) = map(self._number, sides)
        if not (self._within or any(isinstance(side, Operation | date | time | timedelta) for side in sides)):
            return opposite(left, right)
        size = left_size + right_size
        gap = (left - right).abs() if sign in ("==", "!=") else left - right if sign[0] == "<" else right - left
        margin = size * (-_NOISE if sign in ("<", ">") else _NOISE) + self._within
        return (size < _FINITE) & (gap <= margin if sign == "!=" else gap >= margin if len(sign) == 1 else gap > margin)

    def _is_text(self, term: Term) -> bool:
        return isinstance(term, str) or (isinstance(term, Named) and self._operands.plain(term.column) == "text")

    def _is_exact(self, term: Term) -> bool:
        """Whether it is compared as it stands: as a float, a long identifier would lose digits."""
        whole = isinstance(term, Named) and self._operands.plain(term.column) == "integer"
        return whole or isinstance(term, int) or self._is_text(term)

    def _exact(self, term: Term) -> Any:
        return self._operands.column(term.column) if isinstance(term, Named) else self._operands.literal(term)

    def _number(self, term: Term) -> tuple[Any, Any]:
        """A term's value, and the size to which its rounding error is in proportion."""
        if not isinstance(term, Operation):
            value = self._column(term.column) if isinstance(term, Named) else self._constant(term)
            return value, value.abs()
        (left, left_size), (right, right_size) = self._number(term.left), self._number(term.right)
        if term.sign == "*":
            return left * right, left_size * right_size
        if term.sign == "/":
            right = self._library.when(right != 0).then(right)
            return left / right, left_size / right.abs()
        return left + right if term.sign == "+" else left - right, left_size + right_size

    def _column(self, name: str) -> Any:
        operands, library = self._operands, self._library
        plain = operands.plain(name)
        column = operands.column(utc_column(name) if self._zoned and plain == "datetime" else name)
        if plain == "float":
            return column
        number = column.cast(library.Int32 if plain == "boolean" else library.Int64).cast(library.Float64)
        if plain == "time":  # Polars counts nanoseconds, and the other engines store microseconds
            return number / (1e9 if operands.stored(name, time()) == time() else 1e6) / self._unit
        if plain == "datetime":
            return number / 1e6 if self._unit == 1 else ((number + 10) / (1e6 * _DAY)).floor()  # past any rounding
        return number

    def _constant(self, value: Any) -> Any:
        if isinstance(value, time):
            value = datetime.combine(EPOCH, value) - EPOCH
        elif isinstance(value, date):
            value = (value if isinstance(value, datetime) else datetime.combine(value, time())) - EPOCH
        number = value.total_seconds() / self._unit if isinstance(value, timedelta) else float(value)
        return self._operands.literal(number).cast(self._library.Float64)


def _holds_date(term: Term) -> bool:
    return _holds_date(term.left) or _holds_date(term.right) if isinstance(term, Operation) else isinstance(term, date)

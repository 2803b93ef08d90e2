"""Formulas such as `total == fare + tip`: a few words of arithmetic, which are parsed and never run as code."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import field
from datetime import date, datetime, time, timedelta
from typing import Literal, TypeAlias

from amiss.errors import AmissError, unknown
from amiss.immutable import immutable
from amiss.tally import Type

UNITS = {"week": 604_800, "day": 86_400, "hour": 3_600, "minute": 60, "second": 1}
COMPARISONS = ("==", "!=", "<=", ">=", "<", ">")
# Databases refuse expressions that nest much deeper than this many terms do.
MOST_TOKENS = 200

_NAME = r"[^\W\d]\w*"
_TOKEN = re.compile(
    rf"""(?P<moment>\d{{4}}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?|\d\d:\d\d(?::\d\d)?)
    |(?P<number>(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?:\s*(?P<unit>{"|".join(UNITS)})s?\b)?
    |(?P<name>{_NAME})|`(?P<quoted>(?:[^`]|``)*)`|'(?P<text>(?:[^']|'')*)'|"(?P<double>[^"]*)"
    |[=!<>]=|\S""",
    re.VERBOSE,
)
_HINTS = {
    "=": "equality is written ==",
    ",": "a number takes a decimal point and no commas",
    ">": "inequality is written !=",
    "^": "there are no powers; write x * x",
    "(": "there are no functions",
    "`": "this backtick is not closed",
    "'": "this quote is not closed",
    "or": "a rule is one comparison; `where` limits it to some rows",
} | dict.fromkeys(["and", "&"], "write a rule for each comparison")


@immutable
class Named:
    column: str


@immutable
class Operation:
    sign: str
    left: Term
    right: Term


Term: TypeAlias = Named | Operation | int | float | str | date | time | timedelta
_Sort: TypeAlias = Literal["a number", "a date", "a time of day", "text"]
_SORTS: Mapping[Type, _Sort] = {"date": "a date", "datetime": "a date", "time": "a time of day", "text": "text"}


@immutable
class Formula:
    """A chain of comparisons that holds to `within` a margin. Two are equal if only their spelling differs.

    >>> Formula.of("0 <= `net pay` <= gross - tax").columns
    ('net pay', 'gross', 'tax')
    """

    comparisons: tuple[Operation, ...]
    within: float
    text: str = field(compare=False)

    @classmethod
    def of(cls, text: str, within: float = 0.0) -> Formula:
        formula = cls(_Parser(text).comparisons(), within, text)
        if not formula.columns:
            raise AmissError(f"{text!r} names no column; a name with spaces or signs in it goes in `backticks`")
        return formula

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for one in self.comparisons for name in named_in(one)))

    def check(self, types: Mapping[str, Type]) -> None:
        """Refuse what means nothing for columns of these types."""
        for one in self.comparisons:
            left, right = _sort(one.left, types), _sort(one.right, types)
            if left != right or (left == "text" and one.sign not in ("==", "!=")):
                sides = f"{_said(one.left, left)} and {_said(one.right, right)}"
                hint = "; only text goes in quotes" * (left != right and str in (type(one.left), type(one.right)))
                raise AmissError(f"{sides} cannot be compared by {one.sign}{hint}")
            for lag, limit in (one.left, one.right), (one.right, one.left):
                timed = isinstance(lag, Operation) and lag.sign == "-" and _sort(lag.right, types) != "a number"
                if (
                    timed
                    and type(limit) in (int, float)
                    and limit
                    and {types[name] for name in named_in(lag)} != {"date"}
                ):
                    raise AmissError(f"{limit} needs a unit, such as {limit} minutes or {limit} days")


def named_in(term: Term) -> Iterator[str]:
    if isinstance(term, Named):
        yield term.column
    elif isinstance(term, Operation):
        yield from (*named_in(term.left), *named_in(term.right))


def spell_name(column: str) -> str:
    """A column's name as a formula has it.

    >>> spell_name("tip"), spell_name("tip %")
    ('tip', '`tip %`')
    """
    bare = re.fullmatch(_NAME, column) and column not in ("true", "false")
    return column if bare else "`" + column.replace("`", "``") + "`"


def _sort(term: Term, types: Mapping[str, Type]) -> _Sort:
    match term:
        case Named(column):
            if column not in types:
                raise unknown("column", column, types)
            return _SORTS.get(types[column], "a number")
        case Operation(sign, first, second):
            left, right = _sort(first, types), _sort(second, types)
            if left == right and (left == "a number" or (sign == "-" and left != "text")):
                return "a number"
            if "text" not in (left, right) and (sign, "a number") in (("+", left), ("+", right), ("-", right)):
                return left if right == "a number" else right
            raise AmissError(f"{sign} cannot join {_said(first, left)} and {_said(second, right)}")
        case str():
            return "text"
    return "a date" if isinstance(term, date) else "a time of day" if isinstance(term, time) else "a number"


def _said(term: Term, sort: _Sort) -> str:
    return f"{term.column!r} ({sort})" if isinstance(term, Named) else sort


class _Parser:
    """Recursive descent, with the usual precedence."""

    def __init__(self, text: str) -> None:
        self._text, self._tokens = text, list(_TOKEN.finditer(text))[::-1]
        if len(self._tokens) > MOST_TOKENS:
            raise AmissError(f"a formula may have up to {MOST_TOKENS} names, numbers and signs")

    def comparisons(self) -> tuple[Operation, ...]:
        found, left = [], self._sum()
        while sign := self._take(*COMPARISONS):
            found.append(Operation(sign, left, left := self._sum()))
        if self._tokens or not found:
            raise self._mistake("a sign or the end" if found else "a comparison such as == or <=")
        return tuple(found)

    def _sum(self) -> Term:
        term = self._product()
        while sign := self._take("+", "-"):
            term = Operation(sign, term, self._product())
        return term

    def _product(self) -> Term:
        term = self._atom()
        while sign := self._take("*", "/"):
            term = Operation(sign, term, self._atom())
        return term

    def _atom(self) -> Term:
        if sign := self._take("+", "-"):
            term = self._atom()
            if isinstance(term, int | float):
                return -term if sign == "-" else term
            return Operation(sign, 0, term)
        if self._take("("):
            term = self._sum()
            if not self._take(")"):
                raise self._mistake("a closing bracket")
            return term
        with suppress(IndexError, ValueError, OverflowError):
            term = _leaf(self._tokens[-1])
            self._tokens.pop()
            return term
        raise self._mistake("a name, a number or a date")

    def _take(self, *signs: str) -> str | None:
        return self._tokens.pop()[0] if self._tokens and self._tokens[-1][0] in signs else None

    def _mistake(self, wanted: str) -> AmissError:
        if not self._tokens:
            return AmissError(f"expected {wanted} at the end of {self._text!r}")
        token = self._tokens[-1]
        odd_name = token["name"] or token["number"] or token[0][0] in ".%$#["
        hint = _HINTS.get(token[0], "a name with spaces or signs in it goes in `backticks`" if odd_name else "")
        place = f"at character {token.start() + 1} of {self._text!r}"
        return AmissError(f"expected {wanted}, not {token[0]!r}, {place}" + (f"; {hint}" if hint else ""))


def _leaf(token: re.Match[str]) -> Term:
    if spelled := token["moment"]:
        if spelled[2] == ":":
            return time.fromisoformat(spelled)
        return datetime.fromisoformat(spelled) if ":" in spelled else date.fromisoformat(spelled)
    if (spelled := token["number"]) and math.isfinite(number := float(spelled)):
        if token["unit"]:
            return timedelta(seconds=number * UNITS[token["unit"]])
        return int(spelled) if spelled.isdecimal() and number < 2**63 else number
    if spelled := token["name"]:
        return {"true": 1, "false": 0}.get(spelled, Named(spelled))
    if token["quoted"] is not None:
        return Named(token["quoted"].replace("``", "`"))
    if token["text"] is not None or token["double"] is not None:
        return token["double"] or (token["text"] or "").replace("''", "'")
    raise ValueError

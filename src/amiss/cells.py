"""Cells described by value, so that any engine can find them in any batch."""

from __future__ import annotations

from dataclasses import dataclass

from amiss.tally import Value


@dataclass(frozen=True)
class Condition:
    """Another column of the row holds one of `values` (None is missing), or none of them if `negate`."""

    column: str
    values: tuple[Value | None, ...]
    negate: bool = False


@dataclass(frozen=True)
class Cells:
    """Cells of one column, described so that any engine can find them in any batch.

    A cell matches when it meets any of the tests that are set, and its row meets all of `where`.
    In a column of numbers or dates, a string among `values` is a word such as "?". `below` and
    `above` are strict, `between` includes both ends, and `day` is a day of the month, narrowed by `month`.
    """

    column: str
    values: tuple[Value, ...] = ()
    below: Value | None = None
    above: Value | None = None
    between: tuple[Value, Value] | None = None
    day: int | None = None
    month: int | None = None
    where: tuple[Condition, ...] = ()

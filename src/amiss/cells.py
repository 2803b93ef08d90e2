"""Cells described by value, so that any engine can find them in any batch."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from amiss.formulas import Formula
from amiss.immutable import immutable
from amiss.tally import Value
from amiss.wording import listed


@immutable
class Key:
    """Columns whose cells, taken together, no two rows share. With `blanks`, a blank counts as equal to another."""

    columns: tuple[str, ...]
    blanks: bool = False

    @property
    def text(self) -> str:
        return f"no two rows have the same {listed(self.columns)}"

    @property
    def mark(self) -> str:
        """The name of the hidden column that tells which rows repeat an earlier one."""
        return f"\x1frepeats of {self!r}\x1f"


@immutable
class Condition:
    """A column of the row holds one of `values` (None is missing), or lies from `min` to `max`, ends included.

    With `negate` it does neither. A blank lies in no range.
    With `breaks`, the row breaks that formula or repeats that key of an earlier row; `column` is then only a label.
    """

    column: str
    values: tuple[Value | None, ...] = ()
    negate: bool = False
    min: Value | None = None
    max: Value | None = None
    breaks: Formula | Key | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that it reads."""
        return self.breaks.columns if self.breaks else (self.column,)

    @property
    def plain(self) -> bool:
        """Whether it only asks for one of `values`."""
        return not (self.negate or self.ranged or self.breaks)

    @property
    def ranged(self) -> bool:
        return self.min is not None or self.max is not None

    def lists(self, value: Any) -> bool:
        """Whether a value is among `values` or in the range."""
        with suppress(TypeError):  # a word or a blank lies in no range
            if self.ranged and (self.min is None or value >= self.min) and (self.max is None or value <= self.max):
                return True
        return value in self.values

    def narrowed(self, other: Condition) -> Condition:
        """What meets both this and another condition on its column, neither of them negated."""
        values = dict.fromkeys(
            value for value in self.values + other.values if self.lists(value) and other.lists(value)
        )
        both: list[Any] = [self, other] if self.ranged and other.ranged else []
        low = max((one.min for one in both if one.min is not None), default=None)
        high = min((one.max for one in both if one.max is not None), default=None)
        overlap = low is None or high is None or low <= high
        return Condition(self.column, tuple(values), False, *((low, high) if overlap else ()))


@immutable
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

    @property
    def columns(self) -> tuple[str, ...]:
        """Its own column, and those that its conditions read."""
        return (self.column, *(name for condition in self.where for name in condition.columns))

    @property
    def is_open(self) -> bool:
        """Whether no test is set, so that every cell that is not blank matches if its row meets `where`."""
        return not self.values and all(test is None for test in (self.below, self.above, self.between, self.day))

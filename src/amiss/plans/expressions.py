"""A plan's entries as expressions, which the table's own engine runs."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal

import narwhals as nw
import polars as pl
from narwhals.dtypes import DType

from amiss.cells import Cells
from amiss.engines.any_frame import HIDDEN, Frame, Typed, first_of
from amiss.engines.plain import tally_type
from amiss.errors import AmissError
from amiss.plans.contents import Contents
from amiss.plans.entries import Entry
from amiss.plans.typed_values import bind
from amiss.table import word_column
from amiss.tally import Type, Value

_DROPPED = f"{HIDDEN}dropped"
_QUOTE = "\ufdd0\ufdef"  # Unicode sets these aside for a program's own use
# What JSON must escape in a string: the backslash first, then the usual marks, then the rare ones.
_JSON_ESCAPES = [(mark, json.dumps(mark)[1:-1]) for mark in dict.fromkeys([*'\\"\n\r\t', *map(chr, range(1, 32))])]
_USUAL_ESCAPES = 5


@dataclass(frozen=True)
class _Step:
    """Cells that all get the same treatment. A cap makes one step for each of its bounds."""

    entry: Entry
    cells: Sequence[Cells]
    to: Value | None


class BoundPlan:
    """What a plan does to one table. Every expression is to be evaluated on `frame`.

    Attributes
    ----------
    touched
        The columns that an entry may change, in the table's order.
    flags
        The columns to add, by name.
    dropped
        Whether a row goes.
    """

    def __init__(self, plan: Contents, typed: Typed) -> None:
        self.typed = typed
        entries = [entry for entry in bind(plan.decisions, _types(plan, typed)) if entry.cells]
        self._protected: dict[str, list[Cells]] = defaultdict(list)
        self._steps: dict[str, list[_Step]] = defaultdict(list)
        flagged: dict[str, list[Cells]] = defaultdict(list)
        self._drops = [_Step(entry, entry.cells, None) for entry in entries if entry.action == "drop"]
        for entry in entries:
            if entry.protects:
                self._protected[entry.column] += entry.cells
            elif entry.action not in ("keep", "flag", "drop"):
                self._steps[entry.column] += (_fitting(step, typed.schema[entry.column]) for step in _steps(entry))
            elif entry.action == "flag":
                flagged[entry.column] += entry.cells
        self.touched = [name for name in typed.columns if name in self._steps]

        self.flags: dict[str, nw.Expr] = {}
        taken = {name.casefold() for name in typed.columns}
        for column in dict.fromkeys(entry.column for entry in plan.decisions if entry.action == "flag"):
            name = f"{column}_flag"
            while name.casefold() in taken:
                name += "_"
            taken.add(name.casefold())
            self.flags[name] = self._hits(column, flagged[column])

        # Each cell's step is settled first, on the input as it came, so no entry sees another's work.
        chosen = {self._choice(name): self._first(self._steps[name]) for name in self.touched}
        self.frame: Frame = typed.staged(typed.frame.with_columns(**chosen, **{_DROPPED: self._first(self._drops)}))
        self.dropped = ~nw.col(_DROPPED).is_null()

    def _choice(self, name: str) -> str:
        return f"{HIDDEN}step_{self.typed.alias(name)}"

    def _hits(self, column: str, cells: Sequence[Cells]) -> nw.Expr:
        hits = self.typed.matches(cells)
        return hits & ~self.typed.matches(self._protected[column]) if self._protected.get(column) else hits

    def _first(self, steps: Sequence[_Step]) -> nw.Expr:
        """The position of the first of these steps that claims a row, or null."""
        claims = []
        for number, step in enumerate(steps):
            hits = self._hits(step.entry.column, step.cells)
            if step.entry.action == "rescale":  # a word cannot be rescaled
                hits = hits & ~self.typed.col(step.entry.column).is_null()
            claims.append(nw.when(hits).then(nw.lit(number, nw.Int32)))
        return first_of(claims) if claims else nw.lit(None, nw.Int32)

    def value(self, name: str) -> nw.Expr:
        """A touched column after treatment. Its type widens only where the new values need that."""
        typed, steps, chosen = self.typed, self._steps[name], nw.col(self._choice(name))
        dtype = _roomy(typed.schema[name], steps)
        old = _cast(typed.col(name), typed.schema[name], dtype)
        values = [nw.when(chosen.is_null()).then(old)]
        for number, step in enumerate(steps):
            if step.entry.action == "rescale":
                new = _rescaled(_cast(old, dtype, nw.Float64()), step.entry).cast(dtype)
                values.append(nw.when(chosen == number).then(new))
            elif step.to is not None:
                values.append(nw.when(chosen == number).then(typed.spell(step.to, dtype)))
        return first_of(values)

    def words(self, name: str) -> nw.Expr | None:
        """The words that a column still holds after treatment, if it has a column of words."""
        if word_column(name) not in self.typed.schema:
            return None
        words = self.typed.col(word_column(name))
        return nw.when(nw.col(self._choice(name)).is_null()).then(words) if name in self._steps else words

    def changed(self, name: str) -> nw.Expr:
        """Whether a cell of a touched column differs from what it was."""
        was = self.typed.schema[name]
        same = self.value(name) == _cast(self.typed.col(name), was, _roomy(was, self._steps[name]))
        return ~nw.col(self._choice(name)).is_null() & ~same.fill_null(False)

    def new_text(self, name: str) -> nw.Expr:
        text = self.value(name).cast(nw.String)
        return text if self.typed.operands.plain(name) == "text" else text.str.replace_all(r"\.0+$", "")

    def text(self, name: str, old: nw.Expr) -> nw.Expr:
        """A column after treatment as text, in which each cell that is left alone is that of `old`."""
        return nw.when(self.changed(name)).then(self.new_text(name)).otherwise(old) if name in self._steps else old

    def log(self, old: Callable[[str], nw.Expr]) -> Frame:
        """One line for each changed cell and each dropped row. `old` gives a column's cells as text."""
        cells = {
            name: {
                "reason": nw.when(self.changed(name) & ~self.dropped).then(
                    _reasons(self._choice(name), [step.entry.why for step in self._steps[name]])
                ),
                "old": old(name),
                "new": self.new_text(name),
            }
            for name in self.touched
        }
        parts = [self.typed.long(self.frame, cells).select("row", "column", "old", "new", "reason")] if cells else []
        if self._drops or not parts:
            nothing = nw.lit(None, nw.String)
            whys = [f"row dropped for its {step.entry.column}: {step.entry.why}" for step in self._drops]
            names = [name for name in self.typed.columns if name in self.typed.operands.plains]
            row = _as_json({name: old(name) for name in names}, self.frame) if whys else nothing
            parts.append(
                self.frame.filter(self.dropped).select(
                    row=self.typed.row, column=nothing, old=row, new=nothing, reason=_reasons(_DROPPED, whys)
                )
            )
        return self.typed.stack(parts)


def _types(plan: Contents, typed: Typed) -> dict[str, Type | None]:
    plains = typed.operands.plains
    types: dict[str, Type | None] = {name: tally_type(plains[name]) for name in typed.columns if name in plains}
    # A column with nothing in it has whatever type its library gives to nothing.
    unexpected = [
        name
        for name in dict.fromkeys(name for entry in plan.decisions for name in entry.columns)
        if name in types and types[name] != (plan.baseline[name].type if name in plan.baseline else types[name])
    ]
    if unexpected:
        filled = any_in(typed, typed.frame, {name: typed.matches([Cells(name)]) for name in unexpected})
        types |= {name: None for name in unexpected if name not in filled}
    return types


def any_in(typed: Typed, frame: Frame, tests: dict[str, nw.Expr]) -> set[str]:
    """The names of the tests that some row meets. One scan answers them all."""
    if not tests:
        return set()
    counts = frame.select(**{f"n{at}": nw.when(test).then(nw.lit(1)).count() for at, test in enumerate(tests.values())})
    return {name for name, count in zip(tests, typed.fetch(counts).row(0), strict=True) if count}


def _steps(entry: Entry) -> Iterator[_Step]:
    if entry.action != "cap" or entry.to is not None:
        yield _Step(entry, entry.cells, entry.to)
        return
    for case in entry.cells:
        if case.below is not None:
            yield _Step(entry, [replace(case, above=None)], case.below)
        if case.above is not None:
            yield _Step(entry, [replace(case, below=None)], case.above)


def _fitting(step: _Step, dtype: DType) -> _Step:
    """The step, unless its column cannot do what it asks."""
    name = step.entry.column
    if step.entry.action == "rescale" and isinstance(dtype, nw.Duration):
        raise AmissError(f"column {name!r} holds durations, which cannot be rescaled")
    if isinstance(step.to, datetime) and isinstance(dtype, nw.Datetime):
        zoned = pl.Series([step.to]).dt.replace_time_zone(dtype.time_zone, ambiguous="null", non_existent="null")
        if zoned.has_nulls():
            raise AmissError(f"column {name!r} cannot hold {step.to}, which {dtype.time_zone}'s clocks skip or repeat")
        if dtype.time_unit == "ns" and not 1677 < step.to.year < 2262:
            raise AmissError(f"column {name!r} cannot hold {step.to}: it counts nanoseconds, from 1678 to 2261")
    return step


def _roomy(dtype: DType, steps: Sequence[_Step]) -> DType:
    """A type that holds both the old values and the new. It depends on the plan alone, so batches agree."""
    new = [step.to for step in steps if step.to is not None]
    if isinstance(dtype, nw.Categorical | nw.Enum):
        return dtype if all(to in getattr(dtype, "categories", ()) for to in new) else nw.String()
    if not (dtype.is_integer() or dtype.is_decimal() or dtype == nw.Unknown):
        return dtype
    if dtype == nw.Unknown or any(step.entry.action == "rescale" for step in steps):
        return nw.Float64()
    if _holds(dtype, new):
        return dtype
    return nw.Int64() if dtype.is_integer() and _holds(nw.Int64(), new) else nw.Float64()


def _holds(dtype: DType, numbers: Sequence[Value]) -> bool:
    if isinstance(dtype, nw.Decimal):
        scale, low, high = dtype.scale, 1 - 10**dtype.precision, 10**dtype.precision - 1
    else:
        bits = int("".join(filter(str.isdigit, type(dtype).__name__))) - dtype.is_signed_integer()
        scale, low, high = 0, -(2**bits) * dtype.is_signed_integer(), 2**bits - 1
    units = [Decimal(str(number)).scaleb(scale) for number in numbers]
    return all(low <= unit <= high and unit == unit.to_integral_value() for unit in units)


def _cast(column: nw.Expr, was: DType, dtype: DType) -> nw.Expr:
    return column if was == dtype else column.cast(dtype)


def _rescaled(old: nw.Expr, entry: Entry) -> nw.Expr:
    """Convert, and round to 12 to 14 digits, so that 773 * 0.1 is 77.3 and not 77.30000000000001."""
    new = old * entry.factor + entry.offset
    sizes = [(new.abs() >= 10.0**power) & (new.abs() < 10.0 ** (power + 3)) for power in range(-6, 9, 3)]
    return nw.coalesce(*(nw.when(size).then(new.round(17 - 3 * at)) for at, size in enumerate(sizes)), new)


def _reasons(choice: str, reasons: Sequence[str]) -> nw.Expr:
    cases = [nw.when(nw.col(choice) == number).then(nw.lit(reason)) for number, reason in enumerate(reasons)]
    return first_of(cases) if cases else nw.lit(None, nw.String)


def _as_json(cells: dict[str, nw.Expr], frame: Frame) -> nw.Expr:
    """A row as a JSON object. Its own quotes are put in last, so that one round of escaping serves every cell."""
    pairs = [
        nw.concat_str(nw.lit(f"{_QUOTE}{name}{_QUOTE}: {_QUOTE}"), text, nw.lit(_QUOTE)).fill_null(
            f"{_QUOTE}{name}{_QUOTE}: null"
        )
        for name, text in cells.items()
    ]
    row = nw.concat_str(nw.lit("{"), nw.concat_str(pairs, separator=", "), nw.lit("}"))
    escapes = _JSON_ESCAPES[: None if frame.implementation.is_polars() else _USUAL_ESCAPES]  # SQL nests less deeply
    for mark, escape in [*escapes, (_QUOTE, '"')]:
        row = row.str.replace_all(mark, escape, literal=True)
    return row

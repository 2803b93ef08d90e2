"""An entry as steps that each write one value, and the type that a column needs to take them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from decimal import Decimal

import narwhals as nw
import polars as pl
from narwhals.dtypes import DType

from amiss.cells import Cells
from amiss.errors import AmissError
from amiss.immutable import immutable
from amiss.plans.entries import Entry
from amiss.tally import Value


@immutable
class Step:
    """Cells that all get the same treatment, from the entry of this number. A cap makes a step for each bound."""

    number: int
    entry: Entry
    cells: Sequence[Cells]
    to: Value | None


def steps_of(number: int, entry: Entry) -> Iterator[Step]:
    if entry.action != "cap" or entry.to is not None:
        yield Step(number, entry, entry.cells, entry.to)
        return
    for case in entry.cells:
        if case.below is not None:
            yield Step(number, entry, [replace(case, above=None)], case.below)
        if case.above is not None:
            yield Step(number, entry, [replace(case, below=None)], case.above)


def fitting(step: Step, dtype: DType) -> Step:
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


def roomy(dtype: DType, steps: Sequence[Step]) -> DType:
    """A type that holds both the old values and the new. It depends on the plan alone, so batches agree."""
    new = [step.to for step in steps if step.to is not None]
    if isinstance(dtype, nw.Enum):
        return dtype if all(to in dtype.categories for to in new) else nw.String()
    if not (dtype.is_integer() or dtype.is_decimal() or dtype == nw.Unknown):
        return dtype
    if dtype == nw.Unknown or any(step.entry.action == "rescale" for step in steps):
        return nw.Float64()
    if can_hold(dtype, new):
        return dtype
    return nw.Int64() if dtype.is_integer() and can_hold(nw.Int64(), new) else nw.Float64()


def can_hold(dtype: DType, numbers: Sequence[Value]) -> bool:
    if isinstance(dtype, nw.Decimal):
        scale, low, high = dtype.scale, 1 - 10**dtype.precision, 10**dtype.precision - 1
    else:
        bits = int("".join(filter(str.isdigit, type(dtype).__name__))) - dtype.is_signed_integer()
        scale, low, high = 0, -(2**bits) * dtype.is_signed_integer(), 2**bits - 1
    units = [Decimal(str(number)).scaleb(scale) for number in numbers]
    return all(low <= unit <= high and unit == unit.to_integral_value() for unit in units)

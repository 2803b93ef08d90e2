"""A table's rows put in order, with the way back from a place in a trace to the cells that it stands for."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from amiss.cells import Condition
from amiss.checks.context import Context
from amiss.checks.order.clock import numbers
from amiss.checks.order.layout import Layout
from amiss.checks.roles import is_bearing
from amiss.files import nameless
from amiss.immutable import immutable
from amiss.stats.order.traces import Traces
from amiss.tally import EPOCH, Floats, Ints, Mask, Value
from amiss.wording import spell

# Cells measured at once, which bounds the memory.
PIECE = 6_000_000


@immutable(eq=False)
class Ordered:
    """`rows` are the positions in `frame` of the rows that `traces` were taken from."""

    layout: Layout
    frame: pl.DataFrame
    rows: Ints
    traces: Traces
    has_ties: bool

    def cells(self, names: Sequence[str], rows: Ints | Sequence[int]) -> list[tuple[Value, ...]]:
        """What these columns hold in these of the ordered rows."""
        columns = [nameless(self.frame[name]).gather(self.rows[rows]).to_list() for name in names]
        return list(zip(*columns, strict=True)) if names else [()] * len(rows)

    def between(self, first: Sequence[Value], last: Sequence[Value]) -> list[tuple[Condition, ...]]:
        """Conditions for a range of times. Text has no ranges, so a part that is text has its values listed."""

        def plain(test: Condition) -> Condition:
            if not test.ranged or (column := nameless(self.frame[test.column])).dtype != pl.String:
                return test
            return Condition(test.column, tuple(filter(test.lists, column.unique().sort())))

        ranges = (tuple(map(plain, tests)) for tests in _between(self.layout.time, first, last))
        return [tests for tests in ranges if all(test.values or test.ranged for test in tests)]

    def when(self, row: int) -> str:
        (parts,), clock = self.cells(self.layout.time, [row]), self.layout.clock
        if clock.since_1970 and (len(parts) > 1 or isinstance(parts[0], datetime)):
            moment = parts[0] if len(parts) == 1 else EPOCH + timedelta(seconds=round(self.traces.clock[row] * 86_400))
            is_daily = self.traces.tick.min() > 0.9
            return re.sub(r"(:\d\d):00$", r"\1", spell(moment) if is_daily else str(moment))
        if clock.dated and len(parts) == 1:
            return spell(parts[0])
        return " ".join(f"{name} {spell(part)}" for name, part in zip(self.layout.time, parts, strict=True))

    def series(self, row: int) -> str:
        """Such as `site "north"`, and nothing if the table is one series."""
        (labels,) = self.cells(self.layout.by, [row])
        return ", ".join(f"{name} {spell(label)}" for name, label in zip(self.layout.by, labels, strict=True))


def pieces(context: Context, layout: Layout, frame: pl.DataFrame, stretch: Ints | None = None) -> Iterator[Ordered]:
    """The rows in order, less those with no time, and with at most one for each time in a series.

    Where `frame` holds only parts of each series, `stretch` numbers them, and each is taken as a series.
    """
    clock = layout.clock.read(frame)
    series = np.zeros(frame.height, dtype=np.int64) if stretch is None else stretch
    for name in layout.by if stretch is None else ():
        labels = nameless(frame[name])
        known = labels.unique().sort()
        series = series * len(known) + labels.replace_strict(known, pl.int_range(len(known), eager=True)).to_numpy()
    rows = np.flatnonzero(np.isfinite(clock))
    if len(rows) < len(clock):
        clock, series = clock[rows], series[rows]
    if not ((np.diff(series) > 0) | ((np.diff(series) == 0) & (np.diff(clock) >= 0))).all():
        order = (
            pl.DataFrame({"series": series, "clock": clock})
            .select(pl.arg_sort_by("series", "clock"))
            .to_numpy()
            .ravel()
        )
        rows, clock, series = rows[order], clock[order], series[order]
    if (tied := (np.diff(series) == 0) & (np.diff(clock) == 0)).any():
        kept = _untied(tied, [numbers(frame.get_column(name))[rows] for name in layout.columns])
        rows, clock, series = rows[kept], clock[kept], series[kept]
    heads, size, start = np.flatnonzero(np.diff(series, prepend=-1)), max(PIECE // len(layout.columns), 1_000), 0
    bearings = tuple(at for at, name in enumerate(layout.columns) if is_bearing(name, context.subjects[name].body))
    while start < len(rows):
        inside = heads[(heads > start) & (heads <= start + size)]
        end = len(rows) if start + 1.2 * size >= len(rows) else int(inside[-1]) if len(inside) else start + size
        part, columns = rows[start:end], np.empty((len(layout.columns), end - start))
        for line, name in zip(columns, layout.columns, strict=True):
            numbers(frame.get_column(name)).take(part, out=line, mode="clip")
            for code in _codes(context, name):
                line[line == code] = np.nan
        own = np.append(0, heads[(heads > start) & (heads < end)] - start)
        traces = Traces.of(columns, clock[start:end], own, dated=layout.clock.dated)
        yield Ordered(layout, frame, part, replace(traces, bearings=bearings), bool(tied.any()))
        start = end


def _untied(tied: Mask, columns: Sequence[Floats]) -> Ints:
    """Which rows to keep, where `tied` marks those whose time the next row has too.

    Rows that agree are one reading. Those that differ, as when the clocks go back, have no known order and are left
    out, unless one is far off the course that the series takes around them.
    """
    heads = np.flatnonzero(np.append(True, ~tied))
    alone = np.diff(heads, append=len(tied) + 1) == 1
    agree, off = np.ones(len(heads), dtype=bool), np.zeros(len(tied) + 1)
    for y in columns:
        agree &= ~(np.fmin.reduceat(y, heads) < np.fmax.reduceat(y, heads))
        if alone.sum() > 0.99 * len(heads) and len(steps := np.abs(np.diff(y[heads[alone]])[:10_000])):
            course = np.interp(np.arange(len(y)), heads[alone], y[heads[alone]])
            off = np.fmax(off, np.abs(y - course) / np.sort(steps)[9 * (steps == steps).sum() // 10 - 1])
    moment = np.cumsum(np.append(0, ~tied))
    furthest = np.lexsort((-off, moment))[heads]
    return furthest[agree | (np.isfinite(off[furthest]) & (off[furthest] > 10))]


def _codes(context: Context, name: str) -> Floats:
    """A column's placeholders that no reading could be. A 0, or a value among the readings, may be a frozen one."""
    found = (
        each for each in context.findings if (each.kind, each.column, each.level) == ("placeholder", name, "warning")
    )
    values = np.array([value for each in found for value in each.values if isinstance(value, int | float) and value])
    if not len(values):
        return values
    rest = context.subjects[name].tally.take(~np.isin(context.subjects[name].tally.x, values))
    return values[(values < rest.quantile(0.005)) | (values > rest.quantile(0.995))] if len(rest) else values


def _between(
    time: Sequence[str], first: Sequence[Value] | None, last: Sequence[Value] | None
) -> list[tuple[Condition, ...]]:
    """Sets of conditions that together cover a range of times, which may be in parts. None leaves an end open.

    >>> [[(one.column, one.values or (one.min, one.max)) for one in each] for each in _between("ym", (1, 11), (2, 3))]
    [[('y', (1,)), ('m', (11, None))], [('y', (2,)), ('m', (None, 3))]]
    """
    name, low, high = time[0], first[0] if first else None, last[0] if last else None
    if len(time) == 1:
        return [(Condition(name, min=low, max=high),)]

    def within(
        value: Value, first: Sequence[Value] | None, last: Sequence[Value] | None
    ) -> list[tuple[Condition, ...]]:
        return [
            (Condition(name, (value,)), *rest) for rest in _between(time[1:], first and first[1:], last and last[1:])
        ]

    if low is not None and low == high:
        return within(low, first, last)
    ends = tuple(end for end in (low, high) if end is not None)
    is_adjacent = isinstance(low, int) and isinstance(high, int) and high - low == 1
    middle = [] if is_adjacent else [(Condition(name, min=low, max=high), Condition(name, ends, negate=True))]
    return (
        (within(low, first, None) if low is not None else [])
        + middle
        + (within(high, None, last) if high is not None else [])
    )

"""Apply a plan to any table, and hand back the kind of table that came in."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import narwhals as nw
import polars as pl

from amiss.engines import open_typed, to_polars
from amiss.engines.any_frame import Frame
from amiss.engines.dispatch import is_held
from amiss.engines.write_back import Patch, written_back
from amiss.files.types.formats import named
from amiss.files.types.losses import TypingTrial
from amiss.plans.contents import Contents
from amiss.plans.expressions import BoundPlan
from amiss.threads import check_not_forked, each

_BATCH_CELLS = 10_000_000
_MOST_FETCHED = 1_000_000  # distinct texts of a column in a database; with more it stays text


def apply(plan: Contents, data: Any, table: str | None) -> Any:
    """See `Plan.apply`."""
    check_not_forked()
    held = is_held(data)
    frame = to_polars(data) if held else data
    typed = open_typed(frame, reading=plan.named_reading, table=table)
    bound = BoundPlan(plan, typed)
    retyped = lossless(trials(bound))
    if not held:
        return typed.native(treated(bound, retyped))

    # Only the cells that change are converted back, so all else keeps its exact type.
    new = _columns(bound, bound.touched, retyped)
    wanted = [bound.dropped, *bound.flags.values(), *(one for name in new for one in (bound.changed(name), new[name]))]
    results = iter(collected(bound.frame, wanted))
    dropped, added = next(results), {name: next(results).to_numpy(writable=True) for name in bound.flags}
    replaced = {
        typed.columns.index(name): column if name in retyped else Patch(changed.to_numpy(), column.filter(changed))
        for name, changed, column in zip(new, results, results, strict=True)
    }
    return written_back(data, frame, replaced, added, (~dropped).to_numpy() if dropped.any() else None)


def changes(plan: Contents, data: Any, key: str | None, table: str | None) -> Any:
    """See `Plan.changes`."""
    typed = open_typed(data, reading=plan.named_reading, key=key, table=table)
    log = BoundPlan(plan, typed).log()
    if typed.frame.implementation.is_polars():
        log = nw.from_native(log.to_native().sort("row", maintain_order=True))
    return typed.native(log)


def trials(bound: BoundPlan) -> dict[str, TypingTrial]:
    """Try on what the plan leaves of it each column of text that may come out as numbers, dates or truth values."""
    typed, touched = bound.typed, set(bound.touched)
    names = [name for name in typed.originals if typed.schema[name] != nw.String and name in typed.reading.formats]
    tried = {
        name: TypingTrial(named(typed.reading.formats[name]))
        for name in names
        if name in touched or name in typed.untyped
    }
    left = {name: bound.left(name, typed.text(name)) for name in tried}
    if not typed.frame.implementation.is_polars():
        for name, text in left.items():
            distinct = typed.fetch(bound.frame.select(text=text).unique().head(_MOST_FETCHED + 1))
            if tried[name].see(distinct.to_series().cast(pl.String)) and distinct.height > _MOST_FETCHED:
                tried[name].loss = "it has too many different texts to check"
    elif tried:
        query = _query(bound.frame, [one for name in tried for one in (left[name], bound.left(name, typed.col(name)))])
        for batch in query.collect_batches(chunk_size=max(_BATCH_CELLS // len(tried), 1000)):
            columns = batch.get_columns()
            work = list(zip(tried.values(), columns[::2], columns[1::2], strict=True))
            each(lambda one: one[0].see(*one[1:]), work, rows=batch.height)
    for name, cell in bound.rounded(list(tried)).items():
        tried[name].loss = f"{cell} would be rounded"
    return tried


def lossless(tried: Mapping[str, TypingTrial]) -> set[str]:
    """The columns that one type can hold."""
    return {name for name, trial in tried.items() if not (trial.worded or trial.loss)}


def treated(bound: BoundPlan, retyped: Collection[str]) -> Frame:
    """The whole table after treatment. Text stays text, but for the columns to be `retyped`."""
    columns = _columns(bound, bound.typed.columns, retyped) | bound.flags
    return bound.frame.filter(~bound.dropped).select(**{bound.typed.alias(name): new for name, new in columns.items()})


def _columns(bound: BoundPlan, names: Sequence[str], retyped: Collection[str]) -> dict[str, nw.Expr]:
    typed, touched = bound.typed, set(bound.touched)
    bound.refuse_rounding()

    def column(name: str) -> nw.Expr:
        if name not in touched:
            return typed.col(name) if name in retyped else typed.original(name)
        return bound.value(name) if name in retyped or name not in typed.originals else bound.text(name)

    return {name: column(name) for name in names}


def collected(frame: Frame, columns: Sequence[nw.Expr]) -> list[pl.Series]:
    """Evaluate expressions on a Polars frame, each to its full length."""
    return _query(frame, columns).collect().get_columns()


def _query(frame: Frame, columns: Sequence[nw.Expr]) -> pl.LazyFrame:
    aliased = {f"amiss_new_{at}": column for at, column in enumerate(columns)}
    native: pl.LazyFrame = frame.with_columns(**aliased).select(*aliased).to_native()
    return native

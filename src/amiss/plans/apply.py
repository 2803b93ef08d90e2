"""Apply a plan to any table, and hand back the kind of table that came in."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from amiss.engines import like, open_typed, to_polars
from amiss.engines.any_frame import Frame
from amiss.engines.frames import is_from
from amiss.plans.contents import Contents
from amiss.plans.expressions import BoundPlan, any_in
from amiss.table import Table, word_column


def apply(plan: Contents, data: Any) -> Any:
    """See `Plan.apply`."""
    typed = open_typed(data, reading=plan.reading)
    treatment = BoundPlan(plan, typed)
    if isinstance(data, str | os.PathLike | Table):
        return typed.native(treated(treatment, from_file=True))
    if isinstance(data, pl.LazyFrame) or not typed.frame.implementation.is_polars():
        return typed.native(treated(treatment, from_file=False))

    # Only what changes is converted back, so all else keeps its exact type.
    new = _columns(treatment, treatment.touched, from_file=False) | treatment.flags
    dropped, *columns = collected(treatment.frame, [treatment.dropped, *new.values()])
    positions = [typed.columns.index(name) for name in treatment.touched]
    added = dict(zip(treatment.flags, columns[len(positions) :], strict=True))
    write = _into_pandas if is_from(data, "pandas", "DataFrame", "Series") else _into_other
    return write(data, dict(zip(positions, columns, strict=False)), added, ~dropped)


def changes(plan: Contents, data: Any, key: str | None) -> Any:
    """See `Plan.changes`."""
    typed = open_typed(data, reading=plan.reading, key=key)
    log = BoundPlan(plan, typed).log(typed.text)
    if typed.frame.implementation.is_polars():
        log = nw.from_native(log.to_native().sort("row", maintain_order=True))
    return typed.native(log)


def treated(treatment: BoundPlan, *, from_file: bool, words_apart: bool = False) -> Frame:
    """The whole table after treatment. With `words_apart`, words stay in their own columns beside the typed ones."""
    typed = treatment.typed
    if words_apart:
        new = {name: treatment.value(name) if name in treatment.touched else typed.col(name) for name in typed.columns}
        new |= {word_column(name): words for name in typed.columns if (words := treatment.words(name)) is not None}
    else:
        new = _columns(treatment, typed.columns, from_file=from_file)
    columns = {typed.alias(name): column for name, column in (new | treatment.flags).items()}
    return treatment.frame.filter(~treatment.dropped).select(**columns)


def _columns(treatment: BoundPlan, names: Sequence[str], *, from_file: bool) -> dict[str, nw.Expr]:
    """These columns as they are to be returned. One that still holds a word is text, so that the word is not lost."""
    typed, touched = treatment.typed, set(treatment.touched)
    words = {name: treatment.words(name) for name in names if from_file or name in touched}
    kept = {name: ~found.is_null() & ~treatment.dropped for name, found in words.items() if found is not None}
    worded = any_in(typed, treatment.frame, kept)
    columns = {}
    for name in names:
        if name in worded or (name in touched and typed.schema[name] == nw.String):
            columns[name] = treatment.text(name, typed.text(name))
        elif name in touched:
            columns[name] = treatment.value(name)
        else:
            columns[name] = typed.col(name) if from_file else typed.original(name)
    return columns


def collected(frame: Frame, columns: Sequence[nw.Expr]) -> list[pl.Series]:
    """Evaluate expressions on a Polars frame, each to its full length."""
    named = {f"amiss_new_{at}": column for at, column in enumerate(columns)}
    native: pl.LazyFrame = frame.with_columns(**named).select(*named).to_native()
    return native.collect().get_columns()


def _into_pandas(data: Any, changed: dict[int, pl.Series], added: dict[str, pl.Series], kept: pl.Series) -> Any:
    frame = data.copy() if data.ndim == 2 else data.to_frame(data.name or "x0").copy()
    for position, column in changed.items():
        frame.isetitem(position, _pandas_column(column, frame.iloc[:, position]))
    for name, column in added.items():
        frame.insert(frame.shape[1], name, column.to_numpy(writable=True))
    frame = frame if kept.all() else frame.loc[kept.to_numpy()]
    return frame if data.ndim == 2 or added else frame.iloc[:, 0].rename(data.name)


def _pandas_column(column: pl.Series, old: Any) -> Any:
    """The new values in the old column's type, as far as they fit it."""
    new, was = like(column.to_frame(), old).iloc[:, 0], to_polars(old.rename("old")).to_series()
    if str(old.dtype) == "category":
        levels = [*old.cat.categories, *(level for level in new.dropna().unique() if level not in old.cat.categories)]
        return new.astype(object).astype(type(old.dtype)(levels, ordered=old.cat.ordered)).array
    if was.dtype != column.dtype:
        return _with_gaps(column, new) if isinstance(old.dtype, np.dtype) else new.array
    # Only the cells that changed are put back, so that nothing else goes through a conversion.
    differs = was.ne_missing(column).to_numpy()
    if zone := getattr(old.dtype, "tz", None):
        new = new.where(differs).dt.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
    elif isinstance(old.dtype, np.dtype) and old.dtype.kind != "O":
        return _with_gaps(column, new)
    values = old.array.copy()
    values[differs] = new[differs].astype(old.dtype).array
    return values


def _with_gaps(column: pl.Series, converted: Any) -> Any:
    """pandas holds a gap among plain integers as NaN among floats. Only those too large for that become nullable."""
    if column.dtype.is_integer() and column.has_nulls() and column.cast(pl.Float64).abs().lt(2.0**53).all():
        return column.cast(pl.Float64).to_numpy(writable=True)
    return converted.array


def _into_other(data: Any, changed: dict[int, pl.Series], added: dict[str, pl.Series], kept: pl.Series) -> Any:
    if is_from(data, "pyarrow", "Table", "RecordBatch"):
        for position, column in changed.items():
            was, new = data.field(position), column.to_arrow(compat_level=pl.CompatLevel.oldest())
            new = new.cast(was.type) if pl.Series(data.column(position)[:0]).dtype == column.dtype else new
            data = data.set_column(position, was.with_type(new.type).with_nullable(True), new)
        for name, column in added.items():
            data = data.append_column(name, column.to_arrow())
        return data.filter(kept.to_arrow())
    columns = {old.name: changed.get(position, old) for position, old in enumerate(to_polars(data).get_columns())}
    frame = pl.DataFrame(columns | added).filter(kept)
    if isinstance(data, pl.Series) and not added:
        return frame.to_series().alias(data.name)
    if not isinstance(data, np.ndarray):
        return frame
    if data.dtype.names:
        return frame.to_numpy(structured=True)
    if data.dtype.kind in "biuf":
        array = frame.to_numpy(order="c", writable=True)
    else:
        array = np.array(frame.rows(), dtype=object).reshape(frame.shape)
    return array[:, 0] if data.ndim == 1 and not added else array

"""Tally columns in an engine, as `condensed` defines it.

The columns of one type are stacked into one, so two scans tally them all: the first finds each column's number of
distinct values and its ceiling, and the second returns the entries.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import narwhals as nw
import numpy as np
import polars as pl

from amiss.engines import column_counts, condensed
from amiss.engines.any_frame import Frame, lengthened
from amiss.engines.plain import Plain, plain_of, tally_type
from amiss.engines.remote.engine import Engine, mapped
from amiss.tally import Tally

_STRIPES = 1_024
_nth, _value, _rows = nw.col("nth"), nw.col("value"), nw.col("rows")


@dataclass(frozen=True)
class _Extent:
    """A column's rows and distinct values, its ceiling (0 if it is not condensed) and the rows not above that."""

    rows: int
    distinct: int
    ceiling: int
    rare: int


def tally_columns(
    engine: Engine, frame: Frame, columns: Sequence[nw.Expr], samples: Sequence[pl.Series]
) -> list[Tally]:
    """Tally plain columns, each of which has a sample, leaving `missing` and `words` unset."""
    plains = [plain_of(sample.dtype) or "text" for sample in samples]
    lanes: dict[tuple[Plain, int], list[int]] = {}
    for number, plain in enumerate(plains):
        lane: Plain = plain if plain in ("float", "text") else "integer"
        lanes.setdefault((lane, 2 * number // engine.widest), []).append(number)
    tallies: dict[int, Tally] = {}
    for (lane, _), numbers in lanes.items():
        rows = [{"value": _stackable(columns[number], plains[number]), "nth": nw.lit(number)} for number in numbers]
        counted = lengthened(frame, rows, engine.unpivot).group_by("nth", "value").agg(rows=nw.len())
        spread = engine.fetch(counted.group_by("nth", "rows").agg(values=nw.len()), "counting distinct values")
        extents = {number: _extent(part) for number, part in _by_column(spread, numbers).items()}
        if condensed := {number: extent for number, extent in extents.items() if extent.ceiling}:
            figures = {f"all_{field}": _figure(condensed, field) for field in ("distinct", "ceiling", "rare")}
            counted = counted.with_columns(**figures)
            if lane == "text":
                counted = counted.filter(_rows > nw.col("all_ceiling")).select("nth", "value", "rows")
            else:
                stripe = _stripe({number: samples[number] for number in condensed}) if engine.distributed else None
                counted = _entries(_ranked(counted, stripe))
        for number, part in _by_column(engine.fetch(counted, "counting"), numbers).items():
            tallies[number] = _tally(part, extents[number], plains[number])
    return [tallies[number] for number in range(len(plains))]


def _stackable(column: nw.Expr, plain: Plain) -> nw.Expr:
    return column.cast(nw.Int32).cast(nw.Int64) if plain == "boolean" else column


def _by_column(fetched: pl.DataFrame, numbers: Sequence[int]) -> dict[int, pl.DataFrame]:
    parts = fetched.partition_by("nth", as_dict=True)
    return {number: parts.get((number,), fetched.clear()) for number in numbers}


def _extent(spread: pl.DataFrame) -> _Extent:
    counts, values = (spread[name].to_numpy().astype(np.int64) for name in ("rows", "values"))
    ceiling = condensed.ceiling_of(counts, values) if values.sum() > condensed.EXACT else 0
    return _Extent(int(counts @ values), int(values.sum()), ceiling, int((counts * values)[counts <= ceiling].sum()))


def _figure(condensed: Mapping[int, _Extent], field: str) -> nw.Expr:
    """One figure of each condensed column, and 0 for the others."""
    return mapped(_nth, {number: getattr(extent, field) for number, extent in condensed.items()}, nw.Int64).fill_null(0)


def _stripe(samples: Mapping[int, pl.Series]) -> nw.Expr:
    """A number that rises with a column's values, in many steps over the range where most of them lie."""
    lows, highs = {}, {}
    for number, sample in samples.items():
        values = np.unique(column_counts.numbers(sample).astype(np.float64).clip(-1e300, 1e300))
        if len(values) > 1:
            lows[number], highs[number] = (float(values[at]) for at in (len(values) // 100, -1 - len(values) // 100))
    if not lows:
        return nw.lit(0)
    low, high = mapped(_nth, lows, nw.Float64), mapped(_nth, highs, nw.Float64)
    return ((_value.cast(nw.Float64).clip(low, high) - low) / (high - low) * _STRIPES).floor().fill_null(0)


def _ranked(counted: Frame, stripe: nw.Expr | None) -> Frame:
    """Add each value's rank in its column, and the running total of the rows that are not above the ceiling.

    A cluster would give a whole column to one task, so there each stripe is ranked alone and offset by those below.
    """
    counted = counted.with_columns(one=nw.lit(1), rare=nw.when(_rows <= nw.col("all_ceiling")).then(_rows).otherwise(0))
    sums = {"rank": "one", "running": "rare"}
    if stripe is None:
        return counted.with_columns(
            **{new: nw.col(old).cum_sum().over("nth", order_by="value") for new, old in sums.items()}
        )
    counted = counted.with_columns(stripe=stripe)
    totals = counted.group_by("nth", "stripe").agg(nw.col(*sums.values()).sum())
    below = {new: nw.col(old).cum_sum().over("nth", order_by="stripe") - nw.col(old) for new, old in sums.items()}
    within = {
        new: nw.col(old).cum_sum().over("nth", "stripe", order_by="value") + nw.col(new) for new, old in sums.items()
    }
    return counted.join(totals.select("nth", "stripe", **below), on=["nth", "stripe"]).with_columns(**within)


def _entries(ranked: Frame) -> Frame:
    """Each column's entries: a bin, or an exact value alone in a slice with a negative number."""
    rank, number, total = nw.col("rank").cast(nw.Int64), _value.cast(nw.Float64), nw.col("all_rare").cast(nw.Float64)
    folded = (nw.col("rare") > 0) & (rank > condensed.TAIL) & (rank <= nw.col("all_distinct") - condensed.TAIL)
    least = condensed.LEAST_MAGNITUDE
    size = (number.abs().log() * condensed.MAGNITUDES).floor().cast(nw.Int64) - (least - 1)
    sized = folded & (number.abs() >= math.exp(least / condensed.MAGNITUDES))
    binned = ranked.select(
        "nth",
        "value",
        "rows",
        slice=nw.when(folded)
        .then((nw.col("running").cast(nw.Float64) * condensed.SLICES / total).floor().cast(nw.Int64))
        .otherwise(0 - rank),
        magnitude=nw.when(sized).then(nw.when(number < 0).then(0 - size).otherwise(size)).otherwise(0),
        # Each value's part in the mean of all the rare ones, which cannot overflow as their sum could.
        part=nw.when(folded).then(number * (_rows.cast(nw.Float64) / total)),
    )
    return binned.group_by("nth", "slice", "magnitude").agg(
        value=_value.min(), high=_value.max(), rows=_rows.sum(), values=nw.len(), part=nw.col("part").sum()
    )


def _tally(entries: pl.DataFrame, extent: _Extent, plain: Plain) -> Tally:
    if plain == "text":
        if extent.ceiling:
            return column_counts.condensed_text(entries, extent.rows, extent.distinct, extent.ceiling)
        return column_counts.listed_text(entries)
    entries = entries.sort("value")
    dtype = pl.Float64 if plain == "float" else pl.Int64
    values, counts = entries["value"].cast(dtype).to_numpy() + 0, entries["rows"].cast(pl.Int64).to_numpy()
    if not extent.ceiling:
        return Tally(values, counts, tally_type(plain))
    folded = entries["slice"].to_numpy() >= 0
    bins = entries.filter(folded)
    mean = bins["part"].to_numpy() * (extent.rare / counts[folded])
    high, distinct = bins["high"].cast(dtype).to_numpy(), bins["values"].cast(pl.Int64).to_numpy()
    made = condensed.Bins(values[folded], high, mean, counts[folded], distinct)
    return condensed.assemble(
        [condensed.Counted.of(values[~folded], counts[~folded])], made, extent.ceiling, tally_type(plain)
    )

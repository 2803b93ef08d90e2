"""Choose and fetch the most suspect stretches of series that are too large to hold.

The engine compares each reading with the two before it, and returns a few figures for each block of time. Only the
blocks that stand out from their series, and their neighbours, are then fetched.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from operator import and_, or_
from typing import Protocol, runtime_checkable

import narwhals as nw
import numpy as np
import polars as pl

from amiss.engines.any_frame import Frame
from amiss.engines.plain import from_engine, plain_of
from amiss.engines.source import Summary
from amiss.immutable import immutable
from amiss.tally import Floats, Ints

FETCHED_CELLS = 3_000_000

_BLOCK_ROWS, _MOST_BLOCKS, _SERIES_FETCHED = 500, 50_000, 200


@runtime_checkable
class Queried(Protocol):
    def query(self, names: Sequence[str], work: Callable[[Frame], Frame]) -> Iterable[pl.DataFrame]:
        """The results of some work on these plain columns, as c0, c1..., with times as integers: one for each batch."""
        ...


def on_batch(batch: pl.DataFrame, names: Sequence[str], work: Callable[[Frame], Frame]) -> pl.DataFrame:
    """`Queried.query` for one plain batch."""
    columns = (batch.get_column(name) for name in names)
    own = (each.to_physical() // 1000 if each.dtype == pl.Time else each.to_physical() for each in columns)
    frame = pl.DataFrame([column.alias(f"c{number}") for number, column in enumerate(own)])
    result: pl.LazyFrame = work(nw.from_native(frame.lazy())).to_native()
    return result.collect()


@immutable(eq=False)
class Fetched:
    """Plain rows, and a number for each that only the rows of one unbroken stretch of a series share."""

    frame: pl.DataFrame
    stretch: Ints | None = None


def fetch_stretches(
    source: Queried, summary: Summary, time: Mapping[str, float], by: Sequence[str], columns: Sequence[str]
) -> Fetched | None:
    """`time` gives a weight to each part, such that their sum rises with time. None for too many series, or text."""
    names = [*time, *by, *columns]
    alias = {name: f"c{number}" for number, name in enumerate(names)}
    keys, budget = [alias[name] for name in by], FETCHED_CELLS // len(names)

    def fetch(work: Callable[[Frame], Frame]) -> pl.DataFrame:
        rows = pl.concat(source.query(names, work), how="vertical_relaxed")
        plain = [from_engine(rows[alias[name]], plain_of(summary.sample.schema[name]) or "text") for name in names]
        return rows.with_columns(plain)

    def named(rows: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame([rows[alias[name]].alias(name) for name in names])

    if summary.rows <= budget:
        return Fetched(named(fetch(lambda frame: frame)))
    series = pl.DataFrame([summary.sample.get_column(name) for name in by]).n_unique() if by else 1
    if series > summary.sample.height / 3 or any(summary.tallies[name].type == "text" for name in time):
        return None
    ends = sum(summary.tallies[name].quantile([0.01, 0.99]) * weight for name, weight in time.items())
    count = max(min(summary.rows // _BLOCK_ROWS, _MOST_BLOCKS) // series, 1)
    width = float(np.ptp(ends)) / count or 1.0
    terms = [nw.col(alias[name]).cast(nw.Float64) * (weight / width) for name, weight in time.items() if weight]
    block = sum(terms[1:], terms[0]).floor().cast(nw.Int64)
    grids = {alias[name]: _least_gap(summary.tallies[name].x) for name in columns}

    def measure(frame: Frame) -> Frame:
        frame = frame.with_columns(block=block).filter(~nw.col("block").is_null())
        order = [alias[name] for name in time]
        lags = {
            f"{name}_{lag}": nw.col(name).shift(lag).over(*keys, order_by=order) for name in grids for lag in (1, 2)
        }
        figures = {}
        for name, grid in grids.items():
            now, last, before = (nw.col(each).cast(nw.Float64) for each in (name, f"{name}_1", f"{name}_2"))
            bend = (now - 2 * last + before).abs()
            figures[f"bend_{name}"] = bend.max()
            figures[f"flat_{name}"] = (now == last).cast(nw.Int32).sum()
            figures[f"line_{name}"] = (bend <= 1.01 * grid).cast(nw.Int32).sum()
        return frame.with_columns(**lags).group_by(*keys, "block").agg(rows=nw.len(), **figures)

    blocks = _chosen(reduce(lambda a, b: _summed(a, b, keys), source.query(names, measure)), keys, budget)
    if blocks.is_empty():
        return None
    tests = []
    for labels, own in blocks.group_by(keys or pl.lit(0)):
        same = [
            nw.col(key).is_null() if label is None else nw.col(key) == label
            for key, label in zip(keys, labels, strict=False)
        ]
        tests.append(reduce(and_, same, nw.col("block").is_in(own["block"].to_list())))
    while len(tests) > 1:  # engines refuse a long chain
        tests = [reduce(or_, tests[start : start + 2]) for start in range(0, len(tests), 2)]
    near = nw.col("block").is_in(blocks["block"].unique().to_list())
    rows = fetch(lambda frame: frame.with_columns(block=block).filter(near).filter(tests[0]))
    marks = blocks.select(*keys, "block", "stretch").cast({key: rows.schema[key] for key in (*keys, "block")})
    rows = rows.join(marks, on=[*keys, "block"], nulls_equal=True)
    return Fetched(named(rows), rows["stretch"].to_numpy().astype(np.int64))


def _least_gap(values: Floats) -> float:
    return float(np.quantile(np.diff(values[np.isfinite(values)]), 0.05))


def _summed(some: pl.DataFrame, more: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    both = pl.concat([some, more], how="diagonal_relaxed").group_by(*keys, "block")
    return both.agg(pl.col("^bend_.*$").max(), pl.col("^(rows|flat_.*|line_.*)$").sum())


def _chosen(blocks: pl.DataFrame, keys: Sequence[str], budget: int) -> pl.DataFrame:
    """The blocks that stand out most and those beside them, up to `budget` rows, numbered by unbroken stretch."""
    blocks = blocks.sort(*keys, "block").with_columns(pl.col("^(rows|bend_.*|flat_.*|line_.*)$").cast(pl.Float64))
    blocks = blocks.with_columns(series=pl.struct(keys).rle_id() if keys else pl.lit(0))
    scores = []
    for name in blocks.select("^(bend|flat|line)_.*$").columns:
        # On these scales a figure varies about as much at any level.
        figure = (pl.col(name) / pl.col("rows")).sqrt()
        if name.startswith("bend"):
            figure = (pl.col(name) / pl.col(name).mean().over("series") + 0.01).log()
        excess = figure - figure.median().over("series")
        scores.append((excess / (excess.abs().quantile(0.9) + 0.02)).fill_nan(None))
    score = pl.max_horizontal(scores).fill_null(0)
    blocks = blocks.with_columns(score=score).with_row_index("place")
    spread = pl.max_horizontal(pl.col("score").shift(lag).over("series") for lag in (-1, 0, 1))
    ranked = blocks.filter(pl.col("rows") <= budget / 3).sort(-spread, "place")
    kept = ranked.filter(
        pl.col("rows").cum_sum() <= budget, pl.col("series").is_first_distinct().cum_sum() <= _SERIES_FETCHED
    )
    opens = (pl.col("place").diff() != 1) | (pl.col("series").diff() != 0)
    return kept.sort("place").with_columns(stretch=opens.fill_null(True).cum_sum())

"""What a finding's cells do to a column's total, mean, spread and median."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from amiss.cells import Cells
from amiss.checks.evidence.shapes import is_years
from amiss.engines import matches
from amiss.files import nameless
from amiss.findings import Column, Finding
from amiss.tally import Ints, Mask, Tally
from amiss.wording import to_digits


def entries_of(tally: Tally, cells: Sequence[Cells]) -> Mask:
    """The entries of a tally that meet the tests of `cells`; row conditions are ignored."""
    chosen = np.zeros(len(tally), dtype=bool)
    for case in cells:
        values = [tally.encode(value) for value in case.values if isinstance(value, str) == (tally.type == "text")]
        if values:
            chosen |= np.isin(tally.values, values, kind="sort")
        if case.below is not None:
            chosen |= tally.values < tally.encode(case.below)
        if case.above is not None:
            chosen |= tally.values > tally.encode(case.above)
        if case.between is not None:
            chosen |= (tally.values >= tally.encode(case.between[0])) & (tally.values <= tally.encode(case.between[1]))
        if case.day and tally.type in ("date", "datetime"):
            days = tally.values.astype(f"datetime64[{'D' if tally.type == 'date' else 'us'}]").astype("datetime64[D]")
            months = days.astype("datetime64[M]")
            in_month = months.astype(np.int64) % 12 + 1 == case.month if case.month else True
            chosen |= ((days - months).astype(np.int64) + 1 == case.day) & in_month
    return chosen


def impact_of(finding: Finding, column: Column, held: pl.DataFrame, rows: Ints | None) -> dict[str, float]:
    """Each statistic with and without the cells, whose `rows` in `held` may be known already.

    Placeholders are left out of any other finding's figures.
    """
    if column.tally.type != "number" or column.role not in ("measure", "count") or not finding.cells:
        return {}
    tally = column.tally if finding.kind in ("placeholder", "out-of-range") else column.body
    tally = tally.take(np.isfinite(tally.x))
    if not len(tally):
        return {}
    if any(case.where for case in finding.cells):
        rows = np.flatnonzero(matches(held, finding.cells)) if rows is None else rows
        flagged = nameless(held[column.name])[rows].drop_nulls().cast(pl.Float64).to_numpy()
        nearest = np.minimum(np.searchsorted(tally.x, flagged), len(tally) - 1)
        removed = np.minimum(
            np.bincount(nearest, minlength=len(tally)) * tally.rows // max(held.height, 1), tally.counts
        )
    else:
        removed = tally.counts * entries_of(tally, finding.cells)
    left = tally.counts > removed
    if not removed.any() or not left.any():
        return {}
    figures: dict[str, float] = {}
    for suffix, part in (("", tally), ("_without", Tally(tally.values[left], (tally.counts - removed)[left]))):
        statistics = {"mean": part.mean, "std": part.std, "median": part.median}
        statistics |= {} if len(column.body) and is_years(column.body) else {"total": part.mean * part.n}
        figures |= {name + suffix: to_digits(value, 10) for name, value in statistics.items() if math.isfinite(value)}
    return figures

"""What a finding's cells do to a column's total, mean, spread and median."""

from __future__ import annotations

import math

import numpy as np
import polars as pl

from amiss.checks.evidence.shapes import is_years
from amiss.engines import matches
from amiss.files import nameless
from amiss.findings import Column, Finding
from amiss.parts import entries_of
from amiss.tally import Ints, Tally
from amiss.wording import to_digits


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

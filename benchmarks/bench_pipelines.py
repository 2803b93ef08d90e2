"""Cleaner against feature-engine's Winsorizer, both capping each tail at the IQR fences.

Cleaner also searches every training row for placeholders. Winsorizer takes no Polars frame, so there it gets the same
values in pandas, and is not charged for the conversion.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd
import polars as pl
from feature_engine.outliers import Winsorizer
from harness import Result, race

from amiss import Cleaner

SHAPES = [(1_000_000, 20), (10_000, 20), (1_000, 20), (1_000, 500)]
CALLS = 50


def ours() -> Cleaner:
    return Cleaner(rule="iqr", extremes="cap")


def rival() -> Winsorizer:
    return Winsorizer("iqr", tail="both")


def kinds(array: np.ndarray) -> dict[str, tuple[object, object]]:
    """The same values as each kind of table, for us and for the rival."""
    frame = pd.DataFrame(array).add_prefix("x")
    return {"pandas": (frame, frame), "Polars": (pl.DataFrame(array, list(frame)), frame), "NumPy": (array, array)}


def fit_and_transform(label: str, mine: object, theirs: object) -> Result:
    rivals = {"Winsorizer": lambda: rival().fit_transform(theirs)}
    return race(f"Cleaner fit and transform, {label}", lambda: ours().fit_transform(mine), rivals, target=2)


def one_row(label: str, mine, theirs) -> Result:
    cleaner, winsorizer, row, same_row = ours().fit(mine), rival().fit(theirs), mine[:1], theirs[:1]
    return race(
        f"Cleaner transform, one row of 20, {CALLS} times, {label}",
        lambda: [cleaner.transform(row) for _ in range(CALLS)],
        {"Winsorizer": lambda: [winsorizer.transform(same_row) for _ in range(CALLS)]},
        target=2,
    )


def run() -> Iterator[Result]:
    rng = np.random.default_rng(0)
    small = rng.normal(100, 15, (1_000, 20))
    np.testing.assert_allclose(ours().fit_transform(small), rival().fit_transform(small))
    for rows, columns in SHAPES:
        for kind, pair in kinds(rng.normal(100, 15, (rows, columns))).items():
            if columns == 20 or kind == "pandas":
                yield fit_and_transform(f"{rows:,} x {columns}, {kind}", *pair)

    rows, columns = SHAPES[0]
    coded = rng.lognormal(3, 0.5, (rows, columns)).round(2)
    coded[rng.random(rows) < 0.02, :5] = -999
    yield fit_and_transform(f"{rows:,} x {columns}, pandas, rounded, 5 columns with -999", *kinds(coded)["pandas"])

    for kind, pair in kinds(small).items():
        yield one_row(kind, *pair)
    yield one_row("pandas, 5 columns with -999", *kinds(coded[:1_000])["pandas"])

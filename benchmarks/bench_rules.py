"""The textbook rules beside the other ways to get the same answer in Python."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import scikit_posthocs
from feature_engine.outliers import OutlierTrimmer
from harness import Job, Result, race
from scipy import stats
from statsmodels.robust.scale import qn_scale
from statsmodels.stats.stattools import medcouple

from amiss import rules

SMALL = (100, 10_000)


def run(shrink: int = 1) -> Iterator[Result]:
    """Time every rule on small inputs, and on large ones divided by `shrink`."""
    for n in (*SMALL, 10_000_000 // shrink):
        yield from fences(n)
        yield from inliers(n)
    for n in (*SMALL, 1_000_000 // shrink):
        x = np.random.default_rng(0).lognormal(size=n)
        rival = {"statsmodels": lambda x=x: medcouple(x)}
        yield contest("medcouple", n, lambda x=x: rules.medcouple(x), rival, large=100)
    for n in (*SMALL, 40_000 // shrink):
        x = measurements(n)
        yield contest("Qn", n, lambda x=x: rules.qn(x), {"statsmodels": lambda x=x: qn_scale(x)}, large=10)
    for n in (*SMALL, 1_000_000 // shrink):
        yield gesd(n)


def contest(job: str, n: int, ours: Job, rivals: Mapping[str, Job], *, large: float) -> Result:
    """Race once on a large input. On a small one, which must be twice as fast, race over many calls."""
    ours()
    if n not in SMALL:
        return race(f"{job}, {n:,} values", ours, rivals, target=large)
    calls = 1000 if n == SMALL[0] else 10

    def repeated(once: Job) -> Job:
        return lambda: [once() for _ in range(calls)]

    rivals = {name: repeated(rival) for name, rival in rivals.items()}
    return race(f"{job}, {n:,} values, {calls:,} calls", repeated(ours), rivals, target=2)


def measurements(n: int) -> np.ndarray:
    """Normal values, of which one in a thousand is far out."""
    x = np.random.default_rng(0).normal(100, 10, n)
    x[::1000] += 200
    return x


def fences(n: int) -> Iterator[Result]:
    x = measurements(n)
    series, frame = pl.Series("x", x), pd.DataFrame({"x": x})

    def outside_box(values, low, high):
        return (values < low - 1.5 * (high - low)) | (values > high + 1.5 * (high - low))

    def far_from_median(away, median):
        return away > 3 * 1.4826 * median(away)

    def trimmer(method, fold):
        return OutlierTrimmer(capping_method=method, tail="both", fold=fold).fit_transform(frame)

    polars = {
        "z-score": lambda: (series - series.mean()).abs() > 3 * series.std(ddof=0),
        "IQR fence": lambda: outside_box(series, *series.quantile([0.25, 0.75], "linear")),
        "Hampel": lambda: far_from_median((series - series.median()).abs(), pl.Series.median),
    }
    others = {
        "z-score": {
            "NumPy": lambda: np.abs(x - x.mean()) > 3 * x.std(),
            "SciPy": lambda: np.abs(stats.zscore(x)) > 3,
            "feature-engine": lambda: trimmer("gaussian", 3),
        },
        "IQR fence": {
            "NumPy": lambda: outside_box(x, *np.percentile(x, [25, 75])),
            "SciPy": lambda: outside_box(x, *stats.quantile(x, np.array([0.25, 0.75]))),
            "feature-engine": lambda: trimmer("iqr", 1.5),
        },
        "Hampel": {
            "NumPy": lambda: far_from_median(np.abs(x - np.median(x)), np.median),
            "SciPy": lambda: np.abs(x - np.median(x)) > 3 * stats.median_abs_deviation(x, scale="normal"),
            "feature-engine": lambda: trimmer("mad", 3),
        },
    }
    for job, rule in (("z-score", rules.zscore), ("IQR fence", rules.iqr), ("Hampel", rules.hampel)):

        def ours(rule=rule):
            return rule(x).mask

        assert np.array_equal(ours(), polars[job]().to_numpy()), job
        yield contest(job, n, ours, {"Polars": polars[job], **others[job]}, large=1)
        if n not in SMALL and rule is not rules.zscore:
            yield contest(f"{job} without Polars", n, ours, others[job], large=4)


def inliers(n: int) -> Iterator[Result]:
    rng = np.random.default_rng(0)
    amounts = rng.lognormal(7, 1, n)
    amounts[::100] = 200
    yield from count_and_flag("near-unique", amounts)
    yield from count_and_flag("tied whole numbers", rng.lognormal(3, 1, n).round())
    yield from count_and_flag("tied prices", rng.lognormal(3, 1, 5000).round(2)[rng.zipf(1.5, n) % 5000])


def count_and_flag(shape: str, x: np.ndarray) -> Iterator[Result]:
    """Each rival counts in its own way. The two passes and the mask are then the same NumPy code for all."""
    series, database = pl.Series("x", x), duckdb.connect()
    database.register("given", pd.DataFrame({"x": x}))
    database.sql("create table t as from given")

    def flag(values, counts):
        values, counts = np.asarray(values), np.asarray(counts)
        left = counts[counts <= counts.mean() + 3 * counts.std(ddof=1)]
        return np.isin(x, values[counts > left.mean() + 3 * left.std(ddof=1)])

    rivals = {
        "Polars sort": lambda: flag(*series.sort().rle().struct.unnest().select("value", "len")),
        "Polars": lambda: flag(*series.value_counts()),
        "DuckDB": lambda: flag(*database.sql("select x, count(*) from t group by x").fetchnumpy().values()),
        "NumPy": lambda: flag(*np.unique(x, return_counts=True)),
    }
    assert np.array_equal(rules.inliers(x).mask, rivals["NumPy"]()), shape
    yield contest(f"inliers, {shape}", len(x), lambda: rules.inliers(x), rivals, large=2)
    if len(x) not in SMALL and shape != "near-unique":
        counting = {"DuckDB": lambda: database.sql("select x, count(*) from t group by x").fetchnumpy()}
        yield contest(f"inliers, {shape}, against counting alone", len(x), lambda: rules.inliers(x), counting, large=2)


def gesd(n: int) -> Result:
    x, steps = measurements(n), max(n // 1000, 10)
    rival = {"scikit-posthocs": lambda: scikit_posthocs.outliers_gesd(x, steps, hypo=True)}
    return contest(f"GESD for {steps:,}", n, lambda: rules.gesd(x, max_outliers=steps), rival, large=40)

"""All five checks of order, on 1M rows of 4 columns, beside ADTK's fastest check and pvanalytics' three."""

from dataclasses import replace

import numpy as np
import polars as pl
from harness import race

from amiss.checks.context import Context
from amiss.checks.order.kinds import ORDER_KINDS
from amiss.engines import open_source

ROWS, COLUMNS = 1_000_000, ("a", "b", "c", "d")


def sensors(series):
    rng, n = np.random.default_rng(0), ROWS // series
    time = np.datetime64("2020-01-01", "us") + np.arange(n) * np.timedelta64(15, "m")
    table = {"time": np.tile(time, series), "site": np.repeat(np.arange(series), n)}
    for name in COLUMNS:
        y = (
            50
            + 10 * np.sin(np.arange(ROWS) * np.pi / 48)
            + rng.normal(0, 0.05, ROWS).cumsum()
            + rng.normal(0, 0.3, ROWS)
        )
        y[rng.integers(ROWS, size=10)] += 30
        start = rng.integers(ROWS - 99)
        y[start : start + 99] = y[start]
        table[name] = y.round(2)
    return pl.DataFrame(table)


def ours(table):
    """From counted columns to worded candidates. It finds the order and the series, which the rivals are told."""
    source = open_source(table)
    summary = source.summarise(source.columns)

    def job():
        context = Context.of(source, summary)
        with np.errstate(all="ignore"):
            return [list(kind.propose["order"](context)) for kind in ORDER_KINDS]

    return job


def run():
    from adtk.detector import InterQuartileRangeAD, PersistAD, ThresholdAD
    from pvanalytics.quality import gaps, outliers

    for step in InterQuartileRangeAD, ThresholdAD:  # they write NaN among booleans, which pandas 3 refuses
        step._predict_core = lambda self, values, core=step._predict_core: core(self, values.fillna(0))
    for series in 1, 1_000:
        table = sensors(series)
        parts = [part.to_pandas().set_index("time")[name] for part in table.partition_by("site") for name in COLUMNS]
        # pvanalytics takes minutes, at a cost that is linear in rows, so it gets a hundredth of them.
        some = parts[: len(parts) // 100] or [part[: len(part) // 100] for part in parts]
        checks = gaps.stale_values_diff, gaps.interpolation_diff, outliers.hampel
        job, name = ours(table), f"order checks, 1M x 4 in {series:,} series"
        yield race(name, job, {"ADTK": lambda parts=parts: [PersistAD().fit_detect(part) for part in parts]}, target=1)
        rival = {"pvanalytics": lambda some=some, checks=checks: [check(part) for part in some for check in checks]}
        result = race(name, job, rival, target=20)
        yield replace(result, rivals={"pvanalytics (100 times a hundredth)": 100 * result.rivals["pvanalytics"]})

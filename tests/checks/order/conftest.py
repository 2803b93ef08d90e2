from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="session")
def weather():
    """Hourly temperatures with a daily cycle and changing weather, to two decimals."""

    def make(n=2_000, seed=0):
        rng, hours = np.random.default_rng(seed), np.arange(n)
        spells = np.convolve(rng.normal(size=n + 99), np.hanning(100), "valid") / 3
        return (15 + 4 * np.sin(hours * np.pi / 12) + spells + rng.normal(0, 0.2, n)).round(2)

    return make


@pytest.fixture(scope="session")
def hourly():
    def make(**columns):
        n = len(next(iter(columns.values())))
        start = datetime(2021, 1, 1)
        return pl.DataFrame(
            {"time": pl.datetime_range(start, start + timedelta(hours=n - 1), "1h", eager=True), **columns}
        )

    return make

import numpy as np
import polars as pl
import pytest


@pytest.fixture
def odd_table():
    """Makes a seeded table of awkward columns: tied, copied, blank, infinite or at the ends of float64."""

    def make(seed):
        rng = np.random.default_rng(seed)
        rows = int(rng.choice([1, 2, 7, 21, 60, 400]))
        base, level = rng.lognormal(size=rows), rng.integers(0, 4, rows)
        makers = [
            lambda: base,
            lambda: base * rng.choice([2, 1e-300, 1e305, -1]),
            lambda: base + rng.normal(size=rows) * 0.01,
            lambda: np.log(base),
            lambda: np.zeros(rows),
            lambda: np.full(rows, np.nan),
            lambda: 10.0**level,
            lambda: level + rng.normal(size=rows) * 0.01,
            lambda: rng.choice([-1.7e308, 1.7e308, 0, 5e-324], rows),
        ]
        columns = {}
        for number in range(rng.integers(1, 7)):
            values = makers[rng.integers(len(makers))]().copy()
            spoilt = rng.random(rows) < rng.choice([0, 0.01, 0.03, 0.6])
            values[spoilt] = rng.choice([np.nan, np.inf, -np.inf, 0, 1e308, -5, 300])
            columns[f"^n{number}$"] = pl.Series(values, nan_to_null=True)
        if rng.random() < 0.6:
            columns["level"] = pl.Series(["a", "b", "c", None]).gather(level)
        return pl.DataFrame(columns)

    return make

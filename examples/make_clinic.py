"""Write clinic.csv: a synthetic table of 1,200 visits, with a few faults planted in it.

python examples/make_clinic.py [OUT]
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

ROWS = 1200


def visits(seed=7):
    rng = np.random.default_rng(seed)
    age = np.clip(rng.normal(52, 14, ROWS), 18, 97).round()
    height = rng.normal(170, 9, ROWS).round()
    weight = (rng.normal(26, 2.5, ROWS) * (height / 100) ** 2).round(1)
    glucose = (rng.lognormal(4.55, 0.17, ROWS) + age / 5).round()
    nights = rng.poisson(0.7, ROWS)
    bill = (rng.lognormal(6.2, 0.5, ROWS) + 450 * nights).round(2)
    day = np.datetime64("2021-01-01") + rng.integers(0, 4 * 365, ROWS)

    glucose[rng.random(ROWS) < 0.08] = 0  # not measured
    bill = np.minimum(bill, 2000)  # the most that the insurer reports
    weight[412] *= 10  # a slipped decimal point
    year_only = rng.random(ROWS) < 0.06
    day[year_only] = day[year_only].astype("datetime64[Y]")

    return pl.DataFrame(
        {
            "visit_id": np.arange(10_001, 10_001 + ROWS),
            "visit_date": day,
            "ward": rng.choice(["north", "south", "east"], ROWS),
            "age": age.astype(int),
            "height_cm": height.astype(int),
            "weight_kg": weight.round(1),
            "glucose": glucose.astype(int),
            "nights": nights,
            "bill": bill,
        }
    )


if __name__ == "__main__":
    visits().write_csv(Path(sys.argv[1] if len(sys.argv) > 1 else "clinic.csv"))

"""Write clinic.csv: a synthetic table of 1,200 visits, with a few faults planted in it.

python examples/make_clinic.py [OUT]
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

ROWS = 1200
DAYS = 8 * 365


def visits(seed=7):
    rng = np.random.default_rng(seed)
    age = np.clip(rng.normal(52, 14, ROWS), 18, 97).round()
    height = rng.normal(170, 9, ROWS).round()
    weight = (rng.normal(26, 2.5, ROWS) * (height / 100) ** 2).round(1)
    glucose = (rng.lognormal(4.55, 0.17, ROWS) + age / 5).round()
    nights = rng.poisson(0.7, ROWS)
    bill = (rng.lognormal(6.2, 0.5, ROWS) + 450 * nights).round(2)
    elapsed = np.sort(rng.integers(0, DAYS - ROWS, ROWS)) + np.arange(ROWS)  # at most one visit a day
    day = np.datetime64("2017-01-01") + elapsed

    glucose[rng.random(ROWS) < 0.08] = 0  # not measured
    bill = np.minimum(bill, 2000)  # the most that the insurer reports
    weight[412] *= 10  # a slipped decimal point
    year_only = rng.random(ROWS) < 0.04
    day[year_only] = day[year_only].astype("datetime64[Y]")
    ward = rng.choice(["north", "south", "east"], ROWS)

    room = (21 - 3 * np.cos(2 * np.pi * elapsed / 365.25) + rng.normal(0, 0.3, ROWS)).round(1)
    room[700:745] = room[700]  # the thermometer froze
    patient_paid = (bill * rng.uniform(0.05, 0.4, ROWS)).round(2)
    insurer_paid = bill - patient_paid
    insurer_paid[[88, 640, 901]] += [45, 120, 80]  # corrected later, without the bill
    height[250] = 218  # a very tall patient or a slip of the pen: only the clinic can say

    return pl.DataFrame(
        {
            "visit_id": np.arange(10_001, 10_001 + ROWS),
            "visit_date": day,
            "ward": ward,
            "age": age.astype(int),
            "height_cm": height.astype(int),
            "weight_kg": weight.round(1),
            "glucose": glucose.astype(int),
            "nights": nights,
            "bill": bill,
            "insurer_paid": insurer_paid.round(2),
            "patient_paid": patient_paid,
            "room_temp_c": room,
        }
    )


if __name__ == "__main__":
    visits().write_csv(Path(sys.argv[1] if len(sys.argv) > 1 else "clinic.csv"))

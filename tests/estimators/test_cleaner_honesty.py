"""Values that look like placeholders and are not. `Cleaner` changes none of them."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from amiss import Cleaner


def tables(seed):
    rng = np.random.default_rng(seed)

    def drawn(values, rows=300):
        return rng.choice(values, rows).tolist()

    days = [date(2023, 1, 2) + timedelta(day) for day in range(364)]
    calm, renter = rng.random(800) < 0.15, rng.random(600) < 0.6
    invoices = np.repeat(np.arange(5001, 5062), [*rng.integers(5, 41, 60), 224])
    return {
        "outcomes": {"decision": ["Granted"] * 70 + ["Refused"] * 30, "consent": drawn(["Given", "Not given"], 100)},
        "validity": {"status": drawn(["valid", "invalid"])},
        "regions": {"region": drawn(["NA", "EMEA", "APAC"]), "origin": drawn(["XNA", "JFK", "ORD", "LAX", "SFO"])},
        "ratings": {"stars": drawn(["*", "**", "***", "****"])},
        "films": {"title": ["Unknown", *(f"The {word} Story" for word in range(200))]},
        "chromosomes": {"chromosome": drawn([*map(str, range(1, 23)), "X", "Y"], 1000)},
        "prices": {"price": ["Free"] * 20 + [f"{price:.2f}" for price in rng.lognormal(2, 0.5, 300)]},
        "places": {"place": drawn([*map(str, range(1, 21)), "DNF"], 400)},
        "returns": {"quantity": [*rng.geometric(0.25, 900).tolist(), -1, -1, -1, -2, -2, -4]},
        "signed": {"score": [*range(-10, -1), 0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 11, 13]},
        "sundays": {"day": days, "sales": [round(rng.normal(5000, 400)) * (day.weekday() < 6) for day in days]},
        "price list": {"price": drawn([19, 29, 49, 99])},
        "survival": {"time": [*rng.exponential(100, 134).clip(1, 560).astype(int).tolist(), 587, 991, 999]},
        "invoices": {"invoice": invoices, "customer": [None if one == 5061 else one % 37 for one in invoices.tolist()]},
        "floors": {name: np.where(calm, 2, 2 + rng.lognormal(2, 0.7, 800).round(1)) for name in ("so2", "no2")},
        "rent": {"renter": renter, "rent": np.where(renter, rng.normal(900, 150, 600).round(), 0)},
    }


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("case", tables(0))
def test_no_honest_cell_changes(case, seed):
    table = pl.DataFrame(tables(seed)[case])
    assert Cleaner().fit_transform(table)[table.columns].rows() == table.rows()

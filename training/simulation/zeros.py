"""False zeros and real ones."""

from __future__ import annotations

import numpy as np

from training.planting import Plant, some
from training.simulation.plain import honest, row_count


def closed_days(rng):
    days = np.datetime64("2020-01-01") + np.arange(row_count(rng, 60, 1500))
    takings = rng.normal(1, rng.uniform(0.05, 0.25), len(days)) * 10 ** rng.uniform(2, 4)
    closed = days.astype(int) % 7 == rng.integers(7)
    return honest({"day": days, rng.choice(["x", "sales", "visitors"]): np.where(closed, 0, takings.round())})


def none_for_some(rng):
    """An amount that is 0 just where a flag says so, or else for no reason."""
    n, name, fault = row_count(rng, 100), rng.choice(["x", "rent", "price", "salary", "area"]), rng.random() < 0.4
    has = rng.random(n) < rng.uniform(0.15, 0.95)
    amount = (rng.normal(1, rng.uniform(0.05, 0.2), n) * 10 ** rng.uniform(2, 4)).round() * has
    return {name: amount, "has": rng.permutation(has) if fault else has}, [Plant(name, [0], ("zero",), fault)]


def often_none(rng):
    """Amounts that the name says can be none, and that are far from none otherwise."""
    n, name = row_count(rng, 100), rng.choice(["tip", "debt", "bonus", "discount", "delay", "rainfall", "balance"])
    size = rng.lognormal(3, 0.5, n)
    amount = size * rng.lognormal(0, rng.uniform(0.1, 0.8), n) - 6 * (name == "balance") * rng.random(n) ** 9 * size
    return honest({name: amount.round(2) * (rng.random(n) < rng.uniform(0.3, 0.95)), "x": size.round(2)})


def twins(rng):
    """Two columns in lockstep, of which one is 0 in some rows at random."""
    a = rng.gamma(rng.uniform(1, 3), 5, n := row_count(rng, 500)).round(2)
    b = (a * rng.uniform(1, 9) * rng.normal(1, 0.03, n)).round(1)
    b[some(rng, n, 0.03, 0.2)] = 0
    return {"a": a, "b": b}, [Plant("b", [0], ("zero",))]


def not_rated(rng):
    """0 below marks that start at 1, or else the days of a week on which most people never do something."""
    n, fault = row_count(rng, 300), rng.random() < 0.6
    top = rng.choice([5, 5, 5, 10] if fault else [6, 7, 10])
    x = (1 + rng.binomial(top - 1, rng.uniform(0.5, 0.8), n)) * (rng.random(n) < rng.uniform(0.2, 0.85))
    name = rng.choice(["x", "rating" if fault else "days"])
    return {name: x}, [Plant(name, [0], ("zero",), fault)]


def zeros_among_signed(rng):
    """A reading that drops out to 0, or else a change that is often none."""
    n, fault = row_count(rng, 300), rng.random() < 0.4
    x = (rng.normal(12, 9, n) if fault else rng.standard_t(3, n) * 4).round(rng.integers(1, 3))
    x[some(rng, n, 0.04, 0.4)] = 0
    name = rng.choice(["x", "temperature" if fault else "change"])
    return {name: x}, [Plant(name, [0], ("zero",), fault)]


def rows_of_zeros(rng):
    """A failed test that left 0 in its results, or else the several measures of something that many lack."""
    n, fault, width = row_count(rng, 200), rng.random() < 0.6, rng.integers(2, 5)
    lost = rng.random(n) < (rng.uniform(0.005, 0.25) if fault else rng.uniform(0.08, 0.7))
    spreads, size = rng.uniform(0.3, 0.9, width), rng.normal(size=n) * rng.choice([0, 1])
    spreads[0] = rng.uniform(0.05, 0.2) if fault else spreads[0]  # one result that plainly cannot be 0
    table = {}
    for number, spread in enumerate(spreads):
        amounts = np.exp(rng.uniform(3, 6) + spread * (size + rng.normal(size=n)) / 1.4).round()
        table[f"x{number}"] = np.where(lost & (rng.random(n) < rng.choice([1, 0.7])), 0, amounts)
    return table, [Plant(name, [0], ("zero",), fault) for name in table]

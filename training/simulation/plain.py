"""Columns with nothing wrong, and what every simulation starts from."""

from __future__ import annotations

import numpy as np

from training import planting
from training.planting import Plant


def row_count(rng, least=8, most=6000):
    return int(np.exp(rng.uniform(np.log(least), np.log(most))))


def honest(table):
    return table, [Plant(name, None, None, fault=False) for name in table]


def plain_column(rng, n):
    scale = 10 ** rng.uniform(0, 3)
    x = [
        lambda: rng.normal(rng.choice([0, 3, 6, 15]), 1, n),
        lambda: rng.standard_t(rng.uniform(2.5, 6), n) + rng.choice([0, 8]),
        lambda: rng.lognormal(0, rng.uniform(0.3, 1.8), n),
        lambda: rng.gamma(rng.uniform(0.5, 4), 1, n) * (rng.random(n) < rng.choice([1, 0.7, 0.3])),
        lambda: 1 + rng.pareto(rng.uniform(1.1, 3.5), n),
        lambda: rng.beta(*rng.uniform(0.8, 4, 2), n) + rng.choice([0, 1]),
        lambda: rng.negative_binomial(rng.uniform(0.5, 20), rng.uniform(0.1, 0.9), n) / scale,
    ][rng.integers(7)]()
    return (x * scale).round(rng.choice([0, 0, 1, 2, 4, -1 * (scale > 10)]))


def noise(rng):
    n = row_count(rng, most=20_000)
    return honest({f"x{number}": plain_column(rng, n) for number in range(rng.integers(1, 8 if n < 3000 else 3))})


def heavy_tails(rng):
    """A short sample of a long tail is the look-alike of a stray."""
    n, scale = row_count(rng, most=2000), 10 ** rng.uniform(0, 3)
    bells = {f"t{k}": rng.standard_t(rng.uniform(2.5, 4), n) + rng.choice([0, 8]) for k in range(4)}
    amounts = {f"p{k}": 1 + rng.pareto(rng.uniform(1.1, 3), n) for k in range(4)}
    return honest({name: (x * scale).round(3) for name, x in (bells | amounts).items()})


def handfuls(rng):
    return honest({f"x{number}": plain_column(rng, n) for n in [rng.integers(7, 14)] for number in range(12)})


def faulty_noise(rng):
    x = (
        plain_column(rng, row_count(rng, 30))
        if rng.random() < 0.6
        else rng.normal(rng.uniform(40, 200), 10, row_count(rng, 9)).round(1)
    )
    found = planting.IN_NUMBERS[rng.integers(len(planting.IN_NUMBERS))](rng, "x", x)
    return {"x": x}, [found] if found else []

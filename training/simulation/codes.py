"""Numeric codes for missing, and honest numbers that look like them."""

from __future__ import annotations

import numpy as np

from training.planting import Plant, some
from training.simulation.plain import honest, row_count


def minus_one(rng):
    x = rng.poisson(rng.uniform(0.5, 3), row_count(rng, 200))
    x[some(rng, len(x), 0.007, 0.25)] = -1
    return {"x": x}, [Plant("x", [-1], ("code",))]


def questionnaire(rng):
    """Answers on short scales, with the same codes for no answer throughout."""
    n, table, plants = row_count(rng, 200), {}, []
    codes = [[9], [8, 9], [7, 9], [8], [0, 8, 9], [99], [77, 99], [-1], [-9], [-8, -9], [999]][rng.integers(11)]
    for name in map(str, range(rng.choice([1, 2, 4, 8]))):
        top = rng.choice([2, 2, 3, 4, 5, 7] if codes[-1] != 8 and 7 not in codes else [2, 2, 3, 4])
        x = rng.choice(np.arange(1, top + 1), n, p=rng.dirichlet(np.full(top, 4))) - (
            0 not in codes and rng.random() < 0.3
        )
        for code in codes:
            x[some(rng, n, 0.0005, 0.05) if code else some(rng, n, 0.1, 0.5)] = code
        table[name] = x if rng.random() < 0.97 or codes[-1] < 99 else np.full(n, codes[-1])
        plants += [
            Plant(name, codes, ("code", "zero") if top == 2 else ("code",)),
            Plant(name, [0], ("zero",), 0 in codes),
        ]
    return table, plants


def signed_scale(rng):
    """Marks from below zero, with or without codes further down."""
    n, reach = row_count(rng, 100), rng.choice([1, 1, 2, 3, 5])
    items = {f"x{k}": rng.binomial(2 * reach, rng.uniform(0.4, 0.75), n) - reach for k in range(rng.choice([1, 3, 6]))}
    codes = [[], [], [-9], [-99], [-66, -77, -88], [-9, -8]][rng.integers(6)]
    for x in items.values():
        for code in codes:
            x[some(rng, n, 0.005, 0.05)] = code
    plants = [Plant(name, codes, ("code",)) for name in items if codes]
    return items, [*plants, *(Plant(name, range(-reach, reach + 1), None, fault=False) for name in items)]


def design_levels(rng):
    """The settings of an experiment, or the numbers of its sites, which are used about equally."""
    levels = [[-1, 0, 1, 2, 3], [-1, 0, 2, 4, 6, 8, 10, 15, 20, 30], [1, 2, 3, 4, 7], [0, 1, 3, 9], [1, 2, 4, 8]]
    return honest({"x": np.repeat(levels[rng.integers(5)], row_count(rng, 5, 500))})


def price_list(rng):
    prices = np.sort(
        rng.choice([5, 9, 15, 19, 25, 29, 39, 49, 59, 69, 79, 149, 199, 299, 499], rng.integers(3, 9), replace=False)
    )
    prices = np.append(prices, 99 if prices[-1] < 99 else 999)
    return honest(
        {rng.choice(["price", "x"]): rng.choice(prices, row_count(rng, 50), p=rng.dirichlet(np.full(len(prices), 2)))}
    )


def numbered_things(rng):
    """Numbers given to routes or shirts, of which 99 or 999 is just one."""
    top = rng.choice([99, 999])
    numbers = np.append(rng.choice(top - 1, rng.integers(top // 6 + 20, top - 10), replace=False) + 1, top)
    return honest({"x": rng.choice(numbers, row_count(rng, 300), p=rng.dirichlet(np.full(len(numbers), 3)))})

"""Open last classes, and the ends that scales and calendars have by nature."""

from __future__ import annotations

import numpy as np

from training.planting import Plant
from training.simulation.plain import honest, row_count


def open_ended_count(rng):
    top = rng.integers(5, 16)
    x = np.minimum(rng.negative_binomial(rng.uniform(1, 3), rng.uniform(1.2, 4) / (top + 3), row_count(rng, 500)), top)
    return {"x": x}, [Plant("x", [top], ("ceiling",))]


def scales(rng):
    n, top, low = (
        row_count(rng, 50),
        rng.choice([4, 5, 5, 7, 7, 9, 10, 15, 20, 100]),
        rng.choice([0, 0, 1, 1, 1, -1, -2, -3]),
    )
    levels = np.arange(low, top + 1 if low >= 0 else 1 - low)
    shares = rng.dirichlet(np.full(len(levels), rng.choice([2, 20]))) + rng.choice([0, 0.3, 1]) * (levels == levels[-1])
    uneven = rng.choice([1, 2, 3, 4, 6, 7, 8, 9, 12], rng.integers(3, 6), replace=False)
    return honest({"x": rng.choice(levels, n, p=shares / shares.sum()), "y": rng.choice(uneven, n)})


def symptom_scales(rng):
    """The look-alike of an open-ended count: items that most people score low on, and some at the very top."""
    n, top, low = row_count(rng, 200), rng.choice([4, 5, 6, 7, 9, 10]), rng.integers(2)
    items = (rng.negative_binomial(1.5, rng.uniform(2, 4) / (top + 3), n) + low for _ in range(rng.integers(3, 9)))
    return honest({f"item{number}": np.minimum(x, top) for number, x in enumerate(items)})


def standard_sizes(rng):
    """The look-alike of bands: doses, packs and tiers, which lie ever further apart and are each exact."""
    sizes = [2.0 ** np.arange(9), [1, 2, 5, 10, 20, 25, 50, 100, 200, 500], [1, 2, 3, 4, 6, 8, 12, 16, 24, 36]]
    levels = np.array(sizes[rng.integers(3)][: rng.integers(6, 11)]) * rng.choice([1, 5, 10, 100])
    name = rng.choice(["x", "dose", "size", "price"])
    return honest({name: rng.choice(levels, row_count(rng, 100), p=rng.dirichlet(np.full(len(levels), 3)))})


def days_of_a_year(rng):
    """All the days of a year, or weeks or hours, are a natural bound that many reach."""
    whole = rng.choice([24, 52, 60, 365])
    return honest({"x": np.minimum(rng.integers(0, whole * rng.choice([1.1, 1.3, 3, 8]), row_count(rng, 300)), whole)})


def multipliers(rng):
    n = row_count(rng, 100)
    return honest(
        {"x": 1 + (rng.exponential(rng.uniform(0.2, 2), n) * (rng.random(n) < rng.uniform(0.1, 0.9))).round(2)}
    )

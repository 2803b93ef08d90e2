"""Strays and slips of unit, with their look-alikes."""

from __future__ import annotations

import numpy as np

from training import planting
from training.planting import Plant, some
from training.simulation.plain import honest, row_count


def two_units(rng):
    """Some rows of a measurement in its other usual unit."""
    name, centre, spread, factor, offset = [
        ("weight", 72, 0.11, 2.2046, 0), ("weight", 165, 0.11, 1 / 2.2046, 0), ("height", 170, 0.05, 1 / 2.54, 0),
        ("height", 67, 0.05, 2.54, 0), ("height", 1.7, 0.05, 100, 0), ("temp", 37, 0.015, 1.8, 32),
    ][rng.integers(6)]  # fmt: skip
    x = rng.normal(centre, centre * spread, row_count(rng, 100))
    rows = some(rng, len(x), high=0.2)
    x[rows] = x[rows] * factor + offset
    return {name: x.round(2)}, [Plant(name, set(x.round(2)[rows].tolist()), planting.FAR)]


def strays(rng):
    """One value, or a clump, far outside a bell."""
    n, centre = row_count(rng, most=20_000), rng.choice([0, 50, 80, 170])
    count = 1 if rng.random() < 0.6 else len(some(rng, n, high=0.3))
    far = (
        centre
        + 10 * rng.choice([-1, 1]) * rng.uniform(8, 16 if count == 1 else 40)
        + rng.normal(0, rng.choice([0, 4]), count)
    ).round(1)
    x = np.append(rng.normal(centre, 10, n).round(1), far)
    return {"x": x}, [Plant("x", set(far.tolist()), planting.FAR[:2], unless=("slip",))]


def stray_amount(rng):
    x = rng.lognormal(rng.uniform(2, 8), rng.uniform(0.3, 1.5), row_count(rng, 30)).round(2)
    x[0] = round(x.max() * 10 ** rng.uniform(1.3, 3.5), 2)
    return {"x": x}, [Plant("x", [x[0]], planting.FAR[:2])]


def year_astray(rng):
    """A mistyped year, centuries from the rest."""
    year = rng.integers(1990, 2025) - rng.gamma(rng.uniform(1, 4), rng.uniform(3, 20), row_count(rng, 60)).round()
    year[0] = wrong = rng.choice([year[0] // 10, year[0] + 900, year[0] + 200, rng.integers(1000, 1300)])
    return {"x": year}, [Plant("x", [wrong], planting.FAR[:2])]


def rare_but_possible(rng):
    """The look-alike: bodies have longer tails than a bell, well within what they can be."""
    name, centre, spread = [("height", 170, 9), ("weight", 72, 11), ("pulse", 72, 10), ("sbp", 125, 14)][
        rng.integers(4)
    ]
    scores = rng.normal(0, 1, row_count(rng, 100))
    other = scores + rng.normal(0, rng.uniform(0.7, 3), len(scores))
    scores[0] = rng.uniform(4.5, 6)
    return honest({name: (centre + spread * scores).round(), "y": other.round(2)})


def past_a_limit(rng):
    """A reading that its quantity rules out, though it lies no further off than a long tail would reach."""
    name, median, spread, limit = [
        ("age", 45, 0.25, 122), ("pass_rate", 65, 0.12, 100), ("pct", 60, 0.15, 100), ("bmi", 28, 0.3, 110),
        ("hours_per_day", 7, 0.35, 24), ("mother_age", 28, 0.22, 62), ("bedrooms", 3, 0.5, 30), ("gpa", 3, 0.1, 5),
    ][rng.integers(8)]  # fmt: skip
    x = (median * rng.lognormal(0, spread, row_count(rng, 60))).round(rng.integers(2))
    x = np.append(x[x < limit], wrong := round(limit * rng.uniform(1.1, 1.6)))
    return {name: x}, [Plant(name, [wrong], planting.FAR[:2])]


def few_values(rng):
    """A handful of values, of which one is of quite another size."""
    x = rng.normal(80, rng.choice([0, 4, 10]), rng.integers(5, 16)).round()
    if rng.random() < 0.3:  # mostly one value, and a step or two above it
        x = np.append(np.full(len(x), 80), [160, 240])
        return {"x": np.append(x, far := 80 * rng.integers(30, 200))}, [Plant("x", [far], planting.FAR[:2])]
    far = float(rng.choice([x[0] * 1000, x[0] * 10 + 3, rng.integers(3, 15)]))
    return {"x": np.append(x, far)}, [Plant("x", [far], planting.FAR[:2])]


def large_in_everything(rng):
    n = row_count(rng, 50)
    size = np.append(rng.normal(50, rng.uniform(4, 12), n), rng.uniform(130, 350))
    return honest(
        {"a": size.round(1), "b": (size * rng.lognormal(rng.uniform(0, 3), rng.uniform(0.03, 0.15), n + 1)).round(1)}
    )

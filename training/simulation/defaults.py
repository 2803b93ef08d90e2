"""Default dates, years, positions and labels, with their look-alikes."""

from __future__ import annotations

import numpy as np

from training.planting import Plant, some
from training.simulation.plain import honest, row_count


def _days(rng, n):
    span = int(np.exp(rng.uniform(np.log(200), np.log(20_000))))
    ago = rng.integers(0, span, n) if rng.random() < 0.5 else rng.exponential(span / 4, n).astype(int)
    return np.datetime64("2024-12-31") - rng.integers(0, 5000) - ago


def honest_dates(rng):
    days = _days(rng, n := row_count(rng, 30))
    if rng.random() < 0.5:  # a few events long before the rest
        days[: rng.integers(1, 6)] = days.min() - rng.integers(400, 30_000)
        return {"day": days}, [Plant("day", [days[0].item()], ("date",), fault=False)]
    if rng.random() < 0.3:  # busy days, as releases and deadlines make
        rows = some(rng, n, 0.1, 0.6)
        days[rows] = rng.choice(days[:30], len(rows))
    return honest({"day": days})


def default_date(rng):
    days = _days(rng, row_count(rng, 100))
    known = rng.choice(
        ["1900-01-01", "1970-01-01", "9999-12-31", "2099-12-31", "1899-12-30", "1901-01-01", "2050-01-01"]
    )
    value = [np.datetime64(known), np.datetime64(known), days.min() - rng.integers(3000, 30_000), days[0]][
        rng.integers(4)
    ]
    days[some(rng, len(days), 0.003 if value == np.datetime64(known) else 0.02)] = value
    return {"day": days}, [Plant("day", [value.item()], ("date", "default"))]


def coarse_dates(rng):
    days = _days(rng, row_count(rng, 200))
    rows, (unit, later) = some(rng, len(days), 0.05, 0.6), [("M", 0), ("Y", 0), ("M", 14)][rng.integers(3)]
    days[rows] = days[rows].astype(f"datetime64[{unit}]").astype("datetime64[D]") + later
    name = rng.choice(["day", "day", "lease_start"]) if unit == "M" else "day"
    return {name: days}, [Plant(name, None, ("coarse",), fault=name == "day")]


def honest_births(rng):
    year = rng.normal(1970, 12, row_count(rng, 1500, 9000)).round()
    for boom in rng.choice(year, 4):
        year[some(rng, len(year), 0.003, 0.012)] = boom
    return honest({"birth_year": year})


def default_year(rng):
    n, name = row_count(rng, 1500, 9000), rng.choice(["birth_year", "yob", "year_built", "x"])
    year, kind, rows = (
        rng.normal(rng.uniform(1960, 1985), 12, n).round(),
        rng.choice(["a", "b"], n),
        some(rng, n, 0.02, 0.1),
    )
    year[rows] = value = rng.choice([1900, 1970, 1969, 1980])
    kind[rows], kind[some(rng, n, 0.003, 0.01)] = "c", "c"
    return {name: year} | ({"kind": kind} if rng.random() < 0.5 else {}), [Plant(name, [value], ("default",))]


def default_position(rng):
    n, digits, names = row_count(rng, 500), rng.choice([1, 3, 5]), [("lat", "lon"), ("a", "b")][rng.integers(2)]
    points, rows = rng.normal([40, -98], rng.uniform(1, 8), (n, 2)).round(digits), some(rng, n, 0.02, 0.1)
    fault = rng.random() < 0.6  # or else the flats of one building
    away = fault * rng.choice([0, 0, 40])
    points[rows if fault and not away else rows[:7]] = point = points[0] + away
    plants = [Plant(name, [value], ("default",), fault) for name, value in zip(names, point.tolist(), strict=True)]
    return dict(zip(names, points.T, strict=True)), plants


def labels(rng):
    """Among keys that are otherwise unique, one that repeats is a default. Among invoices, one is just long."""
    n, fault = row_count(rng, 200, 3000), rng.random() < 0.5
    keys = rng.choice(10**7, n, replace=False) + 10**7
    keys = keys if fault else rng.choice(keys[: int(n * rng.uniform(0.3, 1))], n)
    keys[some(rng, n, 0.04 if fault else 0.01, 0.15 if fault else 0.03)] = value = rng.choice(
        [keys[0], 11111111 if fault else keys[0]]
    )
    if rng.random() < 0.5:
        return {"id": [f"u{key}@a.org" for key in keys]}, [Plant("id", [f"u{value}@a.org"], ("label",), fault)]
    return {"id": keys}, [Plant("id", [value], ("label",), fault)]


def postcodes(rng):
    n, count, fault = row_count(rng, 1000), rng.integers(40, 200), rng.random() < 0.6
    codes, home, rows = (
        rng.choice(np.arange(10_000, 99_000), count, replace=False),
        rng.integers(0, count, n),
        some(rng, n, 0.02, 0.1),
    )
    if not fault:  # a large district that straddles a border
        home[rows] = rng.choice([9, 10], len(rows))
    code = codes[home]
    code[rows] = codes[9]
    return {"zip": code, "town": [f"town {place // 10}" for place in home]}, [
        Plant("zip", [codes[9]], ("label",), fault)
    ]

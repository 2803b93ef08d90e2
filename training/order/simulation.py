"""Honest series of many sorts, with the look-alikes of every fault among them, and the faults to plant in them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter


def between(rng, low, high):
    """A draw that is even in its logarithm."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def drift(rng, n, memory):
    """Noise of unit spread that forgets itself in about `memory` steps."""
    keep = np.exp(-1 / memory)
    return lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.normal(size=n), zi=[keep * rng.normal()])[0]


def smooth(rng, n, memory):
    y = lfilter([1], [1, -np.exp(-4 / memory)], drift(rng, n + 200, memory))[200:]
    return y / y.std()


def spells(rng, n, mean):
    """The number of the spell that each step is in."""
    return np.cumsum(rng.random(n) < 1 / mean)


def wave(rng, t):
    return np.sin(2 * np.pi * t) + rng.uniform(0, 0.5) * np.sin(4 * np.pi * t + rng.uniform(0, 6))


def season(rng, n, t):
    swing = wave(rng, t) * np.exp(0.25 * smooth(rng, n, 200))
    return (
        rng.choice([0, 4, 6, 10, 40])
        + swing
        + rng.uniform(0.2, 1.5) * smooth(rng, n, between(rng, 20, 300))
        + rng.normal(0, between(rng, 0.003, 0.3), n)
    )


def solar(rng, n, t):
    sun = np.clip(np.sin(2 * np.pi * t) + rng.uniform(-0.2, 0.3) + 0.2 * np.sin(t / 58), 0, None)
    cloud = np.clip(drift(rng, n, between(rng, 1, 6)) + 1.5 * smooth(rng, n, 80) - rng.uniform(0, 1), 0, None)
    power = np.minimum(sun * (0.1 + 0.9 * np.exp(-cloud)) * rng.normal(1, 0.004, n), rng.choice([0.8, 9, 9]))
    return np.where(power > 0, power, rng.choice([0, 0, 1]) * rng.normal(-0.003, 0.0002, n))


def rain(rng, n, t):
    wet = drift(rng, n, between(rng, 0.7, 15)) + rng.uniform(0, 0.9) * np.sin(np.arange(n) / between(rng, 40, 400))
    return (wet > rng.uniform(0, 1.7)) * rng.gamma(0.6, 1, n)


def floor(rng, n, t):
    y = season(rng, n, t) + rng.uniform(0, 3) * np.sin(np.arange(n) * rng.uniform(2, 12) / n)
    y = y - np.quantile(y, rng.uniform(0.02, 0.5))
    y = np.maximum(y, 0) if rng.random() < 0.6 else np.logaddexp(0, 4 * y) / 4 + 0.002 * smooth(rng, n, 300)
    return rng.choice([y, y + 0.1, 10 - y])


def returns(rng, n):
    return rng.standard_t(rng.uniform(4, 10), n) * np.exp(0.45 * drift(rng, n, 60))


def peg(rng, n, t):
    y = 5 * np.exp(np.cumsum(returns(rng, n) * 0.015))
    for _ in range(rng.integers(1, 3)):
        start, length = rng.integers(n) * rng.integers(2), int(between(rng, 5, n / 2))
        y[start : start + length] = y[start].round(rng.integers(1, 3))
    return y


def steps(rng, n, t):
    spell = spells(rng, n, between(rng, 2, 60) * np.exp(rng.uniform(0, 1.2) * smooth(rng, n, n / 4)))
    return 20 + np.cumsum(rng.choice([-2, -1, 1, 1, 2, 4], spell[-1] + 1) * rng.choice([0.25, rng.random()]))[spell]


def balance(rng, n, t):
    busy = drift(rng, n, between(rng, 0.5, 6)) > rng.uniform(-0.7, 0.7)
    spent = np.cumsum(busy * rng.lognormal(0, rng.uniform(1, 2), n))
    paid = np.maximum.accumulate(spent * (np.arange(n) % 30 == 0))
    return spent[-1] / n * 60 + paid - spent


def switched(rng, n, t):
    on = spells(rng, n, between(rng, 5, max(n / 40, 6))) % 2 if rng.random() < 0.5 else (t % 1 > 0.6) * (t % 7 < 5)
    return on * rng.normal(5, between(rng, 0.05, 1), n) + rng.choice([0, 1]) * rng.normal(1, 0.05, n)


def counts(rng, n, t):
    rate = between(rng, 0.05, 300) * np.exp(rng.uniform(0, 1.5) * wave(rng, t) + 0.4 * smooth(rng, n, 100))
    return rng.poisson(rate * rng.gamma(shape := between(rng, 1, 100), 1 / shape, n)).astype(float)


def meter(rng, n, t):
    total = np.cumsum(counts(rng, n, t))
    return total - np.maximum.accumulate(total * (np.diff(t // 1, prepend=0) > 0))


def epidemic(rng, n, t):
    rate = between(rng, 3, 3000) * np.exp(1.5 * smooth(rng, n, 150)) * np.minimum(np.arange(n) / 60, 1) ** 4
    return np.cumsum(rng.poisson(rate * rng.gamma(20, 1 / 20, n) * (1 - 0.4 * (np.arange(n) % 7 == 0)))).astype(float)


def storms(rng, n, t):
    bursts = (rng.random(n) < between(rng, 0.01, 0.08)) * rng.lognormal(0, 1, n)
    rise = lfilter([1], [1, -rng.uniform(0, 0.8)], bursts)
    return (1 + lfilter([1], [1, -rng.uniform(0.7, 0.98)], rise)) * rng.normal(1, between(rng, 0.002, 0.05), n)


def sawtooth(rng, n, t):
    used = np.cumsum(rng.gamma(between(rng, 0.3, 30), 1, n))
    return 1.2 - used / used[-1] * max(n / between(rng, 15, 150), 4) % 1


def scheduled(rng, n, t):
    due = np.diff(t // rng.choice([1, 1, 7]), prepend=0) > 0
    return rng.normal(10, 1, n) + due * between(rng, 5, 60) * rng.normal(1, 0.15, n) * rng.choice([1, -0.15])


def timetable(rng, n, t):
    period = rng.choice([7, 24, 48, 168])
    return rng.gamma(5, 1, period)[np.arange(n) % period] * (1 + 0.1 * spells(rng, n, 20 * period))


def weekdays(rng, n, t):
    y = 50 * np.exp(np.cumsum(returns(rng, n) * 0.01))
    return y[np.maximum.accumulate(np.arange(n) * ((np.arange(n) % 7 < 5) & (rng.random(n) > 0.04)))]


_FAST, _ANY = (1 / 288, 1 / 96, 1 / 48, 1 / 24), (1 / 288, 1 / 96, 1 / 24, 1 / 24, 1, 1, 30.4375)
# Each sort's recipe, and the days that may lie between its readings.
SORTS = {
    "noise": (lambda rng, n, t: 10 + drift(rng, n, between(rng, 0.1, 30)), _ANY),
    "skewed noise": (lambda rng, n, t: np.exp(rng.uniform(0.2, 1.2) * drift(rng, n, between(rng, 0.1, 10))), _ANY),
    "walk": (lambda rng, n, t: 100 + np.cumsum(rng.normal(size=n)), _ANY),
    "price": (lambda rng, n, t: 50 * np.exp(np.cumsum(returns(rng, n)) * min(0.015, n**-0.5)), (1 / 24, 1, 1, 30.4375)),
    "season": (season, _FAST),
    "trend": (
        lambda rng, n, t: 100 + np.arange(n) * between(rng, 0.01, 5) + drift(rng, n, between(rng, 0.3, 100)),
        _ANY,
    ),
    "counts": (counts, _ANY),
    "steps": (steps, _ANY),
    "solar": (solar, _FAST),
    "rain": (rain, (1 / 24, 1)),
    "floor": (floor, _FAST),
    "peg": (peg, (30.4375,)),
    "switched": (switched, _FAST),
    "balance": (balance, (1,)),
    "total": (lambda rng, n, t: np.cumsum(counts(rng, n, t)), _ANY),
    "steady counter": (
        lambda rng, n, t: np.cumsum(between(rng, 1, 99) * (1 + between(rng, 1e-4, 0.05) * smooth(rng, n, 50))),
        _ANY,
    ),
    "meter": (meter, _FAST),
    "epidemic": (epidemic, (1,)),
    "storms": (storms, (1 / 24, 1)),
    "sawtooth": (sawtooth, (1 / 24, 1)),
    "scheduled": (scheduled, _FAST),
    "timetable": (timetable, (1 / 24, 1)),
    "weekdays": (weekdays, (1,)),
}


PLAIN = ("noise", "walk", "price", "season", "trend", "counts", "steps")  # the rest are look-alikes of faults


@dataclass
class Panel:
    """`values` has one line for each column and series, and `tick` is in days."""

    values: np.ndarray
    tick: float


def simulate(rng, sort, n, series=1, columns=1):
    recipe, ticks = SORTS[sort]
    tick = (
        ticks[rng.integers(len(ticks))]
        if n < 2_000
        else min(ticks[rng.integers(len(ticks))], 1 if n < 50_000 else 1 / 24)
    )
    t = np.arange(n) * (tick if tick < 1 else 1 / 7 if tick == 1 else 1 / 12)
    values = np.empty((columns, series, n))
    for column in values:
        column[:] = [recipe(rng, n, t) for _ in range(series)]
        if series > 1 and sort in ("noise", "season", "price") and rng.random() < 0.5:  # holidays and crashes
            days = rng.random(n) < 3 / n
            column *= 1 - rng.uniform(0.2, 0.5) * (np.minimum(np.cumsum(days), 1) if sort == "price" else days)
        if (column % 1).any():
            column *= between(rng, 0.1, 1000) if sort not in ("peg", "steps") else 1
            step = np.abs(np.diff(column)).mean() + 1e-9
            digits = 4 if sort in ("peg", "steps") else -int(np.floor(np.log10(step * between(rng, 0.003, 8))))
            column[:] = column.round(digits) if rng.random() < 0.9 else column
    if columns > 1 and sort == "season" and rng.random() < 0.5:  # as a dew point meets the temperature in fog
        spread = np.maximum(smooth(rng, n, 40) + rng.uniform(0.5, 2), 0) * values[0].std()
        values[1] = values[0] - spread.round(decimals(values[0, 0]))
    return Panel(values, tick)


def decimals(y):
    return next(
        (digits for digits in range(7) if np.allclose(y, y.round(digits), rtol=1e-12, atol=0, equal_nan=True)), 12
    )


def plant(rng, kind, y, tick, other=None):
    """Change `y` in place, and give the first and last places changed, or None if nothing that matters would be."""
    n, digits = len(y), decimals(y)
    length = {"blip": rng.choice([1, 1, 1, 1, 1, 2, 2, 3, 5, 9]), "shift": rng.integers(n // 10, n // 2)}.get(kind)
    length = int(length or between(rng, 5, max(min(n / 5, 400), 7)))
    ends = rng.random() < {"shift": 0.6, "stuck": 0.1, "copied": 0.1, "blip": 0.06}.get(kind, 0)
    first = n - length if ends else int(rng.integers(8, n - length - 2))
    part, old = slice(first, first + length), y[first : first + length].copy()
    rough, bend = (np.quantile(np.abs(np.diff(y[max(first - 200, 0) : first + 200], each)), 0.97) for each in (1, 2))
    if kind == "blip" and length == 1:  # on a smooth curve, less than a step is plain to see
        rough = min(rough, 1.5 * bend)
    if kind == "stuck" and tick > 20 and rng.random() < 0.9:  # a monthly figure that stands still was mostly set
        return None
    if kind == "stuck":
        new = np.full(length, y[first - 1] if rng.random() < 0.75 else rng.choice([0, 0, rng.choice(y)]))
    elif kind == "interpolated":
        new = np.linspace(y[first - 1], y[first + length], length + 2)[1:-1].round(digits + rng.choice([0, 0, 2, 9]))
        if np.ptp(new) < 4 * 10.0**-digits:
            return None
    elif kind == "copied":
        day = max(round(1 / tick), 1)
        lag = -(-length // day) * day * rng.choice([1, 1, 7]) if rng.random() < 0.8 else length + rng.integers(n // 2)
        if other is None and lag > first:
            return None
        new = y[first - lag : first - lag + length] if other is None else other[part]
        if len(np.unique(new)) < 5:
            return None
    elif kind == "blip" and (np.diff(y) >= 0).all() and rough and rng.random() < 0.7:  # a total is revised
        change = (
            -rough * between(rng, 0.003, 10) - y[first] + y[first - 1]
            if rng.random() < 0.6
            else rough * between(rng, 4, 50)
        )
        y[first:] += np.floor(change * 10**digits) / 10**digits
        return first, first
    elif kind == "blip":
        moved = (old + rng.choice([-1, 1]) * rough * between(rng, 2, 30) * rng.uniform(0.85, 1.15, length)).round(
            digits
        )
        new = [moved, moved, moved, old * 0, old * rng.choice([0.1, 10])][rng.integers(5)]
        if not np.abs(new - old).min() > 1.7 * rough > 0:
            return None
    else:
        moved = (old + rng.choice([-1, 1]) * rough * between(rng, 1.3, 20)).round(digits)
        factor = rng.choice([2.20462, 2.54, 3.28084, 10, 100, 1000, 1000, 1e6, between(rng, 1.3, 4)]) ** rng.choice(
            [-1, 1]
        )
        new = moved if tick <= 1 and rng.random() < 0.5 else (old * factor).round(digits + 3 * (factor < 0.2))
        if not np.median(np.abs(new - old)[:5]) > 1.2 * rough * min(factor, 1) ** (new is not moved) > 0:
            return None
    if kind == "stuck" and not new[0] and np.mean(y == 0) > 0.02 and not (tick < 1 and 2 / tick < length):
        return None
    if kind in ("stuck", "interpolated", "copied") and np.mean(np.diff(old) != 0) < 0.3:
        return None
    y[part] = new
    return first, first + length - 1

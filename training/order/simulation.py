"""Honest series of many sorts, with the look-alikes of every fault among them."""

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
    return (y / y.std()).clip(-5, 5)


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
    return (wet > rng.uniform(0, 2.2)) * rng.gamma(0.6, 1, n) * rng.lognormal(0, rng.uniform(0, 0.9), n)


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
    busy = drift(rng, n, between(rng, 0.5, 6)) > rng.uniform(-0.9, 0.5)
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
    return rng.normal(10, 1, n) + due * between(rng, 5, 300) * rng.normal(1, 0.15, n) * rng.choice([1, -0.15])


def timetable(rng, n, t):
    period = rng.choice([7, 24, 48, 168])
    return rng.gamma(5, 1, period)[np.arange(n) % period] * (1 + 0.1 * spells(rng, n, 20 * period))


def weekdays(rng, n, t):
    y = 50 * np.exp(np.cumsum(returns(rng, n) * 0.01))
    return y[np.maximum.accumulate(np.arange(n) * ((np.arange(n) % 7 < 5) & (rng.random(n) > 0.04)))]


def rough(rng, n, memory):
    """Like `drift`, but from shocks with heavy tails, which come in busy and quiet spells."""
    y = lfilter([1], [1, -np.exp(-1 / memory)], returns(rng, n))
    return y / y.std()


def profile(rng, t, harmonics=4):
    """A daily round with steep ramps, of unit spread."""
    y = sum(rng.normal() / k**1.3 * np.sin(2 * np.pi * k * t + rng.uniform(0, 7)) for k in range(1, harmonics + 1))
    return y / (y.std() + 1e-9)


def demand(rng, n, t):
    workday, weekend = profile(rng, t), profile(rng, t, 2)
    rest = lfilter([0.3], [1, -0.7], t % 7 > 5)
    daily = rng.uniform(0.06, 0.25) * (workday + rest * (0.4 * weekend - 0.4 * workday - 0.5))
    weather = 0.1 * smooth(rng, n, 200) + between(rng, 0.005, 0.04) * rough(rng, n, 12)
    return np.exp(daily * np.exp(0.2 * smooth(rng, n, 100)) + weather + between(rng, 5e-4, 0.01) * returns(rng, n))


def weather(rng, n, t):
    """A temperature or a humidity: fronts and showers move it at a stroke, and it then recovers."""
    fronts = lfilter(
        [1], [1, -rng.uniform(0.7, 0.98)], (rng.random(n) < 0.004) * rng.exponential(between(rng, 0.2, 0.7), n)
    )
    y = wave(rng, t) * np.exp(0.4 * smooth(rng, n, 50)) * 0.6 + rough(rng, n, 60) + smooth(rng, n, 2_000) - fronts
    return rng.choice([y, y + 10, np.minimum(75 - 14 * y, 100)]) + rng.normal(0, between(rng, 0.005, 0.1), n)


def wind(rng, n, t):
    """Its speed, its direction, or a turbine's power."""
    memory = between(rng, 5, 60)
    east, north = (rough(rng, n, memory) + rng.normal(0, 0.15, n) + rng.normal(0, 0.5) for _ in range(2))
    speed = np.hypot(east, north)
    bearing = (np.degrees(np.arctan2(east, north)) % 360).round(-rng.integers(2))
    return rng.choice([speed * (speed > 0.3), (6 * speed).round() * 1.15, bearing, (speed**3 - 0.1).clip(0, 8)])


def pollution(rng, n, t):
    y = np.exp(
        rng.uniform(0.4, 1) * rough(rng, n, between(rng, 4, 40)) + 0.2 * profile(rng, t) + rng.normal(0, 0.07, n)
    )
    return np.maximum((y * between(rng, 4, 90)).round(), rng.integers(1, 4))


def traffic(rng, n, t):
    """Vehicles counted, or their speed, which drops in a jam."""
    busy = np.exp(rng.uniform(0.5, 1) * profile(rng, t) - 0.4 * (t % 7 > 5) + 0.12 * rough(rng, n, 5))
    jam = (np.log(busy) + 0.5 * drift(rng, n, 4) - np.quantile(np.log(busy), 0.93)).clip(0)
    return rng.choice([rng.poisson(busy * between(rng, 5, 3_000)), 65 / (1 + 4 * jam) + rng.normal(0, 2, n)]) * 1.0


def household(rng, n, t):
    awake = np.exp(profile(rng, t) - 0.5) * (smooth(rng, n, 300) < 2)
    used = (rng.random(n) < between(rng, 0.01, 0.2) * awake) * rng.lognormal(1.5, 0.7, n)
    base = rng.choice([0, 1, 1]) * rng.gamma(between(rng, 4, 200), 1, n)
    return base / (base.mean() + 1e-9) + np.convolve(used, rng.random(rng.integers(1, 6)))[:n]


def attention(rng, n, t):
    """Page views, or shares traded: news lifts them at once, and they fade."""
    news = lfilter([1], [1, -rng.uniform(0.2, 0.7)], (rng.random(n) < 0.04) * rng.exponential(0.5, n))
    level = 0.4 * smooth(rng, n, 150) + 0.1 * wave(rng, t) + between(rng, 0.08, 0.3) * rough(rng, n, 2)
    return (between(rng, 100, 1e6) * np.exp(level + news)).round()


def reports(rng, n, t):
    """Cases a day, which wait over weekends and holidays."""
    total = epidemic(rng, n, t)
    is_open = (np.arange(n) % 7 < rng.integers(5, 8)) & (rng.random(n) > rng.choice([0, 0.015]))
    total = np.maximum.accumulate(total * is_open)
    return total if rng.random() < 0.5 else np.diff(total, prepend=0)


def tide(rng, n, t):
    waves = np.sin(2 * np.pi * t * 1.932) + 0.3 * np.sin(4 * np.pi * t) + 0.3 * np.sin(2 * np.pi * t * 0.93)
    return waves + 0.3 * smooth(rng, n, 100) + between(rng, 0.002, 0.04) * returns(rng, n)


def index(rng, n, t):
    """Prices or output, which rise in most months."""
    growth = between(rng, 0.3, 3) / n * (1 + rng.uniform(0.2, 0.8) * rough(rng, n, between(rng, 0.5, 12)))
    return 30 * np.exp(np.cumsum(growth))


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
    "demand": (demand, (1 / 48, 1 / 24, 1 / 24)),
    "weather": (weather, (1 / 144, 1 / 24, 1 / 24)),
    "wind": (wind, (1 / 144, 1 / 24)),
    "pollution": (pollution, (1 / 24, 1 / 24, 1)),
    "traffic": (traffic, _FAST),
    "household": (household, _FAST),
    "attention": (attention, (1,)),
    "reports": (reports, (1,)),
    "tide": (tide, _FAST),
    "index": (index, (30.4375,)),
}


PLAIN = ("noise", "walk", "price", "season", "trend", "counts", "steps")  # the rest are look-alikes of faults


@dataclass
class Panel:
    """`values` has one line for each column and series, and `tick` is in days."""

    values: np.ndarray
    tick: float


def simulate(rng, sort, n, series=1, columns=1):
    recipe, ticks = SORTS[sort]
    n = min(n, 600) if min(ticks) > 30 else n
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
            depth = rng.uniform(0.2, 0.5) * (column if sort == "price" else 30 * np.diff(column).std(1, keepdims=True))
            column -= depth * (np.minimum(np.cumsum(days), 1) if sort == "price" else days)
        if (column % 1).any():
            column *= between(rng, 0.1, 1000) if sort not in ("peg", "steps") else 1
            step = np.abs(np.diff(column)).mean() + 1e-9
            digits = (
                4
                if sort in ("peg", "steps")
                else -int(np.floor(np.log10(step * between(rng, 0.003, 8 if sort in PLAIN else 3))))
            )
            column[:] = _recorded(rng, column, digits) if sort not in ("peg", "steps") else column.round(digits)
    if columns > 1 and sort == "season" and rng.random() < 0.5:  # as a dew point meets the temperature in fog
        spread = np.maximum(smooth(rng, n, 40) + rng.uniform(0.5, 2), 0) * values[0].std()
        values[1] = values[0] - spread.round(decimals(values[0, 0]))
    return Panel(values, tick)


def _recorded(rng, y, digits):
    """Rounded; rounded in another unit; the mean of three rounded readings; or not rounded."""
    three = (y + rng.normal(0, 0.3 * 10.0**-digits, (3, *y.shape))).round(digits).mean(axis=0)
    ways = (
        y.round(digits),
        (y.round(digits) * rng.choice([1.8, 1.15078, 5])).round(digits + 2),
        three.round(digits + 4),
        y,
    )
    return ways[rng.choice(4, p=[0.72, 0.13, 0.05, 0.1])]


def decimals(y):
    return next(
        (digits for digits in range(7) if np.allclose(y, y.round(digits), rtol=1e-12, atol=0, equal_nan=True)), 12
    )

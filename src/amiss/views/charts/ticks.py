"""Round values at which to label an axis."""

from __future__ import annotations

import math
from datetime import date, datetime, timedelta
from typing import cast

from amiss.tally import Tally
from amiss.views.charts.histogram import Axis, brief
from amiss.wording import to_digits

MINUTE = 60_000_000
CLOCK_STEPS = (1, 5, 15, 60, 180, 360, 720, 1440)


def ticks(axis: Axis, tally: Tally | None = None, most: int = 7) -> list[tuple[float, str]]:
    """Give about `most` labelled values along the axis, which holds numbers unless `tally` says otherwise."""
    if tally is not None and tally.type != "number":
        found = _moments(axis, tally, most)
    else:
        values = _decades(axis, most) if axis.log else _evenly(axis.low, axis.high, most)
        found = list(zip(values, _labels(values), strict=True))
    found = [(value, label) for value, label in found if axis.low <= value <= axis.high]
    ends = dict.fromkeys((axis.low, axis.high))
    return found or [(end, f"{end:.12g}" if tally is None else brief(tally, end)) for end in ends]


def _evenly(low: float, high: float, most: int, least: float = 0) -> list[float]:
    """Take the multiples of 1, 2 or 5 times a power of ten.

    >>> _evenly(3, 97, 5)
    [20, 40, 60, 80]
    """
    rough = max(high / most - low / most, least)
    if not 1e-300 < rough < 1e307:
        return []
    unit = 10 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    return [step * k for k in range(math.ceil(low / step), math.floor(high / step) + 1)][: most + 1]


def _decades(axis: Axis, most: int) -> list[float]:
    low, high = math.log10(axis.low), math.log10(axis.high)
    if high - low > 3:
        return [10.0**power for power in _evenly(low, high, most, least=1)]
    powers = range(math.floor(low), math.floor(high) + 1)
    factors = (1, 3) if 3 * (high - low) > most else (1, 2, 5)
    return [value for power in powers for f in factors if axis.low <= (value := f * 10.0**power) <= axis.high]


def _labels(values: list[float]) -> list[str]:
    """Spell round values briefly, but never two alike.

    >>> _labels([0, 20_000, 1_500_000]), _labels([20240100, 20240200]), _labels([0.1, 0.30000000000000004])
    (['0', '20k', '1.5M'], ['20240100', '20240200'], ['0.1', '0.3'])
    """
    if 1e4 <= max(map(abs, values), default=0) < 1e12 and all(to_digits(v, 4) == v for v in values):
        units = ((1e9, "B"), (1e6, "M"), (1e3, "k"))
        return [next((f"{v / size:g}{unit}" for size, unit in units if abs(v) >= size), f"{v:g}") for v in values]
    return [f"{value:.12g}" for value in values]


def _moments(axis: Axis, tally: Tally, most: int) -> list[tuple[float, str]]:
    minutes = (axis.high - axis.low) / MINUTE
    if tally.type == "time" or (tally.type == "datetime" and minutes < 2 * 1440):
        step = MINUTE * next(step for step in CLOCK_STEPS if minutes / step <= most)
        clock = range(math.ceil(axis.low / step) * step, int(axis.high) + 1, step)
        return [(at, f"{tally.decode(at):%H:%M}" if tally.type == "time" else _clock(tally, at)) for at in clock]
    first, last = (date.fromordinal(cast(date, tally.decode(end)).toordinal()) for end in (axis.low, axis.high))
    days = (last - first).days
    if days > 3 * 365:
        years = _evenly(first.year, last.year, most, least=1)
        return [(tally.encode(date(int(year), 1, 1)), str(int(year))) for year in years]
    if days > 90:
        step = next(step for step in (1, 2, 3, 6, 12) if days / 30 / step <= most)
        months = [date(year, month, 1) for year in range(first.year, last.year + 1) for month in range(1, 13, step)]
        return [(tally.encode(month), month.isoformat()[:7]) for month in months]
    some = [first + timedelta(day) for day in range(0, days + 1, days // 4 + 1)]
    return [(tally.encode(day), day.isoformat()) for day in some]


def _clock(tally: Tally, at: int) -> str:
    moment = cast(datetime, tally.decode(at))
    return f"{moment:%H:%M}" if moment.hour or moment.minute else moment.date().isoformat()

"""Faults to plant in an honest series. Each is one that a person who plotted the series would mark."""

from __future__ import annotations

import numpy as np

from training.order.simulation import between, decimals


def plant(rng, kind, y, tick, other=None, at=None):
    """Change `y` in place, and give the first and last places changed, or None if the fault would not show.

    `other` is a series to copy from, and `at` the places that a fault has taken in another column.
    """
    n = len(y)
    length = {"blip": rng.choice([1] * 8 + [2, 2, 3, 4, 6, 10]), "shift": between(rng, 18, n / 2)}.get(kind)
    length = int(length or between(rng, 5, max(min(n / 5, 400), 7) if kind != "stuck" or rng.random() < 0.9 else n / 2))
    ends = rng.random() < {"shift": 0.65, "stuck": 0.1, "copied": 0.1, "blip": 0.04}.get(kind, 0)
    if kind == "shift" and ends:
        length = rng.integers(n // 10, n - n // 10)
    first = n - length if ends else int(rng.integers(8, n - length - 2))
    first, length = (at[0], at[1] - at[0] + 1) if at else (first, length)
    if kind == "blip" and np.mean(np.diff(y) < 0) < 0.005 and rng.random() < 0.7:
        return _revised(rng, y, first)
    maker = {"stuck": _stuck, "interpolated": _line, "copied": _copy, "blip": _blip, "shift": _shift}[kind]
    part = slice(first, first + length)
    is_lively = kind in ("blip", "shift") or np.mean(np.diff(y[part]) != 0) >= 0.3
    if not is_lively or (new := maker(rng, y, part, tick, other)) is None:
        return None
    y[part] = new
    return first, first + length - 1


def _large(y, part, order=1):
    """A large step near a place, or with an `order` of 2 a large bend."""
    return np.quantile(np.abs(np.diff(y[max(part.start - 200, 0) : part.start + 200], order)), 0.97)


def _is_wild(y, size):
    """Whether the series makes such jumps by itself, so that one more would pass for its own."""
    return np.sum(np.abs(np.diff(y)) > size / 2) > 2 + len(y) / 300


def _stuck(rng, y, part, tick, _):
    if tick > 20 and rng.random() < 0.9:  # a monthly figure that stands still was mostly set
        return None
    value = y[part.start - 1] if rng.random() < 0.7 else rng.choice([0, 0, 0, rng.choice(y), y.mean(), 2 * y.max()])
    alike = np.diff(np.flatnonzero(np.r_[True, y != value, True])).max()
    longest = np.sort(np.diff(np.flatnonzero(np.r_[True, (np.diff(y) != 0) | (y[1:] == y.min()), True])))[-3:][0]
    is_hidden = longest > part.stop - part.start and y.min() <= value <= y.max()
    return None if is_hidden or 2 * alike > part.stop - part.start else value


def _line(rng, y, part, *_):
    if part.stop == len(y):
        return None
    digits = decimals(y)
    new = np.linspace(y[part.start - 1], y[part.stop], part.stop - part.start + 2)[1:-1]
    return new.round(digits + rng.choice([0, 0, 2, 9])) if np.ptp(new) >= 4 * 10.0**-digits else None


def _copy(rng, y, part, tick, other):
    day, length = max(round(1 / tick), 1), part.stop - part.start
    lag = -(-length // day) * day * rng.choice([1, 1, 7]) if rng.random() < 0.8 else length + rng.integers(len(y) // 2)
    new = y[max(part.start - lag, 0) : max(part.stop - lag, 0)] if other is None else other[part]
    return new if len(new) == length and len(np.unique(new)) >= 5 else None


def _revised(rng, y, first):
    """A running total is corrected, and stays so."""
    large, scale = _large(y, slice(first, None)), 10 ** decimals(y)
    fall = -large * between(rng, 0.003, 300) - y[first] + y[first - 1]
    change = fall if rng.random() < 0.6 else large * between(rng, 5, 50)
    slack, brisk = np.quantile(np.diff(y), [0.4, 0.9])
    if not large or (brisk < 2 * slack and abs(change) < 5 * large):  # an even rise may be a trend, which can dip
        return None
    y[first:] += np.floor(change * scale) / scale
    return first, first


def _blip(rng, y, part, *_):
    old = y[part]
    # On a smooth curve, less than a step is plain to see.
    least = 1.6 * min(_large(y, part, 2), _large(y, part) * 1.3) if len(old) < 3 else 2.5 * _large(y, part)
    least = max(least, 0.04 * np.ptp(np.quantile(y, [0.05, 0.95])) * (np.mean(np.diff(y) < 0) > 0.05))
    shape = rng.uniform(rng.choice([0.9, 0.4]), 1, len(old))
    moved = old + rng.choice([-1, 1]) * least * between(rng, 1, 10) * shape / shape.min()
    new = [moved, moved, moved, moved, old * 0, old * 0, old * rng.choice([0.1, 10, 0.5, 2, -1])][rng.integers(7)]
    size, near = np.abs(new - old).min(), y[max(part.start - 100, 0) : part.start + 100]
    if y.min() >= 0 and _large(y, part) >= 0.4 * np.median(near) and old.max() < new.max() < 4 * y.max():
        return None  # an amount that swings so may honestly surge
    is_impossible = new.max() <= 0 < least < y.min() * 3 and size > least / 2
    return new.round(decimals(y)) if is_impossible or (size >= least > 0 and not _is_wild(y, 1.3 * size)) else None


def _shift(rng, y, part, tick, _):
    old, large, digits = y[part], _large(y, part), decimals(y)
    if tick <= 1 and rng.random() < 0.45:
        size = large * between(rng, 0.7 if len(old) > 100 else 1.5, 12)
        is_plain = size > 1.5 * large and size > 0.3 * y.std() and not _is_wild(y, size)
        return (
            None
            if not large or not (is_plain or size > 2.5 * y.std())
            else (old + rng.choice([-1, 1]) * size).round(digits)
        )
    factor = rng.choice([2.20462, 2.54, 3.28084, 10, 100, 1000, 1000, 1e6, *rng.uniform(1.4, 3.5, 6)])
    factor **= rng.choice([-1, 1])
    middle, high = np.quantile(y, [0.5, 0.9])
    is_plain = np.median(np.abs(old[:5])) * abs(factor - 1) > 1.5 * large * min(factor, 1) > 0
    is_apart = (
        y.min() >= 0 < middle
        and len(old) > 100 < len(y) - len(old)
        and abs(np.log(factor)) > np.log(high / middle) + 0.2
    )
    return (old * factor).round(digits + 3 * (factor < 0.2)) if is_plain or is_apart else None

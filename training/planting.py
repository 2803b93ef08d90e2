"""Plant faults, and honest values that look like them, in the columns of a real table."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from amiss.checks.candidate import Candidate
from amiss.checks.subject import Subject
from amiss.tally import Tally

FAR = ("strays", "cluster", "slip")


@dataclass(frozen=True)
class Plant:
    """Values that were put in a column (None for all that it holds), and the topics that should learn from them."""

    column: str
    values: Collection[object] | None
    topics: Collection[str] | None
    fault: bool = True
    unless: Collection[str] = ()  # topics for which a fault is the wrong explanation

    def verdict(self, candidate: Candidate) -> bool | None:
        listed, topic = candidate.finding.values, candidate.topic.name
        if self.values is not None and 2 * sum(value in self.values for value in listed) < max(len(listed), 1):
            return None
        return False if topic in self.unless else self.fault if self.topics is None or topic in self.topics else None


def some(rng, size, low=0.003, high=0.3):
    """Some of the rows: from one or two to a third of them."""
    share = np.exp(rng.uniform(np.log(low), np.log(high)))
    return rng.choice(size, max(round(share * size), 1), replace=False)


def places(x):
    return next((digits for digits in range(6) if np.allclose(x, np.round(x, digits), equal_nan=True, rtol=1e-9)), 6)


def code(rng, name, x):
    low, high = float(np.nanmin(x)), float(np.nanmax(x))
    nines = 10 ** (len(str(int(max(high, 1) * 1.15))) + rng.choice(3, p=[0.65, 0.25, 0.1])) - 1
    options = [[nines], [nines], [nines, nines - 1], [nines, nines - 1, nines - 2], [nines, nines // 9 * 7]]
    options += [[-999], [-99], [-9999]] * (low > -50) + [[-1], [-9], [-1], [-3, -4], [-9, -8]] * (low >= 0)
    codes = [one for one in options[rng.integers(len(options))] if not low <= one <= high]
    rows = some(rng, len(x))
    x[rows] = rng.choice(codes, len(rows)) if codes else x[rows]
    return Plant(name, codes, ("code",))


def false_zero(rng, name, x):
    measure = Subject.of(name, Tally.of(x)).measure
    zero = measure.zero if measure else "rare" if np.nanmin(x) > 0.15 * np.nanmedian(x) else "ordinary"
    if np.nanmin(x) <= 0:
        return None
    if zero == "never" and len(x) > 200 and rng.random() < 0.3:  # tiny junk comes with false zeros, and hides the gap
        x[rng.choice(len(x), 5)] = np.round(np.nanmin(x) * rng.random(5) ** 3, places(x))
    if zero == "ordinary":  # the look-alike: whether there is any of an amount need not go with how much there is
        skewed = np.nanstd(x) > 0.6 * np.nanmean(x)
        x[some(rng, len(x), 0.05, 0.9)] = 0
        return Plant(name, [0], ("zero",) if skewed else (), fault=False)
    coded = np.nanmin(x) == 1 and len(np.unique(x)) < 10
    x[some(rng, len(x), high=0.006 if coded else 0.4)] = 0
    return Plant(name, [0], ("zero",))


def ceiling(rng, name, x):
    values = np.unique(x[~np.isnan(x)])
    limit = np.nanquantile(x, 1 - np.exp(rng.uniform(np.log(0.005), np.log(0.3))), method="lower")
    limit = float(f"{limit:.2g}") if rng.random() < 0.7 else limit
    if (values > limit).sum() < 3 or (values < limit).sum() < 5:
        return None
    x[x > limit] = limit
    return Plant(name, [limit], ("ceiling",))


def bands(rng, name, x):
    """Amounts asked for in ever wider bands, and written as their middles. The last band is open."""
    if np.nanmin(x) < 0 or np.isnan(x).any() or len(np.unique(x)) < 50 or x.mean() < 1.1 * np.median(x) or len(x) < 200:
        return None
    top = np.quantile(x, rng.uniform(0.75, 0.97))
    edges = np.unique([float(f"{edge:.2g}") for edge in top * np.linspace(0, 1, rng.integers(6, 16)) ** 1.7])
    middles = np.append((edges[:-1] + edges[1:]) / 2, float(f"{top * rng.uniform(1.15, 1.6):.2g}"))
    x[:] = middles[np.searchsorted(edges, x, side="right") - 1]
    return Plant(name, [middles[-1]], ("ceiling",))


def floor(rng, name, x):
    values, limit = np.unique(x[x > 0]), float(f"{np.nanquantile(x, rng.uniform(0.03, 0.4)):.2g}")
    if np.nanmin(x) < 0 or len(values) < 30 or (values < limit).sum() < 5:
        return None
    written = round(limit / rng.choice([1, 1, 2, 2**0.5]), places(x) + 1)
    x[(x < limit) & (x > 0)] = written
    return Plant(name, [written], ("floor",))


def filled(rng, name, x):
    if (few := len(np.unique(x)) < 15) and (places(x) or len(x) < 100 or rng.random() < 0.7):
        return None
    rows, median = some(rng, len(x), 0.001 if few else 0.008), rng.random() < 0.25 and not few
    x[rows] = np.nan
    x[rows] = value = (
        np.nanmedian(x) if median else round(np.nanmean(x), places(x) + rng.choice([2, 6] if few else [0, 1, 2, 6]))
    )
    changed = rng.choice(len(x), rng.choice([0, len(x) // 30]))  # the mean has moved since, as rows came and went
    x[changed] = rng.choice(x, len(changed))
    return Plant(name, [value], ("filled",))


def default(rng, name, x):
    if len(values := np.unique(x[~np.isnan(x)])) < 60 or len(x) < 200:
        return None
    if np.unique(x, return_counts=True)[1].max() > 0.02 * len(x) + 3:
        return None  # among popular values, one more cannot be told
    token = np.nanmedian(x) > 100 and np.nanmin(x) > 1 and rng.random() < 0.6
    x[some(rng, len(x), 0.003 if token else 0.015, 0.15)] = value = (
        rng.choice([1, 1, 1, 10 if values[0] > 3000 else 1]) if token else rng.choice(values)
    )
    return Plant(name, [value], ("pile", "default"))


def typing_error(rng, name, x):
    """A slipped point, a doubled digit or a stray sign, in a value that a reader could then tell from the rest."""
    rows, (low, high) = rng.choice(len(x), rng.choice([1, 1, 1, 1, 2, 3, 6])), (np.nanmin(x), np.nanmax(x))
    factors = [10, 10, 10, 100, 1000, 0.1, 0.1, 0.01, -1, rng.uniform(3, 8), rng.uniform(2, 4), rng.uniform(12, 80)]
    factor = rng.choice(factors, len(rows) if rng.random() < 0.4 else 1)
    wrong = np.round(x[rows] * factor, places(x) + 2 * (0 < factor[0] < 1))
    clear = (wrong > high + (high - low) / 2) | (wrong < low - (high - low) / 3) | ((wrong > 0) & (wrong < low / 4))
    if measure := Subject.of(name, Tally.of(x)).measure:
        if math.isfinite(measure.high) and rng.random() < 0.3:  # a wrong key, or a total that was entered twice
            factor, wrong = (
                np.zeros(1),
                np.round(max(measure.high, high) * rng.uniform(1.03, 1.6, len(rows)), places(x)),
            )
            clear[:] = False
        clear |= ((wrong < min(measure.low, low)) & (wrong != 0)) | (wrong > max(measure.high, high))
    x[rows[clear]] = wrong[clear]
    slip = np.isin(factor, (10, 100, 1000, 0.1, 0.01, -1))
    topics = FAR if slip.all() or not slip.any() else FAR[:2]
    return Plant(name, wrong[clear].tolist(), topics, unless=() if slip.any() else ("slip",))


def other_unit(rng, name, x):
    low, high = np.nanquantile(x, [0.01, 0.99])
    factor, offset = [(100, 0), (1000, 0), (0.01, 0), (0.001, 0), (2.54, 0), (1 / 2.54, 0), (2.2046, 0), (1.8, 32)][
        rng.integers(8)
    ]
    if low <= 0 or (low * factor + offset < high and high * factor + offset > low):
        return None
    rows = some(rng, len(x), high=0.2)
    x[rows] = np.round(x[rows] * factor + offset, places(x) + 3 * (factor < 1))
    return Plant(name, set(x[rows].tolist()), FAR)


def trifles(rng, name, x):
    """Amounts given in millions, or a token typed for want of the real one."""
    if np.nanmin(x) <= 0 or np.nanmedian(x) < 1000:
        return None
    rows = some(rng, len(x), 0.0005, 0.02)
    x[rows] = np.exp(rng.uniform(0, np.log(max(np.nanmedian(x) / 1000, 2)), len(rows))).round()
    return Plant(name, set(x[rows].tolist()), FAR[:2])


def refunds(rng, name, x):
    measure = Subject.of(name, Tally.of(x)).measure
    if np.nanmin(x) < 0 or len(np.unique(x)) < 12 or (measure and measure.negative == "never"):
        return None
    rows = some(rng, len(x), high=0.03)
    x[rows] = -np.minimum(x[rows], rng.choice(x, len(rows)))
    return Plant(name, set(x[rows].tolist()) - {0}, ("code", "default", *FAR * (len(rows) >= 5)), fault=False)


Planter = Callable[[np.random.Generator, str, np.ndarray], Plant | None]
IN_NUMBERS: list[Planter] = [
    code,
    false_zero,
    false_zero,
    ceiling,
    floor,
    bands,
    filled,
    default,
    typing_error,
    other_unit,
    trifles,
    refunds,
]
_FOR_TEXT = "? unknown Unknown UNKNOWN N/A - Missing nk unk -1 999 . n/a desconocido inconnu U".split()
_FOR_TEXT += ["Not stated", "Refused", "Don't know", "Not applicable", "not recorded", "k.A."]
_FOR_NUMBERS = [*"? ? - . * x .. n/a missing unknown NR unk s --".split(), "not measured", "suppressed"]


def word(rng, column: pl.Series, stand_in: str) -> tuple[pl.Series, Plant]:
    return column.cast(pl.String).scatter(some(rng, len(column)), stand_in), Plant(column.name, [stand_in], ("word",))


def plant(table: pl.DataFrame, rng) -> tuple[pl.DataFrame, list[Plant]]:
    """The table with something planted in a few columns. As in real tables, one fault often strikes several."""
    plants, names = [], list(rng.permutation(table.columns))[: max(table.width // 2, 1)][:8]
    seed, planter = rng.integers(2**32), IN_NUMBERS[rng.integers(len(IN_NUMBERS))]
    for name in names:
        column = table[name]
        if rng.random() < 0.7:
            seed, planter = rng.integers(2**32), IN_NUMBERS[rng.integers(len(IN_NUMBERS))]
        own, found = np.random.default_rng(seed), None
        if column.dtype == pl.String and 1 < column.n_unique() < len(column) / 3 and rng.random() < 0.5:
            column, found = word(rng, column, str(own.choice(_FOR_TEXT)))
        elif column.dtype.is_numeric() and column.count() >= 8 and column.drop_nulls().is_finite().all():
            if rng.random() < 0.03:
                column, found = word(rng, column, str(own.choice(_FOR_NUMBERS)))
            elif found := planter(own, name, x := column.cast(pl.Float64).to_numpy().copy()):
                column = pl.Series(name, x, nan_to_null=True)
            if planter is false_zero and found and rng.random() < 0.25 and column.dtype != pl.String:
                # The look-alike: an amount that is 0 for just those who have none.
                table, found = (
                    table.with_columns((column != 0).alias(f"has {name}")),
                    Plant(name, [0], ("zero",), False),
                )
        if found:
            table, plants = table.with_columns(column), [*plants, found]
    return table, plants

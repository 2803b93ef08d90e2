"""What the other amounts in a set of rows say about them."""

from __future__ import annotations

import math

import numpy as np

from amiss.checks.context import Context
from amiss.checks.subject import Subject
from amiss.immutable import immutable
from amiss.stats.counts import surprise
from amiss.tally import Floats, Mask, Tally

LOCKSTEP = 0.97  # a rank correlation past which a column is this one again, and no second witness
_MOST_WITNESSES = 5


@immutable
class Witness:
    """A column that goes with this one.

    `strength` is the size of their rank correlation in the other rows. `along` is the percentile that it takes in
    these rows, counted towards the end at which they lie: near 1 if it goes along, and 0.5 if it is unmoved.
    """

    column: str
    strength: float
    along: float

    @property
    def unmoved(self) -> float:
        """How far it falls short of following, weighed by how much that was to be expected."""
        return self.strength**2 * min(max(1 - (self.along - 0.5) / (0.45 * self.strength), 0), 1)

    @property
    def moved(self) -> float:
        return self.strength**2 - self.unmoved


def witnesses(context: Context, subject: Subject, rows: Mask, side: int) -> list[Witness]:
    """The columns that go most closely with this one, and where they stand in rows that lie at one of its ends."""
    names = [name for name in context.rows.neighbourhoods[subject.name] if context.subjects[name].is_quantity]
    if not rows.any() or subject.name not in names or len(names) < 2:
        return []
    powers = context.derived(_Ranks).of(tuple(names))
    mine = powers[:, names.index(subject.name)] * ~rows[context.rows.studied]
    sums = (mine @ powers.reshape(3 * len(names), -1).T).reshape(3, 3, -1)
    (sizes, their_sums, their_squares), (my_sums, products, _), (my_squares, _, _) = sums
    spreads = (my_squares - my_sums**2 / sizes) * (their_squares - their_sums**2 / sizes)
    correlations = (products - my_sums * their_sums / sizes) / np.sqrt(spreads)
    correlations[~np.isfinite(correlations)] = 0
    correlations[(sizes < 8) | (np.abs(correlations) < np.maximum(0.25, 2.5 / np.sqrt(sizes)))] = 0
    correlations[names.index(subject.name)] = 0
    found = []
    for place in np.argsort(-np.abs(correlations).round(6), kind="stable")[:_MOST_WITNESSES]:
        body, correlation = context.subjects[names[place]].body, float(correlations[place])
        if not correlation:
            break
        values = context.rows.numbers(names[place]).compress(rows)
        if len(values := values[body.spans(values)]):
            percentile = float(_percentiles(body, np.sort(values)[[(len(values) - 1) // 2, len(values) // 2]]).mean())
            along = percentile if side * correlation > 0 else 1 - percentile
            found.append(Witness(names[place], min(abs(correlation), 1), along))
    return found


class _Ranks:
    """The ranks of some columns in the studied rows: to the powers 0, 1 and 2, with 0 for blanks."""

    def __init__(self, context: Context) -> None:
        self._context, self._made = context, dict[tuple[str, ...], Floats]()

    def of(self, names: tuple[str, ...]) -> Floats:
        if names not in self._made:
            ranks = np.array([_ranks(self._context, name) for name in names])
            known = ~np.isnan(ranks)
            ranks[~known] = 0
            self._made[names] = np.array([known, ranks, ranks**2])
        return self._made[names]


def _ranks(context: Context, name: str) -> Floats:
    body, rows = context.subjects[name].body, context.rows

    def measure() -> Floats:
        values = rows.numbers(name)[rows.studied]
        return np.where(body.spans(values), _percentiles(body, values) - 0.5, np.nan)

    return rows.kept((name, len(body)), measure)


def _percentiles(tally: Tally, values: Floats) -> Floats:
    entries = np.minimum(tally.x.searchsorted(values), len(tally) - 1)
    return np.asarray((tally.cumulative[entries] - tally.counts[entries] / 2) / tally.n)


def _size(rows: Mask) -> int:
    return int(np.count_nonzero(rows))  # several times as quick as a sum


def overlap(rows: Mask, theirs: Mask) -> float:
    """How far two sets of rows coincide beyond chance: 1 if either lies within the other and that is no accident."""
    both, fewer, more = _size(rows & theirs), *sorted([_size(rows), _size(theirs)])
    base = more / max(len(rows), 1)
    if not both or base == 1 or surprise(both, fewer, base) < 3:
        return 0.0
    return float((both / fewer - base) / (1 - base) * (fewer / more) ** 0.25)


def faults_elsewhere(context: Context, subject: Subject) -> float:
    """A table that holds codes in other columns has not been tidied, so this one is likelier to be untidy too."""
    coded = context.derived(_coded_rows)
    return math.log1p(len(coded) - (subject.name in coded))


def warns_of_placeholders(context: Context) -> bool:
    """Whether the table is already known to hold a placeholder, be it a word or a code."""
    return any(found.kind == "placeholder" and found.level == "warning" for found in context.findings)


def among_placeholders(context: Context, subject: Subject, rows: Mask) -> tuple[float, str, int]:
    """How far another column's codes account for these rows, that column, and the rows in common."""
    near, best = context.rows.neighbourhoods[subject.name], (0.0, "", 0)
    for name, theirs in context.derived(_coded_rows).items():
        if name != subject.name and name in near and (both := int((rows & theirs).sum())):
            best = max(best, (overlap(rows, theirs) * both / int(rows.sum()), name, both))
    return best


def _coded_rows(context: Context) -> dict[str, Mask]:
    rows: dict[str, Mask] = {}
    for found in context.findings:
        if found.kind == "placeholder" and found.level == "warning" and not isinstance(found.values[0], str):
            rows[found.column] = context.rows.holding(found.column, found.values) | rows.get(found.column, False)
    return rows


def copies(context: Context, subject: Subject, rows: Mask) -> float:
    """How far these rows also agree on other varied columns, as copies of one record or entity do, from 0 to 1."""
    chosen, best = np.flatnonzero(rows), 0.0
    tallies = context.rows.tallies
    varied = [name for name in context.rows.neighbourhoods[subject.name] if 12 <= len(tallies[name]) < tallies[name].n]
    for name in sorted(varied, key=lambda name: -len(tallies[name]))[:12] if len(chosen) >= 3 else ():
        tally = tallies[name]
        if name == subject.name or (tally.type == "text" and len(tally) > 5000):
            continue
        theirs = context.rows.entries(name)[chosen] if tally.type == "text" else context.rows.numbers(name)[chosen]
        values, counts = np.unique(theirs[theirs == theirs], return_counts=True)
        if len(values) and (hits := int(counts.max())) > max(best * len(chosen), 1):
            entry = int(
                values[counts.argmax()] if tally.type == "text" else tally.x.searchsorted(values[counts.argmax()])
            )
            # Two columns can hit their limits together, or be filled with their means together.
            if entry < len(tally) and (tally.type != "number" or _is_ordinary(tally, entry)):
                theirs_in_all = tally.counts[entry] * context.rows.height / tally.rows
                best = max(best, hits / len(chosen) * min(hits / theirs_in_all, 1))
    return max(best - 0.2, 0) / 0.8  # a few rows agree by chance


def _is_ordinary(tally: Tally, entry: int) -> bool:
    return (
        1 < entry < len(tally) - 1
        and tally.x[entry] != 0
        and not math.isclose(tally.x[entry], tally.mean, abs_tol=0.03 * tally.std if math.isfinite(tally.std) else 0)
    )


def equal_pair(context: Context, subject: Subject, rows: Mask) -> tuple[str, str] | None:
    """Two columns that are equal in these rows and seldom elsewhere, as a total is to its only part."""
    near = context.rows.neighbourhoods[subject.name]
    names = [name for name in near if name != subject.name and context.subjects[name].is_quantity]
    inside = np.flatnonzero(rows)
    if len(names) < 2 or len(inside) < 5:
        return None
    some = inside[:12]
    glimpse = np.array([context.rows.numbers(name)[some] for name in names]).T.copy()
    glimpse[glimpse == 0] = np.nan
    alike = 2 * (glimpse[:, None] == glimpse[:, :, None]).sum(axis=0, dtype=np.uint8) >= len(some)
    for first, second in np.argwhere(np.triu(alike, 1))[:10]:
        a, b = context.rows.numbers(names[first]), context.rows.numbers(names[second])
        equal = (a == b) & (a != 0)
        if (both := _size(equal & rows)) / len(inside) > 0.95 and _size(equal) - both < 0.2 * (len(rows) - len(inside)):
            return names[first], names[second]
    return None

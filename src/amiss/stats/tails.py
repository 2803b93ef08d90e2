"""How far out a column's own tail can be expected to reach.

The outer values are given a generalized Pareto tail (Pickands 1975). Its scale is integrated out and its
shape averaged over what the data allow, from exponential to very heavy, so a short column or a long tail
widens the prediction by itself.
"""

from __future__ import annotations

import math
from itertools import pairwise
from typing import Literal, TypeAlias

import numpy as np

from amiss.immutable import immutable
from amiss.tally import Floats, Ints, Tally

Side: TypeAlias = Literal[-1, 1]
SIDES: tuple[Side, Side] = (1, -1)

# These grade a gap for the judge and set the limits of later rows; they make no finding a warning by themselves.
# A clean tail passes this once in a thousand columns.
ALARMING_CHANCE = 1e-3
# However unlikely, a value must also lie this much further from the centre than the last one before it;
# several values need twice that or a far smaller chance, since a real tail often thins out in clumps.
ALARMING_LEAP = 0.75
# Gaps that are likelier or narrower than these are not usually worth a look.
NOTABLE_CHANCE = 0.03
NOTABLE_LEAP = 0.5
# Standard deviations outside a bell-shaped column, for a stark gap by its rows. A short sample of a long tail can
# pass for a bell, and these keep t with 3 degrees under 3% of alarms.
_BELL_NOTABLE, _BELL_STARK = 5, ((8, 16, 30, 100, 400), (11.2, 9.7, 9, 8.4, 6.3))

_BENDS = np.concatenate([[1e-9], np.geomspace(0.01, 60, 23)])  # shape over scale, in units of the median excess


@immutable
class Tail:
    """The predictive distribution beyond the last value of a body, with outward as the positive direction."""

    edge: float
    start: float
    bends: Floats
    totals: Floats
    weights: Floats
    size: float

    @classmethod
    def fit(cls, x: Floats, counts: Ints, beyond: float = 1) -> Tail:
        """Fit to at least two ascending values, knowing that `beyond` more lie past the last."""
        # Where even the outermost values repeat, rows are copies of fewer facts (a panel, a join). One stray is
        # passed over, unless they are steps of a grid, as in a short count: there all but the last repeat by nature.
        steps = [high - low for low, high in pairwise(x[-5:].tolist())]
        copies = sorted(counts[-5:].tolist())[max(steps) > 1.01 * min(steps)]
        weight = counts if copies == 1 else np.maximum(counts / copies, 1)
        inwards = weight[::-1].cumsum()
        wanted = min(max((total := inwards.item(-1)) / 2, 12), 8 * math.sqrt(total), 600)
        used = min(max(int(inwards.searchsorted(wanted)) + 1, 4), len(x) - 1)
        start, size = (x.item(-used) + x.item(-used - 1)) / 2, float(inwards.item(used - 1))
        excess, weight = x[-used:] - start, weight[-used:].astype(np.float64)
        if size > 30 * used:  # a coarse grid says little of shape
            size = float((weight := np.maximum(weight * (30 * used / size), 1)).sum())

        bends = _BENDS / max(excess[weight.cumsum().searchsorted(size / 2)], 1e-100)
        stretched = np.log1p(bends[:, None] * excess)
        logs = stretched @ weight
        totals = np.maximum(logs + beyond * stretched[:, -1], 1e-300)
        # The prior: a third for exponential or lighter, the rest thinning out towards very heavy.
        prior = np.exp(totals / (-0.6 * size))
        prior[1:], prior[0] = prior[:-1] - prior[1:], 0.5
        likelihood = -size * np.log(totals / bends) - logs
        weights = prior * np.exp(likelihood - likelihood.max()) + 1e-300
        return cls(x.item(-1), start, bends, totals, weights / weights.sum(), size)

    def chance(self, values: Floats | float, together: float = 1) -> Floats:
        """The chance that the next `together` values beyond the edge all lie as far out as each of these."""
        stretched = np.log1p(self.bends * (np.asarray(values)[..., None] - self.start))
        gap = stretched - np.log1p(self.bends * (self.edge - self.start))
        return np.asarray((1 + together * gap / self.totals) ** -self.size @ self.weights)


@immutable
class Gap:
    """An empty stretch with `size` entries beyond it.

    `leap` is its width over the distance from the centre to its inner edge. A `stark` gap is
    alarming whatever its chance.
    """

    side: Side
    size: int
    chance: float = 1.0
    leap: float = math.inf
    stark: bool = False

    @property
    def outside(self) -> slice:
        return slice(-self.size, None) if self.side > 0 else slice(self.size)

    @property
    def inside(self) -> slice:
        return slice(-self.size) if self.side > 0 else slice(self.size, None)

    @property
    def alarming(self) -> bool:
        needed = ALARMING_CHANCE / (10 if self.size > 1 and self.leap < 2 * ALARMING_LEAP else 1)
        return (self.stark or self.chance < needed) and self.leap >= ALARMING_LEAP


def outward(tally: Tally, side: Side) -> tuple[Floats, Ints]:
    """Values and counts ordered towards one end, centred and scaled so that no arithmetic overflows or rounds."""
    middle = tally.values[tally.cumulative.searchsorted((tally.n + 1) // 2)]
    if tally.values.dtype.kind == "i" and tally.x[-1] - tally.x[0] < 2.0**62:
        x = (tally.values - middle).astype(np.float64)
    else:
        unit = 2.0 ** (math.frexp(middle)[1] - 1)
        x = (tally.x / unit - middle / unit).clip(-1e150, 1e150)
    return (x, tally.counts) if side > 0 else (-x[::-1], tally.counts[::-1])


def measure_gap(tally: Tally, side: Side, size: int) -> Gap:
    """Judge the gap inside the outermost `size` entries, as if one value had jumped it."""
    x, counts = outward(tally, side)
    if len(x) - size < 2:
        return Gap(side, size)
    return _judge(x, counts, side, size, together=1)


def gaps(tally: Tally, side: Side, chance: float = NOTABLE_CHANCE) -> list[Gap]:
    """The wide gaps at one end that are no likelier than `chance`, innermost first."""
    if len(tally) < 4:
        return []
    x, counts = outward(tally, side)
    found = _search(x, counts, side, tally.exact[::side])
    if side < 0 and tally.x[0] > 0:  # a value near zero is only far away on a log scale
        logged = _search(-np.log(tally.x[::-1]), counts, side, tally.exact[::-1])
        found += [gap for gap in logged if gap.leap >= 2 * NOTABLE_LEAP and not _is_one_step(tally.x, gap.size)]
    found = [gap for gap in found if gap.chance <= chance]
    if len(tally) > 5 and x[-1] > 1.4 * x[-2] and not any(gap.alarming for gap in found):
        found += _beyond_bell(tally, x, counts, side)
    return sorted(found, key=lambda gap: (-gap.size, not gap.alarming, gap.chance))


def _is_one_step(x: Floats, place: int) -> bool:
    """From 1 to 2 is far on a log scale, but one step of a grid is no gap."""
    return bool(x[place] - x[place - 1] < 1.5 * np.diff(x[: place + 9]).min() and x[place] < 3 * x[place - 1])


def without_pile(tally: Tally) -> Tally:
    """Set aside a value that holds so many rows that it would hide the shape of the rest."""
    if len(tally) < 3:
        return tally
    top = int(tally.counts.argmax())
    piled = tally.counts[top] > 0.2 * tally.n and tally.counts[top] > 3 * np.partition(tally.counts, -2)[-2]
    return tally.take(np.arange(len(tally)) != top) if piled and (tally.x[top] == 0 or len(tally) > 10) else tally


def _reach(x: Floats, cumulative: Ints, edges: Ints) -> Floats:
    """From the middle of the values up to each edge, to that edge; never under half their spread."""
    middle, low = (x[cumulative.searchsorted(cumulative[edges] * part)] for part in (0.5, 0.1))
    return np.asarray(np.maximum(x[edges] - middle, (x[edges] - low) / 2))


def _judge(x: Floats, counts: Ints, side: Side, size: int, together: float) -> Gap:
    edge = len(x) - size - 1
    reach = max(float(_reach(x, np.cumsum(counts), np.array([edge]))[0]), x[edge] - x[edge - 1], 1e-300)
    step = min(high - low for low, high in pairwise(x[max(edge - 8, 0) : edge + 1].tolist()))  # which is no gap
    tail = Tail.fit(x[: edge + 1], counts[: edge + 1], together)
    chance = float(tail.chance(max(x[edge + 1] - step, x[edge]), together))
    return Gap(side, size, chance, float(x[edge + 1] - x[edge]) / reach)


def _search(x: Floats, counts: Ints, side: Side, exact: np.ndarray) -> list[Gap]:
    cumulative = counts.cumsum()
    first = max(int(cumulative.searchsorted(cumulative[-1] // 2, side="right")), 2)
    widths = x[first + 1 :] - x[first:-1]
    edges = first + np.flatnonzero(widths > NOTABLE_LEAP / 2 * (x[first:-1] - x[first]))
    if not len(edges) or not len(edges := edges[exact[edges + 1] | (len(x) - edges > 100)]):
        return []
    leaps = (x[edges + 1] - x[edges]) / np.maximum(_reach(x, cumulative, edges), 1e-300)
    widest = np.argsort(-leaps)[:5]
    sizes = [len(x) - 1 - int(edge) for edge in edges[widest[leaps[widest] >= NOTABLE_LEAP]]]
    # Values that lie out together are seldom independent, so a cluster counts for less than its size.
    judged = [_judge(x, counts, side, size, together=math.sqrt(size)) for size in sizes]
    return [gap for gap in judged if gap.leap >= NOTABLE_LEAP]


def _beyond_bell(tally: Tally, x: Floats, counts: Ints, side: Side) -> list[Gap]:
    """A tidy bell with one value far outside it, which says more than the tail alone can."""
    rest = Tally(x[:-1], counts[:-1])
    scores = (x - rest.mean) / rest.std
    distance = float(scores[-1])
    if counts[-1] > 2 or distance < _BELL_NOTABLE:
        return []
    skew = float(scores[:-1] ** 3 @ rest.counts) / rest.n
    tidy = (
        skew < min(0.6, 2.2 * math.sqrt(6 / rest.n))
        and np.abs(scores[:-1]).max() < math.sqrt(2 * math.log(rest.n)) + 0.3
    )
    if not tidy:
        return []
    if tally.x[0] > 0 and rest.n < 40:  # so few values cannot tell a bell from the start of a lognormal
        logs = np.log(tally.x[::side])
        logged = abs(logs[-1] - logs[:-1].mean()) / logs[:-1].std()
        distance = min(distance, 1.5 * logged) if side > 0 else max(distance, min(logged, 1.6 * distance))
    # The chance that a tail as heavy as Student's t with 3 degrees reaches so far.
    chance = min(tally.n * 1.1 / (1.3 * distance) ** 3, 1.0)
    leap = float((x[-1] - x[-2]) / (x[-2] - rest.median or rest.std))
    return [Gap(side, 1, chance, leap, stark=distance > float(np.interp(rest.n, *_BELL_STARK)))]

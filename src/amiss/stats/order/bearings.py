"""Levels on a compass, where 359 lies next to 0."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from amiss.stats.order.traces import Stretches, Traces
from amiss.tally import Floats, Ints

_SECTORS = np.arange(0, 360, 15)


class Compass:
    """Cuts each bearing's circle where it is emptiest, since to drift over the cut looks like a leap."""

    def __init__(self, traces: Traces) -> None:
        self.holds = np.isin(traces.column(traces.edges[:-1]), traces.bearings)
        self._cuts = np.zeros(len(self.holds))
        off = (traces.y[traces.sampled[self.holds, :256], None] - _SECTORS + 180) % 360 - 180
        self._cuts[self.holds] = _SECTORS[(np.abs(off) < 30).sum(axis=1).argmin(axis=1)]

    def from_cut(self, values: Floats, trace: Ints) -> Floats:
        return np.where(self.holds[trace], (values - self._cuts[trace]) % 360, values)

    def from_north(self, values: Floats, trace: Ints) -> Floats:
        return np.where(self.holds[trace], (values + self._cuts[trace]) % 360, values)


def changes_of_level(measure: Callable[[Traces], Stretches], traces: Traces) -> Stretches:
    """Measure bearings from their cuts, and give the facts as the table has them."""
    if not traces.bearings:
        return measure(traces)
    compass, owners = Compass(traces), np.arange(len(traces.sizes)).repeat(traces.sizes)
    if not (found := measure(replace(traces, y=compass.from_cut(traces.y, owners)))):
        return found
    trace = owners[found.first]
    facts = {side: compass.from_north(found.facts[side], trace) for side in ("before", "after")}
    facts["factor"] = np.where(compass.holds[trace], np.nan, found.facts["factor"])
    return replace(found, facts={**found.facts, **facts})

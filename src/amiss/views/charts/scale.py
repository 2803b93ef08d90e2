"""An axis for points, with room beyond a break for those that are far off."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from amiss.immutable import immutable
from amiss.tally import Floats, Tally, Type
from amiss.views.charts.histogram import Axis, brief, ends_of, stretch
from amiss.views.charts.ticks import ticks

# The share of an axis that is left free at each end, and that is set aside for values beyond a break.
_EDGE, _APART = 0.04, 0.16


@immutable(eq=False)
class Scale:
    """An axis that spans the ordinary values. Those that would flatten it stand beyond a break, `below` or `above`."""

    axis: Axis
    tally: Tally
    below: Floats
    above: Floats

    @classmethod
    def of(
        cls, ordinary: Floats, suspects: Floats, type: Type = "number", *, may_log: bool = True, reach: float = 2
    ) -> Scale:
        """The axis takes in whatever lies within `reach` times the span of the ordinary values."""
        values = np.sort(ordinary if len(ordinary) else suspects)
        axis = stretch(values, np.ones(len(values), np.int64), may_log=may_log and type == "number" and values[0] > 0)
        every = np.unique(np.append(values, suspects))
        near = every[np.abs(axis.place(every) - 0.5) < reach]
        axis = Axis(float(near.min(initial=axis.low)), float(near.max(initial=axis.high)), axis.log)
        return cls(axis, Tally.empty(type), every[every < axis.low], every[every > axis.high])

    def place(self, values: Floats | float) -> Floats:
        """Map values on to 0 to 1."""
        low, high = _EDGE + _APART * bool(len(self.below)), 1 - _EDGE - _APART * bool(len(self.above))
        within = low + (high - low) * np.nan_to_num(self.axis.place(values), posinf=0, neginf=0)
        return np.where(values < self.axis.low, _EDGE, np.where(values > self.axis.high, 1 - _EDGE, within))

    @property
    def ticks(self) -> list[tuple[float, list[str]]]:
        """Places along it with their lines of text, those beyond a break first."""
        apart = [
            (float(self.place(far[0])), list(ends_of(replace(self.tally, values=far), np.arange(len(far)))))
            for far in (self.below, self.above)
            if len(far)
        ]
        return apart + [(float(self.place(float(at))), [label]) for at, label in ticks(self.axis, self.tally, 6)]

    @property
    def breaks(self) -> list[float]:
        at = _EDGE + _APART * 0.6
        return [at] * bool(len(self.below)) + [1 - at] * bool(len(self.above))

    def spell(self, value: float) -> str:
        return brief(self.tally, value, 8)

"""Seek each kind in turn. What one explains is taken out of the traces, so that the next does not see it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from amiss.checks import judge
from amiss.checks.candidate import Topic
from amiss.checks.order import topics
from amiss.checks.order.layout import SHORTEST
from amiss.checks.resolve import WARN
from amiss.immutable import immutable
from amiss.stats.order.bearings import changes_of_level
from amiss.stats.order.blips import blips
from amiss.stats.order.copies import copies
from amiss.stats.order.levels import level_changes
from amiss.stats.order.lines import lines
from amiss.stats.order.repeats import repeats
from amiss.stats.order.shifts import shifts
from amiss.stats.order.totals import revisions
from amiss.stats.order.traces import NONE, Stretches, Traces, log_over
from amiss.tally import Floats

MEASURES: Mapping[Topic, Callable[[Traces], Stretches]] = {
    topics.STUCK: repeats,
    topics.COPIED: copies,
    topics.INTERPOLATED: lines,
    topics.BLIP: blips,
    topics.REVISION: revisions,
    topics.SHIFT: partial(changes_of_level, shifts),
    topics.LEVEL: partial(changes_of_level, level_changes),
}


@immutable(eq=False)
class Sighting:
    """One kind's stretches in the traces as they then were, with the confidence that each would be given."""

    topic: Topic
    traces: Traces
    found: Stretches
    confidence: Floats

    @property
    def kind(self) -> str:
        return topics.kind_of(self.topic)


def search(traces: Traces) -> Iterator[Sighting]:
    for topic in MEASURES:
        if found := measured(topic, traces):
            confidence = confidences(judge.shipped_weights(topic.name), found)
            yield Sighting(topic, traces, found, confidence)
            traces = unexplained(topic, traces, found.take(confidence >= WARN))


def unexplained(topic: Topic, traces: Traces, believed: Stretches) -> Traces:
    """What is left for later kinds. A shift speaks for its whole trace."""
    if topic is topics.SHIFT:
        owners = np.unique(traces.trace(believed.first))
        believed = Stretches(traces.edges[owners], traces.edges[owners + 1] - 1)
    return traces.without(believed)


def measured(topic: Topic, traces: Traces) -> Stretches:
    """A kind's stretches, with two more clues: the larger the table, and the more of them, the more are chance.

    A measure may count only the `rivals` that come near each stretch.
    """
    if len(traces.y) < SHORTEST:
        return NONE
    found = MEASURES[topic](traces)
    found = found.take(traces.sizes[traces.trace(found.first)] >= SHORTEST)
    columns = traces.column(found.first)
    looks = np.full(len(found), log_over(len(traces.y), 30_000))
    rivals = found.evidence.get("rivals", log_over(np.bincount(columns)[columns], 100))
    return replace(found, evidence={**found.evidence, "looks": looks * (rivals > 0), "rivals": rivals})


def confidences(weights: judge.Weights, found: Stretches) -> Floats:
    """What the judge would say of each. Only those that it would believe are worth putting into words."""
    terms = (np.interp(found.evidence[name], curve["at"], curve["adds"]) for name, curve in weights.curves.items())
    return weights.confidence(sum(terms, np.full(len(found), float(weights.bias))))

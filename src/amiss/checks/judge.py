"""The judge: each clue adds to the log-odds along a fitted curve that only ever bends one way."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from amiss.checks.candidate import Candidate
from amiss.immutable import immutable
from amiss.tally import Floats

WEIGHTS = Path(__file__).with_name("weights")


@immutable
class Judgement:
    """How likely a candidate is to be right, and what each clue added to the log-odds."""

    confidence: float
    terms: Mapping[str, float]


Judge: TypeAlias = Callable[[Candidate], Judgement]


@immutable
class Weights:
    """One topic's fit. A clue's curve gives, `at` each of some figures, what it `adds`; it is 0 at 0."""

    bias: float
    curves: Mapping[str, Mapping[str, list[float]]]
    stretch: float = 1.0  # of log-odds above 0: evidence that agrees has proved surer than its sum

    def weigh(self, evidence: Mapping[str, float]) -> Judgement:
        """Add up the evidence.

        >>> Weights(-2, {"gap": {"at": [0, 4], "adds": [0, 4]}}).weigh({"gap": 2})
        Judgement(confidence=0.5, terms={'gap': 2.0})
        """
        terms = {
            name: float(np.interp(figure, curve["at"], curve["adds"]))
            for name, figure in evidence.items()
            if figure and not math.isnan(figure) and (curve := self.curves.get(name))
        }
        return Judgement(float(self.confidence(self.bias + sum(terms.values()))), terms)

    def confidence(self, odds: ArrayLike) -> Floats:
        """The confidence for a sum of log-odds, or for each of many."""
        odds = np.asarray(odds)
        return np.asarray(0.5 + 0.5 * np.tanh(odds * np.where(odds > 0, self.stretch, 1) / 2))


@cache
def shipped_weights(topic: str) -> Weights:
    return Weights(**json.loads((WEIGHTS / f"{topic}.json").read_text(encoding="utf-8")))


def shipped_judge(candidate: Candidate) -> Judgement:
    assert candidate.topic
    return shipped_weights(candidate.topic.name).weigh(candidate.evidence)

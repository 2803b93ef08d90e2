"""Fit one topic's weights: a logistic regression in which each clue is a monotone, piecewise-linear curve."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from amiss.checks.candidate import Topic
from amiss.checks.judge import WEIGHTS, Weights

PIECES = 4


@dataclass(frozen=True)
class Lesson:
    """A candidate whose truth is known. Planted ones get a bias of their own, so only real ones set the level.

    So do those of `tidier` tables than users bring, though theirs is held closer.
    """

    evidence: Mapping[str, float]
    fault: bool
    weight: float = 1.0
    planted: bool = False
    tidier: bool = False


def fit(
    topic: Topic, lessons: Sequence[Lesson], *, penalty: float = 0.1, prior: float = 0, without: Collection[str] = ()
) -> Weights:
    """`penalty` is the ridge that holds each clue's whole rise in log-odds near `prior`.

    `without` names families of clues to leave out.
    """
    clues = {name: clue for name, clue in topic.clues.items() if clue.family not in without}
    figures = np.nan_to_num([[lesson.evidence.get(name, 0) for name in clues] for lesson in lessons], nan=0)
    fault, weight, planted, tidier = (
        np.array([getattr(one, key) for one in lessons]) for key in ("fault", "weight", "planted", "tidier")
    )
    knots = {name: _knots(column, fault) for name, column in zip(clues, figures.T, strict=True)}
    ramps = [clues[name].sign * _ramps(column, knots[name]) for name, column in zip(clues, figures.T, strict=True)]
    design = np.column_stack([np.ones(len(lessons)), planted & ~planted.all(), tidier, *ramps])
    # A clue in many pieces pays as much for a whole rise as one in a single piece.
    ridge = penalty * np.concatenate([[0.01, 0.01, 10], *(np.full(ramp.shape[1], ramp.shape[1]) for ramp in ramps)])

    expected = np.concatenate([np.zeros(3), *(np.full(ramp.shape[1], prior) / ramp.shape[1] for ramp in ramps)])

    def loss(rises):
        odds = design @ rises
        misfit = weight @ (np.logaddexp(0, odds) - fault * odds)
        return misfit + ridge @ (rises - expected) ** 2 / 2, design.T @ (weight * (expit(odds) - fault)) + ridge * (
            rises - expected
        )

    bounds = [(None, None)] * 3 + [(0, None)] * (design.shape[1] - 3)
    rises = minimize(loss, np.zeros(design.shape[1]), jac=True, method="L-BFGS-B", bounds=bounds).x
    curves = {}
    for name, own in zip(clues, np.split(rises[3:], np.cumsum([ramp.shape[1] for ramp in ramps])), strict=False):
        if own.sum() >= 0.01:
            adds = clues[name].sign * np.concatenate([[0], np.cumsum(own)])
            adds -= np.interp(0, knots[name], adds)
            curves[name] = {"at": knots[name].tolist(), "adds": (adds.round(2) + 0.0).tolist()}
    return Weights(round(float(rises[0]), 2), curves)


def calibrated(weights: Weights, odds: Sequence[float], lessons: Sequence[Lesson]) -> Weights:
    """Rescale the log-odds until they are true of these lessons, given the `odds` that each earned unseen."""
    fault, weight = (np.array([getattr(lesson, key) for lesson in lessons]) for key in ("fault", "weight"))

    weight = weight * (np.asarray(odds) > -4)  # only what could be reported matters

    def loss(change):
        moved = np.exp(change[0]) * np.asarray(odds) + change[1]
        moved = np.where(moved > 0, np.exp(change[2]) * moved, moved)
        # A few lessons move it only a little.
        return weight @ (np.logaddexp(0, moved) - fault * moved) + np.array([3, 0.5, 2]) @ change**2

    change = minimize(loss, np.zeros(3)).x
    scale, stretch = np.exp(change[::2]).tolist()
    curves = {
        name: {"at": curve["at"], "adds": ((scale * np.array(curve["adds"])).round(2) + 0.0).tolist()}
        for name, curve in weights.curves.items()
    }
    return Weights(round(scale * weights.bias + float(change[1]), 2), curves, round(stretch, 2))


def _knots(figures, fault):
    """Quantiles of the figures other than 0, with faults and honest candidates given an equal say."""
    seen = figures != 0
    if not seen.any():
        return np.zeros(1)
    say = np.where(fault, 1 / max(fault.sum(), 1), 1 / max((~fault).sum(), 1))[seen]
    shares = np.linspace(0, 0.97, PIECES + 1)[int(figures.min() >= 0) :]
    points = np.quantile(figures[seen], shares, weights=say, method="inverted_cdf")
    return np.unique([0.0, *(float(f"{point:.2g}") for point in points)])


def _ramps(figures, knots):
    """One column for each piece, rising by 1 across it and shifted so that a figure of 0 gives 0."""

    def rise(x):
        return np.clip((x - knots[:-1]) / np.diff(knots), 0, 1)

    return rise(figures[:, None]) - rise(0.0)


def save(topic: Topic, weights: Weights) -> None:
    """Write the weights where the package reads them, one clue to a line."""
    lines = ",\n".join(f'    "{name}": {json.dumps(curve)}' for name, curve in weights.curves.items())
    WEIGHTS.mkdir(exist_ok=True)
    text = f'{{\n  "bias": {weights.bias},\n  "stretch": {weights.stretch},\n  "curves": {{\n{lines}\n  }}\n}}\n'
    (WEIGHTS / f"{topic.name}.json").write_text(text, encoding="utf-8")

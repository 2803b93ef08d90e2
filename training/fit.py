"""Fit the weights of the checks on single columns, and write them into the package.

python -m training.fit [TOPIC ...]
"""

from __future__ import annotations

import json
import sys
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path

from amiss.checks import cap, coarse_date, extreme, unit_slip
from amiss.checks.candidate import Topic
from amiss.checks.evidence import repeats
from amiss.checks.judge import Weights
from amiss.checks.placeholder import codes, dates, labels, words, zeros
from training import curves, lessons
from training.lessons import Case, weighted
from training.planting import FAR
from training.tables import FOLDS, fold_of, fold_of_unlabelled, labelled_tables, unlabelled_names

TOPICS = [module.TOPIC for module in (words, codes, zeros, dates, labels, coarse_date, unit_slip)]
TOPICS += [extreme.STRAYS, extreme.CLUSTER, *cap.TOPICS.values(), repeats.PILE, repeats.DEFAULT, repeats.FILLED]
_SETTING_THE_LEVEL = ("heavy_tails", "handfuls", "strays", "stray_amount", "few_values", "past_a_limit", "year_astray")
FOLD_WEIGHTS = Path(__file__).with_name("folds")
PLANTINGS, SIMULATED = 2, 7500


@dataclass(frozen=True)
class Recipe:
    """What each source counts for beside a labelled table, the ridge on the curves, and clues to leave out."""

    unlabelled: float = 0.5
    planted: float = 0.2
    simulated: float = 0.2
    unlabelled_level: float = 0.3
    long_tails: float = 0.02
    nameless: float = 0.2
    penalty: float = 0.12
    prior: float = 1.5
    without: tuple[str, ...] = ()


@dataclass(frozen=True)
class Cases:
    """Those from real tables are kept by fold."""

    labelled: list[list[Case]]
    unlabelled: list[list[Case]]
    planted: list[list[Case]]
    simulated: list[Case]

    @classmethod
    def gather(cls) -> Cases:
        tables = [[table for table in labelled_tables() if fold_of(table.family) == fold] for fold in range(FOLDS)]
        names = [[name for name in unlabelled_names() if fold_of_unlabelled(name) == fold] for fold in range(FOLDS)]
        return cls(
            [[case for table in own for case in lessons.from_labelled(table)] for own in tables],
            [[case for name in own for case in lessons.from_unlabelled(name)] for own in names],
            [
                [case for name in own for seed in range(PLANTINGS) for case in lessons.from_planted(name, seed)]
                for own in names
            ],
            [case for seed in range(SIMULATED) for case in lessons.from_simulated(seed)],
        )

    def _curves(self, topic: Topic, folds: Collection[int], recipe: Recipe) -> Weights:
        taught = list(weighted(_within(self.labelled, folds, topic), 1))
        taught += weighted(_within(self.unlabelled, folds, topic), recipe.unlabelled, tidier=True)
        taught += weighted(_within(self.planted, folds, topic), recipe.planted, planted=True)
        taught += weighted([case for case in self.simulated if case.topic == topic.name], recipe.simulated)
        # Each case is also taught as it would be under a meaningless name, so that names help but are not needed.
        named = {name for name, clue in topic.clues.items() if clue.family == "names"}
        taught += [
            replace(
                lesson,
                evidence={name: figure for name, figure in lesson.evidence.items() if name not in named},
                weight=lesson.weight * recipe.nameless,
            )
            for lesson in taught
            if named & lesson.evidence.keys()
        ]
        return curves.fit(topic, taught, penalty=recipe.penalty, prior=recipe.prior, without=recipe.without)

    def fit(self, topic: Topic, recipe: Recipe, left_out: Sequence[int | None] = (None,)) -> list[Weights]:
        """For each fold that is to be left out (None for none), weights that have seen nothing of it."""
        if topic.name in FAR:  # real tables hold only a few dozen single errors, so the simulated ones count for more
            recipe = replace(recipe, simulated=0.4, long_tails=0.05)
        # Real tables hold too few clean long tails, and too few plain strays, to set the judge's level for them.
        tails = [
            case for case in self.simulated if case.topic == topic.name and case.table.startswith(_SETTING_THE_LEVEL)
        ]
        quiet = list(weighted(tails, recipe.long_tails / FOLDS))

        @cache
        def without(*folds: int | None) -> Weights:
            return self._curves(topic, set(range(FOLDS)) - set(folds), recipe)

        def calibrated(fold: int | None) -> Weights:
            """Planted cases shape the curves, but only real ones can say how often such a case is a fault."""
            odds, met = [], []
            for inner in set(range(FOLDS)) - {fold}:
                weights = without(*sorted({inner, fold} - {None}))
                unseen = [*weighted(_within(self.labelled, [inner], topic), 1), *quiet]
                # The clues were shaped on the labelled tables, which alone would make the judge too sure.
                unseen += weighted(_within(self.unlabelled, [inner], topic), recipe.unlabelled_level)
                odds += [weights.bias + sum(weights.weigh(lesson.evidence).terms.values()) for lesson in unseen]
                met += unseen
            return curves.calibrated(without(fold), odds, met)

        return [calibrated(fold) for fold in left_out]

    def by_fold(self, recipe: Recipe) -> list[dict[str, Weights]]:
        """For each fold, the weights of every topic, fitted without it."""
        fitted = {topic.name: self.fit(topic, recipe, range(FOLDS)) for topic in TOPICS}
        return [{name: weights[fold] for name, weights in fitted.items()} for fold in range(FOLDS)]


def _within(by_fold: Sequence[list[Case]], folds: Iterable[int], topic: Topic) -> list[Case]:
    return [case for fold in sorted(folds) for case in by_fold[fold] if case.topic == topic.name]


def save(cases: Cases, topics: Iterable[Topic]) -> None:
    for topic in topics:
        shipped, *by_fold = cases.fit(topic, Recipe(), [None, *range(FOLDS)])
        curves.save(topic, shipped)
        lines = "".join(json.dumps(asdict(weights)) + "\n" for weights in by_fold)
        (FOLD_WEIGHTS / f"{topic.name}.jsonl").write_text(lines, encoding="utf-8")


def stored_folds() -> list[dict[str, Weights]]:
    """What `Cases.by_fold` gave at the last fit."""
    lines = {path.stem: path.read_text(encoding="utf-8").splitlines() for path in FOLD_WEIGHTS.iterdir()}
    return [{topic: Weights(**json.loads(own[fold])) for topic, own in lines.items()} for fold in range(FOLDS)]


if __name__ == "__main__":
    by_name = {topic.name: topic for topic in TOPICS}
    chosen = [by_name[name] for name in sys.argv[1:] or by_name]
    save(Cases.gather(), chosen)

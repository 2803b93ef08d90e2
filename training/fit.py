"""Fit the weights of the checks on single columns, and write them into the package.

python -m training.fit
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from amiss.checks import cap, coarse_date, extreme, unit_slip
from amiss.checks.candidate import Topic
from amiss.checks.evidence import repeats
from amiss.checks.judge import Weights
from amiss.checks.placeholder import codes, dates, labels, words, zeros
from training import curves, lessons
from training.lessons import Case, weighted
from training.tables import Labelled, labelled_tables, unlabelled_names

TOPICS = [module.TOPIC for module in (words, codes, zeros, dates, labels, coarse_date, unit_slip, extreme)]
TOPICS += [*cap.TOPICS.values(), repeats.PILE, repeats.DEFAULT, repeats.FILLED]
SIMULATED = 2500


@dataclass(frozen=True)
class Recipe:
    """How much each source counts beside a case from a labelled table, and the ridge on the curves."""

    unlabelled: float = 0.5
    planted: float = 0.3
    nameless: float = 0.2
    penalty: float = 0.03


@dataclass(frozen=True)
class Cases:
    labelled: dict[str, list[Case]]
    unlabelled: list[Case]
    planted: list[Case]

    @classmethod
    def gather(cls) -> Cases:
        names = unlabelled_names()
        return cls(
            {table.path.name: lessons.from_labelled(table) for table in labelled_tables()},
            [case for name in names for case in lessons.from_unlabelled(name)],
            [case for name in names for case in lessons.from_planted(name)]
            + [case for seed in range(SIMULATED) for case in lessons.from_simulated(seed)],
        )

    def fit(self, topic: Topic, tables: Iterable[Labelled], recipe: Recipe, without: Collection[str] = ()) -> Weights:
        def own(cases: Iterable[Case]) -> list[Case]:
            return [case for case in cases if case.topic == topic.name]

        real = own(case for table in tables for case in self.labelled[table.path.name])
        taught = [*weighted(real, 1), *weighted(own(self.unlabelled), recipe.unlabelled)]
        # Planted faults need honest values to be told from, and those of their own tables serve.
        taught += weighted(own([*self.planted, *self.unlabelled]), recipe.planted, planted=True)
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
        return curves.fit(topic, taught, penalty=recipe.penalty, without=without)


if __name__ == "__main__":
    cases = Cases.gather()
    for topic in TOPICS:
        curves.save(topic, cases.fit(topic, labelled_tables(), Recipe()))

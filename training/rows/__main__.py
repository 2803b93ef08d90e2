"""Fit the weights of `combination` and `duplicate`, write them into the package, and print out-of-fold figures.

python -m training.rows
"""

from __future__ import annotations

import csv
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from amiss.checks import duplicate
from amiss.checks.candidate import Candidate, Topic
from amiss.checks.combination import kind as combination
from amiss.checks.context import Context
from amiss.checks.judge import Weights, shipped_judge
from amiss.checks.resolve import WARN
from amiss.checks.stages import run_stages
from amiss.engines import matches, open_source
from training import curves
from training.lessons import Case, weighted
from training.rows import is_taught, planting
from training.tables import FOLDS, fold_of, unlabelled_names, unlabelled_table

TOPICS = (combination.RELATION, combination.RULE, duplicate.TOPIC)
LABELS = Path(__file__).with_name("labels.csv")
EARLIER = ("placeholder", "cap", "spike", "coarse-date", "unit-slip", "extreme")
ROUNDS, PLANTED_ROWS = 4, 2000


def context_of(table: pl.DataFrame, kinds: tuple[str, ...] = EARLIER) -> Context:
    """A table as the last stage sees it."""
    source = open_source(table)
    return run_stages(Context.of(source, source.summarise(source.columns)), kinds, shipped_judge).context


def _cases(name: str, context: Context, kinds: list, truth: Callable[[Candidate], bool | None]) -> Iterator[Case]:
    for candidate in (candidate for kind in kinds for candidate in kind.propose["rows"](context)):
        if candidate.topic in TOPICS:
            found = candidate.finding
            yield Case(
                candidate.topic.name,
                name,
                found.column,
                found.values,
                found.message,
                candidate.evidence,
                truth(candidate),
            )


def natural(name: str) -> list[Case]:
    """The candidates of a table as it is, with no verdict yet."""
    return list(_cases(name, context_of(unlabelled_table(name)), [combination.KIND, duplicate.KIND], lambda _: None))


def planted(name: str) -> list[Case]:
    rng, whole, cases = np.random.default_rng(zlib.crc32(name.encode())), unlabelled_table(name), []
    plants = [(combination.KIND, planting.BETWEEN_COLUMNS)] * ROUNDS + [(duplicate.KIND, planting.BETWEEN_ROWS)] * 2
    for kind, planters in plants if whole.height >= 25 else ():
        if not (plant := planters[rng.integers(len(planters))](rng, whole[:PLANTED_ROWS, :40])):
            continue
        table, rows, fault = plant
        context = context_of(table, EARLIER if kind is combination.KIND else ())

        def truth(
            candidate: Candidate, context: Context = context, rows: object = rows, fault: bool = fault
        ) -> bool | None:
            found = np.flatnonzero(matches(context.summary.held, candidate.finding.cells))
            return fault if len(found) and np.isin(found, rows).mean() > 0.6 else None

        cases += [case for case in _cases(name, context, [kind], truth) if case.fault is not None]
    return cases


@cache
def model_labels() -> dict[tuple[str, ...], str]:
    """The verdicts of a language model that read each candidate beside what is known of its table."""
    with LABELS.open(encoding="utf-8", newline="") as file:
        return {tuple(row[:-1]): row[-1] for row in csv.reader(file)}


def label_key(case: Case) -> tuple[str, ...]:
    return case.table, case.topic, case.column, str(case.values[0]) if case.values else ""


def with_verdicts(cases: list[Case]) -> list[Case]:
    """All the natural cases were read. Those with no label are honest, and an arguable one has no verdict."""
    verdicts = {"fault": True, "arguable": None}
    return [replace(case, fault=verdicts.get(model_labels().get(label_key(case), ""), False)) for case in cases]


def fit(topic: Topic, real: list[Case], plants: list[Case]) -> Weights:
    """Plants shape the curves, against the honest candidates of the same tables. Only real cases set the level."""
    real, plants = ([case for case in cases if case.topic == topic.name] for cases in (real, plants))
    honest = [case for case in real if case.fault is False]
    # Leaving the arguable ones out would keep the honest look-alikes and lose the faults that nobody can confirm.
    halves = [replace(case, fault=fault) for case in real if case.fault is None for fault in (True, False)]
    lessons = [*weighted(real, 1), *weighted(halves, 0.5), *weighted(plants + honest, 0.6, planted=True)]
    return curves.fit(topic, lessons, penalty=0.05)


def report(real: list[Case], plants: list[Case]) -> None:
    for topic in TOPICS:
        counts = np.zeros((2, 2, 2), dtype=int)
        for fold in range(FOLDS):
            weights = fit(topic, *([case for case in cases if fold_of(case.table) != fold] for cases in (real, plants)))
            for source, cases in enumerate((real, plants)):
                for case in (case for case in cases if case.topic == topic.name and fold_of(case.table) == fold):
                    if case.fault is not None:
                        counts[source, int(case.fault), int(weights.weigh(case.evidence).confidence >= WARN)] += 1
        for source, (honest, faults) in zip(("real", "planted"), counts, strict=True):
            print(f"{topic.name}, {source}: {faults[1]}/{faults.sum()} faults, {honest[1]}/{honest.sum()} honest")


if __name__ == "__main__":
    names = list(filter(is_taught, unlabelled_names()))
    with np.errstate(all="ignore"):
        real = with_verdicts([case for name in names for case in natural(name)])
        plants = [case for name in names for case in planted(name)]
    report(real, plants)
    for topic in TOPICS:
        curves.save(topic, fit(topic, real, plants))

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
from amiss.checks.judge import Weights
from amiss.checks.resolve import WARN
from amiss.engines import matches, open_source
from training import curves
from training.lessons import Case, weighted
from training.rows import is_taught, planting
from training.tables import FOLDS, fold_of, unlabelled_names, unlabelled_table

TOPICS = (combination.RELATION, combination.RULE, duplicate.TOPIC)
LABELS = Path(__file__).with_name("labels.csv")
ROUNDS, FEWEST_ROWS, PLANTED_ROWS = 8, 25, 2000


def context_of(table: pl.DataFrame) -> Context:
    """A table on which no other check has run, so that this fit owes nothing to the weights of the others."""
    source = open_source(table)
    return Context.of(source, source.summarise(source.columns))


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


def parts(name: str) -> list[Case]:
    """The honest candidates of some rows and columns of a sound table, which may lack the column that excuses them."""
    rng, whole, cases = np.random.default_rng(zlib.crc32(name.encode())), unlabelled_table(name), []
    doubted = any(table == name and topic != duplicate.TOPIC.name for table, topic, *_ in model_labels())
    for _ in range(ROUNDS if whole.height >= FEWEST_ROWS and whole.width > 2 and not doubted else 0):
        columns = rng.permutation(whole.columns)[: rng.integers(2, min(whole.width, 20) + 1)].tolist()
        size = np.clip(int(whole.height * rng.uniform(0.3, 1)), FEWEST_ROWS, 2 * PLANTED_ROWS)
        part = whole[np.sort(rng.permutation(whole.height)[:size]), columns]
        cases += _cases(name, context_of(part), [combination.KIND], lambda _: False)
    return cases


def planted(name: str) -> list[Case]:
    rng, whole, cases = np.random.default_rng(zlib.crc32(name.encode())), unlabelled_table(name), []
    plants = [(combination.KIND, planting.BETWEEN_COLUMNS)] * ROUNDS + [(duplicate.KIND, planting.BETWEEN_ROWS)] * 4
    for kind, planters in plants if whole.height >= FEWEST_ROWS else ():
        if not (plant := planters[rng.integers(len(planters))](rng, whole[:PLANTED_ROWS, :40])):
            continue
        table, rows, fault = plant
        context = context_of(table)

        def truth(
            candidate: Candidate, context: Context = context, rows: object = rows, fault: bool = fault
        ) -> bool | None:
            found = np.flatnonzero(matches(context.summary.held, candidate.finding.cells))
            # One row of an honest run looks like any fault.
            fewest = 2 if candidate.topic is combination.RELATION and not fault else 1
            return fault if len(found) >= fewest and np.isin(found, rows).mean() > 0.6 else None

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
    return curves.fit(topic, lessons, penalty=0.15, prior=1.5)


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
        plants = [case for name in names for case in planted(name) + parts(name)]
    report(real, plants)
    for topic in TOPICS:
        curves.save(topic, fit(topic, real, plants))

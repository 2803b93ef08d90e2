"""Run the checks with a teacher in the judge's place, and keep each candidate's evidence beside its truth."""

from __future__ import annotations

import csv
import math
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from amiss.checks.candidate import Candidate
from amiss.checks.context import Context
from amiss.checks.judge import Judgement
from amiss.checks.stages import run_stages
from amiss.engines import open_source
from training import planting, simulation
from training.curves import Lesson
from training.tables import Labelled, scorer, unlabelled_table

KINDS = ("placeholder", "cap", "spike", "coarse-date", "unit-slip", "extreme")
_MOST_READ = 22
LABELS = Path(__file__).with_name("labels.csv")


@dataclass(frozen=True)
class Case:
    """A candidate as the teacher met it. `fault` is None where either verdict would be fair."""

    topic: str
    table: str
    column: str
    values: tuple[Any, ...]
    message: str
    evidence: Mapping[str, float]
    fault: bool | None


def _cases(name: str, data: Any, truth: Callable[[Candidate], bool | None]) -> list[Case]:
    cases = []

    def teacher(candidate: Candidate) -> Judgement:
        finding, fault = candidate.finding, truth(candidate)
        evidence = {clue: float(figure) for clue, figure in candidate.evidence.items() if figure}
        cases.append(Case(candidate.topic.name, name, finding.column, finding.values, finding.message, evidence, fault))
        return Judgement(float(bool(fault)), {})

    source = open_source(data)
    with np.errstate(all="ignore"):
        run_stages(Context.of(source, source.summarise(source.columns)), KINDS, teacher)
    return cases


def _by_vote(verdicts: list[bool | None]) -> bool | None:
    """A candidate of several values is a fault if half of them are, and honest only if none is in doubt."""
    return True if 2 * verdicts.count(True) >= len(verdicts) else False if set(verdicts) == {False} else None


def from_labelled(table: Labelled) -> list[Case]:
    claim = scorer().claim
    kinds = {claim(one["column"], one["value"]): one["kind"] for one in table.truth["findings"]}
    arguable = {claim(one["column"], one["value"]) for one in table.truth["arguable"]}
    patterns = {(one["column"].strip(), one["kind"] == "mixed_units") for one in table.truth["patterns"]}

    def truth(candidate: Candidate) -> bool | None:
        finding, column = candidate.finding, candidate.finding.column.strip()
        unsure = None if (column, "None") in arguable or (column, True) in patterns else False
        if finding.kind == "coarse-date":
            return (column, False) in patterns or unsure
        claims = [claim(column, value) for value in finding.values]
        if candidate.topic.name in ("code", "slip") and any(kinds.get(one) == "cap" for one in claims):
            return None  # right to report, but as a cap
        return _by_vote([True if one in kinds else None if one in arguable else unsure for one in claims])

    return _cases(table.path.stem, table.path, truth)


@cache
def model_labels() -> dict[tuple[str, str, object], bool | None]:
    """The verdicts of a language model that read each value beside its table's documentation."""
    with LABELS.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    verdicts = {"fault": True, "honest": False, "arguable": None}
    return {(row["table"], *scorer().claim(row["column"], row["value"])): verdicts[row["verdict"]] for row in rows}


@cache
def _labels_by_table() -> Counter[str]:
    return Counter(table for table, _, _ in model_labels())


def _as_read(name: str, candidate: Candidate) -> bool | None:
    """A value that has no label was too plainly honest to be read, unless its table had too many to read them all."""
    claims = (scorer().claim(candidate.finding.column, value) for value in candidate.finding.values)
    unread = None if _labels_by_table()[name] >= _MOST_READ else False
    return _by_vote([model_labels().get((name, *claim), unread) for claim in claims])


def from_unlabelled(name: str) -> list[Case]:
    return _cases(name, unlabelled_table(name), lambda candidate: _as_read(name, candidate))


def _as_planted(plants: list[planting.Plant], candidate: Candidate) -> bool | None:
    verdicts = (plant.verdict(candidate) for plant in plants if plant.column == candidate.finding.column)
    return next((verdict for verdict in verdicts if verdict is not None), None)


def from_planted(name: str, seed: int = 0) -> list[Case]:
    """The honest values of the columns that were left alone are what the planted faults must be told from."""
    table, plants = planting.plant(unlabelled_table(name), np.random.default_rng([seed, zlib.crc32(name.encode())]))
    touched = {plant.column for plant in plants}

    def truth(candidate: Candidate) -> bool | None:
        return _as_planted(plants, candidate) if candidate.finding.column in touched else _as_read(name, candidate)

    return _cases(f"{name} planted {seed}", table, truth)


def from_simulated(seed: int) -> list[Case]:
    name, table, plants = simulation.table(np.random.default_rng([7, seed]))
    return _cases(f"{name} {seed}", table, lambda candidate: _as_planted(plants, candidate))


def weighted(cases: list[Case], weight: float, **origin: bool) -> Iterator[Lesson]:
    """Twenty columns with one code are not twenty facts, so the like cases of a table share their say."""
    alike = Counter((case.table, case.fault) for case in cases)
    for case in cases:
        if case.fault is not None:
            yield Lesson(case.evidence, case.fault, weight / math.sqrt(alike[case.table, case.fault]), **origin)

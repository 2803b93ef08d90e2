"""Score the audit on the labelled tables, each judged by weights that were fitted without its family.

python -m training.measure [--families]

--families also leaves out each family of evidence in turn, to show what it adds.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from amiss.auditing import audit_source
from amiss.checks.judge import Judge, Weights, shipped_judge
from amiss.engines import open_source
from amiss.files import load
from amiss.table import word_column
from training import lessons
from training.fit import TOPICS, Cases, Recipe, stored_folds
from training.tables import Labelled, fold_of, labelled_tables, scorer

Folds = Sequence[Mapping[str, Weights]]
BANDS = (0.2, 0.4, 0.6, 0.8, 0.9, 0.98, 1.01)


def judge_with(weights: Mapping[str, Weights]) -> Judge:
    """The other topics, those of order and of rows, learn from none of these tables."""
    return lambda one: weights[one.topic.name].weigh(one.evidence) if one.topic.name in weights else shipped_judge(one)


def score(table: Labelled, folds: Folds, *, renamed: bool = False, quick: bool = False):
    """The scorer's record of one table. `renamed` calls its columns x1, x2 and so on; `quick` skips order and rows."""
    read, names = load(table.path), {}
    if renamed:
        names = {f"x{place}": name for place, name in enumerate(read.columns, 1)}
        both = {spelled(old): spelled(new) for new, old in names.items() for spelled in (str, word_column)}
        read = replace(read, frame=read.frame.rename(both, strict=False), columns=tuple(names))
    kinds = {"kinds": lessons.KINDS, "locate": False} if quick else {}
    report = audit_source(open_source(read), judge=judge_with(folds[fold_of(table.family)]), **kinds)
    findings = json.loads(report.to_json())["findings"]
    findings = [finding | {"column": names.get(finding["column"], finding["column"])} for finding in findings]
    log = [] if renamed or quick else report.plan().changes(table.path).select("column", "old").unique().rows()
    changed = {scorer().claim(column or "<row>", old) for column, old in log}
    return scorer().score_table(table.path.name, table.truth, findings, changed)


def _show(title: str, scores: Iterable) -> None:
    print(title, json.dumps({key: round(value, 3) for key, value in scorer().summarise(list(scores)).items()}))


def _show_calibration(folds: Folds, tables: Sequence[Labelled]) -> None:
    sure, fault = np.array([
        (folds[fold_of(table.family)][case.topic].weigh(case.evidence).confidence, case.fault)
        for table in tables for case in lessons.from_labelled(table) if case.fault is not None
    ]).T  # fmt: skip
    for low, high in pairwise(BANDS):
        band = (sure >= low) & (sure < high)
        print(f"confidence {low} to {min(high, 1)}: {fault[band].mean():.0%} of {band.sum()} are faults")


def main() -> None:
    tables = [table for table in labelled_tables() if table.unseen]
    folds = stored_folds()
    scores = {table.path: score(table, folds) for table in tables}
    _show(f"all {len(tables)}", scores.values())
    for title, aside in (("set aside", True), ("the others", False)):
        _show(title, (scores[table.path] for table in tables if table.set_aside == aside))
    _show("renamed", (score(table, folds, renamed=True) for table in tables))
    _show_calibration(folds, tables)
    if "--families" in sys.argv:
        cases = Cases.gather()
        families = sorted({clue.family for topic in TOPICS for clue in topic.clues.values()})
        for without in [(), *zip(families, strict=True)]:
            folds = cases.by_fold(Recipe(without=without))
            _show(f"without {''.join(without) or 'any'}", (score(table, folds, quick=True) for table in tables))


if __name__ == "__main__":
    main()

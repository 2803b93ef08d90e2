"""Plan on a random half of each table of 1,000 rows or more, and check the other half: as it is, then with a fault.

python -m benchmarks.halves {tables,more-tables,unlabelled} [--honest] [--seed N] [--part I/N] [-v]

A half fails wrongly if it earns a warning that no label of its table excuses. A planted fault is caught if it earns a
warning, on a column that it spoiled, that the half did not earn without it.
"""

from __future__ import annotations

import zlib
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

import amiss
from benchmarks.planted_batches import FAULTS, Halves
from training.tables import labelled_tables, scorer, unlabelled_names, unlabelled_table

FEWEST_ROWS = 1000
NO_LABELS: Mapping[str, Any] = {"findings": [], "arguable": [], "patterns": []}


def tables(folder: str) -> Iterator[tuple[str, pl.DataFrame, Mapping[str, Any]]]:
    """Each table as text, with its labels."""
    for one in labelled_tables():
        if one.path.parent.name == folder and one.truth["rows"] >= FEWEST_ROWS:
            separator = one.truth.get("delimiter", ",")
            yield (
                one.path.stem,
                pl.read_csv(one.path, separator=separator, infer_schema=False, encoding="utf8-lossy"),
                one.truth,
            )
    for name in unlabelled_names() if folder == "unlabelled" else ():
        if (table := unlabelled_table(name)).height >= FEWEST_ROWS:
            yield name, table.cast(pl.String), NO_LABELS


def is_labelled(finding: amiss.Finding, truth: Mapping[str, Any]) -> bool:
    labels = [*truth["findings"], *truth["arguable"]]
    whole = {one["column"].strip() for one in [*labels, *truth["patterns"]] if one.get("value") is None}
    claim = scorer().claim
    named = {claim(finding.column, value) for value in finding.values}
    return finding.column.strip() in whole or not named.isdisjoint(claim(one["column"], one["value"]) for one in labels)


def planned(half: pl.DataFrame, path: Path) -> amiss.Plan:
    half.write_csv(path)
    return amiss.Plan.from_toml(amiss.audit(path).plan().to_toml())


def warnings(half: pl.DataFrame, plan: amiss.Plan, path: Path) -> tuple[amiss.Finding, ...]:
    half.write_csv(path)
    return amiss.check(path, plan).warnings


def trial(
    name: str, table: pl.DataFrame, truth: Mapping[str, Any], path: Path, options: Any
) -> Iterator[tuple[str, bool]]:
    """What was tried on one table, and whether it gave a warning."""
    seed = [options.seed, zlib.crc32(name.encode())]
    first = pl.Series(np.random.default_rng(seed).permutation(table.height) < table.height // 2)
    halves = Halves(table.filter(first), table.filter(~first))
    plan = planned(halves.old, path)
    before = warnings(halves.new, plan, path)
    wrong = [finding for finding in before if not is_labelled(finding, truth)]
    yield "no fault: any warning", bool(before)
    yield "no fault: a warning that no label excuses", bool(wrong)
    for finding in wrong if options.verbose else ():
        print(f"{name}: {finding.kind} {finding.confidence} {finding.column}: {finding.message}", flush=True)

    old = {(finding.kind, finding.column, finding.count) for finding in before}
    for number, (fault, plant) in enumerate({} if options.honest else FAULTS.items()):
        if options.only in fault and (spoiled := plant(halves, np.random.default_rng([*seed, number]))):
            found = warnings(spoiled.new, planned(spoiled.old, path) if spoiled.added else plan, path)
            new = (one for one in found if (one.kind, one.column, one.count) not in old)
            caught = any({one.column, *one.related} & {name.strip() for name in spoiled.spoiled} for one in new)
            yield fault, caught
            if spoiled.added and "one row" not in fault:
                yield f"{fault}: of those, with a column added", caught
            if options.verbose and not caught:
                print(f"{name}: missed {fault} in {', '.join(spoiled.spoiled[:2])}", flush=True)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", choices=["tables", "more-tables", "unlabelled"])
    parser.add_argument("--honest", action="store_true", help="plant nothing")
    parser.add_argument("--only", default="", help="plant only the faults whose names hold this")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--part", default="0/1", help="only every Nth table, from the Ith")
    parser.add_argument("-v", "--verbose", action="store_true", help="list each false alarm and miss")
    options, tried, warned = parser.parse_args(), Counter[str](), Counter[str]()
    start, step = map(int, options.part.split("/"))
    with TemporaryDirectory() as folder:
        for name, table, truth in list(tables(options.folder))[start::step]:
            for what, result in trial(name, table, truth, Path(folder, "half.csv"), options):
                tried[what] += 1
                warned[what] += result
    print("| the half holds | tables | warned |\n| --- | --- | --- |")
    for what in sorted(tried):
        print(f"| {what} | {tried[what]} | {warned[what]} ({warned[what] / tried[what]:.0%}) |")


if __name__ == "__main__":
    main()

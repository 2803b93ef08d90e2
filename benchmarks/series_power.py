"""How often simulated clean series get a warning that rests on order, and how often a planted fault does.

python -m benchmarks.series_power [TABLES]

The series come from the recipes that the judge learns from, with other seeds. TABLES is the number of each sort.
"""

import sys
from collections import Counter

import numpy as np
import polars as pl

import amiss
from amiss.checks.order.kinds import ORDER_KINDS
from training.order.planting import plant
from training.order.simulation import PLAIN, SORTS, between, simulate

KINDS = [kind.name for kind in ORDER_KINDS]
LARGE = ((1_000_000, 1), (1_000, 1_000), (100_000, 1), (100, 1_000))


def table_of(panel):
    _, series, n = panel.values.shape
    time = np.datetime64("1900-01-01", "us") + (np.arange(n) * panel.tick * 86_400).round().astype("timedelta64[s]")
    columns = {f"x{number}": column.ravel() for number, column in enumerate(panel.values)}
    return pl.DataFrame({"time": np.tile(time, series), "site": np.repeat(np.arange(series), n), **columns})


def warnings(panel):
    return {finding.kind for finding in amiss.audit(table_of(panel)).warnings}


def small(rng, sort):
    n = int(between(rng, 50, 600 if sort == "peg" else 20_000))
    return simulate(rng, sort, n, rng.choice([1, 1, 1, 5]) if n < 4_000 else 1, rng.choice([1, 1, 2]))


def false_alarms(rng, tables):
    print("| clean series | tables | warned of by these kinds | which sorts | by any kind |\n" + "| --- " * 5 + "|")
    groups = {
        "plain, 50 to 20,000 points": ((sort, small(rng, sort)) for sort in PLAIN for _ in range(2 * tables)),
        "plain, 100,000 or 1,000,000 points in 1 or 1,000 series": (
            (sort, simulate(rng, sort, n, series)) for sort in PLAIN for n, series in LARGE
        ),
        "look-alikes": ((sort, small(rng, sort)) for sort in SORTS if sort not in PLAIN for _ in range(tables)),
    }
    for name, panels in groups.items():
        results = [(sort, warnings(panel)) for sort, panel in panels]
        warned = Counter(sort for sort, kinds in results if kinds & set(KINDS))
        sorts = ", ".join(f"{sort} {count}" for sort, count in warned.most_common())
        ours, every = warned.total() / len(results), np.mean([bool(kinds) for _, kinds in results])
        print(f"| {name} | {len(results)} | {ours:.1%} | {sorts} | {every:.1%} |", flush=True)


def power(rng, tables):
    print("\n| planted | tables | found as that kind |\n| --- | --- | --- |")
    for kind in KINDS:
        found = []
        while len(found) < 4 * tables:
            panel = simulate(rng, rng.choice([*PLAIN, "solar", "total"]), int(between(rng, 200, 5_000)))
            if span := plant(rng, kind, panel.values[0, 0], panel.tick):
                table = table_of(panel)
                rows = amiss.audit(table).flags(table).filter(level="warning", kind=kind)["row"]
                found.append(rows.is_between(span[0] - 1, span[1] + 1).any())
        print(f"| `{kind}` | {len(found)} | {np.mean(found):.0%} |", flush=True)


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 40
    false_alarms(np.random.default_rng(101), count)
    power(np.random.default_rng(102), count)

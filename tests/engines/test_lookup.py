"""Finding cells: by expression, by join and through Narwhals, against a plain reading of `Cells`."""

import random
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from amiss import AmissError, engines
from amiss.cells import Cells, Condition
from amiss.engines import lookup
from amiss.findings import Example, Finding
from amiss.table import Table, word_column

CHOICES = {
    "whole": [-1, 0, 2, 3, 2**53 + 1, None, "?"],
    "real": [-0.5, 0.0, 2.0, 2.5, float("inf"), None],
    "text": ["a", "b", "?", None],
    "day": [date(2020, 1, 1), date(2020, 2, 1), date(2020, 2, 15), None, "n/a"],
    "truth": [True, False, None],
}
BOUNDS = {"whole": [-0.5, 0, 2.5, 2**53, 1e30], "real": [0, 2, 2.25], "day": [date(2020, 1, 1), date(2020, 2, 2)]}


def holds(cells, row):
    value = row[cells.column]
    tests = [value in cells.values] if cells.values else []
    plain = value is not None and not isinstance(value, str)
    for bound, test in [
        (cells.below, lambda: value < cells.below),
        (cells.above, lambda: value > cells.above),
        (cells.between, lambda: cells.between[0] <= value <= cells.between[1]),
        (cells.day, lambda: value.day == cells.day and cells.month in (None, value.month)),
    ]:
        tests += [] if bound is None else [plain and test()]
    met = all(condition.lists(row[condition.column]) != condition.negate for condition in cells.where)
    return met and any(tests or [value is not None])


def some_cells(chance):
    def maybe(choices):
        return chance.choice(choices) if choices and chance.random() < 0.3 else None

    name = chance.choice(list(CHOICES))
    values = chance.sample([value for value in CHOICES[name] if value is not None], chance.randrange(3))
    where = [
        Condition(other, tuple(chance.sample(CHOICES[other], chance.randrange(3))), chance.random() < 0.2, *ends)
        for other in chance.sample(list(CHOICES), chance.randrange(3))
        for ends in [(maybe(BOUNDS.get(other)), maybe(BOUNDS.get(other)))]
    ]
    bounds = BOUNDS.get(name, [])
    between = maybe([tuple(bounds[:2]), tuple(bounds[-2:])] if bounds else [])
    day = maybe([1, 15] * (name == "day"))
    return Cells(name, tuple(values), maybe(bounds), maybe(bounds), between, day, maybe([2]), tuple(where))


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("way", ["expression", "join", "narwhals"])
def test_every_way_finds_the_same_rows(seed, way, monkeypatch):
    monkeypatch.setattr(lookup, "_FEW", 0 if way == "join" else 10**6)
    chance = random.Random(seed)
    rows = [{name: chance.choice(choices) for name, choices in CHOICES.items()} for _ in range(200)]
    columns = {name: [row[name] for row in rows] for name in CHOICES}
    for name in ("whole", "day"):
        columns[word_column(name)] = [cell if isinstance(cell, str) else None for cell in columns[name]]
        columns[name] = [None if isinstance(cell, str) else cell for cell in columns[name]]
    frame = pl.DataFrame(columns)
    typed = engines.open_typed(Table(frame, tuple(CHOICES)))
    for _ in range(12):
        cells = [some_cells(chance) for _ in range(chance.randrange(1, 5))]
        if way == "narwhals":
            found = typed.fetch(typed.frame.select(typed.matches(cells))).to_series().to_list()
        else:
            found = engines.matches(frame, cells).tolist()
        assert found == [any(holds(one, row) for one in cells) for row in rows], cells


def test_thousands_of_groups_and_findings():
    frame = pl.DataFrame({"group": np.arange(30_000) % 3_000, "x": np.arange(30_000) * 1.0})
    cells = [Cells("x", above=24_000 + group, where=(Condition("group", (group,)),)) for group in range(3_000)]
    assert np.flatnonzero(engines.matches(frame, cells)).tolist() == list(range(27_000, 30_000))
    found = engines.open_source(frame).locate([([one], ["x"]) for one in cells])
    assert [each.rows for each in found] == [(27_000 + group,) for group in range(3_000)]


def test_bounds_of_another_type_are_compared_by_meaning():
    frame = pl.DataFrame({"day": [date(2020, 1, 1), date(2020, 1, 2)], "code": ["999", "1"]})
    assert engines.matches(frame, [Cells("day", below=datetime(2020, 1, 1, 12))]).tolist() == [True, False]
    assert engines.matches(frame, [Cells("day", values=(3,), above=2.5)]).tolist() == [False, False]
    assert engines.matches(frame, [Cells("code", values=(999.0,))]).tolist() == [True, False]
    assert engines.matches(frame, []).tolist() == [False, False]
    with pytest.raises(AmissError, match="did you mean 'code'"):
        engines.matches(frame, [Cells("cdoe", values=(1,))])


AGES = {"id": ["d", "c", "b", "a"], "age": ["31", "?", "999", "48"]}
ODD = [Cells("age", values=("?", 999))]


def test_rows_are_positions_and_places_are_lines(tmp_path):
    pl.DataFrame(AGES).write_csv(tmp_path / "ages.csv")
    (found,) = engines.open_source(tmp_path / "ages.csv").locate([(ODD, ["age", "id"])])
    assert (found.count, found.rows, found.places) == (2, (1, 2), (3, 4))
    assert found.examples == (Example(3, {"age": "?", "id": "c"}), Example(4, {"age": 999, "id": "b"}))


def test_a_key_lists_its_smallest_values():
    source = engines.open_source(AGES, key="id")
    (found,) = source.locate([(ODD, ["age"])])
    assert (source.unit, found.rows, found.places) == ("id", ("b", "c"), ("b", "c"))


@pytest.mark.parametrize("kind", [pl.DataFrame, pl.LazyFrame, pd.DataFrame, pa.table])
def test_flags_come_in_the_kind_of_frame_passed(kind):
    common = {"cause": "error", "column": "age", "count": 0, "message": "", "advice": ""}
    findings = [
        Finding(kind="placeholder", level="warning", cells=tuple(ODD), **common),
        Finding(kind="extreme", level="note", cells=(Cells("age", above=40),), **common),
    ]
    flags = engines.flag_cells(kind(AGES), findings)
    assert type(flags) is type(kind(AGES))
    assert engines.to_polars(flags).rows() == [
        (1, "age", "?", "placeholder", "warning"),
        (2, "age", "999", "placeholder", "warning"),
        (3, "age", "48", "extreme", "note"),
    ]
    assert engines.to_polars(engines.flag_cells(kind(AGES), findings, key="id"))["row"].to_list() == ["c", "b", "a"]
    assert engines.to_polars(engines.flag_cells(kind(AGES), [])).shape == (0, 5)

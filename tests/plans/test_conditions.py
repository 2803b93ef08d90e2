"""Ranges in `where` and `unless`."""

from datetime import date, datetime

import polars as pl
import pytest

from amiss import AmissError, Plan
from amiss.cells import Cells, Condition
from amiss.plans.entries import Entry

WAVES = pl.DataFrame(
    {
        "site": ["north", "north", "north", "south", "north"],
        "time": [
            datetime(2016, 12, 31, 23),
            datetime(2017, 1, 1),
            datetime(2017, 1, 2, 18),
            datetime(2017, 1, 2),
            None,
        ],
        "period": [1, 2, 3, 4, 5],
    }
)


@pytest.mark.parametrize(
    ("condition", "blanked"),
    [
        ('where = { site = ["north"], time = { min = 2017-01-01 } }', [2, 3]),
        ("where = { time = { min = 2017-01-02, max = 2017-01-02 } }", [3, 4]),
        ('where = { time = [{ max = "2016-12-31" }, nan] }', [1, 5]),
        ("unless = { time = { min = 2017-01-01 } }", [1, 5]),
        ("unless = { period = [{ max = 1.5 }, 3, { min = 5 }] }", [2, 4]),
    ],
)
def test_a_range_includes_its_ends_and_no_blank(plan_of, condition, blanked):
    plan = plan_of(f'column = "period"; {condition}; action = "blank"')
    assert [int(old) for old in plan.changes(WAVES)["old"]] == blanked
    assert Plan.from_toml(Plan(entries=plan.entries).to_toml()).entries == plan.entries


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("{ time = { from = 2017-01-01 } }", "`where` on 'time': no setting 'from'"),
        ("{ time = {} }", "needs a `min`"),
        ("{ period = { min = 3, max = 2 } }", "`min` is greater"),
        ("{ period = [{ max = 1 }, { min = 3 }] }", "one range"),
        ("{ site = { min = 3 } }", "'site': a range needs numbers or dates"),
        ("{ time = { min = 3 } }", "cannot be its `min`"),
    ],
)
def test_a_mistake_in_a_range_is_named(plan_of, condition, message):
    with pytest.raises(AmissError, match=f"entry 1.*{message}"):
        plan_of(f'column = "period"; where = {condition}; action = "blank"').apply(WAVES)


def test_two_conditions_on_one_column_are_written_as_one():
    where = (Condition("time", min=date(2017, 1, 1)), Condition("time", (None,), max=date(2017, 1, 1)))
    plan = Plan(entries=(Entry(column="period", cells=(Cells("period", where=where),), action="blank"),))
    assert "where = { time = { min = 2017-01-01, max = 2017-01-01 } }" in plan.to_toml()

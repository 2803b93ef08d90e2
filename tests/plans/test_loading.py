import copy
import pickle
from dataclasses import replace
from datetime import date, datetime, time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from amiss import AmissError, Plan
from amiss.cells import Cells, Condition
from amiss.plans import Entry, Valid
from amiss.table import Reading

FINE = 'column = "age"; values = [999]; action = "blank"'


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ('column = "bill"; values = [0]; action = "blnk"', "no action 'blnk'; did you mean 'blank'"),
        ('column = "bill"; value = [0]; action = "blank"', "no setting 'value'; did you mean 'values'"),
        ('column = "bill"; action = "blank"', "say which cells"),
        ('column = "bill"; values = []; where = { a = 1 }; action = "drop"', "`values` is empty"),
        ('column = "bill"; values = [0]', "needs an `action`"),
        ('column = "bill"; values = [0]; action = "replace"', "needs the new value"),
        ('column = "bill"; values = [0]; action = "cap"', "value to cap at"),
        ('column = "bill"; values = [0]; action = "rescale"', "needs a `factor`"),
        ('column = "bill"; values = [0]; action = "rescale"; factor = "ten"', "`factor` takes a number"),
        ('column = "bill"; values = [0]; action = "keep"; factor = 10', "`factor` has no meaning"),
        ('column = "bill"; below = 9; above = 1; action = "drop"', "did you mean `between`"),
        ('column = "bill"; between = [9, 1]; action = "drop"', "the lower end and the upper"),
        ('column = "bill"; above = nan; action = "drop"', "`above` takes"),
        ('column = "bill"; above = { north = 1 }; action = "drop"', "go together"),
        ('column = "bill"; by = "ward"; above = 1; action = "drop"', "go together"),
        ('column = "bill"; day = 32; action = "flag"', "from 1 to 31"),
        ('column = "bill"; values = [0]; where = "x"; action = "flag"', "`where` takes a table"),
        ('column = "bill"; values = [0]; action = blank', "straight quotes"),
        ('column = "bill"; values = [0]; action = “blank”', "straight quotes"),
        ('column = "bill"; values = [0]; action = "keep"; action = "blank"', "not valid TOML"),
    ],
)
def test_a_mistake_names_its_entry(plan_of, entry, message):
    with pytest.raises(AmissError, match=f"^entry 2.*{message}"):
        plan_of(FINE, entry)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a plan"),
        (b"version = 0", "up to version 2, not 0"),
        (b"version = 1\n[entry]", "double brackets"),
        (b"version = 1\n[[entries]]", "did you mean 'entry'"),
        (b"version = 1\n[valid]\nage = { min = 9, max = 1 }", r"\[valid\] 'age': `min` is greater"),
        (b"version = 1\n[reading]\nday_first = 'yes'", r"\[reading\]: `day_first` takes true or false"),
        (b"version = 1\n[baseline.columns]\na = { type = 'number', limits = [1] }", "column 'a': `limits`"),
        (b"version = 1\nx = " + b"[" * 5000, "nested too deeply"),
        ("version = 1".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_file_is_named(tmp_path, content, message):
    (tmp_path / "plan.toml").write_bytes(content)
    with pytest.raises(AmissError, match=f"plan.toml: .*{message}"):
        Plan.load(tmp_path / "plan.toml")


def test_a_plan_saved_by_a_windows_editor_reads_the_same(tmp_path, plan_of):
    plan = plan_of(FINE)
    (tmp_path / "plan.toml").write_text(plan.to_toml(), encoding="utf-8-sig", newline="\r\n")
    assert Plan.load(tmp_path / "plan.toml") == plan


def test_by_gives_each_group_its_own_range(plan_of):
    plan = plan_of('column = "bill"; by = "ward"; above = { a = 9, b = 7 }; below = { a = 1 }; action = "cap"')
    assert plan.entries[0].cells == (
        Cells("bill", below=1, above=9, where=(Condition("ward", ("a",)),)),
        Cells("bill", above=7, where=(Condition("ward", ("b",)),)),
    )


def test_a_plan_can_be_copied_and_pickled(plan_of):
    plan = plan_of(FINE)
    for twin in (copy.deepcopy(plan), pickle.loads(pickle.dumps(plan))):
        assert (twin, twin.to_toml()) == (plan, plan.to_toml())


def test_a_changed_plan_does_not_keep_its_old_text(plan_of):
    assert "999" not in replace(plan_of(FINE), entries=()).to_toml()


values = st.one_of(
    st.text(), st.integers(-(2**63), 2**63), st.floats(allow_nan=False), st.booleans(),
    st.sampled_from([date(1, 1, 1), datetime(2020, 2, 29, 1, 2, 3, 4), time(23, 59)]),
)  # fmt: skip


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text(), st.text(), st.lists(values, min_size=1, max_size=3), st.booleans())
def test_any_name_value_and_comment_survives_the_file(name, text, listed, negate):
    case = Cells(name, tuple(listed), where=(Condition(text, (*listed, None), negate),))
    plan = Plan(
        entries=(
            Entry(column=name, cells=(case,), action="replace", to=listed[0], reason=text, evidence=(text,)),
            Entry(column=name, cells=(case, Cells(name, day=1, month=1)), action="flag"),
        ),
        valid=(Valid(column=name, values=tuple(listed), reason=text),),
        reading=Reading(sheet=text, day_first=negate, formats={name: "text"}),
    )
    assert Plan.from_toml(plan.to_toml()) == plan

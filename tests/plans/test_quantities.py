import numpy as np
import pytest

import amiss


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    dose = rng.uniform(5, 80, 400).round()
    dose[:3], dose[50] = 0, 85
    return {"weight": rng.normal(75, 8, 400).round(1), "x1": dose}


@pytest.mark.parametrize(("said", "read"), [("weight in g", "weight in g"), ("unknown", None)])
def test_a_plan_corrects_a_reading(table, plan_of, said, read):
    assert amiss.audit(table).columns[0].read_as == "adult weight in kg"
    assert amiss.audit(table, plan=plan_of(tail=f'[quantities]\nweight = "{said}"')).columns[0].read_as == read


def test_what_your_own_quantity_rules_out_is_a_warning(table, plan_of):
    plan = plan_of(tail='[quantities]\nx1 = { name = "dose", min = 5, max = 80, zero = false }')
    found = {(one.kind, one.values, one.confidence) for one in amiss.audit(table, plan=plan).warnings}
    assert found == {("placeholder", (0,), None), ("extreme", (85,), None)}


@pytest.mark.parametrize(
    ("line", "hint"), [('wieght = "unknown"', "weight"), ('weight = "adult weigth in kg"', "adult weight in kg")]
)
def test_a_misspelling_gets_a_suggestion(table, plan_of, line, hint):
    with pytest.raises(amiss.AmissError, match=rf"\[quantities\].*did you mean '{hint}'"):
        amiss.audit(table, plan=plan_of(tail=f"[quantities]\n{line}"))

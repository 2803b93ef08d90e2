"""A Cleaner that is given a plan."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone

import amiss
from amiss import AmissError, AmissWarning, Cleaner, Plan
from amiss.cells import Cells, Condition
from amiss.plans import Entry


def entry(column, action, *, to=None, factor=1.0, **cells):
    return Entry(column=column, cells=(Cells(column, **cells),), action=action, to=to, factor=factor, reason="known")


def test_each_action():
    plan = Plan(
        entries=(
            entry("height", "rescale", below=3, factor=100),
            entry("height", "cap", above=220),
            entry("born", "blank", values=(1969,), where=(Condition("sex", ("?",)),)),
            entry("born", "flag", values=(1900,)),
            entry("sex", "replace", values=("w",), to="f"),
        )
    )
    frame = pl.DataFrame(
        {"height": [1.75, 160, 900, 181], "born": [1969, 1969, 1900, 1990], "sex": ["?", "w", "m", None]}
    )
    out = Cleaner(plan).fit_transform(frame)
    assert out.columns == ["height", "born", "sex", "born_was_1969", "born_flag"]
    assert out.rows() == [
        (175, 1969, "?", 1, 0),
        (160, 1969, "f", 0, 0),
        (220, 1900, "m", 0, 1),
        (181, 1990, None, 0, 0),
    ]


@pytest.mark.parametrize("seed", range(25))
def test_without_filling_it_does_what_the_plan_does(seed, as_frame):
    rng = np.random.default_rng(seed)
    columns = {name: rng.choice([1, 2, 3, 4, 5, 6, None], 30).tolist() for name in "ab"}
    columns["b"] = [cell and (str(cell) if cell < 6 else "?") for cell in columns["b"]]
    entries = []
    for _ in range(rng.integers(1, 5)):
        column, other = rng.permutation(["a", "b"]).tolist()
        action = str(rng.choice(["blank", "blank", "keep", "flag", "cap", "replace", "rescale"]))
        cells = {"above": 3} if action == "cap" or rng.random() < 0.3 else {"values": (int(rng.integers(1, 6)),)}
        where = (Condition(other, (1, 2)),) if rng.random() < 0.3 else ()
        entries.append(entry(column, action, to=2.5 if action == "replace" else None, factor=10, where=where, **cells))
    plan = Plan(entries=tuple(entries))
    ours, theirs = Cleaner(plan, fill=None).fit_transform(as_frame(columns)), plan.apply(pl.DataFrame(columns))
    for name in "ab":
        np.testing.assert_array_equal(
            amiss.engines.to_polars(ours)[name].cast(pl.Float64).to_numpy(),
            theirs[name].cast(pl.Float64, strict=False).to_numpy(),
        )


def test_a_saved_plan_for_the_whole_table_serves_its_features(tmp_path):
    x, y = np.random.default_rng(0).normal(100, 10, (2, 300)).round(1)
    x[:20] = y[20:40] = -999
    table = pl.DataFrame({"x": x, "y": y})
    amiss.audit(table).plan().save(tmp_path / "plan.toml")
    for plan in (tmp_path / "plan.toml", Plan.load(tmp_path / "plan.toml")):
        cleaner = clone(Cleaner(plan)).fit(table[100:, ["x"]])
        assert cleaner.transform(table[:1, ["x"]]).rows() == [(np.median(x[100:]), 1)]


def test_a_plan_replaces_the_search():
    x = np.random.default_rng(0).normal(100, 10, (300, 1))
    x[:20] = -999
    np.testing.assert_array_equal(Cleaner(Plan()).fit_transform(x), x)


@pytest.mark.parametrize("extremes", ["cap", "blank"])
def test_a_value_that_someone_chose_to_keep_passes_the_fences(extremes):
    x = np.append(np.random.default_rng(0).normal(100, 10, 300), [5000, 6000])
    plan = Plan(entries=(entry("x", "keep", values=(5000,)),))
    out = Cleaner(plan, extremes=extremes, rule="iqr").fit_transform(pl.DataFrame({"x": x}))["x"]
    assert out[-2] == 5000
    assert out[-1] < 150


def test_dates_held_as_text_stay_text(as_frame):
    plan = Plan(entries=(entry("day", "blank", values=(date(1900, 1, 1),)),))
    days = ["01/01/1900", "13/05/2024", "14/05/2024", "20/05/2024"]
    cleaner = Cleaner(plan).fit(as_frame({"day": days}))
    assert list(cleaner.transform(as_frame({"day": days[:2]}))["day"]) == ["14/05/2024", "13/05/2024"]
    assert list(cleaner.transform(as_frame({"day": [None]}))["day_was_1900-01-01"]) == [0]


def test_rows_cannot_be_dropped_so_their_cells_are_blanked():
    with pytest.warns(AmissWarning, match="cannot drop rows"):
        out = Cleaner(Plan(entries=(entry("x", "drop", above=50),))).fit_transform(pl.DataFrame({"x": [1.5, 2.5, 99]}))
    assert out.rows() == [(1.5, 0), (2.5, 0), (2, 1)]


def test_a_plan_for_other_columns_is_not_passed_over_in_silence():
    plan = Plan(entries=(entry("age", "blank", values=(999,)), entry("wieght", "blank", values=(0,))))
    with pytest.raises(AmissError, match="the plan is about 'age' and 'wieght', but X has 'x0'"):
        Cleaner(plan).fit(np.ones((5, 1)))
    with pytest.warns(AmissWarning, match="X has no 'wieght'"):
        Cleaner(plan).fit(pl.DataFrame({"age": [30, 999], "weight": [70, 0]}))


def test_a_plans_repair_comes_before_the_fences_and_serves_later_rows():
    heights = np.random.default_rng(0).normal(170, 8, 300).round()
    heights[:6] /= 100
    plan = Plan(entries=(entry("height", "rescale", below=3, factor=100),))
    cleaner = Cleaner(plan, extremes="cap").fit(pl.DataFrame({"height": heights}))
    low, high = cleaner.fences_["height"]
    assert 100 < low < high < 250
    assert cleaner.transform(pl.DataFrame({"height": [1.75, 2.9, 20]}))["height"].to_list() == [175, high, low]

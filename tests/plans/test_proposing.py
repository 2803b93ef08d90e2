from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import amiss
from amiss import AmissError, Plan


def test_only_impossible_placeholders_are_changed(visits):
    table = visits()
    plan = amiss.audit(table).plan()
    assert_frame_equal(plan.apply(table)[table.columns], table.with_columns(pl.col("glucose").replace(0, None)))
    assert '# or: action = "rescale"; factor = 0.1' in plan.to_toml()


def test_rows_without_the_target_can_be_cleaned(visits):
    assert amiss.audit(visits()).plan().apply(visits().drop("bill"))["glucose"].min() > 0


def test_a_plan_comes_back_from_its_file(visits, tmp_path):
    visits().write_csv(tmp_path / "clinic.csv")
    plan = amiss.audit(tmp_path / "clinic.csv").plan()
    plan.save(tmp_path / "plan.toml")
    assert Plan.load(tmp_path / "plan.toml") == plan


def test_a_stored_plan_of_version_1_still_does_the_same():
    plan = Plan.load(Path(__file__).with_name("stored_plan_v1.toml"))
    table = pl.DataFrame(
        {
            "day": ["01/01/2024", "02/03/2024", "03/03/2024", "04/03/2024"],
            "ward": ["north", "south", "N", "test"],
            "kg": ["0", "705", "-3", "70"],
            "bill": [950, 750, 1, 5],
        }
    )
    assert plan.apply(table).rows() == [
        ("01/01/2024", "north", None, 900, True),
        ("02/03/2024", "south", 70.5, 700, False),
        ("03/03/2024", "north", None, 1, False),
    ]
    assert [(found.column, found.values) for found in amiss.check(table[:2], plan).warnings] == []
    assert [found.column for found in amiss.check(table[:1].with_columns(kg=pl.lit("-999")), plan).findings] == ["kg"]


def test_firsts_of_january_are_not_blanked():
    rng = np.random.default_rng(0)
    days = np.datetime64("2000-01-01") + rng.integers(0, 7305, 3000)
    days[:300] = days[:300].astype("datetime64[Y]")
    table = pl.DataFrame({"day": days})
    report = amiss.audit(table)
    assert [finding.kind for finding in report.findings] == ["coarse-date"]
    assert report.plan().apply(table)["day"].equals(table["day"])


def test_a_default_position_is_flagged_only_as_a_pair():
    rng = np.random.default_rng(0)
    lat, lon = rng.uniform(30, 48, 3000).round(4), rng.uniform(-120, -75, 3000).round(4)
    lat[:91], lon[:90] = 39.8283, -98.5795
    table = pl.DataFrame({"lat": lat, "lon": lon})
    cleaned = amiss.audit(table).plan().apply(table)
    assert cleaned.select(table.columns).equals(table)  # some rows may really be there
    assert cleaned["lat_flag"].arg_true().to_list() == list(range(90))


def test_customers_who_really_live_at_the_default_postcode_are_spared():
    rng = np.random.default_rng(0)
    city = rng.integers(0, 20, 6000)
    postcode = 10_000 + 1000 * city + rng.integers(0, 8, 6000)
    postcode[:240] = 13_002
    table = pl.DataFrame({"city": [f"city {chr(65 + at)}" for at in city], "postcode": postcode})
    cleaned = amiss.audit(table).plan().apply(table)
    gone = cleaned["postcode"].is_null() | cleaned.get_column("postcode_flag", default=False)
    gone = gone.to_numpy()
    assert gone.tolist() == ((postcode == 13_002) & (city != 3)).tolist()


def test_a_repair_is_suggested_and_not_applied():
    rng = np.random.default_rng(0)
    weight = rng.normal(70, 12, 200).round(1)
    table = pl.DataFrame({"weight": weight, "reported": (weight + rng.normal(0, 1, 200)).round(1)})
    table[5, "weight"] *= 10
    plan = amiss.audit(table).plan()
    assert_frame_equal(plan.apply(table), table)
    assert "factor = 0.1" in plan.to_toml()


def test_riders_really_born_in_1969_are_kept(shared):
    path = shared / "data" / "tables" / "citibike_jc.csv"
    plan, honest = amiss.audit(path).plan(), (pl.col("birth year") == 1969) & (pl.col("gender") != 0)
    assert any(1969 in case.values for entry in plan.entries if entry.action != "keep" for case in entry.cells)
    riders = amiss.read(path).with_row_index().filter(honest)["index"]
    assert len(riders) > 200
    assert (plan.apply(path)["birth year"].gather(riders) == 1969).sum() == len(riders)


def test_capping_the_target_is_never_put_forward():
    table = {"cost": [*np.random.default_rng(0).normal(100, 10, 500), 4321]}
    assert 'action = "cap"' in amiss.audit(table).plan().to_toml()
    assert 'action = "cap"' not in amiss.audit(table, target="cost").plan().to_toml()


def test_the_command_plans_again_without_losing_a_decision(run, visits):
    visits().write_csv("clinic.csv")
    assert run("plan clinic.csv -o plan.toml")[0] == 0
    assert run("plan clinic.csv")[1] == Path("plan.toml").read_text()
    edited = Path("plan.toml").read_text().replace('\naction = "blank"', '\naction = "keep"  # asked the lab')
    Path("plan.toml").write_text(edited)
    visits().with_columns(visits()["age"].scatter(range(30), -999)).write_csv("clinic.csv")

    status, said = run("plan clinic.csv -o plan.toml")
    actions = {entry.column: entry.action for entry in Plan.load("plan.toml").entries}
    assert (status, "1 added" in said, actions["glucose"], actions["age"]) == (0, True, "keep", "blank")
    assert Path("plan.toml").read_text().startswith(edited[: edited.index("\n[valid]")])
    before = Path("clinic.csv").read_bytes()
    assert (run("plan clinic.csv -o clinic.csv")[0], Path("clinic.csv").read_bytes()) == (2, before)


def test_declarations_give_findings(visits, plan_of):
    valid = '[valid]\nage = { max = 80 }\nvisit_date = { min = 2021-02-01 }\nward = ["north", "south"]\nnights.min = 0'
    table = visits()
    found = {
        f.column: f.count for f in amiss.audit(table, plan=plan_of(tail=valid)).warnings if f.kind == "out-of-range"
    }
    assert found == {
        "age": (table["age"] > 80).sum(),
        "visit_date": (table["visit_date"] < date(2021, 2, 1)).sum(),
        "ward": (table["ward"] == "east").sum(),
    }
    with pytest.raises(AmissError, match=r"\[valid\]: no column 'aeg'; did you mean 'age'"):
        amiss.audit(table, plan=plan_of(tail="[valid]\naeg = { max = 80 }"))


def test_a_declaration_can_act(plan_of):
    plan = plan_of(
        tail='[valid]\nn = { min = 0, values = [-1], action = "cap" }\nw = { values = ["a"], action = "blank" }'
    )
    table = pl.DataFrame({"n": [-1, -2, None], "w": ["a", "b", None]})
    assert plan.apply(table).rows() == [(-1, "a"), (0, None), (None, None)]
    assert [finding.level for finding in amiss.check(table, plan).findings] == ["note", "note"]


def test_a_decided_finding_is_only_noted(visits):
    def warned(text):
        return {finding.column for finding in amiss.audit(visits(), plan=Plan.from_toml(text)).warnings}

    proposed = amiss.audit(visits()).plan().to_toml()
    assert warned(proposed) >= {"weight_kg", "bill"}
    assert "glucose" not in warned(proposed)
    assert warned(proposed.replace("proposed: ", "checked: ")) == set()

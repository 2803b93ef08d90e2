"""Awkward tables pass through every step, and an answer settles its question."""

import re
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import amiss


def through_every_step(table, **options):
    report = amiss.audit(table, **options)
    assert report.to_html()
    plan = amiss.Plan.from_toml(report.plan().to_toml())
    assert plan.apply(table).height == table.height
    assert report.warnings or not amiss.check(table, plan).warnings
    return report


def readings():
    rng = np.random.default_rng(0)
    level = (10 * np.sin(np.arange(400) / 9) + rng.normal(0, 0.3, 400)).round(2)
    level[80:120] = level[80]
    days = [date(2020, 1, 1) + timedelta(day) for day in range(200)]
    return pl.DataFrame({"id": range(400), "day": days * 2, "site": ["p"] * 200 + ["q"] * 200, "level": level})


@pytest.mark.parametrize("column", readings().columns)
def test_a_name_like_a_pattern_changes_nothing(column):
    report = through_every_step(readings().rename({column: "^x$"}))
    assert [(finding.kind, finding.count) for finding in report.warnings] == [
        (finding.kind, finding.count) for finding in amiss.audit(readings()).warnings
    ]
    assert "stuck" in {finding.kind for finding in report.warnings}


@pytest.mark.parametrize("by", [None, "until"])
def test_a_zone_may_carry_a_moment_past_the_calendar(by):
    until = pl.Series([datetime(9999, 12, 31, 23, 30, tzinfo=UTC)] * 3).dt.convert_time_zone("Asia/Tokyo")
    through_every_step(pl.DataFrame({"until": until, "x": [1.5, 2.5, 2.0]}), by=by)


@pytest.mark.parametrize(("word", "changes"), [("Null", 0), ("NULL", 1)])
def test_null_is_a_surname_only_if_written_like_one(word, changes):
    names = [start + end for start in ("Sm", "Jo", "Ka", "Wil", "Br") for end in ("ith", "nes", "ne", "son")]
    table = pl.DataFrame({"surname": [*names * 3, word]})
    assert amiss.audit(table).plan().changes(table).height == changes


@pytest.mark.parametrize("answer", ["yes", "no"])
def test_an_answered_question_is_not_asked_again(answer):
    asked = set()
    for seed in range(6):
        rng = np.random.default_rng(seed)
        x, y, z = rng.normal(100, 15, (3, 150)).round()
        x[0], y[:seed] = 170 + 25 * seed, 0
        visas = rng.choice(["granted", "refused"], 150)
        table = pl.DataFrame({"x": x, "y": y, "z": np.minimum(z, 115 + 3 * seed), "visa": visas})
        report = amiss.audit(table)
        text = re.sub(r"(?m)^question = .*$", rf'\g<0>\nanswer = "{answer}"', report.plan().to_toml())
        assert not amiss.audit(table, plan=amiss.Plan.from_toml(text)).questions
        asked |= {finding.kind for finding in report.questions}
    assert asked


@pytest.mark.parametrize("rows", [1000, 3000])
def test_a_total_does_not_make_chance_twins_surprising(rows):
    rng = np.random.default_rng(0)
    net, tax = rng.gamma(4, 4, rows).round(2), rng.gamma(2, 1, rows).round(2)
    table = pl.DataFrame({"net": net, "tax": tax, "gross": (net + tax).round(2)})
    assert table.is_duplicated().any()
    assert not amiss.audit(table).warnings
    loaded = pl.concat([table, table.sample(rows // 30, seed=0)]).sample(fraction=1, shuffle=True, seed=0)
    assert [finding.kind for finding in amiss.audit(loaded).warnings] == ["duplicate"]


def test_a_parquet_column_with_no_name_is_numbered(tmp_path):
    pl.DataFrame({"x": [1.5, 2.5], "": ["a", "b"]}).write_parquet(path := tmp_path / "table.parquet")
    assert amiss.audit(path).plan().apply(path).to_dict(as_series=False) == {"x": [1.5, 2.5], "column_2": ["a", "b"]}


def test_planning_again_changes_nothing():
    table = pl.DataFrame({"dose": [*map(str, np.linspace(60, 140, 200).round(1)), *["?"] * 9, *["-999"] * 5, "n.d."]})
    plan = amiss.Plan.from_toml(amiss.audit(table).plan().to_toml())
    assert amiss.audit(table, plan=plan).plan().to_toml() == plan.to_toml()


@pytest.mark.parametrize("far", [5e-324, 1.7e308, -1.7e308])
def test_the_ends_of_floating_point_are_reported(far):
    glucose = [*np.random.default_rng(0).normal(100, 15, 200).round(), far]
    assert through_every_step(pl.DataFrame({"glucose": glucose})).findings


@pytest.mark.parametrize("lazy", [False, True])
def test_never_is_counted_and_blanked_east_of_greenwich(lazy):
    moments = [datetime(2021, 3, 1, tzinfo=UTC) + timedelta(hours=7 * step) for step in range(200)]
    never = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)
    table = pl.DataFrame({"until": pl.Series([*moments, *[never] * 30]).dt.convert_time_zone("Europe/Paris")})
    data = table.lazy() if lazy else table
    report = amiss.audit(data)
    assert [(finding.kind, finding.count) for finding in report.warnings] == [("placeholder", 30)]
    cleaned = amiss.Plan.from_toml(report.plan().to_toml().replace('action = "flag"', 'action = "blank"')).apply(data)
    assert cleaned.lazy().collect()["until"].to_list() == [*moments, *[None] * 30]

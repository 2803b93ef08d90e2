import dataclasses
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import amiss
from amiss.tally import Tally


@pytest.fixture
def faulty(rng):
    pulse, bill = rng.normal(72, 8, 900).round(), np.minimum(rng.lognormal(5, 0.6, 900).round(2), 400)
    pulse[:30] = 0
    return pl.DataFrame({"pulse": pulse, "bill": bill, "mass": [*rng.normal(70, 5, 899), 251.0], "same": 1})


def summary(report):
    return [(f.kind, f.level, f.column, f.values, f.count) for f in report.findings]


def test_findings_and_notes(faulty):
    report = amiss.audit(faulty)
    assert {(f.column, f.kind) for f in report.warnings} == {
        ("pulse", "placeholder"),
        ("bill", "cap"),
        ("mass", "extreme"),
    }
    assert report.notes == ("skipped as constant: same",)
    with pytest.raises(dataclasses.FrozenInstanceError):
        report.findings[0].count = 0


def test_every_door_gives_the_same_findings(faulty, tmp_path):
    faulty.write_csv(tmp_path / "t.csv")
    faulty.write_parquet(tmp_path / "t.parquet")
    doors = [faulty.lazy(), faulty.to_pandas(), faulty.to_arrow(), faulty.cast(pl.String), *tmp_path.iterdir()]
    assert all(summary(amiss.audit(door)) == summary(amiss.audit(faulty)) for door in doors)


@pytest.mark.parametrize("seed", range(5))
def test_row_and_column_order_do_not_matter(faulty, seed):
    shuffled = faulty.sample(fraction=1, shuffle=True, seed=seed).select(faulty.columns[::-1])
    assert summary(amiss.audit(shuffled)) == summary(amiss.audit(faulty))


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (-3.7, 0), (1, 1.7e9), (1e290, 0), (0.01, -40)])
def test_extremes_survive_shift_and_scale(rng, scale, shift):
    x = np.append(rng.normal(0, 1, 700), 17.3) * scale + shift
    assert [(f.kind, f.rows) for f in amiss.audit(x).warnings] == [("extreme", (700,))]


@pytest.mark.parametrize("seed", range(20))
def test_tally_agrees_with_the_raw_array(seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_t(3, rng.integers(1, 300)).round(rng.integers(0, 3))
    tally, shares = Tally.of([*x, np.nan]), rng.random(5)
    assert (tally.n, tally.missing) == (len(x), 1)
    assert [tally.mean, tally.std, *tally.quantile(shares)] == pytest.approx(
        [x.mean(), x.std(), *np.quantile(x, shares)]
    )


@pytest.mark.parametrize("seed", range(60))
def test_any_small_table_gives_a_report_whose_counts_match_its_flags(seed):
    rng = np.random.default_rng(seed)
    odd = [0, -1, 9, 99, -999, 1e308, -1e308, 5e-324, np.inf, np.nan, 1900, 20240131]
    n = int(rng.choice([1, 2, 5, 12, 40, 300]))
    bodies = [rng.normal(50, 5, n), rng.poisson(2, n), np.zeros(n), rng.lognormal(0, 4, n), rng.integers(1950, 2000, n)]
    data = pl.DataFrame(
        {f"^c{i}$": np.where(rng.random(n) < rng.choice([0, 0.05, 0.6]), rng.choice(rng.choice(odd, 2), n), body)
         for i, body in enumerate(bodies)}
    )  # fmt: skip
    report = amiss.audit(data, by="^c1$" if seed % 2 else None, target="^c4$" if seed % 3 else None)
    assert json.loads(report.to_json(), parse_constant=pytest.fail)["rows"] == n
    assert all(f.count > 0 for f in report.findings)
    counts = [f.count for f in report.findings if f.cells]
    assert max(counts, default=0) <= report.flags(data).height <= sum(counts)
    assert "<html" in report.to_html()


def test_flags_and_frame(faulty):
    report = amiss.audit(faulty)
    flags = report.flags(faulty)
    assert flags.columns == ["row", "column", "value", "kind", "level"]
    assert flags.filter(column="pulse")["row"].to_list() == list(range(30))
    assert report.to_frame()["message"].to_list() == [finding.message for finding in report.findings]


def test_columns_limits_the_audit(faulty):
    assert {f.column for f in amiss.audit(faulty, columns=["pulse"]).findings} == {"pulse"}
    with pytest.raises(amiss.AmissError, match="no column 'puls'; did you mean 'pulse'"):
        amiss.audit(faulty, by="puls")


def test_a_value_in_place_of_a_name_or_a_path_is_called_so(faulty):
    with pytest.raises(amiss.AmissError, match=r"^expected the name of a column, not Series$"):
        amiss.audit(faulty, target=faulty["bill"])
    with pytest.raises(amiss.AmissError, match="expected the path of a file, not DataFrame"):
        amiss.read(faulty)


@pytest.mark.parametrize("door", [amiss.read, amiss.audit])
def test_a_mistaken_format_is_not_passed_over(door, tmp_path):
    (path := tmp_path / "in.csv").write_text("zip\n12345\n")
    with pytest.raises(amiss.AmissError, match="no column 'Zip'; did you mean 'zip'"):
        door(path, formats={"Zip": "text"})
    with pytest.raises(amiss.AmissError, match="takes the name of a format"):
        door(path, formats={"zip": str})


@pytest.mark.parametrize("options", [{"sheet": 1}, {"day_first": 1}, {"header_row": np.int64(1)}])
def test_a_plan_can_be_loaded_whatever_type_an_option_came_in(options, tmp_path):
    pl.DataFrame({"a": [1, 2]}).write_excel(path := tmp_path / "in.xlsx")
    plan = amiss.audit(path, **options).plan()
    assert amiss.Plan.from_toml(plan.to_toml()) == plan


@pytest.mark.parametrize("options", [{"day_first": "no"}, {"separator": 9}, {"header_row": "1"}])
def test_an_option_of_the_wrong_type_is_refused(options):
    with pytest.raises(amiss.AmissError, match=f"{next(iter(options))} takes a"):
        amiss.read("in.csv", **options)


def test_a_pandas_index_is_not_left_out_in_silence():
    plain = pd.DataFrame({"level": np.arange(30.0)})
    dated = plain.set_index(pd.date_range("2024-01-01", periods=30))
    assert ["reset_index" in str(amiss.audit(frame)) for frame in (plain, dated)] == [False, True]
    with pytest.raises(amiss.AmissError, match="'day' is in the index"):
        amiss.audit(dated.rename_axis("day"), time="day")


def test_too_little_data_is_said():
    report = amiss.audit(pl.DataFrame({"a": [1.5], "b": [None]}))
    assert not report.findings
    assert report.notes == ("skipped as empty: b", "skipped as too few values to judge (under 5): a")


def test_roles(rng):
    data = {
        "measure": rng.normal(size=200), "count": rng.poisson(3, 200), "flag": rng.integers(0, 2, 200),
        "identifier": np.arange(200), "category": rng.choice(list("abc"), 200),
        "date": rng.integers(20240101, 20240129, 200),
        "text": [f"note number {i}" for i in range(200)], "constant": np.ones(200), "empty": np.full(200, np.nan),
    }  # fmt: skip
    assert [column.role for column in amiss.audit(data).columns] == list(data)


def test_clean_families_stay_quiet_and_faults_are_found(monkeypatch, request):
    monkeypatch.syspath_prepend(request.config.rootpath / "benchmarks")
    import silence

    rng = np.random.default_rng(5)
    rates = [
        [silence.false_alarms(make, n, 12, rng)[0] for n in (9, 30, 100, 1000)] for make in silence.FAMILIES.values()
    ]
    assert np.mean(rates) <= 0.015
    assert all(silence.power(plant, 1000, 4, rng) == 1 for plant in silence.FAULTS.values())

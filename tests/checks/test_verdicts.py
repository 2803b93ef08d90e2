"""Cases in which a name, a derived column or the way a number is stored could mislead."""

import numpy as np
import polars as pl
import pytest

import amiss


def warned(data, **options):
    return {(finding.column, value) for finding in amiss.audit(data, **options).warnings for value in finding.values}


@pytest.mark.parametrize("name", ["phone_calls", "cd4_count", "lines_of_code", "key_presses"])
def test_one_word_does_not_make_a_label(rng, name):
    assert warned({name: [*rng.normal(500, 60, 400).round().astype(int), 48_000]}) == {(name, 48_000)}


@pytest.mark.parametrize("ties", [7, 9, 12])
def test_a_far_value_among_a_handful(ties):
    assert [finding.values for finding in amiss.audit([0.1] * ties + [0.2, 0.3, 5]).findings] == [(5,)]


@pytest.mark.parametrize("seed", range(3))
def test_a_total_does_not_vouch_for_its_part(seed):
    rng = np.random.default_rng(seed)
    fare, tip = (2.5 + rng.lognormal(2, 0.6, 2000)).round(1), rng.exponential(2, 2000).round(2)
    fare[7] = -120
    assert ("fare", -120) in warned({"fare": fare, "tip": tip, "total": (fare + tip).round(2)})


@pytest.mark.parametrize("names", [("high", "close"), ("high", "close", "open", "low")])
def test_a_shared_fault_does_not_vouch(rng, names):
    level = 50 * np.exp(rng.normal(0, 0.01, 600).cumsum())
    table = {name: (level * rng.normal(1, 0.004, 600)).round(2) for name in names}
    for name in ("high", "close"):
        table[name][300] *= 100
    assert warned(table) == {(name, table[name][300]) for name in ("high", "close")}


def test_next_to_nothing_is_judged_as_zero(rng, only):
    found = only(amiss.audit({"pressure": [*rng.normal(70, 12, 900).round(), *[5.4e-79] * 26]}), "placeholder")
    assert (found.values, found.count) == ((5.4e-79,), 26)


@pytest.mark.parametrize("name", ["year_built", "x"])
def test_a_year_centuries_early(rng, name):
    years = np.clip(2018 - rng.gamma(2, 25, 2000).round(), 1850, 2018)
    assert (name, 1196) in warned({name: [*years, 1196]})


def test_clock_times_past_midnight(rng):
    minutes = rng.triangular(330, 800, 1700, 5000).astype(int) // 5 * 5
    minutes = minutes[minutes < 1440]
    late = (minutes + rng.exponential(12, len(minutes)).astype(int)) % 1440
    clock = {"scheduled": minutes // 60 * 100 + minutes % 60, "departed": late // 60 * 100 + late % 60}
    assert not warned(clock)


def test_early_departures_are_no_codes(rng):
    assert not warned({"x": (rng.exponential(25, 1000) - 5).astype(int)})


def test_an_identifier_with_a_letter(rng):
    assert not warned({"family": [*map(str, np.repeat(np.arange(1, 205), rng.integers(1, 8, 204))), "136A"]})


def test_neither_the_order_of_columns_nor_the_library_matters(shared):
    pytest.importorskip("pandas")
    table = amiss.read(shared / "data" / "more-tables" / "ames.csv")

    def found(data):
        return sorted((f.column, f.kind, f.level, f.count, f.confidence or 0) for f in amiss.audit(data).findings)

    shuffled = table.select(np.random.default_rng(0).permutation(table.columns).tolist())
    assert found(table) == found(shuffled) == found(table.to_pandas())


@pytest.mark.parametrize("fault", ["code", "cap"])
def test_by_seeks_placeholders_and_caps_within_groups(rng, fault):
    site = np.repeat(["north", "south", "east"], 600)
    x = rng.normal(np.repeat([40, 150, 110], 600), np.repeat([8, 40, 30], 600)).round()
    x[:600] = np.minimum(x[:600], 48) if fault == "cap" else np.where(np.arange(600) < 12, 99, x[:600])
    table = pl.DataFrame({"site": site, "x": x})
    (found,) = [one for one in amiss.audit(table, by="site").warnings if one.kind in ("placeholder", "cap")]
    assert (found.group, found.values, found.blankable) == ("north", (48 if fault == "cap" else 99,), False)
    assert found.count == (x[:600] == found.values[0]).sum()


def test_groups_from_several_columns(rng, only):
    site, sensor = rng.choice(["a", "b"], 800), rng.choice([1, 2], 800)
    x = rng.normal(np.where((site == "a") == (sensor == 1), 10, 100), 1)
    x[0] = 110 - x[0]
    found = only(amiss.audit({"site": site, "sensor": sensor, "x": x}, by=["site", "sensor"]), "extreme")
    assert (found.rows, found.group) == ((0,), f"{site[0]}, {sensor[0]}")

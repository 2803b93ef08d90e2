import numpy as np
import polars as pl
import pytest

import amiss

N = 1_500


def order_of(table, **options):
    notes = amiss.audit(table, **options).notes
    return next((note.removeprefix("read in order of ") for note in notes if note.startswith("read in order")), None)


def stuck_rows(table, **options):
    return amiss.audit(table, **options).flags(table).filter(kind="stuck")["row"].to_list()


@pytest.fixture
def frozen(weather, hourly):
    y = weather(N)
    y[700:790] = y[700]  # across the end of a month
    return hourly(level=y)


time = pl.col("time").dt
CLOCKS = {
    "year, month, day and hour": {"year": time.year(), "month": time.month(), "day": time.day(), "hour": time.hour()},
    "date and hour": {"date": time.date(), "hour": time.hour()},
    "Date and Time": {"Date": time.date(), "Time": time.time()},
    "YYYYMMDD and HH": {"YYYYMMDD": time.strftime("%Y%m%d").cast(int), "HH": time.hour() + 1},
    "Data and Hora UTC": {"Data": time.date(), "Hora UTC": time.strftime("%H00 UTC")},
    "YY, MM, DD and hh": {
        "YY": time.year(),
        "MM": time.strftime("%m"),
        "DD": time.strftime("%d"),
        "hh": time.strftime("%H"),
    },
    "year, month, day_of_month and hour": {
        "year": time.year(),
        "month": time.month(),
        "day_of_month": time.day(),
        "hour": time.hour(),
    },
    "Week": {
        "Week": pl.format("{} W{}", 1_990 + pl.int_range(N) // 52, (1 + pl.int_range(N) % 52).cast(str).str.zfill(2))
    },
    "timestamp": {"timestamp": time.epoch("s")},
    "step": {"step": pl.int_range(N)},
    "Year and Month": {"Year": 1_890 + pl.int_range(N) // 12, "Month": 1 + pl.int_range(N) % 12},
}


@pytest.mark.parametrize("clock", CLOCKS)
def test_the_time_may_come_in_any_form(clock, frozen):
    table = frozen.select("level", **CLOCKS[clock])
    assert order_of(table) == f"{clock}, as one series"
    assert stuck_rows(table) == list(range(700, 790))


def test_series_are_told_apart_by_as_many_columns_as_it_takes(weather, hourly):
    table = pl.concat(
        hourly(
            level=weather(300, seed), farm=[f"f{seed % 2}"] * 300, depth=[10 * (seed // 2)] * 300, ok=["y", "n"] * 150
        )
        for seed in range(6)
    )
    assert order_of(table) == "time, as one series for each farm and depth"
    assert order_of(table, by=["depth", "farm"]) == "time, as one series for each depth and farm"
    assert order_of(table, by="depth") == "time, as one series for each depth and farm"


@pytest.mark.parametrize("delay", ["17m", "1y"])
def test_series_that_never_share_a_time_are_still_told_apart(delay, weather, hourly):
    other = hourly(level=weather(N, 1) + 90, area=["b"] * N).with_columns(time.offset_by(delay))
    assert order_of(pl.concat([hourly(level=weather(N), area=["a"] * N), other])) == "time, as one series for each area"


def test_uneven_times_and_gaps_are_no_obstacle(frozen):
    rng = np.random.default_rng(0)
    table = frozen.with_columns(pl.col("time") + pl.Series(rng.integers(0, 3e9, N)).cast(pl.Duration("us")))
    table = table.filter(rng.random(N) < 0.7)
    assert len(stuck_rows(table)) > 50


def test_the_hour_that_comes_twice_is_no_fault(weather):
    start = np.datetime64("2021-10-25", "us")
    table = pl.DataFrame({"time": start + np.arange(N) * np.timedelta64(15, "m"), "level": weather(N)})
    table = table.with_columns(time.replace_time_zone("UTC").dt.convert_time_zone("Europe/Paris"))
    assert order_of(table) == "time, as one series"
    assert amiss.audit(table).warnings == ()


def test_a_glitch_in_the_hour_that_comes_twice_is_found(weather, hourly):
    table = hourly(level=weather(N))
    table = pl.concat([table, table[700].with_columns(pl.col("level") + 15)])
    assert amiss.audit(table).flags(table).filter(kind="blip")["row"].to_list() == [N]


def test_readings_that_are_listed_twice_are_one_series(frozen):
    table = pl.concat([frozen.with_columns(sky=pl.lit("cloud")), frozen[::6].with_columns(sky=pl.lit("mist"))])
    assert order_of(table) == "time, as one series"
    assert len(stuck_rows(table)) == 90 + 15


def test_a_temperature_may_be_called_t_and_be_coarse(frozen):
    table = frozen.select("time", T=pl.col("level").round(1), room=(pl.col("level") / 2).round() + 10)
    assert amiss.audit(table).checked["stuck"] == ("T", "room")


def test_time_overrules(frozen):
    unnamed = frozen.select("level", position=pl.int_range(N))
    assert order_of(unnamed) is None
    assert stuck_rows(unnamed, time="position") == list(range(700, 790))
    assert order_of(frozen, time=False) is None


def test_a_time_that_cannot_serve_is_explained(frozen):
    with pytest.raises(amiss.AmissError, match="'site' cannot be the time"):
        amiss.audit(frozen.with_columns(site=pl.lit("a")), time="site")
    notes = amiss.audit(frozen.with_columns(time.date()), time="time").notes
    assert any(note.startswith("the order of time was not used") for note in notes)


@pytest.mark.parametrize("seconds", [10**4, 10**8])
def test_a_log_of_events_is_no_series(seconds):
    rng = np.random.default_rng(0)
    when = np.datetime64("2021-01-01", "us") + rng.integers(0, seconds, 5_000) * np.timedelta64(1, "s")
    log = {"time": when, "fare": rng.lognormal(2, 1, 5_000).round(2), "zone": rng.choice(list("abcdefgh"), 5_000)}
    assert order_of(pl.DataFrame(log)) is None


def test_a_short_panel_is_no_series():
    sales = np.random.default_rng(0).lognormal(5, 1, 2_000)
    assert (
        order_of({"firm": np.repeat(np.arange(200), 10), "year": np.tile(np.arange(2_000, 2_010), 200), "sales": sales})
        is None
    )

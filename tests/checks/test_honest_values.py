"""Values that look like stand-ins and are real. Whatever the audit says of them, no cell may change."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import amiss


def returns(rng):
    return {"quantity": [*rng.geometric(0.25, 900), *rng.permutation([-1, -1, -1, -2, -2, -4])]}


def closed_on_sundays(rng):
    days = [date(2023, 1, 2) + timedelta(day) for day in range(rng.integers(100, 700))]
    return {"day": days, "sales": [0 if day.weekday() == 6 else round(rng.normal(5000, 400)) for day in days]}


def one_long_invoice(rng):
    invoice = np.repeat(536_000 + np.arange(61), [*rng.integers(5, 41, 60), 224])
    return {"invoice": invoice, "customer": [None if one == 536_060 else int(one % 47) + 12_000 for one in invoice]}


def two_pollutants_at_their_floor(rng):
    calm = rng.random(2000) < 0.1
    return {name: np.where(calm, 2, 2 + rng.lognormal(2.5, 0.7, 2000).round(1)) for name in ("no2", "so2")}


def rent(rng):
    renter = rng.random(800) < 0.6
    return {"rent": rng.normal(900, 120, 800).round() * renter, "renter": renter}


def levels(*names, **weights):
    return lambda rng: {"x": rng.choice(names, 300, **weights)}


HONEST = {
    "outcomes": levels("Granted", "Refused", p=[0.7, 0.3]),
    "three outcomes": levels("Approved", "Declined", "Withdrawn", "Pending"),
    "valid": levels("valid", "invalid"),
    "given": levels("Given", "Not given"),
    "known": levels("Known", "Unknown"),
    "people": levels("Found", "Dead", "Missing"),
    "regions": levels("NA", "EMEA", "APAC"),
    "continents": levels("NA", "SA", "EU", "AS", "AF"),
    "airports": levels("XNA", "JFK", "LAX", "ORD", "SFO"),
    "stars": levels("*", "**", "***", "****"),
    "strands": levels("+", "-"),
    "grades": levels("--", "-", "0", "+", "++"),
    "elements": levels("Na", "K", "Ca", "Mg"),
    "chromosomes": levels(*map(str, range(1, 23)), "X", "Y"),
    "a film": lambda rng: {"title": ["Unknown", *(f"Film {chr(65 + i % 26)}{chr(97 + i // 26)}" for i in range(200))]},
    "free": lambda rng: {"price": [*map(str, rng.lognormal(2, 1, 300).round(2)), *["Free"] * 30]},
    "did not finish": lambda rng: {"place": [*map(str, rng.integers(1, 21, 300)), *["DNF"] * 25]},
    "a rare last level": lambda rng: {name: [*rng.integers(0, 6, 1200), *[7] * 7, 9] for name in "abc"},
    "returns": returns,
    "whole numbers about zero": lambda rng: {"x": rng.choice(np.arange(-10, 14), 21, replace=False)},
    "sundays": closed_on_sundays,
    "prices": lambda rng: {"price": rng.choice([19, 29, 49, 99], 500)},
    "survival": lambda rng: {"time": [*np.minimum(rng.exponential(110, 134).round() + 1, 553), 587, 991, 999]},
    "invoice": one_long_invoice,
    "floor": two_pollutants_at_their_floor,
    "rent": rent,
}


@pytest.mark.parametrize("case", HONEST)
def test_the_proposed_plan_changes_nothing(case):
    for seed in range(4):
        table = pl.DataFrame(HONEST[case](np.random.default_rng(seed)))
        assert amiss.audit(table).plan().changes(table).is_empty()


@pytest.mark.parametrize("name", ["points", "score", "code", "index"])
def test_a_zero_stays_where_the_name_allows_one_however_far_off_it_lies(rng, name):
    others = rng.normal(88, 1.5, 2000).round(1)
    hours = (others / 4 + rng.normal(0, 0.2, 2000)).round(1)
    colours = rng.choice(["red", "blue", "green", "unknown"], 2000, p=[0.33, 0.33, 0.3, 0.04])
    table = pl.DataFrame({name: [*[0.0] * 60, *others[60:]], "hours": hours, "colour": colours})
    report = amiss.audit(table)
    assert [finding.blankable for finding in report.warnings if 0 in finding.values] == [False]
    assert report.plan().apply(table)[name].equals(table[name])


def test_a_witness_counts_though_it_is_not_asked_about(rng):
    table = pl.DataFrame(rent(rng))
    report = amiss.audit(table, columns=["rent"])
    assert not report.warnings
    assert report.plan().changes(table).is_empty()

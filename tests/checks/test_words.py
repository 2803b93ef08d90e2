import numpy as np
import pytest

import amiss


def levels(rng, text, rows=1500):
    """A column of these levels, each rarer than the one before."""
    names = text.split("|")
    shares = 1 / (np.arange(len(names)) + 2)
    return {"x": rng.choice(names, rows, p=shares / shares.sum())}


@pytest.mark.parametrize(
    "text",
    [
        "Male|Female|Other",
        "male|female|non-binary",
        "f|m|nb",
        "M|F|I",
        "Yes|No|Maybe",
        "Yes|No|No internet service",
        "Approved|Declined|Pending|Withdrawn",
        "passed|failed|skipped",
        "public|internal|confidential",
        "In stock|Not available|Pre-order",
        "Alive|Dead|Missing|Wounded",
        "Valid|Blank|Null",
        "wild type|het|null",
        "0|1-5|6-10|11-20",
        "Sepsis, unspecified|Pneumonia|Chest pain, unspecified|Asthma|Unspecified fracture",
        "Total|" + "|".join(f"{age}-{age + 4}" for age in range(0, 70, 5)),
    ],
)
def test_honest_levels_earn_no_warning_and_stay(rng, text):
    report = amiss.audit(table := levels(rng, text))
    assert not report.warnings
    assert report.plan().changes(table).is_empty()


@pytest.mark.parametrize(
    "text",
    [
        "Male|Female|U",
        "Alive|Dead|Unknown",
        "Single|Married|Widowed|Refused",
        "white|black|asian|unk",
        "Grigio|Bianco|Nero|n.d.",
        "Linde|Ahorn|Eiche|unbek.",
        "Adulte|Jeune|Mature|Non rens.",
        "within an hour|within a day|later|--",
        "Northside|Eastgate|Harbour|Old town|<not set>",
        "modrá|bílá|černá|nezjištěno",
    ],
)
def test_the_last_level_stands_for_missing(rng, only, text):
    assert only(amiss.audit(levels(rng, text)), "placeholder").values == (text.rpartition("|")[2],)


@pytest.mark.parametrize("word", ["*", "Eqp", "HAEM"])
def test_a_word_among_readings(rng, only, word):
    readings = [f"{value:.1f}" for value in rng.normal(8, 1, 900)]
    assert only(amiss.audit({"x": readings + [word] * 30}), "placeholder").values == (word,)


def test_a_zero_among_amounts_in_two_units(rng, only):
    economy = [f"{value:.1f} {rng.choice(['kmpl', 'km/kg'])}" for value in rng.normal(19, 3, 900)]
    found = only(amiss.audit({"x": economy + ["0.0 kmpl"] * 12}), "placeholder")
    assert (found.values, found.count, found.rows[0]) == (("0.0 kmpl",), 12, 900)


@pytest.mark.parametrize(
    "cell", ["[" + "ab" * 200_000, "1." * 200_000 + "\nx", "no " * 200_000 + "\nx"], ids=["bracket", "digits", "words"]
)
def test_a_very_long_level_is_ordinary_company(rng, only, cell):
    """Patterns that backtrack would take hours over it."""
    x = [cell] * 50 + rng.choice(["red", "green", "blue", "unknown", *map(str.lower, "ABCDEFGHIJ")], 200).tolist()
    assert only(amiss.audit({"x": x}), "placeholder").values == ("unknown",)


@pytest.mark.parametrize("marks", ["**{}**", "({})", "[{}]", "__{}__", "-- {} --"])
def test_a_real_level_within_marks_is_no_stand_in(marks, rng):
    def suspected(word):
        report = amiss.audit(levels(rng, f"north|south|east|west|{marks.format(word)}"))
        return [value for each in (*report.warnings, *report.questions) for value in each.values]

    assert suspected("South") == []
    assert suspected("pick one") == [marks.format("pick one")]

"""Missing codes that a file declares, or gives away by their labels."""

import math
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest

from amiss import files
from amiss.checks.context import Context
from amiss.checks.placeholder import declared
from amiss.codebook import Codebook
from amiss.engines import matches, open_source

SCALE = {1: "Agree", 2: "Neutral", 3: "Disagree"}


def found(values, **book):
    """Each finding, with the number of rows that its cells describe."""
    table = files.type_frame(pl.DataFrame({"q": values}))
    source = open_source(replace(table, codebooks={"q": Codebook(**book)}))
    summary = source.summarise(["q"])
    context = Context.of(source, summary)
    findings = [candidate.finding for candidate in declared.propose(context)]
    return [(finding, matches(summary.held, finding.cells).sum()) for finding in findings]


def test_declared_codes_are_one_warning_with_their_labels_as_the_reason():
    [(finding, rows)] = found(
        [1, 2, 3, 3, -1, -8, -8], value_labels={-8: "Skipped"}, missing=(2, 7), missing_ranges=((-math.inf, -1),)
    )
    assert (finding.level, finding.blankable, finding.values, finding.count, rows) == (
        "warning",
        True,
        (-8, -1, 2),
        4,
        4,
    )
    assert finding.message == '-8 ("Skipped"), -1 and 2 are in 4 of 7 rows; the file declares them missing'


@pytest.mark.parametrize(
    ("values", "code"),
    [(["1", "2", ".a"], ".a"), (["red", "blue", "Z"], "Z"), ([date(2020, 1, 1), date(1900, 1, 1)], date(1900, 1, 1))],
)
def test_a_code_may_be_a_word_text_or_a_date(values, code):
    assert [(finding.values, rows) for finding, rows in found(values, missing=(code,))] == [((code,), 1)]


def test_a_range_of_many_values_is_found_whole():
    values = np.random.default_rng(0).normal(size=300_000)
    [(_, rows)] = found(values, missing_ranges=((-math.inf, -1),))
    assert rows == (values <= -1).sum()


@pytest.mark.parametrize(
    ("labels", "verdicts"),
    [
        (SCALE | {8: "Don't know", 9: "Refused"}, [((8, 9), True)]),
        (SCALE | {-1: "Weiß nicht"}, [((-1,), True)]),
        ({99: "Refused"}, [((99,), True)]),
        (SCALE | {8: "DK", 9: "NA"}, [((8, 9), True)]),
        (SCALE | {4: "Don't know", 9: "Refused"}, [((9,), True), ((4,), False)]),
        ({1: "Granted", 2: "Refused"}, [((2,), False)]),
        ({1: "Granted", 9: "Refused"}, [((9,), False)]),
        ({1: "Granted", 2: "Refused", 9: "Unknown"}, [((9,), True), ((2,), False)]),
        ({10: "Granted", 20: "Refused", 99: "Unknown"}, [((99,), True), ((20,), False)]),
        ({1: "Granted", -1: "Refused", -9: "Unknown"}, [((-9,), True), ((-1,), False)]),
        ({1: "EMEA", 2: "APAC", 3: "NA"}, []),
        ({10: "EMEA", 20: "APAC", 30: "NA"}, []),
        (SCALE | {9: "None"}, []),
    ],
)
def test_a_label_alone_blanks_only_what_can_be_no_answer(labels, verdicts):
    findings = found([1, 2, 3, *labels], value_labels=labels)
    assert [(finding.values, finding.blankable) for finding, _ in findings] == verdicts

"""Ties, gaps, extremes, every kind of container, and bad input."""

import dataclasses
import math
import pickle
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx

from amiss import AmissError, AmissWarning, rules
from amiss.rules.passes import BLOCK
from amiss.tally import Tally

ROBUST = [rules.iqr, rules.hampel, rules.modified_zscore, rules.adjusted_boxplot]
FENCES = [rules.zscore, *ROBUST]
TESTS = [rules.grubbs, rules.dixon, rules.tietjen_moore, rules.gesd]
OUTLIERS = [*FENCES, *TESTS, rules.rolling_hampel]
SCALES = [rules.mad, rules.qn, rules.sn, rules.medcouple]
BODY = [3, 5, 4, 6, 5, 7, 2, 90, 4, 6, 3, 8, 5, 1, 7, 4]


def flagged(result):
    return np.flatnonzero(result.mask).tolist()


@pytest.mark.parametrize("rule", ROBUST)
@pytest.mark.parametrize(
    ("x", "expected"),
    [
        ([10] * 5 + [100_000], [5]),
        ([10] * 20 + [100_000] * 2, [20, 21]),
        ([0] * 995 + [1] * 5, []),
        ([0] * 10 + [3, 250], [11]),
        ([5] * 100 + [4, 6, 4, 6, 1000], [104]),
        ([0] * 900 + list(range(1, 100)) + [10_000], [999]),
    ],
)
def test_a_pile_neither_blinds_a_rule_nor_condemns_the_rest(rule, x, expected):
    result = rule(x)
    assert flagged(result) == expected
    assert f"the fallback scale is the {result.scale}" in result.notes[0]


def test_rolling_hampel_tolerates_the_flicker_of_a_coarse_sensor():
    x = np.full(200, 20.0)
    x[5::9], x[100] = 20.5, 35
    result = rules.rolling_hampel(x)
    assert flagged(result) == [100]
    assert "fallback scale is the median departure" in result.notes[-1]


@pytest.mark.parametrize("rule", FENCES)
def test_a_value_on_the_fence_is_not_flagged_in_any_unit(rule):
    x = np.array(BODY, dtype=float)
    x = np.array([0] * 9 + [1.0]) if rule is rules.zscore else np.where(x == 90, rule(x).upper, x)
    assert not any(rule(x * unit).mask[x.argmax()] for unit in np.arange(1, 60) / 10)


CONTAINERS = {
    "list": list,
    "tuple with NaN": lambda x: tuple(math.nan if value is None else value for value in x),
    "list with NA": lambda x: [pd.NA if value is None else value for value in x],
    "objects": lambda x: np.array(x, dtype=object),
    "masked": lambda x: np.ma.masked_equal([-1 if value is None else value for value in x], -1),
    "pandas nullable": lambda x: pd.Series(x, dtype="Int64", index=range(len(x), 0, -1)),
    "pandas on Arrow": lambda x: pd.Series(x, dtype="int64[pyarrow]"),
    "pandas objects": lambda x: pd.Series(x, dtype=object),
    "Polars": pl.Series,
    "Polars unsigned": lambda x: pl.Series(x, dtype=pl.UInt64),
    "Polars 128 bits": lambda x: pl.Series(x, dtype=pl.Int128),
    "Arrow": lambda x: pa.chunked_array([x]),
}


@pytest.mark.parametrize("offset", [0, 2**62])
@pytest.mark.parametrize("container", CONTAINERS)
def test_containers_keep_their_gaps_and_every_digit(container, offset):
    x = CONTAINERS[container]([None, *(value + offset for value in BODY)])
    for rule in OUTLIERS:
        assert rule(x).mask.tolist() == [False, *rule(BODY).mask], rule
    assert [scale(x) for scale in SCALES] == approx([scale(BODY) for scale in SCALES])
    assert np.isnan(rules.hampel(x).scores[0])
    repeats = CONTAINERS[container]([None, *range(offset, offset + 40), *[offset + 7] * 9])
    assert (rules.inliers(repeats).values, flagged(rules.inliers(repeats))) == ((offset + 7,), [8, *range(41, 50)])


@pytest.mark.parametrize(
    "x",
    [
        np.array(BODY, dtype=np.float32),
        np.array(BODY, dtype=np.uint8),
        np.array(BODY, dtype=">f8"),
        np.array([BODY, BODY], dtype=float).T[:, 0],
        np.ma.array(BODY),
        pd.Series(BODY, dtype=float),
        pd.Series(BODY, dtype="category"),
        pl.Series(BODY).cast(pl.Decimal(9, 2)),
        [Decimal(value) for value in BODY],
        [value + 10**30 for value in BODY],
        [(value - 50) * 4 * 10**306 // 2 for value in BODY],
        np.array(BODY, dtype=np.uint64) + np.uint64(2**64 - 100),
        np.array(BODY) + np.iinfo(np.int64).min,
    ],
)
def test_every_numeric_type_gives_the_same_scores(x):
    for rule in FENCES:
        assert rule(x).scores == approx(rule(BODY).scores)


def test_limits_past_2_to_the_53_are_exact():
    x = np.array(BODY) + 2**60
    for given in (x, Tally.of(x)):
        assert (rules.iqr(given).lower, rules.iqr(given).upper) == (2**60, 2**60 + 10)
    assert flagged(rules.iqr([*x.tolist(), -(2**63)])) == [7, 16]


@pytest.mark.parametrize("rule", [*FENCES, rules.grubbs, rules.dixon, rules.gesd, rules.rolling_hampel])
def test_one_huge_value_among_tiny_ones(rule):
    result = rule([1.7e308 if value == 90 else value * 1e-100 for value in BODY])
    assert flagged(result) == [7]
    assert "nan" not in repr(result)


@pytest.mark.parametrize("rule", OUTLIERS)
def test_infinities_are_flagged_and_move_nothing(rule):
    result = rule([*BODY, math.inf, -math.inf, math.nan])
    assert result.mask.tolist() == [*rule(BODY).mask, True, True, False]
    assert result.notes[0].startswith("2 infinite values")


def test_infinities_are_reported_by_the_rules_that_flag_none():
    assert rules.inliers([*range(40), *[math.inf] * 9]).notes[0].startswith("9 infinite values")
    for scale in SCALES:
        with pytest.warns(AmissWarning, match="1 infinite value"):
            assert scale([*BODY, math.inf]) == scale(BODY)


@pytest.mark.parametrize("rule", [*FENCES, rules.rolling_hampel, rules.inliers])
@pytest.mark.parametrize("x", [[], [None, math.nan], [4.2], pl.Series([None, None]), np.ma.masked_all(2)])
def test_too_little_is_not_passed_off_as_clean(rule, x):
    result = rule(x)
    assert result.mask.tolist() == [False] * len(x)
    assert "too few" in result.notes[0]
    assert "too few" in repr(result)


def test_scales_of_nothing_and_of_one_value():
    assert all(math.isnan(scale([])) for scale in SCALES)
    assert [scale([4.2]) for scale in SCALES] == [0, 0, 0, 0]


@pytest.mark.parametrize("rule", [*FENCES, *TESTS])
@pytest.mark.parametrize("value", [0, 0.1, 1e308, 2**60 + 1])
def test_constant_input(rule, value):
    result = rule([value] * 13)
    assert not result.mask.any()
    assert "values are equal" in result.notes[0]
    if rule in FENCES:
        assert (result.lower, result.upper, result.scores.tolist()) == (value, value, [0] * 13)
    else:
        assert result.pvalue in (1, None)
        assert "nan" not in repr(result)


@pytest.mark.parametrize("rule", [*OUTLIERS, *SCALES, rules.inliers])
def test_what_is_not_a_column_of_numbers_is_refused(rule):
    for x in (5, None, "123", {1: 2}, [[1, 2], [3, 4]], [[1], [2, 3]], pl.DataFrame({"a": BODY}), pd.DataFrame(BODY)):
        with pytest.raises(AmissError, match="one column of numbers"):
            rule(x)
    for x in ([1, 2, "?"], [1j], [date(2020, 1, 1)], pl.Series(["a"]), pd.Series(["a"]), np.array([1], dtype="M8[D]")):
        with pytest.raises(AmissError, match="must hold numbers"):
            rule(x)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rules.zscore([1, "?"]), r"holds '\?'"),
        (lambda: rules.zscore([10**400]), "beyond 1.8e308"),
        (lambda: rules.zscore(BODY, threshold=math.nan), "threshold must be a number above 0"),
        (lambda: rules.zscore(BODY, ddof=2), "ddof must be a whole number from 0 to 1"),
        (lambda: rules.iqr(BODY, quartiles="hinge"), "did you mean 'hinges'"),
        (lambda: rules.grubbs([1, 2, None]), "at least 3 finite values, and x holds 2"),
        (lambda: rules.grubbs(BODY, alpha=5), "between 0 and 1"),
        (lambda: rules.dixon(BODY, side="up"), "no side 'up'"),
        (lambda: rules.dixon(range(31)), "up to 30 values"),
        (lambda: rules.gesd(BODY, max_outliers=15), "from 1 to 14"),
        (lambda: rules.tietjen_moore(BODY, k=0), "from 1 to 14"),
        (lambda: rules.rolling_hampel(BODY, window=6), "must be odd"),
        (lambda: rules.inliers(BODY, passes=1.5), "passes must be a whole number"),
    ],
)
def test_bad_settings_name_their_cause(call, message):
    with pytest.raises(AmissError, match=message):
        call()


@pytest.mark.parametrize("rule", [*OUTLIERS, rules.inliers])
def test_results_are_frozen_and_pickle_and_the_input_is_only_read(rule):
    x = np.array(BODY, dtype=float)
    x.flags.writeable = False
    result = rule(x)
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.mask = None


def test_editing_the_input_afterwards_never_gives_wrong_scores():
    short = np.array(BODY, dtype=float)
    result = rules.hampel(short)
    short[result.mask] = np.nan
    assert result.scores == approx(rules.hampel(BODY).scores)

    for edit in (np.ndarray.sort, lambda x: x.put(5, np.nan)):
        long = np.random.default_rng(0).poisson(50, BLOCK + 1).astype(float)
        result, before = rules.zscore(long), repr(rules.zscore(long))
        edit(long)
        assert repr(result) == before
        with pytest.raises(AmissError, match="x has changed"):
            _ = result.scores


def test_each_test_names_its_blind_spot():
    pair = [4, 5, 5, 6, 6, 7, 8, 40, 41]
    assert not rules.grubbs(pair).mask.any()
    assert "masking: the test judges one value, and passed 2 values" in rules.grubbs(pair).notes[0]
    assert "swamping" in rules.tietjen_moore(BODY, k=2).notes[-1]
    assert "there may be more" in rules.gesd([*BODY, 900, 9000], max_outliers=2).notes[-1]
    assert "skewed to the right" in rules.grubbs(np.random.default_rng(0).lognormal(size=500)).notes[-1]
    assert "ties are rare" in rules.inliers(np.random.default_rng(0).poisson(40, 5000)).notes[0]


def test_masking_by_one_giant_is_noted_in_a_long_array():
    x = np.random.default_rng(0).normal(size=BLOCK + 1)
    assert not rules.zscore(x).notes[0].startswith("masking")
    x[:2] = 1e9, 50
    assert flagged(rules.zscore(x)) == [0]
    assert rules.zscore(x).notes[0].startswith("masking")

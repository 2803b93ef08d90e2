"""What must hold of every rule, and agreement with the definitions worked the slow way."""

import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from pytest import approx

from amiss import rules
from amiss.rules import counting, null_distributions, pairs, passes
from amiss.tally import Tally

FENCES = [rules.zscore, rules.iqr, rules.hampel, rules.modified_zscore, rules.adjusted_boxplot]
UNORDERED = [*FENCES, rules.grubbs, rules.dixon, rules.tietjen_moore, rules.gesd, rules.inliers]
LONG = 4 * passes.BLOCK + 12_345


def shapes(n, seed=0):
    rng = np.random.default_rng([seed, n])
    yield rng.normal(size=n)
    yield rng.standard_t(1.5, n)
    yield rng.lognormal(size=n).round(1)
    yield -rng.poisson(2, n).astype(float)
    yield rng.lognormal(3, 1, n).round() * (rng.random(n) < 0.2)


def samples(sizes=(3, 8, 13, 30), seeds=5):
    return [x for n in sizes for seed in range(seeds) for x in shapes(n, seed)]


@pytest.mark.parametrize("rule", UNORDERED)
def test_row_order_is_irrelevant(rule):
    for x in samples():
        order = np.random.default_rng(0).permutation(len(x))
        assert rule(x[order]).mask.tolist() == rule(x).mask[order].tolist()


@pytest.mark.parametrize("rule", [*UNORDERED, rules.rolling_hampel])
def test_shift_and_scale_are_irrelevant(rule):
    for x in samples():
        for moved in (x + 64, x * 2.54 - 7, x * 1e-300, x / (np.abs(x).max() or 1) * 1.7e308):
            assert rule(moved).mask.tolist() == rule(x).mask.tolist(), x


@pytest.mark.parametrize("rule", FENCES)
def test_limits_and_scores_follow_a_reflection_and_agree_with_the_mask(rule):
    for x in samples((5, 40, 1500), 2):
        result, mirrored = rule(x), rule(3 - 2 * x)
        assert (mirrored.lower, mirrored.upper) == approx((3 - 2 * result.upper, 3 - 2 * result.lower))
        assert mirrored.scores == approx(-result.scores)
        assert result.mask.tolist() == (np.abs(result.scores) > result.threshold + 1e-9).tolist()
        assert result.mask.tolist() == ((x < result.lower - 1e-9) | (x > result.upper + 1e-9)).tolist()


def test_scales_follow_the_units():
    for x in samples():
        moved = np.random.default_rng(0).permutation(5 - 4 * x)
        assert [f(moved) for f in (rules.mad, rules.qn, rules.sn)] == approx(
            [4 * f(x) for f in (rules.mad, rules.qn, rules.sn)]
        )
        assert rules.medcouple(moved) == approx(-rules.medcouple(x), abs=1e-9)


@pytest.mark.parametrize("rule", FENCES)
def test_a_tally_gives_what_its_array_gives(rule):
    for x in samples((1, 2, 7, 30, 150), 3):
        x = np.append(x, [np.nan, np.inf, np.inf, -np.inf])
        tally = Tally.of(x)
        counted, raw = rule(tally), rule(x)
        entry, known = tally.values.searchsorted(x[~np.isnan(x)]), ~np.isnan(x)
        assert (counted.lower, counted.upper, counted.count) == approx((raw.lower, raw.upper, raw.count))
        assert counted.mask[entry].tolist() == raw.mask[known].tolist()
        assert counted.scores[entry] == approx(raw.scores[known])
        assert counted.notes == raw.notes


def test_a_large_tally_approximates_the_medcouple_and_says_so():
    one_sided = np.concatenate([np.repeat([-2.0, -1.0], 5000), np.random.default_rng(0).lognormal(size=10_000)])
    for x in [*list(shapes(20_000))[:2], np.random.default_rng(0).lognormal(size=20_000), one_sided]:
        counted, raw = rules.adjusted_boxplot(Tally.of(x)), rules.adjusted_boxplot(x)
        assert (counted.lower, counted.upper) == approx((raw.lower, raw.upper), abs=(raw.upper - raw.lower) / 100)
        assert "approximated" in counted.notes[0]


def test_a_tally_of_trillions_of_rows():
    result = rules.adjusted_boxplot(Tally(np.array([1, 2, 3, 5, 9, 400]), np.array([10**12] * 5 + [7])))
    assert (result.mask.tolist(), result.count) == ([True, False, False, False, False, True], 10**12 + 7)


def test_fences_load_numpy_only():
    code = "import sys, amiss.rules as r, amiss.tally as t; print(r.fences(t.Tally.of(range(999))), *sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "numpy" in loaded
    assert not {"scipy", "numba", "polars", "pandas", "sklearn"} & set(loaded)


def test_scales_match_their_definitions():
    rng = np.random.default_rng(0)
    wild = np.concatenate([rng.normal(size=300) * 1e-200, [1e300] * 150, rng.normal(size=200) * 1e17])
    for x in [*samples((2, 9, 700, 1101), 2), wild]:
        n, distances = len(x), np.abs(x[:, None] - x)
        half = n // 2 + 1
        assert rules.qn(x, raw=True) == np.sort(distances[np.triu_indices(n, 1)])[half * (half - 1) // 2 - 1]
        assert rules.sn(x, raw=True) == approx(np.sort(np.sort(distances)[:, n // 2])[(n - 1) // 2], rel=1e-12, abs=0)
        away = np.sort(x) - np.median(x)
        above, below, tied = away[away >= 0][:, None], away[away <= 0], int((away == 0).sum())
        with np.errstate(invalid="ignore"):
            scores = (above + below) / (above - below)
        scores[:tied, len(below) - tied :] = np.sign(np.add.outer(range(tied), range(tied)) - tied + 1)
        assert rules.medcouple(x) == approx(np.median(scores), abs=1e-12)


def test_any_ranks_of_the_differences_are_exact():
    for a, b in zip(shapes(600), shapes(450), strict=True):
        listed = np.sort(np.subtract.outer(a, b), axis=None)
        ranks = [len(listed) - 1, 0, 1, *np.random.default_rng(0).integers(len(listed), size=8).tolist()]
        assert pairs.ranked_differences(np.sort(a), np.sort(b), ranks) == listed[ranks].tolist()


@pytest.mark.parametrize("n", [5000, 5001, LONG])
def test_long_arrays_match_numpy(n):
    plain = list(shapes(n))
    for x in [*plain[:4], np.sort(plain[0]), plain[0] + 1e9, np.where(plain[0] > 2, np.nan, plain[1])]:
        known = x[~np.isnan(x)]
        low, median, high = np.percentile(known, [25, 50, 75])
        expected = {
            rules.zscore: (known.mean(), known.mean(), 3 * known.std()),
            rules.iqr: (low, high, 1.5 * (high - low)),
            rules.hampel: (median, median, 3 * 1.4826 * np.median(np.abs(known - median))),
        }
        for rule, (start, end, reach) in expected.items():
            result = rule(x)
            assert (result.lower, result.upper) == approx((start - reach, end + reach), rel=1e-12)
            assert np.array_equal(result.mask, np.abs(result.scores) > result.threshold + 1e-9)


def test_selection_survives_a_misleading_guide():
    x = np.random.default_rng(0).permutation(1000).astype(float)
    before = x.copy()
    assert passes.select(x, [(499, 500)], guide=np.linspace(0, 10, 400)) == [499, 500]
    assert np.array_equal(x, before)


def test_gesd_matches_its_definition_beside_giants():
    for x in samples((40, 3000), 1):
        x = np.append(x, [1e150, -1e40, 1e9])
        left, expected = x, []
        for _ in range(9):
            away = np.abs(left - left.mean())
            expected.append(away.max() / left.std(ddof=1))
            left = np.delete(left, away.argmax())
        assert rules.gesd(x, max_outliers=9).statistic == approx(expected, rel=1e-9)


@pytest.mark.parametrize("window", [3, 7, 21])
def test_rolling_hampel_matches_its_definition(window):
    x, half = np.random.default_rng(0).standard_t(2, 300), window // 2
    windows = np.lib.stride_tricks.sliding_window_view(x, window)
    medians = np.median(windows, axis=1)
    scores = (x[half:-half] - medians) / np.median(np.abs(windows - medians[:, None]), axis=1) / 1.4826
    assert rules.rolling_hampel(x, window).scores == approx(np.pad(scores, half, constant_values=np.nan), nan_ok=True)


def test_inliers_match_their_definition():
    for x in samples((60, 3000), 2):
        counts, found = Counter(x.tolist()), []
        for each in rules.inliers(x, passes=3).passes:
            sizes = np.array(list(counts.values()))
            assert (each.mean, each.std) == approx((sizes.mean(), sizes.std(ddof=1)))
            assert set(each.values) == {value for value, count in counts.items() if count > each.threshold}
            found += each.values
            counts = {value: count for value, count in counts.items() if value not in found}
        assert np.array_equal(rules.inliers(x, passes=3).mask, np.isin(x, found))


def test_long_arrays_are_counted_and_searched_exactly():
    rng = np.random.default_rng(0)
    whole = rng.integers(-300, 300, LONG)
    floats = [whole * 1.0, whole * 0.1, rng.normal(size=LONG).round(6)]
    for x in floats:
        x[1:6] = [-0.0, 0.0, np.inf, -np.inf, 0.123]
        x[passes.BLOCK : 2 * passes.BLOCK + 9] = np.nan
    for x in [*floats, whole, whole * 10**5, np.append(whole, [2**16, 2**16]), rng.integers(0, LONG, LONG) + 2**60]:
        values, counts = np.unique(x[np.isfinite(x)], return_counts=True)
        found = counting.repeats(x)
        assert np.array_equal(found.values, values[counts > 1])
        assert np.array_equal(found.counts, counts[counts > 1])
        assert (found.singles, found.infinite) == ((counts == 1).sum(), np.isinf(x).sum())
        for wanted in (found.values[::2], found.values[100:400]):
            assert np.array_equal(counting.among(x, wanted, found.ordered), np.isin(x, wanted))


@pytest.mark.parametrize(
    ("rule", "n"), [(rules.grubbs, 20), (rules.dixon, 12), (rules.gesd, 60), (rules.tietjen_moore, 25)]
)
def test_clean_samples_are_rejected_at_the_stated_level(rule, n):
    rejected = [rule(x).mask.any() for x in np.random.default_rng(0).normal(size=(1500, n))]
    assert np.mean(rejected) == approx(0.05, abs=0.017)


@pytest.mark.parametrize("k", [1, 5, 100])
def test_the_short_cut_for_long_tietjen_moore_samples_matches_the_full_simulation(k):
    full = null_distributions._whole_samples(np.random.default_rng(1), 8000, 401, k)
    critical = np.quantile(null_distributions.tietjen_moore_draws(401, k), 0.05)
    assert np.mean(full < critical) == approx(0.05, abs=0.01)


@pytest.mark.parametrize("rule", [rules.zscore, rules.iqr, rules.hampel])
@pytest.mark.parametrize("n", [50, 500])
def test_the_stated_chance_flags_are_what_clean_samples_give(rule, n):
    results = [rule(x) for x in np.random.default_rng(0).normal(size=(1500, n))]
    stated = float(results[0].notes[-1].split()[-2])
    assert np.mean([result.count for result in results]) == approx(stated, rel=0.1, abs=0.1)

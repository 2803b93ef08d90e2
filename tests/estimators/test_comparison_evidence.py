import numpy as np
import pytest
from scipy import stats

from amiss.estimators.comparison.evidence import biases_total, gain_interval, total_ratio, worthwhile


def test_the_interval_worked_by_hand():
    # mean 3, variance 2.5; (1/5 + 1/4) * 2.5 = 1.125; t(4 df, 97.5%) = 2.7764
    low, high = gain_interval(np.array([1.0, 2, 3, 4, 5]), test_over_train=0.25)
    assert (low, high) == pytest.approx((3 - 2.7764 * 1.125**0.5, 3 + 2.7764 * 1.125**0.5), abs=1e-3)


def test_overlapping_folds_seldom_show_a_gain_that_is_not_there():
    """Nadeau and Bengio's model: the folds' gains have mean 0 and a correlation of test over all rows."""
    rng = np.random.default_rng(0)
    gains = 0.2**0.5 * rng.normal(size=(400, 1)) + 0.8**0.5 * rng.normal(size=(400, 15))
    corrected = np.mean([gain_interval(row, test_over_train=0.25)[0] > 0 for row in gains])
    naive = np.mean(stats.ttest_1samp(gains, 0, axis=1, alternative="greater").pvalue < 0.025)
    assert corrected < 0.045 < 0.1 < naive


def test_more_comparisons_widen_the_interval():
    gains = np.array([1.0, 2, 3, 4, 5])
    assert gain_interval(gains, test_over_train=0.25, comparisons=5)[0] < 0


def test_a_huge_win_hides_no_steady_gain_but_a_huge_loss_counts():
    steady = [3.0, 3.1, 2.9, 3.05]
    assert gain_interval(np.array([*steady, 1e6]), test_over_train=0.25)[0] > 2
    assert gain_interval(np.array([*steady, -1e6]), test_over_train=0.25)[0] < 0
    assert gain_interval(np.array([0, 0, 0, 0, 1e6]), test_over_train=0.25)[0] == 0


def test_the_interval_holds_the_mean():
    rng = np.random.default_rng(1)
    for _ in range(100):
        gains = rng.standard_cauchy(rng.integers(2, 16))
        low, high = gain_interval(gains, test_over_train=0.25)
        assert low <= gains.mean() <= high


@pytest.mark.parametrize(
    ("total", "untreated", "biased"),
    [(0.99, 1, False), (0.97, 1, True), (1.03, 1, True), (0.8, 0.805, False), (0.95, 0.9, False), (0.6, 30, True)],
)
def test_bias_is_what_the_treatment_adds(total, untreated, biased):
    assert biases_total(total, untreated) is biased


def test_a_total_that_cancels_is_measured_against_its_size():
    assert total_ratio(2.0, np.array([-100.0, 100.0, 1e-9])) == pytest.approx(1.01)
    assert total_ratio(-9.0, np.array([-4.0, -6.0])) == pytest.approx(0.9)


def test_a_gain_is_weighed_against_the_error_that_is_left():
    assert worthwhile(0.002, 0.95)
    assert not worthwhile(0.002, 0.5)
    assert worthwhile(2, -100)
    assert not worthwhile(0.5, -100)


@pytest.mark.parametrize("folds", [2, 3, 4])
def test_the_noise_of_the_rows_seldom_shows_a_gain_that_is_not_there(folds):
    """The rows account for two thirds of the variance of a fold's gain, and its training for the rest."""
    rng, shared = np.random.default_rng(0), 1 / folds
    gains = shared**0.5 * rng.normal(size=(400, 1)) + (1 - shared) ** 0.5 * rng.normal(size=(400, folds))
    lows = [gain_interval(row, test_over_train=1 / (folds - 1), noise=(2 / 3) ** 0.5)[0] for row in gains]
    assert np.mean(np.array(lows) > 0) < 0.045

import subprocess
import sys

import numpy as np
import pytest

from amiss.detectors.outlier.distances import Handfuls
from amiss.stats.blame import blame
from amiss.stats.categories import MISSING, fit_lookup
from amiss.stats.reach import reach
from amiss.stats.relations import find_relations

TAILS = {
    "normal": lambda rng, n: np.abs(rng.normal(size=n)),
    "exponential": lambda rng, n: rng.exponential(size=n),
    "lognormal": lambda rng, n: rng.lognormal(0, 2, n),
    "cauchy": lambda rng, n: np.abs(rng.standard_cauchy(n)),
}


@pytest.mark.parametrize("tail", TAILS)
def test_honest_rows_rarely_pass_the_reach(tail):
    rng = np.random.default_rng(0)
    fresh = TAILS[tail](rng, 50_000)
    assert np.mean([np.mean(fresh > reach(TAILS[tail](rng, 2000), 1e-4)) for _ in range(20)]) < 0.002


@pytest.mark.parametrize("spoilt", [1, 20, 90])
def test_a_far_group_does_not_stretch_the_reach(spoilt):
    draws = TAILS["normal"](np.random.default_rng(0), 1000)
    assert reach(np.append(draws, [40.0] * spoilt), 1e-4) == pytest.approx(reach(draws, 1e-4), rel=0.05)
    assert reach(draws * 1e-9, 1e-4) == pytest.approx(reach(draws, 1e-4) * 1e-9)


def test_a_product_is_found_through_gross_errors_and_blanks():
    rng = np.random.default_rng(0)
    width, length, noise = rng.lognormal(2, 0.3, (3, 500))
    table = np.array([width * length, width, length, noise])
    table[0, :25] *= 1000
    table[3, ::5] = np.nan
    relation = find_relations(table)[0]
    assert sorted(relation.members) == [0, 1, 2]
    assert relation.scales.logged.all()
    case = blame(relation, table[relation.columns, :25])
    assert set(case.culprit) == {0}
    assert case.expected[0] == pytest.approx((width * length)[:25], rel=0.001)


def test_independent_columns_have_no_relations():
    assert find_relations(np.random.default_rng(0).normal(size=(8, 500))) == []


def test_a_lookup_speaks_only_for_levels_with_a_quorum():
    sources = np.array([1] * 10 + [2] * 10 + [3] * 2 + [MISSING])
    targets = np.array([7] * 9 + [8] + [8] * 10 + [7] * 2 + [7])
    lookup = fit_lookup(0, 1, sources, targets)
    assert np.flatnonzero(lookup.broken(sources, targets)).tolist() == [9]
    assert lookup.expect(np.array([1, 2, 3, 4]))[0].tolist() == [7, 8, MISSING, MISSING]


def test_distances_match_a_direct_sum():
    rng = np.random.default_rng(0)
    references, points = (np.round(rng.normal(size=(3, n)) * 8).astype(np.float32) / 4 for n in (12, 500))
    points[0, ::7] = np.nan
    direct = np.sqrt(np.nansum((references[:, :, None] - points[:, None]) ** 2, axis=0))
    found = Handfuls.of(references, count=4).distances(points)
    assert found == pytest.approx(direct.reshape(3, 4, -1).min(axis=0).mean(axis=0), rel=1e-6)


def test_the_core_imports_nothing_heavy():
    heavy = "{'numba', 'scipy', 'sklearn', 'pandas'}"
    code = f"import sys, amiss.auditing; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("broken", [0, 8, 35])
def test_an_exact_sum_among_many_loose_relations_stays_exact(broken):
    rng = np.random.default_rng(broken)
    table = rng.normal(size=400) + 0.6 * rng.normal(size=(60, 400))
    table[0] = table[1] + table[2] + (np.arange(400) < broken) * rng.normal(0, 3, 400)
    exact, *_, loose = find_relations(table)
    assert (sorted(exact.members), exact.looseness < 1e-4) == ([0, 1, 2], True)
    assert loose.looseness == pytest.approx(0.6, abs=0.15)

"""What a condensed tally promises, in memory and streamed."""

import numpy as np
import polars as pl
import pytest

from amiss import engines
from amiss.engines import condensed
from amiss.engines.condensed import Counted
from amiss.engines.streaming import batch_tallies as counters
from amiss.engines.streaming import source as streaming

ROWS = 120_000


def columns():
    random = np.random.default_rng(0)
    normal = random.normal(size=ROWS)
    return {
        "cauchy": random.standard_cauchy(ROWS),
        "pareto": random.pareto(0.8, ROWS),
        "epoch": 1.7e9 + normal,
        "far": np.where(np.arange(ROWS) % 20, normal, 1e15 + np.arange(ROWS)),
        "mostly zero": np.where(np.arange(ROWS) % 3, 0, normal),
        "cents": random.lognormal(5, 1, ROWS).round(2),
        "large integers": 2**60 + random.integers(0, 10**5, ROWS),
        "huge": random.uniform(-1, 1, ROWS) * 1.7e308,
    }


@pytest.fixture(params=["memory", "streamed", "sketched"])
def tally_of(request, monkeypatch):
    monkeypatch.setattr(streaming, "HELD_BYTES", 0)
    monkeypatch.setattr(streaming, "BATCH_CELLS", 40_000)
    monkeypatch.setattr(counters, "COUNTERS", 2**16)
    if request.param == "sketched":
        monkeypatch.setattr(counters, "ENTRIES", 0)

    def tally(values):
        frame = pl.DataFrame({"x": values})
        return engines.open_source(frame if request.param == "memory" else frame.lazy()).summarise(["x"]).tallies["x"]

    return tally


@pytest.mark.parametrize("name", columns())
def test_a_condensed_tally_keeps_its_promises(name, tally_of):
    x = columns()[name]
    x[1_000:1_050] = np.sort(x)[ROWS // 4]
    tally, (values, counts) = tally_of(x), np.unique(x, return_counts=True)

    assert tally.n == ROWS
    assert len(tally) < 12_000
    assert (tally.values[1:] > tally.values[:-1]).all()
    assert tally.distinct == pytest.approx(len(values), rel=0.03)
    for tail in (slice(None, condensed.TAIL), slice(-condensed.TAIL, None)):
        assert tally.exact[tail].all()
        assert (tally.values[tail] == values[tail]).all()
    kept = np.isin(values, tally.values[tally.exact])
    assert (tally.counts[tally.exact] == counts[kept]).all()
    assert counts[~kept].max() <= tally.ceiling < 50

    shares = np.linspace(0.001, 0.999, 200)
    if name != "large integers":  # floats cannot tell those apart
        found, ascending = tally.quantile(shares), np.sort(x)
        assert (np.searchsorted(ascending, found) / ROWS < shares + 0.002).all()
        assert (np.searchsorted(ascending, found, "right") / ROWS > shares - 0.002).all()
    if name not in ("huge", "large integers"):
        assert tally.mean == pytest.approx(x.mean(), abs=1e-5 * x.std())


def test_no_bin_stands_in_the_gap_between_two_clusters(tally_of):
    tally = tally_of(columns()["far"])
    assert not ((tally.x > 10) & (tally.x < 1e15)).any()


def test_few_distinct_values_stay_exact(tally_of):
    tally = tally_of(np.arange(ROWS) % condensed.EXACT)
    assert tally.folded is None
    assert tally.counts.tolist() == [ROWS // condensed.EXACT] * condensed.EXACT


def test_condensed_text_keeps_what_repeats(tally_of):
    tally = tally_of(["unknown" if row % 1_000 == 0 else f"row {row}" for row in range(ROWS)])
    assert (tally.values.tolist(), tally.counts.tolist(), tally.n) == (["unknown"], [120], ROWS)
    assert tally.distinct == ROWS - 119


def test_zero_has_one_sign_however_it_is_counted(tally_of):
    x = np.random.default_rng(0).normal(size=ROWS)
    x[::5_000], x[1::5_000] = 0.0, -0.0
    tally = tally_of(x)
    assert tally.counts[tally.values == 0].tolist() == [48]
    assert not np.signbit(tally.values[tally.values == 0]).any()


@pytest.mark.parametrize("seed", range(20))
def test_sparse_counts_agree_with_dense_ones(seed):
    random = np.random.default_rng(seed)
    x = np.sort(random.integers(0, random.integers(1, 300), random.integers(1, 200)))
    (values, counts), counted = np.unique(x, return_counts=True), Counted.of_sorted(x.copy())
    chosen = random.random(len(values)) < 0.3
    assert (counted.values.tolist(), counted.counts.tolist()) == (values.tolist(), counts.tolist())
    assert counted.only(np.flatnonzero(chosen)).counts.tolist() == counts[chosen].tolist()
    assert counted.without(np.flatnonzero(chosen)).counts.tolist() == counts[~chosen].tolist()
    rows = np.arange(-1, len(x) + 2)
    assert counted.reaching(rows).tolist() == np.searchsorted(np.cumsum(counts), rows).tolist()

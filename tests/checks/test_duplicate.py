import numpy as np
import polars as pl
import pytest

import amiss


@pytest.fixture
def sales():
    rng = np.random.default_rng(0)
    note = pl.Series(rng.choice(["gift", "late"], 400)).scatter(np.arange(0, 400, 2), None)
    amounts = {"price": rng.lognormal(3, 1, 400).round(2), "weight": rng.normal(500, 90, 400).round()}
    amounts["miles"] = rng.uniform(0, 90, 400).round(1)
    return pl.DataFrame({"shop": rng.choice(list("abcd"), 400), **amounts, "note": note})


def repeats(table):
    return [finding for finding in amiss.audit(table).findings if finding.kind == "duplicate"]


@pytest.mark.parametrize("copied", [400, 60, 8])
@pytest.mark.parametrize("shuffled", [False, True])
def test_rows_loaded_twice(sales, copied, shuffled):
    table = pl.concat([sales, sales.head(copied)]).sample(fraction=1, shuffle=shuffled, seed=0)
    (finding,) = repeats(table)
    assert (finding.level, finding.count) == ("warning", copied)
    text = (
        amiss.audit(table)
        .plan()
        .to_toml()
        .replace('match_blanks = true\ncolumn = "price"\naction = "keep"', 'match_blanks = true\naction = "drop"')
    )
    assert amiss.Plan.from_toml(text).apply(table).equals(table.unique(maintain_order=True))


@pytest.mark.parametrize("seed", range(5))
def test_equal_rows_among_few_categories_are_no_finding(seed):
    rng = np.random.default_rng(seed)
    levels = rng.integers(2, 9, 2 + seed)
    assert not repeats({f"q{at}": rng.choice(list("abcdefgh")[:count], 900) for at, count in enumerate(levels)})


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("rows", [300, 1000, 3000])
def test_columns_computed_from_others_add_no_variety(rows, seed):
    rng = np.random.default_rng(seed)
    fare, tip = rng.lognormal(2.5, 0.5, rows).round(1), rng.uniform(1, 6, rows).round(1)
    for results in [(fare + tip, 0.2 * (fare + tip)), (fare + tip, tip / fare), (fare * tip, 1.2 * fare * tip)]:
        table = pl.DataFrame({"fare": fare, "tip": tip, "first": results[0].round(2), "second": results[1].round(2)})
        assert table.is_duplicated().any()
        assert not [finding for finding in repeats(table) if finding.level == "warning"]


def test_a_key_of_two_columns(sales):
    table = sales.with_columns(firm=pl.int_range(400) // 10 + 1, year=pl.int_range(400) % 10 + 2010)
    assert [set(entry.rule.columns) for entry in amiss.audit(table).plan().rules] == [{"firm", "year"}]
    (finding,) = repeats(table.with_columns(table["year"].scatter(15, 2014)))
    assert (finding.level, finding.rows) == ("warning", (15,))


def test_numbers_that_collide_by_chance_are_no_key(sales):
    table = sales.with_columns(income=np.random.default_rng(0).integers(0, 30_000, 400))
    assert table["income"].is_duplicated().any()
    assert not repeats(table)

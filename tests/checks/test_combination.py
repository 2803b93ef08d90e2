from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import amiss
from amiss.checks.context import Context
from amiss.checks.judge import shipped_judge
from amiss.checks.stages import run_stages
from amiss.engines import matches, open_source


def study(frame, sample=None, **roles):
    """Run the one kind, with every column's role taken from its type unless it is given."""
    usual = {
        name: "measure" if dtype.is_numeric() else "date" if dtype.is_temporal() else "category"
        for name, dtype in frame.schema.items()
    }
    source = open_source(frame)
    summary = source.summarise(source.columns)
    context = Context.of(source, summary if sample is None else replace(summary, sample=sample))
    subjects = {name: replace(one, role=(usual | roles)[name]) for name, one in context.subjects.items()}
    with np.errstate(all="ignore"):
        return run_stages(replace(context, subjects=subjects), ["combination"], shipped_judge)


def check(frame, sample=None, **roles):
    return sorted(study(frame, sample, **roles).context.findings, key=lambda one: (one.column, one.message))


def warned(frame):
    return [finding for finding in check(frame) if finding.level == "warning"]


def put(frame, rows, **cells):
    return frame.with_columns(frame[name].clone().scatter(rows, value) for name, value in cells.items())


def rows_of(frame, finding):
    return np.flatnonzero(matches(frame, finding.cells)).tolist()


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    town = rng.integers(0, 6, 1000)
    height = rng.normal(170, 9, 1000).round(1)
    weight = (rng.normal(25, 2, 1000) * (height / 100) ** 2).round(1)
    admitted = np.datetime64("2022-01-01") + rng.integers(0, 700, 1000)
    return pl.DataFrame(
        {
            "age": rng.integers(18, 80, 1000),
            "pulse": rng.normal(300, 20, 1000).astype(int),
            "height": height,
            "weight": weight,
            "reported": (weight + rng.normal(size=1000)).round(1),
            "town": np.array(["Lyon", "Nice", "Bonn", "Kiel", "Pisa", "Bari"])[town],
            "country": np.array(["FR", "DE", "IT"])[town // 2],
            "rent": (np.array([9, 20, 40, 5, 3, 14])[town] * rng.lognormal(4, 0.05, 1000)).round(2),
            "admitted": admitted,
            "left": admitted + (rng.geometric(0.3, 1000) - 1).astype("timedelta64[D]"),
        }
    ).sort("town", maintain_order=True)


@pytest.fixture
def orders():
    rng = np.random.default_rng(1)
    price, count = rng.lognormal(3, 0.6, 2000).round(2), rng.integers(1, 20, 2000)
    return pl.DataFrame({"price": price, "count": count, "total": (price * count).round(2)})


def test_clean_tables_are_left_alone(people, orders):
    assert check(people) == check(orders) == []


def test_a_strange_pair_of_ordinary_values():
    equal = {"a": [*range(1, 101)], "b": [*range(1, 101)]}
    assert not amiss.audit(equal).warnings
    [finding] = amiss.audit({"a": [*equal["a"], 10], "b": [*equal["b"], 90]}).findings
    assert (finding.kind, finding.level, finding.rows) == ("combination", "warning", (100,))
    assert not finding.blankable
    assert "the mistake may be in" in finding.advice


@pytest.mark.parametrize(("factor", "words"), [(10, "about 10 times"), (1000, "1,000 times"), (0.1, "about 1/10 of")])
def test_a_slipped_decimal_point(people, factor, words):
    true = people["weight"][5]
    frame = put(people, 5, weight=true * factor)
    [finding] = check(frame)
    assert (finding.column, finding.level, finding.cause, finding.count) == ("weight", "warning", "error", 1)
    assert finding.values == (true * factor,)
    assert "reported" in finding.related
    assert words in finding.message
    assert finding.repair.factor == pytest.approx(1 / factor)
    assert finding.evidence["expected"] == pytest.approx([true], rel=0.05)
    assert rows_of(frame, finding) == [5]
    assert finding.scatter.suspect_y.tolist() == [true * factor]
    assert len(finding.scatter.x) == len(finding.scatter.y) > 200


def test_many_slips_are_one_finding(people):
    rows = np.arange(0, 1000, 30)
    frame = put(people, rows, reported=people["reported"].gather(rows) * 10)
    [finding] = check(frame)
    assert (finding.column, finding.count, len(finding.values)) == ("reported", 34, 20)
    assert rows_of(frame, finding) == rows.tolist()


def test_a_repair_keeps_whole_numbers_whole():
    rooms = np.random.default_rng(0).integers(2, 30, 500)
    frame = pl.DataFrame({"rooms": rooms, "area": rooms * np.random.default_rng(1).normal(20, 1, 500)})
    assert check(put(frame, 0, rooms=200, area=400.0))[0].repair.factor == 0.1
    assert check(put(frame, 0, rooms=203, area=400.0))[0].repair is None


@pytest.mark.parametrize(("first", "second"), [("height", "weight"), ("age", "pulse")])
def test_swapped_fields_with_or_without_a_relation(people, first, second):
    frame = put(people, 9, **{first: people[second][9], second: people[first][9]})
    findings = check(frame)
    assert {(finding.column, finding.related) for finding in findings} == {(first, (second,)), (second, (first,))}
    for finding in findings:
        assert f"looks swapped with {finding.related[0]}" in finding.message
        assert rows_of(frame, finding) == [9]


def test_a_product_that_does_not_add_up(orders):
    frame = put(orders, [3, 4], price=20.0, count=10, total=[640.0, 9000.0])
    frame = put(frame, 5, price=32.0, count=20, total=640.0)
    [finding] = check(frame)
    assert (finding.column, finding.values) == ("total", (9000, 640))
    assert finding.evidence["expected"][0] == pytest.approx(200, rel=0.01)
    assert rows_of(frame, finding) == [3, 4]


def test_a_difference_of_columns_that_tell_nothing_alone():
    rng = np.random.default_rng(0)
    start, length = rng.uniform(0, 1e4, 500), rng.normal(50, 5, 500)
    frame = put(pl.DataFrame({"start": start, "end": start + length, "length": length}), 0, length=length[0] + 27)
    [finding] = check(frame)
    assert {finding.column, *finding.related} == {"start", "end", "length"}


def test_a_second_wrong_cell_does_not_spoil_the_value_expected():
    rng = np.random.default_rng(0)
    size = rng.normal(50, 5, 1000)
    frame = pl.DataFrame({name: size + rng.normal(size=1000) * 0.2 for name in "abcde"})
    finding = next(one for one in check(put(frame, 0, a=230.0, b=90.0)) if one.column == "a")
    assert finding.evidence["expected"] == pytest.approx([size[0]], rel=0.02)


def test_a_broken_mapping(people):
    frame = put(people, 0, country="DE")
    [finding] = check(frame)
    others = people["town"].eq("Bari").sum() - 1
    assert finding.message == f'"DE" appears with town "Bari", which goes with "IT" in {others} other rows'
    assert (finding.column, finding.level, rows_of(frame, finding)) == ("country", "warning", [0])


def test_a_third_column_settles_which_category_is_wrong(people):
    frame = people.select("town", "country", dial=pl.col("country").replace({"FR": "+33", "DE": "+49", "IT": "+39"}))
    assert [one.column for one in warned(put(frame, 0, town="Lyon"))] == ["town"]
    assert [one.column for one in warned(put(frame, 0, dial="+33"))] == ["dial"]


def test_a_tendency_is_no_mapping(people):
    assert check(put(people, np.arange(0, 1000, 25), country="ES")) == []
    moved = people.select(before="town", after="town")
    assert warned(put(moved, np.arange(0, 1000, 100), after="Nice")) == []


def test_a_number_that_its_category_contradicts(people):
    usual = people["rent"][0]
    [slip] = check(put(people, 0, rent=usual * 10))
    [stray] = check(put(people, 0, rent=usual * 3))
    assert (slip.level, slip.related, slip.repair.factor) == ("warning", ("town",), 0.1)
    assert (stray.level, stray.cause, stray.blankable) == ("warning", "error", False)
    assert len(stray.scatter.x) == len(stray.scatter.y) > 200


def test_dates_in_the_wrong_order(people):
    frame = put(people, 2, admitted=date(2023, 5, 9), left=date(2022, 5, 11))
    [finding] = check(frame)
    assert finding.message == "2022-05-11 is before admitted (2023-05-09), which it follows in 999 other rows"
    assert rows_of(frame, finding) == [2]
    assert (
        check(
            put(frame, 2, left=date(2023, 5, 9)).with_columns(pl.col("admitted").cast(pl.Datetime) + timedelta(hours=9))
        )
        == []
    )


def test_a_lag_that_fades_through_zero_is_no_rule(people):
    lags = np.random.default_rng(0).normal(25, 10, 1000).round().astype(int)
    assert 0 < (lags < 0).sum() < 12
    assert check(people.select("admitted", left=people["admitted"].to_numpy() + lags)) == []


@pytest.mark.parametrize("seed", range(5))
def test_a_row_that_is_large_in_everything(seed):
    rng = np.random.default_rng(seed)
    size = np.append(rng.lognormal(3, 0.5, 499), 5000)
    frame = pl.DataFrame(
        {name: size * rng.normal(factor, 0.05 * factor, 500) for name, factor in {"a": 1, "b": 7}.items()}
    )
    assert check(frame.with_columns(profit=size * rng.normal(0.1, 0.1, 500))) == []


def test_the_end_of_a_curve():
    x = np.append(np.random.default_rng(0).lognormal(3, 0.3, 499), 1.5)
    assert check(pl.DataFrame({"x": x, "log": np.log(x), "square": x**2})) == []


def test_a_level_that_always_breaks_the_relation_is_merely_peculiar():
    rng = np.random.default_rng(0)
    homes = rng.normal(100, 15, 1000)
    frame = pl.DataFrame({"state": [f"s{n // 4}" for n in range(1000)], "homes": homes})
    frame = frame.with_columns(
        cars=homes * np.where(np.arange(1000) < 4, [0.55, 0.5, 0.6, 0.45] * 250, 1) + rng.normal(size=1000)
    )
    assert check(frame) == []
    assert check(frame.drop("state")) != []


@pytest.mark.parametrize("rows", [30, 400])
def test_a_quantity_with_few_values_enters_a_product(rows):
    rng = np.random.default_rng(0)
    count, price = rng.integers(1, 10, rows), rng.lognormal(3, 0.6, rows).round(2)
    count[5] = 1
    total = (count * price).round(2)
    total[5] *= 10
    [finding] = check(pl.DataFrame({"count": count, "price": price, "total": total}), count="category")
    assert (finding.column, finding.level, finding.repair.name) == ("total", "warning", "divide by 10")


@pytest.mark.parametrize("rows", [30, 400, 3000])
def test_a_low_and_a_high_are_seen_to_be_swapped(rows):
    rng = np.random.default_rng(0)
    low = rng.normal(10, 8, rows).round(1)
    frame = pl.DataFrame({"low": low, "high": (low + rng.uniform(5, 12, rows)).round(1)})
    assert check(frame) == []
    findings = check(put(frame, 5, low=18.2, high=8.4))
    assert [(finding.column, finding.evidence["pattern"]) for finding in findings] == [
        ("high", "swap"),
        ("low", "swap"),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_a_run_of_swaps_mirrors_an_order_that_no_name_promises(seed):
    rng = np.random.default_rng(seed)
    spent = rng.lognormal(4, 0.6, 1500).round(2)
    frame = pl.DataFrame({"spent": spent, "earned": (spent + rng.gamma(2, 20, 1500)).round(2)})
    rows = np.arange(0, 1500, 50)
    swapped = put(frame, rows, spent=frame["earned"].gather(rows), earned=spent[rows])
    assert [(one.evidence["pattern"], rows_of(swapped, one)) for one in warned(swapped)] == [("swap", list(rows))] * 2
    assert {one.column for one in amiss.check(swapped, amiss.audit(frame).plan()).warnings} == {"spent", "earned"}
    overdrawn = frame.with_columns(earned=(spent + rng.normal(40, 20, 1500)).round(2))
    assert (overdrawn["earned"] < overdrawn["spent"]).sum() > 20
    assert check(overdrawn) == []


def test_runs_of_whole_numbers_that_restate_each_other_are_checked():
    frame = put(pl.DataFrame({"a": np.arange(1, 31), "b": np.arange(1, 31)}), 5, a=3, b=27)
    [finding] = check(frame, a="identifier", b="identifier")
    assert (finding.level, rows_of(frame, finding)) == ("warning", [5])


@pytest.mark.parametrize("rows", [150, 3000])
@pytest.mark.parametrize("curve", [np.square, np.sin, lambda x: (x - 5) ** 2, lambda x: np.tanh(x - 6)])
def test_a_cell_off_a_curve(curve, rows):
    rng = np.random.default_rng(0)
    x = np.append(4.7, rng.uniform(0, 10, rows))
    y = curve(x) + rng.normal(0, 0.02 * curve(x).std(), len(x))
    frame = pl.DataFrame({"x": x, "y": y})
    assert check(frame) == []
    assert (amiss.OutlierDetector().fit_predict(frame) == 1).all()
    frame = put(frame, 0, y=np.quantile(y, 0.9))
    [finding] = check(frame)
    assert (finding.level, rows_of(frame, finding)) == ("warning", [0])
    assert np.flatnonzero(amiss.OutlierDetector().fit_predict(frame) == -1).tolist() == [0]


def test_identifiers_take_no_part():
    size = np.arange(1.0, 201) * 3 + np.random.default_rng(0).normal(0, 5, 200)
    frame = put(pl.DataFrame({"id": np.arange(1, 201), "size": size}), 50, size=590.0)
    assert check(frame) != []
    assert check(frame, id="identifier") == []


def test_rows_outside_the_sample_are_judged(people):
    frame = put(put(people, 999, weight=people["weight"][999] * 10), 997, country="FR")
    findings = check(frame, sample=frame.gather_every(2))
    assert {finding.column: rows_of(frame, finding) for finding in findings} == {"weight": [999], "country": [997]}


@pytest.mark.parametrize("seed", range(3))
def test_row_order_does_not_matter(people, seed):
    frame = pl.concat([people, people.with_columns(pl.col("height") + 0.01), people])
    frame = put(put(frame, [1, 2], reported=[20.0, 700.0]), [7, 900], country="FR")
    findings = check(frame)
    shuffled = check(frame.sample(fraction=1, shuffle=True, seed=seed))
    assert len(findings) >= 2
    assert shuffled == findings
    assert [one.scatter and one.scatter.x.tolist() for one in shuffled] == [
        one.scatter and one.scatter.x.tolist() for one in findings
    ]


@pytest.mark.parametrize("unit", [1e-6, 2.54, 1e9])
def test_units_do_not_matter(people, unit):
    [finding] = check(put(people, 5, reported=20.0).with_columns(pl.col("weight") * unit))
    assert (finding.column, finding.values) == ("reported", (20,))


def test_what_was_left_out_is_said():
    rng = np.random.default_rng(0)
    wide = pl.DataFrame(rng.normal(size=(100, 250)))
    wide = put(wide.with_columns(copy=pl.nth(99)), 0, copy=9.0)
    checked = study(wide)
    assert [finding.column for finding in checked.context.findings] == ["copy"]
    assert "runs of about 100 columns" in checked.notes[0]
    assert "at least 20 rows" in study(wide[:5]).notes[0]


@pytest.mark.parametrize("seed", range(80))
def test_odd_tables_give_findings_that_can_be_found_again(odd_table, seed):
    frame = odd_table(seed)
    for finding in check(frame):
        assert len(rows_of(frame, finding)) == finding.count


def test_real_tables(shared):
    def warned_in(name):
        report = amiss.audit(shared / "data" / "tables" / name)
        return [finding for finding in report.warnings if finding.kind == "combination"]

    assert {(one.column, one.values, one.evidence["pattern"]) for one in warned_in("davis.csv")} == {
        ("height", (57,), "swap"),
        ("weight", (166,), "swap"),
    }
    expected = {
        (finding.column, value): usual
        for finding in warned_in("diamonds.csv")
        for value, usual in zip(finding.values, finding.evidence["expected"], strict=False)
    }
    assert expected["z", 1.41] == pytest.approx(4.4, abs=0.2)
    assert expected["z", 1.07] == pytest.approx(4.0, abs=0.2)
    assert warned_in("iris.csv") == warned_in("wine_red.csv") == warned_in("titanic.csv") == []
    assert all(
        one.count and one.rows
        for one in amiss.audit(shared / "data/tables/fahes_graduation.csv").findings
        if one.related
    )

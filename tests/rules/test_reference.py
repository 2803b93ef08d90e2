"""Agreement with R, NIST and the two articles."""

import json

import numpy as np
import polars as pl
import pytest
from pytest import approx

from amiss import rules
from amiss.tally import Tally

EXAM = [70, 75, 80, 85, 90, 92, 95, 100, 12]


@pytest.fixture(scope="module")
def reference(shared):
    return json.loads((shared / "data" / "reference.json").read_text())


@pytest.fixture(scope="module")
def cases(reference):
    found = [(name, reference["samples"][name]["x"], answers) for name, answers in reference["univariate"].items()]
    assert len(found) == 27
    return found


def flagged(result):
    return np.flatnonzero(result.mask).tolist()


def masking_sample(k):
    return np.concatenate([np.random.default_rng(0).normal(100, 10, 500), np.full(k, 400.0)])


def test_the_exam_cannot_reach_three():
    result = rules.zscore(EXAM)
    assert round(result.scores.min(), 4) == -2.6339
    assert not result.mask.any()
    assert "2.8284" in result.notes[0]
    assert round(rules.zscore(EXAM, ddof=1).scores.min(), 4) == -2.4833
    assert flagged(rules.iqr(EXAM)) == [8]


@pytest.mark.parametrize(
    ("k", "largest", "by_z", "by_iqr"),
    [(0, 3.8206, 4, 6), (1, 17.8407, 1, 7), (3, 11.8293, 3, 9), (10, 6.8741, 10, 16), (30, 4.0420, 30, 35)],
)
def test_the_masking_table(k, largest, by_z, by_iqr):
    x = masking_sample(k)
    z = rules.zscore(x)
    assert (round(np.abs(z.scores).max(), 4), z.count, rules.iqr(x).count) == (largest, by_z, by_iqr)


@pytest.mark.parametrize(
    ("rule", "blind"), [(rules.zscore, 55), (rules.iqr, 167), (rules.modified_zscore, 494), (rules.hampel, 497)]
)
def test_where_each_rule_goes_blind(rule, blind):
    assert next(k for k in range(1, 500) if not rule(masking_sample(k)).mask[-1]) == blind


@pytest.mark.parametrize(("rule", "blind"), [(rules.zscore, 55), (rules.iqr, 167)])
def test_masking_is_noted_exactly_when_it_happens(rule, blind):
    for k in range(241):
        notes = [note for note in rule(masking_sample(k)).notes if note.startswith("masking")]
        assert [f"hides {k} values" in note for note in notes] == [True] * (k >= blind), k


def test_pearsons_passes_on_the_claims(shared):
    result = rules.inliers(pl.read_csv(shared / "data/tables/dataCar.csv", infer_schema_length=None)["claimcst0"])
    figures = [[round(figure, 2) for figure in (each.mean, each.std, each.threshold)] for each in result.passes]
    assert figures == [[20.83, 1108.02, 3344.90], [1.42, 12.96, 40.29]]
    assert result.passes[0].values == (0,)
    assert result.passes[1].values == approx((200, 353.76999998, 389.94999981, 390, 367.72999954))
    assert result.mask.sum() == result.count == 63232 + sum(result.passes[1].counts)


def test_fences(cases):
    kinds = {"type6": "weibull", "type7": "linear", "type8": "median_unbiased", "hinges": "hinges"}
    for name, x, answers in cases:
        assert flagged(rules.zscore(x, ddof=1)) == (answers["z_flagged"] or []), name
        if answers["mad"]["raw"]:
            assert flagged(rules.hampel(x)) == answers["hampel_flagged"], name
            assert flagged(rules.modified_zscore(x)) == answers["modified_z_flagged"], name
        boxes = [(rules.iqr(x, quartiles=kinds[kind]), box) for kind, box in answers["quartiles"].items()]
        for result, box in [*boxes, (rules.adjusted_boxplot(x), answers["adjbox"])]:
            if box["fences"][0] < box["fences"][1]:
                # On the squares R takes the lower of the medcouple's two middle values.
                assert [result.lower, result.upper] == approx(box["fences"], rel=2e-3 if "squares" in name else 1e-9)
                assert flagged(result) == box["flagged"], name


def test_scales(cases):
    for name, x, answers in cases:
        assert (rules.mad(x, raw=True), rules.mad(x)) == approx((answers["mad"]["raw"], answers["mad"]["scaled"]))
        assert rules.qn(x, raw=True) == approx(answers["qn"]["raw_by_definition"], rel=1e-14), name
        assert rules.medcouple(x) == approx(answers["medcouple"]["by_definition"], abs=1e-12), name
        for scale in (rules.qn, rules.sn):
            ours = {"raw": scale(x, raw=True), "uncorrected": scale(x, corrected=False), "corrected": scale(x)}
            assert ours == approx({key: answers[scale.__name__][key] for key in ours}, rel=1e-7), name


def test_small_sample_factors(reference):
    factors = reference["finite_sample_factors"]
    for scale in (rules.qn, rules.sn):
        ours = [scale(range(n)) / scale(range(n), corrected=False) for n in factors["n"]]
        assert ours == approx(factors[scale.__name__], rel=1e-12)


def test_grubbs(cases):
    for name, x, answers in cases:
        if not (known := answers.get("grubbs")):
            continue
        for side, key, level in (("high", "max", "one"), ("low", "min", "one"), ("both", "two_sided", "two")):
            result = rules.grubbs(x, side=side)
            assert (result.statistic, result.pvalue) == approx((known[key]["G"], known[key]["p_scipy"])), name
            assert result.critical == approx(known["critical"][f"{level}_sided_05"]), name
            assert result.mask.any() == (result.pvalue < 0.05)


def test_dixon(cases):
    checked = 0
    for name, x, answers in cases:
        if not (known := answers.get("dixon")):
            continue
        for side, key in (("high", "max"), ("low", "min"), ("both", known["default_side"])):
            end, result = known[known["default_ratio"]][key], rules.dixon(x, side=side)
            if end and end.get("Q") is not None:
                checked += 1
                assert result.statistic == approx(end["Q"]), name
                pvalue = min(end["p_one_sided_integrated"] * (2 if side == "both" else 1), 1)
                assert result.pvalue == approx(pvalue, rel=1e-4, abs=1e-9), name
                assert result.mask.any() == (result.pvalue < 0.05)
    assert checked > 45


def test_gesd(cases):
    for name, x, answers in cases:
        if known := answers.get("gesd"):
            result = rules.gesd(x, max_outliers=known["k"])
            assert result.statistic == approx(np.array(known["R"], dtype=float), nan_ok=True), name
            assert result.critical == approx(known["lambda"]), name
            assert flagged(result) == known["flagged"] == flagged(rules.gesd(x)), name


def test_tietjen_moore(reference):
    known = reference["nist"]["tietjen_moore"]["computed"]
    result = rules.tietjen_moore(reference["samples"]["nist_venus"]["x"])
    assert result.statistic == approx(known["E"])
    assert (result.critical, result.pvalue) == approx((known["critical_05_simulated"], known["p_simulated"]), abs=0.002)
    assert flagged(result) == known["flagged"]


def test_modified_z_scores(reference):
    scores = rules.modified_zscore(reference["samples"]["nist_uranium"]["x"]).scores
    assert scores == approx(reference["nist"]["modified_z"]["computed"]["scores"])


def test_rolling_hampel(reference):
    for series in reference["hampel_filter"].values():
        for run in series["runs"]:
            result = rules.rolling_hampel(series["x"], window=2 * run["k"] + 1, threshold=run["t0"])
            assert flagged(result) == run["flagged"]
            assert np.where(result.mask, result.medians, series["x"]) == approx(run["y"])


def test_a_tally_gives_the_published_adjusted_boxplot(cases):
    for name, x, _ in cases:
        ours, raw = rules.adjusted_boxplot(Tally.of(x)), rules.adjusted_boxplot(x)
        assert (ours.lower, ours.upper, ours.count) == approx((raw.lower, raw.upper, raw.count)), name

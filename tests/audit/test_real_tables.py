import pytest

import amiss


@pytest.fixture
def audit(shared):
    return lambda name: amiss.audit(shared / "data" / "tables" / f"{name}.csv")


def test_insurance_claims(audit):
    findings = [finding for finding in audit("dataCar").findings if finding.column == "claimcst0"]
    by_value = {value: finding for finding in findings for value in finding.values}
    assert (by_value[200].kind, by_value[200].level, by_value[200].count) == ("cap", "warning", 695)
    assert "floor" in by_value[200].message
    assert {by_value[value].kind for value in (353.76999998, 389.94999981, 390, 367.72999954)} == {"spike"}
    assert (by_value[0].level, by_value[0].cause) == ("note", "genuine")
    assert sum(finding.count for finding in findings if finding.kind == "extreme") < 5


def test_diabetes_zeros(audit):
    found = {(f.column, value) for f in audit("pima").warnings if f.blankable or f.count > 1 for value in f.values}
    assert found == {(name, 0) for name in ("Glucose", "BloodPressure", "SkinThickness", "Insulin", "BMI")}


def test_no_basement_is_a_real_zero(audit):
    assert not [f for f in audit("king_county").warnings if f.column == "sqft_basement"]


def test_the_score_on_tables_left_out_of_the_fit(shared, monkeypatch, request):
    monkeypatch.syspath_prepend(request.config.rootpath)
    from training import fit, lessons, measure, tables

    folds = fit.stored_folds()
    unseen = [table for table in tables.labelled_tables() if table.unseen]
    scores = lessons.scorer().summarise([measure.score(table, folds, quick=True) for table in unseen])
    assert scores["f1"] >= 0.78
    assert scores["precision"] >= 0.88
    assert scores["right_when_sure"] >= 0.97
    assert scores["warnings_per_clean_table"] <= 0.3

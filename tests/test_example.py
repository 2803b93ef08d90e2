import runpy
from pathlib import Path

import amiss


def test_the_demo_shows_warnings_a_question_a_stuck_run_and_a_broken_rule():
    report = amiss.audit(runpy.run_path(Path(__file__).parents[1] / "examples" / "make_clinic.py")["visits"]())
    assert {(found.kind, found.column) for found in report.warnings} == {
        ("placeholder", "glucose"),
        ("unit-slip", "weight_kg"),
        ("stuck", "room_temp_c"),
        ("combination", "bill"),
        ("cap", "bill"),
        ("coarse-date", "visit_date"),
    }
    assert [(found.column, found.values) for found in report.questions] == [("height_cm", (218,))]
    assert "bill == insurer_paid + patient_paid" in [stated.rule.text for stated in report.plan().rules]

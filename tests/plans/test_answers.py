"""Questions beside entries, and what columns are said to measure."""

from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

from amiss import AmissError, Plan
from amiss.cells import Cells
from amiss.plans.entries import PROPOSED, Entry, OwnQuantity

FILMS = pl.DataFrame({"budget": [0, 5, 7]})
ASKED = Entry(
    column="budget", cells=(Cells("budget", (0,)),), action="keep", reason=PROPOSED["keep"], kind="placeholder",
    question="Can a budget be 0?",
)  # fmt: skip


def answered(entry, answer, tail=""):
    return Plan.from_toml(Plan(entries=(entry,)).to_toml().replace("\n[valid]", f"answer = {answer}\n[valid]") + tail)


@pytest.mark.parametrize(
    ("changes", "answer", "action"),
    [
        ({}, '"no"', "blank"),
        ({}, "false", "blank"),
        ({"reason": "asked the studio"}, '"No"', "blank"),
        ({"kind": "extreme"}, '"no"', "flag"),
        ({"action": "drop"}, '"no"', "drop"),
        ({"action": "flag"}, '"no"', "flag"),
        ({"action": "flag", "reason": PROPOSED["flag"]}, '"yes"', "keep"),
        ({}, '"yes"', "keep"),
    ],
)
def test_an_answer_decides_unless_the_action_was_edited(changes, answer, action):
    plan = answered(replace(ASKED, **changes), answer)
    (decision,) = plan.decisions
    assert (decision.action, decision.decided, decision.protects) == (action, True, action == "keep")
    assert Plan.from_toml(Plan(entries=plan.entries).to_toml()).decisions == plan.decisions


def test_no_blanks_and_yes_protects():
    assert answered(ASKED, '"no"').changes(FILMS)["reason"].to_list() == ["answered no: Can a budget be 0?"]
    assert answered(ASKED, '"yes"', 'budget = { min = 1, action = "blank" }').apply(FILMS).equals(FILMS)
    assert not answered(ASKED, '""').entries[0].decided
    with pytest.raises(AmissError, match=r"entry 1.*no answer 'maybe'"):
        answered(ASKED, '"maybe"')


def test_an_answered_question_is_not_added_again():
    plan = answered(ASKED, '"yes"')
    assert plan.renewed(Plan(entries=(ASKED,))).entries == plan.entries


def test_quantities(plan_of):
    plan = plan_of(tail='[quantities]\nh = "adult height in cm"\nd = { name = "dose", min = 0, max = 9, zero = false }')
    assert plan.quantities == {"h": "adult height in cm", "d": OwnQuantity(name="dose", min=0, max=9, zero=False)}
    assert Plan.from_toml(Plan(quantities=plan.quantities).to_toml()) == plan
    with pytest.raises(AmissError, match=r"\[quantities\] 'd': .*needs a `name`"):
        plan_of(tail="[quantities]\nd = { min = 0 }")


def test_a_flag_that_the_first_release_proposed_is_still_a_proposal(plan_of):
    flag = 'column = "a"; values = [0]; action = "flag"; reason = "proposed: a placeholder that honest rows may share"'
    assert plan_of(flag).entries[0].proposed


def test_the_command_names_the_open_questions(run, visits):
    visits().write_csv("clinic.csv")
    assert "1 question to answer: Is 218 a real value of height_cm?" in run("plan clinic.csv -o plan.toml")[1]
    Path("plan.toml").write_text(Path("plan.toml").read_text().replace("\nquestion =", '\nanswer = "yes"\nquestion ='))
    assert "question" not in run("plan clinic.csv -o plan.toml")[1]

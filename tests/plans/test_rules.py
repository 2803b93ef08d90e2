"""The rules that a plan can hold."""

import random
from datetime import date, datetime, time
from fractions import Fraction

import polars as pl
import pytest

import amiss
from amiss import AmissError, Plan
from amiss.cells import Key
from amiss.formulas import Formula, spell_name
from amiss.plans import Entry
from amiss.plans.entries import PROPOSED
from amiss.row_rules import Rule

TRIPS = pl.DataFrame(
    {
        "id": [1, 2, 3, 3, None, None],
        "town": ["Lyon", "Lyon", "Bath", "Bath", "Oslo", None],
        "land": ["FR", "UK", "UK", None, "NO", "FR"],
        "start": [datetime(2024, 1, day, 12) for day in range(1, 7)],
        "end": [datetime(2024, 1, day, hour) for day, hour in zip(range(1, 6), [13, 11, 12, 23, 14], strict=True)]
        + [None],
        "paid on": [date(2024, 1, day) for day in (1, 2, 2, 9, 5, 6)],
        "at": [time(hour) for hour in (8, 9, 10, 11, 12, 13)],
        "fare": [0.1, 10.0, 7.0, None, 3.0, 2.0],
        "tip": [0.2, 0.0, 1.0, 1.0, 0.0, 1.0],
        "total": [0.3, 10.005, 9.95, 5.0, 3.0, 3.0],
        "card": [True, False, True, False, True, None],
    }
)
BROKEN = [
    ('holds = "end >= start"', [1]),
    ('holds = "end > start"', [1, 2]),
    ('holds = "total == fare + tip"', [1, 2]),
    ('holds = "total == fare + tip"; within = 0.01', [2]),
    ('holds = "total - fare != tip"', [0, 4, 5]),
    ('holds = "0 < fare / tip < 7"', [2]),
    ('holds = "-tip * (1 + 1) >= -1.5"', [2, 3, 5]),
    ('holds = "end - start <= 10 hours"', [3]),
    ('holds = "(end - start) / 1 hour == id"; unless = { town = ["Bath"] }', [1]),
    ('holds = "`paid on` >= start"', [2]),
    ('holds = "`paid on` <= start + 3 days"', [3]),
    ('holds = "start < 2024-01-05 12:00"', [4, 5]),
    ('holds = "at <= 11:00"', [4, 5]),
    ("holds = \"land != 'UK'\"; where = { fare = { min = 8 } }", [1]),
    ('holds = "tip <= card"', [3]),
    ('column = "land"; by = "town"; values = { Lyon = "FR", Bath = "UK" }', [1]),
    ('present = "land"; when = { card = [true] }', [1]),
    ('present = "fare"; when = { card = [false] }', [0, 2, 3, 4]),
    ('unique = ["id"]', [3]),
    ('unique = ["town", "tip"]', [3]),
    ('unique = ["id"]; match_blanks = true; column = "id"', [3]),
]


def rules(*written):
    return Plan.from_toml("version = 2\n" + "".join(f"[[rule]]\n{one}\n".replace("; ", "\n") for one in written))


def of_plan(report):
    return [finding for finding in report.findings if "the plan's rule" in finding.message]


@pytest.mark.parametrize(("rule", "rows"), BROKEN)
def test_the_audit_its_flags_and_apply_agree(rule, rows):
    plan = rules(rule)
    (finding,) = of_plan(report := amiss.audit(TRIPS, plan=plan))
    assert (finding.level, list(finding.rows)) == ("warning", rows)
    assert report.flags(TRIPS).filter(kind=finding.kind)["row"].to_list() == rows
    assert plan.apply(TRIPS).equals(TRIPS)
    assert rules(f'{rule}; action = "drop"').changes(TRIPS)["row"].to_list() == rows
    assert Plan.from_toml(Plan(rules=plan.rules).to_toml()) == plan
    assert report.plan().rules == plan.rules


@pytest.mark.parametrize("seed", range(5))
def test_arithmetic_is_that_of_exact_fractions(seed):
    chance = random.Random(seed)
    rows = [[Fraction(chance.randrange(-3, 4), 10) for _ in "abc"] for _ in range(200)]
    names = ["a", "b `c", "true"]
    table = pl.DataFrame([list(map(float, row)) for row in rows], schema=names, orient="row")
    for _ in range(6):
        form = "{} %s ({} %s {}) %s {} %s {}".replace("{}", "{%d}") % tuple(
            part
            for sign in (*chance.choices("+-*", k=2), chance.choice(["==", "!=", "<", ">="]), "+", None)
            for part in (chance.randrange(3), sign)
            if part is not None
        )
        plan = rules(f"holds = '{form.format(*map(spell_name, names))}'; action = \"drop\"")
        wrong = [at for at, row in enumerate(rows) if not eval(form.format("r[0]", "r[1]", "r[2]"), {"r": row})]
        assert plan.changes(table)["row"].to_list() == wrong, form


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ('holds = "total = fare"', "at character 7 of 'total = fare'; equality is written =="),
        ('holds = "total == fare +"', "at the end of"),
        ('holds = "paid on >= start"', "not 'on', at character 6.*backticks"),
        ('holds = "abs(tip) > 0"', "no functions"),
        ("holds = \"__import__('os').getcwd() == 1\"", "no functions"),
        ('holds = "tip > 0 and fare > 0"', "a rule for each"),
        ('holds = "(tip > 0"', "closing bracket"),
        ('holds = "start > 2024-13-01"', "not '2024-13-01'"),
        ('holds = "1 < 2"', "names no column"),
        (f'holds = "{"(" * 5000}tip"', "up to 200"),
        ('holds = "totl >= fare"', "no column 'totl'; did you mean 'total'"),
        ('holds = "end >= fare"', r"'end' \(a date\) and 'fare' \(a number\) cannot be compared"),
        ('holds = "town + 1 == id"', "cannot join 'town'"),
        ('holds = "end - start < 30"', "30 needs a unit"),
        ('holds = "tip > 0"; within = -1', "negative"),
        ('holds = "tip > 0"; action = "cap"', "can keep, flag, blank or drop"),
        ('holds = "tip > 0"; column = "fare"', "is none"),
        ('holds = "tip > 0"; unique = ["id"]', "no meaning beside `holds`"),
        ('hold = "tip > 0"', "did you mean 'holds'"),
        ("holds = tip > 0", "not valid TOML"),
        ('unique = ["di"]', "no column 'di'"),
        ("unique = [1]", "names of columns"),
        ('present = "tip"', "needs the values"),
        ('action = "drop"', "needs a claim"),
    ],
    ids=lambda text: text[:30],
)
@pytest.mark.parametrize("use", [lambda plan: plan.apply(TRIPS), lambda plan: amiss.audit(TRIPS, plan=plan)])
def test_a_mistake_names_the_rule_and_the_place(rule, message, use):
    with pytest.raises(AmissError, match=f"^rule 2.*{message}"):
        use(rules('holds = "tip >= 0"', rule))


def test_only_an_action_that_settles_the_rows_makes_a_note():
    levels = {
        action: of_plan(amiss.audit(TRIPS, plan=rules(f'holds = "end >= start"; reason = "mine"; {action}')))[0].level
        for action in ("", 'action = "flag"', 'action = "keep"', 'action = "blank"')
    }
    assert list(levels.values()) == ["warning", "warning", "note", "note"]


def test_a_rule_that_is_only_asked_about_warns_once_it_is_answered():
    asked = f'holds = "end >= start"; question = "Can it?"; action = "keep"; reason = "{PROPOSED["keep"]}"'
    found = [of_plan(amiss.audit(TRIPS, plan=rules(f"{asked}; answer = {said!r}")))[0] for said in ("", "yes", "no")]
    assert [(one.level, one.question) for one in found] == [("note", "Can it?"), ("note", None), ("warning", None)]


def test_a_cleaner_follows_a_rule():
    cleaner = amiss.Cleaner(plan=rules('holds = "total == fare + tip"; within = 0.01; action = "flag"'))
    cleaned = cleaner.set_output(transform="polars").fit_transform(TRIPS.select("fare", "tip", "total"))
    assert cleaned["total_flag"].to_list() == [0, 0, 1, 0, 0, 0]


def test_a_learned_rule_lets_a_table_lack_its_columns():
    plan = Plan(rules=(Entry.of_rule(Rule("gone", Formula.of("gone >= tip"))),))
    assert plan.apply(TRIPS).equals(TRIPS)
    assert not of_plan(amiss.audit(TRIPS, plan=plan))


def test_planning_again_adds_a_rule_once_and_not_after_it_is_deleted():
    base = amiss.audit(TRIPS).plan().baseline
    proposal = Plan(rules=(Entry.of_rule(Rule("id", Key(("id",)))),), baseline=base)
    renewed = Plan.from_toml("version = 1\n[valid]\n").renewed(proposal)
    assert renewed.to_toml().startswith("version = 2\n\n[[rule]]")
    assert renewed.renewed(proposal).rules == proposal.rules
    assert Plan(baseline=base).renewed(proposal).rules == ()

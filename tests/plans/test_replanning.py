from dataclasses import replace

import pytest

from amiss import AmissError, Plan
from amiss.cells import Cells
from amiss.plans import Entry
from amiss.plans.baseline import Baseline
from amiss.plans.entries import PROPOSED
from amiss.table import Reading

EDITED = '''\
# Reviewed in March.
version = 1

[[entry]]  # asked the lab
column = "glucose"
values = [0]
where = { ward = "north" }   # only their meter does this
action = "blank"
reason = """a note
[valid]
that quotes a heading"""

[[entry]]
column = "bill"
above = 5000
action = "cap"

# From the protocol.
[valid]
age = { min = 18 }  # adults

[reading.formats]
ward = "text"  # looks numeric

[baseline]
rows = 10

[baseline.columns]
glucose = { type = "number", limits = [1, 2] }  # mg/dl
age = { type = "number", placeholders = [[999, 0.1]] }
bill = { type = "number", limits = [0, 7], pinned = true }
gone = { type = "text" }  # ask Finance
'''


def proposal(column, action, **tests):
    return Entry(column=column, cells=(Cells(column, **tests),), action=action, reason=PROPOSED[action])


NEW = Plan(
    entries=(
        proposal("glucose", "blank", values=(0, -1)),
        proposal("age", "blank", values=(999,)),
        proposal("bill", "keep", above=4000),
    ),
    reading=Reading(formats={"ward": "integer", "age": "integer"}),
    rows=50,
    baseline={name: Baseline(type="number", limits=(0, 500)) for name in ("glucose", "age", "bill", "added")},
)


def test_a_value_gets_no_second_entry_as_a_range(plan_of):
    old = plan_of('column = "kg"; values = [647]; where = { cm = [166] }; action = "keep"')
    lone, several = (Plan(entries=(proposal("kg", "keep", between=(647, high)),)) for high in (647, 700))
    assert (len(old.renewed(lone).entries), len(old.renewed(several).entries)) == (1, 2)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_planning_again_keeps_decisions_and_comments(tmp_path, newline):
    path = tmp_path / "plan.toml"
    path.write_text(EDITED, newline=newline)
    NEW.save(path)
    text, plan, old = path.read_text(), Plan.load(path), Plan.from_toml(EDITED)

    assert text.startswith(EDITED[: EDITED.index("# From the protocol")])
    assert "# From the protocol.\n[valid]\nage = { min = 18 }  # adults" in text
    assert all(remark in text for remark in ("# looks numeric", "# mg/dl", "ask Finance"))
    # The narrowed 0 is not widened again, and the deleted 999 does not come back.
    assert plan.entries == (*old.entries, proposal("glucose", "blank", values=(-1,)))
    assert plan.reading.formats == {"ward": "text", "age": "integer"}
    limits = {name: column.limits for name, column in plan.baseline.items()}
    assert (plan.rows, limits) == (
        50,
        {"glucose": (0, 500), "age": (0, 500), "bill": (0, 7), "gone": (), "added": (0, 500)},
    )

    once = path.read_bytes()
    NEW.save(path)
    assert path.read_bytes() == once
    assert once.count(newline.encode()) == once.count(b"\n")


@pytest.mark.parametrize(
    "text",
    [
        "version = 1",
        "version = 1 # no line end\n[valid]",
        'version = 1\nentry = [{ column = "x", values = [1], action = "keep" }]\n',
        'version = 1\n[valid]\n[[entry]]\ncolumn = "x"\nvalues = [1]\naction = "keep"',
        'version = 1\nreading = { decimal = "," }\nbaseline.rows = 3\n',
        'version = 1\n[baseline.columns.age]  # expanded\ntype = "text"  # why\nmissing = 0.5\n[valid]\n',
        'version = 1\n[baseline.columns.old]  # expanded\ntype = "text"  # why\n',
    ],
)
def test_any_layout_of_the_file_can_be_renewed(text):
    old = Plan.from_toml(text)
    plan = old.renewed(NEW)
    assert (plan.entries, plan.baseline, plan.rows) == (old.entries + NEW.entries, old.baseline | NEW.baseline, 50)
    assert all(line.partition("# ")[2] in plan.to_toml() for line in text.splitlines())


def test_saving_never_loses_another_file(tmp_path):
    path = tmp_path / "plan.toml"
    path.write_text("a,b\n1,2\n")
    with pytest.raises(AmissError, match="not valid TOML"):
        NEW.save(path)
    path.write_text(EDITED)
    changed = replace(Plan.load(path), entries=())
    with pytest.raises(AmissError, match="force=True"):
        changed.save(path)
    assert path.read_text() == EDITED
    changed.save(path, force=True)
    assert Plan.load(path) == changed


def test_a_loaded_or_renewed_plan_saves_with_its_comments(tmp_path):
    (tmp_path / "plan.toml").write_text(EDITED)
    plan = Plan.load(tmp_path / "plan.toml")
    plan.save(tmp_path / "copy.toml")
    assert (tmp_path / "copy.toml").read_text() == EDITED
    plan.renewed(NEW).save(tmp_path / "plan.toml")
    assert Plan.load(tmp_path / "plan.toml").rows == 50


def test_an_option_overrules_the_formats_that_it_contradicts():
    plan = Plan(reading=Reading(day_first=False, formats={"day": "date %m/%d/%Y", "n": "integer"}))
    assert plan.reading_with(Reading()) == plan.reading
    assert plan.reading_with(Reading(day_first=True)) == Reading(day_first=True, formats={"n": "integer"})


@pytest.mark.parametrize(("between", "added"), [((5000, 9000), True), ((5, 20), False), ((20_000, 30_000), False)])
def test_a_new_run_of_slips_is_added_unless_an_entry_speaks_of_it(plan_of, between, added):
    old = plan_of('column = "kg"; between = [1, 9]; action = "blank"', 'column = "kg"; above = 10000; action = "cap"')
    slip = proposal("kg", "keep", between=between)
    assert old.renewed(Plan(entries=(slip,))).entries == old.entries + (slip,) * added

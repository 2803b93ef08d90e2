"""Files that the first release wrote, or was given, with what it made of them."""

import shutil
import tomllib
from pathlib import Path

import pytest

from amiss import AmissError, Plan

STORED = Path(__file__).with_name("version1")


def test_an_edited_plan_cleans_as_it_did(run, tmp_path):
    for name in ("batch.csv", "edited.toml"):
        shutil.copy(STORED / name, tmp_path)
    assert not run("clean batch.csv --plan edited.toml -o cleaned.csv")[0]
    for name in ("cleaned.csv", "cleaned.changes.csv"):
        assert (tmp_path / name).read_text() == (STORED / name).read_text()


def test_a_proposed_plan_opens_whole():
    text = (STORED / "proposed.toml").read_text()
    plan, stored = Plan.from_toml(text), tomllib.loads(text)
    assert plan.to_toml() == text
    assert all(entry.proposed for entry in plan.entries)
    rebuilt = Plan(entries=plan.entries, reading=plan.reading, rows=plan.rows, baseline=plan.baseline)
    assert tomllib.loads(rebuilt.to_toml()) == stored | {"version": 2}


def test_a_later_version_is_refused():
    with pytest.raises(AmissError, match="up to version 2, not 3"):
        Plan.from_toml("version = 3")

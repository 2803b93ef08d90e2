"""The plan itself: its records, and the ways to load, save and use it."""

from __future__ import annotations

import os
from dataclasses import field
from pathlib import Path
from typing import Any

from amiss.errors import AmissError, inside
from amiss.files.write.output import PathLike, guard, write_text
from amiss.immutable import immutable
from amiss.plans.contents import Contents
from amiss.plans.write import HEAD, reading_settings, spell_entry, spell_tail
from amiss.table import Reading
from amiss.wording import counted, listed

# A plan for 20,000 columns takes a few megabytes, so a file past this is some other file.
_LARGEST = 256 * 2**20


@immutable(kw_only=True)
class Plan(Contents):
    """What to do about a table's suspect values, and what later batches should look like.

    Get one from `Report.plan()` or `Plan.load`. Printing it shows its file.

    Attributes
    ----------
    entries
        The decisions. All of them match against the input as it was.
    rules
        What must hold across columns, each with what to do about the rows that break it.
    valid
        The ranges and lists that columns are declared to keep to.
    quantities
        What some columns measure: a description from the catalogue, "unknown", or a quantity of the user's own.
    reading, layout
        How the file was read: the settings that bind later batches, and those that are only recorded.
    rows, baseline
        The size of the table that the plan was made from, and each of its columns in brief.
    by, time
        The groups and the order that its audit was given, which `check` uses too.

    Examples
    --------
    >>> import polars as pl
    >>> plan = Plan.from_toml('''
    ... version = 1
    ... [[entry]]
    ... column = "age"
    ... values = [999]
    ... action = "blank"
    ... reason = "not asked"
    ... ''')
    >>> people = pl.DataFrame({"age": [34, 999, 51]})
    >>> plan.apply(people)["age"].to_list()
    [34, None, 51]
    >>> plan.changes(people).rows()
    [(1, 'age', '999', None, 'not asked')]
    """

    # The plan's own text, with its comments, and then the texts that it grew from.
    _texts: tuple[str, ...] = field(default=(), init=False, compare=False)

    @classmethod
    def from_toml(cls, text: str) -> Plan:
        """Read a plan from its text. A mistake raises an `AmissError` that names the entry."""
        from amiss.plans.read.document import parse

        plan = cls(**parse(text))
        object.__setattr__(plan, "_texts", (text,))
        return plan

    @classmethod
    def load(cls, path: PathLike) -> Plan:
        """Read a plan from a file."""
        try:
            with Path(path).open("rb") as file:
                content = file.read(_LARGEST + 1)
            with inside(str(path)):
                if len(content) > _LARGEST:
                    raise AmissError(f"it is over {_LARGEST >> 20} MB, which no plan is")
                return cls.from_toml(content.decode("utf-8-sig"))
        except OSError as error:
            raise AmissError(f"cannot read the plan {path}: {str(error.strerror).lower()}") from None
        except UnicodeDecodeError:
            raise AmissError(f"{path}: a plan is TOML text saved as UTF-8, and this is not") from None

    @classmethod
    def of(cls, plan: Plan | PathLike) -> Plan:
        """The plan itself, or the one in this file."""
        if isinstance(plan, str | os.PathLike):
            return cls.load(plan)
        if not isinstance(plan, Plan):
            raise AmissError(f"expected a Plan or the path of one, not {type(plan).__name__}; report.plan() makes one")
        return plan

    def to_toml(self) -> str:
        """The text of the plan's file."""
        if self._texts:
            return self._texts[0]
        return HEAD + "".join(map(spell_entry, self.entries + self.rules)) + spell_tail(self)

    def __str__(self) -> str:
        return self.to_toml()

    def __repr__(self) -> str:
        actions = [f"{entry.action} {entry.column!r}" for entry in self.decisions if not entry.rule]
        rules = f"; {counted(len(self.rules), 'rule')}" if self.rules else ""
        baseline = f"a baseline of {counted(len(self.baseline), 'column')}"
        return f"<Plan: {listed(actions, most=6) or 'no entries'}{rules}; {baseline}>"

    def renewed(self, proposal: Plan) -> Plan:
        """This plan with its decisions and comments, the proposal's entries for what is new, and its baseline."""
        from amiss.plans.merge import merge

        plan = Plan.from_toml(merge(self.to_toml(), self, proposal))
        object.__setattr__(plan, "_texts", (*plan._texts, *self._texts))
        return plan

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write the plan. Saving a proposal over an earlier plan keeps that plan's decisions and comments.

        Anything else that would be lost at `path` is replaced only with `force`.
        """
        plan = self
        guard(path)
        if not force and Path(path).is_file() and Path(path).stat().st_size:
            earlier = Plan.load(path)
            own = self._texts or self.valid or self.quantities
            if not own and all(entry.proposed for entry in self.decisions):
                plan = earlier.renewed(self)
            elif earlier.to_toml() not in (self.to_toml(), *self._texts):
                raise AmissError(
                    f"{path} holds another plan, whose decisions would be lost; pass force=True to replace it"
                )
        write_text(plan.to_toml(), path)

    def reading_with(self, given: Reading) -> Reading:
        """The plan's way of reading, with any settings that are `given` in place of its own."""
        own, asked = reading_settings(self.reading), reading_settings(given)
        # A format spells out the decimal mark or the order of a date, and would overrule the setting.
        stale = {"decimal": ("number", "integer"), "day_first": ("date",)}
        loose = tuple(kind for key in stale if asked.get(key) not in (None, own.get(key)) for kind in stale[key])
        formats = {name: form for name, form in self.named_reading.formats.items() if not form.startswith(loose)}
        return Reading(**own | asked, formats=formats | dict(given.formats))

    def apply(self, data: Any, *, table: str | None = None) -> Any:
        """Carry out the entries, and return the kind of frame that was passed in. A path gives a Polars frame.

        The input is never altered, and lazy input stays lazy: the `table` of a database URL gives an Ibis table.
        A column with a `flag` entry gains a true-or-false neighbour at the end of the table, named `COLUMN_flag`.
        """
        from amiss.plans.apply import apply

        return apply(self, data, table)

    def changes(self, data: Any, *, key: str | None = None, table: str | None = None) -> Any:
        """List what `apply` changes, with the columns `row`, `column`, `old`, `new` and `reason`.

        `row` is the 0-based position, or the value of `key`. A dropped row has one line, in which `column`
        is missing and `old` holds all its cells as a JSON object.
        """
        from amiss.plans.apply import changes

        return changes(self, data, key, table)

"""The decisions that a plan holds."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import field, replace
from itertools import count
from typing import Literal, TypeAlias

from amiss.cells import Cells, Condition
from amiss.immutable import immutable
from amiss.row_rules import Rule
from amiss.tally import Value

Action: TypeAlias = Literal["keep", "flag", "blank", "cap", "replace", "rescale", "drop"]
Answer: TypeAlias = Literal["yes", "no"]

# The reasons that amiss itself gives. An entry that still has its own has not been reviewed.
PROPOSED: dict[Action, str] = {
    "keep": "proposed: nothing proves it wrong",
    "flag": "proposed: suspect, but it could be real",
    "blank": "a placeholder that no honest row could hold",
}
LEARNED = "proposed: learned from the table"
_PROPOSALS: dict[str, Action] = {reason: action for action, reason in PROPOSED.items()} | {
    LEARNED: "keep",
    "proposed: a placeholder that honest rows may share": "flag",  # in stored plans of version 1
}


@immutable(kw_only=True)
class Entry:
    """What to do with some cells of one column, and why.

    Attributes
    ----------
    cells
        The cases, all in `column`. A cell that is in any of them is concerned.
    to
        The new value for `replace`. For `cap` it stands in for the bound that a cell has passed.
    factor, offset
        For `rescale`, which gives `value * factor + offset`.
    kind
        The kind of finding that led to the entry, if one did.
    evidence
        The comment in a proposed entry.
    declared
        It comes from a `Valid`.
    question, answer
        What the audit asked, and what the table's owner said. Yes means that the values are real.
    rule
        The rule that its cells break, if it is written as one.
    silent
        It is a rule that names no action, so it is only reported.
    """

    column: str
    cells: tuple[Cells, ...]
    action: Action
    reason: str = ""
    to: Value | None = None
    factor: float = 1.0
    offset: float = 0.0
    kind: str | None = None
    evidence: tuple[str, ...] = field(default=(), compare=False, repr=False)
    declared: bool = field(default=False, repr=False)
    question: str | None = field(default=None, repr=False)
    answer: Answer | None = field(default=None, repr=False)
    rule: Rule | None = field(default=None, repr=False)
    silent: bool = field(default=False, repr=False)

    @classmethod
    def of_rule(cls, rule: Rule, *evidence: str) -> Entry:
        """The proposal to test a rule, and to leave the rows that break it as they are."""
        return cls(column=rule.column, cells=rule.cells, action="keep", reason=LEARNED, rule=rule, evidence=evidence)

    @property
    def columns(self) -> tuple[str, ...]:
        """The entry's column, and those that its conditions read."""
        return tuple(dict.fromkeys([self.column, *(name for case in self.cells for name in case.columns)]))

    @property
    def proposed(self) -> bool:
        """Whether the action and the reason are still those that amiss wrote."""
        return self.answer is None and _PROPOSALS.get(self.reason) == self.action

    @property
    def answered(self) -> Entry:
        """The entry with the action that its answer calls for, unless someone has chosen another themselves."""
        proposal = _PROPOSALS.get(self.reason)
        if self.answer is None or self.action not in ((proposal,) if proposal else ("keep", "flag")):
            return self
        action: Action = "keep" if self.answer == "yes" else "blank" if self.kind == "placeholder" else "flag"
        said = f"answered {self.answer}" + (f": {self.question}" if self.question else "")
        return replace(self, action=action, reason=said if proposal or not self.reason else self.reason)

    @property
    def decided(self) -> bool:
        """Whether the matter is settled: someone has reviewed the entry, or it removes the values."""
        return not self.silent and (self.action == "blank" or not self.proposed)

    @property
    def protects(self) -> bool:
        """Whether someone chose to keep these cells, which no other entry may then change."""
        return self.answered.action == "keep" and self.decided and not self.rule

    @property
    def bounded(self) -> bool:
        """Whether every cell concerned lies past a `below` or an `above`, at which it could be capped."""
        return all(
            (case.below is not None or case.above is not None) and not (case.values or case.between or case.day)
            for case in self.cells
        )

    @property
    def why(self) -> str:
        """The reason for the change log. One left over from another action would mislead."""
        own = self.proposed or self.reason not in ("", *_PROPOSALS)
        return self.reason if own else f"{self.action}: {self.kind or 'as the plan says'}"

    @property
    def logged(self) -> tuple[str | None, str]:
        """The column and the reason under which the log lists its changes. A dropped row has no column."""
        dropping = self.action == "drop"
        return (None, f"row dropped for its {self.column}: {self.why}") if dropping else (self.column, self.why)


def acted_on(entries: Iterable[Entry]) -> list[Cells]:
    """The cells that these entries flag or change."""
    return [case for entry in entries if entry.action != "keep" for case in entry.cells]


@immutable(kw_only=True)
class Valid:
    """What a column may hold: a range that includes its ends, a list, or a range and some further values."""

    column: str
    min: Value | None = None
    max: Value | None = None
    values: tuple[Value, ...] = ()
    action: Action | None = None
    reason: str = ""

    @property
    def outside(self) -> Cells:
        """The cells that break the declaration. Blanks break none."""
        unlisted = (Condition(self.column, (*self.values, None), negate=True),) if self.values else ()
        return Cells(self.column, below=self.min, above=self.max, where=unlisted)

    @property
    def entry(self) -> Entry | None:
        """The decision about those cells, if the declaration makes one."""
        if self.action is None:
            return None
        cells, reason = (self.outside,), self.reason or "outside what the plan declares valid"
        return Entry(column=self.column, cells=cells, action=self.action, reason=reason, declared=True)


@immutable(kw_only=True)
class OwnQuantity:
    """What a user says that a column measures: its plausible range, and whether it can be 0."""

    name: str
    min: float | None = None
    max: float | None = None
    zero: bool | None = None


def entry_name(number: int, column: object) -> str:
    return f"entry {number}" + (f" (column {column!r})" if isinstance(column, str) else "")


def names_of(decisions: Iterable[Entry]) -> list[str]:
    """What messages call each of a plan's decisions, which is how one finds it in the file."""
    entries, rules = count(1), count(1)

    def name(entry: Entry) -> str:
        if entry.rule:
            return f"rule {next(rules)} ({entry.rule.text})"
        return f"[valid] {entry.column!r}" if entry.declared else entry_name(next(entries), entry.column)

    return list(map(name, decisions))

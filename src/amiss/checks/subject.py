"""One column as the checks work through it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from amiss.cells import Cells, Condition
from amiss.checks.roles import role_of
from amiss.findings import LISTED, Cause, Finding, Level, Role
from amiss.tally import Ints, Tally, Value
from amiss.wording import counted, listed, spell


@dataclass(eq=False)
class Subject:
    """A column, peeled in stages so that one cause neither hides nor repeats another.

    `body` is the tally without placeholders. `rest` also lacks every other value that has been explained.
    """

    name: str
    tally: Tally
    body: Tally
    rest: Tally
    role: Role
    findings: list[Finding] = field(default_factory=list)

    @classmethod
    def of(cls, name: str, tally: Tally) -> Subject:
        finite = tally
        if tally.type == "number" and len(tally) and not np.isfinite(tally.x[[0, -1]]).all():
            finite = tally.take(np.isfinite(tally.x))
        return cls(name, tally, finite, finite, role_of(name, finite))

    @property
    def is_quantity(self) -> bool:
        """Whether distances between values mean something."""
        return self.role in ("measure", "count")

    @property
    def placeholders(self) -> list[Finding]:
        return [found for found in self.findings if found.kind == "placeholder"]

    def value(self, index: int) -> Value:
        """An entry of `rest`, as the user knows it."""
        return self.rest.decode(self.rest.values[index])

    def report(
        self,
        kind: str,
        level: Level,
        cause: Cause,
        values: Sequence[Value],
        *,
        count: int,
        where: tuple[Condition, ...] = (),
        **details: Any,
    ) -> None:
        """Record a finding whose cells, unless given, are those that hold `values`."""
        details.setdefault("cells", (Cells(self.name, tuple(values), where=where),) if values else ())
        shown = tuple(values[:LISTED])
        self.findings.append(
            Finding(kind=kind, level=level, cause=cause, column=self.name, values=shown, count=count, **details)
        )

    def set_aside(self, entries: Sequence[int] | Ints, *, placeholder: bool = False) -> None:
        """Take entries of `rest` out of later checks; placeholders also leave the body, which may change the role."""
        keep = np.ones(len(self.rest), dtype=bool)
        keep[np.asarray(entries, dtype=np.int64)] = False
        if placeholder:
            in_body = np.ones(len(self.body), dtype=bool)
            in_body[np.searchsorted(self.body.values, self.rest.values[~keep])] = False
            self.body = self.body.take(in_body)
            self.role = role_of(self.name, self.body)
        self.rest = self.rest.take(keep)

    def others_lie(self, others: Tally, noun: str = "value") -> str:
        """Say where the values that are not placeholders lie."""
        low, high = map(spell, others.ends)
        every = (
            "every ordinary"
            if any(found.values and not isinstance(found.values[0], str) for found in self.placeholders)
            else "every other"
        )
        return f"{every} {noun} " + (f"is {low}" if low == high else f"lies between {low} and {high}")

    def fills(self, count: int, values: int = 1) -> str:
        """The middle of most messages: "fills 374 of 768 rows"."""
        if count == 1:
            return "appears once"
        verb = (
            ("is in" if values == 1 else "are in") if count < 0.02 * self.tally.rows else "fill" + "s" * (values == 1)
        )
        return f"{verb} {count:,} of {counted(self.tally.rows, 'row')}"


def name_values(tally: Tally, values: Sequence[Value]) -> str:
    """Name a few values one by one, or many by their range."""
    if len(tally) > 3 or not tally.exact.all():
        low, high = map(spell, tally.ends)
        return f"{tally.n:,} values from {low} to {high}"
    return listed([spell(value) for value in values]) + (f" ({tally.n:,} rows)" if tally.n > len(tally) else "")

"""One column as a stage of the checks sees it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from amiss.cells import Cells, Condition
from amiss.checks.roles import is_bearing, role_of
from amiss.findings import LISTED, Cause, Column, Finding, Level, Role
from amiss.immutable import immutable
from amiss.knowledge.quantities import Measure, measure_of
from amiss.parts import entries_of
from amiss.tally import Tally, Value


@immutable(eq=False)
class Subject:
    """A column, peeled in stages so that one cause neither hides nor repeats another.

    `body` is the tally without placeholders, and `rest` also lacks every other value that has been explained.
    `measure` is what it is taken to measure. That follows the body, unless a plan has `settled` it.
    """

    name: str
    tally: Tally
    body: Tally
    rest: Tally
    role: Role
    measure: Measure | None = None
    label: str | None = None
    settled: bool = False

    @classmethod
    def of(cls, name: str, tally: Tally, label: str | None = None) -> Subject:
        finite = tally.take(np.isfinite(tally.x)) if tally.has_infinities else tally
        return cls(name, tally, tally, finite, "empty", label=label)._with_body(finite)

    def _with_body(self, body: Tally) -> Subject:
        role, measure = role_of(self.name, body), self.measure
        if not self.settled:
            countable = body.type == "number" and len(body) > 1 and role not in ("identifier", "date")
            measure = measure_of(self.name, body, label=self.label) if countable else None
        return replace(self, body=body, role=role, measure=measure)

    def read_as(self, measure: Measure | None) -> Subject:
        return replace(self, measure=measure, settled=True)

    def without(self, finding: Finding) -> Subject:
        """The column once a finding has explained some values. Placeholders also leave the body."""
        left = replace(self, rest=self.rest.take(~entries_of(self.rest, finding.cells)))
        everywhere = [case for case in finding.cells if not case.where]
        if finding.kind != "placeholder" or not (gone := entries_of(self.body, everywhere)).any():
            return left
        return left._with_body(self.body.take(~gone))

    @property
    def is_quantity(self) -> bool:
        """Whether distances between values mean something."""
        return self.role in ("measure", "count")

    @property
    def passes_north(self) -> bool:
        """Whether it is a bearing whose least and greatest values are neighbours, so that neither is far out."""
        is_other = self.measure is not None and 360 not in self.measure.natural_bounds  # such as degrees Celsius
        return not is_other and is_bearing(self.name, self.rest) and self.rest.x[0] + 360 - self.rest.x[-1] <= 30

    @property
    def column(self) -> Column:
        """The record for the report."""
        return Column(self.name, self.role, self.tally, self.body, self.measure.description if self.measure else None)

    def value(self, index: int) -> Value:
        """An entry of `rest`, as the user knows it."""
        return self.rest.decode(self.rest.values[index])

    def finding(
        self,
        kind: str,
        cause: Cause,
        values: Sequence[Value],
        *,
        level: Level = "note",
        where: tuple[Condition, ...] = (),
        **details: Any,
    ) -> Finding:
        """A finding whose cells, unless given, are those that hold `values`."""
        details.setdefault("cells", (Cells(self.name, tuple(values), where=where),) if values else ())
        return Finding(kind=kind, level=level, cause=cause, column=self.name, values=tuple(values[:LISTED]), **details)

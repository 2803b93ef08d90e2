"""All that a check may read. Nothing in it changes: each stage gets a new one."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import field
from functools import cached_property
from typing import Any, Literal, TypeVar

from amiss.checks.evidence.columns import Columns
from amiss.checks.evidence.rows import Rows
from amiss.checks.subject import Subject
from amiss.engines.source import Source, Summary
from amiss.findings import Finding
from amiss.immutable import immutable
from amiss.knowledge.quantities import Measure

T = TypeVar("T")


@immutable(kw_only=True, eq=False)
class Context:
    """A table as one stage sees it.

    Attributes
    ----------
    subjects
        Each column that can be audited, in the table's order, less the cells that earlier stages have hidden.
    rows
        The summary's sample as arrays, which every stage shares.
    findings
        What earlier stages found.
    by, target, time
        As the caller gave them. A `time` of None is to be found unaided, and False means that there is none.
    """

    source: Source
    summary: Summary
    subjects: Mapping[str, Subject]
    rows: Rows
    findings: tuple[Finding, ...] = ()
    by: tuple[str, ...] = ()
    target: str | None = None
    time: str | Literal[False] | None = None
    _derived: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, source: Source, summary: Summary, measures: Mapping[str, Measure | None] = {}, **given: Any) -> Context:
        """What the first stage sees. `measures` overrules what some columns would be taken to measure."""
        labels = {name: codebook.label for name, codebook in summary.codebooks.items()}
        subjects = {name: Subject.of(name, tally, labels.get(name)) for name, tally in summary.tallies.items()}
        subjects |= {name: subjects[name].read_as(measure) for name, measure in measures.items()}
        rows = Rows(summary.sample, summary.tallies)
        return cls(source=source, summary=summary, subjects=subjects, rows=rows, **given)

    @property
    def quantities(self) -> list[Subject]:
        """The columns in which distances between values mean something."""
        return [subject for subject in self.subjects.values() if subject.is_quantity]

    @cached_property
    def held(self) -> Columns:
        """The summary's held rows as arrays."""
        return self.rows if self.summary.held is self.summary.sample else Columns(self.summary.held)

    def derived(self, work: Callable[[Context], T]) -> T:
        """The result of a pure function of this context, worked out once however many checks ask."""
        if work not in self._derived:
            self._derived[work] = work(self)
        result: T = self._derived[work]
        return result

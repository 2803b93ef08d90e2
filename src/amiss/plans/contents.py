"""What a plan holds. `Plan` adds the methods, which call the modules that read this record."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field, replace
from typing import Any, Literal

from amiss.files.types.formats import BLANK
from amiss.immutable import immutable
from amiss.plans.baseline import Baseline
from amiss.plans.entries import Entry, OwnQuantity, Valid
from amiss.table import Reading


@immutable(kw_only=True)
class Contents:
    """The parts of a plan, which `Plan` describes."""

    entries: tuple[Entry, ...] = ()
    rules: tuple[Entry, ...] = ()
    valid: tuple[Valid, ...] = ()
    quantities: Mapping[str, str | OwnQuantity] = field(default_factory=dict, hash=False)
    reading: Reading = field(default_factory=Reading)
    layout: Mapping[str, Any] = field(default_factory=dict, compare=False)
    rows: int = 0
    by: tuple[str, ...] = ()
    time: str | Literal[False] | None = None
    baseline: Mapping[str, Baseline] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        # Findings give both sorts in one list, and a file keeps them apart.
        object.__setattr__(self, "rules", (*(entry for entry in self.entries if entry.rule), *self.rules))
        object.__setattr__(self, "entries", tuple(entry for entry in self.entries if not entry.rule))

    @property
    def named_reading(self) -> Reading:
        """`reading`, with a mention of each name that a CSV file or a sheet would otherwise give back tidied."""
        names = [*self.baseline, *(name for entry in self.decisions for name in entry.columns)]
        untidy = {name: BLANK for name in names if name != " ".join(name.lstrip("#").split())}
        return replace(self.reading, formats={**untidy, **self.reading.formats})

    @property
    def decisions(self) -> tuple[Entry, ...]:
        """The entries with their answers applied, the rules, then the actions that the valid ranges declare."""
        declared = filter(None, (valid.entry for valid in self.valid))
        return (*(entry.answered for entry in (*self.entries, *self.rules)), *declared)

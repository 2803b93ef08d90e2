"""What a plan holds. `Plan` adds the methods, which call the modules that read this record."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from amiss.plans.baseline import Baseline
from amiss.plans.entries import Entry, Valid
from amiss.table import Reading


@dataclass(frozen=True, kw_only=True)
class Contents:
    """The parts of a plan, which `Plan` describes."""

    entries: tuple[Entry, ...] = ()
    valid: tuple[Valid, ...] = ()
    reading: Reading = field(default_factory=Reading)
    layout: Mapping[str, Any] = field(default_factory=dict, compare=False)
    rows: int = 0
    baseline: Mapping[str, Baseline] = field(default_factory=dict, hash=False)

    @property
    def decisions(self) -> tuple[Entry, ...]:
        """The entries, then the actions that the valid ranges declare."""
        return self.entries + tuple(filter(None, (rule.entry for rule in self.valid)))

"""The plan itself."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from amiss.table import Reading
from amiss.treatment.baseline import Baseline
from amiss.treatment.entries import Entry, Valid
from amiss.treatment.spelling import HEAD, spell_entry, spell_tail


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What to do about a table's suspect values, and what later batches should look like."""

    entries: tuple[Entry, ...] = ()
    valid: tuple[Valid, ...] = ()
    reading: Reading = field(default_factory=Reading)
    rows: int = 0
    baseline: Mapping[str, Baseline] = field(default_factory=dict, repr=False)

    @property
    def decisions(self) -> tuple[Entry, ...]:
        """The entries, then the actions that the valid ranges declare."""
        return self.entries + tuple(filter(None, (rule.entry for rule in self.valid)))

    def to_toml(self) -> str:
        """The text of the plan's file."""
        tail = spell_tail(self.valid, self.reading, self.rows, self.baseline)
        return HEAD + "".join(map(spell_entry, self.entries)) + tail

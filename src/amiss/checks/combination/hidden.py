"""Keep the cells that earlier stages have explained, such as placeholders, from breaking rules as well."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from amiss.cells import Cells, Condition
from amiss.engines import matches
from amiss.files import nameless
from amiss.findings import Finding
from amiss.row_rules import Rule


class Hidden:
    """The cells of some findings, by column."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.cells = defaultdict[str, list[Cells]](list)
        for case in (case for finding in findings for case in finding.cells):
            self.cells[case.column].append(case)

    def masked(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The frame with these cells blank."""
        blanked = {
            name: nameless(frame[name]).clone().scatter(np.flatnonzero(matches(frame, cells)), None).alias(name)
            for name, cells in self.cells.items()
        }
        return pl.DataFrame([blanked.get(column.name, column) for column in frame]) if blanked else frame

    def sparing(self, rule: Rule, held: pl.DataFrame) -> Rule | None:
        """The rule with the conditions that pass over these cells, or None if conditions cannot do that."""
        for cells in (self.cells[name] for name in rule.columns if name in self.cells):
            if (hidden := matches(held, cells))[matches(held, rule.cells)].any():
                name, values = cells[0].column, tuple(dict.fromkeys(value for case in cells for value in case.values))
                spared = [Condition(name, values, negate=True)] if values else []
                rule = replace(rule, where=(*rule.where, *spared))
                if hidden[matches(held, rule.cells)].any():
                    return None
        return rule

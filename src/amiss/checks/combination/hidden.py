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
from amiss.tally import Mask


class Hidden:
    """The cells of some findings, in the `held` rows."""

    def __init__(self, findings: Iterable[Finding], held: pl.DataFrame) -> None:
        self._held, self._cells = held, defaultdict[str, list[Cells]](list)
        for case in (case for finding in findings for case in finding.cells):
            self._cells[case.column].append(case)
        self.rows: dict[str, Mask] = {name: matches(held, cells) for name, cells in self._cells.items()}

    def masked(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The held rows, or a sample of them, with these cells blank."""
        blanked = {}
        for name, cells in self._cells.items():
            rows = self.rows[name] if frame is self._held else matches(frame, cells)
            blanked[name] = nameless(frame[name]).clone().scatter(np.flatnonzero(rows), None).alias(name)
        return pl.DataFrame([blanked.get(column.name, column) for column in frame]) if blanked else frame

    def sparing(self, rule: Rule) -> Rule | None:
        """The rule with the conditions that pass over these cells, or None if conditions cannot do that."""
        for name in filter(self.rows.__contains__, rule.columns):
            if self.rows[name][matches(self._held, rule.cells)].any():
                values = tuple(dict.fromkeys(value for case in self._cells[name] for value in case.values))
                rule = replace(rule, where=(*rule.where, Condition(name, values, negate=True)))
                if self.rows[name][matches(self._held, rule.cells)].any():
                    return None
        return rule

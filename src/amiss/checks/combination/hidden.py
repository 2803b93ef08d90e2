"""Keep the cells that earlier stages have explained, such as placeholders, from breaking rules as well."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from amiss.cells import Cells, Condition
from amiss.engines.lookup import matches, matches_each
from amiss.findings import Finding
from amiss.row_rules import Rule
from amiss.tally import Mask


class Hidden:
    """The cells of some findings, in the `held` rows."""

    def __init__(self, findings: Iterable[Finding], held: pl.DataFrame) -> None:
        self._held, self._cells = held, defaultdict[str, list[Cells]](list)
        for case in (case for finding in findings for case in finding.cells):
            self._cells[case.column].append(case)
        self.rows = self.rows_in(held)

    def rows_in(self, frame: pl.DataFrame) -> dict[str, Mask]:
        """For each column that has such cells, the rows of the held frame, or of a sample of it, that hold them."""
        return dict(zip(self._cells, matches_each(frame, list(self._cells.values())), strict=True))

    def sparing(self, rule: Rule) -> Rule | None:
        """The rule with the conditions that pass over these cells, or None if conditions cannot do that."""
        for name in filter(self.rows.__contains__, rule.columns):
            if self.rows[name][matches(self._held, rule.cells)].any():
                values = tuple(dict.fromkeys(value for case in self._cells[name] for value in case.values))
                rule = replace(rule, where=(*rule.where, Condition(name, values, negate=True)))
                if self.rows[name][matches(self._held, rule.cells)].any():
                    return None
        return rule

"""What an audit returns: the findings, and the ways to read and act on them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import polars as pl

from amiss.engines import flag_cells
from amiss.files import is_url
from amiss.findings import Outcome
from amiss.immutable import immutable
from amiss.views import json_report, terminal
from amiss.wording import spell

if TYPE_CHECKING:
    from amiss.plans import Plan

_FRAME: dict[str, Any] = {
    "kind": pl.String,
    "level": pl.String,
    "cause": pl.String,
    "column": pl.String,
    "values": pl.List(pl.String),
    "count": pl.Int64,
    "related": pl.List(pl.String),
    "group": pl.String,
    "message": pl.String,
    "advice": pl.String,
    "confidence": pl.Float64,
    "question": pl.String,
}


@immutable(kw_only=True, eq=False)
class Report(Outcome):
    """The findings of one audit, most important first.

    Attributes
    ----------
    findings
        A tuple of `Finding`; `warnings` holds those that deserve someone's time, and `questions` those that
        only the table's owner can settle.
    columns
        Each column's name, role and counts.
    notes
        What was guessed, sampled or skipped.
    """

    table: str | None = None
    decided: Plan | None = None

    def __repr__(self) -> str:
        return terminal.render(self)

    def _repr_html_(self) -> str:
        return self._page(notebook=True)

    def to_json(self) -> str:
        """Strict JSON; the same input gives the same bytes."""
        return json_report.render(self)

    def to_html(self) -> str:
        """One offline page, in which a reader can also decide and download a plan."""
        return self._page(notebook=False)

    def to_frame(self) -> pl.DataFrame:
        """One row for each finding."""
        records = [
            {name: getattr(finding, name) for name in _FRAME}
            | {
                "values": list(map(_text, finding.values)),
                "related": list(finding.related),
                "group": None if finding.group is None else _text(finding.group),
            }
            for finding in self.findings
        ]
        return pl.DataFrame(records, schema=_FRAME)

    def flags(self, data: Any) -> Any:
        """One row for each flagged cell of `data`: row, column, value, kind and level.

        The result is the same kind of frame as `data`, and a Polars frame for a path or an array.
        """
        table = self.table if is_url(data) else None
        return flag_cells(data, self.findings, reading=self.reading, key=self.key, table=table)

    def plan(self) -> Plan:
        """Propose a decision for each finding, keeping those of the plan that the audit was given."""
        from amiss.plans import propose

        return propose(self) if self.decided is None else self.decided.renewed(propose(self))

    def _page(self, *, notebook: bool) -> str:
        from amiss.views import page

        return page.render(self, self.plan(), notebook=notebook)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else spell(value)

"""Judge values within the groups of another column."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import polars as pl

from amiss.checks.advice import TOLERATE
from amiss.checks.subject import Subject
from amiss.checks.tails import SIDES, gaps
from amiss.engines import matches
from amiss.findings import LISTED, Cells, Condition, Finding
from amiss.tally import Floats, Ints, Tally, Value
from amiss.wording import counted, figure, listed, spell

SMALLEST_GROUP = 8
_OWN_FINDINGS = 5  # groups past this many share one finding
_PRIOR_ROWS = 12  # a group's spread is shrunk towards the usual one as if that had this many rows behind it
_ORDINARY = 4


class Groups:
    """The groups of `by` among the rows held. Each row's distance from its own group is put on one scale."""

    def __init__(self, held: pl.DataFrame, by: str) -> None:
        self.held, self.by = held, by
        self.codes: Ints = held[by].rank("dense").fill_null(0).cast(pl.Int64).to_numpy()
        sizes = np.bincount(self.codes)[1:]
        self.small = int((sizes < SMALLEST_GROUP).sum())

    def judge(self, subject: Subject) -> None:
        """Add what is extreme only within a group, and soften what is extreme only outside one."""
        if not subject.is_quantity or subject.name == self.by or len(subject.rest) < 4:
            return
        values = self.held[subject.name].cast(pl.Float64).to_numpy()
        explained = np.setdiff1d(subject.tally.x, subject.rest.x)
        values = np.where(np.isin(values, explained), np.nan, values)
        scores, centres = self._scores(values, subject.rest)
        if np.isnan(scores).all():
            return
        found = np.zeros(len(values), dtype=bool)
        tally = Tally.of(np.round(scores, 3))
        for side in SIDES:
            if gap := next((gap for gap in gaps(tally, side) if gap.alarming), None):
                found |= side * np.round(scores, 3) >= (side * tally.x[gap.outside]).min()
        kept = []
        for finding in subject.findings:
            if finding.kind in ("extreme", "unit-slip", "mixture") and finding.cause != "signal":
                rows = matches(self.held, finding.cells)
                if finding.level == "warning" and rows.any() and (np.abs(scores[rows]) < _ORDINARY).all():
                    finding = self._ordinary(finding, rows)
                elif finding.level == "warning":
                    found &= ~rows
                elif rows.any() and found[rows].all():
                    continue
            kept.append(finding)
        subject.findings[:] = kept
        self._report(subject, np.flatnonzero(found), scores, centres)

    def _scores(self, values: Floats, tally: Tally) -> tuple[Floats, Floats]:
        """Each value's distance from its group's median in that group's spreads, and that median; NaN in small groups."""
        centres, deviations, sizes = self._centre(values)
        logged = tally.x[0] > 0 and _skewed(values - centres, deviations)
        if logged:
            centres, deviations, sizes = self._centre(values := np.log(values))
        usable = (sizes >= SMALLEST_GROUP) & (self.codes > 0)
        spreads = deviations[usable & (deviations > 0)]
        if not len(spreads):
            return np.full(len(values), np.nan), centres
        usual = np.log(np.median(spreads[:: max(len(spreads) // 50_000, 1)]))
        own = np.log(np.where(deviations > 0, deviations, np.exp(usual)))
        # Only a narrow spread is shrunk: a group that is wide must be allowed to be.
        spread = np.exp(np.maximum((sizes * own + _PRIOR_ROWS * usual) / (sizes + _PRIOR_ROWS), own)) * 1.4826
        return np.where(usable, (values - centres) / spread, np.nan), np.exp(centres) if logged else centres

    def _centre(self, values: Floats) -> tuple[Floats, Floats, Floats]:
        frame = pl.DataFrame({"group": self.codes, "value": values}, nan_to_null=True)
        value = pl.col("value")
        summary = frame.group_by("group").agg(
            centre=value.median(), deviation=(value - value.median()).abs().median(), size=value.count().cast(pl.Float64)
        )
        table = np.full((3, int(self.codes.max()) + 1), np.nan)
        table[:, summary["group"].to_numpy()] = summary.drop("group").to_numpy().T
        return table[0][self.codes], table[1][self.codes], table[2][self.codes]

    def _ordinary(self, finding: Finding, rows: np.ndarray) -> Finding:
        names = self.held[self.by].filter(rows).unique().sort().to_list()
        where = listed([spell(name) for name in names], most=3).replace(" and ", " or ")
        return replace(
            finding, level="note", cause="genuine", related=(self.by,), repair=None,
            kind="extreme" if finding.kind == "unit-slip" else finding.kind,
            group=names[0] if len(names) == 1 else None,
            message=f"{listed([spell(value) for value in finding.values], most=3)}: far from the whole column, "
            f"but ordinary where {self.by} is {where}",
            advice="keep; it is usual for its group",
        )  # fmt: skip

    def _report(self, subject: Subject, rows: Ints, scores: Floats, centres: Floats) -> None:
        rows = rows[np.argsort(-np.abs(scores[rows]), kind="stable")]
        by_group: dict[Value, list[tuple[Value, int]]] = {}
        for name, value, row in zip(self.held[self.by].gather(rows), self.held[subject.name].gather(rows), rows, strict=True):
            by_group.setdefault(name, []).append((value, row))
        names = list(by_group)
        for batch in [[name] for name in names] if len(names) <= _OWN_FINDINGS else [names]:
            cells = tuple(
                Cells(subject.name, tuple(dict.fromkeys(value for value, _ in by_group[name])),
                      where=(Condition(self.by, (name,)),))
                for name in batch
            )  # fmt: skip
            values = list(dict.fromkeys(value for case in cells for value in case.values))[:LISTED]
            count, row = sum(len(by_group[name]) for name in batch), by_group[batch[0]][0][1]
            first = listed([spell(value) for value in cells[0].values], most=3)
            message = f"{first} {'is' if len(cells[0].values) == 1 else 'are'} far from the other values where "
            message += f"{self.by} is {spell(batch[0])}, which lie around {figure(centres[row])}"
            if len(batch) > 1:
                message += f"; {counted(count, 'value')} in {counted(len(batch), 'group')} stand out like this"
            subject.report(
                "extreme", "warning", "unclear", values, count=count, cells=cells, related=(self.by,),
                group=batch[0] if len(batch) == 1 else None, message=message, advice=TOLERATE,
                evidence={"group_median": float(centres[row]), "spreads_from_median": round(float(scores[row]), 1)},
            )  # fmt: skip


def _skewed(residuals: Floats, deviations: Floats) -> bool:
    """Whether values stray further above their groups' medians than below."""
    scaled = (residuals / deviations)[:: max(len(residuals) // 20_000, 1)]
    scaled = scaled[np.isfinite(scaled)]
    if len(scaled) < 20:
        return False
    low, high = np.quantile(scaled, [0.1, 0.9])
    return bool(high > -1.5 * low)

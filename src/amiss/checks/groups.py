"""Judge values within the groups of another column."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import polars as pl

from amiss.cells import Cells, Condition
from amiss.checks.advice import TOLERATE
from amiss.checks.sample import as_numbers
from amiss.checks.subject import Subject
from amiss.engines import matches
from amiss.files import nameless
from amiss.findings import LISTED, Finding, Scatter
from amiss.stats.tails import SIDES, gaps, without_pile
from amiss.tally import Floats, Ints, Mask, Tally, Value
from amiss.wording import counted, figure, listed, spell

SMALLEST_GROUP = 8
_OWN_FINDINGS = 5  # groups past this many share one finding
_PRIOR_ROWS = 12  # a group's spread is shrunk towards the usual one as if that had this many rows behind it
_ORDINARY = 4  # spreads from its group's median
_FEW_ROWS, _UNMISTAKABLE = 400, 14  # too few rows cannot show a tail, but this many spreads need none
_DOTS = 300


class Groups:
    """The groups of `by` among the rows held. Each row's distance from its own group is put on one scale."""

    def __init__(self, held: pl.DataFrame, by: str) -> None:
        self.held, self.by = held, by
        self.codes: Ints = nameless(held[by]).rank("dense").fill_null(0).cast(pl.Int64).to_numpy()
        sizes = np.bincount(self.codes)[1:]
        self.small = int((sizes < SMALLEST_GROUP).sum())

    def judge(self, subject: Subject) -> None:
        """Add what is extreme only within a group, and soften what is extreme only outside one."""
        if not subject.is_quantity or subject.name == self.by or len(subject.rest) < 4:
            return
        core = without_pile(subject.rest) if 0 in subject.rest.x[[0, -1]] else subject.rest
        values = as_numbers(nameless(self.held[subject.name]))
        if len(core) < len(subject.tally):
            values = np.where(np.isin(values, np.setdiff1d(subject.tally.x, core.x)), np.nan, values)
        scores, centres = self._scores(values, core)
        if np.isnan(scores).all():
            return
        found, kept = _far_out(scores), []
        for finding in subject.findings:
            rows = matches(self.held, finding.cells) if _is_far(finding) else None
            if rows is None or not rows.any():
                kept.append(finding)
            elif (np.abs(scores[rows]) < _ORDINARY).mean() > 0.99:
                kept.append(self._ordinary(finding, rows & (np.abs(scores) < _ORDINARY)))
            elif finding.level == "warning":
                kept.append(finding)
                found &= ~rows
            elif not found[rows].all():
                kept.append(finding)
        subject.findings[:] = kept
        self._report(subject, np.flatnonzero(found), values, scores, centres)

    def _scores(self, values: Floats, tally: Tally) -> tuple[Floats, Floats]:
        """Each value's distance from its group's median in spreads (NaN in a small group), and that median."""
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
            centre=value.median(),
            deviation=(value - value.median()).abs().median(),
            size=value.count().cast(pl.Float64),
        )
        table = np.full((3, int(self.codes.max()) + 1), np.nan)
        table[:, summary["group"].to_numpy()] = summary.drop("group").to_numpy().T
        return table[0][self.codes], table[1][self.codes], table[2][self.codes]

    def _ordinary(self, finding: Finding, rows: Mask) -> Finding:
        names = nameless(self.held[self.by]).filter(rows).unique().sort().to_list()
        where = listed([spell(name) for name in names], most=3, word="or")
        verb = "is" if len(finding.values) == 1 else "are"
        return replace(
            finding, level="note", cause="genuine", related=(self.by,), repair=None,
            kind="extreme" if finding.kind == "unit-slip" else finding.kind,
            group=names[0] if len(names) == 1 else None,
            message=f"{listed([spell(value) for value in finding.values], most=3)} {verb} ordinary where "
            f"{self.by} is {where}, though far from the rest of the column",
            advice="keep; it is usual for its group",
        )  # fmt: skip

    def _report(self, subject: Subject, rows: Ints, values: Floats, scores: Floats, centres: Floats) -> None:
        rows = rows[np.argsort(-np.abs(scores[rows]), kind="stable")]
        names, cells = (nameless(self.held[name]).gather(rows) for name in (self.by, subject.name))
        by_group: dict[Value, dict[int, Value]] = {}
        for name, row, value in zip(names, rows, cells, strict=True):
            by_group.setdefault(name, {})[row] = value
        usual = np.setdiff1d(np.flatnonzero(~np.isnan(scores)), rows, assume_unique=True) if len(rows) else rows
        for batch in [[name] for name in by_group] if len(by_group) <= _OWN_FINDINGS else [list(by_group)]:
            cases = tuple(
                Cells(subject.name, tuple(dict.fromkeys(by_group[name].values())), where=(Condition(self.by, (name,)),))
                for name in batch
            )
            suspects = np.array([row for name in batch for row in by_group[name]])
            peers = usual[self.codes[usual] == self.codes[suspects[0]]]
            low, high = (figure(end) for end in np.quantile(values[peers if len(peers) else suspects], [0, 1]))
            worst = cases[0].values
            message = f"{listed([spell(value) for value in worst], most=3)} {'stands' if len(worst) == 1 else 'stand'} "
            message += f"out where {self.by} is {spell(batch[0])}; the others there lie between {low} and {high}"
            if len(batch) > 1:
                message += f"; in all, {counted(len(suspects), 'value')} in {counted(len(batch), 'group')} stand out"
            shown = np.union1d(usual[:: len(usual) // _DOTS + 1], peers[:: len(peers) // 20 + 1])
            drawn = suspects[:LISTED]
            subject.report(
                "extreme", "warning", "unclear", list(dict.fromkeys(value for case in cases for value in case.values)),
                count=len(suspects), cells=cases, related=(self.by,), group=batch[0] if len(batch) == 1 else None,
                message=message, advice=TOLERATE,
                evidence={"group_median": centres[suspects[0]], "spreads_from_median": round(scores[suspects[0]], 1)},
                scatter=Scatter(
                    f"median of its {self.by}", centres[shown], values[shown],
                    centres[drawn], values[drawn], centres[drawn],
                ),
            )  # fmt: skip


def _far_out(scores: Floats) -> Mask:
    """The rows beyond an alarming gap in the pooled scores."""
    scores = np.round(scores, 3)
    tally, found = Tally.of(scores), np.zeros(len(scores), dtype=bool)
    for side in SIDES:
        for gap in gaps(tally, side, chance=1):
            nearest = (side * tally.x[gap.outside]).min()
            if gap.alarming or (tally.n <= _FEW_ROWS and nearest > _UNMISTAKABLE and gap.leap > 3):
                found |= side * scores >= nearest
                break
    return found


def _is_far(finding: Finding) -> bool:
    return finding.kind in ("extreme", "unit-slip", "mixture") or (
        finding.kind == "spike" and "nearest_other_value" in finding.evidence
    )


def _skewed(residuals: Floats, deviations: Floats) -> bool:
    """Whether values stray further above their groups' medians than below."""
    scaled = (residuals / deviations)[:: max(len(residuals) // 20_000, 1)]
    scaled = scaled[np.isfinite(scaled)]
    if len(scaled) < 20:
        return False
    low, high = np.quantile(scaled, [0.1, 0.9])
    return bool(high > -1.5 * low)

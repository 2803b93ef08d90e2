"""Far values in the light of the groups of `by`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from amiss.cells import Cells, Condition
from amiss.checks import phrases
from amiss.checks.candidate import Candidate, Topic
from amiss.checks.context import Context
from amiss.checks.evidence.distance import gap_clues
from amiss.checks.evidence.rows import numbers_in
from amiss.checks.subject import Subject
from amiss.engines import matches
from amiss.files import nameless
from amiss.findings import LISTED, Finding, Scatter
from amiss.stats.tails import SIDES, gaps, without_pile
from amiss.tally import Floats, Ints, Tally, Value
from amiss.threads import each
from amiss.wording import counted, figure, listed, spell, spell_all

SMALLEST_GROUP = 8
_OWN_FINDINGS = 5  # groups past this many share one finding
_PRIOR_ROWS = 12  # a group's spread is shrunk towards the usual one as if that had this many rows behind it
_ORDINARY = 4  # spreads from its group's median
_DOTS = 300


class Groups:
    """The groups of `by` among the rows held, numbered from 1. A row with a blank there is in none."""

    def __init__(self, context: Context) -> None:
        self.held, self.by = context.summary.held, context.by
        self.keys = pl.DataFrame({str(place): nameless(self.held[name]) for place, name in enumerate(self.by)})
        ranks = pl.when(pl.all_horizontal(pl.all().is_not_null())).then(pl.struct(pl.all()).rank("dense"))
        self.codes: Ints = self.keys.select(ranks.fill_null(0).cast(pl.Int64)).to_series().to_numpy()
        self.sizes = np.bincount(self.codes)

    def conditions(self, row: int) -> tuple[Condition, ...]:
        """What picks out the group of this row."""
        return tuple(Condition(name, (value,)) for name, value in zip(self.by, self.keys.row(row), strict=True))

    def name(self, row: int) -> Value:
        key: tuple[Value, ...] = self.keys.row(row)
        return key[0] if len(key) == 1 else ", ".join(map(str, key))

    def place(self, row: int) -> str:
        return " and ".join(f"{one.column} is {spell(one.values[0])}" for one in self.conditions(row))

    @property
    def notes(self) -> list[str]:
        small = counted(count := int(((self.sizes[1:] > 0) & (self.sizes[1:] < SMALLEST_GROUP)).sum()), "group")
        judged = "those rows were judged against the whole column"
        return [f"{small} of {listed(self.by)} had under {SMALLEST_GROUP} rows; {judged}"] * (count > 0)

    def scores(self, values: Floats, tally: Tally) -> tuple[Floats, Floats]:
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


def _scored(context: Context) -> dict[str, tuple[Floats, Floats, Floats]]:
    """Each column's values, their distances from their own groups on one scale, and those groups' medians."""
    groups = context.derived(Groups)

    def scored(subject: Subject) -> tuple[str, tuple[Floats, Floats, Floats]]:
        core = without_pile(subject.rest) if 0 in subject.rest.x[[0, -1]] else subject.rest
        values = numbers_in(groups.held, subject.name, core, subject.tally)
        return subject.name, (values, *groups.scores(values, core))

    subjects = [one for one in context.quantities if one.name not in context.by and len(one.rest) >= 4]
    return dict(each(scored, subjects, rows=groups.held.height))


def unless_ordinary(context: Context, candidate: Candidate) -> list[Candidate]:
    """A note in place of a candidate whose values are usual for their own groups, if they would have stood out."""
    finding = candidate.finding
    if not context.by or finding.column not in (scored := context.derived(_scored)):
        return [candidate]
    groups, rows = context.derived(Groups), np.flatnonzero(matches(context.summary.held, finding.cells))
    if not len(rows) or (np.abs(scored[finding.column][1][rows]) < _ORDINARY).mean() <= 0.99:
        return [candidate]
    firsts = rows[np.unique(groups.codes[rows], return_index=True)[1]].tolist()
    note = replace(
        finding, kind="mixture" if finding.kind == "mixture" else "extreme", level="note", cause="genuine",
        related=context.by, repair=None, group=groups.name(firsts[0]) if len(firsts) == 1 else None,
        message=f"{spell_all(finding.values, most=3)} {'is' if len(finding.values) == 1 else 'are'} ordinary where "
        f"{listed([groups.place(row) for row in firsts], most=3, word='or')}, though far from the rest of the column",
        advice="keep; it is usual for its group",
    )  # fmt: skip
    return [Candidate(finding=note)] if candidate.otherwise or finding.kind != "extreme" else []


def far_within(context: Context, topic: Topic) -> Iterator[Candidate]:
    """The rows beyond a gap in the pooled distances, but for those that are far in the whole column too."""
    for name, (values, scores, centres) in context.derived(_scored).items() if context.by else ():
        subject, rounded, groups = context.subjects[name], np.round(scores, 3), context.derived(Groups)
        tally, inside = Tally.of(rounded), subject.rest
        for side in SIDES:
            inside = next((inside.take(gap.inside) for gap in gaps(inside, side) if gap.alarming), inside)
        ordinary = inside.spans(values) if 10 * inside.n > 9 * subject.rest.n else ~np.isnan(values)
        for gap in (gap for side in SIDES for gap in gaps(tally, side)[:2]):
            rows = np.flatnonzero(tally.take(gap.outside).spans(rounded) & ordinary)
            rows = rows[np.argsort(-np.abs(scores[rows]), kind="stable")]
            codes = dict.fromkeys(groups.codes[rows].tolist())
            parts = [rows[groups.codes[rows] == code] for code in codes] if len(codes) <= _OWN_FINDINGS else [rows]
            clues = gap_clues(tally, gap) | {"only_negative": 0}
            for part in parts:
                finding = _within(groups, subject, part, np.where(np.isnan(scores), np.nan, values), centres, rows)
                question = f"Can {name} be {spell(finding.values[0])} where {groups.place(part[0])}?"
                yield Candidate(finding=finding, topic=topic, evidence=clues, question=question)


def _within(groups: Groups, subject: Subject, rows: Ints, values: Floats, centres: Floats, suspects: Ints) -> Finding:
    by_group: dict[tuple[Condition, ...], dict[Value, None]] = {}
    for row, value in zip(rows.tolist(), nameless(groups.held[subject.name]).gather(rows), strict=True):
        by_group.setdefault(groups.conditions(row), {})[value] = None
    cases = tuple(Cells(subject.name, tuple(own), where=where) for where, own in by_group.items())
    usual = np.setdiff1d(np.flatnonzero(~np.isnan(values)), suspects, assume_unique=True)
    peers, worst, first = usual[groups.codes[usual] == groups.codes[rows[0]]], cases[0].values, int(rows[0])
    low, high = (figure(end) for end in np.quantile(values[peers if len(peers) else rows], [0, 1]))
    lead = f"{spell_all(worst, most=3)} {'stands' if len(worst) == 1 else 'stand'} out where {groups.place(first)}"
    more = f"; in all, {counted(len(rows), 'value')} in {counted(len(cases), 'group')} stand out" * (len(cases) > 1)
    shown, drawn = np.union1d(usual[:: len(usual) // _DOTS + 1], peers[:: len(peers) // 20 + 1]), rows[:LISTED]
    return subject.finding(
        "extreme", "unclear", list(dict.fromkeys(value for case in cases for value in case.values)),
        count=len(rows), cells=cases, related=groups.by, group=groups.name(first) if len(cases) == 1 else None,
        headline=lead, message=f"{lead}; the others there lie between {low} and {high}{more}", advice=phrases.TOLERATE,
        evidence={"group_median": centres[first]},
        scatter=Scatter(
            f"median of its {listed(groups.by)}", centres[shown], values[shown],
            centres[drawn], values[drawn], centres[drawn],
        ),
    )  # fmt: skip


def _skewed(residuals: Floats, deviations: Floats) -> bool:
    """Whether values stray further above their groups' medians than below."""
    scaled = (residuals / deviations)[:: max(len(residuals) // 20_000, 1)]
    scaled = scaled[np.isfinite(scaled)]
    if len(scaled) < 20:
        return False
    low, high = np.quantile(scaled, [0.1, 0.9])
    return bool(high > -1.5 * low)

"""Gather the findings that have one cause, and keep a crowd of one kind from drowning the rest."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from amiss.findings import Finding
from amiss.views.charts.marks import lists_values

# Two findings are about the same rows when they share this much of the larger.
SAME_ROWS = 0.8
# Of more causes of one kind than the first figure, only as many as the second are shown in full.
CROWD, SHOWN = 8, 5


@dataclass(eq=False)
class Kin:
    """Findings with one cause, most important first. `ties` says what binds each of the others to the first."""

    first: Finding
    others: list[Finding] = field(default_factory=list)
    ties: list[str] = field(default_factory=list)
    folded: bool = False

    @property
    def members(self) -> list[Finding]:
        return [self.first, *self.others]

    @property
    def tie(self) -> str:
        """Such as "the same rows"."""
        return "the same " + " or ".join(sorted(set(self.ties)))


def causes(findings: Sequence[Finding], rows: int) -> list[Kin]:
    """Join each finding to an earlier one that is about the same rows, or of its kind and about the same value."""
    gathered: list[Kin] = []
    by_mark: dict[Hashable, list[Kin]] = defaultdict(list)
    by_cohort: dict[int, list[Kin]] = defaultdict(list)
    for finding in findings:
        shared: Counter[Kin] = Counter()
        for cohort, count in finding.cohorts.items():
            shared.update(dict.fromkeys(by_cohort[cohort], count))
        marks = _marks(finding)
        # Findings that each cover most of a table cannot help overlapping.
        near = [kin for kin, n in shared.items() if SAME_ROWS * max(kin.first.count, finding.count) <= n <= rows / 2]
        ties = [(kin, "rows") for kin in near] + [
            (kin, tie) for mark, tie in marks for kin in by_mark[mark] if tie != "value" or _alike(finding, kin.first)
        ]
        if ties:
            kin, tie = ties[0]
            kin.others.append(finding)
            kin.ties.append(tie)
            continue
        gathered.append(kin := Kin(finding))
        for mark, _ in marks:
            by_mark[mark].append(kin)
        for cohort in finding.cohorts:
            by_cohort[cohort].append(kin)
    kinds, seen = Counter(kin.first.kind for kin in gathered), Counter[str]()
    for kin in gathered:
        seen[kin.first.kind] += 1
        kin.folded = kinds[kin.first.kind] > CROWD and seen[kin.first.kind] > SHOWN
    return gathered


def _alike(one: Finding, other: Finding) -> bool:
    """Whether a shared value means a shared cause. A 0 has too many causes to tie a few rows to a great many."""
    fewer, more = sorted((one.count, other.count))
    return set(one.values) & set(other.values) != {0} or more <= 100 * fewer


def _marks(finding: Finding) -> list[tuple[Hashable, str]]:
    """What another finding would have to match exactly, with its name."""
    marks: list[tuple[Hashable, str]] = [((finding.count, finding.rows), "rows")] if finding.rows else []
    # Whether one column can be 0 says nothing of another, so questions are not joined by value.
    if lists_values(finding) and not (finding.question or any(case.where for case in finding.cells)):
        marks += [(("value", finding.kind, value), "value") for value in finding.values]
    if finding.line is not None and finding.examples:  # the row in which its clearest stretch begins
        marks.append((("time", finding.kind, finding.examples[0].place), "time"))
    return marks

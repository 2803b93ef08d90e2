"""What the page shows of one finding."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from markupsafe import Markup

from amiss.checks.registry import KINDS
from amiss.findings import LISTED, Column, Finding, Outcome
from amiss.immutable import immutable
from amiss.views import summary
from amiss.views.charts.canvas import Picture
from amiss.views.charts.pictures import picture, thumbnail
from amiss.views.escaping import clip
from amiss.wording import counted, figure, listed, share, spell

# In characters: about how wide the example rows may be.
EXAMPLE_WIDTH = 72
PLACES = 3


@immutable(eq=False)
class Card:
    """The finding at position `number` of an outcome, spelled out."""

    number: int
    outcome: Outcome
    columns: Mapping[str, Column]

    @property
    def finding(self) -> Finding:
        return self.outcome.findings[self.number]

    @property
    def standing(self) -> summary.Standing:
        return summary.standing(self.finding)

    @cached_property
    def headline(self) -> str:
        return summary.headline(self.finding)

    @property
    def subject(self) -> str:
        """Its column, with its group if it has one."""
        group = "" if self.finding.group is None else f" ({clip(summary.cell(self.finding.group), 24)})"
        return self.whole_rows or self.finding.column + group

    @property
    def whole_rows(self) -> str:
        return summary.whole_rows(self.finding)

    @property
    def gist(self) -> str:
        return summary.gist(self.finding.message)

    @property
    def size(self) -> str:
        return counted(self.finding.count, "row") if self.finding.count else ""

    @property
    def sureness(self) -> str:
        return summary.sureness(self.finding)

    @cached_property
    def thumbnail(self) -> Markup:
        return thumbnail(self.finding, self.columns, 44)

    @cached_property
    def picture(self) -> Picture | None:
        return picture(self.finding, self.columns)

    @property
    def caption(self) -> str:
        """The picture's caption, which owns up when it does not mark every row."""
        assert self.picture
        shown, count = self.picture.shown, self.finding.count
        if shown == count or not self.finding.cells:
            return self.picture.caption
        part = f"It marks {shown:,} of the" if shown < count else "It marks the values, and so more than the"
        return f"{self.picture.caption} {part} {counted(count, 'suspect row')}."

    @property
    def where(self) -> tuple[str, str]:
        """The first few places and, if there are more, all that are known."""
        finding, unit = self.finding, self.outcome.unit
        few, many = (summary.whereabouts(finding, unit, most) for most in (PLACES, LISTED))
        if finding.count <= PLACES + 2 or few == many:
            return many, ""
        return few, many + "; amiss audit --flags lists them all" * (finding.count > LISTED)

    @property
    def facts(self) -> list[tuple[str, list[str]]]:
        """What is known of it beyond its message: names that explain themselves, each with its lines."""
        finding, rows, column = self.finding, self.outcome.rows, self.columns.get(self.finding.column)
        sizeable = finding.count > 1 and rows / 100 <= finding.count <= rows
        slight = summary.movements(finding) and not self.movements
        facts = {
            "extent": f"{self.size}, {share(finding.count / rows)} of the table" if sizeable else self.size,
            "also flagged as": ", ".join(self._overlaps()),
            "confidence": self.sureness and f"{self.sureness.removesuffix(' likely')} of such findings prove right",
            "column read as": "" if self.whole_rows else summary.reading(column),
            "compared with": finding.related,
            **{said: finding.evidence.get(key) for key, said in KINDS[finding.kind].terms.items()},
            "impact": "under 1% on mean, median and spread" if slight else None,
        }
        return [(name, lines) for name, value in facts.items() if any(lines := _lines(value))]

    def _overlaps(self) -> Iterator[str]:
        """The cells that it shares with more important findings, to which the flags credit them."""
        finding = self.finding
        left = dict(finding.cohorts)
        for other in self.outcome.findings[: self.number] if left else ():
            if other.column == finding.column and (count := sum(left.pop(cohort, 0) for cohort in other.cohorts)):
                yield f"{other.kind} ({counted(count, 'row')})"

    @cached_property
    def movements(self) -> Sequence[summary.Movement]:
        return [each for each in summary.movements(self.finding) if each.matters]

    @property
    def examples(self) -> list[tuple[str, ...]]:
        return summary.example_rows(self.finding, self.outcome.unit, EXAMPLE_WIDTH)


def _lines(value: Any) -> list[str]:
    """A list of long items takes a line for each."""
    items = list(map(_any, value)) if isinstance(value, list | tuple) else []
    return items if max(map(len, items), default=0) > summary.CELL_WIDTH else [_any(value)]


def _any(value: Any) -> str:
    if isinstance(value, float):
        return spell(value) if len(spell(value)) < 11 else figure(value)
    if isinstance(value, int) and abs(value) >= 10_000:  # smaller ones may be years
        return f"{value:,}"
    if isinstance(value, list | tuple):
        return listed([_any(item) for item in value], 5)
    return summary.cell(value)

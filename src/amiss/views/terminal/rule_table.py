"""The textbook rules side by side, as text."""

from __future__ import annotations

import io
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from amiss.rules.results import spell_limits
from amiss.rules.survey import Band, Survey
from amiss.views.escaping import clip
from amiss.views.summary import units
from amiss.views.terminal.lines import WIDEST, encodable
from amiss.wording import counted, listed, spell

# The heads of the columns that show which rule flags a value.
TAGS = {
    "zscore": "z",
    "iqr": "iqr",
    "hampel": "ham",
    "modified_zscore": "mod",
    "adjusted_boxplot": "adj",
    "grubbs": "gru",
    "dixon": "dix",
    "gesd": "esd",
}


def render(survey: Survey, *, width: int = 80, colour: bool = False, encoding: str = "utf-8") -> str:
    """Write the comparison in lines of at most `width` cells, using only what `encoding` can hold."""
    return _printed(_SurveyTable(survey, encoding).blocks(), width=max(width, 60), colour=colour)


def _printed(blocks: Iterable[RenderableType], *, width: int, colour: bool) -> str:
    """Lay the blocks out in lines of at most `width` cells, with an empty line between them."""
    console = Console(
        file=io.StringIO(),
        width=min(width, WIDEST),
        height=25,  # without one, a dumb terminal's width overrules ours
        color_system="standard" if colour else None,
        force_jupyter=False,
        legacy_windows=False,
    )
    with console.capture() as captured:
        for block in blocks:
            console.print(block)
            console.print()
    return "\n".join(line.rstrip() for line in captured.get().rstrip().split("\n"))


class _SurveyTable:
    def __init__(self, survey: Survey, encoding: str) -> None:
        self.survey, self.encoding = survey, encoding

    def blocks(self) -> Iterator[RenderableType]:
        survey = self.survey
        yield self.headline()
        if survey.fences:
            yield self.fences()
        if survey.tests:
            yield self.tests()
        if survey.fences:
            yield self.bands() if survey.bands else Text("no fence or test flags any value")
        if survey.inliers:
            yield self.inliers()
        if spots := self.blind_spots():
            yield self.bullets("blind spots", spots)
        if survey.notes:
            yield self.bullets("guessed, sampled or skipped", survey.notes)

    def headline(self) -> Text:
        survey, tally = self.survey, self.survey.tally
        extent = counted(tally.n, "value") if tally.n else "no values to judge"
        if len(tally) > 1:
            extent += f" from {spell(tally.decode(tally.values[0]))} to {spell(tally.decode(tally.values[-1]))}"
        if tally.missing:
            extent += f", {tally.missing:,} missing"
        names = f"{clip(self.safe(survey.name), 60)}, {clip(self.safe(survey.column), 60)}"
        return Text.assemble((names, "bold"), f": {extent}")

    def fences(self) -> Table:
        table = _table("fence", "", ">lower", ">upper", ">flagged")
        for name, fence in self.survey.fences.items():
            table.add_row(fence.rule, TAGS[name], *spell_limits(fence.lower, fence.upper), f"{fence.count:,}")
        return table

    def tests(self) -> Table:
        table = _table("test at 5%", "", ">flagged", "statistic against its critical value")
        for name, test in self.survey.tests.items():
            table.add_row(test.rule, TAGS[name], f"{test.count:,}", test.evidence)
        return table

    def bands(self) -> Table:
        names = [*self.survey.fences, *self.survey.tests]
        table = _table("flagged values", ">rows", *(f"^{TAGS[name]}" for name in names), "where", gap=1)
        for band in self.survey.bands:
            marks = [Text("x", "bold yellow") if name in band.rules else Text(".", "dim") for name in names]
            table.add_row(_values(band), f"{band.count:,}", *marks, self.where(band, 2))
        return table

    def inliers(self) -> RenderableType:
        assert self.survey.inliers
        values, passes = self.survey.inliers.values, self.survey.inliers.passes
        if not values:
            return Text("Pearson's rule for inliers flags no value")
        table = _table("Pearson's inliers", ">rows", ">pass", ">threshold", "where")
        for band in self.survey.repeated:
            number, found = next((i, each) for i, each in enumerate(passes, 1) if band.values[0] in each.values)
            table.add_row(_values(band), f"{band.count:,}", str(number), f"{found.threshold:,.2f}", self.where(band, 3))
        if more := len(values) - len(self.survey.repeated):
            table.add_row(f"and {more:,} more")
        return table

    def blind_spots(self) -> list[str]:
        """Each note once, after the rules that share it."""
        survey = self.survey
        results: list[Any] = [*survey.fences.values(), *survey.tests.values()]
        notes = [(result.rule, note) for result in results for note in result.notes]
        notes += [("Pearson's inliers", note) for note in (survey.inliers.notes if survey.inliers else ())]
        sharers: dict[str, list[str]] = {}
        for rule, note in notes:
            sharers.setdefault(note, []).append(rule)
        return [f"{listed(rules, most=len(rules))}: {note}" for note, rules in sharers.items()]

    def bullets(self, title: str, items: Sequence[str]) -> Table:
        table = _table("", title, gap=1)
        table.title, table.title_justify, table.title_style, table.show_header = f"{title}:", "left", "bold", False
        table.min_width = len(title) + 1
        for item in items:
            table.add_row("  -", Text(self.safe(item)))
        return table

    def where(self, band: Band, most: int) -> Text:
        unit, places = self.survey.unit, [spell(place) for place in band.places[:most]]
        if not places:
            return Text()
        more = ", ..." if band.count > len(places) else ""
        return Text(self.safe(f"{units(unit, band.count)} {', '.join(places)}{more}"))

    def safe(self, text: str) -> str:
        return encodable(text, self.encoding)


def _table(*heads: str, gap: int = 2) -> Table:
    """A table without lines. A head that starts with > or ^ is set to the right or in the centre."""
    table = Table(box=None, padding=(0, gap, 0, 0), pad_edge=False)
    for head in heads:
        short = head.startswith((">", "^"))
        justify: Any = {">": "right", "^": "center"}.get(head[:1], "left")
        table.add_column(head.lstrip(">^"), justify=justify, overflow="fold", no_wrap=short)
    return table


def _values(band: Band) -> str:
    return (" to " if band.ranged else ", ").join(map(spell, band.values))

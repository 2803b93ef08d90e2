"""The report as text, in the manner of a compiler's diagnostics."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from amiss.findings import Finding, Outcome
from amiss.views import summary
from amiss.views.escaping import clip, head, plain, span
from amiss.views.terminal.sketch import ASCII, BLOCKS, sketch
from amiss.wording import counted, listed

__all__ = ["plain", "render"]

STYLES = {"warning": "1;33", "note": "1;36", "good": "1;32", "strong": "1", "faint": "2"}
MARGIN = " " * 10
# How many look-alikes get a line of their own before the others are only named.
FOLDED_LINES = 6


def render(
    outcome: Outcome, *, width: int = 80, colour: bool = False, all_notes: bool = False, encoding: str = "utf-8"
) -> str:
    """Write the report in lines of at most `width` cells, using only what `encoding` can hold.

    With `all_notes`, nothing is folded: notes and repeated warnings are shown in full.
    """
    writer = _Writer(outcome, min(max(width, 40), 120), colour, encoding)
    notes = [finding for finding in outcome.findings if finding.level == "note"]
    blocks = [writer.verdict()]
    if all_notes:
        blocks += map(writer.diagnostic, [*outcome.warnings, *notes])
    else:
        for family in summary.families(outcome.warnings):
            blocks += map(writer.diagnostic, family.shown)
            blocks.append(writer.look_alikes(family.folded))
        blocks.append(writer.notes(notes))
    blocks.append(writer.caveats())
    return "\n\n".join(filter(None, map("\n".join, blocks)))


class _Writer:
    """Lays out one report. Each of its blocks is a run of lines."""

    def __init__(self, outcome: Outcome, width: int, colour: bool, encoding: str) -> None:
        self.outcome, self.width, self.colour, self.encoding = outcome, width, colour, encoding
        self.columns = {column.name: column for column in outcome.columns}
        self.glyphs = BLOCKS if self.safe(BLOCKS) == BLOCKS else ASCII

    def verdict(self) -> Iterator[str]:
        outcome = self.outcome
        verdict, extent = summary.verdict(outcome), f" ({summary.extent(outcome)})"
        extent = extent if len(verdict + extent) + 12 <= self.width else ""
        name = clip(self.safe(outcome.name), self.width - len(verdict + extent) - 2)
        style = "warning" if outcome.warnings else "note" if summary.unjudged(outcome) else "good"
        yield f"{self.paint(name, 'strong')}: {self.paint(verdict, style)}{extent}"

    def diagnostic(self, finding: Finding) -> Iterator[str]:
        yield from self.wrap(finding.message, self.title(finding), "  ")
        yield from self.picture(finding)
        moved = [shift for shift in summary.shifts(finding) if shift.matters][:2]
        impact = "; ".join(f"{shift.name} {shift.before} -> {shift.after}" for shift in moved)
        details = {
            "where": summary.whereabouts(finding, self.outcome.unit),
            "impact": impact and f"without {'it' if finding.count == 1 else 'them'}, {impact}",
            "help": finding.advice,
        }
        for label, text in details.items():
            if text:
                yield from self.wrap(text, [(f"{label}:".rjust(len(MARGIN) - 1), "strong"), (" ", "")], MARGIN)

    def picture(self, finding: Finding) -> Iterator[str]:
        column = self.columns.get(finding.column)
        drawn = None if column is None else sketch(column, finding, self.width - len(MARGIN), self.glyphs)
        if drawn is None:
            return
        for line in filter(str.strip, [*drawn.bars, drawn.pointers]):
            runs = groupby(zip(line.rstrip(), drawn.suspect, strict=False), key=lambda cell: cell[1])
            yield MARGIN + "".join(
                self.paint("".join(glyph for glyph, _ in run), finding.level if suspect else "faint")
                for suspect, run in runs
            )
        yield MARGIN + self.paint(clip(self.safe(drawn.labels), self.width - len(MARGIN)), "faint")

    def notes(self, notes: Sequence[Finding]) -> Iterator[str]:
        for family in summary.families(notes):
            yield from (self.one_line(finding, self.title(finding)) for finding in family.shown)
            yield from self.the_like(family.folded)

    def look_alikes(self, findings: Sequence[Finding]) -> Iterator[str]:
        if not findings:
            return
        first = findings[0]
        title = [(f"{first.level}[{first.kind}]", first.level), (" ", "")]
        yield from self.wrap(f"{len(findings):,} more of the same kind:", title, "  ")
        for finding in findings[:FOLDED_LINES]:
            yield self.one_line(finding, [("  ", ""), *self.title(finding)[2:]])
        yield from self.the_like(findings[FOLDED_LINES:])

    def the_like(self, findings: Sequence[Finding]) -> Iterator[str]:
        if names := [clip(name, 30) for name in dict.fromkeys(finding.column for finding in findings)]:
            said = f"and the like in {counted(len(names), 'column')}: {listed(names, 8)}"
            yield from self.wrap(said, [("  ", "")], "  ")

    def caveats(self) -> Iterator[str]:
        if self.outcome.notes:
            yield self.paint("guessed, sampled or skipped:", "strong")
        for note in self.outcome.notes:
            yield from self.wrap(note, [("  - ", "")], "    ")

    def title(self, finding: Finding) -> list[tuple[str, str]]:
        tag = f"{finding.level}[{finding.kind}]"
        name = clip(self.safe(finding.column), self.width - len(tag) - 12)
        return [(tag, finding.level), (" ", ""), (name, "strong"), (": ", "")]

    def one_line(self, finding: Finding, lead: list[tuple[str, str]]) -> str:
        """Fit a message on one line, dropping whole clauses before cutting into one."""
        room = self.width - sum(span(text) for text, _ in lead)
        message = self.safe(finding.message)
        while span(message) > room and (shorter := re.fullmatch("(.{20,})[;:] .*", message)):
            message = shorter[1]
        if span(message) > room:
            message = head(message, room - 2).rsplit(" ", 1)[0].rstrip(",") + "..."
        return "".join(self.paint(*piece) for piece in lead) + clip(message, room)

    def wrap(self, text: str, lead: list[tuple[str, str]], indent: str) -> Iterator[str]:
        """Wrap text after its styled `lead`, counting cells, since some scripts are twice as wide."""
        line = "".join(self.paint(*piece) for piece in lead)
        room = self.width - sum(span(piece) for piece, _ in lead)
        for word in self.safe(text).split(" "):
            while word:
                piece = head(word, self.width - len(indent))
                word = word[len(piece) :]
                if span(piece) > room:
                    yield line.rstrip()
                    line, room = indent, self.width - len(indent)
                line, room = line + piece, room - span(piece)
            line, room = line + " ", room - 1
        yield line.rstrip()

    def safe(self, text: str) -> str:
        return plain(text).encode(self.encoding, "backslashreplace").decode(self.encoding)

    def paint(self, text: str, style: str) -> str:
        return f"\x1b[{STYLES[style]}m{text}\x1b[0m" if self.colour and style and text.strip() else text

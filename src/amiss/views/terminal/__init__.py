"""The report as text, in the manner of a compiler's diagnostics."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import accumulate, zip_longest

from rich.cells import cell_len

from amiss.checks.registry import KINDS
from amiss.findings import Finding, Outcome
from amiss.views import summary
from amiss.views.causes import Kin, causes
from amiss.views.escaping import clip
from amiss.views.terminal.lines import BOLD, CYAN, DIM, GREEN, WIDEST, YELLOW, Styled, encodable
from amiss.wording import abridged, listed

STYLES = {"warning": YELLOW, "question": CYAN, "decided": GREEN, "note": BOLD}
MARGIN = " " * 10
BLOCKS, ASCII = " ▁▂▃▄▅▆▇█", " ..::||##"
# How many folded findings or columns get a line of their own before the others are only named.
FOLDED_LINES = 6


def render(
    outcome: Outcome, *, width: int = 80, colour: bool = False, all_notes: bool = False, encoding: str = "utf-8"
) -> str:
    """Write the report in lines of at most `width` cells, using only what `encoding` can hold.

    With `all_notes`, nothing is folded: notes and repeated warnings are shown in full.
    """
    width = min(max(width, 40), WIDEST)
    blocks = _Diagnostics(outcome, width, encoding).blocks(everything=all_notes)
    return "\n\n".join(filter(None, ("\n".join(line.shown(colour=colour) for line in block) for block in blocks)))


class _Diagnostics:
    """Lays out one report. Each of its blocks is a run of lines."""

    def __init__(self, outcome: Outcome, width: int, encoding: str) -> None:
        self.outcome, self.width, self.encoding = outcome, width, encoding
        self.columns = {column.name: column for column in outcome.columns}
        self.glyphs = BLOCKS if encodable(BLOCKS, encoding) == BLOCKS else ASCII

    def blocks(self, *, everything: bool) -> Iterator[Iterator[Styled]]:
        outcome = self.outcome
        yield self.verdict()
        warnings, questions, decided, notes = (summary.having(outcome, each) for each in summary.STANDINGS)
        if everything:
            yield from map(self.diagnostic, map(Kin, [*warnings, *questions, *decided, *notes]))
        else:
            for findings in (warnings, questions):
                gathered = causes(findings, outcome.rows)
                yield from (self.diagnostic(kin) for kin in gathered if not kin.folded)
                crowd = [finding for kin in gathered if kin.folded for finding in kin.members]
                yield self.folded(f"{len(crowd):,} more of those kinds (--all shows them):", crowd)
            yield self.folded("decided by the plan:", decided)
            yield self.folded("notes (--all shows them in full):", notes)
        yield self.bullets("checked:", self.coverage())
        yield self.bullets("guessed, sampled or skipped:", summary.caveats(outcome))

    def verdict(self) -> Iterator[Styled]:
        outcome = self.outcome
        open_ended = outcome.questions or summary.unjudged(outcome)
        style = STYLES["warning" if outcome.warnings else "question" if open_ended else "decided"]
        verdict = (summary.verdict(outcome), style)
        yield from self.paragraph((clip(outcome.name, 60), BOLD), ": ", verdict, f" ({summary.extent(outcome)})")

    def diagnostic(self, kin: Kin) -> Iterator[Styled]:
        finding, standing = kin.first, summary.standing(kin.first)
        sure = summary.sureness(finding)
        said = finding.message + f" ({sure})" * bool(sure and standing == "warning")
        rows = summary.whole_rows(finding)
        title = (f"{standing}[{finding.kind}]", STYLES[standing]), " ", (clip(rows or finding.column, 40), BOLD), ": "
        yield from self.paragraph(*title, finding.question or said)
        yield from self.details({"seen": finding.question and said})
        # What only the rest of a row makes odd does not show in a histogram, unless one value has one expectation.
        by_row = KINDS[finding.kind].picture in ("scatter", "none") and not (finding.scatter and finding.count == 1)
        yield from (self.examples if by_row and finding.examples else self.picture)(finding, STYLES[standing])
        moved = [each for each in summary.movements(finding) if each.matters][:2]
        impact = "; ".join(f"{each.name} {each.before} -> {each.after}" for each in moved)
        yield from self.details(
            {
                "read as": not rows and summary.reading(self.columns.get(finding.column)),
                "where": summary.whereabouts(finding, self.outcome.unit),
                "impact": impact and f"without {'it' if finding.count == 1 else 'them'}, {impact}",
                "if not" if finding.question else "help": finding.advice,
                "also": kin.others and f"probably the same cause, with {kin.tie}:",
            }
        )
        yield from self.by_column(kin.others, MARGIN)

    def details(self, details: dict[str, object]) -> Iterator[Styled]:
        for label, text in details.items():
            if text:
                yield from self.paragraph((f"{label}:".rjust(len(MARGIN) - 1), BOLD), f" {text}", indent=MARGIN)

    def picture(self, finding: Finding, style: str) -> Iterator[Styled]:
        from amiss.views.terminal.sketch import sketch  # a report with no findings is spared the charts

        room = self.width - len(MARGIN)
        if (drawn := sketch(finding, self.columns, room, self.glyphs)) is None:
            return
        for line in filter(str.strip, [*drawn.bars, drawn.pointers]):
            cells = zip_longest(line, drawn.suspect[: len(line)])
            yield Styled.of([(MARGIN, DIM), *((cell, style if suspect else DIM) for cell, suspect in cells)])
        yield Styled.of([(MARGIN + clip(encodable(drawn.labels, self.encoding), room), DIM)])

    def examples(self, finding: Finding, style: str) -> Iterator[Styled]:
        rows = summary.example_rows(finding, self.outcome.unit, self.width * bool(summary.whole_rows(finding)))
        cells = [[clip(encodable(cell, self.encoding), summary.CELL_WIDTH) for cell in row] for row in rows]
        widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
        fitting = sum(end <= self.width - len(MARGIN) + 2 for end in accumulate(width + 2 for width in widths))
        for number, row in enumerate(cells):
            padded = [" " * (width - cell_len(cell)) + cell for cell, width in zip(row, widths[:fitting], strict=False)]
            texts = [(cell, style if number and at == 1 else DIM) for at, cell in enumerate(padded)]
            yield Styled.of(part for at, text in enumerate(texts) for part in [("  " if at else MARGIN, ""), text])

    def folded(self, title: str, findings: Sequence[Finding]) -> Iterator[Styled]:
        if findings:
            yield from self.paragraph((title, BOLD))
        yield from self.by_column(findings, "  ")

    def by_column(self, findings: Sequence[Finding], indent: str) -> Iterator[Styled]:
        """A line or two for each of the first few columns, and the names of the rest."""
        said: dict[str, list[str]] = {}
        for finding in findings:
            gist = finding.question or summary.gist(finding.message)
            said.setdefault(clip(finding.column, 30), []).append(
                f"{gist} ({finding.decided})" if finding.decided else gist
            )
        names = list(said)
        shown = len(names) if len(names) <= FOLDED_LINES + 2 else FOLDED_LINES
        for name in names[:shown]:
            yield from self.paragraph(
                indent, (name, BOLD), ": ", "; ".join(abridged(said[name], 3)), indent=indent + "  "
            )
        if rest := names[shown:]:
            yield from self.paragraph(f"{indent}and in {listed(rest, 8)}", indent=indent + "  ")

    def coverage(self) -> list[str]:
        """Which checks ran on which columns. Where they found nothing, it says what each of them looks for."""
        outcome, said = self.outcome, []
        for kinds, columns in summary.coverage(outcome, FOLDED_LINES):
            sought = kinds if outcome.findings or columns == summary.NO_COLUMN else [KINDS[k].finds for k in kinds]
            said.append(f"{columns}: {(', ' if sought is kinds else '; ').join(sought)}")
        taken = [f"{column.name} as {column.read_as}" for column in outcome.columns if summary.reading(column)]
        held = abridged([rule.text for rule in outcome.rules], 3)
        said += [f"read {listed(taken, FOLDED_LINES)}"] * bool(taken)
        return said + [f"true of every row: {'; '.join(held)}"] * bool(held)

    def bullets(self, title: str, items: Sequence[str]) -> Iterator[Styled]:
        if items:
            yield from self.paragraph((title, BOLD))
        for item in items:
            yield from self.paragraph(f"  - {item}", indent="    ")

    def paragraph(self, *parts: str | tuple[str, str], indent: str = "  ") -> Iterator[Styled]:
        """Join texts, or pairs of a text and its style, and indent the later lines."""
        styled = ((part, "") if isinstance(part, str) else part for part in parts)
        return Styled.of((encodable(text, self.encoding), style) for text, style in styled).wrapped(self.width, indent)

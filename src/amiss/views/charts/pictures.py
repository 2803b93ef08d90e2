"""For each finding, the picture that makes it obvious."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from markupsafe import Markup

from amiss.findings import Column, Finding, Repair
from amiss.tally import Ints, Tally
from amiss.views.charts.bars import Bars
from amiss.views.charts.canvas import Canvas
from amiss.views.charts.histogram import Axis, Histogram, by_day, ends_of, histogram, telling
from amiss.views.charts.marks import about_blanks, backdrop, has_shape, marked
from amiss.views.charts.ticks import ticks
from amiss.views.escaping import clip, plain
from amiss.wording import counted, figure, spell

HEIGHT, BASE, RISE = 236, 200, 174
BINS = 56
# More labels than this would hide the picture.
LABELS = 3


@dataclass(frozen=True)
class Picture:
    svg: Markup
    caption: str


def picture(finding: Finding, column: Column) -> Picture | None:
    """Draw a finding against the rest of its column."""
    tally = backdrop(column, finding)
    if days := by_day(finding):
        return _days(finding, days)
    if about_blanks(finding):
        return _blanks(finding, tally)
    marks = marked(tally, [finding])
    unordered = column.role in ("identifier", "category") and len(tally) > 30
    if unordered or not has_shape(tally):
        return _commonest(finding, tally, marks)
    return _distribution(finding, tally, marks, whole=tally.n == column.tally.n)


def _distribution(finding: Finding, tally: Tally, marks: Ints, *, whole: bool) -> Picture:
    canvas = Canvas(HEIGHT, f"{finding.column}: {finding.message}")
    drawn = telling(tally, finding, BINS, small=False)
    bars = Bars(drawn, BASE, RISE, drawn.top)
    peaks = drawn.peaks
    shaded = peaks and not drawn.partial and len(tally) > 3 * BINS  # with fewer values, the stems are the shape
    if shaded:
        _shade(canvas, histogram(tally, [finding], BINS), bars)
    _grid(canvas, bars)
    (bars.stems if peaks else bars.fill)(canvas)
    bars.frame(canvas, tally)
    if finding.kind != "heaping":
        _label_suspects(canvas, bars, tally, marks, finding)
    if finding.repair and finding.values and isinstance(finding.values[0], int | float):
        _show_repair(canvas, bars, finding.repair, finding.values[0])
    caption = "Rows at each single value" if peaks else "Rows by value"
    caption += ", over the column's shape" * shaded
    if finding.kind == "heaping":
        caption += ", with the round ones marked"
    remarks = {
        "placeholders left out": not whole,
        "close-up": drawn.partial,
        "log scale": drawn.axis.log,
        "broken axis": bars.islands,
        "all groups": finding.group is not None,
    }
    said = ", ".join(remark for remark, applies in remarks.items() if applies)
    return Picture(canvas.markup(), f"{caption} ({said})." if said else f"{caption}.")


def _shade(canvas: Canvas, shape: Histogram, bars: Bars) -> None:
    """Put the shape of the ordinary values behind the stems, for orientation."""
    if len(shape.counts) > 8:
        ordinary = np.convolve(np.minimum(shape.counts - shape.marked, shape.top), [0.25, 0.5, 0.25], mode="same")
        x = np.linspace(*bars.body, 2 * len(ordinary) + 1)[1::2]
        y = BASE - 0.6 * RISE * ordinary / max(ordinary.max(), 1)
        steps = "".join(f"L{a:.0f} {b:.0f}" for a, b in zip(x.tolist(), y.tolist(), strict=True))
        canvas.path("shade", [f"M{x[0]:.0f} {BASE}{steps}V{BASE}"])


def _grid(canvas: Canvas, bars: Bars) -> None:
    reach = bars.top * (0.75 if (bars.counts > bars.top).any() else 1)  # the scale ends where bars are cut
    for count, label in ticks(Axis(0, max(reach, 1)), most=5):
        if count and count == int(count):
            y = float(bars.y(count))
            canvas.level("grid", y)
            canvas.text(-12, y + 4, label, "end")


def _label_suspects(canvas: Canvas, bars: Bars, tally: Tally, marks: Ints, finding: Finding) -> None:
    """Name the suspect values above their bars: one by one if they are piles, and otherwise in clusters."""
    drawn = bars.histogram
    # Where other columns pick the rows, or the tally is condensed, the marks may be only roughly right.
    exact = marks.sum() in (0, finding.count - sum(tally.words.get(str(value), 0) for value in finding.values))
    labels = [
        (island.marked, len(drawn.counts) + position, island.label)
        for position, island in enumerate(bars.islands)
        if island.marked
    ]
    entries = np.flatnonzero((marks > 0) & (tally.x >= drawn.ends[0]) & (tally.x <= drawn.ends[1]))
    if drawn.peaks:
        clusters = list(entries[np.argsort(-marks[entries], kind="stable")[:LABELS], None])
    else:
        clusters = np.split(entries, np.flatnonzero(np.diff(bars.x(tally.x[entries])) > 150) + 1)
    for cluster in filter(len, clusters):
        anchor = tally.x[cluster[np.argmax(marks[cluster])]]
        labels.append((int(marks[cluster].sum()), int(drawn.bin_of(anchor)), " to ".join(ends_of(tally, cluster))))
    for count, bar, text in sorted(labels, reverse=True)[:LABELS]:
        # A stem is as tall as all the rows with its value, of which only some may be suspect.
        among = f"{count:,} of {bars.counts[bar]:,} rows" if drawn.peaks and count < bars.counts[bar] else None
        point = (bars.centres[bar], bars.tops[bar], text, f"in {among or counted(count, 'row')}" if exact else "")
        if drawn.peaks and bars.tops[bar] < BASE - 24:
            canvas.beside(*point)
        else:
            canvas.callout(*point, clear=_clearance(bars, bar))


def _clearance(bars: Bars, bar: int) -> float:
    """How far a label has to rise to clear the bars beside this one."""
    near = np.abs(bars.centres - bars.centres[bar]) < 300
    return float(bars.tops[bar] - min(bars.tops[near].min(), BASE - 24))


def _show_repair(canvas: Canvas, bars: Bars, repair: Repair, value: float) -> None:
    repaired = value * repair.factor + repair.offset
    if bars.histogram.ends[0] <= repaired <= bars.histogram.ends[1]:
        bar = int(bars.histogram.bin_of(repaired))
        x, y = float(bars.x(repaired)), bars.tops[bar]
        canvas.dots("expected", [(x, y)])
        canvas.dots("hole", [(x, y)])
        canvas.callout(x, y, figure(repaired), "if repaired", style="aside", clear=_clearance(bars, bar))


def _days(finding: Finding, days: Histogram) -> Picture:
    canvas = Canvas(HEIGHT - 10, f"{finding.column}: {finding.message}")
    bars = Bars(days, BASE, RISE, int(days.counts.max()))
    _grid(canvas, bars)
    bars.fill(canvas)
    canvas.level("rule", BASE)
    canvas.level("usual", float(bars.y(float(np.median(days.counts)))))
    canvas.axis(BASE, [], [(bars.centres[day - 1], str(day)) for day in (1, 5, 10, 15, 20, 25, 31)])
    for bar in np.flatnonzero(days.marked):
        canvas.callout(bars.centres[bar], bars.tops[bar], f"day {bar + 1}", f"in {counted(days.counts[bar], 'row')}")
    return Picture(canvas.markup(), "Rows by day of the month. The dashed line is a typical day.")


def _commonest(finding: Finding, tally: Tally, marks: Ints) -> Picture | None:
    """Set the suspect values among the commonest, for a column whose values have no order."""
    counts = tally.counts * tally.exact
    entries = {*np.argsort(-counts, kind="stable")[:6].tolist(), *np.flatnonzero(marks)[:4].tolist()}
    rows = [(int(counts[i]), int(marks[i]), spell(tally.decode(tally.values[i]))) for i in sorted(entries) if counts[i]]
    rows += [(tally.words[word], tally.words[word], spell(word)) for word in tally.words if word in finding.values][:4]
    return Picture(_ranking(finding, rows), "The commonest values, and the suspect ones.") if rows else None


def _blanks(finding: Finding, tally: Tally) -> Picture:
    rows = [(finding.count, finding.count, "blank"), (tally.rows - finding.count, 0, "filled")]
    return Picture(_ranking(finding, [row for row in rows if row[0] > 0]), "Blank and filled cells.")


def _ranking(finding: Finding, rows: list[tuple[int, int, str]]) -> Markup:
    """One lying bar, longest first, for each count of rows, count of suspect ones and label."""
    rows = sorted(rows, key=lambda row: -row[0])
    canvas = Canvas(32 * len(rows) + 2, f"{finding.column}: {finding.message}", "chart list")
    for position, (count, suspect, label) in enumerate(rows):
        y, end = 32 * position, max(1000 * count / rows[0][0], 5)
        canvas.boxes("bar", [(0, end, y + 18, y + 26)])
        if suspect:
            canvas.boxes("bar suspect", [(0, max(end * suspect / count, 5), y + 18, y + 26)])
        style = "callout start" if suspect else "aside start"
        canvas.text(
            0, y + 13, clip(plain(label), 30), style, f"in {'some of ' * (0 < suspect < count)}{counted(count, 'row')}"
        )
    return canvas.markup()

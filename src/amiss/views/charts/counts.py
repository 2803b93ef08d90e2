"""Pictures that count rows: by value, by day of the month, or for the commonest values."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from markupsafe import Markup

from amiss.findings import Finding, Repair
from amiss.tally import Ints, Mask, Tally
from amiss.views.charts.bars import Bars
from amiss.views.charts.canvas import Canvas, Picture, captioned
from amiss.views.charts.histogram import Axis, Histogram, ends_of, histogram, telling
from amiss.views.charts.labels import Callout, Tick, fitted
from amiss.views.charts.marks import marked, suspect_words
from amiss.views.charts.ticks import ticks
from amiss.views.escaping import clip, plain
from amiss.wording import counted, figure, spell

HEIGHT, BASE, RISE = 236, 200, 168
BINS = 56
# More labels than this would hide the picture.
LABELS = 3


def distribution(finding: Finding, tally: Tally, description: str, *, whole: bool) -> Picture:
    """Draw a finding against the rest of its column, which is `whole` unless placeholders were left out."""
    canvas = Canvas(HEIGHT, description)
    drawn = telling(tally, finding, BINS, small=False)
    bars = Bars(drawn, BASE, RISE, drawn.top)
    peaks = drawn.peaks
    shaded = peaks and not drawn.partial and len(tally) > 3 * BINS  # with fewer values, the stems are the shape
    if shaded:
        _shade(canvas, histogram(tally, [finding], BINS), bars)
    _grid(canvas, bars)
    (bars.stems if peaks else bars.fill)(canvas)
    bars.frame(canvas, tally)
    marks = marked(tally, [finding])
    shown = int(marks.sum()) + sum(suspect_words(tally, [finding]).values())
    if not finding.grid:
        _label_suspects(canvas, bars, tally, marks, exact=shown == finding.count)
    if finding.repair and finding.values and isinstance(finding.values[0], int | float):
        _show_repair(canvas, bars, finding.repair, finding.values[0])
    caption = "Rows at each single value" if peaks else "Rows by value"
    caption += ", over the column's shape" * shaded + ", with the round ones marked" * bool(finding.grid)
    remarks = {
        "placeholders left out": not whole,
        "close-up": drawn.partial,
        "log scale": drawn.axis.log,
        "broken axis": bars.islands,
        "slashed bars are cut short": (bars.counts > bars.top).any(),
        "all groups": finding.group is not None,
    }
    return Picture(canvas.markup(), captioned(caption, remarks), shown)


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
            canvas.scale(y, label)


def _label_suspects(canvas: Canvas, bars: Bars, tally: Tally, marks: Ints, *, exact: bool) -> None:
    """Name the suspect values above their bars: one by one if they are piles, and otherwise in clusters.

    Where other columns pick the rows, or the tally is condensed, the marks may not be `exact`, and get no count.
    """
    drawn = bars.histogram
    labels = [
        (island.rows, len(drawn.counts) + position, island.label)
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
        labels.append((int(marks[cluster].sum()), int(drawn.bin_of(anchor)), " ".join(ends_of(tally, cluster))))
    for count, bar, text in sorted(labels, reverse=True)[:LABELS]:
        # A stem is as tall as all the rows with its value, of which only some may be suspect.
        among = f"{count:,} of {bars.counts[bar]:,} rows" if drawn.peaks and count < bars.counts[bar] else None
        _name(canvas, bars, bar, clip(plain(text), 24), f"in {among or counted(count, 'row')}" * exact)


def _name(canvas: Canvas, bars: Bars, bar: int, text: str, after: str) -> None:
    canvas.callouts.append(Callout(float(bars.centres[bar]), float(bars.tops[bar]), text, after, BASE - 8))


def _show_repair(canvas: Canvas, bars: Bars, repair: Repair, value: float) -> None:
    repaired = value * repair.factor + repair.offset
    if bars.histogram.ends[0] <= repaired <= bars.histogram.ends[1]:
        point = float(bars.x(repaired)), float(bars.tops[int(bars.histogram.bin_of(repaired))])
        canvas.dots("expected", [point])
        canvas.dots("hole", [point])
        canvas.callouts.append(Callout(*point, figure(repaired), "if repaired", BASE - 8, "aside"))


def days_of_month(days: Histogram, description: str) -> Picture:
    canvas = Canvas(HEIGHT - 10, description)
    bars = Bars(days, BASE, RISE, int(days.counts.max()))
    _grid(canvas, bars)
    bars.fill(canvas)
    canvas.level("usual", float(bars.y(float(np.median(days.counts)))))
    canvas.axis(BASE, [Tick(bars.centres[day - 1], BASE, [str(day)]) for day in (1, 5, 10, 15, 20, 25, 31)])
    for bar in np.flatnonzero(days.marked).tolist():
        among = f"{days.marked[bar]:,} of " * bool(days.marked[bar] < days.counts[bar])
        _name(canvas, bars, bar, f"day {bar + 1}", f"in {among}{counted(days.counts[bar], 'row')}")
    caption = "Rows by day of the month. The dashed line is a typical day."
    return Picture(canvas.markup(), caption, int(days.marked.sum()))


def commonest(finding: Finding, tally: Tally, description: str) -> Picture | None:
    """Set the suspect values among the commonest, for a column whose values have no order."""
    counts, marks = tally.counts * tally.exact, marked(tally, [finding])
    entries = {*np.argsort(-counts, kind="stable")[:6].tolist(), *np.argsort(-marks)[: min((marks > 0).sum(), 4)]}
    rows = [(int(counts[i]), int(marks[i]), spell(tally.decode(tally.values[i]))) for i in sorted(entries) if counts[i]]
    rows += [(count, count, spell(word)) for word, count in suspect_words(tally, [finding]).items()][:4]
    return ranking(rows, "The commonest values, and the suspect ones.", description) if rows else None


def ranking(rows: list[tuple[int, int, str]], caption: str, description: str) -> Picture:
    """One lying bar, longest first, for each count of rows, count of suspect ones and label."""
    rows = sorted((row for row in rows if row[0] > 0), key=lambda row: -row[0])
    canvas = Canvas(32 * len(rows) + 2, description)
    canvas.gutter = 0
    for position, (count, suspect, label) in enumerate(rows):
        y, end = 32 * position, max(1000 * count / rows[0][0], 5)
        canvas.boxes("bar", [(0, end, y + 19, y + 27)])
        canvas.boxes("bar suspect", [(0, max(end * suspect / count, 5), y + 19, y + 27)] * bool(suspect))
        after = f"in {f'{suspect:,} of ' * (0 < suspect < count)}{counted(count, 'row')}"
        canvas.text(0, y + 13, fitted(label, after), "callout start" if suspect else "aside start", after)
    return Picture(canvas.markup(), caption, sum(suspect for _, suspect, _ in rows))


def shares(tally: Tally, findings: Sequence[Finding], height: int) -> Markup:
    """Draw the commonest values as lengths of one strip."""
    marks = marked(tally, findings)
    order = np.argsort(-tally.counts, kind="stable")
    shown = order[(np.arange(len(order)) < 10) | (marks[order] > 0)][:16]
    words = list(suspect_words(tally, findings).values())
    counts = np.array([*tally.counts[shown], *words], dtype=np.int64)
    return strip(counts, np.array([*marks[shown], *words]) > 0, tally.rows, height)


def strip(counts: Ints, suspect: Mask, rows: int, height: int) -> Markup:
    ends = np.cumsum(counts) * 1000 / max(rows, 1)
    starts = np.append(0, ends[:-1])[: len(ends)]
    top = np.full(len(ends), height - 10)
    boxes = np.column_stack([starts, np.maximum(ends - 10, starts + np.where(suspect, 20, 8)), top, top + 10])
    canvas = Canvas(height, style="spark")
    canvas.boxes("shade", [(ends.max(initial=0), 1000, height - 10, height)])
    canvas.boxes("bar", boxes[~suspect])
    canvas.boxes("bar suspect", boxes[suspect])
    return canvas.markup()

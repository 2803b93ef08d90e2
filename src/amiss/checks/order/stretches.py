"""From stretches to candidates: one for each series and kind, told by its clearest stretch."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from amiss.cells import Cells, Condition
from amiss.checks.candidate import Candidate
from amiss.checks.order.messages import describe, slipped
from amiss.checks.order.search import Sighting
from amiss.checks.order.series import Ordered
from amiss.checks.resolve import WARN
from amiss.findings import LISTED, Finding, Line
from amiss.stats.order.bearings import Compass
from amiss.stats.order.traces import spanned
from amiss.tally import DAY, Ints, Value

# A column's findings in more series than this are told as one.
_SERIES_TOLD = 4
# A stretch is asked about only if it is nearly a warning, since a long series has many that are slightly odd.
_WORTH_ASKING = 0.35
_POINTS = 400
_SEVERAL = {
    "stuck": "Stuck {:,} times",
    "copied": "{:,} copied blocks",
    "interpolated": "{:,} straight lines",
    "blip": "{:,} blips",
    "shift": "{:,} stretches at another level",
}
_ADVICE = {
    "stuck": "check whether the sensor froze or a gap was filled with one value; if so, treat the stretch as missing",
    "copied": "check whether a gap was filled from elsewhere; if so, treat the stretch as missing",
    "interpolated": "these were probably drawn across a gap: leave them out of anything that measures variation",
    "blip": "check these readings at their source; if they are glitches, treat them as missing",
    "shift": "find out what changed then (a unit, a sensor, a definition) before comparing the two sides",
}


def candidates(table: Ordered, seen: Sighting) -> Iterator[Candidate]:
    traces, believed = seen.traces, np.flatnonzero(seen.confidence >= WARN)
    if not len(believed) and seen.confidence.max() >= _WORTH_ASKING:
        believed = seen.confidence.argmax(axis=0, keepdims=True)
    first, last = seen.found.first[believed], seen.found.last[believed]
    if seen.kind == "shift" and len(believed):
        believed, first, last = _displaced(seen, believed)
    columns, trace = traces.column(first), traces.trace(first)
    for column in np.unique(columns):
        own = np.unique(trace[columns == column])
        for told in [own] if len(own) > _SERIES_TOLD else own[:, None]:
            chosen = np.isin(trace, told)
            yield _candidate(table, seen, believed[chosen], first[chosen], last[chosen])


def _displaced(seen: Sighting, believed: Ints) -> tuple[Ints, Ints, Ints]:
    """What each break sets apart: the side up to a break that undoes it, or else the shorter."""
    traces, at, compass = seen.traces, seen.found.first, Compass(seen.traces)
    owner, parts = traces.trace(at), {}
    before, after = (compass.from_cut(seen.found.facts[side], owner) for side in ("before", "after"))
    jump = after - before
    for one in believed[np.argsort(seen.confidence[believed])]:
        start, end = traces.edges[owner[one] : owner[one] + 2]
        bounds = at[(owner == owner[one]) & ((jump / jump[one] < -1 / 3) | (seen.confidence >= WARN))]
        since, until = bounds[bounds < at[one]].max(initial=start), bounds[bounds > at[one]].min(initial=end)
        is_later = until - at[one] <= at[one] - since
        if since > start or until < end:
            usual = np.median(compass.from_cut(traces.y[traces.sampled[owner[one]]], owner[one]))
            is_later = abs(after[one] - usual) > abs(before[one] - usual)
        parts[(at[one], until - 1) if is_later else (since, at[one] - 1)] = one
    first, last = np.array(sorted(parts)).T
    return np.array([parts[ends] for ends in sorted(parts)]), first, last


def _candidate(table: Ordered, seen: Sighting, members: Ints, first: Ints, last: Ints) -> Candidate:
    traces, layout, kind = seen.traces, table.layout, seen.kind
    clearest = int(np.lexsort((last - first, seen.confidence[members].round(2)))[-1])
    if seen.confidence[members[clearest]] < WARN + 0.01:
        clearest = int(seen.confidence[members].argmax())
    index, start, end = int(members[clearest]), int(first[clearest]), int(last[clearest])
    name, row = layout.columns[traces.column(first)[0]], int(traces.row(first)[clearest])
    words, labels = describe(table, seen, index, start, end), table.cells(layout.by, traces.row(first))
    message, series = words.message, len(set(labels))
    repair = words.repair if len(members) == 1 else None
    if kind == "blip" and (repair := slipped(traces, first, last)):
        message += f", and would fit after {repair.name}"
    if layout.by:
        message = f"in {table.series(row)}, {message}"
    if len(members) > 1:
        message += f" (the clearest of {len(members):,} such{f', in {series:,} series' * (series > 1)})"

    starts, ends = (table.cells(layout.time, traces.row(places)) for places in (first, last))
    places = spanned(first, last)
    values = [value for (value,) in table.cells([name], traces.row(np.r_[start, first, places[:LISTED]]))]
    cells = tuple(
        Cells(
            name,
            (value,) * (kind == "stuck" or (since == until and table.has_ties)),
            where=(*map(_is, layout.by, label), *times),
        )
        for label, since, until, value in zip(labels, starts, ends, values[1:], strict=False)
        for times in ([tuple(map(_is, layout.time, since))] if since == until else table.between(since, until))
    )
    spans = [
        f"{table.series(a)}, ".removeprefix(", ") + table.when(a) + f" to {table.when(b)}" * (a != b)
        for a, b in zip(traces.row(first[:LISTED]).tolist(), traces.row(last).tolist(), strict=False)
    ]
    finding = Finding(
        kind=kind,
        level="warning",
        cause="unclear" if kind == "shift" else "error",
        column=name,
        values=tuple(dict.fromkeys(values))[:LISTED],
        count=len(places),
        related=(*words.related, *layout.time, *layout.by),
        group=labels[0][0] if series == len(layout.by) == 1 else None,
        message=message,
        advice=_ADVICE[kind],
        evidence={"stretches": spans} if len(members) > 1 else {},
        headline=_SEVERAL[kind].format(len(members)) + f", {len(places):,} rows in all" * (len(places) > len(members))
        if len(members) > 1
        else None,
        cells=cells,
        repair=repair,
        line=_line(table, seen, index, start, end, places),
    )
    evidence = {clue: float(figures[index]) for clue, figures in seen.found.evidence.items()}
    return Candidate(
        finding=finding, topic=seen.topic, evidence=evidence, reasons=words.reasons, question=words.question
    )


def _is(name: str, value: Value | None) -> Condition:
    return Condition(name, (value,))


def _line(table: Ordered, seen: Sighting, index: int, first: int, last: int, suspect: Ints) -> Line:
    traces, clock, length = seen.traces, table.layout.clock, last - first + 1
    start, end = traces.edges[traces.trace(np.array(first)) + np.arange(2)]
    source = int(seen.found.facts["source"][index]) if "source" in seen.found.facts else first
    source = source if max(start, first - 10 * length) <= source < first else first
    low, high = max(source - max(2 * length, 60), start), min(last + max(2 * length, 60), end - 1)
    ends = [first - 1, first, last, last + 1, low + traces.y[low:high].argmin(), low + traces.y[low:high].argmax()]
    at = np.union1d(np.linspace(low, high, _POINTS).astype(np.int64), np.array(ends).clip(low, high))
    x, name = traces.clock[traces.row(at)], table.layout.time[0]
    return Line(
        "date" if clock.since_1970 and len(clock.units) > 1 else name,
        "datetime" if clock.since_1970 else "number",
        (x * DAY).round(-3) if clock.since_1970 else x / (clock.units[name] or 1),
        traces.y[at],
        np.isin(at, suspect),
        rows=int(((suspect >= low) & (suspect <= high)).sum()),
        original=(at >= source) & (at < source + length) if source < first else None,
    )

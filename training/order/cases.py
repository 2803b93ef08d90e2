"""Series whose faults are known: labelled, public and simulated ones, as they are and with faults planted."""

from __future__ import annotations

from dataclasses import dataclass, replace
from unittest.mock import patch

import numpy as np

from amiss.auditing import audit_source
from amiss.checks.order import series
from amiss.engines import open_source
from amiss.stats.order.traces import Traces
from amiss.table import Reading
from training.order.planting import plant
from training.order.simulation import PLAIN, SORTS, between, simulate
from training.tables import public_table, truths, unlabelled_names

KINDS = ["stuck", "copied", "interpolated", "blip", "shift"]
HONEST, UNSURE, ANY = 0, -1, len(KINDS) + 1
_LARGE = ((100, 1_000), (300, 200), (1_000, 300), (200_000, 1), (2_000, 200))
# The kinds that may be credited with an event of each label.
_LABELS = {"spike": "blip", "dropout": None, "other": None}


@dataclass(frozen=True)
class Case:
    """Traces with the truth of each cell: HONEST, UNSURE, ANY fault, or 1 + the number of a kind."""

    name: str
    traces: Traces
    truth: np.ndarray
    origin: str
    weight: float
    planted: bool = False


def ordered(data):
    """The table as the audit puts it in order, or None."""
    seen, pieces = [], series.pieces
    with patch.object(series, "pieces", lambda *arguments: seen.extend(pieces(*arguments)) or ()):
        audit_source(open_source(data, reading=Reading()), kinds=("placeholder", "stuck"), locate=False)
    return seen[0] if seen else None


def source_of(facts):
    return facts["source"].split(":")[1]


def labelled(folder, weight):
    for name, facts in truths(folder).items():
        if table := ordered(folder / name):
            columns = table.layout.columns
            truth = np.array([[HONEST if each in facts["judged"] else UNSURE] * table.frame.height for each in columns])
            for event in (*facts["arguable"], *facts["events"]):
                kind = _LABELS.get(event.get("kind"), event.get("kind"))
                code = UNSURE if event in facts["arguable"] else KINDS.index(kind) + 1 if kind else ANY
                if event["column"] in columns:
                    truth[columns.index(event["column"]), event["start"] : event["end"] + 1] = code
            yield Case(name, table.traces, truth[:, table.rows].ravel().astype(np.int8), source_of(facts), weight)


def public(listing):
    for name in unlabelled_names(listing):
        if table := ordered(public_table(name)):
            traces = table.traces.take(table.traces.cell < min(table.traces.cell[-1] + 1, 60_000))
            yield Case(name, traces, np.zeros(traces.cell[-1] + 1, dtype=np.int8), "public", 1.5)


def simulated(rng, count):
    sorts = [*SORTS, *PLAIN, *["season", "demand", "weather"] * 2, "solar", "floor", "epidemic", "rain", "switched"]
    sorts += ["scheduled"]
    shapes = [(sort, n, series, 1) for sort in PLAIN for n, series in _LARGE]
    shapes += [(sort, 40_000, 1, 1) for sort in sorts]
    for number in range(count):
        n = between(rng, 50, 600) if rng.random() < 0.25 else between(rng, 600, 12_000)
        shapes.append(
            (sorts[number % len(sorts)], int(n), rng.choice([1, 1, 1, 4]) if n < 4_000 else 1, rng.choice([1, 1, 1, 3]))
        )
    for sort, *shape in shapes:
        panel = simulate(rng, sort, *shape)
        columns, count, n = panel.values.shape
        for _ in range(rng.choice([0, 0, 1, 4]) * (n > 200)):  # outages, across which the level may move
            start = rng.integers(n)
            panel.values[..., start : start + int(between(rng, 2, n / 6))] = np.nan
        panel.values[..., rng.random(n) < rng.choice([0, 0, 0, 0, 0.02, 0.2])] = np.nan
        clock = np.tile(np.arange(n) * panel.tick, count)
        traces = Traces.of(panel.values.reshape(columns, -1), clock, np.arange(count) * n, dated=True)
        yield Case(sort, traces, np.zeros(panel.values.size, dtype=np.int8), "simulated", 1.5 + 2 * (sort in PLAIN))


def with_faults(rng, case, kind):
    """A copy with faults of this kind in one series, at times in all its columns, and at times with others."""
    traces = case.traces
    y, truth = traces.y.copy(), np.where(case.truth, UNSURE, HONEST).astype(np.int8)
    trace, twin = rng.integers(len(traces.sizes), size=2)
    heads, size = traces.row(traces.edges[:-1]), traces.sizes[trace]
    fellows = np.flatnonzero((heads == heads[trace]) & (traces.sizes == size))
    is_logger = kind != "copied" and rng.random() < 0.4
    is_twin = trace != twin and size == traces.sizes[twin]
    counts = {"blip": [1, 1, 1, 2, 4, 12, 30], "shift": [1, 1, 1, 2]}.get(kind, [1, 1, 1, 2, 4, 10])
    kinds = [kind] * min(rng.choice(counts), 1 + size // 150) + [rng.choice(KINDS)] * (rng.random() < 0.2)
    burst = rng.integers(8, size - 100) if size > 600 and rng.random() < 0.15 else 0
    for number, each in enumerate(kinds if size >= 60 else ()):
        # Glitches often come in bursts.
        span = (start := burst + 3 * number + rng.integers(2), start) if each == "blip" and burst else None
        for one in fellows[:4] if is_logger else [trace]:
            own, other = (slice(*traces.edges[at : at + 2]) for at in (one, twin))
            new, tick = traces.y[own].copy(), traces.tick[one] if traces.dated else 1
            if planted := plant(rng, each, new, tick, y[other] if is_twin else None, span):
                span, cells = planted, traces.cell[own][planted[0] : planted[1] + 1]
                if not truth[max(cells[0] - 1, 0) : cells[-1] + 2].any():
                    y[own] = np.where(y[own] == traces.y[own], new, y[own] + (new - traces.y[own]))
                    truth[cells] = KINDS.index(each) + 1
    is_new = (truth == KINDS.index(kind) + 1).any()
    return replace(case, traces=replace(traces, y=y), truth=truth, planted=True) if is_new else None


def verdicts(kind, case, found):
    """For each stretch: 1 for a fault of this kind, 0 if it is honest, and -1 if it teaches nothing."""
    truth, code = case.truth[case.traces.cell], KINDS.index(kind) + 1

    def share(mask, first, last):
        sums, first, last = np.append(0, np.cumsum(mask)), first.clip(0), last.clip(max=len(mask) - 1)
        return (sums[last + 1] - sums[first]) / (last - first + 1)

    if kind == "shift":
        inside = share((truth == code) | (truth == ANY), found.first - 8, found.first + 7)
        fault = (inside > 0) & (inside < 1) & (share(truth == code, found.first - 8, found.first + 7) > 0)
    else:
        fault = share((truth == code) | (truth == ANY) & (kind in ("stuck", "blip")), found.first, found.last) >= 0.5
        if kind == "blip":
            fault &= share(truth != HONEST, found.first - 8, found.last + 8) < 0.9
    touched = share(truth != HONEST, found.first - 1, found.last + 1) > 0
    if kind == "shift":  # it shows all along its trace
        touched |= (
            np.isin(case.traces.trace(found.first), case.traces.trace(np.flatnonzero(truth == code))) & case.planted
        )
    if kind == "copied":  # the judge is not asked which of the two is the copy
        fault |= share(truth == code, found.facts["source"], found.facts["source"] + found.last - found.first) >= 0.5
    return np.where(fault, 1, np.where(touched, -1, 0))

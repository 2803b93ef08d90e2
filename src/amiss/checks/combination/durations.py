"""The time between two date columns, audited like any measure although no column holds it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from amiss.cells import Cells, Condition
from amiss.checks import extreme
from amiss.checks.candidate import Candidate
from amiss.checks.combination.orders import Lag
from amiss.checks.combination.suspect import MOST_SUSPECTS
from amiss.checks.context import Context
from amiss.engines import matches
from amiss.engines.memory import MemorySource
from amiss.files import nameless
from amiss.findings import LISTED
from amiss.formulas import UNITS, Formula, spell_name
from amiss.row_rules import Rule
from amiss.table import Table
from amiss.tally import Ints
from amiss.wording import counted, figure, to_digits

_NAME = "lag"


def odd_durations(context: Context, lag: Lag) -> Iterator[Candidate]:
    """The candidates that a column of these durations would earn for its far values, described by the two dates."""
    frame = pl.DataFrame({_NAME: np.where(lag.seconds >= 0, lag.seconds, np.nan)}).fill_nan(None)
    source = MemorySource(Table(frame, (_NAME,)))
    summary = source.summarise([_NAME])
    alone, usual = Context.of(source, summary, {_NAME: None}), summary.tallies[_NAME].median
    for candidate in extreme.KIND.propose["shape"](alone):
        rows = np.flatnonzero(matches(frame, candidate.finding.cells))
        rows = rows[np.argsort(-np.abs(lag.seconds[rows] - usual), kind="stable")]
        # Durations near 0 are as ordinary as small amounts are.
        if len(rows) and (nearest := lag.seconds[rows[-1]]) > usual:
            yield _described(context, lag, candidate, rows, float(np.nanmax(lag.seconds[lag.seconds < nearest])), usual)


def _described(
    context: Context, lag: Lag, candidate: Candidate, rows: Ints, next_longest: float, usual: float
) -> Candidate:
    shortest = float(lag.seconds[rows[-1]])
    limit = _round_between(next_longest, shortest)
    rule = Rule(lag.end, Formula.of(f"{spell_name(lag.end)} - {spell_name(lag.start)} <= {limit}"))
    held = context.summary.held
    ends = nameless(held[lag.end]).gather(rows[:LISTED])
    span = f"from {lag.start} to {lag.end}"
    finding = replace(
        candidate.finding, column=lag.end, related=(lag.start,), values=tuple(dict.fromkeys(ends)), count=len(rows),
        cells=rule.cells, rule=rule, repair=None, evidence={"longest_in_seconds": float(lag.seconds[rows[0]])},
        headline=f"{counted(len(rows), 'row lasts', 'rows last')} over {limit}",
        message=f"the time {span} is over {limit} in {counted(len(rows), 'row')}, and up to "
        f"{_spelled(lag.seconds[rows[0]])}; "
        f"the next longest is {_spelled(next_longest)} and the median {_spelled(usual)}",
        advice=f"check both dates at the source; a late {lag.end} often means that nobody recorded the real one",
    )  # fmt: skip
    # No limit is written down for durations that look real, so a note names them by their dates.
    dates = zip(*(nameless(held[name]).gather(rows[:MOST_SUSPECTS]) for name in (lag.start, lag.end)), strict=True)
    cells = tuple(Cells(lag.end, (end,), where=(Condition(lag.start, (start,)),)) for start, end in dates)
    advice = "keep them unless the source shows a mistake"
    note = candidate.otherwise and replace(finding, cause="genuine", rule=None, cells=cells, advice=advice)
    return replace(
        candidate, finding=finding, reasons={}, question=f"Can the time {span} be over {limit}?", otherwise=note
    )


def _unit(seconds: float) -> str:
    return next((unit for unit, size in UNITS.items() if unit != "week" and seconds >= 2 * size), "second")


def _spelled(seconds: float) -> str:
    """A duration in the unit that suits it.

    >>> _spelled(690), _spelled(86_000)
    ('11.5 minutes', '23.9 hours')
    """
    return f"{figure(to_digits(seconds / UNITS[_unit(seconds)], 3))} {_unit(seconds)}s"


def _round_between(low: float, high: float) -> str:
    """The roundest duration that parts these two.

    >>> _round_between(3 * 3600, 23 * 3600)
    '10 hours'
    """
    unit = _unit(middle := (max(low, high / 10) * high) ** 0.5 * 0.75 + high / 4)
    choices = (to_digits(middle / UNITS[unit], digits) for digits in range(1, 16))
    return f"{next((one for one in choices if low <= one * UNITS[unit] < high), low / UNITS[unit]):.15g} {unit}s"

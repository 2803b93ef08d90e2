"""The five kinds that need order. One search of the table serves them all."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from amiss.checks.candidate import Candidate
from amiss.checks.context import Context
from amiss.checks.kind import Kind, Scope, Study
from amiss.checks.order.layout import SHORTEST, find_layout
from amiss.wording import listed

if TYPE_CHECKING:
    from amiss.checks.order.series import Ordered


def _read(context: Context) -> tuple[Iterable[Ordered], Scope]:
    """The table's series in order, a piece at a time, and what the report should say of that."""
    if (layout := context.derived(find_layout)) is None:
        needs = (
            f"no series in it has {SHORTEST} numbers at distinct times; name the columns that tell them apart with by"
        )
        return (), Scope((), [f"the order of {context.time} was not used: {needs}"] if context.time else [])
    from amiss.checks.order.series import pieces

    note = f"read in order of {listed(layout.time, most=6)}"
    note += f", as one series for each {listed(layout.by)}" if layout.by else ", as one series"
    frame, stretch, rows = context.summary.held, None, context.summary.rows
    if frame.height < rows:
        from amiss.engines.stretches import Queried, fetch_stretches

        source, time = context.source, layout.clock.weights
        part = isinstance(source, Queried) and fetch_stretches(source, context.summary, time, layout.by, layout.columns)
        if not part:
            return (), Scope((), [f"not {note}: the table is too large to be read so, in series of that shape"])
        frame, stretch = part.frame, part.stretch
    if stretch is not None:
        note += (
            f"; all {rows:,} rows were screened for repeats, lines and jumps, but only the {frame.height:,} in the most"
            " suspect stretches were judged, and searched for copies"
        )
    return pieces(context, layout, frame, stretch), Scope(layout.columns, [note])


def _study(context: Context) -> Study:
    tables, scope = _read(context)
    found: list[Candidate] = []
    for table in tables:
        from amiss.checks.order.excuses import rests
        from amiss.checks.order.search import search
        from amiss.checks.order.stretches import candidates

        stuck = None
        for seen in search(table.traces):
            found += candidates(table, seen)
            stuck = seen if seen.kind == "stuck" else stuck
        found += rests(table, stuck, context.findings)
    return Study(found, scope)


def _recurring(context: Context) -> Iterator[Candidate]:
    """Extremes are sought after order is, so they are excused last."""
    extremes = [one for one in context.findings if (one.kind, one.level) == ("extreme", "warning") and one.count > 4]
    for table in _read(context)[0] if extremes else ():
        from amiss.checks.order.excuses import peaks

        yield from peaks(table, extremes)


def _kind(name: str, finds: str, headline: str, replaces: str) -> Kind:
    def propose(context: Context) -> list[Candidate]:
        return [each for each in context.derived(_study).candidates if each.finding.kind == name]

    return Kind(
        name=name,
        finds=finds,
        propose={"order": propose, "rows": _recurring} if name == "blip" else {"order": propose},
        scope=lambda context: context.derived(_study).scope,
        headline=headline,
        terms={"stretches": "when"},
        picture="line",
        action="flag",
        hides=True,
        replaces=frozenset(f"cap spike unit-slip extreme combination {replaces}".split()),
        urgency=1.5,
    )


ORDER_KINDS = (
    _kind("stuck", "one value repeated for too long", "Stuck at {what} for {rows}", "placeholder"),
    _kind("interpolated", "stretches on a straight line", "A straight line runs through {rows}", ""),
    _kind("copied", "blocks that repeat another time, column or series", "A copy fills {rows}", ""),
    _kind("blip", "readings that leave their neighbours", "The series leaves its course in {rows}", "placeholder"),
    _kind("shift", "lasting steps in level or unit", "A step in level sets {rows} apart", "mixture"),
)

"""Every kind of finding. A new kind is one module, and one line here."""

from __future__ import annotations

from amiss.checks.kind import Kind, Scope


def _pending(name: str, finds: str, **fields: object) -> Kind:
    return Kind(name=name, finds=finds, propose={}, scope=lambda context: Scope(list(context.subjects)), **fields)  # type: ignore[arg-type]


KINDS: dict[str, Kind] = {
    kind.name: kind
    for kind in (
        _pending(
            "placeholder",
            "values that stand for missing",
            action="flag",
            hides=True,
            urgency=2,
            headline="{what} look{s} like a stand-in for missing",
        ),
        _pending("coarse-date", "dates known only to the month or year", picture="days", hides=True),
        _pending("cap", "piles at a limit", hides=True, urgency=1, headline="Values pile up at a limit: {what}"),
        _pending(
            "spike",
            "values that repeat too often",
            picture="stems",
            hides=True,
            headline="{what} repeat{s} far too often",
        ),
        _pending(
            "unit-slip", "values in another unit", urgency=2, headline="{what} look{s} like a slip of unit or scale"
        ),
        _pending("extreme", "values far from the rest", urgency=1, headline="{what} lie{s} far from the rest"),
        _pending("mixture", "two populations in one column"),
        _pending("heaping", "rounding by some of those who gave the values", picture="stems"),
        _pending("out-of-range", "values that a plan does not allow", urgency=3),
        _pending(
            "combination",
            "cells that the rest of their row contradicts",
            picture="scatter",
            urgency=1.5,
            headline="{what} {does} not fit with {related}",
        ),
    )
}

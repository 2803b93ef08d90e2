"""What the results of all the rules share."""

from __future__ import annotations

from collections.abc import Iterable
from textwrap import fill

from amiss.wording import counted, figure, spell


def infinities(count: int, fate: str = "flagged, and left out of the statistics") -> list[str]:
    """The note that reports infinite values, if there are any."""
    return [f"{counted(count, 'infinite value')}: {fate}"] if count else []


def all_equal(count: int) -> str:
    return f"all {count:,} finite values are equal, so there is no spread to judge by"


def described(headline: str, notes: Iterable[str]) -> str:
    """Lay out a result's repr: one line, then its notes."""
    lines = (fill(note, 100, initial_indent="  note: ", subsequent_indent=" " * 8) for note in notes)
    return "\n".join([headline, *lines])


def spell_limits(lower: float, upper: float) -> tuple[str, str]:
    """Spell two limits to four digits, or to as many more as it takes to show the space between them.

    >>> spell_limits(52.5, 112.54), spell_limits(1000.0123, 1000.0456)
    (('52.5', '112.5'), ('1,000.012', '1,000.046'))
    """
    size, width = max(abs(lower), abs(upper)), upper - lower
    if isinstance(lower, int) and isinstance(upper, int):
        return str(lower), str(upper)
    if lower == upper:
        return spell(lower), spell(upper)
    if not 0 < width < size / 20 or (width >= 50 and size < 1e15):
        return figure(lower), figure(upper)
    digits = min(len(str(int(size / width))) + 2, 17)
    return f"{lower:,.{digits}g}", f"{upper:,.{digits}g}"

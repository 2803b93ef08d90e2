"""How values and counts are spelled in messages."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time

from amiss.tally import Type, Value

HOLDS: dict[Type, str] = {
    "number": "numbers",
    "date": "dates",
    "datetime": "dates with times",
    "time": "times of day",
    "text": "text",
    "boolean": "true and false",
}


def spell(value: Value | None) -> str:
    """Spell a value of the table so that it can be searched for.

    >>> spell(200.0), spell(353.76999998), spell("?"), spell(date(1900, 1, 1))
    ('200', '353.76999998', '"?"', '1900-01-01')
    """
    if value is None:
        return "blank"
    if isinstance(value, str):
        return f'"{value if len(value) <= 60 else value[:57] + "..."}"'
    if isinstance(value, datetime):
        return value.isoformat(sep=" ").removesuffix(" 00:00:00")
    if isinstance(value, date | time):
        return value.isoformat()
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def to_digits(number: float, digits: int) -> float:
    """Round to significant digits.

    >>> to_digits(1234.5, 2), to_digits(0.1 + 0.2, 10)
    (1200.0, 0.3)
    """
    return float(f"{number:.{digits}g}")


def figure(number: float) -> str:
    """Spell a computed figure to about four digits.

    >>> figure(155.548), figure(1234567.8), figure(0.00123456)
    ('155.5', '1,234,568', '0.001235')
    """
    return f"{number:,.0f}" if math.isfinite(number) and 1000 <= abs(number) < 1e15 else f"{number:.4g}"


def share(part: float) -> str:
    """Spell a share as a percentage, never rounding to none or all.

    >>> share(0.487), share(0.0004), share(0.9999)
    ('49%', '0.04%', 'over 99%')
    """
    if 0.995 <= part < 1:
        return "over 99%"
    return f"{part:.0%}" if part >= 0.095 or part == 0 else f"{100 * part:.2g}%" if part >= 1e-4 else "under 0.01%"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Put a count before its noun.

    >>> counted(1, "row"), counted(4624, "row")
    ('1 row', '4,624 rows')
    """
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(items: Sequence[str], most: int = 4, word: str = "and") -> str:
    """Join items as a sentence would.

    >>> listed(["a", "b", "c"], most=2), listed(["a", "b", "c", "d"], most=2)
    ('a, b and c', 'a, b and 2 more')
    """
    shown = abridged(items, most, word="")
    return f" {word} ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def spell_all(values: Iterable[Value | None], most: int = 4, word: str = "and") -> str:
    """List values of the table.

    >>> spell_all([7.0, "?", None], word="or")
    '7, "?" or blank'
    """
    return listed(list(map(spell, values)), most, word)


def quoted(names: Iterable[str], most: int = 4) -> str:
    """List the names of columns or sheets."""
    return listed(list(map(repr, names)), most)


def abridged(items: Sequence[str], most: int, word: str = "and ") -> list[str]:
    """The first few items, and how many are left out. One past the `most` stays, since "1 more" would be no shorter.

    >>> abridged(["a", "b", "c", "d"], 2)
    ['a', 'b', 'and 2 more']
    """
    return [*items[:most], f"{word}{len(items) - most:,} more"] if len(items) > most + 1 else list(items)

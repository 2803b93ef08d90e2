"""The clauses that the messages of several kinds share."""

from __future__ import annotations

from collections.abc import Sequence

from amiss.cells import Condition
from amiss.tally import Tally, Value
from amiss.wording import counted, spell, spell_all

FIX_THE_SOURCE = "and fix the process that wrote it"
FLAG_ONLY = f"flag these rows rather than blank them, since a few may be honest, {FIX_THE_SOURCE}"
TOLERATE = (
    "check the source; if that cannot settle it, use the median and IQR, absolute error, robust regression or a log "
    "transform, knowing that these no longer estimate the mean or the total"
)


def treat_as_missing(what: str) -> str:
    return f"treat {what} as missing, {FIX_THE_SOURCE}"


def filling(values: Sequence[Value], count: int, rows: int) -> str:
    """The opening of most messages.

    >>> filling([0], 374, 768), filling([98, 99], 3, 768)
    ('0 fills 374 of 768 rows', '98 and 99 are in 3 of 768 rows')
    """
    if count == 1:
        return f"{spell_all(values)} appears once"
    one, many = ("is in", "are in") if count < 0.02 * rows else ("fills", "fill")
    return f"{spell_all(values, most=3)} {one if len(values) == 1 else many} {count:,} of {counted(rows, 'row')}"


def lying(others: Tally, noun: str = "value") -> str:
    """Say where the values that are not in doubt lie."""
    low, high = map(spell, others.ends)
    return f"every ordinary {noun} " + (f"is {low}" if low == high else f"lies between {low} and {high}")


def spanning(tally: Tally, values: Sequence[Value]) -> str:
    """Name a few values one by one, or many by their range."""
    if len(tally) > 3 or not tally.exact.all():
        low, high = map(spell, tally.ends)
        return f"{tally.n:,} values from {low} to {high}"
    return spell_all(values) + (f" ({tally.n:,} rows)" if tally.n > len(tally) else "")


def is_it_ever_real(value: Value, column: str, where: Sequence[Condition]) -> str:
    """The question about a value that honest rows may share. No blanks it, so it must mean that none of them does."""
    places = (f" where {one.column} is {'not ' * one.negate}{spell(one.values[0])}" for one in where)
    return f"Is {spell(value)} ever the real {column}{''.join(places)}?"


def is_it_real(values: Sequence[Value], column: str) -> str:
    """The usual question.

    >>> is_it_real([9], "grade"), is_it_real([8, 9], "grade")
    ('Is 9 a real value of grade?', 'Are 8 and 9 real values of grade?')
    """
    if len(values) == 1:
        return f"Is {spell_all(values)} a real value of {column}?"
    if len(values) <= 3:
        return f"Are {spell_all(values)} real values of {column}?"
    return f"Are values such as {spell_all(values[:2])} real in {column}?"

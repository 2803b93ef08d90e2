"""Notice that a file plainly spells its numbers or dates in another way than their given formats say."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from amiss.files.types.cell_shapes import nameless
from amiss.files.types.dates import Moment
from amiss.files.types.formats import Format
from amiss.files.types.numbers import Number

_FEWEST = 3  # one or two cells that fit only another spelling may be slips of the hand


def respelled(formats: Mapping[str, Format], batch: pl.DataFrame, separator: str) -> dict[str, Format]:
    """The columns that have other decimal or thousands marks, or the other order of day and month.

    A column that proves it settles those that could be read either way.

    >>> found = respelled({"cost": Number(decimal=",")}, pl.DataFrame({"cost": ["12.5", "8.25"]}), ",")
    >>> str(found["cost"])
    'number'
    """
    texts = {name: nameless(batch[name]) for name in formats}
    fits = {name: _fitting(format, texts[name]) for name, format in formats.items()}
    proven = {name: new for name in formats if (new := _proven(formats[name], fits[name], texts[name], separator))}
    habits = {_habit(new) for name, new in proven.items() if _habit(new) != _habit(formats[name])}
    following = {name: new for name in formats for new in reversed(fits[name]) if _habit(new) in habits}
    return following | proven


def may_follow(format: Format, some: pl.Series) -> bool:
    """Whether another column could settle the spelling of one that has these cells among its own.

    >>> may_follow(Number(), pl.Series(["1.250"])), may_follow(Number(), pl.Series(["1.250", "1.25"]))
    (True, False)
    """
    return bool(_lossless(format, [rival for rival in _rivals(format, some) if _habit(rival) != _habit(format)], some))


def _lossless(format: Format, rivals: Sequence[Format], text: pl.Series) -> dict[Format, pl.Series]:
    """The other spellings that lose no cell, with their values."""
    read = format.read(text).is_not_null()
    tried = {rival: rival.read(text) for rival in rivals}
    return {rival: values for rival, values in tried.items() if not values.filter(read).has_nulls()}


def _fitting(format: Format, text: pl.Series) -> dict[Format, pl.Series]:
    """Those of them that read the most cells."""
    whole = _lossless(format, _rivals(format, text), text)
    most = max((values.count() for values in whole.values()), default=0)
    return {rival: values for rival, values in whole.items() if values.count() == most}


def _proven(format: Format, fits: Mapping[Format, pl.Series], text: pl.Series, separator: str) -> Format | None:
    if not fits:
        return None
    rival, values = next(iter(fits.items()))
    gained = values.filter(format.read(text).is_null()).drop_nulls().n_unique()
    agreed = all(other.eq_missing(values).all() for other in fits.values())
    # Even one row will do, if its decimal mark is the one that goes with its separator.
    usual = (separator, _habit(rival)) in ((",", "."), (";", ","))
    enough = gained >= _FEWEST or (usual and 2 * gained > values.n_unique())
    return rival if agreed and enough else None


def _rivals(format: Format, text: pl.Series) -> list[Format]:
    if isinstance(format, Number):
        marks = [(decimal, group) for decimal, other in (".,", ",.") for group in ("", other, " ", "'")]
        numbers = [replace(format, decimal=decimal, group=group) for decimal, group in marks]
        return [
            (number.whole and number.widened(text, number.read(text))) or number
            for number in numbers
            if number != format
        ]
    if isinstance(format, Moment) and _habit(format):
        swapped = format.pattern.replace("%d", "\0").replace("%m", "%d").replace("\0", "%m")
        return [replace(format, pattern=swapped)]
    return []


def _habit(format: Format) -> str | None:
    """What one writer keeps to in every column: the decimal mark, or which of the day and the month comes first."""
    if isinstance(format, Moment) and format.pattern.startswith(("%d", "%m")):
        return format.pattern[:2] if "%d" in format.pattern and "%m" in format.pattern else None
    return format.decimal if isinstance(format, Number) else None

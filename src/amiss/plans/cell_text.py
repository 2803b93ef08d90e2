"""New cells and dropped rows as text, for the change log and for columns that stay text."""

from __future__ import annotations

import json

import narwhals as nw
import polars as pl

from amiss.engines.any_frame import Frame
from amiss.files.types.formats import named
from amiss.files.types.numbers import Number
from amiss.plans.write import literal
from amiss.tally import Value

_QUOTE = "\ufdd0\ufdef"  # Unicode sets these aside for a program's own use
# What JSON must escape in a string: the backslash first, then the usual marks, then the rare ones.
_JSON_ESCAPES = [(mark, json.dumps(mark)[1:-1]) for mark in dict.fromkeys([*'\\"\n\r\t', *map(chr, range(1, 32))])]
_USUAL_ESCAPES = 5


def spelled_as(value: Value, format: str | None) -> str:
    """A value in a column's own format, or plainly if it has none."""
    if format is None or isinstance(value, str):
        return literal(value) if isinstance(value, bool | float) else str(value)
    spelling = named(format)
    cell = pl.lit(value * 1e6 if isinstance(value, int | float) and format == "duration" else value)
    return str(pl.select(spelling.spell(cell if isinstance(spelling, Number) else cell.cast(spelling.dtype))).item())


def as_json(cells: dict[str, nw.Expr], frame: Frame) -> nw.Expr:
    """A row as a JSON object. Its own quotes are put in last, so that one round of escaping serves every cell."""
    pairs = [
        nw.concat_str(nw.lit(f"{_QUOTE}{name}{_QUOTE}: {_QUOTE}"), text, nw.lit(_QUOTE)).fill_null(
            f"{_QUOTE}{name}{_QUOTE}: null"
        )
        for name, text in cells.items()
    ]
    row = nw.concat_str(nw.lit("{"), nw.concat_str(pairs, separator=", "), nw.lit("}"))
    escapes = _JSON_ESCAPES[: None if frame.implementation.is_polars() else _USUAL_ESCAPES]  # SQL nests less deeply
    for mark, escape in [*escapes, (_QUOTE, '"')]:
        row = row.str.replace_all(mark, escape, literal=True)
    return row

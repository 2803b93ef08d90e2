"""One type for values that came in several. Where no other would hold them all, it is text."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import polars as pl

from amiss.files.write.text import as_text


def column_of(values: Sequence[Any]) -> pl.Series:
    """A column from single values of Python's own types.

    >>> column_of([1, 2.5]).to_list(), column_of([2**53 + 1, 2.5]).to_list()
    ([1.0, 2.5], ['9007199254740993', '2.5'])
    """
    types = set(map(type, values)) - {type(None)}
    if types == {int}:
        for dtype in (pl.Int64, pl.Int128):
            if (column := pl.Series(values, dtype=dtype, strict=False)).null_count() == values.count(None):
                return column
    elif types <= {int, float, Decimal}:
        exact = [value for value in values if type(value) in (int, Decimal)] if types - {float} else []
        if all(
            Decimal(repr(float(str(value)))) == value
            for value in exact
            if not (type(value) is int and abs(value) < 1e15)
        ):
            return pl.Series(
                [value and float(value) for value in values] if exact else values, dtype=pl.Float64, strict=False
            )
    elif len(types) == 1 and types <= {str, bool, date, datetime, time, timedelta}:
        return pl.Series(values)
    return pl.Series([value if value is None else _spelled(value) for value in values], dtype=pl.String)


def _spelled(value: Any) -> str:
    return str(value).removesuffix(".0") if type(value) is float else str(value)


def common_types(schemas: Sequence[Mapping[str, pl.DataType]]) -> tuple[dict[str, pl.DataType], set[str]]:
    """The columns that any of these parts has, and which of them are text only because the parts disagree."""
    seen: defaultdict[str, set[pl.DataType]] = defaultdict(set)
    for schema in schemas:
        for name, dtype in schema.items():
            seen[name] |= set() if dtype == pl.Null else {dtype}
    common = {name: _common(dtypes) for name, dtypes in seen.items()}
    return common, {name for name, dtype in common.items() if dtype == pl.String and len(seen[name]) > 1}


def _common(dtypes: set[pl.DataType]) -> pl.DataType:
    if len(dtypes) < 2:
        return next(iter(dtypes), pl.Null())
    if any(all(getattr(dtype, family)() for dtype in dtypes) for family in ("is_integer", "is_float", "is_nested")):
        with suppress(pl.exceptions.PolarsError):
            return pl.concat([pl.DataFrame(schema={"": dtype}) for dtype in dtypes], how="vertical_relaxed").dtypes[0]
    return pl.String()


def conformed(frame: pl.LazyFrame, dtypes: Mapping[str, pl.DataType]) -> pl.LazyFrame:
    """A part with just these columns, blank where it has none."""
    schema = frame.collect_schema()
    if list(schema.items()) == list(dtypes.items()):
        return frame
    own = {name: (pl.nth(position), dtype) for position, (name, dtype) in enumerate(schema.items())}

    def column(name: str, wanted: pl.DataType) -> pl.Expr:
        cells, dtype = own.get(name, (pl.repeat(None, pl.len()), pl.Null()))
        if wanted != pl.String:
            return cells.cast(wanted)
        return as_text(cells, dtype).str.strip_suffix(".0" * dtype.is_float())

    return frame.select(column(name, dtype).alias(name) for name, dtype in dtypes.items())

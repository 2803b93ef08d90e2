"""Settle what one column cannot: whether 1.250 is large or small, and whether 03/04 is in March or April."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import polars as pl

from amiss.files.types.dates import PIVOT, Moment
from amiss.files.types.formats import Format, Text
from amiss.files.types.inference import Inference
from amiss.files.types.numbers import INTEGER, Number
from amiss.immutable import immutable
from amiss.table import Reading
from amiss.wording import quoted

T = TypeVar("T")

_ORDERS = {"dmy": "day first", "mdy": "month first"}
_DECIMAL = "; --decimal . or --decimal , settles it"
_DAY_FIRST = "; --day-first or --month-first settles it"
_DAY_COUNT = (
    "left as numbers, since {} could count days from 1900, as in a spreadsheet, from 1960, as in SAS and Stata, "
    "or from 1970; the format 'date serial' reads a spreadsheet's"
)


@immutable
class Settled:
    """Each column's format, the table's conventions where its columns agree, and what is worth saying."""

    formats: Mapping[str, Format]
    decimal: str | None
    day_first: bool | None
    notes: tuple[str, ...]
    unsettled: tuple[str, ...]


class _Choice(NamedTuple):
    """A format, and a remark on it in which {} stands for an example. `doubtful` ones deserve a warning."""

    format: Format
    remark: str = ""
    doubtful: bool = False


def settle(columns: Sequence[Inference], reading: Reading, separator: str | None) -> Settled:
    """Choose a format for each column, letting those that are clear speak for those that are not."""
    standing = {column.name: column.verdict() for column in columns}
    clear = [formats[0] for formats in standing.values() if len(formats) == 1]
    decimal = reading.decimal or _only(each.decimal for each in clear if isinstance(each, Number) and _has_mark(each))
    order = _only(each.order for each in clear if isinstance(each, Moment) and each.order in _ORDERS)

    formats: dict[str, Format] = {}
    remarks: defaultdict[tuple[str, bool], list[Inference]] = defaultdict(list)
    for column in columns:
        choice = _choose(column, standing[column.name], decimal, order, separator)
        formats[column.name] = choice.format
        remarks[choice.remark or _remark(column, choice.format), choice.doubtful].append(column)
        if decimal == "," and choice.format == INTEGER and _words_stay_words(column):
            # The same integers, but a later batch's 2,5 will be read.
            formats[column.name] = replace(INTEGER, decimal=",")
            column.latest[formats[column.name]] = column.latest[choice.format]

    notes = {
        f"{quoted(each.name for each in members)}: {remark.format(_example(members[0]))}": doubtful
        for (remark, doubtful), members in remarks.items()
        if remark
    }
    day_first = None if order is None else order == "dmy"
    return Settled(formats, decimal, day_first, tuple(notes), tuple(filter(notes.__getitem__, notes)))


def _choose(
    column: Inference, formats: Sequence[Format], decimal: str | None, order: str | None, separator: str | None
) -> _Choice:
    numbers = {each.decimal: each for each in reversed(formats) if isinstance(each, Number)}
    moments = {each.order: each for each in reversed(formats) if isinstance(each, Moment) and each.order in _ORDERS}
    if len(numbers) == 2 and isinstance(formats[0], Number):
        if decimal or not column.rivals_differ:
            return _Choice(numbers[decimal or "."])
        return _choose_decimal(column, numbers, separator)
    if len(moments) == 2:
        if order or not column.rivals_differ:
            return _Choice(moments[order or "dmy"])
        return _choose_order(column, moments)
    if column.day_counts and isinstance(formats[0], Number):
        return _Choice(formats[0], _DAY_COUNT, True)
    return _Choice(formats[0])


def _choose_decimal(column: Inference, numbers: Mapping[str, Number], separator: str | None) -> _Choice:
    grouped = next((each for each in numbers.values() if each.group in (".", ",")), numbers["."])
    if grouped.group == "." and separator in (None, ","):  # where commas part cells, points mark decimals
        return _Choice(numbers["."])
    # Decimals are written to a fixed length or without their last zeros, so 980 beside 1.250 speaks of thousands.
    marked = [cell for cell in column.sample if grouped.group in cell]
    bare = [cell for cell in column.sample if cell.isdigit() and cell != "0"]
    if bare and (len(marked) >= 20 or any(cell.endswith("0") for cell in marked)):
        chosen = grouped
    elif separator == ";":
        return _Choice(Text(), "left as text, since {} could have a decimal mark or a thousands mark" + _DECIMAL, True)
    else:
        chosen = numbers["."]
    mark = "thousands" if chosen is grouped else "decimal"
    return _Choice(chosen, f"{{}} was taken to have a {mark} mark, which nothing proves{_DECIMAL}", True)


def _choose_order(column: Inference, moments: Mapping[str, Moment]) -> _Choice:
    for order, moment in moments.items():
        days = moment.read(column.sampled).drop_nulls().dt
        if days.day().n_unique() == 1 and days.month().n_unique() >= 4 and days.year().n_unique() >= 2:
            return _Choice(moment, f"{{}} was read {_ORDERS[order]}, which gives one date a month{_DAY_FIRST}", True)
    if moments["dmy"].pattern.startswith("%d."):
        return _Choice(moments["dmy"], "{} was read day first, as is usual with points" + _DAY_FIRST, True)
    by_day, by_month = (moments[order].read(column.sampled).is_null() for order in _ORDERS)
    if (by_day != by_month).any():
        return _Choice(
            Text(), "left as text, since some dates have the day first and others the month" + _DAY_FIRST, True
        )
    return _Choice(Text(), "left as text, since {} could have the day or the month first" + _DAY_FIRST, True)


def _remark(column: Inference, format: Format) -> str:
    if isinstance(format, Moment) and "%y" in format.pattern:
        return f"two-digit years were read as {1900 + PIVOT} to {1999 + PIVOT}"
    if isinstance(format, Number) and format.marks:
        return "footnote marks on numbers were ignored"
    if isinstance(format, Text) and not column.codes and 2 * column.values > column.word_count:
        return f"read as text, since much else stands among the {column.formats[0].noun}"
    return ""


def _example(column: Inference) -> str:
    """The cell that best shows the doubt: one with a mark in it, and with two different numbers."""
    cells = [cell for cell in column.sample if any(map(str.isdigit, cell))]
    return repr(max(cells, key=lambda cell: (not cell.isdigit(), cell[:2] != cell[3:5]), default=""))


def _words_stay_words(column: Inference) -> bool:
    return not column.words or not Number(decimal=",").read(pl.Series(list(column.words))).count()


def _has_mark(number: Number) -> bool:
    return not number.whole or number.group in (".", ",")


def _only(items: Iterable[T]) -> T | None:
    distinct = set(items)
    return distinct.pop() if len(distinct) == 1 else None

"""Find where a table ends: its footnotes and total rows."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from itertools import takewhile

import polars as pl

from amiss.files.csv.records import Record
from amiss.files.layout.row_shapes import Profile, filled, is_rule
from amiss.files.types import numbers
from amiss.files.types.cell_shapes import is_label, is_value

_NOTE = re.compile(
    r"""(?:(?:data\ )?sources?|(?:foot)?notes?|quelle|fuente|fonte|bron|notas?|stand|legend|key|symbols?
        |special\ values?|anmerkung\w*|fu(?:ß|ss)noten?|(?:last\ )?updated?|generated|created|exported
        |extracted|downloaded|printed|copyright|end\ of\ \w+)(?:\ ?[:\d]|\ (?:on|at|by|from|for)\ |s$)
    | end\ of\ \w+$ | .{2,40}:$
    | \(?c\)opyright | \(c\)\  | © | https?:// | \#\  | // | \x1a | ``` | [-_=*~]{3,}$
    | (?:\*+|[†‡¹²³]|\(?\w\)|\[\w{1,2}\]|\d/)\ ?[^\W\d].*\                     # a mark, and some words
    | \(?\d+\ (?:rows?|records?)\b""",
    re.IGNORECASE | re.VERBOSE,
)
_NOTE_WORD = re.compile("note|source|quelle|fuente|fonte|legend|end|eof", re.IGNORECASE)  # or else a category
_TOTAL = re.compile(
    r"""\W*(?:(?:grand|overall|report|sub)[-\ ]?|\w+\ (?=total\W*$))?
    (?:total(?:s|e|es|t|i)?|totaal|totaux|sum|summe|summa|suma|somme|soma|insgesamt|gesamt\w*|zusammen|ensemble|razem
    |celkem|yhteensä|toplam|итого|всего|合計|合计|总计|總計|합계|(?P<all>all)|(?P<mean>average|avg|mean|mittelwert|moyenne))
    (?:\W*|\W.{0,40})""",
    re.IGNORECASE | re.VERBOSE,
)


def count_footnotes(last_first: Iterable[Record], profile: Profile) -> int:
    """How many of a table's last records are notes.

    Having few cells is not enough, since a row may be nearly blank: the first note must show that it is one.
    """
    count, below = 0, None
    for seen, record in enumerate(last_first):
        if below is not None and _starts_notes(below, profile, parted=below.place > record.end + 1):
            count = seen
        if not _could_be_note(record, profile):
            break
        below = record
    return count


def _could_be_note(record: Record, profile: Profile) -> bool:
    if _NOTE.match(_first_cell(record)) and (filled(record) <= 2 or is_rule(record)):
        return True
    if profile.fill == 1:
        return bool(profile.values) and not profile.has_values(record)
    sparse = filled(record) <= max(1, profile.fill // 2)
    odd = len(record.cells) != profile.fields or (profile.fill == 2 and bool(profile.values))
    return sparse or profile.is_keyed(record) or (odd and not profile.has_values(record))


def _starts_notes(record: Record, profile: Profile, *, parted: bool) -> bool:
    first = _first_cell(record)
    column = record.cells.index(first)
    usual = profile.columns[column] if column < len(profile.columns) else []
    if profile.has_values(record) and (filled(record) > 1 or column in profile.values):
        return parted and (bool(_NOTE.match(first)) or profile.is_keyed(record))
    if profile.fill == 1 and not profile.values and not parted:  # in a lone column of text, anything may be a row
        return False
    if _NOTE.match(first):
        return sum(_NOTE.match(cell) is not None for cell in usual) < max(2, len(usual) / 4)
    if _NOTE_WORD.fullmatch(first) and (column in profile.values or len(record.cells) < profile.fields):
        return True
    if not is_label(first) or usual.count(first) > 1:
        return False
    words = len(first.split())
    if profile.fill == 1:
        return bool(profile.values) and words >= (3 if parted else 6)
    if column in profile.values:
        return parted or words >= 3
    longest = max((len(cell.split()) for cell in usual if cell != first), default=0)
    short = len(record.cells) < profile.fields and words > longest + 1
    return (
        (parted and (filled(record) == 1 or words > longest)) or short or (column == 0 and words >= max(6, 2 * longest))
    )


def _first_cell(record: Record) -> str:
    return next(filter(None, record.cells), "")


def count_totals(last_first: Sequence[Record], profile: Profile, others: pl.DataFrame, *, whole: bool) -> int:
    """How many of a table's last records are totals. `others` are its last rows, or all of them if `whole`."""
    labelled = list(takewhile(lambda record: _total_label(record) is not None, last_first))
    for count in range(len(labelled), 0, -1):
        rows = others.head(others.height - count)
        if rows.height and all(_is_total(record, profile, rows) for record in labelled[:count]):
            return count
    unlabelled = whole and others.height > 3 and last_first and not last_first[0].cells[0]
    if unlabelled and others.to_series(0).null_count() == 1:
        pairs = _beside_columns(last_first[0], profile, others.head(-1))
        return int(
            len(pairs) == filled(last_first[0]) and all(value and _adds_up(value, column) for value, column in pairs)
        )
    return 0


def _total_label(record: Record) -> re.Match[str] | None:
    return _TOTAL.fullmatch(next(filter(is_label, record.cells[:4]), ""))


def _is_total(record: Record, profile: Profile, rows: pl.DataFrame) -> bool:
    """The label is not enough, since "Total" is also a company and "All" a category."""
    label = _total_label(record)
    assert label is not None
    position = record.cells.index(label.string)
    if (rows.to_series(position).str.strip_chars() == label.string).any():
        return False
    if position in profile.values and profile.fill > 1:
        return True
    pairs = _beside_columns(record, profile, rows)
    member = _is_member(record, profile)
    if label["mean"]:
        return not member and any(
            math.isclose(value, sum(column) / len(column), rel_tol=0.01) for value, column in pairs
        )
    sums = [value for value, column in pairs if value and _adds_up(value, column)]
    if sums and (len(sums) == len(pairs) or max(map(abs, sums)) > 20):  # small counts add up by chance
        return True
    if member or label["all"] or len(label.string.split()) > 2:
        return False
    # With subtotals among the rows, or only some rows at hand, a total is merely far above the rest.
    above = sum(value > 1.2 * max(column) > 0 and value >= 0.3 * sum(column) for value, column in pairs)
    full = {position for position, column in enumerate(profile.columns) if len(column) == len(profile.rows)}
    lacks_text = bool(pairs) and not all(any(record.cells[at : at + 1]) for at in full - profile.values)
    towers = any(value > 10 * max(column) > 0 and value >= sum(column) for value, column in pairs)
    return rows.height > 4 and (lacks_text or towers or 2 * above >= len(pairs) > 0)


def _is_member(record: Record, profile: Profile) -> bool:
    """Whether it belongs to one of several categories, as a row does and a summary of all rows cannot."""
    pairs = zip(record.cells, profile.columns, strict=False)
    return any(
        is_label(cell) and not _TOTAL.fullmatch(cell) and 1 < column.count(cell) < len(column) for cell, column in pairs
    )


def _adds_up(value: float, column: Sequence[float]) -> bool:
    return len(column) > 1 and math.isclose(value, sum(column), rel_tol=0.002)


def _beside_columns(record: Record, profile: Profile, rows: pl.DataFrame) -> list[tuple[float, list[float]]]:
    """Each of the record's numbers, with the numbers above it."""
    pairs = []
    for position, cell in profile.under_values(record).items():
        formats = numbers.propose([cell, *filter(is_value, profile.columns[position])])
        if position < rows.width and is_value(cell) and formats:
            number = max(formats, key=lambda each: (formats[each], each.whole))
            value, column = number.read(pl.Series([cell]))[0], number.read(rows.to_series(position)).drop_nulls()
            if value is not None and len(column):
                pairs.append((float(value), column.to_list()))
    return pairs

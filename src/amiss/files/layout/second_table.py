"""Find where a second table starts below the first."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import dropwhile, islice

import polars as pl

from amiss.files.csv.records import BOOKKEEPING, Record
from amiss.files.layout.header import Header
from amiss.files.layout.row_shapes import filled, tidied
from amiss.files.types.cell_shapes import is_label, is_value

_MOST_GAPS = 50  # of each block, so that a file with a gap after every row stays quick
_REACH = 8  # the lines after a gap that may hold titles, the names and a first row


def second_header(frame: pl.DataFrame, header: Header) -> Record | None:
    """The names of another table among these records. Only a gap, and then perhaps titles, can lead to them."""
    blank = frame.to_series(0).is_null()
    for position in range(1, frame.width - len(BOOKKEEPING)):
        if not blank.any():
            return None
        blank &= frame.to_series(position).is_null()
    for gap in (blank & ~blank.shift(-1, fill_value=True)).arg_true().tail(_MOST_GAPS):
        records = (record_at(frame, index) for index in range(gap + 1, min(gap + 1 + _REACH, frame.height)))
        table = list(islice(dropwhile(lambda record: filled(record) < 2, records), 2))
        if len(table) > 1 and _heads(table[0], table[1].cells, header):
            return table[0]
    return None


def record_at(frame: pl.DataFrame, index: int) -> Record:
    *cells, place, end, fields, extra = frame.row(index)
    return Record(place, end, tidied(cells[:fields]) + [""] * extra)


def _heads(record: Record, below: Sequence[str], header: Header) -> bool:
    """Whether these are new names over values. In doubt the record is a row, or the heading of a section."""
    names, profile = list(filter(None, record.cells)), header.profile
    old = {cell for each in header.records for cell in each.cells}
    if not all(map(is_label, names)) or len(set(names)) < len(names) or 2 * len(old & set(names)) >= len(names):
        return False
    over_values = {
        at for at, (name, cell) in enumerate(zip(record.cells, below, strict=False)) if name and is_value(cell)
    }
    width = max(at for at, name in enumerate(record.cells) if name) + 1
    # One word among numbers may be a row's own, unless the rows have changed their shape too.
    narrower = width < len(profile.columns) and not any(below[width:]) and not over_values <= profile.values
    wider = bool(over_values) and len(record.cells) == len(below) > profile.fields
    return (len(over_values) > 1 or narrower or wider) and not profile.is_units(record) and not profile.familiar(record)

"""The rows of a table, a batch at a time, with an account of every record that is not one."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import polars as pl

from amiss.errors import AmissError
from amiss.files.csv.records import BOOKKEEPING, END, EXTRA, FIELDS, PLACE, Record
from amiss.files.layout.footer import count_footnotes, count_totals
from amiss.files.layout.header import Header
from amiss.files.layout.row_shapes import is_rule
from amiss.files.layout.second_table import record_at, second_header
from amiss.files.types.cell_shapes import is_value
from amiss.wording import counted, spell

_TAIL_CELLS = 200_000  # held back until it is known whether their rows are the last


@dataclass
class Ledger:
    """What one pass set aside or found short. `aside` holds a count and the first places for each reason."""

    rows: int = 0
    aside: dict[str, tuple[int, list[int]]] = field(default_factory=dict)
    footnotes: list[Record] = field(default_factory=list)
    totals: list[Record] = field(default_factory=list)
    sequel: Record | None = None  # the names of a second table, at which the pass ended
    short: Counter[int] = field(default_factory=Counter)
    first_short: dict[int, int] = field(default_factory=dict)
    reach: int = 0  # how many columns it takes to hold all the data
    last_line: int = 0

    def set_aside(self, reason: str, places: pl.Series) -> None:
        count, first = self.aside.get(reason, (0, []))
        self.aside[reason] = count + len(places), [*first, *places.head(3)][:3]


class DataRows:
    """The rows below a header. Each batch has the header's names, and the lines on which its rows start and end.

    `records` gives frames of records from a line on, with so many columns.
    """

    def __init__(self, header: Header, records: Callable[[int, int], Iterator[pl.DataFrame]], unit: str) -> None:
        self.header, self.unit = header, unit
        self._records = records
        self._width = len(header.names)
        self._named = max((len(record.cells) + header.shifted for record in header.naming), default=self._width)
        self._unnamed = [position for position, name in enumerate(header.names) if name in header.unnamed]
        rows = header.rows
        # Fields past the header's end are columns if nearly every row fills them, and otherwise a fault.
        self._overhang = len(rows) >= 5 and sum(any(row.cells[self._named :]) for row in rows) >= 0.8 * len(rows)
        self._ledger = Ledger()

    def __iter__(self) -> Iterator[pl.DataFrame]:
        ledger, held = Ledger(), None
        tail = min(max(_TAIL_CELLS // self._width, 50), 2000)
        for frame in self._records(self.header.start, self._width):
            ledger.last_line = frame[END][-1]
            if self._width > 1 and (names := second_header(frame, self.header)):
                ledger.sequel, ledger.last_line = names, names.place - 1
                frame = frame.filter(frame[PLACE] < names.place)
            frame = self._without_blanks(frame, ledger)
            held = frame if held is None else pl.concat([held, frame], rechunk=False)
            if held.height > 2 * tail:
                yield self._checked(held.head(-tail), ledger)
                held = held.tail(tail)
            if ledger.sequel:
                break
        if held is not None:
            yield self._checked(self._without_footer(held, ledger), ledger)
        if not ledger.rows:
            raise AmissError("it has a header but no rows")
        self._check_short(ledger)
        self._ledger = ledger

    def notes(self) -> list[str]:
        """What was set aside, once a pass is complete."""
        header, ledger = self.header, self._ledger
        extra = [record for record in header.records if record not in header.naming]
        parts = {"above the header": header.titles, "as part of the header": extra}
        notes = list(dict.fromkeys([*self._set_aside(parts), *self.dropped()]))
        if not header.records:
            notes.append(f"found no header, so the columns are numbered; --header-row {header.start} would make one")
        if self._width == 1 and re.search(r"[,;|\t].*[,;|\t]|  ", header.names[0]):
            notes.append("found only one column; if there are more, see that whole lines are not in quotes")
        if header.shifted:
            notes.append("the header is one name short, so the first column was taken for row names")
        elif self._overhang:
            notes.append(f"the header has {self._named} fields and the rows have more; the last columns are numbered")
        for reason, (count, places) in ledger.aside.items():
            more = ", ..." * (count > len(places))
            notes.append(f"skipped {counted(count, reason)} ({self.unit} {', '.join(map(str, places))}{more})")
        if short := self._short(ledger):
            first = min(map(ledger.first_short.__getitem__, short))
            rows = counted(sum(short.values()), "row")
            notes.append(f"{rows} end early, the first on {self.unit} {first}; their last cells were read as blank")
        return notes

    def dropped(self) -> list[str]:
        """Those of the notes that speak of what might have been rows."""
        titles, ledger = self.header.titles, self._ledger
        tabular = sum(sum(map(is_value, record.cells[:20])) > 1 for record in titles) >= 3
        above = titles if tabular else []
        notes = self._set_aside(
            {"above the header": above, "as a total": ledger.totals, "below the table": ledger.footnotes}
        )
        if names := ledger.sequel:
            notes.append(
                f"set aside all from {self.unit} {names.place} ({_quoted(names)}) on as a second table; "
                f"--header-row {names.place} reads that one"
            )
        return notes

    def _set_aside(self, parts: Mapping[str, list[Record]]) -> list[str]:
        def quote(records: list[Record]) -> str:
            first, last = records[0].place, records[-1].end
            span = f"{self.unit} {first}" if first == last else f"{self.unit}s {first} to {last}"
            return f"{span} ({_quoted(records[0])})"

        return [f"set aside {quote(records)} {where}" for where, records in parts.items() if records]

    def _without_blanks(self, frame: pl.DataFrame, ledger: Ledger) -> pl.DataFrame:
        for position in self._unnamed:
            if (column := frame.to_series(position)).count():
                frame.replace_column(position, column.set(column.str.strip_chars(" ,;\t\r") == "", None))
        if self._width == 1:  # there, a blank line is a blank cell
            return frame
        first = frame.to_series(0)
        blank = pl.all_horizontal(pl.exclude(BOOKKEEPING).str.strip_chars().fill_null("") == "") & (pl.col(EXTRA) == 0)
        return _without(frame, (first.is_null() | _is_padded(first)), blank, "blank row", ledger)

    def _without_footer(self, frame: pl.DataFrame, ledger: Ledger) -> pl.DataFrame:
        profile = self.header.profile
        frame = self._without_last_blanks(frame)
        if count := count_footnotes(_last_first(frame), profile):
            ledger.footnotes = [record for record in _last_first(frame.tail(count)) if any(record.cells)][::-1]
            frame = self._without_last_blanks(frame.head(-count))
        last = list(_last_first(frame.tail(3)))
        if count := count_totals(last, profile, frame.drop(BOOKKEEPING), whole=not ledger.rows):
            ledger.totals, frame = last[:count][::-1], frame.head(-count)
        if "blank row" in ledger.aside and frame.height:  # those after the last row are not worth a word
            count, places = ledger.aside.pop("blank row")
            after = (
                ledger.last_line - frame[END][-1] - sum(r.end - r.place + 1 for r in ledger.footnotes + ledger.totals)
            )
            if count > after:
                ledger.aside["blank row"] = count - after, places[: count - after]
        return frame

    def _without_last_blanks(self, frame: pl.DataFrame) -> pl.DataFrame:
        """A lone column ends with its last cell that holds something or is quoted."""
        if self._width > 1:
            return frame
        return frame.head(1 + max(frame.to_series(0).is_not_null().arg_true().tail(1), default=-1))

    def _checked(self, frame: pl.DataFrame, ledger: Ledger) -> pl.DataFrame:
        frame = self._without_intruders(frame, ledger)
        cells = frame.get_columns()[: self._width]
        long = frame[EXTRA] > 0
        for column in cells[self._named :] if not self._overhang else []:
            long |= column.is_not_null()
        if 2 * cells[-1].null_count() > frame.height:  # a blank field too many matters if it follows a pushed cell
            long |= (frame[FIELDS] > self._width) & cells[-1].is_not_null()
        if long.any():
            row = frame.filter(long).row(0, named=True)
            raise self._ragged(row[PLACE], row[FIELDS])
        if (short := frame[FIELDS].is_between(1, self._width - 1)).any():
            groups = frame[[FIELDS, PLACE]].filter(short).group_by(FIELDS).agg(pl.len(), pl.min(PLACE))
            for fields, count, place in groups.iter_rows():
                ledger.short[fields] += count
                ledger.first_short.setdefault(fields, place)
        used = (position for position in range(self._width, 0, -1) if cells[position - 1].null_count() < frame.height)
        ledger.reach = max(ledger.reach, next(used, 0))
        ledger.rows += frame.height
        frame = pl.DataFrame([*cells, frame[PLACE], frame[END]])  # `drop` would copy the cells to align their chunks
        frame.columns = [*self.header.names, PLACE, END]
        return frame

    def _without_intruders(self, frame: pl.DataFrame, ledger: Ledger) -> pl.DataFrame:
        """Leave out the header where it comes again, and comments and headings that have no cells of a row."""
        if self._width == 1 and not self.header.profile.values:
            return frame
        for record in self.header.records:
            if not (is_rule(record) or any(map(str.isalnum, "".join(record.cells)))):  # dashes may be a row's too
                continue
            position, name = next((position, cell) for position, cell in enumerate(record.cells) if cell)
            column = frame.to_series(min(position, self._width - 1))
            cells = enumerate(record.cells[: min(self._width, 20)])
            same = pl.all_horizontal(pl.nth(at).str.strip_chars().fill_null("") == cell for at, cell in cells)
            frame = _without(frame, column.str.starts_with(name) | _is_padded(column), same, "repeated header", ledger)
        odd = frame[FIELDS] != self.header.profile.fields
        if odd.any():
            before = frame[END].shift(fill_value=None if ledger.rows else self.header.start - 1)
            lone = ((frame[PLACE] > before + 1) & (frame[FIELDS] == 1)).fill_null(False)
            heading = pl.col(PLACE).is_in(frame[PLACE].filter(lone).implode()) & pl.nth(0).str.contains(r"^\s*\p{L}")
            frame = _without(frame, odd, pl.nth(0).str.contains("^(?:#[ #]|//|#$)") | heading, "comment line", ledger)
        return frame

    def _short(self, ledger: Ledger) -> dict[int, int]:
        """How many rows end before a column that holds data, by their number of fields."""
        return {fields: count for fields, count in ledger.short.items() if fields < ledger.reach}

    def _check_short(self, ledger: Ledger) -> None:
        """Some programs leave out the blank cells at the end of a row. They do it often, and damage is rare."""
        short = self._short(ledger)
        if 0 < sum(short.values()) < max(3, ledger.rows / 20):
            fields = min(short, key=ledger.first_short.__getitem__)
            raise self._ragged(ledger.first_short[fields], fields)

    def _ragged(self, place: int, fields: int) -> AmissError:
        cause = "it may be cut short" if fields < self._named else "a cell may hold the separator without quotes"
        return AmissError(
            f"{self.unit} {place} has {counted(fields, 'field')} where the table has {self._named}; {cause}"
        )


def _without(frame: pl.DataFrame, suspects: pl.Series, test: pl.Expr, reason: str, ledger: Ledger) -> pl.DataFrame:
    """Set aside the rows that pass a costly test, which is put only to the suspects."""
    if not suspects.any() or (places := frame[suspects.arg_true()].filter(test)[PLACE]).is_empty():
        return frame
    ledger.set_aside(reason, places)
    return frame.filter(~pl.col(PLACE).is_in(places.implode()))


def _is_padded(column: pl.Series) -> pl.Series:
    """Which cells are empty or start with white space, all of which sorts before "!"."""
    return column < "!"


def _last_first(frame: pl.DataFrame) -> Iterator[Record]:
    records = (record_at(frame, index) for index in reversed(range(frame.height)))
    return (record for record in records if any(record.cells))


def _quoted(record: Record) -> str:
    return spell(", ".join(filter(None, record.cells)))

"""What a table's rows look like, by which its header and footnotes can be told from them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise

from amiss.files.csv.records import Record
from amiss.files.types.cell_shapes import commonest, is_label, is_marker, is_value
from amiss.files.types.numbers import UNIT

COMMENT = ("#", "//")
_ROWS, _COLUMNS = 40, 60  # enough to know a table by, however large it is
_PATTERN = r"[dmyhstj]{2,4}(?:[-/.: ]+[dmyhstj]{2,4})+"  # as dd.mm.yyyy
TIME = re.compile(
    r"(?:dat(?:e|um|a)|(?:date\W?)?time|time ?stamps?|year|month|week|day|(?:time[ _])?period|series id"
    rf"|(?:uhr)?zeit|jahr|fecha|hora|heure|{_PATTERN})(?: ?[(\[].*)?",
    re.IGNORECASE,
)
_SYMBOL = r"(?:[kMmµμunc]?(?:mol|[gmsAVWJNSlLΩ]|Pa|Wh|ohm)|h|ha|min|d|yr?|K|°C|%|m[23])(?:(?:\^-?|-)\d|[²³])?"
_UNIT = re.compile(
    rf"#?(?:[(\[].*[)\]]|{UNIT}|[$€£CFKV]|(?:in )?(?:1 ?000 |Mio\.? |Mill\. )?(?:USD|EUR|GBP|%)|(?i:units?|deg ?\w?"
    r"|\w{1,4}/\w{2,4}(?:\^?\d)?|(?:in )?(?:thousands?|[mb]illions?|per ?cent|prozent)|anzahl|number|count|years|days"
    r"|yr|mo|dy|mn|volts?|meters|metres|seconds|hours|degrees\w*|% ?r[hf]|celsius|fahrenheit|knots|lux|[nf]tu|psu"
    rf"|string|double|float|int(?:eger)?|{_PATTERN})|\d+[sdn]|TS|RN|Avg|Smp|Tot|Min|Max|Std|UTC"
    rf"|(?=..)(?!N/?[AS]$){_SYMBOL}(?:[ /·*]{_SYMBOL})*)"
)
UNITS = re.compile(r"(?:units?|einheit|unité|unidad)\W*", re.IGNORECASE)
_NO_UNIT = re.compile(r"[-\u2013\u2014]+|#[a-z]\w+(?: ?\+\w+)*")  # a dash, or a tag such as #date+start
_RULE = re.compile(r"[:+ ]*[-=_*]{3}[-=_*:+ ]*")
_STAMP = re.compile(r"\d:\d\d|\d[-/.]\w+[-/.]\d")
_YEAR = r"(?:1[6-9]|2[01])\d\d"
_PERIOD = re.compile(
    rf"{_YEAR}(?:\.0|[- ]?[QM/-]\d.*| ?\D{{1,3}})?|\d\d?[-./]\d\d?[-./]\d{{2,4}}|\w{{3,9}}[- ]\d{{2,4}}"
)


def tidied(cells: Iterable[str | None]) -> list[str]:
    """Cells without padding. Stray commas, which a second program leaves at the ends of lines, are nothing."""
    return [cell.strip() if cell and cell.strip(" ,;") else "" for cell in cells]


def filled(record: Record) -> int:
    return len(record.cells) - record.cells.count("")


def is_unit(cell: str) -> bool:
    return _UNIT.fullmatch(cell) is not None


def is_time(record: Record) -> bool:
    """Whether it names the dates in the first column, and nothing else."""
    return filled(record) == 1 and TIME.fullmatch(record.cells[0]) is not None


def is_rule(record: Record) -> bool:
    return all(map(_RULE.fullmatch, filter(None, record.cells)))


class Profile:
    """A table's usual row, learnt from the first records of its file.

    Attributes
    ----------
    fill, fields
        How many cells a usual row fills, and how many it has.
    columns
        Some filled cells of each of the first columns.
    values, dated, keys
        The positions of those that hold numbers or dates; dates or times; and dates, times or the rows' numbers.
    """

    def __init__(self, records: Sequence[Record]) -> None:
        plain = [record for record in records if not record.cells[0].startswith(COMMENT)] or records
        fills = sorted(map(filled, plain))
        half = sum(fills) / 2  # the median by cells rather than by rows, since titles and footnotes have few
        self.fill = next(fill for fill, total in zip(fills, accumulate(fills), strict=True) if total > half)
        full = [record.cells for record in plain if filled(record) >= max(0.6 * self.fill, min(self.fill, 2))]
        body = full[max(len(full) // 4 or len(full) > 1, _past_words(full)) :]  # the header is among the first
        self.rows = body[:: len(body) // _ROWS + 1]
        self.fields = commonest(map(len, self.rows), 0)
        self.columns = [
            [cells[index] for cells in self.rows if index < len(cells) and cells[index]]
            for index in range(min(max(map(len, self.rows)), _COLUMNS))
        ]
        self.values = frozenset(index for index, cells in enumerate(self.columns) if _are_values(cells))
        self.dated = frozenset(index for index in self.values if _STAMP.search(self.columns[index][-1]))
        self.keys = self.dated | (self.values & {0})

    def under_values(self, record: Record) -> dict[int, str]:
        """The record's filled cells in the columns that hold values."""
        return {index: cell for index, cell in enumerate(record.cells[:_COLUMNS]) if cell and index in self.values}

    def measures(self, record: Record) -> list[str]:
        """The same, less the dates and row numbers."""
        return [cell for index, cell in self.under_values(record).items() if index not in self.keys]

    def has_values(self, record: Record) -> bool:
        return any(map(is_value, self.under_values(record).values()))

    def labels(self, record: Record) -> list[str]:
        """Its text where values belong, less the words that those columns hold anyway."""
        cells = self.under_values(record).items()
        return [cell for index, cell in cells if is_label(cell) and self.columns[index].count(cell) < 2]

    def is_data(self, record: Record) -> bool:
        return self.has_values(record) and not self.labels(record)

    def familiar(self, record: Record) -> int:
        """How many of its cells recur in their columns, other than in copies of it, as a repeated header has."""
        least = max(self.rows.count(record.cells), 1)
        return sum(column.count(cell) > least for column, cell in zip(self.columns, record.cells, strict=False))

    def is_wide(self, record: Record) -> bool:
        """Whether it has enough cells to be a header or a row, rather than a title."""
        count, first = filled(record), record.cells[0]
        if (
            is_rule(record)
            or (first.startswith(COMMENT) and count < self.fill)
            or (first.endswith(":") and count == 2 < self.fill)
        ):
            return False
        if count == 1 < self.fill:  # a lone name over the values, beside a blank corner
            return self.fill == 2 and not first
        return count > (0.5 if first else 0.3) * self.fill

    def is_names(self, record: Record) -> bool:
        """Whether it can only be names: it has headings, or different words, where the values belong."""
        labels = len(set(self.labels(record)))
        worded = labels >= min(2, len(self.values) or 2) and 2 * labels > len(self.under_values(record))
        return self.is_wide(record) and (worded or self.is_headings(record)) and not self.is_units(record)

    def is_units(self, record: Record) -> bool:
        """Whether it mostly holds units, some of them where values belong."""
        under = self.under_values(record).values()
        if self.has_values(record):
            return False
        cells = [cell for cell in record.cells[:_COLUMNS] if cell and not _NO_UNIT.fullmatch(cell)]
        cells = [cell for cell in cells if is_unit(cell) or not (TIME.fullmatch(cell) and cell in under)]
        units = list(filter(is_unit, cells))
        if self.measures(record) and self.lacks_key(record) and (units == cells or UNITS.fullmatch(cells[0])):
            return True
        mostly = 2 * len(units) > len(cells) or len(set(units)) >= 3
        sure = {unit for unit in units if unit in ("%", "$", "€", "£", "mm") or not is_marker(unit)}
        return mostly and not sure.isdisjoint(under) and not self.familiar(record)

    def lacks_key(self, record: Record) -> bool:
        """Whether it lacks what every row starts with, be that a date, a number or a name."""
        key = next((index for index, column in enumerate(self.columns) if column), 0)
        if self.fill == 1 or len(self.columns[key]) < len(self.rows) or any(map(is_marker, self.columns[key])):
            return False
        cell = "".join(record.cells[key : key + 1])
        return not (is_value(cell) or (is_label(cell) and key not in self.values and not _NO_UNIT.fullmatch(cell)))

    def is_complete(self, record: Record) -> bool:
        """Whether it names every column that is much used, but for the first, and no two alike."""
        pairs = enumerate(zip([*record.cells, *[""] * _COLUMNS], self.columns, strict=False))
        names = [cell for index, (cell, column) in pairs if cell or (index and 4 * len(column) > len(self.rows))]
        return all(names) and len(set(names)) == len(names)

    def is_headings(self, record: Record) -> bool:
        """Whether its values head the columns: years, dates or bands such as 0-4, unlike the values below."""
        cells, below = self._values_and_below(record)
        if not below:
            return False
        columns = {
            index: [cell for cell in self.columns[index] if cell is not cells[index] and is_value(cell)]
            for index in cells
        }
        if all(map(_PERIOD.fullmatch, cells.values())):
            # One year is too little to go on, unless nothing below has four digits.
            if len(set(cells.values())) == 1 and any(re.fullmatch(r"\d{4}", cell) for row in below for cell in row):
                return False
            unlike = sum(2 * len(list(filter(_PERIOD.fullmatch, column))) < len(column) for column in columns.values())
            return unlike > 0.75 * len(cells)
        alien = sum(
            bool(column) and _trimmings(cells[index]) not in map(_trimmings, column)
            for index, column in columns.items()
        )
        return alien >= 2 and alien > 0.75 * len(cells)

    def is_steps(self, record: Record) -> bool:
        """Whether its values go up by even steps, as wavelengths or made-up names do, unlike the values below."""
        cells, below = self._values_and_below(record)
        steps, others = list(cells.values()), [cell for row in below for cell in row]
        if record.cells in (["0"], ["0", "1"], ["", "0"], ["", "0", "1"]):  # the names that pandas makes up
            return not record.cells[0] or (bool(others) and not any(map(str.isdigit, others)))
        unlike = len(steps) >= 6 or (len(below) > 1 and set(steps).isdisjoint(others)) or record.cells[:2] == ["", "0"]
        return len(steps) >= 3 and _is_stepped(steps) and unlike and not any(map(_is_stepped, below))

    def is_keyed(self, record: Record) -> bool:
        """Whether it starts with a word where the rows start with a number or a date."""
        return 0 in self.values and is_label(record.cells[0]) and self.columns[0].count(record.cells[0]) < 2

    def _values_and_below(self, record: Record) -> tuple[dict[int, str], list[list[str]]]:
        cells = {index: cell for index, cell in self.under_values(record).items() if is_value(cell)}
        rows = [row for row in self.rows if row != record.cells] if cells else []
        return cells, [[row[index] for index in cells if index < len(row)] for row in rows]


def _past_words(rows: Sequence[list[str]]) -> int:
    """Where the rows start, if several at the top have no values, or no first cell."""
    odd = [
        index
        for index, cells in enumerate(rows[:_ROWS])
        if not any(map(is_value, cells[:_COLUMNS])) or (rows[-1][0] and not cells[0])
    ]
    return odd[-1] + 1 if odd and odd[-1] < min(3 * len(odd), len(rows) - 4) else 0


def _trimmings(cell: str) -> str:
    """What is left of a value without its digits, sign and marks. All letters count as one."""
    return re.sub(r"[^\W\d]+", "a", re.sub(r"^[-+\u2212]|(?<=\d)[eE][-+]?\d+$|[\d\s.,'()]", "", cell))


def _are_values(cells: Sequence[str]) -> bool:
    rest = [cell for cell in cells if not is_value(cell)]
    return len(cells) - len(rest) >= max(1, sum(not is_marker(cell) for cell in rest))


def _is_stepped(cells: Sequence[str]) -> bool:
    """Whether these are numbers that rise or fall by equal steps."""
    try:
        steps = {round(after - before, 6) for before, after in pairwise(float(cell.strip("()")) for cell in cells)}
    except ValueError:
        return False
    return len(steps) == 1 and steps != {0}

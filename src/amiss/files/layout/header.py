"""Find where a table starts, and what its columns are called."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise, takewhile, zip_longest

from amiss.errors import AmissError
from amiss.files.csv.records import Record, check_width
from amiss.files.layout.row_shapes import COMMENT, Profile, filled, tidied
from amiss.files.types.cell_shapes import is_marker, is_value

_MOST_HEADER_ROWS = 12
_MOST_DETAILS = 80
_TIME = re.compile(r"date|time|year|(?:time[ _])?period|datum|fecha|series id", re.IGNORECASE)
_RULE = re.compile(r"[:+ ]*[-=_]{3}[-=_:+ ]*")


@dataclass(frozen=True)
class Header:
    """The top of a table.

    Attributes
    ----------
    names, unnamed
        A name for each column, and those of them that were made up.
    titles, records, rows
        What stands above the header, the header itself, and the first rows below it.
    naming
        Those of its records that gave the names; the others hold units or groups.
    """

    names: list[str]
    unnamed: frozenset[str]
    titles: list[Record]
    records: list[Record]
    naming: list[Record]
    rows: list[Record]
    profile: Profile

    @property
    def place(self) -> int:
        """The line of the names, or 0 if there are none."""
        return self.naming[-1].place if self.naming else 0

    @property
    def start(self) -> int:
        """The first line below the header."""
        return self.records[-1].end + 1 if self.records else self.rows[0].place

    @property
    def shifted(self) -> bool:
        """Whether the header leaves out the first column, as R's does for row names."""
        return _has_row_names(self.records, self.rows)


def find_header(records: Iterable[Record], header_row: int | None, known: Collection[str] = ()) -> Header:
    """Find the header among a file's first records. `known` are the names that an earlier batch had."""
    records = [tidy for record in records if any((tidy := record._replace(cells=tidied(record.cells))).cells)]
    check_width(max((len(record.cells) for record in records), default=0))
    if header_row and not any(record.place <= header_row <= record.end for record in records):
        raise AmissError(f"there is nothing at --header-row {header_row}")
    if not records:
        raise AmissError("it is empty")
    start = _first_at(records, header_row) if header_row else _past_settings(records)
    profile = Profile(records[start:])
    first, headed = _locate(records[start:], profile, header_row, known)
    first += start
    block = _block(records[first:], profile) if headed else []
    rows = records[first + len(block) :]
    names, naming = _names(block[:1] if header_row else block, profile)
    if not header_row and len(naming) == 1 and first and _groups(records[first - 1], naming[0], profile):
        first, block = first - 1, [records[first - 1], *block]
        names, naming = _names(block[:2], profile)
    names = [""] * _has_row_names(block, rows) + names
    names += [""] * ((profile.fields if rows else 0) - len(names))
    unique = unique_names(names)
    unnamed = frozenset(name for name, given in zip(unique, names, strict=True) if not given)
    return Header(unique, unnamed, records[:first], block, naming, rows, profile)


def unique_names(names: Iterable[object]) -> list[str]:
    """Names that are all there and all different.

    >>> unique_names(["code", "", "code", "code_2"])
    ['code', 'column_2', 'code_3', 'code_2']
    """
    given = [str(name) for name in names]
    taken, last_copy, unique = set(given), dict[str, int](), []
    for position, name in enumerate(given, 1):
        if name in last_copy or not name.strip():
            name = base = name if name.strip() else f"column_{position}"
            copy = last_copy.get(base, 1)
            while name in taken:
                name = f"{base}_{(copy := copy + 1)}"
            if base in last_copy:
                last_copy[base] = copy
            taken.add(name)
        last_copy.setdefault(name, 1)
        unique.append(name)
    return unique


def _first_at(records: Sequence[Record], line: int) -> int:
    return next(index for index, record in enumerate(records) if record.end >= line)


def _past_settings(records: Sequence[Record]) -> int:
    """Where a table starts that follows a list of settings, each a name and a value, however long that is."""
    for index, (before, record) in enumerate(pairwise(records), 1):
        if filled(before) > 2 or is_value(before.cells[0]):
            break
        parted = record.place > before.end + 1 or filled(before) == 1
        if parted and index > _MOST_HEADER_ROWS and min(map(filled, records[index : index + 3])) > 2:
            return index if len(records) > index + 2 and not any(map(is_value, record.cells)) else 0
    return 0


def _locate(
    records: Sequence[Record], profile: Profile, header_row: int | None, known: Collection[str]
) -> tuple[int, bool]:
    """The index of the table's first record, and whether that is a header."""
    if header_row:
        return 0, True
    for index, record in enumerate(records if known and header_row is None else []):
        if 2 * sum(cell in known for cell in set(record.cells)) > max(filled(record), len(known)):
            return index, True
    first = _first_of_one_column(records, profile) if profile.fill == 1 else _first(records, profile)
    headless = header_row == 0 or (bool(known) and all(re.fullmatch(r"column_\d+", name) for name in known))
    if not headless and not _is_row(records[first], profile):
        return first, True
    # What is right above may be rows, or a header, with too few cells to have been noticed.
    while first and _adjoins(above := records[first - 1], records[first]) and profile.is_data(above):
        first -= 1
    sparse = first > 0 and _adjoins(records[first - 1], records[first]) and filled(records[first - 1]) > 1
    return (first - 1, True) if sparse and not headless else (first, False)


def _adjoins(above: Record, below: Record) -> bool:
    return above.end + 1 == below.place and len(above.cells) == len(below.cells) and above.cells[0][:1] != "#"


def _first(records: Sequence[Record], profile: Profile) -> int:
    """The first wide record, or a later one that is names and is set apart from the details above it."""
    wide = [index for index, record in enumerate(records) if profile.is_wide(record)] or [0]
    first = wide[0]
    for index in wide[1:_MOST_DETAILS]:
        record, above = records[index], records[first:index]
        parted = record.place > above[-1].end + 1 or not (profile.is_wide(above[-1]) or profile.has_values(above[-1]))
        wider = len(record.cells) > len(above[-1].cells) and filled(record) > max(map(filled, above))
        paired = profile.fill == 2 and len(set(profile.labels(record))) == 2
        fitter = len(record.cells) == profile.fields and all(len(each.cells) > profile.fields for each in above)
        # A gap amid a series' details starts nothing new.
        amid = filled(above[0]) >= filled(record) and any(map(profile.is_keyed, records[index + 1 : index + 2]))
        apart = wider or fitter or ((parted or paired) and not amid)
        if apart and profile.is_names(record) and record.cells != above[0].cells:
            rows = sum(profile.is_data(each) and filled(each) >= 0.8 * profile.fill for each in above)
            # Rows of data above would be lost, so there may be only the few that details can pass for.
            if rows < min(len(records) - index - 1, 2 if profile.is_names(above[0]) and not wider else 10):
                first = index
    return first


def _first_of_one_column(records: Sequence[Record], profile: Profile) -> int:
    first = next((index for index, record in enumerate(records) if not record.cells[0].startswith("# ")), 0)
    top = takewhile(lambda record: not profile.has_values(record), records[first : first + _MOST_HEADER_ROWS])
    pairs = enumerate(pairwise(top), first + 1)
    return max((index for index, (a, b) in pairs if b.place > a.end + 1 and profile.labels(b)), default=first)


def _is_row(record: Record, profile: Profile) -> bool:
    """Whether the table's first record is data, so that there is no header."""
    if profile.labels(record) or profile.is_headings(record) or profile.is_steps(record):
        return False
    if profile.has_values(record):  # a blank corner over a column that is otherwise full marks a header
        return bool(record.cells[0]) or 0 in profile.values or len(profile.columns[0]) < len(profile.rows)
    if profile.values:
        cells = profile.under_values(record).values()
        return len(cells) > len(set(cells)) and all(map(is_marker, cells))
    return len(profile.columns) > 2 and profile.familiar(record) >= 0.75 * len(profile.columns)


def _block(records: Sequence[Record], profile: Profile) -> list[Record]:
    """The records of the header that the first of these begins. The last is always left to be a row."""
    block = [records[0]]
    for record in records[1:-1][:_MOST_HEADER_ROWS]:
        if not _continues(block, record, profile):
            break
        block.append(record)
    # Above a series come its title, unit, source and the like, each on a line that starts with that word.
    details = list(takewhile(profile.is_keyed, records[len(block) : -1]))
    wordy = sum(not profile.has_values(record) for record in [*block[1:], *details])
    return block + details if wordy >= max(1 if len(details) >= 3 else 2, len(details) / 3) else block


def _continues(block: Sequence[Record], record: Record, profile: Profile) -> bool:
    """Whether this record belongs to the header that `block` began. In doubt it is data, and so is kept."""
    if profile.is_units(record) or all(map(_RULE.fullmatch, filter(None, record.cells))):
        return True
    spanning = not any(map(profile.is_complete, block))
    if profile.is_headings(record):
        return spanning
    if profile.is_steps(record):  # the columns' numbers, which stand over the text columns too
        return (spanning and not record.cells[0]) or (0 not in profile.values and record.cells[0] in ("1", "(1)"))
    if profile.has_values(record) or not profile.labels(record):
        return False
    if not record.cells[0] and len(profile.columns[0]) == len(profile.rows):  # every row has a first cell
        return True
    if spanning and (len(set(profile.labels(record))) > 1 or not record.cells[0] or profile.is_complete(record)):
        return filled(record) > 1 or not record.cells[0]
    return (profile.is_names(record) and len(profile.values) > 1) or record.cells[0].startswith(COMMENT)


def _groups(above: Record, names: Record, profile: Profile) -> bool:
    """Whether a sparse record right above repeated names tells them apart."""
    sparse = any(above.cells[1:]) and filled(above) < filled(names)
    return sparse and above.end + 1 == names.place and not profile.is_complete(names)


def _names(block: Sequence[Record], profile: Profile) -> tuple[list[str], list[Record]]:
    """The columns' names, and the records that they come from."""
    if not block:
        return [], []
    rows = [record for record in block[1:] if not profile.is_units(record) and not _RULE.fullmatch(max(record.cells))]
    rows = [block[0], *rows]
    if len(rows) > 1:
        rows = [record for record in rows if not record.cells[0].startswith("# ")] or rows
    if complete := [record for record in rows if profile.is_complete(record)]:

        def merit(record: Record) -> tuple[bool, ...]:
            headings = profile.is_headings(record) and not profile.is_keyed(record)
            fits, timed = len(record.cells) == profile.fields, _TIME.fullmatch(record.cells[0]) is not None
            return headings, fits, not profile.has_values(record), timed

        best = max(complete, key=merit)
        stacks = zip_longest(best.cells, *(record.cells for record in reversed(rows)), fillvalue="")
        names, rows = [next(filter(None, stack), "") for stack in stacks][: len(best.cells)], [best]
    else:
        names = _joined(rows)
    names[0] = re.sub(r"^# ?(?=\w)(?!of )", "", names[0])
    return [" ".join(name.split()) if "\n" in name else name for name in names], rows


def _joined(rows: Sequence[Record]) -> list[str]:
    """Names from several rows. A merged cell names the columns to its right that have a name below it."""
    stacks = [list(stack) for stack in zip_longest(*(record.cells for record in rows), fillvalue="")]

    def spread(left: list[str], stack: list[str]) -> list[str]:
        depth = next((depth for depth, cell in enumerate(stack) if cell), 0)
        return left[:depth] + stack[depth:]

    return [" ".join(dict.fromkeys(filter(None, stack))) for stack in [stacks[0], *accumulate(stacks[1:], spread)]]


def _has_row_names(header: Sequence[Record], rows: Sequence[Record]) -> bool:
    if len(header) != 1 or len(rows) < 2 or any(len(row.cells) != len(header[0].cells) + 1 for row in rows[:20]):
        return False
    firsts = [row.cells[0] for row in rows[:20]]
    counted = all(map(str.isdecimal, firsts)) and all(len(a) < len(b) or a < b for a, b in pairwise(firsts))
    named = len(set(firsts)) == len(firsts) and all(first[:1].isalpha() for first in firsts)
    return (counted or named) and any(row.cells[-1] for row in rows[:20])

"""Find where a table starts, and what its columns are called."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise, takewhile

from amiss.errors import AmissError
from amiss.files.csv.records import Record
from amiss.files.layout.names import names_of, unique_names
from amiss.files.layout.row_shapes import COMMENT, TIME, Profile, filled, is_rule, is_time, tidied
from amiss.files.stream import check_width
from amiss.files.types.cell_shapes import is_label, is_marker, is_value
from amiss.immutable import immutable

_MOST_HEADER_ROWS = 12
_MOST_DETAILS = 80
_DATE = re.compile(r"[\w/]*(?:date|time|datum|zeit)[\w/]*", re.IGNORECASE)
_MOST_WORDS = 6  # in a lone name; more make a title


@immutable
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


def find_header(records: Sequence[Record], header_row: int | None, known: Collection[str] = ()) -> Header:
    """Find the header among a file's first records. `known` are the names that an earlier batch had.

    Names lose their padding and line breaks, unless they are known with them.
    """
    exact = {
        record.place: {at: cell for at, cell in enumerate(record.cells) if cell in known} for record in records if known
    }
    records = [tidy for record in records if any((tidy := record._replace(cells=tidied(record.cells))).cells)]
    check_width(max((len(record.cells) for record in records), default=0))
    if header_row and not any(record.place <= header_row <= record.end for record in records):
        raise AmissError(f"there is nothing at --header-row {header_row}")
    if not records:
        raise AmissError("it is empty")
    start = _first_at(records, header_row) if header_row else _past_settings(records)
    profile = Profile(records[start:])
    headless = header_row == 0 or (bool(known) and all(re.fullmatch(r"column_\d+", name) for name in known))
    first, headed = (0, True) if header_row else _locate(records[start:], profile, headless=headless)
    header = _header(records, start + first, profile, exact, headed=headed, given=bool(header_row))
    if header_row is None and not set(header.names) >= set(known):
        for index, record in enumerate(records[start:], start):
            if 2 * sum(cell in known for cell in set(record.cells)) > max(filled(record), len(known)):
                return _header(records, index, profile, exact, headed=True, given=False)
    return header


def _header(
    records: list[Record],
    first: int,
    profile: Profile,
    exact: Mapping[int, Mapping[int, str]],
    *,
    headed: bool,
    given: bool,
) -> Header:
    block = _block(records[first:], profile) if headed else []
    rows = records[first + len(block) :]
    block = _reach_up(records[:first], block, profile) if block and not given else block
    names, naming = names_of(block[:1] if given else block, profile) if block else ([], [])
    for at, cell in exact.get(naming[0].place, {}).items() if len(naming) == 1 else ():
        if at < len(names) and cell.lstrip("#").split() == names[at].split():
            names[at] = cell
    names = [""] * _has_row_names(block, rows) + names
    names += [""] * ((profile.fields if rows else 0) - len(names))
    unique = unique_names(names)
    unnamed = frozenset(name for name, own in zip(unique, names, strict=True) if not own)
    return Header(unique, unnamed, records[: -len(block) - len(rows)], block, naming, rows, profile)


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


def _locate(records: Sequence[Record], profile: Profile, *, headless: bool) -> tuple[int, bool]:
    """The index of the table's first record, and whether that is a header."""
    first = _first_of_one_column(records, profile) if profile.fill == 1 else _first(records, profile)
    record, *below = records[first:]
    if not headless and (
        not _is_row(record, profile) or (profile.lacks_key(record) and len(_block(records[first:], profile)) > 1)
    ):
        return first, True
    if len(record.cells) != profile.fields and len(below) > 2 and below[0].place > record.end + 1:
        return first + 1, False  # an account's details, above rows that have no header
    # What is right above may be rows, or a header, with too few cells to have been noticed.
    while first and _adjoins(above := records[first - 1], records[first]) and profile.is_data(above):
        first -= 1
    if (
        headless
        or not first
        or is_rule(above)
        or not (_adjoins(above, records[first]) or _DATE.fullmatch(max(above.cells)))
    ):
        return first, False
    title = filled(above) == 1 < len(above.cells) - 1 and len(max(above.cells).split()) > _MOST_WORDS
    return (first, False) if title else (first - 1, True)


def _adjoins(above: Record, below: Record) -> bool:
    return above.end + 1 == below.place and len(above.cells) == len(below.cells) and above.cells[0][:1] != "#"


def _first(records: Sequence[Record], profile: Profile) -> int:
    """The first wide record, or a later one that is names and is set apart from the details above it."""
    wide = [index for index, record in enumerate(records) if profile.is_wide(record) or is_time(record)] or [0]
    first = wide[0]
    for index in wide[1:_MOST_DETAILS]:
        record, above = records[index], records[first:index]
        parted = record.place > above[-1].end + 1 or not (profile.is_wide(above[-1]) or profile.has_values(above[-1]))
        wider = len(record.cells) > len(above[-1].cells) and filled(record) > max(map(filled, above))
        paired = profile.fill == 2 and bool(record.cells[0]) and len(set(profile.labels(record))) == 2
        fitter = len(record.cells) == profile.fields and all(len(each.cells) > profile.fields for each in above)
        # A gap amid a series' details starts nothing new.
        amid = filled(above[0]) >= filled(record) and any(map(profile.is_keyed, records[index + 1 : index + 2]))
        apart = wider or fitter or ((parted or paired) and not amid)
        if not apart or record.cells == above[0].cells:
            continue
        if profile.is_names(record) or (is_time(record) and record.place > above[-1].end + 1):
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
    for index, record in enumerate(records[1:-1][:_MOST_HEADER_ROWS], 1):
        if _continues(block, record, profile):
            block = list(records[: index + 1])
        elif not profile.lacks_key(record):  # serial numbers are no row if they have no date, and names follow
            break
    # Above a series come its title, unit, source and the like, each on a line that starts with that word.
    details = list(takewhile(profile.is_keyed, records[len(block) : -1]))
    wordy = sum(not profile.has_values(record) for record in [*block[1:], *details])
    return block + details if wordy >= max(1 if len(details) >= 3 else 2, len(details) / 3) else block


def _continues(block: Sequence[Record], record: Record, profile: Profile) -> bool:
    """Whether this record belongs to the header that `block` began. In doubt it is data, and so is kept."""
    if profile.is_units(record) or is_rule(record):
        return True
    spanning = not any(map(profile.is_complete, block))
    if profile.is_headings(record):
        return spanning
    if profile.is_steps(record):  # the columns' numbers, which stand over the text columns too
        return (spanning and not record.cells[0]) or (0 not in profile.values and record.cells[0] in ("1", "(1)"))
    if filled(record) == 1 and is_label(record.cells[0]) and not profile.familiar(record):  # the first column's name
        corner = block[-1].cells[0]
        if (not corner and len(block) > 1) or (TIME.fullmatch(corner) and profile.is_headings(block[-1])):
            return True
    if profile.has_values(record) or not profile.labels(record):
        return False
    if not record.cells[0] and profile.lacks_key(record):
        return True
    if spanning and (len(set(profile.labels(record))) > 1 or not record.cells[0] or profile.is_complete(record)):
        return filled(record) > 1 or not record.cells[0]
    return (profile.is_names(record) and len(profile.values) > 1) or record.cells[0].startswith(COMMENT)


def _reach_up(above: Sequence[Record], block: list[Record], profile: Profile) -> list[Record]:
    """Add the sparse records right above a header that has only units, or names that need them to differ."""
    if len(block) > 1 and not all(map(profile.is_units, block[1:])):
        return block
    for taken, record in enumerate(reversed(above[-_MOST_HEADER_ROWS:])):
        top, units = block[0], profile.is_units(block[0])
        if record.end + 1 < top.place or (profile.is_complete(top) and not units):
            break
        groups = any(record.cells[1:]) and filled(record) < filled(top) and not units and not taken
        if record.cells[0] and not groups and not (units and TIME.fullmatch(record.cells[0])):
            break
        block = [record, *block]
    return block


def _has_row_names(header: Sequence[Record], rows: Sequence[Record]) -> bool:
    if len(header) != 1 or len(rows) < 2 or any(len(row.cells) != len(header[0].cells) + 1 for row in rows[:20]):
        return False
    firsts = [row.cells[0] for row in rows[:20]]
    counted = all(map(str.isdecimal, firsts)) and all(len(a) < len(b) or a < b for a, b in pairwise(firsts))
    named = len(set(firsts)) == len(firsts) and all(first[:1].isalpha() for first in firsts)
    return (counted or named) and any(row.cells[-1] for row in rows[:20])

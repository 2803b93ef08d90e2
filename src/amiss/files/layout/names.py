"""The columns' names, from a header of any number of rows."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import accumulate, zip_longest

from amiss.files.csv.records import Record
from amiss.files.layout.row_shapes import TIME, UNITS, Profile, is_rule, is_unit
from amiss.files.types.cell_shapes import is_value

_DEVICE = re.compile(r"(?i:(?:\w+ )?(?:serial|seriennummer|s/?n|model+e?|type?|firmware)(?: n[uor]\w*)?\W*)")
_QUANTITY = re.compile(r"(?i:quantity|parameter|property|variable|measurement|messgr\w+|name)\W*")
_MODEL = re.compile(r"[A-Z]+(?:[- ]\d|\d{3})[\dA-Z-]*")
_STATISTIC = re.compile("average|mean|sum|sample|counter|analog|moment|instant(?:aneous)?", re.IGNORECASE)


def names_of(block: Sequence[Record], profile: Profile) -> tuple[list[str], list[Record]]:
    """The names, and the records that they come from."""
    rows = [block[0], *(record for record in block[1:] if not profile.is_units(record) and not is_rule(record))]
    rows = [record for record in rows if not record.cells[0].startswith("# ")] or rows
    details = [record for record in rows if _is_detail(record, profile)]
    naming = [record for record in rows if record not in details] or rows
    # Below serial numbers and names, one unit that we know shows what the whole last row is.
    known = block[-1] not in rows or any(map(is_unit, profile.measures(block[-1])))
    units = block[-1] if details and known and naming != block[-1:] and not is_rule(block[-1]) else None
    naming = [record for record in naming if record is not units]

    def merit(record: Record) -> tuple[bool, ...]:
        fits, timed = len(record.cells) == profile.fields, bool(TIME.fullmatch(record.cells[0]))
        return profile.is_headings(record), fits, timed, _is_captioned(record, _QUANTITY, profile)

    complete = list(filter(profile.is_complete, naming))
    if units and len(naming) > 1:  # a site is as likely to name every column as the quantity is
        complete = [record for record in complete if any(merit(record)[2:])]
    if complete:
        best = max(complete, key=merit)
        stacks = zip_longest(best.cells, *(record.cells for record in reversed(naming)), fillvalue="")
        names, naming = [next(filter(None, stack), "") for stack in stacks][: len(best.cells)], [best]
    else:
        for detail in details:  # a serial number is part of a name only where nothing else tells columns apart
            if _variety(more := sorted([*naming, detail]), profile) > _variety(naming, profile):
                naming = more
        names = _joined(naming)
        for index, unit in enumerate(units.cells[: len(names)] if units else ()):
            names[index] += f" ({unit})" if (unit := unit.strip("()[]-")) else ""
    for index in profile.keys & set(range(len(names))):
        if not (complete and any(naming[0].cells[index : index + 1])):  # over dates, the header's rows have captions
            cells = [cell for record in block for cell in record.cells[index : index + 1]]
            last = "" if block[-1] in details or UNITS.fullmatch(cells[-1]) else cells[-1].strip("-")
            names[index] = next(filter(TIME.fullmatch, cells), last if details else names[index])
    names[0] = re.sub(r"^# ?(?=\w)(?!of )", "", names[0])
    return [" ".join(name.split()) if "\n" in name else name.strip() for name in names], naming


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


def _is_detail(record: Record, profile: Profile) -> bool:
    """Whether it tells of the instruments, rather than of what they measure: serial numbers, models, settings."""
    cells = profile.measures(record)
    if not cells or (profile.is_headings(record) and not (profile.dated or profile.is_keyed(record))):
        return False
    coded = bool(record.cells[0]) and profile.is_complete(record)  # then B0100 is a name
    return (
        all(is_value(cell) or (_MODEL.fullmatch(cell) and not coded) for cell in cells)
        or (len(set(cells)) == 1 < len(cells) and any(map(str.isdigit, cells[0])))
        or (not coded and all(map(_STATISTIC.fullmatch, cells)) and bool(profile.dated))
        or _is_captioned(record, _DEVICE, profile)
    )


def _is_captioned(record: Record, caption: re.Pattern[str], profile: Profile) -> bool:
    return any(caption.fullmatch(cell) for index, cell in enumerate(record.cells) if index in profile.keys)


def _variety(rows: Sequence[Record], profile: Profile) -> int:
    return len({name for index, name in enumerate(_joined(rows)) if index not in profile.keys})


def _joined(rows: Sequence[Record]) -> list[str]:
    """Names from several rows. A merged cell names the columns to its right that have a name below it."""
    stacks = [list(stack) for stack in zip_longest(*(record.cells for record in rows), fillvalue="")]

    def spread(left: list[str], stack: list[str]) -> list[str]:
        depth = next((depth for depth, cell in enumerate(stack) if cell), 0)
        return left[:depth] + stack[depth:]

    return [" ".join(dict.fromkeys(filter(None, stack))) for stack in [stacks[0], *accumulate(stacks[1:], spread)]]

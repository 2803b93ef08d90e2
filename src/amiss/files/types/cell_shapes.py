"""What one cell looks like, before anything is known of its column."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from typing import TypeVar

import polars as pl

from amiss.knowledge.missing_words import sense_of

T = TypeVar("T")

_MARKER = re.compile(
    r"""[\W_]+                                                # ? - ... ***
    | \#[\w/ ]+[!?]?                                          # a spreadsheet's errors
    | [<>≤≥]=?\ ?(?:[-+]?[\d.,]+(?:e-?\d+)?|[a-z]{2,4})       # past a limit of detection
    | [(\[]\w{1,2}[)\]] | :\ ?[a-z]{1,2} | mm | not\ \w+      # an office's flags: (D), [x], : c""",
    re.IGNORECASE | re.VERBOSE,
)
_STATED = ("null", "mark", "unknown", "declined", "inapplicable")
# Most words of these senses also name columns and categories, as "x", "no" and "test" do. These few seldom do.
_DOUBTFUL = ("abbreviation", "none", "vague", "limit")
_MEANT = re.compile(
    r"n\W*[acdrs]\W*|s/[di]|unk|tb[acd]|xx|nil|none|void|blank|empty|undefined|invalid|err(or)?|pending|trace|b[dq]l|lo[dq]"
)
_MONTH = r"(?:jan|feb|m[aä]r|apr|ma[iy]|ju[nl]|aug|sep|o[ck]t|nov|de[cz])(?:r?uary?|ch|z|il|[eyi]|ust|t|\w*ber)?\.?"
_VALUE = re.compile(
    r"""(?:[^\w#]{0,4}|[A-Z]{1,3}\$\ ?)\d[\d\s.,'\u2019:/-]*   # digits, and what stands between them
        (?:[eE][-+]?\d+|T[\d:.+Z-]+|[-\ ]?[QM]\d\d?)?
        (?:\ ?[ap]m|\ [a-zµ°/]{1,4}|\ ?[^\w\s]{1,3}|\ ?[(\[]\w[)\]]|\ UTC)?
    | \d{1,4}\.?[-\ /]?MONTH(?:[-\ /]?\d[\d\s,:/apm-]*)?
    | (?:[a-z]{3,9},\ )?MONTH[-\ /]\d[\d\s,:/apm-]*
    | true | false | [-+]?inf""".replace("MONTH", _MONTH),
    re.IGNORECASE | re.VERBOSE,
)
LONGEST = 80  # no number, date or marker is longer, so longer cells are spared the patterns


def is_marker(cell: str) -> bool:
    """Whether this is one of the usual ways to say that there is no value.

    >>> [is_marker(cell) for cell in ["?", "n/a", "<0.01", "#DIV/0!", "north"]]
    [True, True, True, True, False]
    """
    if len(cell) > LONGEST:
        return False
    if (sense := sense_of(cell)) == "code":  # 0000-00-00, but not -999
        return re.search(r"\d[-/.]\d+[-/.]\d", cell) is not None
    return (
        sense in _STATED
        or (sense in _DOUBTFUL and bool(_MEANT.fullmatch(cell.lower().strip("()[]<>"))))
        or _MARKER.fullmatch(cell) is not None
    )


def is_value(cell: str) -> bool:
    """Whether this looks like a number, a date, a time or a truth value, in any spelling.

    >>> [is_value(cell) for cell in ["(1.234,5)", "12 %", "3 Jan 2024", "Q1", "2019 sales"]]
    [True, True, True, False, False]
    """
    return len(cell) <= LONGEST and _VALUE.fullmatch(cell) is not None


def is_label(cell: str) -> bool:
    """Whether this is text that says something: not blank, a value or a marker."""
    return bool(cell) and not is_value(cell) and not is_marker(cell)


def nameless(column: pl.Series) -> pl.Series:
    """Most methods of a Series fail if its name looks like a pattern, as `^x$` does."""
    return column.alias("")


def last_bytes(text: pl.Series) -> pl.Series:
    """Each cell's last byte, which is far quicker to compare than a pattern is to match."""
    return text.cast(pl.Binary).bin.get(-1, null_on_oob=True)


def unread(text: pl.Series, values: pl.Series) -> pl.Series | None:
    """The positions of the cells that gave no value, if there are any."""
    return (values.is_null() & text.is_not_null()).arg_true() if values.null_count() > text.null_count() else None


def commonest(items: Iterable[T], default: T) -> T:
    """The most frequent item, the earliest in a tie."""
    counts = Counter(items)
    return max(counts, key=counts.__getitem__, default=default)

"""What stands between the cells of a text file."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise, zip_longest

from amiss.files.types.cell_shapes import commonest, is_value
from amiss.files.types.formats import propose
from amiss.immutable import immutable

ONE_COLUMN = "\x1f"  # the separator of a file that has none
_MARKS = "\t;|,"  # the likeliest first where several are as regular, since commas also stand in numbers and prose
_WIDEST_FIXED = 2000
_QUOTED = re.compile(r'(?<![^\s,;|=])"[^"]*+(?:""[^"]*+)*+"')


@immutable
class Dialect:
    """How cells are told apart.

    Attributes
    ----------
    separator
        A space stands for any run of spaces and tabs.
    padded, escaped
        Whether a space may come before an opening quote, and whether a quote in a cell follows a backslash.
    gutters
        Where the blank runs lie between columns of fixed width, whose cells may hold spaces or nothing.
    """

    separator: str
    padded: bool = False
    escaped: bool = False
    gutters: tuple[tuple[int, int], ...] = ()

    @classmethod
    def of(cls, text: str, given: str | None) -> Dialect:
        """The dialect of a file that starts with this text."""
        separator = given or sniff(text)
        if given in (None, " ") and separator in (" ", ONE_COLUMN) and (gutters := _gutters(text)):
            return cls(" ", gutters=gutters)
        mark = re.escape(separator)
        padded = re.search(f"{mark} +\0", _QUOTED.sub("\0", text)) is not None
        return cls(separator, padded, re.search(rf'\\"[^{mark}"\r\n]', text) is not None)

    @property
    def standard(self) -> bool:
        """Whether any CSV reader would do."""
        return not (self.padded or self.escaped or self.separator == " ") and self.separator.isascii()

    def cut(self, line: str) -> list[str]:
        """The cells of a line of fixed width. One that runs across a gutter, as a title does, is one cell."""
        line = line.ljust(self.gutters[-1][1])
        cuts = [line.find(" ", start, end) for start, end in self.gutters]
        return [line] if -1 in cuts else [line[start:end] for start, end in pairwise([0, *cuts, None])]


def _gutters(text: str) -> tuple[tuple[int, int], ...]:
    """The wide gaps that all rows share, if splitting at every space would give them different lengths."""
    lines = [line.rstrip() for line in text.split("\n") if line.strip() and not line.startswith("#")]
    rows = lines[len(lines) // 5 : len(lines) - len(lines) // 5]  # clear of titles and footnotes
    if len({len(row.split()) for row in rows}) < 2 or "\t" in text or max(map(len, rows)) > _WIDEST_FIXED:
        return ()
    ink = "".join("x" if "".join(column).strip() else " " for column in zip_longest(*rows, fillvalue=" "))
    return tuple(gap.span() for gap in re.finditer("(?<=x)  +(?=x)", ink))


def leaves_quote_open(line: str) -> bool:
    """Whether a quoted cell runs on past this line, whatever the separator."""
    return re.search(f'(?:^|[{_MARKS}]) *"', _QUOTED.sub("x", line)) is not None


def sniff(text: str) -> str:
    """The separator of the table in this text. The lines vote, since titles and footnotes mislead `csv.Sniffer`.

    >>> sniff("Sales, by region\\n\\nregion;sum\\nnorth;1,5\\nsouth;2,5\\n")
    ';'
    """
    lines = [line.strip(" \r") for line in _QUOTED.sub("x", text).split("\n") if line.strip()]
    lines = [line for line in lines if not line.startswith("#")] or lines
    shapes = [{mark: count for mark in _MARKS if (count := line.count(mark))} for line in lines]
    # A line with no separator counts for less: a short table can have more of those than rows.
    marks = commonest((tuple(shape) for shape in shapes for _ in range(3 if shape else 1)), ())
    if marks in ((), ("\t",)) and _is_aligned(lines):
        return " "
    if not marks or (marks == (",",) and _is_one_column_of_numbers(text, lines)):
        return ONE_COLUMN
    typical = dict(commonest((tuple(shape.items()) for shape in shapes if tuple(shape) == marks), ()))
    first = next(index for index, shape in enumerate(shapes) if tuple(shape) == marks)
    header, row = shapes[first - 1] if first else {}, lines[shapes.index(typical)]
    # Of several marks, it is the one that parts values cleanly, or else that the header has as often as the rows.
    return max(marks, key=lambda mark: (all(map(is_value, row.split(mark))), header.get(mark) == typical[mark]))


def _is_aligned(lines: Sequence[str]) -> bool:
    """Whether spaces part the columns, rather than words, thousands, or a date from its time."""
    rows = [line.split() for line in lines]
    width = commonest(map(len, rows), 0)
    alike = [index for index, row in enumerate(rows) if len(row) == width]
    if width < 2 or 2 * len(alike) < len(rows):
        return False
    last = lines[alike[-1]]
    # Some files end each line with a tab and a name; there, the first cell holds all the numbers.
    words = last.partition("\t")[0].split()
    values = sum(map(is_value, words))
    if "\t" in last:
        return values == len(words) > 2 and not propose([" ".join(words)])
    headed = not any(map(is_value, rows[alike[0]])) and 10 * len(alike) >= 9 * len(rows)
    headed = headed and len({rows[index][0] for index in alike[1:]}) > 1
    return values >= 2 - (headed or "  " in last) and not propose([last])


def _is_one_column_of_numbers(text: str, lines: Sequence[str]) -> bool:
    """Whether a lone name stands over numbers with decimal commas, which need no quotes where no separator is."""
    numbers = sum(
        re.fullmatch(r"-?\d{1,3}(?:\.\d{3})*(?:,\d+)?|-?\d+(?:,\d+)?", line) is not None for line in lines[1:]
    )
    return "," not in lines[0] and not text.startswith("#") and 10 * numbers > 9 * (len(lines) - 1)

"""The arguments that several commands share."""

from __future__ import annotations

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

_SHARED: dict[str, dict[str, Any]] = {
    "--by": {"metavar": "COL", "action": "append", "help": "judge within the groups of this column; repeat for more"},
    "--time": {"metavar": "COL", "help": "the column that orders the rows (default: found unaided)"},
    "--no-time": {"dest": "time", "action": "store_const", "const": False, "help": "take the rows as unordered"},
    "--target": {"metavar": "COL", "help": "the column that you mean to predict"},
    "--key": {"metavar": "COL", "help": "the column that identifies rows"},
    "--format": {"choices": ("text", "json"), "default": "text", "help": "what to print (default: text)"},
    "--html": {"metavar": "OUT", "type": Path, "help": "also write the report as one offline page"},
}


def add_shared(parser: ArgumentParser, *names: str) -> None:
    for name in names:
        parser.add_argument(name, **_SHARED[name])


def add_input(parser: ArgumentParser) -> None:
    """The table that every command takes, and how to read it."""
    kinds = (
        "CSV, Excel, Parquet, Arrow, JSON, SPSS, Stata or SAS; a folder or glob; - for standard input; a database URL"
    )
    parser.add_argument("file", metavar="FILE", help=kinds)
    group = parser.add_argument_group("reading the file", "Each is worked out unless you give it.")
    add = group.add_argument
    add("--table", metavar="NAME", help="the table of a database URL")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")
    add("--encoding", metavar="NAME", help="such as utf-8 or cp1252")
    add("--separator", metavar="CHAR", help="what stands between cells, or 'tab'")
    add("--decimal", metavar="CHAR", help="the decimal mark: . or ,")
    add("--header-row", metavar="N", type=int, help="the line of the header, from 1; 0 if there is none")
    order = group.add_mutually_exclusive_group().add_argument
    order("--day-first", action="store_const", const=True, help="03/04/2024 is in April")
    order("--month-first", dest="day_first", action="store_const", const=False, help="03/04/2024 is in March")

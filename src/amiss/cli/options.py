"""The arguments that several commands share."""

from __future__ import annotations

from enum import StrEnum
from typing import Annotated

import typer

_READING = "Reading the file"


class Output(StrEnum):
    text = "text"
    json = "json"


Format = Annotated[Output, typer.Option(help="What to print.")]
File = Annotated[
    str,
    typer.Argument(
        metavar="FILE",
        help="CSV, Excel, Parquet, Arrow or JSON; a folder or glob; - for standard input; or a database URL.",
    ),
]
By = Annotated[str | None, typer.Option(metavar="COL", help="Judge values within the groups of this column.")]
Target = Annotated[str | None, typer.Option(metavar="COL", help="The column that you mean to predict.")]
Key = Annotated[str | None, typer.Option(metavar="COL", help="The column that identifies rows.")]
TableName = Annotated[str | None, typer.Option("--table", metavar="NAME", help="The table of a database URL.")]
Force = Annotated[bool, typer.Option("--force", help="Replace an output that exists.")]

Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="The sheet of a workbook.", rich_help_panel=_READING)]
Encoding = Annotated[
    str | None, typer.Option(metavar="NAME", help="Such as utf-8 or cp1252.", rich_help_panel=_READING)
]
Separator = Annotated[
    str | None, typer.Option(metavar="CHAR", help="What stands between cells, or 'tab'.", rich_help_panel=_READING)
]
Decimal = Annotated[str | None, typer.Option(metavar="CHAR", help="The decimal mark: . or ,", rich_help_panel=_READING)]
HeaderRow = Annotated[
    int | None,
    typer.Option(metavar="N", help="The line of the header, from 1; 0 if there is none.", rich_help_panel=_READING),
]
DayFirst = Annotated[
    bool | None, typer.Option("--day-first/--month-first", help="How to read 03/04/2024.", rich_help_panel=_READING)
]

"""The arguments that several commands share."""

from __future__ import annotations

from collections.abc import Callable
from enum import StrEnum
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

import typer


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


def _reading_option(kind: type, help: str, *names: str, metavar: str | None = None) -> Any:
    return Annotated[kind | None, typer.Option(*names, metavar=metavar, help=help, rich_help_panel="Reading the file")]


_READING = {
    "sheet": _reading_option(str, "The sheet of a workbook.", metavar="NAME"),
    "encoding": _reading_option(str, "Such as utf-8 or cp1252.", metavar="NAME"),
    "separator": _reading_option(str, "What stands between cells, or 'tab'.", metavar="CHAR"),
    "decimal": _reading_option(str, "The decimal mark: . or ,", metavar="CHAR"),
    "header_row": _reading_option(int, "The line of the header, from 1; 0 if there is none.", metavar="N"),
    "day_first": _reading_option(bool, "How to read 03/04/2024.", "--day-first/--month-first"),
}


def with_reading(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the reading options in place of a command's `**reading`."""
    *own, _ = signature(command, eval_str=True).parameters.values()
    shared = [Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind) for name, kind in _READING.items()]
    command.__signature__ = Signature([*own, *shared])  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *shared)}
    return command

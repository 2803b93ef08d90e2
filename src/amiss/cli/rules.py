"""`amiss rules`: the textbook rules side by side."""

from __future__ import annotations

from argparse import ArgumentParser
from typing import Any

from amiss.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--column", metavar="COL", required=True, help="the column of numbers to judge")
    options.add_shared(parser, "--key")


def run(file: str, *, column: str, key: str | None, table: str | None, **reading: Any) -> None:
    """Show the textbook outlier rules side by side, with their blind spots."""

    from amiss.cli.printing import screen
    from amiss.engines import open_source
    from amiss.rules.survey import survey
    from amiss.table import Reading
    from amiss.views.terminal.rule_table import render

    found = survey(open_source(file, reading=Reading(**reading), key=key, table=table), column)
    print(render(found, **screen()))

"""`amiss rules`: the textbook rules side by side."""

from __future__ import annotations

from typing import Annotated, Any

import typer

from amiss.cli import options


@options.with_reading
def rules(
    file: options.File,
    column: Annotated[str, typer.Option(metavar="COL", help="The column of numbers to judge.")],
    key: options.Key = None,
    table: options.TableName = None,
    **reading: Any,
) -> None:
    """Show the textbook outlier rules side by side, with their blind spots."""

    from amiss.cli.printing import screen
    from amiss.engines import open_source
    from amiss.rules.survey import survey
    from amiss.table import Reading
    from amiss.views.rule_table import render

    found = survey(open_source(file, reading=Reading(**reading), key=key, table=table), column)
    print(render(found, **screen()))

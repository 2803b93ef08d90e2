"""`amiss check`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from amiss.cli import options


@options.with_reading
def check(
    file: options.File,
    plan: Annotated[Path, typer.Option(help="The plan to judge against, from `amiss plan`.")],
    format: options.Format = options.Output.text,
    html: Annotated[Path | None, typer.Option(metavar="OUT", help="Also write the report as one offline page.")] = None,
    table: options.TableName = None,
    key: options.Key = None,
    **reading: Any,
) -> None:
    """Report what a new batch holds that a plan does not cover, and exit with 1 if that earns a warning."""
    from amiss import checking
    from amiss.cli.printing import print_report
    from amiss.files import writing

    if html:
        writing.guard(html, inputs=[file, plan])
    report = checking.check(file, plan, key=key, table=table, **reading)
    if html:
        with writing.atomic(html) as out:
            out.write(report.to_html().encode())
    print_report(report, format, everything=True)
    raise typer.Exit(1 if report.warnings else 0)

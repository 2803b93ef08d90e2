"""`amiss audit`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from amiss.cli import options


@options.with_reading
def audit(
    file: options.File,
    by: options.By = None,
    target: options.Target = None,
    column: Annotated[list[str] | None, typer.Option(metavar="COL", help="Audit only this column; repeatable.")] = None,
    plan: Annotated[
        Path | None, typer.Option(help="Check a plan's valid ranges, and only note what it decides.")
    ] = None,
    format: options.Format = options.Output.text,
    html: Annotated[Path | None, typer.Option(metavar="OUT", help="Also write the report as one offline page.")] = None,
    flags: Annotated[Path | None, typer.Option(metavar="OUT", help="Also write one row for each flagged cell.")] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 if there is a warning.")] = False,
    everything: Annotated[bool, typer.Option("--all", help="Show every finding in full.")] = False,
    table: options.TableName = None,
    key: options.Key = None,
    **reading: Any,
) -> None:
    """Find placeholders, caps, extremes and strange combinations in a table."""
    from amiss import auditing
    from amiss.cli.printing import print_report
    from amiss.files import writing

    inputs: list[str | Path | None] = [file, plan]
    for output in filter(None, (html, flags)):
        writing.guard(output, force=True, inputs=inputs)
    report = auditing.audit(file, by, target, column, plan, key, table=table, **reading)
    if html:
        with writing.atomic(html, force=True, inputs=inputs) as out:
            out.write(report.to_html().encode())
    if flags:
        writing.write_frame(report.flags(file), flags, force=True, inputs=inputs)
    print_report(report, format, everything=everything)
    if strict and report.warnings:
        raise typer.Exit(1)

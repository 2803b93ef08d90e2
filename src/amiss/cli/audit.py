"""`amiss audit`."""

from __future__ import annotations

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from amiss.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    options.add_shared(parser, "--by", "--time", "--no-time", "--target", "--key")
    add("--column", metavar="COL", action="append", help="audit only this column; repeat it for more")
    add("--plan", type=Path, help="check a plan's valid ranges, and only note what it decides")
    options.add_shared(parser, "--format", "--html")
    add("--flags", metavar="OUT", type=Path, help="also write one row for each flagged cell")
    add("--all", dest="everything", action="store_true", help="show every finding in full")
    add("--strict", action="store_true", help="exit with 1 if there is a warning")


def run(
    file: str,
    *,
    column: list[str] | None,
    plan: Path | None,
    format: str,
    html: Path | None,
    flags: Path | None,
    everything: bool,
    strict: bool,
    **settings: Any,
) -> int:
    """Find placeholders, caps, extremes and strange combinations in a table."""
    from amiss import auditing
    from amiss.cli.printing import print_report
    from amiss.files.write.output import guard, write_frame, write_text

    for output in filter(None, (html, flags)):
        guard(output, inputs=[file, plan])
    report = auditing.audit(file, columns=column, plan=plan, **settings)
    if html:
        write_text(report.to_html(), html)
    if flags:
        write_frame(report.flags(file), flags)
    print_report(report, format, everything=everything)
    return int(strict and bool(report.warnings))

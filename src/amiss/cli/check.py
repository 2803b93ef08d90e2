"""`amiss check`."""

from __future__ import annotations

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from amiss.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--plan", type=Path, required=True, help="the plan to judge against, from `amiss plan`")
    options.add_shared(parser, "--key", "--format", "--html")


def run(file: str, *, plan: Path, format: str, html: Path | None, **settings: Any) -> int:
    """Report what a new batch holds that a plan does not cover, and exit with 1 if that earns a warning."""
    from amiss.batches.check import check
    from amiss.cli.printing import print_report
    from amiss.files.write.output import guard, write_text

    if html:
        guard(html, inputs=[file, plan])
    report = check(file, plan, **settings)
    if html:
        write_text(report.to_html(), html)
    print_report(report, format, everything=True)
    return int(bool(report.warnings))

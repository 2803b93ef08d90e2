"""Put a report on standard output."""

from __future__ import annotations

import os
import shutil
import sys

from amiss.cli.options import Output
from amiss.report import Report
from amiss.views import terminal

_WIDEST = 110  # longer lines are hard to read


def print_report(report: Report, format: Output, *, everything: bool = False) -> None:
    if format is Output.json:
        print(report.to_json())
        return
    live = sys.stdout.isatty()
    width = min(shutil.get_terminal_size().columns, _WIDEST) if live else 80
    colour = live and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    print(terminal.render(report, width=width, colour=colour, all_notes=everything, encoding=sys.stdout.encoding))

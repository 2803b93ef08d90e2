"""Put results on standard output."""

from __future__ import annotations

import os
import shutil
import sys
from typing import TypedDict

from amiss.findings import Outcome
from amiss.views import json_report, terminal

_WIDEST = 110  # longer lines are hard to read


class Screen(TypedDict):
    width: int
    colour: bool
    encoding: str


def screen() -> Screen:
    """What standard output can show. A pipe gets 80 plain columns."""
    live = sys.stdout.isatty()
    return Screen(
        width=min(shutil.get_terminal_size().columns, _WIDEST) if live else 80,
        colour=live and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb",
        encoding=sys.stdout.encoding or "utf-8",
    )


def print_report(report: Outcome, format: str, *, everything: bool = False) -> None:
    as_json = format == "json"
    print(json_report.render(report) if as_json else terminal.render(report, all_notes=everything, **screen()))

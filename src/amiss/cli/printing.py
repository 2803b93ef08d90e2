"""Put results on standard output."""

from __future__ import annotations

import os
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
    if not sys.stdout.isatty() and os.environ.keys().isdisjoint(("FORCE_COLOR", "TTY_COMPATIBLE")):
        return Screen(width=80, colour=False, encoding=sys.stdout.encoding or "utf-8")
    from rich.console import Console

    console = Console()
    return Screen(
        width=min(console.width, _WIDEST) if console.is_terminal else 80,
        colour=console.color_system is not None and not console.no_color,
        encoding=console.encoding,
    )


def print_report(report: Outcome, format: str, *, everything: bool = False) -> None:
    as_json = format == "json"
    print(json_report.render(report) if as_json else terminal.render(report, all_notes=everything, **screen()))

"""The command line. Each command imports what it needs when it runs, so that `--help` is instant."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

import amiss
from amiss.errors import AmissError

COMMANDS = ("audit", "rules", "plan", "clean", "check", "compare")
_INTERRUPTED = 130  # the status that Typer gives Ctrl-C


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, and exit with 0, with 1 for warnings where asked, or with 2 for bad input."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_about)
    for name in [name for name in COMMANDS if [name] == arguments[:1]] or COMMANDS:
        app.command()(getattr(import_module(f"amiss.cli.{name}"), name))
    try:
        app(arguments, prog_name="amiss")
    except AmissError as error:
        from amiss.views.escaping import plain

        print(f"amiss: {plain(str(error))}", file=sys.stderr)
        sys.exit(2)
    except SystemExit as stop:
        if stop.code == _INTERRUPTED:
            print("amiss: interrupted", file=sys.stderr)
        raise


def _print_version(asked: bool) -> None:
    if asked:
        print(f"amiss {amiss.__version__}")
        raise typer.Exit


def _about(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Find the values in a table that are not what they seem."""

"""The command line. Each command imports what it needs when it runs, so that `--help` is instant.

It is built on argparse because start-up is most of a small audit's time, and Typer adds a fifth to it.
"""

from __future__ import annotations

import os
import shlex
import signal
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from typing import Any, NoReturn

import amiss
from amiss.cli import audit, check, clean, compare, options, plan, process, rules
from amiss.errors import AmissError

_COMMANDS = {"audit": audit, "rules": rules, "plan": plan, "clean": clean, "check": check, "compare": compare}


class _CommandParser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise AmissError(f"{message}; see `{self.prog} --help`")


def main(arguments: Sequence[str]) -> NoReturn:
    """Run a command, and exit with 0, with 1 for warnings where asked, or with 2 for bad input."""
    try:
        with process.standard_output():
            settings = _settings(arguments or ["--help"])
            status = _COMMANDS[settings.pop("command")].run(**settings)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        status = 141
    except (AmissError, OSError) as error:
        process.complain(str(error))
        status = 2
    except KeyboardInterrupt as stop:
        process.complain("interrupted")
        status = 128 + (stop.number if isinstance(stop, process.Terminated) else signal.SIGINT)
    sys.exit(status or 0)


def start() -> NoReturn:
    """The `amiss` program: `main`, in a process that is tuned for a short life."""
    process.heed_termination()
    with process.short_lived(fits_models=sys.argv[1:2] == ["compare"]):
        try:
            main(sys.argv[1:])
        except SystemExit:
            raise
        except BaseException as error:  # a panic in Polars is no Exception
            process.report_fault(error)
            sys.exit(70)  # Python's own 1 would pass for a batch with warnings


def _settings(arguments: Sequence[str]) -> dict[str, Any]:
    """Parse the arguments. Two common slips get a hint in place of argparse's words."""
    if arguments[0] not in _COMMANDS and os.path.exists(arguments[0]):  # noqa: PTH110, as a Path raises for a long name
        raise AmissError(f"the command is missing; did you mean `{shlex.join(['amiss', 'audit', *arguments])}`?")
    settings, others = (parser := _parser(arguments)).parse_known_args(arguments)
    if others and all(map(os.path.isfile, others)):
        raise AmissError("give one table at a time; to read several files as one, quote the pattern, as in '*.csv'")
    if others:
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    return vars(settings)


def _parser(arguments: Sequence[str]) -> ArgumentParser:
    parser = _CommandParser(prog="amiss", description="Find the values in a table that are not what they seem.")
    parser.add_argument("--version", action="version", version=f"amiss {amiss.__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, module in _COMMANDS.items():
        about = module.run.__doc__
        command = commands.add_parser(
            name, help=about, description=about, usage="%(prog)s FILE [options]", allow_abbrev=False
        )
        if name in arguments:
            module.add_arguments(command)
            options.add_input(command)
    return parser

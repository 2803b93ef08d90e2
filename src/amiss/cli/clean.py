"""`amiss clean`."""

from __future__ import annotations

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

_MOST_LINES = 12


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--plan", type=Path, required=True, help="the plan to apply, from `amiss plan`")
    add("-o", "--output", metavar="OUT", type=Path, required=True, help="a .csv, .tsv, .parquet or .xlsx file")
    add("--log", metavar="CSV", type=Path, help="the change log, in place of OUT.changes.csv")
    add("--force", action="store_true", help="replace an output that exists")


def run(
    file: str, *, plan: Path, output: Path, log: Path | None, force: bool, table: str | None, **reading: Any
) -> None:
    """Apply a plan, and write the result with a log of every change. The input is never altered."""
    from amiss.errors import AmissError
    from amiss.files.write.output import format_of, guard
    from amiss.plans import Plan, clean_file
    from amiss.plans.entries import names_of
    from amiss.table import Reading
    from amiss.views.escaping import plain
    from amiss.wording import abridged, counted, listed

    guard(output, force=force, inputs=[file, plan])
    format_of(output)
    log = log or clean_file.log_beside(output)
    guard(log, force=force, inputs=[file, plan])
    if log.resolve() == output.resolve():
        raise AmissError(f"{log} cannot be both the output and the log")
    decided = Plan.load(plan)
    with clean_file.opened(file, decided.reading_with(Reading(**reading)), table, decided, output) as source:
        done = clean_file.clean(source, decided, output, log, force=force)

    names = names_of(decided.decisions)
    dropped = sum(count for (column, _), count in done.logged.items() if column is None)
    changes = f"{counted(done.logged.total() - dropped, 'cell')} changed, {counted(dropped, 'row')} dropped"
    lines = [f"{column}: {count:,} changed ({why})" for (column, why), count in done.logged.most_common() if column]
    lines += [f"{column}: added, and true in {counted(count, 'row')}" for column, count in done.flagged.items()]
    print(plain(f"{output}: {counted(done.rows - dropped, 'row')}; {changes}"))
    lines = abridged(lines, _MOST_LINES)
    # A value that is mistyped in an entry matches nothing, which should not pass for success.
    idle = [
        name
        for name, entry in zip(names, decided.decisions[: len(decided.entries)], strict=False)
        if entry.action not in ("keep", "flag") and not done.logged[entry.logged]
    ]
    lines += [f"nothing was changed by {listed(idle, most=4)}"] if idle else []
    for (number, other), count in sorted(done.spared.items())[:_MOST_LINES]:
        why = "keeps them" if decided.decisions[other].protects else "changes them first"
        lines.append(f"{names[number]} left {counted(count, 'cell')} alone: {names[other]} {why}")
    for line in [
        *lines,
        *done.notes[:_MOST_LINES],
        *(f"in reading: {note}" for note in (*source.dropped, *source.unsettled)),
    ]:
        print(f"  {plain(line)}")
    print(plain(f"{log}: every change, with its reason"))

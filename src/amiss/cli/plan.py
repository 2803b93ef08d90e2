"""`amiss plan`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from amiss.cli import options


@options.with_reading
def plan(
    file: options.File,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="PLAN", help="Save it here. A plan that is there keeps its decisions."),
    ] = None,
    by: options.By = None,
    target: options.Target = None,
    table: options.TableName = None,
    key: options.Key = None,
    **reading: Any,
) -> None:
    """Propose what to do about each finding, as a file to read, edit and commit."""
    from amiss import auditing
    from amiss.files.writing import guard
    from amiss.treatment import Plan
    from amiss.views.escaping import plain
    from amiss.wording import counted, listed

    earlier = None
    if output:
        guard(output, inputs=[file])
        earlier = Plan.load(output) if output.is_file() and output.stat().st_size else None
    proposal = auditing.audit(file, by, target, None, earlier, key, table=table, **reading).plan()
    if not output:
        typer.echo(proposal.to_toml(), nl=False)
        return

    proposal.save(output)
    kept = earlier.entries if earlier else ()
    added = proposal.entries[len(kept) :]
    before = f"{counted(len(kept), 'entry', 'entries')} kept, {len(added):,} added" if earlier else ""
    baseline = f"a baseline of {counted(len(proposal.baseline), 'column')}"
    print(plain(f"{output}: {before or counted(len(added), 'entry', 'entries')}, and {baseline}"))
    for action in ("blank", "flag", "keep"):
        if columns := list(dict.fromkeys(entry.column for entry in added if entry.action == action)):
            print(plain(f"  {action:<5}  in {listed(columns, most=6)}"))
    print("Read it and edit it; then `amiss clean` applies it, and `amiss check` judges new batches.")

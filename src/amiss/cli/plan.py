"""`amiss plan`."""

from __future__ import annotations

import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from amiss.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    where = "save it here; a plan that is there keeps its decisions"
    parser.add_argument("-o", "--output", metavar="PLAN", type=Path, help=where)
    options.add_shared(parser, "--by", "--time", "--no-time", "--target", "--key")


def run(file: str, *, output: Path | None, **settings: Any) -> None:
    """Propose what to do about each finding, as a file to read, edit and commit."""
    from amiss import auditing
    from amiss.files.write.output import guard
    from amiss.plans import Plan
    from amiss.views.escaping import plain
    from amiss.wording import abridged, counted, listed

    earlier = None
    if output:
        guard(output, inputs=[file])
        earlier = Plan.load(output) if output.is_file() and output.stat().st_size else None
    proposal = auditing.audit(file, plan=earlier, **settings).plan()
    if not output:
        sys.stdout.buffer.write(proposal.to_toml().encode())  # TOML is UTF-8 whatever the terminal is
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
    if rules := [entry.rule.text for entry in proposal.rules[len(earlier.rules) if earlier else 0 :] if entry.rule]:
        print(plain(f"  {counted(len(rules), 'rule')}: {'; '.join(abridged(rules, 3))}"))
    if asked := [entry.question for entry in (*proposal.entries, *proposal.rules) if entry.question and entry.proposed]:
        print(plain(f"  {counted(len(asked), 'question')} to answer: {' '.join(abridged(asked, 2))}"))
    print("Read it and edit it; then `amiss clean` applies it, and `amiss check` judges new batches.")

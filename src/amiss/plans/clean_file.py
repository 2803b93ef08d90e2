"""Apply a plan from file to file, a batch at a time, and log every change."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import narwhals as nw
import polars as pl

from amiss import engines, files
from amiss.engines import open_typed
from amiss.engines.dispatch import is_url
from amiss.errors import AmissError
from amiss.files.write.output import PathLike, atomic, defuse, format_of, packed, separator_of, sink
from amiss.plans.apply import collected, treated
from amiss.plans.expressions import BoundPlan
from amiss.plans.plan import Plan
from amiss.progress import Work, working
from amiss.table import Edits, Reading, Stretch, Table

_BATCH_CELLS = 5_000_000


@dataclass
class Cleaned:
    """What cleaning came to. `changed` counts cells by column and reason, and `flagged` rows by added column."""

    rows: int = 0
    dropped: int = 0
    changed: Counter[tuple[str, str]] = field(default_factory=Counter)
    flagged: Counter[str] = field(default_factory=Counter)


def log_beside(output: PathLike) -> Path:
    """Name the change log of an output. Outputs that differ only in their format do not share one.

    >>> log_beside("clean.csv").name, log_beside("clean.xlsx").name
    ('clean.changes.csv', 'clean.xlsx.changes.csv')
    """
    path = Path(output)
    return path.with_name(f"{path.stem if path.suffix.lower() == '.csv' else path.name}.changes.csv")


@contextmanager
def opened(file: str, reading: Reading, table: str | None, scratch: Path) -> Iterator[Table]:
    """Open the input. A database's table is first copied to `scratch`, so that both passes see one order of rows."""
    if not is_url(file) and table is None:
        yield files.load(file, reading)
        return
    with TemporaryDirectory(prefix=".amiss-", dir=scratch) as folder:
        engines.export(file, table, Path(folder, "table.parquet"))
        yield files.load(Path(folder, "table.parquet"), reading)


def clean(table: Table, plan: Plan, output: PathLike, log: PathLike, *, force: bool) -> Cleaned:
    """Write the treated table and its change log. Neither appears unless both are complete."""
    BoundPlan(plan, open_typed(table))  # a plan that does not fit is refused even if there are no rows
    form = format_of(output)
    with atomic(output, force=force) as file, atomic(log, force=force) as log_file, working("cleaning") as work:
        editor = _Logbook(plan, table, log_file, work)
        try:
            if form == "csv" and table.rewrite:
                with packed(file, output) as stream:
                    _write_delimited(table, editor, stream, output)
            else:
                for _ in table.rewrite(editor.edit) if table.rewrite else map(editor.edit, _batches(table)):
                    pass  # only the log is wanted from this pass
                typed = open_typed(Table(table.frame.lazy(), table.columns, reading=table.reading))
                frame = treated(BoundPlan(plan, typed), from_file=True, words_apart=form == "xlsx")
                sink(typed.native(frame), file, output)
        except pl.exceptions.PolarsError as error:
            raise AmissError(f"cannot write {output}: {str(error).splitlines()[0]}") from error
        file.flush()  # a full disk must show before the log is put in place
    return editor.cleaned


def _batches(table: Table) -> Iterator[Stretch]:
    first = 0
    for typed in table.frame.lazy().collect_batches(chunk_size=max(_BATCH_CELLS // len(table.columns), 1000)):
        rows = range(first, first + typed.height)
        places = pl.Series(table.places(rows) if table.unit != "row" else [], dtype=pl.Int64)
        yield Stretch(typed, pl.DataFrame(), places, first)
        first += typed.height


def _write_delimited(table: Table, editor: _Logbook, stream: IO[bytes], output: PathLike) -> None:
    """Keep the file byte for byte, unless the two names' endings ask for another separator."""
    assert table.rewrite
    separator = separator_of(output) or (
        "," if separator_of(table.name) and ".csv" in Path(output).name.lower() else None
    )
    if separator in (None, table.reading.separator):
        for block in table.rewrite(editor.edit):
            stream.write(block)
        return

    def convert(batch: Stretch) -> Edits:
        edits = editor.edit(batch)
        columns = {column.name: column for column in batch.text}
        for name, (rows, values) in edits.cells.items():
            spelled = files.spell(pl.lit(values), table.reading.formats[name])
            columns[name] = (
                columns[name].alias("").clone().scatter(rows, pl.select(spelled).to_series().cast(pl.String))
            )
        frame = pl.DataFrame(columns | (edits.added.to_dict() if edits.added is not None else {}))
        kept = frame.filter(~pl.int_range(pl.len()).is_in(pl.Series(edits.dropped, dtype=pl.Int64).implode()))
        stream.write(kept.write_csv(separator=separator or ",", include_header=not batch.first_row).encode())
        return Edits()

    for _ in table.rewrite(convert):
        pass


class _Logbook:
    """Works out each batch's edits, and logs them as it goes."""

    def __init__(self, plan: Plan, table: Table, log: IO[bytes], work: Work) -> None:
        self._plan, self._table, self._log, self._work = plan, table, log, work
        self.cleaned = Cleaned()
        place = [] if table.unit == "row" else [table.unit.replace(" ", "_")]
        log.write(",".join(["row", "column", "old", "new", "reason", *place]).encode() + b"\n")

    def edit(self, batch: Stretch) -> Edits:
        texts = [column.alias(_text_of(column.name)) for column in batch.text]
        typed = open_typed(Table(batch.typed.hstack(texts), self._table.columns, reading=self._table.reading))
        treatment = BoundPlan(self._plan, typed)
        touched = treatment.touched
        log = treatment.log(lambda name: typed.col(_text_of(name)) if texts else typed.text(name))
        self._record(log.to_native().sort("row", maintain_order=True).collect(), batch)

        wanted: list[nw.Expr] = [treatment.dropped, *treatment.flags.values()]
        for name in touched:
            wanted += [treatment.changed(name), treatment.value(name)]
        results = iter(collected(treatment.frame, wanted))
        dropped = next(results)
        flags = {name: next(results) for name in treatment.flags}
        cells = {
            name: (changed.arg_true(), values.filter(changed))
            for name, changed, values in zip(touched, results, results, strict=True)
        }
        self.cleaned.flagged.update({name: int((flag & ~dropped).sum()) for name, flag in flags.items()})
        self.cleaned.rows += batch.typed.height
        self._work.rows = self.cleaned.rows
        return Edits(cells, dropped.arg_true(), pl.DataFrame(flags) if flags else None)

    def _record(self, log: pl.DataFrame, batch: Stretch) -> None:
        for column, reason, count in log.group_by("column", "reason", maintain_order=True).len().rows():
            if column is None:
                self.cleaned.dropped += count
            else:
                self.cleaned.changed[column, reason] += count
        if self._table.unit != "row":
            log = log.with_columns(batch.places.gather(log["row"]).alias("place"))
        lines = defuse(log.lazy().with_columns(pl.col("row") + batch.first_row)).collect()
        self._log.write(lines.write_csv(include_header=False).encode())


def _text_of(column: str) -> str:
    return f"{column}\x1ftext"

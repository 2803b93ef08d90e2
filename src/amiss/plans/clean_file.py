"""Apply a plan from file to file, a batch at a time, and log every change."""

from __future__ import annotations

import io
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import IO, Any

import narwhals as nw
import numpy as np
import polars as pl

from amiss import files
from amiss.engines import open_typed
from amiss.engines.any_frame import Typed
from amiss.engines.repeated_keys import keys_in, marked
from amiss.engines.streaming.source import reading_errors
from amiss.files import is_url
from amiss.files.arrow_types import with_offsets
from amiss.files.types.formats import words_of
from amiss.files.types.losses import TypingTrial
from amiss.files.write.output import PathLike, atomic, defuse, format_of, packed, separator_of, sink, writing
from amiss.plans.apply import collected, lossless, treated, trials
from amiss.plans.entries import acted_on
from amiss.plans.expressions import BoundPlan
from amiss.plans.plan import Plan
from amiss.progress import Work, working
from amiss.table import Edits, Reading, Stretch, Table, stored_column, word_column
from amiss.threads import ahead, each
from amiss.wording import quoted

_BATCH_CELLS = 25_000_000


@dataclass
class Cleaned:
    """What cleaning came to.

    `logged` counts the log's lines by column and reason, and `flagged` rows by added column. `spared` counts the cells
    that one entry left to another, by their positions in the plan. `notes` say what became of columns of text.
    """

    rows: int = 0
    logged: Counter[tuple[str | None, str]] = field(default_factory=Counter)
    flagged: Counter[str] = field(default_factory=Counter)
    spared: Counter[tuple[int, int]] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)


def log_beside(output: PathLike) -> Path:
    """Name the change log of an output. Outputs that differ only in their format do not share one.

    >>> log_beside("clean.csv").name, log_beside("clean.xlsx").name
    ('clean.changes.csv', 'clean.xlsx.changes.csv')
    """
    path = Path(output)
    return path.with_name(f"{path.stem if path.suffix.lower() == '.csv' else path.name}.changes.csv")


@contextmanager
def opened(file: str, reading: Reading, table: str | None, plan: Plan, output: Path) -> Iterator[Table]:
    """Open the input. A database's table is first copied beside the output, so that all passes see one row order."""
    if not is_url(file) and table is None:
        yield files.load(file, reading, stored=True, edited=partial(_edited, plan, file, output))
        return
    from amiss.engines.remote.copy import copied

    with copied(file, table, reading, output.parent) as copy:
        yield copy


def clean(table: Table, plan: Plan, output: PathLike, log: PathLike, *, force: bool) -> Cleaned:
    """Write the treated table and its change log. Neither appears unless both are complete."""
    whole = table.stored() if table.stored else table.frame
    # A row may repeat one in another stretch, so repeats are marked in the whole table first.
    with reading_errors(table.name):
        whole = marked(whole, acted_on(plan.decisions)) if isinstance(whole, pl.LazyFrame) else whole
    typed = open_typed(replace(table, frame=table.frame.lazy(), stored=lambda: whole))
    bound, form = BoundPlan(plan, typed), format_of(output)

    def write_columns() -> None:
        tried = {} if form == "csv" else trials(bound)
        book.cleaned.notes += _notes(tried, words_apart=False)
        sink(typed.native(treated(bound, lossless(tried))), file, output, table.arrow_schema)

    with atomic(output, force=force) as file, atomic(log, force=force) as log_file, working("cleaning") as work:
        book = _Logbook(plan, table, bound.typed, log_file, log, work)
        with writing(output):
            if table.rewrite and _keeps_layout(table.name, table.reading.separator, output):
                with packed(file, output) as stream:
                    for block in ahead(table.rewrite(book.edit)):
                        stream.write(block)
            elif form == "xlsx":
                tried = {} if table.cells else trials(bound)
                book.cleaned.notes += _notes(tried, words_apart=True)
                _write_sheet(table, bound, tried, book, file)
            else:
                jobs = [book.edit_all, write_columns]  # side by side, unless each would stream the file
                each(lambda job: job(), jobs, rows=whole.height if isinstance(whole, pl.DataFrame) else 0)
            file.flush()  # a full disk must show before the log is put in place
    return book.cleaned


def _keeps_layout(name: str, separator: str | None, output: PathLike) -> bool:
    """Whether the output's name allows a delimited file to be written as it was."""
    wanted = separator_of(output) or ("," if separator_of(name) and ".csv" in Path(output).name.lower() else None)
    return format_of(output) == "csv" and wanted in (None, separator)


def _edited(plan: Plan, file: str, output: Path, names: Sequence[str], separator: str) -> Sequence[str] | None:
    return _read_by(plan, names) if _keeps_layout(file, separator, output) else None


def _read_by(plan: Plan, names: Sequence[str]) -> Sequence[str]:
    """The columns that a plan reads, and those whose names its flags must avoid. The rest need only be copied."""
    entries = [entry for entry in plan.decisions if not (entry.action == "keep" and entry.proposed)]
    read = {name for entry in entries for name in entry.columns}
    if read - set(names) or any(entry.action == "drop" for entry in entries):
        return names  # a dropped row is logged whole, and a mistyped name is likened to all
    flags = tuple(f"{entry.column}_flag".casefold() for entry in entries if entry.action == "flag")
    return [name for name in names if name in read or name.casefold().startswith(flags)] or names[:1]


def _stretches(table: Table, names: Sequence[str]) -> Iterator[Stretch]:
    """The rows, with these columns."""
    frame, first = table.stored() if table.stored else table.frame, 0
    wanted = {part for name in names for part in (name, word_column(name), stored_column(name))}
    part = frame.lazy().select(pl.nth([at for at, name in enumerate(frame.collect_schema()) if name in wanted]))
    size = max(_BATCH_CELLS // max(len(names), 10), 1000) // 5
    for rows in [part.collect()] if isinstance(frame, pl.DataFrame) else part.collect_batches(chunk_size=size):
        yield Stretch(rows, first)
        first += rows.height


def _notes(tried: Mapping[str, TypingTrial], *, words_apart: bool) -> Iterator[str]:
    units = defaultdict(list)
    for name, trial in tried.items():
        if trial.loss:
            yield f"{name}: kept as text, since {trial.loss}"
        elif trial.worded and not words_apart:
            yield f"{name}: kept as text, since it holds words"
        elif unit := (getattr(trial.format, "prefix", "") + getattr(trial.format, "suffix", "")).strip():
            units[unit].append(name)
    yield from (f"{quoted(names)}: written as plain numbers, all in {unit}" for unit, names in units.items())


def _write_sheet(
    table: Table, bound: BoundPlan, tried: Mapping[str, TypingTrial], book: _Logbook, file: IO[bytes]
) -> None:
    """In a sheet each cell has its own type, so words stand among numbers."""
    from amiss.files.write.excel import cells_of, check_size, write_workbook

    typed, kept, edits, rows = bound.typed, [], [], 0
    for stretch in _stretches(table, book.columns):
        edits.append((stretch.first_row, edit := book.edit(stretch)))
        kept.append(~np.isin(np.arange(stretch.frame.height), edit.dropped))
        check_size(rows := rows + kept[-1].sum(), len(table.columns))
    own = with_offsets(table.frame.lazy(), table.arrow_schema).collect() if table.arrow_schema is not None else None
    pairs = iter(
        collected(typed.frame, [one for name in table.columns for one in (typed.original(name), typed.col(name))])
    )

    def column(name: str, stored: pl.Series, values: pl.Series) -> list[Any]:
        if table.cells:
            cells = list(table.cells(name))
        elif name in tried and not tried[name].loss:
            cells, text = cells_of(values), stored.cast(pl.String)
            for row in (values.is_null() & words_of(text).is_not_null()).arg_true():
                cells[row] = text[row]
        else:
            cells = cells_of(own[name] if own is not None and stored.dtype == pl.Datetime else stored)
        for first, (changed, new) in ((first, edit.cells[name]) for first, edit in edits if name in edit.cells):
            for row, value in zip(changed, cells_of(new), strict=True):
                cells[first + row] = value
        return cells

    columns = {name: column(name, next(pairs), next(pairs)) for name in table.columns}
    columns |= {
        name: [flag for _, edit in edits if edit.added is not None for flag in edit.added[name]] for name in bound.flags
    }
    keep = [row for part in kept for row in part.tolist()]
    write_workbook(((name, list(compress(cells, keep))) for name, cells in columns.items()), file)


class _Logbook:
    """Works out each batch's edits, and logs them as it goes."""

    def __init__(self, plan: Plan, table: Table, whole: Typed, log: IO[bytes], path: PathLike, work: Work) -> None:
        self._plan, self._table, self._log, self._path, self._work = plan, table, log, path, work
        self.cleaned, self.columns = Cleaned(), tuple(_read_by(plan, table.columns))
        names = [name for name in keys_in(acted_on(plan.decisions)) if name in whole.operands.plains]
        marks = collected(whole.frame, list(map(whole.operands.column, names))) if names else []
        self._marks = pl.DataFrame(dict(zip(names, marks, strict=True)))
        place = [] if table.unit == "row" else [table.unit.replace(" ", "_")]
        log.write(",".join(["row", "column", "old", "new", "reason", *place]).encode() + b"\n")

    def edit_all(self) -> None:
        for stretch in _stretches(self._table, self.columns):
            self.edit(stretch)

    def edit(self, stretch: Stretch) -> Edits:
        frame = stretch.frame.hstack(self._marks.slice(stretch.first_row, stretch.frame.height).get_columns())
        bound = BoundPlan(self._plan, open_typed(Table(frame, self.columns, reading=self._table.reading)))
        bound.frame = bound.frame.collect().lazy()  # so that the steps are chosen once
        self._record(
            bound.log(in_memory=True).to_native().sort("row", maintain_order=True).collect(), stretch.first_row
        )

        overlaps = list(bound.overlaps())
        wanted: list[nw.Expr] = [bound.dropped, *bound.flags.values(), *(winner for _, winner in overlaps)]
        for name in bound.touched:
            wanted += [bound.changed(name), bound.value(name)]
        results = iter(collected(bound.frame, wanted))
        dropped = next(results)
        flags = {name: next(results) for name in bound.flags}
        for (number, _), winners in zip(overlaps, results, strict=False):
            self.cleaned.spared.update({(number, other): n for other, n in winners.drop_nulls().value_counts().rows()})
        cells = {
            name: (changed.arg_true(), values.filter(changed))
            for name, changed, values in zip(bound.touched, results, results, strict=True)
        }
        self.cleaned.flagged.update({name: int((flag & ~dropped).sum()) for name, flag in flags.items()})
        self.cleaned.rows += stretch.frame.height
        self._work.rows = self.cleaned.rows
        return Edits(cells, dropped.arg_true(), pl.DataFrame(flags))

    def _record(self, log: pl.DataFrame, first_row: int) -> None:
        for column, reason, count in log.group_by("column", "reason", maintain_order=True).len().rows():
            self.cleaned.logged[column, reason] += count
        log = log.with_columns(pl.col("row") + first_row)
        if self._table.unit != "row":
            log = log.with_columns(pl.Series("place", self._table.places(log["row"].to_numpy()), pl.Int64))
        with writing(self._path):
            defuse(log.lazy()).collect().write_csv(lines := io.BytesIO(), include_header=False)
            self._log.write(lines.getbuffer())

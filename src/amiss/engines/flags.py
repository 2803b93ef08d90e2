"""One row for each flagged cell."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from amiss.cells import Cells
from amiss.engines.expressions import Operands
from amiss.engines.lookup import CellLookup, columns_of
from amiss.engines.plain import Plain, plain_frame, plain_types
from amiss.engines.repeated_keys import keys_in, marked
from amiss.errors import AmissError, check_columns
from amiss.findings import Finding
from amiss.table import Table, with_companions
from amiss.wording import quoted

_ROW = "\x1frow"


def by_column(findings: Sequence[Finding]) -> list[tuple[Finding, str, list[Cells]]]:
    """Each finding's cells, column by column, most important first."""
    parts = []
    for finding in findings:
        columns: dict[str, list[Cells]] = {}
        for cells in finding.cells:
            columns.setdefault(cells.column, []).append(cells)
        parts += [(finding, name, cells) for name, cells in columns.items()]
    return parts


def flag_table(table: Table, findings: Sequence[Finding], key: str | None) -> pl.DataFrame | pl.LazyFrame:
    """Flag the cells of a table that Polars handles, in row order. A lazy table gives a lazy frame."""
    parts = by_column(findings)
    sought = [one for _, _, cells in parts for one in cells]
    names = columns_of(sought)
    check_columns(names, table.frame.collect_schema(), table.columns)
    table = replace(table, frame=marked(table.frame, sought))
    schema, plains = table.frame.collect_schema(), plain_types(table.frame, {*with_companions(names), *keys_in(sought)})
    if nested := [name for name in names if name not in plains]:
        raise AmissError(f"cannot flag cells in {quoted(nested)}: lists, records and bytes are not audited")
    lookup = CellLookup([cells for _, _, cells in parts], plains)
    positions = {name: position for position, name in enumerate(schema)}
    labels = pl.DataFrame(
        [(name, finding.kind, finding.level) for finding, name, _ in parts],
        schema=dict.fromkeys(["column", "kind", "level"], pl.String),
        orient="row",
    )

    def flag(batch: pl.DataFrame) -> pl.DataFrame:
        plain = plain_frame(batch, plains)
        claims: dict[str, list[tuple[int, np.ndarray]]] = {}
        for number, rows in enumerate(lookup.rows(plain) if parts else []):
            claims.setdefault(parts[number][1], []).append((number, rows))
        flagged = [pl.DataFrame(schema={"at": pl.Int64, "part": pl.Int64, "value": pl.String})]
        for name, found in claims.items():
            every = np.concatenate([rows for _, rows in found])
            numbers = np.repeat([number for number, _ in found], [len(rows) for _, rows in found])
            rows, first = np.unique(every, return_index=True)  # a cell belongs to its most important finding
            flagged.append(
                pl.DataFrame({"at": rows, "part": numbers[first], "value": _text(plain, plains, name, rows)})
            )
        cells = pl.concat(flagged).sort("at", "part")
        column, kind, level = labels[cells["part"]].get_columns()
        return pl.DataFrame([batch[_ROW].gather(cells["at"]).alias("row"), column, cells["value"], kind, level])

    frame = table.frame.lazy().with_row_index(_ROW)
    row = pl.col(_ROW).cast(pl.Int64) if key is None else pl.nth(positions[key] + 1).alias(_ROW)
    frame = frame.select(row, *(pl.nth(positions[name] + 1) for name in plains))
    if isinstance(table.frame, pl.DataFrame):
        return flag(frame.collect())
    result = flag(pl.DataFrame(schema=frame.collect_schema())).schema
    unmoved = dict.fromkeys(["predicate_pushdown", "projection_pushdown", "slice_pushdown"], False)
    return frame.map_batches(flag, schema=result, streamable=True, **unmoved)


def _text(frame: pl.DataFrame, plains: Mapping[str, Plain], name: str, rows: np.ndarray) -> pl.Series:
    names = with_companions([name], plains)
    cells = pl.DataFrame([frame.get_column(each) for each in names])[rows]
    operands = Operands(plains, lambda each: pl.nth(names.index(each)), pl.lit)
    return cells.select(operands.text(name, pl.String)).to_series()

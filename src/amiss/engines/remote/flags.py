"""One row for each flagged cell of a table in an engine."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import narwhals as nw
import polars as pl

from amiss.engines.any_frame import ROW, Frame, Typed, first_of
from amiss.engines.flags import by_column
from amiss.engines.plain import from_engine
from amiss.engines.remote.engine import mapped
from amiss.engines.remote.table import RemoteTable
from amiss.engines.repeated_keys import marked_in_engine
from amiss.findings import Finding


def lazy_flags(table: RemoteTable, findings: Sequence[Finding]) -> Any:
    """The flagged cells, as the engine's own lazy frame."""
    typed = table.typed()
    return typed.native(_flags(typed, findings, table.key))


def fetched_flags(table: RemoteTable, findings: Sequence[Finding]) -> pl.DataFrame:
    """The flagged cells, as a Polars frame in the order of their keys."""
    typed, key = table.typed(), table.key
    if key is not None:
        typed = replace(typed, frame=typed.frame.with_columns(**{ROW: table.plain(key)}))
    flags = typed.fetch(_flags(typed, findings, key))
    if key is not None:
        flags = flags.with_columns(from_engine(flags["row"], typed.operands.plain(key)))
    return flags.sort("row", "column", "value")


def _flags(typed: Typed, findings: Sequence[Finding], key: str | None) -> Frame:
    parts = by_column(findings)
    frame, operands = marked_in_engine(
        typed.frame, typed.operands, [one for _, _, cells in parts for one in cells], key
    )
    typed = replace(typed, frame=frame, operands=operands)
    claims: dict[str, list[nw.Expr]] = {}
    for number, (_, name, cells) in enumerate(parts):
        claims.setdefault(name, []).append(nw.when(typed.matches(cells)).then(nw.lit(number, nw.Int32)))
    if not claims:
        texts = dict.fromkeys(["column", "value", "kind", "level"], nw.lit(None, nw.String))
        return typed.frame.select(row=typed.row, **texts).head(0)
    fields = {name: {"part": first_of(found), "value": typed.text(name)} for name, found in claims.items()}
    labels = {
        field: mapped(nw.col("part"), {number: getattr(part[0], field) for number, part in enumerate(parts)}, nw.String)
        for field in ("kind", "level")
    }
    return typed.long(typed.frame, fields).select("row", "column", "value", **labels)

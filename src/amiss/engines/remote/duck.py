"""DuckDB relations."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from amiss.engines.remote.engine import (
    FIRST_DAY,
    GOLDEN,
    LAST_DAY,
    MICROSECONDS,
    TURN,
    Cancel,
    Conversion,
    Engine,
    from_rows,
)

_ENDLESS = f"(CASE WHEN CAST({{0}} AS DATE) > DATE '1970-01-01' THEN {LAST_DAY} ELSE {FIRST_DAY} END)"
_CONVERSIONS: Mapping[Conversion, str] = {
    "text": "CAST({0} AS VARCHAR)",
    "seconds": "epoch({0})",
    "date": f"CASE WHEN isinf({{0}}) THEN {_ENDLESS} ELSE {{0}} - DATE '1970-01-01' END",
    "datetime": f"CASE WHEN isinf({{0}}) THEN {_ENDLESS} * {MICROSECONDS['day']} ELSE epoch_us({{0}}::TIMESTAMP) END",
    "time": "epoch_us({0})",
}


class DuckEngine(Engine):
    """A relation. Only our own names are ever written into SQL."""

    def __init__(self, relation: Any, name: str = "table", cancel: Cancel = None) -> None:
        self._relation, self.name, self.cancel = relation, name, cancel
        self.columns = self.guarded(lambda: relation.columns)

    def renamed(self, aliases: Sequence[str]) -> Any:
        return self._relation.project(", ".join(f"#{number} AS {alias}" for number, alias in enumerate(aliases, 1)))

    def restored(self, frame: Any, names: Sequence[str]) -> Any:
        pairs = zip(frame.columns, names, strict=True)
        return frame.select(*(duckdb.ColumnExpression(alias).alias(name) for alias, name in pairs))

    def converted(self, frame: Any, columns: Mapping[str, tuple[str, Conversion]]) -> Any:
        added = [f"{_CONVERSIONS[how].format(old)} AS {new}" for new, (old, how) in columns.items()]
        return frame.project(", ".join(["*", *added]))

    def unpivot(self, frame: Any, keep: Sequence[str], fields: Mapping[str, Sequence[str]]) -> Any:
        stacked = [f'unnest([{", ".join(names)}]) AS "{field}"' for field, names in fields.items()]
        return frame.project(", ".join([*keep, *stacked]))

    def sampled(self, frame: Any, share: float) -> Any:
        # USING SAMPLE repeats itself only on one thread.
        drawn = frame.project(f"*, (row_number() OVER () % {TURN}) * {GOLDEN} % {TURN} AS draw")
        return drawn.filter(f"draw < {round(share * TURN)}").project("* EXCLUDE (draw)")

    def write_parquet(self, path: Path) -> None:
        self._relation.write_parquet(str(path))

    def _collect(self, frame: Any) -> pl.DataFrame:
        # Read as an Arrow stream, a query would not heed Ctrl-C.
        return from_rows(frame.fetchall(), pl.DataFrame(frame.limit(0)).schema)

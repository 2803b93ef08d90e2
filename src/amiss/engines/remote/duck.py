"""DuckDB relations."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from amiss.engines.any_frame import Frame
from amiss.engines.remote.engine import (
    FAR_DATE,
    GOLDEN,
    LAST_MICROSECOND,
    MICROSECONDS,
    SPACES,
    TURN,
    WIDEST_DECIMAL,
    Cancel,
    Carrier,
    Conversion,
    DatabaseEngine,
    SqlColumn,
    from_rows,
    within_calendar,
)

CONVERSIONS: Mapping[Conversion, str] = {
    "text": 'CAST({0} AS VARCHAR) COLLATE "binary"',
    "trimmed": f"""trim(CAST({{0}} AS VARCHAR) COLLATE "binary", '{SPACES}')""",
    "integer": "CAST({0} AS BIGINT)",
    "float": "CAST({0} AS DOUBLE)",
    "narrow": "CAST(CAST({0} AS VARCHAR) AS DOUBLE)",
    "seconds": "epoch({0})",
    "date": within_calendar("{0} - DATE '1970-01-01'", 1),
    "datetime": within_calendar("epoch_us(CAST({0} AS TIMESTAMP))", MICROSECONDS["day"]),
    "utc": within_calendar("epoch_us({0})", MICROSECONDS["day"]),
    "time": f"CASE WHEN hour({{0}}) = 24 THEN {LAST_MICROSECOND} ELSE epoch_us({{0}}) END",
}
_AS_IT_IS = Carrier(pl.Unknown(), cast=False)
_WIDE = Carrier(
    pl.Decimal(WIDEST_DECIMAL, 0),
    f"CAST({{0}} AS DECIMAL({WIDEST_DECIMAL}, 0))",
    f"length(ltrim(CAST({{0}} AS VARCHAR), '-')) > {WIDEST_DECIMAL}",
)
# The types that survive DuckDB's own Parquet writer. It makes floats of 128-bit integers, and rounds intervals.
_CARRIERS = {
    **dict.fromkeys("boolean float double decimal varchar enum blob".split(), _AS_IT_IS),
    **{sign + size: _AS_IT_IS for sign in ("", "u") for size in ("tinyint", "smallint", "integer", "bigint")},
    **dict.fromkeys(
        ["date", "timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns", "timestamp with time zone"],
        replace(_AS_IT_IS, misfit=FAR_DATE),
    ),
    "hugeint": _WIDE,
    "uhugeint": _WIDE,
    "time": replace(_AS_IT_IS, misfit="hour({0}) = 24"),
    "interval": Carrier(  # a month has no length
        pl.Duration("us"), "epoch_us({0})", "year({0}) <> 0 OR month({0}) <> 0 OR abs(epoch({0})) > 9e12", counted=True
    ),
}


class DuckEngine(DatabaseEngine):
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
        return _projected(frame, ["*"], {new: CONVERSIONS[how].format(old) for new, (old, how) in columns.items()})

    def computed(self, frame: Any, columns: Mapping[str, SqlColumn], keep: Sequence[str] = ()) -> Any:
        added = {new: (each.sql or "CAST({0} AS VARCHAR)").format(each.column) for new, each in columns.items()}
        return _projected(frame, keep, added)

    def dtypes(self, frame: Frame) -> list[pl.DataType]:
        """Narwhals does not know TIME_NS. Its text is read as a file's would be, which keeps the nanoseconds."""
        pairs = zip(frame.to_native().types, super().dtypes(frame), strict=True)
        return [pl.String() if str(own) == "TIME_NS" else dtype for own, dtype in pairs]

    def carriers(self, frame: Any) -> dict[str, Carrier | None]:
        return {name: _carrier(dtype) for name, dtype in zip(frame.columns, frame.types, strict=True)}

    def unpivot(self, frame: Any, keep: Sequence[str], fields: Mapping[str, Sequence[str]]) -> Any:
        stacked = [f'unnest([{", ".join(names)}]) AS "{field}"' for field, names in fields.items()]
        return frame.project(", ".join([*keep, *stacked]))

    def sampled(self, frame: Any, share: float) -> Any:
        # USING SAMPLE repeats itself only on one thread.
        drawn = frame.project(f"*, (row_number() OVER () % {TURN}) * {GOLDEN} % {TURN} AS draw")
        return drawn.filter(f"draw < {round(share * TURN)}").project("* EXCLUDE (draw)")

    def write_parquet(self, frame: Any, path: Path) -> None:
        frame.write_parquet(str(path), use_tmp_file=False)

    def _collect(self, frame: Any) -> pl.DataFrame:
        # Read as an Arrow stream, a query would not heed Ctrl-C.
        return from_rows(frame.fetchall(), pl.DataFrame(frame.limit(0)).schema)


def _projected(frame: Any, keep: Sequence[str], columns: Mapping[str, str]) -> Any:
    return frame.project(", ".join([*keep, *(f"{sql} AS {name}" for name, sql in columns.items())]))


def _carrier(dtype: Any) -> Carrier | None:
    if dtype.id not in ("list", "array", "struct", "map"):
        return _CARRIERS.get(dtype.id)
    inner = [_carrier(child) for _, child in dtype.children if not isinstance(child, int)]
    return _AS_IT_IS if all(each and not each.cast for each in inner) else None

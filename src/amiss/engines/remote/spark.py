"""Spark DataFrames."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl
from pyspark.sql import functions

from amiss.engines.any_frame import Frame
from amiss.engines.remote.engine import SPACES, Conversion, Engine

_UNKNOWN_TO_NARWHALS = {"DayTimeIntervalType": pl.Duration(), "TimeType": pl.Time()}
_CONVERSIONS: Mapping[Conversion, str] = {
    "text": "CAST({0} AS STRING) COLLATE UTF8_BINARY",
    "trimmed": f"btrim(CAST({{0}} AS STRING) COLLATE UTF8_BINARY, '{SPACES}')",
    "integer": "CAST({0} AS BIGINT)",
    "float": "CAST({0} AS DOUBLE)",
    "narrow": "CAST(CAST({0} AS STRING) AS DOUBLE)",
    "seconds": "CAST(CAST({0} AS INTERVAL SECOND) AS DECIMAL(30, 6))",
    "date": "unix_date({0})",
    "datetime": "timestampdiff(MICROSECOND, TIMESTAMP_NTZ '1970-01-01 00:00:00', CAST({0} AS TIMESTAMP_NTZ))",
    "utc": "unix_micros({0})",
    "time": "time_diff('MICROSECOND', TIME '00:00:00', {0})",
}


class SparkEngine(Engine):
    """A Spark DataFrame. Nothing is cached, and no Python runs on the executors."""

    name = "table"
    distributed = True
    first_group = "$1"

    def __init__(self, frame: Any) -> None:
        self._frame = frame
        self.columns = self.guarded(lambda: frame.columns)

    def renamed(self, aliases: Sequence[str]) -> Any:
        return self.restored(self._frame, aliases)

    def restored(self, frame: Any, names: Sequence[str]) -> Any:
        return frame.toDF(*names)

    def converted(self, frame: Any, columns: Mapping[str, tuple[str, Conversion]]) -> Any:
        added = [f"{_CONVERSIONS[how].format(old)} AS {new}" for new, (old, how) in columns.items()]
        return frame.selectExpr("*", *added)

    def unpivot(self, frame: Any, keep: Sequence[str], fields: Mapping[str, Sequence[str]]) -> Any:
        rows = list(zip(*fields.values(), strict=True))
        cells, names = ", ".join(name for row in rows for name in row), ", ".join(f"`{field}`" for field in fields)
        return frame.select(*keep, functions.expr(f"stack({len(rows)}, {cells}) AS ({names})"))

    def sampled(self, frame: Any, share: float) -> Any:
        return frame.sample(fraction=share, seed=0)

    def dtypes(self, frame: Frame) -> list[pl.DataType]:
        names = [type(field.dataType).__name__ for field in frame.to_native().schema.fields]
        return [_UNKNOWN_TO_NARWHALS.get(name, dtype) for name, dtype in zip(names, super().dtypes(frame), strict=True)]

    def _collect(self, frame: Any) -> pl.DataFrame:
        return pl.DataFrame(frame.toArrow())

"""MySQL and MariaDB, whether the table came through Ibis's own driver or ours."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from typing import Any, ClassVar

import ibis
import ibis.expr.datatypes as dt
import ibis.expr.operations as ops
import polars as pl

from amiss.engines.remote.databases.database import NO_LIMIT, Database, FetchedRows, Greatest, batches
from amiss.engines.remote.databases.fragment import fragment
from amiss.engines.remote.engine import MICROSECONDS, SPACES, Carrier, Conversion

# 0000-00-00, 2020-05-00 and 2021-02-30 can all be stored.
_NO_SUCH_DAY = """CAST({0} AS CHAR) IS NOT NULL AND NOT COALESCE(YEAR({0}) > 0 AND
    DAYOFMONTH({0}) BETWEEN 1 AND DAYOFMONTH(LAST_DAY(CONCAT(LEFT(CAST({0} AS CHAR), 8), '01'))), FALSE)"""
_NEGATIVE = "LEFT(CAST({0} AS CHAR), 1) = '-'"
_NO_CLOCK = f"HOUR({{0}}) > 23 OR {_NEGATIVE}"
_SECONDS = "(HOUR({0}) * 3600 + MINUTE({0}) * 60 + SECOND({0}))"
_SPAN = f"IF({_NEGATIVE}, -1, 1) * ({_SECONDS} * 1000000 + MICROSECOND({{0}}))"
# A FLOAT is spelled with six digits, which may be too few. The shortest rounding that reads back is wanted.
_ROUNDINGS = ["CAST(CAST({0} AS CHAR) AS DOUBLE)"] + [
    f"ROUND({{0}} + 0e0, {digits} - FLOOR(LOG10(ABS({{0}}))))" for digits in (6, 7, 8)
]
_SHORTEST = " ".join(f"WHEN CAST({each} AS FLOAT) = {{0}} THEN {each}" for each in _ROUNDINGS)


class MySql(Database):
    has_nan = False
    conversions: ClassVar[Mapping[Conversion, str]] = {
        "narrow": f"CASE {_SHORTEST} ELSE {{0}} + 0e0 END",
        "seconds": f"{_SPAN} / 1e6",
        "date": "DATEDIFF({0}, '1970-01-01')",
        "datetime": f"DATEDIFF({{0}}, '1970-01-01') * {MICROSECONDS['day']} + {_SPAN}",
        "time": _SPAN,
    }

    @cached_property
    def _is_mariadb(self) -> bool:
        return "mariadb" in self.backend.con.get_server_info().lower()

    @property
    def first_group(self) -> str:  # type: ignore[override]
        return r"\1" if self._is_mariadb else "$1"

    def retyped(self, frame: Any, greatest: Greatest) -> dict[str, Any]:
        """Dates with a zero date among them are text, as in a dump, and times beyond one day are durations."""
        temporal = {name: dtype for name, dtype in frame.schema().items() if dtype.is_temporal()}
        tests = [(name, _NO_CLOCK if dtype.is_time() else _NO_SUCH_DAY) for name, dtype in temporal.items()]
        columns = {}
        for name in (name for name, found in zip(temporal, greatest(tests), strict=True) if found):
            if temporal[name].is_time():
                columns[name] = fragment("{0}", dt.Interval("s"), frame[name])
            else:
                columns[name] = self.converted(frame[name], "text")
                self.notes[name] = "written as text, since it holds days that no calendar has"
        return columns

    def converted(self, column: Any, how: Conversion) -> Any:
        if how == "trimmed":
            trim = f"REGEXP_REPLACE({{0}}, '^[{SPACES}]+|[{SPACES}]+$', '')"
            return fragment(trim, dt.string, self.converted(column, "text"))
        if how != "text":
            return super().converted(column, how)
        exact = "utf8mb4_nopad_bin" if self._is_mariadb else "utf8mb4_0900_bin"  # plain _bin ignores trailing spaces
        return fragment(f"CONVERT({{0}} USING utf8mb4) COLLATE {exact}", dt.string, column)

    def carrier(self, dtype: Any) -> Carrier | None:
        if dtype.is_time():
            return Carrier(pl.Time(), f"{_SPAN} * 1000", counted=True)
        if dtype.is_interval():
            return Carrier(pl.Duration("us"), _SPAN, counted=True)
        carrier = super().carrier(dtype)
        # Floats that declare their digits, and all narrow ones, are sent rounded.
        return replace(carrier, sql="{0} + 0e0") if carrier and dtype.is_floating() else carrier

    def settled(self, table: Any) -> Any:
        return table.limit(NO_LIMIT)

    def rewritten(self, node: Any) -> Any:
        if isinstance(node, ops.RegexReplace):
            return fragment("REGEXP_REPLACE({0}, {1}, {2})", dt.string, node.arg, node.pattern, node.replacement).op()
        if isinstance(node, ops.WindowFunction):  # a constant would be taken for a column's position
            return node.copy(order_by=[key for key in node.order_by if key.shape.is_columnar()])
        if isinstance(node, ops.Literal) and isinstance(node.value, float) and not math.isfinite(node.value):
            nearest = None if math.isnan(node.value) else math.copysign(sys.float_info.max, node.value)
            return ibis.literal(nearest, node.dtype).op()
        return node

    def rows(self, table: Any, size: int) -> Iterator[FetchedRows]:
        connection = self.backend.con
        cursors = import_module(f"{type(connection).__module__.partition('.')[0]}.cursors")
        return batches(connection.cursor(cursors.SSCursor), self.backend.compile(table), size)

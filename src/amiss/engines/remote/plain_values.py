"""How an engine holds plain values: dates and times are integers, which mean the same everywhere."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import date, time

import narwhals as nw
import polars as pl
from narwhals.dtypes import DType

from amiss.engines.any_frame import hidden
from amiss.engines.expressions import Operands, spelled
from amiss.engines.plain import Plain, tally_type
from amiss.engines.remote.engine import FIRST_DAY, LAST_DAY, MICROSECONDS, Conversion
from amiss.immutable import immutable
from amiss.tally import Tally, Value

DATES = ("date", "datetime")
MOMENTS = (*DATES, "time")


@immutable
class EngineOperands(Operands[nw.Expr]):
    """Plain columns in which dates and times are integers. `aliases` leads to their hidden companions."""

    aliases: Mapping[str, str]

    def stored(self, name: str, value: Value) -> Value:
        if not isinstance(value, date | time):
            return value
        number: int = Tally.empty(tally_type(self.plains[name])).encode(value)
        return number

    def on_day(self, name: str, day: int, month: int | None) -> nw.Expr:
        months = range(1, 13) if month is None else [month]
        return nw.col(hidden(self.aliases[name], "day")).is_in([100 * each + day for each in months])

    def text(self, name: str, string: DType) -> nw.Expr:
        if self.plain(name) in MOMENTS:
            return spelled(nw.col(self.aliases[name]), self.plain(name), string)
        return super().text(name, string)


def conversion_for(dtype: pl.DataType, plain: Plain) -> Conversion | None:
    if dtype == pl.Duration:
        return "seconds"
    if dtype == pl.Float32:
        return "narrow"
    is_plain = plain in ("integer", "float") and dtype != pl.Decimal
    return None if is_plain or plain == "boolean" else plain


def month_day_of(own: nw.Expr, counted: nw.Expr, plain: Plain) -> nw.Expr:
    per_day = 1 if plain == "date" else MICROSECONDS["day"]
    usual = own.dt.month().cast(nw.Int32) * 100 + own.dt.day()
    early = nw.when(counted <= FIRST_DAY * per_day).then(101).otherwise(usual)
    return nw.when(counted >= LAST_DAY * per_day).then(1231).otherwise(early)


def constant(value: Value, dtype: DType) -> nw.Expr:
    """Dates go as text, which every engine reads by the wall clock of its session."""
    return nw.lit(str(value) if isinstance(value, date | time) else value).cast(dtype)

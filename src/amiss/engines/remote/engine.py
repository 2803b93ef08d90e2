"""What an engine must do in its own terms."""

from __future__ import annotations

import signal
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import FrameType, MappingProxyType
from typing import Any, Literal, TypeAlias, TypeVar

import narwhals as nw
import polars as pl
from narwhals.dtypes import DType
from narwhals.typing import IntoDType

from amiss import progress
from amiss.engines.any_frame import Frame, first_of
from amiss.errors import AmissError
from amiss.passwords import masked
from amiss.tally import DAY

_Result = TypeVar("_Result")
Cancel: TypeAlias = Callable[[], object] | None
Conversion: TypeAlias = Literal[
    "text", "trimmed", "integer", "float", "narrow", "seconds", "date", "datetime", "utc", "time"
]

# Row n is sampled if n times the golden ratio has a small fractional part, which spreads the sample evenly and is
# in step with no period in the data. It needs only integers, so every engine repeats it.
GOLDEN, TURN = 1_327_217_885, 2**31
# A date before 0001-01-01 or after 9999-12-31, even an infinite one, counts as that day, and 24:00 as just before.
FIRST_DAY, LAST_DAY = -719_162, 2_932_896
LAST_MICROSECOND = DAY - 1
_EARLY, _LATE = "CAST({0} AS DATE) < DATE '0001-01-01'", "CAST({0} AS DATE) > DATE '9999-12-31'"
FAR_DATE = f"{_EARLY} OR {_LATE}"
WIDEST_DECIMAL = 38
# What Polars strips from text. Left to themselves, engines would keep a no-break space.
SPACES = " \t\n\v\f\r\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_ENDINGS = ("SIGINT", "SIGTERM", "SIGHUP")
MICROSECONDS = {
    "day": DAY,
    "hour": 3_600_000_000,
    "minute": 60_000_000,
    "second": 1_000_000,
    "microsecond": 1,
}


@dataclass(frozen=True, eq=False)
class Regular:
    """Which cells follow a format exactly, and their values, which must be evaluated for no other cell.

    Dates and times are on a tally's scale, and `month_day` is a date's month times 100 plus its day.
    """

    test: nw.Expr
    value: nw.Expr
    month_day: nw.Expr | None = None


@dataclass(frozen=True)
class SqlColumn:
    """A new column: SQL in which {0} stands for `column`, or None for its text, and the type that results."""

    column: str
    sql: str | None
    dtype: pl.DataType


@dataclass(frozen=True)
class Carrier:
    """How a column is copied out in its own type. In the SQL, {0} stands for the column.

    `sql` gives the value, or if `counted` the integer that Polars keeps for it. `misfit` is true of any value that
    `dtype` cannot hold. Without `cast`, the type is whatever the engine itself writes to Parquet.
    """

    dtype: pl.DataType
    sql: str = "{0}"
    misfit: str | None = None
    counted: bool = False
    cast: bool = True


def within_calendar(sql: str, per_day: int) -> str:
    """SQL that counts a date or a moment as `sql` does, unless it is beyond the calendar."""
    return f"CASE WHEN {_LATE} THEN {LAST_DAY * per_day} WHEN {_EARLY} THEN {FIRST_DAY * per_day} ELSE {sql} END"


class Engine(ABC):
    """One table in an engine. Frames are the engine's own, and their columns have safe names."""

    name: str
    columns: Sequence[str]
    # What no message may show.
    secrets: Sequence[str] = ()
    # Stops the running query, for an engine that would otherwise finish its current task after Ctrl-C.
    cancel: Cancel = None
    has_nan = True
    distributed = False
    # The most expressions that one query may select.
    widest = 10**9
    # How a replacement refers to the first group of a regular expression.
    first_group = r"\1"

    @abstractmethod
    def renamed(self, aliases: Sequence[str]) -> Any:
        """The table, with these names for its columns."""

    @abstractmethod
    def restored(self, frame: Any, names: Sequence[str]) -> Any:
        """A frame with these names, however odd, for its columns."""

    @abstractmethod
    def converted(self, frame: Any, columns: Mapping[str, tuple[str, Conversion]]) -> Any:
        """Add columns, each made from another: text that compares exactly, whatever its collation, from anything;
        the same without its padding; integers and floats from decimals; the shortest spelling of narrow floats;
        seconds from durations; or integers from moments.

        Those are on a tally's scale, by the wall clock of the session's zone, or by UTC's. Engines differ in
        their zones, ranges and literals, and SQLite has no such types at all, but integers mean the same everywhere.
        """

    @abstractmethod
    def unpivot(self, frame: Any, keep: Sequence[str], fields: Mapping[str, Sequence[str]]) -> Any:
        """Stack the columns of each field in one, side by side with the other fields, in one scan."""

    @abstractmethod
    def sampled(self, frame: Any, share: float) -> Any:
        """About this share of the rows, the same ones each time."""

    @abstractmethod
    def _collect(self, frame: Any) -> pl.DataFrame: ...

    def dtypes(self, frame: Frame) -> list[pl.DataType]:
        """For each column, the Polars type that is audited in the same way."""
        return [_polars_dtype(dtype) for dtype in frame.collect_schema().dtypes()]

    def read_moments(self, frame: Frame, patterns: Mapping[str, str]) -> tuple[Frame, dict[str, Regular]]:
        """Read columns of text by these strftime patterns, wherever the engine has a quicker way than `parsing`."""
        return frame, {}

    def staged(self, frame: Frame) -> Frame:
        """The same frame, as a step of its own, for an engine that would write its columns out again at each use."""
        return frame

    def fetch(self, frame: Frame, label: str = "reading") -> pl.DataFrame:
        """Run a query whose result is small and holds only numbers, text and truth values."""
        with progress.working(label):
            return self.guarded(lambda: self._collect(frame.to_native()))

    def guarded(self, work: Callable[[], _Result], verb: str = "read") -> _Result:
        return guarded(work, f"cannot {verb} {self.name}", self.secrets, self.cancel)


class DatabaseEngine(Engine):
    """An engine that a URL can name, and whose table can be copied out."""

    # For some columns, by their safe names, what a copy should say of them.
    notes: Mapping[str, str] = MappingProxyType({})

    @abstractmethod
    def computed(self, frame: Any, columns: Mapping[str, SqlColumn], keep: Sequence[str] = ()) -> Any:
        """These new columns, and the old ones to `keep`."""

    @abstractmethod
    def carriers(self, frame: Any) -> Mapping[str, Carrier | None]:
        """How each column is copied out, or None if only as text."""

    @abstractmethod
    def write_parquet(self, frame: Any, path: Path) -> None:
        """Write a frame in bounded memory."""

    def greatest(self, frame: Any, numbers: Sequence[tuple[str, str]]) -> list[int]:
        """For pairs of a column and SQL that makes a whole number of it, the greatest of each number, or 0."""
        found: list[int] = []
        for start in range(0, len(numbers), self.widest):
            part = enumerate(numbers[start : start + self.widest])
            wanted = {f"number_{at}": SqlColumn(column, sql, pl.Int64()) for at, (column, sql) in part}
            query = nw.from_native(self.computed(frame, wanted)).select(nw.col(*wanted).max())
            found += (number or 0 for number in self.fetch(query, "learning the types").row(0))
        return found


def guarded(work: Callable[[], _Result], failure: str, secrets: Sequence[str], cancel: Cancel = None) -> _Result:
    """Do work that reaches an engine, turning whatever its driver raises into one line that holds no secret."""
    try:
        with _interruptible(cancel):
            return work()
    except AmissError:
        raise
    except Exception as error:
        message = str(error).strip() or type(error).__name__
    # Raised out here, the error has no chain that leads to the driver's own words.
    line = " ".join(masked(message, secrets).splitlines()[0].split())
    raise AmissError(f"{failure}: {line[:300]}")


@contextmanager
def _interruptible(cancel: Cancel) -> Iterator[None]:
    """Drivers catch what Ctrl-C and SIGTERM raise, and raise errors of their own, so keep it to raise it again."""
    in_main = threading.current_thread() is threading.main_thread()
    numbers = [number for number in signal.valid_signals() if in_main and getattr(number, "name", "") in _ENDINGS]
    usual = {number: handler for number in numbers if callable(handler := signal.getsignal(number))}
    raised: list[BaseException] = []

    def note(number: Any, frame: FrameType | None) -> None:
        try:
            usual[number](number, frame)
        except BaseException as stop:
            raised.append(stop)
            if cancel is not None:
                cancel()
            raise

    for number in usual:
        signal.signal(number, note)
    try:
        yield
    except Exception:
        if raised:
            raise raised[0] from None
        raise
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)


def from_rows(rows: Sequence[Sequence[Any]], dtypes: Mapping[str, pl.DataType]) -> pl.DataFrame:
    """A frame of a driver's rows, whose values need not be of quite the types that the query promises."""
    pairs = zip(dtypes.items(), zip(*rows, strict=True) if rows else [()] * len(dtypes), strict=True)
    return pl.DataFrame([pl.Series(name, values, strict=False).cast(dtype) for (name, dtype), values in pairs])


def _polars_dtype(dtype: DType) -> pl.DataType:
    """Types of an engine's own, such as UUID, count as text."""
    if isinstance(dtype, nw.Decimal):
        return pl.Decimal(dtype.precision, dtype.scale)
    if isinstance(dtype, nw.Unknown | nw.Enum | nw.Categorical):
        return pl.Categorical()
    if dtype.is_nested() or isinstance(dtype, nw.Binary | nw.Object):
        return pl.Object()
    known: pl.DataType = getattr(pl, type(dtype).__name__, pl.Object)()
    return known


def mapped(column: nw.Expr, mapping: Mapping[Any, Any], dtype: IntoDType) -> nw.Expr:
    """Look a column's values up, giving null for others. Narwhals' own way needs maps, which few databases have."""
    keys = list(mapping)
    if len(keys) <= 16:
        cases = [nw.when(column == key).then(nw.lit(mapping[key], dtype)) for key in keys]
    else:
        size = -(-len(keys) // 16)
        parts = [keys[start : start + size] for start in range(0, len(keys), size)]
        cases = [
            nw.when(column.is_in(part)).then(mapped(column, {key: mapping[key] for key in part}, dtype))
            for part in parts
        ]
    return first_of(cases)

"""What an engine must do in its own terms."""

from __future__ import annotations

import signal
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType
from typing import Any, Literal, TypeAlias, TypeVar

import narwhals as nw
import polars as pl
from narwhals.dtypes import DType
from narwhals.typing import IntoDType

from amiss import progress
from amiss.engines.any_frame import Frame, first_of
from amiss.errors import AmissError
from amiss.tally import DAY

_Result = TypeVar("_Result")
Cancel: TypeAlias = Callable[[], object] | None
Conversion: TypeAlias = Literal["text", "seconds", "date", "datetime", "time"]

# Row n is sampled if n times the golden ratio has a small fractional part, which spreads the sample evenly and is
# in step with no period in the data. It needs only integers, so every engine repeats it.
GOLDEN, TURN = 1_327_217_885, 2**31
# A date of minus or plus infinity counts as 0001-01-01 or 9999-12-31.
FIRST_DAY, LAST_DAY = -719_162, 2_932_896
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
        """Add columns, each made from another: text from anything, seconds from durations, or integers from moments.

        Those are on a tally's scale, by the wall clock of the session's zone. Engines differ in their zones, ranges
        and literals, and SQLite has no such types at all, but integers mean the same everywhere.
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

    def guarded(self, work: Callable[[], _Result]) -> _Result:
        return guarded(work, f"cannot read {self.name}", self.secrets, self.cancel)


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
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        message = message.replace(secret, "***")
    line = " ".join(message.splitlines()[0].split())
    raise AmissError(f"{failure}: {line[:300]}")


@contextmanager
def _interruptible(cancel: Cancel) -> Iterator[None]:
    """Drivers catch Ctrl-C and raise errors of their own, so note whether it was pressed."""
    usual, pressed = signal.getsignal(signal.SIGINT), threading.Event()
    if not callable(usual) or threading.current_thread() is not threading.main_thread():
        yield
        return

    def note(number: int, frame: FrameType | None) -> None:
        pressed.set()
        if cancel is not None:
            cancel()
        usual(number, frame)

    signal.signal(signal.SIGINT, note)
    try:
        yield
    except Exception:
        if pressed.is_set():
            raise KeyboardInterrupt from None
        raise
    finally:
        signal.signal(signal.SIGINT, usual)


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

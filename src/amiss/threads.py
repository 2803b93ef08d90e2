"""Work on columns side by side. NumPy and Polars release the interpreter while they work."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import polars as pl

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# Below this many rows, handing a column to another thread costs more than it saves.
_THREADED_ROWS = 20_000


def each(work: Callable[[_Item], _Result], items: Sequence[_Item], *, rows: int) -> list[_Result]:
    """Do some work on each column, on as many threads as Polars has if the columns are long."""
    if rows < _THREADED_ROWS or len(items) < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return list(pool.map(work, items))

"""Work on columns side by side. NumPy and Polars release the interpreter while they work."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from pathlib import Path
from typing import TypeVar

import polars as pl

from amiss.errors import AmissError

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# Below this many rows, handing a column to another thread costs more than it saves.
_THREADED_ROWS = 20_000
_IMPORTED_BY = os.getpid()
# Seconds in which even a crowded machine groups two numbers.
_PATIENCE = 10


def each(work: Callable[[_Item], _Result], items: Sequence[_Item], *, rows: int) -> list[_Result]:
    """Do some work on each column, on as many threads as Polars has if the columns are long."""
    if rows < _THREADED_ROWS or len(items) < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        # The context holds NumPy's settings for overflow.
        return list(pool.map(lambda item, context: context.run(work, item), items, [copy_context() for _ in items]))


def ahead(items: Iterator[_Item]) -> Iterator[_Item]:
    """Make each item on another thread while the one before it is used."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def check_not_forked() -> None:
    """Refuse to work in a fork of a process that had used Polars, which would wait for ever on threads left behind."""
    multiprocessing = sys.modules.get("multiprocessing")
    is_child = os.getpid() != _IMPORTED_BY or (multiprocessing and multiprocessing.parent_process())
    if is_child and not _polars_answers(os.getpid()):
        raise AmissError(
            "this process was forked from one that had used Polars, whose threads do not survive a fork; "
            'start workers with multiprocessing.get_context("spawn"), or use joblib or threads'
        )


@cache
def _polars_answers(process: int) -> bool:
    pl.thread_pool_size()  # starts its threads, unless it believes that it has
    probe = threading.Thread(target=lambda: pl.LazyFrame({"x": [2, 1]}).group_by("x").len().collect(), daemon=True)
    probe.start()
    probe.join(1)
    names = [path.read_text() for path in Path(f"/proc/{process}/task").glob("*/comm")] if probe.is_alive() else []
    if not names or any(name.startswith("polars") for name in names):  # it may only be slow
        probe.join(_PATIENCE)
    return not probe.is_alive()

"""One line on standard error that shows long work is going on."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

# Quicker work than this shows nothing.
_PATIENCE = 1.0
_REFRESH = 0.2
_CLEAR = "\r\x1b[K"


@dataclass
class Work:
    """How far the work has come. Add to `rows` as they are done."""

    label: str
    total: int | None = None
    rows: int = 0

    def line(self, seconds: float) -> str:
        """The words to show.

        >>> Work("counting", total=4_000_000, rows=1_000_000).line(3.2)
        'counting: 1,000,000 rows (25%), 3 s'
        """
        done = f"{self.rows:,} rows" + (f" ({self.rows / self.total:.0%})" if self.total else "")
        return f"{self.label}: {done + ', ' if self.rows else ''}{seconds:.0f} s"


@contextmanager
def working(label: str, total: int | None = None) -> Iterator[Work]:
    """Show `label` while the block runs, if that takes long and standard error is a terminal; then wipe it."""
    work, stream = Work(label, total), sys.stderr
    if stream is None or not stream.isatty():
        yield work
        return
    start, finished = time.monotonic(), threading.Event()

    def show() -> None:
        if finished.wait(_PATIENCE):
            return
        while not finished.is_set():
            print(_CLEAR + work.line(time.monotonic() - start), end="", file=stream, flush=True)
            finished.wait(_REFRESH)
        print(_CLEAR, end="", file=stream, flush=True)

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield work
    finally:
        finished.set()
        thread.join()

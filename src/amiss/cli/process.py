"""The edges of the program's process: its standard streams, the signals that end it, and its last words."""

from __future__ import annotations

import atexit
import ctypes
import errno
import gc
import io
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn, TextIO

from amiss.cli.postponed import postpone_unused
from amiss.errors import AmissError
from amiss.passwords import masked, passwords_in

_WRITE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EBADF, errno.EPIPE)
# Seconds to tidy up in. `docker stop` waits for 10.
_GRACE = 5
# Polars' allocator hands memory back to the system within half a second, and large blocks at once. Asking for it again
# is a tenth of a large audit's time.
_ALLOCATOR = f"dirty_decay_ms:1000,oversize_threshold:0,narenas:{max((os.cpu_count() or 1) // 2, 1)}"
# So does the C library's, which NumPy uses. By their numbers in glibc: keep up to 128 MB that is free, serve blocks
# of up to 32 MB from it, and share it between threads.
_C_ALLOCATOR = {-1: 128 << 20, -3: 32 << 20, -8: 1}
# These hold connections and scratch files, which their objects give up only when they are taken apart.
_ENGINES = ("duckdb", "ibis", "pyspark")


class Terminated(KeyboardInterrupt):
    """A signal asked the process to end. It unwinds as Ctrl-C does, so drafts are removed and queries cancelled."""

    def __init__(self, number: int) -> None:
        self.number = number


@contextmanager
def short_lived(*, fits_models: bool) -> Iterator[None]:
    """Spare the process the housekeeping that only a long life repays. Enter before NumPy and Polars are imported."""
    gc.set_threshold(500_000)  # imports make objects by the hundred thousand, and none is garbage
    os.environ.setdefault("_RJEM_MALLOC_CONF", _ALLOCATOR)
    if sys.platform == "linux" and (tune := getattr(ctypes.CDLL(None), "mallopt", None)):
        for setting in _C_ALLOCATOR.items():
            tune(*setting)
    if not fits_models:  # only small matrices are multiplied, and idle BLAS threads spin
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        postpone_unused()
    try:
        yield
    except SystemExit as stop:
        is_alone = all(each.daemon or each is threading.main_thread() for each in threading.enumerate())
        if isinstance(stop.code, int) and is_alone and sys.modules.keys().isdisjoint(_ENGINES):
            _leave(stop.code)
        raise
    finally:
        gc.freeze()  # nor need they be searched on the way out


def _leave(status: int) -> NoReturn:
    """Exit as Python does, scratch files removed, but without freeing each object: a twentieth of a small audit."""
    atexit._run_exitfuncs()
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            stream.flush()
    os._exit(status)


def heed_termination() -> None:
    """Turn SIGTERM and SIGHUP into `Terminated`, unless they are ignored, as under `nohup`."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    numbers = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    heard, told = socket.socketpair()

    def terminate(number: int, frame: object) -> NoReturn:
        raise Terminated(number)

    def insist() -> None:
        """Python runs no handler during a call into Polars, which may last for hours."""
        with heard, told:
            while (number := heard.recv(1)[0]) not in numbers:
                pass
            time.sleep(_GRACE)
            os._exit(128 + number)

    told.setblocking(False)
    signal.set_wakeup_fd(told.fileno())
    threading.Thread(target=insist, daemon=True).start()
    for number in numbers:
        signal.signal(number, terminate)


@contextmanager
def standard_output() -> Iterator[None]:
    """Escape the characters that standard output cannot encode, and name it if it cannot be written."""
    if sys.stdout is None:
        raise AmissError("standard output is closed; redirect it to a file or to the null device")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            yield
        finally:
            sys.stdout.flush()
    except OSError as error:
        if error.filename is not None or error.errno not in _WRITE_ERRORS:
            raise
        _abandon(sys.stdout)
        if isinstance(error, BrokenPipeError):
            raise
        raise AmissError(f"cannot write to standard output: {str(error.strerror).lower()}") from None


def complain(message: str) -> None:
    """Put one line on standard error, if that is possible."""
    from amiss.views.escaping import plain

    try:
        if sys.stderr is not None:
            print(f"amiss: {plain(masked(message))}", file=sys.stderr, flush=True)
    except OSError:
        _abandon(sys.stderr)


def report_fault(error: BaseException) -> None:
    """Say that amiss itself failed, and where."""
    import traceback

    known = [password for argument in sys.argv for password in passwords_in(argument)]
    if os.environ.get("AMISS_TRACEBACK"):
        print(masked("".join(traceback.format_exception(error)), known), file=sys.stderr)
    elif isinstance(error, MemoryError):
        complain("out of memory")
    else:
        said = masked(f"{type(error).__name__}: {error}", known).splitlines()[0]
        complain(f"a fault in amiss: {said[:300]}; to report it, run again with AMISS_TRACEBACK=1")


def _abandon(stream: TextIO) -> None:
    """Keep the flush at exit from failing again."""
    with suppress(OSError), Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())

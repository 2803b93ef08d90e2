"""How kernels are compiled, given memory and spread over threads."""

from __future__ import annotations

import math
import os
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core.codegen import get_host_cpu_features
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Compiled = Callable[..., Any]
T = TypeVar("T")

CACHE_LINE = 64
# The bytes in all vector registers: 32 of 64 with AVX-512, else 16 of 32 (AVX2) or 32 of 16 (Arm).
REGISTER_ROOM = 2048 if "+avx512f" in get_host_cpu_features() else 512

# Without Numba's runtime (`_nrt`) no array is reference-counted, which would cost an atomic operation a view.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_FINGERPRINT = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))), REGISTER_ROOM)


def kernel(function: Compiled) -> Compiled:
    """Compile a function that Python calls, on first use, and keep the result on disk.

    Numba caches beside the source or, in a read-only install, in the user's cache folder.
    """
    # It would miss a change to a helper in another file, so the name that it files the code under covers them all.
    function.__qualname__ += f"_{_FINGERPRINT:08x}"
    compiled: Compiled
    try:
        compiled = numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # No folder is writable, so each process has to compile.
        compiled = numba.njit(**_OPTIONS)(function)
    return compiled


def inline(function: Compiled) -> Compiled:
    """Compile a function into the kernels that call it."""
    compiled: Compiled = numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)
    return compiled


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Zeros that start on a cache line, because a vector that straddles two lines loads at half the speed."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % CACHE_LINE)


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def as_doubles(values: Array) -> Array:
    """A read-only float64 view in row order, copied only if need be: any other form would compile a kernel again."""
    view = np.require(values, np.float64, ["C", "A", "E"]).view()
    view.flags.writeable = False
    return view


def thread_count(n_jobs: int | None) -> int:
    """Read `n_jobs` as scikit-learn does, except that None means every core.

    The usual environment variables cap the cores, which also keeps joblib's worker processes from crowding each other.
    """
    cores: int = numba.config.NUMBA_NUM_THREADS
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit.isdecimal():
        cores = min(cores, int(limit))
    if n_jobs is None:
        return max(1, cores)
    return max(1, int(n_jobs if n_jobs > 0 else cores + 1 + n_jobs))


def share_out(count: int, threads: int) -> int:
    """A step that gives each thread several runs, which evens out their costs, or a lone thread just one."""
    return count if threads == 1 else -(-count // (8 * threads))


def in_parallel(task: Callable[[int, int], T], count: int, *, step: int, threads: int) -> list[T]:
    """Call `task(start, stop)` on each run of `step` items among `count`, and return the results in order.

    Threads take the next run as they come free. The caller is one of them, so Ctrl-C is heard between runs.
    """
    starts = range(0, count, step)
    waiting = iter(starts)
    results: dict[int, T] = {}

    def work() -> None:
        try:
            for start in waiting:
                results[start] = task(start, min(start + step, count))
        finally:
            for _ in waiting:  # After an error, leave the other threads nothing to start.
                pass

    helpers = min(threads, len(starts)) - 1
    if helpers > 0:
        # A pool that outlived the call would hang in a forked child.
        with ThreadPoolExecutor(helpers) as pool:
            futures = [pool.submit(work) for _ in range(helpers)]
            work()
        for future in futures:
            future.result()
    else:
        work()
    return [results[start] for start in starts]

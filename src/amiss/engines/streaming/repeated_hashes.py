"""Find the hashes that come more than once, among more than memory can hold."""

from __future__ import annotations

from collections.abc import Iterable
from tempfile import SpooledTemporaryFile
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from amiss.engines.condensed import Counted
from amiss.files.spool import scratch_folder

Hashes: TypeAlias = NDArray[np.uint64]

AT_ONCE = 8_000_000
_EDGES = np.arange(2**12, dtype=np.uint64) << np.uint64(52)  # even parts of their range, which hashes fill evenly


def repeated_hashes(batches: Iterable[Hashes]) -> Hashes:
    """Each batch is sorted and set aside on disk. One part of the range at a time is then read back from them all.

    >>> repeated_hashes(np.array(batch, dtype=np.uint64) for batch in ([7, 1, 7], [2, 1])).tolist()
    [1, 7]
    """
    found, runs = [np.empty(0, dtype=np.uint64)], []
    with SpooledTemporaryFile(8 * AT_ONCE, dir=scratch_folder()) as file:
        for batch in batches:
            distinct, repeated = _split(batch)
            found.append(repeated)
            runs.append(file.tell() + 8 * np.append(np.searchsorted(distinct, _EDGES), len(distinct)))
            file.write(distinct.tobytes())
        step = max(len(_EDGES) * 8 * AT_ONCE // max(file.tell(), 1), 1)
        for first in range(0, len(_EDGES), step):
            parts = []
            for run in runs:
                file.seek(run[first])
                parts.append(file.read(run[min(first + step, len(_EDGES))] - run[first]))
            found.append(_split(np.frombuffer(b"".join(parts), np.uint64))[1])
    return _split(np.concatenate(found))[0]


def _split(hashes: Hashes) -> tuple[Hashes, Hashes]:
    """The distinct hashes, and those of them that repeat, in ascending order."""
    counted = Counted.of_sorted(np.sort(hashes))
    return counted.values, counted.values[counted.at]

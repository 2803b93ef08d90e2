"""A matrix read in place, whatever its layout: a forest reads few of the cells, so a copy could cost more than it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from amiss.detectors.kernels.runtime import Array, inline


class Matrix(NamedTuple):
    """Flat memory with steps, so that one compiled kernel serves arrays stored by row and by column."""

    values: Array
    rows: int
    row_step: int
    column_step: int


def as_matrix(X: Array) -> Matrix:
    if X.dtype not in (np.float64, np.float32) or min(X.strides) < 0 or not X.flags.aligned:
        X = X.astype(np.float64)
    row_step, column_step = (stride // X.itemsize for stride in X.strides)
    length = (X.shape[0] - 1) * row_step + (X.shape[1] - 1) * column_step + 1
    return Matrix(as_strided(X, (length,), (X.itemsize,), writeable=False), len(X), row_step, column_step)


@inline
def cell(X: Matrix, row: int, column: int) -> float:
    return np.float64(X.values[np.uintp(row * X.row_step + column * X.column_step)])

"""Widen narrow floats by their shortest spelling: 999.9 must not become 999.9000244140625."""

from __future__ import annotations

import numpy as np
import polars as pl

# Small enough for the temporaries to stay in the cache.
_CHUNK = 32_768

# For each exponent of a Float32, the least power of ten above the gap between neighbours, and the one below it.
# At most one multiple of the first rounds to a given float, and is then its shortest spelling; else the nearest
# multiple of the second is. Powers past 22 are not exact, so those floats go through text.
_POWERS = np.floor((np.arange(256) - 150) * np.log10(2)) + np.array([[1], [0]])
_EXACT = np.where(np.abs(_POWERS).max(axis=0) <= 22, 1.0, np.nan)
_UP, _DOWN = 10.0 ** np.maximum(-_POWERS, 0) * _EXACT, 10.0 ** np.maximum(_POWERS, 0)
_UP[:, 0] = 1.0  # zero


def widened(column: pl.Series) -> pl.Series:
    """The same as a cast to text and back, many times faster.

    >>> widened(pl.Series([999.9, 1e-30, None], dtype=pl.Float32)).to_list()
    [999.9, 1e-30, None]
    """
    if column.dtype != pl.Float32:
        return column.cast(pl.String).cast(pl.Float64)
    narrow = column.fill_null(0.0).to_numpy()
    wide, right = np.empty(len(narrow)), np.empty(len(narrow), dtype=bool)
    for start in range(0, len(narrow), _CHUNK):
        part = narrow[start : start + _CHUNK]
        exponents = (part.view(np.uint32) >> 23 & 255).astype(np.intp)
        with np.errstate(invalid="ignore"):
            coarse, fine = (
                np.rint(part * up / down) * down / up
                for up, down in zip(_UP.take(exponents, axis=1), _DOWN.take(exponents, axis=1), strict=True)
            )
        chosen = wide[start : start + _CHUNK] = np.where(coarse.astype(np.float32) == part, coarse, fine)
        right[start : start + _CHUNK] = chosen.astype(np.float32) == part
    if len(rest := np.flatnonzero(~right)):
        wide[rest] = pl.Series(narrow[rest]).cast(pl.String).cast(pl.Float64).to_numpy()
    result = pl.Series(column.name, wide)
    return result.set(column.is_null(), None) if column.has_nulls() else result

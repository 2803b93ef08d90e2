"""Cells that are off from the value expected by a power of ten."""

from __future__ import annotations

import numpy as np

from amiss.checks.combination.tables import Tables
from amiss.tally import Floats, Ints

# With a greater relative error in the value expected, most numbers would be near some power of ten.
VAGUEST = 0.25


def slip_powers(
    tables: Tables, names: list[str], rows: Ints, misses: Floats, expected: Floats, tolerance: Floats
) -> Ints:
    """The power of ten by which each cell of these columns and rows is off, or 0.

    `misses` covers every row of the table, and `tolerance` is the relative standard error of `expected`.
    """
    values = tables.held.stack(names, rows)
    with np.errstate(all="ignore"):
        decades = np.log10(values / expected)
        powers = np.rint(decades)
        # Among hundreds of slips, some lie more than three standard errors out.
        window = np.clip((3 if len(rows) < 100 else 4.5) * tolerance, 0.03, 0.4) / np.log(10)
        fits = (np.abs(decades - powers) <= window) & (tolerance < VAGUEST) & (powers != 0) & (np.abs(powers) <= 9)
        if not fits.any():
            return np.zeros(values.shape, dtype=np.int64)
        # 33 is no slip of 3.3 in a column of whole numbers.
        whole = np.mean(tables.study.stack(names) % 1 > 0, axis=1, keepdims=True) == 0
        fits &= ~whole | (powers < 0) | (values % 10**powers == 0)
        # Together, many cells can tell a factor of 12 from one of 10.
        for own, tens, errors, room in zip(fits, powers, decades - powers, window, strict=True):
            if (count := own.sum()) >= 5 and abs(np.median(errors[own])) > np.median(room[own]) / np.sqrt(
                count
            ) + 0.005:
                own[:] = False
            elif count >= 5:  # and the stragglers of a run belong to it
                own |= (np.abs(errors) <= 1.5 * room) & (tens == np.median(tens[own]))
    slipped = fits.any(axis=0)
    if slipped.any():
        # Any wild value lands in the window now and then, so slips must outnumber what wild rows give by chance.
        wild = np.count_nonzero(misses > np.median(misses[rows[slipped]]) / 3)
        fits &= slipped.sum() > 2.2 * wild * 2 * np.median(window[fits])
    return np.where(fits, powers, 0).astype(np.int64)

"""From whatever the caller holds to an array of numbers, with no digit lost."""

from __future__ import annotations

import math
import sys
from decimal import Decimal
from itertools import compress
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amiss.errors import AmissError
from amiss.tally import Mask

# Up to here a float holds a whole number with room for the quarters that quartiles need.
ROOMY = 2**50


def numbers(x: Any) -> tuple[NDArray[Any], Mask | None]:
    """Return the values of `x` that are not null, and where they stood if any was null.

    Floats come as float64 and may hold NaN. Integers keep their type, as objects if they need over 64 bits.

    >>> numbers([1, None, 2**53 + 1])
    (array([               1, 9007199254740993]), array([ True, False,  True]))
    """
    array, present = (x, None) if type(x) is np.ndarray else _unwrap(x)
    if array.ndim != 1:
        found = f"its shape is {array.shape}" if array.ndim else f"its type is {type(x).__name__}"
        raise AmissError(f"x must be one column of numbers, but {found}")
    kind = array.dtype.kind
    if kind == "O":
        array, known = _from_objects(array.tolist())
        return array, spread(known, present, False)
    if kind == "f" or not array.size:
        return array.astype(np.float64, copy=False), present
    if kind not in "iub":
        raise _not_a_number(array[0].item() if kind in "US" else array[0])
    return (array.astype(np.int64) if kind == "b" else array), present


def spread(values: NDArray[Any], present: Mask | None, blank: Any) -> NDArray[Any]:
    """Put values back where they stood, with `blank` in between."""
    if present is None:
        return values
    whole = np.full(len(present), blank, dtype=values.dtype)
    whole[present] = values
    return whole


def _unwrap(x: Any) -> tuple[NDArray[Any], Mask | None]:
    # Nulls leave first, because each library turns integers with nulls into floats.
    if isinstance(x, np.ndarray):
        if x.ndim == 1 and hasattr(x, "compressed"):
            return x.compressed(), ~np.ma.getmaskarray(x)
    elif getattr(x, "ndim", 1) == 1 and len(getattr(x, "shape", "1")) == 1:
        if hasattr(x, "drop_nulls") and hasattr(x, "to_numpy"):  # Polars
            present = x.is_not_null().to_numpy() if x.null_count() else None
            x = x if present is None else x.drop_nulls()
            return (np.array(x.to_list(), dtype=object) if str(x.dtype).endswith("128") else x.to_numpy()), present
        if hasattr(x, "drop_null") and hasattr(x, "is_valid"):  # Arrow
            return np.asarray(x.drop_null()), np.asarray(x.is_valid())
        if hasattr(x, "dropna") and not isinstance(x.dtype, np.dtype):  # the nullable types of pandas
            return np.asarray(x.dropna()), ~np.asarray(x.isna())
    try:
        array = np.asarray(x)
    except (ValueError, TypeError) as error:
        raise AmissError("x must be one column of numbers, but it holds sequences") from error
    if isinstance(x, list | tuple):  # NumPy would spell numbers as text beside a word, and round them beside a NaN
        kind = array.dtype.kind
        if kind in "US" or (kind == "f" and (np.abs(array) > ROOMY).any()):
            return np.array(x, dtype=object), None
    return array, None


def _from_objects(items: list[Any]) -> tuple[NDArray[Any], Mask]:
    absent = getattr(sys.modules.get("pandas"), "NA", None)
    present = [item is not None and item is not absent for item in items]
    kinds = set(map(type, compress(items, present)))
    if foreign := {kind for kind in kinds if not issubclass(kind, Real | Decimal | np.bool_)}:
        raise _not_a_number(next(item for item in items if type(item) in foreign))
    present = [known and item == item for item, known in zip(items, present, strict=True)]
    kept = list(compress(items, present))
    try:
        array = np.array(kept, dtype=np.float64)
    except OverflowError as error:
        raise AmissError("x holds a number beyond 1.8e308, the largest that the rules can compare") from error
    if all(issubclass(kind, Integral) for kind in set(map(type, kept))):
        array = np.array([int(item) for item in kept], dtype=np.int64 if (np.abs(array) < 2**62).all() else object)
    return array, np.array(present, dtype=bool)


def _not_a_number(item: object) -> AmissError:
    return AmissError(f"x must hold numbers, but it holds {repr(item)[:60]}; convert it or make it missing first")


def positive(name: str, value: Any, *, below: float = math.inf) -> float:
    """Check a setting that must lie above 0."""
    if not isinstance(value, (float, int, Real)) or isinstance(value, bool) or not 0 < float(value) < below:
        span = "above 0" if below == math.inf else f"between 0 and {below:g}"
        raise AmissError(f"{name} must be a number {span}, not {value!r}")
    return float(value)


def whole(name: str, value: Any, least: int, most: float = math.inf) -> int:
    """Check a setting that must be a whole number in a range."""
    if not isinstance(value, (int, Integral)) or isinstance(value, bool) or not least <= int(value) <= most:
        span = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
        raise AmissError(f"{name} must be a whole number {span}, not {value!r}")
    return int(value)
